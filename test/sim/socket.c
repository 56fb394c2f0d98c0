/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of tcp/sockets.h on a simulated node: descriptors, epoll, and the rules for callers. */
#include <stdio.h>
#include <stdlib.h>

#include "link/tcp/sockets.h"
#include "sim/stream.h"
#include "util/inet6.h"

#define FIRST_EPHEMERAL_PORT 32768
#define HANDSHAKE_BYTES 128 /* a new socket takes this much without a short write */

enum descriptor_kind {
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_EPOLL,
	DESCRIPTOR_CLAIM,
};

struct sim_descriptor {
	enum descriptor_kind kind;
	struct sim_socket *socket;
	struct ul_list watches; /* of an epoll descriptor */
	unsigned watchers;
};

struct watch {
	struct ul_list link;
	struct sim_descriptor *watched;
	struct epoll_event event;
};

#define SOCKET_RULE(node, condition, text)                                                         \
	SIM_REQUIRE((node)->world, condition, "socket rule, node %u, %s: %s", (node)->number,      \
		    __func__, text)

/* Numbers are never used again, so that a stale one is always noticed. */
static int
open_descriptor(struct sim_node *node, enum descriptor_kind kind, struct sim_socket *socket)
{
	struct sim_descriptor *descriptor = sim_zalloc(sizeof(*descriptor));
	size_t size = (node->fd_count + 1) * sizeof(struct sim_descriptor *);

	SOCKET_RULE(node, !sim_on_core(node->world), "a data core opens a descriptor");
	node->fds = realloc(node->fds, size);
	if (node->fds == NULL)
		abort();
	descriptor->kind = kind;
	descriptor->socket = socket;
	ul_list_init(&descriptor->watches);
	if (socket != NULL)
		socket->descriptors++;
	node->fds[node->fd_count] = descriptor;
	node->open_fds++;
	return (int)node->fd_count++;
}

static struct sim_descriptor *
descriptor_of(struct sim_node *node, int fd)
{
	struct sim_descriptor *descriptor = (unsigned)fd < node->fd_count ? node->fds[fd] : NULL;
	struct sim_exec *exec = node->world->current;
	struct sim_socket *socket;

	SOCKET_RULE(node, descriptor != NULL, "the descriptor is not open");
	socket = descriptor->socket;
	if (socket == NULL || exec == NULL)
		return descriptor;
	if (socket->owner == NULL && sim_on_core(node->world)) {
		socket->owner = exec;
		sim_history_used(node->world, socket->conn);
	}
	/* The control thread may use the sockets of a detached core. */
	SOCKET_RULE(node,
		    socket->owner == NULL || socket->owner == exec ||
			    socket->owner->state == SIM_STOPPED,
		    "the socket belongs to another core");
	return descriptor;
}

static struct sim_socket *
socket_of(struct sim_node *node, int fd, bool listening)
{
	struct sim_socket *socket = descriptor_of(node, fd)->socket;

	SOCKET_RULE(node, socket != NULL && (socket->state == SIM_SOCKET_LISTENING) == listening,
		    "the descriptor is of another kind");
	return socket;
}

struct sim_socket *
sim_socket_of(const struct sim_node *node, int fd)
{
	return node->fds[fd]->socket;
}

static struct sim_hca *
local_hca(struct sim_node *node, uint32_t address)
{
	struct sim_hca *hca = sim_hca_find(node->world, address);

	return hca != NULL && hca->node == node ? hca : NULL;
}

static void
note_activity(struct sim_world *world)
{
	world->fabric->socket_activity = world->now;
}

static int
source_address(void *ctx, struct ul_endpoint to, uint32_t *address)
{
	struct sim_node *node = ctx;

	*address = sim_source_address(node, to.address);
	return local_hca(node, *address) != NULL ? 0 : -ENETUNREACH;
}

/* A host runs one process, so nobody else can hold a NID. */
static int
claim_nid(void *ctx, uint64_t nid, int *owner)
{
	(void)nid;
	*owner = 0;
	return open_descriptor(ctx, DESCRIPTOR_CLAIM, NULL);
}

