/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking that each operation gets exactly one final event, on the right core and in time. */
#include "sim/random/run.h"

void
pending_init(struct pending *pending, struct host *host, unsigned core, unsigned id)
{
	ul_list_init(&pending->link);
	pending->host = host;
	pending->core = core;
	pending->id = id;
	pending->starts = host->starts;
	pending->limit = UINT64_MAX;
	rails_note_start(pending);
}

/* Call it once ulnet has accepted the operation or exposed buffer. */
void
pending_begin(struct pending *pending, struct ul_list *list, uint32_t timeout_ms)
{
	struct host *host = pending->host;

	REQUIRE(host->run, pending->handle != 0, "#%u has handle 0", pending->id);
	ul_list_append(list, &pending->link);
	if (timeout_ms == 0)
		return;
	pending->deadline = host->run->world->now + timeout_ms * UL_MS;
	pending->limit = host_stall_end(host) + timeout_ms * UL_MS + SECOND;
}

static void
check_limit(const struct pending *pending)
{
	REQUIRE(pending->host->run, pending->host->run->world->now <= pending->limit,
		"deadline: #%u on core %u.%u has no final event a second after its %s", pending->id,
		pending->host->node->number, pending->core,
		pending->cancelled ? "cancel"
		: pending->cut_off ? "connection's end"
				   : "deadline");
}

void
pending_check_limits(struct run *run)
{
	UL_LIST_FOREACH(link, &run->open_ops)
		check_limit(UL_CONTAINER(link, struct pending, link));
	UL_LIST_FOREACH(link, &run->open_calls)
		check_limit(UL_CONTAINER(link, struct pending, link));
	UL_LIST_FOREACH(link, &run->open_targets)
		check_limit(UL_CONTAINER(link, struct pending, link));
}

void
pending_check_event(const struct pending *pending, const struct ulnet_event *event)
{
	struct sim_node *node = pending->host->node;
	struct run *run = pending->host->run;

	SIM_TRACE(run->world, "#%u: event %u, status %d, length %u of %u at %u, header data %zu",
		  pending->id, event->type, event->status, event->length, event->requested,
		  event->offset, (size_t)event->header_data);
	sim_note(run->world, (uint64_t)pending->id << 32 | (uint32_t)event->status);
	REQUIRE(run, !ul_list_empty(&pending->link),
		"one final event: #%u gets an event after its last, or though it was refused",
		pending->id);
	REQUIRE(run, !run->in_call, "#%u gets an event outside ulnet_poll()", pending->id);
	REQUIRE(run,
		run->world->current == &node->execs[pending->core] &&
			event->core == node->cores[pending->core],
		"#%u gets an event on the wrong core", pending->id);
	REQUIRE(run, event->handle == pending->handle, "#%u gets another's handle", pending->id);
	REQUIRE(run, event->status <= 0, "#%u gets status %d", pending->id, event->status);
}

/* Handle the final event. Call it after checking the buffer's contents. */
void
pending_end(struct pending *pending, const struct ulnet_event *event)
{
	struct run *run = pending->host->run;

	check_limit(pending);
	ul_list_remove(&pending->link);
	buffer_release(&pending->buffer, pending->core);
	if (chance(run, 10))
		REQUIRE(run, ulnet_cancel(event->core, pending->handle) == -ENOENT,
			"#%u can be cancelled in its final event", pending->id);
}

/* @pending may have ended already, but its engine must still exist. */
void
pending_cancel(struct pending *pending)
{
	struct host *host = pending->host;
	struct run *run = host->run;
	bool open = !ul_list_empty(&pending->link);
	int rc;

	SIM_TRACE(run->world, "#%u: cancel", pending->id);
	run->in_call = true;
	rc = ulnet_cancel(host->node->cores[pending->core], pending->handle);
	run->in_call = false;
	REQUIRE(run, rc == (open ? 0 : -ENOENT), "cancelling #%u returns %d", pending->id, rc);
	if (!open)
		return;
	pending->cancelled = true;
	pending->limit = UL_MIN(pending->limit, host_stall_end(host) + SECOND);
}
