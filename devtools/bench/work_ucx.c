/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real-work benchmark's messages as UCX's tagged messages, with what UCX offers for speed: a
 * single-threaded worker, receives posted ahead, the handles of registered memory, and the
 * hint that a stream's sends come in batches.
 */
#include <err.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "work.h"

#define TAG 1
/* Messages up to this size were measured to go fastest without the handle and the hint. */
#define HINTED_SIZE 512

static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static ucp_mem_h handles[WORK_MEMORIES];
static void *receives[WORK_MAX_SLOTS];
static unsigned posted;

static void
require(ucs_status_t status)
{
	if (status != UCS_OK)
		errx(1, "UCX: %s", ucs_status_string(status));
}

size_t
transport_open(const char *net, void *address)
{
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
		.features = UCP_FEATURE_TAG,
		.estimated_num_eps = 1,
	};
	ucp_worker_params_t single = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SINGLE,
	};
	ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
	bool tcp = strcmp(net, "tcp") == 0;
	ucp_config_t *config;

	require(ucp_config_read(NULL, NULL, &config));
	require(ucp_config_modify(config, "TLS", tcp ? "tcp" : "sm,self"));
	if (tcp)
		require(ucp_config_modify(config, "NET_DEVICES", "lo"));
	require(ucp_init(&params, config, &context));
	ucp_config_release(config);
	require(ucp_worker_create(context, &single, &worker));
	require(ucp_worker_query(worker, &attr));
	if (attr.address_length > WORK_MAX_ADDRESS)
		errx(1, "UCX's address has %zu bytes", attr.address_length);
	memcpy(address, attr.address, attr.address_length);
	ucp_worker_release_address(worker, attr.address);
	return attr.address_length;
}

void
transport_connect(const void *address)
{
	ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				  .address = address};

	require(ucp_ep_create(worker, &params, &endpoint));
}

const char *
transport_version(void)
{
	return ucp_get_version_string();
}

void *
transport_alloc(size_t size)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.length = size,
		.flags = UCP_MEM_MAP_ALLOCATE,
	};
	ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};

	require(ucp_mem_map(context, &params, &handles[WORK_OWN]));
	require(ucp_mem_query(handles[WORK_OWN], &attr));
	return attr.address;
}

void
transport_register(void *memory, size_t size)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = memory,
		.length = size,
	};

	require(ucp_mem_map(context, &params, &handles[WORK_MALLOC]));
}

/* Only the fields that the mask names are set, as clearing the rest would cost UCX time. */
static void
describe(ucp_request_param_t *param, struct work_slot *slot)
{
	param->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
	param->user_data = slot;
	if (slot->ring->memory != WORK_PLAIN && slot->ring->size > HINTED_SIZE) {
		param->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
		param->memh = handles[slot->ring->memory];
	}
}

static void
on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
	struct work_slot *slot = arg;

	receives[slot - slot->ring->slot] = NULL;
	posted--;
	if (status != UCS_ERR_CANCELED) {
		require(status);
		work_arrived(slot, info->length);
	}
	ucp_request_free(request);
}

/* Messages with one tag match receives in the order of posting, which is that of the slots. */
void
transport_reuse(struct work_slot *slot)
{
	ucp_request_param_t param;
	ucs_status_ptr_t request;

	describe(&param, slot);
	param.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
	param.cb.recv = on_received;
	posted++;
	request = ucp_tag_recv_nbx(worker, slot->data, slot->ring->size, TAG, UINT64_MAX, &param);
	if (UCS_PTR_IS_ERR(request))
		require(UCS_PTR_STATUS(request));
	receives[slot - slot->ring->slot] = request;
}

void
transport_listen(struct work_ring *ring)
{
	for (uint32_t i = 0; i < ring->slots; i++)
		transport_reuse(&ring->slot[i]);
}

void
transport_unlisten(struct work_ring *ring)
{
	for (uint32_t i = 0; i < ring->slots; i++)
		if (receives[i] != NULL)
			ucp_request_cancel(worker, receives[i]);
	while (posted != 0)
		ucp_worker_progress(worker);
}

static void
on_sent(void *request, ucs_status_t status, void *arg)
{
	struct work_slot *slot = arg;

	require(status);
	slot->sending = false;
	ucp_request_free(request);
}

void
transport_send(struct work_slot *slot)
{
	ucp_request_param_t param;
	ucs_status_ptr_t request;

	describe(&param, slot);
	if (slot->ring->streaming && slot->ring->size > HINTED_SIZE)
		param.op_attr_mask |= UCP_OP_ATTR_FLAG_MULTI_SEND;
	param.cb.send = on_sent;
	request = ucp_tag_send_nbx(endpoint, slot->data, slot->ring->size, TAG, &param);
	if (request == NULL)
		slot->sending = false;
	else if (UCS_PTR_IS_ERR(request))
		require(UCS_PTR_STATUS(request));
}

void
transport_poll(void)
{
	ucp_worker_progress(worker);
}
