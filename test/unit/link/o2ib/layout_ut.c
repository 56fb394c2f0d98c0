/* SPDX-License-Identifier: BSD-3-Clause */
/* The exact bytes that a running engine sends to a kernel, and how it reads the kernel's. */
#include "kernel.h"

#define BITS UINT64_C(0x8b2b00000000000b)
#define DATA UINT64_C(0x0102030405060708)
#define COOKIE UINT64_C(0xf1f2f3f4f5f6f7f8)
#define KERNEL_HANDLE                                                                              \
	{                                                                                          \
		0x18f488a51d9bc8d0, 0x1c15                                                         \
	}

static struct sim_node *node;
static struct kernel *kernel;
static struct kconn *conn;

/*
 * Run @exchange with a kernel of each byte order, and once with cksum=1, which must not change what
 * the kernel receives.
 */
static void
with_each_kernel(void (*exchange)(void))
{
	for (unsigned i = 0; i < 3; i++) {
		rig_begin_sim(i);
		node = add_node(i == 2 ? "cksum=1" : "");
		kernel = add_kernel();
		kernel->big_endian = i == 1;
		conn = kernel_dial(kernel, node, 8);
		exchange();
		CHECK(!kconn_wait(conn, 10) && !kconn_is_closed(conn));
		CHECK_EQ(world->warnings + kernel->node->hca->stats.rnr, 0);
		/* The node's shutdown must not show the kernel a ulnet extension either. */
		sim_node_stop(node);
		CHECK(!kconn_wait(conn, 10) && kconn_is_closed(conn));
		rig_end();
	}
}

