/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making one transfer's buffer reachable by a device, under the net's registration mode.
 * Thread: the data core that owns the queue pair, unless noted.
 *
 * A source:  acquire, gather as often as needed, (the WRITEs complete), release.
 * A sink:    acquire, publish, (the peer writes), revoke, release.
 */
#ifndef UL_MEM_MAP_H
#define UL_MEM_MAP_H

#include "mem/buf.h"
#include "mem/mem.h"

/* What one queue pair needs for mapping: its windows, and the transfers that wait for one. */
struct ul_mapper;

/* Control lane, after qp_setup. */
int ul_mapper_create(struct ul_domain *domain, struct ulnet_core *core, struct ul_qp *qp,
		     struct ul_mapper **mapper);

/*
 * The queue pair is about to die: from now on no call that uses it is sent to the control lane, so
 * one sent after this may destroy it. Every pending acquire has been cancelled.
 */
void ul_mapper_stop(struct ul_mapper *mapper);

/*
 * Control lane, after qp_destroy. Either the core never saw the mapper, or it has since run a call
 * sent after qp_destroy and has finished releasing every map.
 */
void ul_mapper_destroy(struct ul_mapper *mapper);

struct ul_frag {
	uint64_t addr;
	uint32_t length;
};

/* Embedded in a transfer. Acquiring initialises all but @done. */
struct ul_map {
	/* Ends a call that returned -EINPROGRESS, from a later step. */
	void (*done)(struct ul_map *map, int status);
	struct ul_pi_fault fault; /* with -EBADMSG */
	/* A sink's descriptor: the count after acquiring, the key after publishing. */
	uint32_t rkey;
	uint32_t frag_count;
	/* The rest is private to lib/mem. */
};

/*
 * Map @length (not 0) bytes at @offset of @buf, which stays valid until release or cancel.
 * Returns 0, -EINPROGRESS, or an error after which nothing is held. A shortage is never an error:
 * the map waits until it is cancelled. A sink takes at most @max_frags fragments.
 */
int ul_map_acquire_source(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			  uint32_t offset, uint32_t length);
int ul_map_acquire_sink(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			uint32_t offset, uint32_t length, uint32_t max_frags);

/* Give up a pending acquire, at once. @done is not called and the buffer is not touched again. */
void ul_map_cancel(struct ul_map *map);

/*
 * Describe the source's next bytes, at most *@length of them, in up to @max entries. Returns their
 * number, at least 1, and sets *@length to the bytes they cover.
 */
unsigned ul_map_gather(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length);

/* Needs qp->slot, as it may post a bind; the SEND that carries the descriptor comes next. */
void ul_map_publish(struct ul_map *map);

/* The next of a published sink's frag_count fragments. */
struct ul_frag ul_map_next_frag(struct ul_map *map);

/* Whether this published sink has a window, and so needs ul_map_revoke() on a live queue pair. */
bool ul_map_is_bound(const struct ul_map *map);

/* Needs qp->slot. True if in force now; otherwise once all posted so far has completed. */
bool ul_map_revoke(struct ul_map *map);

/*
 * The device is done with the map: its requests have completed, it was never published, or the
 * queue pair is destroyed. For a sink, the first @arrived bytes are brought into the buffer if they
 * are not there yet, and checked. Returns the result of that, or -EINPROGRESS while the control
 * lane removes a key. After a @failed transfer no cached key survives.
 */
int ul_map_release(struct ul_map *map, uint32_t arrived, bool failed);

#endif
