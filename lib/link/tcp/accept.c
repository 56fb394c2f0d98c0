/* SPDX-License-Identifier: BSD-3-Clause */
/* Deciding about callers. Thread: the control lane. */
#include <stdio.h>

#include "link/allow.h"
#include "link/tcp/control.h"

/* Unfinished handshakes. At a limit the oldest goes, so that stalled ones keep nobody out. */
#define MAX_CALLERS 256
#define MAX_CALLERS_PER_ADDRESS 64
#define LISTEN_PAUSE_MS 100
/* A dial of ours that has turned this many callers away is taken to be stuck. */
#define MAX_RACES_WON 2

static void
drop(struct tcp_shake *shake)
{
	shake->tcp->caller_count--;
	ul_tcp_shake_free(shake);
}

static void
failed(struct tcp_shake *shake, int status, const char *why)
{
	if (status == -ETIMEDOUT) {
		UL_CONTROL_COUNT(shake->tcp->ni, conn_timeouts, 1);
		why = why != NULL ? why : "it did not finish its HELLO within accept_timeout";
	}
	if (why != NULL)
		ul_admit_refused(shake->tcp->ni, shake->address, ULNET_LOG_WARNING, why);
	drop(shake);
}

/* It may try again. */
static void
refuse(struct tcp_shake *shake, enum ulnet_log_level level, const char *why)
{
	ul_admit_refused(shake->tcp->ni, shake->address, level, why);
	ul_tcp_shake_greet(shake, shake->hello.from, UL_TCP_REFUSAL);
}

static const char *
check_hello(const struct tcp_shake *shake)
{
	const struct tcp_hello *hello = &shake->hello;
	const char *problem = ul_admit_nids(shake->tcp->ni, hello->from, hello->to);

	if (problem == NULL && hello->type == UL_TCP_REFUSAL)
		return "it opens with a refusal";
	return problem;
}

/* Whoever is believed to be a NID gets the messages for that NID. */
static bool
may_use_nid(struct tcp_shake *shake)
{
	const struct ulnet_net *ni = shake->tcp->ni;
	uint64_t nid = shake->hello.from;
	char why[160];

	if (ul_tcp_is_at_home(nid, shake->address) ||
	    (ni->tunables.accept_nat && ul_allow_admits(ni->allow, nid)))
		return true;
	snprintf(why, sizeof(why), "it claims to be %s, which is not %s", UL_NID_TEXT(nid),
		 ni->tunables.accept_nat
			 ? "on the allow list"
			 : "its address; for callers behind address translation set accept_nat=1");
	ul_admit_refused(shake->tcp->ni, shake->address, ULNET_LOG_WARNING, why);
	return false;
}

/* Of two control connections that cross, the one from the higher NID survives. */
static bool
loses_race(struct tcp_peer *peer, enum tcp_type type)
{
	struct tcp_shake *ours = peer->dialling;

	if (ours == NULL || ours->type != UL_TCP_CONTROL || type != UL_TCP_CONTROL ||
	    peer->base->key > peer->tcp->ni->nid)
		return false;
	if (ours->races_won++ < MAX_RACES_WON)
		return true;
	ul_tcp_stop_dialling(peer);
	return false;
}

/* NULL, or the ordinary reason why it has to try again. */
static const char *
find_obstacle(struct tcp_shake *shake, struct tcp_peer *peer, enum tcp_type type)
{
	if (peer->set != NULL && peer->set->closing)
		ul_tcp_set_retire(peer);
	if (peer->set != NULL && peer->set->address != shake->address) {
		if (!ul_tcp_is_at_home(peer->base->key, shake->address))
			return "its NID is connected from another address";
		ul_tcp_set_end(peer->set, -ECONNRESET);
	}
	ul_tcp_peer_seen(peer, shake->hello.incarnation);
	if (peer->set != NULL &&
	    peer->set->counts[type] >= (type == UL_TCP_CONTROL ? 1 : UL_TCP_MAX_OF_TYPE)) {
		/* The caller may have closed its set while we could not be reached. */
		ul_tcp_set_probe(peer->set);
		return "it has enough of that type";
	}
	return loses_race(peer, type) ? "it crossed our own" : NULL;
}

static bool
consider(struct tcp_shake *shake, struct tcp_peer *peer)
{
	uint32_t named = ul_tcp_mirror(shake->hello.type);
	enum tcp_type type = named == UL_TCP_ANY ? UL_TCP_CONTROL : (enum tcp_type)named;
	const char *obstacle = find_obstacle(shake, peer, type);
	struct tcp_ni_core *ni_core = ul_tcp_place(peer, type);

	if (obstacle != NULL)
		refuse(shake, ULNET_LOG_INFO, obstacle);
	else if (!ul_tcp_has_room(peer, shake->address))
		refuse(shake, ULNET_LOG_WARNING, "raise max_conns or max_conns_per_peer");
	else if (ni_core == NULL)
		return false;
	else if (ul_tcp_shake_greet(shake, shake->hello.from, named))
		UL_CONTROL_COUNT(shake->tcp->ni, accepts,
				 ul_tcp_hand_over(peer, shake, type, ni_core));
	return true;
}

