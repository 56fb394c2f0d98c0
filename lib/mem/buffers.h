/* SPDX-License-Identifier: BSD-3-Clause */
/* Each core's pools of registered buffers: for messages, for the application, and to bounce. */
#ifndef UL_MEM_BUFFERS_H
#define UL_MEM_BUFFERS_H

#include "mem/state.h"

#define UL_BOUNCE_HOLDS (2 * ULNET_MAX_PIECES)

struct ul_bounce {
	struct ul_pool_item item;
	uint32_t size;
	char *data; /* within one MR of every domain */
	/* The holder's. */
	bool protected;
	uint32_t hold_count;
	struct ulnet_region *held[UL_BOUNCE_HOLDS]; /* under the sink that it stands in for */
};

/* As ul_mem_init() and ul_mem_fini(), for one core. */
int ul_buffers_init(struct ulnet_core *core);
void ul_buffers_fini(struct ulnet_core *core);

/* Slow lane. The pools serve every net, so they follow the largest ntx and shortest pool_idle. */
void ul_buffers_follow(struct ul_mem *mem, const struct ul_domain_settings *settings);

/* The set of struct ul_bounce for @length bytes. Its reserve is for sources. */
struct ul_pool_set *ul_bounce_pool(const struct ulnet_core *core, uint32_t length);

#endif
