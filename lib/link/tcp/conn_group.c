/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection group, from its first socket until it is freed. Thread: the control thread. */
#include "link/tcp/control.h"

static struct ul_runtime *
runtime_of(const struct tcp_peer *peer)
{
	return peer->tcp->ni->runtime;
}

static void
set_state(struct tcp_conn_group *group, enum tcp_group_state state)
{
	static const unsigned allowed[UL_TCP_GROUP_ENDED + 1] = {
		[UL_TCP_GROUP_NEW] = UL_STATE(UL_TCP_GROUP_OPEN) | UL_STATE(UL_TCP_GROUP_DRAINING) |
				     UL_STATE(UL_TCP_GROUP_ENDED),
		[UL_TCP_GROUP_OPEN] =
			UL_STATE(UL_TCP_GROUP_DRAINING) | UL_STATE(UL_TCP_GROUP_ENDED),
		[UL_TCP_GROUP_DRAINING] = UL_STATE(UL_TCP_GROUP_ENDED),
	};

	UL_ASSERT_OWNER(&runtime_of(group->peer)->control);
	UL_SET_STATE(group->state, state, allowed);
}

static struct tcp_conn_group *
group_of(const struct tcp_group_core *group_core)
{
	return UL_CONTAINER(group_core->shared, struct tcp_conn_group, shared);
}

/* Step @steps times round the attached cores, from @first. Returns @first if none is attached. */
static struct tcp_ni_core *
attached_after(struct tcp_ni_core *first, unsigned steps)
{
	const struct ulnet_net *ni = first->base.ni;
	struct ul_ni_core *attached[UL_MAX_CORES];
	unsigned cores = ni->runtime->core_count, count = 0;

	for (unsigned i = 0; i < cores; i++) {
		struct ul_ni_core *ni_core = ni->cores[(first->base.core->index + i) % cores];

		if (ni_core != NULL && ni_core->core->state == UL_CORE_ATTACHED)
			attached[count++] = ni_core;
	}
	return count != 0 ? ul_tcp_ni_core_of(attached[steps % count]) : first;
}

/* How well @group would serve @ni_core, or 0 if not at all. */
static unsigned
rank(const struct tcp_conn_group *group, const struct ul_ni_core *ni_core, uint32_t peer_core)
{
	const struct tcp_group_shared *shared = &group->shared;

	if (!shared->extended || shared->closing || shared->use == UL_TCP_USE_IDLE ||
	    (peer_core != 0 && shared->peer_core != peer_core))
		return 0;
	return &group->first_core->base == ni_core ? 3 : 1 + (shared->newest != NULL);
}

struct tcp_conn_group *
ul_tcp_open_group(const struct tcp_peer *peer, const struct ul_ni_core *ni_core, uint32_t peer_core)
{
	struct tcp_conn_group *best = NULL;
	unsigned most = 1;

	UL_LIST_FOREACH(node, &peer->groups) {
		struct tcp_conn_group *group = UL_CONTAINER(node, struct tcp_conn_group, link);
		unsigned value = rank(group, ni_core, peer_core);

		if (value >= most) {
			most = value;
			best = group;
		}
	}
	return best;
}

static struct tcp_ni_core *
least_loaded(const struct tcp_peer *peer)
{
	uint16_t groups[UL_MAX_CORES] = {0};
	struct ul_ni_core *best;

	UL_LIST_FOREACH(node, &peer->groups) {
		const struct tcp_conn_group *group =
			UL_CONTAINER(node, struct tcp_conn_group, link);

		if (!group->shared.closing)
			groups[group->first_core->base.core->index]++;
	}
	best = ul_admit_choose_core(peer->tcp->ni, -1, groups);
	return best != NULL ? ul_tcp_ni_core_of(best) : NULL;
}

/*
 * A group begins on the core that asked for it, even if that core has begun to stop. A kernel's
 * first socket of each type stays there, and each further pair of bulk sockets goes to the next
 * core.
 */
