/* SPDX-License-Identifier: BSD-3-Clause */
/* Events carry the statuses that doc/faults.md lists, and no others. */
#include <stdio.h>

#include "../lnet/pair.h"
#include "lnet/md.h"

#define LAST_ERRNO EHWPOISON

/* Whether a row of one of the page's tables begins with this status. */
static bool
is_listed(int status)
{
	const char *name = strerrorname_np(-status);
	FILE *page = fopen(FAULTS_PATH, "r");
	char line[1024], row[64];
	bool found = false;

	CHECK(page != NULL);
	snprintf(row, sizeof(row), "| `-%s` |", name != NULL ? name : "");
	while (!found && fgets(line, sizeof(line), page) != NULL)
		found = strncmp(line, row, strlen(row)) == 0;
	fclose(page);
	return found;
}

static void
whatever_a_link_reports_the_event_has_a_listed_status(void)
{
	struct pair pair = pair_create(1, NULL);
	struct ulnet_core *core = pair.a->cores[0];

	for (int status = -1; status >= -LAST_ERRNO; status--) {
		struct seen seen = {0};
		struct ulnet_op op = op_to(pair.b, 1, NULL, 0, &seen);
		ulnet_handle_t handle;

		op.flags = ULNET_PUT_ACK;
		CHECK_EQ(ulnet_put(core, &op, &handle), 0);
		sim_run_idle(pair.world);
		ul_tx_answered(&UL_CONTAINER(ul_md_find(core, handle), struct ul_op, md)->tx,
			       status, 0);
		CHECK(SIM_RUN_UNTIL(pair.world, seen.count == 1, 10));
		CHECK(is_listed(seen.events[0].status));
		CHECK_EQ(seen.events[0].status == status, is_listed(status));
	}
	sim_world_destroy(pair.world);
}

static const struct test_case cases[] = {
	TEST_CASE(whatever_a_link_reports_the_event_has_a_listed_status),
};
TEST_MAIN(cases)
