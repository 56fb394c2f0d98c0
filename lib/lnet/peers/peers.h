/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The peers of a Multi-Rail node, as the rest of LNet sees them. doc/internals/multirail.md
 * explains the design. An engine with one rail has no peer records until a peer pushes several
 * NIDs.
 */
#ifndef UL_LNET_PEERS_H
#define UL_LNET_PEERS_H

#include "lnet/path.h"

struct ul_peer_path;

struct ul_peers {
	/* The control thread writes the chains, and data cores walk them. */
	struct ul_peer_nid *_Atomic buckets[1 << UL_HASH_BITS];
	atomic_uint rails;      /* this node's interfaces on tcp and o2ib */
	_Atomic uint64_t joins; /* how often a node has gained a NID */

	/* The rest is the control thread's. */
	struct ul_list nodes, probes;
	uint32_t nid_count;
	uint64_t last_serial;
	uint64_t last_probe_serial;
	bool discovery; /* the setting, as of the latest ul_peers_refresh() */
	struct ul_ni_watcher watcher;
	struct ul_timer meet;           /* makes the records for which memory was short */
	struct ul_timer heal;           /* raises the health of interfaces */
	uint16_t overdue[UL_MAX_CORES]; /* probes that each core has left lying */
};

/* Operations for one peer that leave in the same flush, and share a path: see path.c. */
struct ul_batch {
	uint32_t room; /* the load that it still takes; the rest is valid unless this is 0 */
	int node;      /* that of its buffers, or -1 if NUMA nodes make no difference */
	struct ulnet_nid peer;
	struct ul_selected selected;
	const struct ul_peer_path *path;
};

/* What Multi-Rail keeps on a data core. */
struct ul_peers_core {
	atomic_bool in_use;             /* the engine has had a peer record */
	struct ul_rail_use *recent_use; /* where to count the sends on the recent path, or NULL */
	struct ul_batch batch;
	/* The turns of the interface and the peer NID that were chosen last: see path.c. */
	uint64_t ni_turn, nid_turn;
	uint64_t joins; /* ul_peers.joins as of the latest refresh */
	struct ul_call refresh, heal, seek;
	atomic_bool refreshing, healing; /* those calls are on their way */
	_Atomic uint64_t sought;         /* the NID that seek is on its way for, or 0 */
};

void ul_peers_init(struct ul_runtime *runtime);
/* No executor may run again. */
void ul_peers_fini(struct ul_runtime *runtime);

/*
 * Control thread. A setting, a udsp rule or the ping buffer has changed: choose paths afresh, and
 * push to the Multi-Rail peers if ul_links.ni_changes has risen.
 */
void ul_peers_refresh(struct ul_runtime *runtime);

/* The rest is for a data core. */

/* Count a message that has matched nothing. Thread: the core on which it arrived. */
void ul_peers_discard(const struct ul_rx *rx);

/* The peer's NID number @index, from 0, or 0 after the last and if no peer has @nid. */
uint64_t ul_peers_nid_at(const struct ulnet_core *core, uint64_t nid, unsigned index);

/* The application sends to @nid through a router, so no connection will start discovery. */
void ul_peers_routed_send(struct ulnet_core *core, uint64_t nid);

/* Take a push whose payload is in rx->room. The link's resume follows once it has been merged. */
void ul_push_receive(struct ul_rx *rx);

#endif
