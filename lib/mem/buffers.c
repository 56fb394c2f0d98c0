/* SPDX-License-Identifier: BSD-3-Clause */
/* Pools of registered buffers. Each pool has a heap chunk of its own, freed with the pool. */
#include "mem/buffers.h"

#include "mem/headroom.h"
#include "mem/heap.h"

#define NTX_FLOOR 64
#define MESSAGE_RESERVE 8
#define MESSAGES_PER_POOL 64

static_assert(MESSAGES_PER_POOL * UL_MSG_SIZE <= ULNET_MAX_PAYLOAD,
	      "a pool of message buffers fits in one MR, whatever max_mr_size is");

struct size_class {
	uint32_t size, first_pool, per_pool, max_items;
};

/* First pools are small, so that a few cores fit a memlock limit of 8 MiB. */
static const struct size_class message_class = {UL_MSG_SIZE, 32, MESSAGES_PER_POOL, 65536};
static const struct size_class buffer_classes[UL_BUF_CLASSES] = {
	{4096, 32, 1024, 32768},
	{65536, 4, 128, 4096},
	{ULNET_MAX_PAYLOAD, 1, 16, 512},
};
static const struct size_class bounce_classes[UL_BOUNCE_CLASSES] = {
	{65536, 4, 64, 1024},
	{ULNET_MAX_PAYLOAD, 2, 8, 128},
};

struct buffer {
	struct ul_pool_item item;
	char *data;
	atomic_bool *taken; /* in the chunk's table, which lasts while the region is held */
	struct ul_buffer_set *owner;
	struct ul_call call; /* returns the buffer to its core if another core frees it */
};

static int
add_chunk(struct ul_pool *pool, const struct ul_buffer_set *buffers, struct ul_chunk_spec spec)
{
	struct ul_chunk *chunk = NULL;
	int rc;

	spec.size = (size_t)pool->count * buffers->size;
	spec.node = buffers->core->node;
	rc = ul_chunk_create(ul_mem_of(buffers->core->runtime), &spec, &chunk);
	pool->data = chunk;
	return rc;
}

static char *
data_of(const struct ul_pool *pool, const struct ul_buffer_set *buffers, uint32_t slot)
{
	const struct ul_chunk *chunk = pool->data;

	return chunk->base + (size_t)slot * buffers->size;
}

static int
fill_messages(struct ul_pool *pool, void *ctx)
{
	int rc = add_chunk(pool, ctx, (struct ul_chunk_spec){.kind = UL_REGION_MESSAGES});

	for (uint32_t slot = 0; rc == 0 && slot < pool->count; slot++) {
		struct ul_msgbuf *buf = ul_pool_item(pool, slot);

		buf->data = data_of(pool, ctx, slot);
		ul_list_init(&buf->link);
	}
	return rc;
}

static int
fill_bounces(struct ul_pool *pool, void *ctx)
{
	const struct ul_buffer_set *buffers = ctx;
	int rc = add_chunk(pool, buffers, (struct ul_chunk_spec){.kind = UL_REGION_HEAP});

	/*
	 * Sinks can take every buffer of a pool after the first, so adding that pool must leave
	 * headroom to pin a source.
	 */
	if (rc == 0 && pool->number != 0) {
		const struct ul_chunk *chunk = pool->data;

		rc = ul_headroom_check_all(chunk->mem);
		if (rc != 0)
			ul_region_retire(chunk->region);
	}
	for (uint32_t slot = 0; rc == 0 && slot < pool->count; slot++) {
		struct ul_bounce *bounce = ul_pool_item(pool, slot);

		bounce->size = buffers->size;
		bounce->data = data_of(pool, buffers, slot);
	}
	return rc;
}

static int
fill_buffers(struct ul_pool *pool, void *ctx)
{
	struct ul_buffer_set *buffers = ctx;
	struct ul_chunk_spec spec = {
		.table_size = pool->count * sizeof(atomic_bool),
		.kind = UL_REGION_HEAP,
		.lazy = pool->number == 0, /* pin nothing for an application that takes none */
		.buffers = pool,
		.buffer_size = buffers->size,
	};
	int rc = add_chunk(pool, buffers, spec);

	for (uint32_t slot = 0; rc == 0 && slot < pool->count; slot++) {
		struct buffer *buffer = ul_pool_item(pool, slot);
		struct ul_chunk *chunk = pool->data;

		buffer->data = data_of(pool, buffers, slot);
		buffer->taken = (atomic_bool *)chunk->table + slot;
		buffer->owner = buffers;
	}
	return rc;
}

static void
drain(struct ul_pool *pool, void *ctx)
{
	const struct ul_chunk *chunk = pool->data;

	(void)ctx;
	ul_region_retire(chunk->region);
}

static int
create_set(struct ulnet_core *core, struct ul_buffer_set *buffers, const struct size_class *sizes,
	   struct ul_pool_config config)
{
	buffers->core = core;
	buffers->size = sizes->size;
	config.first_pool = sizes->first_pool;
	config.per_pool = sizes->per_pool;
	config.max_items = sizes->max_items;
	config.drain = drain;
	config.ctx = buffers;
	return ul_pool_set_create(core, &config, &buffers->set);
}

