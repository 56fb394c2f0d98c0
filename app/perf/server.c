/* SPDX-License-Identifier: BSD-3-Clause */
/* The server's cores, which admit flows and poll. */
#include "server.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <ulnet/wait.h>

#include "common/program.h"
#include "cpus.h"
#include "protocol.h"
#include "server_flow.h"

#define POLLS_PER_CHECK 128 /* polls between two looks at anything else */
#define POLLS_PER_CHECK_YIELDING 8
#define SLEEP_MS 20 /* so that a core notices the flows and services of the others */
#define REFUSAL_TIMEOUT_MS 2000

struct server {
	struct app_node node;
	struct cpu_usage usage;
	struct services services;
	enum idle most_eager;
	atomic_int listening; /* cores that accept flows */
	/* Flows by how they want an idle core to act. Their traffic can arrive on any core. */
	atomic_uint flow_count[IDLE_COUNT];
	atomic_bool failed;
};

struct server_core {
	struct server *server;
	struct ulnet_core *core;
	struct services_core services;
	TAILQ_HEAD(, server_flow) flows;
	bool has_work;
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
	op.timeout_ms = REFUSAL_TIMEOUT_MS;
	ulnet_put(request->core, &op, NULL);
}

static void
on_request(const struct ulnet_event *event, void *arg)
{
	struct server_core *self = arg;
	struct server_flow *flow;
	struct workload work;

	if (event->type != ULNET_EVENT_PUT || event->status != 0)
		return;
	if (event->header_data != CTRL_MSG(CTRL_OPEN, PROTOCOL_VERSION) ||
	    SLOT_OF(event->match_bits) != 0 || !request_decode(event->data, event->length, &work)) {
		refuse(event, CTRL_MSG(CTRL_FAILED, EPROTO));
		return;
	}
	flow = malloc(sizeof(*flow));
	if (flow == NULL) {
		refuse(event, CTRL_MSG(CTRL_FAILED, ENOMEM));
		return;
	}
	*flow = (struct server_flow){
		.core = self->core,
		.has_work = &self->has_work,
		.services = &self->services,
		.work = work,
		.peer = event->peer,
		.id = event->match_bits,
	};
	TAILQ_INSERT_TAIL(&self->flows, flow, link);
	self->server->flow_count[work.idle]++;
	self->has_work = true;
}

static void
remove_flow(struct server_core *self, struct server_flow *flow)
{
	TAILQ_REMOVE(&self->flows, flow, link);
	self->server->flow_count[flow->work.idle]--;
	server_flow_destroy(flow);
}

/* Flows that arrive meanwhile join the end of the list, and no callback removes one. */
static void
maintain(struct server_core *self)
{
	struct server_flow *flow = TAILQ_FIRST(&self->flows), *next;

	self->has_work = false;
	for (; flow != NULL && !app_stopping(); flow = next) {
		bool ended = flow->state != FLOW_NEW && server_flow_maintain(flow);

		if (flow->state == FLOW_NEW)
			server_flow_open(flow);
		next = TAILQ_NEXT(flow, link);
		if (ended)
			remove_flow(self, flow);
	}
}

/* What the most eager flow asks for, as far as the server's CPUs allow. */
static enum idle
idle_mode(struct server *server)
{
	enum idle idle = IDLE_POLL;

	while (idle != IDLE_SLEEP && server->flow_count[idle] == 0)
		idle--;
	return MIN(idle, cpu_usage_crowded(&server->usage) ? IDLE_YIELD : server->most_eager);
}

/* Poll for some microseconds, or until a flow needs maintenance. */
static void
poll_a_while(struct server_core *self)
{
	enum idle idle = idle_mode(self->server);

	if (idle == IDLE_SLEEP) {
		ulnet_wait(self->core, self->has_work ? 0 : SLEEP_MS);
		return;
	}
	for (unsigned polls = idle == IDLE_YIELD ? POLLS_PER_CHECK_YIELDING : POLLS_PER_CHECK;
	     polls > 0; polls--) {
		if (ulnet_poll(self->core) <= 0 && idle == IDLE_YIELD)
			sched_yield();
		if (UNLIKELY(self->has_work))
			return;
	}
}

static void
serve(struct server_core *self)
{
	app_wake_on_stop(self->core, true);
	while (!app_stopping() && !self->server->failed) {
		poll_a_while(self);
		services_follow(&self->services);
		if (self->has_work)
			maintain(self);
	}
	app_wake_on_stop(self->core, false);
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct server *server = arg;
	struct server_core self = {
		.server = server,
		.core = core,
		.services = {.shared = &server->services, .core = core},
		.flows = TAILQ_HEAD_INITIALIZER(self.flows),
	};
	struct ulnet_core_info info = {.size = sizeof(info)};
	struct ulnet_exposure requests =
		ctrl_exposure(&(struct ulnet_nid){0}, 0, on_request, &self);
	char nid[ULNET_NID_STRLEN];
	int rc;

	ulnet_core_get_info(core, &info);
	cpu_usage_add(&server->usage, core, info.index);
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
	services_stop(&self.services);
	ulnet_core_drain(core);
	for (struct server_flow *flow = TAILQ_FIRST(&self.flows), *next; flow != NULL;
	     flow = next) {
		next = TAILQ_NEXT(flow, link);
		remove_flow(&self, flow);
	}
	return 0;
}

int
server_run(const struct options *options)
{
	struct server server = {
		.usage = CPU_USAGE_INIT,
		.services = SERVICES_INIT,
		.most_eager = options->idle,
	};
	int rc = app_node_start(&options->node, &options->server, NULL, &server.node);

	if (rc != 0)
		return rc;
	rc = ulnet_launch(server.node.engine, run_core, &server);
	services_destroy(&server.services);
	ulnet_engine_destroy(server.node.engine);
	if (rc != 0)
		return app_error(APP_EXIT_FAILURE,
				 "cannot run the data cores (%s): try fewer lcores", strerror(-rc));
	return 0;
}
