/* SPDX-License-Identifier: BSD-3-Clause */
/* A router at work: messages of every kind, its counters, and how it shares its buffers. */
#include "site.h"

TEST(puts_and_gets_of_every_size_cross_a_router)
{
	static const uint32_t lengths[] = {0, 1, 3944, 3976, 3977, 4096, 4097, 9000, 65536, LARGE};

	FOR_EACH_SITE(site)
	{
		uint64_t bytes = 0;

		site_begin(site);
		for (size_t i = 0; i < UL_COUNT(lengths); i++) {
			exchange(client, server, lengths[i]);
			bytes += 2 * (uint64_t)lengths[i];
		}
		sim_run_idle(world);
		CHECK_COUNTER(router, "route_count", 4 * UL_COUNT(lengths));
		CHECK_COUNTER(router, "route_length", bytes);
		CHECK_COUNTER(router, "drop_count", 0);
		CHECK(counter(router, "recv_length") + counter(router, "send_length") < 2000);
		CHECK_EQ(world->warnings, 0);
		rig_end();
	}
}
