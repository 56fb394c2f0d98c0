/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects behind the simulated sockets, shared by their files only. */
#ifndef UL_TEST_SIM_STREAM_H
#define UL_TEST_SIM_STREAM_H

#include "sim/device.h"
#include "sim/sockets.h"

/* A queue of bytes. */
struct sim_bytes {
	uint8_t *data;
	size_t start, length, room;
};

enum sim_socket_state {
	SIM_SOCKET_LISTENING,
	SIM_SOCKET_CONNECTING, /* its SYN is on the way */
	SIM_SOCKET_OPEN,
	SIM_SOCKET_RESETTING, /* closed, and its RST is on the way */
	SIM_SOCKET_DEAD,      /* refused, reset or timed out */
};

struct sim_socket_options {
	uint32_t send_buffer, receive_buffer; /* 0 for the adapter's socket_buffer */
	uint32_t user_timeout_ms;
	uint32_t keepalive_idle_ms, keepalive_interval_ms; /* an idle time of 0 sends no probes */
};

struct sim_socket {
	struct ul_list link, busy_link;
	struct ul_list backlog, backlog_link; /* connections that await accept() */
	struct sim_hca *hca, *peer_hca;       /* peer_hca is NULL if no adapter has the address */
	struct sim_socket *peer;              /* the other end, while it exists */
	struct sim_socket_options options;
	enum sim_socket_state state;
	unsigned conn, side; /* as in struct sim_qp_info */
	uint16_t port, peer_port;
	unsigned descriptors;
	bool resets;            /* its close sends an RST */
	bool closed;            /* the host still sends what it had taken */
	struct sim_exec *owner; /* the data core that uses it */
	int error;              /* a positive errno that no call has reported yet */
	void *user;

	struct sim_bytes out, in;
	size_t unacked;     /* bytes that have arrived at the peer, whose ACK was lost */
	bool window_closed; /* it waits for the peer to read, and its probes are answered */
	uint64_t written, read;
	bool shut_write, shut_read, fin_sent, fin_received;
	uint64_t due;              /* of its next packet */
	uint64_t stuck_since;      /* when its packets stopped getting through, or 0 */
	uint64_t unanswered_since; /* when probes of a closed window were first seen lost, or 0 */
	uint64_t heard;            /* when the peer's latest packet came */
};

/* stream.c */
void sim_bytes_append(struct sim_bytes *bytes, const void *data, size_t length);
void sim_bytes_drop(struct sim_bytes *bytes, size_t length);
struct sim_socket *sim_socket_create(struct sim_hca *hca, enum sim_socket_state state,
				     const struct sim_socket_options *options);
struct sim_socket *sim_listener_at(const struct sim_hca *hca, uint16_t port);
size_t sim_socket_send_room(const struct sim_socket *socket);
void sim_socket_transmit(struct sim_socket *socket); /* it has something new to send */
void sim_socket_drained(struct sim_socket *socket);  /* its receive buffer has more room */
void sim_socket_close(struct sim_socket *socket);

#endif
