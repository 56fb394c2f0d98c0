/* SPDX-License-Identifier: BSD-3-Clause */
/* The fast path of mapping: a buffer within one MR, as a source or with a window or global key. */
#include "mem/map_private.h"

static UL_INLINE bool
covers(const struct ul_mr_cache *recent, uintptr_t addr, uint32_t length)
{
	uint64_t offset = addr - recent->start;

	return offset < recent->length && length <= recent->length - offset;
}

static UL_INLINE bool
is_current(const struct ul_mr_cache *recent)
{
	return atomic_load_explicit(recent->serial_at, memory_order_acquire) == recent->serial;
}

/*
 * Check the serial before raising the hold count as well as after, or a stale entry would make a
 * reused region look busy.
 */
static UL_INLINE bool
hold_recent(const struct ul_mr_cache *recent, uintptr_t addr, uint32_t length)
{
	if (UL_UNLIKELY(!covers(recent, addr, length) || !is_current(recent)))
		return false;
	ul_region_raise(recent->hold);
	if (UL_LIKELY(is_current(recent)))
		return true;
	ul_region_drop(recent->hold);
	return false;
}

/*
 * Look up the range's MR, hold the region and cache the MR. False if the fast path cannot map the
 * range.
 */
static bool
look_up_and_hold(struct ul_domain_core *local, bool sink, uintptr_t addr, uint32_t length)
{
	struct ul_mr_cache *recent = &local->recent[sink];
	struct ulnet_region *region;
	struct ul_extent extent;
	uint64_t serial;

	if (!local->domain->mem->has_membarrier ||
	    (sink && local->mode != UL_REG_FASTREG && local->mode != UL_REG_GLOBAL))
		return false;
	region = ul_region_hold(local->core, addr, &serial);
	if (region == NULL)
		return false;
	extent = ul_region_extent(region, local->domain->slot, addr);
	if (!ul_extent_serves(&extent, addr, length, sink)) {
		ul_region_drop(ul_region_hold_of(region, local->core));
		return false;
	}
	*recent = (struct ul_mr_cache){
		.start = extent.start,
		.length = extent.length,
		.serial_at = &region->serial,
		.serial = serial,
		.hold = ul_region_hold_of(region, local->core),
		.mr = extent.mr,
		.lkey = extent.mr->lkey,
		.rkey = extent.mr->rkey,
	};
	return true;
}

static UL_INLINE uintptr_t
start(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf, uint32_t offset,
      uint32_t length)
{
	map->mapper = mapper;
	map->addr = (uintptr_t)buf->addr + buf->offset + offset;
	map->length = length;
	map->sg_table = NULL;
	map->window = NULL;
	map->window_state = UL_WINDOW_UNBOUND;
	map->general = false;
	return map->addr;
}

static UL_INLINE int
give_source(struct ul_map *map, const struct ul_mr_cache *recent)
{
	map->hold = recent->hold;
	map->lkey = recent->lkey;
	return 0;
}

static UL_NOINLINE int
acquire_other_source(struct ul_map *map, const struct ulnet_buf *buf, uint32_t offset)
{
	struct ul_domain_core *local = map->mapper->local;

	if (ul_buf_is_plain(buf) && look_up_and_hold(local, false, map->addr, map->length))
		return give_source(map, &local->recent[false]);
	map->sink = false;
	return ul_map_begin(map, buf, offset);
}

int
ul_map_acquire_source(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
		      uint32_t offset, uint32_t length)
{
	const struct ul_mr_cache *recent = &mapper->local->recent[false];
	uintptr_t addr = start(map, mapper, buf, offset, length);

	if (UL_LIKELY(ul_buf_is_plain(buf) && hold_recent(recent, addr, length)))
		return give_source(map, recent);
	return acquire_other_source(map, buf, offset);
}

static UL_INLINE bool
has_key(const struct ul_mapper *mapper)
{
	return mapper->free != NULL || mapper->local->mode == UL_REG_GLOBAL;
}

static UL_INLINE int
give_sink(struct ul_map *map, struct ul_mapper *mapper, const struct ul_mr_cache *recent)
{
	map->hold = recent->hold;
	map->frag_count = 1;
	if (mapper->local->mode == UL_REG_GLOBAL) {
		map->rkey = recent->rkey;
		ul_count(&mapper->local->counters->global_keys, 1);
		return 0;
	}
	map->mr = recent->mr;
	map->window = ul_window_take(mapper);
	return UL_LIKELY(mapper->free != NULL) ? 0 : ul_windows_request(mapper);
}

static UL_NOINLINE int
acquire_other_sink(struct ul_map *map, const struct ulnet_buf *buf, uint32_t offset,
		   uint32_t max_frags)
{
	struct ul_mapper *mapper = map->mapper;

	if (ul_buf_is_plain(buf) && has_key(mapper) &&
	    look_up_and_hold(mapper->local, true, map->addr, map->length))
		return give_sink(map, mapper, &mapper->local->recent[true]);
	map->sink = true;
	map->max_frags = max_frags;
	return ul_map_begin(map, buf, offset);
}

int
ul_map_acquire_sink(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
		    uint32_t offset, uint32_t length, uint32_t max_frags)
{
	const struct ul_mr_cache *recent = &mapper->local->recent[true];
	uintptr_t addr = start(map, mapper, buf, offset, length);

	if (UL_LIKELY(ul_buf_is_plain(buf) && has_key(mapper) && hold_recent(recent, addr, length)))
		return give_sink(map, mapper, recent);
	return acquire_other_sink(map, buf, offset, max_frags);
}

void
ul_map_publish(struct ul_map *map)
{
	struct ul_qp *qp = map->mapper->qp;

	map->cursor = 0;
	if (map->window == NULL || map->window_state != UL_WINDOW_UNBOUND)
		return;
	map->window_state = UL_WINDOW_BOUND;
	ul_count(&map->mapper->local->counters->window_binds, 1);
	if (UL_UNLIKELY(map->sg_table != NULL))
		qp->ops->bind_list(qp, map->window->key, map->sg_table->entries,
				   map->sg_table->count);
	else
		qp->ops->bind(qp, map->window->key, map->mr, (void *)map->addr, map->length);
	map->rkey = map->window->key->rkey;
}

bool
ul_map_revoke(struct ul_map *map)
{
	struct ul_qp *qp = map->mapper->qp;

	/* Invalidating a window twice panics Soft-RoCE's kernel. */
	if (map->window_state != UL_WINDOW_BOUND)
		return map->window_state == UL_WINDOW_UNBOUND;
	ul_count(&map->mapper->local->counters->window_invalidations, 1);
	map->window_state =
		qp->ops->invalidate(qp, map->window->key) ? UL_WINDOW_UNBOUND : UL_WINDOW_CLOSING;
	return map->window_state == UL_WINDOW_UNBOUND;
}

int
ul_map_release(struct ul_map *map, uint32_t arrived, bool failed)
{
	if (UL_UNLIKELY(map->general))
		return ul_map_end(map, arrived, failed);
	ul_region_drop(map->hold);
	if (map->window != NULL)
		ul_window_release(map);
	else if (UL_UNLIKELY(failed))
		ul_key_cache_flush(map->mapper->local);
	return 0;
}
