/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapping a list: registering what has no MR, and giving a sink its fragments or indirect key. */
#include "mem/headroom.h"
#include "mem/map_private.h"
#include "mem/pi.h"

static struct ul_plan *
plan_of(struct ul_job *job)
{
	return UL_CONTAINER(job, struct ul_plan, job);
}

static void
drop_holds(struct ul_plan *plan)
{
	while (plan->hold_count != 0)
		ul_region_drop(plan->holds[--plan->hold_count]);
}

static void
clear(struct ul_plan *plan)
{
	drop_holds(plan);
	plan->count = 0;
	plan->span_count = 0;
	plan->lazy = false;
	plan->several = false;
	plan->probe = false;
	plan->registered = false;
	plan->protects = false;
}

static void
put(struct ul_plan *plan)
{
	struct ul_domain_core *local = plan->job.local;

	if (plan->indirect != NULL) {
		ul_count(&local->counters->keys_in_use, -1);
		ul_count(&local->counters->pi_in_use, -(int64_t)plan->protects);
		ul_pool_put(local->keys, plan->indirect);
		plan->indirect = NULL;
	}
	if (atomic_load(&plan->orphan)) {
		atomic_store(&plan->orphan, false);
		atomic_fetch_sub(&local->domain->mem->abandoned_keys, 1);
	}
	clear(plan);
	ul_pool_put(local->plans, plan);
}

/* Either lane. */
static void
deregister_spans(struct ul_plan *plan)
{
	for (uint32_t i = 0; i < plan->span_count; i++) {
		if (plan->spans[i].mr != NULL)
			plan->dev->ops->mr_dereg(plan->dev, plan->spans[i].mr);
		plan->spans[i].mr = NULL;
	}
	ul_headroom_release(plan->job.local->domain->mem, plan->sink_bytes);
	plan->sink_bytes = 0;
}

/* Control lane. */
static void
unmap_key(struct ul_plan *plan)
{
	if (ul_list_empty(&plan->mapped_link))
		return;
	ul_list_remove(&plan->mapped_link);
	plan->dev->ops->key_unmap(plan->dev, plan->indirect->key);
}

void
ul_plans_sweep(struct ul_mem *mem)
{
	UL_LIST_FOREACH(node, &mem->mapped_plans) {
		struct ul_plan *plan = UL_CONTAINER(node, struct ul_plan, mapped_link);

		if (atomic_load(&plan->orphan))
			unmap_key(plan);
	}
}

static int
run_undo(struct ul_job *job)
{
	unmap_key(plan_of(job));
	deregister_spans(plan_of(job));
	return 0;
}

/* End a sink that the device checked as ul_pi_write() would: with its fault, or its tuples kept. */
static int
collect_tuples(const struct ul_plan *plan, struct ul_map *map)
{
	const struct ulnet_pi *pi = map->buf->pi;
	const struct ul_key *key = plan->indirect->key;
	uint32_t first = map->offset / ul_pi_unit(pi), count = map->arrived / ul_pi_unit(pi);
	uint32_t block = 0;

	if (!ul_pi_is_whole(pi, map->offset, map->arrived))
		return -EINVAL;
	map->fault.field = plan->dev->ops->key_check(key, count, &block);
	if (map->fault.field != 0) {
		map->fault.block = first + block;
		return -EBADMSG;
	}
	ul_pi_keep(pi, first, count, plan->dev->ops->key_tuples(key));
	return 0;
}

static void
finish_undo(struct ul_job *job)
{
	struct ul_map *map = job->map;

	if (map != NULL && map->sink && plan_of(job)->protects && map->arrived != 0)
		map->verdict = collect_tuples(plan_of(job), map);
	put(plan_of(job));
	if (map != NULL)
		ul_map_revoked(map);
}

/* Give a plan back, by way of the control lane if the device knows of it; @map then waits. */
static int
undo(struct ul_plan *plan, struct ul_map *map)
{
	static const struct ul_job_type type = {.run = run_undo, .finish = finish_undo};

	if (plan->registered || plan->indirect != NULL)
		return ul_courier_send(&plan->job.local->control, &plan->job, &type, map);
	put(plan);
	return 0;
}

int
ul_plan_release(struct ul_map *map)
{
	struct ul_plan *plan = map->plan;

	map->plan = NULL;
	return undo(plan, map);
}

void
ul_plan_abandon(struct ul_map *map)
{
	struct ul_plan *plan = map->plan;

	map->plan = NULL;
	/* The regions are free at once; whoever then removes one has the key unmapped first. */
	if (plan->indirect != NULL) {
		atomic_store(&plan->orphan, true);
		atomic_fetch_add(&map->local->domain->mem->abandoned_keys, 1);
	}
	drop_holds(plan);
	if (map->job != NULL)
		ul_job_abandon(map->job);
	else
		undo(plan, NULL);
}

