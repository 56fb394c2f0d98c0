/* SPDX-License-Identifier: BSD-3-Clause */
/* Several nets on one address, and what a net says about its settings. */
#include <netinet/tcp.h>

#include "raw.h"

static uint64_t
on_net(uint64_t nid, uint64_t number)
{
	return nid | number << 32;
}

TEST(nets_on_one_address_share_its_port)
{
	struct node *nodes[] = {node_create((struct node_config){.cores = 1}),
				node_create((struct node_config){.cores = 3})};
	uint64_t nids[2];

	for (unsigned i = 0; i < 2; i++) {
		CHECK_EQ(ADD_NET(nodes[i], .tcp = true), 0);
		CHECK_EQ(ulnet_setting_set(nodes[i]->engine, "discovery", 0), 0);
		nids[i] = nid_of(nodes[i]);
		for (unsigned number = 1; number <= 2; number++)
			CHECK_EQ(ADD_NET(nodes[i], .nid = ul_nid_unpack(on_net(nids[i], number))),
				 0);
		node_attach(nodes[i]);
		CHECK(nodes[i]->net->up);
	}
	for (unsigned number = 0; number <= 2; number++) {
		struct op *seen = EXPOSE(nodes[!(number % 2)], .flags = OPEN, .match_bits = number);

		CHECK_EQ(outcome(PUT(nodes[number % 2], AT(on_net(nids[!(number % 2)], number)),
				     .flags = ULNET_PUT_ACK, .match_bits = number)),
			 0);
		CHECK_EQ(ul_nid_pack(&seen->latest.peer), on_net(nids[number % 2], number));
	}
	WAIT_FOR(counter(nodes[0], "conns") == 3 && counter(nodes[1], "conns") == 3);
}

static uint32_t
user_timeout_ms(const struct ulnet_net *net)
{
	const struct tcp_peer *peer =
		UL_CONTAINER(ul_tcp_ni_of(net)->peers.next, struct tcp_peer, ni_link);
	uint32_t ms = 0;

	getsockopt(UL_CONTAINER(peer->group->conns.next, struct tcp_conn, control.link)->fd,
		   IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, &(socklen_t){sizeof(ms)});
	return ms;
}

/* The raw peer at the same address, on the net of @node and connecting to it. */
static struct raw
toward(struct raw raw, struct node *node)
{
	raw.nid = ul_ni_nid_at(node->net, (uint32_t)raw.nid);
	raw.node = node;
	return raw;
}

TEST(each_net_on_a_port_keeps_its_own_rules)
{
	struct node *node = TCP_NODE(.cores = 1), first, second, absent;
	struct raw one = raw_beside(node, 1), two = raw_beside(node, 2), raw;
	uint64_t nid = nid_of(node);

	node_stop(node);
	CHECK(node == node_create((struct node_config){.cores = 1}));
	CHECK_EQ(ADD_NET(node, .nid = ul_nid_unpack(nid), .allow = LIST(UL_NID_TEXT(one.nid))), 0);
	first = *node;
	CHECK_EQ(ADD_NET(node, .nid = ul_nid_unpack(on_net(nid, 1)), .settings = LIST("timeout=7"),
			 .allow = LIST(UL_NID_TEXT(on_net(two.nid, 1)))),
		 0);
	second = absent = *node;
	CHECK_EQ(ADD_NET(node, .nid = ul_nid_unpack(on_net(nid, 2)),
			 .settings = LIST("require_privileged_port=1")),
		 0);
	node_attach(node);

	raw = toward(one, &first);
	raw_dial(&raw, UL_TCP_CONTROL);
	raw = toward(two, &second);
	raw_dial(&raw, UL_TCP_CONTROL);
	CHECK(user_timeout_ms(first.net) == 100000 && user_timeout_ms(second.net) == 14000);

	absent.nid = ul_nid_unpack(on_net(nid, 3));
	for (unsigned i = 0; i < 4; i++) {
		raw = toward(i == 0 ? two : one,
			     (struct node *[]){&first, &second, node, &absent}[i]);
		CHECK_EQ(raw_drain(raw_send_hello(&raw, UL_TCP_BULK_OUT)), 0);
	}
	CHECK(counter(node, "conns") == 2 && counter(node, "rejects_sent") == 4);
	CHECK(incoming_count(first.net) == 0 && incoming_count(second.net) == 0);
}

TEST(credits_are_said_to_have_no_effect)
{
	static const char *const settings[] = {"credits=256", "peer_credits=8", "credits=1024",
					       "peer_credits=32"};

	for (unsigned i = 0; i < UL_COUNT(settings); i++) {
		log_capture(ULNET_LOG_WARNING);
		node_stop(TCP_NODE(.settings = LIST(settings[i])));
		CHECK_EQ(times_logged("have no effect"), i >= 2);
	}
}
