/* SPDX-License-Identifier: BSD-3-Clause */
/* The course of one run: work and faults, recovery, new traffic, and teardown. */
#include "sim/random/run.h"

#include "sim/heap.h"
#include "sim/services/services.h"

#define REPAIR_NS (30 * SECOND)
#define ISOLATION_SEEDS 16 /* one plain seed in so many is a run of isolation.c */

static void
after_step(struct sim_world *world, struct sim_exec *exec)
{
	struct host *host = exec->node->user;

	host_after_step(host, exec);
	if (exec->index < MAX_CORES && host->alive)
		credits_check(world->user, host, exec->index);
	if (exec->index == SIM_CONTROL && host->node->state == SIM_RUNNING) {
		conns_check_incarnations(host);
		if (world->trace)
			peers_trace(host);
	}
}

static void
tap(struct sim_tap *seen, void *arg)
{
	if (seen->type == SIM_TAP_STREAM)
		ops_note_stream(arg, seen);
	else
		credits_tap(seen, arg);
}

/* Deadlines are checked only when all is idle, since the clock advances only then. */
void
run_step(struct run *run, uint64_t limit)
{
	if (sim_step(run->world, run->acquainted ? services_step(run, limit) : limit))
		return;
	pending_check_limits(run);
	for (unsigned i = 0; i < run->host_count; i++) {
		host_check_stops(&run->hosts[i]);
		lazy_check(&run->hosts[i]);
		tcp_check_stalls(&run->hosts[i]);
	}
}

void
run_pass_time(struct run *run, uint64_t ns)
{
	uint64_t limit = run->world->now + ns;

	while (run->world->now < limit) {
		run_step(run, limit);
		faults_repair(run, false);
	}
}

static void
take_steps(struct run *run, unsigned count)
{
	uint64_t limit = run->world->now + UL_MS / 10;

	while (count-- != 0 && run->world->now < limit)
		run_step(run, limit);
	faults_repair(run, false);
}

void
run_pause(struct run *run, uint64_t ns)
{
	if (run->mode != MODE_FAULTS)
		workload_expose_planned(run);
	run_pass_time(run, ns);
}

void
run_act(struct run *run, unsigned count)
{
	while (count-- != 0) {
		workload_act(run);
		services_act(run);
		take_steps(run, 2);
	}
}

static void
pause_a_while(struct run *run)
{
	uint32_t most_ms = ONE_OF(run, 2, 30, 600, 2500);

	run_pause(run, between(run, 1, most_ms) * UL_MS);
}

/* Inject a fault during a long transfer, and make some applications cancel what they have open. */
static void
fault_mid_transfer(struct run *run)
{
	rails_make_room(run);
	run->bulk_began = false;
	for (unsigned tries = 0; tries < 10 && !run->bulk_began; tries++)
		run_act(run, 1);
	take_steps(run, below(run, 4));
	faults_inject(run);
	if (!run->undisturbed)
		workload_give_up(run, ONE_OF(run, 0, 30, 100));
	if (chance(run, 40))
		pause_a_while(run);
}

static void
overload(struct run *run)
{
	if (!run->pile_up) {
		workload_two_way_flood(run);
		return;
	}
	workload_pile_up(run, 10 * UL_MS);
	run_pass_time(run, 15 * UL_MS);
}

static void
work(struct run *run)
{
	unsigned pace = ONE_OF(run, 2, 6, 20);
	unsigned fault_percent = run->mode >= MODE_HARMLESS_FAULTS ? ONE_OF(run, 2, 4, 10) : 0;

	run->busy = true;
	for (unsigned actions = between(run, 40, run->kind == KIND_PLAIN ? 240 : 140); actions != 0;
	     actions--) {
		workload_act(run);
		services_act(run);
		if (run->two_way_flood && actions == 30)
			overload(run);
		if (run->backlog && actions == 20)
			backlog_play(run);
		if (chance(run, 50))
			take_steps(run, between(run, 1, pace));
		if (chance(run, fault_percent))
			(chance(run, run->undisturbed ? 70 : 35) ? fault_mid_transfer
								 : faults_inject)(run);
		if (chance(run, 2))
			pause_a_while(run);
	}
	run->busy = false;
	workload_expose_planned(run);
	if (run->mode == MODE_HARMLESS_FAULTS)
		rails_await_sound(run);
	if (faults_repair(run, false) && chance(run, 60))
		run_pass_time(run, between(run, 400, 3000) * UL_MS);
}

/* This ends, because every operation has a deadline. */
static void
finish_operations(struct run *run)
{
	while (!ul_list_empty(&run->open_ops))
		run_step(run, UINT64_MAX);
}

