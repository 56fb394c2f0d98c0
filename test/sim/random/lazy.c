/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory of PUTs that wait on lazy portals stays within lazy_bytes, except for what each
 * connection is guaranteed and what its sender had sent before it could be held back.
 */
#include "link/o2ib/control.h"
#include "link/tcp/control.h"
#include "sim/random/run.h"

#define GUARANTEED_PUTS 8U

struct account {
	uint64_t payload; /* the least that the parked PUTs can take */
	uint64_t allowed;
};

static void
add_o2ib_net(const struct host *host, const struct ulnet_net *net, struct account *account)
{
	UL_LIST_FOREACH(link, &o2ib_ni_of(net)->conns) {
		const struct o2ib_conn *conn = &UL_CONTAINER(link, struct o2ib_cm, ni_link)->conn;
		uint32_t puts = GUARANTEED_PUTS;

		if (conn->lazy.parked == 0)
			continue;
		for (unsigned portal = 0; portal < ULNET_PORTALS; portal++)
			puts += conn->lazy.parked_on[portal] != 0 ? conn->params.depth : 0;
		/* This many PUTs return their credits while other cores try to match them. */
		if (host->node->config.cores > 1)
			puts += net->tunables.lazy_limit + conn->params.depth;
		account->payload += (uint64_t)conn->lazy.parked * ULNET_MAX_LENT;
		account->allowed +=
			UL_MIN(puts, conn->lazy.parked) *
			(sizeof(struct o2ib_xfer) + UL_ROUND_UP(conn->params.max_received, 4096));
	}
}

/* Large payloads add nothing to the limit: they stay with the sender, or in the socket. */
static void
add_tcp_socket(const struct host *host, const struct tcp_conn *conn, struct account *account)
{
	uint32_t puts = 0;

	for (unsigned portal = 0; portal < ULNET_PORTALS; portal++)
		if (conn->flow.portals[portal].waiting != 0)
			puts += 1 + (conn->fixed.format.extended ? UL_TCP_MAX_CREDITS + UL_TCP_SLOTS
								 : 0);
	if (host->node->config.cores > 1)
		puts += UL_TCP_MAX_ACTIVE;
	account->payload += (uint64_t)conn->rx.parked * UL_TCP_ROOM;
	account->allowed += UL_MIN(puts, conn->rx.parked) * sizeof(struct tcp_xfer);
}

static void
add_tcp_net(const struct host *host, const struct ulnet_net *net, struct account *account)
{
	UL_LIST_FOREACH(peer, &ul_tcp_ni_of(net)->peers)
		UL_LIST_FOREACH(group, &UL_CONTAINER(peer, struct tcp_peer, ni_link)->groups)
			UL_LIST_FOREACH(conn,
					&UL_CONTAINER(group, struct tcp_conn_group, link)->conns)
				add_tcp_socket(host,
					       UL_CONTAINER(conn, struct tcp_conn, control.link),
					       account);
}

void
lazy_check(const struct host *host)
{
	struct sim_node *node = host->node;
	struct account account = {0};
	uint64_t bytes = 0, puts = 0;

	if (node->state != SIM_RUNNING)
		return;
	FOR_EACH_NI(rail, host) {
		for (unsigned core = 0; core < node->config.cores; core++) {
			const struct ul_ni_core *ni_core = rail_ni(rail)->cores[core];

			bytes += ni_core != NULL ? ni_core->counters.parked_bytes : 0;
			puts += ni_core != NULL ? ni_core->counters.parked : 0;
		}
	}
	if (bytes == 0 && puts == 0)
		return;
	account.allowed = node->net->tunables.lazy_bytes;
	FOR_EACH_NI(rail, host)
		(is_tcp(rail) ? add_tcp_net : add_o2ib_net)(host, rail_ni(rail), &account);
	REQUIRE(host->run, account.payload <= bytes && bytes <= account.allowed,
		"lazy_bytes: node %u counts %zu bytes of waiting PUTs, holds at least %zu and may "
		"hold %zu",
		node->number, (size_t)bytes, (size_t)account.payload, (size_t)account.allowed);
}
