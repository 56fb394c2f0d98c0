/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine under test in the o2ib fuzzers, and the checks on its buffers. */
#include "victim.h"

#include <limits.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "rig/data.h"

#define MAX_BUFFERS 24
#define SLOT_SIZE 16384U /* a buffer with its guards */
#define MARGIN 1024U
#define GAP 64U /* between the two pieces of a scattered buffer */
#define GUARD 0xc7
#define CONTENT 0x11
#define DEADLINE_MS 1500U
#define SHORT_DEADLINE_MS 30U

struct buffer {
	struct ulnet_core *core;
	ulnet_handle_t handle;
	uint8_t *slot;
	struct iovec pieces[2];
	uint32_t length;
	uint64_t deadline; /* 0 for none */
	bool writable, ended;
};

struct victim victim;

static struct buffer buffers[MAX_BUFFERS];
static unsigned buffer_count;
/* arena[0] is a registered region, and arena[1] is unregistered. */
static _Alignas(4096) uint8_t arena[2][MAX_BUFFERS][SLOT_SIZE];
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
	buffer_count = 0;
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

/* At a buffer's final event: check it, then fill and poison it to catch any later access. */
static void
reclaim(struct buffer *buffer)
{
	unsigned allowed = victim.flags & VICTIM_GLOBAL_KEYS ? SIM_REACH_MR : 0;

	/*
	 * Only keys sent to the peer count. The control thread may remove the others a little
	 * later.
	 */
	REQUIRE((sim_reach_told(victim.node->hca, buffer->slot, SLOT_SIZE) & ~allowed) == 0);
	for (size_t i = 0; i < UL_COUNT(buffer->pieces); i++) {
		const struct iovec *piece = &buffer->pieces[i];

		REQUIRE(buffer->writable || all_are(piece->iov_base, piece->iov_len, CONTENT));
		memset(piece->iov_base, GUARD, piece->iov_len);
	}
	ASAN_POISON_MEMORY_REGION(buffer->slot, SLOT_SIZE);
	buffer->ended = true;
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	static uint8_t copy[ULNET_MAX_LENT];
	struct buffer *buffer = arg;

	REQUIRE(!buffer->ended && event->handle == buffer->handle && event->core == buffer->core);
	REQUIRE(event->status <= 0 && event->status > -256 && event->length <= buffer->length);
	if (event->type == ULNET_EVENT_PUT || event->type == ULNET_EVENT_GET) {
		REQUIRE(event->offset <= buffer->length - event->length);
		REQUIRE(event->length <= event->requested);
		if (event->data != NULL)
			memcpy(copy, event->data, event->length);
		return;
	}
	if (event->ping != NULL)
		REQUIRE(32 + 16 * event->ping->count <= event->length);
	REQUIRE(buffer->deadline == 0 || victim.world->now <= buffer->deadline + 1000 * UL_MS);
	reclaim(buffer);
}

static struct buffer *
prepare(uint32_t length, unsigned flags, struct ulnet_buf *buf)
{
	struct buffer *buffer = &buffers[buffer_count];
	uint32_t first = flags & BUFFER_SCATTERED ? length / 2 : length;
	uint8_t *slot = arena[!!(flags & BUFFER_UNREGISTERED)][buffer_count++];

	*buffer = (struct buffer){
		.core = victim.node
				->cores[(flags & BUFFER_SECOND_CORE) % victim.node->config.cores],
		.slot = slot,
		.pieces = {{slot + MARGIN, first}, {slot + MARGIN + first + GAP, length - first}},
		.length = length,
	};
	memset(slot, GUARD, SLOT_SIZE);
	ASAN_POISON_MEMORY_REGION(slot, SLOT_SIZE);
	for (size_t i = 0; i < UL_COUNT(buffer->pieces); i++) {
		ASAN_UNPOISON_MEMORY_REGION(buffer->pieces[i].iov_base, buffer->pieces[i].iov_len);
		memset(buffer->pieces[i].iov_base, CONTENT, buffer->pieces[i].iov_len);
	}
	if (flags & BUFFER_SCATTERED)
		*buf = (struct ulnet_buf){.iov = buffer->pieces, .iov_count = 2, .length = length};
	else
		*buf = (struct ulnet_buf){.addr = slot + MARGIN, .length = length};
	return buffer;
}

