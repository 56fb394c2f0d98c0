/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sending and parsing the acceptor request and the HELLO, on either side. Nothing behind the HELLO
 * is read, because frames may follow at once and a data core reads those. Thread: the control
 * thread.
 */
#include "link/tcp/control.h"

#define AGAIN_MS 4
#define STALLED_NS (250 * UL_MS) /* a handshake, or this thread, that takes so long has stalled */
#define GRACE_MS 1000
#define PROBE_SECONDS 1U

static const char not_lnet[] = "it does not speak LNet";

/* Go to @state, which is complete when the first @need bytes of wire have been read. */
static void
set_state(struct tcp_handshake *handshake, enum tcp_handshake_state state, uint32_t need)
{
	static const unsigned allowed[UL_TCP_HANDSHAKE_DONE + 1] = {
		[UL_TCP_HANDSHAKE_CONNECT] = UL_STATE(UL_TCP_HANDSHAKE_HELLO_PREAMBLE),
		[UL_TCP_HANDSHAKE_REQUEST_PREAMBLE] = UL_STATE(UL_TCP_HANDSHAKE_REQUEST),
		[UL_TCP_HANDSHAKE_REQUEST] = UL_STATE(UL_TCP_HANDSHAKE_HELLO_PREAMBLE),
		[UL_TCP_HANDSHAKE_HELLO_PREAMBLE] = UL_STATE(UL_TCP_HANDSHAKE_HELLO),
		[UL_TCP_HANDSHAKE_HELLO] = UL_STATE(UL_TCP_HANDSHAKE_ADDRESSES),
		[UL_TCP_HANDSHAKE_ADDRESSES] = UL_STATE(UL_TCP_HANDSHAKE_DONE),
	};

	UL_ASSERT_OWNER(&handshake->tcp->ni->runtime->control);
	UL_SET_STATE(handshake->state, state, allowed);
	handshake->need = need;
}

/*
 * If this thread has not run for a while, the peer's bytes may be waiting, so look once more. A
 * peer that has answered our HELLO uses the socket already, and a reset would lose its messages.
 */
static void
timed_out(struct ul_timer *timer)
{
	struct tcp_handshake *handshake = UL_CONTAINER(timer, struct tcp_handshake, limit);
	uint64_t now = handshake->tcp->ni->runtime->control.now;

	if (handshake->deadline != 0 &&
	    (now >= handshake->deadline + STALLED_NS ||
	     (handshake->peer != NULL && handshake->state != UL_TCP_HANDSHAKE_DONE &&
	      UL_TCP_OS(handshake->tcp->ni, has_input, handshake->fd)))) {
		handshake->deadline = 0;
		ul_timer_start(ul_tcp_timers(handshake->tcp), timer, GRACE_MS);
		return;
	}
	/* A slow peer must fail to answer our HELLO, and not go on to use the closed socket. */
	if (handshake->peer != NULL)
		UL_TCP_OS(handshake->tcp->ni, reset, handshake->fd);
	handshake->ops->failed(handshake, -ETIMEDOUT,
			       handshake->state == UL_TCP_HANDSHAKE_DONE ? "no data core is running"
									 : NULL);
}

/* The peer may have closed the socket while the link was down. Only a probe would bring a reset. */
static void
probe_slow_dial(struct ul_timer *timer)
{
	struct tcp_handshake *handshake = UL_CONTAINER(timer, struct tcp_handshake, slow);
	struct ul_tunables tunables = handshake->tcp->ni->tunables;

	tunables.keepalive_idle = tunables.keepalive_intvl = PROBE_SECONDS;
	UL_TCP_OS(handshake->tcp->ni, set_options, handshake->fd, &tunables);
	handshake->probes = true;
}

static void
report_hello(struct ul_timer *timer)
{
	struct tcp_handshake *handshake = UL_CONTAINER(timer, struct tcp_handshake, again);
	const struct ulnet_net *ni = handshake->tcp->ni;

	ul_timer_stop(&handshake->slow);
	if (handshake->probes)
		UL_TCP_OS(ni, set_options, handshake->fd, &ni->tunables);
	handshake->probes = false;
	if (!handshake->ops->hello_received(handshake))
		ul_timer_start(ul_tcp_timers(handshake->tcp), timer, AGAIN_MS);
}

