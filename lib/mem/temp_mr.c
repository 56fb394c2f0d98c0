/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Temporary MRs, each of which covers exactly one sink. With registration=cached a released MR is
 * kept for the next transfer of the same range. That is done only within a region, because
 * elsewhere ulnet cannot know when the memory is unmapped.
 */
#include "mem/headroom.h"
#include "mem/map_private.h"

#define AGE_CHECK_MS 1000U
#define MAX_BUCKET_BITS 14

static struct ul_temp_mr *
temp_mr_of(struct ul_job *job)
{
	return UL_CONTAINER(job, struct ul_temp_mr, job);
}

/* Runs on the control thread. */
static void
deregister(struct ul_temp_mr *temp_mr)
{
	struct ul_dev *dev = temp_mr->domain->dev;

	ul_list_remove(&temp_mr->region_link);
	if (temp_mr->mr == NULL)
		return;
	dev->ops->mr_dereg(dev, temp_mr->mr);
	temp_mr->mr = NULL;
	ul_headroom_release(temp_mr->domain->mem, temp_mr->length);
}

void
ul_temp_mrs_sweep(struct ulnet_region *region)
{
	UL_LIST_FOREACH(node, &region->temp_mrs)
		deregister(UL_CONTAINER(node, struct ul_temp_mr, region_link));
}

static int
run_removal(struct ul_job *job)
{
	deregister(temp_mr_of(job));
	return 0;
}

static void
finish_removal(struct ul_job *job)
{
	struct ul_domain_core *local = job->local;
	struct ul_map *map = job->map;

	ul_pool_put(local->temp_mrs, job);
	if (map != NULL)
		ul_map_revoked(map);
	else
		ul_maps_retry_nomem(local);
}

static const struct ul_job_type removal = {.run = run_removal, .finish = finish_removal};

/* Queue the removal of every cached MR. Count one flush, of those MRs plus @more. */
static void
drop_idle(struct ul_domain_core *local, uint32_t more)
{
	struct ul_key_cache *cache = &local->cache;

	UL_LIST_FOREACH(node, &cache->idle) {
		struct ul_temp_mr *temp_mr = UL_CONTAINER(node, struct ul_temp_mr, job.link);

		ul_list_remove(node);
		ul_list_remove(&temp_mr->bucket_link);
		ul_job_batch_add(&local->control, &temp_mr->job, &removal, NULL);
	}
	ul_count(&local->counters->cache_flushes, 1);
	ul_count(&local->counters->cache_flushed, cache->count + more);
	ul_count(&local->counters->cache_keys, -(int64_t)cache->count);
	cache->count = 0;
}

void
ul_key_cache_flush(struct ul_domain_core *local)
{
	if (local->cache.count == 0)
		return;
	drop_idle(local, 0);
	ul_job_batch_dispatch(&local->control);
}

static void
start_ageing(struct ul_domain_core *local)
{
	uint32_t idle_ms = local->domain->settings.pool_idle;

	local->cache.pressure = ul_mem_pressure(local->domain->mem);
	ul_timer_start(&local->core->exec.timers, &local->cache.timer,
		       UL_MIN(idle_ms / 4 + 1, AGE_CHECK_MS));
}

static void
on_age_check(struct ul_timer *timer)
{
	struct ul_domain_core *local = UL_CONTAINER(timer, struct ul_domain_core, cache.timer);
	const struct ul_key_cache *cache = &local->cache;

	if (cache->pressure != ul_mem_pressure(local->domain->mem) ||
	    local->core->exec.now - cache->last_used >= local->domain->settings.pool_idle * UL_MS)
		ul_key_cache_flush(local);
	if (cache->count != 0)
		start_ageing(local);
}

static struct ul_list *
bucket_of(const struct ul_key_cache *cache, uintptr_t addr, uint32_t length)
{
	return &cache->buckets[ul_hash(addr + length, cache->bits)];
}

static struct ul_temp_mr *
take_cached(const struct ul_map *map)
{
	struct ul_domain_core *local = map->local;

	UL_LIST_FOREACH(node, bucket_of(&local->cache, map->addr, map->length)) {
		struct ul_temp_mr *temp_mr = UL_CONTAINER(node, struct ul_temp_mr, bucket_link);

		if (temp_mr->addr != map->addr || temp_mr->length != map->length ||
		    temp_mr->serial != map->serial)
			continue;
		ul_list_remove(node);
		ul_list_remove(&temp_mr->job.link);
		local->cache.count--;
		ul_count(&local->counters->cache_keys, -1);
		ul_count(&local->counters->cache_hits, 1);
		return temp_mr;
	}
	return NULL;
}

static void
keep(struct ul_domain_core *local, struct ul_temp_mr *temp_mr)
{
	struct ul_key_cache *cache = &local->cache;

	ul_list_append(&cache->idle, &temp_mr->job.link);
	ul_list_prepend(bucket_of(cache, temp_mr->addr, temp_mr->length), &temp_mr->bucket_link);
	cache->count++;
	cache->last_used = local->core->exec.now;
	ul_count(&local->counters->cache_keys, 1);
	if (cache->count >= cache->trigger || ul_pool_has_waiters(local->temp_mrs, false) ||
	    !ul_list_empty(&local->nomem_waiters))
		ul_key_cache_flush(local);
	else if (!ul_timer_running(&cache->timer))
		start_ageing(local);
}

