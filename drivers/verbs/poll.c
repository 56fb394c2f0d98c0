/* SPDX-License-Identifier: BSD-3-Clause */
/* Completions, and passing receive buffers to the caller. Thread: the data core. */
#include <stdlib.h>

#include "verbs/verbs.h"

static void
stop(struct ul_verbs_qp *qp)
{
	qp->stopped = true;
	qp->cq->to_drain = qp->cq->entries;
	ul_list_append(&qp->cq->failed, &qp->failed_link);
}

/* cxgb4 refuses every post once the peer has left, while its last messages are still in the CQ. */
void
ul_verbs_qp_refused(struct ul_verbs_qp *qp, int error)
{
	qp->conn.failure = (struct ul_rdma_failure){
		.kind = UL_RDMA_POST_REFUSED, .code = (uint32_t)abs(error), /* siw's is negative */
	};
	stop(qp);
}

void
ul_verbs_qp_attach(struct ul_qp *base)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);
	struct ul_verbs_qp_slot *qp_slot = ul_verbs_qp_slot(qp->cq, qp->tag);

	qp_slot->qp = qp;
	qp_slot->attached = qp->tag | (qp->awaits_dialler ? UL_VERBS_AWAITS_DIALLER : 0);
	qp->cq->replay = true;
	ul_verbs_shared_adopt(qp->cq);
	if (qp->cq->dead)
		stop(qp);
}

void
ul_verbs_qp_detach(struct ul_qp *base)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	assert(qp->repost_first == NULL);
	ul_verbs_qp_slot(qp->cq, qp->tag)->attached = 0;
	ul_verbs_qp_slot(qp->cq, qp->tag)->qp = NULL;
	ul_list_remove(&qp->failed_link);
}

/* The buffer of a completed receive, which cq_release will post again. */
static UL_INLINE const void *
lend(struct ul_verbs_qp *qp, const struct ibv_wc *cqe)
{
	struct ibv_recv_wr *wr = qp->recv_next;
	struct ul_verbs_cq *cq = qp->cq;

	if (wr == NULL) {
		cq->lent[cq->lent_count++] = cqe->wr_id & UL_VERBS_ID_COUNT;
		return ul_srq_buffer(&cq->rdma.srq, cqe->wr_id & UL_VERBS_ID_COUNT);
	}
	qp->recv_next = wr->next;
	qp->repost_last = wr;
	if (qp->repost_first == NULL) {
		qp->repost_first = wr;
		qp->next_to_repost = cq->to_repost;
		cq->to_repost = qp;
	}
	return (const void *)(uintptr_t)wr->sg_list->addr;
}

/* A completion that nobody is told of may have taken a shared buffer. */
static UL_COLD void
drop(struct ul_verbs_cq *cq, const struct ibv_wc *cqe)
{
	if ((cqe->wr_id & UL_VERBS_ID_RECV) && cq->rdma.srq.srq != NULL)
		ul_verbs_shared_repost(cq, &(uint32_t){cqe->wr_id & UL_VERBS_ID_COUNT}, 1);
}

static UL_INLINE void
report_recv(struct ul_verbs_qp *qp, const struct ibv_wc *cqe, struct ul_wc *wc)
{
	*wc = (struct ul_wc){
		.qp = &qp->conn.base,
		.data = lend(qp, cqe),
		.length = cqe->byte_len,
		.imm = cqe->wc_flags & IBV_WC_WITH_IMM ? be32toh(cqe->imm_data) : 0,
		.type = UL_WC_RECV,
	};
	__builtin_prefetch(wc->data);
	__builtin_prefetch((const char *)wc->data + UL_CACHE_LINE);
}

/* A WRITE with immediate data, or a SEND with invalidate, is a protocol error. */
static UL_INLINE bool
is_plain_receive(const struct ibv_wc *cqe)
{
	return cqe->opcode == IBV_WC_RECV && !(cqe->wc_flags & IBV_WC_WITH_INV);
}

static void
fail(struct ul_verbs_qp *qp, int status, struct ul_wc *wc)
{
	qp->stopped = qp->failed = true;
	ul_list_remove(&qp->failed_link);
	*wc = (struct ul_wc){.qp = &qp->conn.base, .status = status, .type = UL_WC_ERROR};
}

static UL_COLD void
report_error(struct ul_verbs_qp *qp, const struct ibv_wc *cqe, struct ul_wc *wc)
{
	struct ul_rdma_failure *failure = &qp->conn.failure;

	if (cqe->status == IBV_WC_SUCCESS)
		*failure =
			(struct ul_rdma_failure){.kind = UL_RDMA_BAD_OPCODE, .code = cqe->opcode};
	else
		*failure = (struct ul_rdma_failure){
			.kind = cqe->wr_id & UL_VERBS_ID_RECV ? UL_RDMA_RECV_FAILED
							      : UL_RDMA_SEND_FAILED,
			.status = cqe->status,
			.vendor_code = cqe->vendor_err,
		};
	drop(qp->cq, cqe);
	fail(qp, ul_rdma_status(cqe->status), wc);
}

