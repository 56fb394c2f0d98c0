/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite on the simulated driver, with keys that are posted or with --at-once. */
#include "conformance/fixture.h"
#include "sim/world.h"

static struct sim_world *world;

static void
step(void)
{
	sim_step(world, UINT64_MAX);
}

int
main(int argc, char **argv)
{
	struct fixture fixture = {.driver = &sim_driver, .step = step};
	struct sim_caps caps = sim_default_caps;
	bool at_once = argc > 1 && strcmp(argv[1], "--at-once") == 0;
	int status;

	caps.refuses_overbooking = true;
	caps.posted_keys = !at_once;
	caps.dev.shared_receives = !at_once;
	caps.dev.list_windows = at_once;
	caps.zero_based = at_once;
	world = sim_world_create(1);
	for (unsigned i = 0; i < 2; i++) {
		struct sim_node *node = sim_node_add(
			world, &(struct sim_node_config){.caps = &caps, .stopped = true});

		fixture.config[i] = (struct ul_dev_config){
			.nid = node->hca->nid, .port = 987, .rnr_retry_count = 6, .ctx = node};
	}
	status = conformance_run(&fixture, argc - at_once, argv + at_once);
	sim_world_destroy(world);
	return status;
}
