/* SPDX-License-Identifier: BSD-3-Clause */
/* The random actions of the applications. */
#include "driver.h"
#include "sim/random/run.h"

#define RECENT 12 /* an action chooses among so many latest targets or operations */
#define OP_BUDGET 1800

uint32_t
workload_size(struct run *run)
{
	uint32_t kind = below(run, 100);

	if (kind < 8)
		return ONE_OF(run, 0, 0, 1, 8);
	if (kind < 65)
		return below(run, 400);
	if (kind < 72)
		return ONE_OF(run, ULNET_MAX_LENT, UL_MSG_SIZE - 120, UL_MSG_SIZE - 40, 2048,
			      4096) -
		       1 + below(run, 3);
	if (kind < 94)
		return below(run, 5000);
	if (kind < 98 || !run->large)
		return below(run, 16000);
	return ULNET_MAX_PAYLOAD - (chance(run, 50) ? 0 : below(run, ULNET_MAX_PAYLOAD));
}

static struct target *
recent_target(struct run *run)
{
	if (run->target_count == 0)
		return NULL;
	return run->targets[run->target_count - 1 - below(run, UL_MIN(run->target_count, RECENT))];
}

/*
 * Whether PUTs to @target must be sent plainly. A PUT that waits on a lazy portal and never finds a
 * buffer, or is cancelled by a kernel peer, may cost the connection. A run without faults must not.
 */
static bool
needs_plain_puts(const struct run *run, const struct target *target)
{
	return run->mode != MODE_FAULTS && target != NULL && target->exposure.portal == LAZY_PORTAL;
}

static bool
may_cancel(const struct op *op)
{
	const struct host *host = op->base.host;

	if (host->run->patient && !op->done)
		return false;
	return !needs_plain_puts(host->run, op->target) || (host->extensions && op->to->extensions);
}

static void
aim(struct host *host, unsigned core, struct target *target)
{
	if (target != NULL && (target->state != TARGET_ENDED || chance(host->run, 10)) &&
	    !(needs_plain_puts(host->run, target) && target->base.cancelled))
		op_aim(host, core, target, needs_plain_puts(host->run, target));
}

/* Expose copies of the lending target @first on every core, as a service would. */
static void
add_siblings(struct target *first)
{
	struct host *host = first->base.host;

	for (unsigned core = 0; core < host->node->config.cores; core++) {
		struct target *sibling;

		if (!host_can_call(host, core) ||
		    (core == first->base.core && chance(host->run, 50)))
			continue;
		sibling = target_create(host, core, TARGET_PLAIN, 0);
		sibling->exposure = first->exposure;
		sibling->exposure.arg = sibling;
		sibling->only = first->only;
		sibling->sibling = first;
		first->has_siblings = true;
		target_expose(sibling);
	}
}

static void
expose(struct host *host, unsigned core)
{
	struct run *run = host->run;
	uint32_t size = workload_size(run);
	struct target *target;

	for (unsigned more = below(run, 4); more != 0 && size < ULNET_MAX_PAYLOAD; more--)
		size += workload_size(run);
	target = target_create(host, core, TARGET_ANY, size);
	if (target->exposure.portal == LAZY_PORTAL && (target->exposure.flags & ULNET_EXPOSE_PUT) &&
	    run->world->current == NULL && chance(run, 70))
		return;
	target_expose(target);
	if ((target->exposure.flags & ULNET_EXPOSE_LEND) && target->exposure.threshold == 0 &&
	    target->state == TARGET_EXPOSED && run->world->current == NULL)
		add_siblings(target);
}

void
workload_expose_if_planned(struct target *target)
{
	if (target != NULL && target->state == TARGET_PLANNED &&
	    target->base.starts == target->base.host->starts &&
	    host_can_call(target->base.host, target->base.core))
		target_expose(target);
}

/* Without faults no PUT may wait long for its buffer, so retry if ulnet_expose() refuses. */
void
workload_expose_planned(struct run *run)
{
	uint64_t limit = run->world->now + SECOND;

	for (unsigned i = 0; i < run->target_count; i++) {
		workload_expose_if_planned(run->targets[i]);
		while (run->undisturbed && run->targets[i]->state == TARGET_PLANNED) {
			REQUIRE(run, run->world->now < limit,
				"no fault: a buffer cannot be exposed");
			sim_step(run->world, limit);
			workload_expose_if_planned(run->targets[i]);
		}
	}
}

static void
cancel_op(struct host *host, unsigned core)
{
	struct run *run = host->run;

	for (unsigned i = 0; i < UL_MIN(run->op_count, RECENT); i++) {
		struct op *op = run->ops[run->op_count - 1 - i];

		if (op->base.host == host && op->base.core == core && op->base.handle != 0 &&
		    op->base.starts == host->starts && may_cancel(op) &&
		    chance(run, op->done ? 10 : 70)) {
			op_cancel(op);
			return;
		}
	}
}

static void
cancel_target(struct host *host, unsigned core)
{
	struct run *run = host->run;

	UL_LIST_FOREACH(link, &run->open_targets) {
		struct target *target = UL_CONTAINER(link, struct target, base.link);

		if (target->base.host != host || target->base.core != core)
			continue;
		if (target_is_settled(target)
			    ? target->aimed_count != 0
			    : !needs_plain_puts(run, target) && !run->patient && chance(run, 40)) {
			target_cancel(target);
			return;
		}
	}
}

