/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Dialling a peer's sockets, one at a time as a kernel does. The answer to the first shows what the
 * peer is. A kernel gets one group, which answers the dials of all cores. A ulnet peer gets
 * conns_per_peer sockets for each core's dial in turn. Thread: the control thread.
 */
#include <stdio.h>

#include "link/tcp/control.h"

#define FIRST_SOURCE_PORT 1023U
#define SOURCE_PORTS 512U
#define DIALS_PER_STEP 16
/* A listener that does not want us hangs up at once. After this long, one side was overloaded. */
#define SLOW_HANG_UP_NS (900 * UL_MS)
/* A caller behind a firewall never answers. This is time enough for one repeated SYN. */
#define DIAL_BACK_MS 1500U
#define SOON_MS 1U
#define FIRST_RETRY_MS 50U
#define LAST_RETRY_MS 1000U
/*
 * How many dials of one socket type may fail: SURPLUS_RETRIES if the group already has a socket of
 * that type, and MAX_RETRIES otherwise.
 */
#define SURPLUS_RETRIES 3
#define MAX_RETRIES 9

static void
retry(struct ul_timer *timer)
{
	ul_tcp_peer_advance(UL_CONTAINER(timer, struct tcp_peer, retry));
}

struct tcp_peer *
ul_tcp_peer_get(struct tcp_ni *tcp, uint64_t nid)
{
	struct ul_peer_ni *base = ul_peer_ni_get(tcp->ni, ul_nid_unpack(nid));
	struct tcp_peer *peer;

	if (base == NULL)
		return NULL;
	peer = UL_LIST_FIRST(&base->conns, struct tcp_peer, base_link);
	if (peer != NULL) {
		ul_peer_ni_put(base);
		return peer;
	}
	peer = ul_alloc(tcp->ni->runtime, sizeof(*peer), -1);
	if (peer == NULL) {
		ul_peer_ni_put(base);
		return NULL;
	}
	peer->base = base;
	peer->tcp = tcp;
	ul_list_init(&peer->groups);
	ul_list_init(&peer->dials);
	ul_list_init(&peer->to_dial_link);
	ul_timer_init(&peer->retry, retry);
	ul_list_append(&base->conns, &peer->base_link);
	ul_list_append(&tcp->peers, &peer->ni_link);
	return peer;
}

static void
free_peer(struct tcp_peer *peer)
{
	ul_timer_stop(&peer->retry);
	ul_list_remove(&peer->base_link);
	ul_list_remove(&peer->ni_link);
	ul_list_remove(&peer->to_dial_link);
	ul_peer_ni_put(peer->base);
	ul_free(peer->tcp->ni->runtime, peer, sizeof(*peer));
}

static struct ul_dial *
first_dial(const struct tcp_peer *peer)
{
	return UL_LIST_FIRST(&peer->dials, struct ul_dial, peer_link);
}

/* With a @group, the dial's core is attached to it. */
static void
answer_dial(struct tcp_peer *peer, struct ul_dial *dial, struct tcp_conn_group *group, int status)
{
	if (dial == first_dial(peer))
		peer->made = 0;
	ul_list_remove(&dial->peer_link);
	dial->channel = NULL;
	if (group != NULL)
		dial->channel =
			&ul_tcp_group_attach(group, ul_tcp_ni_core_of(dial->ni_core))->channel;
	ul_dial_answer(dial, status);
}

void
ul_tcp_answer_dials(struct tcp_peer *peer, int status)
{
	while (first_dial(peer) != NULL)
		answer_dial(peer, first_dial(peer), status == 0 ? peer->group : NULL, status);
}

/*
 * Answer @dial with an open group to a ulnet peer's @peer_core. Returns false if there is none, or
 * only one whose core has yet to take the socket.
 */
static bool
answer_with_open_group(struct tcp_peer *peer, struct ul_dial *dial, uint32_t peer_core)
{
	struct tcp_conn_group *group;

	while ((group = ul_tcp_open_group(peer, dial->ni_core, peer_core)) != NULL) {
		enum tcp_group_use use = UL_TCP_USE_OWN;
		bool own = &group->first_core->base == dial->ni_core;

		if (!own && group->shared.newest == NULL)
			break;
		if (own ||
		    atomic_compare_exchange_strong(&group->shared.use, &use, UL_TCP_USE_LENT) ||
		    use == UL_TCP_USE_LENT) {
			answer_dial(peer, dial, group, 0);
			return true;
		}
	}
	return false;
}