void
victim_operate(enum ulnet_event_type type, uint32_t length, unsigned buffer_flags)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = victim.raw->node->nid,
		.portal = 1,
		.fn = on_event,
		.timeout_ms =
			buffer_flags & BUFFER_SHORT_DEADLINE ? SHORT_DEADLINE_MS : DEADLINE_MS,
	};
	bool optional = buffer_flags & BUFFER_ACK_OR_FILLS;
	struct buffer *buffer;
	int rc;

	if (buffer_count == MAX_BUFFERS)
		return;
	op.arg = buffer = prepare(length % (VICTIM_MAX_LENGTH + 1), buffer_flags, &op.buf);
	buffer->deadline = victim.world->now + op.timeout_ms * UL_MS;
	buffer->writable = type == ULNET_EVENT_GET_DONE;
	if (type == ULNET_EVENT_PUT_DONE) {
		op.flags = optional ? ULNET_PUT_ACK : 0;
		rc = ulnet_put(buffer->core, &op, &buffer->handle);
	} else if (type == ULNET_EVENT_GET_DONE) {
		op.flags = optional ? ULNET_GET_FILLS : 0;
		rc = ulnet_get(buffer->core, &op, &buffer->handle);
	} else {
		buffer->length = 3960;
		rc = ulnet_ping(buffer->core, &op, &buffer->handle);
	}
	if (rc != 0)
		reclaim(buffer);
}

void
victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned buffer_flags)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = expose_flags % (2 * ULNET_EXPOSE_LEND),
		.portal = portal,
		.threshold = expose_flags & ULNET_EXPOSE_AUTO_UNLINK ? 2 : 0,
		.fn = on_event,
		.timeout_ms = buffer_flags & BUFFER_SHORT_DEADLINE ? SHORT_DEADLINE_MS : 0,
	};
	struct buffer *buffer;

	if (buffer_count == MAX_BUFFERS)
		return;
	exposure.arg = buffer =
		prepare(length % (VICTIM_MAX_LENGTH + 1), buffer_flags, &exposure.buf);
	buffer->writable = expose_flags & ULNET_EXPOSE_PUT;
	if (exposure.timeout_ms != 0)
		buffer->deadline = victim.world->now + exposure.timeout_ms * UL_MS;
	if (expose_flags & ULNET_EXPOSE_LEND) {
		exposure.buf = (struct ulnet_buf){0};
		buffer->length = ULNET_MAX_LENT;
	}
	if (ulnet_expose(buffer->core, &exposure, &buffer->handle) != 0)
		reclaim(buffer);
}

void
victim_cancel(unsigned pick)
{
	struct buffer *buffer = &buffers[pick % MAX_BUFFERS];

	if (pick % MAX_BUFFERS >= buffer_count)
		return;
	REQUIRE(ulnet_cancel(buffer->core, buffer->handle) == (buffer->ended ? -ENOENT : 0));
	if (buffer->deadline == 0 || buffer->deadline > victim.world->now)
		buffer->deadline = victim.world->now;
}

static bool
deadlines_are_met(void *arg)
{
	(void)arg;
	for (unsigned i = 0; i < buffer_count; i++)
		if (!buffers[i].ended && buffers[i].deadline != 0)
			return false;
	return true;
}

void
victim_finish(bool await_deadlines)
{
	uint64_t began;

	if (await_deadlines)
		REQUIRE(sim_run_until(victim.world, deadlines_are_met, NULL, DEADLINE_MS + 1000));
	began = victim.world->now;
	sim_node_stop(victim.node);
	REQUIRE(victim.world->now - began <= 2000 * UL_MS);
	sim_world_destroy(victim.world);
	for (unsigned i = 0; i < buffer_count; i++) {
		ASAN_UNPOISON_MEMORY_REGION(buffers[i].slot, SLOT_SIZE);
		REQUIRE(buffers[i].ended);
		/* A global key lets the peer write anywhere in the region. */
		REQUIRE(victim.flags & VICTIM_GLOBAL_KEYS ||
			all_are(buffers[i].slot, SLOT_SIZE, GUARD));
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
