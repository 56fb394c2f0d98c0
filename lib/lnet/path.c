/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The path to a destination: which interface a request leaves by, and to which next hop.
 *
 * Of a peer's paths, the first of these that tells two apart decides: the link's state, the peer's
 * word on its NID, whether the pair has been shown to work, health, the udsp rules, NUMA distance,
 * the bytes that this core has under way, and whose turn it is. Turns are counted in bytes, so
 * that large and small messages that alternate do not each keep to one rail.
 *
 * The small operations for one peer that leave in one flush form a batch, which shares a choice,
 * and so a system call or a doorbell.
 */
#include "lnet/peers/use.h"
#include "mem/region.h"

#define BATCH_LOAD 32768U /* the most that one choice is made for */

#define REMOTE_DISTANCE 20U /* to another NUMA node, as firmware usually gives it */

struct ulnet_net *
ul_ni_toward(const struct ul_links *links, uint64_t nid)
{
	struct ulnet_net *ni = ul_ni_find(links, nid);

	if (ni != NULL && ni->nid == nid)
		return links->nis[0];
	return ni != links->nis[0] ? ni : NULL;
}

int
ulnet_nid_distance(const struct ulnet_engine *engine, const struct ulnet_nid *nid)
{
	const struct ulnet_net *ni;

	if (engine == NULL || nid == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	ni = ul_ni_toward(ul_links_of(ul_runtime_of(engine)), ul_nid_pack(nid));
	if (ni == NULL)
		return ul_route_exists(ul_runtime_of(engine), ul_nid_pack(nid), NULL)
			       ? ULNET_DISTANCE_ROUTED
			       : -EHOSTUNREACH;
	return ni->index == 0 ? ULNET_DISTANCE_SELF : ULNET_DISTANCE_DIRECT;
}

struct ulnet_net *
ul_path_first_ni(const struct ul_runtime *runtime, const struct ulnet_core *core, uint64_t nid,
		 const struct ulnet_net *avoided)
{
	bool several = ul_peers_of(runtime)->rails > 1;
	struct ulnet_net *best = NULL;
	uint64_t least = 0;

	UL_NI_FOREACH(ni, ul_links_of(runtime)) {
		uint64_t cost = 0;

		if (ni->index == 0 || !ul_ni_reaches(ni, nid) ||
		    (core != NULL && ni->cores[core->index] == NULL))
			continue;
		if (several)
			cost = (uint64_t)(ni == avoided) << 63 | (uint64_t)!ni->up << 62 |
			       (uint64_t)!ul_ni_is_near(ni, nid) << 61 |
			       (uint64_t)(ULNET_MAX_HEALTH - ni->health.value) << 32 |
			       ul_udsp_priority(runtime, UL_UDSP_SRC, ni->nid);
		if (best == NULL || cost < least || (cost == least && ni->serial < best->serial)) {
			best = ni;
			least = cost;
		}
	}
	return best;
}

static const struct ul_peer_view *
view_of(const struct ulnet_core *core, uint64_t key)
{
	const struct ul_peer_nid *nid = ul_lnet_has_peers(ul_lnet_core_of(core))
						? ul_peer_nid_find(core->runtime, key)
						: NULL;

	return nid != NULL ? nid->view : NULL;
}

/* The view may not yet have lost an interface that this core has let go of. */
static struct ul_ni_core *
ni_core_of(const struct ulnet_core *core, const struct ul_peer_path *path)
{
	return !path->ni->removed ? path->ni->cores[core->index] : NULL;
}

static uint32_t
health_of(const struct ul_peer_path *path)
{
	uint32_t local = path->ni->health.value, pair = path->to->pairs[path->ni->index].health;

	return UL_MIN(local, pair);
}

static int
numa_node_of(struct ulnet_core *core, const struct ulnet_buf *buf)
{
	const struct ulnet_region *region = NULL;

	if (buf != NULL && buf->length != 0)
		region = ul_table_find(
			&ul_mem_of(core->runtime)->table,
			(uintptr_t)(buf->iov_count != 0 ? buf->iov[0].iov_base : buf->addr));
	return region != NULL && region->spec.kind == UL_REGION_HEAP && region->spec.node >= 0
		       ? region->spec.node
		       : core->node;
}

static bool
is_far(const struct ulnet_net *ni, int node)
{
	return node >= 0 && ni->node >= 0 && ni->node != node &&
	       ul_lnet_of(ni->runtime)->settings.numa_range < REMOTE_DISTANCE;
}

static uint32_t
load_of(const struct ul_path_wish *wish)
{
	return UL_MESSAGE_LOAD + (wish->buf != NULL ? wish->buf->length : 0);
}

/* What tells paths apart, the weightiest first. Less is better. */
struct cost {
	uint64_t merit, queued, ni_turn, nid_turn;
};

#define HEALTH_SHIFT 40 /* in merit: above it are the things that are wrong with a path */

static UL_INLINE struct cost
cost_of(const struct ulnet_core *core, const struct ul_path_wish *wish,
	const struct ul_peer_path *path, const struct ul_ni_core *ni_core, int node)
{
	const struct ul_rail_use *use = &path->to->cores[core->index].use;
	bool ready = path->standing == UL_PAIR_READY;
	int shared = 0;
	struct cost cost = {0};

	if (wish->failed != NULL)
		shared = (wish->failed->ni_core == ni_core) +
			 (wish->failed->next_hop == path->to->nid);
	cost.merit = (uint64_t)!path->ni->up << 63 | (uint64_t)(shared == 2) << 62 |
		     (uint64_t)path->down << 61 | (uint64_t)!ready << 60 |
		     (uint64_t)(ULNET_MAX_HEALTH - health_of(path)) << (HEALTH_SHIFT + 1) |
		     (uint64_t)(shared & 1) << HEALTH_SHIFT;
	/* A peer that may not know all our NIDs yet gets one path: the first in the view. */
	if (!ready)
		return cost;
	cost.merit |= (uint64_t)path->rank << 1 | is_far(path->ni, node);
	/* In units of about this message, so that a few small ones do not steer a large one. */
	cost.queued = (ni_core->use.queued_bytes + use->queued_bytes) >>
		      (31 - __builtin_clz(load_of(wish)));
	cost.ni_turn = ni_core->use.turn;
	cost.nid_turn = use->turn;
	return cost;
}

static bool
is_less(const struct cost *a, const struct cost *b)
{
	if (a->merit != b->merit)
		return a->merit < b->merit;
	if (a->queued != b->queued)
		return a->queued < b->queued;
	return a->ni_turn != b->ni_turn ? a->ni_turn < b->ni_turn : a->nid_turn < b->nid_turn;
}

static bool
has_nid(const struct ulnet_net *ni, uint64_t nid)
{
	return ni->nid == nid || ul_nid_host(ni->nid) == nid;
}

static UL_INLINE const struct ul_peer_path *
best_path(struct ulnet_core *core, const struct ul_path_wish *wish, const struct ul_peer_view *view,
	  int node)
{
	const struct ul_peer_path *best = NULL;
	struct cost least = {0};

	for (const struct ul_peer_path *at = view->paths; at < view->paths + view->path_count;
	     at++) {
		const struct ul_ni_core *ni_core = ni_core_of(core, at);
		struct cost cost;

		if (best != NULL && at->standing != UL_PAIR_READY &&
		    least.merit >> HEALTH_SHIFT == 0)
			break;
		if (ni_core == NULL || (wish->exact && at->to->nid != wish->nid) ||
		    (wish->source != 0 && !has_nid(at->ni, wish->source)))
			continue;
		cost = cost_of(core, wish, at, ni_core, node);
		if (best == NULL || is_less(&cost, &least)) {
			best = at;
			least = cost;
		}
	}
	return best;
}

/* An end that has been passed over for long does not get all the traffic until it has caught up. */
static void
take_turn(ul_counter_t *turn, uint64_t *latest, uint32_t load)
{
	uint64_t own = *turn;

	*latest = UL_MAX(*latest, own);
	atomic_store_explicit(turn, *latest + load, memory_order_relaxed);
}

/* The path to wish->nid itself, for a caller that names the source or a peer without a view. */
static UL_INLINE int
choose_plainly(struct ulnet_core *core, const struct ul_path_wish *wish, struct ul_path *path)
{
	const struct ul_links *links = ul_links_of(core->runtime);
	const struct ulnet_net *ni = ul_ni_toward(links, wish->nid);
	const struct ul_path *failed = wish->failed;

	if (ni != NULL && ni->index == 0) {
		*path = (struct ul_path){ni->cores[core->index], UL_NID_LO, wish->nid};
		return wish->source == 0 || wish->source == wish->nid ||
				       wish->source == ul_nid_host(wish->nid)
			       ? 0
			       : -EADDRNOTAVAIL;
	}
	if (ni != NULL && (ul_peers_of(core->runtime)->rails > 1 || ni->cores[core->index] == NULL))
		ni = ul_path_first_ni(core->runtime, core, wish->nid,
				      failed != NULL ? failed->ni_core->ni : NULL);
	if (ni == NULL)
		return -EHOSTUNREACH;
	if (wish->source != 0 && !has_nid(ni, wish->source)) {
		for (ni = ul_ni_next(links, NULL); ni != NULL && !has_nid(ni, wish->source);)
			ni = ul_ni_next(links, ni);
		if (ni == NULL || !ul_ni_reaches(ni, wish->nid) || ni->cores[core->index] == NULL)
			return -EADDRNOTAVAIL;
	}
	*path = (struct ul_path){ni->cores[core->index], wish->nid, wish->nid};
	return 0;
}

static UL_INLINE void
take_turns(struct ulnet_core *core, const struct ul_peer_path *path, uint32_t load)
{
	struct ul_peers_core *own = &ul_lnet_core_of(core)->peers;

	take_turn(&path->ni->cores[core->index]->use.turn, &own->ni_turn, load);
	take_turn(&path->to->cores[core->index].use.turn, &own->nid_turn, load);
}

int
ul_path_choose(struct ulnet_core *core, const struct ul_path_wish *wish, struct ul_path *path)
{
	const struct ul_peer_view *view = view_of(core, wish->nid);
	const struct ul_peer_path *best = NULL;

	if (view != NULL && (wish->source == 0 || (view->multi_rail && !wish->exact)))
		best = best_path(core, wish, view,
				 view->spans_numa ? numa_node_of(core, wish->buf) : -1);
	if (best == NULL)
		return choose_plainly(core, wish, path);
	*path = (struct ul_path){best->ni->cores[core->index], best->to->nid, best->to->nid};
	if (!wish->exact)
		take_turns(core, best, load_of(wish));
	return 0;
}

/* The interface's own health is left out: it may have been lost toward another peer or NID. */
static bool
is_healthy(const struct ul_peer_path *path)
{
	return path->ni->up && !path->down &&
	       path->to->pairs[path->ni->index].health == ULNET_MAX_HEALTH;
}

struct ul_path_readiness
ul_path_readiness(const struct ul_path *path)
{
	const struct ulnet_core *core = path->ni_core->core;
	const struct ul_peer_view *view = view_of(core, path->nid);
	struct ul_path_readiness readiness = {0};

	for (uint32_t i = 0; view != NULL && i < view->path_count; i++) {
		const struct ul_peer_path *at = &view->paths[i];
		const struct ul_ni_core *ni_core = ni_core_of(core, at);

		if (ni_core == NULL || at->standing != UL_PAIR_READY || !is_healthy(at))
			continue;
		if (ni_core == path->ni_core && at->to->nid == path->next_hop)
			readiness.itself = true;
		else
			readiness.others = true;
	}
	return readiness;
}

bool
ul_path_awaits_proof(const struct ulnet_core *core, uint64_t nid)
{
	const struct ul_peer_view *view = view_of(core, nid);

	for (uint32_t i = 0; view != NULL && i < view->path_count; i++) {
		const struct ul_peer_path *path = &view->paths[i];

		if (path->standing != UL_PAIR_READY && ni_core_of(core, path) != NULL &&
		    is_healthy(path))
			return view->paths[0].standing == UL_PAIR_READY;
	}
	return false;
}

unsigned
ul_path_count(const struct ulnet_core *core, uint64_t nid, bool healthy)
{
	const struct ul_peer_view *view = view_of(core, nid);
	const struct ulnet_net *ni;
	unsigned count = 0;

	for (uint32_t i = 0; view != NULL && i < view->path_count; i++) {
		const struct ul_peer_path *path = &view->paths[i];

		count += ni_core_of(core, path) != NULL && (!healthy || is_healthy(path));
	}
	if (count != 0 || (healthy && view != NULL && view->path_count != 0))
		return count;
	ni = ul_ni_toward(ul_links_of(core->runtime), nid);
	if (ni != NULL && ni->cores[core->index] == NULL)
		ni = ul_path_first_ni(core->runtime, core, nid, NULL);
	return ni != NULL && (!healthy || ni->up);
}

uint64_t
ul_path_name(const struct ulnet_core *core, uint64_t nid)
{
	const struct ul_peer_view *view = view_of(core, nid);

	if (view == NULL)
		return nid;
	ul_peer_nid_mark_used(view->primary);
	return view->primary->nid;
}

bool
ul_path_same_node(const struct ulnet_core *core, uint64_t a, uint64_t b)
{
	const struct ul_peer_view *view = a != b ? view_of(core, a) : NULL;

	for (uint32_t i = 0; view != NULL && i < view->nid_count; i++)
		if (ul_view_nids(view)[i] == b)
			return true;
	return a == b;
}

bool
ul_path_peer_knows(const struct ulnet_core *core, uint64_t nid, const struct ulnet_net *ni)
{
	const struct ul_peer_view *view = view_of(core, nid);

	return view != NULL && view->multi_rail && view->told >> ni->index & 1;
}

bool
ul_path_awaits_push(const struct ul_ni_core *ni_core, uint64_t nid)
{
	const struct ul_peer_view *view = view_of(ni_core->core, nid);

	return view != NULL && view->untold >> ni_core->ni->index & 1;
}

bool
ul_path_leads_to_ulnet(const struct ulnet_core *core, uint64_t nid)
{
	const struct ul_peer_view *view = view_of(core, nid);

	return view != NULL && !view->is_kernel;
}

uint64_t
ul_peers_nid_at(const struct ulnet_core *core, uint64_t nid, unsigned index)
{
	const struct ul_peer_view *view = view_of(core, nid);

	return view != NULL && index < view->nid_count ? ul_view_nids(view)[index] : 0;
}

/* Whether @path is, and until the next ul_path_forget_recent() stays, the only one. */
static bool
is_only_path(const struct ulnet_core *core, const struct ul_path *path)
{
	const struct ul_peer_view *view = view_of(core, path->nid);

	return !ul_ni_is_rail(path->ni_core->ni) ||
	       (ul_peers_of(core->runtime)->rails <= 1 && (view == NULL || view->nid_count == 1));
}

/* The NID that @args must come from because it answers a request to that NID, or 0. */
static uint64_t
asked_nid(const struct ulnet_core *core, const struct ulnet_op *args, uint64_t nid)
{
	unsigned index = args->peer_core >> UL_ASKED_NI_SHIFT;
	const struct ulnet_net *ni = index != 0 ? ul_links_of(core->runtime)->nis[index] : NULL;
	const struct ul_peer_view *view = ni != NULL ? view_of(core, nid) : NULL;

	if (view == NULL || ni->cores[core->index] == NULL || view->answering >> index & 1)
		return 0;
	for (uint32_t i = 0; i < view->path_count && ni->up; i++)
		if (view->paths[i].ni == ni)
			return ni->nid;
	return !view->multi_rail && ul_ni_reaches(ni, nid) ? ni->nid : 0;
}

/* For a ping, an operation whose source is fixed, or a peer without a view. */
static UL_NOINLINE int
select_by_wish(struct ulnet_core *core, const struct ulnet_op *args, struct ul_path_wish *wish,
	       struct ul_selected *selected)
{
	struct ul_path *path = &selected->path;
	uint64_t name = args->portal != 0 ? ul_path_name(core, wish->nid) : 0;
	int rc;

	wish->exact = args->portal == 0 || wish->source != 0;
	if (wish->source == 0)
		wish->source = asked_nid(core, args, wish->nid);
	rc = ul_path_choose(core, wish, path);
	if (rc != 0 || is_only_path(core, path))
		return rc;
	selected->to = ul_peer_nid_find(core->runtime, path->next_hop);
	selected->movable_peer = !wish->exact && path->next_hop == path->nid &&
						 ul_path_count(core, path->nid, false) > 1
					 ? name
					 : 0;
	return UL_SELECTED_ONCE;
}

static UL_INLINE bool
has_other_path(const struct ulnet_core *core, const struct ul_peer_view *view,
	       const struct ul_peer_path *path)
{
	for (uint32_t i = 0; i < view->path_count; i++)
		if (&view->paths[i] != path && ni_core_of(core, &view->paths[i]) != NULL)
			return true;
	return false;
}

static UL_INLINE void
make_recent(struct ul_lnet_core *lnet, const struct ulnet_op *args, const struct ul_path *path,
	    struct ul_rail_use *use)
{
	lnet->recent_nid = args->peer;
	lnet->recent = *path;
	lnet->peers.recent_use = use;
}

/* For an operation that may take any path of @view. -EHOSTUNREACH if this core has none. */
static UL_NOINLINE int
select_freely(struct ulnet_core *core, const struct ulnet_op *args, const struct ul_peer_view *view,
	      struct ul_selected *selected)
{
	const struct ul_path_wish wish = {.buf = &args->buf};
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	struct ul_batch *batch = &lnet->peers.batch;
	int node = view->spans_numa ? numa_node_of(core, wish.buf) : -1;
	const struct ul_peer_path *best =
		view->path_count == 1 ? view->paths : best_path(core, &wish, view, node);
	struct ul_ni_core *ni_core = best != NULL ? ni_core_of(core, best) : NULL;
	uint32_t load = load_of(&wish);

	if (ni_core == NULL)
		return -EHOSTUNREACH;
	ul_peer_nid_mark_used(view->primary);
	selected->path = (struct ul_path){ni_core, best->to->nid, best->to->nid};
	if (view->path_count == 1 && best->to->nid == selected->addressed &&
	    args->buf.length <= UL_LIGHT_PAYLOAD) {
		make_recent(lnet, args, &selected->path, &best->to->cores[core->index].use);
		return UL_SELECTED_RECENT;
	}
	take_turns(core, best, load);
	selected->to = best->to;
	selected->movable_peer = has_other_path(core, view, best) ? view->primary->nid : 0;
	batch->room = 0;
	if (selected->movable_peer != 0 && load < BATCH_LOAD)
		*batch = (struct ul_batch){BATCH_LOAD - load, node, args->peer, *selected, best};
	return UL_SELECTED_ONCE;
}

/* A batch lasts while its operations wait for the flush, and nothing is wrong with its path. */
static UL_INLINE bool
join_batch(struct ulnet_core *core, const struct ulnet_op *args, struct ul_selected *selected)
{
	struct ul_peers_core *own = &ul_lnet_core_of(core)->peers;
	struct ul_batch *batch = &own->batch;
	uint64_t load = (uint64_t)UL_MESSAGE_LOAD + args->buf.length;

	if (load > batch->room || !ul_peers_are_unchanged(own) ||
	    ul_list_empty(&batch->selected.path.ni_core->dispatch.pending) ||
	    !ul_op_goes_to(args, &batch->peer) || !ul_op_takes_any_path(args) ||
	    !is_healthy(batch->path) ||
	    (batch->node >= 0 && batch->node != numa_node_of(core, &args->buf)))
		return false;
	batch->room -= (uint32_t)load;
	*selected = batch->selected;
	/* As one turn, so that the other paths get as much before this one has the next. */
	ul_count(&selected->path.ni_core->use.turn, (int64_t)load);
	ul_count(&selected->to->cores[core->index].use.turn, (int64_t)load);
	return true;
}

static_assert(UL_SELECTED_RECENT == 0, "choose_plainly() returns 0 for the only path");

static UL_NOINLINE int
select_afresh(struct ulnet_core *core, const struct ulnet_op *args, struct ul_selected *selected)
{
	struct ul_path_wish wish = {.buf = &args->buf};
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	bool one_rail = ul_peers_of(core->runtime)->rails <= 1;
	const struct ul_peer_view *view;
	int rc;

	if (!ul_nid_is_single(&args->peer) ||
	    !(ul_nid_is_short(&args->source) || ul_nid_is_single(&args->source)))
		return -EINVAL;
	selected->addressed = wish.nid = ul_nid_pack(&args->peer);
	wish.source = ul_nid_pack(&args->source);
	view = view_of(core, wish.nid);
	if (view != NULL && wish.source == 0 && ul_op_takes_any_path(args) &&
	    !(one_rail && view->nid_count == 1) &&
	    (rc = select_freely(core, args, view, selected)) >= 0)
		return rc;
	if (view == NULL && (one_rail || ul_nid_type(wish.nid) == ULNET_NET_SHM))
		rc = choose_plainly(core, &wish, &selected->path);
	else
		rc = select_by_wish(core, args, &wish, selected);
	if (rc != UL_SELECTED_RECENT)
		return rc;
	/* A ping does not mark the peer's name as used, so the next message must not skip that. */
	if (view != NULL && args->portal == 0) {
		selected->to = NULL;
		selected->movable_peer = 0;
		return UL_SELECTED_ONCE;
	}
	make_recent(lnet, args, &selected->path, NULL);
	return rc;
}

int
ul_path_select(struct ulnet_core *core, const struct ulnet_op *args, struct ul_selected *selected)
{
	return join_batch(core, args, selected) ? UL_SELECTED_ONCE
						: select_afresh(core, args, selected);
}
