/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer NIs of one interface: which are up, and when each may be dialled. Control lane. */
#ifndef UL_LINK_PEER_NI_H
#define UL_LINK_PEER_NI_H

#include "link/share.h"

struct ul_peer_ni {
	struct ul_list link;
	struct ulnet_net *ni;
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

int ul_peer_ni_table_create(struct ulnet_net *ni);
void ul_peer_ni_table_destroy(struct ulnet_net *ni);

/* Find or add a peer and hold it. NULL if memory is short. */
struct ul_peer_ni *ul_peer_ni_get(struct ulnet_net *ni, uint64_t nid);
void ul_peer_ni_put(struct ul_peer_ni *peer);

/* A connection began or ceased to carry traffic. The first ends any back-off. */
void ul_peer_ni_connected(struct ul_peer_ni *peer);
void ul_peer_ni_disconnected(struct ul_peer_ni *peer, int status);

/* Start the back-off, or double it. */
void ul_peer_ni_dial_failed(struct ul_peer_ni *peer, int status);
bool ul_peer_ni_may_dial(const struct ul_peer_ni *peer);

#endif
