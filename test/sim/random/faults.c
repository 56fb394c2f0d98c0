/* SPDX-License-Identifier: BSD-3-Clause */
/* The faults that a run injects. Each seed uses only a few kinds, so that none masks the others. */
#include "sim/random/run.h"

/* Starts or ends a fault on @host. @other is a second host, for faults that need two. */
typedef void fault_fn(struct host *host, struct host *other);

static struct sim_hca *
any_hca(struct host *host)
{
	return rail_hca(any_rail(host));
}

uint64_t
fault_duration(const struct run *run)
{
	uint32_t most_us = ONE_OF(run, 100, 5000, 300000, 1500000, 5000000);

	return between(run, 1, most_us) * UINT64_C(1000);
}

void
repair_later(struct host *host, struct host *other, fault_fn *fn)
{
	struct run *run = host->run;

	run->repairs[run->repair_count++] =
		(struct repair){run->world->now + fault_duration(run), fn, host, other};
}

static void
clear_faults(struct host *host, struct host *other)
{
	(void)other;
	SIM_TRACE(host->run->world, "node %u: delays and failures end", host->node->number);
	host->node->slow_lane_ms = 0;
	host->node->fail_alloc = (struct sim_failure){0};
	FOR_EACH_RAIL(rail, host) {
		struct sim_hca *hca = rail_hca(rail);

		hca->delay_us = hca->completion_delay_us = 0;
		hca->memlock = 0;
		hca->hold_sends = hca->hold_completions = hca->ignore_dials = false;
		hca->fail_reg = hca->fail_key = hca->fail_conn = (struct sim_failure){0};
	}
}

static void
delay(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);
	uint32_t us = ONE_OF(host->run, 50, 2000, 100000, 900000);

	*(chance(host->run, 50) ? &hca->delay_us : &hca->completion_delay_us) = us;
	repair_later(host, other, clear_faults);
}

static void
hold_queues(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);

	*(chance(host->run, 50) ? &hca->hold_sends : &hca->hold_completions) = true;
	repair_later(host, other, clear_faults);
}

static void
ignore_dials(struct host *host, struct host *other)
{
	any_hca(host)->ignore_dials = true;
	repair_later(host, other, clear_faults);
}

static void
start_failing(struct host *host, struct sim_failure *failure)
{
	struct run *run = host->run;

	if (chance(run, 50))
		*failure =
			(struct sim_failure){.skip = below(run, 12), .count = between(run, 1, 3)};
	else
		failure->percent = ONE_OF(run, 10, 50, 100);
	repair_later(host, host, clear_faults);
}

static void
fail_registrations(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);

	(void)other;
	start_failing(host, chance(host->run, 50) ? &hca->fail_reg : &hca->fail_key);
}

static void
limit_memlock(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);

	hca->memlock = hca->stats.registered_bytes + ONE_OF(host->run, 1, 5000, 100000, 1000000);
	repair_later(host, other, clear_faults);
}

static void
fail_connections(struct host *host, struct host *other)
{
	(void)other;
	start_failing(host, &any_hca(host)->fail_conn);
}

static void
fail_allocations(struct host *host, struct host *other)
{
	(void)other;
	start_failing(host, &host->node->fail_alloc);
}

static void
slow_registrations(struct host *host, struct host *other)
{
	if (chance(host->run, 30)) {
		host_stall(host, 1U << SIM_SLOW, fault_duration(host->run));
		return;
	}
	host->node->slow_lane_ms = ONE_OF(host->run, 1, 10, 100);
	repair_later(host, other, clear_faults);
}

/* A mask of all the node's threads, or of one. */
static unsigned
any_executors(const struct host *host)
{
	return ONE_OF(host->run, UINT32_MAX, 1U << SIM_CONTROL,
		      1U << below(host->run, host->node->config.cores));
}

static void
freeze(struct host *host, struct host *other)
{
	unsigned mask = any_executors(host);

	(void)other;
	host_stall(host, mask, fault_duration(host->run));
}

static void
lose_connection(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);
	struct ul_qp *qp = sim_qp_at(hca, NULL, below(host->run, hca->stats.qps));
	struct sim_socket *socket = sim_socket_at(host->node, other->node, below(host->run, 3));
	bool both_ends = chance(host->run, 50);

	if (qp != NULL && both_ends)
		sim_qp_cut(qp);
	else if (qp != NULL)
		sim_qp_break(qp, -EIO);
	else if (socket != NULL && both_ends)
		sim_socket_cut(socket);
	else if (socket != NULL)
		sim_socket_break(socket);
}

