/* SPDX-License-Identifier: BSD-3-Clause */
/* The host's side of simulated sockets: connecting, moving bytes, resets and TCP's timeouts. */
#include "sim/stream.h"

#include <stdlib.h>

#define RETRANSMIT_NS (200 * UL_MS)
#define GIVE_UP_MS 127000U /* without a user timeout */
#define CONGESTION_WINDOW 65536U
#define PROBE_ROUND_NS (1000 * UL_MS)

void
sim_bytes_append(struct sim_bytes *bytes, const void *data, size_t length)
{
	if (length == 0)
		return;
	if (bytes->start + bytes->length + length > bytes->room) {
		size_t room = 2 * (bytes->length + length) + 1024;
		uint8_t *block = malloc(room);

		if (block == NULL)
			abort();
		if (bytes->length != 0)
			memcpy(block, bytes->data + bytes->start, bytes->length);
		free(bytes->data);
		*bytes = (struct sim_bytes){.data = block, .length = bytes->length, .room = room};
	}
	memcpy(bytes->data + bytes->start + bytes->length, data, length);
	bytes->length += length;
}

void
sim_bytes_drop(struct sim_bytes *bytes, size_t length)
{
	bytes->length -= length;
	bytes->start = bytes->length != 0 ? bytes->start + length : 0;
}

struct sim_socket *
sim_socket_create(struct sim_hca *hca, enum sim_socket_state state,
		  const struct sim_socket_options *options)
{
	struct sim_socket *socket = sim_zalloc(sizeof(*socket));

	socket->hca = hca;
	socket->state = state;
	socket->options = *options;
	socket->heard = hca->world->now;
	ul_list_init(&socket->busy_link);
	ul_list_init(&socket->backlog);
	ul_list_init(&socket->backlog_link);
	ul_list_append(&hca->world->fabric->sockets, &socket->link);
	return socket;
}

static void
leave_peer(struct sim_socket *socket)
{
	if (socket->peer != NULL)
		socket->peer->peer = NULL;
	socket->peer = NULL;
}

static void
destroy(struct sim_socket *socket)
{
	leave_peer(socket);
	ul_list_remove(&socket->link);
	ul_list_remove(&socket->busy_link);
	free(socket->out.data);
	free(socket->in.data);
	free(socket);
}

/* End the connection with @error. Bytes that have already arrived can still be read. */
static void
fail(struct sim_socket *socket, int error)
{
	struct sim_world *world = socket->hca->world;

	if (socket->state == SIM_SOCKET_DEAD)
		return;
	SIM_TRACE(world, "conn %u: error %d at node %u", socket->conn, error,
		  socket->hca->node->number);
	sim_history_broke(world, socket->conn);
	socket->state = SIM_SOCKET_DEAD;
	socket->error = error == ECONNRESET && socket->fin_received ? EPIPE : error;
	sim_bytes_drop(&socket->out, socket->out.length);
	leave_peer(socket);
}

static size_t
room_in(const struct sim_socket *socket, const struct sim_bytes *bytes, size_t size)
{
	if (size == 0)
		size = socket->hca->socket_buffer;
	return size - UL_MIN(size, bytes->length);
}

size_t
sim_socket_send_room(const struct sim_socket *socket)
{
	size_t room = room_in(socket, &socket->out, socket->options.send_buffer);

	return room - UL_MIN(room, socket->unacked);
}

static void
schedule(struct sim_socket *socket, uint64_t due)
{
	struct sim_fabric *fabric = socket->hca->world->fabric;

	socket->due = due;
	fabric->due = UL_MIN(fabric->due, due);
	if (ul_list_empty(&socket->busy_link))
		ul_list_append(&fabric->busy_sockets, &socket->busy_link);
}

void
sim_socket_transmit(struct sim_socket *socket)
{
	if (ul_list_empty(&socket->busy_link))
		schedule(socket, socket->hca->world->now + sim_latency(socket->hca));
}

void
sim_socket_drained(struct sim_socket *socket)
{
	struct sim_socket *peer = socket->peer;

	if (peer != NULL && peer->stuck_since != 0)
		schedule(peer,
			 UL_MIN(peer->due, socket->hca->world->now + sim_latency(socket->hca)));
}

static void
close_stream(struct sim_socket *socket, bool resets)
{
	struct sim_world *world = socket->hca->world;

	SIM_TRACE(world, "conn %u: closed at node %u, with %zu bytes unsent and %zu unread",
		  socket->conn, socket->hca->node->number, socket->out.length, socket->in.length);
	sim_history_closed(world, socket->conn, socket->side);
	ul_list_remove(&socket->backlog_link);
	socket->closed = socket->shut_read = socket->shut_write = true;
	if (socket->state != SIM_SOCKET_OPEN) {
		destroy(socket);
		return;
	}
	if (resets) {
		socket->state = SIM_SOCKET_RESETTING;
		ul_list_remove(&socket->busy_link);
	}
	sim_socket_transmit(socket);
	sim_socket_drained(socket);
}