#define EXCHANGE(name)                                                                             \
	static void name##_steps(void);                                                            \
	TEST(name)                                                                                 \
	{                                                                                          \
		with_each_kernel(name##_steps);                                                    \
	}                                                                                          \
	static void name##_steps(void)

TEST(connreq_differs_from_the_kernels_in_one_ignored_byte)
{
	for (unsigned form = 0; form < FORMS; form++) {
		static const uint8_t flags[FORMS] = {0x4b, 0x49, 0};
		struct packet want;
		struct incoming incoming;
		struct direction dir;

		rig_begin_sim(form);
		node = add_node(forms[form]);
		kernel = add_kernel();
		PING(node, kernel->node);
		incoming = kernel_listen(kernel, 10);
		dir = (struct direction){node->hca->nid, incoming.back.to_incarnation,
					 incoming.back.from, 0, false};
		CHECK(dir.from_incarnation != 0);
		want = make_connparams(&dir, CONNREQ, 8, 256);
		want.bytes[7] = flags[form];
		check_bytes(incoming.request.bytes, incoming.request.length, want);

		conn = incoming_answer(&incoming, make_connparams(&incoming.back, CONNACK, 8, 256));
		kconn_next(conn, IMMEDIATE);
		CHECK_EQ(conn->noops, 0);
		CHECK(!peer_info(node, kernel->node).is_ulnet);
		CHECK_EQ(peer_info(node, kernel->node).queue_depth, 8);
		rig_end();
	}
}

TEST(connack_grants_the_lower_of_offer_and_limit)
{
	static const uint16_t rows[][4] = {
		{8, 257, 8, 257}, {16, 256, 16, 256}, {255, 300, 32, 257}, {1, 1, 1, 1}};

	for (unsigned i = 0; i < 2 * UL_COUNT(rows); i++) {
		const uint16_t *row = rows[i / 2];
		struct packet ack;
		struct direction dir;

		rig_begin_sim(i);
		node = add_node("peer_credits=32 cksum=1");
		kernel = add_kernel();
		kernel->big_endian = i % 2;
		dir = direction_to(kernel, node);
		conn = kernel_try(kernel, node, make_connparams(&dir, CONNREQ, row[0], row[1]),
				  &ack);
		CHECK(conn != NULL && conn->in.from == node->hca->nid);
		check_bytes(ack.bytes, ack.length,
			    make_connparams(&conn->in, CONNACK, row[2], row[3]));
		rig_end();
	}
}

EXCHANGE(a_ping_gets_the_48_bytes_that_discovery_needs)
{
	static const uint32_t sinks[][3] = {{272, 0, 48}, {20, 0, 20}, {272, 40, 8}, {272, 48, 0}};
	struct packet ping = {0};

	set_field(&ping, 0, 4, 0x70696e67);
	set_field(&ping, 4, 4, 0x1e);
	set_field(&ping, 8, 4, 12345);
	set_field(&ping, 12, 4, 2);
	set_field(&ping, 16, 8, UINT64_C(0x0009000000000000));
	set_field(&ping, 32, 8, node->hca->nid);
	set_field(&ping, 40, 4, 0x15aac0de);
	for (size_t i = 0; i < UL_COUNT(sinks); i++) {
		struct packet got;

		kconn_send(conn,
			   make_immediate(&conn->out,
					  LNET(GET, .handle = KERNEL_HANDLE, .bits = PING_BITS,
					       .length = sinks[i][0], .offset = sinks[i][1]),
					  NULL));
		got = kconn_next(conn, IMMEDIATE);
		if (i == 0) {
			CHECK(field(&got, 144, 4) != 0);
			set_field(&ping, 24, 4, field(&got, 144, 4));
		}
		check_bytes(got.bytes, got.length,
			    make_immediate(&conn->in,
					   LNET(REPLY, .handle = KERNEL_HANDLE,
						.payload_length = sinks[i][2]),
					   ping.bytes + sinks[i][1]));
	}
}

static void
must_not_run(const struct ulnet_event *event, void *arg)
{
	(void)event;
	(void)arg;
	test_abort("a refused operation has an event", __FILE__, __LINE__);
}

EXCHANGE(no_offset_is_sent_to_portal_0)
{
	struct ulnet_op op = {.size = sizeof(op),
			      .peer = kernel->node->nid,
			      .match_bits = PING_BITS,
			      .offset = 1,
			      .fn = must_not_run};
	struct packet got;

	CHECK_EQ(ulnet_get(node->cores[0], &op, NULL), -EINVAL);
	CHECK_EQ(ulnet_put(node->cores[0], &op, NULL), -EINVAL);
	PING_WITH(node, kernel->node, .offset = 1);
	got = kconn_next(conn, IMMEDIATE);
	check_bytes(got.bytes, got.length,
		    make_immediate(
			    &conn->in,
			    LNET(GET, .handle = HANDLE_OF(&got), .bits = PING_BITS, .length = 3960),
			    NULL));
}

EXCHANGE(our_small_put_goes_as_immediate_and_takes_its_ack)
{
	static const uint32_t lengths[] = {0, 1, 136, 137, 3976};

	for (size_t i = 0; i < 2 * UL_COUNT(lengths); i++) {
		uint32_t length = lengths[i / 2];
		struct op *put =
			PUT(node, kernel->node, .length = length, .portal = 52, .match_bits = BITS,
			    .header_data = DATA, .offset = 7, .flags = i % 2 ? ULNET_PUT_ACK : 0);
		struct packet got = kconn_next(conn, IMMEDIATE);
		struct lnet lnet =
			LNET(PUT, .handle = NO_ACK, .payload_length = length, .portal = 52,
			     .bits = BITS, .header_data = DATA, .offset = 7);
		struct lnet ack =
			LNET(ACK, .handle = HANDLE_OF(&got), .bits = BITS, .length = length / 2);

		if (i % 2) {
			CHECK(!put->ended && (ack.handle[0] & ack.handle[1]) != UINT64_MAX);
			memcpy(lnet.handle, ack.handle, sizeof(lnet.handle));
			kconn_send(conn, make_immediate(&conn->out, ack, NULL));
		}
		check_bytes(got.bytes, got.length, make_immediate(&conn->in, lnet, put->original));
		CHECK_EQ(outcome(put), 0);
		CHECK_EQ(put->length, i % 2 ? length / 2 : length);
	}
}

EXCHANGE(their_small_put_is_delivered_and_acked)
{
	struct op *sink = EXPOSE(node, .length = 100, .portal = 52, .match_bits = BITS,
				 .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
	struct lnet put = LNET(PUT, .handle = KERNEL_HANDLE, .payload_length = 3976, .portal = 52,
			       .bits = BITS, .header_data = DATA);

	kconn_send(conn, make_immediate(&conn->out, put, some_bytes()));
	kconn_expect(conn,
		     make_immediate(&conn->in,
				    LNET(ACK, .handle = KERNEL_HANDLE, .bits = BITS, .length = 100),
				    NULL));
	CHECK(received(sink, some_bytes(), 100));
	CHECK(sink->latest.header_data == DATA && sink->latest.requested == 3976);
	CHECK(ulnet_nid_equal(&sink->latest.peer, &kernel->node->nid));
}

EXCHANGE(our_large_put_writes_exactly_what_the_sink_takes)
{
	static const uint32_t rows[][3] = {
		{3977, 3977, 1}, {MIB, MIB, 257}, {BULK, 5000, 3}, {BULK, 2, 5}, {BULK, 0, 1}};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct op *put = PUT(node, kernel->node, .length = rows[i][0], .match_bits = BITS);
		struct sink sink = kernel_sink(kernel, rows[i][1], rows[i][2]);
		struct packet got = kconn_next(conn, PUT_REQ);
		uint64_t cookie = request_cookie(&got);

		check_bytes(got.bytes, got.length,
			    make_put_req(&conn->in,
					 LNET(PUT, .handle = NO_ACK, .payload_length = rows[i][0],
					      .portal = 1, .bits = BITS),
					 cookie));
		kconn_send(conn, make_put_ack(&conn->out, cookie, COOKIE, sink));
		kconn_expect(conn, make_status(&conn->in, PUT_DONE, COOKIE, (int32_t)sink.length));
		CHECK(kernel_holds(sink, put->original, sink.length));
		CHECK_EQ(outcome(put), 0);
	}
}

EXCHANGE(a_nak_of_0_counts_as_sent_even_behind_its_ack)
{
	struct op *put = PUT(node, kernel->node, .length = BULK, .flags = ULNET_PUT_ACK);
	struct packet got = kconn_next(conn, PUT_REQ);

	kconn_send(conn, make_immediate(&conn->out, LNET(ACK, .handle = HANDLE_OF(&got)), NULL));
	kconn_send(conn, make_status(&conn->out, PUT_NAK, request_cookie(&got), 0));
	CHECK_EQ(outcome(put), 0);
	CHECK_EQ(put->length, 0);

	put = PUT(node, kernel->node, .length = BULK);
	got = kconn_next(conn, PUT_REQ);
	kconn_send(conn, make_status(&conn->out, PUT_NAK, request_cookie(&got), -ENOMEM));
	CHECK_EQ(outcome(put), -EREMOTEIO);
}

EXCHANGE(their_large_put_is_offered_what_fits)
{
	static const uint32_t rows[][2] = {{MIB, MIB}, {BULK, 5000}, {1, 100}};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		uint32_t kept = UL_MIN(rows[i][0], rows[i][1]);
		struct op *sink = EXPOSE(node, .length = rows[i][1], .match_bits = i,
					 .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
		struct lnet put = LNET(PUT, .handle = KERNEL_HANDLE, .payload_length = rows[i][0],
				       .portal = 1, .bits = i);
		struct packet offer;

		kconn_send(conn, make_put_req(&conn->out, put, COOKIE));
		offer = kconn_next(conn, PUT_ACK);
		CHECK_EQ(sink_in(&offer).length, kept);
		check_bytes(offer.bytes, offer.length,
			    make_put_ack(&conn->in, COOKIE, sink_cookie(&offer), sink_in(&offer)));
		kconn_write(conn, &offer, some_bytes(), kept);
		CHECK(!kconn_wait(conn, 10) && sink->requests == 0);
		kconn_send(conn, make_status(&conn->out, PUT_DONE, sink_cookie(&offer), (int)kept));
		kconn_expect(conn, make_immediate(&conn->in,
						  LNET(ACK, .handle = KERNEL_HANDLE, .bits = i,
						       .length = kept),
						  NULL));
		CHECK(sink->requests == 1 && received(sink, some_bytes(), kept));
	}
}

EXCHANGE(their_put_req_that_moves_nothing_gets_a_nak_of_0)
{
	struct op *empty = EXPOSE(node, .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
	struct lnet put = LNET(PUT, .handle = KERNEL_HANDLE, .payload_length = BULK, .portal = 2);

	for (; put.portal < 100; put.portal += 62) {
		kconn_send(conn, make_put_req(&conn->out, put, 0));
		kconn_expect(conn, make_status(&conn->in, PUT_NAK, 0, 0));
		CHECK(!kconn_wait(conn, 10));
	}
	for (put.portal = 1; empty->requests < 2; put.payload_length = 0) {
		kconn_send(conn, make_put_req(&conn->out, put, COOKIE));
		kconn_expect(conn, make_status(&conn->in, PUT_NAK, COOKIE, 0));
		kconn_expect(conn,
			     make_immediate(&conn->in, LNET(ACK, .handle = KERNEL_HANDLE), NULL));
	}
}

EXCHANGE(their_failed_put_done_fails_the_put_and_sends_no_ack)
{
	struct op *sink = EXPOSE(node, .length = BULK, .flags = OPEN);
	struct packet offer;

	kconn_send(conn, make_put_req(&conn->out,
				      LNET(PUT, .handle = KERNEL_HANDLE, .payload_length = BULK,
					   .portal = 1),
				      1));
	offer = kconn_next(conn, PUT_ACK);
	kconn_send(conn, make_status(&conn->out, PUT_DONE, sink_cookie(&offer), -71));
	AWAIT(sink->requests == 1, 10);
	CHECK_EQ(sink->latest.status, -EREMOTEIO);
}

EXCHANGE(our_get_goes_as_immediate_unless_the_source_fills_it)
{
	static const uint32_t rows[][2] = {{0, 0},     {3976, 3976}, {3977, 3977},
					   {MIB, MIB}, {BULK, 48},   {BULK, 5000}};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct op *get = GET(node, kernel->node, .length = rows[i][0], .portal = 52,
				     .match_bits = BITS, .offset = 9);
		struct packet got = kconn_next(conn, IMMEDIATE);
		struct lnet reply =
			LNET(REPLY, .handle = HANDLE_OF(&got), .payload_length = rows[i][1]);

		check_bytes(got.bytes, got.length,
			    make_immediate(&conn->in,
					   LNET(GET, .handle = HANDLE_OF(&got), .portal = 52,
						.bits = BITS, .offset = 9, .length = rows[i][0]),
					   NULL));
		if (rows[i][1] <= 3976)
			kconn_send(conn, make_immediate(&conn->out, reply, some_bytes()));
		else
			kconn_put_bulk(conn, reply);
		CHECK_EQ(outcome(get), 0);
		CHECK(get->length == rows[i][1] && received(get, some_bytes(), get->length));
	}
}

EXCHANGE(our_get_that_is_filled_goes_as_get_req)
{
	static const int32_t statuses[] = {BULK, 4096, 0, -61};

	for (size_t i = 0; i < UL_COUNT(statuses); i++) {
		uint32_t length = (uint32_t)UL_MAX(statuses[i], 0);
		struct op *get = GET(node, kernel->node, .length = BULK, .match_bits = BITS,
				     .flags = ULNET_GET_FILLS);
		struct packet got = kconn_next(conn, GET_REQ);
		uint64_t cookie = request_cookie(&got);

		CHECK_EQ(sink_in(&got).length, BULK);
		check_bytes(got.bytes, got.length,
			    make_get_req(&conn->in,
					 LNET(GET, .handle = HANDLE_OF(&got), .portal = 1,
					      .bits = BITS, .length = BULK),
					 cookie, sink_in(&got)));
		kconn_write(conn, &got, some_bytes(), length);
		kconn_send(conn, make_status(&conn->out, GET_DONE, cookie, statuses[i]));
		CHECK_EQ(outcome(get), statuses[i] < 0 ? -ENODATA : 0);
		CHECK(get->length == length && received(get, some_bytes(), length));
	}
}

EXCHANGE(their_get_req_is_answered_at_every_length)
{
	/* Source length, sink length, fragments. Lustre itself fails the row {48, 49}. */
	static const uint32_t rows[][3] = {{MIB, MIB, 257}, {48, 49, 1}, {5000, BULK, 16},
					   {BULK, 100, 2},  {100, 0, 1}, {0, BULK, 1}};

	for (size_t i = 0; i < UL_COUNT(rows); i++) {
		struct op *source = EXPOSE(node, .length = rows[i][0], .match_bits = i,
					   .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
		struct sink sink = kernel_sink(kernel, rows[i][1], rows[i][2]);
		uint32_t length = UL_MIN(rows[i][0], rows[i][1]);

		kconn_send(conn, make_get_req(&conn->out,
					      LNET(GET, .handle = KERNEL_HANDLE, .portal = 1,
						   .bits = i, .length = sink.length),
					      COOKIE, sink));
		kconn_expect(conn, make_status(&conn->in, GET_DONE, COOKIE, (int32_t)length));
		CHECK(kernel_holds(sink, source->original, length));
		AWAIT(source->requests == 1, 10);
		CHECK_EQ(source->latest.length, length);
	}
	kconn_send(conn, make_get_req(&conn->out, LNET(GET, .portal = 2, .length = BULK), 0,
				      kernel_sink(kernel, BULK, 1)));
	kconn_expect(conn, make_status(&conn->in, GET_DONE, 0, -61));
}

EXCHANGE(their_immediate_get_is_answered_by_size)
{
	struct op *source = EXPOSE(node, .length = BULK, .flags = OPEN);
	struct lnet get =
		LNET(GET, .handle = KERNEL_HANDLE, .portal = 1, .length = 3976, .offset = 5);
	struct lnet reply = LNET(REPLY, .handle = KERNEL_HANDLE, .payload_length = 3976);
	struct sink sink = kernel_sink(kernel, 3977, 2);
	struct packet got;

	kconn_send(conn, make_immediate(&conn->out, get, NULL));
	kconn_expect(conn, make_immediate(&conn->in, reply, source->original + 5));

	get.length = reply.payload_length = 3977;
	kconn_send(conn, make_immediate(&conn->out, get, NULL));
	got = kconn_next(conn, PUT_REQ);
	check_bytes(got.bytes, got.length, make_put_req(&conn->in, reply, request_cookie(&got)));
	kconn_send(conn, make_put_ack(&conn->out, request_cookie(&got), 0, sink));
	kconn_expect(conn, make_status(&conn->in, PUT_DONE, 0, 3977));
	CHECK(kernel_holds(sink, source->original + 5, 3977));

	/* An immediate GET that matches nothing gets no answer. */
	get.portal = 2;
	kconn_send(conn, make_immediate(&conn->out, get, NULL));
}

EXCHANGE(a_noop_returns_credits_at_half_the_depth)
{
	struct lnet put = LNET(PUT, .handle = NO_ACK, .portal = 1);
	struct packet offer;

	EXPOSE(node, .length = BULK, .flags = OPEN);
	for (unsigned sent = 1; sent <= 8; sent++) {
		kconn_send(conn, make_immediate(&conn->out, put, NULL));
		CHECK(!kconn_wait(conn, 10));
		CHECK_EQ(conn->noops, sent / 4);
		CHECK_EQ(conn->send, 8 - sent % 4);
	}
	/* A PUT_REQ's credit comes back only after its PUT_DONE. */
	put.payload_length = 1;
	kconn_send(conn, make_put_req(&conn->out, put, 0));
	offer = kconn_next(conn, PUT_ACK);
	PUT(node, kernel->node, .length = 1);
	kconn_next(conn, IMMEDIATE);
	CHECK_EQ(conn->send, 7);
	kconn_send(conn, make_status(&conn->out, PUT_DONE, sink_cookie(&offer), 1));
	sim_run_idle(world);
	PUT(node, kernel->node, .length = 1);
	kconn_next(conn, IMMEDIATE);
	CHECK_EQ(conn->send, 8);
}

EXCHANGE(trailing_bytes_and_immediate_data_from_a_kernel_mean_nothing)
{
	struct op *sink = EXPOSE(node, .length = 100, .flags = OPEN);
	struct packet noop = make_noop(&conn->out);
	struct packet put = make_immediate(
		&conn->out, LNET(PUT, .handle = NO_ACK, .portal = 1, .payload_length = 10),
		some_bytes());

	/* From a ulnet peer these bytes would be a control message that says CLOSE. */
	memcpy(noop.bytes + 48, "uuln\3", 6);
	noop.length = 72;
	set_field(&noop, 8, 4, noop.length);
	sim_raw_send(kernel->raw, conn->qp, noop.bytes, noop.length, 99);
	append(&put, 8, UINT64_MAX);
	put.length += 8;
	kconn_send(conn, put);
	sim_run_for(world, 3000);
	CHECK(sink->requests == 1 && received(sink, some_bytes(), 10));
}

TEST(a_sink_keeps_to_the_agreed_fragments)
{
	for (uint16_t frags = 1; frags <= 64; frags *= 4) {
		struct packet offer;
		struct op *sink;
		struct direction dir;

		rig_begin_sim(frags);
		node = add_node("");
		kernel = add_kernel();
		dir = direction_to(kernel, node);
		conn = kernel_try(kernel, node, make_connparams(&dir, CONNREQ, 8, frags), &offer);
		sink = GET(node, kernel->node, .length = BULK, .pieces = 20,
			   .flags = ULNET_GET_FILLS);
		offer = kconn_next(conn, GET_REQ);
		CHECK_BETWEEN(field(&offer, 132, 4), 1, frags);
		kconn_write(conn, &offer, some_bytes(), BULK);
		kconn_send(conn, make_status(&conn->out, GET_DONE, request_cookie(&offer), BULK));
		CHECK(outcome(sink) == 0 && received(sink, some_bytes(), BULK));
		rig_end();
	}
}