/* Control lane. */
static int
run_key(struct ul_job *job)
{
	struct ul_plan *plan = plan_of(job);
	struct ul_domain *domain = job->local->domain;
	struct ul_counters *counters = domain->settings.control_counters;
	int rc;

	if (atomic_load(&plan->orphan))
		return -ECANCELED;
	if (plan->protects)
		rc = plan->dev->ops->key_protect(plan->dev, plan->indirect->key, plan->entries,
						 plan->count, &plan->protection);
	else
		rc = plan->dev->ops->key_map(plan->dev, plan->indirect->key, plan->entries,
					     plan->count);
	ul_count(&counters->pi_offloads, rc == 0 && plan->protects);
	ul_count(rc == 0 ? &counters->fast_regs : &counters->reg_failures, 1);
	if (rc == 0)
		ul_list_append(&domain->mem->mapped_plans, &plan->mapped_link);
	return rc;
}

static void
finish_key(struct ul_job *job)
{
	struct ul_plan *plan = plan_of(job);
	const struct ul_key *key = plan->indirect->key;
	struct ul_map *map = job->map;

	if (map == NULL) {
		undo(plan, NULL);
		return;
	}
	map->rkey = key->rkey;
	if (!map->sink) {
		plan->entries[0] = (struct ul_sge){key->addr, map->length, key->rkey};
		plan->count = 1;
	}
	map->stage = UL_MAP_READY;
	map->no_key = job->status == -ENOTSUP;
	ul_map_resume(map, map->no_key ? UL_JOB_AGAIN : job->status);
}

/* Sinks that hold every key may be waiting for this source, so it bounces if it finds none. */
static int
bounce_source(struct ul_map *map)
{
	map->no_key = true;
	ul_map_let_go(map);
	return ul_map_advance(map);
}

int
ul_plan_acquire_key(struct ul_map *map)
{
	static const struct ul_job_type type = {
		.run = run_key,
		.finish = finish_key,
		.makes_key = true,
	};
	struct ul_plan *plan = map->plan;

	if (map->sink)
		plan->indirect = ul_map_take(map, map->local->keys);
	else if (!ul_pool_has_waiters(map->local->keys, false))
		plan->indirect = ul_pool_get(map->local->keys);
	if (plan->indirect == NULL)
		return map->sink ? -EINPROGRESS : bounce_source(map);
	ul_count(&map->local->counters->pi_in_use, plan->protects);
	ul_count(&map->local->counters->keys_in_use, 1);
	return ul_courier_send(&map->local->control, &plan->job, &type, map);
}

static int
fill_spans(const struct ul_plan *plan, struct ul_domain *domain)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < plan->span_count; i++)
		rc = ul_region_fill(domain, plan->spans[i].addr, plan->spans[i].length);
	return rc;
}

/* Slow lane. */
static int
run_lazy(struct ul_job *job)
{
	struct ul_domain *domain = job->local->domain;
	int rc = fill_spans(plan_of(job), domain);

	if (rc == -ENOMEM && ul_regions_evict(domain->mem))
		rc = fill_spans(plan_of(job), domain);
	return rc;
}

static void
finish_lazy(struct ul_job *job)
{
	struct ul_map *map = job->map;

	if (map == NULL) {
		put(plan_of(job));
		return;
	}
	/*
	 * If a whole MR's range has a hole, is too much to pin or has been evicted again, the
	 * transfer's own may do.
	 */
	map->no_lazy = true;
	ul_map_resume(map, UL_JOB_AGAIN);
}

static int
register_lazy(struct ul_map *map)
{
	static const struct ul_job_type type = {.run = run_lazy, .finish = finish_lazy};

	drop_holds(map->plan); /* so that the slow lane may evict what no transfer is using */
	return ul_courier_send(&map->local->slow, &map->plan->job, &type, map);
}

static bool
adopt_spans(const struct ul_plan *plan, struct ul_mem *mem)
{
	bool any = false;

	for (uint32_t i = 0; i < plan->span_count; i++)
		any |= ul_dpdk_adopt(mem, plan->spans[i].addr);
	return any;
}

/* Slow lane. Nobody has seen what it registers here, so it can unwind that itself. */
static int
run_spans(struct ul_job *job)
{
	struct ul_plan *plan = plan_of(job);
	struct ul_domain *domain = job->local->domain;
	uint64_t bytes = 0;
	int rc = 0;

	if (plan->may_adopt && adopt_spans(plan, domain->mem))
		return UL_JOB_AGAIN;
	for (uint32_t i = 0; rc == 0 && i < plan->span_count; i++) {
		struct ul_span *span = &plan->spans[i];

		rc = atomic_load(&job->abandoned)
			     ? -ECANCELED
			     : ul_domain_register(domain, span->addr, span->length, plan->access,
						  &span->mr);
		ul_count(&domain->settings.slow_counters->temp_regs, rc == 0);
		bytes += span->length;
	}
	if (rc == 0 && (plan->access & UL_ACCESS_BIND)) {
		rc = ul_headroom_admit(domain, bytes);
		plan->sink_bytes = rc == 0 ? bytes : 0;
	}
	if (rc != 0 || plan->probe) {
		deregister_spans(plan);
		return rc;
	}
	for (uint32_t i = 0; i < plan->count; i++)
		if (plan->span_of[i] != UL_NO_SPAN)
			plan->entries[i].lkey = plan->spans[plan->span_of[i]].mr->lkey;
	return 0;
}

