/* SPDX-License-Identifier: BSD-3-Clause */
/* Accepting or refusing incoming connections. Thread: the control thread. */
#include <stdio.h>

#include "link/allow.h"
#include "link/tcp/control.h"

/*
 * Beyond this many unfinished handshakes, those that have taken CROWDED_NS are dropped, so that
 * stalled callers keep nobody out. A crowd of callers that are merely busy stays, up to max_conns.
 */
#define MANY_INCOMING 256
#define CROWDED_NS (1000 * UL_MS)
#define LISTEN_PAUSE_MS 100
/* Our own dial is taken to be stuck once it has won this many connection races. */
#define MAX_RACES_WON 2

static void
failed(struct tcp_handshake *handshake, int status, const char *why)
{
	if (status == -ETIMEDOUT) {
		UL_CONTROL_COUNT(handshake->tcp->ni, conn_timeouts, 1);
		why = why != NULL ? why : "it did not finish its HELLO within accept_timeout";
	}
	if (why != NULL)
		ul_admit_refused(handshake->tcp->ni, handshake->address, ULNET_LOG_WARNING, why);
	ul_tcp_handshake_free(handshake);
}

/* Answer with a HELLO that tells the peer to try again. */
static void
refuse(struct tcp_handshake *handshake, enum ulnet_log_level level, const char *why)
{
	ul_admit_refused(handshake->tcp->ni, handshake->address, level, why);
	ul_tcp_send_hello(handshake, handshake->hello.from, UL_TCP_REFUSAL);
}

/*
 * The HELLO's sender will get the messages for the NID that it claims. Check that claim. Returns
 * false, having freed @handshake, if the claim is refused.
 */
static bool
admit_nid(struct tcp_handshake *handshake)
{
	const struct ulnet_net *ni = handshake->tcp->ni;
	uint64_t nid = handshake->hello.from;
	char why[160];

	if (ul_tcp_nid_has_address(nid, handshake->address) ||
	    (ni->tunables.accept_nat && ul_allow_admits(ni->allow, ul_nid_host(nid))))
		return true;
	snprintf(why, sizeof(why), "it claims to be %s, which is not %s", UL_NID_TEXT(nid),
		 ni->tunables.accept_nat
			 ? "on the allow list"
			 : "its address; for callers behind address translation set accept_nat=1");
	failed(handshake, -ECONNREFUSED, why);
	return false;
}

/* Of two control connections that cross, the one from the higher NID survives. */
static bool
loses_race(struct tcp_peer *peer, enum tcp_type type)
{
	struct tcp_handshake *ours = peer->dialling;

	if (ours == NULL || ours->type != UL_TCP_CONTROL || type != UL_TCP_CONTROL ||
	    ul_nid_compare(peer->base->key, ul_nid_host(peer->tcp->ni->nid)) > 0)
		return false;
	if (ours->races_won++ < MAX_RACES_WON)
		return true;
	ul_tcp_stop_dialling(peer);
	return false;
}

static bool
is_connected_from_elsewhere(const struct tcp_peer *peer, uint32_t address)
{
	const struct tcp_conn_group *group =
		peer->group != NULL ? peer->group : ul_tcp_open_group(peer, NULL, 0);

	return group != NULL && group->address != address;
}

/*
 * A process that restarts takes a new number, so this is another process, such as one in a second
 * container with the same address.
 */
static bool
is_number_taken(const struct tcp_peer *peer, const struct tcp_handshake *handshake)
{
	const struct tcp_conn_group *group = ul_tcp_open_group(peer, NULL, 0);

	return handshake->from_process && group != NULL && group->address == handshake->address &&
	       group->established.incarnation != handshake->hello.incarnation;
}

