/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing a domain. */
#include "mem/domain.h"

#include <inttypes.h>

#include "mem/buffers.h"
#include "mem/headroom.h"
#include "mem/map_private.h"

/* The smallest per-core shares of fmr_pool_size, fmr_flush_trigger and ntx. */
#define KEY_FLOOR 16
#define TRIGGER_FLOOR 12
#define SG_TABLE_FLOOR 16

#define QUIET_MS 60000 /* between two reports of a shortage */

#define FIRST_SG_TABLES 4
#define SG_TABLES_PER_POOL 64

/* Jobs in a batch: few registrations, so that transfers start soon, but a whole cache flush. */
#define SLOW_BATCH 16
#define CONTROL_BATCH 1024

static const char *const mode_names[] = {
	[UL_REG_FASTREG] = "fastreg",
	[UL_REG_CACHED] = "cached",
	[UL_REG_ONCE] = "once",
	[UL_REG_GLOBAL] = "global",
};

int
ul_domain_note_failure(struct ul_domain *domain, int rc, uint64_t length)
{
	struct ul_exec *slow = &domain->mem->runtime.slow;

	ul_count(&domain->settings.slow_counters->reg_failures, 1);
	if (!ul_is_shortage(rc))
		return rc;
	ul_mem_note_pressure(domain->mem);
	if (domain->quiet_until > slow->now)
		return rc;
	domain->quiet_until = slow->now + QUIET_MS * UL_MS;
	ul_explain_registration(domain, rc, length, UL_HEADROOM);
	ul_log(ULNET_LOG_WARNING, "transfers wait for memory: %s", ulnet_last_error());
	return rc;
}

int
ul_domain_register(struct ul_domain *domain, uintptr_t addr, uint64_t length, unsigned access,
		   struct ul_mr **mr)
{
	struct ul_mr_attr attr = {
		.addr = (void *)addr, .length = length, .access = access, .fd = -1};
	struct ul_dev *dev = domain->dev;
	struct ul_mr *made;
	int rc = dev->ops->mr_reg(dev, &attr, &made);

	if (rc == -ENOMEM && ul_regions_evict(domain->mem))
		rc = dev->ops->mr_reg(dev, &attr, &made);
	if (rc != 0)
		return ul_domain_note_failure(domain, rc, length);
	*mr = made;
	return 0;
}

static void
destroy_keys(struct ul_pool *pool, struct ul_dev *dev, uint32_t count)
{
	for (uint32_t slot = 0; slot < count; slot++) {
		const struct ul_indirect *indirect = ul_pool_item(pool, slot);

		dev->ops->key_destroy(dev, indirect->key);
	}
}

static int
fill_keys(struct ul_pool *pool, void *ctx)
{
	const struct ul_domain_core *local = ctx;
	struct ul_dev *dev = local->domain->dev;

	for (uint32_t slot = 0; slot < pool->count; slot++) {
		struct ul_indirect *indirect = ul_pool_item(pool, slot);
		int rc = dev->ops->key_create(dev, &indirect->key);

		if (rc != 0) {
			destroy_keys(pool, dev, slot);
			return UL_FAIL(rc, "%s made only %u of %u keys (%s): lower fmr_pool_size",
				       dev->name, slot, pool->count, strerror(-rc));
		}
	}
	return 0;
}

static void
drain_keys(struct ul_pool *pool, void *ctx)
{
	const struct ul_domain_core *local = ctx;

	destroy_keys(pool, local->domain->dev, pool->count);
}

static int
create_pools(struct ul_domain_core *local)
{
	const struct ul_domain_settings *settings = &local->domain->settings;
	uint32_t keys = ul_core_share(settings->fmr_pool_size, settings->core_count, KEY_FLOOR);
	uint32_t sg_tables = ul_domain_pool_cap(
		settings, ul_core_share(settings->ntx, settings->core_count, SG_TABLE_FLOOR));
	struct ul_pool_config config = {
		.name = "scatter tables",
		.kind = UL_POOL_LIST,
		.item_size = sizeof(struct ul_sg_table),
		.first_pool = FIRST_SG_TABLES,
		.per_pool = SG_TABLES_PER_POOL,
		.max_items = UL_MAX(sg_tables, FIRST_SG_TABLES),
		.reserve = 1,
		.idle_ms = settings->pool_idle,
		.counters = local->counters,
		.ctx = local,
	};
	int rc = ul_pool_set_create(local->core, &config, &local->sg_tables);

	if (rc != 0)
		return rc;
	config = (struct ul_pool_config){
		.name = "registration slots",
		.kind = UL_POOL_TEMP_MR,
		.item_size = sizeof(struct ul_temp_mr),
		.per_pool = keys,
		.max_items = ul_domain_pool_cap(settings, keys),
		.idle_ms = settings->pool_idle,
		.deferred = local->mode != UL_REG_CACHED && local->mode != UL_REG_ONCE,
		.counters = local->counters,
		.ctx = local,
	};
	rc = ul_pool_set_create(local->core, &config, &local->temp_mrs);
	if (rc != 0 || local->domain->dev->caps.max_indirect == 0)
		return rc;
	config.name = "indirect keys";
	config.kind = UL_POOL_KEY;
	config.item_size = sizeof(struct ul_indirect);
	config.deferred = local->mode != UL_REG_FASTREG;
	config.fill = fill_keys;
	config.drain = drain_keys;
	return ul_pool_set_create(local->core, &config, &local->keys);
}

