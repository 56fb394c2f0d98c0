/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapping a scatter list: registering what has no MR, then making fragments or an indirect key. */
#include "mem/headroom.h"
#include "mem/map_private.h"
#include "mem/pi.h"

static struct ul_sg_table *
sg_table_of(struct ul_job *job)
{
	return UL_CONTAINER(job, struct ul_sg_table, job);
}

static void
clear(struct ul_sg_table *table)
{
	ul_hold_set_drop(&table->holds, table->job.local->core);
	table->count = 0;
	table->span_count = 0;
	table->lazy = false;
	table->multi_mr = false;
	table->probe = false;
	table->registered = false;
	table->pi_offloaded = false;
}

static void
put(struct ul_sg_table *table)
{
	struct ul_domain_core *local = table->job.local;

	if (table->indirect != NULL) {
		ul_count(&local->counters->keys_in_use, -1);
		ul_count(&local->counters->pi_in_use, -(int64_t)table->pi_offloaded);
		ul_pool_put(local->keys, table->indirect);
		table->indirect = NULL;
	}
	if (atomic_load(&table->cancelled)) {
		atomic_store(&table->cancelled, false);
		atomic_fetch_sub(&local->domain->mem->abandoned_keys, 1);
	}
	clear(table);
	ul_pool_put(local->sg_tables, table);
}

/* Either management thread. */
static void
deregister_spans(struct ul_sg_table *table)
{
	for (uint32_t i = 0; i < table->span_count; i++) {
		if (table->spans[i].mr != NULL)
			table->dev->ops->mr_dereg(table->dev, table->spans[i].mr);
		table->spans[i].mr = NULL;
	}
	ul_headroom_release(table->job.local->domain->mem, table->sink_bytes);
	table->sink_bytes = 0;
}

/* Runs on the control thread. */
static void
unmap_key(struct ul_sg_table *table)
{
	if (ul_list_empty(&table->mapped_link))
		return;
	ul_list_remove(&table->mapped_link);
	table->dev->ops->key_unmap(table->dev, table->indirect->key);
}

void
ul_sg_tables_sweep(struct ul_mem *mem)
{
	UL_LIST_FOREACH(node, &mem->mapped_sg_tables) {
		struct ul_sg_table *table = UL_CONTAINER(node, struct ul_sg_table, mapped_link);

		if (atomic_load(&table->cancelled))
			unmap_key(table);
	}
}

static int
run_undo(struct ul_job *job)
{
	unmap_key(sg_table_of(job));
	deregister_spans(sg_table_of(job));
	return 0;
}

/* Fetch the result of the device's check of a sink's tuples. Returns as ul_pi_write() does. */
static int
collect_tuples(const struct ul_sg_table *table, struct ul_map *map)
{
	const struct ulnet_pi *pi = map->buf->pi;
	const struct ul_key *key = table->indirect->key;
	uint32_t first = map->offset / ul_pi_unit(pi), count = map->arrived / ul_pi_unit(pi);
	uint32_t block = 0;

	if (!ul_pi_is_whole(pi, map->offset, map->arrived))
		return -EINVAL;
	map->fault.field = table->dev->ops->key_check(key, count, &block);
	if (map->fault.field != 0) {
		map->fault.block = first + block;
		return -EBADMSG;
	}
	ul_pi_store_tuples(pi, first, count, table->dev->ops->key_tuples(key));
	return 0;
}

static void
finish_undo(struct ul_job *job)
{
	struct ul_map *map = job->map;

	if (map != NULL && map->sink && sg_table_of(job)->pi_offloaded && map->arrived != 0)
		map->pi_status = collect_tuples(sg_table_of(job), map);
	put(sg_table_of(job));
	if (map != NULL)
		ul_map_revoked(map);
}

/* Free an sg_table. If it has MRs or a key, the control thread removes those while @map waits. */
static int
undo(struct ul_sg_table *table, struct ul_map *map)
{
	static const struct ul_job_type type = {.run = run_undo, .finish = finish_undo};

	if (table->registered || table->indirect != NULL)
		return ul_job_batch_send(&table->job.local->control, &table->job, &type, map);
	put(table);
	return 0;
}

