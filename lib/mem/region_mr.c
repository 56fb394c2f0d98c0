/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering regions with devices. Thread: the slow thread. */
#include <inttypes.h>
#include <sys/resource.h>

#include "mem/headroom.h"

#define LAZY_SHIFT 21U      /* a lazy region's MRs span 2 MiB or more, if the device allows */
#define LAZY_COUNT_BITS 20U /* a lazy region has about a million MRs at most */
#define WHOLE_SHIFT 63U

static unsigned
log2_floor(uint64_t value)
{
	return 63U - (unsigned)__builtin_clzll(value);
}

static unsigned
shift_for(const struct ul_region_spec *spec, const struct ul_domain *domain)
{
	unsigned largest = log2_floor(domain->max_mr_size);
	unsigned bits = UL_MAX(log2_floor(spec->length), LAZY_SHIFT + LAZY_COUNT_BITS);

	if (spec->lazy)
		return UL_MIN(bits - LAZY_COUNT_BITS, largest);
	return spec->length <= domain->max_mr_size ? WHOLE_SHIFT : largest;
}

static size_t
array_bytes(uint64_t count)
{
	return sizeof(struct ul_mr_array) + count * sizeof(struct ul_mr_entry);
}

static struct ul_extent
extent_at(const struct ulnet_region *region, const struct ul_domain *domain, uint64_t index)
{
	uint64_t offset = index << region->mrs[domain->slot]->shift;

	return ul_region_extent(region, domain->slot, region->spec.start + offset);
}

static void
count_mr(struct ul_domain *domain, int sign, uint64_t length)
{
	int64_t bytes = sign * (int64_t)length;

	domain->mem->mr_bytes += (uint64_t)bytes;
	ul_count(&domain->settings.slow_counters->region_mrs, sign);
	ul_count(&domain->settings.slow_counters->region_mr_bytes, bytes);
}

static int
register_entry(struct ulnet_region *region, struct ul_domain *domain, uint64_t index)
{
	struct ul_mr_array *array = region->mrs[domain->slot];
	struct ul_extent extent = extent_at(region, domain, index);
	struct ul_mr_attr attr = {
		.addr = (void *)extent.start,
		.length = extent.length,
		.access = region->spec.kind == UL_REGION_MESSAGES ? UL_ACCESS_LOCAL_WRITE
								  : domain->region_access,
		.fd = region->spec.fd,
		.fd_offset = region->spec.fd >= 0 ? extent.start - region->spec.start : 0,
	};
	struct ul_dev *dev = domain->dev;
	struct ul_mr *mr;
	int rc;

	if (region->spec.kind == UL_REGION_DPDK)
		ul_dpdk_find_file(&attr);
	rc = dev->ops->mr_reg(dev, &attr, &mr);
	/* Read-only memory still serves as a source. */
	if (rc == -EFAULT && region->spec.kind == UL_REGION_USER) {
		attr.access = 0;
		rc = dev->ops->mr_reg(dev, &attr, &mr);
	}
	if (rc != 0)
		return rc;
	if (region->spec.lazy && region->spec.chunk == NULL &&
	    !ul_headroom_is_left(domain, extent.length)) {
		dev->ops->mr_dereg(dev, mr);
		return -ENOMEM;
	}
	array->entries[index].writable =
		attr.access != 0 && region->spec.kind != UL_REGION_MESSAGES;
	atomic_store_explicit(&array->entries[index].mr, mr, memory_order_release);
	array->registered++;
	count_mr(domain, 1, extent.length);
	return 0;
}

/* Deregister the region's MRs on @domain, and return how many there were. */
static uint32_t
deregister_all(struct ulnet_region *region, struct ul_domain *domain)
{
	struct ul_mr_array *array = region->mrs[domain->slot];
	uint32_t count = array != NULL ? array->registered : 0;

	for (uint64_t index = 0; count != 0 && array->registered != 0; index++) {
		struct ul_mr_entry *entry = &array->entries[index];
		struct ul_mr *mr = atomic_load_explicit(&entry->mr, memory_order_relaxed);

		if (mr == NULL)
			continue;
		domain->dev->ops->mr_dereg(domain->dev, mr);
		atomic_store_explicit(&entry->mr, NULL, memory_order_relaxed);
		array->registered--;
		count_mr(domain, -1, extent_at(region, domain, index).length);
	}
	return count;
}

int
ul_explain_registration(const struct ul_domain *domain, int rc, uint64_t length, uint64_t more)
{
	uint64_t pinned = domain->mem->mr_bytes + atomic_load(&domain->mem->sink_bytes);
	uint64_t need_kib = UL_DIV_UP(pinned + length + more, 1024);
	uint64_t kib = UL_DIV_UP(length, 1024);
	const char *name = domain->dev->name;
	struct rlimit limit;

	if (rc == -EFAULT)
		return UL_FAIL(rc, "%s cannot register %" PRIu64 " KiB: map the whole range first",
			       name, kib);
	if (rc != -ENOMEM)
		return UL_FAIL(rc, "%s cannot register %" PRIu64 " KiB (%s): %s", name, kib,
			       strerror(-rc),
			       rc == -EMFILE ? "raise `ulimit -n`" : "check the device");
	if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return UL_FAIL(rc,
			       "%s has no memory or keys left to register %" PRIu64
			       " KiB: register less, or use a lazy region",
			       name, kib);
	return UL_FAIL(rc,
		       "%s cannot register %" PRIu64 " KiB: the memlock limit is %" PRIu64
		       " KiB and ulnet needs %" PRIu64
		       " KiB besides its queues; raise it with `ulimit -l` or LimitMEMLOCK=",
		       name, kib, (uint64_t)limit.rlim_cur / 1024, need_kib);
}

