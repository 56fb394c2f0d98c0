/* SPDX-License-Identifier: BSD-3-Clause */
/* The general path of mapping: any buffer under any registration mode, and its release. */
#include "mem/buffers.h"
#include "mem/cursor.h"
#include "mem/map_private.h"
#include "mem/pi.h"

/* Whether the map's bytes are contiguous; if so, set map->addr to the first byte. */
static bool
find_range(struct ul_map *map)
{
	struct ul_cursor cursor = ul_cursor_of(map->buf, map->offset);
	char *first, *next;
	uint32_t length = ul_cursor_take(&cursor, map->length, &first);

	while (length < map->length) {
		uint32_t more = ul_cursor_take(&cursor, map->length - length, &next);

		if (next != first + length)
			return false;
		length += more;
	}
	map->addr = (uintptr_t)first;
	return true;
}

static void
drop_region(struct ul_map *map)
{
	if (map->hold != NULL)
		ul_region_drop(map->hold);
	map->hold = NULL;
	map->region = NULL;
}

static int
start_sg_table(struct ul_map *map)
{
	drop_region(map);
	map->stage = UL_MAP_SG_TABLE;
	return ul_sg_table_acquire(map);
}

static int
start_temp_mr(struct ul_map *map)
{
	if (map->region != NULL && ul_region_left(map->region, map->addr) < map->length)
		drop_region(map);
	map->stage = UL_MAP_TEMP_MR;
	return ul_temp_mr_acquire(map);
}

static int
use_mr(struct ul_map *map, struct ul_mr *mr)
{
	map->stage = UL_MAP_READY;
	map->mr = mr;
	map->lkey = mr->lkey;
	if (!map->sink)
		return 0;
	if (map->mode == UL_REG_FASTREG)
		return ul_window_acquire(map);
	map->rkey = mr->rkey;
	ul_count(&map->local->counters->global_keys, 1);
	return 0;
}

struct ul_mr *
ul_map_any_mr(struct ul_map *map, uintptr_t addr, uint32_t length)
{
	const struct ul_domain *domain = map->local->domain;

	/* DPDK's memory is worth a region, which a peer on shm can copy from. */
	if (domain->any_mr == NULL || (map->sink && map->mode != UL_REG_FASTREG) ||
	    (!map->dpdk_tried && ul_dpdk_has(domain->mem, addr)))
		return NULL;
	if (addr < map->mapped_start || addr + length > map->mapped_end) {
		map->mapped_start = addr;
		map->mapped_end =
			domain->dev->ops->mapped_until(domain->dev, addr, addr + length, map->sink);
	}
	return map->mapped_end != 0 ? domain->any_mr : NULL;
}

/* Map the contiguous range at map->addr, in the application's buffer or a bounce buffer. */
static int
map_range(struct ul_map *map)
{
	struct ul_domain_core *local = map->local;
	struct ul_extent extent;

	map->region = ul_region_hold(local->core, map->addr, &map->serial);
	if (map->region == NULL) {
		struct ul_mr *any_mr = ul_map_any_mr(map, map->addr, map->length);

		if (any_mr != NULL)
			return use_mr(map, any_mr);
		return map->sink ? start_temp_mr(map) : start_sg_table(map);
	}
	map->hold = ul_region_hold_of(map->region, local->core);
	if (map->sink && (map->mode == UL_REG_ONCE || map->mode == UL_REG_CACHED))
		return start_temp_mr(map);
	extent = ul_region_extent(map->region, local->domain->slot, map->addr);
	if (ul_extent_serves(&extent, map->addr, map->length, map->sink))
		return use_mr(map, extent.mr);
	/* A sink across two of DPDK's MRs would otherwise wait for an indirect key. */
	if (map->sink && map->mode == UL_REG_FASTREG && local->domain->any_mr != NULL &&
	    map->region->spec.kind == UL_REGION_DPDK &&
	    ul_region_left(map->region, map->addr) >= map->length)
		return use_mr(map, local->domain->any_mr);
	if (map->bounce != NULL)
		return -ENETDOWN; /* only a dead device leaves the heap unregistered */
	if (map->sink && (extent.mr != NULL ? !extent.writable : map->lazy_tried))
		return start_temp_mr(map);
	return start_sg_table(map);
}

/* Hold the regions under one piece of the sink into which the bounce buffer will be copied. */
static void
hold_piece(uintptr_t addr, uint32_t length, void *arg)
{
	const struct ul_map *map = arg;

	for (uintptr_t end = addr + length; addr < end;) {
		const struct ulnet_region *region =
			ul_hold_set_add(&map->bounce->holds, map->local->core, addr);

		if (region == NULL)
			return;
		addr += ul_region_left(region, addr);
	}
}

