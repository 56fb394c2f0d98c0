/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading counters by name. */
#include "engine/engine.h"

static const struct {
	const char *name;
	size_t offset;
} table[] = {
#define ENTRY(name, help) {#name, offsetof(struct ul_counters, name)},
	UL_COUNTERS(ENTRY)
#undef ENTRY
};

const char *
ulnet_counter_name(uint32_t index)
{
	return index < UL_COUNT(table) ? table[index].name : NULL;
}

static uint64_t
read_one(const struct ul_counters *set, size_t offset)
{
	const ul_counter_t *counter = (const void *)((const char *)set + offset);

	return atomic_load_explicit(counter, memory_order_relaxed);
}

static bool
is_chosen(unsigned index, int core)
{
	return core == ULNET_ALL_CORES || (unsigned)core == index;
}

static uint64_t
sum_ni(const struct ulnet_net *ni, int core, size_t offset)
{
	uint64_t sum = 0;

	if (core == ULNET_ALL_CORES)
		sum = read_one(&ni->control_counters, offset) +
		      read_one(&ni->slow_counters, offset);
	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (is_chosen(i, core) && ni->cores[i] != NULL)
			sum += read_one(&ni->cores[i]->counters, offset);
	return sum;
}

static uint64_t
sum_engine(const struct ulnet_engine *engine, int core, size_t offset)
{
	uint64_t sum = 0;

	if (core == ULNET_ALL_CORES)
		sum = read_one(&engine->runtime.control_counters, offset) +
		      read_one(&engine->runtime.slow_counters, offset);
	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		if (is_chosen(i, core))
			sum += read_one(&engine->runtime.cores[i]->counters, offset);
	UL_NI_FOREACH(ni, &engine->links)
		sum += sum_ni(ni, core, offset);
	return sum;
}

int
ulnet_counter_read(struct ulnet_engine *engine, const struct ulnet_net *net, int core,
		   const char *name, uint64_t *value)
{
	if (engine == NULL || name == NULL || value == NULL || core < ULNET_ALL_CORES ||
	    core >= (int)engine->runtime.core_count ||
	    (net != NULL && net->runtime != &engine->runtime))
		return -EINVAL;
	for (size_t i = 0; i < UL_COUNT(table); i++) {
		if (strcmp(table[i].name, name) != 0)
			continue;
		*value = net != NULL ? sum_ni(net, core, table[i].offset)
				     : sum_engine(engine, core, table[i].offset);
		return 0;
	}
	return -ENOENT;
}
