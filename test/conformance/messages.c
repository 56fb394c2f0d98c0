/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: SENDs, the send queue's accounting, and completion queues. */
#include "conformance/devices.h"

TEST(every_size_arrives_intact)
{
	static const uint32_t sizes[] = {
		0,   1,   7,   8,   9,   48,   63,   64,   65,   128,         219,
		220, 221, 255, 256, 257, 1025, 4095, 4096, 8192, UL_MSG_SIZE,
	};
	struct end *a = devices_connect();
	struct end *ends[] = {a, a->peer};

	for (unsigned e = 0; e < 2; e++) {
		for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
			end_send(ends[e], sizes[i], 0, 0);
			devs.ops->doorbell(ends[e]->qp);
			end_expect(ends[e]->peer, i, sizes[i], 0);
		}
	}
}

TEST(a_full_slot_arrives_wherever_it_lies)
{
	struct end *a = devices_connect();

	for (unsigned i = 0; i < 100; i++) {
		uint32_t length = devs.caps.slot_size - i % 3 * i;

		end_send(a, length, 0, 0);
		devs.ops->doorbell(a->qp);
		end_expect(a->peer, i, length, 0);
	}
}

TEST(immediate_data_goes_only_when_asked)
{
	struct end *a = devices_connect();

	if (devs.caps.no_immediate) {
		test_skip("the device has no immediate data");
		return;
	}
	end_send(a, 8, 0x01020304, UL_POST_IMM);
	end_send(a, 8, 0x01020304, 0);
	end_send(a, 0, UINT32_MAX, UL_POST_IMM);
	end_send(a, UL_MSG_SIZE, 7, UL_POST_IMM | UL_POST_SIGNAL);
	devs.ops->doorbell(a->qp);
	end_expect(a->peer, 0, 8, 0x01020304);
	end_expect(a->peer, 1, 8, 0);
	end_expect(a->peer, 2, 0, UINT32_MAX);
	end_expect(a->peer, 3, UL_MSG_SIZE, 7);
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
		ends[2 * i] = end_connect();
		ends[2 * i + 1] = ends[2 * i]->peer;
		if (devs.caps.dialler_first) {
			end_send(ends[2 * i], length_of(0), 1, UL_POST_IMM);
			devs.ops->doorbell(ends[2 * i]->qp);
		}
	}
	for (unsigned i = 0; i < messages; i++) {
		struct end *end = ends[test_random(&seed) % (2 * (uint64_t)connections)];

		end_send(end, length_of(end->sent), end->sent + 1, UL_POST_IMM);
		if (test_random(&seed) % 5 == 0)
			devs.ops->doorbell(end->qp);
		if (test_random(&seed) % 9 == 0)
			devices_poll();
	}
	for (unsigned i = 0; i < 2 * connections; i++) {
		devs.ops->doorbell(ends[i]->qp);
		for (unsigned n = 0; n < ends[i]->sent; n++)
			end_expect(ends[i]->peer, n, length_of(n), n + 1);
		CHECK_EQ(ends[i]->qp->posted, ends[i]->sent);
		CHECK_EQ(ends[i]->peer->received, ends[i]->sent);
	}
}

TEST(connections_sharing_a_queue_keep_their_order)
{
	devices_open();
	stream_both_ways(4, 2000);
}

TEST(the_smallest_queues_keep_moving)
{
	devices_open();
	devs.attr.send_depth = 4;
	devs.attr.recv_depth = 3;
	stream_both_ways(1, 300);
}

TEST(a_signalled_request_completes_those_before_it)
{
	struct end *a = devices_connect();
	uint32_t before = a->qp->posted;

	CHECK_EQ(a->qp->completed, before);
	end_send(a, 8, 0, 0);
	end_send(a, UL_MSG_SIZE, 0, 0);
	end_send(a, 8, 0, UL_POST_SIGNAL);
	CHECK_EQ(a->qp->posted, before + 3);
	devs.ops->doorbell(a->qp);
	devs.ops->doorbell(a->qp);
	WAIT_FOR(a->qp->completed == before + 3 && a->sent_wcs > 0);
	end_expect(a->peer, 2, 8, 0);
}

