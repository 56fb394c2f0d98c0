/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Multi-Rail: peers with all their NIDs, discovery, health, and the rules that choose a path. See
 * doc/multirail.md. Thread: any; these calls may block, and may be made while cores poll. A call
 * that fails changes nothing, and ulnet_last_error() has the cause.
 */
#ifndef ULNET_PEER_H
#define ULNET_PEER_H

#include <stdint.h>
#include <ulnet/engine.h>
#include <ulnet/net.h>
#include <ulnet/nid.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_MAX_PEER_NIDS 128 /**< of a peer defined by hand; discovery takes up to 32 */
#define ULNET_MAX_HEALTH 1000
#define ULNET_MAX_RULES 1024
#define ULNET_NO_PRIORITY UINT32_MAX /**< ranks last: no rule gives a priority */

enum ulnet_node_flag {
	/** Messages to it may come from any of the engine's NIDs, and go to any of its own. */
	ULNET_PEER_MULTI_RAIL = 1,
	/** By ulnet_node_add(). Discovery changes neither its NIDs nor ULNET_PEER_MULTI_RAIL. */
	ULNET_PEER_BY_HAND = 2,
	/** lnetctl's --lock_prim: only ULNET_PEER_FORCE removes the whole peer. */
	ULNET_PEER_LOCKED = 4,
	ULNET_PEER_FORCE = 8, /**< for ulnet_node_remove() */
};

struct ulnet_node_opts {
	uint32_t size;
	uint32_t flags; /**< enum ulnet_node_flag */
	struct ulnet_nid primary;
	const struct ulnet_nid *nids; /**< further NIDs */
	uint32_t count;
	uint32_t reserved;
};

/**
 * Define a peer by hand, or give further NIDs to the peer that has this primary NID. The NIDs need
 * no proof, and are taken from any peer that discovery has found. The flags that count are
 * ULNET_PEER_MULTI_RAIL and ULNET_PEER_LOCKED. NIDs that the peer has already are skipped.
 *
 * @retval -EEXIST Another peer defined by hand has one of the NIDs.
 * @retval -EPERM  The peer exists with another ULNET_PEER_MULTI_RAIL, or would have several NIDs
 *                 without that flag.
 * @retval -EINVAL A NID is the engine's own, or is on neither tcp nor o2ib.
 * @retval -E2BIG  The peer would have more than ULNET_MAX_PEER_NIDS.
 */
int ulnet_node_add(struct ulnet_engine *engine, const struct ulnet_node_opts *opts);

/**
 * Take the given NIDs from a peer, or with none forget the whole peer. Connections stay, and
 * discovery may find the peer again. The only flag that counts is ULNET_PEER_FORCE.
 *
 * @retval -ENOENT No peer has this primary NID, or the peer lacks one of the NIDs.
 * @retval -EBUSY  The primary NID is among the NIDs, or the peer is locked.
 */
int ulnet_node_remove(struct ulnet_engine *engine, const struct ulnet_node_opts *opts);

struct ulnet_message_counts {
	uint64_t put, get, reply, ack;
};

/** Of a local or a peer NID. This structure is embedded in others, so its size is fixed. */
struct ulnet_health {
	uint32_t value;        /**< 0 to ULNET_MAX_HEALTH */
	uint32_t priority;     /**< from a rule for the NID, or ULNET_NO_PRIORITY */
	uint32_t net_priority; /**< from a rule for its net, or ULNET_NO_PRIORITY */
	uint32_t ping_count;   /**< recovery pings since it last worked */
	uint32_t next_ping_ms; /**< time until the next, or 0 if none is planned */
	/* Failed sends, as lnetctl tells them apart. */
	uint32_t dropped, timeouts, errors;
	uint32_t network_timeouts;              /**< a peer NID only */
	uint32_t interrupts, aborted, no_route; /**< a local NID only */
	struct ulnet_message_counts sent, received, discarded;
};

struct ulnet_node_nid {
	struct ulnet_nid nid;
	uint32_t state;        /**< enum ulnet_peer_state */
	uint32_t connections;  /**< from all local NIDs */
	uint32_t listed_down;  /**< 1 if the peer reports the NID as down, or no longer lists it */
	uint32_t queue_depth;  /**< agreed for its latest connection */
	uint64_t queued_bytes; /**< of the operations that are under way */
	/** A peer with one NID has no message counts while the engine has one rail too. */
	struct ulnet_health health;
};

