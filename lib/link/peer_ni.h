/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The peer NIs that one interface knows: which are up, and which have restarted.
 * Thread: the control thread.
 */
#ifndef UL_LINK_PEER_NI_H
#define UL_LINK_PEER_NI_H

#include "link/share.h"

/* Another node. */
struct ul_peer {
	/* As of its latest connection. */
	uint64_t incarnation;
	bool is_ulnet;
	struct ul_lazy_share lazy; /* data cores use this, through connections that hold the peer */
};

/* One interface of another node. */
struct ul_peer_ni {
	struct ul_list link, all_link;
	struct ulnet_net *ni;
	struct ulnet_nid nid;
	uint64_t key;               /* the NID in 64 bits, as channels and the wire have it */
	struct ul_peer node;        /* embedded: without Multi-Rail, each NID counts as a node */
	struct ul_list conns;       /* the link's own records of connections, in any state */
	struct ul_list established; /* of struct ul_peer_conn */
	uint32_t refs;
	uint32_t open;        /* connections that carry traffic; the peer NI is up unless 0 */
	uint32_t queue_depth; /* of the latest connection; the link sets this */
	uint32_t backoff_ms;  /* 0 unless the latest dial failed: see dial.h */
	uint64_t retry_at;    /* the end of the back-off */
	struct ul_timer forget;
	bool configured; /* by ulnet_peer_add(), so it stays in the table */
	bool dormant;    /* its last connection was closed as idle, so it still counts as up */
	bool addressed;  /* it has been dialled for a message of the application */
	int last_error;
};

/*
 * Connections to one incarnation of a peer that end together: one on o2ib, a group on tcp. The link
 * embeds this, zeroed, in its own state.
 */
struct ul_peer_conn {
	struct ul_list link;
	uint64_t incarnation;
	uint32_t open;
};

int ul_peer_ni_table_create(struct ulnet_net *ni);
void ul_peer_ni_table_destroy(struct ulnet_net *ni);
/* Report every connected peer as down. Once ni->removed is set, peer_fn is not called again. */
void ul_peer_ni_table_announce_removal(const struct ulnet_net *ni);
/* Whether the table may be destroyed while the slow thread runs. */
bool ul_peer_ni_table_is_quiet(const struct ulnet_net *ni);

/* NULL if the table has no such peer NI. */
struct ul_peer_ni *ul_peer_ni_find(const struct ulnet_net *ni, uint64_t key);
/* @fn must not free a peer NI. */
void ul_peer_ni_each(const struct ulnet_net *ni, void (*fn)(struct ul_peer_ni *peer, void *arg),
		     void *arg);

/* Find or add a peer NI, and take a reference to it. NULL if memory is short. */
struct ul_peer_ni *ul_peer_ni_get(struct ulnet_net *ni, struct ulnet_nid nid);
void ul_peer_ni_put(struct ul_peer_ni *peer);

/* One more connection of @conn carries traffic. This ends any back-off. */
void ul_peer_ni_connected(struct ul_peer_ni *peer, struct ul_peer_conn *conn, uint64_t incarnation,
			  bool is_ulnet);

/* All connections of @conn have ended, with a @status of 0 if they were closed as idle. A second
 * call does nothing. */
void ul_peer_ni_disconnected(struct ul_peer_ni *peer, struct ul_peer_conn *conn, int status);

/*
 * A handshake has named the peer's @incarnation: end the connections to any other incarnation.
 * Returns whether the peer has restarted, that is, whether any such connection was still open.
 */
bool ul_peer_ni_seen(struct ul_peer_ni *peer, uint64_t incarnation);

#endif
