/* SPDX-License-Identifier: BSD-3-Clause */
/* What the user of a device tells lib/mem when it opens a domain. */
#ifndef UL_MEM_SETTINGS_H
#define UL_MEM_SETTINGS_H

#include "runtime/core_set.h"
#include "runtime/counters.h"

enum ul_registration {
	UL_REG_AUTO, /* replaced when the first domain is opened */
	UL_REG_FASTREG,
	UL_REG_CACHED,
	UL_REG_ONCE,
	UL_REG_GLOBAL,
};

struct ul_domain_settings {
	/* The tunables of these names: see doc/tunables.md. */
	enum ul_registration registration;
	uint32_t ntx, fmr_pool_size, fmr_cache, fmr_flush_trigger;
	uint32_t map_on_demand, pi_offload;
	uint32_t pool_growth, pool_idle, max_mr_size;
	struct ul_core_set cores;
	unsigned core_count;

	bool failover; /* the device replaces one that has carried traffic */
	/* The counters that each thread updates. A core with NULL uses core->counters. */
	struct ul_counters *control_counters, *slow_counters, *core_counters[UL_MAX_CORES];
};

#endif
