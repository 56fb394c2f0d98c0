/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bytes of a handshake, on either side. It reads no further than it must, because frames may
 * follow at once and those are a data core's. Thread: the control lane.
 */
#include "link/tcp/control.h"

#define AGAIN_MS 4

static const char not_lnet[] = "it does not speak LNet";

static void
took_too_long(struct ul_timer *timer)
{
	struct tcp_shake *shake = UL_CONTAINER(timer, struct tcp_shake, limit);

	shake->ops->failed(shake, -ETIMEDOUT,
			   shake->state == UL_TCP_SHAKE_DONE ? "no data core is running" : NULL);
}

static void
offer(struct ul_timer *timer)
{
	struct tcp_shake *shake = UL_CONTAINER(timer, struct tcp_shake, again);

	if (!shake->ops->greeted(shake))
		ul_timer_start(ul_tcp_timers(shake->tcp), timer, AGAIN_MS);
}

static bool
watch(struct tcp_shake *shake, int op, uint32_t events)
{
	return UL_TCP_OS(shake->tcp->ni, epoll_ctl, shake->tcp->epoll_fd, op, shake->fd, events,
			 shake) == 0;
}

static ssize_t
receive(struct tcp_shake *shake, void *bytes, size_t size)
{
	struct iovec iov = {bytes, size};

	return UL_TCP_OS(shake->tcp->ni, recv, shake->fd, &iov, 1);
}

struct tcp_shake *
ul_tcp_shake_create(struct tcp_ni *tcp, const struct tcp_shake_ops *ops, int fd,
		    enum tcp_shake_state state, uint32_t limit_ms)
{
	struct tcp_shake *shake = ul_alloc(tcp->ni->runtime, sizeof(*shake), -1);

	if (shake == NULL) {
		UL_TCP_OS(tcp->ni, close, fd);
		return NULL;
	}
	shake->tcp = tcp;
	shake->ops = ops;
	shake->fd = fd;
	shake->state = state;
	shake->need = UL_TCP_LEAD_SIZE;
	ul_list_init(&shake->link);
	ul_timer_init(&shake->limit, took_too_long);
	ul_timer_init(&shake->again, offer);
	if (!watch(shake, EPOLL_CTL_ADD, state == UL_TCP_SHAKE_CONNECT ? EPOLLOUT : EPOLLIN)) {
		ul_tcp_shake_free(shake);
		return NULL;
	}
	ul_timer_start(ul_tcp_timers(tcp), &shake->limit, limit_ms);
	return shake;
}

bool
ul_tcp_shake_move(struct tcp_shake *shake, struct tcp_ni *to)
{
	watch(shake, EPOLL_CTL_DEL, 0);
	shake->tcp = to;
	return watch(shake, EPOLL_CTL_ADD, EPOLLIN);
}

int
ul_tcp_shake_yield(struct tcp_shake *shake)
{
	int fd = shake->fd;

	shake->fd = -1;
	return fd;
}

void
ul_tcp_shake_free(struct tcp_shake *shake)
{
	if (shake->fd >= 0) {
		uint8_t unread[256];

		/* Closing on unread bytes resets the connection, which may cost it our answer. */
		receive(shake, unread, sizeof(unread));
		watch(shake, EPOLL_CTL_DEL, 0);
		UL_TCP_OS(shake->tcp->ni, close, shake->fd);
	}
	ul_list_remove(&shake->link);
	ul_timer_stop(&shake->limit);
	ul_timer_stop(&shake->again);
	ul_free(shake->tcp->ni->runtime, shake, sizeof(*shake));
}

/* A new socket has room for this much. */
static bool
say(struct tcp_shake *shake, void *wire, size_t size)
{
	struct iovec iov = {wire, size};

	return UL_TCP_OS(shake->tcp->ni, send, shake->fd, &iov, 1) == (ssize_t)size;
}

bool
ul_tcp_shake_greet(struct tcp_shake *shake, uint64_t to, uint32_t type)
{
	uint8_t wire[UL_TCP_REQUEST_SIZE + UL_TCP_HELLO_SIZE];
	size_t skip = shake->peer != NULL ? 0 : UL_TCP_REQUEST_SIZE;

	ul_tcp_request_encode(wire, to);
	ul_tcp_hello_encode(wire + UL_TCP_REQUEST_SIZE,
			    &(struct tcp_hello){
				    .from = shake->tcp->ni->nid,
				    .to = to,
				    .incarnation = shake->tcp->incarnation,
				    .pid = ULNET_PID,
				    .type = type,
			    });
	return say(shake, wire + skip, sizeof(wire) - skip);
}

