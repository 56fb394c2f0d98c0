/* SPDX-License-Identifier: BSD-3-Clause */
/* The network interfaces of a node, on which links work. */
#ifndef UL_LINK_NI_H
#define UL_LINK_NI_H

#include "link/channel.h"
#include "link/nid.h"
#include "link/tunables.h"
#include "mem/state.h"
#include "util/netdev.h"

#define UL_PRIVILEGED_PORTS 1024
#define UL_OPENS_BITS 10
#define UL_MAX_NIS 15 /* 0@lo is interface 0 */

static_assert(UL_MAX_NIS <= UL_MAX_POLLERS, "a core may poll every interface");

struct ul_peer_ni;

/* The latency of one core's operations on one interface: see lnet/latency.h. */
struct ul_latency {
	int32_t to_skip; /* operations until the next sample */
	uint32_t gap;    /* what to_skip started from, below 2^gap_bits */
	uint32_t gap_bits, random;
	uint64_t sampled_at;
	ul_counter_t total_ns, buckets[ULNET_LATENCY_BUCKETS];
};

enum ul_departure_phase {
	UL_DEPARTURE_NONE,
	UL_DEPARTURE_CLOSING, /* awaits the end of the connections */
	UL_DEPARTURE_CLOSED,  /* on a core: awaits the other cores, and the link's stop */
	UL_DEPARTURE_FREEING, /* awaits the last events and calls */
};

/* How far one executor has got with a removed interface: see engine/ni_remove.c. */
struct ul_departure {
	enum ul_departure_phase phase;
	uint64_t began;
	struct ul_timer timer;
};

/* One core's traffic by an interface, or with a peer NID. Only Multi-Rail counts it. */
struct ul_rail_use {
	ul_counter_t queued_bytes; /* of the operations that are under way */
	ul_counter_t turn;         /* the lowest is chosen next: see lnet/path.c */
	ul_counter_t sent[4], received[4], discarded[4]; /* by enum ul_hdr_type */
};

#define UL_LOCAL_RESULTS 7 /* those of enum ul_path_result that blame no peer */

/* Any executor may change these. */
struct ul_ni_health {
	_Atomic uint32_t value;
	_Atomic uint32_t failures[UL_LOCAL_RESULTS];
};

/* One interface on one data core. A link embeds this in its own state. */
struct ul_ni_core {
	struct ul_poller poller;
	const struct ul_link *link;
	struct ulnet_core *core;
	struct ulnet_net *ni;
	struct ul_counters counters;
	struct ul_dispatch dispatch;
	struct ul_latency latency;
	struct ul_rail_use use;
	uint32_t load; /* the control thread's count of the connections on this core */
	struct ul_pool_set *op_pool; /* LNet's descriptors */
	struct ul_call join, leave;
	struct ul_departure departure;
};

/* A network interface (NI): one NID of this node. The public API calls it a net. */
struct ulnet_net {
	/* These outlast a removal. The rest is zeroed if the same NID is added again. */
	struct ul_runtime *runtime;
	atomic_bool removed;      /* it is not in ul_links.nis */
	uint64_t asked;           /* the NID that ulnet_net_add() was given */
	struct ul_list list_link; /* in ul_links.leaving or ul_links.departed */

