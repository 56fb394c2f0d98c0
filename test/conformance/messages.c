/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: SENDs, the send queue's accounting, and completion queues. */
#include <poll.h>

#include "conformance/rig.h"

static void
every_size_arrives_intact(void)
{
	static const uint32_t sizes[] = {
		0, 1, 7, 8, 9, 48, 63, 64, 65, 128, 219, 220, 221, 255, 256, 257, 1025, 4095, 4096,
	};
	struct end *a = rig_open_connected();
	struct end *ends[] = {a, a->peer};

	for (unsigned e = 0; e < 2; e++) {
		for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
			rig_send(ends[e], sizes[i], 0, 0);
			rig.ops->doorbell(ends[e]->qp);
			rig_expect(ends[e]->peer, i, sizes[i], 0);
		}
	}
}

static void
immediate_data_goes_only_when_asked(void)
{
	struct end *a = rig_open_connected();

	if (rig.caps.no_immediate) {
		test_skip("the device has none");
		return;
	}
	rig_send(a, 8, 0x01020304, UL_POST_IMM);
	rig_send(a, 8, 0x01020304, 0);
	rig_send(a, 0, UINT32_MAX, UL_POST_IMM);
	rig_send(a, UL_MSG_SIZE, 7, UL_POST_IMM | UL_POST_SIGNAL);
	rig.ops->doorbell(a->qp);
	rig_expect(a->peer, 0, 8, 0x01020304);
	rig_expect(a->peer, 1, 8, 0);
	rig_expect(a->peer, 2, 0, UINT32_MAX);
	rig_expect(a->peer, 3, UL_MSG_SIZE, 7);
}

static uint32_t
length_of(uint64_t number)
{
	uint64_t dice = test_random(&number);

	return (uint32_t)(dice >> 8) % (dice % 4 == 0 ? UL_MSG_SIZE + 1 : 300);
}

/* Nothing is signalled, so the driver must free its own queue, over many laps. */
static void
stream_both_ways(unsigned connections, unsigned messages)
{
	struct end *ends[8];
	uint64_t seed = 1;

	for (size_t i = 0; i < connections; i++) {
		ends[2 * i] = rig_connect();
		ends[2 * i + 1] = ends[2 * i]->peer;
		if (rig.caps.dialler_first) {
			rig_send(ends[2 * i], length_of(0), 1, UL_POST_IMM);
			rig.ops->doorbell(ends[2 * i]->qp);
		}
	}
	for (unsigned i = 0; i < messages; i++) {
		struct end *end = ends[test_random(&seed) % (2 * (uint64_t)connections)];

		rig_send(end, length_of(end->sent), end->sent + 1, UL_POST_IMM);
		if (test_random(&seed) % 5 == 0)
			rig.ops->doorbell(end->qp);
		if (test_random(&seed) % 9 == 0)
			rig_pump();
	}
	for (unsigned i = 0; i < 2 * connections; i++) {
		rig.ops->doorbell(ends[i]->qp);
		for (unsigned n = 0; n < ends[i]->sent; n++)
			rig_expect(ends[i]->peer, n, length_of(n), n + 1);
		CHECK_EQ(ends[i]->qp->posted, ends[i]->sent);
		CHECK_EQ(ends[i]->peer->received, ends[i]->sent);
	}
}

static void
connections_sharing_a_queue_keep_their_order(void)
{
	rig_open();
	stream_both_ways(4, 2000);
}

static void
the_smallest_queues_keep_moving(void)
{
	rig_open();
	rig.attr.send_depth = 4;
	rig.attr.recv_depth = 3;
	stream_both_ways(1, 300);
}

static void
a_signalled_request_completes_those_before_it(void)
{
	struct end *a = rig_open_connected();
	uint32_t before = a->qp->posted;

	CHECK_EQ(a->qp->completed, before);
	rig_send(a, 8, 0, 0);
	rig_send(a, UL_MSG_SIZE, 0, 0);
	rig_send(a, 8, 0, UL_POST_SIGNAL);
	CHECK_EQ(a->qp->posted, before + 3);
	rig.ops->doorbell(a->qp);
	rig.ops->doorbell(a->qp);
	WAIT_FOR(a->qp->completed == before + 3 && a->sent_wcs > 0);
	rig_expect(a->peer, 2, 8, 0);
}