int
ul_buffers_init(struct ulnet_core *core)
{
	static const struct ul_pool_config messages = {
		.name = "message buffers",
		.kind = UL_POOL_MSG,
		.item_size = sizeof(struct ul_msgbuf),
		.reserve = MESSAGE_RESERVE,
		.fill = fill_messages,
	};
	static const struct ul_pool_config buffers = {
		.name = "application buffers",
		.kind = UL_POOL_BUF,
		.item_size = sizeof(struct buffer),
		.fill = fill_buffers,
	};
	static const struct ul_pool_config bounces = {
		.name = "bounce buffers",
		.kind = UL_POOL_BOUNCE,
		.item_size = sizeof(struct ul_bounce),
		.reserve = 1,
		.deferred = true,
		.fill = fill_bounces,
	};
	struct ul_mem_core *own = ul_mem_core_of(core);
	int rc;

	rc = create_set(core, &own->messages, &message_class, messages);
	for (unsigned i = 0; rc == 0 && i < UL_BUF_CLASSES; i++)
		rc = create_set(core, &own->buffers[i], &buffer_classes[i], buffers);
	for (unsigned i = 0; rc == 0 && i < UL_BOUNCE_CLASSES; i++)
		rc = create_set(core, &own->bounces[i], &bounce_classes[i], bounces);
	return rc;
}

void
ul_buffers_fini(struct ulnet_core *core)
{
	struct ul_mem_core *own = ul_mem_core_of(core);

	ul_pool_set_destroy(own->messages.set);
	for (unsigned i = 0; i < UL_BUF_CLASSES; i++)
		ul_pool_set_destroy(own->buffers[i].set);
	for (unsigned i = 0; i < UL_BOUNCE_CLASSES; i++)
		ul_pool_set_destroy(own->bounces[i].set);
}

void
ul_buffers_configure(struct ul_mem *mem, const struct ul_domain_settings *settings)
{
	uint32_t cap = ul_domain_pool_cap(
		settings, ul_core_share(settings->ntx, settings->core_count, NTX_FLOOR));

	if (mem->idle_ms == 0 || settings->pool_idle < mem->idle_ms)
		mem->idle_ms = settings->pool_idle;
	mem->buffer_cap = UL_MAX(mem->buffer_cap, cap);
	for (unsigned core = 0; core < mem->runtime.core_count; core++) {
		struct ul_mem_core *own = ul_mem_core_of(mem->runtime.cores[core]);

		ul_pool_set_cap(own->messages.set, mem->buffer_cap);
		for (unsigned i = 0; i < UL_BOUNCE_CLASSES; i++)
			ul_pool_set_cap(own->bounces[i].set, mem->buffer_cap);
	}
}

struct ul_pool_set *
ul_msgbuf_pool(struct ulnet_core *core)
{
	return ul_mem_core_of(core)->messages.set;
}

/* A pool of message buffers lies within one MR, which stays while any buffer is taken. */
uint32_t
ul_msgbuf_lkey(const struct ul_msgbuf *buf, const struct ul_domain *domain)
{
	const struct ul_chunk *chunk = buf->item.pool->data;
	struct ul_mr_entry *entry = chunk->region->mrs[domain->slot]->entries;

	return atomic_load_explicit(&entry->mr, memory_order_relaxed)->lkey;
}

/* The smallest of @sets whose buffers hold @size bytes. The caller ensures that one set fits. */
static struct ul_pool_set *
smallest_fit(const struct ul_buffer_set *sets, size_t size)
{
	while (sets->size < size)
		sets++;
	return sets->set;
}

unsigned
ul_bounce_class(uint32_t length)
{
	unsigned index = 0;

	while (bounce_classes[index].size < length)
		index++;
	return index;
}

/* The application must not use a detached core's pools: the control thread polls that core. */
static bool
is_usable(const struct ulnet_core *core)
{
	return core != NULL &&
	       atomic_load_explicit(&core->state, memory_order_relaxed) != UL_CORE_DETACHED;
}

int
ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf)
{
	struct buffer *buffer;

	if (!is_usable(core) || buf == NULL)
		return -EINVAL;
	if (size > ULNET_MAX_PAYLOAD)
		return -EMSGSIZE;
	buffer = ul_pool_get(smallest_fit(ul_mem_core_of(core)->buffers, size));
	if (buffer == NULL)
		return -EAGAIN;
	atomic_store_explicit(buffer->taken, true, memory_order_relaxed);
	*buf = buffer->data;
	return 0;
}

/* Mark the buffer at @addr in a held region as free, and return it; NULL if it was not taken. */
static struct buffer *
claim(const struct ulnet_region *region, uintptr_t addr)
{
	struct ul_chunk *chunk = region->spec.chunk;
	uint64_t offset = addr - region->spec.start;
	uint32_t slot;

	if (chunk == NULL || chunk->spec.buffers == NULL || offset % chunk->spec.buffer_size != 0)
		return NULL;
	slot = (uint32_t)offset / chunk->spec.buffer_size;
	if (!atomic_exchange_explicit((atomic_bool *)chunk->table + slot, false,
				      memory_order_relaxed))
		return NULL;
	return ul_pool_item(chunk->spec.buffers, slot);
}

static void
on_returned(struct ul_call *call)
{
	struct buffer *buffer = UL_CONTAINER(call, struct buffer, call);

	atomic_fetch_sub(&ul_mem_of(buffer->owner->core->runtime)->calls, 1);
	ul_pool_put(buffer->owner->set, buffer);
}

int
ulnet_buf_put(struct ulnet_core *core, void *buf)
{
	struct ulnet_region *region;
	struct buffer *buffer;
	uint64_t serial;

	region = is_usable(core) ? ul_region_hold(core, (uintptr_t)buf, &serial) : NULL;
	if (region == NULL)
		return -EINVAL;
	buffer = claim(region, (uintptr_t)buf);
	ul_region_drop(ul_region_hold_of(region, core));
	if (buffer == NULL)
		return -EINVAL;
	if (buffer->owner->core == core) {
		ul_pool_put(buffer->owner->set, buffer);
	} else {
		atomic_fetch_add(&ul_mem_of(core->runtime)->calls, 1);
		ul_exec_send(&core->exec, &buffer->owner->core->exec, &buffer->call, on_returned);
	}
	return 0;
}
