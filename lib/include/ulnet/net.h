/* SPDX-License-Identifier: BSD-3-Clause */
/* Nets, their tunables and their peers. Thread: any; these calls may block. */
#ifndef ULNET_NET_H
#define ULNET_NET_H

#include <stddef.h>
#include <stdint.h>
#include <ulnet/engine.h>
#include <ulnet/nid.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * One network interface (NI): a NID of this node. An engine may have several on one tcp or o2ib
 * net. The pointer stays valid until the engine is destroyed. Once the NI has been removed, calls
 * with it fail with -ENODEV, unless the same NID is added again: that may revive the pointer.
 */
struct ulnet_net;

enum ulnet_peer_state {
	ULNET_PEER_DOWN = 0,
	ULNET_PEER_UP = 1, /**< at least one connection is open */
};

/**
 * Called when a peer's first connection opens (@p status is 0) or its last one closes (@p status is
 * the reason). Thread: the management core. The callback must not block; ulnet calls that would
 * wait for the management core fail with -EDEADLK.
 */
typedef void ulnet_peer_fn(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status,
			   void *arg);

enum ulnet_net_flag {
	/**
	 * @p nid is a peer's NID, and ulnet picks the local NID on the same net: any free NID on
	 * shm, otherwise the local address from which the host routes to that peer. This implies
	 * ULNET_NET_DIAL_ONLY.
	 */
	ULNET_NET_TOWARD = 1,
	/**
	 * For a client. On tcp and o2ib the net claims neither the host's NID nor a port, so any
	 * number of processes can use one address. Its NID has a process number, and only the peers
	 * that it has dialled can reach it. A kernel peer knows no such NIDs: for the first of
	 * those the net claims the host's NID after all, and fails to connect if that is taken. No
	 * effect on shm.
	 */
	ULNET_NET_DIAL_ONLY = 2,
};

struct ulnet_net_opts {
	uint32_t size;
	uint32_t flags;       /**< enum ulnet_net_flag */
	struct ulnet_nid nid; /**< the wildcard takes a free NID on shm */
	/** "tunable=value" strings, ending with NULL. doc/tunables.md lists them. */
	const char *const *settings;
	/**
	 * Ranges of the peers that may connect, such as "192.0.2.[1-9,20]@o2ib" or "*@shm", ending
	 * with NULL. With no ranges, every peer may connect.
	 */
	const char *const *allow;
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
};

/**
 * Claim a NID and listen on it, until it is removed or the engine is destroyed. Cores may be
 * attached; every buffer that is exposed and every region that is registered serves the new NID
 * too. @p opts may be NULL for a free NID on shm, and @p net may be NULL. On failure nothing
 * changes, and ulnet_last_error() has the cause.
 *
 * In a program that does not call ulnet_config_apply(), the first tcp or o2ib net also brings the
 * interfaces, peers and routes of the file that the variable ULNET_CONFIG names, unless it is on
 * loopback. Those interfaces, and any that are imported later, get that net's options.
 *
 * @retval -EEXIST     The engine has that NID already. On shm, and with ULNET_NET_TOWARD: it has a
 *                     NID on that net.
 * @retval -ENOSPC     The engine has ulnet_limits.max_nets NIDs.
 * @retval -EADDRINUSE Another process owns the NID.
 * @retval -ENODEV     No device has that address.
 */
int ulnet_net_add(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
		  struct ulnet_net **net);

/**
 * Give up the net's NID. On return the NID is free, and no new operation uses it. Each core closes
 * its connections on the net in its next polls; the call does not wait for that. Operations under
 * way move to another path if they can, and otherwise end with -ENETDOWN. Exposed buffers stay.
 * The net's peer_fn reports each connected peer as down before this returns, and is not called
 * afterwards.
 *
 * @retval -ENODEV It has been removed already.
 */
int ulnet_net_remove(struct ulnet_net *net);

/**
 * Store up to @p max of the engine's nets in @p nets, the oldest first, and return how many it has.
 * 0@lo is left out.
 */
int ulnet_net_list(struct ulnet_engine *engine, struct ulnet_net **nets, uint32_t max);

/** Find the net with the NID @p nid, whose process number may be left out; -ENOENT if none. */
int ulnet_net_find(struct ulnet_engine *engine, const struct ulnet_nid *nid,
		   struct ulnet_net **net);

