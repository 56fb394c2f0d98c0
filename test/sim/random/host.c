/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting, stalling, stopping and crashing a node, and checking that a stop takes at most 2 s. */
#include "engine/engine.h"
#include "sim/random/run.h"
#include "sim/services/services.h"

#define STOP_NS (2 * SECOND)

bool
host_can_call(const struct host *host, unsigned core)
{
	const struct sim_exec *exec = &host->node->execs[core];

	return host->alive && exec->state != SIM_STOPPED &&
	       exec->stalled_until <= host->run->world->now;
}

/* A random one of the cores that the host's nets use. */
unsigned
host_net_core(const struct host *host)
{
	unsigned core;

	do
		core = below(host->run, MAX_CORES);
	while (!(host->net_cores >> core & 1));
	return core;
}

/* When the host's stalls end, or now. A stalled slow thread excuses no delay, so is left out. */
uint64_t
host_stall_end(const struct host *host)
{
	uint64_t time = host->run->world->now;

	for (unsigned i = 0; i <= SIM_CONTROL; i++)
		time = UL_MAX(time, host->node->execs[i].stalled_until);
	return time;
}

static void
extend_limit(uint64_t *limit, uint64_t ns)
{
	if (*limit != 0 && *limit != UINT64_MAX)
		*limit += ns;
}

static void
extend_limits(struct ul_list *list, const struct host *host, uint64_t ns)
{
	UL_LIST_FOREACH(link, list) {
		struct pending *pending = UL_CONTAINER(link, struct pending, link);

		if (pending->host == host)
			extend_limit(&pending->limit, ns);
	}
}

/* Keep the executors in @mask from running for @ns. */
void
host_stall(struct host *host, unsigned mask, uint64_t ns)
{
	struct run *run = host->run;

	SIM_TRACE(run->world, "node %u: executors %#x stall for %zu us", host->node->number, mask,
		  (size_t)(ns / 1000));
	for (unsigned i = 0; i < SIM_EXECS; i++) {
		struct sim_exec *exec = &host->node->execs[i];

		if (mask >> i & 1)
			exec->stalled_until = UL_MAX(exec->stalled_until, run->world->now + ns);
	}
	extend_limit(&host->stop_limit, ns);
	if (mask == 1U << SIM_SLOW)
		return;
	extend_limits(&run->open_ops, host, ns);
	extend_limits(&run->open_targets, host, ns);
	extend_limits(&run->open_calls, host, ns);
	for (unsigned i = 0; i < MAX_CORES; i++)
		extend_limit(&host->core_stop_limit[i], ns);
}

/* @peer is down, so every PUT that has reached it must get its final event within a second. */
static void
note_peer_down(struct host *host, const struct ulnet_nid *peer)
{
	UL_LIST_FOREACH(link, &host->run->open_ops) {
		struct op *op = UL_CONTAINER(link, struct op, base.link);

		bool has_other_paths = (host->rail_count > 1 && host->run->kind != KIND_PLAIN) ||
				       ((op->to->rail_count > 1 || host->rail_count > 1) &&
					is_one_peer(op->to, host));

		if (op->base.host == host && op->landed && !has_other_paths &&
		    ulnet_nid_equal(&op->request.peer, peer)) {
			op->base.cut_off = true;
			op->base.limit = UL_MIN(op->base.limit, host_stall_end(host) + SECOND);
		}
	}
}

void
host_peer_changed(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct rail *rail = arg;
	struct host *host = rail->host;
	const struct rail *other = rail_at(host->run, peer);
	bool *was_up = &rail->peer_up[other->host - host->run->hosts][other->index];
	bool up = state == ULNET_PEER_UP;

	REQUIRE(host->run, *was_up != up && (!up || status == 0),
		"node %u is told twice that a peer is %s", host->node->number, up ? "up" : "down");
	REQUIRE(host->run, up || !host->run->undisturbed || rail->has_failed || other->has_failed,
		"no fault: node %u loses node %u, with %d", host->node->number,
		other->host->node->number, status);
	*was_up = up;
	if (!up)
		note_peer_down(host, peer);
}

void
host_note_added(struct rail *rail)
{
	memset(rail->peer_up, 0, sizeof(rail->peer_up));
	rail->credits = net_credits_of(rail);
}

/* A node that lacked memory for its configuration would not start, which other faults cover. */
static void
configure(struct host *host)
{
	struct sim_failure failure = host->node->fail_alloc;

	host->node->fail_alloc = (struct sim_failure){0};
	peers_configure(host);
	if (host->run->kind == KIND_ROUTES)
		routes_configure(host);
	host->node->fail_alloc = failure;
}

