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
#include "server_lane.h"
#include "session.h"

#define POLLS_PER_LOOK 128 /* polls between two readings of the clock */
#define POLLS_PER_LOOK_YIELDING 8
#define TEND_PERIOD_NS (50 * APP_MS)
#define REUSE_WAIT_NS (200 * APP_MS) /* how long a new flow waits for a closing flow's buffers */

struct server {
	struct app_node node;
	struct cpu_survey survey;
	bool yield;
	atomic_int listening;   /* cores that accept flows */
	atomic_uint lane_count; /* on all cores, since one core's traffic can arrive on another */
	atomic_bool failed;
};

struct server_core {
	struct server *server;
	struct ulnet_core *core;
	struct server_lane *lanes[MAX_LANES]; /* unused elements are NULL */
	bool attention;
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
refuse(const struct ulnet_event *request, uint64_t signal)
{
	struct ulnet_op op = signal_op(&request->peer, request->match_bits, on_refused, NULL);

	op.header_data = signal;
	op.timeout_ms = SILENCE_MS;
	ulnet_put(request->core, &op, NULL);
}

static int
add_lane(struct server_core *self, const struct server_lane *model)
{
	for (unsigned i = 0; i < MAX_LANES; i++) {
		if (self->lanes[i] != NULL)
			continue;
		self->lanes[i] = malloc(sizeof(*model));
		if (self->lanes[i] == NULL)
			break;
		*self->lanes[i] = *model;
		self->server->lane_count++;
		self->attention = true;
		return 0;
	}
	return -ENOMEM;
}

static void
on_request(const struct ulnet_event *event, void *arg)
{
	struct server_core *self = arg;
	struct server_lane lane = {
		.core = self->core,
		.attention = &self->attention,
		.peer = event->peer,
		.id = event->match_bits,
		.created_ns = app_now_ns(),
	};

	if (event->type != ULNET_EVENT_PUT || event->status != 0)
		return;
	if (SIGNAL_KIND(event->header_data) == SIGNAL_LEAVE) {
		session_leave(&event->peer, SESSION_OF(lane.id));
		return;
	}
	if (event->header_data != SIGNAL(SIGNAL_OPEN, PROTOCOL_VERSION) || SLOT_OF(lane.id) != 0 ||
	    !request_decode(event->data, event->length, &lane.work)) {
		refuse(event, SIGNAL(SIGNAL_FAILED, EPROTO));
		return;
	}
	lane.turn = session_enter(&event->peer, SESSION_OF(lane.id));
	if (lane.turn == 0)
		refuse(event, SIGNAL(SIGNAL_BUSY, 0));
	else if (add_lane(self, &lane) != 0)
		refuse(event, SIGNAL(SIGNAL_FAILED, ENOMEM));
}

static void
remove_lane(struct server_core *self, unsigned index)
{
	server_lane_destroy(self->lanes[index]);
	self->lanes[index] = NULL;
	self->server->lane_count--;
}

/* Advance the flows that are open or closing. Returns whether any is still closing. */
static bool
tend_old_lanes(struct server_core *self)
{
	bool closing = false;

	for (unsigned i = 0; i < MAX_LANES; i++) {
		struct server_lane *lane = self->lanes[i];

		if (lane == NULL || lane->state == LANE_NEW)
			continue;
		if (lane->state == LANE_OPEN &&
		    !session_lasts(lane->turn, lane->received != lane->heard_at))
			lane->state = LANE_CLOSED;
		lane->heard_at = lane->received;
		if (server_lane_tend(lane))
			remove_lane(self, i);
		else
			closing |= lane->state != LANE_OPEN;
	}
	return closing;
}

static void
tend(struct server_core *self)
{
	bool closing;

	self->attention = false;
	closing = tend_old_lanes(self);
	for (unsigned i = 0; i < MAX_LANES && !app_stopping(); i++) {
		struct server_lane *lane = self->lanes[i];

		if (lane == NULL || lane->state != LANE_NEW)
			continue;
		if (closing && app_now_ns() - lane->created_ns < REUSE_WAIT_NS) {
			self->attention = true;
			continue;
		}
		server_lane_open(lane);
		session_lasts(lane->turn, true);
		self->yield = lane->work.yield;
	}
}

/* Poll for some microseconds, or until a flow needs maintenance. */
static void
poll_a_while(struct server_core *self)
{
	struct server *server = self->server;
	bool yield = self->yield || server->yield || cpu_survey_crowded(&server->survey);

	if (server->lane_count == 0) {
		if (ulnet_poll(self->core) <= 0)
			app_sleep_us(500);
		return;
	}
	for (unsigned polls = yield ? POLLS_PER_LOOK_YIELDING : POLLS_PER_LOOK; polls > 0;
	     polls--) {
		if (ulnet_poll(self->core) <= 0 && yield)
			sched_yield();
		if (UNLIKELY(self->attention))
			return;
	}
}

static void
serve(struct server_core *self)
{
	uint64_t tend_ns = 0;

	while (!app_stopping() && !self->server->failed) {
		uint64_t now;

		poll_a_while(self);
		now = app_now_ns();
		if (self->attention || now >= tend_ns) {
			tend(self);
			tend_ns = now + TEND_PERIOD_NS;
		}
	}
}

static int
run_core(struct ulnet_core *core, void *arg)
{
	struct server *server = arg;
	struct server_core self = {.server = server, .core = core};
	struct ulnet_exposure requests =
		signal_exposure(&(struct ulnet_nid){0}, 0, on_request, &self);
	char nid[ULNET_NID_STRLEN];
	int rc;

	cpu_survey_add(&server->survey, core);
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
	for (unsigned i = 0; i < MAX_LANES; i++)
		if (self.lanes[i] != NULL)
			remove_lane(&self, i);
	return 0;
}

int
server_run(const struct options *options)
{
	struct server server = {.survey = CPU_SURVEY_INIT, .yield = options->yield};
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
