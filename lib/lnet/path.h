/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Paths: which interface a message leaves by, to which next hop, and for which NID of its
 * destination. Thread: a data core. No call here takes a lock or allocates.
 */
#ifndef UL_LNET_PATH_H
#define UL_LNET_PATH_H

#include <ulnet/peer.h>

#include "link/link.h"
#include "util/bytes.h"

struct ul_op;
struct ul_peer_nid;

struct ul_path {
	struct ul_ni_core *ni_core;
	uint64_t next_hop; /* nid itself; 0@lo for this node's own NIDs; or a gateway's NID */
	uint64_t nid;
};

static inline bool
ul_path_is_routed(const struct ul_path *path)
{
	return path->next_hop != path->nid && path->next_hop != UL_NID_LO;
}

struct ul_path_wish {
	uint64_t nid;                 /* any NID of the destination */
	uint64_t source;              /* the NID of the interface to leave by, or 0 for any */
	bool exact;                   /* no other NID of the destination will do */
	const struct ulnet_buf *buf;  /* for its NUMA node, or NULL */
	const struct ul_path *failed; /* a path to avoid, and at equal health its ends; or NULL */
};

/*
 * Returns 0, -EHOSTUNREACH or -EADDRNOTAVAIL. If all paths have failed it chooses one of those,
 * which can be wish->failed itself.
 */
int ul_path_choose(struct ulnet_core *core, const struct ul_path_wish *wish, struct ul_path *path);

/* How many paths this core may use to the node that has @nid; with @healthy, at full health. */
unsigned ul_path_count(const struct ulnet_core *core, uint64_t nid, bool healthy);

/* Whether the peer has a healthy path that is passed over because only others are ready. */
bool ul_path_awaits_proof(const struct ulnet_core *core, uint64_t nid);

/* Whether @path, and whether another to its peer, has been shown to work and is at full health. */
struct ul_path_readiness {
	bool itself, others;
};
struct ul_path_readiness ul_path_readiness(const struct ul_path *path);

/* Whether both NIDs are known to be one node's. */
bool ul_path_same_node(const struct ulnet_core *core, uint64_t a, uint64_t b);

/* Whether the Multi-Rail peer that has @nid has acknowledged a push from @ni. */
bool ul_path_peer_knows(const struct ulnet_core *core, uint64_t nid, const struct ulnet_net *ni);

/* Whether that peer knows other interfaces of ours, but could not yet name the one of @ni_core. */
bool ul_path_awaits_push(const struct ul_ni_core *ni_core, uint64_t nid);

/* Whether the node that has @nid is known to be a ulnet node. */
bool ul_path_leads_to_ulnet(const struct ulnet_core *core, uint64_t nid);

/* Send @op by @path from now on. This counts the message, and moves the load that it stands for. */
void ul_op_set_path(struct ul_op *op, const struct ul_path *path);

/* How an attempt to send has ended, as lnetctl tells it apart. */
enum ul_path_result {
	UL_PATH_WORKED,
	/* These cost the local NI health, as well as the path. */
	UL_PATH_LOCAL_INTERRUPT,
	UL_PATH_LOCAL_DROPPED,
	UL_PATH_LOCAL_ABORTED,
	UL_PATH_LOCAL_NO_ROUTE,
	UL_PATH_LOCAL_TIMEOUT,
	UL_PATH_LOCAL_ERROR,
	/* These cost only the path, so that a dead peer does not move the traffic of others. */
	UL_PATH_REMOTE_DROPPED,
	UL_PATH_REMOTE_TIMEOUT,
	UL_PATH_REMOTE_ERROR,
	UL_PATH_NETWORK_TIMEOUT,
	UL_PATH_RESPONSE_TIMEOUT,
	UL_PATH_RESULTS,
};

/*
 * Count @result for the path from @ni_core to @next_hop. A failure moves every core's traffic to
 * the other paths at once, and starts recovery pings. Successes need not be reported.
 */
void ul_path_report(struct ul_ni_core *ni_core, uint64_t next_hop, enum ul_path_result result);

/* Have the peer's paths other than that from @ni_core to @next_hop pinged before their next use. */
void ul_path_doubt_others(const struct ul_ni_core *ni_core, uint64_t next_hop);

/* A path that is not ready yet has stalled. It keeps its health, but no push waits for it. */
void ul_path_report_silence(const struct ul_path *path);

/* Whether a udsp rule prefers the node that has @gateway on the way to @nid. */
bool ul_udsp_prefers_gateway(const struct ulnet_core *core, uint64_t nid, uint64_t gateway);

/* The NID by which events name the node that has @nid. From now on that name stays. */
uint64_t ul_path_name(const struct ulnet_core *core, uint64_t nid);

/*
 * A peer that is not Multi-Rail, or has yet to learn our NIDs, takes an answer only from the NID
 * that it asked. If another might be chosen, the event's peer_core has its interface in these bits.
 */
#define UL_ASKED_NI_SHIFT 8

static_assert(UL_MAX_CORES < 1 << UL_ASKED_NI_SHIFT, "peer_core has room for an interface");

static UL_INLINE bool
ul_peer_core_is_valid(uint32_t peer_core)
{
	return UL_LIKELY(peer_core <= UL_MAX_CORES) ||
	       ((uint8_t)peer_core <= UL_MAX_CORES && peer_core >> UL_ASKED_NI_SHIFT < UL_MAX_NIS);
}

/* The rest is for op.c and md.c. */

enum ul_selection {
	UL_SELECTED_RECENT, /* it is the only path, and has become the core's recent path */
	UL_SELECTED_ONCE,   /* it is for this operation, which needs ul_op_begin_path() */
};

struct ul_selected {
	struct ul_path path;
	/* For UL_SELECTED_ONCE. */
	uint64_t addressed;     /* the NID that the operation names */
	struct ul_peer_nid *to; /* the record of the next hop, or NULL */
	uint64_t movable_peer;  /* the primary NID, if the operation may change its path; or 0 */
};

/* Whether @args is for @nid and names no source NID. Branch-free. */
static UL_INLINE bool
ul_op_goes_to(const struct ulnet_op *args, const struct ulnet_nid *nid)
{
	const uint8_t *wanted = (const uint8_t *)nid;
	const uint8_t *peer = (const uint8_t *)&args->peer,
		      *source = (const uint8_t *)&args->source;
	uint64_t difference = 0;

	for (size_t at = 0; at < sizeof(args->peer); at += 8)
		difference |= (ul_get64(peer + at) ^ ul_get64(wanted + at)) | ul_get64(source + at);
	return difference == 0;
}

/* The path to the operation's destination. Returns an enum ul_selection, or why there is none. */
int ul_path_select(struct ulnet_core *core, const struct ulnet_op *args,
		   struct ul_selected *selected);

/* ul_op_set_path() for a new PUT or GET that has been opened on selected->path. */
void ul_op_begin_path(struct ul_op *op, const struct ul_selected *selected);

/* Undo ul_op_set_path() for an operation that has ended with @event. */
void ul_op_end_path(struct ul_op *op, struct ulnet_event *event);

/* The core's recent path may no longer be the best, or be there at all. */
void ul_path_forget_recent(struct ulnet_core *core);

#endif