static struct sim_socket_options
options_of(const struct ul_tunables *tunables)
{
	return (struct sim_socket_options){
		.send_buffer = tunables->tx_buffer_size,
		.receive_buffer = tunables->rx_buffer_size,
		.user_timeout_ms = 2 * tunables->timeout,
		.keepalive_idle_ms = tunables->keepalive_idle * 1000,
		.keepalive_interval_ms = tunables->keepalive_intvl * 1000,
	};
}

static int
create_socket(struct sim_node *node, struct ul_endpoint at, enum sim_socket_state state,
	      const struct ul_tunables *tunables, struct sim_socket **socket)
{
	struct sim_socket_options options = options_of(tunables);
	struct sim_hca *hca = local_hca(node, at.address);

	if (hca == NULL)
		return -EADDRNOTAVAIL;
	if (sim_should_fail(node->world, &hca->fail_conn))
		return -EMFILE;
	*socket = sim_socket_create(hca, state, &options);
	(*socket)->port = (uint16_t)at.port;
	return open_descriptor(node, DESCRIPTOR_SOCKET, *socket);
}

static int
start_listening(void *ctx, struct ul_endpoint at, const struct ul_tunables *tunables)
{
	const struct sim_hca *hca = local_hca(ctx, at.address);
	struct sim_socket *socket;

	if (hca != NULL && sim_listener_at(hca, (uint16_t)at.port) != NULL)
		return -EADDRINUSE;
	return create_socket(ctx, at, SIM_SOCKET_LISTENING, tunables, &socket);
}

static int
duplicate(void *ctx, int listener)
{
	return open_descriptor(ctx, DESCRIPTOR_SOCKET, socket_of(ctx, listener, true));
}

static int
accept_caller(void *ctx, int listener, struct ul_endpoint *from)
{
	struct sim_node *node = ctx;
	struct sim_socket *socket = UL_LIST_FIRST(&socket_of(node, listener, true)->backlog,
						  struct sim_socket, backlog_link);

	if (socket == NULL)
		return -EAGAIN;
	if (sim_should_fail(node->world, &socket->hca->fail_conn))
		return -EMFILE;
	ul_list_remove(&socket->backlog_link);
	*from = (struct ul_endpoint){socket->peer_hca->addr, socket->peer_port};
	SIM_TRACE(node->world, "conn %u: accept", socket->conn);
	return open_descriptor(node, DESCRIPTOR_SOCKET, socket);
}

static bool
is_taken(const struct sim_world *world, struct ul_endpoint from, struct ul_endpoint to)
{
	UL_LIST_FOREACH(link, &world->fabric->sockets) {
		const struct sim_socket *socket = UL_CONTAINER(link, struct sim_socket, link);

		if (socket->port == from.port && socket->hca->addr == from.address &&
		    socket->peer_port == to.port && socket->peer_hca != NULL &&
		    socket->peer_hca->addr == to.address)
			return true;
	}
	return false;
}

static int
dial(void *ctx, struct ul_endpoint from, struct ul_endpoint to, const struct ul_tunables *tunables)
{
	struct sim_node *node = ctx;
	struct sim_world *world = node->world;
	const struct sim_hca *hca = local_hca(node, from.address);
	struct sim_socket *socket;
	int fd;

	if (from.port == 0)
		from.port = FIRST_EPHEMERAL_PORT + world->fabric->conns % FIRST_EPHEMERAL_PORT;
	if (is_taken(world, from, to))
		return -EADDRNOTAVAIL;
	/* Without a carrier the route may be gone, or may lead nowhere. */
	if (hca != NULL && (hca->link_down || hca->removed) && sim_chance(world, 50))
		return -ENETUNREACH;
	fd = create_socket(node, from, SIM_SOCKET_CONNECTING, tunables, &socket);
	if (fd < 0)
		return fd;
	socket->hca->stats.dials++;
	if (socket->hca->source_port != 0)
		socket->port = socket->hca->source_port;
	socket->peer_hca = sim_hca_find(world, to.address);
	socket->peer_port = (uint16_t)to.port;
	socket->conn = sim_history_add(socket->hca, socket->peer_hca);
	SIM_TRACE(world, "conn %u: connect to node %u", socket->conn, to.address & 0xff);
	sim_socket_transmit(socket);
	return fd;
}

