/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LNet's own state. A memory descriptor (md) is a buffer on loan from the application, with its
 * callback: the common part of an operation and of an exposed buffer.
 */
#ifndef UL_LNET_MD_H
#define UL_LNET_MD_H

#include "lnet/lnet.h"
#include "lnet/outcome.h"
#include "lnet/sent.h"
#include "mem/pool.h"

/*
 * A handle is, from the top: a serial number (33 bits, always odd), the owning core (7), the pool
 * (4: a net's operations, or UL_ENTRY_POOL) and the index in it (20).
 */
#define UL_HANDLE_POOL_SHIFT 20
#define UL_HANDLE_CORE_SHIFT 24
#define UL_HANDLE_SERIAL_SHIFT 31
#define UL_ENTRY_POOL UL_MAX_NIS

struct ul_md {
	struct ul_pool_item item;
	ulnet_handle_t handle; /* 0 while it is free */
	ulnet_event_fn *fn;
	void *arg;
	struct ulnet_buf buf;
	int status;     /* the first failure */
	uint8_t event;  /* the type of its final event */
	bool sending;   /* the link holds it */
	bool expecting; /* an operation awaits its answer; an exposed buffer awaits requests */
	bool aborted;   /* its holders have been told to let go */
	struct ul_list unsettled; /* on the core's list while its state has to be looked at */
	struct ul_list transfers; /* of struct ul_rx that are moving data */
	struct ul_timer deadline;
	struct ulnet_core *core;
};

struct ul_op {
	struct ul_md md;
	struct ul_tx tx;
	struct ul_ni_core *ni_core;
	struct ul_channel *channel; /* valid while tx is on that channel's awaiting list */
	uint32_t length;            /* for the event */
	enum ul_left left;          /* UL_LEFT_YES unless the link has reported otherwise */
};

struct ul_entry {
	struct ul_md md;
	/* The key. */
	uint64_t bits; /* without the ignored ones */
	uint64_t ignore;
	uint64_t nid; /* 0 for any */
	uint32_t portal;

	uint32_t pid; /* 0 for any */
	uint32_t flags;
	uint32_t threshold;
	uint32_t max_size;
	uint32_t length; /* on the wire */
	uint32_t next_offset;
	bool matchable;
	uint64_t rank;           /* the lowest wins */
	struct ul_entry *chain;  /* the next key in the bucket; kept by the oldest of each key */
	struct ul_list same_key; /* all with this key, oldest first; it has no head */
};

/* Entries that are looked up alike. A lookup costs one probe for each pattern of its portal. */
struct ul_pattern {
	uint64_t ignore;
	uint64_t nid_mask;
	uint64_t salt;
	uint32_t entries;
};

struct ul_portal {
	uint32_t pattern_count;
	bool served;           /* the core is among the portal's servers */
	uint32_t lazy_count;   /* PUTs that arrived here and look for a buffer */
	uint32_t epoch;        /* rises whenever a buffer may have appeared for them */
	struct ul_list retry;  /* those to be offered again */
	struct ul_list parked; /* those that nothing has matched since */
	struct ul_pattern patterns[UL_MAX_PATTERNS];
};

struct ul_lnet_core {
	struct ul_mem_core mem; /* first: see runtime/runtime.h */
	uint64_t next_handle;   /* its serial number and core */
	uint64_t stamp;
	struct ul_list unsettled;
	uint64_t retrying; /* portals whose retry lists are being offered */
	/* The latest destination, with the interface and the next hop that reach it. */
	struct ulnet_nid recent_nid;
	struct ul_ni_core *recent_ni_core;
	uint64_t recent_hop;
	struct ul_entry **buckets;
	unsigned bucket_bits;
	uint32_t exposed;
	uint64_t next_rank;
	struct ul_pool_set *pools[UL_ENTRY_POOL + 1]; /* by the pool number in a handle */
	/* For each portal NULL, or a steady entry that wins every PUT it matches: see rx.c. */
	struct ul_entry *last_match[ULNET_PORTALS];
	uint64_t parked_at;        /* of the PUT whose event is running; otherwise 0 */
	struct ul_outcome outcome; /* of the latest operation that failed */
	struct ul_sent sent;
	struct ul_portal portals[ULNET_PORTALS];
	/* Portals on which another core has exposed a buffer. */
	_Atomic uint64_t notified UL_ALIGNED;
};

