/* SPDX-License-Identifier: BSD-3-Clause */
/* The workload's PUTs, GETs and pings: what each may expect, and the checks on its final event. */
#include <endian.h>

#include "lnet/outcome.h"
#include "sim/heap.h"
#include "sim/random/run.h"

static const char *const type_names[] = {"PUT", "GET", "ping"};

static bool
wants_ack(const struct op *op)
{
	return op->request.flags & ULNET_PUT_ACK;
}

static bool
must_succeed(const struct op *op)
{
	return op->sure && (op->target == NULL || !op->target->uncertain) &&
	       (!op->one_path || op->base.host->run->troubles == 0) &&
	       (op->base.host->run->undisturbed || op->under_way);
}

/* A ulnet peer answers a GET that matches nothing with -ENODATA. */
static bool
must_be_refused(const struct op *op)
{
	const struct host *host = op->base.host;

	return op->type == OP_GET && op->misses && host->run->undisturbed && host->extensions &&
	       op->to->extensions && !op->unreachable && !is_routed(host, op->address) &&
	       (!op->one_path || host->run->troubles == 0) && !op->short_deadline &&
	       !op->base.cancelled;
}

/* Whether a GET fetched the target's bytes. With local offsets, any range of them will do. */
static bool
holds_part_of_target(const struct op *op, uint32_t length)
{
	const struct target *target = op->target;
	const struct buffer *buffer = &op->base.buffer;
	const uint8_t *source = pattern(target->base.id);

	if (has(target, ULNET_EXPOSE_REMOTE_OFFSET)) {
		source += from_wire(&target->pi, op->request.offset);
		return buffer_holds(buffer, 0, source, length) &&
		       buffer_tuples_fit(buffer, 0, source, length);
	}
	for (uint32_t at = 0; at + length <= target->size; at++)
		if (length == 0 || (source[at] == *(uint8_t *)buffer->spans[0].iov_base &&
				    buffer_holds(buffer, 0, source + at, length)))
			return true;
	return false;
}

static void
check_transfer(const struct op *op, const struct ulnet_event *event)
{
	struct run *run = op->base.host->run;
	const struct target *target = op->target;
	uint32_t length = from_wire(&target->pi, event->length), id = op->base.id;
	bool answered = op->type == OP_GET || wants_ack(op);

	if (!answered) {
		REQUIRE(run, length == op->length, "#%u reports %u bytes sent", id, length);
		return;
	}
	REQUIRE(run, !op->misses && (op->type == OP_GET || !has(target, ULNET_EXPOSE_NO_ACK)),
		"#%u succeeds, though no answer can have come", id);
	REQUIRE(run, length == op->expected || (length <= op->length && target->uncertain),
		"#%u reports %u bytes instead of %u", id, length, op->expected);
	REQUIRE(run, op->bad_field == 0 || length == 0, "data: the bad tuples of #%u pass", id);
	if (op->type == OP_PUT)
		return;
	run->tally->bytes_checked += length;
	REQUIRE(run, holds_part_of_target(op, length), "data: #%u fetched the wrong bytes", id);
	REQUIRE(run,
		buffer_holds(&op->base.buffer, length, pattern(id) + length, op->length - length),
		"data: #%u changed more of its buffer than it reports", id);
}

static void
check_ping(const struct op *op, const struct ulnet_event *event)
{
	struct run *run = op->base.host->run;
	struct ulnet_nid nid = rail_nid(op->address);
	/* A ping of oneself goes by 0@lo, whose reply leaves out the nets that only dial. */
	bool listed = op->to == op->base.host && is_dial_only(op->to);

	/* The NID may have been removed, or added, while the ping was under way. */
	listed |= op->address->known_from > op->base.began;
	nid.process = 0;
	for (uint32_t i = 0; event->ping != NULL && i < event->ping->count; i++) {
		struct ulnet_nid entry = event->ping->entries[i].nid;

		entry.process = 0;
		listed |= ulnet_nid_equal(&entry, &nid);
	}
	REQUIRE(run, listed && event->ping != NULL && event->ping->pid == ULNET_PID,
		"data: #%u gets a wrong ping reply", op->base.id);
}

/* Whether the bad tuples are found by the initiator's buffer, and not by the target's. */
static bool
is_at_fault(const struct op *op)
{
	return op->type == OP_GET || op->bad_field == ULNET_PI_GUARD;
}

/* What doc/faults.md says of a final status. */
enum outcome {
	OUTCOME_UNLISTED,
	OUTCOME_NOT_DELIVERED,
	OUTCOME_PERHAPS_DELIVERED,
};

