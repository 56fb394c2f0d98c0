/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections that must not stay as they are, though a timer would clear them up in the end. */
#include "o2ib/control.h"
#include "sim/random/run.h"

void
conn_check(struct run *run, const struct o2ib_conn *conn)
{
	struct sim_qp_info info = sim_qp_info(conn->qp);

	REQUIRE(run, !info.overran,
		"connection: conn %u stays open after its completion queue has reported an overrun",
		info.conn);
	REQUIRE(run, conn->parked < conn->rx_hold,
		"connection: %u PUTs that wait on lazy portals stop conn %u", conn->parked,
		info.conn);
}

/* Whether the core has it, and has not been told to close it. */
static bool
is_kept(const struct o2ib_conn *conn)
{
	return conn->life == O2IB_LIFE_HANDED && !conn->hangup_sent;
}

void
conns_check_incarnations(struct run *run, const struct host *host)
{
	for (unsigned net = 0; net < run->nets; net++) {
		uint64_t incarnations[MAX_HOSTS] = {0};

		if (is_tcp(run, net))
			continue;
		UL_LIST_FOREACH(link, &o2ib_net_of(host->node->nets[net])->conns) {
			const struct o2ib_conn *conn =
				UL_CONTAINER(link, struct o2ib_conn, net_link);
			unsigned number = conn->format.peer & 0xff;
			uint64_t *seen = &incarnations[number - 1];

			if (!is_kept(conn))
				continue;
			REQUIRE(run, *seen == 0 || *seen == conn->format.peer_incarnation,
				"connection: node %u keeps connections to two lives of node %u",
				host->node->number, number);
			*seen = conn->format.peer_incarnation;
		}
	}
}
