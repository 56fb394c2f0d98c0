/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The records of peers. A peer node has NIDs, and a pair is one of those with one of our
 * interfaces. The control thread owns the records. Data cores find a NID in the hash table, and
 * from there read the node's view, which is replaced as a whole; they keep neither beyond a poll,
 * except as use.h allows.
 */
#ifndef UL_PEERS_NODE_H
#define UL_PEERS_NODE_H

#include "lnet/md.h"
#include "lnet/ping.h"
#include "runtime/grace.h"

#define UL_MAX_DISCOVERED_NIDS 32 /* of one peer, those that await proof among them */
#define UL_MAX_PEER_RECORDS 262144U

/* For so long a NID keeps its node's name, for the messages that are on their way from it. */
#define UL_WIND_DOWN_NS (900 * UL_MS)

/* In place of an interface's index: the pair of a NID that lies beyond a router. */
#define UL_ROUTED 0

struct ul_probe;

struct ul_pair {
	_Atomic uint32_t health; /* a data core may lower it */
	atomic_bool silent;      /* a core has found it stalled since its latest push began */
	bool wanted;             /* it should carry traffic: see pairs.c */
	bool answered;           /* a ping has come back since the node last had no connection */
	bool has_worked;
	uint32_t misses; /* pings in a row that have left it short of working */
	uint64_t pinged_at, failing_since;
	uint32_t connections;          /* its own, at pinged_at */
	uint64_t traffic;              /* the node's, at pinged_at */
	struct ul_probe *probe, *push; /* the ping and the push in flight */
};

struct ul_peer_nid {
	/* Data cores read these. */
	uint64_t nid;
	struct ul_peer_nid *_Atomic chain;
	const struct ul_peer_view *_Atomic view; /* NULL while memory is short */
	uint64_t serial;                         /* never reused */
	struct ul_pair pairs[UL_MAX_NIS];        /* by the index of the interface */

	/* Data cores write these too. */
	atomic_bool used;      /* the application has seen or given this NID */
	atomic_bool reporting; /* report is on its way to the control thread */
	struct ul_call report;
	_Atomic uint32_t failures[UL_PATH_RESULTS];

	/* Control thread. */
	struct ul_runtime *runtime;
	struct ul_peer_node *node; /* NULL once it has been deleted */
	struct ul_list link;
	/* It is in the hash table. Otherwise the node claims this NID, which has yet to agree. */
	bool proven;
	bool listed;    /* the node's latest list has it; otherwise it only names late messages */
	bool down;      /* that list says so */
	bool restarted; /* and has not listed its NIDs since */
	bool expired;   /* its grace has ended, and report must free it */
	uint64_t incarnation;
	uint64_t unlisted_at; /* when a list of its node first lacked it */
	struct ul_grace grace;

	struct ul_peer_nid_core {
		struct ul_rail_use use UL_ALIGNED;
	} cores[];
};

enum ul_standing {
	UL_PAIR_SPARE,   /* a better match exists for both its ends */
	UL_PAIR_UNTRIED, /* a ping or a push is outstanding */
	UL_PAIR_READY,
};

struct ul_peer_path {
	struct ulnet_net *ni;
	struct ul_peer_nid *to;
	uint16_t rank;    /* by the udsp rules; the lowest is best */
	uint8_t standing; /* enum ul_standing */
	bool down;        /* the peer says so of its NID */
};

struct ul_peer_view {
	struct ul_grace grace;
	size_t bytes;
	uint64_t joined; /* ul_peers.joins when the node last gained a NID, or 0 */
	/* Two views are equal if they are from here on. */
	struct ul_peer_nid *primary;
	bool multi_rail, is_kernel;
	bool outsider;   /* as in struct ul_peer_node */
	uint32_t told;   /* as in struct ul_peer_node */
	uint32_t untold; /* the interfaces that await a push, if there are any in told */
	/* A mask of our interfaces: the peer takes what any path brings for an answer from those.
	 */
	uint32_t answering;
	bool spans_numa; /* its interfaces are on different NUMA nodes */
	uint32_t nid_count, path_count;
	/* The best standing first, and the node's home in front. The NIDs follow the paths. */
	struct ul_peer_path paths[];
};