static void
finish_spans(struct ul_job *job)
{
	struct ul_plan *plan = plan_of(job);
	struct ul_map *map = job->map;
	int status = job->status;

	plan->registered = status == 0 && !plan->probe;
	if (map == NULL) {
		undo(plan, NULL);
		return;
	}
	map->no_adopt |= status == UL_JOB_AGAIN;
	if (plan->probe) {
		map->stage = UL_MAP_BOUNCE;
		ul_plan_release(map);
	} else {
		map->stage = map->sink || plan->protects ? UL_MAP_KEY : UL_MAP_READY;
	}
	ul_map_resume(map, status);
}

static int
register_spans(struct ul_map *map, unsigned sink_access)
{
	static const struct ul_job_type type = {.run = run_spans, .finish = finish_spans};
	struct ul_plan *plan = map->plan;

	plan->access = map->sink ? sink_access : 0;
	plan->may_adopt = !map->no_adopt;
	return ul_courier_send(&map->local->slow, &plan->job, &type, map);
}

/* The core itself will copy, so a device must first vouch for the memory. */
static int
choose_bounce(struct ul_map *map)
{
	clear(map->plan);
	ul_survey_outside(map);
	if (map->plan->lazy)
		return register_lazy(map);
	map->plan->probe = true;
	if (map->plan->span_count != 0)
		return register_spans(map, UL_ACCESS_LOCAL_WRITE);
	ul_plan_release(map);
	map->stage = UL_MAP_BOUNCE;
	return ul_map_advance(map);
}

/* Whether a surveyed sink goes as fragments under its region's own key. */
static bool
takes_fragments(struct ul_map *map)
{
	const struct ul_domain *domain = map->local->domain;
	uint32_t map_on_demand = domain->settings.map_on_demand;
	const struct ul_plan *plan = map->plan;

	if (map->mode != UL_REG_GLOBAL)
		return false;
	if (map_on_demand == 0 || plan->count < UL_MAX(map_on_demand, 2))
		return !plan->several && plan->count <= map->max_frags;
	if (domain->dev->caps.windows)
		map->mode = UL_REG_FASTREG;
	return false;
}

/*
 * Whether the device is to see to the buffer's tuples; if so, the plan says how. It reports a wrong
 * one only after sending it, so a source that has its own is checked in software first.
 */
static bool
offloads(const struct ul_map *map, struct ul_plan *plan)
{
	const struct ulnet_pi *pi = map->buf->pi;

	if (!plan->dev->caps.integrity || !map->local->domain->settings.pi_offload || map->no_key ||
	    (!map->sink && pi->meta != NULL))
		return false;
	plan->protection = (struct ul_protection){
		.block_size = pi->block_size,
		.blocks = map->length / ul_pi_unit(pi),
		.unchecked = pi->unchecked,
		.ref_tag = pi->ref_tag + map->offset / ul_pi_unit(pi),
		.app_tag = pi->app_tag,
		.sink = map->sink,
	};
	plan->protects = true;
	return true;
}

int
ul_plan_acquire(struct ul_map *map)
{
	struct ul_domain_core *local = map->local;
	struct ul_plan *plan = ul_map_take(map, local->plans);
	bool fragments, keyed;

	if (plan == NULL)
		return -EINPROGRESS;
	map->plan = plan;
	plan->job.local = local;
	plan->dev = local->domain->dev;
	ul_list_init(&plan->mapped_link);
	if ((map->buf->pi != NULL && !offloads(map, plan)) || !ul_survey_entries(map))
		return choose_bounce(map);
	fragments = map->sink && !plan->protects && takes_fragments(map);
	keyed = plan->protects || (map->sink && !fragments);
	if (keyed && (map->no_key || plan->count > plan->dev->caps.max_indirect) &&
	    !(plan->lazy && plan->count == 1))
		return choose_bounce(map);
	if (plan->lazy)
		return register_lazy(map);
	if (plan->span_count != 0)
		return register_spans(map, UL_ACCESS_LOCAL_WRITE | UL_ACCESS_BIND);
	if (keyed) {
		map->stage = UL_MAP_KEY;
		return ul_plan_acquire_key(map);
	}
	if (fragments) {
		map->rkey = plan->mr->rkey;
		map->frag_count = plan->count;
		ul_count(&local->counters->global_keys, 1);
	}
	map->stage = UL_MAP_READY;
	return 0;
}

unsigned
ul_map_gather_list(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length)
{
	const struct ul_plan *plan = map->plan;
	uint32_t left = *length;
	unsigned count = 0;

	while (count < max && left != 0 && map->cursor < plan->count) {
		const struct ul_sge *entry = &plan->entries[map->cursor];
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
	const struct ul_plan *plan = map->plan;
	const struct ul_sge *entry;

	if (plan->indirect != NULL)
		return (struct ul_frag){plan->indirect->key->addr, map->length};
	entry = &plan->entries[map->cursor++];
	return (struct ul_frag){entry->addr, entry->length};
}
