/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command `ping`. A data core sends the ping while the caller's thread waits. The two threads
 * share a static slot, so the core need not free memory or wake a thread.
 */
#include <unistd.h>

#include "engine/commands/commands.h"
#include "util/os.h"

#define SLOTS 16      /* few enough that pings leave the control socket room for other callers */
#define MAX_NIDS 256  /* more than a reply holds */
#define GRACE_MS 2000 /* extra wait, in case the core is not being polled */
#define NAP_US 1000

struct slot {
	atomic_uint holders; /* the asking thread, and a data core until it has the result */
	struct ul_call call;
	struct ulnet_core *core;
	struct ulnet_nid peer, source;
	uint32_t timeout_ms;
	int status;
	bool refused; /* the core did not send the ping */
	uint32_t features, count;
	struct ulnet_nid nids[MAX_NIDS];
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
		slot->count = UL_MIN(event->ping->count, MAX_NIDS);
		for (uint32_t i = 0; i < slot->count; i++)
			slot->nids[i] = event->ping->entries[i].nid;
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
		.peer = slot->peer,
		.source = slot->source,
		.fn = on_reply,
		.arg = slot,
		.timeout_ms = slot->timeout_ms,
	};
	int rc = ulnet_ping(slot->core, &op, NULL);

	if (rc != 0) {
		slot->refused = true;
		finish(slot, rc);
	}
}

/* Runs on the control thread, because the caller's thread is no executor and cannot send a call. */
static int
send_to_core(void *arg)
{
	struct slot *slot = arg;

	ul_exec_send(&slot->core->runtime->control, &slot->core->exec, &slot->call, send_ping);
	return 0;
}

static int
try_core(struct ulnet_engine *engine, struct slot *slot, uint64_t give_up_ms)
{
	int rc;

	slot->holders++;
	rc = ul_exec_run(&engine->runtime.control, send_to_core, slot);
	if (rc != 0) {
		slot->holders--;
		return rc;
	}
	while (slot->holders > 1) {
		if (!engine->takes_commands)
			return -ESHUTDOWN;
		if (ul_monotonic_ns() / UL_MS > give_up_ms)
			return -EAGAIN;
		usleep(NAP_US);
	}
	return slot->status;
}

/* A core may serve only some nets, so the cores are tried in turn until one has a path. */
static int
attempt(struct ulnet_engine *engine, struct slot *slot, uint64_t give_up_ms)
{
	int rc = ulnet_nid_distance(engine, &slot->peer) < 0 ? -EHOSTUNREACH : -EAGAIN;
	bool busy = false;

	if (!engine->takes_commands)
		return -ESHUTDOWN;
	if (rc != -EAGAIN)
		return rc;
	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		slot->core = engine->runtime.cores[i];
		if (slot->core->state != UL_CORE_ATTACHED)
			continue;
		slot->refused = false;
		rc = try_core(engine, slot, give_up_ms);
		if (slot->holders > 1 || !slot->refused)
			return rc;
		busy |= rc == -EAGAIN;
	}
	return busy ? -EAGAIN : rc;
}

/* Returns -EAGAIN if no data core sent the ping before the deadline. */
static int
ping(struct ulnet_engine *engine, struct slot *slot, uint32_t timeout_ms)
{
	uint64_t deadline = ul_monotonic_ns() / UL_MS + timeout_ms;
	int rc = -EAGAIN;

	for (uint64_t now = deadline - timeout_ms; rc == -EAGAIN && now < deadline;
	     now = ul_monotonic_ns() / UL_MS) {
		slot->timeout_ms = (uint32_t)(deadline - now);
		rc = attempt(engine, slot, deadline + GRACE_MS);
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

static json_t *
describe_answer(const struct slot *slot)
{
	json_t *nids = json_array();

	for (uint32_t i = 0; i < slot->count; i++)
		ul_json_append(&nids, ul_command_nid_text(&slot->nids[i]));
	return json_pack("{sI so}", "features", (json_int_t)slot->features, "nids", nids);
}

int
ul_command_ping(const json_t *params, json_t **result, void *engine)
{
	uint32_t timeout_ms = ul_command_number(params, "timeout_ms", UL_COMMAND_TIMEOUT_MS);
	struct slot *slot;
	int rc;

	if (timeout_ms == 0)
		return UL_FAIL(-EINVAL, "ping needs a timeout_ms above 0");
	slot = take_slot();
	if (slot == NULL)
		return UL_FAIL(-EAGAIN, "%d pings are under way: wait for one to end", SLOTS);
	slot->peer = ul_command_nid(params, "nid");
	slot->source = ul_command_nid(params, "source");
	rc = ping(engine, slot, timeout_ms);
	if (rc == 0)
		rc = ul_json_result(result, describe_answer(slot));
	else
		ul_set_error("failed to ping %s: %s", ul_json_param(params, "nid"), strerror(-rc));
	slot->holders--;
	return rc;
}
