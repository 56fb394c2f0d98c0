/* SPDX-License-Identifier: BSD-3-Clause */
/* The kernel's side of the verbs interface: enough to create and destroy the model's objects. */
#include <endian.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mlx5/card/model.h"

#define FIRST_KEY 16 /* some lower keys have a meaning of their own */
#define PSV_HANDLE 0x1000000U
#define MAX_QUEUE 32768
#define MAX_UNREAD 4096

/* Firmware commands, and the bits that matter in them. */
#define QUERY_CAPABILITIES 0x100
#define CREATE_MKEY 0x200
#define CREATE_PSV 0x600
#define SIGNATURE_BIT 663
#define SIGNATURE_ERRORS_BIT 1280

struct context {
	int async_fd;
	bool devx;
	struct card_lacks lacks;
};

/* A command of the older interface, with the provider's parts of the request and the answer. */
struct command {
	struct context *context;
	const void *in, *provider_in;
	void *out, *provider_out;
};

static struct context contexts[CARD_FDS];
static uint32_t serial;

/* A pipe with one descriptor for both ends, so that the caller's close() frees all of it. */
static int
make_event_fd(void)
{
	char path[32];
	int ends[2], fd;

	CARD_REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
	fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	CARD_REQUIRE(fd >= 0);
	close(ends[0]);
	close(ends[1]);
	return fd;
}

static void
add_event(struct card_events *to, const void *event, size_t size)
{
	CARD_REQUIRE(write(to->fd, event, size) == (ssize_t)size);
	to->written++;
}

void
card_async_event(struct card_events *to, uint64_t user, int type)
{
	struct ib_uverbs_async_event_desc event = {.element = user, .event_type = (uint32_t)type};

	add_event(to, &event, sizeof(event));
}

void
card_completion_event(struct card_cq *cq)
{
	add_event(&cq->completions, &cq->user, sizeof(struct ib_uverbs_comp_event_desc));
}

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

/* Count the pages that the kernel would pin, or with a @sign of -1 release, for this range. */
static void
pin(uint64_t start, uint64_t length, int sign)
{
	card.counters.pinned += (uint64_t)sign * UL_ROUND_UP(start % 4096 + length, 4096);
}

static int
get_context(const struct command *command)
{
	const struct mlx5_ib_alloc_ucontext_req_v2 *asked = command->provider_in;
	struct mlx5_ib_alloc_ucontext_resp *given = command->provider_out;
	struct ib_uverbs_get_context_resp *out = command->out;
	bool devx = (asked->flags & MLX5_IB_ALLOC_UCTX_DEVX) != 0;

	if (devx && card.lacks.devx)
		return EOPNOTSUPP;
	*command->context = (struct context){make_event_fd(), devx, card.lacks};
	out->async_fd = (uint32_t)command->context->async_fd;
	out->num_comp_vectors = 1;
	*given = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = 1U << 24,
		.bf_reg_size = card.lacks.blueflame ? 0 : 512,
		.cache_line_size = 64,
		.max_sq_desc_sz = card.lacks.large_wqes ? 512 : 1024,
		.max_rq_desc_sz = 512,
		.max_send_wqebb = MAX_QUEUE,
		.max_recv_wr = MAX_QUEUE,
		.max_srq_recv_wr = MAX_QUEUE,
		.num_ports = 1,
		.comp_mask = card.lacks.tag_updates
				     ? 0
				     : MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG,
		.response_length = sizeof(*given),
		.cqe_version = 1,
		.log_uar_size = 12,
		.num_uars_per_page = 1,
		.num_dyn_bfregs = 1024,
	};
	return 0;
}

static int
query_device(const struct command *command)
{
	struct ib_uverbs_query_device_resp *out = command->out;

	*out = (struct ib_uverbs_query_device_resp){
		.fw_ver = UINT64_C(16) << 32 | 35 << 16 | 4030,
		.vendor_part_id = 4119,
		.max_mr_size = UINT64_MAX,
		.vendor_id = 0x2c9,
		.max_qp = CARD_QUEUES,
		.max_qp_wr = MAX_QUEUE,
		.device_cap_flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_sge = command->context->lacks.large_wqes ? 20 : 30,
		.max_cq = CARD_QUEUES,
		.max_cqe = (1U << 22) - 1,
		.max_mr = CARD_KEYS,
		.max_mw = CARD_KEYS,
		.max_srq = command->context->lacks.shared_receives ? 0 : CARD_QUEUES,
		.max_srq_wr = MAX_QUEUE - 1,
		.max_srq_sge = 31,
		.phys_port_cnt = 1,
	};
	if (card.profile != NULL) {
		out->vendor_id = card.profile->vendor_id;
		out->max_qp_wr = card.profile->max_wr;
		out->max_cqe = card.profile->max_cqe;
		out->max_sge = card.profile->max_sge;
		out->device_cap_flags = card.profile->window_flags;
	}
	return 0;
}

