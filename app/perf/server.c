/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's cores, which admit flows and poll. */
#include "server.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/program.h"
#include "cpus.h"
#include "protocol.h"
#include "server_flow.h"
#include "session.h"

#define POLLS_PER_CHECK 128 /* polls between two readings of the clock */
#define POLLS_PER_CHECK_YIELDING 8
#define MAINTAIN_PERIOD_NS (50 * APP_MS)
#define REUSE_WAIT_NS (200 * APP_MS) /* how long a new flow waits for a closing flow's buffers */

struct server {
	struct app_node node;
	struct cpu_usage usage;
	bool yield;
	atomic_int listening;   /* cores that accept flows */
	atomic_uint flow_count; /* on all cores, since one core's traffic can arrive on another */
	atomic_bool failed;
};

struct server_core {
	struct server *server;
	struct ulnet_core *core;
	struct server_flow *flows[MAX_FLOWS]; /* unused elements are NULL */
	bool has_work;
	bool yield;
};

static void
on_refused(const struct ulnet_event *event, void *arg)
{
	(void)event;
	(void)arg;
}

/* Best effort: if the refusal is lost, the client times out. */
static void
refuse(const struct ulnet_event *request, uint64_t ctrl_msg)
{
	struct ulnet_op op = ctrl_op(&request->peer, request->match_bits, on_refused, NULL);

	op.header_data = ctrl_msg;
	op.timeout_ms = SILENCE_MS;
	ulnet_put(request->core, &op, NULL);
}

static int
add_flow(struct server_core *self, const struct server_flow *model)
{
	for (unsigned i = 0; i < MAX_FLOWS; i++) {
		if (self->flows[i] != NULL)
			continue;
		self->flows[i] = malloc(sizeof(*model));
		if (self->flows[i] == NULL)
			break;
		*self->flows[i] = *model;
		self->server->flow_count++;
		self->has_work = true;
		return 0;
	}
	return -ENOMEM;
}

static void
on_request(const struct ulnet_event *event, void *arg)
{
	struct server_core *self = arg;
	struct server_flow flow = {
		.core = self->core,
		.has_work = &self->has_work,
		.peer = event->peer,
		.id = event->match_bits,
		.created_ns = app_now_ns(),
	};

	if (event->type != ULNET_EVENT_PUT || event->status != 0)
		return;
	if (CTRL_KIND(event->header_data) == CTRL_LEAVE) {
		session_leave(&event->peer, SESSION_OF(flow.id));
		return;
	}
	if (event->header_data != CTRL_MSG(CTRL_OPEN, PROTOCOL_VERSION) || SLOT_OF(flow.id) != 0 ||
	    !request_decode(event->data, event->length, &flow.work)) {
		refuse(event, CTRL_MSG(CTRL_FAILED, EPROTO));
		return;
	}
	flow.turn = session_enter(&event->peer, SESSION_OF(flow.id));
	if (flow.turn == 0)
		refuse(event, CTRL_MSG(CTRL_BUSY, 0));
	else if (add_flow(self, &flow) != 0)
		refuse(event, CTRL_MSG(CTRL_FAILED, ENOMEM));
}

static void
remove_flow(struct server_core *self, unsigned index)
{
	server_flow_destroy(self->flows[index]);
	self->flows[index] = NULL;
	self->server->flow_count--;
}

/* Advance the flows that are open or closing. Returns whether any is still closing. */
static bool
maintain_old_flows(struct server_core *self)
{
	bool closing = false;

	for (unsigned i = 0; i < MAX_FLOWS; i++) {
		struct server_flow *flow = self->flows[i];

		if (flow == NULL || flow->state == FLOW_NEW)
			continue;
		if (flow->state == FLOW_OPEN &&
		    !session_lasts(flow->turn, flow->received != flow->heard_at))
			flow->state = FLOW_CLOSED;
		flow->heard_at = flow->received;
		if (server_flow_maintain(flow))
			remove_flow(self, i);
		else
			closing |= flow->state != FLOW_OPEN;
	}
	return closing;
}

static void
maintain(struct server_core *self)
{
	bool closing;

	self->has_work = false;
	closing = maintain_old_flows(self);
	for (unsigned i = 0; i < MAX_FLOWS && !app_stopping(); i++) {
		struct server_flow *flow = self->flows[i];

		if (flow == NULL || flow->state != FLOW_NEW)
			continue;
		if (closing && app_now_ns() - flow->created_ns < REUSE_WAIT_NS) {
			self->has_work = true;
			continue;
		}
		server_flow_open(flow);
		session_lasts(flow->turn, true);
		self->yield = flow->work.yield;
	}
}

/* Poll for some microseconds, or until a flow needs maintenance. */
static void
poll_a_while(struct server_core *self)
{
	struct server *server = self->server;
	bool yield = self->yield || server->yield || cpu_usage_crowded(&server->usage);

	if (server->flow_count == 0) {
		if (ulnet_poll(self->core) <= 0)
			app_sleep_us(500);
		return;
	}
	for (unsigned polls = yield ? POLLS_PER_CHECK_YIELDING : POLLS_PER_CHECK; polls > 0;
	     polls--) {
		if (ulnet_poll(self->core) <= 0 && yield)
			sched_yield();
		if (UNLIKELY(self->has_work))
			return;
	}
}

static void
serve(struct server_core *self)
{
	uint64_t maintain_ns = 0;

	while (!app_stopping() && !self->server->failed) {
		uint64_t now;

		poll_a_while(self);
		now = app_now_ns();
		if (self->has_work || now >= maintain_ns) {
			maintain(self);
			maintain_ns = now + MAINTAIN_PERIOD_NS;
		}
	}
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct server *server = arg;
	struct server_core self = {.server = server, .core = core};
	struct ulnet_exposure requests =
		ctrl_exposure(&(struct ulnet_nid){0}, 0, on_request, &self);
	char nid[ULNET_NID_STRLEN];
	int rc;

	cpu_usage_add(&server->usage, core);
	requests.portal = PORTAL_OPEN;
	requests.ignore_bits = UINT64_MAX;
	rc = expose_waiting(core, &requests, &(ulnet_handle_t){0});
	if (rc != 0) {
		server->failed = true;
		return rc;
	}
	if (++server->listening == ulnet_core_count(server->node.engine))
		app_ready("ready on %s",
			  ulnet_nid_format(&server->node.info.nid, nid, sizeof(nid)));
	serve(&self);
	ulnet_core_drain(core);
	for (unsigned i = 0; i < MAX_FLOWS; i++)
		if (self.flows[i] != NULL)
			remove_flow(&self, i);
	return 0;
}

int
server_run(const struct options *options)
{
	struct server server = {.usage = CPU_USAGE_INIT, .yield = options->yield};
	int rc = app_node_start(&options->node, &options->server, session_on_peer, &server.node);

	if (rc != 0)
		return rc;
	rc = ulnet_launch(server.node.engine, run_core, &server);
	ulnet_engine_destroy(server.node.engine);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "cannot run the data cores (%s): try fewer lcores", strerror(-rc));
	return 0;
}