static void
a_full_queue_says_when_it_has_room(void)
{
	struct end *a = rig_open_connected();
	struct area *source = rig_area(&rig.a, 4096, 0);
	struct area *sink = rig_area(&rig.b, 4096, RIG_ALL_ACCESS);
	struct ul_sge sge = rig_sge(source, 0, 8);

	for (unsigned round = 0; round < 4; round++) {
		unsigned sent_wcs = a->sent_wcs;

		for (unsigned i = 0; i < 4096 && a->qp->slot != NULL; i++)
			rig.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
		CHECK(a->qp->slot == NULL);
		/* One place may be kept for a bind. */
		CHECK(a->qp->posted - a->qp->completed >= RIG_DEPTH - 1);
		rig.ops->doorbell(a->qp);
		WAIT_FOR(a->qp->slot != NULL);
		CHECK(a->sent_wcs > sent_wcs);
	}
	rig_flush(a);
}

static void
a_lent_buffer_is_left_alone(void)
{
	struct end *a = rig_open_connected();
	uint8_t want[200];
	struct ul_wc wc;
	uint64_t deadline = rig_deadline();

	rig.b.paused = true;
	rig_send(a, sizeof(want), 0, 0);
	rig.ops->doorbell(a->qp);
	while (rig.ops->cq_poll(rig.b.cq, &wc, 1) == 0)
		CHECK(rig_pump_until(deadline));
	CHECK(wc.type == UL_WC_RECV && wc.qp == a->peer->qp);
	for (unsigned i = 1; i < RIG_DEPTH && a->qp->slot != NULL; i++)
		rig_send(a, UL_SLOT_MIN, 0, 0);
	rig.ops->doorbell(a->qp);
	rig_settle();
	rig_fill(want, sizeof(want), 0);
	CHECK_EQ(memcmp(wc.data, want, sizeof(want)), 0);
	rig.ops->cq_release(rig.b.cq);
}

static void
messages_wait_for_the_attach(void)
{
	struct end *other = rig_open_connected(), *a = rig_establish(), *b = a->peer;

	rig_attach(a);
	/* More than the rig takes in one poll. */
	for (unsigned i = 0; i < 12; i++)
		rig_send(a, 20 + i, i + 1, UL_POST_IMM);
	rig.ops->doorbell(a->qp);
	rig_settle();
	rig_flush(other);
	rig_send(a, 32, 13, UL_POST_IMM);
	rig.ops->doorbell(a->qp);
	rig_attach(b);
	for (unsigned i = 0; i < 13; i++)
		rig_expect(b, i, 20 + i, i + 1);
	rig_flush(a);
}

/* The dialler's message comes after the acceptor's attach, and then before it. */
static void
an_acceptor_may_post_first(void)
{
	rig_open();
	for (unsigned early = 0; early < 2; early++) {
		struct end *a = rig_establish(), *b = a->peer;

		rig_attach(a);
		if (early) {
			rig_send(a, 8, 0, 0);
			rig.ops->doorbell(a->qp);
			rig_settle();
		}
		rig_attach(b);
		for (unsigned i = 0; i < 3; i++) {
			rig_send(b, 50, 0, UL_POST_SIGNAL);
			rig.ops->doorbell(b->qp);
		}
		rig_settle();
		if (!early && rig.caps.dialler_first)
			rig_flush(a);
		for (unsigned i = 0; i < 3; i++)
			rig_expect(a, i, 50, 0);
		WAIT_FOR(b->qp->completed == b->qp->posted);
	}
}

/* The rig fails the case if a completion names a QP that is detached or gone. */
static void
a_detached_qp_is_never_named(void)
{
	struct end *other = rig_open_connected(), *a = rig_connect(), *b = a->peer;

	rig_send(a, 8, 0, UL_POST_SIGNAL);
	rig_send(b, 8, 0, UL_POST_SIGNAL);
	rig.ops->doorbell(a->qp);
	rig.ops->doorbell(b->qp);
	rig.ops->qp_detach(b->qp);
	b->attached = false;
	rig_settle();
	rig_flush(other);
	CHECK_EQ(b->received, 0);
}

static void
a_new_qp_inherits_no_completions(void)
{
	rig_open();
	for (unsigned round = 0; round < 6; round++) {
		struct end *a = rig_establish(), *b = a->peer, *next;

		rig_attach(a);
		/* Left in the device, or already seen by a poll while the QP was not attached. */
		rig.b.paused = round % 2 == 0;
		if (round % 3 == 0)
			rig_attach(b);
		for (unsigned i = 0; i < 4; i++)
			rig_send(a, 99, 0, UL_POST_SIGNAL);
		rig.ops->doorbell(a->qp);
		rig_settle();
		rig_destroy(b);
		rig_destroy(a);
		next = rig_connect();
		rig.b.paused = false;
		rig_flush(next);
		rig_flush(next->peer);
		CHECK(next->peer->received == 1 && next->peer->error == 0);
		rig_destroy(next->peer);
		rig_destroy(next);
	}
}

