/* SPDX-License-Identifier: BSD-3-Clause */
/* Growing and shrinking a pool set. The core decides; the slow thread makes and frees the pools. */
#include "mem/pool_private.h"
#include "mem/state.h"

#define RETRY_MS 1000
#define DEFAULT_IDLE_MS 300000
#define IDLE_CHECK_MS 1000U
#define POOL_HEADER UL_ROUND_UP(sizeof(struct ul_pool), UL_CACHE_LINE)

/* Round up to a half or whole cache line. Avoid multiples of 1 KiB, which share cache sets. */
static uint32_t
stride_of(size_t item_size)
{
	size_t stride = UL_ROUND_UP(item_size, item_size <= 32 ? 32U : UL_CACHE_LINE);

	return (uint32_t)(stride % 1024 == 0 ? stride + UL_CACHE_LINE : stride);
}

static size_t
pool_bytes(uint32_t count, uint32_t stride)
{
	return POOL_HEADER + (size_t)count * stride;
}

static int
make_pool(const struct ul_pool_set *set, uint32_t number, uint32_t count, struct ul_pool **made)
{
	const struct ul_pool_config *config = &set->config;
	uint32_t stride = stride_of(config->item_size);
	size_t bytes = pool_bytes(count, stride);
	struct ul_pool *pool = ul_alloc(set->core->runtime, bytes, set->core->node);
	int rc;

	if (pool == NULL)
		return UL_FAIL(-ENOMEM, "no memory for %u %s (%zu KiB): free some, or lower ntx",
			       count, config->name, UL_DIV_UP(bytes, 1024));
	pool->items = (char *)pool + POOL_HEADER;
	pool->count = count;
	pool->number = number;
	pool->stride = stride;
	for (uint32_t slot = count; slot-- > 0;) {
		struct ul_pool_item *item = ul_pool_item(pool, slot);

		item->next = pool->free;
		item->pool = pool;
		item->index = number << set->shift | slot;
		pool->free = item;
	}
	rc = config->fill != NULL ? config->fill(pool, config->ctx) : 0;
	if (rc != 0) {
		ul_free(set->core->runtime, pool, bytes);
		return rc;
	}
	*made = pool;
	return 0;
}

/* Frees @pool, which may be NULL, and the pools chained to it. */
static void
free_pools(const struct ul_pool_set *set, struct ul_pool *pool)
{
	while (pool != NULL) {
		struct ul_pool *next = pool->next;

		if (set->config.drain != NULL)
			set->config.drain(pool, set->config.ctx);
		ul_free(set->core->runtime, pool, pool_bytes(pool->count, pool->stride));
		pool = next;
	}
}

static void
add_pool(struct ul_pool_set *set, struct ul_pool *pool)
{
	set->pools[pool->number] = pool;
	set->total += pool->count;
	ul_pool_count_free(set, pool, (int32_t)pool->count);
}

/* Move a pool whose items are all free to the outgoing chain. */
static void
remove_pool(struct ul_pool_set *set, struct ul_pool *pool)
{
	set->pools[pool->number] = NULL;
	set->total -= pool->count;
	ul_pool_count_free(set, pool, -(int32_t)pool->count);
	pool->next = set->outgoing;
	set->outgoing = pool;
	ul_pool_count(set, UL_POOL_SHRINKS, 1);
	ul_count(&set->config.counters->pool_shrinks, 1);
}

static void
update_gauge(struct ul_pool_set *set)
{
	if (set->counted == set->total)
		return;
	ul_pool_count(set, UL_POOL_ITEMS, (int64_t)set->total - set->counted);
	set->counted = set->total;
}

static uint32_t
cap_of(const struct ul_pool_set *set)
{
	return atomic_load_explicit(&set->cap, memory_order_relaxed);
}

static uint32_t
idle_ms_of(const struct ul_pool_set *set)
{
	uint32_t ms = set->config.idle_ms;

	if (ms == 0)
		ms = atomic_load_explicit(&ul_mem_of(set->core->runtime)->idle_ms,
					  memory_order_relaxed);
	return ms != 0 ? ms : DEFAULT_IDLE_MS;
}

static void
start_idle_timer(struct ul_pool_set *set)
{
	if (!set->failed && set->total > set->config.first_pool && !ul_timer_running(&set->idle))
		ul_timer_start(&set->core->exec.timers, &set->idle,
			       UL_MIN(idle_ms_of(set) / 4 + 1, IDLE_CHECK_MS));
}

