/* SPDX-License-Identifier: BSD-3-Clause */
/* Selftest across routers, which also lie between the console and the test server. */
#include "../selftest/console.h"
#include "site.h"

static void
run_checked_bulk_tests(bool in_series)
{
	struct lst_node *near, *far;

	lst_begin();
	near = member_add(2);
	far = lst_node_add(&(struct sim_node_config){.rails = "tcp", .cores = 2}, NULL);
	if (in_series)
		JOIN_IN_SERIES(far->sim, near->sim, lst.console);
	else
		router = JOIN_TO(far->sim, near->sim, lst.console);
	CHECK_EQ(status_of(far, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	for (uint32_t direction = READ; direction <= WRITE; direction++)
		CHECK_EQ(add_client(near,
				    test_request(
					    (struct test_spec){BRW, 2, 4, direction, FULL, MIB, 0}),
				    far->sim),
			 0);
	run_batch(near);
	await_batch(near);
	CHECK_EQ(stat_of(near, BRW_ERRORS), 0);
	CHECK(stat_of(far, BULK_PUT) == 8 * MIB && stat_of(far, BULK_GOT) == 8 * MIB);
	CHECK(counter(router, "route_length") > 16 * MIB);
	lst_end();
}

TEST(checked_bulk_tests_pass_across_one_router_or_two)
{
	run_checked_bulk_tests(false);
	run_checked_bulk_tests(true);
}