/*
 * No further socket to a ulnet peer can be had. Let the first dial make do with those that it has
 * got, or with another core's. Returns false if there is none.
 */
static bool
make_do(struct tcp_peer *peer)
{
	if (first_dial(peer) == NULL || ul_tcp_open_group(peer, NULL, 0) == NULL)
		return false;
	if (answer_with_open_group(peer, first_dial(peer), 0))
		peer->retries[UL_TCP_CONTROL] = 0;
	else
		ul_timer_start(ul_tcp_timers(peer->tcp), &peer->retry, SOON_MS);
	return true;
}

/* Whether a ulnet peer is connected only because it has dialled us. */
static bool
is_caller(const struct tcp_peer *peer)
{
	return peer->reach != UL_TCP_REACH_DIALLED && ul_tcp_open_group(peer, NULL, 0) != NULL;
}

void
ul_tcp_stop_dialling(struct tcp_peer *peer)
{
	if (peer->dialling != NULL)
		ul_tcp_handshake_free(peer->dialling);
	peer->dialling = NULL;
}

static void
try_later(struct tcp_peer *peer, enum tcp_type type)
{
	uint32_t ms = FIRST_RETRY_MS << peer->retries[type]++;

	ul_timer_start(ul_tcp_timers(peer->tcp), &peer->retry, UL_MIN(ms, LAST_RETRY_MS));
}

static void
dial_failed(struct tcp_peer *peer, enum tcp_type type, int status, const char *why)
{
	bool lacks_resource =
		status == -ENOBUFS || status == -ENOMEM || ul_tcp_is_out_of_descriptors(status);
	bool unreachable = !lacks_resource && is_caller(peer);
	bool served = (peer->made != 0 || lacks_resource || unreachable) && make_do(peer);

	if (unreachable)
		peer->reach = UL_TCP_REACH_CALLER;
	ul_dial_failed(peer->base, status, why, peer->group == NULL && !served);
	if (served)
		return;
	if (peer->group != NULL) {
		try_later(peer, type);
		return;
	}
	memset(peer->retries, 0, sizeof(peer->retries));
	ul_tcp_answer_dials(peer, status);
}

static void
failed(struct tcp_handshake *handshake, int status, const char *why)
{
	struct tcp_peer *peer = handshake->peer;
	enum tcp_type type = handshake->type;
	bool slow = peer->tcp->ni->runtime->control.now - handshake->began >= SLOW_HANG_UP_NS;
	bool cut_short = status == -ETIMEDOUT && handshake->dials_back;

	ul_tcp_stop_dialling(peer);
	if (status == -EPROTONOSUPPORT) {
		peer->needs_host_nid = true;
	} else if (cut_short && !is_caller(peer)) {
		ul_timer_start(ul_tcp_timers(peer->tcp), &peer->retry, SOON_MS);
	} else if (status == -ECONNRESET && slow && peer->retries[type] + 1 < MAX_RETRIES) {
		try_later(peer, type);
	} else if (status == -ECONNRESET) {
		dial_failed(
			peer, type, -ECONNREFUSED,
			"it hung up on us: check its log, its NID and net number, what it allows, "
			"whether it wants a privileged port, and whether our address is translated "
			"(accept_nat)");
	} else {
		dial_failed(peer, type, status, why);
	}
	ul_tcp_peer_advance(peer);
}

static const char *
check_answer(const struct tcp_handshake *handshake)
{
	const struct tcp_hello *hello = &handshake->hello;

	if (hello->from != handshake->peer->base->key || hello->pid != ULNET_PID)
		return "its answer names another NID or PID";
	if (hello->large != handshake->large)
		return "it answers in another version; IPv6 needs Lustre 2.16 or later";
	if (handshake->from_process && !ul_tcp_is_extended(handshake))
		return "it takes a process NID, but has another version of ulnet's extensions";
	if (hello->type != UL_TCP_REFUSAL && hello->type != ul_tcp_mirror(handshake->type))
		return "its answer names another connection type";
	return NULL;
}

