/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks for connections that should have been closed at once, and that a timeout would hide. */
#include "link/o2ib/control.h"
#include "link/tcp/control.h"
#include "sim/random/run.h"

void
conn_check(struct run *run, const struct o2ib_conn *conn)
{
	struct sim_qp_info info = sim_qp_info(conn->qp);

	REQUIRE(run, !info.overran,
		"connection: conn %u stays open after its completion queue has reported an overrun",
		info.conn);
	REQUIRE(run, conn->lazy.parked < conn->params.rx_hold,
		"connection: %u PUTs that wait on lazy portals stop conn %u", conn->lazy.parked,
		info.conn);
}

static void
check_incarnation(const struct host *host, uint64_t all_seen[][SIM_MAX_HCAS], uint64_t nid,
		  uint64_t incarnation)
{
	struct ulnet_nid peer = ul_nid_unpack(nid);
	unsigned number = nid & 0xff;
	uint64_t *seen = &all_seen[number - 1][rail_at(host->run, &peer)->index];

	/* Each start of a dial-only node has another NID. */
	if (ul_nid_process(nid) != 0)
		return;
	REQUIRE(host->run, *seen == 0 || *seen == incarnation,
		"connection: node %u keeps connections to two incarnations of node %u",
		host->node->number, number);
	*seen = incarnation;
}

static void
check_o2ib_net(const struct host *host, const struct ulnet_net *net)
{
	uint64_t seen[MAX_HOSTS][SIM_MAX_HCAS] = {0};

	UL_LIST_FOREACH(link, &o2ib_ni_of(net)->conns) {
		const struct o2ib_cm *conn = UL_CONTAINER(link, struct o2ib_cm, ni_link);

		if (conn->state == O2IB_CM_ESTABLISHED)
			check_incarnation(host, seen, conn->params.format.peer,
					  conn->params.format.peer_incarnation);
	}
}

static void
check_tcp_net(const struct host *host, const struct ulnet_net *net)
{
	uint64_t seen[MAX_HOSTS][SIM_MAX_HCAS] = {0};

	UL_LIST_FOREACH(peer_link, &ul_tcp_ni_of(net)->peers) {
		const struct tcp_peer *peer = UL_CONTAINER(peer_link, struct tcp_peer, ni_link);

		UL_LIST_FOREACH(link, &peer->groups) {
			const struct tcp_conn_group *group =
				UL_CONTAINER(link, struct tcp_conn_group, link);

			if (group->state == UL_TCP_GROUP_ENDED)
				continue;
			check_incarnation(host, seen, peer->base->key,
					  group->established.incarnation);
			check_incarnation(host, seen, peer->base->key,
					  peer->base->node.incarnation);
		}
	}
}

void
conns_check_incarnations(const struct host *host)
{
	FOR_EACH_NI(rail, host)
		(is_tcp(rail) ? check_tcp_net : check_o2ib_net)(host, rail_ni(rail));
}
