/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping lib/mem, and opening and closing its domain on each device. */
#ifndef UL_MEM_MEM_H
#define UL_MEM_MEM_H

#include "driver.h"
#include "mem/pool.h"
#include "mem/settings.h"

struct ul_mem;

/* Thread: the engine's creator, once cores and executors exist and before any of them runs. */
int ul_mem_init(struct ul_mem *mem);

/* Control thread, after every domain is closed: true once no call of this layer is in flight. */
bool ul_mem_stop_step(struct ul_mem *mem);

/* Call after all threads have stopped. Safe after a failed ul_mem_init(). */
void ul_mem_fini(struct ul_mem *mem);

/* Everything registered with one opened device. A failover opens a new domain. */
struct ul_domain;

/*
 * Slow thread. Registers every region and fills the first key pools, or undoes that and sets the
 * error text. Copies @settings, and replaces UL_REG_AUTO in @settings with the chosen mode.
 */
int ul_domain_open(struct ul_mem *mem, struct ul_domain_settings *settings, struct ul_dev *dev,
		   struct ul_domain **opened);

/*
 * Control thread, once every mapper of the domain is destroyed. The domain's pools hand out nothing
 * more. When all items are back, @done runs on the control thread, and may close the device.
 */
void ul_domain_close(struct ul_domain *domain, struct ul_call *call, ul_call_fn *done);

/* One of a core's pre-registered message buffers, of UL_MSG_SIZE bytes. */
struct ul_msgbuf {
	struct ul_pool_item item;
	void *data;
	/* For whoever has taken the buffer. */
	struct ul_list link;
	uint32_t busy_until;
};

/*
 * The core's pool set of struct ul_msgbuf. Its reserve is for messages that answer a peer's
 * message.
 */
struct ul_pool_set *ul_msgbuf_pool(struct ulnet_core *core);

/* The buffer's lkey on @domain. Thread: the data core. */
uint32_t ul_msgbuf_lkey(const struct ul_msgbuf *buf, const struct ul_domain *domain);

#endif
