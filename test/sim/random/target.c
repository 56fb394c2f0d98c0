/* SPDX-License-Identifier: BSD-3-Clause */
/* The workload's exposed buffers, and the checks on their events. */
#include "sim/heap.h"
#include "sim/random/run.h"

static const uint8_t *
background(const struct target *target)
{
	return pattern(target->base.id);
}

static struct range *
claim_range(struct target *target, const struct ulnet_event *event)
{
	const struct ulnet_exposure *exposure = &target->exposure;
	struct run *run = target->base.host->run;
	struct range *range = &target->ranges[target->events];
	uint32_t room = to_wire(&target->pi, target->size), length = event->length;

	REQUIRE(run, event->offset <= room && length <= room - event->offset,
		"matching: an event of #%u lies outside its buffer", target->base.id);
	/* A failed transfer may have written anywhere in the range reserved for it. */
	if (event->status != 0)
		length = UL_MIN(event->requested, room - event->offset);
	if (event->status != 0 && exposure->max_size != 0)
		length = UL_MIN(length, exposure->max_size);
	range->offset = from_wire(&target->pi, event->offset);
	range->length = from_wire(&target->pi, length);
	for (const struct range *other = target->ranges; other < range; other++)
		REQUIRE(run,
			UL_MAX(range->offset, other->offset) >=
				UL_MIN(range->offset + range->length,
				       other->offset + other->length),
			"matching: #%u gives the same bytes to two requests", target->base.id);
	return range;
}

static void
check_request(struct target *target, const struct ulnet_event *event)
{
	const struct ulnet_exposure *exposure = &target->exposure;
	struct run *run = target->base.host->run;
	bool put = event->type == ULNET_EVENT_PUT;

	REQUIRE(run,
		has(target, put ? ULNET_EXPOSE_PUT : ULNET_EXPOSE_GET) &&
			event->portal == exposure->portal && event->peer_pid == ULNET_PID &&
			((event->match_bits ^ exposure->match_bits) & ~exposure->ignore_bits) ==
				0 &&
			(target->only == NULL || ulnet_nid_equal(&event->peer, &exposure->peer) ||
			 (run->discovered && rail_at(run, &event->peer)->host == target->only)),
		"matching: #%u serves a request that does not match", target->base.id);
	REQUIRE(run,
		target->events < (exposure->threshold != 0 ? exposure->threshold : MAX_AIMED) &&
			(target->sibling != NULL || target->events < target->aimed_count),
		"matching: #%u serves too many requests", target->base.id);
	REQUIRE(run,
		event->length <= event->requested &&
			(exposure->max_size == 0 || event->length <= exposure->max_size) &&
			(event->status != 0 || event->length == event->requested ||
			 has(target, ULNET_EXPOSE_TRUNCATE)),
		"matching: #%u takes %u bytes of %u", target->base.id, event->length,
		event->requested);
}

static struct op *
sender_of(struct target *target, const struct ulnet_event *event)
{
	struct run *run = target->base.host->run;
	struct op *op = event->header_data < run->op_count ? run->ops[event->header_data] : NULL;

	REQUIRE(run,
		op != NULL && op->type == OP_PUT && op->base.handle != 0 && !op->misses &&
			op->to == target->base.host &&
			op->request.match_bits == event->match_bits &&
			names_include(&op->seen_as, &event->peer) &&
			event->requested == to_wire(&target->pi, op->length),
		"matching: #%u gets a PUT that was not sent to it", target->base.id);
	REQUIRE(run, !op->landed, "exactly once: #%u is delivered twice", op->base.id);
	REQUIRE(run,
		!has(target, ULNET_EXPOSE_REMOTE_OFFSET) || event->offset == op->request.offset,
		"matching: #%u lands at the wrong offset", op->base.id);
	names_check_source(op, &event->peer);
	op->landed = true;
	op->landed_status = event->status;
	op->landed_length = event->length;
	return op;
}

static void
check_filled(const struct target *target, const struct range *range)
{
	const struct buffer *buffer = &target->base.buffer;
	const uint8_t *data = pattern(range->put->base.id);

	REQUIRE(target->base.host->run,
		buffer_holds(buffer, range->offset, data, range->length) &&
			buffer_tuples_fit(buffer, range->offset, data, range->length),
		"data: #%u does not hold the bytes of #%u", target->base.id, range->put->base.id);
}

static bool
blames_rightly(const struct target *target, const struct op *op, const struct ulnet_event *event)
{
	if (op->bad_field == ULNET_PI_GUARD)
		return event->pi_field == 0;
	return op->bad_field != 0 && event->pi_field == op->bad_field &&
	       to_wire(&target->pi, event->pi_block * target->pi.block_size) == event->offset;
}

