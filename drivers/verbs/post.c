/* SPDX-License-Identifier: BSD-3-Clause */
/* The send queue: requests gather in a list, and the doorbell posts it. Thread: the core. */
#include "verbs/verbs.h"

void
ul_verbs_doorbell(struct ul_qp *base)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	if (qp->wr_count == 0)
		return;
	if (UL_UNLIKELY(qp->fenced)) {
		ul_verbs_post_fenced(qp);
		return;
	}
	qp->wrs[qp->wr_count - 1].next = NULL;
	qp->wr_count = 0;
	qp->sge_count = 0;
	qp->signalled = NULL;
	ul_verbs_post_list(qp, qp->wrs);
}

/* Append a work request, with room for @sge_count scatter entries. */
static UL_INLINE struct ibv_send_wr *
add_request(struct ul_verbs_qp *qp, enum ibv_wr_opcode opcode, unsigned sge_count, unsigned flags)
{
	struct ul_qp *base = &qp->conn.base;
	struct ibv_send_wr *wr;

	assert(base->slot != NULL && base->posted - base->completed < qp->send_depth);
	wr = &qp->wrs[qp->wr_count++];
	wr->wr_id = qp->tag | (++base->posted & UL_VERBS_ID_COUNT);
	wr->next = wr + 1;
	wr->sg_list = &qp->sges[qp->sge_count];
	wr->num_sge = (int)sge_count;
	wr->opcode = opcode;
	wr->send_flags = 0;
	qp->sge_count += sge_count;
	if ((flags & UL_POST_SIGNAL) || base->posted - qp->signalled_at >= qp->signal_every) {
		if (qp->signalled != NULL)
			qp->signalled->send_flags &= ~(unsigned)IBV_SEND_SIGNALED;
		wr->send_flags = IBV_SEND_SIGNALED;
		qp->signalled = wr;
		qp->signalled_at = base->posted;
	}
	return wr;
}

static UL_INLINE void
add_send(struct ul_verbs_qp *qp, struct ibv_sge message, uint32_t imm, unsigned flags)
{
	enum ibv_wr_opcode opcode = flags & UL_POST_IMM ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
	/* To some devices a piece of length 0 means 2 GiB. */
	struct ibv_send_wr *wr = add_request(qp, opcode, message.length != 0, flags);

	assert(!(flags & UL_POST_IMM) || !qp->conn.dev->base.caps.no_immediate);
	wr->imm_data = htobe32(imm);
	if (message.length == 0)
		return;
	wr->sg_list[0] = message;
	if (message.length <= qp->max_inline)
		wr->send_flags |= IBV_SEND_INLINE;
}

void
ul_verbs_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	assert(length <= UL_VERBS_SLOT_SIZE);
	add_send(qp, (struct ibv_sge){(uintptr_t)base->slot, length, qp->lkey}, imm, flags);
	if (++qp->slot_index == qp->send_depth)
		qp->slot_index = 0;
	ul_verbs_offer_slot(qp);
}

void
ul_verbs_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	assert(sge->length <= UL_MSG_SIZE);
	add_send(qp, (struct ibv_sge){sge->addr, sge->length, sge->lkey}, imm, flags);
	ul_verbs_offer_slot(qp);
}

void
ul_verbs_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
	       uint32_t rkey, unsigned flags)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);
	struct ibv_send_wr *wr;

	assert(count <= qp->conn.dev->base.caps.max_sge);
	/* Keep an earlier request's signal: its completion must not wait for bulk data. */
	qp->signalled = NULL;
	wr = add_request(qp, IBV_WR_RDMA_WRITE, count, flags);
	/* Never inline: a bad address must fail the QP, not fault in the provider's copy. */
	for (unsigned i = 0; i < count; i++)
		wr->sg_list[i] = (struct ibv_sge){sge[i].addr, sge[i].length, sge[i].lkey};
	wr->wr.rdma.remote_addr = addr;
	wr->wr.rdma.rkey = rkey;
	ul_verbs_offer_slot(qp);
}

/* base->slot is left as it is, since it guaranteed room for this bind and a send. */
void
ul_verbs_bind(struct ul_qp *base, struct ul_key *key, struct ul_mr *mr, void *addr, uint32_t length)
{
	struct ul_rdma_window *window = UL_CONTAINER(key, struct ul_rdma_window, base);
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);
	struct ibv_send_wr *wr;

	assert(!window->bound);
	/*
	 * Posting reads the old key from the ibv_mw, so post any queued bind of this window first.
	 */
	if (UL_UNLIKELY(base->posted - window->bound_at < qp->wr_count))
		ul_verbs_doorbell(base);
	window->mw->rkey = key->rkey;
	key->rkey = ibv_inc_rkey(key->rkey);
	key->addr = (uintptr_t)addr;

	wr = add_request(qp, IBV_WR_BIND_MW, 0, 0);
	wr->imm_data = 0; /* Soft-RoCE refuses a bind with immediate data */
	wr->bind_mw.mw = window->mw;
	wr->bind_mw.rkey = key->rkey;
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
		.mr = UL_CONTAINER(mr, struct ul_rdma_mr, base)->mr,
		.addr = key->addr,
		.length = length,
		.mw_access_flags = IBV_ACCESS_REMOTE_WRITE,
	};
	window->bound = true;
	window->bound_at = base->posted;
}

bool
ul_verbs_invalidate(struct ul_qp *base, struct ul_key *key)
{
	struct ul_rdma_window *window = UL_CONTAINER(key, struct ul_rdma_window, base);
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	/* On Soft-RoCE, invalidating an unbound window panics the kernel. */
	if (UL_UNLIKELY(!window->bound))
		return true;
	window->bound = false;
	add_request(qp, IBV_WR_LOCAL_INV, 0, UL_POST_SIGNAL)->invalidate_rkey = key->rkey;
	ul_verbs_offer_slot(qp);
	return false;
}
