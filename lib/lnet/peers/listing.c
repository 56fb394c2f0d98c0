/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Merging the list of NIDs in a ping reply or a push. Thread: the control thread.
 *
 * A list is believed only about the NID that it came from. Any other NID in it is a claim, which
 * changes nothing until a list comes from that NID and names the claimant in return.
 */
#include "lnet/peers/node.h"

static int
position_of(const struct ul_listing *listing, uint64_t nid)
{
	for (uint32_t i = 0; i < listing->count; i++)
		if (listing->nids[i] == nid)
			return (int)i;
	return -1;
}

static bool
lists(const struct ul_listing *listing, uint64_t nid)
{
	return position_of(listing, nid) >= 0;
}

void
ul_peer_nid_evict(struct ul_peer_nid *nid)
{
	struct ul_runtime *runtime = nid->runtime;
	uint64_t key = nid->nid;
	bool needs_record = nid->proven && (ul_peer_nid_connections(nid, NULL) != 0 ||
					    ul_peers_would_refuse(runtime, key));

	ul_peer_nid_delete(nid);
	if (needs_record)
		ul_peers_meet_listed(runtime, key);
}

static void
make_single_rail(struct ul_peer_node *node)
{
	node->primary->listed = true;
	node->primary->down = false;
	node->flags &= ~(uint32_t)ULNET_PEER_MULTI_RAIL;
	if (node->home != 0 &&
	    !ul_ni_reaches(ul_links_of(node->runtime)->nis[node->home], node->primary->nid))
		node->home = 0;
}

void
ul_peer_node_dissolve(struct ul_peer_node *node)
{
	UL_NID_FOREACH(nid, node)
		if (nid != node->primary)
			ul_peer_nid_evict(nid);
	make_single_rail(node);
}

void
ul_peer_node_wind_down(struct ul_peer_node *node)
{
	if (node->flags & ULNET_PEER_MULTI_RAIL)
		node->dissolve_at = node->runtime->control.now + UL_WIND_DOWN_NS;
	UL_NID_FOREACH(nid, node) {
		nid->listed = false;
		if (!nid->proven)
			ul_peer_nid_delete(nid);
	}
	make_single_rail(node);
}

/* Whether @sender may now be another node than the one whose record it is in. */
static bool
is_stranger(const struct ul_peer_nid *sender)
{
	return sender->restarted || !sender->listed;
}

/* Whether the list of a stranger leaves it in the node that the primary NID names. */
static bool
stays(const struct ul_peer_nid *sender, const struct ul_listing *listing)
{
	UL_NID_FOREACH(nid, sender->node)
		if (nid != sender && nid->proven && nid->listed && lists(listing, nid->nid))
			return true;
	return false;
}

/* Part @sender from the NIDs that it can no longer speak for. Returns its record, or NULL. */
static struct ul_peer_nid *
part(struct ul_peer_nid *sender, const struct ul_listing *listing, bool multi_rail)
{
	struct ul_peer_node *node = sender->node;
	uint64_t key = sender->nid;

	if (!multi_rail && !is_stranger(sender))
		ul_peer_node_wind_down(node);
	else if (!multi_rail && sender == node->primary)
		ul_peer_node_dissolve(node);
	else if (!is_stranger(sender))
		return sender;
	else if (sender != node->primary && !(multi_rail && stays(sender, listing)))
		ul_peer_nid_evict(sender);
	else if (sender == node->primary)
		UL_NID_FOREACH(nid, node)
			if (nid != sender && !lists(listing, nid->nid))
				ul_peer_nid_evict(nid);
	ul_peer_node_update(node);
	return ul_peers_meet(node->runtime, key);
}

/* The name that the application knows stays. Of two such, or of none, the older one does. */
static struct ul_peer_node *
join(struct ul_peer_node *a, struct ul_peer_node *b)
{
	bool a_used = a->primary->used, b_used = b->primary->used;
	bool a_stays = a_used != b_used ? a_used : a->serial < b->serial;

	a->flags |= ULNET_PEER_MULTI_RAIL;
	b->flags |= ULNET_PEER_MULTI_RAIL;
	ul_peer_node_merge(a_stays ? a : b, a_stays ? b : a);
	return a_stays ? a : b;
}

static uint32_t
count_proven(const struct ul_peer_node *node)
{
	uint32_t count = 0;

	UL_NID_FOREACH(nid, node)
		count += nid->proven;
	return count;
}

/* The node that has @listed and claims @from, unless it has no room for @count more NIDs. */
static struct ul_peer_node *
claimant_at(struct ul_runtime *runtime, uint64_t listed, uint64_t from, uint32_t count)
{
	const struct ul_peer_nid *nid = ul_peer_nid_find(runtime, listed);
	const struct ul_peer_nid *claim =
		nid != NULL && nid->listed ? ul_peer_node_nid(nid->node, from) : NULL;

	return claim != NULL && !claim->proven &&
			       count_proven(nid->node) + count <= UL_MAX_DISCOVERED_NIDS
		       ? nid->node
		       : NULL;
}

static void
join_claimants(struct ul_peer_nid *sender, const struct ul_listing *listing)
{
	for (uint32_t i = 0; i < listing->count; i++) {
		struct ul_peer_node *claimant = claimant_at(
			sender->runtime, listing->nids[i], sender->nid, count_proven(sender->node));

		if (claimant != NULL)
			join(claimant, sender->node);
	}
}

