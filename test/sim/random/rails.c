/* SPDX-License-Identifier: BSD-3-Clause */
/* Rails that are cut, slowed down, removed and added, and the checks on what that may cost. */
#include "sim/random/run.h"

#define HEALING_NS (5 * SECOND) /* by when a repaired rail must carry traffic again */
#define PROBE_BYTES 4500U
#define MAX_RETURN_CHECKS 2

static bool
is_sound(const struct rail *rail)
{
	return rail->sound_from <= rail->host->run->world->now;
}

static unsigned
count_unsound(const struct run *run)
{
	unsigned count = 0;

	FOR_EACH_HOST(host, run)
		FOR_EACH_RAIL(rail, host)
			count += !is_sound(rail);
	return count;
}

/* A mask of the nets on which @host has a sound rail other than @without. */
static unsigned
sound_nets(const struct host *host, const struct rail *without)
{
	unsigned nets = 0;

	FOR_EACH_RAIL(rail, host)
		if (rail != without && is_sound(rail))
			nets |= 1U << rail->net;
	return nets;
}

/* Whether a rail would still join its node to every other. */
static bool
can_be_spared(const struct rail *rail)
{
	FOR_EACH_HOST(other, rail->host->run)
		if (!(sound_nets(rail->host, rail) & sound_nets(other, rail)))
			return false;
	return true;
}

static void
begin_trouble(struct rail *rail)
{
	struct run *run = rail->host->run;

	run->troubles++;
	rail->has_failed = true;
	rail->sound_from = UINT64_MAX;
	rail->repair_at = run->world->now + fault_duration(run);
}

static void
cut(struct rail *rail)
{
	struct run *run = rail->host->run;

	sim_rail_cut(rail->host->node, rail->index, below(run, SIM_RAIL_CUTS));
	run->tally->rail_cuts++;
	begin_trouble(rail);
}

/* A node keeps one interface; with routes, one on each of its nets. */
static bool
may_remove(const struct rail *rail)
{
	const struct run *run = rail->host->run;

	if (rail->host->node->state != SIM_RUNNING || rail_ni(rail) == NULL ||
	    (rail->serves && run->undisturbed))
		return false;
	FOR_EACH_NI(other, rail->host)
		if (other != rail && (run->kind != KIND_ROUTES || other->net == rail->net))
			return true;
	return false;
}

static void
remove_ni(struct rail *rail)
{
	int rc;

	begin_trouble(rail);
	rc = sim_rail_remove(rail->host->node, rail->index);
	REQUIRE(rail->host->run, rc == 0, "nets: removing a net returns %d: %s", rc,
		ulnet_last_error());
	rail->host->run->tally->nets_changed++;
	rail->host->epoch += !rail->host->run->discovered;
	rail->known_from = UINT64_MAX;
}

/* Returns false if that must be tried again. A node that starts adds its interfaces itself. */
static bool
add_ni(struct rail *rail)
{
	struct host *host = rail->host;
	bool is_new = rail_ni(rail) == NULL;
	int rc;

	if (rail->known_from != UINT64_MAX)
		return true;
	if (host->node->state != SIM_RUNNING)
		return false;
	rc = is_new ? sim_rail_add(host->node, rail->index) : 0;
	REQUIRE(host->run, rc == 0 || !host->run->undisturbed,
		"nets: node %u cannot add its rail %u: %s", host->node->number, rail->index,
		ulnet_last_error());
	if (rc != 0)
		return false;
	if (is_new)
		host_note_added(rail);
	host->epoch += !host->run->discovered;
	host->run->tally->nets_changed++;
	rail->known_from = host->run->world->now + HEALING_NS;
	return true;
}

static void
repair(struct rail *rail)
{
	struct run *run = rail->host->run;

	sim_rail_restore(rail->host->node, rail->index);
	rail->host->node->config.spare &= ~(1U << rail->index);
	if (!add_ni(rail)) {
		rail->repair_at = run->world->now + fault_duration(run);
		return;
	}
	rail->repair_at = 0;
	if (rail->sound_from == UINT64_MAX)
		rail->sound_from = run->world->now + HEALING_NS;
}

bool
rails_repair(struct run *run, bool all)
{
	bool pending = false;

	FOR_EACH_HOST(host, run) {
		FOR_EACH_RAIL(rail, host) {
			if (rail->repair_at != 0 && (all || rail->repair_at <= run->world->now))
				repair(rail);
			pending |= rail->repair_at != 0;
		}
	}
	return pending;
}

/* Send a few PUTs one after another, and return whether the data of one has crossed @rail. */
static bool
carries_a_put(const struct rail *rail, struct host *from, struct host *to)
{
	struct run *run = from->run;
	const struct sim_hca_stats *stats = &rail_hca(rail)->stats;
	unsigned core = host_net_core(from), count = from->rail_count + to->rail_count;
	struct target *target = target_create(to, below(run, to->node->config.cores), TARGET_PROBE,
					      count * PROBE_BYTES);
	uint64_t before = stats->bytes + stats->bytes_received;

	target->exposure.flags &= ~(uint32_t)ULNET_EXPOSE_GET;
	target->share = PROBE_BYTES;
	target->fills_share = true;
	target_expose(target);
	while (count-- != 0 && target->state == TARGET_EXPOSED) {
		const struct op *op = op_aim(from, core, target, true);

		while (op != NULL && !op->done)
			run_step(run, UINT64_MAX);
	}
	if (target->state == TARGET_EXPOSED)
		target_cancel(target);
	return stats->bytes + stats->bytes_received >= before + PROBE_BYTES;
}