void
sim_socket_close(struct sim_socket *socket)
{
	if (socket->state != SIM_SOCKET_LISTENING) {
		close_stream(socket, socket->resets || socket->in.length != 0);
		return;
	}
	UL_LIST_FOREACH(link, &socket->backlog)
		close_stream(UL_CONTAINER(link, struct sim_socket, backlog_link), true);
	destroy(socket);
}

struct sim_socket *
sim_listener_at(const struct sim_hca *hca, uint16_t port)
{
	UL_LIST_FOREACH(link, &hca->world->fabric->sockets) {
		struct sim_socket *socket = UL_CONTAINER(link, struct sim_socket, link);

		if (socket->state == SIM_SOCKET_LISTENING && socket->hca == hca &&
		    socket->port == port)
			return socket;
	}
	return NULL;
}

static bool
has_path(const struct sim_socket *socket)
{
	return socket->peer_hca != NULL && !socket->hca->hold_sends &&
	       sim_packet_passes(socket->hca, socket->peer_hca);
}

static bool
has_both_paths(const struct sim_socket *socket)
{
	return has_path(socket) && sim_packet_passes(socket->peer_hca, socket->hca);
}

static uint64_t
user_timeout_ns(const struct sim_socket *socket)
{
	uint32_t ms = socket->options.user_timeout_ms;

	return (ms != 0 ? ms : GIVE_UP_MS) * UL_MS;
}

/* Retransmit later: the socket's packet was lost, or the peer's TCP window is closed. */
static void
retry_after(struct sim_socket *socket, uint64_t ns)
{
	uint64_t now = socket->hca->world->now;

	if (socket->stuck_since == 0)
		socket->stuck_since = now;
	if (now >= socket->stuck_since + user_timeout_ns(socket))
		fail(socket, ETIMEDOUT);
	else
		socket->due = UL_MIN(now + ns, socket->stuck_since + user_timeout_ns(socket));
}

static void
deliver_syn(struct sim_socket *socket)
{
	struct sim_socket *listener = sim_listener_at(socket->peer_hca, socket->peer_port), *peer;

	if (listener == NULL) {
		fail(socket, ECONNREFUSED);
		return;
	}
	peer = sim_socket_create(socket->peer_hca, SIM_SOCKET_OPEN, &listener->options);
	peer->peer = socket;
	peer->peer_hca = socket->hca;
	peer->conn = socket->conn;
	peer->side = 1;
	peer->port = socket->peer_port;
	peer->peer_port = socket->port;
	ul_list_append(&listener->backlog, &peer->backlog_link);
	socket->peer = peer;
	socket->state = SIM_SOCKET_OPEN;
	socket->stuck_since = 0;
}

static void
move_bytes(struct sim_socket *socket, struct sim_socket *peer, size_t length)
{
	if (length == 0)
		return;
	sim_bytes_append(&peer->in, socket->out.data + socket->out.start, length);
	sim_bytes_drop(&socket->out, length);
	sim_hca_sent(socket->hca, peer->hca, length);
	peer->heard = socket->hca->world->now;
}

static void
deliver_bytes(struct sim_socket *socket, struct sim_socket *peer)
{
	struct sim_world *world = socket->hca->world;
	size_t room = room_in(peer, &peer->in, peer->options.receive_buffer);
	size_t length = UL_MIN(socket->out.length, room);

	if (peer->shut_read && peer->shut_write) {
		fail(peer, ECONNRESET);
		fail(socket, ECONNRESET);
		return;
	}
	if (length == 0) {
		socket->window_closed = true;
		socket->heard = world->now;
		retry_after(socket, user_timeout_ns(socket));
		return;
	}
	if (socket->hca->mb_per_s != 0)
		length = UL_MIN(length, SIM_BURST);
	if (sim_chance(world, socket->hca->short_percent))
		length = 1 + sim_below(world, (uint32_t)length);
	move_bytes(socket, peer, length);
	socket->stuck_since = 0;
	socket->heard = world->now;
	socket->due = world->now + sim_latency(socket->hca);
}

/* With no ACK coming back, TCP sends one window and then only repeats it. */
static void
deliver_unacknowledged(struct sim_socket *socket, struct sim_socket *peer)
{
	if (socket->state == SIM_SOCKET_OPEN && peer != NULL && !peer->shut_read) {
		size_t room = UL_MIN(room_in(peer, &peer->in, peer->options.receive_buffer),
				     CONGESTION_WINDOW - socket->unacked);
		size_t length = UL_MIN(socket->out.length, room);

		move_bytes(socket, peer, length);
		socket->unacked += length;
	}
	retry_after(socket, RETRANSMIT_NS);
}