static bool
watch(struct tcp_handshake *handshake, int op, uint32_t events)
{
	return UL_TCP_OS(handshake->tcp->ni, epoll_ctl, handshake->tcp->epoll_fd, op, handshake->fd,
			 events, handshake) == 0;
}

static ssize_t
receive(struct tcp_handshake *handshake, void *bytes, size_t size)
{
	struct iovec iov = {bytes, size};

	return UL_TCP_OS(handshake->tcp->ni, recv, handshake->fd, &iov, 1);
}

static void
enlist(struct tcp_handshake *handshake, struct tcp_ni *tcp)
{
	bool incoming = handshake->peer == NULL;

	handshake->tcp = tcp;
	tcp->incoming_count += incoming;
	ul_list_append(incoming ? &tcp->incoming : &tcp->outgoing, &handshake->link);
}

static void
delist(struct tcp_handshake *handshake)
{
	handshake->tcp->incoming_count -= handshake->peer == NULL;
	ul_list_remove(&handshake->link);
}

struct tcp_handshake *
ul_tcp_handshake_create(struct tcp_ni *tcp, const struct tcp_handshake_ops *ops, int fd,
			struct tcp_peer *peer, uint32_t limit_ms)
{
	struct tcp_handshake *handshake = ul_alloc(tcp->ni->runtime, sizeof(*handshake), -1);

	if (handshake == NULL) {
		UL_TCP_OS(tcp->ni, close, fd);
		return NULL;
	}
	handshake->peer = peer;
	handshake->began = tcp->ni->runtime->control.now;
	handshake->deadline = handshake->began + limit_ms * UL_MS;
	handshake->ops = ops;
	handshake->fd = fd;
	handshake->state =
		peer != NULL ? UL_TCP_HANDSHAKE_CONNECT : UL_TCP_HANDSHAKE_REQUEST_PREAMBLE;
	handshake->need = UL_TCP_PREAMBLE_SIZE;
	enlist(handshake, tcp);
	ul_timer_init(&handshake->limit, timed_out);
	ul_timer_init(&handshake->again, report_hello);
	ul_timer_init(&handshake->slow, probe_slow_dial);
	if (!watch(handshake, EPOLL_CTL_ADD, peer != NULL ? EPOLLOUT : EPOLLIN)) {
		ul_tcp_handshake_free(handshake);
		return NULL;
	}
	ul_timer_start(ul_tcp_timers(tcp), &handshake->limit, limit_ms);
	if (peer != NULL)
		ul_timer_start(ul_tcp_timers(tcp), &handshake->slow,
			       PROBE_SECONDS * UINT64_C(1000));
	return handshake;
}

bool
ul_tcp_handshake_move(struct tcp_handshake *handshake, struct tcp_ni *to)
{
	watch(handshake, EPOLL_CTL_DEL, 0);
	delist(handshake);
	enlist(handshake, to);
	return watch(handshake, EPOLL_CTL_ADD, EPOLLIN);
}

void
ul_tcp_handshake_free(struct tcp_handshake *handshake)
{
	if (handshake->fd >= 0) {
		uint8_t unread[256];

		/* Closing with unread bytes sends a reset, and the peer might lose our answer. */
		receive(handshake, unread, sizeof(unread));
		watch(handshake, EPOLL_CTL_DEL, 0);
		UL_TCP_OS(handshake->tcp->ni, close, handshake->fd);
	}
	delist(handshake);
	ul_timer_stop(&handshake->limit);
	ul_timer_stop(&handshake->again);
	ul_timer_stop(&handshake->slow);
	ul_free(handshake->tcp->ni->runtime, handshake, sizeof(*handshake));
}

