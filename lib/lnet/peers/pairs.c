/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pairs of a node should carry traffic, and the view that tells the data cores.
 * Thread: the control thread.
 *
 * Not every pair is used. Where rails are separate subnets, a pair across them either fails or
 * depends on both. So each interface and each peer NID is matched with one partner, in a way on
 * which both nodes agree. The other pairs are spares, which are tried once no matched pair works.
 */
#include <stdlib.h>

#include "link/allow.h"
#include "lnet/peers/node.h"

/* For an interface whose netmask is unknown. */
#define USUAL_PREFIX 24U
#define USUAL_PREFIX_IPV6 64U

#define RULE_KINDS 5

struct candidate {
	struct ul_peer_path path;
	uint32_t rules[RULE_KINDS]; /* priorities, the weightiest first */
	uint32_t order;             /* among pairs of equal standing */
	bool near, matched;
};

struct candidates {
	struct candidate *all;
	uint32_t count;
};

bool
ul_ni_is_near(const struct ulnet_net *ni, uint64_t nid)
{
	struct ulnet_nid own = ul_nid_unpack(ni->nid), other = ul_nid_unpack(nid);
	unsigned bits = ni->prefix;

	if (bits == 0)
		bits = ul_nid_is_large(nid) ? USUAL_PREFIX_IPV6 : USUAL_PREFIX;
	for (unsigned word = 0; word < UL_COUNT(own.addr) && word * 32 < bits; word++)
		if ((own.addr[word] ^ other.addr[word]) >> (32 - UL_MIN(bits - word * 32, 32U)) !=
		    0)
			return false;
	return true;
}

bool
ul_peer_node_needs_telling(const struct ul_peer_node *node, const struct ulnet_net *ni)
{
	const struct ul_peers *peers = ul_peers_of(node->runtime);

	return node->takes_pushes && peers->discovery && peers->rails > 1 &&
	       !(node->told >> ni->index & 1);
}

static struct ul_pair *
pair_of(const struct candidate *candidate)
{
	return &candidate->path.to->pairs[candidate->path.ni->index];
}

/*
 * A connection that we dial serves both ways, so a peer's word must not lead past an allow list. An
 * interface that only dials may list just one NID of its server, so it dials the others. It takes
 * nothing from those until they are proven: see ul_peers_meet_listed().
 */
static bool
may_pair(const struct ul_peer_node *node, const struct ulnet_net *ni, const struct ul_peer_nid *nid)
{
	if (!nid->listed || !ul_ni_reaches(ni, nid->nid))
		return false;
	if (!(node->flags & ULNET_PEER_MULTI_RAIL) || (ni->dial_only && node->is_kernel))
		return ni->index == node->home;
	return (nid == node->primary && node->dialled) || (node->flags & ULNET_PEER_BY_HAND) ||
	       ni->dial_only || ul_allow_admits(ni->allow, ul_nid_host(nid->nid));
}

static struct candidate
describe(const struct ul_peer_node *node, struct ulnet_net *ni, struct ul_peer_nid *nid)
{
	const struct ul_runtime *runtime = node->runtime;

	return (struct candidate){
		.path = {.ni = ni, .to = nid, .down = nid->down},
		.rules = {ul_udsp_net_priority(runtime, UL_UDSP_DST, nid->nid),
			  ul_udsp_net_priority(runtime, UL_UDSP_SRC, ni->nid),
			  ul_udsp_priority(runtime, UL_UDSP_SRC, ni->nid),
			  ul_udsp_priority(runtime, UL_UDSP_DST, nid->nid),
			  !ul_udsp_prefers_pair(runtime, ni->nid, nid->nid)},
		.near = ul_ni_is_near(ni, nid->nid),
	};
}

static int
compare_rules(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	for (unsigned i = 0; i < RULE_KINDS; i++)
		if (a->rules[i] != b->rules[i])
			return a->rules[i] < b->rules[i] ? -1 : 1;
	return 0;
}

/* Taking pairs in this order matches the n'th lowest address of one side with that of the other. */
static int
compare_addresses(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = b->near - a->near;

	if (order == 0)
		order = ul_nid_compare(ul_nid_host(a->path.ni->nid), ul_nid_host(b->path.ni->nid));
	if (order == 0)
		order = ul_nid_compare(ul_nid_host(a->path.to->nid), ul_nid_host(b->path.to->nid));
	return order != 0 ? order : ul_nid_compare(a->path.to->nid, b->path.to->nid);
}

static int
compare_standing(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->path.standing != b->path.standing)
		return b->path.standing - a->path.standing;
	return a->order < b->order ? -1 : a->order > b->order;
}