static inline uint64_t *
ul_view_nids(const struct ul_peer_view *view)
{
	return (uint64_t *)(uintptr_t)&view->paths[view->path_count];
}

/* A thread that waits in ulnet_node_discover(). */
struct ul_discovery {
	struct ul_list link;
	atomic_int status; /* -EINPROGRESS at first */
};

struct ul_peer_node {
	struct ul_runtime *runtime;
	struct ul_list link;
	uint64_t serial;
	struct ul_list nids, deleted; /* of struct ul_peer_nid; the view may have the deleted */
	uint32_t count;
	struct ul_peer_nid *primary;
	struct ul_peer_view *view;
	struct ul_timer timer;
	uint32_t flags;     /* enum ulnet_node_flag */
	unsigned home;      /* the interface of the first contact, or 0 */
	bool dialled;       /* we made that contact */
	bool outsider;      /* only another node's list has led here: see ul_peers_meet_listed() */
	bool is_kernel;     /* its connections lack ulnet's extensions */
	bool is_router;     /* by any of its lists, so also while it drains */
	bool takes_pushes;  /* its list has the Multi-Rail bits */
	bool connected;     /* as of the latest tending */
	uint64_t active_at; /* when it was last found connected or sending */
	uint64_t received;  /* its messages at that time */
	/* Of its latest list: the sequence number, and the last probe that had begun by then. */
	uint32_t sequence;
	uint64_t listed_after;

	uint64_t dissolve_at; /* see ul_peer_node_wind_down(); or 0 */

	/* The pings that its claims have caused since claims_began. */
	uint32_t claim_pings;
	uint64_t claims_began;

	uint32_t told;   /* a mask of our interfaces from which it has acknowledged a push */
	uint32_t pushed; /* the sequence number that it has acknowledged, or 0 */
	bool lacks_nids; /* we have gained or lost a NID since then */
	uint32_t push_misses;
	uint64_t pushed_at;

	struct ul_list held; /* of struct ul_rx: its pushes, whose ACKs wait for proofs */
	uint32_t held_count;
	uint64_t held_since;
	uint64_t sought; /* the NID that ulnet_node_discover() was given, until that has ended */
	struct ul_list discoveries;
};