/* Runs on the data core when the slow thread has served the request. */
static void
on_answer(struct ul_call *call)
{
	struct ul_pool_set *set = UL_CONTAINER(call, struct ul_pool_set, request);

	atomic_fetch_sub(&ul_mem_of(set->core->runtime)->calls, 1);
	set->request_pending = false;
	ul_pool_unload(set);
	if (set->incoming != NULL) {
		set->incoming->last_used = set->core->exec.now;
		add_pool(set, set->incoming);
		set->incoming = NULL;
		ul_pool_count(set, UL_POOL_GROWS, 1);
		ul_count(&set->config.counters->pool_grows, 1);
	} else if (set->want_count != 0) {
		ul_count(&set->config.counters->pool_grow_failures, 1);
		if (!set->failed)
			ul_timer_start(&set->core->exec.timers, &set->retry, RETRY_MS);
	}
	set->want_count = 0;
	/* Ignore shortages from before the set had spare pools, or the new pool would be freed. */
	if (!ul_timer_running(&set->idle))
		set->pressure = ul_mem_pressure(ul_mem_of(set->core->runtime));
	start_idle_timer(set);
	ul_pool_schedule_wake(set);
	ul_pool_maintain(set);
}

static void
grow(struct ul_pool_set *set)
{
	if (make_pool(set, set->want_number, set->want_count, &set->incoming) == 0) {
		set->warned = false;
		return;
	}
	ul_mem_note_pressure(ul_mem_of(set->core->runtime));
	if (!set->warned)
		ul_log(ULNET_LOG_WARNING, "core %u gets no more %s, and asks again each second: %s",
		       set->core->index, set->config.name, ulnet_last_error());
	set->warned = true;
}

/* Runs on the slow thread. */
static void
on_request(struct ul_call *call)
{
	struct ul_pool_set *set = UL_CONTAINER(call, struct ul_pool_set, request);
	struct ul_runtime *runtime = set->core->runtime;

	free_pools(set, set->outgoing);
	set->outgoing = NULL;
	if (set->want_count != 0 && !atomic_load(&ul_mem_of(runtime)->stopping))
		grow(set);
	ul_exec_send(&runtime->slow, &set->core->exec, call, on_answer);
}

static void
send_request(struct ul_pool_set *set)
{
	struct ul_runtime *runtime = set->core->runtime;

	set->request_pending = true;
	atomic_fetch_add(&ul_mem_of(runtime)->calls, 1);
	ul_exec_send(&set->core->exec, &runtime->slow, &set->request, on_request);
}

uint32_t
ul_pool_low_water(const struct ul_pool_set *set, uint32_t total)
{
	return set->config.reserve + UL_MIN(total, set->config.per_pool) / 4;
}

bool
ul_pool_may_grow(const struct ul_pool_set *set)
{
	return !set->request_pending && set->total < cap_of(set) && !ul_timer_running(&set->retry);
}

static void
request_pool(struct ul_pool_set *set)
{
	uint32_t doubled = UL_MIN(UL_MAX(set->total, set->config.first_pool), set->config.per_pool);
	uint32_t cap = cap_of(set);
	uint32_t number = 0;

	while (number < set->slots && set->pools[number] != NULL)
		number++;
	if (number == set->slots || cap <= set->total ||
	    atomic_load(&ul_mem_of(set->core->runtime)->stopping))
		return;
	set->want_number = number;
	set->want_count = UL_MIN(doubled, cap - set->total);
	ul_count(&set->config.counters->pool_requests, 1);
	send_request(set);
}

static void
drain_failed(struct ul_pool_set *set)
{
	void (*drained)(void *ctx) = set->drained;

	if (set->request_pending)
		return;
	for (uint32_t number = 0; number < set->slots; number++) {
		struct ul_pool *pool = set->pools[number];

		if (pool != NULL && pool->free_count == pool->count)
			remove_pool(set, pool);
	}
	update_gauge(set);
	if (set->outgoing != NULL) {
		send_request(set);
	} else if (set->total == 0 && !set->waking && drained != NULL) {
		set->drained = NULL;
		drained(set->config.ctx);
	}
}

void
ul_pool_maintain(struct ul_pool_set *set)
{
	update_gauge(set);
	if (set->failed)
		drain_failed(set);
	else if (set->available <= ul_pool_low_water(set, set->total) && ul_pool_may_grow(set))
		request_pool(set);
}

static void
on_retry(struct ul_timer *timer)
{
	struct ul_pool_set *set = UL_CONTAINER(timer, struct ul_pool_set, retry);

	ul_pool_unload(set);
	ul_pool_maintain(set);
}

/* Whether @pool is unused, and the set would stay above its low-water mark without it. */
static bool
is_surplus(const struct ul_pool_set *set, const struct ul_pool *pool)
{
	return pool != NULL && pool->free_count == pool->count &&
	       set->available - pool->count > ul_pool_low_water(set, set->total - pool->count);
}