static void
give(struct ul_map *map, struct ul_temp_mr *temp_mr)
{
	map->temp_mr = temp_mr;
	map->rkey = temp_mr->rkey;
	map->stage = UL_MAP_READY;
	ul_count(&map->local->counters->keys_in_use, 1);
}

/* Runs on the slow thread. */
static int
run_registration(struct ul_job *job)
{
	struct ul_temp_mr *temp_mr = temp_mr_of(job);
	struct ul_domain *domain = job->local->domain;
	struct ul_mr *mr;
	int rc;

	if (temp_mr->try_dpdk && ul_dpdk_add_region(domain->mem, temp_mr->addr))
		return UL_JOB_AGAIN;
	rc = ul_domain_register(domain, temp_mr->addr, temp_mr->length,
				UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE, &mr);
	if (rc != 0)
		return rc;
	rc = ul_headroom_admit(domain, temp_mr->length);
	if (rc != 0) {
		domain->dev->ops->mr_dereg(domain->dev, mr);
		return rc;
	}
	temp_mr->mr = mr;
	temp_mr->rkey = mr->rkey;
	if (temp_mr->region != NULL)
		temp_mr->region->has_temp_mr = true;
	else
		ul_count(&domain->settings.slow_counters->once_regs, 1);
	return 0;
}

/*
 * Control thread, before any peer has the key: list the MR in its region, so that unregistering the
 * region can revoke the key.
 */
static void
publish_registration(struct ul_job *job)
{
	struct ul_temp_mr *temp_mr = temp_mr_of(job);

	ul_list_append(&temp_mr->region->temp_mrs, &temp_mr->region_link);
}

static void
finish_registration(struct ul_job *job)
{
	struct ul_map *map = job->map;
	int status = job->status;

	if (status != 0)
		ul_pool_put(job->local->temp_mrs, job);
	else if (map == NULL)
		ul_job_batch_send(&job->local->control, job, &removal, NULL);
	else
		give(map, temp_mr_of(job));
	if (map == NULL)
		return;
	map->dpdk_tried |= status == UL_JOB_AGAIN;
	ul_map_resume(map, status);
}

int
ul_temp_mr_acquire(struct ul_map *map)
{
	static const struct ul_job_type once = {
		.run = run_registration,
		.finish = finish_registration,
		.makes_key = true,
	};
	static const struct ul_job_type cached = {
		.run = run_registration,
		.publish = publish_registration,
		.finish = finish_registration,
		.makes_key = true,
	};
	struct ul_domain_core *local = map->local;
	bool keeps = map->mode == UL_REG_CACHED && map->region != NULL;
	struct ul_temp_mr *temp_mr = NULL;

	if (keeps && local->domain->settings.fmr_cache != 0)
		temp_mr = take_cached(map);
	if (temp_mr != NULL) {
		give(map, temp_mr);
		return 0;
	}
	temp_mr = ul_map_take(map, UL_MAP_TEMP_MRS);
	if (temp_mr == NULL) {
		ul_key_cache_flush(local);
		return -EINPROGRESS;
	}
	temp_mr->domain = local->domain;
	temp_mr->addr = map->addr;
	temp_mr->length = map->length;
	temp_mr->region = keeps ? map->region : NULL;
	temp_mr->serial = keeps ? map->serial : 0;
	temp_mr->try_dpdk = map->region == NULL && !map->dpdk_tried;
	ul_list_init(&temp_mr->region_link);
	ul_count(&local->counters->cache_misses, keeps);
	return ul_job_batch_send(&local->slow, &temp_mr->job, keeps ? &cached : &once, map);
}

int
ul_temp_mr_release(struct ul_map *map, bool failed)
{
	struct ul_domain_core *local = map->local;
	struct ul_temp_mr *temp_mr = map->temp_mr;

	map->temp_mr = NULL;
	ul_count(&local->counters->keys_in_use, -1);
	if (temp_mr->region != NULL && !failed) {
		keep(local, temp_mr);
		return 0;
	}
	/*
	 * Remove the transfer's own key last, so that the cached keys are gone when the transfer
	 * ends.
	 */
	if (failed && (temp_mr->region != NULL || local->cache.count != 0))
		drop_idle(local, temp_mr->region != NULL);
	return ul_job_batch_send(&local->control, &temp_mr->job, &removal, map);
}

int
ul_key_cache_init(struct ul_domain_core *local, uint32_t trigger)
{
	struct ul_key_cache *cache = &local->cache;

	ul_list_init(&cache->idle);
	ul_timer_init(&cache->timer, on_age_check);
	cache->trigger = trigger;
	if (local->mode != UL_REG_CACHED)
		return 0;
	cache->bits = 1;
	while (1U << cache->bits < trigger && cache->bits < MAX_BUCKET_BITS)
		cache->bits++;
	cache->buckets = ul_alloc(local->core->runtime, sizeof(struct ul_list) << cache->bits,
				  local->core->node);
	if (cache->buckets == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a key cache: lower fmr_flush_trigger");
	for (uint32_t i = 0; i < 1U << cache->bits; i++)
		ul_list_init(&cache->buckets[i]);
	return 0;
}

void
ul_key_cache_fini(struct ul_domain_core *local)
{
	ul_free(local->core->runtime, local->cache.buckets,
		sizeof(struct ul_list) << local->cache.bits);
}
