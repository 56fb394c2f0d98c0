/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gateway checks. The control thread decides when to check a gateway, and a data core pings it:
 * from each of our interfaces on its net, to each of its NIDs there. One reply is enough, so the
 * loss of a rail does not take a route down. Only a check changes the state of a route. Any other
 * failure just makes the gateway suspect, which has it checked at once.
 */
#include "link/dial.h"
#include "lnet/routing/core.h"

#define MAX_PINGS 16
#define MAX_LISTED (UL_PING_SINK / 16)
#define MIN_GAP_NS (100 * UL_MS) /* between two checks of one gateway */
#define FIRST_RETRY_MS 500U
#define MAX_RETRY_MS 4000U
#define OVERDUE_NS                                                                                 \
	(2000 * UL_MS) /* after its pings' deadline, a check's core is not being polled */

struct ul_check {
	/* The control thread's. */
	struct ul_list link;
	struct ul_routing_core *own;
	struct ul_gateway *gateway; /* NULL once the check has no more say */
	uint64_t deadline;
	bool overdue;
	struct ul_gateway_facts facts;
	uint32_t timeout_ms;

	/* The core's, until it sends replied or ended. */
	struct ul_call start, replied, ended;
	uint32_t pending;
	struct ul_check_ping {
		struct ul_check *check;
		uint32_t ni_bit;
		bool decisive; /* messages can go to its NID, so its reply ends the check */
	} pings[MAX_PINGS];
	uint32_t sent_from, answered_on; /* masks of our interfaces */
	bool has_reply, decided;
	bool inconclusive; /* some ping could not be sent, or was cancelled */
	uint32_t features, count;
	struct ulnet_ping_entry listed[MAX_LISTED];
};

struct ul_gateway *
ul_gateway_find(struct ul_routing *routing, uint64_t nid)
{
	UL_LIST_FOREACH(node, &routing->gateways)
		if (UL_CONTAINER(node, struct ul_gateway, link)->facts.nids[0] == nid)
			return UL_CONTAINER(node, struct ul_gateway, link);
	return NULL;
}

static atomic_bool *
suspect_flag(const struct ul_routing *routing, const struct ul_gateway *gateway)
{
	return &atomic_load(&routing->table)->gateways[gateway->index].suspect;
}

/* Whether the reply lists @net, and *@up whether with some NID that is up. */
static bool
lists(const struct ul_check *check, uint32_t net, bool *up)
{
	bool listed = false;

	*up = false;
	for (uint32_t i = 0; i < check->count; i++) {
		const struct ulnet_ping_entry *entry = &check->listed[i];

		if (((uint32_t)entry->nid.type << 16 | entry->nid.number) == net) {
			listed = true;
			*up |= entry->up != 0;
		}
	}
	return listed;
}

/* A ulnet router lists its shm NIDs only to nodes on shm. */
static enum ul_route_state
judge(const struct ul_routing *routing, const struct ul_check *check, struct ul_route *route)
{
	bool near_up, far_up;

	if (!check->has_reply)
		return UL_ROUTE_NO_ANSWER;
	route->multi_hop = !lists(check, route->net, &far_up);
	if (check->features & UL_FEATURE_ROUTING_OFF)
		return UL_ROUTE_NOT_A_ROUTER;
	if (lists(check, ul_nid_net(check->facts.nids[0]), &near_up) && !near_up)
		return UL_ROUTE_NEAR_SIDE_DOWN;
	if (far_up || (routing->settings.flags & ULNET_ROUTING_IGNORE_FAR_SIDE))
		return UL_ROUTE_UP;
	if (!route->multi_hop)
		return UL_ROUTE_FAR_SIDE_DOWN;
	return route->hops == 1 && route->net >> 16 != ULNET_NET_SHM ? UL_ROUTE_FAR_SIDE_MISSING
								     : UL_ROUTE_UP;
}

static void
set_state(struct ul_route *route, enum ul_route_state state)
{
	const char *net = UL_NET_TEXT(route->net);
	const char *gateway = UL_NID_TEXT(route->gateway->facts.nids[0]);

	route->changes += (route->state == UL_ROUTE_UP) != (state == UL_ROUTE_UP);
	route->state = state;
	if (state == UL_ROUTE_UP)
		ul_log(ULNET_LOG_INFO, "the route to %s through %s is up", net, gateway);
	else
		ul_log(ULNET_LOG_WARNING, "the route to %s through %s is down: %s", net, gateway,
		       ul_route_reason(state));
}