int
ul_sg_table_release(struct ul_map *map)
{
	struct ul_sg_table *table = map->sg_table;

	map->sg_table = NULL;
	return undo(table, map);
}

void
ul_sg_table_abandon(struct ul_map *map)
{
	struct ul_sg_table *table = map->sg_table;

	map->sg_table = NULL;
	/* Drop the holds now. Whoever then removes one of the regions unmaps this key first. */
	if (table->indirect != NULL) {
		atomic_store(&table->cancelled, true);
		atomic_fetch_add(&map->local->domain->mem->abandoned_keys, 1);
	}
	ul_hold_set_drop(&table->holds, map->local->core);
	if (map->job != NULL)
		ul_job_abandon(map->job);
	else
		undo(table, NULL);
}

/* Runs on the control thread. */
static int
run_key(struct ul_job *job)
{
	struct ul_sg_table *table = sg_table_of(job);
	struct ul_domain *domain = job->local->domain;
	struct ul_counters *counters = domain->settings.control_counters;
	int rc;

	if (atomic_load(&table->cancelled))
		return -ECANCELED;
	if (table->pi_offloaded)
		rc = table->dev->ops->key_protect(table->dev, table->indirect->key, table->entries,
						  table->count, &table->protection);
	else
		rc = table->dev->ops->key_map(table->dev, table->indirect->key, table->entries,
					      table->count);
	ul_count(&counters->pi_offloads, rc == 0 && table->pi_offloaded);
	ul_count(rc == 0 ? &counters->fast_regs : &counters->reg_failures, 1);
	if (rc == 0)
		ul_list_append(&domain->mem->mapped_sg_tables, &table->mapped_link);
	return rc;
}

static void
finish_key(struct ul_job *job)
{
	struct ul_sg_table *table = sg_table_of(job);
	const struct ul_key *key = table->indirect->key;
	struct ul_map *map = job->map;

	if (map == NULL) {
		undo(table, NULL);
		return;
	}
	map->rkey = key->rkey;
	if (!map->sink) {
		table->entries[0] = (struct ul_sge){key->addr, map->length, key->rkey};
		table->count = 1;
	}
	map->stage = UL_MAP_READY;
	map->no_key = job->status == -ENOTSUP;
	ul_map_resume(map, map->no_key ? UL_JOB_AGAIN : job->status);
}

/* Use a bounce buffer instead of waiting: the sinks that hold all keys may wait for this source. */
static int
bounce_source(struct ul_map *map)
{
	map->no_key = true;
	ul_map_cancel(map);
	return ul_map_advance(map);
}

int
ul_sg_table_acquire_key(struct ul_map *map)
{
	static const struct ul_job_type type = {
		.run = run_key,
		.finish = finish_key,
		.makes_key = true,
	};
	struct ul_sg_table *table = map->sg_table;

	table->indirect = map->sink ? ul_map_take(map, UL_MAP_KEYS) : ul_map_try(map, UL_MAP_KEYS);
	if (table->indirect == NULL)
		return map->sink ? -EINPROGRESS : bounce_source(map);
	ul_count(&map->local->counters->pi_in_use, table->pi_offloaded);
	ul_count(&map->local->counters->keys_in_use, 1);
	return ul_job_batch_send(&map->local->control, &table->job, &type, map);
}

static int
fill_spans(const struct ul_sg_table *table, struct ul_domain *domain)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < table->span_count; i++)
		rc = ul_region_fill(domain, table->spans[i].addr, table->spans[i].length);
	return rc;
}

/* Runs on the slow thread. */
static int
run_lazy(struct ul_job *job)
{
	struct ul_domain *domain = job->local->domain;
	int rc = fill_spans(sg_table_of(job), domain);

	if (rc == -ENOMEM && ul_regions_evict(domain->mem))
		rc = fill_spans(sg_table_of(job), domain);
	return rc;
}