static int
acquire_bounce(struct ul_map *map)
{
	struct ul_counters *counters = map->local->counters;
	int rc;

	map->bounce = ul_map_take(map, UL_MAP_BOUNCES + ul_bounce_class(map->length));
	if (map->bounce == NULL)
		return -EINPROGRESS;
	ul_count(&counters->bounces, 1);
	map->bounce->protected = map->buf->pi != NULL;
	ul_count(&counters->pi_transfers, map->bounce->protected);
	ul_count(&counters->pi_in_use, map->bounce->protected);
	map->addr = (uintptr_t)map->bounce->data;
	if (map->sink) {
		/* A peer that writes less than it claims must not expose earlier data. */
		memset(map->bounce->data, 0, map->length);
		ul_buf_visit(map->buf, map->offset, map->length, hold_piece, map);
		return map_range(map);
	}
	rc = ul_buf_read(map->buf, map->offset, map->bounce->data, map->length, &map->fault);
	return rc != 0 ? rc : map_range(map);
}

static void
release_bounce(struct ul_map *map)
{
	const struct ulnet_core *core = map->local->core;
	struct ul_bounce *bounce = map->bounce;

	ul_hold_set_drop(&bounce->holds, core);
	ul_count(&map->local->counters->pi_in_use, -(int64_t)bounce->protected);
	ul_pool_put(ul_mem_core_of(core)->bounces[ul_bounce_class(bounce->size)].set, bounce);
	map->bounce = NULL;
}

static int
take_step(struct ul_map *map)
{
	switch (map->stage) {
	case UL_MAP_START:
		map->mode = (uint8_t)map->local->mode;
		return map->buf->pi == NULL && find_range(map) ? map_range(map)
							       : start_sg_table(map);
	case UL_MAP_SG_TABLE:
		return ul_sg_table_acquire(map);
	case UL_MAP_BOUNCE:
		return acquire_bounce(map);
	case UL_MAP_TEMP_MR:
		return ul_temp_mr_acquire(map);
	case UL_MAP_KEY:
		return ul_sg_table_acquire_key(map);
	default:
		return 0;
	}
}

int
ul_map_advance(struct ul_map *map)
{
	int rc = take_step(map);

	if (rc != 0 && rc != -EINPROGRESS)
		ul_map_cancel(map);
	return rc;
}

int
ul_map_begin(struct ul_map *map, const struct ulnet_buf *buf, uint32_t offset)
{
	/* Keep what map.c has set. The stage and everything else start at zero. */
	*map = (struct ul_map){
		.done = map->done,
		.mapper = map->mapper,
		.length = map->length,
		.sink = map->sink,
		.max_frags = map->max_frags,
		.general = true,
		.frag_count = 1,
		.buf = buf,
		.offset = offset,
		.local = map->mapper->local,
	};
	ul_list_init(&map->waiter.link);
	if (map->length > ULNET_MAX_PAYLOAD)
		return -EMSGSIZE;
	if (buf->pi != NULL && !ul_pi_is_whole(buf->pi, offset, map->length))
		return -EINVAL;
	return ul_map_advance(map);
}

/* Release the window, region and bounce buffer, none of which needs the control thread. */
static void
release_local(struct ul_map *map)
{
	if (map->window != NULL)
		ul_window_release(map);
	map->window = NULL;
	drop_region(map);
	if (map->bounce != NULL)
		release_bounce(map);
	ul_map_uncharge(map);
}

void
ul_map_cancel(struct ul_map *map)
{
	ul_list_remove(&map->waiter.link);
	if (map->sg_table != NULL)
		ul_sg_table_abandon(map);
	else if (map->job != NULL)
		ul_job_abandon(map->job);
	release_local(map);
	map->stage = UL_MAP_START;
}

int
ul_map_abort(struct ul_map *map)
{
	struct ul_job *job = map->sink ? map->job : NULL;

	if (job != NULL && job->type->makes_key && !ul_job_claim(job)) {
		map->aborted = true;
		return -EINPROGRESS;
	}
	ul_map_cancel(map);
	return 0;
}

static int
deliver(struct ul_map *map)
{
	int rc = map->pi_status;

	if (map->sink && map->bounce != NULL)
		rc = ul_buf_write(map->buf, map->offset, map->bounce->data, map->arrived,
				  &map->fault);
	release_local(map);
	return rc;
}

int
ul_map_end(struct ul_map *map, uint32_t arrived, bool failed)
{
	int rc = 0;

	map->arrived = UL_MIN(arrived, map->length);
	if (map->temp_mr != NULL)
		rc = ul_temp_mr_release(map, failed);
	else if (map->sg_table != NULL)
		rc = ul_sg_table_release(map);
	if (failed)
		ul_key_cache_flush(map->local);
	return rc != 0 ? rc : deliver(map);
}

void
ul_map_revoked(struct ul_map *map)
{
	ul_maps_retry_nomem(map->local);
	map->done(map, deliver(map));
}
