/* SPDX-License-Identifier: BSD-3-Clause */
/* A tcp connection on which a frame has stopped moving, in or out, is closed after `timeout`. */
#include "sim/heap.h"
#include "sim/random/run.h"
#include "tcp/conn.h"

/* Since when a socket has been seen to wait with the same count of bytes moved, or 0. */
struct stall {
	uint64_t since, bytes;
};

/* The link counts in ticks of an eighth of `timeout`, and this check runs at least every 0.2 s. */
static void
check_wait(const struct host *host, struct stall *stall, bool waiting, uint64_t bytes,
	   const char *what)
{
	uint64_t now = host->run->world->now, thaw = 0;

	for (unsigned i = 0; i < MAX_CORES; i++)
		thaw = UL_MAX(thaw, host->node->execs[i].stalled_until);
	if (!waiting || stall->bytes != bytes || stall->since == 0 || now <= thaw)
		*stall = (struct stall){.since = waiting ? now : 0, .bytes = bytes};
	REQUIRE(host->run,
		!waiting || now - stall->since <=
				    host->node->net->tunables.timeout * UL_MS * 3 / 2 + 400 * UL_MS,
		"connection: node %u keeps a socket that has %s for longer than timeout",
		host->node->number, what);
}

static void
check_socket(const struct host *host, const struct tcp_conn *conn)
{
	struct sim_socket *socket = sim_socket_of(host->node, conn->fd);
	struct sim_socket_info info = sim_socket_info(socket);
	bool mid_frame =
		!conn->stalled && (conn->in_end != conn->in_start || conn->payload.left != 0);
	void **user = sim_socket_user(socket);
	struct stall *stalls;

	if (*user == NULL)
		*user = sim_heap_alloc(host->run, 2 * sizeof(*stalls));
	stalls = *user;
	check_wait(host, &stalls[0], mid_frame, info.read, "left a frame unfinished");
	check_wait(host, &stalls[1], conn->blocked, info.written, "taken no byte");
}

static void
check_port(const struct host *host, struct tcp_port *port)
{
	UL_LIST_FOREACH(view_link, &port->views) {
		UL_LIST_FOREACH(link, &UL_CONTAINER(view_link, struct tcp_view, port_link)->conns) {
			const struct tcp_conn *conn =
				UL_CONTAINER(link, struct tcp_conn, view_link);

			if (conn->fd >= 0)
				check_socket(host, conn);
		}
	}
}

void
stalls_check(const struct host *host)
{
	const struct sim_node *node = host->node;

	for (unsigned net = 0; node->state == SIM_RUNNING && net < host->run->nets; net++) {
		if (!is_tcp(host->run, net))
			continue;
		for (unsigned core = 0; core < node->config.cores; core++) {
			struct ul_port *port = node->cores[core]->ports[node->nets[net]->index];

			if (port != NULL)
				check_port(host, ul_tcp_port_of(port));
		}
	}
}