static void
on_put(struct target *target, const struct ulnet_event *event)
{
	struct run *run = target->base.host->run;
	struct op *op = sender_of(target, event);
	struct range *range;

	run->tally->bytes_checked += event->length;
	if (has(target, ULNET_EXPOSE_LEND)) {
		REQUIRE(run,
			event->status != 0 || event->length == 0 ||
				memcmp(event->data, pattern(op->base.id), event->length) == 0,
			"data: #%u is lent with the wrong bytes", op->base.id);
		return;
	}
	range = claim_range(target, event);
	range->undefined = event->status != 0;
	REQUIRE(run, event->status != -EBADMSG || blames_rightly(target, op, event),
		"data: #%u blames field %u of block %u", target->base.id, event->pi_field,
		event->pi_block);
	if (event->status != 0)
		return;
	REQUIRE(run, op->bad_field == 0 || event->length == 0, "data: the bad tuples of #%u pass",
		op->base.id);
	range->put = op;
	check_filled(target, range);
}

static const struct range *
next_written(const struct target *target, uint32_t from)
{
	const struct range *next = NULL;

	for (const struct range *r = target->ranges; r < target->ranges + target->events; r++)
		if (r->length != 0 && (r->put != NULL || r->undefined) && r->offset >= from &&
		    (next == NULL || r->offset < next->offset))
			next = r;
	return next;
}

/* Check that each PUT's bytes are still there, and that all other bytes are unchanged. */
static void
check_contents(const struct target *target)
{
	const struct range *range;
	uint32_t at = 0;

	do {
		uint32_t end;

		range = next_written(target, at);
		end = range != NULL ? range->offset : target->size;
		REQUIRE(target->base.host->run,
			buffer_holds(&target->base.buffer, at, background(target) + at, end - at),
			"data: #%u changed where no event says so", target->base.id);
		if (range != NULL && range->put != NULL)
			check_filled(target, range);
		at = range != NULL ? end + range->length : end;
	} while (range != NULL);
}

static bool
may_unlink(const struct target *target, int status)
{
	const struct pending *base = &target->base;
	const struct ulnet_exposure *exposure = &target->exposure;

	switch (status) {
	case 0:
		return has(target, ULNET_EXPOSE_AUTO_UNLINK) &&
		       ((exposure->threshold != 0 && target->events == exposure->threshold) ||
			!has(target, ULNET_EXPOSE_REMOTE_OFFSET));
	case -ECANCELED:
		return base->cancelled;
	case -ETIMEDOUT:
		return base->deadline != 0 && base->host->run->world->now >= base->deadline;
	case -ESHUTDOWN:
		return base->host->node->execs[base->core].state == SIM_STOPPING;
	default:
		return false;
	}
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct target *target = arg;
	struct run *run = target->base.host->run;

	pending_check_event(&target->base, event);
	if (event->type == ULNET_EVENT_UNLINK) {
		REQUIRE(run, may_unlink(target, event->status), "#%u unlinks with %d for no reason",
			target->base.id, event->status);
		if (!has(target, ULNET_EXPOSE_LEND))
			check_contents(target);
		target->state = TARGET_ENDED;
		pending_end(&target->base, event);
	} else {
		REQUIRE(run, event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET,
			"#%u gets an event of type %u", target->base.id, event->type);
		check_request(target, event);
		if (event->type == ULNET_EVENT_PUT)
			on_put(target, event);
		else
			claim_range(target, event);
		target->events++;
	}
	workload_react(target->base.host, target->base.core);
}

void
target_expose(struct target *target)
{
	struct pending *base = &target->base;
	struct run *run = base->host->run;
	struct ulnet_exposure exposure = target->exposure;
	int rc;

	if (!has(target, ULNET_EXPOSE_LEND))
		buffer_create(&base->buffer, base->host, base->core, target->size, &target->pi,
			      background(target));
	exposure.buf = base->buffer.buf;
	run->in_call = true;
	rc = ulnet_expose(base->host->node->cores[base->core], &exposure, &base->handle);
	run->in_call = false;
	SIM_TRACE(run->world,
		  "#%u: expose on %u.%u, portal %u, flags %#x, %u bytes in %u pieces at %p, "
		  "threshold %u, max_size %u, block %u, timeout %u: %d",
		  base->id, base->host->node->number, base->core, exposure.portal, exposure.flags,
		  target->size, base->buffer.span_count, (void *)base->buffer.extents[0].addr,
		  exposure.threshold, exposure.max_size, target->pi.block_size, exposure.timeout_ms,
		  rc);
	if (rc == 0) {
		run->tally->exposures++;
		target->state = TARGET_EXPOSED;
		pending_begin(base, &run->open_targets, exposure.timeout_ms);
		return;
	}
	REQUIRE(run,
		rc == -EAGAIN || (rc == -ESHUTDOWN &&
				  base->host->node->execs[base->core].state == SIM_STOPPING),
		"ulnet_expose() returns %d for #%u", rc, base->id);
	buffer_release(&base->buffer, base->core);
	if (run->undisturbed && target->aimed_count != 0)
		return;
	target->state = TARGET_ENDED;
	target->uncertain = true;
}