static void
hold_nids(const struct ul_gateway_facts *facts)
{
	for (uint32_t i = 0; i < facts->nid_count; i++)
		ul_nid_hold(facts->nids[i]);
}

static void
release_nids(const struct ul_gateway_facts *facts)
{
	for (uint32_t i = 0; i < facts->nid_count; i++)
		ul_nid_release(facts->nids[i]);
}

static enum ul_gateway_kind
kind_of(const struct ul_links *links, const struct ul_gateway_facts *facts)
{
	UL_NI_FOREACH(ni, links) {
		struct ul_peer_ni *peer =
			ul_nid_net(ni->nid) == ul_nid_net(facts->nids[0])
				? ul_peer_ni_get(ni, ul_nid_unpack(facts->nids[0]))
				: NULL;
		bool known = peer != NULL && peer->open != 0,
		     is_ulnet = known && peer->node.is_ulnet;

		if (peer != NULL)
			ul_peer_ni_put(peer);
		if (known)
			return is_ulnet ? UL_GATEWAY_ULNET : UL_GATEWAY_KERNEL;
	}
	return facts->kind;
}

/* A gateway is trusted with whole nets, so it is also believed about its own other NIDs. */
static bool
learn(const struct ul_links *links, struct ul_gateway *gateway, const struct ul_check *check)
{
	struct ul_gateway_facts *old = &gateway->facts,
				facts = {
					.nids = {old->nids[0]},
					.nid_count = 1,
					.kind = kind_of(links, old),
					.cut_off = old->cut_off,
					.checked = old->checked,
					.draining = check->features & UL_FEATURE_ROUTING_OFF,
				};

	for (uint32_t i = 0; i < check->count && facts.nid_count < UL_GATEWAY_NIDS; i++) {
		uint64_t nid = ul_nid_pack(&check->listed[i].nid);

		if (ul_nid_is_single(&check->listed[i].nid) && ul_ni_find(links, nid) != NULL &&
		    !ul_gateway_has_nid(&facts, nid))
			facts.nids[facts.nid_count++] = nid;
	}
	if (facts.kind == old->kind && facts.draining == old->draining &&
	    memcmp(facts.nids, old->nids, sizeof(facts.nids)) == 0)
		return false;
	hold_nids(&facts);
	release_nids(old);
	*old = facts;
	return true;
}

static void
detach(struct ul_gateway *gateway)
{
	if (gateway->check != NULL)
		gateway->check->gateway = NULL;
	gateway->check = NULL;
}

/* A dial that failed while the gateway restarted must fail neither its check nor what follows. */
static void
end_backoffs(const struct ul_links *links, const struct ul_gateway_facts *facts)
{
	UL_NI_FOREACH(ni, links)
		for (uint32_t i = 0; i < facts->nid_count; i++)
			if (ul_nid_net(ni->nid) == ul_nid_net(facts->nids[i]))
				ul_dial_end_backoff(ni, facts->nids[i]);
}

