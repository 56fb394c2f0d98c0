/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LNet's own state. A memory descriptor (md) is a buffer on loan from the application, with its
 * callback. It is the common part of an operation (struct ul_op) and of an exposed buffer, which is
 * a match entry (struct ul_entry).
 *
 * A descriptor gets its final event once it expects nothing more and no link uses its buffer.
 * Whoever changes either fact puts the descriptor on the core's unsettled list, and the next poll
 * checks the descriptor. So a final event never runs inside a link or inside the call that caused
 * it.
 */
#ifndef UL_LNET_MD_H
#define UL_LNET_MD_H

#include "lnet/lnet.h"
#include "lnet/once.h"
#include "lnet/outcome.h"
#include "lnet/path.h"
#include "lnet/peers/peers.h"
#include "lnet/ping.h"
#include "lnet/resend.h"
#include "lnet/routing/routing.h"
#include "lnet/sent.h"
#include "lnet/settings.h"
#include "lnet/udsp.h"
#include "mem/pool.h"

/*
 * A handle is, from the top: a serial number (33 bits; even only for a movable operation), the
 * owning core (7), the pool (4: an interface's operations, or UL_ENTRY_POOL) and the index in that
 * pool (20).
 */
#define UL_HANDLE_POOL_SHIFT 20
#define UL_HANDLE_CORE_SHIFT 24
#define UL_HANDLE_SERIAL_SHIFT 31
#define UL_ENTRY_POOL UL_MAX_NIS

static_assert((UL_MAX_HANDLES - 1) >> UL_HANDLE_POOL_SHIFT == 0, "a handle holds any index");

struct ul_md {
	struct ul_pool_item item;
	ulnet_handle_t handle; /* 0 while it is free */
	ulnet_event_fn *fn;
	void *arg;
	struct ulnet_buf buf;
	int status;     /* the first failure */
	uint8_t event;  /* the type of its final event */
	bool sending;   /* a link still has the request; an exposed buffer has holds */
	bool expecting; /* an operation awaits its answer; an exposed buffer awaits requests */
	bool aborted;   /* the links have been told to stop using buf */
	struct ul_list unsettled; /* on the core's list while it may have ended */
	struct ul_list transfers; /* of struct ul_rx that are moving data */
	struct ul_timer deadline;
	struct ulnet_core *core;
};

struct ul_op {
	struct ul_md md;
	struct ul_tx tx;
	struct ul_ni_core *ni_core;
	struct ul_channel *channel; /* valid while tx is on that channel's awaiting list */
	struct ul_list spare_link;  /* for a spare descriptor (see md.c); otherwise next is NULL */
	uint64_t closes;            /* for a watch: ul_dispatch.closes when it began */
	uint32_t length;            /* for the event */
	enum ul_left left;          /* UL_LEFT_YES unless the link has reported otherwise */
	uint32_t sample_weight;     /* 0 unless it is being timed: see latency.h */
	uint64_t started_at;        /* if it is */
	/* The NID that the application gave, after ul_op_set_path(). Otherwise 0: it is tx.nid. */
	uint64_t addressed;
	/* While addressed is set: the load that it stands for, and on which record of a peer NID.
	 */
	uint32_t load;
	uint64_t loaded_serial;
	struct ul_resend resend;
	/* Valid only for a routed operation: the source that it asked for, and the gateways tried.
	 */
	const struct ulnet_net *route_source;
	uint32_t reroutes;
};

struct ul_entry {
	struct ul_md md;
	/* The key. */
	uint64_t bits; /* the match bits, less the ignored bits */
	uint64_t ignore;
	uint64_t nid; /* 0 for any */
	uint32_t portal;

	uint32_t pid; /* 0 for any */
	uint32_t flags;
	uint32_t threshold; /* requests that it still takes; 0 for any number */
	uint32_t max_size;
	uint32_t length; /* of the buffer, in bytes on the wire */
	uint32_t next_offset;
	bool matchable;          /* it is in the match table */
	uint64_t rank;           /* of the entries that match, the lowest rank wins */
	struct ul_entry *chain;  /* the bucket's next key; valid in a key's oldest entry */
	struct ul_list same_key; /* a ring of the entries with this key, by age */
	struct ul_list holds;    /* see once.c; valid while md.sending is set */
};

