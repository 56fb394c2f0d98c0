/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A PUT whose sender saw success, on a connection that stayed up, is delivered or still waits.
 * To find the PUTs that wait, every node exposes a buffer on the lazy portal that matches them all.
 */
#include "engine/engine.h"
#include "sim/heap.h"
#include "sim/random/run.h"

/* Longer than the longest delay and the retransmission that may follow it. */
#define DELIVERY_NS (10 * SECOND)

/* An application that sets lazy_timeout asks for old PUTs to be dropped. */
static bool
may_have_expired(const struct host *host)
{
	return host->node->net->tunables.lazy_timeout != 0 &&
	       sim_counter(host->node, "lazy_expired") != 0;
}

/* Whether the receiver had a matching buffer for the PUT all along, or had to keep it waiting. */
static bool
had_receiver(const struct op *op)
{
	const struct target *target = op->target;

	if (op->request.portal == LAZY_PORTAL)
		return op->to->lazy_since <= op->base.began && !may_have_expired(op->to) &&
		       (op->fits || (!op->misses && !target->uncertain));
	return !op->misses && !target->uncertain && target->state == TARGET_EXPOSED &&
	       !target->base.cancelled && target->base.starts == op->to->starts;
}

/* On every path that the PUT can have taken. */
static bool
stayed_connected(const struct op *op)
{
	bool any = is_one_peer(op->to, op->base.host);

	FOR_EACH_RAIL(ours, op->base.host)
		FOR_EACH_RAIL(theirs, op->to)
			if (ours->net == theirs->net && (any || theirs == op->address) &&
			    !sim_stayed_connected(rail_hca(ours), rail_hca(theirs), op->base.began,
						  op->ended))
				return false;
	return true;
}

static bool
is_owed(const struct op *op)
{
	const struct host *from = op->base.host;

	if (op->type != OP_PUT || !op->done || op->status != 0 || !had_receiver(op))
		return false;
	/* 0@lo has no connection. A PUT that waits there is lost if the sending core stops. */
	if (from == op->to)
		return op->base.starts == from->starts &&
		       from->node->execs[op->base.core].stop_began +
				       from->node->execs[op->base.core].stop_took <
			       op->base.began;
	if (from->run->mode == MODE_HARMLESS_FAULTS)
		return !op->one_path || from->run->troubles == 0;
	/* It drops what comes from a NID that its allow list lacks, until that NID is proven. */
	if (op->to->admits_few)
		return false;
	if (is_routed(from, op->address))
		return from->run->undisturbed;
	return stayed_connected(op);
}

static void
on_drained(struct host *host, const struct ulnet_event *event)
{
	struct run *run = host->run;
	struct op *op = event->header_data < run->op_count ? run->ops[event->header_data] : NULL;

	REQUIRE(run,
		op != NULL && op->type == OP_PUT && op->base.handle != 0 && op->to == host &&
			op->request.portal == LAZY_PORTAL &&
			op->request.match_bits == event->match_bits,
		"matching: node %u has kept a PUT that was not sent to it", host->node->number);
	SIM_TRACE(run->world, "#%u: has waited to the end, status %d", op->base.id, event->status);
	REQUIRE(run, !op->landed && !op->drained, "exactly once: #%u is delivered twice",
		op->base.id);
	/* With protection information, tuples follow the first block. */
	REQUIRE(run,
		event->status != 0 || event->length == 0 ||
			memcmp(event->data, pattern(op->base.id),
			       op->target->pi.block_size != 0
				       ? UL_MIN(event->length, op->target->pi.block_size)
				       : event->length) == 0,
		"data: #%u has changed while it waited", op->base.id);
	op->drained = true;
	op->landed_status = event->status;
	run->tally->waited_to_the_end++;
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct pending *drain = arg;

	pending_check_event(drain, event);
	if (event->type == ULNET_EVENT_UNLINK)
		pending_end(drain, event);
	else
		on_drained(drain->host, event);
}

static void
cancel_exposures(struct host *host, unsigned core)
{
	UL_LIST_FOREACH(link, &host->run->open_targets) {
		struct pending *pending = UL_CONTAINER(link, struct pending, link);

		if (pending->host == host && pending->core == core && !pending->cancelled)
			pending_cancel(pending);
	}
}

static void
expose_drain(struct host *host, unsigned core)
{
	struct run *run = host->run;
	uint64_t limit = run->world->now + SECOND;
	struct pending *drain = sim_heap_alloc(run, sizeof(*drain));
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND | ULNET_EXPOSE_TRUNCATE,
		.ignore_bits = UINT64_MAX,
		.portal = LAZY_PORTAL,
		.fn = on_event,
		.arg = drain,
	};
	int rc;

	pending_init(drain, host, core, MAX_OPS + MAX_TARGETS + core);
	while ((rc = ulnet_expose(host->node->cores[core], &exposure, &drain->handle)) != 0) {
		REQUIRE(run, rc == -EAGAIN && run->world->now < limit,
			"recovery: ulnet_expose() returns %d on core %u.%u", rc, host->node->number,
			core);
		if (host->node->config.max_exposed <= FEW_EXPOSED)
			cancel_exposures(host, core);
		run_step(run, limit);
	}
	pending_begin(drain, &run->drains, 0);
}

static void
await_deliveries(struct run *run, bool lazy)
{
	uint64_t limit = run->world->now + DELIVERY_NS;

	for (unsigned i = 0; i < run->op_count; i++) {
		const struct op *op = run->ops[i];

		if ((op->request.portal == LAZY_PORTAL) != lazy)
			continue;
		while (!op->landed && !op->drained && is_owed(op)) {
			REQUIRE(run, run->world->now < limit,
				"delivery: #%u succeeded on a connection that stayed up, but has "
				"neither arrived nor is waiting",
				op->base.id);
			run_step(run, limit);
		}
		run->tally->owed_a_delivery += is_owed(op);
	}
}

/* Take the waiting PUTs first, since other PUTs may be queued behind them in a socket. */
void
delivery_check(struct run *run)
{
	SIM_TRACE(run->world, "PHASE the waiting PUTs are taken");
	for (struct host *host = run->hosts; host < run->hosts + run->end_count; host++)
		expose_drain(host, below(run, host->node->config.cores));
	await_deliveries(run, true);
	await_deliveries(run, false);
}
