/* SPDX-License-Identifier: BSD-3-Clause */
/* A message with a wrong field closes its sender's connection, and harms no other peer. */
#include "kernel.h"

#define PUT_OF(length) LNET(PUT, .handle = NO_ACK, .portal = 1, .payload_length = (length))
#define GET_OF(size) LNET(GET, .portal = 1, .length = (size))

/* The node has three transfers under way with the kernel, and an operation awaiting its answer. */
static struct {
	struct sim_node *node, *bystander;
	struct kconn *conn;
	const struct direction *dir;
	struct op *exposed, *ops[3];
	uint64_t source, sink, get; /* the node's cookies */
	struct packet small_get;
} fixture;

static void
begin_fixture(void)
{
	struct packet got;
	struct kernel *kernel;
	struct direction dir;

	rig_begin_sim(1);
	fixture.node = add_node("cksum=1");
	kernel = add_kernel();
	fixture.bystander = add_node("");
	CHECK_EQ(outcome(PING(fixture.bystander, fixture.node)), 0);
	dir = direction_to(kernel, fixture.node);
	fixture.conn =
		kernel_try(kernel, fixture.node, make_connparams(&dir, CONNREQ, 8, 16), &got);
	fixture.conn->keeps_credits = true;
	fixture.dir = &fixture.conn->out;
	fixture.exposed = EXPOSE(fixture.node, .length = 5000, .flags = OPEN);

	fixture.ops[0] = PUT(fixture.node, kernel->node, .length = 5000);
	got = kconn_next(fixture.conn, PUT_REQ);
	fixture.source = request_cookie(&got);
	fixture.ops[1] = GET(fixture.node, kernel->node, .length = 5000, .flags = ULNET_GET_FILLS);
	got = kconn_next(fixture.conn, GET_REQ);
	fixture.get = request_cookie(&got);
	fixture.ops[2] = GET(fixture.node, kernel->node, .length = 100);
	fixture.small_get = kconn_next(fixture.conn, IMMEDIATE);
	kconn_send(fixture.conn, make_put_req(fixture.dir, PUT_OF(5000), 1));
	got = kconn_next(fixture.conn, PUT_ACK);
	fixture.sink = sink_cookie(&got);
}

static void
check_violation(struct packet packet, const char *logged)
{
	struct flood *flood = flood_start(fixture.bystander, fixture.node, 4,
					  (struct op_args){.length = 5000, .portal = 3});

	kconn_inject(fixture.conn, packet);
	kconn_inject(fixture.conn, packet);
	AWAIT(kconn_is_closed(fixture.conn), 10);
	CHECK_EQ(world->warnings, 1);
	CHECK_LOGGED("192.0.2.2@o2ib");
	CHECK_LOGGED(logged);
	CHECK_COUNTER(fixture.node, "protocol_errors", 1);
	for (size_t i = 0; i < UL_COUNT(fixture.ops); i++)
		CHECK(outcome(fixture.ops[i]) == -EPROTO && received(fixture.ops[i], NULL, 0));
	CHECK_EQ(flood_finish(flood), 0);
	CHECK(fixture.exposed->requests == 1 && fixture.exposed->failed_requests == 1);
	CHECK(received(fixture.exposed, NULL, 0));
	CHECK_COUNTER(fixture.bystander, "dials", 1);
	check_at_rest(fixture.bystander, fixture.node);
	kernel_dial(fixture.conn->kernel, fixture.node, 8);
	rig_end();
}

/* @packet may refer to the fixture, which is set up first. */
#define VIOLATION(packet, logged) (begin_fixture(), check_violation(packet, logged))

static struct packet
with(struct packet packet, uint32_t at, uint32_t width, uint64_t value)
{
	set_field(&packet, at, width, value);
	return packet;
}

static struct packet
cut(struct packet packet, uint32_t by)
{
	packet.length -= by;
	return with(packet, 8, 4, packet.length);
}

static struct sink
sink_of(uint32_t length, uint32_t count)
{
	return kernel_sink(fixture.conn->kernel, length, count);
}

static struct packet
small_put(void)
{
	return make_immediate(fixture.dir, PUT_OF(10), some_bytes());
}