	const struct ul_link *link;
	void *link_state;
	uint64_t nid;
	/* ULNET_NET_DIAL_ONLY on tcp or o2ib: the link's open calls ul_ni_claim_process(). */
	bool dial_only;
	int process_fd;         /* holds the claim on the process number in nid, or is -1 */
	unsigned index;         /* in ul_links.nis; a later NI may get the same */
	uint64_t serial;        /* rises in the order in which NIs were added; never reused */
	_Atomic int node;       /* the NUMA node of its device, or -1 */
	_Atomic uint8_t prefix; /* the bits of its subnet, or 0 if unknown */
	unsigned core_count;    /* how many cores are in tunables.cores */
	struct ul_tunables tunables;
	struct ul_nid_ranges *allow;    /* owned by the control thread; NULL admits all */
	struct ul_peer_ni_table *peers; /* owned by the control thread */
	uint32_t conn_count;            /* owned by the control thread; for max_conns */
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	atomic_bool up;
	struct ul_ni_health health;
	bool announced;  /* control thread: the watchers know of it */
	bool had_domain; /* slow thread only: a device has been opened before */
	/* By core index; NULL for a core that is not in tunables.cores. */
	struct ul_ni_core *cores[UL_MAX_CORES];
	struct ul_counters control_counters;
	struct ul_counters slow_counters;
	/* Control thread, on tcp and o2ib: see follow.h. netdev.index is 0 without a device. */
	struct ul_netdev netdev;
	struct ul_timer look_up_again;
	bool is_followed;
	atomic_bool from_environment;  /* the file of ULNET_CONFIG has added it */
	struct ul_departure departure; /* control thread, as is awaited_cores */
	unsigned awaited_cores;
};

enum ul_ni_change {
	UL_NI_ADDED, /* it is in ul_links.nis and has started; ni->up may be false */
	UL_NI_UP,
	UL_NI_DOWN,
	UL_NI_ALLOW_CHANGED, /* ni->allow is another list */
	/*
	 * It has left ul_links.nis. ni->cores[] stays valid on each core until the calls that a
	 * watcher sends to that core from here have run: they must drop what the core has cached.
	 */
	UL_NI_REMOVED,
};

/* Learns of changes to the interfaces, on the control thread. Embedded in its owner. */
struct ul_ni_watcher {
	void (*changed)(struct ul_ni_watcher *watcher, struct ulnet_net *ni,
			enum ul_ni_change change);
	struct ul_ni_watcher *next;
};

/* What the links of a node share. */
struct ul_links {
	struct ul_mem mem; /* first: see runtime/runtime.h */
	/*
	 * The control thread writes nis[], which has holes. Any thread may walk it with
	 * UL_NI_FOREACH(), since a struct ulnet_net is freed only with the engine. But what an NI
	 * points to is freed after its removal: only the control thread may follow those pointers,
	 * and a data core its own entry of cores[].
	 */
	_Atomic(struct ulnet_net *) nis[UL_MAX_NIS];
	atomic_uint ni_end;             /* nis[] is empty from here on */
	uint64_t last_serial;           /* control thread */
	struct ul_ni_watcher *watchers; /* control thread */
	/* Control thread: a connection with @peer has opened, or the last has closed. */
	void (*peer_ni_changed)(struct ul_peer_ni *peer);
	atomic_uint ni_changes; /* the sequence number in ping replies */
	atomic_uint taken;      /* a mask of the indexes of NIs that are not yet freed */
	pthread_mutex_t adding; /* held throughout ulnet_net_add() */
	/*
	 * The control thread holds this to remove or free an NI. Any other thread may hold it to
	 * read the counters of NIs, and the next three.
	 */
	pthread_mutex_t lock;
	struct ul_list leaving;  /* NIs that are removed and not yet freed */
	struct ul_list departed; /* NIs of which only the struct ulnet_net is left */
	/* What those had counted: by core index, and last on the management threads. */
	struct ul_counters *departed_counters;
	unsigned followed; /* control thread: how many NIs hold follow_fd; see follow.h */
	int follow_fd;
	atomic_uint lazy_changes; /* rises when a portal may have become lazy or ceased to be */
	atomic_uint opens[1U << UL_OPENS_BITS];    /* see ul_channel_opens() */
	_Atomic uint64_t waiting_bytes UL_ALIGNED; /* what all waiting PUTs take: see share.h */
};

static inline struct ul_links *
ul_links_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ul_links, mem.runtime);
}

