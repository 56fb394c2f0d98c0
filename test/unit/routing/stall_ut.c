/* SPDX-License-Identifier: BSD-3-Clause */
/* End nodes, while a router or one of their own cores stalls. */
#include "site.h"

static struct op *
watch_server(void)
{
	struct op *record = op_new();
	struct ulnet_op op = {
		.size = sizeof(op), .peer = server->nid, .fn = op_record, .arg = record};

	record->core = client->cores[0];
	record->started = 1;
	CHECK_EQ(ulnet_watch(client->cores[0], &op, &record->handle), 0);
	return record;
}

TEST(a_watch_outlasts_the_stall_of_one_of_two_routers)
{
	for (unsigned second = 0; second < 2; second++) {
		struct sim_node *other;
		struct op *watch;

		site_begin(&sites[0]);
		other = site_add_router(&sites[0], 0);
		sim_node_freeze(second ? other : router, true);
		watch = watch_server();
		sim_run_for(world, 2500);
		sim_node_freeze(second ? other : router, false);
		sim_run_for(world, 10000);
		CHECK(!watch->ended);
		cancel(watch);
		outcome(watch);
		rig_end();
	}
}

TEST(a_watch_ends_if_its_first_probe_is_lost)
{
	struct op *watch;

	site_begin(&sites[0]);
	sim_node_stop(server);
	watch = watch_server();
	sim_run_for(world, 100);
	restart_node(server);
	ROUTE(server, client, router->nids[1]);
	AWAIT(watch->ended, 6000);
	CHECK_EQ(watch->status, -ECONNRESET);
	rig_end();
}

TEST(routed_puts_that_wait_for_a_stalled_core_keep_to_lazy_bytes)
{
	struct op *puts;

	rig_begin_sim(1);
	client = add_rails_node("", "tcp");
	server = add_node_with("lazy_bytes=1048576 lazy_limit=8",
			       (struct sim_node_config){.cores = 2, .rails = "o2ib1"});
	router = site_add_router(&(struct site){.both = "tcp o2ib1", .settings = ""}, 0);
	puts = op_new();
	EXPOSE(server, .core = 1, .portal = LAZY_PORTAL, .match_bits = 1, .flags = OPEN);
	server->execs[1].frozen = true;
	for (unsigned i = 0; i < 1000; i++) {
		PUT(client, server, .into = puts, .portal = LAZY_PORTAL, .buf = flat(NULL, 0));
		sim_run_for(world, 1);
	}
	server->execs[1].frozen = false;
	sim_run_for(world, 500);
	CHECK(counter(server, "parked") != 0);
	CHECK(counter(server, "parked_bytes") < 2 * 1048576);
	rig_end();
}

TEST(requests_that_wait_on_a_lazy_portal_keep_no_router_buffer)
{
	FOR_EACH_SITE(site) {
		struct op *puts[4];

		site_begin(site);
		FORWARDING(router, .buffers = {1, 1, 1});
		for (size_t i = 0; i < UL_COUNT(puts); i++)
			puts[i] = PUT(client, server, .portal = LAZY_PORTAL,
				      .length = ULNET_MAX_EAGER, .flags = ULNET_PUT_ACK);
		sim_run_for(world, 10);
		exchange(server, client, 20000);
		for (size_t i = 0; i < UL_COUNT(puts); i++) {
			struct op *sink = EXPOSE(server, .portal = LAZY_PORTAL,
						 .length = ULNET_MAX_EAGER, ONCE);

			CHECK_EQ(outcome(sink), 0);
			CHECK_EQ(outcome(puts[i]), 0);
			CHECK(received(sink, puts[i]->original, ULNET_MAX_EAGER));
		}
		rig_end();
	}
}

/* The router writes the GETs in the client's name, since a frozen client sends none. */
TEST(gets_whose_replies_nobody_reads_take_little_memory)
{
	const size_t count = 4000;
	struct ul_hdr get;
	size_t before;

	site_begin(&(struct site){"tcp", "tcp1", "tcp tcp1", ""});
	FORWARDING(router, .buffers = {1, 1, 1});
	exchange(client, server, 10);
	open_buffer(server);
	get = empty_put(client->nid, server->nid);
	get.type = UL_HDR_GET;
	get.portal = FLOOD_PORTAL;
	get.wanted = 1 << 20;
	sim_node_freeze(client, true);
	before = server->bytes;
	for (size_t i = 0; i < count; i++) {
		send_header(router->nets[1], server->nid, get);
		if (i % 8 == 0)
			sim_run_for(world, 1);
	}
	CHECK(server->bytes - before > count * 512);
	CHECK(server->bytes - before < count * 2048);
	sim_node_freeze(client, false);
	rig_end();
}
