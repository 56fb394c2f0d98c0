/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting operations, recording their events, and guarded buffers. */
#include "rig/kind.h"
#include "util/base.h"

#define GAP 40U /* guard bytes before, between and after the pieces */
#define GUARD 0xc7
#define PATTERNS 65521U /* offsets into the noise, from which buffers take their data */
#define GROW_TRIES 100

/* The second is for unregistered buffers. */
static _Alignas(4096) uint8_t arenas[2][ARENA_SIZE];
static size_t arena_used[2];
static struct op *guarded;
static unsigned guarded_count;

static const uint8_t *
noise(void)
{
	static uint8_t bytes[MIB + 2 * PATTERNS];
	static bool filled;

	if (!filled)
		fill(bytes, sizeof(bytes), 1);
	filled = true;
	return bytes;
}

const uint8_t *
some_bytes(void)
{
	return noise() + PATTERNS;
}

void *
ops_arena(void)
{
	return arenas[0];
}

void
ops_begin(void)
{
	arena_used[0] = arena_used[1] = 0;
	guarded = NULL;
	guarded_count = 0;
}

void
ops_end(void)
{
	for (const struct op *op = guarded; op != NULL; op = op->next)
		CHECK(op->ended && all_are(op->cell, op->cell_size, GUARD));
}

const uint8_t *
contents(struct op *op)
{
	uint8_t *at;

	if (op->ended)
		return op->copy;
	if (op->copy == NULL)
		op->copy = rig_memory(op->args.length, 0);
	at = op->copy;
	for (unsigned i = 0; i < op->iov_count; i++)
		at = mempcpy(at, op->iov[i].iov_base, op->iov[i].iov_len);
	return op->copy;
}

bool
received(struct op *op, const uint8_t *data, uint32_t length)
{
	const uint8_t *now = contents(op);

	return (length == 0 || memcmp(now, data, length) == 0) &&
	       memcmp(now + length, op->original + length, op->args.length - length) == 0;
}

static void
record_final(struct op *op, const struct ulnet_event *event)
{
	if (op->cell != NULL)
		contents(op);
	for (unsigned i = 0; i < op->iov_count; i++)
		memset(op->iov[i].iov_base, GUARD, op->iov[i].iov_len);
	op->finals++;
	op->ended = true;
	op->final = *event;
	op->status = event->status;
	op->length = event->length;
	op->took_ms = op->started != 0 ? ms_since(op->began) : 0;
}

void
op_record(const struct ulnet_event *event, void *arg)
{
	struct op *op = arg;
	bool exclusive = op->started != 0 && op->args.into == NULL;

	if (exclusive)
		CHECK(!op->ended && event->handle == op->handle && event->core == op->core);
	if (op->count < OP_HISTORY)
		op->events[op->count] = *event;
	op->count++;
	op->failures += event->status != 0;
	if (event->data != NULL) {
		if (op->lent == NULL)
			op->lent = rig_memory(ULNET_MAX_LENT, 0);
		memcpy(op->lent, event->data, event->length);
	}
	if (event->ping != NULL) {
		op->ping = *event->ping;
		for (unsigned i = 0; i < UL_MIN(op->ping.count, UL_COUNT(op->ping_entries)); i++)
			op->ping_entries[i] = op->ping.entries[i];
	}
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET) {
		op->requests++;
		op->failed_requests += event->status != 0;
		op->latest = *event;
		op->header_sum += event->header_data;
	} else {
		record_final(op, event);
	}
	if (exclusive && rig_kind->check_event != NULL)
		rig_kind->check_event(op);
}

struct op *
op_new(void)
{
	return rig_memory(sizeof(struct op), 0);
}