TEST(a_wrong_common_header_closes_the_connection)
{
	VIOLATION(with(small_put(), 0, 1, 0), "magic");
	VIOLATION(with(small_put(), 4, 2, 0x11), "version");
	VIOLATION(with(small_put(), 6, 1, 0xd8), "type");
	VIOLATION(make_connparams(fixture.dir, CONNREQ, 8, 256), "type");
	VIOLATION(make_connparams(fixture.dir, CONNACK, 8, 256), "type");
	VIOLATION(with(small_put(), 7, 1, 4), "credits");
	VIOLATION(with(small_put(), 8, 4, 131), "length");
	VIOLATION(with(small_put(), 8, 4, UINT32_MAX), "length");
	VIOLATION(with(make_noop(fixture.dir), 12, 4, 1), "checksum");
	VIOLATION(with(small_put(), 16, 1, 3), "NID");
	VIOLATION(with(small_put(), 24, 8, 1), "incarnation");
	VIOLATION(with(small_put(), 32, 1, 3), "NID");
	VIOLATION(with(small_put(), 40, 8, 0), "incarnation");
}

TEST(a_message_too_short_for_its_type_closes_the_connection)
{
	VIOLATION(cut(make_noop(fixture.dir), 48), "short");
	VIOLATION(cut(make_noop(fixture.dir), 1), "short");
	VIOLATION(cut(small_put(), 1), "short");
	VIOLATION(cut(small_put(), 11), "length");
	VIOLATION(cut(make_put_req(fixture.dir, PUT_OF(10), 1), 1), "short");
	VIOLATION(cut(make_get_req(fixture.dir, GET_OF(10), 1, sink_of(10, 2)), 1), "short");
	VIOLATION(cut(make_get_req(fixture.dir, GET_OF(10), 1, sink_of(10, 1)), 13), "short");
	VIOLATION(cut(make_put_ack(fixture.dir, fixture.source, 1, sink_of(10, 2)), 1), "short");
	VIOLATION(cut(make_put_ack(fixture.dir, fixture.source, 1, sink_of(10, 1)), 13), "short");
	VIOLATION(cut(make_status(fixture.dir, GET_DONE, fixture.get, 0), 1), "short");
}

TEST(a_wrong_lnet_header_closes_the_connection)
{
	VIOLATION(with(small_put(), 48, 1, 3), "another node");
	VIOLATION(with(make_get_req(fixture.dir, GET_OF(10), 1, sink_of(10, 1)), 52, 2, 1),
		  "another node");
	VIOLATION(with(small_put(), 72, 4, 4), "LNet type");
	VIOLATION(with(small_put(), 72, 4, LNET_ACK), "payload");
	VIOLATION(with(small_put(), 72, 4, LNET_GET), "payload");
	VIOLATION(make_put_req(fixture.dir, PUT_OF(MIB + 1), 1), "payload");
}

TEST(a_wrong_cookie_closes_the_connection)
{
	VIOLATION(make_status(fixture.dir, PUT_NAK, UINT64_MAX, 0), "cookie");
	VIOLATION(make_status(fixture.dir, PUT_NAK, fixture.source ^ UINT64_C(1) << 40, 0),
		  "cookie");
	VIOLATION(make_status(fixture.dir, PUT_NAK, fixture.get, 0), "cookie");
	VIOLATION(make_put_ack(fixture.dir, fixture.sink, 1, sink_of(10, 1)), "cookie");
	VIOLATION(make_status(fixture.dir, PUT_DONE, fixture.source, 5000), "cookie");
	VIOLATION(make_status(fixture.dir, PUT_DONE, fixture.get, 5000), "cookie");
	VIOLATION(make_status(fixture.dir, GET_DONE, fixture.sink, 5000), "cookie");
}

TEST(a_wrong_rdma_descriptor_closes_the_connection)
{
	VIOLATION(make_put_ack(fixture.dir, fixture.source, 1, sink_of(0, 0)), "fragments");
	VIOLATION(make_put_ack(fixture.dir, fixture.source, 1, sink_of(5000, 17)), "fragments");
	VIOLATION(make_put_ack(fixture.dir, fixture.source, 1, sink_of(5000, 258)), "fragments");
	VIOLATION(make_put_ack(fixture.dir, fixture.source, 1, sink_of(5001, 1)), "larger");
	/* The two fragment lengths would add up to 2500 if the sum wrapped at 32 bits. */
	VIOLATION(with(make_put_ack(fixture.dir, fixture.source, 1, sink_of(5002, 2)), 72, 4,
		       UINT32_MAX),
		  "larger");
	VIOLATION(make_get_req(fixture.dir, GET_OF(0), 1, sink_of(0, 0)), "fragments");
	VIOLATION(make_get_req(fixture.dir, GET_OF(100), 1, sink_of(100, 17)), "fragments");
	VIOLATION(make_get_req(fixture.dir, GET_OF(100), 1, sink_of(99, 2)), "smaller");
}

