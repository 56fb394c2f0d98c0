/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The verbs driver's use of a shared receive queue.
 *
 * ibv_destroy_qp() removes the QP's completions from the CQ, and with them the only record of which
 * shared buffers they filled. So the control thread first moves the CQ's completions to cq->held,
 * where the core finds them. cq->busy keeps the two threads apart, and the core never waits for it:
 * a poll that finds the flag set returns nothing.
 */
#include <sched.h>

#include "verbs/verbs.h"

static void
take_turn(struct ul_verbs_cq *cq)
{
	while (atomic_exchange(&cq->busy, true))
		sched_yield();
}

static struct ul_verbs_qp_slot **
bucket_of(struct ul_verbs_cq *cq, uint32_t number)
{
	return &cq->buckets[ul_hash(number, UL_VERBS_BUCKET_BITS)];
}

void
ul_verbs_shared_add(struct ul_verbs_qp *qp)
{
	struct ul_verbs_qp_slot *qp_slot = ul_verbs_qp_slot(qp->cq, qp->tag);
	struct ul_verbs_qp_slot **bucket = bucket_of(qp->cq, qp->conn.qp->qp_num);

	take_turn(qp->cq);
	qp_slot->number = qp->conn.qp->qp_num;
	qp_slot->next = *bucket;
	*bucket = qp_slot;
	atomic_store(&qp->cq->busy, false);
}

/* Hold all that the CQ has, except the send completions of @leaving and of earlier such QPs. */
static void
rescue(struct ul_verbs_cq *cq, const struct ul_verbs_qp *leaving)
{
	while (cq->held_count < cq->entries) {
		struct ibv_wc *cqe = &cq->held[cq->held_count];

		if (ul_verbs_take_cqes(cq, cqe, 1) != 1)
			break;
		cq->held_count += (cqe->wr_id & UL_VERBS_ID_RECV) ||
				  ((cqe->wr_id & UL_VERBS_ID_TAG) != leaving->tag &&
				   ul_verbs_qp_exists(cq, cqe));
	}
	cq->rescued = cq->held_count != 0;
}

void
ul_verbs_shared_destroy(struct ul_verbs_qp *qp)
{
	struct ul_verbs_cq *cq = qp->cq;
	struct ul_verbs_qp_slot *qp_slot = ul_verbs_qp_slot(cq, qp->tag);
	struct ul_verbs_qp_slot **link = bucket_of(cq, qp_slot->number);

	ul_rdma_qp_stop(qp->conn.qp);
	take_turn(cq);
	rescue(cq, qp);
	atomic_store(&cq->busy, false);
	ul_rdma_qp_destroy(&qp->conn);
	/* Soft-RoCE removes no completions, and the next QP of this number must not get them. */
	take_turn(cq);
	rescue(cq, qp);
	while (*link != qp_slot)
		link = &(*link)->next;
	*link = qp_slot->next;
	atomic_store(&qp_slot->owner, 0);
	atomic_store(&cq->busy, false);
}

static UL_INLINE void
describe(const struct ul_srq *srq, uint32_t number, struct ibv_recv_wr *wr, struct ibv_sge *sge)
{
	*sge = (struct ibv_sge){(uintptr_t)ul_srq_buffer(srq, number), UL_MSG_SIZE,
				ul_srq_lkey(srq, number)};
	*wr = (struct ibv_recv_wr){UL_VERBS_ID_RECV | number, wr + 1, sge, 1};
}

static void
post(struct ul_srq *srq, struct ibv_recv_wr *wrs, uint32_t count)
{
	struct ibv_recv_wr *bad;

	wrs[count - 1].next = NULL;
	if (UL_UNLIKELY(ibv_post_srq_recv(srq->srq, wrs, &bad) != 0))
		atomic_store(&UL_CONTAINER(srq, struct ul_rdma_cq, srq)->broken, true);
}

void
ul_verbs_shared_repost(struct ul_verbs_cq *cq, const uint32_t *numbers, uint32_t count)
{
	struct ibv_recv_wr wrs[UL_VERBS_POLL_BATCH];
	struct ibv_sge sges[UL_VERBS_POLL_BATCH];
	uint32_t kept = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (!ul_srq_keeps(&cq->rdma.srq, numbers[i]))
			continue;
		describe(&cq->rdma.srq, numbers[i], &wrs[kept], &sges[kept]);
		kept++;
	}
	if (kept != 0)
		post(&cq->rdma.srq, wrs, kept);
}

static void
post_new(struct ul_srq *srq, uint32_t number)
{
	struct ibv_recv_wr wr;
	struct ibv_sge sge;

	describe(srq, number, &wr, &sge);
	post(srq, &wr, 1);
}

void
ul_verbs_shared_adopt(struct ul_verbs_cq *cq)
{
	if (ul_srq_needs_adopting(&cq->rdma.srq))
		ul_srq_adopt(&cq->rdma.srq, post_new);
}
