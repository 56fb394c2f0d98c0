/* SPDX-License-Identifier: BSD-3-Clause */
/* A net's table of peers: who is up, and when each may be dialled. Thread: the control lane. */
#ifndef UL_LINK_PEERS_H
#define UL_LINK_PEERS_H

#include "link/share.h"

struct ul_peer {
	struct ul_list link;
	struct ulnet_net *net;
	uint64_t nid;
	struct ul_list conns; /* the link's, in any state */
	uint32_t refs;        /* one for each of those */
	uint32_t open;        /* those that carry traffic */
	uint32_t backoff_ms;
	uint64_t retry_at;
	struct ul_timer forget;
	bool configured;
	int last_error;
	/* Of its latest connection; the link sets these. */
	uint64_t incarnation;
	uint32_t queue_depth;
	bool is_ulnet;
	struct ul_lazy_share lazy; /* data cores use it, through connections that hold the peer */
};

int ul_peers_create(struct ulnet_net *net);
void ul_peers_destroy(struct ulnet_net *net);

/* Find or add a peer and hold it. NULL if memory is short. */
struct ul_peer *ul_peer_get(struct ulnet_net *net, uint64_t nid);
void ul_peer_put(struct ul_peer *peer);

/* A connection began or ceased to carry traffic. The first ends any back-off. */
void ul_peer_connected(struct ul_peer *peer);
void ul_peer_disconnected(struct ul_peer *peer, int status);

/* Start the back-off, or double it. */
void ul_peer_dial_failed(struct ul_peer *peer, int status);
bool ul_peer_may_dial(const struct ul_peer *peer);

#endif