/* @rail is the only one that is not sound, and has been repaired. */
static void
check_return(struct rail *rail)
{
	struct host *host = rail->host;
	struct run *run = host->run;
	struct host *other = &run->hosts[host == run->hosts];
	bool inward = !is_dial_only(host) && chance(run, 50), busy = run->busy;

	if (run->has_rules || !is_on_net(other, rail->net) ||
	    run->return_checks++ >= MAX_RETURN_CHECKS)
		return;
	SIM_TRACE(run->world, "PHASE traffic returns to rail %u of node %u", rail->index,
		  host->node->number);
	run->busy = false;
	workload_expose_planned(run);
	while (!carries_a_put(rail, inward ? other : host, inward ? host : other)) {
		/* The bytes of an operation that still waits count against the rail that it took.
		 */
		if (is_sound(rail) &&
		    !(ul_list_empty(&run->open_ops) && ul_list_empty(&run->open_calls)))
			break;
		REQUIRE(run, !is_sound(rail),
			"rail returns: rail %u of node %u %s nothing 5 s after its repair",
			rail->index, host->node->number, inward ? "receives" : "sends");
		run_pass_time(run, UL_MIN(500 * UL_MS, rail->sound_from - run->world->now));
	}
	run->busy = busy;
	run->tally->rails_returned += !is_sound(rail);
}

void
rails_await_sound(struct run *run)
{
	FOR_EACH_HOST(host, run) {
		FOR_EACH_RAIL(rail, host) {
			if (is_sound(rail))
				continue;
			while (rail->repair_at != 0)
				run_pause(run, 100 * UL_MS);
			if (count_unsound(run) == 1 && !is_sound(rail))
				check_return(rail);
			if (!is_sound(rail))
				run_pause(run, rail->sound_from - run->world->now);
		}
	}
}

void
rails_make_room(struct run *run)
{
	if (run->mode == MODE_HARMLESS_FAULTS && count_unsound(run) >= run->max_troubles &&
	    chance(run, 50))
		rails_await_sound(run);
}

void
rails_inject(struct run *run)
{
	struct rail *rail = any_rail(&run->hosts[below(run, run->host_count)]);

	if (rail->repair_at != 0 ||
	    (run->undisturbed &&
	     (!can_be_spared(rail) || count_unsound(run) - !is_sound(rail) >= run->max_troubles)))
		return;
	if (!chance(run, run->removal_percent))
		cut(rail);
	else if (may_remove(rail))
		remove_ni(rail);
}

/* Even the slowest rail moves all that a run sends well within the deadlines. */
void
rails_slow_one(struct run *run)
{
	struct rail *rail = any_rail(&run->hosts[below(run, run->host_count)]);
	uint32_t delay_us = ONE_OF(run, 0, 300);

	if (rail->repair_at != 0)
		return;
	sim_rail_slow(rail->host->node, rail->index, delay_us,
		      run->large ? 100 : ONE_OF(run, 3, 30));
	rail->repair_at = run->world->now + fault_duration(run);
	run->slow_until = UL_MAX(run->slow_until, rail->repair_at + SECOND);
}

/* Before a start: leave out some rails until later, so that the node has other NIDs. */
void
rails_renumber(struct host *host)
{
	struct run *run = host->run;

	if (run->kind != KIND_RAILS || run->peers_by_hand)
		return;
	host->node->config.spare = chance(run, 50) ? below(run, (1U << host->rail_count) - 1) : 0;
	FOR_EACH_RAIL(rail, host)
		if (host->node->config.spare >> rail->index & 1) {
			rail->known_from = UINT64_MAX;
			begin_trouble(rail);
		}
}

void
rails_note_start(struct pending *pending)
{
	const struct run *run = pending->host->run;

	pending->began = run->world->now;
	pending->past_troubles = run->troubles - (run->troubles != 0 ? count_unsound(run) : 0);
}

/* For what had to succeed and has waited for no application: a failed rail may cost a second. */
void
rails_check_prompt(const struct pending *pending)
{
	const struct run *run = pending->host->run;
	uint64_t took = run->world->now - pending->began;
	unsigned troubles = run->troubles - pending->past_troubles;

	if (run->mode != MODE_HARMLESS_FAULTS || pending->began < run->slow_until)
		return;
	REQUIRE(run, took <= UL_MAX(troubles, 1U) * SECOND,
		"failover: #%u takes %zu ms, with %u rails in trouble", pending->id,
		(size_t)(took / UL_MS), troubles);
	run->tally->outlived_a_rail += troubles != 0;
}