struct ulnet_node_info {
	uint32_t size;            /**< set by ulnet */
	uint32_t flags;           /**< enum ulnet_node_flag */
	struct ulnet_nid primary; /**< by which events name the peer */
	uint32_t count;
	uint32_t reserved;
	const struct ulnet_node_nid *nids; /**< the primary NID first */
};

typedef void ulnet_node_visit_fn(const struct ulnet_node_info *info, void *arg);

/**
 * Call @p fn in this thread for each peer, or with @p nid for the one that has that NID. Returns
 * their number, or -ENOENT if no peer has @p nid.
 */
int ulnet_node_list(struct ulnet_engine *engine, const struct ulnet_nid *nid,
		    ulnet_node_visit_fn *fn, void *arg);

/**
 * Ping @p nid, check the other NIDs that it lists, and push the engine's NIDs to it, even if that
 * has been done before. Waits up to @p timeout_ms; with 0 it only starts. Attached cores send the
 * messages, so do not wait in the only thread that polls. ulnet_node_list() has the result.
 *
 * Returns the status of a ping that failed, or:
 * @retval -EHOSTUNREACH No net or route reaches @p nid.
 * @retval -ETIMEDOUT    No answer came in time.
 */
int ulnet_node_discover(struct ulnet_engine *engine, const struct ulnet_nid *nid,
			uint32_t timeout_ms);

/** Set the health of a peer NID, or with NULL of all. Recovery pings raise it again. */
int ulnet_node_set_health(struct ulnet_engine *engine, const struct ulnet_nid *nid, uint32_t value);

int ulnet_net_get_health(struct ulnet_net *net, struct ulnet_health *health);

/** The value rises again by health_sensitivity in each recovery_interval while the link is up. */
int ulnet_net_set_health(struct ulnet_net *net, uint32_t value);

/**
 * A user-defined selection policy (udsp). Each text is NULL, a net such as "tcp1" or "o2ib[1-3]",
 * or a range of NIDs such as "192.0.2.[1-9]@tcp". With one text, the rule gives those local or peer
 * nets or NIDs a priority. With src and dst it prefers those pairs, and with dst and rte it prefers
 * those gateways on the way to dst. Of two priorities for one NID, the earlier rule's counts.
 */
struct ulnet_udsp {
	uint32_t size;
	uint32_t priority; /**< 0 is the best; ignored in a rule with two texts */
	const char *src, *dst, *rte;
};

/**
 * Insert a rule at @p index, or with -1 or an index past the end append it. If a rule has the same
 * texts, that rule only gets the new priority.
 *
 * @retval -EALREADY It has that priority too.
 * @retval -ENOSPC   There are ULNET_MAX_RULES already.
 */
int ulnet_udsp_add(struct ulnet_engine *engine, const struct ulnet_udsp *rule, int index);

/** Remove the rule at @p index, or with -1 all. -ENOENT if there is no such rule. */
int ulnet_udsp_remove(struct ulnet_engine *engine, int index);

typedef void ulnet_udsp_visit_fn(const struct ulnet_udsp *rule, void *arg);

/** Call @p fn in this thread for each rule in order, and return their number. */
int ulnet_udsp_list(struct ulnet_engine *engine, ulnet_udsp_visit_fn *fn, void *arg);

/** A setting of the whole engine, with the name and unit that lnetctl has for it. */
struct ulnet_setting_info {
	uint32_t size;
	uint32_t initial, min, max;
	const char *name;
	const char *help;
};

/** Describe setting number @p index; -ENOENT past the last. */
int ulnet_setting_at(uint32_t index, struct ulnet_setting_info *info);

/** Never blocks. -ENOENT if there is no such setting. */
int ulnet_setting_get(const struct ulnet_engine *engine, const char *name, uint32_t *value);

/**
 * @retval -ENOENT No such setting.
 * @retval -ERANGE It cannot have that value.
 */
int ulnet_setting_set(struct ulnet_engine *engine, const char *name, uint32_t value);

#ifdef __cplusplus
}
#endif

#endif