/* Returns NULL, or why the peer must try again. These reasons are part of normal operation. */
static const char *
reason_to_retry(struct tcp_handshake *handshake, struct tcp_peer *peer, enum tcp_type type)
{
	if (peer->group != NULL && peer->group->shared.closing)
		ul_tcp_group_retire(peer);
	if (is_connected_from_elsewhere(peer, handshake->address) &&
	    !ul_tcp_nid_has_address(peer->base->key, handshake->address))
		return "its NID is connected from another address";
	if (is_number_taken(peer, handshake)) {
		ul_tcp_probe_groups(peer);
		return "another process at its address has its process number";
	}
	ul_tcp_peer_seen(peer, handshake);
	/* The peer may be dialling because it closed its end of a group while we were cut off. */
	if (ul_tcp_is_extended(handshake)) {
		ul_tcp_probe_groups(peer);
		return NULL;
	}
	/*
	 * A kernel sends no message on this type, so while it has no other, its messages wait.
	 * Before Lustre 2.17.54 it halts if its last socket of version 4 closes then.
	 */
	if (handshake->large && peer->group == NULL && type == UL_TCP_BULK_OUT)
		return "it has no control connection yet";
	if (peer->group != NULL &&
	    peer->group->counts[type] >= (type == UL_TCP_CONTROL ? 1 : UL_TCP_MAX_OF_TYPE)) {
		ul_tcp_probe_groups(peer);
		return "it has enough of that type";
	}
	return loses_race(peer, type) ? "it crossed our own" : NULL;
}

static bool
accept_or_refuse(struct tcp_handshake *handshake, struct tcp_peer *peer)
{
	uint32_t named = ul_tcp_mirror(handshake->hello.type);
	enum tcp_type type = named == UL_TCP_ANY ? UL_TCP_CONTROL : (enum tcp_type)named;
	const char *obstacle = reason_to_retry(handshake, peer, type);
	struct tcp_ni_core *ni_core = ul_tcp_choose_core(peer, handshake, type);

	if (obstacle != NULL)
		refuse(handshake, ULNET_LOG_INFO, obstacle);
	else if (!ul_tcp_has_room(peer, handshake->address))
		refuse(handshake, ULNET_LOG_WARNING, "raise max_conns or max_conns_per_peer");
	else if (ni_core == NULL)
		return false;
	else if (ul_tcp_send_hello(handshake, handshake->hello.from, named))
		UL_CONTROL_COUNT(handshake->tcp->ni, accepts,
				 ul_tcp_hand_over(peer, handshake, type, ni_core));
	return true;
}

static bool
has_fitting_nid(const struct tcp_handshake *handshake)
{
	if (ul_nid_process(handshake->hello.from) == 0)
		return !handshake->from_process;
	return handshake->from_process && ul_tcp_is_extended(handshake);
}

static bool
hello_received(struct tcp_handshake *handshake)
{
	const struct tcp_hello *hello = &handshake->hello;
	const char *problem = ul_admit_nids(handshake->tcp->ni, hello->from, hello->to);
	struct tcp_peer *peer;
	bool decided;

	if (problem == NULL && !has_fitting_nid(handshake))
		problem = "its NID is not of the kind that its request announced";
	if (problem == NULL && hello->type == UL_TCP_REFUSAL)
		problem = "it opens with a refusal";
	if (problem != NULL) {
		UL_CONTROL_COUNT(handshake->tcp->ni, protocol_errors, 1);
		failed(handshake, -EPROTO, problem);
		return true;
	}
	if (!admit_nid(handshake))
		return true;
	peer = ul_tcp_peer_get(handshake->tcp, hello->from);
	if (peer == NULL) {
		failed(handshake, -ENOMEM, "memory is short");
		return true;
	}
	decided = accept_or_refuse(handshake, peer);
	if (decided)
		ul_tcp_handshake_free(handshake);
	ul_tcp_peer_advance(peer);
	return decided;
}

/* A dropped caller is told to try again, in case it has only been slow. */
static void
limit_incoming(struct tcp_ni *tcp)
{
	const struct ulnet_net *ni = tcp->ni;

	while (tcp->incoming_count >= MANY_INCOMING) {
		struct tcp_handshake *oldest =
			UL_CONTAINER(tcp->incoming.next, struct tcp_handshake, link);

		if (ni->runtime->control.now - oldest->began < CROWDED_NS &&
		    tcp->incoming_count < ni->tunables.max_conns)
			return;
		ul_tcp_send_hello(oldest, ul_ni_nid_at(ni, oldest->address), UL_TCP_REFUSAL);
		failed(oldest, -ENOBUFS, "too many handshakes are unfinished");
	}
}

