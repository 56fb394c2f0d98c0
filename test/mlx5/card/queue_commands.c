/* SPDX-License-Identifier: BSD-3-Clause */
/* The fake kernel's commands on completion queues, shared receive queues and queue pairs. */
#include <rdma/mlx5-abi.h>
#include <unistd.h>

#include "mlx5/card/commands.h"

#define MAX_UNREAD 4096

/* Remove an object's unread events, which begin with @user. Returns how many had been read. */
static uint32_t
withdraw(struct card_events *from, uint64_t user, size_t size)
{
	uint8_t unread[MAX_UNREAD];
	ssize_t length = from->written != 0 ? read(from->fd, unread, sizeof(unread)) : 0;

	for (ssize_t at = 0; at < length; at += (ssize_t)size) {
		if (memcmp(unread + at, &user, sizeof(user)) == 0)
			from->written--;
		else
			CARD_REQUIRE(write(from->fd, unread + at, size) == (ssize_t)size);
	}
	return from->written;
}

int
card_create_cq(const struct command *command)
{
	const struct ib_uverbs_create_cq *in = command->in;
	const struct mlx5_ib_create_cq *rings = command->provider_in;
	struct card_cq *cq = card_new(sizeof(*cq));
	uint32_t index = 0;

	while (card.cqs[index] != NULL)
		CARD_REQUIRE(++index < CARD_QUEUES);
	CARD_REQUIRE(rings->cqe_size == 64 && (in->cqe & (in->cqe + 1)) == 0);
	*cq = (struct card_cq){
		.ring = (uint8_t *)(uintptr_t)rings->buf_addr,
		.record = (uint32_t *)(uintptr_t)rings->db_addr,
		.size = in->cqe + 1,
		.user = in->user_handle,
		.completions.fd = in->comp_channel,
		.async.fd = command->context->async_fd,
	};
	cq->record[1] = CARD_UNARMED;
	card.cqs[index] = cq;
	card.queues_used = UL_MAX(card.queues_used, index + 1);
	card_pin(0, cq->size * 64ULL, 1);
	*(struct ib_uverbs_create_cq_resp *)command->out =
		(struct ib_uverbs_create_cq_resp){.cq_handle = index, .cqe = in->cqe};
	((struct mlx5_ib_create_cq_resp *)command->provider_out)->cqn = 0x400 + index;
	return 0;
}

int
card_destroy_cq(const struct command *command)
{
	uint32_t index = ((const struct ib_uverbs_destroy_cq *)command->in)->cq_handle;
	struct ib_uverbs_destroy_cq_resp *out = command->out;
	struct card_cq *cq = card.cqs[index];

	for (unsigned i = 0; i < CARD_QUEUES; i++)
		CARD_REQUIRE(card.qps[i] == NULL || card.qps[i]->send_cq != cq);
	out->comp_events_reported =
		withdraw(&cq->completions, cq->user, sizeof(struct ib_uverbs_comp_event_desc));
	out->async_events_reported =
		withdraw(&cq->async, cq->user, sizeof(struct ib_uverbs_async_event_desc));
	card_pin(0, cq->size * 64ULL, -1);
	card_delete(cq);
	card.cqs[index] = NULL;
	return 0;
}

int
card_create_srq(const struct command *command)
{
	const struct ib_uverbs_create_srq *in = command->in;
	const struct mlx5_ib_create_srq *rings = command->provider_in;
	struct card_srq *srq = card_new(sizeof(*srq));
	uint32_t index = 0;

	while (card.srqs[index] != NULL)
		CARD_REQUIRE(++index < CARD_QUEUES);
	CARD_REQUIRE(in->max_sge == 1 && (in->max_wr & (in->max_wr + 1)) == 0);
	*srq = (struct card_srq){
		.ring = (uint8_t *)(uintptr_t)rings->buf_addr,
		.record = (uint32_t *)(uintptr_t)rings->db_addr,
		.size = in->max_wr + 1,
		.user = in->user_handle,
		.async.fd = command->context->async_fd,
	};
	card.srqs[index] = srq;
	card_pin(0, srq->size * 32ULL, 1);
	*(struct ib_uverbs_create_srq_resp *)command->out = (struct ib_uverbs_create_srq_resp){
		.srq_handle = index, .max_wr = in->max_wr, .max_sge = 1};
	((struct mlx5_ib_create_srq_resp *)command->provider_out)->srqn = 0x100 + index;
	return 0;
}

int
card_modify_srq(const struct command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	struct card_srq *srq = card.srqs[in->srq_handle];

	if (in->attr_mask != IBV_SRQ_LIMIT || in->srq_limit >= srq->size)
		return EINVAL;
	srq->limit = in->srq_limit;
	return 0;
}

int
card_destroy_srq(const struct command *command)
{
	uint32_t index = ((const struct ib_uverbs_destroy_srq *)command->in)->srq_handle;
	struct card_srq *srq = card.srqs[index];

	for (unsigned i = 0; i < card.queues_used; i++)
		CARD_REQUIRE(card.qps[i] == NULL || card.qps[i]->srq != srq);
	((struct ib_uverbs_destroy_srq_resp *)command->out)->events_reported =
		withdraw(&srq->async, srq->user, sizeof(struct ib_uverbs_async_event_desc));
	card_pin(0, srq->size * 32ULL, -1);
	card_delete(srq);
	card.srqs[index] = NULL;
	return 0;
}

static uint64_t
ring_bytes(const struct card_qp *qp)
{
	return (uint64_t)(qp->sends - qp->receives) + qp->send_blocks * 64ULL;
}