/* Translate @cqe into at most one entry at wc[@count]. Returns the new count. */
static UL_INLINE unsigned
report(struct ul_verbs_qp *qp, const struct ibv_wc *cqe, struct ul_wc *wc, unsigned count)
{
	struct ul_qp *base = &qp->conn.base;
	bool is_recv = (cqe->wr_id & UL_VERBS_ID_RECV) != 0;

	if (UL_UNLIKELY(qp->failed)) {
		drop(qp->cq, cqe);
		return count;
	}
	if (UL_UNLIKELY(cqe->status != IBV_WC_SUCCESS || (is_recv && !is_plain_receive(cqe)))) {
		report_error(qp, cqe, &wc[count]);
		return count + 1;
	}
	if (is_recv) {
		report_recv(qp, cqe, &wc[count]);
		return count + 1;
	}
	base->completed += (uint32_t)((cqe->wr_id - base->completed) & UL_VERBS_ID_COUNT);
	ul_verbs_offer_slot(qp);
	if (UL_UNLIKELY(qp->fenced && qp->wr_count != 0))
		ul_verbs_post_fenced(qp);
	if (count != 0 && wc[count - 1].qp == base && wc[count - 1].type == UL_WC_SENT)
		return count;
	wc[count] = (struct ul_wc){.qp = base, .type = UL_WC_SENT};
	return count + 1;
}

static UL_INLINE struct ul_verbs_qp *
attached_qp(const struct ul_verbs_cq *cq, const struct ibv_wc *cqe)
{
	const struct ul_verbs_qp_slot *qp_slot = ul_verbs_qp_slot(cq, cqe->wr_id);

	return qp_slot->attached == (cqe->wr_id & UL_VERBS_ID_TAG) ? qp_slot->qp : NULL;
}

/*
 * As attached_qp(). On an acceptor's first completion also post the requests that waited for the
 * dialler.
 */
static UL_COLD struct ul_verbs_qp *
attached_or_awaiting_qp(const struct ul_verbs_cq *cq, const struct ibv_wc *cqe)
{
	struct ul_verbs_qp_slot *qp_slot = ul_verbs_qp_slot(cq, cqe->wr_id);

	if (qp_slot->attached == ((cqe->wr_id & UL_VERBS_ID_TAG) | UL_VERBS_AWAITS_DIALLER)) {
		qp_slot->attached = qp_slot->qp->tag;
		qp_slot->qp->awaits_dialler = qp_slot->qp->fenced = false;
		ul_verbs_doorbell(&qp_slot->qp->conn.base);
	}
	return attached_qp(cq, cqe);
}

/* Report up to @max held completions of attached QPs, and drop those of destroyed ones. */
static UL_COLD unsigned
replay_held(struct ul_verbs_cq *cq, struct ul_wc *wc, unsigned max)
{
	unsigned count = 0, kept = 0;

	cq->replay = false;
	for (uint32_t i = 0; i < cq->held_count; i++) {
		const struct ibv_wc *cqe = &cq->held[i];
		struct ul_verbs_qp *qp = attached_or_awaiting_qp(cq, cqe);

		if (qp != NULL && count < max) {
			count = report(qp, cqe, wc, count);
		} else if (ul_verbs_qp_exists(cq, cqe)) {
			cq->replay |= qp != NULL;
			cq->held[kept++] = *cqe;
		} else {
			drop(cq, cqe);
		}
	}
	cq->held_count = kept;
	if (!cq->replay)
		ul_srq_note_held(&cq->rdma.srq, kept);
	return count;
}

static UL_COLD void
hold(struct ul_verbs_cq *cq, const struct ibv_wc *cqe)
{
	if (!ul_verbs_qp_exists(cq, cqe)) {
		drop(cq, cqe);
		return;
	}
	if (cq->held_count == cq->entries)
		replay_held(cq, NULL, 0);
	/* The QPs that exist have more completions than the CQ was made for: an overrun. */
	if (cq->held_count == cq->entries)
		atomic_store(&cq->rdma.broken, true);
	else
		cq->held[cq->held_count++] = *cqe;
	ul_srq_note_held(&cq->rdma.srq, cq->held_count);
}

static UL_INLINE bool
is_broken(struct ul_verbs_cq *cq)
{
	return atomic_load_explicit(&cq->rdma.broken, memory_order_relaxed);
}

