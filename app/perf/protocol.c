/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol between ulnet-perf's client and server. */
#include "protocol.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/program.h"

_Static_assert(sizeof(struct request) == 32, "wire layout");

const char *const test_names[] = {"lat", "put", "get", "request", "volume", NULL};
const char *const memory_names[] = {"pool", "user", "unregistered", NULL};
const char *const idle_names[] = {"sleep", "yield", "poll", NULL};

const struct ulnet_pi protocol_pi = {
	.size = sizeof(protocol_pi),
	.block_size = PI_BLOCK,
	.ref_tag = 1,
	.app_tag = 1,
};

const char *
volume_name(uint64_t id, char name[VOLUME_NAME_SIZE])
{
	snprintf(name, VOLUME_NAME_SIZE, "perf-%" PRIx64, id);
	return name;
}

uint32_t
flags_of(const struct workload *work)
{
	return (work->verify ? FLAG_VERIFY : 0U) | (work->pi ? FLAG_PI : 0U) |
	       (work->bidir ? FLAG_BIDIR : 0U);
}

struct request
request_encode(const struct workload *work)
{
	return (struct request){
		.test = htole32(work->test),
		.size = htole32(work->size),
		.depth = htole32(work->depth),
		.frags = htole32(work->frags),
		.flags = htole32(flags_of(work)),
		.memory = htole32(work->memory),
		.idle = htole32(work->idle),
		.working_set = htole32(work->working_set),
	};
}

bool
request_decode(const void *data, size_t size, struct workload *work)
{
	struct request request;
	uint32_t flags;

	if (size != sizeof(request))
		return false;
	memcpy(&request, data, sizeof(request));
	flags = le32toh(request.flags);
	if (le32toh(request.test) >= TEST_COUNT || flags > FLAG_ALL ||
	    le32toh(request.memory) >= MEMORY_COUNT || le32toh(request.idle) >= IDLE_COUNT)
		return false;
	*work = (struct workload){
		.test = (enum test)le32toh(request.test),
		.size = le32toh(request.size),
		.depth = le32toh(request.depth),
		.frags = le32toh(request.frags),
		.working_set = le32toh(request.working_set),
		.memory = (enum memory)le32toh(request.memory),
		.idle = (enum idle)le32toh(request.idle),
		.verify = flags & FLAG_VERIFY,
		.pi = flags & FLAG_PI,
		.bidir = flags & FLAG_BIDIR,
	};
	if (work->pi && (work->size % PI_BLOCK != 0 || work->size > PI_MAX_SIZE))
		return false;
	if (work->test == TEST_VOLUME ? work->working_set == 0
				      : work->working_set != 0 && !can_walk(work))
		return false;
	if (work->working_set > MAX_WORKING_SET || (work->bidir && !can_go_both_ways(work)))
		return false;
	return work->size <= ULNET_MAX_PAYLOAD && work->depth >= 1 &&
	       work->depth <= (work->test == TEST_LAT ? 1 : MAX_DEPTH) && work->frags >= 1 &&
	       work->frags <= ULNET_MAX_PIECES;
}

struct ulnet_op
ctrl_op(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = *peer,
		.portal = PORTAL_CTRL,
		.match_bits = id,
		.fn = fn,
		.arg = arg,
	};
}

struct ulnet_op
data_op(const struct ulnet_nid *peer, uint64_t id, const struct workload *work,
	const struct ulnet_buf *buf, ulnet_event_fn *fn, void *arg)
{
	struct ulnet_op op = ctrl_op(peer, id, fn, arg);

	op.portal = PORTAL_DATA;
	op.flags = work->test == TEST_GET ? ULNET_GET_FILLS : 0;
	op.buf = *buf;
	op.buf.length = work->size;
	return op;
}

struct ulnet_exposure
ctrl_exposure(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_exposure){
		.size = sizeof(struct ulnet_exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.peer = *peer,
		.portal = PORTAL_CTRL,
		.match_bits = id,
		.fn = fn,
		.arg = arg,
	};
}

struct ulnet_exposure
data_exposure(const struct ulnet_nid *peer, uint64_t bits, uint32_t access,
	      const struct ulnet_buf *buf, ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_exposure){
		.size = sizeof(struct ulnet_exposure),
		.flags = access | ULNET_EXPOSE_REMOTE_OFFSET,
		.peer = *peer,
		.portal = PORTAL_DATA,
		.match_bits = bits,
		.buf = *buf,
		.fn = fn,
		.arg = arg,
	};
}

int
expose_waiting(struct ulnet_core *core, const struct ulnet_exposure *exposure,
	       ulnet_handle_t *handle)
{
	uint64_t deadline = app_now_ns() + APP_SECOND;
	int rc;

	while ((rc = ulnet_expose(core, exposure, handle)) == -EAGAIN && app_now_ns() < deadline)
		if (ulnet_poll(core) <= 0)
			app_sleep_us(50);
	return rc;
}
