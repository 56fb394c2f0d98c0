/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The /ulnet/ping command. A data core sends the ping, while DPDK's thread waits without the
 * telemetry lock. The two threads share a static slot, so the core need not free memory or wake a
 * thread.
 */
#include <unistd.h>

#include "engine/telemetry/commands.h"
#include "link/nid.h"
#include "util/os.h"

#define SLOTS 16 /* DPDK serves ten clients at once */
#define DEFAULT_TIMEOUT_MS 5000
#define GRACE_MS 2000 /* extra wait, in case the core is not being polled */
#define NAP_US 1000

struct slot {
	atomic_uint holders; /* the asking thread, and a data core until it has the result */
	struct ul_call call;
	struct ulnet_core *core;
	uint64_t peer;
	uint32_t timeout_ms;
	int status;
	uint32_t features, count;
	uint64_t nids[RTE_TEL_MAX_ARRAY_ENTRIES];
};

static struct slot slots[SLOTS];

static void
finish(struct slot *slot, int status)
{
	slot->status = status;
	slot->holders--;
}

static void
on_reply(const struct ulnet_event *event, void *arg)
{
	struct slot *slot = arg;

	if (event->status == 0) {
		slot->features = event->ping->features;
		slot->count = UL_MIN(event->ping->count, RTE_TEL_MAX_ARRAY_ENTRIES);
		for (uint32_t i = 0; i < slot->count; i++)
			slot->nids[i] = ul_nid_pack(&event->ping->entries[i].nid);
	}
	finish(slot, event->status);
}

/* Runs on the data core. */
static void
send_ping(struct ul_call *call)
{
	struct slot *slot = UL_CONTAINER(call, struct slot, call);
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = ul_nid_unpack(slot->peer),
		.fn = on_reply,
		.arg = slot,
		.timeout_ms = slot->timeout_ms,
	};
	int rc = ulnet_ping(slot->core, &op, NULL);

	if (rc != 0)
		finish(slot, rc);
}

/* Runs on the control thread, because DPDK's thread is no executor and cannot send a call. */
static int
send_to_core(void *arg)
{
	struct slot *slot = arg;

	ul_exec_send(&slot->core->runtime->control, &slot->core->exec, &slot->call, send_ping);
	return 0;
}

static int
start_on(struct ulnet_engine *engine, struct slot *slot)
{
	const struct ulnet_net *ni = ul_ni_toward(&engine->links, slot->peer);

	if (ni == NULL)
		return -EHOSTUNREACH;
	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		slot->core = engine->runtime.cores[i];
		if (slot->core->state == UL_CORE_ATTACHED &&
		    ul_core_set_has(&ni->tunables.cores, i)) {
			slot->holders++;
			return ul_exec_run(&engine->runtime.control, send_to_core, slot);
		}
	}
	return -EAGAIN;
}

static int
attempt(struct slot *slot, uint64_t give_up_ms)
{
	struct ulnet_engine *engine = ul_telemetry_enter();
	int rc = engine != NULL ? start_on(engine, slot) : -ESHUTDOWN;

	ul_telemetry_leave();
	if (rc != 0)
		return rc;
	while (slot->holders > 1) {
		if (ul_monotonic_ns() / UL_MS > give_up_ms)
			return -EAGAIN;
		usleep(NAP_US);
	}
	return slot->status;
}

/* Returns -EAGAIN if no data core sent the ping before the deadline. */
static int
ping(struct slot *slot, uint64_t peer, uint32_t timeout_ms)
{
	uint64_t deadline = ul_monotonic_ns() / UL_MS + timeout_ms;
	int rc = -EAGAIN;

	slot->peer = peer;
	for (uint64_t now = deadline - timeout_ms; rc == -EAGAIN && now < deadline;
	     now = ul_monotonic_ns() / UL_MS) {
		slot->timeout_ms = (uint32_t)(deadline - now);
		rc = attempt(slot, deadline + GRACE_MS);
		if (rc == -EAGAIN)
			usleep(NAP_US);
	}
	return rc;
}

static struct slot *
take_slot(void)
{
	for (size_t i = 0; i < SLOTS; i++)
		if (atomic_compare_exchange_strong(&slots[i].holders, &(unsigned){0}, 1))
			return &slots[i];
	return NULL;
}

static int
add_answer(struct rte_tel_data *reply, const struct slot *slot)
{
	struct rte_tel_data *nids = rte_tel_data_alloc();

	if (nids == NULL)
		return -ENOMEM;
	rte_tel_data_start_array(nids, RTE_TEL_STRING_VAL);
	for (uint32_t i = 0; i < slot->count; i++)
		rte_tel_data_add_array_string(nids, UL_NID_TEXT(slot->nids[i]));
	ul_dpdk_dict_add_uint(reply, "features", slot->features);
	rte_tel_data_add_dict_container(reply, "nids", nids, 0);
	return 0;
}

int
ul_telemetry_ping(const struct ul_request *request)
{
	uint32_t timeout_ms = request->has_number ? request->number : DEFAULT_TIMEOUT_MS;
	struct slot *slot;
	int rc = -EAGAIN;

	if (!request->has_nid || timeout_ms == 0)
		return -EINVAL;
	rte_tel_data_start_dict(request->reply);
	slot = take_slot();
	if (slot != NULL) {
		rc = ping(slot, request->nid, timeout_ms);
		if (rc == 0)
			rc = add_answer(request->reply, slot);
		slot->holders--;
	}
	rte_tel_data_add_dict_int(request->reply, "errno", rc);
	return 0;
}
