/* SPDX-License-Identifier: BSD-3-Clause */
/* Keepalives, and telling a silent or stalled peer from a slow one. */
#include "raw.h"
#include "util/bytes.h"

static void
an_idle_peer_is_sent_keepalives(void)
{
	struct node *node = node_start(1, 0, LIST("keepalive=8"), NULL);
	struct node *mute = node_start(1, 0, LIST("keepalive=0"), NULL);
	struct raw raw = raw_beside(node, 1), other = raw_beside(mute, 1);
	int control = raw_dial(&raw, UL_TCP_CONTROL), bulk = raw_dial(&raw, UL_TCP_BULK_IN);
	int other_fd = raw_dial(&other, UL_TCP_CONTROL);

	for (unsigned i = 0; i < 4; i++) {
		raw_ping(&raw, control);
		rig_pass(5000);
	}
	CHECK_EQ(counter(node, "keepalives"), 0);
	rig_pass(3000);
	CHECK_EQ(raw_read_noop(control), 1);
	rig_pass(8000);
	CHECK_EQ(raw_read_noop(control), 1);
	CHECK_EQ(counter(node, "keepalives"), 2);
	rig_pass(300000);
	CHECK(!raw_has_input(bulk) && !raw_has_input(other_fd));
	CHECK_EQ(counter(node, "conns"), 2);
}

/* From a core that polls none of the sockets, and with signs of life on a third. */
static void
a_peer_that_owes_an_answer_must_not_stay_silent(void)
{
	static const uint8_t keepalive[UL_TCP_PREFIX_SIZE] = {0xc0, [16] = 1};
	struct node *node = node_start(3, 0, LIST("peer_timeout=8", "keepalive=0"), NULL);
	struct raw raw = raw_beside(node, 1);
	int control = raw_dial(&raw, UL_TCP_CONTROL), bulk;
	struct seen *seen;

	raw_dial(&raw, UL_TCP_BULK_OUT);
	bulk = raw_dial(&raw, UL_TCP_BULK_OUT);
	rig_pass(30000);
	seen = ping(node->cores[2], raw.nid);
	raw_read_head(&raw, control);
	for (unsigned i = 0; i < 4; i++) {
		rig_pass(7900);
		raw_send(bulk, keepalive, sizeof(keepalive));
	}
	rig_pass(7900);
	CHECK_EQ(seen->finals, 0);
	rig_pass(6000);
	CHECK_EQ(seen->finals, 1);
	CHECK_EQ(seen->final.status, -ETIMEDOUT);
	CHECK_EQ(counter(node, "conn_timeouts"), 1);
	raw_drain(control);
}

static void
peer_timeout_counts_an_operation_that_has_expired(void)
{
	for (unsigned never = 0; never < 2; never++) {
		struct node *node =
			node_start(1, 0, LIST(never ? "peer_timeout=0" : "peer_timeout=8"), NULL);
		struct raw raw = raw_beside(node, 1);

		raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
		rig_pass(20000);
		PUT(node->cores[0], raw.nid, .flags = ULNET_PUT_ACK, .timeout_ms = 7000);
		rig_pass(14000);
		CHECK_EQ(counter(node, "timeouts"), 1);
		CHECK_EQ(counter(node, "conns"), never);
		rig_reset();
	}
}

/* The first peer owes nothing once its request is cancelled, however often the second is late. */
static void
one_peers_timeouts_do_not_disconnect_another(void)
{
	struct node *node = node_start(1, 0, LIST("peer_timeout=8"), NULL);
	struct raw idle = raw_beside(node, 1), late = raw_beside(node, 2);
	int fd = raw_dial(&idle, UL_TCP_CONTROL);
	struct seen *cancelled = ping(node->cores[0], idle.nid);

	raw_read_head(&idle, fd);
	raw_dial(&late, UL_TCP_CONTROL);
	rig_pass(3000);
	CHECK_EQ(ulnet_cancel(node->cores[0], cancelled->handle), 0);
	PUT(node->cores[0], late.nid, .flags = ULNET_PUT_ACK, .timeout_ms = 1);
	rig_pass(20000);
	CHECK(!raw_has_input(fd));
	CHECK_EQ(counter(node, "conn_timeouts"), 1);
}