static struct tcp_handshake *
oldest_if_stalled(const struct tcp_ni *tcp, const struct ul_list *list)
{
	struct tcp_handshake *oldest = UL_LIST_FIRST(list, struct tcp_handshake, link);

	return oldest != NULL && tcp->ni->runtime->control.now - oldest->began >= STALLED_NS
		       ? oldest
		       : NULL;
}

bool
ul_tcp_reclaim_descriptor(struct tcp_ni *tcp)
{
	struct tcp_handshake *stalled = oldest_if_stalled(tcp, &tcp->incoming);

	if (stalled == NULL)
		stalled = oldest_if_stalled(tcp, &tcp->outgoing);
	if (stalled != NULL)
		stalled->ops->failed(stalled, -EMFILE,
				     "it is slow to answer, and file descriptors have run out: "
				     "raise `ulimit -n`");
	return stalled != NULL;
}

/* A handshake always fits into a new socket's send buffer, so a short write is a failure. */
static bool
send_all(struct tcp_handshake *handshake, void *wire, size_t size)
{
	struct iovec iov = {wire, size};

	return UL_TCP_OS(handshake->tcp->ni, send, handshake->fd, &iov, 1) == (ssize_t)size;
}

static enum tcp_preamble
request_kind(const struct tcp_handshake *handshake)
{
	if (handshake->from_process)
		return UL_TCP_PREAMBLE_PROCESS;
	return handshake->high_port ? UL_TCP_PREAMBLE_HIGH_PORT : UL_TCP_PREAMBLE_GOOD;
}

bool
ul_tcp_send_hello(struct tcp_handshake *handshake, uint64_t to, uint32_t type)
{
	const struct tcp_hello hello = {
		.from = ul_tcp_own_nid(handshake),
		.to = to,
		.incarnation = handshake->tcp->incarnation,
		.pid = ULNET_PID,
		.type = type,
		.large = handshake->large,
	};
	uint8_t wire[UL_TCP_LARGE_REQUEST_SIZE + UL_TCP_LARGE_HELLO_SIZE];
	uint32_t size = 0;

	if (handshake->peer != NULL)
		size = ul_tcp_request_encode(wire, to, request_kind(handshake));
	size += ul_tcp_hello_encode(wire + size, &hello);
	return send_all(handshake, wire, size);
}

static void
connected(struct tcp_handshake *handshake)
{
	int status = UL_TCP_OS(handshake->tcp->ni, connect_status, handshake->fd);

	if (status != 0)
		handshake->ops->failed(handshake, status, NULL);
	else if (!ul_tcp_send_hello(handshake, handshake->peer->base->key, handshake->type) ||
		 !watch(handshake, EPOLL_CTL_MOD, EPOLLIN))
		handshake->ops->failed(handshake, -ECONNRESET, NULL);
	else
		set_state(handshake, UL_TCP_HANDSHAKE_HELLO_PREAMBLE, UL_TCP_PREAMBLE_SIZE);
}

static const char *
on_request_preamble(struct tcp_handshake *handshake)
{
	enum tcp_preamble preamble = ul_tcp_request_preamble(handshake->wire);
	bool is_own =
		handshake->tcp->ni->tunables.extensions &&
		(preamble == UL_TCP_PREAMBLE_PROCESS || preamble == UL_TCP_PREAMBLE_HIGH_PORT);

	set_state(handshake, UL_TCP_HANDSHAKE_REQUEST, ul_tcp_request_size(handshake->wire));
	handshake->from_process = is_own && preamble == UL_TCP_PREAMBLE_PROCESS;
	if (preamble == UL_TCP_PREAMBLE_GOOD || is_own)
		return NULL;
	if (preamble == UL_TCP_PREAMBLE_GARBAGE)
		return not_lnet;
	send_all(handshake, handshake->wire,
		 ul_tcp_request_encode(handshake->wire, 0, UL_TCP_PREAMBLE_GOOD));
	return "its acceptor request is not of version 1 or 2";
}