static void
choose_protection(struct run *run, struct target *target)
{
	struct ulnet_pi *pi = &target->pi;
	uint32_t block = chance(run, 80) ? 512 : 4096;

	*pi = (struct ulnet_pi){.size = sizeof(*pi), .block_size = block};
	pi->ref_tag = chance(run, 10) ? UINT32_MAX - 1 : below(run, 1000);
	pi->app_tag = (uint16_t)below(run, 0xfff0);
	target->size = UL_ROUND_UP(target->size, block) + between(run, 1, 4) * block;
	target->exposure.flags |= ULNET_EXPOSE_REMOTE_OFFSET;
}

static void
choose_options(struct run *run, struct target *target)
{
	struct ulnet_exposure *exposure = &target->exposure;
	struct names names;

	exposure->portal = ONE_OF(run, 1, 1, 2, 62, LAZY_PORTAL, LAZY_PORTAL);
	exposure->flags = between(run, ULNET_EXPOSE_PUT, ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET);
	exposure->flags |= chance(run, 50) ? ULNET_EXPOSE_REMOTE_OFFSET : 0;
	exposure->ignore_bits = ONE_OF(run, 0, 0, 0xffff, 0xffffff);
	if (chance(run, 12)) {
		exposure->flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND;
		target->size = 0;
	} else if (chance(run, 16)) {
		choose_protection(run, target);
	} else if (chance(run, 20) && target->size != 0) {
		exposure->max_size = between(run, (target->size + 7) / 8, target->size);
	}
	exposure->flags |= chance(run, 40) ? ULNET_EXPOSE_TRUNCATE : 0;
	exposure->flags |= chance(run, 5) ? ULNET_EXPOSE_NO_ACK : 0;
	exposure->flags |= chance(run, 50) ? ULNET_EXPOSE_AUTO_UNLINK : 0;
	exposure->threshold = chance(run, 50) ? between(run, 1, 4) : 0;
	exposure->peer_pid = chance(run, 10) ? ULNET_PID : 0;
	if (chance(run, 15) &&
	    !(run->undisturbed && run->removal_percent != 0 && run->kind == KIND_RAILS)) {
		target->only = any_host(run);
		target->address = any_service_address(target->base.host);
		names = names_of(target->only, target->address);
		if (target->only == target->base.host || (names.count != 1 && !run->discovered))
			target->only = NULL;
		else
			exposure->peer = names.nids[below(run, names.count)];
	}
	if (!run->patient && chance(run, 8) &&
	    (run->mode == MODE_FAULTS || exposure->portal != LAZY_PORTAL)) {
		exposure->timeout_ms = ONE_OF(run, 1, 10, 300, 2000);
		target->uncertain = true;
	}
}

/* Create a target without exposing it. Operations can be aimed at it before target_expose(). */
struct target *
target_create(struct host *host, unsigned core, enum target_kind kind, uint32_t size)
{
	struct run *run = host->run;
	struct target *target = sim_heap_alloc(run, sizeof(*target));

	REQUIRE(run, run->target_count < MAX_TARGETS, "too many targets");
	pending_init(&target->base, host, core, MAX_OPS + run->target_count);
	run->targets[run->target_count++] = target;
	target->size = size;
	target->probe = kind == TARGET_PROBE;
	target->exposure = (struct ulnet_exposure){
		.size = sizeof(target->exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
		.match_bits = (uint64_t)target->base.id << 32,
		.ignore_bits = 0xffff,
		.portal = 1,
		.fn = on_event,
		.arg = target,
	};
	if (kind == TARGET_ANY)
		choose_options(run, target);
	return target;
}

/* Whether every operation aimed at @target has ended and, if it should arrive, has arrived. */
bool
target_is_settled(const struct target *target)
{
	for (unsigned i = 0; i < target->aimed_count; i++) {
		const struct op *op = target->aimed[i];

		if (!op->done || (op->type == OP_PUT && !op->misses && !op->landed))
			return false;
	}
	return target->sibling == NULL;
}

void
target_cancel(struct target *target)
{
	target->uncertain |= !target_is_settled(target);
	if (target->sibling != NULL)
		target->sibling->uncertain = true;
	pending_cancel(&target->base);
}
