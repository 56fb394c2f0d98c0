/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping an engine's memory. */
#include "mem/buffers.h"

int
ul_mem_init(struct ul_mem *mem)
{
	int rc = 0;

	mem->started = true;
	ul_list_init(&mem->shared_chunks);
	ul_list_init(&mem->mapped_sg_tables);
	ul_regions_init(mem);
	ul_dpdk_init(mem);
	for (unsigned i = 0; rc == 0 && i < mem->runtime.core_count; i++)
		rc = ul_buffers_init(mem->runtime.cores[i]);
	return rc;
}

bool
ul_mem_stop_step(struct ul_mem *mem)
{
	atomic_store(&mem->stopping, true);
	return atomic_load(&mem->calls) == 0;
}

void
ul_mem_fini(struct ul_mem *mem)
{
	if (!mem->started)
		return;
	mem->finished = true;
	ul_dpdk_fini(mem);
	for (unsigned i = 0; i < mem->runtime.core_count; i++)
		ul_buffers_fini(mem->runtime.cores[i]);
	ul_regions_fini(mem);
}
