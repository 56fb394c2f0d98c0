/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of the verbs driver: its queues, and how a completion finds its QP. */
#ifndef UL_DRIVERS_VERBS_VERBS_H
#define UL_DRIVERS_VERBS_VERBS_H

#include "verbs/rdma.h"

#define UL_VERBS_SLOT_SIZE UL_SLOT_MIN

/*
 * A completion can outlive its QP, so a work request id holds no pointer. From the highest bit
 * down, the id has a generation and a QP slot in the CQ's table, which together are the QP's tag,
 * then a bit that marks a receive, and the low bits of a send's place in the queue.
 */
#define UL_VERBS_QP_SLOT_SHIFT 24
#define UL_VERBS_MAX_QP_SLOTS 65536U
#define UL_VERBS_GENERATION (UINT64_C(1) << 40)
#define UL_VERBS_ID_RECV (UINT64_C(1) << 23)
#define UL_VERBS_ID_COUNT (UL_VERBS_ID_RECV - 1)
#define UL_VERBS_ID_TAG (~(UL_VERBS_ID_RECV | UL_VERBS_ID_COUNT))
/* Added to qp_slot->attached, so that the QP's first completion takes the slow path. */
#define UL_VERBS_AWAITS_DIALLER 1U

struct ul_verbs_qp_slot {
	/* Data core only. @qp may be used only for a completion that has this tag. */
	uint64_t attached;
	struct ul_verbs_qp *qp;
	/* Written by the control thread: the tag of the QP in this slot, or 0. */
	_Atomic uint64_t owner;
};

struct ul_verbs_cq {
	struct ul_rdma_cq rdma;
	struct ul_verbs_qp_slot *qp_slots;
	uint32_t qp_slot_count;
	uint32_t entries;
	size_t size;         /* of the mapping that starts with this structure */
	uint64_t generation; /* control thread only */

	/* Data core only. */
	struct ul_verbs_qp *to_repost UL_ALIGNED; /* QPs whose buffers await cq_release */
	struct ul_list failed;                    /* QPs that failed without an error completion */
	uint32_t to_drain;   /* most completions to poll before reporting those QPs */
	struct ibv_wc *held; /* completions taken from the device and not yet reported, in order */
	uint32_t held_count;
	bool replay; /* some held completions may be for an attached QP */
	bool dead;   /* the CQ's failure has been reported */
};

struct ul_verbs_qp {
	struct ul_rdma_conn conn;
	struct ul_verbs_cq *cq;
	uint64_t tag; /* 0 until it has a QP slot */
	bool stopped; /* nothing more is posted */
	bool failed;  /* its error has been reported; completions are now dropped */
	uint32_t lkey;

	/* Requests wait in wrs and sges for the doorbell. */
	struct ibv_send_wr *wrs;
	struct ibv_sge *sges;
	/* The queued request with the signal, which may move to a later request. */
	struct ibv_send_wr *signalled;
	uint32_t wr_count, sge_count;
	bool fenced;         /* see fence.c */
	bool awaits_dialler; /* see caps.dialler_first; @fenced is set meanwhile */
	uint32_t send_depth, max_inline;
	uint32_t signal_every, signalled_at;
	uint32_t slot_index;
	char *slots; /* a send slot for each request, as a device may read the slot after posting */

	/* Receives complete in order, so their requests are linked in a ring once and for all. */
	struct ibv_recv_wr *recv_next; /* the next to complete */
	struct ibv_recv_wr *repost_first, *repost_last;
	struct ul_verbs_qp *next_to_repost;

	struct ul_list failed_link;
	struct ibv_mr *mr;
	void *pages;
	size_t size;
};

#define UL_VERBS_QP(qp) UL_CONTAINER(qp, struct ul_verbs_qp, conn.base)
#define UL_VERBS_CQ(cq) UL_CONTAINER(cq, struct ul_verbs_cq, rdma.base)

static inline struct ul_verbs_qp_slot *
ul_verbs_qp_slot(const struct ul_verbs_cq *cq, uint64_t id)
{
	return &cq->qp_slots[id >> UL_VERBS_QP_SLOT_SHIFT & (UL_VERBS_MAX_QP_SLOTS - 1)];
}

/* Set base->slot, which guarantees room for a bind and a send. */
static inline void
ul_verbs_offer_slot(struct ul_verbs_qp *qp)
{
	struct ul_qp *base = &qp->conn.base;
	bool room = base->posted - base->completed + 2 <= qp->send_depth;

	base->slot = room ? qp->slots + (size_t)qp->slot_index * UL_VERBS_SLOT_SIZE : NULL;
}

/* setup.c */
int ul_verbs_cq_create(struct ul_dev *dev, uint32_t entries, int numa_node, struct ul_cq **out);
void ul_verbs_cq_destroy(struct ul_cq *base);
int ul_verbs_qp_setup(struct ul_qp *base, struct ul_cq *cq, const struct ul_qp_attr *attr);
void ul_verbs_qp_destroy(struct ul_qp *base);

/* post.c */
void ul_verbs_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags);
void ul_verbs_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags);
void ul_verbs_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
		    uint32_t rkey, unsigned flags);
void ul_verbs_bind(struct ul_qp *base, struct ul_key *key, struct ul_mr *mr, void *addr,
		   uint32_t length);
bool ul_verbs_invalidate(struct ul_qp *base, struct ul_key *key);
void ul_verbs_doorbell(struct ul_qp *base);

/* fence.c. Post the queued requests that need not wait. The queue must not be empty. */
void ul_verbs_post_fenced(struct ul_verbs_qp *qp);

/* poll.c */
void ul_verbs_qp_attach(struct ul_qp *base);
void ul_verbs_qp_detach(struct ul_qp *base);
/*
 * The provider refused a post with @error. cq_poll reports the error after the completions already
 * in the CQ.
 */
void ul_verbs_qp_refused(struct ul_verbs_qp *qp, int error);
unsigned ul_verbs_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max);
void ul_verbs_cq_release(struct ul_cq *base);
bool ul_verbs_cq_arm(struct ul_cq *base);

static UL_INLINE void
ul_verbs_post_list(struct ul_verbs_qp *qp, struct ibv_send_wr *first)
{
	struct ibv_send_wr *bad;
	int error = UL_LIKELY(!qp->stopped) ? ibv_post_send(qp->conn.qp, first, &bad) : 0;

	if (UL_UNLIKELY(error != 0))
		ul_verbs_qp_refused(qp, error);
}

#endif
