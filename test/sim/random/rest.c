/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks that idle nodes have returned every resource. Each function names a leftover, or NULL. */
#include "engine/engine.h"
#include "link/o2ib/conn.h"
#include "link/tcp/conn.h"
#include "lnet/md.h"
#include "mem/state.h"
#include "sim/random/run.h"

static uint32_t
owed_by(const struct o2ib_conn *conn)
{
	return conn->credits.owed + conn->credits.earned;
}

static const char *
conn_leftover(const struct o2ib_conn *conn)
{
	struct sim_qp_info info;

	if (conn->state != O2IB_CONN_OPEN)
		return "a connection does not finish closing";
	if (conn->own_used + conn->rx_used + conn->mapped + conn->lazy.parked != 0)
		return "a transfer does not end";
	if (conn->credits.reserved != conn->params.depth || owed_by(conn) >= conn->credits.hiw)
		return "credits are not returned";
	if ((conn->ctrl.paused | conn->peer_ctrl.paused) != 0)
		return "a portal stays paused";
	info = sim_qp_info(conn->qp);
	/* Without keepalives, nothing tells of a peer that has vanished. */
	if (info.peer == NULL || info.broken || sim_qp_info(info.peer).broken)
		return NULL;
	if (!sim_qp_info(info.peer).attached)
		return "a connection has one end only";
	if (conn->credits.send + owed_by(info.peer->user) != conn->params.depth)
		return "credits are not back at their starting value";
	return NULL;
}

static const char *
o2ib_leftover(struct o2ib_ni_core *ni_core, int32_t credits)
{
	if (!ul_list_empty(&ni_core->zombies) ||
	    ul_pool_in_use(ni_core->base.dispatch.dial_pool) != 0)
		return "a dial or a dead connection stays";
	UL_LIST_FOREACH(link, &ni_core->conns) {
		const char *leftover =
			conn_leftover(UL_CONTAINER(link, struct o2ib_conn, ni_core_link));

		if (leftover != NULL)
			return leftover;
	}
	return ni_core->credits != credits ? "the net's credits are not returned" : NULL;
}

static const char *
tcp_leftover(struct tcp_ni_core *ni_core)
{
	if (ul_pool_in_use(ni_core->queued_tx_pool) != 0 ||
	    ul_pool_in_use(ni_core->base.dispatch.dial_pool) != 0)
		return "a queued request or a dial stays";
	return NULL;
}

static bool
any_in_use(const struct ul_buffer_set *sets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ul_pool_in_use(sets[i].set) != 0)
			return true;
	return false;
}

static const char *
core_leftover(const struct host *host, struct ulnet_core *core)
{
	const char *leftover = NULL;

	if (any_in_use(&ul_mem_core_of(core)->messages, 1))
		return "a message buffer is not returned";
	if (any_in_use(ul_mem_core_of(core)->buffers, UL_BUF_CLASSES))
		return "a pool buffer is not returned";
	if (any_in_use(ul_mem_core_of(core)->bounces, UL_BOUNCE_CLASSES))
		return "a bounce buffer is not returned";
	FOR_EACH_NI(rail, host) {
		struct ul_ni_core *ni_core = rail_ni(rail)->cores[core->index];

		if (ni_core == NULL || leftover != NULL)
			continue;
		if (ul_pool_in_use(ul_lnet_core_of(ni_core->core)->pools[ni_core->ni->index]) != 0)
			leftover = "an operation's descriptor is not returned";
		else if (is_tcp(rail))
			leftover = tcp_leftover(ul_tcp_ni_core_of(ni_core));
		else
			leftover = o2ib_leftover(o2ib_ni_core_of(ni_core), rail->credits);
	}
	return leftover;
}

static const char *
host_leftover(const struct host *host)
{
	struct sim_node *node = host->node;
	const char *leftover = NULL;
	unsigned ends = 0;

	for (unsigned i = 0; leftover == NULL && i < node->config.cores; i++)
		leftover = core_leftover(host, node->cores[i]);
	if (leftover == NULL)
		leftover = tcp_find_unrest(host);
	if (leftover == NULL)
		leftover = routes_find_leftover(host);
	if (leftover != NULL)
		return leftover;
	while (sim_socket_at(node, NULL, ends) != NULL)
		ends++;
	FOR_EACH_RAIL(rail, host) {
		if (is_tcp(rail))
			continue;
		if (sim_reach(rail_hca(rail), NULL, SIZE_MAX) & ~host->lasting_reach)
			return "a key stays valid, or a request uncompleted";
		if (rail_hca(rail)->stats.devs != (rail_ni(rail) != NULL))
			return "a lost device is not replaced and closed";
		ends += rail_hca(rail)->stats.qps;
	}
	if (sim_counter(node, "keys_in_use") != 0 || sim_counter(node, "parked") != 0 ||
	    sim_counter(node, "parked_bytes") != 0)
		return "the gauge keys_in_use, parked or parked_bytes does not fall to 0";
	return sim_counter(node, "conns") != ends ? "a queue pair or a socket has no connection"
						  : NULL;
}

const char *
find_leftover(struct run *run)
{
	const char *leftover = NULL;

	FOR_EACH_HOST(host, run)
		if (!ul_list_empty(&host->node->engine->links.leaving))
			return "a net that was removed is not freed";
	for (unsigned i = 0; leftover == NULL && i < run->host_count; i++)
		leftover = host_leftover(&run->hosts[i]);
	return leftover;
}

int32_t
net_credits_of(const struct rail *rail)
{
	struct ul_ni_core *ni_core = rail_ni(rail)->cores[__builtin_ctz(rail->host->net_cores)];

	return is_tcp(rail) ? 0 : o2ib_ni_core_of(ni_core)->credits;
}
