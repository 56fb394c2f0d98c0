/* SPDX-License-Identifier: BSD-3-Clause */
/* Keepalives, and telling a silent or stalled peer from a slow one. */
#include "raw.h"
#include "util/bytes.h"

TEST(an_idle_peer_is_sent_keepalives)
{
	struct node *node = TCP_NODE(.settings = LIST("keepalive=8"));
	struct node *mute = TCP_NODE(.settings = LIST("keepalive=0"));
	struct raw raw = raw_beside(node, 1), other = raw_beside(mute, 1);
	int control = raw_dial(&raw, UL_TCP_CONTROL), bulk = raw_dial(&raw, UL_TCP_BULK_IN);
	int other_fd = raw_dial(&other, UL_TCP_CONTROL);

	for (unsigned i = 0; i < 4; i++) {
		raw_ping(&raw, control);
		rig_run_for(5000);
	}
	CHECK_COUNTER(node, "keepalives", 0);
	rig_run_for(3000);
	CHECK_EQ(raw_read_noop(control), 1);
	rig_run_for(8000);
	CHECK_EQ(raw_read_noop(control), 1);
	CHECK_COUNTER(node, "keepalives", 2);
	rig_run_for(300000);
	CHECK(!raw_has_input(bulk) && !raw_has_input(other_fd));
	CHECK_COUNTER(node, "conns", 2);
}

/* The ping is from a core that polls no socket, and the keepalives reach a third core. */
TEST(a_peer_that_owes_an_answer_must_not_stay_silent)
{
	static const uint8_t keepalive[UL_TCP_PREFIX_SIZE] = {0xc0, [16] = 1};
	struct node *node = TCP_NODE(.cores = 3, .settings = LIST("peer_timeout=8", "keepalive=0"));
	struct raw raw = raw_beside(node, 1);
	int control = raw_dial(&raw, UL_TCP_CONTROL), bulk;
	struct op *seen;

	raw_dial(&raw, UL_TCP_BULK_OUT);
	bulk = raw_dial(&raw, UL_TCP_BULK_OUT);
	rig_run_for(30000);
	seen = PING_WITH(node, AT(raw.nid), .core = 2);
	raw_read_head(&raw, control);
	for (unsigned i = 0; i < 4; i++) {
		rig_run_for(7900);
		raw_send(bulk, keepalive, sizeof(keepalive));
	}
	rig_run_for(7900);
	CHECK_EQ(seen->finals, 0);
	rig_run_for(6000);
	CHECK_EQ(seen->finals, 1);
	CHECK_EQ(seen->status, -ETIMEDOUT);
	CHECK_COUNTER(node, "conn_timeouts", 1);
	raw_drain(control);
}

TEST(peer_timeout_counts_an_operation_that_has_expired)
{
	for (unsigned never = 0; never < 2; never++) {
		struct node *node =
			TCP_NODE(.settings = LIST(never ? "peer_timeout=0" : "peer_timeout=8"));
		struct raw raw = raw_beside(node, 1);

		raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
		rig_run_for(20000);
		PUT(node, AT(raw.nid), .flags = ULNET_PUT_ACK, .timeout_ms = 7000);
		rig_run_for(14000);
		CHECK_COUNTER(node, "timeouts", 1);
		CHECK_COUNTER(node, "conns", never);
		rig_reset();
	}
}

/* The idle peer owes no answer once its ping is cancelled, so only the late peer is closed. */
TEST(one_peers_timeouts_do_not_disconnect_another)
{
	struct node *node = TCP_NODE(.settings = LIST("peer_timeout=8"));
	struct raw idle = raw_beside(node, 1), late = raw_beside(node, 2);
	int fd = raw_dial(&idle, UL_TCP_CONTROL);
	struct op *cancelled = PING(node, AT(idle.nid));

	raw_read_head(&idle, fd);
	raw_dial(&late, UL_TCP_CONTROL);
	rig_run_for(3000);
	cancel(cancelled);
	PUT(node, AT(late.nid), .flags = ULNET_PUT_ACK, .timeout_ms = 1);
	rig_run_for(20000);
	CHECK(!raw_has_input(fd));
	CHECK_COUNTER(node, "conn_timeouts", 1);
}

TEST(a_live_ulnet_peer_may_withhold_an_answer)
{
	struct node *server = lazy_node(1, LIST("keepalive=0"));
	struct node *client = TCP_NODE(.cores = 2, .settings = LIST("peer_timeout=8"));
	struct op *op;

	connect_nodes(client, server);
	op = PUT(client, server, .core = 1, .flags = ULNET_PUT_ACK);
	rig_run_for(60000);
	CHECK_EQ(op->finals, 0);
	server->frozen = true;
	rig_run_for(14000);
	CHECK(op->finals == 1 && op->status == -ETIMEDOUT);
}

/* The peer may have closed the first socket, and only a write would draw the reset. */
TEST(a_second_control_socket_makes_the_node_write_to_the_first)
{
	struct node *node = TCP_NODE(.settings = LIST("keepalive=0"));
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

	raw_read(fd, wire, sizeof(wire));
	CHECK_EQ(ul_get32(wire), UL_TCP_FRAME_PORTALS);
	return ul_tcp_portals_decode(wire).flags;
}

/* Also if the request has expired before the socket's next tick. */
TEST(a_held_request_makes_the_node_probe_a_silent_peer)
{
	for (uint32_t timeout_ms = 10; timeout_ms <= 100000; timeout_ms *= 10000) {
		struct node *node = TCP_NODE(.settings = LIST("keepalive=0", "peer_timeout=0"));
		struct raw raw = raw_beside(node, 1);
		int fd;

		raw.incarnation = ul_tcp_mark(1);
		fd = raw_dial(&raw, UL_TCP_CONTROL);
		CHECK_EQ(read_portals_flags(fd), 0);
		rig_run_for(20000);
		CHECK(!raw_has_input(fd));
		PUT(node, AT(raw.nid), .timeout_ms = timeout_ms);
		rig_run_for(7000);
		CHECK_EQ(read_portals_flags(fd), UL_TCP_PROBE);
		rig_reset();
	}
}

/* In each timeout the reader frees far less of the send buffer than epoll waits for. */
TEST(a_slow_reader_is_not_taken_for_a_stalled_one)
{
	struct node *node = TCP_NODE(.settings = LIST("tx_buffer_size=2000000"));
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB, 0), *got = rig_memory(MIB, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct op *ops = op_new();

	for (unsigned i = 0; i < 12; i++)
		PUT(node, AT(raw.nid), .timeout_ms = 900000, .buf = flat(data, MIB), .into = ops);
	for (unsigned i = 0; i < 6; i++) {
		raw_read(fd, got, 300000);
		rig_run_for(30000);
	}
	CHECK(ops->finals < 12 && ops->failures == 0);
	CHECK_COUNTER(node, "conn_timeouts", 0);
}