static int
query_port(const struct command *command)
{
	*(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
		.state = card.lacks.link ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.gid_tbl_len = 2,
		.link_layer =
			card.lacks.ethernet ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
	};
	return 0;
}

static int
alloc_pd(const struct command *command)
{
	((struct ib_uverbs_alloc_pd_resp *)command->out)->pd_handle = ++serial;
	((struct mlx5_ib_alloc_pd_resp *)command->provider_out)->pdn = serial;
	card.counters.objects++;
	return 0;
}

static int
dealloc_pd(const struct command *command)
{
	(void)command;
	card.counters.objects--;
	return 0;
}

/* Key and queue numbers are reused at once, which is the hardest case for a driver. */
static uint32_t
add_key(enum card_key_kind kind, uint32_t pd, uint32_t capacity)
{
	uint32_t index = FIRST_KEY;
	struct card_key *key = card_new(sizeof(*key) + capacity * sizeof(key->entries[0]));

	while (card.keys[index] != NULL)
		CARD_REQUIRE(++index < CARD_KEYS);
	key->kind = kind;
	key->pd = pd;
	key->qpn = CARD_ANY_QP;
	key->tag = kind == CARD_INDIRECT ? 0 : (uint8_t)++serial;
	key->free = kind != CARD_MR;
	key->capacity = capacity;
	card.keys[index] = key;
	return index << 8 | key->tag;
}

static int
remove_key(uint32_t index)
{
	if (card.keys[index]->kind == CARD_MR)
		pin(card.keys[index]->start, card.keys[index]->length, -1);
	card_delete(card.keys[index]);
	card.keys[index] = NULL;
	return 0;
}

static int
reg_mr(const struct command *command)
{
	const struct ib_uverbs_reg_mr *in = command->in;
	struct ib_uverbs_reg_mr_resp *out = command->out;
	uint64_t slack = in->start % (uint64_t)sysconf(_SC_PAGESIZE);
	struct card_key *key;

	if (msync((void *)(uintptr_t)(in->start - slack), in->length + slack, MS_ASYNC) != 0)
		return EFAULT;
	out->lkey = out->rkey = add_key(CARD_MR, in->pd_handle, 0);
	out->mr_handle = out->lkey >> 8;
	card.counters.registrations++;
	key = card_key(out->lkey);
	key->start = in->start;
	key->length = in->length;
	pin(key->start, key->length, 1);
	key->local_write = (in->access_flags & IBV_ACCESS_LOCAL_WRITE) != 0;
	key->remote_write = (in->access_flags & IBV_ACCESS_REMOTE_WRITE) != 0;
	return 0;
}

static int
alloc_mw(const struct command *command)
{
	const struct ib_uverbs_alloc_mw *in = command->in;
	struct ib_uverbs_alloc_mw_resp *out = command->out;

	out->rkey = add_key(CARD_WINDOW, in->pd_handle, 4);
	out->mw_handle = out->rkey >> 8;
	return 0;
}

/* Either kind of request starts with the handle. */
static int
remove_mr_or_mw(const struct command *command)
{
	return remove_key(*(const uint32_t *)command->in);
}

static int
create_channel(const struct command *command)
{
	((struct ib_uverbs_create_comp_channel_resp *)command->out)->fd = (uint32_t)make_event_fd();
	return 0;
}

static int
create_cq(const struct command *command)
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
	pin(0, cq->size * 64ULL, 1);
	*(struct ib_uverbs_create_cq_resp *)command->out =
		(struct ib_uverbs_create_cq_resp){.cq_handle = index, .cqe = in->cqe};
	((struct mlx5_ib_create_cq_resp *)command->provider_out)->cqn = 0x400 + index;
	return 0;
}

static int
destroy_cq(const struct command *command)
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
	pin(0, cq->size * 64ULL, -1);
	card_delete(cq);
	card.cqs[index] = NULL;
	return 0;
}

static int
create_srq(const struct command *command)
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
	pin(0, srq->size * 32ULL, 1);
	*(struct ib_uverbs_create_srq_resp *)command->out = (struct ib_uverbs_create_srq_resp){
		.srq_handle = index, .max_wr = in->max_wr, .max_sge = 1};
	((struct mlx5_ib_create_srq_resp *)command->provider_out)->srqn = 0x100 + index;
	return 0;
}