/* As on Linux, only the first call after an error learns of it. */
static int
take_error(struct sim_socket *socket)
{
	int error = socket->error;

	socket->error = 0;
	return -error;
}

static int
connect_status(void *ctx, int fd)
{
	return take_error(socket_of(ctx, fd, false));
}

static void
set_options(void *ctx, int fd, const struct ul_tunables *tunables)
{
	socket_of(ctx, fd, false)->options = options_of(tunables);
}

/* How many of the bytes in @iov a call moves, when it could move @most. */
static size_t
choose_length(struct sim_socket *socket, const struct iovec *iov, size_t count, size_t most,
	      bool may_cut)
{
	struct sim_world *world = socket->hca->world;
	size_t length = 0;

	SOCKET_RULE(socket->hca->node, count <= UIO_MAXIOV, "the list is longer than IOV_MAX");
	for (size_t i = 0; i < count; i++)
		length += iov[i].iov_len;
	SOCKET_RULE(socket->hca->node, length != 0, "a call offers no bytes, or no room");
	length = UL_MIN(length, most);
	if (!may_cut || length == 0 || !sim_chance(world, socket->hca->short_percent))
		return length;
	/* Headers are short, so half of the cuts fall near the start. */
	return sim_below(world, (uint32_t)(sim_chance(world, 50) ? UL_MIN(length, 128U) : length));
}

/* Acceptor version 2 from a port above 1023 over IPv6 fails an assertion in a kernel. */
static bool
would_halt_kernel(const struct sim_socket *socket, const struct iovec *iov)
{
	static const char request[] = "\x00\x71\xce\xac\x02\0\0";

	return socket->written == 0 && ul_inet_is_token(socket->hca->addr) && socket->port > 1023 &&
	       iov->iov_len >= sizeof(request) &&
	       memcmp(iov->iov_base, request, sizeof(request)) == 0;
}

static ssize_t
send_bytes(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	struct sim_socket *socket = socket_of(ctx, fd, false);
	struct sim_world *world = socket->hca->world;
	struct sim_tap tap = {.type = SIM_TAP_STREAM,
			      .from = socket->hca,
			      .to = socket->peer_hca,
			      .conn = socket->conn,
			      .side = socket->side};
	size_t length;

	if (socket->state == SIM_SOCKET_DEAD || socket->shut_write)
		return socket->error != 0 ? take_error(socket) : -EPIPE;
	length = choose_length(socket, iov, count, sim_socket_send_room(socket),
			       socket->written >= HANDSHAKE_BYTES || socket->owner != NULL);
	if (length == 0 || socket->state == SIM_SOCKET_CONNECTING)
		return -EAGAIN;
	SIM_REQUIRE(world, !would_halt_kernel(socket, iov), "conn %u would halt a kernel",
		    socket->conn);
	SIM_TRACE(world, "conn %u: write %zu bytes", socket->conn, length);
	for (size_t left = length; left != 0; iov++) {
		size_t part = UL_MIN(left, iov->iov_len);

		sim_bytes_append(&socket->out, iov->iov_base, part);
		left -= part;
	}
	socket->written += length;
	socket->hca->stats.sends++;
	tap.data = socket->out.data + socket->out.start + socket->out.length - length;
	tap.length = (uint32_t)length;
	if (world->tap != NULL)
		world->tap(&tap, world->tap_arg);
	sim_socket_transmit(socket);
	return (ssize_t)length;
}

static bool
is_at_end(const struct sim_socket *socket)
{
	return socket->fin_received || socket->shut_read || socket->state == SIM_SOCKET_DEAD;
}

static ssize_t
receive_bytes(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	struct sim_socket *socket = socket_of(ctx, fd, false);
	struct sim_world *world = socket->hca->world;
	size_t length = choose_length(socket, iov, count, socket->in.length, true);

	if (socket->in.length == 0 && !is_at_end(socket))
		return -EAGAIN;
	note_activity(world);
	if (socket->in.length == 0)
		return socket->fin_received ? 0 : take_error(socket);
	length = UL_MAX(length, 1U);
	SIM_TRACE(world, "conn %u: read %zu bytes", socket->conn, length);
	for (size_t left = length; left != 0; iov++) {
		size_t part = UL_MIN(left, iov->iov_len);

		if (part != 0)
			memcpy(iov->iov_base, socket->in.data + socket->in.start, part);
		sim_bytes_drop(&socket->in, part);
		left -= part;
	}
	socket->read += length;
	world->fabric->moves++;
	sim_socket_drained(socket);
	return (ssize_t)length;
}

