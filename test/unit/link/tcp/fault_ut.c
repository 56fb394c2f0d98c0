/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers that are cut short, peers that misbehave or die, and stopping. */
#include "engine/core.h"
#include "raw.h"
#include "util/bytes.h"

static void
cancel_half_received(unsigned cores, bool reply)
{
	struct node *node = TCP_NODE(.cores = cores);
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = memset(rig_memory(MIB, 0), 1, MIB), *sink = rig_memory(MIB, 0);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct ul_hdr hdr = raw_put(MIB, true);
	struct op *seen;

	if (reply) {
		seen = GET(node, AT(raw.nid), .core = cores - 1, .buf = flat(sink, MIB));
		hdr = raw_read_head(&raw, fd);
		hdr = ul_hdr_answer(&hdr, MIB, 0);
	} else {
		seen = EXPOSE(node, .core = cores - 1, .flags = OPEN, .buf = flat(sink, MIB));
	}
	raw_send_head(&raw, fd, hdr, 5);
	raw_send(fd, data, MIB / 2);
	WAIT_FOR(sink[MIB / 2 - 1] == 1);
	cancel(seen);
	CHECK_EQ(outcome(seen), -ECANCELED);
	CHECK_EQ(seen->failures, reply ? 1 : 2);
	memset(sink, 2, MIB);
	raw_send(fd, data, MIB / 2);
	/* The cookie is acknowledged, and the PUT is not. */
	CHECK_EQ(raw_read_noop(fd), 5);
	raw_ping(&raw, fd);
	CHECK(all_are(sink, MIB, 2));
	rig_reset();
}

TEST(a_cancelled_sink_is_never_touched_again)
{
	for (unsigned i = 0; i < 4; i++)
		cancel_half_received(i & 1 ? 3 : 1, i & 2);
}

static void
expire_half_sent(unsigned cores, bool reply)
{
	struct node *source = TCP_NODE(.cores = cores, .settings = LIST(SMALL_SOCKETS));
	struct node *target = TCP_NODE(.cores = cores, .settings = LIST(SMALL_SOCKETS));
	uint8_t *data = memset(rig_memory(MIB, 0), 1, MIB), *sink = rig_memory(MIB, 0);
	struct op *giving, *taking, *bystander;

	CHECK_EQ(ulnet_portal_set_lazy(target->engine, 9, true), 0);
	connect_nodes(source, target);
	bystander = PUT(source, target, .core = cores - 1, .flags = ULNET_PUT_ACK, .portal = 9);
	if (reply) {
		giving = EXPOSE(source, .core = cores - 1, .flags = OPEN, .timeout_ms = 100,
				.buf = flat(data, MIB));
		taking = GET(target, source, .core = cores - 1, .buf = flat(sink, MIB));
	} else {
		taking = EXPOSE(target, .core = cores - 1, .flags = OPEN, .buf = flat(sink, MIB));
		giving = PUT(source, target, .core = cores - 1, .timeout_ms = 100,
			     .buf = flat(data, MIB));
	}
	WAIT_FOR(sink[0] == 1);
	target->frozen = true;
	rig_run_for(100 + UL_ABORT_GRACE_MS + 50);
	CHECK_EQ(giving->finals, 1);
	CHECK_EQ(giving->status, -ETIMEDOUT);
	memset(data, 2, MIB);
	target->frozen = false;
	WAIT_FOR(taking->requests + taking->finals == 1);
	CHECK(taking->failures == 0 && all_are(sink, MIB, 1));
	EXPOSE(target, .core = cores - 1, .flags = OPEN, .portal = 9);
	CHECK_EQ(outcome(bystander), 0);
	CHECK_COUNTER(source, "dials", cores == 1 ? 1 : 2);
	rig_reset();
}

TEST(a_source_that_expires_half_sent_fails_nothing_else)
{
	for (unsigned i = 0; i < 4; i++)
		expire_half_sent(i & 1 ? 3 : 1, i & 2);
}

