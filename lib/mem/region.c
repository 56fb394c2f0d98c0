/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a region: adding, holding, closing and removing it. */
#include "mem/region.h"

#include <inttypes.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mem/heap.h"
#include "mem/map_private.h"
#include "util/sized.h"

#define DRAIN_CHECK_MS 20

struct ulnet_region *
ul_region_hold(const struct ulnet_core *core, uintptr_t addr, uint64_t *serial)
{
	struct ul_mem *mem = ul_mem_of(core->runtime);
	struct ulnet_region *region = ul_table_find(&mem->table, addr);
	_Atomic uint32_t *hold;

	if (region == NULL)
		return NULL;
	hold = ul_region_hold_of(region, core);
	if (mem->has_membarrier)
		ul_region_raise(hold);
	else
		atomic_fetch_add(hold, 1);
	*serial = atomic_load(&region->serial);
	/* Since the search, the structure may have been reused for another range. */
	if (*serial != 0 && ul_region_left(region, addr) != 0)
		return region;
	ul_region_drop(hold);
	return NULL;
}

struct ulnet_region *
ul_hold_set_add(struct ul_hold_set *set, const struct ulnet_core *core, uintptr_t addr)
{
	struct ulnet_region *region;
	uint64_t serial;

	if (set->count != 0 && ul_region_left(set->regions[set->count - 1], addr) != 0)
		return set->regions[set->count - 1];
	region = set->count < UL_COUNT(set->regions) ? ul_region_hold(core, addr, &serial) : NULL;
	if (region != NULL)
		set->regions[set->count++] = region;
	return region;
}

void
ul_hold_set_drop(struct ul_hold_set *set, const struct ulnet_core *core)
{
	while (set->count != 0)
		ul_region_drop(ul_region_hold_of(set->regions[--set->count], core));
}

static bool
is_held(const struct ulnet_region *region)
{
	for (unsigned core = 0; core < region->mem->runtime.core_count; core++)
		if (atomic_load(&region->holds[core].count) != 0)
			return true;
	return false;
}

/* Afterwards each core's hold is either visible in its count, or fails. Returns the old serial. */
static uint64_t
close_region(struct ulnet_region *region)
{
	const struct ul_mem *mem = region->mem;
	uint64_t serial = atomic_exchange(&region->serial, 0);

	/* membarrier() cannot fail once the process has registered for it. */
	if (mem->has_membarrier && !mem->runtime.env.stepped)
		syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
	return serial;
}

bool
ul_region_try_close(struct ulnet_region *region)
{
	uint64_t serial;

	if (is_held(region))
		return false;
	serial = close_region(region);
	if (!is_held(region))
		return true;
	atomic_store(&region->serial, serial);
	return false;
}

void
ul_region_open(struct ulnet_region *region)
{
	atomic_store(&region->serial, ++region->mem->last_serial);
}

static size_t
region_bytes(const struct ul_mem *mem)
{
	return sizeof(struct ulnet_region) +
	       mem->runtime.core_count * sizeof(struct ul_region_holds);
}

/* Reuse the structure that was freed first, so that a double unregister is most likely caught. */
static struct ulnet_region *
spare_region(struct ul_mem *mem)
{
	struct ulnet_region *region = UL_LIST_FIRST(&mem->spare_regions, struct ulnet_region, link);

	if (region != NULL)
		return region;
	region = ul_alloc(&mem->runtime, region_bytes(mem), -1);
	if (region == NULL)
		return NULL;
	region->mem = mem;
	ul_list_init(&region->side_link);
	ul_list_init(&region->temp_mrs);
	ul_list_append(&mem->spare_regions, &region->link);
	return region;
}

static void
detach_all(struct ulnet_region *region)
{
	for (unsigned slot = 0; slot < UL_DOMAIN_SLOTS; slot++)
		if (region->mem->domains[slot] != NULL)
			ul_region_detach(region, region->mem->domains[slot]);
}

static int
attach_all(struct ulnet_region *region)
{
	for (unsigned slot = 0; slot < UL_DOMAIN_SLOTS; slot++) {
		struct ul_domain *domain = region->mem->domains[slot];
		int rc;

		if (domain == NULL || atomic_load(&domain->closing))
			continue;
		rc = ul_region_attach(region, domain);
		if (rc != 0) {
			detach_all(region);
			return rc;
		}
	}
	return 0;
}

