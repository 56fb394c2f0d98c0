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

#include "mlx5/card/commands.h"

#define FIRST_KEY 16 /* some lower keys have a meaning of their own */
#define PSV_HANDLE 0x1000000U
#define MAX_QUEUE 32768

/* Firmware commands, and the bits that matter in them. */
#define QUERY_CAPABILITIES 0x100
#define CREATE_MKEY 0x200
#define CREATE_PSV 0x600
#define SIGNATURE_BIT 663
#define SIGNATURE_ERRORS_BIT 1280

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
		card_pin(card.keys[index]->start, card.keys[index]->length, -1);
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
	card_pin(key->start, key->length, 1);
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
		[IB_USER_VERBS_CMD_CREATE_CQ] = card_create_cq,
		[IB_USER_VERBS_CMD_DESTROY_CQ] = card_destroy_cq,
		[IB_USER_VERBS_CMD_CREATE_SRQ] = card_create_srq,
		[IB_USER_VERBS_CMD_MODIFY_SRQ] = card_modify_srq,
		[IB_USER_VERBS_CMD_DESTROY_SRQ] = card_destroy_srq,
		[IB_USER_VERBS_CMD_CREATE_QP] = card_create_qp,
		[IB_USER_VERBS_CMD_MODIFY_QP] = card_modify_qp,
		[IB_USER_VERBS_CMD_DESTROY_QP] = card_destroy_qp,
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
