/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a node is connected, and when it or a NID of it is forgotten. Thread: the control thread.
 */
#include "link/peer_ni.h"
#include "lnet/peers/node.h"

#define FORGET_NS (60000 * UL_MS)

/* A sum that changes when the node sends to us. */
static uint64_t
arrivals_of(const struct ul_peer_node *node)
{
	uint64_t sum = 0;

	UL_NID_FOREACH(nid, node)
		for (unsigned i = 0; i < node->runtime->core_count; i++)
			for (unsigned type = UL_HDR_ACK; type <= UL_HDR_REPLY; type++)
				sum += nid->cores[i].use.received[type];
	return sum;
}

/* An interface that has been removed still delivers what is in its connections. */
static bool
may_have_late_messages(const struct ul_peer_nid *nid)
{
	UL_LIST_FOREACH(link, &ul_links_of(nid->runtime)->leaving) {
		const struct ul_peer_ni *peer =
			ul_peer_ni_find(UL_CONTAINER(link, struct ulnet_net, list_link), nid->nid);

		if (peer != NULL && peer->open != 0)
			return true;
	}
	return false;
}

/* Returns when to look again. A connection may be in its handshake, with messages behind that. */
static uint64_t
drop_if_unlisted(struct ul_peer_nid *nid, uint64_t now)
{
	if (nid->listed || nid == nid->node->primary)
		return UINT64_MAX;
	if (now < nid->unlisted_at + UL_WIND_DOWN_NS)
		return nid->unlisted_at + UL_WIND_DOWN_NS;
	if (!may_have_late_messages(nid))
		ul_peer_nid_evict(nid);
	return UINT64_MAX;
}

uint64_t
ul_peer_node_follow(struct ul_peer_node *node)
{
	uint64_t now = node->runtime->control.now, arrivals = arrivals_of(node), next = UINT64_MAX;
	bool connected = false;

	UL_NID_FOREACH(nid, node) {
		if (!nid->proven)
			continue;
		if (ul_peer_nid_connections(nid, NULL) != 0) {
			connected = true;
		} else {
			uint64_t due = drop_if_unlisted(nid, now);

			next = UL_MIN(next, due);
		}
	}
	if (connected || node->connected || arrivals != node->received)
		node->active_at = now;
	/* The node may forget us, or restart, before the next connection. */
	if (node->connected && !connected) {
		node->told = 0;
		/* Nor will it push to us if it gets back the NID that the application knows. */
		node->primary->listed = true;
		UL_NID_FOREACH(nid, node)
			for (unsigned i = 1; i < UL_MAX_NIS; i++)
				nid->pairs[i].answered = false;
	}
	node->connected = connected;
	node->received = arrivals;
	return next;
}

/*
 * A host's further NIDs are kept, since a kernel never pushes them again. So is the interface that
 * a single-rail host knows us by, unless we would choose that one anyway.
 */
static bool
may_forget(const struct ul_peer_node *node)
{
	const struct ulnet_net *first;

	if (node->connected || (node->flags & ULNET_PEER_BY_HAND) || node->sought != 0)
		return false;
	if (ul_nid_process(node->primary->nid) != 0)
		return true;
	UL_NID_FOREACH(nid, node)
		if (nid != node->primary && nid->proven)
			return false;
	first = ul_path_first_ni(node->runtime, NULL, node->primary->nid, NULL);
	return first == NULL || node->home == 0 || first->index == node->home;
}

uint64_t
ul_peer_node_expiry(const struct ul_peer_node *node)
{
	return may_forget(node) ? node->active_at + FORGET_NS : UINT64_MAX;
}