void
host_add_counters(const struct host *host)
{
	struct tally *tally = host->run->tally;

	if (host->node->state != SIM_RUNNING)
		return;
	tally->idle_closes += sim_counter(host->node, "idle_closes");
	tally->resends += sim_counter(host->node, "resend_count");
	tally->duplicates += sim_counter(host->node, "duplicates");
	tally->forwarded += sim_counter(host->node, "route_count");
}

bool
host_start(struct host *host)
{
	if (sim_node_start(host->node) != 0) {
		REQUIRE(host->run, !host->run->undisturbed, "node %u does not start: %s",
			host->node->number, ulnet_last_error());
		return false;
	}
	configure(host);
	host->starts++;
	host->epoch++;
	host->alive = true;
	host->lost_device = false;
	FOR_EACH_NI(rail, host)
		host_note_added(rail);
	ulnet_portal_set_lazy(host->node->engine, LAZY_PORTAL, true);
	host->lazy_since = host->run->world->now;
	return true;
}

static void
forget(struct host *host)
{
	host->alive = false;
	host->stop_limit = 0;
	memset(host->core_stop_limit, 0, sizeof(host->core_stop_limit));
	areas_abandon(host);
}

static void
abandon_all(struct ul_list *list, const struct host *host)
{
	UL_LIST_FOREACH(link, list)
		if (UL_CONTAINER(link, struct pending, link)->host == host)
			ul_list_remove(link);
}

void
host_crash(struct host *host, enum sim_crash how)
{
	host_add_counters(host);
	services_crashed(host, how);
	sim_node_crash(host->node, how);
	host->crashes++;
	abandon_all(&host->run->open_ops, host);
	abandon_all(&host->run->open_targets, host);
	abandon_all(&host->run->open_calls, host);
	forget(host);
}

void
host_begin_core_stop(struct host *host, unsigned core)
{
	if (host->node->execs[core].state != SIM_RUNNING)
		return;
	host->core_stop_limit[core] = host_stall_end(host) + STOP_NS;
	sim_core_begin_stop(host->node, core);
}

void
host_begin_stop(struct host *host)
{
	host_add_counters(host);
	for (unsigned i = 0; i < host->node->config.cores; i++)
		host_begin_core_stop(host, i);
	sim_node_begin_stop(host->node);
}

void
host_check_stops(const struct host *host)
{
	uint64_t now = host->run->world->now;

	for (unsigned i = 0; i < MAX_CORES; i++)
		REQUIRE(host->run, host->core_stop_limit[i] == 0 || now <= host->core_stop_limit[i],
			"stop: core %u.%u takes more than two seconds", host->node->number, i);
	REQUIRE(host->run, host->stop_limit == 0 || now <= host->stop_limit,
		"stop: the engine of node %u takes more than two seconds", host->node->number);
}

static void
check_none_left(struct ul_list *list, const struct host *host, unsigned core)
{
	UL_LIST_FOREACH(link, list) {
		const struct pending *pending = UL_CONTAINER(link, struct pending, link);

		REQUIRE(host->run, pending->host != host || pending->core != core,
			"one final event: core %u.%u has stopped without that of #%u",
			host->node->number, core, pending->id);
	}
}

/* No node may count a protocol error, since every peer is correct and no fault changes bytes. */
static void
check_protocol_errors(const struct host *host, const struct sim_exec *exec)
{
	const struct sim_node *node = host->node;

	FOR_EACH_NI(rail, host) {
		const struct ul_counters *counters = &rail_ni(rail)->control_counters;
		const struct ul_ni_core *port =
			exec->index < MAX_CORES ? rail_ni(rail)->cores[exec->index] : NULL;

		if (port != NULL)
			counters = &port->counters;
		REQUIRE(host->run, counters->protocol_errors == 0,
			"protocol: node %u blames a peer: %s", node->number, node->world->last_log);
	}
}

void
host_after_step(struct host *host, const struct sim_exec *exec)
{
	struct sim_node *node = host->node;

	if (!host->alive)
		return;
	host_check_stops(host);
	check_protocol_errors(host, exec);
	if (exec->index < MAX_CORES && exec->state == SIM_STOPPED) {
		host->core_stop_limit[exec->index] = 0;
		check_none_left(&host->run->open_ops, host, exec->index);
		check_none_left(&host->run->open_targets, host, exec->index);
		check_none_left(&host->run->open_calls, host, exec->index);
		services_core_stopped(host, exec->index);
	}
	if (node->state == SIM_STOPPING && node->stop_began != 0 && host->stop_limit == 0) {
		uint64_t stall_end = host_stall_end(host);

		host->stop_limit = UL_MAX(stall_end, node->execs[SIM_SLOW].stalled_until) + STOP_NS;
	}
	if (node->state == SIM_STOPPED)
		forget(host);
}
