/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Being a router: turning that on and off, and what the router tells its peers. Thread: the control
 * thread, unless routing.h says otherwise.
 *
 * A node checks the gateways of its routes. So a net from which no ping has come for a whole round
 * of checks has no node that could answer through this router. The router reports such a net down,
 * and the nodes on its other nets use other routers.
 */
#include "link/peer_ni.h"
#include "lnet/peers/node.h"
#include "lnet/routing/core.h"
#include "util/sized.h"

#define KNOWN_FLAGS                                                                                \
	(ULNET_ROUTING_FORWARD | ULNET_ROUTING_DROP_ASYMMETRIC | ULNET_ROUTING_CHECK_BEFORE_USE |  \
	 ULNET_ROUTING_IGNORE_FAR_SIDE | ULNET_ROUTING_NO_PERIODIC_CHECK)

/* A drain ends once the peers know and no message has come for QUIET_NS; or at its limit. */
#define QUIET_NS (1000 * UL_MS)
#define DRAIN_GRACE_MS 10000

bool
ul_router_is_on(const struct ul_runtime *runtime)
{
	const struct ul_routing *routing = ul_routing_of(runtime);

	return routing != NULL && routing->state == ULNET_ROUTER_ON;
}

bool
ul_router_reports_up(const struct ulnet_net *ni)
{
	const struct ul_routing *routing = ul_routing_of(ni->runtime);

	return ni->up &&
	       (routing == NULL || !routing->deserted[ni->index] || routing->pinged[ni->index]);
}

void
ul_router_pinged(const struct ul_ni_core *ni_core)
{
	struct ul_routing_core *own = ul_routing_core_of(ni_core->core);

	if (own == NULL)
		return;
	UL_NI_FOREACH(ni, ul_links_of(own->core->runtime))
		if (ul_nid_net(ni->nid) == ul_nid_net(ni_core->ni->nid))
			own->routing->pinged[ni->index] = true;
	if (own->routing->deserted[ni_core->ni->index])
		ul_routing_report(own);
}

static void
tell_peers(struct ul_routing *routing)
{
	ul_links_of(routing->runtime)->ni_changes++;
	ul_peers_refresh(routing->runtime);
}

void
ul_router_ni_added(struct ul_routing *routing, const struct ulnet_net *ni)
{
	routing->pinged_at[ni->index] = routing->runtime->control.now;
	routing->deserted[ni->index] = false;
}

/* Returns whether the status of some net has changed. */
static bool
review_nets(struct ul_routing *routing)
{
	const struct ulnet_routing *settings = &routing->settings;
	uint64_t limit =
		((uint64_t)settings->check_interval_ms + settings->ping_timeout_ms) * UL_MS;
	bool expects_pings = routing->state == ULNET_ROUTER_ON &&
			     !(settings->flags & ULNET_ROUTING_NO_PERIODIC_CHECK);
	uint64_t now = routing->runtime->control.now;
	bool changed = false;

	UL_NI_FOREACH(ni, ul_links_of(routing->runtime)) {
		bool pinged = routing->pinged[ni->index], deserted;

		if (pinged || !expects_pings || ni->index == 0)
			routing->pinged_at[ni->index] = now;
		deserted = now - routing->pinged_at[ni->index] > limit;
		if (atomic_exchange(&routing->deserted[ni->index], deserted) != deserted) {
			changed = true;
			ul_log(ULNET_LOG_INFO,
			       deserted ? "reporting %s down: no node of its net checks this router"
					: "reporting %s up again",
			       UL_NID_TEXT(ni->nid));
		}
		if (pinged)
			routing->pinged[ni->index] = false;
	}
	return changed;
}

/* By then every peer has checked this router, and has had time to turn to another. */
static bool
is_past_limit(const struct ul_routing *routing)
{
	return routing->runtime->control.now - routing->drain_began >=
	       ((uint64_t)routing->settings.check_interval_ms + DRAIN_GRACE_MS) * UL_MS;
}

static void
note_if_untold(struct ul_peer_ni *peer, void *untold)
{
	const struct ul_runtime *runtime = peer->ni->runtime;
	const struct ul_peer_nid *nid = ul_peer_nid_find(runtime, peer->key);

	if (peer->open != 0 &&
	    (nid == NULL || nid->node->pushed != ul_links_of(runtime)->ni_changes))
		*(bool *)untold = true;
}

/* Whether each connected peer has acknowledged a push, or else has had its turn to check. */
static bool
peers_know(const struct ul_routing *routing)
{
	bool untold = false;

	if (routing->runtime->control.now - routing->drain_began >=
	    routing->settings.check_interval_ms * UL_MS + QUIET_NS)
		return true;
	UL_NI_FOREACH(ni, ul_links_of(routing->runtime))
		if (ni->index != 0)
			ul_peer_ni_each(ni, note_if_untold, &untold);
	return !untold;
}

static bool
is_drained(struct ul_routing *routing)
{
	uint64_t now = routing->runtime->control.now, forwarded = 0, held = 0;

	for (unsigned core = 0; core < routing->runtime->core_count; core++) {
		const struct ul_routing_core *own = routing->cores[core];

		forwarded += own->core->counters.route_count;
		for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
			held += own->pools[i].used + own->pools[i].waiting;
	}
	if (held != 0 || forwarded != routing->forwarded)
		routing->busy_at = now;
	routing->forwarded = forwarded;
	return (now - routing->busy_at >= QUIET_NS && peers_know(routing)) ||
	       is_past_limit(routing);
}

