/* SPDX-License-Identifier: BSD-3-Clause */
/* The size of a shared receive queue, on both drivers, as the modelled kernel's pinned pages. */
#include <unistd.h>

#include "conformance/devices.h"
#include "mlx5/fixture.h"
#include "verbs/srq.h"

#define SENDERS 24
#define CHUNK_BYTES ((uint64_t)UL_SRQ_CHUNK * UL_RDMA_RECV_STRIDE)

static const struct ul_driver *const drivers[] = {&ul_verbs_driver, &ul_mlx5_driver};
static struct fixture fixture;
static struct end *ends[SENDERS];

/* Returns the bytes that are pinned. */
static uint64_t
connect_all(const struct ul_driver *driver, uint32_t idle_ms)
{
	devices_close();
	fixture = card_fixture(driver);
	fixture.config[1].idle_ms = idle_ms;
	devs.ops = driver;
	devices_open();
	for (unsigned i = 0; i < SENDERS; i++)
		ends[i] = end_connect();
	return card_counters().pinned;
}

/* All senders send while b is not polling. True if that had to wait for receives. */
static bool
burst_waits(void)
{
	uint64_t before = card_counters().empty_srqs;

	devs.b.paused = true;
	for (unsigned i = 0; i < SENDERS; i++) {
		for (unsigned n = 0; n < QP_DEPTH / 2; n++)
			end_send(ends[i], 40, 0, UL_POST_SIGNAL);
		devs.ops->doorbell(ends[i]->qp);
	}
	devices_settle();
	devs.b.paused = false;
	for (unsigned i = 0; i < SENDERS; i++)
		for (unsigned n = ends[i]->sent - QP_DEPTH / 2; n < ends[i]->sent; n++)
			end_expect(ends[i]->peer, n, 40, 0);
	usleep(1000); /* the driver's timers run in real time */
	return card_counters().empty_srqs != before;
}

static bool
trickle_until(uint64_t pinned)
{
	end_flush(ends[0]);
	usleep(100);
	return card_counters().pinned == pinned;
}

TEST(the_queue_grows_until_a_burst_fits_and_no_further_than_the_depths)
{
	for (size_t i = 0; i < UL_COUNT(drivers); i++) {
		uint64_t idle = connect_all(drivers[i], 0);

		CHECK(burst_waits());
		WAIT_FOR(!burst_waits());
		for (unsigned n = 0; n < 20; n++)
			CHECK(!burst_waits());
		CHECK(card_counters().pinned - idle <
		      SENDERS * QP_DEPTH / UL_SRQ_CHUNK * CHUNK_BYTES + 1);
	}
}

TEST(buffers_that_a_burst_took_come_back_and_can_be_taken_again)
{
	for (size_t i = 0; i < UL_COUNT(drivers); i++) {
		uint64_t idle = connect_all(drivers[i], 50);

		for (unsigned round = 0; round < 2; round++) {
			WAIT_FOR(burst_waits() && card_counters().pinned > idle);
			WAIT_FOR(trickle_until(idle));
		}
	}
}

int
main(int argc, char **argv)
{
	fixture = card_fixture(&ul_verbs_driver);
	card_start(false);
	return conformance_run(&fixture, argc, argv);
}