static void
cancel_half_sent(bool with_pi, bool out_of_memory)
{
	static const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	struct node *node = TCP_NODE(.settings = LIST(SMALL_SOCKETS));
	struct raw raw = raw_beside(node, 1);
	uint8_t *data = rig_memory(MIB / 2, 1), *whole = rig_memory(MIB, 0),
		*got = rig_memory(MIB, 0);
	struct ulnet_buf buf = {.addr = data, .length = MIB / 2, .pi = with_pi ? &pi : NULL};
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct op *cancelled, *behind;
	uint32_t length;

	PUT(node, AT(raw.nid), .buf = buf);
	length = raw_read_head(&raw, fd).length;
	raw_read(fd, whole, length);
	cancelled = PUT(node, AT(raw.nid), .buf = buf);
	behind = PUT(node, AT(raw.nid), .header_data = 7);
	raw_read_head(&raw, fd);
	node->out_of_memory = out_of_memory;
	cancel(cancelled);
	rig_run_for(UL_ABORT_GRACE_MS + 50);
	node->out_of_memory = false;
	CHECK(cancelled->finals == 1 && cancelled->status == -ECANCELED);
	memset(data, 0, MIB / 2);
	if (!out_of_memory) {
		raw_read(fd, got, length);
		CHECK(memcmp(got, whole, length) == 0);
		CHECK_EQ(raw_read_head(&raw, fd).header_data, 7);
	}
	CHECK_EQ(outcome(behind), out_of_memory ? -ECONNABORTED : 0);
	rig_reset();
}

TEST(a_cancelled_frame_is_finished_from_a_copy_if_there_is_memory)
{
	for (unsigned i = 0; i < 4; i++)
		cancel_half_sent(i & 1, i & 2);
}

TEST(a_lost_carrier_fails_operations_until_it_is_back)
{
	struct node *node = TCP_NODE(.cores = 2);
	struct node *peer = TCP_NODE(.cores = 1), *other = TCP_NODE(.cores = 1);
	struct op *unanswered;

	connect_nodes(node, peer);
	CHECK_EQ(outcome(PING_WITH(node, peer, .core = 1)), 0);
	unanswered = PUT(node, peer, .core = 1, .flags = ULNET_PUT_ACK);
	for (unsigned flap = 0; flap < 3; flap++) {
		node->unplugged = true;
		CHECK_EQ(outcome(PING(node, other)), -ENETDOWN);
		rig_run_for(900);
		node->unplugged = false;
		rig_run_for(1100);
	}
	CHECK_EQ(unanswered->finals, 0);
	node->unplugged = true;
	rig_run_for(2100);
	CHECK_EQ(outcome(unanswered), -ENETDOWN);
	CHECK_EQ(outcome(PING(node, peer)), -ENETDOWN);
	node->unplugged = false;
	CHECK_EQ(outcome(PING(node, other)), 0);
}

/* The request is still with the client when the stopping server has no other work left. */
TEST(a_node_that_stops_answers_all_that_it_executes)
{
	struct node *server = TCP_NODE(.cores = 1), *client = TCP_NODE(.cores = 1);
	struct op *seen = EXPOSE(server, .flags = OPEN), *op;

	connect_nodes(client, server);
	client->frozen = true;
	op = PUT(client, server, .flags = ULNET_PUT_ACK);
	ul_core_stop_step(server->cores[0]);
	rig_run_for(10);
	client->frozen = false;
	CHECK(node_detach(server, 1) < 900);
	CHECK_EQ(outcome(op), 0);
	CHECK_EQ(seen->requests, 1);
}