struct tcp_ni_core *
ul_tcp_choose_core(const struct tcp_peer *peer, const struct tcp_handshake *handshake,
		   enum tcp_type type)
{
	const struct ul_dial *dial = UL_LIST_FIRST(&peer->dials, struct ul_dial, peer_link);
	const struct tcp_conn_group *group = peer->group;

	if (ul_tcp_is_extended(handshake))
		return handshake->peer != NULL && dial != NULL ? ul_tcp_ni_core_of(dial->ni_core)
							       : least_loaded(peer);
	if (group != NULL && (type == UL_TCP_CONTROL || group->counts[type] == 0))
		return group->first_core;
	if (group != NULL)
		return attached_after(group->first_core, group->counts[type]);
	if (dial != NULL && dial->ni_core->core->state != UL_CORE_DETACHED)
		return ul_tcp_ni_core_of(dial->ni_core);
	return least_loaded(peer);
}

/* With accept_nat one host can claim any number of NIDs, so all NAT peers share one quota. */
static struct tcp_quota *
quota_of(struct tcp_peer *peer, uint32_t address)
{
	return ul_tcp_nid_has_address(peer->base->key, address) ? &peer->quota
								: &peer->tcp->nat_peers;
}

bool
ul_tcp_has_room(struct tcp_peer *peer, uint32_t address)
{
	const struct ulnet_net *ni = peer->tcp->ni;

	return ul_admit_host_has_room(ni, &peer->tcp->hosts, peer->base->key) &&
	       ul_admit_has_room(ni, quota_of(peer, address)->conns);
}

/*
 * The caller must at once send the core a socket or the answer to a dial, which opens the
 * group_core.
 */
struct tcp_group_core *
ul_tcp_group_attach(struct tcp_conn_group *group, struct tcp_ni_core *ni_core)
{
	struct tcp_group_core *group_core = &group->cores[ni_core->base.core->index];

	if (group_core->shared == NULL) {
		group_core->shared = &group->shared;
		group_core->ni_core = ni_core;
		group->attached_count++;
		group->shared.senders++;
		group->shared.requesters++;
	}
	return group_core;
}

static size_t
group_size(const struct ul_runtime *runtime)
{
	return sizeof(struct tcp_conn_group) + runtime->core_count * sizeof(struct tcp_group_core);
}

static size_t
conn_size(uint32_t xfer_count)
{
	return sizeof(struct tcp_conn) + xfer_count * sizeof(struct tcp_xfer);
}

static struct tcp_conn_group *
create_group(struct tcp_peer *peer, const struct tcp_handshake *handshake,
	     struct tcp_ni_core *ni_core)
{
	struct ul_runtime *runtime = runtime_of(peer);
	struct tcp_conn_group *group =
		ul_alloc(runtime, group_size(runtime), ni_core->base.core->node);

	if (group == NULL)
		return NULL;
	group->peer = peer;
	group->address = handshake->address;
	group->first_core = ni_core;
	group->shared.nid = peer->base->key;
	group->shared.quota = quota_of(peer, group->address);
	group->shared.incarnation = handshake->hello.incarnation;
	group->shared.extended = ul_tcp_is_extended(handshake);
	group->shared.large = handshake->large;
	group->shared.accepted = handshake->peer == NULL;
	/* A peer dials from a privileged port if the service is one. */
	group->shared.replaceable = ul_tcp_nid_has_address(peer->base->key, group->address) &&
				    ul_admit_address(peer->tcp->ni, group->address,
						     peer->tcp->ni->tunables.service) == NULL;
	ul_list_init(&group->conns);
	ul_list_append(&peer->groups, &group->link);
	if (!group->shared.extended)
		peer->group = group;
	return group;
}