int
ul_region_add(struct ul_mem *mem, const struct ul_region_spec *spec, struct ulnet_region **added)
{
	struct ulnet_region *region;
	int rc;

	if (mem->region_count == UL_MAX_REGIONS)
		return UL_FAIL(-ENOSPC, "there are %u regions already: register fewer, larger ones",
			       UL_MAX_REGIONS);
	if (ul_table_overlap(&mem->table, spec->start, spec->start + spec->length) != NULL)
		return UL_FAIL(-EEXIST,
			       "the range at %#" PRIxPTR
			       " overlaps a region: unregister that first",
			       spec->start);
	rc = ul_table_reserve(&mem->table, &mem->runtime);
	if (rc != 0)
		return rc;
	region = spare_region(mem);
	if (region == NULL)
		return UL_FAIL(-ENOMEM, "no memory to describe a region: free some");
	region->spec = *spec;
	region->has_temp_mr = false;
	rc = attach_all(region);
	if (rc != 0)
		return rc;
	ul_list_move(&mem->regions, &region->link);
	mem->region_count++;
	ul_count(&mem->runtime.slow_counters.regions, 1);
	ul_region_open(region);
	region->listed = true;
	ul_table_insert(&mem->table, spec->start, spec->start + spec->length, region);
	*added = region;
	return 0;
}

static void
unlist(struct ulnet_region *region)
{
	ul_table_remove(&region->mem->table, region->spec.start);
	region->listed = false;
}

/* Whether the control thread may still have cached or abandoned keys that reach @region. */
static bool
needs_sweep(struct ulnet_region *region)
{
	return region->has_temp_mr || atomic_load(&region->mem->abandoned_keys) != 0;
}

/* Runs on the control thread. */
static int
sweep(void *arg)
{
	struct ulnet_region *region = arg;

	ul_temp_mrs_sweep(region);
	ul_sg_tables_sweep(region->mem);
	return 0;
}

static int
remove_region(void *arg)
{
	struct ulnet_region *region = arg;
	struct ul_mem *mem = region->mem;

	detach_all(region);
	if (region->spec.chunk != NULL)
		ul_chunk_free(region->spec.chunk);
	ul_list_move(&mem->spare_regions, &region->link);
	mem->region_count--;
	ul_count(&mem->runtime.slow_counters.regions, -1);
	return 0;
}

static void
on_swept(struct ul_call *call)
{
	struct ulnet_region *region = UL_CONTAINER(call, struct ulnet_region, call);

	remove_region(region);
	atomic_fetch_sub(&region->mem->calls, 1);
}

static void
on_sweep(struct ul_call *call)
{
	struct ulnet_region *region = UL_CONTAINER(call, struct ulnet_region, call);
	struct ul_runtime *runtime = &region->mem->runtime;

	sweep(region);
	ul_exec_send(&runtime->control, &runtime->slow, call, on_swept);
}

static void
remove_when_unheld(struct ulnet_region *region)
{
	struct ul_mem *mem = region->mem;

	if (is_held(region)) {
		ul_list_append(&mem->draining, &region->side_link);
		if (!ul_timer_running(&mem->drain_timer))
			ul_timer_start(&mem->runtime.slow.timers, &mem->drain_timer,
				       DRAIN_CHECK_MS);
	} else if (needs_sweep(region)) {
		atomic_fetch_add(&mem->calls, 1);
		ul_exec_send(&mem->runtime.slow, &mem->runtime.control, &region->call, on_sweep);
	} else {
		remove_region(region);
	}
}

static void
on_drain_check(struct ul_timer *timer)
{
	struct ul_mem *mem = UL_CONTAINER(timer, struct ul_mem, drain_timer);
	struct ul_list due;

	if (atomic_load(&mem->stopping))
		return;
	ul_list_init(&due);
	ul_list_splice(&due, &mem->draining);
	UL_LIST_FOREACH(node, &due) {
		ul_list_remove(node);
		remove_when_unheld(UL_CONTAINER(node, struct ulnet_region, side_link));
	}
}

void
ul_region_retire(struct ulnet_region *region)
{
	if (region->mem->finished)
		return;
	close_region(region);
	unlist(region);
	remove_when_unheld(region);
}

struct registration {
	struct ul_mem *mem;
	struct ul_region_spec spec;
	struct ulnet_region *region;
};