static void
stray_event(struct host *host, struct host *other)
{
	struct run *run = host->run;
	struct sim_hca *hca = any_hca(host);
	struct ul_cm_event event = {
		.type = ONE_OF(run, UL_CM_RESOLVED, UL_CM_REJECTED, UL_CM_FAILED,
			       UL_CM_DISCONNECTED),
		.status = chance(run, 50) ? -ESTALE : -EIO,
		.qp = sim_qp_at(hca, NULL, below(run, hca->stats.qps)),
	};

	(void)other;
	if (event.qp != NULL)
		sim_inject_event(hca, &event);
}

static void
overrun(struct host *host, struct host *other)
{
	struct sim_hca *hca = any_hca(host);

	(void)other;
	sim_overrun_cq(hca, below(host->run, hca->stats.cqs));
}

static void
reconnect(struct host *host, struct host *other)
{
	FOR_EACH_RAIL(ours, host)
		FOR_EACH_RAIL(theirs, other)
			sim_black_hole(rail_hca(ours), rail_hca(theirs), false);
}

static void
partition(struct host *host, struct host *other)
{
	const struct rail *ours = any_rail(host);

	FOR_EACH_RAIL(theirs, other)
		if (theirs->net == ours->net)
			sim_black_hole(rail_hca(ours), rail_hca(theirs), true);
	repair_later(host, other, reconnect);
}

static void
restore_adapters(struct host *host, struct host *other)
{
	(void)other;
	FOR_EACH_RAIL(rail, host) {
		struct sim_hca *hca = rail_hca(rail);

		if (hca->link_down)
			sim_hca_set_link(hca, true);
		if (hca->removed)
			sim_hca_set_removed(hca, false);
	}
}

static void
drop_link(struct host *host, struct host *other)
{
	sim_hca_set_link(any_hca(host), false);
	repair_later(host, other, restore_adapters);
}

static void
remove_adapter(struct host *host, struct host *other)
{
	sim_hca_set_removed(any_hca(host), true);
	host->lost_device = true;
	repair_later(host, other, restore_adapters);
}

/* Restart the node or its stopped cores. If that cannot be done yet, try again later. */
static void
restart(struct host *host, struct host *other)
{
	struct sim_node *node = host->node;
	bool done = node->state == SIM_RUNNING;

	if (node->state == SIM_STOPPED && host_stall_end(host) == host->run->world->now &&
	    node->execs[SIM_SLOW].stalled_until <= host->run->world->now) {
		rails_renumber(host);
		done = host_start(host);
	}
	for (unsigned i = 0; node->state == SIM_RUNNING && i < node->config.cores; i++) {
		if (node->execs[i].state == SIM_STOPPED)
			sim_core_attach(node, i);
		done &= node->execs[i].state == SIM_RUNNING;
	}
	if (!done)
		repair_later(host, other, restart);
}

static void
crash(struct host *host, struct host *other)
{
	if (!host->alive)
		return;
	host_crash(host, chance(host->run, 60) ? SIM_CRASH_PROCESS : SIM_CRASH_HOST);
	repair_later(host, other, restart);
}

static void
stop_engine(struct host *host, struct host *other)
{
	host_begin_stop(host);
	repair_later(host, other, restart);
}

static void
stop_core(struct host *host, struct host *other)
{
	host_begin_core_stop(host, below(host->run, host->node->config.cores));
	repair_later(host, other, restart);
}

static void
make_lazy(struct host *host, struct host *other)
{
	(void)other;
	if (host->alive)
		ulnet_portal_set_lazy(host->node->engine, LAZY_PORTAL, true);
	host->lazy_since = UL_MIN(host->lazy_since, host->run->world->now);
}

static void
stop_being_lazy(struct host *host, struct host *other)
{
	if (host->alive)
		ulnet_portal_set_lazy(host->node->engine, LAZY_PORTAL, false);
	host->lazy_since = UINT64_MAX;
	repair_later(host, other, make_lazy);
}

/* This may fail for want of memory, but not with @allow NULL. */
static void
set_allow_lists(const struct host *host, const char *const *allow)
{
	if (host->node->state != SIM_RUNNING)
		return;
	FOR_EACH_NI(rail, host)
		ulnet_net_set_allow(rail_ni(rail), allow);
}

static void
admit_all(struct host *host, struct host *other)
{
	(void)other;
	set_allow_lists(host, NULL);
}

static void
expel_all(struct host *host, struct host *other)
{
	set_allow_lists(host, (const char *const[]){"1@shm99", NULL});
	repair_later(host, other, admit_all);
}