static void
refused(struct tcp_peer *peer, enum tcp_type type)
{
	UL_CONTROL_COUNT(peer->tcp->ni, rejects_received, 1);
	if (peer->retries[type] + 1 >= SURPLUS_RETRIES && make_do(peer))
		return;
	if (peer->group == NULL && peer->retries[type] + 1 >= MAX_RETRIES)
		dial_failed(peer, type, -ECONNREFUSED, "it keeps asking for another attempt");
	else
		try_later(peer, type);
}

static void
got_socket(struct tcp_peer *peer, bool extended)
{
	peer->completes_group = !extended;
	if (!extended)
		return;
	peer->reach = UL_TCP_REACH_DIALLED;
	peer->retries[UL_TCP_CONTROL] = 0;
	if (first_dial(peer) != NULL && ++peer->made >= peer->tcp->ni->tunables.conns_per_peer)
		answer_dial(peer, first_dial(peer), NULL, 0);
}

static bool
hello_received(struct tcp_handshake *handshake)
{
	struct tcp_peer *peer = handshake->peer;
	const char *problem = check_answer(handshake);
	struct tcp_ni_core *ni_core;

	if (problem != NULL) {
		UL_CONTROL_COUNT(peer->tcp->ni, protocol_errors, 1);
		failed(handshake, -EPROTO, problem);
		return true;
	}
	/* Ending an old group frees peer->dialling, so hide the handshake during the call. */
	peer->dialling = NULL;
	ul_tcp_peer_seen(peer, handshake);
	peer->dialling = handshake;
	ni_core = ul_tcp_choose_core(peer, handshake, handshake->type);
	if (handshake->hello.type == UL_TCP_REFUSAL)
		refused(peer, handshake->type);
	else if (ni_core == NULL)
		return false;
	else if (ul_tcp_hand_over(peer, handshake, handshake->type, ni_core))
		got_socket(peer, ul_tcp_is_extended(handshake));
	else
		dial_failed(peer, handshake->type, -ENOMEM, "memory is short here");
	ul_tcp_stop_dialling(peer);
	ul_tcp_peer_advance(peer);
	return true;
}

static const char *
explain(int status)
{
	if (ul_tcp_is_out_of_descriptors(status))
		return "out of file descriptors: raise `ulimit -n`";
	if (status == -EINVAL)
		return "our address cannot reach it: use a NID on its network (--nid)";
	return status == -EACCES ? "a port below 1024 needs CAP_NET_BIND_SERVICE" : NULL;
}

static bool
is_port_taken(int rc)
{
	return rc == -EADDRINUSE || rc == -EADDRNOTAVAIL;
}

static bool
is_known_kernel(const struct tcp_peer *peer)
{
	return !peer->tcp->ni->tunables.extensions || peer->needs_host_nid || peer->group != NULL;
}

/* A HELLO over IPv6 from any other port halts a kernel that has accept=all. */
static bool
needs_privileged_port(const struct tcp_peer *peer)
{
	return ul_nid_is_large(peer->base->key) && is_known_kernel(peer);
}

/*
 * A process NID needs no privileged port, but takes one if it can: a kernel answers no other. Sets
 * *@privileged to whether the socket has one.
 */
static int
connect_to(const struct tcp_peer *peer, bool from_process, bool *privileged)
{
	struct tcp_ni *tcp = peer->tcp;
	const struct ulnet_net *ni = tcp->ni;
	struct ul_endpoint from = {(uint32_t)ni->nid, 0};
	struct ul_endpoint to = {(uint32_t)peer->base->key, ni->tunables.service};
	int fd = -EADDRINUSE;

	if (needs_privileged_port(peer) && !ni->tunables.use_privileged_port)
		return -EACCES;
	*privileged = ni->tunables.use_privileged_port &&
		      (to.port < UL_PRIVILEGED_PORTS || needs_privileged_port(peer));
	if (*privileged) {
		for (unsigned i = 0; i < SOURCE_PORTS && is_port_taken(fd); i++) {
			from.port = FIRST_SOURCE_PORT - tcp->source_ports_tried++ % SOURCE_PORTS;
			fd = UL_TCP_OS(ni, connect, from, to, &ni->tunables);
		}
		if (!from_process || !(is_port_taken(fd) || fd == -EACCES))
			return fd;
		from.port = 0;
		*privileged = false;
	}
	return UL_TCP_OS(ni, connect, from, to, &ni->tunables);
}