static void
an_overrun_is_never_silent(void)
{
	struct end *a, *b;

	rig_open();
	rig.ops->cq_destroy(rig.b.cq);
	rig.b.cq = NULL;
	CHECK_EQ(rig.ops->cq_create(rig.b.dev, 4, -1, &rig.b.cq), 0);
	rig.attr.send_depth = rig.attr.recv_depth = UL_MIN(64U, rig.caps.max_wr);
	a = rig_dial(&rig.a, (uint32_t)rig.b.dev->nid);
	b = rig_request(a, "hello", 5);
	if (rig.ops->qp_setup(b->qp, rig.b.cq, &rig.attr) != 0) {
		test_skip("it refuses a QP that could overrun its CQ");
		return;
	}
	CHECK_EQ(rig.ops->accept(b->qp, "welcome", 7), 0);
	WAIT_FOR(a->events[UL_CM_ESTABLISHED] && b->events[UL_CM_ESTABLISHED]);
	rig_attach(a);
	rig_attach(b);
	rig.b.paused = true;
	for (unsigned i = 1; i < rig.attr.send_depth; i++)
		rig_send(a, 8, 0, 0);
	rig.ops->doorbell(a->qp);
	rig_settle();
	rig.b.paused = false;
	WAIT_FOR(rig.b.overruns > 0 || b->received == a->sent);
}

static bool
is_readable(const struct ul_cq *cq)
{
	struct pollfd fd = {.fd = cq->fd, .events = POLLIN};

	return poll(&fd, 1, 0) == 1;
}

/* A wake-up left over from before may need a round or two to clear. */
static void
fall_asleep(struct side *side)
{
	for (unsigned tries = 0; !rig.ops->cq_arm(side->cq) || is_readable(side->cq); tries++) {
		CHECK(tries < 10);
		rig.ops->cq_disarm(side->cq);
		rig_settle();
	}
	side->paused = true;
}

static void
wake_up(struct side *side)
{
	WAIT_FOR(is_readable(side->cq));
	rig.ops->cq_disarm(side->cq);
	side->paused = false;
}

static void
a_sleeper_wakes_for_messages_and_completions(void)
{
	struct end *a = rig_open_connected();

	if (rig.b.cq->fd < 0) {
		test_skip("the CQ has no descriptor");
		return;
	}
	for (unsigned i = 0; i < 5; i++) {
		fall_asleep(&rig.b);
		rig_send(a, 8, 0, 0);
		rig.ops->doorbell(a->qp);
		wake_up(&rig.b);
		rig_expect(a->peer, a->sent - 1, 8, 0);

		rig_send(a, 8, 0, UL_POST_SIGNAL);
		rig.ops->doorbell(a->qp);
		rig.a.paused = true;
		if (rig.ops->cq_arm(rig.a.cq))
			WAIT_FOR(is_readable(rig.a.cq));
		rig.ops->cq_disarm(rig.a.cq);
		rig.a.paused = false;
		WAIT_FOR(a->qp->completed == a->qp->posted && a->peer->received == a->sent);
	}
}

static void
arming_loses_no_message(void)
{
	struct end *a = rig_open_connected();

	if (rig.b.cq->fd < 0) {
		test_skip("the CQ has no descriptor");
		return;
	}
	for (unsigned i = 0; i < 20; i++) {
		rig.b.paused = true;
		rig_send(a, 8, 0, 0);
		rig_send(a, 8, 0, 0);
		rig.ops->doorbell(a->qp);
		if (i % 4 == 0)
			rig_settle();
		if (rig.ops->cq_arm(rig.b.cq))
			WAIT_FOR(is_readable(rig.b.cq));
		rig.ops->cq_disarm(rig.b.cq);
		rig.b.paused = false;
		rig_expect(a->peer, 2 * i, 8, 0);
		rig_expect(a->peer, 2 * i + 1, 8, 0);
	}
}

static const struct test_case cases[] = {
	TEST_CASE(every_size_arrives_intact),
	TEST_CASE(immediate_data_goes_only_when_asked),
	TEST_CASE(connections_sharing_a_queue_keep_their_order),
	TEST_CASE(the_smallest_queues_keep_moving),
	TEST_CASE(a_signalled_request_completes_those_before_it),
	TEST_CASE(a_full_queue_says_when_it_has_room),
	TEST_CASE(a_lent_buffer_is_left_alone),
	TEST_CASE(messages_wait_for_the_attach),
	TEST_CASE(an_acceptor_may_post_first),
	TEST_CASE(a_detached_qp_is_never_named),
	TEST_CASE(a_new_qp_inherits_no_completions),
	TEST_CASE(an_overrun_is_never_silent),
	TEST_CASE(a_sleeper_wakes_for_messages_and_completions),
	TEST_CASE(arming_loses_no_message),
};

const struct case_list message_cases = {cases, UL_COUNT(cases)};