/* Which senders an entry takes. The NID of a host stands for all its processes too. */
enum ul_senders {
	UL_ANY_SENDER,
	UL_ONE_HOST,
	UL_ONE_PROCESS,
};

/*
 * A portal's entries that ignore the same bits and take the same kind of senders. A lookup costs
 * one hash probe for each pattern of the portal.
 */
struct ul_match_pattern {
	uint64_t ignore;
	uint64_t salt;
	enum ul_senders senders;
	uint32_t entries;
};

/* A pattern under which a portal's parked PUTs are hashed: see parked.c. */
struct ul_parked_index {
	uint64_t ignore;
	enum ul_senders senders;
	uint64_t used; /* the portal's last_order at its latest use; 0 if there is no index */
};

struct ul_portal {
	uint32_t pattern_count;
	bool served;         /* this core is in ul_lnet.servers */
	uint32_t lazy_count; /* lazy PUTs that arrived on this core and have no buffer yet */
	uint32_t epoch;      /* rises whenever a buffer may have appeared for those PUTs */
	struct ul_match_pattern patterns[UL_MAX_PATTERNS];
	struct ul_list parked; /* of struct ul_rx that have missed every buffer, the oldest first */
	uint64_t last_order;
	struct ul_parked_index indexes[UL_PARKED_INDEXES];
	/* What the next polls do, in this order. */
	struct ul_list retry;  /* match these parked struct ul_rx again */
	struct ul_list offers; /* find the parked PUTs for these new buffers */
	struct ul_list held;   /* match these struct ul_rx, which arrived meanwhile */
	/* Letting the PUTs of a core without buffers go first: see parked.c. */
	const struct ul_call *turn_offer; /* the offer that is with that core, or NULL */
	uint64_t turn_until;              /* offers and held wait for turn_offer till then, or 0 */
	uint32_t next_turn;               /* a core index */
	uint32_t turns_to_skip;
};

struct ul_lnet_core {
	struct ul_mem_core mem; /* first: see runtime/runtime.h */
	uint64_t next_handle;   /* with the serial number and the core filled in */
	uint64_t stamp;         /* this node's incarnation, which answers echo */
	struct ul_list unsettled;
	uint64_t retrying; /* a mask of the portals that have retries, offers or held PUTs */
	/* The latest destination that has only one path, and that path. */
	struct ulnet_nid recent_nid;
	struct ul_path recent;
	struct ul_peers_core peers;
	uint32_t op_caps[UL_MAX_NIS]; /* descriptors in use from which on only spares are left */
	struct ul_hash_table *spares; /* the spare descriptors in use, by next hop */
	struct ul_entry **buckets;
	unsigned bucket_bits;
	uint32_t exposed;
	uint64_t next_rank;
	struct ul_pool_set *pools[UL_ENTRY_POOL + 1]; /* by the pool number in a handle */
	/* For each portal, the entry that ul_lnet_receive() tries without a lookup; or NULL. */
	struct ul_entry *last_match[ULNET_PORTALS];
	uint64_t parked_at; /* rx->parked_at of the PUT whose event runs now, or 0 */
	bool deferred;      /* see ul_lnet_was_deferred() */
	struct ul_hash_table *parked[UL_PARKED_INDEXES];
	struct ul_pool_set *offer_pool;
	struct ul_outcome outcome;                 /* of the latest operation that failed */
	_Atomic(struct ul_routing_core *) routing; /* NULL until the node has routing state */
	struct ul_resend_core resend;
	struct ul_once_core once;
	struct ul_sent sent;
	struct ul_portal portals[ULNET_PORTALS];
	/* A mask of the portals whose waiting PUTs another thread wants matched again. */
	_Atomic uint64_t notified UL_ALIGNED;
};