static void
conclude(struct ul_routing *routing, const struct ul_check *check)
{
	struct ul_gateway *gateway = check->gateway;
	bool changed = check->has_reply && learn(ul_links_of(routing->runtime), gateway, check);
	uint64_t wait_ms = routing->settings.check_interval_ms;
	bool down = false;

	if (check->has_reply)
		end_backoffs(ul_links_of(routing->runtime), &check->facts);
	detach(gateway);
	changed |= !gateway->facts.checked;
	gateway->facts.checked = true;
	for (struct ul_route *route = routing->routes;
	     route < routing->routes + routing->route_count; route++) {
		enum ul_route_state state;

		if (route->gateway != gateway)
			continue;
		state = judge(routing, check, route);
		down |= state != UL_ROUTE_UP;
		changed |= state != route->state;
		if (state != route->state)
			set_state(route, state);
	}
	gateway->retry_ms =
		down ? UL_MIN(UL_MAX(2 * gateway->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS) : 0;
	if (down)
		wait_ms = UL_MIN(wait_ms, gateway->retry_ms);
	/* A due of 0 is a wish for another check that came during this one. */
	if (gateway->due != 0 &&
	    (down || !(routing->settings.flags & ULNET_ROUTING_NO_PERIODIC_CHECK)))
		gateway->due = gateway->checked_at + wait_ms * UL_MS;
	gateway->opened = *ul_channel_opens(routing->runtime, gateway->facts.nids[0]);
	*suspect_flag(routing, gateway) = false;
	if (changed)
		ul_table_update(routing);
}

static void
on_replied(struct ul_call *call)
{
	const struct ul_check *check = UL_CONTAINER(call, struct ul_check, replied);

	if (check->gateway != NULL)
		conclude(check->own->routing, check);
}

static void
free_check(struct ul_check *check)
{
	check->own->overdue_checks -= check->overdue;
	release_nids(&check->facts);
	ul_list_remove(&check->link);
	ul_free(check->own->core->runtime, check, sizeof(*check));
}

/* A reply may have ended the check, but only the last ping shows which rails work. */
static void
note_rails(struct ul_routing *routing, const struct ul_check *check)
{
	struct ul_gateway *gateway = ul_gateway_find(routing, check->facts.nids[0]);
	uint32_t cut_off = check->sent_from & ~check->answered_on;

	if (gateway == NULL || !check->has_reply || check->inconclusive ||
	    gateway->facts.cut_off == cut_off)
		return;
	gateway->facts.cut_off = cut_off;
	ul_table_update(routing);
}

static void
on_ended(struct ul_call *call)
{
	struct ul_check *check = UL_CONTAINER(call, struct ul_check, ended);

	note_rails(check->own->routing, check);
	if (check->gateway != NULL && check->inconclusive) {
		check->gateway->due = 0;
		detach(check->gateway);
	} else if (check->gateway != NULL) {
		conclude(check->own->routing, check);
	}
	free_check(check);
}

/* Thread: the check's core, for this and the next three functions. */
static void
tell_control(struct ul_check *check, struct ul_call *call, ul_call_fn *fn)
{
	struct ulnet_core *core = check->own->core;

	ul_exec_send(&core->exec, &core->runtime->control, call, fn);
}

static void
ping_ended(struct ul_check *check, int status)
{
	check->inconclusive |= status == -EAGAIN || status == -ECANCELED || status == -ESHUTDOWN;
	if (--check->pending == 0)
		tell_control(check, &check->ended, on_ended);
}

static void
on_ping(const struct ulnet_event *event, void *arg)
{
	const struct ul_check_ping *ping = arg;
	struct ul_check *check = ping->check;

	if (event->status == 0)
		check->answered_on |= ping->ni_bit;
	if (event->status == 0 && !check->decided) {
		check->has_reply = true;
		check->decided = ping->decisive;
		check->features = event->ping->features;
		check->count = UL_MIN(event->ping->count, (uint32_t)MAX_LISTED);
		memcpy(check->listed, event->ping->entries, check->count * sizeof(*check->listed));
		if (check->decided)
			tell_control(check, &check->replied, on_replied);
	}
	ping_ended(check, event->status);
}

static void
send_pings(struct ul_call *call)
{
	struct ul_check *check = UL_CONTAINER(call, struct ul_check, start);
	struct ulnet_core *core = check->own->core;
	uint32_t net = ul_nid_net(check->facts.nids[0]), sent = 0;

	check->pending = 1;
	for (uint32_t i = 0; i < check->facts.nid_count; i++) {
		bool decisive = ul_path_same_node(core, check->facts.nids[0], check->facts.nids[i]);

		UL_NI_FOREACH(ni, ul_links_of(core->runtime)) {
			const struct ulnet_op op = {
				.size = sizeof(op),
				.peer = ul_nid_unpack(check->facts.nids[i]),
				.source = ul_nid_unpack(ni->nid),
				.fn = on_ping,
				.arg = &check->pings[sent],
				.timeout_ms = check->timeout_ms,
			};
			int rc;

			if (ul_nid_net(check->facts.nids[i]) != net || ul_nid_net(ni->nid) != net ||
			    !ni->up || sent == MAX_PINGS)
				continue;
			check->pings[sent++] =
				(struct ul_check_ping){check, 1U << ni->index, decisive};
			check->sent_from |= 1U << ni->index;
			check->pending++;
			rc = ulnet_ping(core, &op, NULL);
			if (rc != 0)
				ping_ended(check, rc);
		}
	}
	ping_ended(check, 0);
}

/* The next core, in turn, that is polled and has an interface on the net of @nid, if there is one.
 */
static struct ul_routing_core *
pick_core(struct ul_routing *routing, uint64_t nid)
{
	const struct ulnet_net *ni = ul_ni_find(ul_links_of(routing->runtime), nid);
	unsigned count = routing->runtime->core_count;

	for (unsigned i = 0; i < count; i++) {
		unsigned index = routing->next_core++ % count;
		struct ul_routing_core *own = routing->cores[index];

		if (own->core->state == UL_CORE_ATTACHED && own->overdue_checks == 0 &&
		    (ni == NULL || ni->cores[index] != NULL))
			return own;
	}
	return NULL;
}

static void
start_check(struct ul_routing *routing, struct ul_gateway *gateway)
{
	struct ul_routing_core *own = pick_core(routing, gateway->facts.nids[0]);
	struct ul_exec *control = &routing->runtime->control;
	struct ul_check *check =
		own != NULL ? ul_alloc(routing->runtime, sizeof(*check), -1) : NULL;

	if (check == NULL)
		return;
	check->own = own;
	check->gateway = gateway;
	check->facts = gateway->facts;
	check->timeout_ms = routing->settings.ping_timeout_ms;
	check->deadline = control->now + check->timeout_ms * UL_MS + OVERDUE_NS;
	hold_nids(&check->facts);
	end_backoffs(ul_links_of(routing->runtime), &check->facts);
	ul_list_append(&routing->checks, &check->link);
	gateway->check = check;
	gateway->checked_at = control->now;
	gateway->due = UINT64_MAX;
	ul_exec_send(control, &own->core->exec, &check->start, send_pings);
}

static bool
is_due(const struct ul_routing *routing, const struct ul_gateway *gateway)
{
	uint64_t now = routing->runtime->control.now;

	if (gateway->checked_at != 0 && now < gateway->checked_at + MIN_GAP_NS)
		return false;
	return now >= gateway->due || *suspect_flag(routing, gateway) ||
	       (gateway->retry_ms != 0 &&
		gateway->opened != *ul_channel_opens(routing->runtime, gateway->facts.nids[0]));
}

void
ul_gateways_tend(struct ul_routing *routing)
{
	UL_LIST_FOREACH(node, &routing->gateways) {
		struct ul_gateway *gateway = UL_CONTAINER(node, struct ul_gateway, link);
		struct ul_check *check = gateway->check;

		if (check != NULL && routing->runtime->control.now > check->deadline) {
			check->overdue = true;
			check->own->overdue_checks++;
			gateway->due = 0;
			detach(gateway);
		}
		if (gateway->check == NULL && is_due(routing, gateway))
			start_check(routing, gateway);
	}
}

void
ul_gateways_recheck(struct ul_routing *routing, uint64_t nid, bool whole_net)
{
	UL_LIST_FOREACH(node, &routing->gateways) {
		struct ul_gateway *gateway = UL_CONTAINER(node, struct ul_gateway, link);

		if (nid == 0 || ul_gateway_has_nid(&gateway->facts, nid) ||
		    (whole_net && ul_nid_net(gateway->facts.nids[0]) == ul_nid_net(nid)))
			gateway->due = 0;
	}
}

void
ul_gateway_pushed(struct ul_runtime *runtime, uint64_t nid)
{
	struct ul_routing *routing = ul_routing_of(runtime);

	if (routing != NULL) {
		ul_gateways_recheck(routing, nid, false);
		ul_routing_tend(routing);
	}
}

void
ul_gateway_forget(struct ul_gateway *gateway)
{
	detach(gateway);
	release_nids(&gateway->facts);
}

void
ul_gateways_fini(struct ul_routing *routing)
{
	UL_LIST_FOREACH(node, &routing->checks)
		free_check(UL_CONTAINER(node, struct ul_check, link));
}
