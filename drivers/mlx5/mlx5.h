/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of the mlx5 driver: the card's rings, and how a completion finds its QP. */
#ifndef UL_DRIVERS_MLX5_MLX5_H
#define UL_DRIVERS_MLX5_MLX5_H

#include <infiniband/mlx5dv.h>

#include "verbs/rdma.h"

/* The send ring is counted in 64-byte blocks (WQEBBs), and a WQE's size in 16-byte units. */
#define UL_MLX5_BLOCK 64U
#define UL_MLX5_UNIT 16U
/* The send slot is the next WQE itself, after its control segment and the inline length. */
#define UL_MLX5_SLOT_AT (UL_MLX5_UNIT + 4)
#define UL_MLX5_SLOT_SIZE UL_SLOT_MIN
#define UL_MLX5_MAX_SGE 30U
/*
 * Free blocks that a send slot guarantees: for the longest WRITE, or a bind and the longest SEND.
 */
#define UL_MLX5_SLOT_BLOCKS 8U
#define UL_MLX5_BUCKET_BITS 10
/* No QP number in a CQE equals this. */
#define UL_MLX5_NO_NUMBER UINT32_MAX

/* The words of a CQ's doorbell record. */
enum {
	UL_MLX5_CQ_CONSUMED,
	UL_MLX5_CQ_ARMED,
};

/* The send queue's request and block counts just after a signalled WQE. */
struct ul_mlx5_sq_pos {
	uint32_t posted, head;
};

/*
 * A QP number can be reused while old CQEs are still in the ring, so a CQE belongs to a QP only
 * from first_cqe on: the CQ's producer index when the QP was made. Until a QP is attached the
 * control thread may free it at any moment, so the core reads only this slot, never the QP.
 */
struct ul_mlx5_qp_slot {
	_Atomic uint32_t number; /* as ul_mlx5_qpn(); 0 while the QP slot is free */
	_Atomic uint64_t first_cqe;
};

/* A BlueFlame register, whose halves are written in turn. */
struct ul_mlx5_bf {
	uint8_t *next;
	uint32_t half; /* the size of a half; 0 if BlueFlame is not used */
};

struct ul_mlx5_held {
	struct mlx5_cqe64 cqe;
	uint64_t index;
};

struct ul_mlx5_receive {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg buffer;
};

struct ul_mlx5_cq {
	struct ul_rdma_cq rdma;

	/* Data core only. */
	struct mlx5_cqe64 *ring UL_ALIGNED;
	__be32 *record;
	_Atomic uint64_t consumed;
	uint32_t mask;
	uint32_t recent_number; /* of the QP with the latest completion, or UL_MLX5_NO_NUMBER */
	struct ul_mlx5_qp *recent;
	/*
	 * The shared receive queue is a linked list, in which WQE n always names buffer n. The card
	 * may read the link of any posted WQE, so the last WQE is posted only when another follows.
	 */
	struct ul_mlx5_receive *receives;
	__be32 *receive_record;
	uint32_t last_receive, receives_posted;
	struct ul_mlx5_bf bf; /* set by the control thread with the first QP */
	bool replay;          /* some held completions may be for an attached QP */
	atomic_bool
		qp_left; /* set by the control thread: held completions may have lost their QP */
	bool dead;       /* the CQ's failure has been reported */
	uint32_t held_count, entries;
	struct ul_mlx5_held *held; /* CQEs of QPs that are not attached yet, in order */
	uint8_t *arm_doorbell;
	uint32_t number;
	struct ul_mlx5_qp *buckets[1U << UL_MLX5_BUCKET_BITS]; /* attached, and not failed */

	/* Control thread only. */
	struct ul_mlx5_dev *dev UL_ALIGNED;
	struct ibv_td *thread_domain; /* gives the CQ's QPs a private register; or NULL */
	struct ibv_pd *parent;        /* the device's PD, that thread domain and our allocator */
	struct ul_mlx5_qp_slot *qp_slots;
	_Atomic uint32_t qp_slots_used; /* slots from this one on were never taken */
	uint32_t qp_slot_count;
	int numa_node;
	bool has_bf;
	uint8_t *last_ring, *last_ring_end; /* the last ring allocated for libmlx5 */
	size_t size;                        /* of the mapping that starts with this structure */
};