static void
finish_lazy(struct ul_job *job)
{
	struct ul_map *map = job->map;

	if (map == NULL) {
		put(sg_table_of(job));
		return;
	}
	/*
	 * Try the lazy region only once. The range of the region's MR may have a hole, be too large
	 * to pin or have been evicted again, while registering just the transfer's range may still
	 * work.
	 */
	map->lazy_tried = true;
	ul_map_resume(map, UL_JOB_AGAIN);
}

static int
register_lazy(struct ul_map *map)
{
	static const struct ul_job_type type = {.run = run_lazy, .finish = finish_lazy};

	/* Drop the holds, so that the slow thread may evict what no transfer is using. */
	ul_hold_set_drop(&map->sg_table->holds, map->local->core);
	return ul_job_batch_send(&map->local->slow, &map->sg_table->job, &type, map);
}

static bool
add_dpdk_regions(const struct ul_sg_table *table, struct ul_mem *mem)
{
	bool any = false;

	for (uint32_t i = 0; i < table->span_count; i++)
		any |= ul_dpdk_add_region(mem, table->spans[i].addr);
	return any;
}

/*
 * Slow thread: register the spans. No peer has their keys yet, so this thread may deregister them
 * on failure.
 */
static int
run_spans(struct ul_job *job)
{
	struct ul_sg_table *table = sg_table_of(job);
	struct ul_domain *domain = job->local->domain;
	uint64_t bytes = 0;
	int rc = 0;

	if (table->try_dpdk && add_dpdk_regions(table, domain->mem))
		return UL_JOB_AGAIN;
	for (uint32_t i = 0; rc == 0 && i < table->span_count; i++) {
		struct ul_span *span = &table->spans[i];

		rc = atomic_load(&job->abandoned)
			     ? -ECANCELED
			     : ul_domain_register(domain, span->addr, span->length, table->access,
						  &span->mr);
		ul_count(&domain->settings.slow_counters->temp_regs, rc == 0);
		bytes += span->length;
	}
	if (rc == 0 && (table->access & UL_ACCESS_BIND)) {
		rc = ul_headroom_admit(domain, bytes);
		table->sink_bytes = rc == 0 ? bytes : 0;
	}
	if (rc != 0 || table->probe) {
		deregister_spans(table);
		return rc;
	}
	for (uint32_t i = 0; i < table->count; i++)
		if (table->span_of[i] != UL_NO_SPAN)
			table->entries[i].lkey = table->spans[table->span_of[i]].mr->lkey;
	return 0;
}

static void
finish_spans(struct ul_job *job)
{
	struct ul_sg_table *table = sg_table_of(job);
	struct ul_map *map = job->map;
	int status = job->status;

	table->registered = status == 0 && !table->probe;
	if (map == NULL) {
		undo(table, NULL);
		return;
	}
	map->dpdk_tried |= status == UL_JOB_AGAIN;
	if (table->probe) {
		map->stage = UL_MAP_BOUNCE;
		ul_sg_table_release(map);
		ul_map_uncharge(map);
	} else {
		map->stage = map->sink || table->pi_offloaded ? UL_MAP_KEY : UL_MAP_READY;
	}
	ul_map_resume(map, status);
}

static int
register_spans(struct ul_map *map, unsigned sink_access)
{
	static const struct ul_job_type type = {.run = run_spans, .finish = finish_spans};
	struct ul_sg_table *table = map->sg_table;

	table->access = map->sink ? sink_access : 0;
	table->try_dpdk = !map->dpdk_tried;
	return ul_job_batch_send(&map->local->slow, &table->job, &type, map);
}

/* Use a bounce buffer. The core will copy, so first check unknown memory by registering it. */
static int
choose_bounce(struct ul_map *map)
{
	clear(map->sg_table);
	ul_build_sg_outside(map);
	if (map->sg_table->lazy)
		return register_lazy(map);
	map->sg_table->probe = true;
	if (map->sg_table->span_count != 0)
		return register_spans(map, UL_ACCESS_LOCAL_WRITE);
	ul_sg_table_release(map);
	ul_map_uncharge(map);
	map->stage = UL_MAP_BOUNCE;
	return ul_map_advance(map);
}