static struct ulnet_buf
make_guarded(struct op *op)
{
	const struct op_args *args = &op->args;
	struct ulnet_buf buf = {.length = args->length, .pi = args->pi};
	size_t *used = &arena_used[args->unregistered];
	uint32_t done = 0;

	op->original = noise() + ++guarded_count * 13 % PATTERNS;
	op->iov_count = UL_MAX(args->pieces, 1U);
	op->iov = rig_memory(op->iov_count * sizeof(*op->iov), 0);
	op->cell = arenas[args->unregistered] + *used;
	op->cell_size = args->length + (op->iov_count + 1) * GAP;
	op->next = guarded;
	guarded = op;
	*used += op->cell_size;
	CHECK(*used <= ARENA_SIZE && args->length <= MIB);
	memset(op->cell, GUARD, op->cell_size);
	for (unsigned i = 0; i < op->iov_count; i++) {
		uint32_t part = (args->length - done) / (op->iov_count - i);

		op->iov[i] = (struct iovec){op->cell + done + (i + 1) * GAP, part};
		memcpy(op->iov[i].iov_base, op->original + done, part);
		done += part;
	}
	if (args->pieces == 0) {
		buf.addr = op->iov[0].iov_base;
	} else {
		buf.iov = op->iov;
		buf.iov_count = op->iov_count;
	}
	return buf;
}

/* Returns the record, whose arguments then have their defaults and their buffer. */
static struct op *
prepare(struct ulnet_core *const *cores, struct op_args args)
{
	struct op *op = args.into != NULL ? args.into : op_new();
	bool has_buf = args.buf.addr != NULL || args.buf.iov != NULL || args.buf.length != 0;

	op->args = args;
	op->args.portal = args.portal != 0 ? args.portal : PORTAL;
	op->core = cores[args.core];
	op->started++;
	op->began = rig_now();
	if (!has_buf && args.into == NULL)
		op->args.buf = make_guarded(op);
	else
		CHECK(args.length == 0 && op->cell_size <= 2 * GAP);
	return op;
}

struct op *
op_start(op_call *call, struct ulnet_core *const *cores, struct ulnet_nid to, struct op_args args)
{
	struct op *op = prepare(cores, args);
	const struct ulnet_op request = {
		.size = sizeof(request),
		.flags = args.flags,
		.peer = args.peer.type != 0 ? args.peer : to,
		.source = args.source,
		.match_bits = args.match_bits,
		.header_data = args.header_data,
		.portal = op->args.portal,
		.offset = args.offset,
		.buf = op->args.buf,
		.fn = op_record,
		.arg = op,
		.timeout_ms = args.timeout_ms,
		.peer_core = args.peer_core,
	};
	struct rig_wait wait = rig_wait_begin(rig_kind->simulated ? 1000 : 0, true);
	int rc;

	for (unsigned tries = 0; (rc = call(op->core, &request, &op->handle)) == -EAGAIN; tries++) {
		if (rig_kind->grow_pools == NULL ? !rig_wait_step(&wait) : tries == GROW_TRIES)
			break;
		if (rig_kind->grow_pools != NULL)
			rig_kind->grow_pools(op->core);
	}
	CHECK_EQ(rc, 0);
	op->began = rig_now();
	return op;
}

struct op *
op_expose(struct ulnet_core *const *cores, struct op_args args)
{
	struct op *op = prepare(cores, args);
	const struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = args.flags,
		.peer = args.peer,
		.match_bits = args.match_bits,
		.ignore_bits = args.ignore_bits,
		.portal = op->args.portal,
		.peer_pid = args.peer_pid,
		.threshold = args.threshold,
		.max_size = args.max_size,
		.buf = op->args.buf,
		.fn = op_record,
		.arg = op,
		.timeout_ms = args.timeout_ms,
	};

	CHECK_EQ(ulnet_expose(op->core, &exposure, &op->handle), 0);
	return op;
}

void
cancel(const struct op *op)
{
	CHECK_EQ(ulnet_cancel(op->core, op->handle), 0);
}

int
outcome(const struct op *op)
{
	WAIT_FOR(op->ended);
	CHECK_EQ(op->finals, 1);
	return op->status;
}
