/* SPDX-License-Identifier: BSD-3-Clause */
/* Building an sg_table: finding the MR of each piece of a buffer, and the memory that has none. */
#include "mem/map_private.h"

struct sg_builder {
	struct ul_map *map;
	struct ul_sg_table *sg_table;
	uintptr_t owner; /* where the MR of the last entry starts */
	bool full;
};

/* Record memory that has no MR, extending the last span if possible. Returns the span's index. */
static uint16_t
add_span(const struct ul_map *map, uintptr_t addr, uint32_t length)
{
	const struct ul_domain *domain = map->local->domain;
	struct ul_sg_table *sg_table = map->sg_table;
	/*
	 * A gap smaller than a page lies in pages that the pieces use too, so one MR can cover it.
	 * A simulation merges across no gaps, so that runs do not depend on malloc's layout.
	 */
	uint64_t max_gap = domain->mem->runtime.env.stepped ? 0 : UL_PAGE - 1;

	if (sg_table->span_count != 0) {
		struct ul_span *last = &sg_table->spans[sg_table->span_count - 1];
		uintptr_t end = last->addr + last->length;

		if (addr >= end && addr - end <= max_gap &&
		    addr + length - last->addr <= domain->max_mr_size) {
			last->length = addr + length - last->addr;
			return (uint16_t)(sg_table->span_count - 1);
		}
	}
	assert(sg_table->span_count < UL_SG_TABLE_SPANS);
	sg_table->spans[sg_table->span_count] = (struct ul_span){.addr = addr, .length = length};
	return (uint16_t)sg_table->span_count++;
}

/*
 * Lazy spans replace all other spans: once they are registered, the sg_table is built again anyway.
 */
static void
add_lazy_span(const struct ul_map *map, uintptr_t addr, uint32_t length)
{
	if (!map->sg_table->lazy)
		map->sg_table->span_count = 0;
	map->sg_table->lazy = true;
	add_span(map, addr, length);
}

static bool
add_entry(struct sg_builder *builder, struct ul_sge sge, uintptr_t owner, uint16_t span)
{
	struct ul_sg_table *sg_table = builder->sg_table;

	if (sg_table->count != 0) {
		struct ul_sge *last = &sg_table->entries[sg_table->count - 1];
		bool same =
			owner == builder->owner && span == sg_table->span_of[sg_table->count - 1];

		if (same && last->addr + last->length == sge.addr) {
			last->length += sge.length;
			return true;
		}
		sg_table->multi_mr |= !same;
	}
	if (sg_table->count == UL_SG_TABLE_ENTRIES)
		return false;
	sg_table->multi_mr |= span != UL_NO_SPAN;
	sg_table->entries[sg_table->count] = sge;
	sg_table->span_of[sg_table->count++] = span;
	builder->owner = owner;
	return true;
}

/*
 * Add the leading part of a piece that lies in one MR. Returns the part's length, or 0 if the table
 * is full.
 */
static uint32_t
add_part(struct sg_builder *builder, uintptr_t addr, uint32_t length)
{
	struct ul_map *map = builder->map;
	struct ul_sg_table *sg_table = builder->sg_table;
	struct ulnet_region *region;
	struct ul_extent extent = {0};
	const struct ul_mr *any_mr = NULL;
	struct ul_sge sge = {.addr = addr, .length = length};

	if (sg_table->holds.count == UL_SG_TABLE_ENTRIES)
		return 0;
	region = ul_hold_set_add(&sg_table->holds, map->local->core, addr);
	if (region != NULL)
		extent = ul_region_extent(region, map->local->domain->slot, addr);
	else
		any_mr = ul_map_any_mr(map, addr, length);
	if (any_mr != NULL) {
		sge.lkey = any_mr->lkey;
		return add_entry(builder, sge, 0, UL_NO_SPAN) ? length : 0;
	}
	if (region == NULL || (extent.mr != NULL ? map->sink && !extent.writable : map->lazy_tried))
		return add_entry(builder, sge, 0, sg_table->lazy ? 0 : add_span(map, addr, length))
			       ? length
			       : 0;
	sge.length = (uint32_t)UL_MIN(length, extent.start + extent.length - addr);
	if (extent.mr != NULL) {
		sge.lkey = extent.mr->lkey;
		sg_table->mr = extent.mr;
	} else {
		add_lazy_span(map, addr, sge.length);
	}
	return add_entry(builder, sge, extent.start, UL_NO_SPAN) ? sge.length : 0;
}

static void
add_piece(uintptr_t addr, uint32_t length, void *arg)
{
	struct sg_builder *builder = arg;

	for (uint32_t done = 0, part; done < length && !builder->full; done += part) {
		part = add_part(builder, addr + done, length - done);
		builder->full = part == 0;
	}
}

bool
ul_build_sg_entries(struct ul_map *map)
{
	struct sg_builder builder = {.map = map, .sg_table = map->sg_table};

	ul_buf_visit(map->buf, map->offset, map->length, add_piece, &builder);
	return !builder.full;
}

/*
 * How many bytes from @addr on are known to be mapped and, for a sink, writable. If none are,
 * *@lazy says whether registering part of a lazy region would find out.
 */
static uint64_t
known_bytes(struct ul_map *map, uintptr_t addr, uint32_t length, bool *lazy)
{
	const struct ul_domain_core *local = map->local;
	uint64_t serial, known = 0;
	struct ulnet_region *region = ul_region_hold(local->core, addr, &serial);
	struct ul_extent extent;

	if (region == NULL)
		return ul_map_any_mr(map, addr, length) != NULL ? length : 0;
	extent = ul_region_extent(region, local->domain->slot, addr);
	if (region->spec.kind != UL_REGION_USER || ul_extent_serves(&extent, addr, 1, map->sink))
		known = extent.start + extent.length - addr;
	else
		*lazy = extent.mr == NULL && !map->lazy_tried;
	ul_region_drop(ul_region_hold_of(region, local->core));
	return known;
}

static void
add_unknown(uintptr_t addr, uint32_t length, void *arg)
{
	struct ul_map *map = arg;
	uint64_t done = 0, known = 1;
	bool lazy = false;

	while (done < length && known != 0) {
		known = known_bytes(map, addr + done, length - (uint32_t)done, &lazy);
		done += known;
	}
	if (lazy)
		add_lazy_span(map, addr + done, length - (uint32_t)done);
	else if (done < length && !map->sg_table->lazy)
		add_span(map, addr + done, length - (uint32_t)done);
}

void
ul_build_sg_outside(struct ul_map *map)
{
	ul_buf_visit(map->buf, map->offset, map->length, add_unknown, map);
}
