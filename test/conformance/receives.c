/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: receives, which the QPs of one CQ may share. */
#include "conformance/devices.h"

#define SENDERS 20

static void
send_burst(struct end *end, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		end_send(end, 40, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(end->qp);
}

TEST(a_burst_from_many_peers_waits_for_a_core_that_is_not_polling)
{
	struct end *ends[SENDERS];

	devices_open();
	for (unsigned i = 0; i < SENDERS; i++)
		ends[i] = end_connect();
	for (unsigned round = 0; round < 3; round++) {
		devs.b.paused = true;
		for (unsigned i = 0; i < SENDERS; i++)
			send_burst(ends[i], QP_DEPTH - 2);
		devices_settle();
		devs.b.paused = false;
		for (unsigned i = 0; i < SENDERS; i++) {
			for (unsigned n = 0; n < ends[i]->sent; n++)
				end_expect(ends[i]->peer, n, 40, 0);
			WAIT_FOR(ends[i]->qp->completed == ends[i]->qp->posted);
		}
	}
}

/* Together the destroyed QPs fill more buffers than a shared queue may have for the two QPs. */
TEST(messages_that_nobody_reads_use_up_no_receives)
{
	struct end *other = devices_connect();

	for (unsigned round = 0; round < 30; round++) {
		struct end *a = end_establish();

		end_attach(a);
		if (round % 3 == 0)
			end_attach(a->peer);
		devs.b.paused = round % 3 != 1;
		send_burst(a, QP_DEPTH - 2);
		WAIT_FOR(a->qp->completed == a->qp->posted);
		end_destroy(a->peer);
		end_destroy(a);
		devs.b.paused = false;
		end_flush(other);
	}
}

/* A dialler may send before the acceptor's core has the QP. Those messages keep their buffers. */
TEST(messages_for_a_qp_that_is_not_attached_leave_receives_for_the_others)
{
	struct end *other = devices_connect(), *early[SENDERS];

	for (size_t i = 0; i < UL_COUNT(early); i++) {
		early[i] = end_establish();
		end_attach(early[i]);
	}
	for (size_t i = 0; i < UL_COUNT(early); i++)
		send_burst(early[i], QP_DEPTH - 2);
	devices_settle();
	end_flush(other);
	for (size_t i = 0; i < UL_COUNT(early); i++) {
		end_attach(early[i]->peer);
		for (unsigned n = 0; n < early[i]->sent; n++)
			end_expect(early[i]->peer, n, 40, 0);
	}
}

TEST(reserved_receives_are_there_before_any_load)
{
	struct end *ends[SENDERS];

	devices_open();
	for (unsigned i = 0; i < SENDERS; i++) {
		ends[i] = end_establish();
		if (devs.caps.shared_receives)
			CHECK_EQ(devs.ops->qp_reserve(ends[i]->peer->qp, 10), 0);
		end_attach(ends[i]);
		end_attach(ends[i]->peer);
	}
	devices_settle();
	/* Without its core, the queue cannot grow. */
	devs.b.paused = true;
	for (unsigned i = 0; i < SENDERS; i++)
		send_burst(ends[i], 10);
	for (unsigned i = 0; i < SENDERS; i++)
		WAIT_FOR(ends[i]->qp->completed == ends[i]->qp->posted);
}