static int
run_register(void *arg)
{
	struct registration *request = arg;
	const struct ul_region_spec *spec = &request->spec;
	int rc;

	ul_dpdk_retire_regions(request->mem, spec->start, spec->start + spec->length);
	rc = ul_region_add(request->mem, spec, &request->region);
	if (rc == -ENOMEM)
		ul_mem_note_pressure(request->mem);
	return rc;
}

int
ulnet_region_register(struct ulnet_engine *engine, const struct ulnet_region_opts *opts,
		      struct ulnet_region **region)
{
	struct registration request;
	struct ulnet_region_opts own;
	int rc;

	if (engine == NULL || opts == NULL || region == NULL)
		return UL_FAIL(-EINVAL, "ulnet_region_register() needs all three arguments");
	rc = ul_sized_read(&own, sizeof(own), opts,
			   UL_SIZE_THROUGH(struct ulnet_region_opts, reserved));
	if (rc != 0)
		return UL_FAIL(rc,
			       "set the region options' size to their sizeof, and zero the rest");
	if ((own.flags & ~(uint32_t)ULNET_REGION_LAZY) != 0 || own.reserved != 0)
		return UL_FAIL(-EINVAL, "the region options have unknown flags: zero them first");
	if (own.memory_type != ULNET_MEMORY_HOST)
		return UL_FAIL(-ENOTSUP, "memory type %u is unknown: use ULNET_MEMORY_HOST",
			       own.memory_type);
	if (own.addr == NULL || own.length == 0 || own.length > INT64_MAX ||
	    (uintptr_t)own.addr + own.length < own.length)
		return UL_FAIL(-EINVAL, "%" PRIu64 " bytes at %p are no range: give mapped memory",
			       own.length, own.addr);
	request.mem = ul_mem_of(ul_runtime_of(engine));
	request.spec = (struct ul_region_spec){
		.start = (uintptr_t)own.addr,
		.length = own.length,
		.kind = UL_REGION_USER,
		.lazy = (own.flags & ULNET_REGION_LAZY) != 0,
		.fd = -1,
	};
	rc = ul_exec_run(&ul_runtime_of(engine)->slow, run_register, &request);
	if (rc == 0)
		*region = request.region;
	return rc;
}

/* Returns -EINPROGRESS if the region is closed but cannot be removed until its keys are revoked. */
static int
run_unregister(void *arg)
{
	struct ulnet_region *region = arg;

	if (!region->listed || region->spec.kind != UL_REGION_USER)
		return UL_FAIL(-EINVAL, "the region is unregistered already");
	if (!ul_region_try_close(region))
		return UL_FAIL(-EBUSY, "a transfer is using the region: wait for its event");
	unlist(region);
	return needs_sweep(region) ? -EINPROGRESS : remove_region(region);
}

int
ulnet_region_unregister(struct ulnet_engine *engine, struct ulnet_region *region)
{
	int rc;

	if (engine == NULL || region == NULL || region->mem != ul_mem_of(ul_runtime_of(engine)))
		return UL_FAIL(-EINVAL, "give ulnet_region_unregister() a region of this engine");
	rc = ul_exec_run(&ul_runtime_of(engine)->slow, run_unregister, region);
	if (rc != -EINPROGRESS)
		return rc;
	ul_exec_run(&ul_runtime_of(engine)->control, sweep, region);
	return ul_exec_run(&ul_runtime_of(engine)->slow, remove_region, region);
}

void
ul_regions_init(struct ul_mem *mem)
{
	ul_list_init(&mem->regions);
	ul_list_init(&mem->spare_regions);
	ul_list_init(&mem->draining);
	ul_timer_init(&mem->drain_timer, on_drain_check);
	mem->has_membarrier =
		mem->runtime.env.stepped ||
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void
ul_regions_fini(struct ul_mem *mem)
{
	ul_timer_stop(&mem->drain_timer);
	UL_LIST_FOREACH(node, &mem->regions)
		remove_region(UL_CONTAINER(node, struct ulnet_region, link));
	UL_LIST_FOREACH(node, &mem->spare_regions)
		ul_free(&mem->runtime, UL_CONTAINER(node, struct ulnet_region, link),
			region_bytes(mem));
	ul_table_fini(&mem->table, &mem->runtime);
}