/**
 * Replace the net's allow list; @p allow is as in struct ulnet_net_opts. The connections of peers
 * that were on the old list and are not on the new one are closed. On failure nothing changes, and
 * ulnet_last_error() has the cause.
 */
int ulnet_net_set_allow(struct ulnet_net *net, const char *const *allow);

/**
 * Check that the traffic of @p nid would use the network interface that has its address. With two
 * interfaces on one subnet, Linux needs settings for that. ulnet_net_add() logs the same warning.
 *
 * @retval -EXDEV Another interface may carry it; ulnet_last_error() has the commands to run.
 */
int ulnet_net_check_subnet(const struct ulnet_nid *nid);

/**
 * Change tunables of a net that is in use; @p settings is as in struct ulnet_net_opts.
 * doc/tunables.md says which can change. Connections that are open keep their number. On failure
 * nothing changes, and ulnet_last_error() has the cause.
 *
 * @retval -EBUSY A tunable that is fixed while the net is in use would get another value.
 */
int ulnet_net_set_tunables(struct ulnet_net *net, const char *const *settings);

struct ulnet_net_info {
	uint32_t size;
	uint32_t up; /**< 0 while its device is gone or its link is down */
	struct ulnet_nid nid;
	char driver[16];
	char device[64];
	char interface[16]; /**< the network interface that has the address; empty on shm */
	uint32_t flags;     /**< ULNET_NET_DIAL_ONLY, or 0 */
	int32_t numa_node;  /**< of the device, or -1 */
};

/** Report the net's NID, which ulnet may have picked, and its device. */
int ulnet_net_get_info(struct ulnet_net *net, struct ulnet_net_info *info);

/**
 * Write the value that a tunable has on this net into @p value, as text.
 *
 * @retval -ENOENT No such tunable.
 * @retval -ENOSPC It needs more than @p size bytes.
 */
int ulnet_net_get_tunable(struct ulnet_net *net, const char *name, char *value, size_t size);

struct ulnet_tunable_info {
	uint32_t size;
	uint32_t reserved;
	const char *name;
	const char *help;
	char values[64]; /**< "4 to 255", or "fastreg, cached, ..." */
	char initial[32];
};

/** Describe tunable number @p index; -ENOENT past the last. */
int ulnet_tunable_at(uint32_t index, struct ulnet_tunable_info *info);

enum ulnet_distance {
	ULNET_DISTANCE_SELF = 0,
	ULNET_DISTANCE_DIRECT = 1, /**< on one of the engine's nets; it may still be down */
	ULNET_DISTANCE_ROUTED = 2, /**< on a net that has a route, which may be down */
};

/** Return an enum ulnet_distance, or -EHOSTUNREACH. It never blocks. */
int ulnet_nid_distance(const struct ulnet_engine *engine, const struct ulnet_nid *nid);

/** Keep @p peer in the peer table even while unconnected. Other unconnected peers expire. */
int ulnet_peer_add(struct ulnet_net *net, const struct ulnet_nid *peer);

/** Undo ulnet_peer_add(); -ENOENT if it was not added. Open connections stay. */
int ulnet_peer_remove(struct ulnet_net *net, const struct ulnet_nid *peer);

struct ulnet_peer_info {
	uint32_t size;  /**< set by ulnet */
	uint32_t state; /**< enum ulnet_peer_state */
	struct ulnet_nid nid;
	uint64_t incarnation; /**< changes when the peer restarts; 0 if never seen */
	uint32_t connections;
	uint32_t queue_depth; /**< agreed for its latest connection */
	uint32_t configured;  /**< 1 if added by ulnet_peer_add() */
	uint32_t is_ulnet;    /**< 1 if the peer speaks ulnet's extensions */
	uint32_t retry_ms;    /**< time until it may be dialled again */
	int32_t last_error;
};

typedef void ulnet_peer_visit_fn(const struct ulnet_peer_info *info, void *arg);

/** Call @p fn in this thread for each peer in the table, and return their number. */
int ulnet_peer_list(struct ulnet_net *net, ulnet_peer_visit_fn *fn, void *arg);

#ifdef __cplusplus
}
#endif

#endif
