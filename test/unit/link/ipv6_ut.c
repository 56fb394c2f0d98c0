/* SPDX-License-Identifier: BSD-3-Clause */
/* tcp over IPv6, in the simulator. A node with extensions=0 stands for a kernel. */
#include "link/ni.h"
#include "lnet/ping.h"
#include "rig/sim.h"
#include "sim/rails.h"
#include "util/bytes.h"

#define ACK .flags = ULNET_PUT_ACK
#define KERNEL "extensions=0"
#define ADD_IPV6(settings, ...)                                                                    \
	add_node_with(settings, (struct sim_node_config){.rails = "tcp", .ipv6 = 1, __VA_ARGS__})

/* Short and long PUTs and GETs, which the target sees come from @known_as. */
static void
exchange(struct sim_node *from, struct sim_node *to, struct ulnet_nid known_as)
{
	static const uint32_t lengths[] = {0, 100, 8704, 8705, 300000};

	for (size_t i = 0; i < UL_COUNT(lengths); i++) {
		uint32_t length = lengths[i];
		struct op *sink = EXPOSE(to, .length = length, ONCE);
		struct op *put = PUT(from, to, .length = length, ACK), *source, *get;

		CHECK_EQ(outcome(put), 0);
		CHECK(received(sink, put->original, length));
		CHECK(ulnet_nid_equal(&sink->latest.peer, &known_as));
		source = EXPOSE(to, .length = length, .threshold = 1,
				.flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK);
		get = GET(from, to, .length = length);
		CHECK_EQ(outcome(get), 0);
		CHECK(received(get, source->original, length));
	}
}

TEST(messages_go_both_ways_in_either_protocol)
{
	static const char *const settings[] = {"", KERNEL, "service=9988",
					       ("service=9988 " KERNEL)};

	for (size_t i = 0; i < UL_COUNT(settings); i++) {
		struct sim_node *a, *b;

		rig_begin_sim(i);
		a = ADD_IPV6(settings[i], .cores = 2);
		b = ADD_IPV6(settings[i], .cores = 1);
		CHECK_IS(UL_NID_TEXT(ul_nid_pack(&b->nid)), "2001:db8::a00:2@tcp");
		exchange(a, b, a->nid);
		exchange(b, a, b->nid);
		CHECK_EQ(counter(a, "protocol_errors") + counter(b, "protocol_errors"), 0);
		rig_end();
	}
}

TEST(a_client_is_a_process_to_ulnet_and_a_host_to_a_kernel)
{
	struct sim_node *client, *server, *kernel;
	struct ulnet_nid process;

	rig_begin_sim(1);
	client = ADD_IPV6("", .dial_only = true);
	server = ADD_IPV6("", .cores = 1);
	kernel = ADD_IPV6(KERNEL, .cores = 1);
	process = net_nid(client->net);
	CHECK(process.process != 0 && ulnet_nid_is_ipv6(&process));
	exchange(client, server, process);
	process.process = 0;
	exchange(client, kernel, process);
	rig_end();
}

TEST(failures_and_lazy_portals_work_with_the_large_header)
{
	struct sim_node *a, *b;
	struct op *put, *sink;

	rig_begin_sim(1);
	a = ADD_IPV6("", .cores = 1);
	b = ADD_IPV6("", .cores = 1);
	CHECK_EQ(outcome(GET(a, b, .length = 10)), -ENODATA);
	for (uint32_t length = 10; length <= 100000; length *= 100) {
		put = PUT(a, b, .portal = LAZY_PORTAL, .length = length, ACK);
		rig_run_for(50);
		CHECK(!put->ended);
		sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = length, ONCE);
		CHECK_EQ(outcome(put), 0);
		CHECK(received(sink, put->original, length));
	}
	rig_end();
}

TEST(dials_that_cross_leave_one_group)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct sim_node *a, *b;
		struct op *there, *back;

		rig_begin_sim(seed);
		a = ADD_IPV6(KERNEL, .cores = 1);
		b = ADD_IPV6(KERNEL, .cores = 1);
		there = PING(a, b);
		back = PING(b, a);
		CHECK(outcome(there) == 0 && outcome(back) == 0);
		rig_run_for(3000);
		CHECK_EQ(peer_info(a, b).connections, peer_info(b, a).connections);
		CHECK(peer_info(a, b).connections >= 3);
		rig_end();
	}
}

/* The simulator ends the run if a kernel's request is sent over IPv6 from a port above 1023. */
TEST(a_kernel_is_never_greeted_from_an_unprivileged_port)
{
	for (unsigned dial_only = 0; dial_only <= 1; dial_only++) {
		struct sim_node *a, *b, *kernel;

		rig_begin_sim(1);
		a = ADD_IPV6("use_privileged_port=0", .dial_only = dial_only);
		b = ADD_IPV6("require_privileged_port=0", .cores = 1);
		kernel = ADD_IPV6(KERNEL " require_privileged_port=0", .cores = 1);
		CHECK_EQ(outcome(PING(a, b)), 0);
		CHECK(outcome(PING(a, kernel)) != 0);
		CHECK_LOGGED("must be dialled from a privileged port");
		CHECK_COUNTER(kernel, "accepts", 0);
		rig_end();
	}
}