static int
modify_srq(const struct command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	struct card_srq *srq = card.srqs[in->srq_handle];

	if (in->attr_mask != IBV_SRQ_LIMIT || in->srq_limit >= srq->size)
		return EINVAL;
	srq->limit = in->srq_limit;
	return 0;
}

static int
destroy_srq(const struct command *command)
{
	uint32_t index = ((const struct ib_uverbs_destroy_srq *)command->in)->srq_handle;
	struct card_srq *srq = card.srqs[index];

	for (unsigned i = 0; i < card.queues_used; i++)
		CARD_REQUIRE(card.qps[i] == NULL || card.qps[i]->srq != srq);
	((struct ib_uverbs_destroy_srq_resp *)command->out)->events_reported =
		withdraw(&srq->async, srq->user, sizeof(struct ib_uverbs_async_event_desc));
	pin(0, srq->size * 32ULL, -1);
	card_delete(srq);
	card.srqs[index] = NULL;
	return 0;
}

static uint64_t
ring_bytes(const struct card_qp *qp)
{
	return (uint64_t)(qp->sends - qp->receives) + qp->send_blocks * 64ULL;
}

static int
create_qp(const struct command *command)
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
	pin(0, ring_bytes(qp), 1);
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

static int
modify_qp(const struct command *command)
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

static int
destroy_qp(const struct command *command)
{
	uint32_t index = ((const struct ib_uverbs_destroy_qp *)command->in)->qp_handle;
	struct card_qp *qp = card.qps[index];

	((struct ib_uverbs_destroy_qp_resp *)command->out)->events_reported =
		withdraw(&qp->async, qp->user, sizeof(struct ib_uverbs_async_event_desc));
	/* Unlink its peer, which on a real fabric could not reach the next QP of this number. */
	for (unsigned i = 0; i < CARD_QUEUES; i++)
		if (card.qps[i] != NULL && card.qps[i]->peer == qp->number)
			card.qps[i]->peer = 0;
	pin(0, ring_bytes(qp), -1);
	card_delete(qp);
	card.qps[index] = NULL;
	return 0;
}

static struct ib_uverbs_attr *
attr_of(struct ib_uverbs_ioctl_hdr *request, unsigned id)
{
	for (unsigned i = 0; i < request->num_attrs; i++)
		if (request->attrs[i].attr_id == id)
			return &request->attrs[i];
	return NULL;
}

static const void *
input(struct ib_uverbs_ioctl_hdr *request, unsigned id)
{
	const struct ib_uverbs_attr *attr = attr_of(request, id);

	if (attr == NULL)
		return NULL;
	return attr->len <= sizeof(attr->data) ? &attr->data : (const void *)(uintptr_t)attr->data;
}

static void *
output(struct ib_uverbs_ioctl_hdr *request, unsigned id)
{
	const struct ib_uverbs_attr *attr = attr_of(request, id);

	return attr != NULL ? (void *)(uintptr_t)attr->data : NULL;
}

static struct ib_uverbs_attr *
needed(struct ib_uverbs_ioctl_hdr *request, unsigned id)
{
	struct ib_uverbs_attr *attr = attr_of(request, id);

	CARD_REQUIRE(attr != NULL);
	return attr;
}

