/* SPDX-License-Identifier: BSD-3-Clause */
/* Between ulnet nodes each core has its own socket, and depends on no other core. */
#include <stdio.h>

#include "raw.h"

/* The rig goes on without this core, as if its thread had other work, until the result is put back.
 */
static struct ulnet_core *
stop_polling(struct node *node, unsigned index)
{
	struct ulnet_core *core = node->cores[index];

	node->cores[index] = NULL;
	return core;
}

/* A PUT from the client's @core, and the server's PUT in answer to it. */
static void
round_trip(struct node *client, unsigned core, struct node *server, struct op *service)
{
	struct op *reply = EXPOSE(client, .core = core, ONCE), *answer = op_new();
	unsigned before = service->requests;
	struct ulnet_op op = {.size = sizeof(op), .portal = PORTAL, .flags = ULNET_PUT_ACK};

	PUT(client, server, .core = core);
	WAIT_FOR(service->requests == before + 1);
	CHECK_EQ(service->latest.peer_core, core + 1);
	op.peer = service->latest.peer;
	op.peer_core = service->latest.peer_core;
	op.fn = op_record;
	op.arg = answer;
	answer->core = service->core;
	answer->started = 1;
	CHECK_EQ(ulnet_put(service->core, &op, &answer->handle), 0);
	CHECK_EQ(outcome(answer), 0);
	CHECK_EQ(outcome(reply), 0);
}

/* With two server cores, the second client core's socket is not on the core of the service. */
TEST(a_core_that_stops_polling_or_detaches_delays_no_other)
{
	for (unsigned i = 0; i < 4; i++) {
		struct node *client = TCP_NODE(.cores = 2, .dial_only = i & 1);
		struct node *server = TCP_NODE(.cores = i & 2 ? 2 : 1);
		struct op *service = EXPOSE(server, .flags = OPEN), *awaited;
		struct ulnet_core *idle;

		round_trip(client, 0, server, service);
		idle = stop_polling(client, 0);
		for (unsigned n = 0; n < 3; n++)
			round_trip(client, 1, server, service);
		client->cores[0] = idle;
		CHECK_EQ(ulnet_portal_set_lazy(server->engine, 9, true), 0);
		awaited = PUT(client, server, .core = 1, .portal = 9, .flags = ULNET_PUT_ACK);
		CHECK(node_detach(client, 1U << 0) < 900);
		rig_run_for(2000);
		EXPOSE(server, .portal = 9, ONCE);
		CHECK_EQ(outcome(awaited), 0);
		round_trip(client, 1, server, service);
		CHECK_EQ(counter(client, "forwarded"), 0);
		CHECK(counter(client, "dials") == 2 && counter(server, "dials") == 0);
		rig_reset();
	}
}

/* The two clients dial in turn, so going by load alone would give each client one core. */
TEST(one_peers_small_messages_spread_over_the_servers_cores)
{
	struct node *server = TCP_NODE(.cores = 2);
	struct node *clients[] = {TCP_NODE(.cores = 2), TCP_NODE(.cores = 2, .dial_only = true)};
	struct op *seen[2];

	for (unsigned core = 0; core < 2; core++)
		seen[core] = EXPOSE(server, .core = core, .flags = OPEN);
	for (unsigned i = 0; i < 4; i++)
		CHECK_EQ(outcome(PUT(clients[i % 2], server, .core = i / 2, .flags = ULNET_PUT_ACK,
				     .header_data = 1 + 9 * (i % 2))),
			 0);
	CHECK(seen[0]->header_sum == 11 && seen[1]->header_sum == 11);
	CHECK_COUNTER(server, "forwarded", 0);
}

TEST(each_core_dials_conns_per_peer_sockets)
{
	struct node *client = TCP_NODE(.cores = 3, .settings = LIST("conns_per_peer=2"));
	struct node *server = TCP_NODE(.cores = 1);
	struct op *ops = op_new();

	for (unsigned core = 0; core < 3; core++)
		PING_WITH(client, server, .core = core, .into = ops);
	WAIT_FOR(ops->finals == 3 && counter(client, "conns") == 6);
	rig_run_for(2000);
	CHECK(ops->failures == 0 && counter(client, "dials") == 6);
}

TEST(a_core_that_is_refused_a_socket_uses_anothers)
{
	struct node *client = TCP_NODE(.cores = 3);
	struct node *server = TCP_NODE(.settings = LIST("max_conns_per_peer=1"));
	struct op *ops = op_new();

	for (unsigned core = 0; core < 3; core++)
		PING_WITH(client, server, .core = core, .into = ops);
	WAIT_TIMED(ops->finals == 3);
	CHECK(ops->failures == 0 && counter(client, "conns") == 1);
}

static void
ping_from_every_core(struct node *server, struct node *client, uint64_t dials)
{
	struct op *ops = op_new();

	for (unsigned core = 0; core < 3; core++)
		PING_WITH(server, client, .core = core, .into = ops);
	AWAIT(ops->finals == 3, 2000);
	CHECK_EQ(ops->failures, 0);
	CHECK_COUNTER(server, "dials", dials);
}

TEST(every_core_reaches_a_caller_that_refuses_to_be_dialled)
{
	struct node *server = TCP_NODE(.cores = 3);
	struct node *client = TCP_NODE(.allow = LIST("192.0.2.1@tcp"));

	connect_nodes(client, server);
	ping_from_every_core(server, client, 1);
}

/* The client dials the server's port, but listens on another. On that port, nothing answers. */
TEST(every_core_reaches_a_caller_behind_a_firewall)
{
	struct node *server = TCP_NODE(.cores = 3), *client;
	struct raw silent = raw_beside(server, 1);
	char service[32];

	snprintf(service, sizeof(service), "service=%u", free_port());
	client = NODE(.nid = ul_nid_unpack(silent.nid), .settings = LIST(service));
	client->net->tunables.service = rig_port;
	connect_nodes(client, server);
	ping_from_every_core(server, client, 1);
}

TEST(every_core_reaches_a_caller_behind_nat_without_dialling)
{
	struct node *server = TCP_NODE(.cores = 3, .settings = LIST("accept_nat=1"));
	struct node *client = nat_node(NULL);

	connect_nodes(client, server);
	ping_from_every_core(server, client, 0);
}