/* What cores know of each other. */
struct ul_lnet {
	struct ul_links links; /* first */
	uint32_t max_exposed;
	/* For each portal, 1 if ulnet_portal_set_lazy() marked it, and 2 for each hold. */
	_Atomic uint32_t lazy[ULNET_PORTALS];
	struct ul_shared_core_set servers[ULNET_PORTALS]; /* have ever exposed a buffer on it */
	struct ul_shared_core_set waiters[ULNET_PORTALS]; /* have a lazy_count */
};

static UL_INLINE struct ul_lnet *
ul_lnet_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ul_lnet, links.mem.runtime);
}

static UL_INLINE struct ul_lnet_core *
ul_lnet_core_of(const struct ulnet_core *core)
{
	return UL_CONTAINER(core, struct ul_lnet_core, mem.core);
}

void ul_md_first_use(struct ul_md *md, struct ulnet_core *core);

static UL_INLINE ulnet_handle_t
ul_handle_make(struct ul_lnet_core *lnet, unsigned pool, uint32_t index)
{
	ulnet_handle_t handle = lnet->next_handle | (uint64_t)pool << UL_HANDLE_POOL_SHIFT | index;

	lnet->next_handle += UINT64_C(2) << UL_HANDLE_SERIAL_SHIFT;
	return handle;
}

/* Make a descriptor from pool number @pool live. A free one is on no list and has no failure. */
static UL_INLINE void
ul_md_open(struct ul_md *md, struct ulnet_core *core, unsigned pool, const struct ulnet_buf *buf,
	   ulnet_event_fn *fn, void *arg)
{
	if (UL_UNLIKELY(md->core == NULL))
		ul_md_first_use(md, core);
	md->handle = ul_handle_make(ul_lnet_core_of(core), pool, md->item.index);
	md->fn = fn;
	md->arg = arg;
	md->buf = *buf;
}

static inline unsigned
ul_handle_pool(ulnet_handle_t handle)
{
	return handle >> UL_HANDLE_POOL_SHIFT & 15;
}

static inline unsigned
ul_handle_core(ulnet_handle_t handle)
{
	return handle >> UL_HANDLE_CORE_SHIFT & (UL_MAX_CORES - 1);
}

/* The live descriptor of this core that @handle names, or NULL. */
struct ul_md *ul_md_find(const struct ulnet_core *core, ulnet_handle_t handle);

/* Have the next poll look at whether it has ended. */
static inline void
ul_md_touch(struct ul_md *md)
{
	if (ul_list_empty(&md->unsettled))
		ul_list_append(&ul_lnet_core_of(md->core)->unsettled, &md->unsettled);
}

/* End it with @status, unless it has failed or finished already. */
void ul_md_fail(struct ul_md *md, int status);

/* Returns the number looked at. */
unsigned ul_md_settle(struct ulnet_core *core);

/* path.c. Make the path to the operation's destination the core's recent path. */
int ul_path_select(struct ulnet_core *core, const struct ulnet_op *args);

/* rx.c. Thread: the descriptor's core. */
void ul_rx_abort(struct ul_rx *rx, int status);

/* Try the buffers and operations of @core. UL_RX_LATER means that none is the one. */
enum ul_verdict ul_rx_examine(struct ulnet_core *core, struct ul_rx *rx);

/* Finish a message that has matched nothing: count the drop, and decide on its answer. */
void ul_rx_drop(struct ulnet_core *core, struct ul_rx *rx);

/*
 * Decide whether @rx gets an answer without payload. A PUT gets an ACK if it asks for one and
 * @may_ack. A GET gets an empty REPLY if it has failed. A kernel is never told of a failure.
 */
static UL_INLINE void
ul_rx_decide_answer(struct ul_rx *rx, bool may_ack)
{
	bool due = rx->hdr.type == UL_HDR_GET ? rx->status != 0
					      : may_ack && ul_hdr_wants_answer(&rx->hdr);

	rx->answer_due = due && (rx->status == 0 || rx->takes_failures);
}

/* Tell the link of an overlong answer, whose status is -EPROTO. Thread: the core it arrived on. */
void ul_rx_blame(struct ul_rx *rx);

/* defer.c. A buffer has been exposed on a portal of this core. */
void ul_portal_gained(struct ulnet_core *core, unsigned index);
unsigned ul_portals_retry(struct ulnet_core *core);

/* ping.c. */
#define UL_PING_BITS (UINT64_C(1) << 63)
#define UL_PING_SINK 3960
uint32_t ul_ping_write(const struct ulnet_net *asked, uint8_t *reply);
void ul_ping_deliver(struct ulnet_event *event, void *sink, ulnet_event_fn *fn, void *arg);

#endif
