/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Imitating other families of devices. libmlx5 and the model still execute the requests, but after
 * the checks of that family's provider in rdma-core 44. The linker's --wrap sends the calls here.
 */
#include <infiniband/mlx5dv.h>

#include "mlx5/card/model.h"

#define OPCODE(name) (1U << IBV_WR_##name)
#define EVERYWHERE (OPCODE(SEND) | OPCODE(RDMA_WRITE) | OPCODE(RDMA_READ))

/* The sizes of queues come from firmware, so those here are only typical. */
static const struct card_profile profiles[] = {
	{
		.name = "bnxt_re",
		.device_prefix = "bnxt_re",
		.vendor_id = 0x14e4,
		.max_wr = 8192,
		.max_cqe = 1048575,
		.max_sge = 6,
		.max_inline = 96,
		.window_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.opcodes = EVERYWHERE | OPCODE(SEND_WITH_IMM) | OPCODE(RDMA_WRITE_WITH_IMM),
		.refuses_sends_in_error = true,
	},
	{
		/* The X722, which has the family's narrowest limits. */
		.name = "irdma",
		.device_prefix = "irdma",
		.vendor_id = 0x8086,
		.max_wr = 895,
		.max_cqe = 1048575,
		.max_sge = 3,
		.max_inline = 48,
		.window_flags = IBV_DEVICE_MEM_WINDOW,
		.opcodes = EVERYWHERE | OPCODE(SEND_WITH_INV) | OPCODE(LOCAL_INV),
		.iwarp = true,
		.reject_status = -ECONNREFUSED,
	},
	{
		.name = "cxgb4",
		.device_prefix = "cxgb4_",
		.vendor_id = 0x1425,
		.max_wr = 8127,
		.max_cqe = 65493,
		.max_sge = 4,
		.max_inline = 280,
		.window_flags = IBV_DEVICE_MEM_WINDOW,
		.opcodes = EVERYWHERE | OPCODE(SEND_WITH_INV),
		.refuses_sends_in_error = true,
		.refuses_receives_in_error = true,
		.iwarp = true,
		.reject_status = -ECONNREFUSED,
	},
	{
		.name = "siw",
		.device_prefix = "siw",
		.vendor_id = 0x626d74,
		.max_wr = 8192,
		.max_cqe = 3276800,
		.max_sge = 6,
		.max_inline = 80,
		.opcodes = EVERYWHERE | OPCODE(SEND_WITH_INV),
		.iwarp = true,
		.connects_at_once = true,
		.dialler_first = true,
		.reject_status = -ECONNRESET,
	},
};

/* libmlx5's own operations, saved when the first device is opened. */
static struct ibv_context_ops libmlx5;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool
card_use_profile(const char *name)
{
	for (size_t i = 0; i < UL_COUNT(profiles); i++)
		if (strcmp(name, profiles[i].name) == 0)
			card.profile = &profiles[i];
	return card.profile != NULL;
}

static bool
is_in_error(const struct ibv_qp *qp)
{
	bool in_error;

	pthread_mutex_lock(&card.lock);
	in_error = card_qp(qp->qp_num)->state == IBV_QPS_ERR;
	pthread_mutex_unlock(&card.lock);
	return in_error;
}

static bool
is_allowed(const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return (card.profile->opcodes >> wr->opcode & 1) != 0 &&
	       (uint32_t)wr->num_sge <= card.profile->max_sge &&
	       (!(wr->send_flags & IBV_SEND_INLINE) || length <= card.profile->max_inline);
}

static int
post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
	*bad = first;
	if (card.profile->refuses_sends_in_error && is_in_error(qp))
		return EINVAL;
	for (const struct ibv_send_wr *wr = first; wr != NULL; wr = wr->next)
		if (!is_allowed(wr))
			return EINVAL;
	return libmlx5.post_send(qp, first, bad);
}

static int
post_recv(struct ibv_qp *qp, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
	*bad = first;
	if (card.profile->refuses_receives_in_error && is_in_error(qp))
		return EINVAL;
	return libmlx5.post_recv(qp, first, bad);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(ibv_open_device);
WRAPPED(ibv_create_qp);
WRAPPED(ibv_modify_qp);
WRAPPED(ibv_reg_mr_iova2);
WRAPPED(mlx5dv_is_supported);

struct ibv_context *
__wrap_ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = __real_ibv_open_device(device);

	if (context == NULL || card.profile == NULL)
		return context;
	pthread_mutex_lock(&lock);
	if (libmlx5.post_send == NULL)
		libmlx5 = context->ops;
	pthread_mutex_unlock(&lock);
	context->ops.post_send = post_send;
	context->ops.post_recv = post_recv;
	context->ops.alloc_mw = NULL;
	return context;
}

struct ibv_qp *
__wrap_ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	const struct card_profile *profile = card.profile;
	struct ibv_qp_cap *cap = &attr->cap;
	struct ibv_qp *qp;

	if (profile == NULL)
		return __real_ibv_create_qp(pd, attr);
	if (cap->max_inline_data > profile->max_inline ||
	    UL_MAX(cap->max_send_sge, cap->max_recv_sge) > profile->max_sge ||
	    UL_MAX(cap->max_send_wr, cap->max_recv_wr) > profile->max_wr) {
		errno = EINVAL;
		return NULL;
	}
	qp = __real_ibv_create_qp(pd, attr);
	cap->max_inline_data = UL_MIN(cap->max_inline_data, profile->max_inline);
	return qp;
}

/* libmlx5 posts only after it has seen RTS, which on iWARP the kernel reaches by itself. */
int
__wrap_ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_attr ready = {.qp_state = IBV_QPS_RTS};
	int rc = __real_ibv_modify_qp(qp, attr, mask);

	if (rc == 0 && card_is_iwarp() && (mask & IBV_QP_ACCESS_FLAGS) != 0)
		rc = __real_ibv_modify_qp(qp, &ready, CARD_FOR_LIBMLX5_ONLY);
	return rc;
}

/* Counted here, as libibverbs hides this flag from a kernel as old as the fake's interface. */
struct ibv_mr *
__wrap_ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			unsigned access)
{
	pthread_mutex_lock(&card.lock);
	card.counters.relaxed_registrations += (access & IBV_ACCESS_RELAXED_ORDERING) != 0;
	pthread_mutex_unlock(&card.lock);
	return __real_ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

bool
__wrap_mlx5dv_is_supported(struct ibv_device *device)
{
	return card.profile == NULL && __real_mlx5dv_is_supported(device);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