static enum outcome
outcome_of(int status)
{
	switch (-status) {
	case ECONNREFUSED:
	case EHOSTDOWN:
	case EMFILE:
	case ENOMEM:
	case ENOBUFS:
		return OUTCOME_NOT_DELIVERED;
	case 0:
	case ENETDOWN:
	case ENETUNREACH:
	case EHOSTUNREACH:
	case ETIMEDOUT:
	case ECANCELED:
	case ESHUTDOWN:
	case ECONNRESET:
	case ECONNABORTED:
	case EIO:
	case ENODATA:
	case EBADMSG:
	case EREMOTEIO:
	case EINVAL:
		return OUTCOME_PERHAPS_DELIVERED;
	default:
		return OUTCOME_UNLISTED;
	}
}

static void
count(const struct op *op)
{
	struct tally *tally = op->base.host->run->tally;

	tally->succeeded += op->status == 0;
	tally->on_tcp += op->request.peer.type == ULNET_NET_TCP && op->to != op->base.host;
	tally->to_a_process +=
		op->status == 0 && op->request.peer.process != 0 && op->to != op->base.host;
	tally->routed += op->status == 0 && is_routed(op->base.host, op->address);
	tally->had_to_succeed += must_succeed(op);
	tally->outlived_a_stop += must_succeed(op) && op->under_way;
	tally->cancelled += op->status == -ECANCELED;
	tally->timed_out += op->status == -ETIMEDOUT;
	tally->bad_tuples += op->status == -EBADMSG;
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct op *op = arg;
	struct run *run = op->base.host->run;
	unsigned id = op->base.id;

	pending_check_event(&op->base, event);
	REQUIRE(run, event->type == ULNET_EVENT_PUT_DONE + op->type, "#%u gets an event of type %u",
		id, event->type);
	REQUIRE(run, event->status == 0 || !must_succeed(op), "%s: #%u fails with %d",
		op->under_way ? "orderly stop" : "no fault", id, event->status);
	REQUIRE(run, outcome_of(event->status) != OUTCOME_UNLISTED,
		"status: #%u ends with %d, which a correct peer and a mapped buffer cannot cause",
		id, event->status);
	REQUIRE(run, event->status == -ENODATA || !must_be_refused(op),
		"no fault: #%u matches nothing, and ends with %d", id, event->status);
	REQUIRE(run,
		op->type != OP_PUT || buffer_holds(&op->base.buffer, 0, pattern(id), op->length),
		"data: the source of #%u was changed", id);
	REQUIRE(run,
		event->status != -EBADMSG ||
			(op->bad_field != 0 && event->pi_block == 0 &&
			 event->pi_field == (is_at_fault(op) ? op->bad_field : 0)),
		"data: #%u blames field %u of block %u", id, event->pi_field, event->pi_block);
	if (must_succeed(op) && op->request.portal != LAZY_PORTAL)
		rails_check_prompt(&op->base);
	if (event->status == 0 && op->type == OP_PING)
		check_ping(op, event);
	else if (event->status == 0)
		check_transfer(op, event);
	op->never_left = event->status != 0 && ul_lnet_outcome(event->core).left == UL_LEFT_NO;
	if (event->status == 0 && (op->type != OP_PUT || wants_ack(op)))
		op->base.host->has_dialled[op->to - run->hosts][op->address->net] = true;
	op->done = true;
	op->ended = run->world->now;
	op->status = event->status;
	op->moved = event->length;
	count(op);
	pending_end(&op->base, event);
	workload_react(op->base.host, op->base.core);
}

/* When all is idle, check that a PUT's final status agrees with what its target saw. */
void
op_check_landing(const struct op *op)
{
	struct run *run = op->base.host->run;
	bool arrived = op->landed && op->landed_status == 0;

	REQUIRE(run,
		!(op->landed || op->drained) || op->landed_status != 0 ||
			outcome_of(op->status) != OUTCOME_NOT_DELIVERED,
		"status: #%u is delivered, though it ended with %d", op->base.id, op->status);
	REQUIRE(run, !op->never_left || !(op->landed || op->drained),
		"status: #%u reaches its target, though its link said that it never left",
		op->base.id);
	if (op->type != OP_PUT || !op->done || op->status != 0)
		return;
	if (wants_ack(op) && (op->landed || op->to->crashes == op->crashes_before))
		REQUIRE(run, arrived && op->landed_length == op->moved,
			"#%u is acknowledged, but its target saw no such success", op->base.id);
	else if (must_succeed(op) && !op->misses)
		REQUIRE(run, arrived && op->landed_length == to_wire(&op->target->pi, op->expected),
			"%s: #%u never arrives whole", op->under_way ? "orderly stop" : "no fault",
			op->base.id);
}