TEST(a_full_queue_says_when_it_has_room)
{
	struct end *a = devices_connect();
	struct area *source = area_new(&devs.a, 4096, 0);
	struct area *sink = area_new(&devs.b, 4096, ALL_ACCESS);
	struct ul_sge sge = area_sge(source, 0, 8);

	for (unsigned round = 0; round < 4; round++) {
		unsigned sent_wcs = a->sent_wcs;

		for (unsigned i = 0; i < 4096 && a->qp->slot != NULL; i++)
			devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
		CHECK(a->qp->slot == NULL);
		/* The driver may reserve one entry for a bind. */
		CHECK(a->qp->posted - a->qp->completed >= QP_DEPTH - 1);
		devs.ops->doorbell(a->qp);
		WAIT_FOR(a->qp->slot != NULL);
		CHECK(a->sent_wcs > sent_wcs);
	}
	end_flush(a);
}

TEST(a_lent_buffer_is_left_alone)
{
	struct end *a = devices_connect();
	uint8_t want[200];
	struct ul_wc wc;
	struct rig_wait wait = rig_wait_begin(0, false);

	devs.b.paused = true;
	end_send(a, sizeof(want), 0, 0);
	devs.ops->doorbell(a->qp);
	while (devs.ops->cq_poll(devs.b.cq, &wc, 1) == 0)
		CHECK(rig_wait_step(&wait));
	CHECK(wc.type == UL_WC_RECV && wc.qp == a->peer->qp);
	for (unsigned i = 1; i < QP_DEPTH && a->qp->slot != NULL; i++)
		end_send(a, UL_SLOT_MIN, 0, 0);
	devs.ops->doorbell(a->qp);
	devices_settle();
	fill_nonzero(want, sizeof(want), 0);
	CHECK_EQ(memcmp(wc.data, want, sizeof(want)), 0);
	devs.ops->cq_release(devs.b.cq);
}

TEST(messages_wait_for_the_attach)
{
	struct end *other = devices_connect(), *a = end_establish(), *b = a->peer;

	end_attach(a);
	/* More than devices_poll() takes at once. */
	for (unsigned i = 0; i < 12; i++)
		end_send(a, 20 + i, i + 1, UL_POST_IMM);
	devs.ops->doorbell(a->qp);
	devices_settle();
	end_flush(other);
	end_send(a, 32, 13, UL_POST_IMM);
	devs.ops->doorbell(a->qp);
	end_attach(b);
	for (unsigned i = 0; i < 13; i++)
		end_expect(b, i, 20 + i, i + 1);
	end_flush(a);
}

/* The dialler's message comes after the acceptor's attach, and then before it. */
TEST(an_acceptor_may_post_first)
{
	devices_open();
	for (unsigned early = 0; early < 2; early++) {
		struct end *a = end_establish(), *b = a->peer;

		end_attach(a);
		if (early) {
			end_send(a, 8, 0, 0);
			devs.ops->doorbell(a->qp);
			devices_settle();
		}
		end_attach(b);
		for (unsigned i = 0; i < 3; i++) {
			end_send(b, 50, 0, UL_POST_SIGNAL);
			devs.ops->doorbell(b->qp);
		}
		devices_settle();
		if (!early && devs.caps.dialler_first)
			end_flush(a);
		for (unsigned i = 0; i < 3; i++)
			end_expect(a, i, 50, 0);
		WAIT_FOR(b->qp->completed == b->qp->posted);
	}
}

