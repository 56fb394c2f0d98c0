/* SPDX-License-Identifier: BSD-3-Clause */
/* Which connection requests a node accepts, and how much memory a peer can make it use. */
#include "kernel.h"

enum {
	RESOURCES = 2,
	FATAL = 3,
	STALE = 5,
	STARTING = 9
};

static struct packet
request(const struct kernel *kernel, const struct sim_node *node)
{
	struct direction dir = direction_to(kernel, node);

	return make_connparams(&dir, CONNREQ, 8, 257);
}

static unsigned
refusal(struct kernel *kernel, struct sim_node *node)
{
	return kernel_refused(kernel, node, request(kernel, node));
}

TEST(a_wrong_connreq_is_refused_and_learns_nothing)
{
	/* The field to spoil (offset, width, value), and whether that is a protocol error. */
	static const uint32_t rows[][4] = {
		{0, 4, 1, 1},  {4, 2, 0x11, 1}, {4, 2, 0x13, 1},  {6, 1, CONNACK, 1},
		{8, 4, 55, 1}, {8, 4, 57, 1},   {12, 4, 1, 1},    {24, 8, 0, 1},
		{48, 2, 0, 1}, {50, 2, 0, 1},   {52, 4, 4097, 1}, {16, 1, 9, 0},
		{16, 1, 1, 0}, {20, 2, 1, 0},   {32, 1, 9, 0},    {36, 2, 1, 0},
	};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct packet packet, answer;
		struct sim_node *node;
		struct kernel *kernel;
		struct kconn *conn;

		rig_begin_sim(i);
		node = add_node("cksum=1");
		kernel = add_kernel();
		conn = kernel_dial(kernel, node, 8);
		/* If the node believed this new incarnation, it would close the open connection. */
		kernel->incarnation++;
		packet = request(kernel, node);
		set_field(&packet, rows[i][0], rows[i][1], rows[i][2]);
		CHECK(kernel_try(kernel, node, packet, &answer) == NULL);
		check_bytes(answer.bytes, answer.length,
			    make_reject(&(struct direction){0}, FATAL, 0, 0));
		CHECK_EQ(world->warnings, 1);
		CHECK_LOGGED("192.0.2.2@o2ib");
		CHECK_COUNTER(node, "rejects_sent", 1);
		CHECK_COUNTER(node, "protocol_errors", rows[i][3]);
		sim_run_for(world, 100);
		CHECK(!kconn_is_closed(conn) && node->hca->stats.qps == 1);
		rig_end();
	}
}

TEST(a_misquoted_incarnation_is_told_the_right_one)
{
	struct packet packet, answer;
	struct sim_node *node;
	struct kernel *kernel;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("peer_credits=16");
	kernel = add_kernel();
	conn = kernel_dial(kernel, node, 8);
	packet = request(kernel, node);
	set_field(&packet, 40, 8, conn->in.from_incarnation + 1);
	CHECK(kernel_try(kernel, node, packet, &answer) == NULL);
	check_bytes(answer.bytes, answer.length, make_reject(&conn->in, STALE, 16, 257));
	set_field(&packet, 40, 8, conn->in.from_incarnation);
	CHECK_EQ(kernel_refused(kernel, node, packet), 0);
	rig_end();
}

TEST(a_connack_grants_a_ulnet_dialler_the_features_that_both_have)
{
	struct packet packet, answer, want;
	struct sim_node *node;
	struct kernel *kernel;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("cksum=1 peer_credits=32 timeout=7");
	kernel = add_kernel();
	packet = request(kernel, node);
	packet.bytes[7] = 0xff;
	conn = kernel_try(kernel, node, packet, &answer);
	want = make_connparams(&conn->in, CONNACK, 8, 257);
	append(&want, 4, 0x746c7575);
	append(&want, 2, 2);
	append(&want, 2, 0x4d);
	append(&want, 2, 32);
	append(&want, 2, 1);
	append(&want, 4, 7000);
	append(&want, 4, UL_MSG_SIZE);
	set_field(&want, 12, 4, packet_sum(&want, false));
	check_bytes(answer.bytes, answer.length, want);
	rig_end();
}

TEST(the_allow_list_goes_by_the_real_address)
{
	static const char *const allow[] = {"192.0.2.[2,9]@o2ib", "192.0.2.3@o2ib1", NULL};
	struct kernel *friend, *stranger;
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_node_with("", (struct sim_node_config){.allow = allow});
	friend = add_kernel();
	stranger = add_kernel();
	CHECK_EQ(refusal(friend, node), 0);
	CHECK_EQ(refusal(stranger, node), FATAL);
	CHECK_LOGGED("allow list");
	CHECK_EQ(kernel_refused(stranger, node, request(friend, node)), FATAL);
	CHECK_LOGGED("192.0.2.3@o2ib");
	CHECK_EQ(peer_info(node, stranger->node).size, 0);

	/* Repeated refusals take no memory, and only ten of them are logged. */
	size_t bytes = node->bytes;

	for (int i = 0; i < 100; i++)
		CHECK_EQ(refusal(stranger, node), FATAL);
	CHECK(node->bytes == bytes && world->warnings == 10);
	rig_end();
}