#define FAULT(fn)                                                                                  \
	{                                                                                          \
#fn, fn                                                                            \
	}

static const struct {
	const char *name;
	fault_fn *fn;
} faults[] = {
	FAULT(delay),
	FAULT(hold_queues),
	FAULT(ignore_dials),
	FAULT(fail_registrations),
	FAULT(fail_connections),
	FAULT(fail_allocations),
	FAULT(slow_registrations),
	FAULT(freeze),
	FAULT(lose_connection),
	FAULT(overrun),
	FAULT(stray_event),
	FAULT(limit_memlock),
	FAULT(partition),
	FAULT(drop_link),
	FAULT(remove_adapter),
	FAULT(crash),
	FAULT(stop_engine),
	FAULT(stop_core),
	FAULT(stop_being_lazy),
	FAULT(expel_all),
};

void
faults_plan(struct run *run)
{
	for (unsigned kinds = ONE_OF(run, 1, 2, 3, 5, 20); kinds != 0; kinds--)
		run->fault_kinds |= 1U << below(run, UL_COUNT(faults));
	run->max_troubles = ONE_OF(run, 0, 1, 1, 1, 1, 1, 3);
	/* Two dead rails can leave only a pair that a node which only dials has not connected. */
	if (is_dial_only(&run->hosts[run->end_count - 1]))
		run->max_troubles = UL_MIN(run->max_troubles, 1U);
}

/* The others go on working. The stall ends before the next fault, and well before any timeout. */
static void
stall_harmlessly(struct run *run)
{
	struct host *host = &run->hosts[below(run, run->host_count)];
	uint64_t ns =
		between(run, 1, run->patient ? ONE_OF(run, 600, 2500) : ONE_OF(run, 20, 300)) *
		UL_MS;

	workload_expose_planned(run);
	run->slow_until = UL_MAX(run->slow_until, run->world->now + ns);
	host_stall(host, any_executors(host), ns);
	run_act(run, below(run, 20));
	run_pass_time(run, ns);
	run_pause(run, 20 * UL_MS);
}

static void
inject_harmless(struct run *run)
{
	uint32_t kind = below(run, 100);

	run->tally->faults++;
	if (run->kind == KIND_RAILS && run->max_troubles != 0 && kind < 85)
		rails_inject(run);
	else if (run->kind == KIND_ROUTES && run->max_troubles != 0 && kind < 30)
		routes_replace_router(run);
	else if (chance(run, 70))
		stall_harmlessly(run);
	else
		rails_slow_one(run);
}

static void
inject_any(struct run *run)
{
	unsigned index = below(run, run->host_count), kind;
	unsigned other = (index + between(run, 1, run->host_count - 1)) % run->host_count;

	do
		kind = below(run, UL_COUNT(faults));
	while (!(run->fault_kinds >> kind & 1));
	SIM_TRACE(run->world, "FAULT %s on node %u", faults[kind].name, index + 1);
	faults[kind].fn(&run->hosts[index], &run->hosts[other]);
}

static void
trouble_a_router(struct run *run)
{
	static fault_fn *const kinds[] = {freeze, crash, stop_engine};
	struct host *router = &run->hosts[between(run, run->end_count, run->host_count - 1)];
	unsigned kind = below(run, UL_COUNT(kinds) + 2);

	SIM_TRACE(run->world, "FAULT of kind %u for a router", kind);
	if (kind < UL_COUNT(kinds))
		kinds[kind](router, router);
	else
		(kind == UL_COUNT(kinds) ? routes_stop_forwarding : rails_inject)(run);
}

void
faults_inject(struct run *run)
{
	if (run->undisturbed) {
		inject_harmless(run);
		return;
	}
	if (run->repair_count == MAX_REPAIRS)
		return;
	run->tally->faults++;
	if (run->kind == KIND_PLAIN || chance(run, 40))
		inject_any(run);
	else
		(run->kind == KIND_RAILS ? rails_inject : trouble_a_router)(run);
}

void
faults_crash(struct host *host)
{
	if (host->run->repair_count == MAX_REPAIRS)
		return;
	host->run->tally->faults++;
	crash(host, host);
}

/* End the faults whose time is up, or @all of them. A repair may schedule itself again. */
bool
faults_repair(struct run *run, bool all)
{
	for (unsigned i = run->repair_count; i-- > 0;) {
		struct repair repair = run->repairs[i];

		if (!all && repair.when > run->world->now)
			continue;
		run->repairs[i] = run->repairs[--run->repair_count];
		repair.fn(repair.host, repair.other);
	}
	return rails_repair(run, all) || run->repair_count != 0;
}