/* Returns NULL, or why the NI @to refuses the connection. */
static const char *
give_to_ni(struct tcp_handshake *handshake, struct tcp_ni *to)
{
	if (to != handshake->tcp) {
		limit_incoming(to);
		if (!ul_tcp_handshake_move(handshake, to))
			return "memory is short";
	}
	/* The socket has inherited the options of the NI that made the listener. */
	UL_TCP_OS(to->ni, set_options, handshake->fd, &to->ni->tunables);
	return (handshake->from_process ? ul_admit_process : ul_admit_address)(
		to->ni, handshake->address, handshake->port);
}

bool
ul_tcp_select_ni(struct tcp_handshake *handshake, uint64_t nid)
{
	struct tcp_ni *from = handshake->tcp, *to = from;
	const char *problem;

	for (unsigned at = 0;
	     ul_nid_host(to->ni->nid) != nid && (to = ul_tcp_next_on_listener(from, &at)) != NULL;)
		;
	UL_CONTROL_COUNT(from->ni, protocol_errors, to == NULL);
	problem = to != NULL ? give_to_ni(handshake, to) : "it asks for another NID";
	if (problem != NULL)
		failed(handshake, -ECONNREFUSED, problem);
	return problem == NULL;
}

void
ul_tcp_accept_socket(struct tcp_ni *tcp, int fd, uint32_t address, uint32_t port)
{
	static const struct tcp_handshake_ops ops = {hello_received, failed};
	const struct ulnet_net *ni = tcp->ni;
	const char *problem = ul_admit_address(ni, address, 0);
	const struct tcp_ni *other;
	struct tcp_handshake *handshake;

	/* The caller has yet to name an NI and its kind of NID, so only its address can be checked.
	 */
	for (unsigned at = 0;
	     problem != NULL && (other = ul_tcp_next_on_listener(tcp, &at)) != NULL;)
		problem = ul_admit_address(other->ni, address, 0);
	if (problem != NULL) {
		ul_admit_refused(tcp->ni, address, ULNET_LOG_WARNING, problem);
		UL_TCP_OS(ni, close, fd);
		return;
	}
	limit_incoming(tcp);
	handshake = ul_tcp_handshake_create(tcp, &ops, fd, NULL, ni->tunables.accept_timeout);
	if (handshake == NULL)
		return;
	handshake->address = address;
	handshake->port = port;
	handshake->large = ul_inet_is_token(address);
	ul_tcp_handshake_step(handshake);
}

static void
pause_listening(struct tcp_ni *tcp, int error)
{
	UL_CONTROL_LOG(tcp->ni, ULNET_LOG_WARNING,
		       "%s cannot accept a connection (%s): check `ulimit -n`",
		       UL_NID_TEXT(tcp->ni->nid), strerror(error));
	UL_TCP_OS(tcp->ni, epoll_ctl, tcp->epoll_fd, EPOLL_CTL_DEL, tcp->listen_fd, 0, NULL);
	ul_timer_start(ul_tcp_timers(tcp), &tcp->listen_again, LISTEN_PAUSE_MS);
}

void
ul_tcp_listen(struct tcp_ni *tcp)
{
	int rc = UL_TCP_OS(tcp->ni, epoll_ctl, tcp->epoll_fd, EPOLL_CTL_ADD, tcp->listen_fd,
			   EPOLLIN, NULL);

	if (rc != 0)
		pause_listening(tcp, -rc);
}

void
ul_tcp_accept(struct tcp_ni *tcp)
{
	struct ul_endpoint from;
	int fd = UL_TCP_OS(tcp->ni, accept, tcp->listen_fd, &from);

	if (fd >= 0)
		ul_tcp_accept_socket(tcp, fd, from.address, from.port);
	else if (ul_tcp_is_out_of_descriptors(fd) ? !ul_tcp_reclaim_descriptor(tcp)
						  : fd == -ENOBUFS || fd == -ENOMEM)
		pause_listening(tcp, -fd);
}