static void
a_live_ulnet_peer_may_withhold_an_answer(void)
{
	struct node *server = lazy_node(1, LIST("keepalive=0"));
	struct node *client = node_start(2, 0, LIST("peer_timeout=8"), NULL);
	struct seen *op;

	connect_nodes(client, server, 3);
	op = PUT(client->cores[1], server->nid, .flags = ULNET_PUT_ACK);
	rig_pass(60000);
	CHECK_EQ(op->finals, 0);
	server->frozen = true;
	rig_pass(14000);
	CHECK(op->finals == 1 && op->final.status == -ETIMEDOUT);
}

/* The caller may have lost the first, and only a write would draw the reset that says so. */
static void
a_second_control_socket_makes_the_node_write_to_the_first(void)
{
	struct node *node = node_start(1, 0, LIST("keepalive=0"), NULL);
	struct raw raw = raw_beside(node, 1);
	int first = raw_dial(&raw, UL_TCP_CONTROL);

	for (unsigned i = 0; i < 2; i++) {
		CHECK_EQ(raw_read_hello(&raw, raw_send_hello(&raw, UL_TCP_CONTROL)),
			 UL_TCP_REFUSAL);
		CHECK_EQ(raw_read_noop(first), UL_TCP_KEEPALIVE);
	}
}

static uint32_t
read_portals_flags(int fd)
{
	uint8_t wire[UL_TCP_PREFIX_SIZE];
	uint32_t flags;

	raw_read(fd, wire, sizeof(wire));
	CHECK_EQ(ul_get32(wire), UL_TCP_FRAME_PORTALS);
	ul_tcp_portals_decode(wire, &flags);
	return flags;
}

/* Also if the request has expired before the socket's next tick. */
static void
a_held_request_makes_the_node_probe_a_silent_peer(void)
{
	for (uint32_t timeout_ms = 10; timeout_ms <= 100000; timeout_ms *= 10000) {
		struct node *node = node_start(1, 0, LIST("keepalive=0", "peer_timeout=0"), NULL);
		struct raw raw = raw_beside(node, 1);
		int fd;

		raw.incarnation = ul_tcp_mark(1);
		fd = raw_dial(&raw, UL_TCP_CONTROL);
		CHECK_EQ(read_portals_flags(fd), 0);
		rig_pass(20000);
		CHECK(!raw_has_input(fd));
		PUT(node->cores[0], raw.nid, .timeout_ms = timeout_ms);
		rig_pass(7000);
		CHECK_EQ(read_portals_flags(fd), UL_TCP_PROBE);
		rig_reset();
	}
}

/* In each timeout it frees far less of the send buffer than epoll waits for. */
static void
a_slow_reader_is_not_taken_for_a_stalled_one(void)
{
	struct node *node = node_start(1, 0, LIST("tx_buffer_size=2000000"), NULL);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB, 0), *got = rig_memory(MIB, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct seen *ops = new_seen();

	for (unsigned i = 0; i < 12; i++)
		put(node->cores[0], raw.nid,
		    (struct ulnet_op){.timeout_ms = 900000, .buf = flat(data, MIB)}, ops);
	for (unsigned i = 0; i < 6; i++) {
		raw_read(fd, got, 300000);
		rig_pass(30000);
	}
	CHECK(ops->finals < 12 && ops->failures == 0);
	CHECK_EQ(counter(node, "conn_timeouts"), 0);
}

SUITE(liveness_suite, TEST_CASE(an_idle_peer_is_sent_keepalives),
      TEST_CASE(a_peer_that_owes_an_answer_must_not_stay_silent),
      TEST_CASE(peer_timeout_counts_an_operation_that_has_expired),
      TEST_CASE(one_peers_timeouts_do_not_disconnect_another),
      TEST_CASE(a_live_ulnet_peer_may_withhold_an_answer),
      TEST_CASE(a_second_control_socket_makes_the_node_write_to_the_first),
      TEST_CASE(a_held_request_makes_the_node_probe_a_silent_peer),
      TEST_CASE(a_slow_reader_is_not_taken_for_a_stalled_one));