TEST(a_bad_frame_closes_only_that_peers_group)
{
	static const struct {
		unsigned at;
		uint32_t value;
	} flaws[] = {
		{0, 0xc2}, {16, 2},       {24, 1}, /* frame type, unasked cookie, destination */
		{48, 4},   {52, MIB + 1}, {48, UL_HDR_ACK}, /* type, length, an ACK with payload */
	};
	struct node *node = TCP_NODE(.cores = 3);
	struct raw bad = raw_beside(node, 1), good = raw_beside(node, 2);
	int good_fd = raw_dial(&good, UL_TCP_CONTROL);
	struct ul_hdr hdr = raw_put(1, false);
	uint8_t wire[UL_TCP_HEAD_SIZE + 1] = {0};

	for (size_t i = 0; i < UL_COUNT(flaws); i++) {
		int fds[] = {raw_dial(&bad, UL_TCP_CONTROL), raw_dial(&bad, UL_TCP_BULK_OUT),
			     raw_dial(&bad, UL_TCP_BULK_OUT)};
		struct op *seen = PING(node, AT(bad.nid));

		raw_read_head(&bad, fds[0]);
		raw_head(&bad, &hdr, 0, wire);
		ul_put32(wire + flaws[i].at, flaws[i].value);
		raw_send(fds[i % 3], wire, sizeof(wire));
		CHECK_EQ(outcome(seen), -EPROTO);
		for (size_t n = 0; n < UL_COUNT(fds); n++)
			CHECK_EQ(raw_drain(fds[n]), 0);
		CHECK_COUNTER(node, "protocol_errors", i + 1);
		raw_ping(&good, good_fd);
	}
}

static void
answer_at_length(unsigned cores, uint32_t length)
{
	struct node *node = TCP_NODE(.cores = cores);
	struct raw raw = raw_beside(node, 1);
	struct op *later = EXPOSE(node, .flags = OPEN), *seen;
	uint8_t *sink = rig_memory(length, 0), *wire = rig_memory(length + 2 * UL_TCP_HEAD_SIZE, 1);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct ul_hdr hdr;

	seen = GET(node, AT(raw.nid), .core = cores - 1, .buf = flat(sink, length - 1));
	hdr = raw_read_head(&raw, fd);
	hdr = ul_hdr_answer(&hdr, length, 0);
	raw_head(&raw, &hdr, 0, wire);
	hdr = raw_put(0, false);
	raw_head(&raw, &hdr, 0, wire + UL_TCP_HEAD_SIZE + length);
	raw_send(fd, wire, length + 2 * UL_TCP_HEAD_SIZE);
	CHECK_EQ(outcome(seen), -EPROTO);
	CHECK_EQ(raw_drain(fd), 0);
	CHECK(counter(node, "protocol_errors") == 1 && all_are(sink, length, 0));
	/* A short REPLY that is passed to another core does not hold up the PUT behind it. */
	CHECK_EQ(later->requests, cores != 1 && length <= UL_TCP_ROOM);
	rig_reset();
}

TEST(an_answer_longer_than_its_operation_closes_the_group)
{
	for (unsigned i = 0; i < 4; i++)
		answer_at_length(i & 1 ? 3 : 1, i & 2 ? 9000 : 9);
}

TEST(what_would_need_routing_is_dropped)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct op *seen = EXPOSE(node, .flags = OPEN);
	struct raw raw = raw_beside(node, 1);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);
	struct ul_hdr hdr = raw_put(0, true);
	uint8_t wire[UL_TCP_HEAD_SIZE];

	for (unsigned at = 28; at <= 32; at += 4) {
		raw_head(&raw, &hdr, 0, wire);
		wire[at]++; /* the destination's net, and the source's address */
		raw_send(fd, wire, sizeof(wire));
	}
	raw_ping(&raw, fd);
	CHECK(seen->requests == 0 && counter(node, "drop_count") == 2);
}

TEST(a_half_sent_frame_times_out_and_delays_nobody)
{
	static const uint32_t cuts[] = {1, 24, 95, 96, 5000};
	struct node *node = TCP_NODE(.cores = 1);
	struct raw bad = raw_beside(node, 1), good = raw_beside(node, 2);
	uint8_t *wire = rig_memory(10000, 1);
	struct op *seen = EXPOSE(node, .flags = OPEN, .buf = flat(rig_memory(9000, 0), 9000));
	int good_fd = raw_dial(&good, UL_TCP_CONTROL);
	struct ul_hdr hdr = raw_put(9000, false);

	raw_head(&bad, &hdr, 0, wire);
	for (size_t i = 0; i < UL_COUNT(cuts); i++) {
		int fd = raw_dial(&bad, UL_TCP_CONTROL);

		raw_send(fd, wire, cuts[i]);
		raw_ping(&good, good_fd);
		rig_run_for(49000);
		CHECK_COUNTER(node, "conn_timeouts", i);
		rig_run_for(20000);
		CHECK_EQ(raw_drain(fd), 0);
		CHECK_COUNTER(node, "conn_timeouts", i + 1);
	}
	CHECK(seen->requests == 2 && seen->latest.status == -ETIMEDOUT);
	raw_ping(&good, good_fd);
}

