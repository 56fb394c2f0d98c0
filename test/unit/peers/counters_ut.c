/* SPDX-License-Identifier: BSD-3-Clause */
/* The counters of failed sends, which have lnetctl's names. */
#include "engine/engine.h"
#include "lnet/path.h"
#include "rails.h"

TEST(each_kind_of_failure_has_its_counter)
{
	static const char *const names[] = {
		[UL_PATH_LOCAL_INTERRUPT] = "local_interrupt_count",
		[UL_PATH_LOCAL_DROPPED] = "local_dropped_count",
		[UL_PATH_LOCAL_ABORTED] = "local_aborted_count",
		[UL_PATH_LOCAL_NO_ROUTE] = "local_no_route_count",
		[UL_PATH_LOCAL_TIMEOUT] = "local_timeout_count",
		[UL_PATH_LOCAL_ERROR] = "local_error_count",
		[UL_PATH_REMOTE_DROPPED] = "remote_dropped_count",
		[UL_PATH_REMOTE_TIMEOUT] = "remote_timeout_count",
		[UL_PATH_REMOTE_ERROR] = "remote_error_count",
	};
	struct sim_node *node;

	rig_begin_sim(1);
	node = add_rails_node("", "tcp tcp");
	for (enum ul_path_result result = UL_PATH_LOCAL_INTERRUPT; result < UL_COUNT(names);
	     result++) {
		CHECK_COUNTER(node, names[result], 0);
		ul_path_report(node->net->cores[0], node->net->nid + 1, result);
		CHECK_COUNTER(node, names[result], 1);
	}
	rig_end();
}
