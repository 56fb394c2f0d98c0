/* SPDX-License-Identifier: BSD-3-Clause */
/* Each core's pools of registered buffers: message, application and bounce buffers. */
#ifndef UL_MEM_BUFFERS_H
#define UL_MEM_BUFFERS_H

#include "mem/region.h"

struct ul_bounce {
	struct ul_pool_item item;
	uint32_t size;
	char *data; /* within one MR of every domain */
	/* Set by the map that holds the buffer. */
	bool protected;
	struct ul_hold_set holds; /* the regions under the application's sink */
};

/* As ul_mem_init() and ul_mem_fini(), for one core. */
int ul_buffers_init(struct ulnet_core *core);
void ul_buffers_fini(struct ulnet_core *core);

/* Slow thread. All interfaces share the pools, so the largest ntx and shortest pool_idle win. */
void ul_buffers_configure(struct ul_mem *mem, const struct ul_domain_settings *settings);

/* Which of a core's sets of bounce buffers holds @length bytes. Only sources use the reserve. */
unsigned ul_bounce_class(uint32_t length);

#endif
