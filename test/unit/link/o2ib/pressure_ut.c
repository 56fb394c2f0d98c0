/* SPDX-License-Identifier: BSD-3-Clause */
/* PUTs that wait on a lazy portal hold their senders back, and none is lost unnoticed. */
#include "kernel.h"

#define HOUR_MS 3600000

static struct op *
take_one(struct sim_node *node)
{
	struct op *sink = EXPOSE(node, .portal = LAZY_PORTAL, .length = 100, .threshold = 1,
				 .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK);

	AWAIT(sink->ended, 100);
	CHECK_EQ(sink->failed_requests, 0);
	return sink;
}

/* Send PUTs to the lazy portal, with header data from 1 to @count. */
static void
send_numbered(struct sim_node *from, struct sim_node *to, unsigned count)
{
	for (unsigned i = 1; i <= count; i++)
		PUT(from, to, .portal = LAZY_PORTAL, .length = 8, .header_data = i);
	sim_run_for(world, 20);
}

static void
check_all_arrive(struct sim_node *node, unsigned core, uint64_t senders, uint64_t each)
{
	struct op *sink =
		EXPOSE(node, .portal = LAZY_PORTAL, .length = 8, .flags = OPEN, .core = core);

	AWAIT(sink->requests == senders * each, 5000);
	CHECK_EQ(sink->header_sum, senders * each * (each + 1) / 2);
	CHECK_COUNTER(node, "drop_count", 0);
	/* A PUT that another core has taken is let go when it is back on its own core. */
	AWAIT(counter(node, "parked_bytes") == 0, 10);
}

TEST(by_default_a_put_waits_for_hours)
{
	for (unsigned form = 0; form < FORMS; form++) {
		begin_pair(form, forms[form], "");
		send_numbered(a, b, 20);
		sim_run_for(world, HOUR_MS);
		check_all_arrive(b, 0, 1, 20);
		CHECK_COUNTER(b, "conn_failures", 0);
		rig_end();
	}
}

TEST(a_slow_application_loses_nothing_from_any_kind_of_peer)
{
	for (unsigned form = 0; form < FORMS; form++) {
		begin_pair(form, forms[form], "lazy_limit=16 peer_credits=8 timeout=2");
		send_numbered(a, b, 100);
		CHECK_BETWEEN(counter(b, "parked"), 16, 16 + 8);
		for (unsigned i = 1; i <= 100; i++) {
			CHECK_EQ(take_one(b)->latest.header_data, i);
			sim_run_for(world, 200);
		}
		CHECK_EQ(world->warnings, 0);
		check_at_rest(a, b);
		rig_end();
	}
}

/* Send PUTs until the kernel has no credit left, and return their number. */
static uint64_t
send_until_held(struct kconn *conn, uint64_t first)
{
	struct lnet put = LNET(PUT, .handle = NO_ACK, .portal = LAZY_PORTAL, .payload_length = 8);

	for (put.header_data = first; kconn_wait(conn, 5), conn->send != 0; put.header_data++) {
		CHECK(put.header_data < 1000);
		kconn_send(conn, make_immediate(&conn->out, put, some_bytes()));
	}
	return put.header_data - first;
}

TEST(a_kernel_gets_a_credit_back_for_each_put_that_is_taken)
{
	struct sim_node *node;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("lazy_limit=20");
	conn = kernel_dial(add_kernel(), node, 8);
	CHECK_EQ(send_until_held(conn, 1), 20 + 8);
	for (uint64_t i = 1; i <= 30; i++) {
		CHECK_EQ(take_one(node)->latest.header_data, i);
		CHECK_EQ(send_until_held(conn, 28 + i), 1);
	}
	CHECK_COUNTER(node, "drop_count", 0);
	rig_end();
}

TEST(a_kernel_that_stays_held_is_disconnected_and_its_puts_are_kept)
{
	struct sim_node *node;
	struct kconn *conn;
	uint64_t began;

	rig_begin_sim(1);
	node = add_node("lazy_limit=20 timeout=4");
	conn = kernel_dial(add_kernel(), node, 8);
	send_until_held(conn, 1);
	began = world->now;
	AWAIT(kconn_is_closed(conn), 5000);
	CHECK(ms_since(began) >= 3900);
	CHECK_LOGGED("lazy portal");
	check_all_arrive(node, 0, 1, 28);
	rig_end();
}

TEST(a_kernel_that_still_has_credits_keeps_its_connection)
{
	struct lnet put = LNET(PUT, .handle = NO_ACK, .portal = LAZY_PORTAL, .payload_length = 8);
	struct sim_node *node;
	struct kconn *conn;
	struct op *sink;

	rig_begin_sim(1);
	node = add_node("lazy_limit=1 timeout=4");
	conn = kernel_dial(add_kernel(), node, 8);
	for (int i = 0; i < 1 + 7; i++)
		kconn_send(conn, make_immediate(&conn->out, put, some_bytes()));
	kconn_wait(conn, 20000);
	/* One credit is left, far below the high-water mark. */
	sink = EXPOSE(node, .length = 8, .flags = OPEN);
	put.portal = 1;
	for (int i = 0; i < 20; i++)
		kconn_send(conn, make_immediate(&conn->out, put, some_bytes()));
	AWAIT(sink->requests == 20, 10);
	rig_end();
}