/* Whether a sink is described as a list of fragments under its region's global key. */
static bool
takes_fragments(struct ul_map *map)
{
	const struct ul_domain *domain = map->local->domain;
	uint32_t map_on_demand = domain->settings.map_on_demand;
	const struct ul_sg_table *table = map->sg_table;

	if (map->mode != UL_REG_GLOBAL)
		return false;
	if (map_on_demand == 0 || table->count < UL_MAX(map_on_demand, 2))
		return !table->multi_mr && table->count <= map->max_frags;
	if (domain->dev->caps.windows)
		map->mode = UL_REG_FASTREG;
	return false;
}

/*
 * Whether the device will handle the buffer's tuples; if so, fill in sg_table->protection. A device
 * reports a wrong tuple only after sending it, so a source with metadata is checked in software.
 */
static bool
offloads(const struct ul_map *map, struct ul_sg_table *table)
{
	const struct ulnet_pi *pi = map->buf->pi;

	if (!table->dev->caps.integrity || !map->local->domain->settings.pi_offload ||
	    map->no_key || (!map->sink && pi->meta != NULL))
		return false;
	table->protection = (struct ul_protection){
		.block_size = pi->block_size,
		.blocks = map->length / ul_pi_unit(pi),
		.unchecked = pi->unchecked,
		.ref_tag = pi->ref_tag + map->offset / ul_pi_unit(pi),
		.app_tag = pi->app_tag,
		.sink = map->sink,
	};
	table->pi_offloaded = true;
	return true;
}

int
ul_sg_table_acquire(struct ul_map *map)
{
	struct ul_domain_core *local = map->local;
	struct ul_sg_table *table = ul_map_take(map, UL_MAP_SG_TABLES);
	bool fragments, keyed;

	if (table == NULL)
		return -EINPROGRESS;
	map->sg_table = table;
	table->job.local = local;
	table->dev = local->domain->dev;
	ul_list_init(&table->mapped_link);
	if ((map->buf->pi != NULL && !offloads(map, table)) || !ul_build_sg_entries(map))
		return choose_bounce(map);
	fragments = map->sink && !table->pi_offloaded && takes_fragments(map);
	keyed = table->pi_offloaded || (map->sink && !fragments);
	if (keyed && (map->no_key || table->count > table->dev->caps.max_indirect) &&
	    !(table->lazy && table->count == 1))
		return choose_bounce(map);
	if (table->lazy)
		return register_lazy(map);
	if (table->span_count != 0)
		return register_spans(map, UL_ACCESS_LOCAL_WRITE | UL_ACCESS_BIND);
	if (keyed && !table->pi_offloaded && map->mode == UL_REG_FASTREG &&
	    table->dev->caps.list_windows) {
		map->stage = UL_MAP_READY;
		return ul_window_acquire(map);
	}
	if (keyed) {
		map->stage = UL_MAP_KEY;
		return ul_sg_table_acquire_key(map);
	}
	if (fragments) {
		map->rkey = table->mr->rkey;
		map->frag_count = table->count;
		ul_count(&local->counters->global_keys, 1);
	}
	map->stage = UL_MAP_READY;
	return 0;
}

unsigned
ul_map_gather_list(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length)
{
	const struct ul_sg_table *table = map->sg_table;
	uint32_t left = *length;
	unsigned count = 0;

	while (count < max && left != 0 && map->cursor < table->count) {
		const struct ul_sge *entry = &table->entries[map->cursor];
		uint32_t take = UL_MIN(left, entry->length - map->consumed);

		sge[count++] = (struct ul_sge){entry->addr + map->consumed, take, entry->lkey};
		left -= take;
		map->consumed += take;
		if (map->consumed == entry->length) {
			map->cursor++;
			map->consumed = 0;
		}
	}
	*length -= left;
	return count;
}

struct ul_frag
ul_map_next_list_frag(struct ul_map *map)
{
	const struct ul_sg_table *table = map->sg_table;
	const struct ul_sge *entry;

	if (map->window != NULL)
		return (struct ul_frag){map->window->key->addr, map->length};
	if (table->indirect != NULL)
		return (struct ul_frag){table->indirect->key->addr, map->length};
	entry = &table->entries[map->cursor++];
	return (struct ul_frag){entry->addr, entry->length};
}
