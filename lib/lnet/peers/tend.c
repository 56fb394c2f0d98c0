/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When to ping and push, and what their results mean. Thread: the control thread.
 *
 * One kind of ping does three jobs: it fetches a node's list, proves a NID that a node claims, and
 * shows that a pair works, at first and after a failure. Each pass looks at the node's whole state
 * and sends what that calls for, so no order of events can leave discovery stuck.
 */
#include "lnet/peers/node.h"

#define NEVER UINT64_MAX
#define SECOND (1000 * UL_MS)
#define CLIMB_NS (40 * UL_MS)     /* between the pings that raise a pair's health */
#define RETRY_NS (100 * UL_MS)    /* while no core or no memory can be had */
#define HOLD_NS (500 * UL_MS)     /* the longest that a push, or the ACK of one, waits for proofs */
#define PUSH_GAP_NS (100 * UL_MS) /* how long a push on a failed pair holds up the next */

/* How much a peer can make this node dial by listing NIDs. */
#define CLAIM_PINGS 128
#define CLAIM_PERIOD_NS (20 * SECOND)

/* While a node has traffic, the most recovery_intervals between the pings of a failed pair. */
#define BUSY_INTERVALS 2
#define BUSY_INTERVALS_UNSEEN 16 /* if the pair has never worked */

static const struct ul_settings *
settings_of(const struct ul_peer_node *node)
{
	return &ul_lnet_of(node->runtime)->settings;
}

/* A sum that changes when the application sends to the node. */
static uint64_t
traffic_of(const struct ul_peer_node *node)
{
	uint64_t sum = 0;

	UL_NID_FOREACH(nid, node)
		for (unsigned i = 0; i < node->runtime->core_count; i++)
			sum += nid->cores[i].use.turn;
	return sum;
}

static uint64_t
back_off(const struct ul_peer_node *node, uint32_t misses)
{
	const struct ul_settings *settings = settings_of(node);
	uint64_t seconds = (uint64_t)settings->recovery_interval << UL_MIN(misses - 1, 32U);

	return UL_MIN(seconds, settings->max_recovery_ping_interval) * SECOND;
}

static uint64_t
busy_gap(const struct ul_peer_node *node, const struct ul_pair *pair)
{
	return (uint64_t)settings_of(node)->recovery_interval * SECOND *
	       (pair->has_worked ? BUSY_INTERVALS : BUSY_INTERVALS_UNSEEN);
}

static bool
is_denied(const struct ul_peer_nid *nid)
{
	for (unsigned i = 0; i < UL_MAX_NIS && !nid->proven; i++)
		if (nid->pairs[i].answered)
			return true;
	return false;
}

/* A process cannot be dialled. */
static bool
can_send(const struct ul_peer_nid *nid, unsigned index)
{
	const struct ulnet_net *ni = ul_links_of(nid->runtime)->nis[index];

	return index == UL_ROUTED ||
	       (ni != NULL && ni->up &&
		(ul_nid_process(nid->nid) == 0 || ul_peer_nid_connections(nid, ni) != 0));
}

/* Whether the node has an old list of ours. The last push tells it that discovery is off. */
static bool
is_behind(const struct ul_peer_node *node)
{
	const struct ul_peers *peers = ul_peers_of(node->runtime);

	if (node->pushed == ul_links_of(node->runtime)->ni_changes)
		return false;
	return peers->discovery ? node->pushed != 0 || node->sought != 0 || peers->rails > 1
				: node->pushed != 0;
}

/* Such a node may know only NIDs that we have lost. A ping makes the connection for a push. */
static bool
is_idle_and_behind(const struct ul_peer_node *node)
{
	return !node->connected && node->lacks_nids && node->takes_pushes && node->pushed != 0 &&
	       is_behind(node);
}

static bool
needs_proof(const struct ul_peer_nid *nid, unsigned index)
{
	const struct ul_peer_node *node = nid->node;
	const struct ulnet_net *ni = ul_links_of(nid->runtime)->nis[index];

	if (nid->pairs[index].answered || is_denied(nid))
		return false;
	if (node->sought != 0 || index == UL_ROUTED)
		return node->sought != 0 || ul_peers_of(nid->runtime)->discovery;
	if (ni->dial_only && (node->is_kernel || !node->connected))
		return false;
	if (!node->connected && !(is_idle_and_behind(node) && nid->pairs[index].misses == 0))
		return false;
	return ul_peers_of(nid->runtime)->discovery || (node->flags & ULNET_PEER_MULTI_RAIL);
}

static bool
needs_recovery(const struct ul_peer_nid *nid, const struct ul_pair *pair)
{
	const struct ul_peer_node *node = nid->node;

	if (!nid->proven)
		return false;
	if (pair->health < ULNET_MAX_HEALTH)
		return node->connected || pair->has_worked;
	/* A kernel's NID may come up without a push. A ping would change what a router says. */
	return nid->down && node->connected && node->count > 1 && !node->is_router;
}

