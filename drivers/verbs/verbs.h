/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of the verbs driver: its queues, and how a completion finds its QP. */
#ifndef UL_DRIVERS_VERBS_VERBS_H
#define UL_DRIVERS_VERBS_VERBS_H

#include "verbs/rdma.h"

#define UL_VERBS_SLOT_SIZE UL_SLOT_MIN
#define UL_VERBS_POLL_BATCH 64U
#define UL_VERBS_BUCKET_BITS 10

/*
 * A completion can outlive its QP, so a work request id holds no pointer. From the highest bit
 * down, the id has a generation and a QP slot in the CQ's table, which together are the QP's tag,
 * then a bit that marks a receive, and the low bits of a send's place in the queue. A shared
 * receive has its buffer's number there, and gets its tag when it completes.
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
	/* With shared receives, under cq->busy: the QP's place in cq->buckets. */
	uint32_t number;
	struct ul_verbs_qp_slot *next;
};

struct ul_verbs_cq {
	struct ul_rdma_cq rdma;
	struct ul_verbs_qp_slot *qp_slots;
	uint32_t qp_slot_count;
	uint32_t entries;    /* shared receives included */
	size_t size;         /* of the mapping that starts with this structure */
	uint64_t generation; /* control thread only */

	/* Data core only. */
	struct ul_verbs_qp *to_repost UL_ALIGNED; /* QPs whose buffers await cq_release */
	struct ul_list failed;                    /* QPs that failed without an error completion */
	uint32_t to_drain;   /* most completions to poll before reporting those QPs */
	bool replay;         /* some held completions may be for an attached QP */
	bool dead;           /* the CQ's failure has been reported */
	uint32_t lent_count; /* shared receive buffers that await cq_release */
	uint32_t lent[UL_VERBS_POLL_BATCH];

	/* Whoever has set @busy may poll the device and use the rest. shared.c explains. */
	atomic_bool busy;
	bool rescued;        /* the control thread has added to @held */
	struct ibv_wc *held; /* completions taken from the device and not yet reported, in order */
	uint32_t held_count;
	struct ul_verbs_qp_slot *buckets[1U << UL_VERBS_BUCKET_BITS]; /* by QP number */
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

	/* Its own receives, if any, complete in order, so their requests are linked in a ring once
	 * and for all. */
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

/* shared.c: the shared receive queue. */
/* Control thread: make completions with the QP's number find the QP. */
void ul_verbs_shared_add(struct ul_verbs_qp *qp);
/* Control thread: destroy the device's QP without losing the buffers that it has filled. */
void ul_verbs_shared_destroy(struct ul_verbs_qp *qp);
/* Post @count buffers again, except those that the queue no longer needs. */
void ul_verbs_shared_repost(struct ul_verbs_cq *cq, const uint32_t *numbers, uint32_t count);
void ul_verbs_shared_adopt(struct ul_verbs_cq *cq);

/* ibv_poll_cq(), which also gives each shared receive the tag of its QP, if that exists. */
static UL_INLINE int
ul_verbs_take_cqes(struct ul_verbs_cq *cq, struct ibv_wc *cqes, unsigned max)
{
	/* Not ibv_start_poll(): on Soft-RoCE, ending such a poll corrupts the queue. */
	int polled = ibv_poll_cq(cq->rdma.cq, (int)max, cqes);

	if (UL_UNLIKELY(polled < 0))
		atomic_store(&cq->rdma.broken, true);
	for (int i = 0; i < polled; i++) {
		const struct ul_verbs_qp_slot *qp_slot;

		if ((cqes[i].wr_id & UL_VERBS_ID_TAG) != 0)
			continue;
		qp_slot = cq->buckets[ul_hash(cqes[i].qp_num, UL_VERBS_BUCKET_BITS)];
		while (qp_slot != NULL && qp_slot->number != cqes[i].qp_num)
			qp_slot = qp_slot->next;
		if (qp_slot != NULL)
			cqes[i].wr_id |=
				atomic_load_explicit(&qp_slot->owner, memory_order_relaxed);
	}
	return polled;
}

/* Reads only the QP slot, since the control thread may destroy an unattached QP at any moment. */
static inline bool
ul_verbs_qp_exists(const struct ul_verbs_cq *cq, const struct ibv_wc *cqe)
{
	uint64_t tag = cqe->wr_id & UL_VERBS_ID_TAG;

	return tag != 0 && atomic_load(&ul_verbs_qp_slot(cq, tag)->owner) == tag;
}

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