static bool
has_input(void *ctx, int fd)
{
	return socket_of(ctx, fd, false)->in.length != 0;
}

static void
shut_down(void *ctx, int fd, int how)
{
	struct sim_socket *socket = socket_of(ctx, fd, false);
	struct sim_world *world = socket->hca->world;

	SIM_TRACE(world, "conn %u: shutdown%s", socket->conn, how == SHUT_WR ? " for writing" : "");
	sim_history_broke(world, socket->conn);
	note_activity(world);
	socket->shut_write = true;
	socket->shut_read |= how == SHUT_RDWR;
	sim_socket_transmit(socket);
}

static void
reset(void *ctx, int fd)
{
	struct sim_socket *socket = socket_of(ctx, fd, false);

	sim_history_broke(socket->hca->world, socket->conn);
	socket->resets = true;
}

/* Linux probes a window that has just closed after 0.2 s, and again 0.4 s later. */
#define TWO_PROBES_NS (600 * UL_MS)

static struct ul_tcp_progress
progress(void *ctx, int fd)
{
	struct sim_socket *socket = socket_of(ctx, fd, false);
	uint64_t now = socket->hca->world->now;

	if (!socket->window_closed || socket->out.length == 0 ||
	    sim_path_works(socket->hca, socket->peer_hca))
		socket->unanswered_since = 0;
	else if (socket->unanswered_since == 0)
		socket->unanswered_since = now;
	return (struct ul_tcp_progress){
		.acked = socket->written - socket->out.length - socket->unacked,
		.owed = socket->unacked != 0 || (socket->out.length != 0 && !socket->window_closed),
		.probes_lost = socket->unanswered_since != 0 &&
			       now >= socket->unanswered_since + TWO_PROBES_NS,
	};
}

static void
remove_watch(struct watch *watch)
{
	watch->watched->watchers--;
	ul_list_remove(&watch->link);
	free(watch);
}

static void
remove_watches(struct sim_descriptor *epoll)
{
	UL_LIST_FOREACH(link, &epoll->watches)
		remove_watch(UL_CONTAINER(link, struct watch, link));
}

static struct watch *
find_watch(struct sim_descriptor *epoll, const struct sim_descriptor *watched)
{
	UL_LIST_FOREACH(link, &epoll->watches)
		if (UL_CONTAINER(link, struct watch, link)->watched == watched)
			return UL_CONTAINER(link, struct watch, link);
	return NULL;
}

static void
release_descriptor(struct sim_node *node, unsigned fd)
{
	struct sim_descriptor *descriptor = node->fds[fd];

	remove_watches(descriptor);
	for (unsigned i = 0; descriptor->watchers != 0; i++) {
		struct watch *watch =
			node->fds[i] != NULL ? find_watch(node->fds[i], descriptor) : NULL;

		if (watch != NULL)
			remove_watch(watch);
	}
	if (descriptor->socket != NULL && --descriptor->socket->descriptors == 0)
		sim_socket_close(descriptor->socket);
	node->fds[fd] = NULL;
	node->open_fds--;
	free(descriptor);
}

static void
close_descriptor(void *ctx, int fd)
{
	struct sim_node *node = ctx;
	const struct sim_descriptor *descriptor = descriptor_of(node, fd);

	/* On Linux the watch would outlive the descriptor if a child process shared the socket. */
	SOCKET_RULE(node,
		    descriptor->watchers == 0 || descriptor->socket->state == SIM_SOCKET_LISTENING,
		    "a connection is closed while epoll watches it");
	note_activity(node->world);
	release_descriptor(node, (unsigned)fd);
}

void
sim_sockets_abandon(struct sim_node *node, enum sim_crash how)
{
	for (unsigned fd = 0; fd < node->fd_count; fd++)
		if (node->fds[fd] != NULL)
			release_descriptor(node, fd);
	free(node->fds);
	node->fds = NULL;
	node->fd_count = node->open_fds = 0;
	if (how == SIM_CRASH_HOST)
		sim_streams_discard(node->world, node);
}