/* A number that changes when any core opens a channel to @nid, and seldom otherwise. */
static inline atomic_uint *
ul_channel_opens(const struct ul_runtime *runtime, uint64_t nid)
{
	return &ul_links_of(runtime)->opens[ul_hash(nid, UL_OPENS_BITS)];
}

/* The interface after @ni, or with NULL the first, which is 0@lo. NULL after the last. */
struct ulnet_net *ul_ni_next(const struct ul_links *links, const struct ulnet_net *ni);

/* Declares @ni, and walks every interface, 0@lo first. */
#define UL_NI_FOREACH(ni, links)                                                                   \
	for (struct ulnet_net *ni = ul_ni_next(links, NULL); ni != NULL; ni = ul_ni_next(links, ni))

static inline struct ul_ni_core *
ul_ni_core_of(struct ul_poller *poller)
{
	return UL_CONTAINER(poller, struct ul_ni_core, poller);
}

/* Whether the core stops or the NI is removed: links then close connections, and open none. */
static inline bool
ul_ni_core_is_closing(const struct ul_ni_core *ni_core)
{
	return ni_core->core->closing || ni_core->departure.phase != UL_DEPARTURE_NONE;
}

/* The status of the requests that fail for that reason. */
static inline int
ul_ni_core_close_status(const struct ul_ni_core *ni_core)
{
	return ni_core->core->closing ? -ESHUTDOWN : -ENETDOWN;
}

/* The status of the connections and dials that a link's withdraw and stop end. */
static inline int
ul_ni_stop_status(const struct ulnet_net *ni)
{
	return ni->removed ? -ENETDOWN : -ESHUTDOWN;
}

/* One core's share of @total, which is for the whole interface, but at least @floor. */
static inline uint32_t
ul_ni_share(const struct ulnet_net *ni, uint32_t total, uint32_t floor)
{
	return ul_core_share(total, ni->core_count, floor);
}

/* The NID that has @address on the interface's net. */
static inline uint64_t
ul_ni_nid_at(const struct ulnet_net *ni, uint32_t address)
{
	return ul_nid_at(ul_nid_net(ni->nid), address);
}

/* Control thread: change a counter of the interface; log with the thread's rate limit. */
#define UL_CONTROL_COUNT(ni, name, change) ul_count(&(ni)->control_counters.name, change)
#define UL_CONTROL_LOG(ni, level, ...)                                                             \
	ul_log_limited(&(ni)->runtime->control.log_limit, (ni)->runtime->control.now, level,       \
		       __VA_ARGS__)

/*
 * An interface on the net of @nid, or NULL: the one that has @nid, or else the oldest that is up,
 * or else the oldest.
 */
struct ulnet_net *ul_ni_find(const struct ul_links *links, uint64_t nid);

/* Fail with -ENODEV, and set the error text, if @ni has been removed. Thread: any. */
int ul_ni_check_present(const struct ulnet_net *ni);

/* For a public call on @ni: ul_exec_run() on the control thread, unless @ni has been removed. */
int ul_ni_run(struct ulnet_net *ni, int (*fn)(void *arg), void *arg);

/* Control thread, or while the engine is being created. A watcher stays as long as the engine. */
void ul_ni_watch(struct ul_links *links, struct ul_ni_watcher *watcher);
void ul_ni_announce(struct ulnet_net *ni, enum ul_ni_change change);

/*
 * For a link's open, once ni->nid has the local address: add a process number that no other process
 * of this host has. Sets the error text.
 */
int ul_ni_claim_process(struct ulnet_net *ni);

/* Control thread: record whether the interface is up. ul_ni_report_state() also logs a change. */
void ul_ni_set_up(struct ulnet_net *ni, bool up);
void ul_ni_report_state(struct ulnet_net *ni, bool up, const char *device);

/* Slow thread: ul_domain_open() with the interface's tunables. This decides registration=auto. */
int ul_ni_open_domain(struct ulnet_net *ni, struct ul_dev *dev, struct ul_domain **opened);

#endif
