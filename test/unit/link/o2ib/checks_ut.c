/* SPDX-License-Identifier: BSD-3-Clause */
/* Each field that a peer can get wrong costs that peer its connection, and nobody else anything. */
#include "kernel.h"

#define PUT_OF(length) LNET(PUT, .handle = NO_ACK, .portal = 1, .payload_length = (length))
#define GET_OF(size) LNET(GET, .portal = 1, .length = (size))

/* The node has three transfers under way with the kernel, and an operation awaiting its answer. */
static struct {
	struct sim_node *node, *bystander;
	struct link *link;
	const struct way *way;
	struct op *exposed, *ops[3];
	uint64_t source, sink, get; /* the node's cookies */
	struct packet small_get;
} scene;

static void
set_scene(void)
{
	struct packet got;
	struct kernel *kernel;
	struct way way;

	rig_begin_sim(1);
	scene.node = add_node("cksum=1");
	kernel = add_kernel();
	scene.bystander = add_node("");
	CHECK_EQ(outcome(PING(scene.bystander, scene.node)), 0);
	way = way_to(kernel, scene.node);
	scene.link = kernel_try(kernel, scene.node, make_greeting(&way, CONNREQ, 8, 16), &got);
	scene.link->stingy = true;
	scene.way = &scene.link->out;
	scene.exposed = EXPOSE(scene.node, .length = 5000, .flags = OPEN);

	scene.ops[0] = PUT(scene.node, kernel->node, .length = 5000);
	got = link_next(scene.link, PUT_REQ);
	scene.source = field(&got, 120, 8);
	scene.ops[1] = GET(scene.node, kernel->node, .length = 5000, .flags = ULNET_GET_FILLS);
	got = link_next(scene.link, GET_REQ);
	scene.get = field(&got, 120, 8);
	scene.ops[2] = GET(scene.node, kernel->node, .length = 100);
	scene.small_get = link_next(scene.link, IMMEDIATE);
	link_send(scene.link, make_put_req(scene.way, PUT_OF(5000), 1));
	got = link_next(scene.link, PUT_ACK);
	scene.sink = field(&got, 56, 8);
}

static void
check_violation(struct packet packet, const char *logged)
{
	struct flood *flood = flood_start(scene.bystander, scene.node, 4,
					  (struct op_args){.length = 5000, .portal = 3});

	link_inject(scene.link, packet);
	link_inject(scene.link, packet);
	AWAIT(link_is_closed(scene.link), 10);
	CHECK_EQ(world->warnings, 1);
	CHECK_LOGGED("192.0.2.2@o2ib");
	CHECK_LOGGED(logged);
	CHECK_COUNTER(scene.node, "protocol_errors", 1);
	for (size_t i = 0; i < UL_COUNT(scene.ops); i++)
		CHECK(outcome(scene.ops[i]) == -EPROTO && received(scene.ops[i], NULL, 0));
	CHECK_EQ(flood_finish(flood), 0);
	CHECK(scene.exposed->requests == 1 && scene.exposed->failed_requests == 1);
	CHECK(received(scene.exposed, NULL, 0));
	CHECK_COUNTER(scene.bystander, "dials", 1);
	check_at_rest(scene.bystander, scene.node);
	kernel_dial(scene.link->kernel, scene.node, 8);
	rig_end();
}

/* @packet is evaluated once the scene is set. */
#define VIOLATION(packet, logged) (set_scene(), check_violation(packet, logged))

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
	return kernel_sink(scene.link->kernel, length, count);
}

static struct packet
small_put(void)
{
	return make_immediate(scene.way, PUT_OF(10), some_bytes());
}

TEST(the_common_header)
{
	VIOLATION(with(small_put(), 0, 1, 0), "magic");
	VIOLATION(with(small_put(), 4, 2, 0x11), "version");
	VIOLATION(with(small_put(), 6, 1, 0xd8), "type");
	VIOLATION(make_greeting(scene.way, CONNREQ, 8, 256), "type");
	VIOLATION(make_greeting(scene.way, CONNACK, 8, 256), "type");
	VIOLATION(with(small_put(), 7, 1, 4), "credits");
	VIOLATION(with(small_put(), 8, 4, 131), "length");
	VIOLATION(with(small_put(), 8, 4, UINT32_MAX), "length");
	VIOLATION(with(make_noop(scene.way), 12, 4, 1), "checksum");
	VIOLATION(with(small_put(), 16, 1, 3), "NID");
	VIOLATION(with(small_put(), 24, 8, 1), "incarnation");
	VIOLATION(with(small_put(), 32, 1, 3), "NID");
	VIOLATION(with(small_put(), 40, 8, 0), "incarnation");
}

