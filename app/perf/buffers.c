/* SPDX-License-Identifier: BSD-3-Clause */
/* Laying out the buffers of one flow, in pool memory or in the program's own. */
#include "buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/program.h"

#define GUARD_SIZE 20U /* not a power of two, so that pieces are misaligned */
#define PAGE 4096U
#define POOL_WAIT_NS (3 * APP_SECOND)

/* Piece lengths differ by a byte at most. */
static uint32_t
piece_start(const struct buffer *buffer, uint32_t piece)
{
	return (uint32_t)((uint64_t)buffer->buf.length * piece / buffer->piece_count);
}

/* The bytes that pieces [@first, @end) take with their guards. */
static size_t
span(const struct buffer *buffer, uint32_t first, uint32_t end)
{
	return piece_start(buffer, end) - piece_start(buffer, first) +
	       (end - first) * (buffer->guard_before + buffer->guard_after);
}

static void
place(struct buffer *buffer, uint32_t first, uint32_t end, char *memory)
{
	memset(memory, GUARD_BYTE, span(buffer, first, end));
	for (uint32_t i = first; i < end; i++)
		buffer->pieces[i] = (struct iovec){
			.iov_base = memory + span(buffer, first, i) + buffer->guard_before,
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
		.buf.length = MAX(work->size, work->working_set),
		.piece_count = MAX(MIN(work->frags, work->size), 1),
	};

	if (buffer.piece_count > 1)
		buffer.guard_before = buffer.guard_after = GUARD_SIZE;
	else if (work->verify)
		buffer.guard_after = MIN(GUARD_SIZE, ULNET_MAX_PAYLOAD - work->size);
	return buffer;
}

static int
pool_get(struct ulnet_core *core, size_t size, void **memory)
{
	uint64_t deadline = app_now_ns() + POOL_WAIT_NS;
	int rc;

	while ((rc = ulnet_buf_get(core, MAX(size, 1), memory)) == -EAGAIN) {
		if (app_now_ns() > deadline || app_stopping())
			return -ENOBUFS;
		if (ulnet_poll(core) <= 0)
			app_sleep_us(50);
	}
	return rc;
}

static int
place_in_pool(struct ulnet_core *core, struct buffer *buffer)
{
	uint32_t count = buffer->piece_count;
	uint32_t bounds[] = {0, span(buffer, 0, count) > ULNET_MAX_PAYLOAD ? count / 2 : count,
			     count};

	for (unsigned i = 0; i < 2 && bounds[i] < count; i++) {
		void *memory;
		int rc = pool_get(core, span(buffer, bounds[i], bounds[i + 1]), &memory);

		if (rc != 0)
			return rc;
		buffer->pooled[i] = memory;
		place(buffer, bounds[i], bounds[i + 1], memory);
	}
	return 0;
}

static struct ulnet_engine *
engine_of(const struct ulnet_core *core)
{
	struct ulnet_core_info info = {.size = sizeof(info)};

	ulnet_core_get_info(core, &info);
	return info.engine;
}

static int
place_in_user_memory(struct buffers *set, const struct buffer *model)
{
	size_t stride = roundup(MAX(span(model, 0, model->piece_count), 1), PAGE);
	struct ulnet_region_opts opts = {.size = sizeof(opts), .length = stride * set->count};

	opts.addr = set->user_memory = aligned_alloc(PAGE, opts.length);
	if (opts.addr == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < set->count; i++)
		place(&set->at[i], 0, model->piece_count, (char *)opts.addr + i * stride);
	return ulnet_region_register(engine_of(set->core), &opts, &set->region);
}

static int
place_in_heap(struct buffers *set)
{
	int rc = ulnet_mem_alloc(engine_of(set->core), set->at->buf.length, ULNET_NODE_ANY,
				 &set->heap_memory);

	if (rc == 0)
		place(set->at, 0, 1, set->heap_memory);
	return rc;
}

int
buffers_create(struct buffers *set, struct ulnet_core *core, const struct workload *work)
{
	struct buffer model = shape(work);
	uint32_t count = buffer_count(work);
	int rc = 0;

	*set = (struct buffers){
		.core = core,
		.at = calloc(count, sizeof(*set->at)),
		.pieces = calloc((size_t)count * model.piece_count, sizeof(*set->pieces)),
		.pi = {.size = sizeof(set->pi), .block_size = PI_BLOCK, .ref_tag = 1, .app_tag = 1},
	};
	if (set->at == NULL || set->pieces == NULL)
		return -ENOMEM;
	set->count = count;
	model.buf.pi = work->pi ? &set->pi : NULL;
	for (uint32_t i = 0; i < count; i++) {
		set->at[i] = model;
		set->at[i].pieces = set->pieces + (size_t)i * model.piece_count;
	}
	if (work->user_memory)
		return place_in_user_memory(set, &model);
	if (work->working_set != 0)
		return place_in_heap(set);
	for (uint32_t i = 0; i < count && rc == 0; i++)
		rc = place_in_pool(core, &set->at[i]);
	return rc;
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
	for (uint32_t i = 0; i < set->count; i++)
		for (unsigned half = 0; half < 2; half++)
			if (set->at[i].pooled[half] != NULL)
				ulnet_buf_put(set->core, set->at[i].pooled[half]);
	if (set->heap_memory != NULL)
		ulnet_mem_free(engine_of(set->core), set->heap_memory);
	/* Memory that stays registered must stay mapped. */
	if (set->region == NULL || unregister(set))
		free(set->user_memory);
	free(set->pieces);
	free(set->at);
	*set = (struct buffers){0};
}