/* Mark as posted each operation whose match bits, which end in its id, a socket has just sent. */
void
ops_note_stream(struct run *run, const struct sim_tap *tap)
{
	run->bulk_began |= tap->length > ULNET_MAX_LENT;
	if (!run->watch_streams)
		return;
	UL_LIST_FOREACH(link, &run->open_ops) {
		struct op *op = UL_CONTAINER(link, struct op, base.link);
		uint64_t bits = htole64(op->request.match_bits);

		op->posted |= memmem(tap->data, tap->length, &bits, sizeof(bits)) != NULL;
	}
}

/* A peer that is not Multi-Rail must see one source NID, so there is a choice only for others. */
static void
choose_source(struct op *op)
{
	struct host *host = op->base.host;
	const struct rail *rail = op->to == host ? op->address : any_rail(host);

	if (rail_ni(rail) == NULL ||
	    (rail->net != op->address->net && !is_routed(host, op->address)))
		return;
	op->request.source = rail_nid(rail);
	op->one_path = true;
	/* A node that only dials has not connected every pair of rails. */
	op->unreachable |= op->to != host && is_dial_only(op->to) && host->rail_count > 1;
	op->sure &= !op->unreachable;
}

/* Whether a node that only dials is sure to have a connection by which @from reaches @address. */
static bool
has_connection(const struct host *from, const struct rail *address, enum op_type type)
{
	const struct run *run = from->run;

	if (run->kind != KIND_PLAIN && address->host->rail_count + from->rail_count > 2 &&
	    (type == OP_PING || !run->discovered))
		return false;
	return address->host->has_dialled[from - run->hosts][address->net];
}

static struct op *
create(struct host *host, unsigned core, enum op_type type, struct rail *address)
{
	struct run *run = host->run;
	struct host *to = address->host;
	struct op *op = sim_heap_alloc(run, sizeof(*op));

	REQUIRE(run, run->op_count < MAX_OPS, "too many operations");
	pending_init(&op->base, host, core, run->op_count);
	run->ops[run->op_count++] = op;
	op->type = type;
	op->to = to;
	op->address = address;
	op->one_path = type == OP_PING;
	op->epoch = host->epoch;
	op->crashes_before = to->crashes - !to->alive;
	op->sure = to == host || !is_dial_only(to) || has_connection(host, address, type);
	op->unreachable = !op->sure;
	op->request = (struct ulnet_op){.size = sizeof(op->request),
					.peer = rail_nid(address),
					.header_data = op->base.id,
					.fn = on_event,
					.arg = op};
	op->seen_as = names_of(host, address);
	/* The core need not exist, use the net or be attached. Beyond a router it picks the source.
	 */
	if (chance(run, 30) && !is_routed(host, address))
		op->request.peer_core = between(run, 1, MAX_CORES + 1);
	/* 0@lo has its own, long default deadline, so set the net's explicitly. */
	if (to == host)
		op->request.timeout_ms = host->transaction_ms;
	if (to == host && chance(run, 70))
		op->seen_as.nids[0] = op->request.peer = (struct ulnet_nid){.type = ULNET_NET_LO};
	else if (chance(run, 10))
		choose_source(op);
	return op;
}

static bool
is_fair_refusal(const struct op *op, int rc)
{
	const struct host *host = op->base.host;

	if (rc == -ESHUTDOWN)
		return host->node->execs[op->base.core].state == SIM_STOPPING;
	if (rc == -EHOSTUNREACH)
		return !(host->net_cores >> op->base.core & 1) ||
		       (!host->run->undisturbed && host->run->kind != KIND_PLAIN) ||
		       (op->one_path && host->run->troubles != 0);
	return rc == -EAGAIN;
}