struct ul_mlx5_qp {
	struct ul_rdma_conn conn;

	/* Sending. A WQE may overhang the ring's end; the overhang is then copied to its start. */
	uint8_t *next, *last;
	uint8_t *ring, *ring_end;
	uint32_t head, tail;               /* in blocks, free-running */
	uint32_t max_requests, max_blocks; /* the most in flight that leave a send slot */
	uint32_t qpn_field;                /* the QP number, shifted as in a control segment */
	__be32 fence;                      /* the next WQE's flags */
	uint32_t want_signal;              /* UL_POST_SIGNAL if the doorbell must signal a WQE */
	uint32_t doorbell_at;              /* the posted count at the latest doorbell */
	struct ul_mlx5_sq_pos signalled, signal_every;
	uint32_t block_mask;
	struct ul_mlx5_sq_pos *sq_pos; /* indexed by a WQE's first block */
	__be32 *record;
	struct ul_mlx5_bf *bf; /* the CQ's register, or @shared_bf without a thread domain */
	struct ul_mlx5_bf shared_bf;
	struct ul_mlx5_cq *cq;

	uint32_t number; /* as ul_mlx5_qpn() */
	uint64_t first_cqe;
	struct ul_mlx5_qp *next_in_bucket;
	struct ul_mlx5_qp_slot *qp_slot;
	bool failed;
};

#define UL_MLX5_QP(qp) UL_CONTAINER(qp, struct ul_mlx5_qp, conn.base)
#define UL_MLX5_CQ(cq) UL_CONTAINER(cq, struct ul_mlx5_cq, rdma.base)

/* A QP number in the byte order and position that it has in a CQE. */
static inline uint32_t
ul_mlx5_qpn(__be32 word)
{
	return word & htobe32(0xffffff);
}

/* The CQE at @index if the card has written it on this pass round the ring, or NULL. */
static UL_INLINE const struct mlx5_cqe64 *
ul_mlx5_valid_cqe(const struct ul_mlx5_cq *cq, uint64_t index)
{
	const struct mlx5_cqe64 *cqe = &cq->ring[index & cq->mask];
	unsigned lap = (index & (cq->mask + 1)) != 0;

	return (__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) & MLX5_CQE_OWNER_MASK) == lap
		       ? cqe
		       : NULL;
}

static UL_INLINE void
ul_mlx5_offer_slot(struct ul_mlx5_qp *qp)
{
	struct ul_qp *base = &qp->conn.base;

	if (UL_LIKELY(base->posted - base->completed <= qp->max_requests &&
		      qp->head - qp->tail <= qp->max_blocks))
		base->slot = qp->next + UL_MLX5_SLOT_AT;
	else
		base->slot = NULL;
}

/* setup.c */
int ul_mlx5_cq_create(struct ul_dev *dev, uint32_t entries, int numa_node, struct ul_cq **out);
void ul_mlx5_cq_destroy(struct ul_cq *base);
int ul_mlx5_qp_setup(struct ul_qp *base, struct ul_cq *cq, const struct ul_qp_attr *attr);
void ul_mlx5_qp_destroy(struct ul_qp *base);

/* post.c */
void ul_mlx5_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags);
void ul_mlx5_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags);
void ul_mlx5_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
		   uint32_t rkey, unsigned flags);
void ul_mlx5_bind(struct ul_qp *base, struct ul_key *key, struct ul_mr *mr, void *addr,
		  uint32_t length);
bool ul_mlx5_invalidate(struct ul_qp *base, struct ul_key *key);
void ul_mlx5_doorbell(struct ul_qp *base);

/* poll.c */
void ul_mlx5_qp_attach(struct ul_qp *base);
void ul_mlx5_qp_detach(struct ul_qp *base);
unsigned ul_mlx5_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max);
void ul_mlx5_cq_release(struct ul_cq *base);
bool ul_mlx5_cq_arm(struct ul_cq *base);
/* The verbs status that an error CQE's syndrome stands for. Thread: any. */
enum ibv_wc_status ul_mlx5_status(uint8_t syndrome);

#endif
