/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine that the o2ib fuzzers face, and the promises it is held to. */
#include "victim.h"

#include <limits.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"

#define MAX_LOANS 24
#define CELL 16384U /* a buffer with its guards */
#define MARGIN 1024U
#define GAP 64U /* between the two pieces of a scattered one */
#define GUARD 0xc7
#define CONTENT 0x11
#define DEADLINE_MS 1500U
#define BRIEF_MS 30U

struct loan {
	struct ulnet_core *core;
	ulnet_handle_t handle;
	uint8_t *cell;
	struct iovec pieces[2];
	uint32_t length;
	uint64_t deadline; /* 0 for none */
	bool writable, ended;
};

struct victim victim;

static struct loan loans[MAX_LOANS];
static unsigned loan_count;
/* The first half is a region. */
static _Alignas(4096) uint8_t arena[2][MAX_LOANS][CELL];
static FILE *seed_file;

void
victim_fail(const char *what)
{
	fprintf(stderr, "failed: %s\n", what);
	abort();
}

static const char *const *
settings_for(unsigned flags)
{
	static const char *settings[12];
	size_t count = 0;

	settings[count++] = "timeout=1";
	settings[count++] = "lazy_timeout=0.5";
	settings[count++] = "ntx=16";
	settings[count++] = "fmr_pool_size=8";
	settings[count++] = "max_conns_per_peer=4";
	if (flags & VICTIM_CKSUM)
		settings[count++] = "cksum=1";
	if (flags & VICTIM_GLOBAL_KEYS)
		settings[count++] = "registration=global";
	if (flags & VICTIM_SHALLOW) {
		settings[count++] = "peer_credits=4";
		settings[count++] = "lazy_limit=2";
	}
	settings[count] = NULL;
	return settings;
}

void
victim_start(unsigned flags)
{
	struct ulnet_region_opts opts = {
		.size = sizeof(opts), .addr = arena[0], .length = sizeof(arena[0])};
	struct ulnet_region *region;
	static struct sim_caps caps;

	caps = sim_default_caps;
	if (flags & VICTIM_NO_WINDOWS) {
		caps.dev.windows = false;
		caps.dev.max_indirect = 0;
	}
	loan_count = 0;
	victim.flags = flags;
	victim.world = sim_world_create(1);
	victim.world->trust_addresses = true;
	victim.world->on_failure = victim_fail;
	victim.node = sim_node_add(victim.world, &(struct sim_node_config){
							 .cores = flags & VICTIM_TWO_CORES ? 2 : 1,
							 .caps = &caps,
							 .settings = settings_for(flags),
							 .max_exposed = 32,
						 });
	victim.raw = sim_raw_add(victim.world);
	victim.incarnation = victim.node->engine->runtime.env.incarnation;
	REQUIRE(ulnet_region_register(victim.node->engine, &opts, &region) == 0);
	REQUIRE(ulnet_portal_set_lazy(victim.node->engine, VICTIM_LAZY_PORTAL, true) == 0);
}

static bool
is_all(const uint8_t *at, size_t length, uint8_t value)
{
	return length == 0 || (at[0] == value && memcmp(at, at + 1, length - 1) == 0);
}

/* Check the buffer and turn all of it into guard, which nothing may read either. */
static void
reclaim(struct loan *loan)
{
	unsigned excused = victim.flags & VICTIM_GLOBAL_KEYS ? SIM_REACH_MR : 0;

	/* A key that never left the node may outlast the event by a trip to the control lane. */
	REQUIRE((sim_reach_told(victim.node->hca, loan->cell, CELL) & ~excused) == 0);
	for (size_t i = 0; i < UL_COUNT(loan->pieces); i++) {
		const struct iovec *piece = &loan->pieces[i];

		REQUIRE(loan->writable || is_all(piece->iov_base, piece->iov_len, CONTENT));
		memset(piece->iov_base, GUARD, piece->iov_len);
	}
	ASAN_POISON_MEMORY_REGION(loan->cell, CELL);
	loan->ended = true;
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	static uint8_t copy[ULNET_MAX_LENT];
	struct loan *loan = arg;

	REQUIRE(!loan->ended && event->handle == loan->handle && event->core == loan->core);
	REQUIRE(event->status <= 0 && event->status > -256 && event->length <= loan->length);
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET) {
		REQUIRE(event->offset <= loan->length - event->length);
		REQUIRE(event->length <= event->requested);
		if (event->data != NULL)
			memcpy(copy, event->data, event->length);
		return;
	}
	if (event->ping != NULL)
		REQUIRE(32 + 16 * event->ping->count <= event->length);
	REQUIRE(loan->deadline == 0 || victim.world->now <= loan->deadline + 1000 * UL_MS);
	reclaim(loan);
}

static struct loan *
prepare(uint32_t length, unsigned flags, struct ulnet_buf *buf)
{
	struct loan *loan = &loans[loan_count];
	uint32_t first = flags & LOAN_SCATTERED ? length / 2 : length;
	uint8_t *cell = arena[!!(flags & LOAN_UNREGISTERED)][loan_count++];

	*loan = (struct loan){
		.core = victim.node->cores[(flags & LOAN_SECOND_CORE) % victim.node->config.cores],
		.cell = cell,
		.pieces = {{cell + MARGIN, first}, {cell + MARGIN + first + GAP, length - first}},
		.length = length,
	};
	memset(cell, GUARD, CELL);
	ASAN_POISON_MEMORY_REGION(cell, CELL);
	for (size_t i = 0; i < UL_COUNT(loan->pieces); i++) {
		ASAN_UNPOISON_MEMORY_REGION(loan->pieces[i].iov_base, loan->pieces[i].iov_len);
		memset(loan->pieces[i].iov_base, CONTENT, loan->pieces[i].iov_len);
	}
	if (flags & LOAN_SCATTERED)
		*buf = (struct ulnet_buf){.iov = loan->pieces, .iov_count = 2, .length = length};
	else
		*buf = (struct ulnet_buf){.addr = cell + MARGIN, .length = length};
	return loan;
}