static int
invoke_write(struct context *context, struct ib_uverbs_ioctl_hdr *request)
{
	static int (*const handlers[])(const struct command *) = {
		[IB_USER_VERBS_CMD_GET_CONTEXT] = get_context,
		[IB_USER_VERBS_CMD_QUERY_DEVICE] = query_device,
		[IB_USER_VERBS_CMD_QUERY_PORT] = query_port,
		[IB_USER_VERBS_CMD_ALLOC_PD] = alloc_pd,
		[IB_USER_VERBS_CMD_DEALLOC_PD] = dealloc_pd,
		[IB_USER_VERBS_CMD_REG_MR] = reg_mr,
		[IB_USER_VERBS_CMD_DEREG_MR] = remove_mr_or_mw,
		[IB_USER_VERBS_CMD_ALLOC_MW] = alloc_mw,
		[IB_USER_VERBS_CMD_DEALLOC_MW] = remove_mr_or_mw,
		[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = create_channel,
		[IB_USER_VERBS_CMD_CREATE_CQ] = create_cq,
		[IB_USER_VERBS_CMD_DESTROY_CQ] = destroy_cq,
		[IB_USER_VERBS_CMD_CREATE_SRQ] = create_srq,
		[IB_USER_VERBS_CMD_MODIFY_SRQ] = modify_srq,
		[IB_USER_VERBS_CMD_DESTROY_SRQ] = destroy_srq,
		[IB_USER_VERBS_CMD_CREATE_QP] = create_qp,
		[IB_USER_VERBS_CMD_MODIFY_QP] = modify_qp,
		[IB_USER_VERBS_CMD_DESTROY_QP] = destroy_qp,
	};
	uint64_t number = needed(request, UVERBS_ATTR_WRITE_CMD)->data;
	struct command command = {
		.context = context,
		.in = input(request, UVERBS_ATTR_CORE_IN),
		.provider_in = input(request, UVERBS_ATTR_UHW_IN),
		.out = output(request, UVERBS_ATTR_CORE_OUT),
		.provider_out = output(request, UVERBS_ATTR_UHW_OUT),
	};

	if (number >= UL_COUNT(handlers) || handlers[number] == NULL)
		return EOPNOTSUPP;
	/* libibverbs sends an empty command to learn whether this ioctl exists. */
	return command.in != NULL ? handlers[number](&command) : ENOSPC;
}

static int
alloc_uar(const struct context *context, struct ib_uverbs_ioctl_hdr *request)
{
	uint64_t offset = 0;
	uint32_t length = (uint32_t)sysconf(_SC_PAGESIZE), page = ++serial;

	if (context->lacks.blueflame && needed(request, MLX5_IB_ATTR_UAR_OBJ_ALLOC_TYPE)->data ==
						MLX5_IB_UAPI_UAR_ALLOC_TYPE_BF)
		return EOPNOTSUPP;
	*(uint64_t *)output(request, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET) = offset;
	*(uint32_t *)output(request, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH) = length;
	*(uint32_t *)output(request, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID) = page;
	return 0;
}

static void
set_bit(uint8_t *bytes, unsigned bit)
{
	bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
}

static int
firmware_query(const struct context *context, struct ib_uverbs_ioctl_hdr *request)
{
	const uint8_t *in = input(request, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN);
	uint8_t *out = output(request, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);

	if (!context->devx || card_get(in, 2) != QUERY_CAPABILITIES)
		return EINVAL;
	if (!context->lacks.signatures) {
		set_bit(out, SIGNATURE_BIT);
		set_bit(out, SIGNATURE_ERRORS_BIT);
	}
	return 0;
}

static int
firmware_create(const struct context *context, struct ib_uverbs_ioctl_hdr *request)
{
	const uint8_t *in = input(request, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN);
	uint8_t *out = output(request, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT);
	struct ib_uverbs_attr *handle = needed(request, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE);
	uint32_t key;

	if (!context->devx)
		return EINVAL;
	if (card_get(in, 2) == CREATE_PSV) {
		card_put(out + 17, 3, ++serial);
		handle->data = PSV_HANDLE;
		card.counters.objects++;
		return 0;
	}
	CARD_REQUIRE(card_get(in, 2) == CREATE_MKEY);
	key = add_key(CARD_INDIRECT, (uint32_t)card_get(in + 29, 3), card_get32(in + 68));
	card_key(key)->can_sign = (in[28] & 0x40) != 0;
	card_put(out + 9, 3, key >> 8);
	handle->data = key >> 8;
	return 0;
}

static int
firmware_destroy(struct ib_uverbs_ioctl_hdr *request)
{
	uint64_t handle = needed(request, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE)->data;

	if (handle != PSV_HANDLE)
		return remove_key((uint32_t)handle);
	card.counters.objects--;
	return 0;
}

int
card_ioctl(int fd, void *request)
{
	struct ib_uverbs_ioctl_hdr *header = request;
	unsigned object = header->object_id, method = header->method_id;

	CARD_REQUIRE(fd >= 0 && fd < CARD_FDS);
	if (object == UVERBS_OBJECT_DEVICE && method == UVERBS_METHOD_INVOKE_WRITE)
		return invoke_write(&contexts[fd], header);
	if (object == MLX5_IB_OBJECT_UAR)
		return method == MLX5_IB_METHOD_UAR_OBJ_ALLOC ? alloc_uar(&contexts[fd], header)
							      : 0;
	if (object == MLX5_IB_OBJECT_DEVX && method == MLX5_IB_METHOD_DEVX_OTHER)
		return firmware_query(&contexts[fd], header);
	if (object == MLX5_IB_OBJECT_DEVX_OBJ && method == MLX5_IB_METHOD_DEVX_OBJ_CREATE)
		return firmware_create(&contexts[fd], header);
	if (object == MLX5_IB_OBJECT_DEVX_OBJ && method == MLX5_IB_METHOD_DEVX_OBJ_DESTROY)
		return firmware_destroy(header);
	/* libibverbs then tries the older command. */
	return EPROTONOSUPPORT;
}