TEST(an_allow_list_takes_prefixes)
{
	struct sim_node *server, *known, *stranger;

	rig_begin_sim(1);
	server = ADD_IPV6(
		"", .allow = LIST("2001:db8::a00:0/127@tcp", "2001:db8::a00:2@tcp", "*.*.*.*@tcp"));
	known = ADD_IPV6("", .cores = 1);
	stranger = ADD_IPV6("", .cores = 1);
	CHECK_EQ(outcome(PING(known, server)), 0);
	CHECK_EQ(outcome(PING(stranger, server)), -ECONNREFUSED);
	CHECK(counter(server, "rejects_sent") != 0);
	rig_end();
}

TEST(families_do_not_mix_on_one_net)
{
	struct sim_node *four, *six, *both;

	rig_begin_sim(1);
	four = add_rails_node("", "tcp");
	six = ADD_IPV6("", .cores = 1);
	both = add_node_with("", (struct sim_node_config){.rails = "tcp tcp", .ipv6 = 2});
	CHECK_EQ(outcome(PING(four, six)), -EHOSTUNREACH);
	CHECK_EQ(outcome(PING(six, four)), -EHOSTUNREACH);
	CHECK_EQ(counter(four, "dials") + counter(six, "dials"), 0);
	exchange(both, four, both->nids[0]);
	exchange(both, six, both->nids[1]);
	rig_end();
}

TEST(o2ib_refuses_an_ipv6_address)
{
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.nid = {.type = ULNET_NET_O2IB, .addr = {0x20010db8, 0, 0, 1}},
	};

	rig_begin_sim(1);
	CHECK_EQ(ulnet_net_add(add_rails_node("", "tcp")->engine, &opts, NULL), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "o2ib has no IPv6");
	rig_end();
}

/* A caller with a /64 can present any number of addresses. */
TEST(connected_peers_outlast_a_flood_of_addresses)
{
	struct sim_node *a, *b;
	uint64_t keys[2];

	rig_begin_sim(1);
	a = ADD_IPV6("", .cores = 1);
	b = ADD_IPV6("", .cores = 1);
	keys[0] = ul_nid_pack(&a->nid);
	keys[1] = ul_nid_pack(&b->nid);
	exchange(a, b, a->nid);
	for (uint32_t i = 1; i < 600000; i++)
		ul_inet6_intern((uint32_t[]){0x20010db8, 1, 0, i});
	CHECK_IS(UL_NID_TEXT(keys[0]), "2001:db8::a00:1@tcp");
	CHECK_IS(UL_NID_TEXT(keys[1]), "2001:db8::a00:2@tcp");
	exchange(b, a, b->nid);
	rig_end();
}

TEST(the_ping_buffer_of_an_ipv6_node_has_the_kernels_layout)
{
	uint8_t buffer[512];
	struct sim_node *node;

	rig_begin_sim(1);
	node = ADD_IPV6("", .cores = 1);
	CHECK_EQ(ul_ping_write(node->net, false, buffer), 56);
	CHECK_EQ(ul_get32(buffer + 4), 0x7e);
	CHECK(ul_get32(buffer + 12) == 1 && ul_get64(buffer + 16) == UL_NID_LO);
	CHECK(ul_get32(buffer + 28) == 56 && ul_get32(buffer + 32) == 0x15aac0de);
	CHECK(memcmp(buffer + 36, "\x0c\x02\0\0\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\x0a\0\0\x01", 20) ==
	      0);
	rig_end();
}

TEST(a_ping_lists_the_primary_nid_first_in_either_family)
{
	for (unsigned ipv6 = 1; ipv6 <= 2; ipv6++) {
		const struct sim_node_config config = {.rails = "tcp tcp1", .ipv6 = ipv6};
		struct sim_node *a, *b;

		rig_begin_sim(1);
		a = add_node_with("", config);
		b = add_node_with("", config);
		for (unsigned rail = 0; rail < 2; rail++) {
			struct op *ping = PING(a, RAIL(b, rail));

			CHECK_EQ(outcome(ping), 0);
			CHECK_EQ(ping->ping.features & 0x60, ipv6 == 1 ? 0x60 : 0x20);
			CHECK_EQ(ping->ping.count, 2);
			for (unsigned i = 0; i < 2; i++)
				CHECK(ulnet_nid_equal(&ping->ping_entries[i].nid, &b->nids[i]) &&
				      ping->ping_entries[i].up);
		}
		rig_end();
	}
}

TEST(discovery_spreads_traffic_over_ipv6_rails_and_over_both_families)
{
	for (unsigned i = 0; i < 6; i++) {
		struct sim_node_config config = {.rails = i % 3 == 2 ? "tcp tcp" : "tcp tcp1",
						 .ipv6 = 1 + i % 3};
		struct sim_node *a, *b;
		uint64_t before[2];

		rig_begin_sim(i);
		b = add_node_with("", config);
		config.dial_only = i >= 3;
		a = add_node_with("", config);
		CHECK_EQ(outcome(PING(a, b)), 0);
		rig_run_for(2000);
		for (unsigned rail = 0; rail < 2; rail++)
			before[rail] = sim_rail_bytes(a, rail);
		for (unsigned n = 0; n < 10; n++) {
			struct op *sink = EXPOSE(b, .length = 100000, ONCE);

			CHECK_EQ(outcome(PUT(a, b, .length = 100000, ACK)), 0);
			CHECK(ulnet_nid_equal(&sink->latest.peer, &a->nid));
		}
		for (unsigned rail = 0; rail < 2; rail++)
			CHECK(sim_rail_bytes(a, rail) - before[rail] >= 400000);
		rig_end();
	}
}
