/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that list peers: peer_list has an entry for each NID, and node_list for each node.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/commands/commands.h"

/* By net, then by address. The wildcard comes first. */
static int
compare_nids(const struct ulnet_nid *a, const struct ulnet_nid *b)
{
	uint32_t left[] = {a->type,    a->number,  a->addr[0], a->addr[1],
			   a->addr[2], a->addr[3], a->process};
	uint32_t right[] = {b->type,    b->number,  b->addr[0], b->addr[1],
			    b->addr[2], b->addr[3], b->process};

	for (size_t i = 0; i < UL_COUNT(left); i++)
		if (left[i] != right[i])
			return left[i] < right[i] ? -1 : 1;
	return 0;
}

struct peers {
	/* A page starts after a NID, so that paging works while peers come and go. */
	struct ulnet_nid after;
	size_t count, room;
	struct ulnet_peer_info *at;
	bool incomplete;
};

static void
collect_peer(const struct ulnet_peer_info *peer, void *arg)
{
	struct peers *peers = arg;

	if (compare_nids(&peer->nid, &peers->after) <= 0 || peers->incomplete)
		return;
	if (peers->count == peers->room) {
		size_t room = 2 * peers->room + 64;
		struct ulnet_peer_info *grown = reallocarray(peers->at, room, sizeof(*peer));

		peers->incomplete = grown == NULL;
		if (grown == NULL)
			return;
		peers->at = grown;
		peers->room = room;
	}
	peers->at[peers->count++] = *peer;
}

static int
compare_peers(const void *a, const void *b)
{
	return compare_nids(&((const struct ulnet_peer_info *)a)->nid,
			    &((const struct ulnet_peer_info *)b)->nid);
}

/* Each local NI that talks to a peer's NID has an entry for it. */
static void
merge(struct ulnet_peer_info *to, const struct ulnet_peer_info *from)
{
	uint32_t connections = to->connections + from->connections;
	uint32_t configured = to->configured | from->configured;

	if (to->state != ULNET_PEER_UP && (from->state == ULNET_PEER_UP || to->incarnation == 0))
		*to = *from;
	to->connections = connections;
	to->configured = configured;
}

/* Fill @peers, in order and with each NID once. The caller frees peers->at. */
static void
collect_peers(struct ulnet_engine *engine, struct peers *peers)
{
	struct ulnet_net *nis[UL_MAX_NIS];
	int count = ulnet_net_list(engine, nis, UL_MAX_NIS);
	size_t kept = 0;

	for (int i = 0; i < count; i++) {
		int rc = ulnet_peer_list(nis[i], collect_peer, peers);

		peers->incomplete |= rc < 0 && rc != -ENODEV;
	}
	if (peers->count == 0)
		return;
	qsort(peers->at, peers->count, sizeof(*peers->at), compare_peers);
	for (size_t i = 1; i < peers->count; i++)
		if (compare_peers(&peers->at[kept], &peers->at[i]) == 0)
			merge(&peers->at[kept], &peers->at[i]);
		else
			peers->at[++kept] = peers->at[i];
	peers->count = kept + 1;
}

static json_t *
describe_peer(const struct ulnet_peer_info *peer)
{
	char incarnation[20];

	snprintf(incarnation, sizeof(incarnation), "0x%" PRIx64, peer->incarnation);
	return json_pack("{so ss ss si si si si si si}", "nid", ul_command_nid_text(&peer->nid),
			 "state", peer->state == ULNET_PEER_UP ? "up" : "down", "incarnation",
			 incarnation, "connections", peer->connections, "queue_depth",
			 peer->queue_depth, "configured", peer->configured, "is_ulnet",
			 peer->is_ulnet, "retry_ms", peer->retry_ms, "last_error",
			 peer->last_error);
}

int
ul_command_peer_list(const json_t *params, json_t **result, void *engine)
{
	struct peers peers = {.after = ul_command_nid(params, "after")};
	uint32_t limit = ul_command_number(params, "limit", UINT32_MAX);
	json_t *list;

	collect_peers(engine, &peers);
	list = peers.incomplete ? NULL : json_array();
	for (size_t i = 0; i < peers.count && i < limit; i++)
		ul_json_append(&list, describe_peer(&peers.at[i]));
	free(peers.at);
	return ul_json_result(result, list);
}

struct nodes {
	struct peers peers; /* for what only the links know of a NID */
	bool *listed;       /* for each of @peers, whether a node in @by_primary has it */
	json_t *by_primary; /* an object; NULL once memory has run out */
};

static struct ulnet_peer_info *
find_peer(const struct peers *peers, const struct ulnet_nid *nid)
{
	if (peers->count == 0)
		return NULL;
	return bsearch(&(struct ulnet_peer_info){.nid = *nid}, peers->at, peers->count,
		       sizeof(*peers->at), compare_peers);
}