TEST(a_peer_that_takes_no_answers_is_bounded_and_closed)
{
	struct node *node = TCP_NODE(.settings = LIST(SMALL_SOCKETS));
	struct raw bad = raw_beside(node, 1), good = raw_beside(node, 2);
	struct op *seen = EXPOSE(node, .flags = OPEN, .buf = flat(rig_memory(MIB, 0), MIB));
	struct ul_hdr hdr = {.type = UL_HDR_GET, .portal = PORTAL, .wanted = MIB};
	int fd = raw_dial(&bad, UL_TCP_CONTROL);

	for (unsigned i = 0; i < 400; i++) {
		raw_send_head(&bad, fd, hdr, 0);
		rig_step(false);
	}
	WAIT_FOR(counter(node, "recv_count") == UL_TCP_MAX_ACTIVE);
	raw_ping(&good, raw_dial(&good, UL_TCP_CONTROL));
	rig_run_for(100);
	CHECK_EQ(ulnet_poll(node->cores[0]), 0);
	CHECK_COUNTER(node, "recv_count", UL_TCP_MAX_ACTIVE + 1);
	/* The kernel may yet take a few bytes, which counts as progress. */
	for (unsigned i = 0; i < 5 && counter(node, "conn_timeouts") == 0; i++)
		rig_run_for(70000);
	WAIT_FOR(seen->requests == UL_TCP_MAX_ACTIVE);
	CHECK(seen->failures == UL_TCP_MAX_ACTIVE && seen->latest.status == -ETIMEDOUT);
}

TEST(the_death_of_a_peer_fails_all_at_once)
{
	for (unsigned reset = 0; reset < 2; reset++) {
		struct node *node = TCP_NODE(.cores = 3, .settings = LIST(SMALL_SOCKETS));
		struct raw raw = raw_beside(node, 1);
		uint8_t *data = rig_memory(MIB, 0);
		struct op *ops = op_new();
		int fds[UL_TCP_TYPES];

		PUT(node, AT(raw.nid), .flags = ULNET_PUT_ACK, .into = ops);
		raw_grant_all(&raw, fds);
		for (unsigned i = 1; i < 30; i++)
			PUT(node, AT(raw.nid), .core = i % 3, .flags = ULNET_PUT_ACK,
			    .buf = flat(data, reset * (i % 2) * MIB), .into = ops);
		for (unsigned i = 0; i < (reset ? 15 : 30); i++)
			raw_read_head(&raw, fds[UL_TCP_CONTROL]);
		for (unsigned type = 1; type <= 3; type++)
			raw_close(fds[type]);
		WAIT_FOR(ops->finals == 30);
		CHECK(ops->failures == 30 && ops->status == -ECONNRESET);
		WAIT_FOR(counter(node, "conn_bytes") == 0);
		CHECK_COUNTER(node, "conn_failures", reset);
		rig_reset();
	}
}

TEST(the_end_of_one_socket_ends_the_group)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));
	int fds[UL_TCP_TYPES];

	raw_grant_all(&raw, fds);
	raw_close(fds[UL_TCP_BULK_IN]);
	WAIT_TIMED(seen->finals == 1);
	CHECK_EQ(seen->status, -ECONNRESET);
	raw_drain(fds[UL_TCP_CONTROL]);
	raw_drain(fds[UL_TCP_BULK_OUT]);
}