static bool
greeted(struct tcp_shake *shake)
{
	const char *problem = check_hello(shake);
	struct tcp_peer *peer;
	bool decided;

	if (problem != NULL) {
		UL_CONTROL_COUNT(shake->tcp->ni, protocol_errors, 1);
		failed(shake, -EPROTO, problem);
		return true;
	}
	if (!may_use_nid(shake)) {
		drop(shake);
		return true;
	}
	peer = ul_tcp_peer_get(shake->tcp, shake->hello.from);
	if (peer == NULL) {
		failed(shake, -ENOMEM, "memory is short");
		return true;
	}
	decided = consider(shake, peer);
	if (decided)
		drop(shake);
	ul_tcp_peer_advance(peer);
	return decided;
}

static void
make_way(struct tcp_ni *tcp, uint32_t address)
{
	struct tcp_shake *oldest = NULL;
	uint32_t same = 0;

	UL_LIST_FOREACH(node, &tcp->callers) {
		struct tcp_shake *shake = UL_CONTAINER(node, struct tcp_shake, link);

		if (shake->address == address && same++ == 0)
			oldest = shake;
	}
	if (same < MAX_CALLERS_PER_ADDRESS)
		oldest = tcp->caller_count < MAX_CALLERS
				 ? NULL
				 : UL_CONTAINER(tcp->callers.next, struct tcp_shake, link);
	if (oldest != NULL)
		failed(oldest, -ENOBUFS, "too many handshakes are unfinished");
}

/* NULL, or why the caller is refused. */
static const char *
give_to_ni(struct tcp_shake *shake, struct tcp_ni *to)
{
	struct tcp_ni *from = shake->tcp;

	if (to != from) {
		make_way(to, shake->address);
		ul_list_move(&to->callers, &shake->link);
		from->caller_count--;
		to->caller_count++;
		if (!ul_tcp_shake_move(shake, to))
			return "memory is short";
	}
	/* It has inherited the options of the net that made the listener. */
	UL_TCP_OS(to->ni, set_options, shake->fd, &to->ni->tunables);
	return ul_admit_address(to->ni, shake->address, shake->port);
}

bool
ul_tcp_direct_caller(struct tcp_shake *shake, uint64_t nid)
{
	struct tcp_ni *from = shake->tcp, *to = from;
	const char *problem;

	for (unsigned at = 0; to->ni->nid != nid && (to = ul_tcp_next_sharer(from, &at)) != NULL;)
		;
	UL_CONTROL_COUNT(from->ni, protocol_errors, to == NULL);
	problem = to != NULL ? give_to_ni(shake, to) : "it asks for another NID";
	if (problem != NULL)
		failed(shake, -ECONNREFUSED, problem);
	return problem == NULL;
}

void
ul_tcp_answer_caller(struct tcp_ni *tcp, int fd, uint32_t address, uint32_t port)
{
	static const struct tcp_shake_ops ops = {greeted, failed};
	const struct ulnet_net *ni = tcp->ni;
	const char *problem = ul_admit_address(ni, address, port);
	const struct tcp_ni *sharer;
	struct tcp_shake *shake;

	/* It has yet to say which net it wants. */
	for (unsigned at = 0; problem != NULL && (sharer = ul_tcp_next_sharer(tcp, &at)) != NULL;)
		problem = ul_admit_address(sharer->ni, address, port);
	if (problem != NULL) {
		ul_admit_refused(tcp->ni, address, ULNET_LOG_WARNING, problem);
		UL_TCP_OS(ni, close, fd);
		return;
	}
	make_way(tcp, address);
	shake = ul_tcp_shake_create(tcp, &ops, fd, UL_TCP_SHAKE_LEAD, ni->tunables.accept_timeout);
	if (shake == NULL)
		return;
	shake->address = address;
	shake->port = port;
	ul_list_append(&tcp->callers, &shake->link);
	tcp->caller_count++;
	ul_tcp_shake_step(shake);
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
		ul_tcp_answer_caller(tcp, fd, from.address, from.port);
	else if (fd == -EMFILE || fd == -ENFILE || fd == -ENOBUFS || fd == -ENOMEM)
		pause_listening(tcp, -fd);
}

void
ul_tcp_drop_callers(struct tcp_ni *tcp)
{
	UL_LIST_FOREACH(node, &tcp->callers)
		drop(UL_CONTAINER(node, struct tcp_shake, link));
}