static uint32_t
connections_of(const struct ul_peer_nid *nid, unsigned index)
{
	return ul_peer_nid_connections(nid, ul_links_of(nid->runtime)->nis[index]);
}

uint64_t
ul_pair_due(const struct ul_peer_nid *nid, unsigned index)
{
	const struct ul_peer_node *node = nid->node;
	const struct ul_pair *pair = &nid->pairs[index];
	uint64_t gap, limit = settings_of(node)->recovery_limit * SECOND;

	if (!pair->wanted || pair->probe != NULL || !can_send(nid, index) ||
	    !(needs_proof(nid, index) || needs_recovery(nid, pair)))
		return NEVER;
	/* A ping that cost a connection may have met one of several that the peer had closed. */
	if (pair->misses == 0 || (!nid->down && connections_of(nid, index) < pair->connections))
		return pair->pinged_at != 0 ? pair->pinged_at + CLIMB_NS : 0;
	gap = back_off(node, pair->misses);
	if (gap > busy_gap(node, pair) && pair->traffic != traffic_of(node))
		gap = busy_gap(node, pair);
	return limit != 0 && pair->pinged_at + gap > pair->failing_since + limit
		       ? NEVER
		       : pair->pinged_at + gap;
}

static bool
may_ping_claim(struct ul_peer_node *node, uint64_t now)
{
	if (node->claims_began == 0 || now >= node->claims_began + CLAIM_PERIOD_NS) {
		node->claims_began = now;
		node->claim_pings = 0;
	}
	return node->claim_pings < CLAIM_PINGS;
}

/* The cores need a record by which to refuse the requests of @claim. False if memory is short. */
static bool
prepare_to_refuse(const struct ul_peer_nid *claim)
{
	const struct ul_peer_nid *own;

	if (!ul_peers_would_refuse(claim->runtime, claim->nid))
		return true;
	own = ul_peers_meet_listed(claim->runtime, claim->nid);
	return own != NULL && own->view != NULL;
}

/* Returns when to look at the pair again. */
static uint64_t
tend_pair(struct ul_peer_nid *nid, unsigned index, uint64_t now)
{
	struct ul_pair *pair = &nid->pairs[index];
	uint64_t due = ul_pair_due(nid, index);

	/* Traffic may begin at any time, and bring the ping forward. */
	if (due > now)
		return due != NEVER && nid->node->connected
			       ? UL_MIN(due, now + busy_gap(nid->node, pair))
			       : due;
	if (!nid->proven && !may_ping_claim(nid->node, now))
		return nid->node->claims_began + CLAIM_PERIOD_NS;
	if (nid->proven || prepare_to_refuse(nid))
		pair->probe = ul_probe_start(nid, index, false);
	if (pair->probe == NULL)
		return now + RETRY_NS;
	nid->node->claim_pings += !nid->proven;
	pair->pinged_at = now;
	pair->connections = connections_of(nid, index);
	pair->traffic = traffic_of(nid->node);
	return NEVER;
}

/* How good the pair is for the next push; 0 if no push should go by it. */
static uint32_t
push_merit(const struct ul_peer_nid *nid, unsigned index)
{
	const struct ul_peer_node *node = nid->node;
	const struct ul_pair *pair = &nid->pairs[index];
	const struct ulnet_net *ni = ul_links_of(nid->runtime)->nis[index];
	bool untold;

	if (!nid->proven || !pair->wanted || !pair->answered || pair->push != NULL ||
	    !can_send(nid, index) || (ni->dial_only && node->is_kernel) ||
	    (index != UL_ROUTED && !node->connected))
		return 0;
	untold = index != UL_ROUTED && pair->misses == 0 && ul_peer_node_needs_telling(node, ni);
	if (!untold && !is_behind(node))
		return 0;
	return 1U + (index == node->home) + 2U * untold + 4U * (index != UL_ROUTED) +
	       8U * !nid->down + 16U * pair->health;
}

static bool
seems_dead(const struct ul_peer_nid *nid, unsigned index)
{
	const struct ul_pair *pair = &nid->pairs[index];

	return pair->silent || pair->health < ULNET_MAX_HEALTH || nid->down || !nid->listed ||
	       !can_send(nid, index);
}

/* Whether a push is in flight; with @live, only on a pair that is not known to be in trouble. */
static bool
awaits_push(const struct ul_peer_node *node, bool live)
{
	UL_NID_FOREACH(nid, node)
		for (unsigned i = 0; i < UL_MAX_NIS; i++)
			if (nid->pairs[i].push != NULL && !(live && seems_dead(nid, i)))
				return true;
	return false;
}

