/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits on a target's records of numbered requests. */
#include "lnet/match.h"
#include "rig/sim.h"

#define HOST_RECORDS 131072U

/* Whether @node finds room for a resend from the descriptor @index of @from. */
static bool
has_room(struct sim_node *node, uint64_t from, uint64_t sender, uint32_t index)
{
	struct ul_rx rx = {
		.from = from,
		.hdr = {.type = UL_HDR_PUT,
			.stamp = ul_number_stamp(UL_NUMBER_PLAIN, 1, sender),
			.handle = index},
	};

	if (ul_once_recall(node->cores[0], &rx) == UL_RX_LATER)
		return true;
	rig_run_for(5); /* the control thread grows the pool */
	return ul_once_recall(node->cores[0], &rx) == UL_RX_LATER;
}

TEST(the_processes_of_one_host_leave_records_for_other_hosts)
{
	struct sim_node *target, *crowded, *other;
	uint32_t records = 0;

	rig_begin_sim(1);
	target = add_rails_node("", "tcp tcp");
	crowded = add_rails_node("", "tcp");
	other = add_rails_node("", "tcp");
	for (uint32_t process = 1; process <= 9; process++) {
		uint64_t from = ul_nid_with_process(ul_nid_pack(&crowded->nid), process);

		for (uint32_t i = 0; i < HOST_RECORDS && has_room(target, from, process, i); i++)
			records++;
	}
	CHECK(has_room(target, ul_nid_pack(&other->nid), 100, 0));
	CHECK_EQ(records, HOST_RECORDS);
	rig_end();
}