TEST(require_privileged_port_refuses_ports_from_1024_on)
{
	struct sim_node *strict, *lax, *unprivileged;
	struct kernel *kernel;

	rig_begin_sim(1);
	strict = add_node("require_privileged_port=1");
	lax = add_node("");
	unprivileged = add_node("use_privileged_port=0");
	kernel = add_kernel();
	kernel->node->hca->source_port = 1023;
	CHECK_EQ(refusal(kernel, strict), 0);
	kernel->node->hca->source_port = 1024;
	CHECK_EQ(refusal(kernel, strict), FATAL);
	CHECK_LOGGED("not privileged");
	CHECK_EQ(refusal(kernel, lax), 0);
	CHECK_EQ(outcome(PING(lax, strict)), 0);
	CHECK_EQ(outcome(PING(unprivileged, strict)), -ECONNREFUSED);
	rig_end();
}

TEST(max_conns_holds_both_ways_and_frees_up)
{
	struct kernel *first, *second;
	struct sim_node *node, *other;
	struct kconn *conn;

	rig_begin_sim(1);
	node = add_node("max_conns=2");
	other = add_node("");
	first = add_kernel();
	second = add_kernel();
	conn = kernel_dial(first, node, 8);
	kernel_dial(second, node, 8);
	CHECK_EQ(refusal(second, node), RESOURCES);
	CHECK_EQ(outcome(PING(other, node)), -ECONNREFUSED);
	CHECK_EQ(outcome(PING(node, other)), -ENOBUFS);
	CHECK_LOGGED("max_conns");
	sim_raw_close(first->raw, conn->qp);
	sim_run_for(world, 100);
	CHECK_EQ(outcome(PING(node, other)), 0);
	rig_end();
}

TEST(max_conns_per_peer_spares_other_peers_and_a_restart)
{
	struct kernel *greedy;
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_node("max_conns_per_peer=2");
	greedy = add_kernel();
	for (int i = 0; i < 5; i++)
		CHECK_EQ(refusal(greedy, node), i < 2 ? 0 : RESOURCES);
	CHECK_EQ(refusal(add_kernel(), node), 0);
	greedy->incarnation++;
	CHECK_EQ(refusal(greedy, node), 0);
	CHECK_EQ(peer_info(node, greedy->node).connections, 1);
	rig_end();
}

TEST(a_dialler_that_never_confirms_is_dropped)
{
	struct sim_node *node, *dialler;
	size_t bytes;

	rig_begin_sim(1);
	node = add_node("");
	dialler = add_node("");
	bytes = node->bytes;
	PING(dialler, node);
	AWAIT(node->hca->stats.qps == 1, 10);
	sim_node_freeze(dialler, true);
	sim_run_for(world, 12000);
	CHECK_EQ(node->hca->stats.qps, 1);
	AWAIT(node->hca->stats.qps == 0, 1500);
	CHECK_EQ(node->bytes, bytes);
	rig_end();
}

TEST(a_node_without_a_running_core_says_so)
{
	struct sim_node *node;
	struct kernel *kernel;

	rig_begin_sim(1);
	node = add_node("");
	kernel = add_kernel();
	sim_core_stop(node, 0);
	CHECK_EQ(refusal(kernel, node), STARTING);
	sim_core_attach(node, 0);
	CHECK_EQ(refusal(kernel, node), 0);
	rig_end();
}

TEST(a_peer_that_withholds_credits_gets_bounded_memory)
{
	for (int reckless = 0; reckless <= 1; reckless++) {
		struct sim_node *node, *other;
		unsigned sent = 0;
		struct packet get;
		struct kconn *conn;
		size_t bytes;

		rig_begin_sim(1);
		node = add_node("timeout=5");
		other = add_node("");
		CHECK_EQ(outcome(PING(other, node)), 0);
		conn = kernel_dial(add_kernel(), node, 8);
		conn->keeps_credits = true;
		get = make_immediate(&conn->out, LNET(GET, .bits = PING_BITS, .length = 48), NULL);
		bytes = node->bytes;
		for (; sent < 2000 && conn->send > 0; sent++) {
			kconn_send(conn, get);
			sim_run_idle(world);
			kconn_wait(conn, 0);
		}
		CHECK(sent < 600 && counter(node, "pool_grows") == 1 && !kconn_is_closed(conn));
		CHECK_EQ(outcome(PING(other, node)), 0);
		if (reckless)
			kconn_inject(conn, get);
		AWAIT(kconn_is_closed(conn), reckless ? 10 : 6500);
		CHECK_COUNTER(node, reckless ? "protocol_errors" : "conn_timeouts", 1);
		AWAIT(node->bytes < bytes, 7000); /* the added pool has been freed */
		rig_end();
	}
}

TEST(a_peer_that_withheld_credits_gets_every_answer_in_the_end)
{
	struct sim_node *node;
	struct kconn *conn;
	struct lnet get = LNET(GET, .bits = PING_BITS, .length = 48);

	rig_begin_sim(1);
	node = add_node("");
	conn = kernel_dial(add_kernel(), node, 8);
	conn->keeps_credits = true;
	for (; get.handle[0] < 2000 && conn->send > 0; get.handle[0]++) {
		kconn_send(conn, make_immediate(&conn->out, get, NULL));
		sim_run_idle(world);
		kconn_wait(conn, 0);
	}
	conn->keeps_credits = false;
	for (uint64_t i = 0; i < get.handle[0]; i++) {
		struct packet reply = kconn_next(conn, IMMEDIATE);

		CHECK_EQ(field(&reply, 80, 8), i);
	}
	CHECK(conn->send > 4);
	rig_end();
}