void
ul_router_tend(struct ul_routing *routing)
{
	if (review_nets(routing))
		tell_peers(routing);
	if (routing->state == ULNET_ROUTER_DRAINING && is_drained(routing)) {
		routing->state = ULNET_ROUTER_OFF;
		routing->lingers = true;
	}
	if (routing->lingers && is_past_limit(routing)) {
		routing->lingers = false;
		ul_table_update(routing);
	}
}

struct request {
	struct ul_runtime *runtime;
	struct ulnet_routing settings;
};

static int
get_settings(void *arg)
{
	struct request *request = arg;
	const struct ul_routing *routing = ul_routing_of(request->runtime);

	request->settings = routing != NULL ? routing->settings
					    : ul_routing_with_defaults((struct ulnet_routing){0});
	request->settings.state = routing != NULL ? routing->state : ULNET_ROUTER_OFF;
	return 0;
}

int
ulnet_routing_get(struct ulnet_engine *engine, struct ulnet_routing *routing)
{
	struct request request = {.runtime = ul_runtime_of(engine)};
	int rc = engine != NULL ? ul_exec_run(&request.runtime->control, get_settings, &request)
				: -EINVAL;

	return rc != 0 ? rc : ul_sized_write(routing, &request.settings, sizeof(request.settings));
}

static int
set_settings(void *arg)
{
	const struct request *request = arg;
	const struct ulnet_routing plain = ul_routing_with_defaults((struct ulnet_routing){0});
	bool forward = request->settings.flags & ULNET_ROUTING_FORWARD;
	enum ulnet_router_state before;
	struct ulnet_routing old;
	struct ul_routing *routing;
	int rc;

	if (ul_routing_of(request->runtime) == NULL &&
	    memcmp(&request->settings, &plain, sizeof(plain)) == 0)
		return 0;
	rc = ul_routing_get(request->runtime, &routing);
	if (rc != 0)
		return rc;
	old = routing->settings;
	before = routing->state;
	review_nets(routing);
	routing->settings = request->settings;
	if (forward || before == ULNET_ROUTER_ON)
		routing->state = forward ? ULNET_ROUTER_ON : ULNET_ROUTER_DRAINING;
	rc = ul_table_publish(routing);
	if (rc != 0) {
		routing->settings = old;
		routing->state = before;
		return rc;
	}
	if (routing->state != before) {
		if (routing->state == ULNET_ROUTER_DRAINING)
			ul_log(ULNET_LOG_INFO,
			       "routing is off: forwarding until the peers have stopped sending");
		routing->drain_began = routing->busy_at = routing->runtime->control.now;
		tell_peers(routing);
	}
	if (memcmp(&old, &routing->settings, sizeof(old)) != 0)
		ul_gateways_recheck(routing, 0, true);
	ul_routing_tend(routing);
	return 0;
}

int
ulnet_routing_set(struct ulnet_engine *engine, const struct ulnet_routing *routing)
{
	struct request request = {.runtime = ul_runtime_of(engine)};

	if (engine == NULL || routing == NULL)
		return UL_FAIL(-EINVAL, "ulnet_routing_set() needs an engine and settings");
	if (ul_sized_read(&request.settings, sizeof(request.settings), routing,
			  UL_SIZE_THROUGH(struct ulnet_routing, state)) != 0 ||
	    (request.settings.flags & ~(uint32_t)KNOWN_FLAGS) != 0)
		return UL_FAIL(
			-EINVAL,
			"the routing settings have a wrong size, or an unknown field or flag");
	request.settings = ul_routing_with_defaults(request.settings);
	request.settings.size = request.settings.state = 0;
	return ul_exec_run(&request.runtime->control, set_settings, &request);
}

struct pool_query {
	const struct ul_runtime *runtime;
	uint32_t core, pool;
	struct ulnet_router_pool_info info;
};

static int
describe_pool(void *arg)
{
	struct pool_query *query = arg;
	const struct ul_routing *routing = ul_routing_of(query->runtime);
	const struct ul_router_pool *pool;

	query->info.buffer_size = ul_router_buffer_size(query->pool);
	if (routing == NULL)
		return 0;
	pool = &routing->cores[query->core]->pools[query->pool];
	query->info.limit = atomic_load(&routing->table)->limits[query->pool];
	query->info.allocated = pool->allocated;
	query->info.used = (uint32_t)pool->used;
	query->info.waiting = (uint32_t)pool->waiting;
	query->info.peak = (uint32_t)pool->peak;
	return 0;
}

int
ulnet_router_get_pool(struct ulnet_engine *engine, uint32_t core, uint32_t pool,
		      struct ulnet_router_pool_info *info)
{
	struct pool_query query = {.runtime = ul_runtime_of(engine), .core = core, .pool = pool};
	int rc;

	if (engine == NULL || pool >= ULNET_ROUTER_POOLS)
		return -EINVAL;
	if (core >= query.runtime->core_count)
		return -ENOENT;
	rc = ul_exec_run(&ul_runtime_of(engine)->control, describe_pool, &query);
	return rc != 0 ? rc : ul_sized_write(info, &query.info, sizeof(query.info));
}