static bool
dials_as_process(const struct tcp_peer *peer)
{
	return peer->tcp->ni->dial_only && !is_known_kernel(peer);
}

/* A kernel knows us by the host's NID, and may dial that. Returns false if the dial has failed. */
static bool
own_host_nid(struct tcp_peer *peer, enum tcp_type type)
{
	char why[UL_ERROR_SIZE + 128];

	if (peer->tcp->listen_fd >= 0)
		return true;
	if (ul_tcp_claim_host(peer->tcp) == 0) {
		ul_tcp_listen(peer->tcp);
		return true;
	}
	snprintf(why, sizeof(why),
		 "a kernel peer (or ulnet 0.1, or extensions=0) talks only to the owner of the "
		 "host's NID, and %s",
		 ulnet_last_error());
	dial_failed(peer, type, -ECONNREFUSED, why);
	return false;
}

static void
start_dialling(struct tcp_peer *peer, enum tcp_type type)
{
	static const struct tcp_handshake_ops ops = {hello_received, failed};
	const struct ulnet_net *ni = peer->tcp->ni;
	uint32_t address = (uint32_t)peer->base->key;
	uint32_t limit_ms = ul_dial_limit_ms(&ni->tunables);
	bool from_process = dials_as_process(peer), dials_back = is_caller(peer), privileged;
	int fd;

	if (!ul_nid_same_family(ni->nid, peer->base->key)) {
		dial_failed(
			peer, type, -EHOSTUNREACH,
			"one of us has IPv4 and the other IPv6: give each family a net of its own");
		return;
	}
	if (!from_process && !own_host_nid(peer, type))
		return;
	if (!ul_tcp_has_room(peer, address)) {
		dial_failed(peer, type, -ENOBUFS, "raise max_conns or max_conns_per_peer");
		return;
	}
	UL_CONTROL_COUNT(peer->tcp->ni, dials, 1);
	fd = connect_to(peer, from_process, &privileged);
	if (ul_tcp_is_out_of_descriptors(fd) && ul_tcp_reclaim_descriptor(peer->tcp))
		fd = connect_to(peer, from_process, &privileged);
	if (fd == -EACCES && needs_privileged_port(peer)) {
		dial_failed(peer, type, fd,
			    "over IPv6 a kernel peer (or extensions=0) must be dialled from a "
			    "privileged port, which needs CAP_NET_BIND_SERVICE and "
			    "use_privileged_port=1");
		return;
	}
	if (fd < 0) {
		dial_failed(peer, type, fd == -EINVAL ? -EHOSTUNREACH : fd, explain(fd));
		return;
	}
	peer->dialling = ul_tcp_handshake_create(
		peer->tcp, &ops, fd, peer, dials_back ? UL_MIN(limit_ms, DIAL_BACK_MS) : limit_ms);
	if (peer->dialling == NULL) {
		dial_failed(peer, type, -ENOMEM, "memory is short here");
		return;
	}
	peer->dialling->from_process = from_process;
	peer->dialling->high_port = ul_nid_is_large(peer->base->key) && !privileged;
	peer->dialling->large = ul_nid_is_large(peer->base->key) ||
				(peer->group != NULL && peer->group->shared.large);
	peer->dialling->dials_back = dials_back;
	peer->dialling->type = type;
	peer->dialling->address = address;
}

/* The socket type that the group has fewest of, or UL_TCP_ANY if there is none left to dial. */
static enum tcp_type
missing_type(const struct tcp_peer *peer)
{
	const uint32_t *counts = peer->group->counts;
	enum tcp_type best = UL_TCP_ANY;

	for (enum tcp_type type = UL_TCP_CONTROL; type < UL_TCP_TYPES; type++) {
		uint32_t wanted =
			type == UL_TCP_CONTROL ? 1 : peer->tcp->ni->tunables.conns_per_peer;

		if (counts[type] < wanted &&
		    peer->retries[type] < (counts[type] != 0 ? SURPLUS_RETRIES : MAX_RETRIES) &&
		    (best == UL_TCP_ANY || counts[type] < counts[best]))
			best = type;
	}
	return best;
}

static void
complete_group(struct tcp_peer *peer)
{
	if (peer->completes_group && !peer->group->shared.closing &&
	    missing_type(peer) != UL_TCP_ANY && ul_tcp_has_room(peer, (uint32_t)peer->base->key))
		start_dialling(peer, missing_type(peer));
}