/* The bytes of the other regions that @domain has still to register. */
static uint64_t
bytes_to_come(const struct ul_domain *domain)
{
	uint64_t bytes = 0;

	UL_LIST_FOREACH(node, &domain->mem->regions) {
		const struct ulnet_region *region = UL_CONTAINER(node, struct ulnet_region, link);

		if (region->listed && !region->spec.lazy && region->mrs[domain->slot] == NULL)
			bytes += region->spec.length;
	}
	return bytes;
}

static int
register_all(struct ulnet_region *region, struct ul_domain *domain)
{
	struct ul_mr_array *array = region->mrs[domain->slot];

	for (uint32_t index = 0; index < array->count; index++) {
		int rc = register_entry(region, domain, index);

		if (rc == -ENOMEM && ul_regions_evict(domain->mem))
			rc = register_entry(region, domain, index);
		if (rc != 0)
			return rc;
	}
	return 0;
}

int
ul_region_attach(struct ulnet_region *region, struct ul_domain *domain)
{
	const struct ul_region_spec *spec = &region->spec;
	unsigned shift = shift_for(spec, domain);
	uint64_t count = ((spec->length - 1) >> shift) + 1;
	struct ul_mr_array *array = NULL;
	int rc;

	if (count <= UINT32_MAX)
		array = ul_alloc(&domain->mem->runtime, array_bytes(count), -1);
	if (array == NULL)
		return UL_FAIL(-ENOMEM,
			       "no memory to track a region's %" PRIu64
			       " MRs: free some, or raise max_mr_size",
			       count);
	array->shift = shift;
	array->count = (uint32_t)count;
	region->mrs[domain->slot] = array;
	rc = spec->lazy ? 0 : register_all(region, domain);
	/* A dead device must not make the registration fail for the other interfaces. */
	if (rc == 0 || (rc == -ENODEV && domain->open && spec->kind != UL_REGION_MESSAGES))
		return 0;
	deregister_all(region, domain);
	ul_explain_registration(domain, rc, spec->length, bytes_to_come(domain));
	ul_region_detach(region, domain);
	return rc;
}

void
ul_region_detach(struct ulnet_region *region, struct ul_domain *domain)
{
	struct ul_mr_array *array = region->mrs[domain->slot];

	if (array == NULL)
		return;
	deregister_all(region, domain);
	region->mrs[domain->slot] = NULL;
	ul_free(&domain->mem->runtime, array, array_bytes(array->count));
}

static int
fill(struct ulnet_region *region, struct ul_domain *domain, uintptr_t addr, uint64_t length)
{
	const struct ul_mr_array *array = region->mrs[domain->slot];
	uint64_t offset, last;

	if (array == NULL || atomic_load(&region->serial) == 0)
		return 0;
	offset = addr - region->spec.start;
	last = (offset + UL_MIN(length, ul_region_left(region, addr)) - 1) >> array->shift;
	for (uint64_t index = offset >> array->shift; index <= last; index++) {
		int rc;

		if (extent_at(region, domain, index).mr != NULL)
			continue;
		rc = register_entry(region, domain, index);
		if (rc != 0)
			return rc;
		ul_count(&domain->settings.slow_counters->lazy_regs, 1);
	}
	return 0;
}

int
ul_region_fill(struct ul_domain *domain, uintptr_t addr, uint64_t length)
{
	uintptr_t end = addr + length;
	int rc = 0;

	while (rc == 0 && addr < end) {
		struct ulnet_region *region = ul_table_overlap(&domain->mem->table, addr, end);

		if (region == NULL)
			break;
		addr = UL_MAX(addr, region->spec.start);
		rc = fill(region, domain, addr, end - addr);
		addr += ul_region_left(region, addr);
	}
	return rc;
}

static bool
has_mrs(const struct ulnet_region *region)
{
	for (unsigned slot = 0; slot < UL_DOMAIN_SLOTS; slot++)
		if (region->mrs[slot] != NULL && region->mrs[slot]->registered != 0)
			return true;
	return false;
}

static bool
evict(struct ulnet_region *region)
{
	struct ul_mem *mem = region->mem;
	bool unused;

	/* Never close a pool's chunk: ulnet_buf_put() finds its buffers through the region. */
	if (atomic_load(&region->serial) == 0 || !region->spec.lazy || region->spec.chunk != NULL ||
	    !has_mrs(region) || !ul_region_try_close(region))
		return false;
	unused = atomic_load(&mem->abandoned_keys) == 0;
	for (unsigned slot = 0; unused && slot < UL_DOMAIN_SLOTS; slot++) {
		struct ul_domain *domain = mem->domains[slot];

		if (domain != NULL)
			ul_count(&domain->settings.slow_counters->lazy_evictions,
				 deregister_all(region, domain));
	}
	ul_region_open(region);
	return unused;
}

bool
ul_regions_evict(struct ul_mem *mem)
{
	bool any = false;

	/* The lock keeps evict() from reopening a region that DPDK's callback has just closed. */
	pthread_mutex_lock(&mem->dpdk_lock);
	UL_LIST_FOREACH(node, &mem->regions)
		any |= evict(UL_CONTAINER(node, struct ulnet_region, link));
	pthread_mutex_unlock(&mem->dpdk_lock);
	return any;
}