static void
cancel_some(struct run *run, struct ul_list *list, unsigned percent)
{
	UL_LIST_FOREACH(link, list) {
		struct pending *pending = UL_CONTAINER(link, struct pending, link);

		if (chance(run, percent) && host_can_call(pending->host, pending->core))
			pending_cancel(pending);
	}
}

void
workload_cancel(struct op *op)
{
	if (op->base.starts == op->base.host->starts &&
	    host_can_call(op->base.host, op->base.core) && may_cancel(op))
		op_cancel(op);
}

/* Cancel @percent of the operations or targets. Only for a run with faults. */
void
workload_give_up(struct run *run, unsigned percent)
{
	cancel_some(run, chance(run, 50) ? &run->open_ops : &run->open_targets, percent);
}

static void
act_on(struct host *host, unsigned core)
{
	struct run *run = host->run;
	uint32_t kind = below(run, 100);

	if (run->op_count >= OP_BUDGET || run->target_count >= OP_BUDGET)
		return;
	if (kind < 22)
		expose(host, core);
	else if (kind < 82)
		aim(host, core, recent_target(run));
	else if (kind < 86)
		op_ping(host, core, any_host(run));
	else if (kind < 92)
		cancel_op(host, core);
	else
		cancel_target(host, core);
}

/* Start @count operations at once: more than the queues of one connection hold. */
static void
flood(struct host *host, unsigned core, struct host *to, unsigned count, uint32_t share,
      bool lazily)
{
	struct run *run = host->run;
	unsigned to_core = below(run, to->node->config.cores);
	struct target *target;

	if (!host_can_call(host, core) || !host_can_call(to, to_core))
		return;
	target = target_create(to, to_core, TARGET_PLAIN, count * share);
	target->share = share;
	if (lazily)
		target->exposure.portal = LAZY_PORTAL;
	else
		target_expose(target);
	while (count-- != 0)
		op_aim(host, core, target, true);
}

/* Flood in both directions, until a connection reaches its limit on the answers that it owes. */
void
workload_two_way_flood(struct run *run)
{
	struct host *pair[] = {&run->hosts[0], &run->hosts[1]};
	unsigned lazy_percent = run->undisturbed ? 0 : ONE_OF(run, 0, 30, 100);

	for (unsigned i = 2 * between(run, 12, 26); i != 0; i--) {
		struct host *host = pair[i % 2];

		flood(host, (unsigned)__builtin_ctz(host->net_cores), pair[1 - i % 2], MAX_AIMED,
		      1000, chance(run, lazy_percent));
	}
}

/* Send small lazy PUTs that match nothing, and stall a core to which they must be offered. */
void
workload_pile_up(struct run *run, uint64_t stall_ns)
{
	struct host *from = &run->hosts[0], *to = &run->hosts[1];
	unsigned slow = to->node->config.cores - 1;
	struct target *target;

	if (!host_can_call(to, slow))
		return;
	target = target_create(to, slow, TARGET_PLAIN, 8);
	target->exposure.portal = LAZY_PORTAL;
	target_expose(target);
	for (unsigned i = between(run, 24, 32); i != 0; i--)
		flood(from, (unsigned)__builtin_ctz(from->net_cores), to, MAX_AIMED, 64, true);
	host_stall(to, 1U << slow, stall_ns);
}

static void
check_peer(const struct ulnet_peer_info *info, void *arg)
{
	const struct rail *rail = arg;
	const struct host *host = rail->host;
	const struct rail *other = rail_at(host->run, &info->nid);
	bool up = rail->peer_up[other->host - host->run->hosts][other->index];

	REQUIRE(host->run, (info->state == ULNET_PEER_UP) == up && (info->connections != 0) == up,
		"the peer list of node %u disagrees with its callbacks", host->node->number);
}

/* Calls that any thread may make, and that change nothing for the workload. */
static void
administer(struct host *host)
{
	struct run *run = host->run;
	struct rail *rail = any_rail(host);
	const struct rail *other = any_rail(any_host(run));
	struct ulnet_net *net = rail_ni(rail);
	struct ulnet_nid peer = rail_nid(other);

	areas_retire(host, chance(run, 20));
	if (host->node->state == SIM_RUNNING)
		peers_administer(host);
	if (net == NULL)
		return;
	if (!run->no_peer_fn)
		ulnet_peer_list(net, check_peer, rail);
	if (other->host == host || other->net != rail->net)
		return;
	if (chance(run, 30))
		ulnet_peer_add(net, &peer);
	else
		ulnet_peer_remove(net, &peer);
}

/* One random action, made between steps. */
void
workload_act(struct run *run)
{
	struct host *host = any_host(run);
	unsigned core = below(run, host->node->config.cores);
	uint32_t kind = below(run, 100);

	if (!host_can_call(host, core))
		return;
	if (kind < 2 && run->op_count < OP_BUDGET)
		flood(host, core, any_host(run), between(run, 8, MAX_AIMED), 1000, chance(run, 25));
	else if (kind < 5)
		administer(host);
	else if (kind < 15)
		workload_expose_if_planned(recent_target(run));
	else
		act_on(host, core);
}

/* Perhaps one random action, made from inside a callback. */
void
workload_react(struct host *host, unsigned core)
{
	struct run *run = host->run;

	if (!run->busy || !chance(run, 20))
		return;
	REQUIRE(run, ulnet_poll(host->node->cores[core]) == -EDEADLK, "a callback can poll");
	act_on(host, core);
}