static void
repair_all(struct run *run)
{
	uint64_t limit = run->world->now + REPAIR_NS;

	SIM_TRACE(run->world, "PHASE the faults end");
	while (faults_repair(run, true)) {
		REQUIRE(run, run->world->now < limit, "recovery: a node does not start again: %s",
			ulnet_last_error());
		run_pass_time(run, 100 * UL_MS);
	}
	for (unsigned i = 0; i < run->host_count; i++) {
		struct host *host = &run->hosts[i];

		run_pass_time(run, host_stall_end(host) - run->world->now);
		if (!host->lost_device || host->failover)
			continue;
		host_begin_stop(host);
		while (host->alive)
			run_step(run, UINT64_MAX);
		REQUIRE(run, host_start(host), "recovery: node %u does not start again: %s", i + 1,
			ulnet_last_error());
	}
}

static void
cancel_all(struct run *run, struct ul_list *list)
{
	UL_LIST_FOREACH(link, list)
		pending_cancel(UL_CONTAINER(link, struct pending, link));
	while (!ul_list_empty(list))
		run_step(run, UINT64_MAX);
}

static void
settle(struct run *run)
{
	finish_operations(run);
	run_pass_time(run, 2 * UL_MS);
	delivery_check(run);
	cancel_all(run, &run->open_targets);
}

/* Start a GET or an acknowledged PUT, or return NULL if ulnet refuses it for now. */
static struct op *
probe(struct host *from, unsigned core, struct rail *address)
{
	struct run *run = from->run;
	struct host *to = address->host;
	struct target *target =
		target_create(to, below(run, to->node->config.cores), TARGET_PROBE, 4500);

	target->address = address;
	target_expose(target);
	return op_aim(from, core, target, true);
}

static void
reach(struct host *from, unsigned core, struct rail *address, uint64_t limit)
{
	struct run *run = from->run;
	/* A node that only dials need not have connected each of its rails. */
	bool any_will_do = run->kind != KIND_PLAIN && is_dial_only(address->host);

	for (uint64_t wait = 20 * UL_MS;; wait = UL_MIN(2 * wait, 5 * SECOND)) {
		const struct op *op =
			probe(from, core, any_will_do ? any_address(from, address->host) : address);

		finish_operations(run);
		cancel_all(run, &run->open_targets);
		if (op != NULL && op->status == 0)
			return;
		REQUIRE(run, run->world->now < limit,
			"recovery: core %u.%u cannot reach node %u on its rail %u: %d",
			from->node->number, core, address->host->node->number, address->index,
			op != NULL ? op->status : -EAGAIN);
		run_pass_time(run, wait);
	}
}

static void
reach_host(struct host *from, struct host *to, unsigned net, uint64_t limit)
{
	FOR_EACH_NI(rail, to)
		for (unsigned core = 0; core < MAX_CORES && rail->net == net &&
					(is_on_net(from, net) || is_routed(from, rail));
		     core++)
			if (from->net_cores >> core & 1)
				reach(from, core, rail, limit);
}

static void
reach_all_pairs(struct run *run, unsigned net)
{
	uint64_t limit = run->world->now + RECOVERY_NS;

	SIM_TRACE(run->world, "PHASE new traffic on net %u", net);
	/* The last node goes first, since it may be reached only once it has dialled. */
	for (struct host *from = run->hosts + run->end_count; from-- != run->hosts;)
		for (struct host *to = run->hosts; to < run->hosts + run->end_count; to++)
			if (to != from)
				reach_host(from, to, net, limit);
}

/* Stop one end of a busy connection. What had been handed to the device must still succeed. */
static void
stop_under_load(struct run *run)
{
	struct host *from = &run->hosts[0], *to = &run->hosts[1];
	unsigned core = host_net_core(from), first = run->op_count, count = between(run, 1, 12);
	struct target *target =
		target_create(to, below(run, to->node->config.cores), TARGET_PLAIN, count * 5000);

	SIM_TRACE(run->world, "PHASE an orderly stop");
	run->watch_streams = true;
	target->share = 5000;
	target_expose(target);
	while (count-- != 0)
		op_aim(from, core, target, true);
	take_steps(run, between(run, 1, 12));
	for (unsigned i = first; i < run->op_count; i++)
		run->ops[i]->under_way = run->ops[i]->posted;
	run->undisturbed = false;
	if (chance(run, 30))
		host_begin_core_stop(from, core);
	else
		host_begin_stop(chance(run, 50) ? from : to);
	finish_operations(run);
	run_pass_time(run, 2 * UL_MS);
}

