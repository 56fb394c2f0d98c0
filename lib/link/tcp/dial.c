/* SPDX-License-Identifier: BSD-3-Clause */
/* Dialling a peer's sockets, one at a time as a kernel does. Thread: the control thread. */
#include "link/tcp/control.h"

#define FIRST_SOURCE_PORT 1023
#define LAST_SOURCE_PORT 512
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
	ul_peer_ni_put(peer->base);
	ul_free(peer->tcp->ni->runtime, peer, sizeof(*peer));
}

void
ul_tcp_answer_dials(struct tcp_peer *peer, int status)
{
	UL_LIST_FOREACH(node, &peer->dials) {
		struct ul_dial *dial = UL_CONTAINER(node, struct ul_dial, peer_link);

		ul_list_remove(node);
		if (status == 0)
			dial->channel =
				&ul_tcp_group_attach(peer->group, ul_tcp_ni_core_of(dial->ni_core))
					 ->channel;
		ul_dial_answer(dial, status);
	}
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
	ul_dial_failed(peer->base, status, why, peer->group == NULL);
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

	if (status == -ECONNRESET) {
		status = -ECONNREFUSED;
		why = "it hung up on us: check its log, its NID and net number, what it allows, "
		      "whether it wants a privileged port, and whether our address is translated "
		      "(accept_nat)";
	}
	ul_tcp_stop_dialling(peer);
	dial_failed(peer, type, status, why);
	ul_tcp_peer_advance(peer);
}

static const char *
check_answer(const struct tcp_handshake *handshake)
{
	const struct tcp_hello *hello = &handshake->hello;

	if (hello->from != handshake->peer->base->key || hello->pid != ULNET_PID)
		return "its answer names another NID or PID";
	if (hello->type != UL_TCP_REFUSAL && hello->type != ul_tcp_mirror(handshake->type))
		return "its answer names another connection type";
	return NULL;
}

static void
refused(struct tcp_peer *peer, enum tcp_type type)
{
	UL_CONTROL_COUNT(peer->tcp->ni, rejects_received, 1);
	if (peer->group == NULL && peer->retries[type] + 1 >= MAX_RETRIES)
		dial_failed(peer, type, -ECONNREFUSED, "it keeps asking for another attempt");
	else
		try_later(peer, type);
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
	ni_core = ul_tcp_choose_core(peer, handshake->type);
	if (handshake->hello.type == UL_TCP_REFUSAL)
		refused(peer, handshake->type);
	else if (ni_core == NULL)
		return false;
	else if (ul_tcp_hand_over(peer, handshake, handshake->type, ni_core))
		peer->completes_group = true;
	else
		dial_failed(peer, handshake->type, -ENOMEM, "memory is short here");
	ul_tcp_stop_dialling(peer);
	ul_tcp_peer_advance(peer);
	return true;
}

static const char *
explain(int status)
{
	if (status == -EMFILE || status == -ENFILE)
		return "out of file descriptors: raise `ulimit -n`";
	if (status == -EINVAL)
		return "our address cannot reach it: use a NID on its network (--nid)";
	return status == -EACCES ? "a port below 1024 needs CAP_NET_BIND_SERVICE" : NULL;
}

static int
connect_to(const struct ulnet_net *ni, uint32_t address)
{
	struct ul_endpoint from = {(uint32_t)ni->nid, 0}, to = {address, ni->tunables.service};
	int fd = -EADDRINUSE;

	if (!ni->tunables.use_privileged_port || to.port >= UL_PRIVILEGED_PORTS)
		return UL_TCP_OS(ni, connect, from, to, &ni->tunables);
	for (from.port = FIRST_SOURCE_PORT;
	     from.port >= LAST_SOURCE_PORT && (fd == -EADDRINUSE || fd == -EADDRNOTAVAIL);
	     from.port--)
		fd = UL_TCP_OS(ni, connect, from, to, &ni->tunables);
	return fd;
}

static void
start_dialling(struct tcp_peer *peer, enum tcp_type type)
{
	static const struct tcp_handshake_ops ops = {hello_received, failed};
	const struct ulnet_net *ni = peer->tcp->ni;
	uint32_t address = (uint32_t)peer->base->key;
	int fd;

	if (!ul_tcp_has_room(peer, address)) {
		dial_failed(peer, type, -ENOBUFS, "raise max_conns or max_conns_per_peer");
		return;
	}
	UL_CONTROL_COUNT(peer->tcp->ni, dials, 1);
	fd = connect_to(ni, address);
	if (fd < 0) {
		dial_failed(peer, type, fd == -EINVAL ? -EHOSTUNREACH : fd, explain(fd));
		return;
	}
	peer->dialling = ul_tcp_handshake_create(peer->tcp, &ops, fd, UL_TCP_HANDSHAKE_CONNECT,
						 ul_dial_limit_ms(&ni->tunables));
	if (peer->dialling == NULL) {
		dial_failed(peer, type, -ENOMEM, "memory is short here");
		return;
	}
	peer->dialling->peer = peer;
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
dial_next(struct tcp_peer *peer)
{
	if (peer->group != NULL) {
		if (peer->completes_group && !peer->group->shared.closing &&
		    missing_type(peer) != UL_TCP_ANY &&
		    ul_tcp_has_room(peer, (uint32_t)peer->base->key))
			start_dialling(peer, missing_type(peer));
	} else if (!ul_list_empty(&peer->dials)) {
		int status;

		ul_tcp_check_up(peer->tcp);
		status = ul_dial_obstacle(peer->base);
		if (status != 0)
			ul_tcp_answer_dials(peer, status);
		else
			start_dialling(peer, UL_TCP_CONTROL);
	}
}

/* While the peer's group is closing, dials wait for its end and then start a new group. */
void
ul_tcp_peer_advance(struct tcp_peer *peer)
{
	if (peer->group != NULL && peer->group->state == UL_TCP_GROUP_OPEN &&
	    !peer->group->shared.closing)
		ul_tcp_answer_dials(peer, 0);
	if (peer->dialling == NULL && !ul_timer_running(&peer->retry))
		dial_next(peer);
	if (peer->dialling == NULL && ul_list_empty(&peer->dials) && ul_list_empty(&peer->groups))
		free_peer(peer);
}

void
ul_tcp_dial(struct ul_dial *dial, struct ul_peer_ni *base)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(base->ni);
	struct tcp_peer *peer = tcp->stopping ? NULL : ul_tcp_peer_get(tcp, base->key);

	if (peer == NULL) {
		ul_dial_answer(dial, tcp->stopping ? -ESHUTDOWN : -ENOMEM);
		return;
	}
	/* We dial the bulk sockets even if the peer's dial wins: a kernel may not dial them. */
	peer->completes_group |= peer->group == NULL;
	ul_list_append(&peer->dials, &dial->peer_link);
	ul_tcp_peer_advance(peer);
}