void
victim_operate(enum ulnet_event_type type, uint32_t length, unsigned loan_flags)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = victim.raw->node->nid,
		.portal = 1,
		.fn = on_event,
		.timeout_ms = loan_flags & LOAN_BRIEF ? BRIEF_MS : DEADLINE_MS,
	};
	bool optional = loan_flags & LOAN_ACK_OR_FILLS;
	struct loan *loan;
	int rc;

	if (loan_count == MAX_LOANS)
		return;
	op.arg = loan = prepare(length % (VICTIM_MAX_LENGTH + 1), loan_flags, &op.buf);
	loan->deadline = victim.world->now + op.timeout_ms * UL_MS;
	loan->writable = type == ULNET_EVENT_GET_DONE;
	if (type == ULNET_EVENT_PUT_DONE) {
		op.flags = optional ? ULNET_PUT_ACK : 0;
		rc = ulnet_put(loan->core, &op, &loan->handle);
	} else if (type == ULNET_EVENT_GET_DONE) {
		op.flags = optional ? ULNET_GET_FILLS : 0;
		rc = ulnet_get(loan->core, &op, &loan->handle);
	} else {
		loan->length = 3960;
		rc = ulnet_ping(loan->core, &op, &loan->handle);
	}
	if (rc != 0)
		reclaim(loan);
}

void
victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned loan_flags)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = expose_flags % (2 * ULNET_EXPOSE_LEND),
		.portal = portal,
		.threshold = expose_flags & ULNET_EXPOSE_AUTO_UNLINK ? 2 : 0,
		.fn = on_event,
		.timeout_ms = loan_flags & LOAN_BRIEF ? BRIEF_MS : 0,
	};
	struct loan *loan;

	if (loan_count == MAX_LOANS)
		return;
	exposure.arg = loan = prepare(length % (VICTIM_MAX_LENGTH + 1), loan_flags, &exposure.buf);
	loan->writable = expose_flags & ULNET_EXPOSE_PUT;
	if (exposure.timeout_ms != 0)
		loan->deadline = victim.world->now + exposure.timeout_ms * UL_MS;
	if (expose_flags & ULNET_EXPOSE_LEND) {
		exposure.buf = (struct ulnet_buf){0};
		loan->length = ULNET_MAX_LENT;
	}
	if (ulnet_expose(loan->core, &exposure, &loan->handle) != 0)
		reclaim(loan);
}

void
victim_cancel(unsigned pick)
{
	struct loan *loan = &loans[pick % MAX_LOANS];

	if (pick % MAX_LOANS >= loan_count)
		return;
	REQUIRE(ulnet_cancel(loan->core, loan->handle) == (loan->ended ? -ENOENT : 0));
	if (loan->deadline == 0 || loan->deadline > victim.world->now)
		loan->deadline = victim.world->now;
}

static bool
deadlines_are_met(void *arg)
{
	(void)arg;
	for (unsigned i = 0; i < loan_count; i++)
		if (!loans[i].ended && loans[i].deadline != 0)
			return false;
	return true;
}

void
victim_finish(bool patient)
{
	uint64_t began;

	if (patient)
		REQUIRE(sim_run_until(victim.world, deadlines_are_met, NULL, DEADLINE_MS + 1000));
	began = victim.world->now;
	sim_node_stop(victim.node);
	REQUIRE(victim.world->now - began <= 2000 * UL_MS);
	sim_world_destroy(victim.world);
	for (unsigned i = 0; i < loan_count; i++) {
		ASAN_UNPOISON_MEMORY_REGION(loans[i].cell, CELL);
		REQUIRE(loans[i].ended);
		/* A global key lets the peer write anywhere in the region. */
		REQUIRE(victim.flags & VICTIM_GLOBAL_KEYS || is_all(loans[i].cell, CELL, GUARD));
	}
}

struct o2ib_connparams
victim_connparams(enum o2ib_type type, uint16_t depth, uint16_t features)
{
	return (struct o2ib_connparams){
		.head.type = (uint8_t)type,
		.head.src_nid = victim.raw->node->hca->nid,
		.head.src_incarnation = PEER_INCARNATION,
		.head.dst_nid = victim.node->hca->nid,
		.head.dst_incarnation = victim.incarnation,
		.depth = depth,
		.max_frags = 256,
		.features = features,
		.ext_depth = depth,
		.timeout_ms = 1000,
	};
}

void
fuzz_take(const uint8_t **data, size_t *size, void *to, size_t length)
{
	size_t some = UL_MIN(length, *size);

	memset(to, 0, length);
	ul_copy(to, *data, some);
	*data += some;
	*size -= some;
}

void
fuzz_seed_begin(void)
{
	static unsigned count;
	char path[PATH_MAX];

	REQUIRE(seed_file == NULL || fclose(seed_file) == 0);
	snprintf(path, sizeof(path), "%s/seed-%u", getenv("FUZZ_SEEDS"), count++);
	seed_file = fopen(path, "wb");
	REQUIRE(seed_file != NULL);
}

void
fuzz_seed_add(const void *data, size_t length)
{
	REQUIRE(fwrite(data, 1, length, seed_file) == length);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	if (getenv("FUZZ_SEEDS") != NULL) {
		fuzz_make_seeds();
		REQUIRE(fclose(seed_file) == 0);
	}
	return 0;
}
