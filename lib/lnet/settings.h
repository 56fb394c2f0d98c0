/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of the whole node. The control thread writes them, and any thread may read them. */
#ifndef UL_LNET_SETTINGS_H
#define UL_LNET_SETTINGS_H

#include "util/base.h"

/* X(name, initial, min, max, help) */
#define UL_SETTINGS(X)                                                                             \
	X(numa_range, 0, 0, UINT32_MAX, "NUMA distances up to this count as equal")                \
	X(discovery, 1, 0, 1, "whether to learn peers' NIDs, and tell them ours")                  \
	X(retry_count, 2, 0, 255, "how often a message may be sent again")                         \
	X(health_sensitivity, 100, 0, 1000, "health that a failure costs; 0 turns health off")     \
	X(recovery_interval, 1, 1, 86400, "the shortest time between recovery pings, in seconds")  \
	X(recovery_limit, 0, 0, UINT32_MAX, "seconds after which they stop; 0 for no limit")       \
	X(max_recovery_ping_interval, 900, 1, UINT32_MAX,                                          \
	  "the longest time between them, in seconds")

struct ul_settings {
#define UL_SETTING_FIELD(name, initial, min, max, help) _Atomic uint32_t name;
	UL_SETTINGS(UL_SETTING_FIELD)
#undef UL_SETTING_FIELD
};

void ul_settings_init(struct ul_settings *settings);

#endif
