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

TEST(whatever_a_link_reports_the_event_has_a_listed_status)
{
	BEGIN_PAIR(.cores = 1);
	for (int status = -1; status >= -LAST_ERRNO; status--) {
		struct op *put = PUT(a, b, .flags = ULNET_PUT_ACK, .timeout_ms = 1000);

		sim_run_idle(world);
		ul_tx_answered(
			&UL_CONTAINER(ul_md_find(put->core, put->handle), struct ul_op, md)->tx,
			status, 0);
		AWAIT(put->count == 1, 10);
		CHECK(is_listed(put->status));
		CHECK_EQ(put->status == status, is_listed(status));
	}
	rig_end();
}