int
card_create_qp(const struct command *command)
{
	const struct ib_uverbs_create_qp *in = command->in;
	const struct mlx5_ib_create_qp *rings = command->provider_in;
	uint8_t *buffer = (uint8_t *)(uintptr_t)rings->buf_addr;
	struct card_qp *qp = card_new(sizeof(*qp));
	uint32_t index = 0;

	while (card.qps[index] != NULL)
		CARD_REQUIRE(++index < CARD_QUEUES);
	CARD_REQUIRE(in->qp_type == IBV_QPT_RC);
	*qp = (struct card_qp){
		.number = CARD_FIRST_QPN + index,
		.pd = in->pd_handle,
		.user_index = rings->uidx,
		.state = IBV_QPS_RESET,
		.send_cq = card.cqs[in->send_cq_handle],
		.recv_cq = card.cqs[in->recv_cq_handle],
		.srq = in->is_srq ? card.srqs[in->srq_handle] : NULL,
		.receives = buffer,
		.sends = buffer + ((size_t)rings->rq_wqe_count << rings->rq_wqe_shift),
		.record = (uint32_t *)(uintptr_t)rings->db_addr,
		.send_blocks = rings->sq_wqe_count,
		.recv_count = rings->rq_wqe_count,
		.recv_stride = 1U << rings->rq_wqe_shift,
		.scatters = (rings->flags & MLX5_QP_FLAG_SCATTER_CQE) != 0,
		.user = in->user_handle,
		.async.fd = command->context->async_fd,
	};
	card.qps[index] = qp;
	card.queues_used = UL_MAX(card.queues_used, index + 1);
	card_pin(0, ring_bytes(qp), 1);
	*(struct ib_uverbs_create_qp_resp *)command->out = (struct ib_uverbs_create_qp_resp){
		.qp_handle = index,
		.qpn = qp->number,
		.max_send_wr = in->max_send_wr,
		.max_recv_wr = in->max_recv_wr,
		.max_send_sge = in->max_send_sge,
		.max_recv_sge = in->max_recv_sge,
		.max_inline_data = in->max_inline_data,
	};
	*(struct mlx5_ib_create_qp_resp *)command->provider_out =
		(struct mlx5_ib_create_qp_resp){0};
	return 0;
}

/* Whether InfiniBand allows this state change, and its mask has just the required attributes. */
static bool
is_legal(int from, const struct ib_uverbs_modify_qp *in)
{
	uint32_t needs = IBV_QP_STATE;
	bool allowed = true;

	if (in->qp_state == IBV_QPS_INIT) {
		allowed = from == IBV_QPS_RESET || from == IBV_QPS_INIT;
		needs |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	} else if (in->qp_state == IBV_QPS_RTR) {
		/* RoCE needs a GID, and the first entry of the table is empty. */
		allowed = from == IBV_QPS_INIT &&
			  (card.lacks.ethernet || (in->dest.is_global && in->dest.sgid_index == 1));
		needs |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	} else if (in->qp_state == IBV_QPS_RTS) {
		allowed = from == IBV_QPS_RTR;
		needs |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
			 IBV_QP_MAX_QP_RD_ATOMIC;
	}
	return allowed && in->attr_mask == needs;
}

/* An iWARP QP stays in INIT until the connection manager starts it, and has no path. */
static int
modify_iwarp_qp(struct card_qp *qp, const struct ib_uverbs_modify_qp *in)
{
	bool idle = qp->state == IBV_QPS_RESET || qp->state == IBV_QPS_INIT;

	if (in->attr_mask == 0 || in->attr_mask == CARD_FOR_LIBMLX5_ONLY)
		return 0;
	if (in->attr_mask == IBV_QP_STATE && in->qp_state == IBV_QPS_ERR)
		qp->state = IBV_QPS_ERR;
	else if (in->attr_mask == (IBV_QP_STATE | IBV_QP_ACCESS_FLAGS) && idle &&
		 (in->qp_state == IBV_QPS_INIT || in->qp_state == IBV_QPS_RTR))
		qp->state = IBV_QPS_INIT;
	else
		return EINVAL;
	return 0;
}

int
card_modify_qp(const struct command *command)
{
	const struct ib_uverbs_modify_qp *in = command->in;
	struct card_qp *qp = card.qps[in->qp_handle];

	if (card_is_iwarp())
		return modify_iwarp_qp(qp, in);
	if (!is_legal(qp->state, in) ||
	    (in->qp_state == IBV_QPS_RTR && card_suffers(qp, CARD_REFUSES_TO_CONNECT)))
		return EINVAL;
	qp->state = in->qp_state;
	if (in->qp_state == IBV_QPS_RTR)
		qp->peer = in->dest_qp_num;
	if (in->qp_state == IBV_QPS_RTS)
		qp->rnr_retry = in->rnr_retry;
	return 0;
}

int
card_destroy_qp(const struct command *command)
{
	uint32_t index = ((const struct ib_uverbs_destroy_qp *)command->in)->qp_handle;
	struct card_qp *qp = card.qps[index];

	((struct ib_uverbs_destroy_qp_resp *)command->out)->events_reported =
		withdraw(&qp->async, qp->user, sizeof(struct ib_uverbs_async_event_desc));
	/* Unlink its peer, which on a real fabric could not reach the next QP of this number. */
	for (unsigned i = 0; i < CARD_QUEUES; i++)
		if (card.qps[i] != NULL && card.qps[i]->peer == qp->number)
			card.qps[i]->peer = 0;
	card_pin(0, ring_bytes(qp), -1);
	card_delete(qp);
	card.qps[index] = NULL;
	return 0;
}