TEST(stopping_lets_transfers_finish)
{
	for (unsigned i = 0; i < 4; i++) {
		unsigned cores = i & 1 ? 3 : 1;
		struct node *client =
			TCP_NODE(.cores = cores, .settings = LIST("conns_per_peer=2"));
		struct node *server = TCP_NODE(.cores = cores);
		uint8_t *data = rig_memory(MIB, 1), *area = rig_memory(MIB, 1);
		struct op *seen =
			EXPOSE(server, .core = cores - 1, .flags = OPEN, .buf = flat(area, MIB));
		struct op *ops = op_new();

		/* In the first round the operations still wait for the first connection. */
		if (i != 0)
			connect_nodes(client, server);
		for (unsigned n = 0; n < 12; n++) {
			struct op_args op = {.core = n % cores,
					     .buf = flat(data, n % 4 < 2 ? MIB : 8),
					     .into = ops};

			op_start(n % 2 ? ulnet_put : ulnet_get, client->cores, server->nid, op);
		}
		CHECK(node_detach(client, ~0U) < 1000);
		CHECK(ops->finals == 12 && ops->failures == 0);
		WAIT_FOR(seen->requests == 12 && counter(server, "conns") == 0);
		CHECK_EQ(seen->failures, 0);
		CHECK_EQ(counter(client, "conn_failures") + counter(server, "conn_failures"), 0);
		node_attach(client);
		CHECK_EQ(outcome(PING(client, server)), 0);
		rig_reset();
	}
}

TEST(stopping_is_bounded_with_dead_peers)
{
	struct node *node = TCP_NODE(.cores = 3, .settings = LIST(SMALL_SOCKETS));
	struct raw deaf = raw_beside(node, 1), mute = raw_beside(node, 2);
	uint8_t *data = rig_memory(MIB, 0);
	struct op *ops = op_new(),
		  *seen = EXPOSE(node, .core = 2, .flags = OPEN, .buf = flat(data, MIB));
	int fd = raw_dial(&deaf, UL_TCP_CONTROL);
	struct ul_hdr waiting = raw_put(0, false);

	CHECK_EQ(ulnet_portal_set_lazy(node->engine, ++waiting.portal, true), 0);
	raw_send_head(&deaf, fd, waiting, 0);
	raw_send_head(&deaf, fd, raw_put(MIB, false), 0);
	raw_connect(&mute);
	for (unsigned i = 0; i < 12; i++)
		PUT(node, AT(i % 2 ? deaf.nid : mute.nid), .core = i % 3, .buf = flat(data, MIB),
		    .into = ops);
	WAIT_FOR(counter(node, "recv_count") == 2 && raw_has_input(fd));
	node_stop(node);
	CHECK(ops->finals == 12 && ops->failures == 12 && ops->status == -ESHUTDOWN);
	CHECK(seen->requests == 1 && seen->finals == 1 && seen->failures == 2);
}

TEST(other_cores_reach_a_kernel_when_one_stops)
{
	struct node *client = TCP_NODE(.cores = 3, .settings = LIST("extensions=0"));
	struct node *server = TCP_NODE(.cores = 1);

	connect_nodes(client, server);
	CHECK_EQ(outcome(PING_WITH(client, server, .core = 1)), 0);
	CHECK_EQ(outcome(PING_WITH(client, server, .core = 2)), 0);
	node_detach(client, 1U << 1);
	CHECK_EQ(outcome(PING_WITH(client, server, .core = 2)), 0);
	CHECK_COUNTER(client, "dials", 3);
	node_detach(client, 1U << 0);
	WAIT_FOR(counter(client, "conn_bytes") == 0);
	CHECK_EQ(outcome(PING_WITH(client, server, .core = 2)), 0);
}

/* More peers than can be busy-polled at once, before and after an idle time. */
TEST(busy_peers_are_all_served)
{
	struct node *node = TCP_NODE(.cores = 1);
	const struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(node->net->cores[0]);
	struct raw raws[5];
	int fds[5];

	for (int i = 0; i < 5; i++) {
		raws[i] = raw_beside(node, i + 1);
		fds[i] = raw_dial(&raws[i], UL_TCP_CONTROL);
	}
	for (unsigned round = 0; round < 2; round++) {
		for (unsigned i = 0;
		     i < 100 || (ni_core->busy_polled_count != UL_TCP_MAX_BUSY_POLLED && i < 9999);
		     i++)
			raw_ping(&raws[i % 5], fds[i % 5]);
		CHECK_EQ(ni_core->busy_polled_count, UL_TCP_MAX_BUSY_POLLED);
		rig_run_for(5);
		CHECK_EQ(ni_core->busy_polled_count, 0);
	}
}