static bool
has_partner(const struct ul_peer_nid *nid)
{
	for (unsigned i = 1; i < UL_MAX_NIS; i++)
		if (nid->pairs[i].wanted)
			return true;
	return false;
}

/* First match ends that are both free, and then find a partner for each end that is left. */
static void
match(struct candidates *candidates)
{
	uint32_t taken = 0;

	qsort(candidates->all, candidates->count, sizeof(*candidates->all), compare_addresses);
	for (unsigned free_ends = 2; free_ends > 0; free_ends--) {
		for (uint32_t i = 0; i < candidates->count; i++) {
			struct candidate *candidate = &candidates->all[i];
			uint32_t bit = 1U << candidate->path.ni->index;

			if ((unsigned)!(taken & bit) + !has_partner(candidate->path.to) < free_ends)
				continue;
			candidate->matched = pair_of(candidate)->wanted = true;
			taken |= bit;
		}
	}
}

/* Rank the pairs, and want the best of them if the rules like no matched pair as much. */
static void
apply_rules(struct candidates *candidates)
{
	struct candidate *all = candidates->all;
	bool served = false;

	qsort(all, candidates->count, sizeof(*all), compare_rules);
	for (uint32_t i = 1; i < candidates->count; i++)
		all[i].path.rank = (uint16_t)(all[i - 1].path.rank +
					      (compare_rules(&all[i - 1], &all[i]) != 0));
	for (uint32_t i = 0; i < candidates->count && all[i].path.rank == 0; i++)
		served |= all[i].matched;
	for (uint32_t i = 0; i < candidates->count && all[i].path.rank == 0 && !served; i++)
		pair_of(&all[i])->wanted = true;
}

/* A pair that has lost health but promptly answers its first recovery ping calls for no spare. */
static bool
is_hopeful(const struct candidate *candidate)
{
	const struct ul_pair *pair = pair_of(candidate);

	return pair->wanted && !candidate->path.to->down && candidate->path.ni->up &&
	       pair->misses == 0 && (pair->probe == NULL || !pair->probe->late);
}

/* Want all pairs with @claim if none of those is hopeful. With NULL, the same for the proven NIDs.
 */
static void
call_up_spares(struct candidates *candidates, const struct ul_peer_nid *claim)
{
	const struct candidate *end = candidates->all + candidates->count;

	for (const struct candidate *at = candidates->all; at < end; at++)
		if ((claim != NULL ? at->path.to == claim : at->path.to->proven) && is_hopeful(at))
			return;
	for (const struct candidate *at = candidates->all; at < end; at++)
		if (claim == NULL || at->path.to == claim)
			pair_of(at)->wanted = true;
}

/* The first ping and push go by the connection that exists, whether or not it is a match. */
static void
want_first_contact(const struct ul_peer_node *node, struct candidates *candidates)
{
	for (uint32_t i = 0; i < candidates->count; i++)
		if (pair_of(&candidates->all[i])->wanted && pair_of(&candidates->all[i])->answered)
			return;
	for (uint32_t i = 0; i < candidates->count; i++) {
		const struct ul_peer_path *path = &candidates->all[i].path;

		if (path->to->proven &&
		    (path->to->nid == node->sought
			     ? path->ni->index == node->home
			     : ul_peer_nid_connections(path->to, path->ni) != 0))
			pair_of(&candidates->all[i])->wanted = true;
	}
}

static void
grade(const struct ul_peer_node *node, struct candidate *candidate, uint32_t position)
{
	struct ul_peer_path *path = &candidate->path;
	const struct ul_pair *pair = pair_of(candidate);

	if (!pair->wanted)
		path->standing = UL_PAIR_SPARE;
	else if (!pair->answered || ul_peer_node_needs_telling(node, path->ni))
		path->standing = UL_PAIR_UNTRIED;
	else
		path->standing = UL_PAIR_READY;
	candidate->order = (uint32_t)(path->ni->index != node->home) << 31 |
			   (uint32_t)(path->to != node->primary) << 30 |
			   (uint32_t)!candidate->near << 29 | position;
}

/* The far side of a router next to us is of no use to us. */
static bool
is_routed(const struct ul_peer_node *node, const struct ul_peer_nid *nid)
{
	return nid->listed && (nid->proven || !node->is_router || node->home == 0) &&
	       ul_ni_find(ul_links_of(node->runtime), nid->nid) == NULL &&
	       ul_route_exists(node->runtime, nid->nid, NULL);
}