static void
connected(struct tcp_shake *shake)
{
	int status = UL_TCP_OS(shake->tcp->ni, connect_status, shake->fd);

	if (status != 0)
		shake->ops->failed(shake, status, NULL);
	else if (!ul_tcp_shake_greet(shake, shake->peer->base->key, shake->type) ||
		 !watch(shake, EPOLL_CTL_MOD, EPOLLIN))
		shake->ops->failed(shake, -ECONNRESET, NULL);
	else
		shake->state = UL_TCP_SHAKE_HELLO_LEAD;
}

static const char *
on_request_lead(struct tcp_shake *shake)
{
	enum tcp_lead lead = ul_tcp_request_lead(shake->wire);

	shake->need = UL_TCP_REQUEST_SIZE;
	if (lead != UL_TCP_LEAD_OTHER_VERSION)
		return lead == UL_TCP_LEAD_GOOD ? NULL : not_lnet;
	ul_tcp_request_encode(shake->wire, 0);
	say(shake, shake->wire, UL_TCP_REQUEST_SIZE);
	return "its acceptor request is not of version 1";
}

static const char *
on_hello_lead(struct tcp_shake *shake)
{
	enum tcp_lead lead = ul_tcp_hello_lead(shake->wire);

	shake->need = UL_TCP_HELLO_SIZE;
	if (lead != UL_TCP_LEAD_OTHER_VERSION)
		return lead == UL_TCP_LEAD_GOOD ? NULL : not_lnet;
	if (shake->peer == NULL)
		ul_tcp_shake_greet(shake, ul_ni_nid_at(shake->tcp->ni, shake->address),
				   UL_TCP_REFUSAL);
	return "its HELLO is not of version 3";
}

/* All that the state waited for has come. Returns NULL, or what is wrong with it. */
static const char *
digest(struct tcp_shake *shake)
{
	uint64_t self = shake->tcp->ni->nid;
	const char *problem;

	switch (shake->state++) {
	case UL_TCP_SHAKE_LEAD:
		return on_request_lead(shake);
	case UL_TCP_SHAKE_REQUEST:
		shake->have = 0;
		shake->need = UL_TCP_LEAD_SIZE;
		return NULL;
	case UL_TCP_SHAKE_HELLO_LEAD:
		return on_hello_lead(shake);
	case UL_TCP_SHAKE_HELLO:
		problem = ul_tcp_hello_decode(shake->wire, self, &shake->hello);
		shake->need += 4 * shake->hello.addresses;
		return problem;
	default:
		return NULL;
	}
}

/* Returns false if it has to wait, or has failed and is gone. */
static bool
gather(struct tcp_shake *shake)
{
	ssize_t got;

	if (shake->have == shake->need)
		return true;
	got = receive(shake, shake->wire + shake->have, shake->need - shake->have);
	if (got > 0) {
		shake->have += (uint32_t)got;
		return shake->have == shake->need;
	}
	if (got != -EAGAIN)
		shake->ops->failed(shake, -ECONNRESET, NULL);
	return false;
}

void
ul_tcp_shake_step(struct tcp_shake *shake)
{
	if (shake->state == UL_TCP_SHAKE_CONNECT) {
		connected(shake);
		return;
	}
	while (shake->state != UL_TCP_SHAKE_DONE) {
		bool is_request = shake->state == UL_TCP_SHAKE_REQUEST;
		const char *problem;

		if (!gather(shake))
			return;
		if (is_request && !ul_tcp_direct_caller(shake, ul_tcp_request_nid(shake->wire)))
			return;
		problem = digest(shake);
		if (problem != NULL) {
			UL_CONTROL_COUNT(shake->tcp->ni, protocol_errors, 1);
			shake->ops->failed(shake, -EPROTO, problem);
			return;
		}
	}
	watch(shake, EPOLL_CTL_DEL, 0);
	offer(&shake->again);
}
