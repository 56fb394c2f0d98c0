/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that look into the tcp link: sockets that have stalled, and sockets at rest. */
#include "link/tcp/conn.h"
#include "sim/heap.h"
#include "sim/random/run.h"

/* When a socket began to wait with no change in @progress; 0 if the socket is not waiting. */
struct stall {
	uint64_t since, progress;
};

/* Kept with each simulated socket that a core has. */
struct watched {
	const struct tcp_conn *conn;
	struct stall reading, writing, held_back;
};

/* Returns NULL, or a complaint that ends the visit. */
typedef const char *group_core_fn(const struct host *host, const struct tcp_group_core *group_core);

static const char *
visit_group_cores(const struct host *host, group_core_fn *fn)
{
	const struct sim_node *node = host->node;
	const char *complaint = NULL;

	FOR_EACH_NI(rail, host) {
		for (unsigned core = 0; core < node->config.cores && is_tcp(rail); core++) {
			struct ul_ni_core *ni_core = rail_ni(rail)->cores[core];

			if (ni_core == NULL)
				continue;
			UL_LIST_FOREACH(link, &ul_tcp_ni_core_of(ni_core)->group_cores)
				if (complaint == NULL)
					complaint =
						fn(host, UL_CONTAINER(link, struct tcp_group_core,
								      ni_core_link));
		}
	}
	return complaint;
}

static struct watched *
watch(const struct host *host, const struct tcp_conn *conn)
{
	void **user = sim_socket_user(sim_socket_of(host->node, conn->fd));

	if (*user == NULL)
		*user = sim_heap_alloc(host->run, sizeof(struct watched));
	((struct watched *)*user)->conn = conn;
	return *user;
}

/* The link counts in ticks of an eighth of `timeout`, each rounded up to the timer wheel's. */
static bool
is_overdue(const struct host *host, struct stall *stall, bool waiting, uint64_t progress)
{
	uint64_t now = host->run->world->now;
	uint64_t limit = host->node->net->tunables.timeout * UL_MS * 3 / 2 + 60 * UL_MS;

	if (!waiting || stall->progress != progress || stall->since == 0)
		*stall = (struct stall){.since = waiting ? now : 0, .progress = progress};
	for (unsigned i = 0; waiting && i < MAX_CORES; i++)
		stall->since = UL_MAX(stall->since, host->node->execs[i].stalled_until);
	return waiting && now > stall->since + limit;
}

static const char *
find_stall(const struct host *host, const struct tcp_conn *conn)
{
	struct sim_socket_info info = sim_socket_info(sim_socket_of(host->node, conn->fd));
	struct watched *watched = watch(host, conn);
	bool mid_frame = ul_tcp_is_mid_frame(conn);

	if (is_overdue(host, &watched->reading, mid_frame && !conn->rx.suspended, info.read))
		return "has left a frame unfinished";
	if (is_overdue(host, &watched->writing, conn->tx.blocked, info.written))
		return "has taken no byte";
	if (is_overdue(host, &watched->held_back, conn->rx.paused && conn->rx.suspended,
		       (info.read + conn->rx.start) << 20 | conn->rx.parked))
		return "has been held back by a lazy portal";
	return NULL;
}

static const char *
find_group_stall(const struct host *host, const struct tcp_group_core *group_core)
{
	const char *stall = NULL;

	UL_LIST_FOREACH(link, &group_core->conns) {
		const struct tcp_conn *conn = UL_CONTAINER(link, struct tcp_conn, core_link);

		if (stall == NULL && conn->fd >= 0)
			stall = find_stall(host, conn);
	}
	return stall;
}

void
tcp_check_stalls(const struct host *host)
{
	const char *stall =
		host->node->state == SIM_RUNNING ? visit_group_cores(host, find_group_stall) : NULL;

	REQUIRE(host->run, stall == NULL,
		"connection: node %u keeps a socket that %s for longer than timeout",
		host->node->number, stall);
}

static const char *
flow_leftover(const struct tcp_conn *conn, const struct tcp_conn *peer)
{
	if (conn->fixed.format.extended &&
	    conn->flow.window + peer->flow.window_due != UL_TCP_WINDOW)
		return "the two ends of a socket disagree about its window";
	if (conn->tx.long_bytes != 0 || conn->rx.answering != 0)
		return "a socket counts a frame that has left";
	for (unsigned i = 0; i < ULNET_PORTALS; i++) {
		const struct tcp_portal *portal = &conn->flow.portals[i];

		if (portal->slots_used != 0 || portal->waiting != 0)
			return "an offer's slot is not released, or a PUT still counts as waiting";
		if (portal->credits != peer->flow.portals[i].granted)
			return "the two ends of a socket disagree about a portal's credits";
	}
	return NULL;
}

static const char *
socket_leftover(const struct host *host, const struct tcp_conn *conn)
{
	struct sim_socket_info info = sim_socket_info(sim_socket_of(host->node, conn->fd));
	const struct watched *peer = info.peer != NULL ? *sim_socket_user(info.peer) : NULL;

	watch(host, conn);
	if (info.unsent + info.unread != 0 || ul_tcp_has_output(conn))
		return "bytes stay in a socket";
	/* Without keepalives, nothing tells of a peer that has vanished. */
	if (info.peer == NULL)
		return NULL;
	if (conn->rx.end != conn->rx.start || conn->rx.payload.left != 0)
		return "a frame stays half received";
	return peer != NULL ? flow_leftover(conn, peer->conn) : "a connection has one end only";
}

static const char *
group_leftover(const struct host *host, const struct tcp_group_core *group_core)
{
	const char *leftover = NULL;

	if (group_core->state != UL_TCP_GROUP_CORE_OPEN)
		return "a group of sockets does not finish closing";
	if (group_core->refs != 0)
		return "a transfer on a socket does not end";
	UL_LIST_FOREACH(link, &group_core->conns)
		if (leftover == NULL)
			leftover = socket_leftover(host,
						   UL_CONTAINER(link, struct tcp_conn, core_link));
	return leftover;
}

const char *
tcp_find_unrest(const struct host *host)
{
	return visit_group_cores(host, group_leftover);
}
