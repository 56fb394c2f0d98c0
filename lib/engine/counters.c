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
sum_management(const struct ulnet_net *ni, size_t offset)
{
	return read_one(&ni->control_counters, offset) + read_one(&ni->slow_counters, offset);
}

static uint64_t
sum_ni(const struct ulnet_net *ni, int core, size_t offset)
{
	uint64_t sum = core == ULNET_ALL_CORES ? sum_management(ni, offset) : 0;

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (is_chosen(i, core) && ni->cores[i] != NULL)
			sum += read_one(&ni->cores[i]->counters, offset);
	return sum;
}

/* Control thread, with the lock: the engine's sums do not fall when an interface is removed. */
void
ul_ni_keep_counters(const struct ulnet_net *ni)
{
	struct ul_counters *kept = ul_links_of(ni->runtime)->departed_counters;
	unsigned cores = ni->runtime->core_count;

	for (size_t i = 0; i < UL_COUNT(table); i++) {
		size_t offset = table[i].offset;

		for (unsigned core = 0; core <= cores; core++) {
			uint64_t value = core < cores ? sum_ni(ni, (int)core, offset)
						      : sum_management(ni, offset);

			ul_count((void *)((char *)&kept[core] + offset), (int64_t)value);
		}
	}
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
	UL_LIST_FOREACH(node, &engine->links.leaving)
		sum += sum_ni(UL_CONTAINER(node, struct ulnet_net, list_link), core, offset);
	for (unsigned i = 0; i <= engine->runtime.core_count; i++)
		if (is_chosen(i, core))
			sum += read_one(&engine->links.departed_counters[i], offset);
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
		int rc;

		if (strcmp(table[i].name, name) != 0)
			continue;
		pthread_mutex_lock(&engine->links.lock);
		rc = net != NULL ? ul_ni_check_present(net) : 0;
		if (rc == 0)
			*value = net != NULL ? sum_ni(net, core, table[i].offset)
					     : sum_engine(engine, core, table[i].offset);
		pthread_mutex_unlock(&engine->links.lock);
		return rc;
	}
	return -ENOENT;
}
