/* SPDX-License-Identifier: BSD-3-Clause */
/* Floods of a lazy portal whose application is slow to expose buffers. */
#include "sim/random/run.h"

#define MAX_BATCHES 48
#define PUT_TIMEOUT_MS 20000

/* Send @count PUTs, at most MAX_AIMED, to one buffer that is not exposed yet. */
static struct target *
send_batch(struct host *from, struct host *to, unsigned count, uint32_t share)
{
	struct run *run = from->run;
	unsigned core = host_net_core(from);
	struct target *target;

	if (!host_can_call(from, core) || !to->alive)
		return NULL;
	target = target_create(to, below(run, to->node->config.cores), TARGET_PLAIN, count * share);
	target->exposure.portal = LAZY_PORTAL;
	target->share = share;
	target->fills_share = true;
	target->op_timeout_ms = PUT_TIMEOUT_MS;
	while (count-- != 0)
		op_aim(from, core, target, true);
	return target;
}

/* A ulnet sender is held back on the flooded portal only, so its pings are answered meanwhile. */
static void
check_others_pass(struct host *from, struct host *to)
{
	struct run *run = from->run;
	uint64_t limit = run->world->now + 200 * UL_MS;
	const struct op *ping;

	if (!run->undisturbed || run->troubles != 0 || !from->extensions || !to->extensions ||
	    run->kind == KIND_ROUTES || run->slow_until > run->world->now)
		return;
	ping = op_ping(from, host_net_core(from), to);
	while (ping != NULL && !ping->done) {
		REQUIRE(run, run->world->now < limit,
			"no fault: #%u is stuck behind PUTs that wait on a lazy portal",
			ping->base.id);
		run_step(run, limit);
	}
}

static void
maybe_cancel(struct run *run, const struct target *batch, unsigned percent)
{
	if (batch != NULL && batch->aimed_count != 0 && chance(run, percent))
		workload_cancel(batch->aimed[below(run, batch->aimed_count)]);
}

/* All other nodes flood node 1. Without faults, every PUT is taken well before its timeout. */
void
backlog_play(struct run *run)
{
	struct host *to = &run->hosts[0];
	struct target *batches[MAX_BATCHES];
	unsigned count = between(run, 12, MAX_BATCHES), each = ONE_OF(run, 1, 4, 12);
	uint32_t share = ONE_OF(run, 100, 1000, ULNET_MAX_LENT, 4096, 4097, 12000);
	uint32_t gap_ms = run->undisturbed ? ONE_OF(run, 1, 10) : ONE_OF(run, 1, 40, 300);
	unsigned cancel_percent = ONE_OF(run, 0, 50);

	SIM_TRACE(run->world, "PHASE a flood of a lazy portal");
	workload_expose_planned(run);
	for (unsigned i = 0; i < count; i++) {
		batches[i] = send_batch(&run->hosts[between(run, 1, run->end_count - 1)], to, each,
					share);
		run_pass_time(run, below(run, 20000));
	}
	run_pass_time(run, ONE_OF(run, 1, 300) * UL_MS);
	check_others_pass(&run->hosts[1], to);
	for (unsigned i = 0; i < count; i++) {
		maybe_cancel(run, batches[between(run, i, count - 1)], cancel_percent);
		workload_expose_if_planned(batches[i]);
		/* Try to cancel a PUT just as the target asks for its payload. */
		run_pass_time(run, below(run, 20000));
		maybe_cancel(run, batches[i], cancel_percent);
		if (!run->undisturbed && chance(run, 3))
			faults_inject(run);
		run_pass_time(run, gap_ms * UL_MS);
	}
	workload_expose_planned(run);
}