/* Sets *@polled to the number of completions that the device gave. */
static UL_INLINE unsigned
poll_device(struct ul_verbs_cq *cq, struct ul_wc *wc, unsigned max, int *polled)
{
	struct ibv_wc cqes[UL_VERBS_POLL_BATCH];
	unsigned count = 0;

	*polled = ul_verbs_take_cqes(cq, cqes, max);
	for (int i = 0; i < *polled; i++) {
		struct ul_verbs_qp *qp = attached_qp(cq, &cqes[i]);

		if (UL_LIKELY(qp != NULL) || (qp = attached_or_awaiting_qp(cq, &cqes[i])) != NULL)
			count = report(qp, &cqes[i], wc, count);
		else
			hold(cq, &cqes[i]);
	}
	return count;
}

/* The slow path of cq_poll: completions are held, a QP has stopped, or the CQ has failed. */
static UL_COLD unsigned
poll_backlog(struct ul_verbs_cq *cq, struct ul_wc *wc, unsigned max)
{
	struct ul_verbs_qp *qp = UL_LIST_FIRST(&cq->failed, struct ul_verbs_qp, failed_link);

	if (max == 0)
		return 0;
	if (!is_broken(cq) && cq->replay)
		return replay_held(cq, wc, max);
	if (!is_broken(cq) && cq->to_drain != 0) {
		int polled;
		unsigned count = poll_device(cq, wc, UL_MIN(max, cq->to_drain), &polled);

		cq->to_drain = polled > 0 ? cq->to_drain - (uint32_t)polled : 0;
		if (polled > 0)
			return count;
	}
	if (qp != NULL) {
		fail(qp, -EIO, wc);
		return 1;
	}
	if (cq->dead)
		return 0;
	cq->dead = true;
	*wc = (struct ul_wc){.status = -EOVERFLOW, .type = UL_WC_ERROR};
	return 1;
}

/* False while the control thread is taking completions: see shared.c. */
static UL_INLINE bool
enter(struct ul_verbs_cq *cq)
{
	if (UL_UNLIKELY(atomic_exchange_explicit(&cq->busy, true, memory_order_acquire)))
		return false;
	cq->replay |= cq->rescued;
	cq->rescued = false;
	return true;
}

static UL_INLINE void
leave(struct ul_verbs_cq *cq)
{
	atomic_store_explicit(&cq->busy, false, memory_order_release);
}

unsigned
ul_verbs_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max)
{
	struct ul_verbs_cq *cq = UL_VERBS_CQ(base);
	unsigned count;
	int polled;

	if (!enter(cq))
		return 0;
	max = UL_MIN(max, UL_VERBS_POLL_BATCH);
	if (UL_UNLIKELY(cq->replay || !ul_list_empty(&cq->failed) || is_broken(cq)))
		count = poll_backlog(cq, wc, max);
	else
		count = poll_device(cq, wc, max, &polled);
	leave(cq);
	if (count == 0) /* no cq_release follows */
		ul_verbs_shared_adopt(cq);
	return count;
}

void
ul_verbs_cq_release(struct ul_cq *base)
{
	struct ul_verbs_cq *cq = UL_VERBS_CQ(base);

	for (struct ul_verbs_qp *qp = cq->to_repost; qp != NULL; qp = qp->next_to_repost) {
		struct ibv_recv_wr *bad;
		int error = 0;

		qp->repost_last->next = NULL;
		if (UL_LIKELY(!qp->stopped))
			error = ibv_post_recv(qp->conn.qp, qp->repost_first, &bad);
		if (UL_UNLIKELY(error != 0))
			ul_verbs_qp_refused(qp, error);
		qp->repost_last->next = qp->recv_next;
		qp->repost_first = NULL;
	}
	cq->to_repost = NULL;
	ul_verbs_shared_repost(cq, cq->lent, cq->lent_count);
	cq->lent_count = 0;
	ul_verbs_shared_adopt(cq);
}

static bool
arm(struct ul_verbs_cq *cq)
{
	struct ibv_wc cqe;
	int polled;

	if (!ul_list_empty(&cq->failed))
		return false;
	if (is_broken(cq))
		return cq->dead;
	if (cq->replay || ul_srq_has_changed(&cq->rdma.srq))
		return false;
	/* Only a completion added after ibv_req_notify_cq() raises an event, so poll once more. */
	polled = ibv_req_notify_cq(cq->rdma.cq, 0) == 0 ? ul_verbs_take_cqes(cq, &cqe, 1) : -1;
	if (polled < 0)
		atomic_store(&cq->rdma.broken, true);
	if (polled > 0) {
		hold(cq, &cqe);
		cq->replay = true;
	}
	return polled == 0;
}

bool
ul_verbs_cq_arm(struct ul_cq *base)
{
	struct ul_verbs_cq *cq = UL_VERBS_CQ(base);
	bool idle;

	if (!enter(cq))
		return false;
	idle = arm(cq);
	leave(cq);
	return idle;
}