TEST(a_message_shorter_than_its_type)
{
	VIOLATION(cut(make_noop(scene.way), 48), "short");
	VIOLATION(cut(make_noop(scene.way), 1), "short");
	VIOLATION(cut(small_put(), 1), "short");
	VIOLATION(cut(small_put(), 11), "length");
	VIOLATION(cut(make_put_req(scene.way, PUT_OF(10), 1), 1), "short");
	VIOLATION(cut(make_get_req(scene.way, GET_OF(10), 1, sink_of(10, 2)), 1), "short");
	VIOLATION(cut(make_get_req(scene.way, GET_OF(10), 1, sink_of(10, 1)), 13), "short");
	VIOLATION(cut(make_put_ack(scene.way, scene.source, 1, sink_of(10, 2)), 1), "short");
	VIOLATION(cut(make_put_ack(scene.way, scene.source, 1, sink_of(10, 1)), 13), "short");
	VIOLATION(cut(make_status(scene.way, GET_DONE, scene.get, 0), 1), "short");
}

TEST(the_lnet_header)
{
	VIOLATION(with(small_put(), 48, 1, 3), "another node");
	VIOLATION(with(make_get_req(scene.way, GET_OF(10), 1, sink_of(10, 1)), 52, 2, 1),
		  "another node");
	VIOLATION(with(small_put(), 72, 4, 4), "LNet type");
	VIOLATION(with(small_put(), 72, 4, LNET_ACK), "payload");
	VIOLATION(with(small_put(), 72, 4, LNET_GET), "payload");
	VIOLATION(make_put_req(scene.way, PUT_OF(MIB + 1), 1), "payload");
}

TEST(cookies)
{
	VIOLATION(make_status(scene.way, PUT_NAK, UINT64_MAX, 0), "cookie");
	VIOLATION(make_status(scene.way, PUT_NAK, scene.source ^ UINT64_C(1) << 40, 0), "cookie");
	VIOLATION(make_status(scene.way, PUT_NAK, scene.get, 0), "cookie");
	VIOLATION(make_put_ack(scene.way, scene.sink, 1, sink_of(10, 1)), "cookie");
	VIOLATION(make_status(scene.way, PUT_DONE, scene.source, 5000), "cookie");
	VIOLATION(make_status(scene.way, PUT_DONE, scene.get, 5000), "cookie");
	VIOLATION(make_status(scene.way, GET_DONE, scene.sink, 5000), "cookie");
}

TEST(descriptors)
{
	VIOLATION(make_put_ack(scene.way, scene.source, 1, sink_of(0, 0)), "fragments");
	VIOLATION(make_put_ack(scene.way, scene.source, 1, sink_of(5000, 17)), "fragments");
	VIOLATION(make_put_ack(scene.way, scene.source, 1, sink_of(5000, 258)), "fragments");
	VIOLATION(make_put_ack(scene.way, scene.source, 1, sink_of(5001, 1)), "larger");
	/* The lengths add up to 2500 in 32 bits. */
	VIOLATION(
		with(make_put_ack(scene.way, scene.source, 1, sink_of(5002, 2)), 72, 4, UINT32_MAX),
		"larger");
	VIOLATION(make_get_req(scene.way, GET_OF(0), 1, sink_of(0, 0)), "fragments");
	VIOLATION(make_get_req(scene.way, GET_OF(100), 1, sink_of(100, 17)), "fragments");
	VIOLATION(make_get_req(scene.way, GET_OF(100), 1, sink_of(99, 2)), "smaller");
}

/* The depth and fragment limit of 0 are in the accept and dial groups. */
TEST(what_the_kernel_takes_on_trust)
{
	VIOLATION(make_status(scene.way, GET_DONE, scene.get, 5001), "byte count");
	VIOLATION(make_status(scene.way, PUT_DONE, scene.sink, 5001), "byte count");
	VIOLATION(make_status(scene.way, PUT_DONE, scene.sink, 4999), "byte count");
	VIOLATION(make_put_req(scene.way, GET_OF(10), 1), "PUT_REQ");
	VIOLATION(make_put_req(scene.way, LNET(ACK, .length = 0), 1), "PUT_REQ");
	VIOLATION(make_get_req(scene.way, PUT_OF(10), 1, sink_of(10, 1)), "GET_REQ");
}