/* Lustre's kernel does not check these fields. */
TEST(a_wrong_byte_count_or_request_type_closes_the_connection)
{
	VIOLATION(make_status(fixture.dir, GET_DONE, fixture.get, 5001), "byte count");
	VIOLATION(make_status(fixture.dir, PUT_DONE, fixture.sink, 5001), "byte count");
	VIOLATION(make_status(fixture.dir, PUT_DONE, fixture.sink, 4999), "byte count");
	VIOLATION(make_put_req(fixture.dir, GET_OF(10), 1), "PUT_REQ");
	VIOLATION(make_put_req(fixture.dir, LNET(ACK, .length = 0), 1), "PUT_REQ");
	VIOLATION(make_get_req(fixture.dir, PUT_OF(10), 1, sink_of(10, 1)), "GET_REQ");
}

/* An initiator cannot know the buffer's size, so this is no protocol error. */
TEST(an_offset_past_the_end_reaches_nothing)
{
	static const uint32_t offsets[] = {5001, INT32_MAX, UINT32_MAX - 4, UINT32_MAX};
	struct op *cutting;

	begin_fixture();
	cutting = EXPOSE(fixture.node, .length = 5000, .portal = 2,
			 .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
	for (size_t i = 0; i < UL_COUNT(offsets); i++) {
		struct lnet put =
			LNET(PUT, .portal = 2, .payload_length = 10, .offset = offsets[i]);
		struct lnet get = LNET(GET, .portal = 2, .length = 10, .offset = offsets[i]);
		struct lnet ping = LNET(GET, .bits = PING_BITS, .length = 10,
					.offset = i == 0 ? 49 : offsets[i]);

		kconn_send(fixture.conn, make_immediate(fixture.dir, put, some_bytes()));
		kconn_send(fixture.conn, make_immediate(fixture.dir, ping, NULL));
		kconn_send(fixture.conn, make_put_req(fixture.dir, put, 1));
		kconn_expect(fixture.conn, make_status(&fixture.conn->in, PUT_NAK, 1, 0));
		kconn_send(fixture.conn, make_get_req(fixture.dir, get, 2, sink_of(10, 1)));
		kconn_expect(fixture.conn, make_status(&fixture.conn->in, GET_DONE, 2, -61));
	}
	CHECK(cutting->requests == 0 && received(cutting, NULL, 0));
	CHECK_COUNTER(fixture.node, "drop_count", 4 * UL_COUNT(offsets));
	CHECK(world->warnings == 10 && !kconn_is_closed(fixture.conn));
	CHECK_LOGGED("past the end");
	rig_end();
}

TEST(an_answer_that_is_not_awaited_from_that_peer_is_dropped)
{
	struct lnet reply, wrong;
	struct kconn *other;

	begin_fixture();
	reply = LNET(REPLY, .handle = HANDLE_OF(&fixture.small_get), .payload_length = 100);
	other = kernel_dial(add_kernel(), fixture.node, 8);
	kconn_send(other, make_immediate(&other->out, reply, some_bytes()));
	for (unsigned bit = 0; bit < 128; bit += 4) {
		wrong = reply;
		wrong.handle[bit / 64] ^= UINT64_C(1) << bit % 64;
		kconn_send(fixture.conn, make_immediate(fixture.dir, wrong, some_bytes()));
	}
	kconn_send(fixture.conn,
		   make_immediate(fixture.dir, LNET(ACK, .handle = HANDLE_OF(&fixture.small_get)),
				  NULL));
	/* A destination or source on another net means routed traffic, which is dropped. */
	kconn_send(fixture.conn, with(make_immediate(fixture.dir, reply, some_bytes()), 52, 2, 1));
	kconn_send(fixture.conn, with(make_immediate(fixture.dir, reply, some_bytes()), 60, 2, 1));
	sim_run_idle(world);
	CHECK(!fixture.ops[2]->ended && received(fixture.ops[2], NULL, 0));
	CHECK_COUNTER(fixture.node, "drop_count", 36);

	kconn_send(fixture.conn, make_immediate(fixture.dir, reply, some_bytes()));
	kconn_send(fixture.conn, make_immediate(fixture.dir, reply, some_bytes() + 1));
	CHECK(outcome(fixture.ops[2]) == 0 && received(fixture.ops[2], some_bytes(), 100));
	rig_end();
}

static struct lnet
long_reply(void)
{
	return LNET(REPLY, .handle = HANDLE_OF(&fixture.small_get), .payload_length = 101);
}

TEST(a_reply_longer_than_its_sink_closes_the_connection)
{
	VIOLATION(make_immediate(fixture.dir, long_reply(), some_bytes()), "longer");
	VIOLATION(make_put_req(fixture.dir, long_reply(), 1), "longer");
}

TEST(a_write_outside_the_offer_or_after_it_ends_the_connection)
{
	for (int late = 0; late <= 1; late++) {
		struct sim_node *node;
		struct packet offer;
		struct kconn *conn;
		struct op *get;

		rig_begin_sim(1);
		node = add_node("");
		conn = kernel_dial(add_kernel(), node, 8);
		get = GET(node, conn->kernel->node, .length = 5000, .flags = ULNET_GET_FILLS);
		offer = kconn_next(conn, GET_REQ);
		if (late) {
			kconn_send(conn,
				   make_status(&conn->out, GET_DONE, request_cookie(&offer), 0));
			CHECK_EQ(outcome(get), 0);
		}
		sim_raw_write(conn->kernel->raw, conn->qp, some_bytes(), 5000,
			      sink_in(&offer).addr + !late, sink_in(&offer).rkey);
		AWAIT(counter(node, "conns") == 0, 100);
		CHECK(outcome(get) == (late ? 0 : -ECONNRESET) && received(get, NULL, 0));
		rig_end();
	}
}

TEST(violations_are_logged_ten_times_in_ten_seconds)
{
	struct sim_node *node;
	struct kernel *kernel;

	rig_begin_sim(1);
	node = add_node("");
	kernel = add_kernel();
	for (int i = 0; i < 31; i++) {
		struct kconn *conn = kernel_dial(kernel, node, 8);

		CHECK_EQ(world->warnings, UL_MIN(i, 10));
		sim_run_for(world, i == 30 ? 10000 : 1);
		kconn_inject(conn, (struct packet){.length = 48});
		AWAIT(kconn_is_closed(conn), 10);
	}
	CHECK_EQ(world->warnings, 12);
	CHECK_COUNTER(node, "protocol_errors", 31);
	rig_end();
}

struct damage {
	bool drop;
	int32_t renumber;
	uint32_t at, length; /* cut to @length unless that is 0 */
	uint8_t flip;
	const char *logged;
};

static void
damage_one(struct sim_tap *tap, void *arg)
{
	const struct damage *damage = arg;

	if (tap->type != SIM_TAP_SEND || tap->side != 0)
		return;
	tap->drop = damage->drop;
	tap->imm += (uint32_t)damage->renumber;
	tap->data[damage->at] ^= damage->flip;
	if (damage->length != 0)
		tap->length = damage->length;
	world->tap = NULL;
}

/* The first of two small PUTs between ulnet nodes is damaged on its way. */
static void
check_damage(const char *settings, struct damage damage)
{
	struct op *sink, *puts[2];

	begin_pair(1, settings, settings);
	sink = EXPOSE(b, .length = 8, .flags = OPEN);
	CHECK_EQ(outcome(PING(a, b)), 0);
	sim_run_idle(world);
	world->tap = damage_one;
	world->tap_arg = &damage;
	for (size_t i = 0; i < UL_COUNT(puts); i++)
		puts[i] = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK);
	CHECK(outcome(puts[0]) == -ECONNRESET && outcome(puts[1]) == -ECONNRESET);
	CHECK(sink->requests == 0 && world->warnings == 1);
	CHECK_LOGGED(damage.logged);
	CHECK_COUNTER(b, "protocol_errors", 1);
	CHECK_EQ(outcome(PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK)), 0);
	rig_end();
}

TEST(a_gap_or_a_repeat_in_sequence_numbers_closes_the_connection)
{
	for (unsigned form = 0; form < 2; form++) {
		check_damage(forms[form], (struct damage){.drop = true, .logged = "sequence"});
		check_damage(forms[form], (struct damage){.renumber = -1, .logged = "sequence"});
	}
}

TEST(a_damaged_message_from_a_ulnet_peer_closes_the_connection)
{
	check_damage("", (struct damage){.at = 0, .flip = 0x20, .logged = "type"});
	check_damage("", (struct damage){.at = 1, .flip = 0x80, .logged = "credits"});
	check_damage("", (struct damage){.at = 2, .flip = 4, .logged = "LNet type"});
	check_damage("", (struct damage){.at = 4, .flip = 1, .logged = "short"});
	check_damage("", (struct damage){.at = 7, .flip = 0x80, .logged = "payload"});
	check_damage("", (struct damage){.length = 7, .logged = "short"});
	check_damage("", (struct damage){.length = 39, .logged = "short"});
	check_damage("cksum=1", (struct damage){.at = 125, .flip = 1, .logged = "checksum"});
}