/* Returns when to look again. Pushes go one at a time, unless one is stuck on a dead rail. */
static uint64_t
tend_push(struct ul_peer_node *node, uint64_t now)
{
	struct ul_peer_nid *best = NULL;
	uint32_t most = 0;
	unsigned index = 0;
	uint64_t due = node->pushed_at +
		       (node->push_misses > 1 ? back_off(node, node->push_misses - 1) : 0);

	if (!node->takes_pushes || awaits_push(node, true))
		return NEVER;
	if (awaits_push(node, false))
		due = UL_MAX(due, node->pushed_at + PUSH_GAP_NS);
	UL_NID_FOREACH(nid, node) {
		for (unsigned i = 0; i < UL_MAX_NIS; i++) {
			uint32_t merit = push_merit(nid, i);

			if (merit > most) {
				most = merit;
				best = nid;
				index = i;
			}
		}
	}
	if (best == NULL || due > now)
		return best == NULL ? NEVER : due;
	best->pairs[index].silent = false;
	best->pairs[index].push = ul_probe_start(best, index, true);
	node->pushed_at = now;
	/* It may not have started, or its pair may be in trouble already. */
	return now + RETRY_NS;
}

/* Whether a first ping is under way or due; with @claims, only one that may prove a NID. */
static bool
awaits_pings(const struct ul_peer_node *node, bool claims)
{
	UL_NID_FOREACH(nid, node) {
		for (unsigned i = 0; i < UL_MAX_NIS; i++) {
			const struct ul_pair *pair = &nid->pairs[i];

			if (!pair->answered && pair->misses == 0 &&
			    (!claims || !nid->proven || i == UL_ROUTED) &&
			    (pair->probe != NULL || ul_pair_due(nid, i) != NEVER))
				return true;
		}
	}
	return false;
}

void
ul_peer_node_end_discovery(struct ul_peer_node *node, int status)
{
	node->sought = 0;
	UL_LIST_FOREACH(link, &node->discoveries) {
		ul_list_remove(link);
		UL_CONTAINER(link, struct ul_discovery, link)->status = status;
	}
}

bool
ul_peer_node_has_answered(const struct ul_peer_node *node)
{
	UL_NID_FOREACH(nid, node)
		for (unsigned i = 0; i < UL_MAX_NIS && nid->proven; i++)
			if (nid->pairs[i].answered)
				return true;
	return false;
}

static void
find_home(struct ul_peer_node *node)
{
	const struct ulnet_net *ni;

	if (node->home != 0)
		return;
	UL_NI_FOREACH(at, ul_links_of(node->runtime))
		if (node->home == 0 && ul_peer_nid_connections(node->primary, at) != 0)
			node->home = at->index;
	ni = node->home == 0 && node->sought != 0
		     ? ul_path_first_ni(node->runtime, NULL, node->sought, NULL)
		     : NULL;
	if (ni != NULL)
		node->home = ni->index;
}

void
ul_peer_node_update(struct ul_peer_node *node)
{
	ul_peer_node_follow(node);
	find_home(node);
	ul_peer_node_publish(node);
	ul_timer_start_due(&node->runtime->control.timers, &node->timer);
}

/* Returns when to look again. */
static uint64_t
tend_wind_down(struct ul_peer_node *node, uint64_t now)
{
	if (node->dissolve_at == 0 || node->dissolve_at > now)
		return node->dissolve_at != 0 ? node->dissolve_at : NEVER;
	node->dissolve_at = 0;
	if (!(node->flags & (ULNET_PEER_MULTI_RAIL | ULNET_PEER_BY_HAND)))
		ul_peer_node_dissolve(node);
	return NEVER;
}

void
ul_peer_node_tend(struct ul_timer *timer)
{
	struct ul_peer_node *node = UL_CONTAINER(timer, struct ul_peer_node, timer);
	struct ul_exec *control = &node->runtime->control;
	uint64_t now = control->now, next, due;

	if (node->runtime->stopping) {
		ul_pushes_release(node);
		return;
	}
	next = ul_peer_node_follow(node);
	due = ul_peer_node_expiry(node);
	if (due <= now) {
		ul_peer_node_delete(node);
		return;
	}
	next = UL_MIN(next, due);
	due = tend_wind_down(node, now);
	next = UL_MIN(next, due);
	if (!ul_peer_node_publish(node))
		next = now + RETRY_NS;
	UL_NID_FOREACH(nid, node) {
		for (unsigned i = 0; i < UL_MAX_NIS; i++) {
			due = tend_pair(nid, i, now);
			next = UL_MIN(next, due);
		}
	}
	/* Our push ends a kernel's discovery as our ACK does, and it then sends from every NID. */
	if (node->is_kernel && now < node->claims_began + HOLD_NS && awaits_pings(node, true))
		due = node->claims_began + HOLD_NS;
	else
		due = tend_push(node, now);
	next = UL_MIN(next, due);
	if (node->held_count != 0 && now < node->held_since + HOLD_NS && awaits_pings(node, true))
		next = UL_MIN(next, node->held_since + HOLD_NS);
	else
		ul_pushes_release(node);
	if (node->sought != 0 && !awaits_push(node, false) && !awaits_pings(node, false)) {
		ul_peer_node_end_discovery(node,
					   ul_peer_node_has_answered(node) ? 0 : -EHOSTUNREACH);
		next = now;
	}
	if (next != NEVER)
		ul_timer_start(&control->timers, timer, UL_DIV_UP(next - now, UL_MS));
}

