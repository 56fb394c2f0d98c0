/* SPDX-License-Identifier: BSD-3-Clause */
/* Two real engines side by side, joined by shm and polled by the calling thread. */
#ifndef UL_TEST_UNIT_MEM_TRANSFER_H
#define UL_TEST_UNIT_MEM_TRANSFER_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#include "mock.h"

struct side {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	struct ulnet_nid nid;
	struct ulnet_event event; /* of the latest transfer */
	bool reported;
};

/* Bytes always move from the sender to the receiver, by its PUT or by the receiver's GET. */
extern struct side sender, receiver;

/* Both nets get these settings, of which either may be NULL. */
void pair_start(const char *first, const char *second);
void pair_start_with(const struct ulnet_net_opts *opts); /* after pair_stop() */
void pair_stop(void);

/* Poll both once. It fails the case if that has gone on for half a minute since pair_start(). */
void pair_poll(void);

/* Returns the initiator's status, once the target's buffer is unlinked too. */
int pair_move(struct ulnet_buf to, struct ulnet_buf from, bool by_get);

/* The same within the sender, by its own NID. The receiver's event is the exposed buffer's. */
int pair_loop(struct ulnet_buf to, struct ulnet_buf from, bool by_get);

/* Fill @from anew, move it both ways, and check what arrives. */
void pair_verify(struct ulnet_buf to, struct ulnet_buf from);

uint64_t side_counter(const struct side *side, const char *name);
struct ulnet_region *side_register(const struct side *side, void *addr, uint64_t length,
				   uint32_t flags);
char *side_alloc(const struct side *side, size_t size);

/* Anonymous memory, at @addr unless that is NULL. */
char *map_pages(void *addr, size_t size);

#endif