static void
release_idle(struct ul_pool_set *set)
{
	uint32_t pressure = ul_mem_pressure(ul_mem_of(set->core->runtime));
	uint64_t idle_ns = idle_ms_of(set) * UL_MS;

	/* Memory has run short since the last check, so free spare pools without waiting. */
	if (pressure != set->pressure)
		idle_ns = 0;
	set->pressure = pressure;
	for (uint32_t number = set->slots - 1; number > 0; number--) {
		struct ul_pool *pool = set->pools[number];

		if (is_surplus(set, pool) && set->core->exec.now - pool->last_used >= idle_ns)
			remove_pool(set, pool);
	}
	update_gauge(set);
	if (set->outgoing != NULL)
		send_request(set);
}

static void
on_idle_check(struct ul_timer *timer)
{
	struct ul_pool_set *set = UL_CONTAINER(timer, struct ul_pool_set, idle);

	if (atomic_load(&ul_mem_of(set->core->runtime)->stopping))
		return;
	ul_pool_unload(set);
	if (!set->request_pending)
		release_idle(set);
	start_idle_timer(set);
}

void
ul_pool_set_fail(struct ul_pool_set *set, void (*drained)(void *ctx))
{
	assert(!ul_pool_has_waiters(set, false) && !ul_pool_has_waiters(set, true));
	ul_pool_unload(set);
	set->failed = true;
	set->drained = drained;
	ul_timer_stop(&set->retry);
	ul_timer_stop(&set->idle);
	/* Send an empty request, so that the draining starts in a later poll, in on_answer(). */
	if (!set->request_pending)
		send_request(set);
}

bool
ul_pool_set_retire(struct ul_pool_set *set)
{
	if (!set->failed) {
		for (unsigned i = 0; i < UL_COUNT(set->waiters); i++)
			UL_LIST_FOREACH(node, &set->waiters[i])
				ul_list_remove(node);
		ul_pool_set_fail(set, NULL);
	}
	return !set->request_pending && !set->waking;
}

void
ul_pool_set_cap(struct ul_pool_set *set, uint32_t cap)
{
	cap = UL_MIN(UL_MAX(cap, set->config.first_pool), set->config.max_items);
	atomic_store_explicit(&set->cap, cap, memory_order_relaxed);
}

static size_t
set_bytes(uint32_t slots)
{
	return sizeof(struct ul_pool_set) + slots * sizeof(void *) +
	       UL_DIV_UP(slots, 64) * sizeof(uint64_t);
}

/* Round and bound the sizes in @config. Returns how many pools the set can have. */
static uint32_t
normalise_config(struct ul_pool_config *config, unsigned *shift)
{
	uint32_t slots;

	config->max_items = UL_MIN(UL_MAX(config->max_items, 1), UL_POOL_MAX_ITEMS);
	*shift = 0;
	while (1U << *shift < UL_MIN(config->per_pool, config->max_items))
		++*shift;
	config->per_pool = 1U << *shift;
	slots = UL_DIV_UP(config->max_items, config->per_pool);
	if (config->first_pool == 0 || config->first_pool >= config->per_pool)
		config->first_pool = UL_MIN(config->per_pool, config->max_items);
	else
		slots += *shift + 1;
	return UL_MIN(slots, UL_POOL_MAX_ITEMS >> *shift);
}

int
ul_pool_set_create(struct ulnet_core *core, const struct ul_pool_config *config,
		   struct ul_pool_set **created)
{
	struct ul_pool_config normalised = *config;
	unsigned shift;
	uint32_t slots = normalise_config(&normalised, &shift);
	struct ul_pool_set *set = ul_alloc(core->runtime, set_bytes(slots), core->node);

	if (set == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a core's %s: free some", config->name);
	set->core = core;
	set->config = normalised;
	if (normalised.counters == NULL)
		set->config.counters = &core->counters;
	set->shift = shift;
	set->slots = slots;
	set->pools = (void *)(set + 1);
	set->nonempty = (void *)(set->pools + slots);
	ul_list_init(&set->waiters[false]);
	ul_list_init(&set->waiters[true]);
	ul_timer_init(&set->retry, on_retry);
	ul_timer_init(&set->idle, on_idle_check);
	ul_pool_set_cap(set, normalised.max_items);
	if (!normalised.deferred) {
		struct ul_pool *first;
		int rc = make_pool(set, 0, normalised.first_pool, &first);

		if (rc != 0) {
			ul_pool_set_destroy(set);
			return rc;
		}
		add_pool(set, first);
	}
	*created = set;
	return 0;
}

void
ul_pool_set_destroy(struct ul_pool_set *set)
{
	if (set == NULL)
		return;
	ul_timer_stop(&set->retry);
	ul_timer_stop(&set->idle);
	free_pools(set, set->incoming);
	free_pools(set, set->outgoing);
	for (uint32_t number = 0; number < set->slots; number++)
		free_pools(set, set->pools[number]);
	ul_free(set->core->runtime, set, set_bytes(set->slots));
}
