/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Mapping: making one transfer's buffer reachable by a device, as the registration tunable says. A
 * source is the buffer that RDMA WRITEs read; a sink is the buffer that the peer's WRITEs fill.
 * Thread: the data core that owns the queue pair, unless noted.
 *
 * A source: acquire, gather as often as needed, (the WRITEs complete), release.
 * A sink: acquire, publish, (the peer writes), revoke, release.
 */
#ifndef UL_MEM_MAP_H
#define UL_MEM_MAP_H

#include "mem/buf.h"
#include "mem/mem.h"

/* A queue pair's state for mapping: its memory windows, and the maps that wait for a window. */
struct ul_mapper;

/* Control thread, after qp_setup. */
int ul_mapper_create(struct ul_domain *domain, struct ulnet_core *core, struct ul_qp *qp,
		     struct ul_mapper **created);

/*
 * Call this before the queue pair is destroyed, with every pending acquire cancelled. The mapper
 * then sends the control thread no more calls, so any later call may destroy the queue pair.
 */
void ul_mapper_stop(struct ul_mapper *mapper);

/*
 * Control thread, after qp_destroy. Either the data core never used the mapper, or the core has run
 * a call sent after qp_destroy and has finished releasing every map.
 */
void ul_mapper_destroy(struct ul_mapper *mapper);

struct ul_frag {
	uint64_t addr;
	uint32_t length;
};

/* Private to lib/mem. */
struct ul_window {
	struct ul_window *next; /* while it is free */
	struct ul_key *key;
};

enum ul_window_state {
	UL_WINDOW_UNBOUND, /* also if the map has no window */
	UL_WINDOW_BOUND,
	UL_WINDOW_CLOSING, /* awaits the completion of its invalidation */
};

/* One mapped buffer, embedded in a transfer. Acquiring initialises every field but @done. */
struct ul_map {
	/* Called from a later poll when a function that returned -EINPROGRESS has finished. */
	void (*done)(struct ul_map *map, int status);
	struct ul_pi_fault fault; /* with -EBADMSG */
	/* A sink's RDMA descriptor: frag_count is set by acquiring, and rkey by publishing. */
	uint32_t rkey;
	uint32_t frag_count;

	/* The rest is private to lib/mem. */
	uint64_t addr; /* without sg_table: a source's next byte, or a sink's first */
	uint32_t length;
	uint32_t lkey;
	struct ul_sg_table *sg_table; /* describes a list, in place of addr and lkey */
	_Atomic uint32_t *hold;       /* the hold count that was raised on the region, or NULL */
	struct ul_window *window;     /* or NULL */
	struct ul_mr *mr;             /* the MR to which the window is bound */
	struct ul_mapper *mapper;
	uint8_t window_state; /* enum ul_window_state */
	bool general;         /* mapped by map_general.c; most later fields are valid only then */

	bool sink;
	bool lazy_tried; /* tried to register the buffer's part of a lazy region */
	bool dpdk_tried; /* tried to find the buffer in DPDK's memory */
	bool no_key;     /* no indirect key was available, so a bounce buffer is used */
	bool aborted;    /* remove its key as soon as the job has made it */
	bool woken;      /* woken by a pool or a share, so it may go ahead of other waiters */
	bool first;      /* woken as the first waiter of its share */
	uint8_t charged, shared; /* bits by enum ul_map_pool: counted in a share, or has asked */
	uint8_t mode;            /* enum ul_registration, for this transfer */
	uint8_t stage;           /* enum ul_map_stage */
	uint32_t offset, max_frags, arrived;
	int32_t pi_status;           /* the result of the device's check of the tuples */
	uint32_t cursor, consumed;   /* an entry of the sg_table, and the bytes gathered from it */
	struct ulnet_region *region; /* the held region; @serial is its serial number */
	uint64_t serial;
	const struct ulnet_buf *buf;
	uintptr_t mapped_start,
		mapped_end; /* a range outside regions that was found to be mapped */
	struct ul_domain_core *local;
	struct ul_bounce *bounce;
	struct ul_temp_mr *temp_mr;
	struct ul_job *job; /* the job that the map waits for, or NULL */
	struct ul_pool_waiter waiter;
};

/*
 * Map @length (not 0) bytes at @offset of @buf, which stays valid until release or cancel. Returns
 * 0, -EINPROGRESS, or an error after which nothing is held. Lack of resources is never an error:
 * the map waits until it has them or is cancelled. A sink takes at most @max_frags fragments.
 * Sources use the pools' reserves, so acquire a source only when the peer's sink is known and
 * nothing else can delay the WRITE.
 */
int ul_map_acquire_source(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			  uint32_t offset, uint32_t length);
int ul_map_acquire_sink(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			uint32_t offset, uint32_t length, uint32_t max_frags);

/* Release all that a pending acquire holds. @done is not called, nor the buffer touched again. */
void ul_map_cancel(struct ul_map *map);

/*
 * As ul_map_cancel(), returning 0, unless a management thread has begun to make the sink's key.
 * Then it returns -EINPROGRESS, and @done is called once that key has been removed.
 */
int ul_map_abort(struct ul_map *map);

unsigned ul_map_gather_list(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length);
struct ul_frag ul_map_next_list_frag(struct ul_map *map);

/*
 * Describe the source's next bytes, at most *@length of them, in up to @max entries. Returns the
 * number of entries, at least 1, and sets *@length to the bytes they cover.
 */
static inline unsigned
ul_map_gather(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length)
{
	uint32_t take = UL_MIN(*length, map->length);

	if (UL_UNLIKELY(map->sg_table != NULL))
		return ul_map_gather_list(map, sge, max, length);
	*sge = (struct ul_sge){.addr = map->addr, .length = take, .lkey = map->lkey};
	map->addr += take;
	map->length -= take;
	*length = take;
	return 1;
}

/*
 * Set a sink's rkey, just before the SEND that carries it. This may post a bind, so qp->slot must
 * be non-NULL. A second call binds nothing, and rewinds ul_map_next_frag().
 */
void ul_map_publish(struct ul_map *map);

/* The next of a published sink's frag_count fragments. */
static inline struct ul_frag
ul_map_next_frag(struct ul_map *map)
{
	if (UL_UNLIKELY(map->sg_table != NULL))
		return ul_map_next_list_frag(map);
	return (struct ul_frag){map->window != NULL ? map->window->key->addr : map->addr,
				map->length};
}

/* Whether this published sink has a window, and so needs ul_map_revoke() on a live queue pair. */
static inline bool
ul_map_is_bound(const struct ul_map *map)
{
	return map->window_state == UL_WINDOW_BOUND;
}

/*
 * Invalidate the window; needs qp->slot. On false, the window stays valid until the requests posted
 * so far have completed.
 */
bool ul_map_revoke(struct ul_map *map);

/*
 * The device is done with the map: its requests have completed, it was never published, or the
 * queue pair is destroyed. For a sink, the first @arrived bytes are copied from any bounce buffer,
 * and their tuples checked. Returns 0, that check's error, or -EINPROGRESS while the control thread
 * removes a key. If @failed, the core's cached keys are all removed.
 */
int ul_map_release(struct ul_map *map, uint32_t arrived, bool failed);

#endif
