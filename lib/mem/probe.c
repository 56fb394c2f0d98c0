/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking the kernel whether a buffer is mapped, before a copy that would otherwise crash. */
#include "mem/probe.h"

#include <sys/mman.h>

#include "mem/buf.h"
#include "mem/region.h"

struct probe {
	const struct ulnet_core *core;
	int advice;
	uintptr_t start, end; /* the last range that was found to be mapped */
	int rc;
};

/* The end of the region that contains @addr, or @addr if there is none. */
static uintptr_t
region_end(const struct ulnet_core *core, uintptr_t addr)
{
	uint64_t serial;
	struct ulnet_region *region = ul_region_hold(core, addr, &serial);

	if (region == NULL)
		return addr;
	addr += ul_region_left(region, addr);
	ul_region_drop(ul_region_hold_of(region, core));
	return addr;
}

static void
probe_piece(uintptr_t addr, uint32_t length, void *arg)
{
	struct probe *probe = arg;
	const struct ul_mem *mem = ul_mem_of(probe->core->runtime);
	uintptr_t end = addr + length;

	if (probe->rc != 0 || (addr >= probe->start && end <= probe->end))
		return;
	probe->start = addr;
	probe->end = region_end(probe->core, addr);
	if (end <= probe->end)
		return;
	/* DPDK's memory counts as a region, though it becomes one only when a device needs it. */
	if (ul_dpdk_has(mem, addr) && ul_dpdk_has(mem, end - 1))
		return;
	probe->start = addr - addr % UL_PAGE;
	probe->end = UL_ROUND_UP(end, UL_PAGE);
	/* The second call detects a kernel before 5.14, which refuses this advice for any range. */
	if (madvise((void *)probe->start, probe->end - probe->start, probe->advice) != 0 &&
	    madvise(NULL, 0, probe->advice) == 0)
		probe->rc = -EFAULT;
}

int
ul_buf_probe(const struct ulnet_core *core, const struct ulnet_buf *buf, uint32_t offset,
	     uint32_t length, bool sink)
{
	struct probe probe = {
		.core = core,
		.advice = sink ? MADV_POPULATE_WRITE : MADV_POPULATE_READ,
	};

	if (length > ULNET_MAX_LENT && !core->runtime->env.stepped)
		ul_buf_visit(buf, offset, length, probe_piece, &probe);
	return probe.rc;
}