static int
open_core(struct ul_domain *domain, struct ulnet_core *core)
{
	const struct ul_domain_settings *settings = &domain->settings;
	struct ul_counters *counters = settings->core_counters[core->index];
	struct ul_domain_core *local = ul_alloc(core->runtime, sizeof(*local), core->node);
	int rc;

	if (local == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a core's keys: free some");
	domain->cores[core->index] = local;
	local->domain = domain;
	local->core = core;
	local->counters = counters != NULL ? counters : &core->counters;
	local->mode = domain->mode;
	ul_job_batch_init(&local->slow, local, &core->runtime->slow, SLOW_BATCH);
	ul_job_batch_init(&local->control, local, &core->runtime->control, CONTROL_BATCH);
	ul_maps_init(local);
	rc = ul_key_cache_init(local, ul_core_share(settings->fmr_flush_trigger,
						    settings->core_count, TRIGGER_FLOOR));
	return rc != 0 ? rc : create_pools(local);
}

/* Slow thread: free the domain with its pools and MRs. No core uses the domain any more. */
static void
tear_down(struct ul_domain *domain)
{
	struct ul_runtime *runtime = &domain->mem->runtime;

	for (unsigned i = 0; i < runtime->core_count; i++) {
		struct ul_domain_core *local = domain->cores[i];

		if (local == NULL)
			continue;
		ul_pool_set_destroy(local->keys);
		ul_pool_set_destroy(local->temp_mrs);
		ul_pool_set_destroy(local->sg_tables);
		ul_key_cache_fini(local);
		ul_free(runtime, local, sizeof(*local));
	}
	UL_LIST_FOREACH(node, &domain->mem->regions)
		ul_region_detach(UL_CONTAINER(node, struct ulnet_region, link), domain);
	if (domain->any_mr != NULL)
		domain->dev->ops->mr_dereg(domain->dev, domain->any_mr);
	domain->mem->domains[domain->slot] = NULL;
	ul_free(runtime, domain, sizeof(*domain));
}

static int
choose_mode(struct ul_domain *domain)
{
	const struct ul_dev *dev = domain->dev;
	const struct ul_domain_settings *settings = &domain->settings;

	domain->mode = settings->registration;
	/* A window whose bounds are not enforced opens its whole region to the peer. */
	if (domain->mode == UL_REG_AUTO)
		domain->mode =
			dev->caps.windows && dev->caps.window_bounds ? UL_REG_FASTREG : UL_REG_ONCE;
	if (domain->mode != UL_REG_FASTREG || dev->caps.windows)
		return 0;
	if (!settings->failover)
		return UL_FAIL(-ENOTSUP,
			       "registration=fastreg needs memory windows, and %s has none: "
			       "use once, cached or global",
			       dev->name);
	/* A failover must not fail here, and `once` protects memory no less than `fastreg` does. */
	ul_log(ULNET_LOG_WARNING, "%s has no memory windows: registering as under once", dev->name);
	domain->mode = UL_REG_ONCE;
	return 0;
}

static int
configure(struct ul_domain *domain)
{
	const struct ul_dev_caps *caps = &domain->dev->caps;
	uint64_t limit = domain->settings.max_mr_size * UL_MIB;
	int rc = choose_mode(domain);

	if (rc != 0)
		return rc;
	domain->max_mr_size = limit != 0 ? UL_MIN(limit, caps->max_mr_size) : caps->max_mr_size;
	if (domain->max_mr_size < ULNET_MAX_PAYLOAD)
		return UL_FAIL(-ENOTSUP,
			       "%s registers at most %" PRIu64 " bytes at once: use a device that "
			       "takes 1 MiB",
			       domain->dev->name, domain->max_mr_size);
	domain->region_access = UL_ACCESS_LOCAL_WRITE;
	if (caps->windows || caps->max_indirect != 0)
		domain->region_access |= UL_ACCESS_BIND;
	if (domain->mode == UL_REG_GLOBAL)
		domain->region_access |= UL_ACCESS_REMOTE_WRITE;
	return 0;
}

/* No peer can use this MR's own key. */
static int
register_everything(struct ul_domain *domain)
{
	if (!domain->dev->caps.any_memory)
		return 0;
	return ul_domain_register(domain, 0, UL_ANY_MEMORY, UL_ACCESS_LOCAL_WRITE | UL_ACCESS_BIND,
				  &domain->any_mr);
}

static int
populate(struct ul_domain *domain)
{
	struct ul_runtime *runtime = &domain->mem->runtime;
	int rc = configure(domain);

	if (rc == 0)
		rc = register_everything(domain);
	UL_LIST_FOREACH(node, &domain->mem->regions) {
		struct ulnet_region *region = UL_CONTAINER(node, struct ulnet_region, link);

		if (rc == 0 && region->listed)
			rc = ul_region_attach(region, domain);
	}
	for (unsigned i = 0; rc == 0 && i < runtime->core_count; i++)
		if (ul_core_set_has(&domain->settings.cores, i))
			rc = open_core(domain, runtime->cores[i]);
	return rc;
}

static void
announce(struct ul_domain *domain)
{
	const struct ul_dev *dev = domain->dev;
	bool chosen = domain->settings.registration == UL_REG_AUTO;

	ul_log(ULNET_LOG_INFO, "%s: registration=%s%s; scatter lists use %s", dev->name,
	       mode_names[domain->mode], chosen ? ", the default for this device" : "",
	       dev->caps.max_indirect != 0 ? "indirect keys" : "bounce buffers");
}

int
ul_domain_open(struct ul_mem *mem, struct ul_domain_settings *settings, struct ul_dev *dev,
	       struct ul_domain **opened)
{
	struct ul_domain *domain;
	unsigned slot = 0;
	int rc;

	while (slot < UL_DOMAIN_SLOTS && mem->domains[slot] != NULL)
		slot++;
	if (slot == UL_DOMAIN_SLOTS)
		return UL_FAIL(-EBUSY, "too many failed devices are still in use: poll every core");
	domain = ul_alloc(&mem->runtime, sizeof(*domain), -1);
	if (domain == NULL)
		return UL_FAIL(-ENOMEM, "no memory to open %s: free some", dev->name);
	domain->mem = mem;
	domain->settings = *settings;
	domain->dev = dev;
	domain->slot = slot;
	mem->domains[slot] = domain;
	rc = populate(domain);
	if (rc != 0) {
		tear_down(domain);
		return rc;
	}
	domain->open = true;
	ul_buffers_configure(mem, settings);
	announce(domain);
	if (settings->registration == UL_REG_AUTO)
		settings->registration = domain->mode;
	*opened = domain;
	return 0;
}

/* Runs on the slow thread. */
static void
on_tear_down(struct ul_call *call)
{
	struct ul_domain *domain = UL_CONTAINER(call, struct ul_domain, call);
	struct ul_runtime *runtime = &domain->mem->runtime;
	struct ul_call *closed_call = domain->closed_call;
	ul_call_fn *closed = domain->closed;

	tear_down(domain);
	ul_exec_send(&runtime->slow, &runtime->control, closed_call, closed);
}

/* Control thread: one more core has closed. After the last, the slow thread frees the rest. */
static void
count_down(struct ul_domain *domain)
{
	struct ul_runtime *runtime = &domain->mem->runtime;

	if (--domain->closing_cores == 0)
		ul_exec_send(&runtime->control, &runtime->slow, &domain->call, on_tear_down);
}

static void
on_core_closed(struct ul_call *call)
{
	count_down(UL_CONTAINER(call, struct ul_domain_core, close)->domain);
}

/*
 * Every job is an item of one of the pool sets, so once the sets have drained no batch is in
 * flight.
 */
void
ul_domain_check_closed(struct ul_domain_core *local)
{
	if (!local->closing || local->sets_draining != 0 || local->waking)
		return;
	ul_exec_send(&local->core->exec, &local->core->runtime->control, &local->close,
		     on_core_closed);
}

static void
on_drained(void *ctx)
{
	struct ul_domain_core *local = ctx;

	local->sets_draining--;
	ul_domain_check_closed(local);
}

/* Runs on the data core. */
static void
on_close(struct ul_call *call)
{
	struct ul_domain_core *local = UL_CONTAINER(call, struct ul_domain_core, close);
	struct ul_pool_set *sets[] = {local->sg_tables, local->temp_mrs, local->keys};

	local->closing = true;
	ul_key_cache_flush(local);
	ul_timer_stop(&local->cache.timer);
	ul_timer_stop(&local->nomem_timer);
	for (unsigned i = 0; i < UL_COUNT(sets) && sets[i] != NULL; i++) {
		local->sets_draining++;
		ul_pool_set_fail(sets[i], on_drained);
	}
}

void
ul_domain_close(struct ul_domain *domain, struct ul_call *call, ul_call_fn *done)
{
	struct ul_runtime *runtime = &domain->mem->runtime;

	atomic_store(&domain->closing, true);
	domain->closed_call = call;
	domain->closed = done;
	domain->closing_cores = 1;
	/* Skip cores that never had a mapper: they hold nothing, and may have no thread. */
	for (unsigned i = 0; i < runtime->core_count; i++) {
		struct ul_domain_core *local = domain->cores[i];

		if (local == NULL || !local->used)
			continue;
		domain->closing_cores++;
		ul_exec_send(&runtime->control, &local->core->exec, &local->close, on_close);
	}
	count_down(domain);
}