static void
choose_pairs(struct ul_peer_node *node, struct candidates *candidates)
{
	const struct ul_links *links = ul_links_of(node->runtime);

	UL_NID_FOREACH(nid, node) {
		for (unsigned i = 0; i < UL_MAX_NIS; i++)
			nid->pairs[i].wanted = false;
		nid->pairs[UL_ROUTED].wanted = is_routed(node, nid);
		UL_NI_FOREACH(ni, links)
			if (may_pair(node, ni, nid))
				candidates->all[candidates->count++] = describe(node, ni, nid);
	}
	match(candidates);
	apply_rules(candidates);
	call_up_spares(candidates, NULL);
	/* Until a claim is proven, the node's messages from that NID bear another name. */
	UL_NID_FOREACH(nid, node)
		if (!nid->proven && !nid->down)
			call_up_spares(candidates, nid);
	want_first_contact(node, candidates);
	qsort(candidates->all, candidates->count, sizeof(*candidates->all), compare_addresses);
	for (uint32_t i = 0; i < candidates->count; i++)
		grade(node, &candidates->all[i], i);
	qsort(candidates->all, candidates->count, sizeof(*candidates->all), compare_standing);
}

bool
ul_peers_would_refuse(const struct ul_runtime *runtime, uint64_t nid)
{
	UL_NI_FOREACH(ni, ul_links_of(runtime))
		if (ni->dial_only && ul_ni_reaches(ni, nid) && !ul_allow_admits(ni->allow, nid))
			return true;
	return false;
}

static struct ul_peer_view *
make_view(const struct ul_peer_node *node, const struct candidates *candidates)
{
	size_t bytes = sizeof(struct ul_peer_view) +
		       candidates->count * sizeof(struct ul_peer_path) +
		       node->count * sizeof(uint64_t);
	struct ul_peer_view *view = ul_alloc(node->runtime, bytes, -1);

	if (view == NULL)
		return NULL;
	view->bytes = bytes;
	view->primary = node->primary;
	view->multi_rail = node->flags & ULNET_PEER_MULTI_RAIL;
	view->is_kernel = node->is_kernel;
	view->outsider = node->outsider && !(node->flags & ULNET_PEER_BY_HAND) &&
			 ul_peers_would_refuse(node->runtime, node->primary->nid);
	view->told = node->told;
	for (uint32_t i = 0; i < candidates->count; i++) {
		const struct ul_peer_path *path = &candidates->all[i].path;
		struct ul_peer_path *copy = &view->paths[view->path_count];

		if (!path->to->proven)
			continue;
		/* Field by field, since views are compared with their padding. */
		copy->ni = path->ni;
		copy->to = path->to;
		copy->rank = path->rank;
		copy->standing = path->standing;
		copy->down = path->down;
		if (node->told != 0 && ul_peer_node_needs_telling(node, path->ni))
			view->untold |= 1U << path->ni->index;
		view->spans_numa |= path->ni->node != view->paths[0].ni->node;
		/* Before its first ping the node may yet be joined to another, and gain paths. */
		if (view->multi_rail
			    ? path->standing == UL_PAIR_READY
			    : view->path_count == 0 && (path->standing == UL_PAIR_READY ||
							!ul_peers_of(node->runtime)->discovery))
			view->answering |= 1U << path->ni->index;
		view->path_count++;
	}
	UL_NID_FOREACH(nid, node)
		if (nid->proven)
			ul_view_nids(view)[view->nid_count++] = nid->nid;
	return view;
}

static bool
are_equal(const struct ul_peer_view *a, const struct ul_peer_view *b)
{
	const size_t skipped = offsetof(struct ul_peer_view, primary);

	return a != NULL && b != NULL && a->bytes == b->bytes &&
	       memcmp((const char *)a + skipped, (const char *)b + skipped, a->bytes - skipped) ==
		       0;
}

bool
ul_peer_node_publish(struct ul_peer_node *node)
{
	size_t bytes = sizeof(struct candidate) * node->count * ul_links_of(node->runtime)->ni_end;
	struct candidates candidates = {.all = malloc(bytes)};
	struct ul_peer_view *view = NULL;

	if (candidates.all != NULL) {
		choose_pairs(node, &candidates);
		view = make_view(node, &candidates);
		free(candidates.all);
	}
	/* An old view at least keeps the peer's name. It must not outlast a NID that it has. */
	if (view == NULL && ul_list_empty(&node->deleted)) {
		ul_peer_node_show(node, node->view);
		return false;
	}
	if (are_equal(view, node->view)) {
		ul_free(node->runtime, view, view->bytes);
		view = node->view;
	}
	ul_peer_node_show(node, view);
	return view != NULL;
}