static void
count_conn(struct tcp_peer *peer, struct tcp_conn *conn, int change)
{
	conn->fixed.group_core->shared->quota->conns += (uint32_t)change;
	ul_admit_count_conn(peer->tcp->ni, &peer->tcp->hosts, peer->base->key, change);
	conn->fixed.ni_core->base.load += (uint32_t)change;
	UL_CONTROL_COUNT(peer->tcp->ni, conn_bytes,
			 change * (int64_t)conn_size(conn->fixed.xfer_count));
}

/* The most incoming messages that a socket can have in progress at once. */
static uint32_t
xfers_needed(const struct ul_tunables *tunables, bool extended)
{
	/* Each portal may have one PUT beyond lazy_limit, and one transfer is always free. */
	uint32_t count = tunables->lazy_limit + ULNET_PORTALS + UL_TCP_MAX_ACTIVE + 1;

	/* Without flow control, all active transfers can park at once just below lazy_limit. */
	return count +
	       (extended ? UL_TCP_WINDOW + UL_TCP_SPARE_CREDITS + ULNET_PORTALS * UL_TCP_SLOTS
			 : UL_TCP_MAX_ACTIVE);
}

bool
ul_tcp_hand_over(struct tcp_peer *peer, struct tcp_handshake *handshake, enum tcp_type type,
		 struct tcp_ni_core *ni_core)
{
	const struct ulnet_net *ni = peer->tcp->ni;
	bool extended = ul_tcp_is_extended(handshake);
	struct tcp_conn_group *group = extended ? NULL : peer->group;
	uint32_t xfer_count = xfers_needed(&ni->tunables, extended);
	struct tcp_conn *conn =
		ul_alloc(ni->runtime, conn_size(xfer_count), ni_core->base.core->node);

	if (conn != NULL && group == NULL)
		group = create_group(peer, handshake, ni_core);
	if (conn == NULL || group == NULL) {
		ul_free(ni->runtime, conn, conn_size(xfer_count));
		return false;
	}

	conn->fixed.xfer_count = xfer_count;
	conn->fixed.group_core = ul_tcp_group_attach(group, ni_core);
	conn->fixed.ni_core = ni_core;
	conn->fixed.type = extended ? UL_TCP_CONTROL : type;
	conn->fd = handshake->fd;
	handshake->fd = -1;
	conn->fixed.format = (struct tcp_format){
		.self = ul_tcp_own_nid(handshake),
		.peer = peer->base->key,
		.big_endian = handshake->hello.big_endian,
		.extended = extended,
		.large = handshake->large,
		.ends = ul_large_ends_of(ul_tcp_own_nid(handshake), peer->base->key),
	};
	ul_list_append(&group->conns, &conn->control.link);
	group->counts[conn->fixed.type]++;
	group->shared.unfinished++;
	count_conn(peer, conn, 1);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, 1);
	ul_peer_ni_connected(peer->base, &group->established, handshake->hello.incarnation,
			     extended);
	ul_tcp_call_core(ni_core, &conn->control.hand_over, ul_tcp_on_conn_handed_over);
	return true;
}

/* Waiting dials get this group even if it is closing already, or they could redial for ever. */
void
ul_tcp_on_conn_published(struct ul_call *call)
{
	struct tcp_conn_group *group =
		group_of(UL_CONTAINER(call, struct tcp_conn, control.hand_over)->fixed.group_core);

	if (group->state == UL_TCP_GROUP_NEW) {
		set_state(group, UL_TCP_GROUP_OPEN);
		if (group == group->peer->group)
			ul_tcp_answer_dials(group->peer, 0);
	}
	ul_tcp_peer_advance(group->peer);
}

static void
probe_group(struct tcp_conn_group *group)
{
	UL_LIST_FOREACH(node, &group->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, control.link);

		if (conn->fixed.type == UL_TCP_CONTROL &&
		    !atomic_exchange(&conn->control.keepalive_pending, true))
			ul_tcp_call_core(conn->fixed.ni_core, &conn->control.keepalive,
					 ul_tcp_on_keepalive_request);
	}
}