TEST(a_kernels_parked_put_reqs_are_refused_before_it_times_out)
{
	struct lnet put =
		LNET(PUT, .handle = NO_ACK, .portal = LAZY_PORTAL, .payload_length = 5000);
	struct sim_node *node;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("");
	conn = kernel_dial(add_kernel(), node, 8);
	for (uint64_t cookie = 0; cookie < 8; cookie++)
		kconn_send(conn, make_put_req(&conn->out, put, cookie));
	CHECK(!kconn_wait(conn, 29000) && conn->send == 0);
	CHECK_COUNTER(node, "parked", 8);
	CHECK(kconn_wait(conn, 2000));
	for (uint64_t cookie = 0; cookie < 8; cookie++)
		kconn_expect(conn, make_status(&conn->in, PUT_NAK, cookie, -ENOBUFS));
	CHECK(!kconn_is_closed(conn));
	rig_end();
}

/* Without the cap, each peer would have lazy_limit PUTs parked, which take 1.2 MB. */
TEST(lazy_bytes_caps_the_node_and_leaves_room_for_a_late_peer)
{
	enum {
		PEERS = 24,
		EACH = 300,
		CAP = 4 * MIB
	};

	for (unsigned form = 0; form < FORMS; form += 2) {
		struct sim_node *node;
		uint64_t before = 0, put_bytes;

		rig_begin_sim(form);
		node = add_node("lazy_bytes=4194304 peer_credits=4");
		for (int i = 0; i < PEERS; i++) {
			before = counter(node, "parked");
			send_numbered(add_node(forms[form]), node, EACH);
		}
		put_bytes = counter(node, "parked_bytes") / counter(node, "parked");
		CHECK(put_bytes > ULNET_MAX_LENT);
		CHECK(counter(node, "parked") >= before + 8);
		CHECK_BETWEEN(counter(node, "parked_bytes"), CAP / 2,
			      CAP + PEERS * (8 + 4) * put_bytes);
		check_all_arrive(node, 0, PEERS, EACH);
		rig_end();
	}
}

TEST(the_first_peer_gives_way_until_the_shares_are_even)
{
	for (unsigned form = 0; form < FORMS; form += 2) {
		unsigned taken[4] = {0};
		struct sim_node *node;

		rig_begin_sim(form);
		node = add_node("lazy_bytes=2097152 peer_credits=4");
		for (size_t i = 0; i < UL_COUNT(taken); i++)
			send_numbered(add_node(forms[form]), node, 1000);
		for (int i = 0; i < 1500; i++) {
			const struct op *sink = take_one(node);

			taken[(sink->latest.peer.addr[0] & 0xff) - 2] += i >= 500;
			sim_run_idle(world);
		}
		for (size_t i = 0; i < UL_COUNT(taken); i++)
			CHECK_BETWEEN(taken[i], 180, 320);
		rig_end();
	}
}

TEST(puts_outlast_the_core_they_arrived_on)
{
	for (unsigned taker = 0; taker < 2; taker++) {
		rig_begin_sim(taker);
		a = add_node("");
		b = add_node_with("cores=0", (struct sim_node_config){.cores = 2});
		send_numbered(a, b, 50);
		sim_core_stop(b, 0);
		sim_run_for(world, 1000);
		if (taker == 0)
			sim_core_attach(b, 0);
		check_all_arrive(b, taker, 1, 50);
		rig_end();
	}
}

TEST(a_dropped_parked_put_gets_a_failed_ack)
{
	for (unsigned form = 0; form < 2; form++) {
		struct op *put;

		begin_pair(form, forms[form], "");
		put = PUT(a, b, .portal = LAZY_PORTAL, .length = 8, .flags = ULNET_PUT_ACK);
		sim_run_for(world, 100);
		CHECK_EQ(ulnet_portal_set_lazy(b->engine, LAZY_PORTAL, false), 0);
		CHECK_EQ(outcome(put), -ENOBUFS);
		CHECK(put->took_ms < 200);
		check_at_rest(a, b);
		rig_end();
	}
}

/* Only four PUT_REQs may be parked, so expired ones would keep the portal paused. */
TEST(expired_put_reqs_do_not_stay_parked)
{
	struct op *live, *sink;

	begin_pair(1, "", "");
	for (uint32_t i = 0; i < 40; i++)
		PUT(a, b, .portal = LAZY_PORTAL, .match_bits = 7, .length = BULK,
		    .timeout_ms = 100 + 10 * i);
	live = PUT(a, b, .portal = LAZY_PORTAL, .length = BULK);
	sim_run_for(world, 1000);
	CHECK_COUNTER(b, "parked", 1);
	sink = EXPOSE(b, .portal = LAZY_PORTAL, .length = BULK, .flags = OPEN);
	CHECK(outcome(live) == 0 && live->took_ms < 1100);
	check_at_rest(a, b);
	CHECK(sink->requests == 1 && received(sink, live->original, BULK));
	rig_end();
}

TEST(a_flood_of_its_own_lazy_portal_leaves_a_node_able_to_reach_itself)
{
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_node("");
	send_numbered(node, node, 9000);
	CHECK_EQ(outcome(PING_WITH(node, node, .timeout_ms = 100)), 0);
	check_all_arrive(node, 0, 1, 9000);
	rig_end();
}
