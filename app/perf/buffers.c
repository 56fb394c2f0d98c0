/* SPDX-License-Identifier: BSD-3-Clause */
/* Laying out the buffers of one flow, in ulnet's memory or in the program's own. */
#include "buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/program.h"
#include "protocol.h"

#define GUARD_SIZE 20U /* not a power of two, so that pieces are misaligned */
#define PAGE 4096U

/* Piece lengths differ by a byte at most. */
static uint32_t
piece_start(const struct buffer *buffer, uint32_t piece)
{
	return (uint32_t)((uint64_t)buffer->buf.length * piece / buffer->piece_count);
}

/* The bytes that the pieces before @end take with their guards. */
static size_t
span(const struct buffer *buffer, uint32_t end)
{
	return piece_start(buffer, end) + end * (buffer->guard_before + buffer->guard_after);
}

static void
place(struct buffer *buffer, char *memory)
{
	memset(memory, GUARD_BYTE, span(buffer, buffer->piece_count));
	for (uint32_t i = 0; i < buffer->piece_count; i++)
		buffer->pieces[i] = (struct iovec){
			.iov_base = memory + span(buffer, i) + buffer->guard_before,
			.iov_len = piece_start(buffer, i + 1) - piece_start(buffer, i),
		};
	if (buffer->piece_count == 1) {
		buffer->buf.addr = memory;
	} else {
		buffer->buf.iov = buffer->pieces;
		buffer->buf.iov_count = buffer->piece_count;
	}
}

static struct buffer
shape(const struct workload *work)
{
	struct buffer buffer = {
		.buf.length = can_walk(work) ? MAX(work->size, work->working_set) : work->size,
		/* A volume adds its own protection information. */
		.buf.pi = work->pi && work->test != TEST_VOLUME ? &protocol_pi : NULL,
		.piece_count = MAX(MIN(work->frags, work->size), 1),
	};

	if (buffer.piece_count > 1)
		buffer.guard_before = buffer.guard_after = GUARD_SIZE;
	else if (work->verify)
		buffer.guard_after = GUARD_SIZE;
	return buffer;
}

struct ulnet_engine *
engine_of(const struct ulnet_core *core)
{
	struct ulnet_core_info info = {.size = sizeof(info)};

	ulnet_core_get_info(core, &info);
	return info.engine;
}

static int
allocate(struct buffers *set, enum memory kind, size_t size)
{
	struct ulnet_region_opts opts = {.size = sizeof(opts), .length = size};
	struct ulnet_engine *engine = engine_of(set->core);

	if (kind == MEMORY_POOL)
		return ulnet_mem_alloc(engine, size, ULNET_NODE_ANY, &set->heap_memory);
	opts.addr = set->user_memory = aligned_alloc(PAGE, size);
	if (opts.addr == NULL)
		return -ENOMEM;
	return kind == MEMORY_USER ? ulnet_region_register(engine, &opts, &set->region) : 0;
}

int
buffers_create(struct buffers *set, struct ulnet_core *core, const struct workload *work)
{
	struct buffer model = shape(work);
	size_t stride = roundup(MAX(span(&model, model.piece_count), 1), PAGE);
	uint32_t count = buffer_count(work);
	char *memory;
	int rc;

	*set = (struct buffers){
		.core = core,
		.at = calloc(count, sizeof(*set->at)),
		.pieces = calloc((size_t)count * model.piece_count, sizeof(*set->pieces)),
	};
	if (set->at == NULL || set->pieces == NULL)
		return -ENOMEM;
	rc = allocate(set, work->memory, stride * count);
	if (rc != 0)
		return rc;
	memory = work->memory == MEMORY_POOL ? set->heap_memory : set->user_memory;
	set->count = count;
	for (uint32_t i = 0; i < count; i++) {
		set->at[i] = model;
		set->at[i].pieces = set->pieces + (size_t)i * model.piece_count;
		place(&set->at[i], memory + i * stride);
	}
	return 0;
}

/* Retry for a while: a memory key can outlast its transfer's final event by a few polls. */
static bool
unregister(struct buffers *set)
{
	uint64_t deadline = app_now_ns() + APP_SECOND;
	int rc;

	while ((rc = ulnet_region_unregister(engine_of(set->core), set->region)) == -EBUSY &&
	       app_now_ns() < deadline)
		ulnet_poll(set->core);
	return rc == 0;
}

void
buffers_destroy(struct buffers *set)
{
	if (set->heap_memory != NULL)
		ulnet_mem_free(engine_of(set->core), set->heap_memory);
	/* Memory that stays registered must stay mapped. */
	if (set->region == NULL || unregister(set))
		free(set->user_memory);
	free(set->pieces);
	free(set->at);
	*set = (struct buffers){0};
}