static bool
may_claim(const struct ul_peer_node *node, uint64_t key)
{
	const struct ul_peer_nid *known = ul_peer_nid_find(node->runtime, key);

	return node->count < UL_MAX_DISCOVERED_NIDS && ul_net_type_is_ip(ul_nid_type(key)) &&
	       (known == NULL || !(known->node->flags & ULNET_PEER_BY_HAND)) &&
	       !ul_peers_is_own_nid(node->runtime, key);
}

static void
list_again(struct ul_peer_nid *nid)
{
	for (unsigned i = 0; i < UL_MAX_NIS && !nid->listed; i++)
		ul_pair_reset(&nid->pairs[i]);
	nid->listed = true;
}

static void
unlist(struct ul_peer_nid *nid)
{
	if (nid->listed)
		nid->unlisted_at = nid->runtime->control.now;
	nid->listed = false;
}

/* A claim that its NID has denied is tried again only when the claimant insists, with a push. */
static void
claim_again(struct ul_peer_nid *nid)
{
	for (unsigned i = 0; i < UL_MAX_NIS; i++)
		if (nid->pairs[i].answered)
			ul_pair_reset(&nid->pairs[i]);
}

static void
take_statuses(struct ul_peer_node *node, const struct ul_listing *listing)
{
	UL_NID_FOREACH(nid, node) {
		int position = position_of(listing, nid->nid);
		bool down = position >= 0 && !listing->up[position];

		for (unsigned i = 0; i < UL_MAX_NIS && nid->down && !down; i++)
			nid->pairs[i].misses = 0;
		nid->down = down;
	}
}

static void
take_nids(struct ul_peer_node *node, const struct ul_listing *listing, bool pushed)
{
	UL_NID_FOREACH(nid, node) {
		if (!lists(listing, nid->nid) && !nid->proven)
			ul_peer_nid_delete(nid);
		else if (!lists(listing, nid->nid))
			unlist(nid);
		else if (nid->proven)
			list_again(nid);
		else if (pushed)
			claim_again(nid);
	}
	for (uint32_t i = 0; i < listing->count; i++)
		if (ul_peer_node_nid(node, listing->nids[i]) == NULL &&
		    may_claim(node, listing->nids[i]))
			ul_peer_nid_claim(node, listing->nids[i]);
}

/* A ulnet node that has dialled us keeps that NID, since its first message is on its way. */
static void
choose_primary(struct ul_peer_node *node, const struct ul_listing *listing)
{
	struct ul_peer_nid *first = ul_peer_node_nid(node, listing->nids[0]);

	if (!node->primary->used && (node->sought != 0 || node->is_kernel || node->home == 0) &&
	    first != NULL && first->proven)
		node->primary = first;
}

/* The record of @from. It is made only if a node claims @from and is listed in return. */
static struct ul_peer_nid *
find_sender(struct ul_runtime *runtime, uint64_t from, const struct ul_listing *listing,
	    bool multi_rail)
{
	struct ul_peer_nid *sender = ul_peer_nid_find(runtime, from);

	for (uint32_t i = 0; sender == NULL && multi_rail && i < listing->count; i++) {
		struct ul_peer_node *claimant = claimant_at(runtime, listing->nids[i], from, 1);

		if (claimant != NULL) {
			sender = ul_peer_node_nid(claimant, from);
			ul_peer_nid_prove(sender);
		}
	}
	return sender;
}

struct ul_peer_node *
ul_listing_merge(struct ul_runtime *runtime, uint64_t from, const struct ul_listing *listing,
		 bool pushed)
{
	struct ul_peers *peers = ul_peers_of(runtime);
	bool speaks = listing->multi_rail && lists(listing, from);
	bool multi_rail = speaks && peers->discovery;
	struct ul_peer_nid *sender = find_sender(runtime, from, listing, multi_rail);
	struct ul_peer_node *node;

	/* The last words from an interface that its node has removed. Its other NIDs stay together.
	 */
	if (sender != NULL && listing->multi_rail && !speaks && !sender->restarted &&
	    sender->node->count > 1)
		return sender->node;
	/* Two nodes with one rail each need no record, which would slow every message down. */
	if (sender == NULL && pushed && multi_rail && (listing->count > 1 || peers->rails > 1))
		sender = ul_peers_meet(runtime, from);
	if (sender != NULL && !(sender->node->flags & ULNET_PEER_BY_HAND))
		sender = part(sender, listing, multi_rail);
	if (sender == NULL)
		return NULL;
	sender->restarted = false;
	if (multi_rail && !(sender->node->flags & ULNET_PEER_BY_HAND)) {
		list_again(sender);
		join_claimants(sender, listing);
		sender->node->flags |= ULNET_PEER_MULTI_RAIL;
		take_nids(sender->node, listing, pushed);
		choose_primary(sender->node, listing);
	}
	node = sender->node;
	take_statuses(node, listing);
	node->takes_pushes = speaks;
	node->is_router |= listing->is_router;
	node->sequence = listing->sequence;
	node->listed_after = peers->last_probe_serial;
	ul_peer_node_update(node);
	return node;
}