static int
create_epoll(void *ctx)
{
	return open_descriptor(ctx, DESCRIPTOR_EPOLL, NULL);
}

static int
change_epoll(void *ctx, int epoll_fd, int op, int fd, uint32_t events, void *ptr)
{
	struct sim_node *node = ctx;
	struct sim_descriptor *epoll = descriptor_of(node, epoll_fd);
	struct sim_descriptor *watched = descriptor_of(node, fd);
	struct watch *watch = find_watch(epoll, watched);

	SOCKET_RULE(node, epoll->kind == DESCRIPTOR_EPOLL && watched->kind == DESCRIPTOR_SOCKET,
		    "the descriptor is of another kind");
	if ((op == EPOLL_CTL_ADD) != (watch == NULL))
		return watch == NULL ? -ENOENT : -EEXIST;
	if (op == EPOLL_CTL_DEL) {
		remove_watch(watch);
		return 0;
	}
	if (op == EPOLL_CTL_ADD) {
		if (sim_should_fail(node->world, &watched->socket->hca->fail_conn))
			return -ENOSPC;
		watch = sim_zalloc(sizeof(*watch));
		watch->watched = watched;
		watched->watchers++;
		ul_list_append(&epoll->watches, &watch->link);
	}
	watch->event = (struct epoll_event){.events = events, .data.ptr = ptr};
	note_activity(node->world);
	return 0;
}

/* Linux reports room to write only when a third of the send buffer is free. */
static uint32_t
readiness(const struct sim_socket *socket)
{
	uint32_t events = 0;

	if (socket->state == SIM_SOCKET_LISTENING)
		return ul_list_empty(&socket->backlog) ? 0 : EPOLLIN;
	if (socket->state == SIM_SOCKET_CONNECTING)
		return 0;
	if (socket->in.length != 0)
		events |= EPOLLIN;
	if (is_at_end(socket))
		events |= EPOLLIN | EPOLLRDHUP;
	if (socket->shut_write || 2 * sim_socket_send_room(socket) > socket->out.length)
		events |= EPOLLOUT;
	if (socket->state == SIM_SOCKET_DEAD || (socket->shut_write && is_at_end(socket)))
		events |= EPOLLHUP;
	return socket->error != 0 ? events | EPOLLERR : events;
}

/* Watches that are reported move to the end of the list, as on Linux. */
static int
poll_epoll(void *ctx, int epoll_fd, struct epoll_event *events, int max)
{
	struct sim_descriptor *epoll = descriptor_of(ctx, epoll_fd);
	struct ul_list reported;
	int count = 0;

	ul_list_init(&reported);
	UL_LIST_FOREACH(link, &epoll->watches) {
		struct watch *watch = UL_CONTAINER(link, struct watch, link);
		uint32_t ready = readiness(watch->watched->socket) &
				 (watch->event.events | EPOLLERR | EPOLLHUP);

		if (ready == 0)
			continue;
		events[count] = (struct epoll_event){.events = ready, .data = watch->event.data};
		ul_list_move(&reported, link);
		if (++count == max)
			break;
	}
	ul_list_splice(&epoll->watches, &reported);
	return count;
}

/* Only both ends of the range are wiped, since the pages between are mostly untouched. */
static void
discard(void *ctx, void *addr, size_t size)
{
	size_t part = UL_MIN(size, 32768U);

	(void)ctx;
	memset(addr, 0, part / 8);
	memset((char *)addr + size - part, 0, part);
}

const struct ul_sockets sim_sockets = {
	.source_address = source_address,
	.claim_nid = claim_nid,
	.listen = start_listening,
	.dup = duplicate,
	.accept = accept_caller,
	.connect = dial,
	.connect_status = connect_status,
	.set_options = set_options,
	.send = send_bytes,
	.recv = receive_bytes,
	.shutdown = shut_down,
	.reset = reset,
	.has_input = has_input,
	.progress = progress,
	.close = close_descriptor,
	.epoll_create = create_epoll,
	.epoll_ctl = change_epoll,
	.epoll_wait = poll_epoll,
	.discard = discard,
};