/* LNet's state for the whole node, which all cores share. */
struct ul_lnet {
	struct ul_links links; /* first */
	uint32_t max_exposed;
	struct ul_settings settings;
	_Atomic(struct ul_routing *) routing; /* NULL until it has a route or routing settings */
	_Atomic uint64_t guarded;             /* a mask of portals: see ul_portal_guard() */
	struct ul_udsp udsp;
	struct ul_peers peers;
	/* For each portal, 1 if ulnet_portal_set_lazy() marked it, plus 2 for each hold. */
	_Atomic uint32_t lazy[ULNET_PORTALS];
	/*
	 * For each portal, servers are the cores that ever exposed a buffer there, and waiters are
	 * the cores whose lazy_count is not 0.
	 */
	struct ul_shared_core_set servers[ULNET_PORTALS];
	struct ul_shared_core_set waiters[ULNET_PORTALS];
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

/* Whether a message may come from, or be for, a NID other than its peer's primary NID. */
static UL_INLINE bool
ul_lnet_has_peers(const struct ul_lnet_core *lnet)
{
	return atomic_load_explicit(&lnet->peers.in_use, memory_order_relaxed);
}

/* The pool with this number, or NULL. The control thread stores that of a new interface. */
static UL_INLINE struct ul_pool_set *
ul_lnet_pool(const struct ulnet_core *core, unsigned number)
{
	return __atomic_load_n(&ul_lnet_core_of(core)->pools[number], __ATOMIC_ACQUIRE);
}

/* Create the pool of an interface's descriptors, with @first items at first. */
int ul_op_pool_create(struct ul_ni_core *ni_core, uint32_t first);
/* A spare descriptor for @path, or NULL if its next hop has had its share. */
struct ul_op *ul_op_take_spare(struct ul_lnet_core *lnet, const struct ul_path *path);

void ul_md_first_use(struct ul_md *md, struct ulnet_core *core);

static UL_INLINE ulnet_handle_t
ul_handle_make(struct ul_lnet_core *lnet, unsigned pool, uint32_t index)
{
	ulnet_handle_t handle = lnet->next_handle | (uint64_t)pool << UL_HANDLE_POOL_SHIFT | index;

	lnet->next_handle += UINT64_C(2) << UL_HANDLE_SERIAL_SHIFT;
	return handle;
}

/* Put a free descriptor of pool number @pool to use. @md must be on no list, with status 0. */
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

/* Have the next poll check whether @md has ended. */
static inline void
ul_md_touch(struct ul_md *md)
{
	if (ul_list_empty(&md->unsettled))
		ul_list_append(&ul_lnet_core_of(md->core)->unsettled, &md->unsettled);
}

/* End @md with @status, unless it has failed or finished already. */
void ul_md_fail(struct ul_md *md, int status);

/* Call @fn for each live descriptor in the pools below number @end, until it returns false. */
bool ul_md_walk(const struct ulnet_core *core, unsigned end,
		bool (*fn)(struct ul_md *md, const void *arg), const void *arg);

/* op.c. Have @watch wait for the loss of a channel on its path. No answer fits its header. */
#define UL_WATCH_HDR ((struct ul_hdr){.type = UL_HDR_ACK, .pid = ULNET_PID})
void ul_watch_arm(struct ul_op *watch);

/* Run the final events of unsettled descriptors that have ended. Returns the number checked. */
unsigned ul_md_settle(struct ulnet_core *core);

/* rx.c. Tell the link to stop moving the data of @rx. Thread: the core of rx->md. */
void ul_rx_abort(struct ul_rx *rx, int status);

/* Match @rx with the exposed buffers or operations of @core. UL_RX_LATER means no match there. */
enum ul_verdict ul_rx_examine(struct ulnet_core *core, struct ul_rx *rx);
/* The same for a message that has just arrived, which must not pass PUTs that wait. */
enum ul_verdict ul_rx_examine_arrival(struct ulnet_core *core, struct ul_rx *rx);

/* For once.c: the same, for a PUT or GET, whether or not it is numbered. */
enum ul_verdict ul_rx_match(struct ulnet_core *core, struct ul_rx *rx);
/* For once.c: carry out the PUT or GET @rx, which has its range of @entry's buffer. */
enum ul_verdict ul_rx_deliver(struct ulnet_core *core, struct ul_entry *entry, struct ul_rx *rx);
/* For once.c: run the event of a request whose data has moved, and decide on its answer. */
void ul_rx_run_event(const struct ul_entry *entry, struct ul_rx *rx);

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

/*
 * Tell the link that the answer @rx has more bytes than its operation asked for. Thread: the core
 * on which @rx arrived.
 */
void ul_rx_blame(struct ul_rx *rx);

/* defer.c. Match a bounded number of waiting PUTs again, and return the work done. */
unsigned ul_portals_retry(struct ulnet_core *core);

#endif