/* devices_poll() fails the case if a completion names a QP that is detached or gone. */
TEST(a_detached_qp_is_never_named)
{
	struct end *other = devices_connect(), *a = end_connect(), *b = a->peer;

	end_send(a, 8, 0, UL_POST_SIGNAL);
	end_send(b, 8, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(a->qp);
	devs.ops->doorbell(b->qp);
	devs.ops->qp_detach(b->qp);
	b->attached = false;
	devices_settle();
	end_flush(other);
	CHECK_EQ(b->received, 0);
}

TEST(a_new_qp_inherits_no_completions)
{
	devices_open();
	for (unsigned round = 0; round < 6; round++) {
		struct end *a = end_establish(), *b = a->peer, *next;

		end_attach(a);
		/*
		 * The completion either stays in the device, or is polled while the QP is not
		 * attached.
		 */
		devs.b.paused = round % 2 == 0;
		if (round % 3 == 0)
			end_attach(b);
		for (unsigned i = 0; i < 4; i++)
			end_send(a, 99, 0, UL_POST_SIGNAL);
		devs.ops->doorbell(a->qp);
		devices_settle();
		end_destroy(b);
		end_destroy(a);
		next = end_connect();
		devs.b.paused = false;
		end_flush(next);
		end_flush(next->peer);
		CHECK(next->peer->received == 1 && next->peer->error == 0);
		end_destroy(next->peer);
		end_destroy(next);
	}
}

TEST(an_overrun_is_never_silent)
{
	struct end *a, *b;

	devices_open();
	devs.ops->cq_destroy(devs.b.cq);
	devs.b.cq = NULL;
	CHECK_EQ(devs.ops->cq_create(devs.b.dev, 4, -1, &devs.b.cq), 0);
	devs.attr.send_depth = devs.attr.recv_depth = UL_MIN(64U, devs.caps.max_wr);
	a = end_dial(&devs.a, (uint32_t)devs.b.dev->nid);
	b = end_request(a, "hello", 5);
	if (devs.ops->qp_setup(b->qp, devs.b.cq, &devs.attr) != 0) {
		test_skip("the driver refuses a QP that could overrun its CQ");
		return;
	}
	CHECK_EQ(devs.ops->accept(b->qp, "welcome", 7), 0);
	WAIT_FOR(a->events[UL_CM_ESTABLISHED] && b->events[UL_CM_ESTABLISHED]);
	end_attach(a);
	end_attach(b);
	devs.b.paused = true;
	for (unsigned i = 1; i < devs.attr.send_depth; i++)
		end_send(a, 8, 0, 0);
	devs.ops->doorbell(a->qp);
	devices_settle();
	devs.b.paused = false;
	WAIT_FOR(devs.b.overruns > 0 || b->received == a->sent);
}

/* A wake-up left over from before may need a round or two to clear. */
static void
fall_asleep(struct side *side)
{
	for (unsigned tries = 0; !devs.ops->cq_arm(side->cq) || is_readable(side->cq->fd, 0);
	     tries++) {
		CHECK(tries < 10);
		devs.ops->cq_disarm(side->cq);
		devices_settle();
	}
	side->paused = true;
}

static void
wake_up(struct side *side)
{
	WAIT_FOR(is_readable(side->cq->fd, 0));
	devs.ops->cq_disarm(side->cq);
	side->paused = false;
}

TEST(a_sleeper_wakes_for_messages_and_completions)
{
	struct end *a = devices_connect();

	if (devs.b.cq->fd < 0) {
		test_skip("the CQ has no descriptor");
		return;
	}
	for (unsigned i = 0; i < 5; i++) {
		fall_asleep(&devs.b);
		end_send(a, 8, 0, 0);
		devs.ops->doorbell(a->qp);
		wake_up(&devs.b);
		end_expect(a->peer, a->sent - 1, 8, 0);

		end_send(a, 8, 0, UL_POST_SIGNAL);
		devs.ops->doorbell(a->qp);
		devs.a.paused = true;
		if (devs.ops->cq_arm(devs.a.cq))
			WAIT_FOR(is_readable(devs.a.cq->fd, 0));
		devs.ops->cq_disarm(devs.a.cq);
		devs.a.paused = false;
		WAIT_FOR(a->qp->completed == a->qp->posted && a->peer->received == a->sent);
	}
}

TEST(arming_loses_no_message)
{
	struct end *a = devices_connect();

	if (devs.b.cq->fd < 0) {
		test_skip("the CQ has no descriptor");
		return;
	}
	for (unsigned i = 0; i < 20; i++) {
		devs.b.paused = true;
		end_send(a, 8, 0, 0);
		end_send(a, 8, 0, 0);
		devs.ops->doorbell(a->qp);
		if (i % 4 == 0)
			devices_settle();
		if (devs.ops->cq_arm(devs.b.cq))
			WAIT_FOR(is_readable(devs.b.cq->fd, 0));
		devs.ops->cq_disarm(devs.b.cq);
		devs.b.paused = false;
		end_expect(a->peer, 2 * i, 8, 0);
		end_expect(a->peer, 2 * i + 1, 8, 0);
	}
}