void
ul_tcp_probe_groups(struct tcp_peer *peer)
{
	UL_LIST_FOREACH(node, &peer->groups) {
		struct tcp_conn_group *group = UL_CONTAINER(node, struct tcp_conn_group, link);

		if (!group->shared.closing)
			probe_group(group);
	}
}

void
ul_tcp_group_retire(struct tcp_peer *peer)
{
	peer->group = NULL;
	peer->completes_group = !ul_list_empty(&peer->dials);
	memset(peer->retries, 0, sizeof(peer->retries));
	ul_timer_stop(&peer->retry);
	ul_tcp_stop_dialling(peer);
}

void
ul_tcp_group_end(struct tcp_conn_group *group, int status)
{
	struct tcp_peer *peer = group->peer;

	if (group->state == UL_TCP_GROUP_ENDED)
		return;
	set_state(group, UL_TCP_GROUP_ENDED);
	group->shared.closing = true;
	group->shared.status = status;
	if (peer->group == group)
		ul_tcp_group_retire(peer);
	UL_CONTROL_COUNT(peer->tcp->ni, conns, -(int64_t)group->established.open);
	ul_peer_ni_disconnected(peer->base, &group->established, status);
	for (unsigned i = 0; i < runtime_of(peer)->core_count; i++)
		if (group->cores[i].shared != NULL)
			ul_tcp_call_core(group->cores[i].ni_core, &group->cores[i].detach_call,
					 ul_tcp_on_group_ended);
}

void
ul_tcp_peer_seen(struct tcp_peer *peer, const struct tcp_handshake *handshake)
{
	UL_LIST_FOREACH(node, &peer->groups) {
		struct tcp_conn_group *group = UL_CONTAINER(node, struct tcp_conn_group, link);

		if (group->address != handshake->address || group->shared.large != handshake->large)
			ul_tcp_group_end(group, -ECONNRESET);
	}
	if (ul_peer_ni_seen(peer->base, handshake->hello.incarnation))
		UL_CONTROL_LOG(peer->tcp->ni, ULNET_LOG_INFO, "%s has restarted",
			       UL_NID_TEXT(peer->base->key));
}

bool
ul_tcp_restarted(struct ul_peer_conn *established)
{
	ul_tcp_group_end(UL_CONTAINER(established, struct tcp_conn_group, established),
			 -ECONNRESET);
	return true;
}

void
ul_tcp_on_core_draining(struct ul_call *call)
{
	struct tcp_conn_group *group =
		group_of(UL_CONTAINER(call, struct tcp_group_core, draining_call));

	if (group->state >= UL_TCP_GROUP_DRAINING)
		return;
	set_state(group, UL_TCP_GROUP_DRAINING);
	if (group == group->peer->group)
		ul_tcp_stop_dialling(group->peer);
	for (unsigned i = 0; i < runtime_of(group->peer)->core_count; i++)
		if (group->cores[i].shared != NULL)
			ul_tcp_call_core(group->cores[i].ni_core, &group->cores[i].drain_call,
					 ul_tcp_on_group_draining);
}

void
ul_tcp_on_core_closed(struct ul_call *call)
{
	struct tcp_group_core *group_core = UL_CONTAINER(call, struct tcp_group_core, closed_call);

	ul_tcp_group_end(group_of(group_core), group_core->closed_idle ? 0 : group_core->status);
	ul_tcp_peer_advance(group_of(group_core)->peer);
}

void
ul_tcp_on_core_detached(struct ul_call *call)
{
	struct tcp_conn_group *group =
		group_of(UL_CONTAINER(call, struct tcp_group_core, detach_call));
	struct tcp_peer *peer = group->peer;

	if (--group->attached_count != 0)
		return;
	UL_LIST_FOREACH(node, &group->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, control.link);

		count_conn(peer, conn, -1);
		ul_free(runtime_of(peer), conn, conn_size(conn->fixed.xfer_count));
	}
	ul_list_remove(&group->link);
	ul_free(runtime_of(peer), group, group_size(runtime_of(peer)));
	ul_tcp_peer_advance(peer);
}