static json_t *
describe_nid(struct nodes *nodes, const struct ulnet_node_nid *nid, bool by_hand, bool *configured)
{
	const struct ulnet_peer_info *known = find_peer(&nodes->peers, &nid->nid);
	struct ulnet_peer_info peer = {.nid = nid->nid};
	json_t *described;

	if (known != NULL) {
		peer = *known;
		nodes->listed[known - nodes->peers.at] = true;
	}
	peer.configured |= by_hand;
	*configured |= peer.configured != 0;
	described = describe_peer(&peer);
	ul_json_set(&described, "listed_down", json_boolean(nid->listed_down));
	ul_json_set(&described, "queued_bytes", ul_json_count(nid->queued_bytes));
	ul_command_add_health(&described, &nid->health);
	return described;
}

static void
add_node(const struct ulnet_node_info *node, void *arg)
{
	bool by_hand = (node->flags & ULNET_PEER_BY_HAND) != 0, configured = false;
	struct nodes *nodes = arg;
	json_t *nis = json_array();
	char primary[ULNET_NID_STRLEN];

	for (uint32_t i = 0; i < node->count; i++)
		ul_json_append(&nis, describe_nid(nodes, &node->nids[i], by_hand, &configured));
	ulnet_nid_format(&node->primary, primary, sizeof(primary));
	ul_json_set(&nodes->by_primary, primary,
		    json_pack("{ss sb sb sb so}", "primary", primary, "multi_rail",
			      (node->flags & ULNET_PEER_MULTI_RAIL) != 0, "configured", configured,
			      "locked", (node->flags & ULNET_PEER_LOCKED) != 0, "nis", nis));
}

/* Only its link knows a peer that cannot have a second NID, as on shm, or that was never reached.
 */
static void
add_lone_peer(struct nodes *nodes, const struct ulnet_peer_info *peer)
{
	struct ulnet_node_nid nid = {.nid = peer->nid, .health = UL_COMMAND_FULL_HEALTH};

	if (!nodes->listed[peer - nodes->peers.at])
		add_node(&(struct ulnet_node_info){.primary = peer->nid, .count = 1, .nids = &nid},
			 nodes);
}

/* The node of a client process that has left is only waiting to expire. */
static void
add_unless_left(const struct ulnet_node_info *node, void *arg)
{
	struct nodes *nodes = arg;
	bool present = node->primary.process == 0 || (node->flags & ULNET_PEER_BY_HAND) != 0;

	for (uint32_t i = 0; i < node->count && !present; i++)
		present = find_peer(&nodes->peers, &node->nids[i].nid) != NULL;
	if (present)
		add_node(node, nodes);
}

static int
add_all(struct ulnet_engine *engine, struct nodes *nodes)
{
	int rc = ulnet_node_list(engine, NULL, add_unless_left, nodes);

	for (size_t i = 0; rc >= 0 && i < nodes->peers.count; i++)
		add_lone_peer(nodes, &nodes->peers.at[i]);
	return rc;
}

static int
add_owner(struct ulnet_engine *engine, struct nodes *nodes, const struct ulnet_nid *nid)
{
	const struct ulnet_peer_info *peer = find_peer(&nodes->peers, nid);
	int rc = ulnet_node_list(engine, nid, add_node, nodes);
	char text[ULNET_NID_STRLEN];

	if (rc != -ENOENT && rc != -EINVAL)
		return rc;
	if (peer == NULL)
		return UL_FAIL(-ENOENT, "no peer has the NID %s",
			       ulnet_nid_format(nid, text, sizeof(text)));
	add_lone_peer(nodes, peer);
	return 0;
}

struct entry {
	struct ulnet_nid primary;
	json_t *node;
};

static int
compare_entries(const void *a, const void *b)
{
	return compare_nids(&((const struct entry *)a)->primary,
			    &((const struct entry *)b)->primary);
}

static json_t *
in_order(json_t *by_primary)
{
	struct entry *entries = calloc(json_object_size(by_primary) + 1, sizeof(*entries));
	json_t *list = entries != NULL && by_primary != NULL ? json_array() : NULL;
	size_t count = 0;

	if (list == NULL) {
		free(entries);
		return NULL;
	}
	for (void *at = json_object_iter(by_primary); at;
	     at = json_object_iter_next(by_primary, at)) {
		entries[count].node = json_object_iter_value(at);
		entries[count].primary = ul_command_nid(entries[count].node, "primary");
		count++;
	}
	qsort(entries, count, sizeof(*entries), compare_entries);
	for (size_t i = 0; i < count; i++)
		ul_json_append(&list, json_incref(entries[i].node));
	free(entries);
	return list;
}

int
ul_command_node_list(const json_t *params, json_t **result, void *engine)
{
	struct nodes nodes = {.by_primary = json_object()};
	struct ulnet_nid *nids;
	int count = ul_command_nids(params, "nids", &nids), rc = count;

	collect_peers(engine, &nodes.peers);
	nodes.listed = calloc(nodes.peers.count + 1, sizeof(*nodes.listed));
	if (nodes.listed == NULL || nodes.peers.incomplete)
		rc = UL_FAIL(-ENOMEM, "out of memory for the list of peers");
	if (rc == 0)
		rc = add_all(engine, &nodes);
	for (int i = 0; i < count && rc >= 0; i++)
		rc = add_owner(engine, &nodes, &nids[i]);
	if (rc >= 0)
		rc = ul_json_result(result, in_order(nodes.by_primary));
	free(nodes.listed);
	json_decref(nodes.by_primary);
	free(nodes.peers.at);
	free(nids);
	return rc;
}
