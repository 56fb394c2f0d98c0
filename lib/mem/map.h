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
		     struct ul_mapper **created);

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

/* Private to lib/mem. */
struct ul_window {
	struct ul_window *next; /* while it is free */
	struct ul_key *key;
};

enum ul_window_state {
	UL_WINDOW_UNBOUND, /* or there is no window */
	UL_WINDOW_BOUND,
	UL_WINDOW_CLOSING, /* awaits the completion of its invalidation */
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
	uint64_t addr; /* of one range: the next byte to gather, or a sink's first */
	uint32_t length;
	uint32_t lkey;
	struct ul_sg_table *sg_table; /* describes a list, in place of addr and lkey */
	_Atomic uint32_t *hold;       /* on the range's region, or NULL */
	struct ul_window *window;     /* or NULL */
	struct ul_mr *mr;             /* under the window */
	struct ul_mapper *mapper;
	uint8_t window_state; /* enum ul_window_state */
	bool general;         /* it left the quick path, and the fields below are valid */

	bool sink;
	bool no_lazy;  /* its part of a lazy region has had its one try */
	bool no_adopt; /* DPDK's memory was looked for already */
	bool no_key;   /* it could not have an indirect key */
	bool aborted;  /* its key is to be removed as soon as it has been made */
	bool woken;    /* it is its turn at the pool it waited for */
	uint8_t mode;  /* enum ul_registration, for this transfer */
	uint8_t stage; /* enum ul_map_stage */
	uint32_t offset, max_frags, arrived;
	int32_t verdict;             /* on the tuples, if the device checked them */
	uint32_t cursor, consumed;   /* an entry of the sg_table, and the bytes gathered from it */
	struct ulnet_region *region; /* that is held, and its serial number */
	uint64_t serial;
	const struct ulnet_buf *buf;
	struct ul_domain_core *local;
	struct ul_bounce *bounce;
	struct ul_temp_mr *temp_mr;
	struct ul_job *job; /* that it waits for */
	struct ul_pool_waiter waiter;
};

/*
 * Map @length (not 0) bytes at @offset of @buf, which stays valid until release or cancel.
 * Returns 0, -EINPROGRESS, or an error after which nothing is held. A shortage is never an error:
 * the map waits until it is cancelled. A sink takes at most @max_frags fragments. Sources draw on
 * the reserves, so acquire one only when its sink is known and nothing else can hold it up.
 */
int ul_map_acquire_source(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			  uint32_t offset, uint32_t length);
int ul_map_acquire_sink(struct ul_map *map, struct ul_mapper *mapper, const struct ulnet_buf *buf,
			uint32_t offset, uint32_t length, uint32_t max_frags);

/* Give up a pending acquire, at once. @done is not called and the buffer is not touched again. */
void ul_map_cancel(struct ul_map *map);

/*
 * The same, returning 0, unless a lane has begun to make the sink's key. Then it returns
 * -EINPROGRESS, and @done is called when that key is gone again.
 */
int ul_map_abort(struct ul_map *map);

unsigned ul_map_gather_list(struct ul_map *map, struct ul_sge *sge, unsigned max, uint32_t *length);
struct ul_frag ul_map_next_list_frag(struct ul_map *map);

/*
 * Describe the source's next bytes, at most *@length of them, in up to @max entries. Returns their
 * number, at least 1, and sets *@length to the bytes they cover.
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
 * Needs qp->slot, as it may post a bind; the SEND that carries the descriptor comes next.
 * Publishing again starts the fragments over and binds nothing.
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