static void
check_landings(struct run *run, unsigned first)
{
	for (unsigned i = first; i < run->op_count; i++)
		op_check_landing(run->ops[i]);
}

static void
check_at_rest(struct run *run)
{
	uint64_t limit = run->world->now + RECOVERY_NS;
	const char *unrest;

	SIM_TRACE(run->world, "PHASE coming to rest");
	for (uint64_t wait = UL_MS; (unrest = find_leftover(run)) != NULL; wait += wait / 2) {
		REQUIRE(run, run->world->now < limit, "at rest: %s", unrest);
		run_pass_time(run, wait);
	}
	for (unsigned i = 0; i < run->host_count; i++)
		areas_retire(&run->hosts[i], chance(run, 50));
}

static void
stop_all(struct run *run)
{
	SIM_TRACE(run->world, "PHASE teardown");
	run->undisturbed = false;
	for (unsigned i = 0; i < run->host_count; i++) {
		host_begin_stop(&run->hosts[i]);
		take_steps(run, below(run, 30));
	}
	for (unsigned i = 0; i < run->host_count; i++)
		while (run->hosts[i].alive)
			run_step(run, UINT64_MAX);
}

/* A node cannot leave a failed rail for another before it knows its peer's rails. */
static void
make_acquaintance(struct run *run)
{
	if (run->kind == KIND_ROUTES) {
		/* The first check of a gateway brings its other NIDs, which are not trusted before.
		 */
		run_pass_time(run, 10 * UL_MS);
		routes_await_up(run, SECOND);
	}
	if (run->kind != KIND_RAILS || run->mode != MODE_HARMLESS_FAULTS)
		return;
	reach_all_pairs(run, 0);
	run_pass_time(run, 10 * UL_MS);
	run->discovered = true;
}

/* A slow or frozen node is no reason to leave a rail or a router. */
static void
check_nothing_blamed(struct run *run)
{
	if (!run->undisturbed)
		return;
	if (run->kind == KIND_ROUTES)
		routes_check_steady(run);
	FOR_EACH_HOST(host, run)
		REQUIRE(run, run->troubles != 0 || sim_counter(host->node, "rail_timeouts") == 0,
			"false alarm: node %u has left a rail that works", host->node->number);
}

/* Traffic must leave a dead router for the other one, and the routes come back with it. */
static void
do_without_a_router(struct run *run)
{
	struct host *router = routes_kill_spare(run);

	if (router == NULL)
		return;
	for (unsigned net = 0; net < run->nets; net++)
		reach_all_pairs(run, net);
	REQUIRE(run, host_start(router), "recovery: a router does not start again: %s",
		ulnet_last_error());
	routes_await_up(run, RECOVERY_NS);
}

static void
play(struct run *run)
{
	unsigned checked;

	run->world->user = run->world->tap_arg = run;
	run->world->tap = tap;
	run->world->after_step = after_step;
	ul_list_init(&run->open_ops);
	ul_list_init(&run->open_targets);
	ul_list_init(&run->drains);
	ul_list_init(&run->open_calls);
	plan_cluster(run);
	faults_plan(run);
	services_plan(run);
	for (unsigned i = 0; i < run->host_count; i++)
		host_start(&run->hosts[i]);
	make_acquaintance(run);
	run->acquainted = true;
	work(run);
	repair_all(run);
	services_faults_ended(run);
	settle(run);
	services_finish(run);
	check_nothing_blamed(run);
	if (run->kind == KIND_ROUTES)
		routes_await_up(run, RECOVERY_NS);
	for (unsigned net = 0; net < run->nets; net++)
		reach_all_pairs(run, net);
	if (run->kind == KIND_ROUTES && run->mode == MODE_FAULTS && chance(run, 30))
		do_without_a_router(run);
	check_at_rest(run);
	cancel_all(run, &run->drains);
	check_landings(run, 0);
	checked = run->op_count;
	if (run->mode == MODE_ORDERLY_STOP)
		stop_under_load(run);
	stop_all(run);
	check_landings(run, checked);
}

uint64_t
run_seed(enum kind kind, uint64_t seed, bool trace, struct tally *tally)
{
	struct sim_world *world = sim_world_create(seed);
	struct run *run = sim_heap_alloc(world, sizeof(*run));
	uint64_t digest;

	world->trace = trace;
	world->trust_addresses = true;
	run->world = world;
	run->tally = tally;
	run->kind = kind;
	if (kind == KIND_PLAIN && seed % ISOLATION_SEEDS == 0)
		isolation_play(world, tally);
	else
		play(run);
	tally->steps += world->steps;
	digest = world->digest;
	credits_forget(run);
	sim_world_destroy(world);
	return digest;
}