static const char *
on_hello_preamble(struct tcp_handshake *handshake)
{
	enum tcp_preamble preamble = ul_tcp_hello_preamble(handshake->wire);

	set_state(handshake, UL_TCP_HANDSHAKE_HELLO, ul_tcp_hello_size(handshake->wire));
	if (preamble != UL_TCP_PREAMBLE_OTHER_VERSION)
		return preamble == UL_TCP_PREAMBLE_GOOD ? NULL : not_lnet;
	if (handshake->peer == NULL)
		ul_tcp_send_hello(handshake, ul_ni_nid_at(handshake->tcp->ni, handshake->address),
				  UL_TCP_REFUSAL);
	return "its HELLO is not of version 3 or 4";
}

/* Parse the part that has arrived whole, and go to the next state. Returns NULL, or the error. */
static const char *
parse_part(struct tcp_handshake *handshake)
{
	uint64_t self = ul_tcp_own_nid(handshake);
	const char *problem;

	switch (handshake->state) {
	case UL_TCP_HANDSHAKE_REQUEST_PREAMBLE:
		return on_request_preamble(handshake);
	case UL_TCP_HANDSHAKE_REQUEST:
		handshake->have = 0;
		set_state(handshake, UL_TCP_HANDSHAKE_HELLO_PREAMBLE, UL_TCP_PREAMBLE_SIZE);
		return NULL;
	case UL_TCP_HANDSHAKE_HELLO_PREAMBLE:
		return on_hello_preamble(handshake);
	case UL_TCP_HANDSHAKE_HELLO:
		problem = ul_tcp_hello_decode(handshake->wire, self, &handshake->hello);
		set_state(handshake, UL_TCP_HANDSHAKE_ADDRESSES,
			  handshake->have + 4 * handshake->hello.addresses);
		if (handshake->peer == NULL)
			handshake->large = handshake->hello.large;
		return problem;
	default:
		set_state(handshake, UL_TCP_HANDSHAKE_DONE, 0);
		return NULL;
	}
}

/* Read the current part. Returns false if it is incomplete, or the handshake has been freed. */
static bool
read_part(struct tcp_handshake *handshake)
{
	ssize_t got;

	if (handshake->have == handshake->need)
		return true;
	got = receive(handshake, handshake->wire + handshake->have,
		      handshake->need - handshake->have);
	if (got > 0) {
		handshake->have += (uint32_t)got;
		return handshake->have == handshake->need;
	}
	if (got != -EAGAIN)
		handshake->ops->failed(handshake, -ECONNRESET, NULL);
	return false;
}

/* Whether the peer has answered a request of ulnet's own as a kernel does. */
static bool
is_request_unknown(const struct tcp_handshake *handshake)
{
	return handshake->peer != NULL && request_kind(handshake) != UL_TCP_PREAMBLE_GOOD &&
	       handshake->state == UL_TCP_HANDSHAKE_HELLO_PREAMBLE &&
	       ul_tcp_request_preamble(handshake->wire) == UL_TCP_PREAMBLE_GOOD;
}

void
ul_tcp_handshake_step(struct tcp_handshake *handshake)
{
	if (handshake->state == UL_TCP_HANDSHAKE_CONNECT) {
		connected(handshake);
		return;
	}
	while (handshake->state != UL_TCP_HANDSHAKE_DONE) {
		bool is_request = handshake->state == UL_TCP_HANDSHAKE_REQUEST;
		const char *problem;

		if (!read_part(handshake))
			return;
		if (is_request && !ul_tcp_select_ni(handshake, ul_tcp_request_nid(handshake->wire)))
			return;
		if (is_request_unknown(handshake)) {
			handshake->ops->failed(handshake, -EPROTONOSUPPORT, NULL);
			return;
		}
		problem = parse_part(handshake);
		if (problem != NULL) {
			UL_CONTROL_COUNT(handshake->tcp->ni, protocol_errors, 1);
			handshake->ops->failed(handshake, -EPROTO, problem);
			return;
		}
	}
	watch(handshake, EPOLL_CTL_DEL, 0);
	report_hello(&handshake->again);
}
