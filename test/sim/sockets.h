/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Simulated TCP sockets, as a test sees them. They use the adapters of fabric.h, whose link state,
 * delays, black holes and failures apply to them too. They behave as Linux's do:
 *
 * - A write takes what fits into the send buffer, and bytes arrive only as the receive buffer has
 *   room, cut at any point.
 * - Closing a socket with unread bytes resets the connection, and so do bytes that arrive later.
 *   Otherwise the host goes on sending what a closed socket had taken.
 * - A peer that has vanished is noticed only by the user timeout or by keepalive probes.
 *
 * The run ends (sim_fail()) if a caller uses a descriptor that is not open, or if two cores use
 * one socket.
 */
#ifndef UL_TEST_SIM_SOCKETS_H
#define UL_TEST_SIM_SOCKETS_H

#include "sim/fabric.h"

struct sim_socket;
struct ul_sockets;

/* Its calls take a struct sim_node as their ctx. */
extern const struct ul_sockets sim_sockets;
extern const struct ul_netdev_ops sim_netdevs;

/* The node's @index'th oldest connected socket to @peer (to anyone if @peer is NULL), or NULL. */
struct sim_socket *sim_socket_at(const struct sim_node *node, const struct sim_node *peer,
				 unsigned index);

/* The socket behind an open descriptor. */
struct sim_socket *sim_socket_of(const struct sim_node *node, int fd);

/* Reset this end only. The other end is reset when it next sends, or by a keepalive probe. */
void sim_socket_break(struct sim_socket *socket);

/* Reset both ends. */
void sim_socket_cut(struct sim_socket *socket);

struct sim_socket_info {
	struct sim_socket *peer; /* the other end, while it is open too */
	size_t unsent, unread;
	size_t unacked;         /* bytes that have arrived, but whose ACK was lost */
	uint64_t stuck_since;   /* since when nothing that it sends has been acknowledged, or 0 */
	bool window_closed;     /* that is only because the peer does not read */
	uint64_t written, read; /* bytes that send() and recv() have moved */
};

/* A pointer that is the test's to keep with the socket. It starts as NULL. */
void **sim_socket_user(struct sim_socket *socket);

struct sim_socket_info sim_socket_info(const struct sim_socket *socket);

#endif