/* An initiator cannot know the buffer's size, so this is a miss and no breach. */
TEST(an_offset_past_the_end_reaches_nothing)
{
	static const uint32_t offsets[] = {5001, INT32_MAX, UINT32_MAX - 4, UINT32_MAX};
	struct op *cutting;

	set_scene();
	cutting = EXPOSE(scene.node, .length = 5000, .portal = 2,
			 .flags = OPEN | ULNET_EXPOSE_TRUNCATE);
	for (size_t i = 0; i < UL_COUNT(offsets); i++) {
		struct lnet put =
			LNET(PUT, .portal = 2, .payload_length = 10, .offset = offsets[i]);
		struct lnet get = LNET(GET, .portal = 2, .length = 10, .offset = offsets[i]);
		struct lnet ping = LNET(GET, .bits = PING_BITS, .length = 10,
					.offset = i == 0 ? 49 : offsets[i]);

		link_send(scene.link, make_immediate(scene.way, put, some_bytes()));
		link_send(scene.link, make_immediate(scene.way, ping, NULL));
		link_send(scene.link, make_put_req(scene.way, put, 1));
		link_expect(scene.link, make_status(&scene.link->in, PUT_NAK, 1, 0));
		link_send(scene.link, make_get_req(scene.way, get, 2, sink_of(10, 1)));
		link_expect(scene.link, make_status(&scene.link->in, GET_DONE, 2, -61));
	}
	CHECK(cutting->requests == 0 && received(cutting, NULL, 0));
	CHECK_COUNTER(scene.node, "drop_count", 4 * UL_COUNT(offsets));
	CHECK(world->warnings == 10 && !link_is_closed(scene.link));
	CHECK_LOGGED("past the end");
	rig_end();
}

TEST(an_answer_that_is_not_awaited_from_that_peer_is_dropped)
{
	struct lnet reply, wrong;
	struct link *other;

	set_scene();
	reply = LNET(REPLY, .handle = HANDLE_OF(&scene.small_get), .payload_length = 100);
	other = kernel_dial(add_kernel(), scene.node, 8);
	link_send(other, make_immediate(&other->out, reply, some_bytes()));
	for (unsigned bit = 0; bit < 128; bit += 4) {
		wrong = reply;
		wrong.handle[bit / 64] ^= UINT64_C(1) << bit % 64;
		link_send(scene.link, make_immediate(scene.way, wrong, some_bytes()));
	}
	link_send(
		scene.link,
		make_immediate(scene.way, LNET(ACK, .handle = HANDLE_OF(&scene.small_get)), NULL));
	/* These two are routed traffic. */
	link_send(scene.link, with(make_immediate(scene.way, reply, some_bytes()), 52, 2, 1));
	link_send(scene.link, with(make_immediate(scene.way, reply, some_bytes()), 60, 2, 1));
	sim_run_idle(world);
	CHECK(!scene.ops[2]->ended && received(scene.ops[2], NULL, 0));
	CHECK_COUNTER(scene.node, "drop_count", 36);

	link_send(scene.link, make_immediate(scene.way, reply, some_bytes()));
	link_send(scene.link, make_immediate(scene.way, reply, some_bytes() + 1));
	CHECK(outcome(scene.ops[2]) == 0 && received(scene.ops[2], some_bytes(), 100));
	rig_end();
}

static struct lnet
long_reply(void)
{
	return LNET(REPLY, .handle = HANDLE_OF(&scene.small_get), .payload_length = 101);
}

TEST(a_reply_longer_than_its_sink)
{
	VIOLATION(make_immediate(scene.way, long_reply(), some_bytes()), "longer");
	VIOLATION(make_put_req(scene.way, long_reply(), 1), "longer");
}

TEST(a_write_outside_the_offer_or_after_it_ends_the_connection)
{
	for (int late = 0; late <= 1; late++) {
		struct sim_node *node;
		struct packet offer;
		struct link *link;
		struct op *get;

		rig_begin_sim(1);
		node = add_node("");
		link = kernel_dial(add_kernel(), node, 8);
		get = GET(node, link->kernel->node, .length = 5000, .flags = ULNET_GET_FILLS);
		offer = link_next(link, GET_REQ);
		if (late) {
			link_send(link,
				  make_status(&link->out, GET_DONE, field(&offer, 120, 8), 0));
			CHECK_EQ(outcome(get), 0);
		}
		sim_raw_write(link->kernel->raw, link->qp, some_bytes(), 5000,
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
		struct link *link = kernel_dial(kernel, node, 8);

		CHECK_EQ(world->warnings, UL_MIN(i, 10));
		sim_run_for(world, i == 30 ? 10000 : 1);
		link_inject(link, (struct packet){.length = 48});
		AWAIT(link_is_closed(link), 10);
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

TEST(a_gap_or_a_repeat_in_sequence_numbers)
{
	for (unsigned form = 0; form < 2; form++) {
		check_damage(forms[form], (struct damage){.drop = true, .logged = "sequence"});
		check_damage(forms[form], (struct damage){.renumber = -1, .logged = "sequence"});
	}
}

TEST(the_compact_form_and_a_ulnet_peers_payload)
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