static bool
submit(struct op *op)
{
	static int (*const calls[])(struct ulnet_core *, const struct ulnet_op *,
				    ulnet_handle_t *) = {ulnet_put, ulnet_get, ulnet_ping};
	struct pending *base = &op->base;
	struct run *run = base->host->run;
	struct ulnet_op request = op->request;
	int rc;

	request.buf = base->buffer.buf;
	run->in_call = true;
	rc = calls[op->type](base->host->node->cores[base->core], &request, &base->handle);
	run->in_call = false;
	SIM_TRACE(run->world,
		  "#%u: %s from %u.%u to #%u on node %u, rail %u%s, flags %u, %u bytes in %u "
		  "pieces at %p, "
		  "offset %u, timeout %u%s%s: %d",
		  base->id, type_names[op->type], base->host->node->number, base->core,
		  op->target != NULL ? op->target->base.id : 0, op->to->node->number,
		  op->address->index, op->one_path ? " only" : "", request.flags, op->length,
		  base->buffer.span_count, (void *)base->buffer.extents[0].addr, request.offset,
		  request.timeout_ms, op->misses ? ", to miss" : "",
		  op->bad_field != 0 ? ", with bad tuples" : "", rc);
	if (rc != 0) {
		REQUIRE(run, is_fair_refusal(op, rc), "#%u is refused with %d", base->id, rc);
		run->tally->refused++;
		base->handle = 0;
		buffer_release(&base->buffer, base->core);
		return false;
	}
	run->tally->operations++;
	pending_begin(base, &run->open_ops,
		      request.timeout_ms != 0 ? request.timeout_ms : base->host->transaction_ms);
	return true;
}

struct op *
op_ping(struct host *host, unsigned core, struct host *to)
{
	struct op *op = create(host, core, OP_PING, any_address(host, to));

	return submit(op) ? op : NULL;
}

static uint32_t
room_in(const struct target *target)
{
	uint32_t left = target->size - target->cursor, most = target->exposure.max_size;

	if (has(target, ULNET_EXPOSE_LEND))
		return ULNET_MAX_LENT;
	return most != 0 ? UL_MIN(most, left) : left;
}

static bool
is_used_up(const struct target *target)
{
	const struct ulnet_exposure *exposure = &target->exposure;

	if (exposure->threshold != 0 && target->claimed >= exposure->threshold)
		return true;
	return !has(target, ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND) &&
	       target->size - target->cursor < UL_MAX(exposure->max_size, 1U);
}

static void
choose_length(struct op *op, bool plainly)
{
	struct run *run = op->base.host->run;
	const struct target *target = op->target;
	uint32_t room = room_in(target), block = UL_MAX(target->pi.block_size, 1U);
	uint32_t length = workload_size(run);

	if (!plainly && chance(run, 8))
		length = room + between(run, 1, 5000) + block - 1;
	else if (length > room || chance(run, 15))
		length = room;
	if (target->share != 0 && length > target->share)
		length = below(run, target->share);
	if (target->fills_share)
		length = UL_MIN(target->share, room);
	if (length < block && chance(run, 90))
		length = UL_MIN(block, room);
	length = UL_MIN(length, from_wire(&target->pi, ULNET_MAX_PAYLOAD));
	op->length = length - length % block;
	op->expected = UL_MIN(op->length, room);
	/* With local offsets a request may overtake earlier ones, and find more room. */
	if (!has(target, ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND))
		room = target->exposure.max_size != 0 ? target->exposure.max_size : target->size;
	op->fits =
		has(target, ULNET_EXPOSE_TRUNCATE) ||
		(op->length <= room && has(target, ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND));
	op->misses = op->length > room && !has(target, ULNET_EXPOSE_TRUNCATE);
}

/* Vary the request in ways that may keep it from succeeding. */
static void
add_errors(struct op *op)
{
	struct run *run = op->base.host->run;
	const struct target *target = op->target;

	if (chance(run, 3)) {
		op->request.match_bits ^= UINT64_C(1) << 63;
		op->misses = true;
	}
	if (target->pi.block_size != 0 && chance(run, 15))
		op->bad_field = ONE_OF(run, ULNET_PI_GUARD, ULNET_PI_APP_TAG, ULNET_PI_REF_TAG);
	if (!run->patient && chance(run, 8)) {
		op->request.timeout_ms = ONE_OF(run, 1, 1, 5, 20, 200);
		op->sure = false;
		op->short_deadline = true;
	}
}

static void
choose_buffer(struct op *op)
{
	const struct target *target = op->target;
	struct ulnet_pi pi = target->pi;

	if (pi.block_size != 0) {
		pi.ref_tag += target->cursor / pi.block_size;
		if (op->bad_field == ULNET_PI_APP_TAG)
			pi.app_tag++;
		if (op->bad_field == ULNET_PI_REF_TAG)
			pi.ref_tag++;
	}
	buffer_create(&op->base.buffer, op->base.host, op->base.core, op->length, &pi,
		      pattern(op->base.id));
	/* A wrong guard needs a source with a metadata list, and is found before sending. */
	if (op->bad_field == ULNET_PI_GUARD && op->type == OP_PUT && op->base.buffer.tuples != NULL)
		op->base.buffer.tuples[0] ^= 1;
	else if (op->bad_field == ULNET_PI_GUARD)
		op->bad_field = 0;
}

