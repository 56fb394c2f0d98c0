/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping an engine's memory. */
#include "mem/buffers.h"
#include "mem/region.h"

int
ul_mem_init(struct ulnet_engine *engine)
{
	struct ul_mem *mem = ul_alloc(engine, sizeof(*mem), -1);
	int rc = 0;

	if (mem == NULL)
		return UL_FAIL(-ENOMEM, "no memory to start the engine: free some");
	engine->mem = mem;
	mem->engine = engine;
	ul_list_init(&mem->shared_chunks);
	ul_list_init(&mem->mapped_plans);
	ul_regions_init(mem);
	ul_dpdk_init(mem);
	for (unsigned i = 0; rc == 0 && i < engine->core_count; i++)
		rc = ul_buffers_init(engine->cores[i]);
	return rc;
}

bool
ul_mem_stop_step(struct ulnet_engine *engine)
{
	atomic_store(&engine->mem->stopping, true);
	return atomic_load(&engine->mem->calls) == 0;
}

void
ul_mem_fini(struct ulnet_engine *engine)
{
	struct ul_mem *mem = engine->mem;

	if (mem == NULL)
		return;
	mem->finished = true;
	ul_dpdk_fini(mem);
	for (unsigned i = 0; i < engine->core_count; i++)
		ul_buffers_fini(engine->cores[i]);
	ul_regions_fini(mem);
	ul_free(engine, mem, sizeof(*mem));
	engine->mem = NULL;
}
