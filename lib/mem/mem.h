/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an engine's memory, and of its registrations with each device. */
#ifndef UL_MEM_MEM_H
#define UL_MEM_MEM_H

#include "driver.h"
#include "mem/pool.h"
#include "mem/settings.h"

struct ul_mem;

/* Thread: the engine's creator, once cores and executors exist and before any of them runs. */
int ul_mem_init(struct ul_mem *mem);

/* Control lane, after every domain is closed: true once no call of this layer is in flight. */
bool ul_mem_stop_step(struct ul_mem *mem);

/* Nothing runs any more. Safe after a failed ul_mem_init(). */
void ul_mem_fini(struct ul_mem *mem);

/* Everything registered with one generation of one device. */
struct ul_domain;

/*
 * Slow lane. Registers every region and fills the first key pools, or unwinds and sets the error
 * text. It replaces UL_REG_AUTO in @settings with its choice, and keeps a copy of them.
 */
int ul_domain_open(struct ul_mem *mem, struct ul_domain_settings *settings, struct ul_dev *dev,
		   struct ul_domain **opened);

/*
 * Control lane, once every mapper of the domain is destroyed. Its pools hand out nothing more;
 * when all it holds is released, @done runs on the control lane and the device can be closed.
 */
void ul_domain_close(struct ul_domain *domain, struct ul_call *call, ul_call_fn *done);

/* One of a core's pre-registered message buffers, of UL_MSG_SIZE bytes. */
struct ul_msgbuf {
	struct ul_pool_item item;
	void *data;
	/* The holder's. */
	struct ul_list link;
	uint32_t busy_until;
};

/* The core's pool set of struct ul_msgbuf. Its reserve is for answers. */
struct ul_pool_set *ul_msgbuf_pool(struct ulnet_core *core);

/* Core. */
uint32_t ul_msgbuf_lkey(const struct ul_msgbuf *buf, const struct ul_domain *domain);

#endif