static bool
has_packet(const struct sim_socket *socket)
{
	if (socket->state == SIM_SOCKET_OPEN)
		return socket->out.length != 0 || socket->unacked != 0 ||
		       (socket->shut_write && !socket->fin_sent);
	return socket->state != SIM_SOCKET_DEAD;
}

static void
send_packet(struct sim_socket *socket)
{
	struct sim_socket *peer = socket->peer;

	socket->window_closed = false;
	if (socket->state == SIM_SOCKET_RESETTING) {
		/* An RST is sent once only. */
		if (peer != NULL && has_path(socket))
			fail(peer, ECONNRESET);
		socket->state = SIM_SOCKET_DEAD;
	} else if (socket->peer_hca == NULL) {
		fail(socket, EHOSTUNREACH);
	} else if (!has_path(socket) ||
		   (socket->state == SIM_SOCKET_CONNECTING && socket->peer_hca->ignore_dials)) {
		retry_after(socket, RETRANSMIT_NS);
	} else if (!has_both_paths(socket)) {
		deliver_unacknowledged(socket, peer);
	} else if (socket->state == SIM_SOCKET_CONNECTING) {
		deliver_syn(socket);
	} else if (peer == NULL) {
		fail(socket, ECONNRESET);
	} else if (socket->unacked != 0) {
		socket->unacked = socket->stuck_since = 0;
		socket->heard = socket->hca->world->now;
	} else if (socket->out.length != 0) {
		deliver_bytes(socket, peer);
	} else {
		socket->fin_sent = peer->fin_received = true;
		socket->stuck_since = 0;
	}
}

static void
probe(struct sim_socket *socket)
{
	const struct sim_socket_options *options = &socket->options;
	uint64_t now = socket->hca->world->now, silence = now - socket->heard;
	uint64_t idle = options->keepalive_idle_ms * UL_MS;

	if (socket->state != SIM_SOCKET_OPEN || has_packet(socket) || idle == 0 || silence < idle)
		return;
	if (has_both_paths(socket) && socket->peer != NULL)
		socket->heard = now;
	else if (has_both_paths(socket))
		fail(socket, ECONNRESET);
	else if (silence >=
		 UL_MAX(idle + options->keepalive_interval_ms * UL_MS, user_timeout_ns(socket)))
		fail(socket, ETIMEDOUT);
}

bool
sim_streams_step(struct sim_world *world)
{
	struct sim_fabric *fabric = world->fabric;
	bool moved = false;

	if (world->now >= fabric->probes_due) {
		fabric->probes_due = world->now + PROBE_ROUND_NS;
		UL_LIST_FOREACH(link, &fabric->sockets)
			probe(UL_CONTAINER(link, struct sim_socket, link));
	}
	UL_LIST_FOREACH(link, &fabric->busy_sockets) {
		struct sim_socket *socket = UL_CONTAINER(link, struct sim_socket, busy_link);

		if (has_packet(socket) && socket->due <= world->now) {
			send_packet(socket);
			sim_note(world, socket->conn + (socket->out.length << 32));
			fabric->socket_activity = world->now;
			fabric->moves++;
			moved = true;
		}
		if (has_packet(socket))
			fabric->due = UL_MIN(fabric->due, socket->due);
		else if (socket->closed)
			destroy(socket);
		else
			ul_list_remove(link);
	}
	return moved;
}

void
sim_streams_discard(struct sim_world *world, const struct sim_node *node)
{
	UL_LIST_FOREACH(link, &world->fabric->sockets) {
		struct sim_socket *socket = UL_CONTAINER(link, struct sim_socket, link);

		if (socket->hca->node == node)
			destroy(socket);
	}
}

struct sim_socket *
sim_socket_at(const struct sim_node *node, const struct sim_node *peer, unsigned index)
{
	UL_LIST_FOREACH(link, &node->world->fabric->sockets) {
		struct sim_socket *socket = UL_CONTAINER(link, struct sim_socket, link);

		if (socket->hca->node == node && socket->state == SIM_SOCKET_OPEN &&
		    !socket->closed && (peer == NULL || socket->peer_hca->node == peer) &&
		    index-- == 0)
			return socket;
	}
	return NULL;
}

void
sim_socket_break(struct sim_socket *socket)
{
	fail(socket, ECONNRESET);
}

void
sim_socket_cut(struct sim_socket *socket)
{
	if (socket->peer != NULL)
		fail(socket->peer, ECONNRESET);
	fail(socket, ECONNRESET);
}

struct sim_socket_info
sim_socket_info(const struct sim_socket *socket)
{
	return (struct sim_socket_info){
		.peer = socket->peer != NULL && !socket->peer->closed ? socket->peer : NULL,
		.written = socket->written,
		.read = socket->read,
		.unsent = socket->out.length,
		.unacked = socket->unacked,
		.stuck_since = socket->stuck_since,
		.window_closed = socket->window_closed,
		.unread = socket->in.length,
	};
}

void **
sim_socket_user(struct sim_socket *socket)
{
	return &socket->user;
}