static void
pair_missed(struct ul_pair *pair, uint64_t now)
{
	if (pair->misses++ == 0)
		pair->failing_since = now;
}

static void
pair_failed(struct ul_peer_nid *nid, unsigned index)
{
	const struct ul_peer_view *view = nid->node->view;

	pair_missed(&nid->pairs[index], nid->runtime->control.now);
	/* It may have left for good, and a loss of health would start recovery pings. */
	if (is_idle_and_behind(nid->node) && nid->pairs[index].health == ULNET_MAX_HEALTH)
		return;
	if (nid->proven && view != NULL && view->path_count > 1)
		ul_health_change(&nid->pairs[index].health,
				 -(int64_t)settings_of(nid->node)->health_sensitivity);
}

static void
pair_answered(struct ul_peer_nid *nid, unsigned index)
{
	struct ul_pair *pair = &nid->pairs[index];
	struct ulnet_net *ni = ul_links_of(nid->runtime)->nis[index];
	uint32_t step = settings_of(nid->node)->health_sensitivity;

	step = step != 0 ? step : ULNET_MAX_HEALTH;
	if (pair->misses != 0)
		nid->node->push_misses = 0;
	pair->answered = pair->has_worked = true;
	if (nid->down && pair->health == ULNET_MAX_HEALTH)
		pair_missed(pair, nid->runtime->control.now);
	else
		pair->misses = 0;
	ul_health_change(&pair->health, step);
	ul_health_change(&ni->health.value, step);
}

/* A push that came while the ping was under way may be the newer list. */
static bool
is_outdated(const struct ul_probe *probe, const struct ul_listing *listing)
{
	const struct ul_peer_nid *nid = probe->pinged;

	return nid->proven && !nid->restarted && nid->node->listed_after >= probe->serial &&
	       listing->sequence < nid->node->sequence;
}

static void
ping_ended(const struct ul_probe *probe)
{
	struct ul_peer_nid *nid = probe->pinged;
	struct ul_runtime *runtime = nid->runtime;
	struct ul_listing listing;
	int status = probe->status;
	bool outdated;

	if (status == 0 && !ul_listing_parse(probe->buffer, probe->length, probe->nid, &listing))
		status = -EPROTO;
	outdated = status == 0 && is_outdated(probe, &listing);
	nid->pairs[probe->index].probe = NULL;
	if (status == 0 && !nid->proven)
		nid->pairs[probe->index].answered = true; /* a denial, unless it is proven below */
	if (status != 0 && status != -EAGAIN) {
		pair_failed(nid, probe->index);
		if (nid->nid == nid->node->sought && !ul_peer_node_has_answered(nid->node))
			ul_peer_node_end_discovery(nid->node, status);
	}
	ul_peer_node_update(nid->node);
	if (status != 0)
		return;
	/* The merge may free the record, or move the NID to another. */
	if (!outdated)
		ul_listing_merge(runtime, probe->nid, &listing, false);
	nid = ul_peer_nid_find(runtime, probe->nid);
	if (nid != NULL) {
		pair_answered(nid, probe->index);
		ul_peer_node_update(nid->node);
	}
}

static void
push_ended(const struct ul_probe *probe)
{
	struct ul_peer_nid *nid = probe->pushed;
	struct ul_peer_node *node = nid->node;

	nid->pairs[probe->index].push = NULL;
	if (probe->status == 0) {
		node->told |= 1U << probe->index;
		node->pushed = probe->sequence;
		if (!ul_peers_of(node->runtime)->discovery && !is_behind(node))
			node->pushed = 0;
		node->lacks_nids &= is_behind(node);
		node->push_misses = 0;
	} else if (probe->status != -EAGAIN) {
		node->push_misses++;
		pair_failed(nid, probe->index);
	} else {
		node->pushed_at = node->runtime->control.now + CLIMB_NS;
	}
	ul_peer_node_update(node);
}

void
ul_probe_ended(const struct ul_probe *probe)
{
	if (probe->pinged != NULL)
		ping_ended(probe);
	else if (probe->pushed != NULL)
		push_ended(probe);
}