#define UL_NID_FOREACH(name, node)                                                                 \
	for (struct ul_peer_nid *name = ul_peer_nid_after(node, &(node)->nids),                    \
				*name##_next = ul_peer_nid_next(node, name);                       \
	     name != NULL; name = name##_next, name##_next = ul_peer_nid_next(node, name))

static inline struct ul_peer_nid *
ul_peer_nid_after(const struct ul_peer_node *node, const struct ul_list *link)
{
	return link->next != &node->nids ? UL_CONTAINER(link->next, struct ul_peer_nid, link)
					 : NULL;
}

static inline struct ul_peer_nid *
ul_peer_nid_next(const struct ul_peer_node *node, const struct ul_peer_nid *nid)
{
	return nid != NULL ? ul_peer_nid_after(node, &nid->link) : NULL;
}

static UL_INLINE struct ul_peers *
ul_peers_of(const struct ul_runtime *runtime)
{
	return &ul_lnet_of(runtime)->peers;
}

static UL_INLINE struct ul_peer_nid *_Atomic *
ul_peers_bucket(const struct ul_runtime *runtime, uint64_t nid)
{
	return &ul_peers_of(runtime)->buckets[ul_hash(nid ^ nid >> 32, UL_HASH_BITS)];
}

/* The record of a proven NID, or NULL. Thread: any executor. */
static UL_INLINE struct ul_peer_nid *
ul_peer_nid_find(const struct ul_runtime *runtime, uint64_t nid)
{
	struct ul_peer_nid *found = *ul_peers_bucket(runtime, nid);

	while (found != NULL && found->nid != nid)
		found = found->chain;
	return found;
}

/* Data core. The test keeps the record's cache line shared. */
static UL_INLINE void
ul_peer_nid_mark_used(struct ul_peer_nid *nid)
{
	if (UL_UNLIKELY(!atomic_load_explicit(&nid->used, memory_order_relaxed)))
		nid->used = true;
}

static inline bool
ul_ni_is_rail(const struct ulnet_net *ni)
{
	return ul_net_type_is_ip(ul_nid_type(ni->nid));
}

/* Whether @ni and @nid are on one net, and can be connected. */
static inline bool
ul_ni_reaches(const struct ulnet_net *ni, uint64_t nid)
{
	return ul_nid_net(ni->nid) == ul_nid_net(nid) && ul_nid_same_family(ni->nid, nid);
}

/* pairs.c. Whether @nid, which @ni reaches, is in the interface's subnet. Thread: any. */
bool ul_ni_is_near(const struct ulnet_net *ni, uint64_t nid);

/*
 * path.c. The interface for a peer that has none yet, or NULL. Unless it is NULL, @core must have
 * the interface. @avoided is the last resort. Thread: any executor.
 */
struct ulnet_net *ul_path_first_ni(const struct ul_runtime *runtime, const struct ulnet_core *core,
				   uint64_t nid, const struct ulnet_net *avoided);

/* health.c. Thread: any executor. */
void ul_health_change(_Atomic uint32_t *health, int64_t change);

/* The rest is for the control thread. */

void ul_health_init(struct ul_runtime *runtime);
/* Start raising the health of the interfaces that lack some. */
void ul_health_heal(struct ul_runtime *runtime);
/* Add what one core has counted to @health. Thread: any. */
void ul_health_add_use(struct ulnet_health *health, const struct ul_rail_use *use);

/* table.c. Those that return a record return NULL if memory is short, or the table is full. */

/* A node with the one NID @nid, which no node has. */
struct ul_peer_node *ul_peer_node_create(struct ul_runtime *runtime, uint64_t nid);
void ul_peer_node_delete(struct ul_peer_node *node);
/* Give all that @from has to @into, and delete @from. */
void ul_peer_node_merge(struct ul_peer_node *into, struct ul_peer_node *from);
/* Put @view, which may be NULL, in place of the node's, and free what only the old one had. */
void ul_peer_node_show(struct ul_peer_node *node, struct ul_peer_view *view);
/* The node's record of the NID @key, proven or not; or NULL. */
struct ul_peer_nid *ul_peer_node_nid(const struct ul_peer_node *node, uint64_t key);

struct ul_peer_nid *ul_peer_nid_claim(struct ul_peer_node *node, uint64_t key);
/* No other node may have the NID proven. */
void ul_peer_nid_prove(struct ul_peer_nid *nid);
/* Not for the primary NID. Data cores see the change after ul_peer_node_update(). */
void ul_peer_nid_delete(struct ul_peer_nid *nid);
void ul_peer_nid_free(struct ul_peer_nid *nid);
/* The connections that the NID has with the interface @only, or with NULL with all interfaces. */
uint32_t ul_peer_nid_connections(const struct ul_peer_nid *nid, const struct ulnet_net *only);
void ul_pair_reset(struct ul_pair *pair);
/* Make every core forget its recent path. */
void ul_peers_refresh_cores(struct ul_runtime *runtime);

/* pairs.c. Whether an interface that only dials reaches @nid, and lacks it on its allow list. */
bool ul_peers_would_refuse(const struct ul_runtime *runtime, uint64_t nid);
/* Decide which pairs are wanted, and show the cores the node. False if memory is short. */
bool ul_peer_node_publish(struct ul_peer_node *node);
/* Whether the node has to hear a push from @ni before it can know @ni for ours. */
bool ul_peer_node_needs_telling(const struct ul_peer_node *node, const struct ulnet_net *ni);

/* presence.c. Take note of the node's connections. Returns when to do so again, or UINT64_MAX. */
uint64_t ul_peer_node_follow(struct ul_peer_node *node);
/* When the node's record is to be deleted if nothing happens, or UINT64_MAX. */
uint64_t ul_peer_node_expiry(const struct ul_peer_node *node);

/* tend.c. After any change: publish the node at once, and send what is due in the next step. */
void ul_peer_node_update(struct ul_peer_node *node);
void ul_peer_node_tend(struct ul_timer *timer);
/* When the next ping of the pair is due, or UINT64_MAX. */
uint64_t ul_pair_due(const struct ul_peer_nid *nid, unsigned index);
void ul_probe_ended(const struct ul_probe *probe);
bool ul_peer_node_has_answered(const struct ul_peer_node *node);
/* End the calls of ulnet_node_discover() for the node. */
void ul_peer_node_end_discovery(struct ul_peer_node *node, int status);

/* listing.c. The node at @from has listed its NIDs. Returns its record, or NULL. */
struct ul_peer_node *ul_listing_merge(struct ul_runtime *runtime, uint64_t from,
				      const struct ul_listing *listing, bool pushed);
/*
 * Take @nid from its node. It gets a record of its own if it is connected, or if a dial that is
 * still under way would lead past an allow list.
 */
void ul_peer_nid_evict(struct ul_peer_nid *nid);
/* Reduce the node to its primary NID. Each other that is connected becomes a node of its own. */
void ul_peer_node_dissolve(struct ul_peer_node *node);
/*
 * Use only the primary NID from now on, and dissolve the node a little later. Until then the
 * messages that are on their way from its other NIDs keep its name, and so find their buffers.
 */
void ul_peer_node_wind_down(struct ul_peer_node *node);

/* events.c. */
bool ul_peers_is_own_nid(const struct ul_runtime *runtime, uint64_t key);
/* The record of the NID @key, in a new node if need be. NULL for our own, or if memory is short. */
struct ul_peer_nid *ul_peers_meet(struct ul_runtime *runtime, uint64_t key);
/*
 * The same for a NID that a peer lists or has listed. If the record is new, and an interface that
 * only dials would not admit the NID, its requests are dropped until the application addresses it,
 * or it joins another node.
 */
struct ul_peer_nid *ul_peers_meet_listed(struct ul_runtime *runtime, uint64_t key);
void ul_peers_watch(struct ul_runtime *runtime);

/* push.c. Acknowledge the node's held pushes. */
void ul_pushes_release(struct ul_peer_node *node);

/* probe.c. A ping or a push, which a data core sends for the control thread. */
struct ul_probe {
	struct ul_call call;
	struct ul_list link;
	struct ulnet_core *core;
	uint64_t serial;
	uint64_t nid, source; /* source is 0 if a route decides */
	unsigned index;       /* of the pair */
	bool is_push;
	bool lists_processes; /* see ul_ping_write() */

	/* Control thread. Both are NULL once the result is of no more use. */
	struct ul_peer_nid *pushed, *pinged;
	struct ul_timer patience;
	bool late; /* it has no prompt answer, and patience has been extended to the timeout */
	bool overdue;

	/* Set by the core. */
	atomic_bool started;
	int status;        /* -EAGAIN says nothing of the pair */
	uint32_t sequence; /* of a push */
	uint32_t length;   /* of a ping's reply */
	/* Not from the core's pools, which the application may have emptied. */
	uint8_t buffer[UL_PING_SINK];
};

/* Send by the pair @index of @nid. NULL if no core can now, or memory is short. */
struct ul_probe *ul_probe_start(struct ul_peer_nid *nid, unsigned index, bool is_push);
/* Ignore the result of *@probe, which may be NULL, and clear the pointer. */
void ul_probe_abandon(struct ul_probe **probe);
void ul_probes_fini(struct ul_runtime *runtime);

#endif