/* The address in the NID of a peer behind NAT leads nowhere, or to another host. */
static bool
is_known_unreachable(const struct tcp_peer *peer)
{
	const struct tcp_conn_group *group = ul_tcp_open_group(peer, NULL, 0);

	return peer->reach == UL_TCP_REACH_CALLER ||
	       (group != NULL && !ul_tcp_nid_has_address(peer->base->key, group->address));
}

/* Begin a socket for the first dial, or answer that dial at least. */
static void
serve_first_dial(struct tcp_peer *peer)
{
	int status;

	/* A detached core has no request left, and would close the socket at once. */
	if (first_dial(peer)->ni_core->core->state == UL_CORE_DETACHED) {
		answer_dial(peer, first_dial(peer), NULL, 0);
		return;
	}
	/* A process NID cannot be dialled. */
	if (ul_nid_process(peer->base->key) != 0) {
		if (!make_do(peer))
			ul_tcp_answer_dials(peer, -EHOSTDOWN);
		return;
	}
	if (is_known_unreachable(peer) && make_do(peer))
		return;
	status = ul_dial_obstacle(peer->base);
	if (status != 0)
		ul_tcp_answer_dials(peer, status);
	else
		start_dialling(peer, UL_TCP_CONTROL);
}

static bool
may_dial(const struct tcp_peer *peer)
{
	return peer->dialling == NULL && !ul_timer_running(&peer->retry);
}

/* While a kernel's group is closing, dials wait for its end and then start a new group. */
void
ul_tcp_peer_advance(struct tcp_peer *peer)
{
	if (peer->group != NULL && peer->group->state == UL_TCP_GROUP_OPEN &&
	    !peer->group->shared.closing)
		ul_tcp_answer_dials(peer, 0);
	if (peer->group != NULL && may_dial(peer))
		complete_group(peer);
	while (peer->group == NULL && may_dial(peer) && first_dial(peer) != NULL)
		serve_first_dial(peer);
	if (peer->dialling == NULL && ul_list_empty(&peer->dials) && ul_list_empty(&peer->groups))
		free_peer(peer);
}

/*
 * An answer goes on the socket that its request came by, even if that is another core's. If that
 * socket has gone, one that this core has already will do. Otherwise the dial waits its turn.
 */
static void
answer_for_peer_core(struct tcp_peer *peer, struct ul_dial *dial)
{
	struct tcp_conn_group *group;

	if (answer_with_open_group(peer, dial, dial->peer_core))
		return;
	group = ul_tcp_open_group(peer, dial->ni_core, 0);
	if (group != NULL && &group->first_core->base == dial->ni_core)
		answer_dial(peer, dial, group, 0);
}

void
ul_tcp_dial(struct ul_dial *dial, struct ul_peer_ni *base)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(base->ni);
	struct tcp_peer *peer = tcp->stopping ? NULL : ul_tcp_peer_get(tcp, base->key);

	if (peer == NULL) {
		ul_dial_answer(dial, tcp->stopping ? ul_ni_stop_status(tcp->ni) : -ENOMEM);
		return;
	}
	/* We dial the bulk sockets even if the peer's dial wins: a kernel may not dial them. */
	peer->completes_group |= peer->group == NULL;
	ul_list_append(&peer->dials, &dial->peer_link);
	if (dial->peer_core != 0)
		answer_for_peer_core(peer, dial);
	ul_list_move(&tcp->to_dial, &peer->to_dial_link);
}

/*
 * Thousands of dials take a good part of a second to begin. So that a later dial does not wait for
 * them, the newest and the oldest take turns, and few begin while more are on their way here.
 */
unsigned
ul_tcp_begin_dials(struct tcp_ni *tcp)
{
	unsigned most = ul_exec_has_calls(&tcp->ni->runtime->control) ? 2 : DIALS_PER_STEP,
		 count = 0;

	for (; count < most && !ul_list_empty(&tcp->to_dial); count++) {
		struct ul_list *node = count % 2 == 0 ? tcp->to_dial.next : tcp->to_dial.prev;

		ul_list_remove(node);
		ul_tcp_peer_advance(UL_CONTAINER(node, struct tcp_peer, to_dial_link));
	}
	return count;
}