/* Update what the target is expected to do, now that ulnet has accepted @op. */
static void
claim(struct op *op)
{
	struct target *target = op->target;
	bool in_turn = !has(target, ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND);

	target->aimed[target->aimed_count++] = op;
	target->uncertain |=
		!op->misses && (target->base.cancelled || target->state == TARGET_ENDED);
	/* Which request overflows the buffer depends on the order of arrival. */
	if (in_turn && target->exposure.max_size == 0 && op->length > op->expected)
		target->uncertain = true;
	if (op->misses)
		return;
	/* Which request finds the buffer used up also depends on that order. */
	target->uncertain |= is_used_up(target);
	target->claimed++;
	if (!has(target, ULNET_EXPOSE_LEND))
		target->cursor += op->expected;
	target->uncertain |= in_turn && target->aimed_count > 1 &&
			     target->size - target->cursor < UL_MAX(target->exposure.max_size, 1U);
}

static enum op_type
choose_type(struct run *run, const struct target *target, bool plainly)
{
	if (target->state == TARGET_PLANNED)
		return OP_PUT;
	if ((has(target, ULNET_EXPOSE_PUT) && has(target, ULNET_EXPOSE_GET)) ||
	    (!plainly && chance(run, 3)))
		return chance(run, 50) ? OP_PUT : OP_GET;
	return has(target, ULNET_EXPOSE_PUT) ? OP_PUT : OP_GET;
}

static bool
is_barred(const struct target *target, const struct host *host, enum op_type type)
{
	struct names names;

	if (!has(target, type == OP_PUT ? ULNET_EXPOSE_PUT : ULNET_EXPOSE_GET))
		return true;
	if (target->only == NULL)
		return false;
	/* Compare the NIDs, since a node that only dials has another after each start. */
	names = names_of(host, target->address);
	return !names_include(&names, &target->exposure.peer);
}

/* Whether the target is still certain to serve every request if one more is sent. */
static bool
fits_plainly(const struct target *target, const struct host *host, enum op_type type)
{
	return !is_barred(target, host, type) && !is_used_up(target) &&
	       target->state != TARGET_ENDED &&
	       (has(target, ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND) ||
		target->aimed_count == 0);
}

static struct rail *
address_of(const struct target *target, const struct host *from)
{
	bool outdated = (target->probe && target->state == TARGET_ENDED) ||
			(target->address != NULL && from == target->base.host &&
			 rail_ni(target->address) == NULL);

	return target->address != NULL && !outdated ? target->address
						    : any_address(from, target->base.host);
}

/* Start a PUT or a GET at @target, or return NULL. With @plainly, only one that should succeed. */
struct op *
op_aim(struct host *host, unsigned core, struct target *target, bool plainly)
{
	struct run *run = host->run;
	enum op_type type = choose_type(run, target, plainly);
	struct op *op;

	if (target->aimed_count == MAX_AIMED || target->sibling != NULL ||
	    (plainly && !fits_plainly(target, host, type)) ||
	    ((is_used_up(target) || is_barred(target, host, type)) && chance(run, 85)))
		return NULL;
	op = create(host, core, type, address_of(target, host));
	op->target = target;
	if (target->op_timeout_ms != 0)
		op->request.timeout_ms = target->op_timeout_ms;
	op->request.portal = target->exposure.portal;
	op->request.match_bits =
		target->exposure.match_bits | (op->base.id & target->exposure.ignore_bits);
	op->request.offset = has(target, ULNET_EXPOSE_REMOTE_OFFSET)
				     ? to_wire(&target->pi, target->cursor)
				     : below(run, 100);
	choose_length(op, plainly);
	op->misses |= is_barred(target, host, type) ||
		      (target->state == TARGET_ENDED && !target->has_siblings);
	if (!plainly)
		add_errors(op);
	if (type == OP_PUT && (target->probe || chance(run, 60)) &&
	    !(plainly && has(target, ULNET_EXPOSE_NO_ACK)))
		op->request.flags = ULNET_PUT_ACK;
	if (type == OP_GET && op->expected == op->length && chance(run, 50))
		op->request.flags = ULNET_GET_FILLS;
	if (op->bad_field != 0 || (op->misses && (type == OP_GET || wants_ack(op))) ||
	    (wants_ack(op) && has(target, ULNET_EXPOSE_NO_ACK)))
		op->sure = false;
	choose_buffer(op);
	if (!submit(op))
		return NULL;
	claim(op);
	return op;
}

void
op_cancel(struct op *op)
{
	op->sure &= op->done;
	pending_cancel(&op->base);
}
