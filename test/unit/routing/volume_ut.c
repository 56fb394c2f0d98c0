/* SPDX-License-Identifier: BSD-3-Clause */
/* A volume whose client is beyond routers. */
#include "../volume/cluster.h"
#include "site.h"

#define WRITES 16
#define PIECE (CAPACITY / WRITES)

static void
begin(void)
{
	cluster_start(1);
	client = sim_node_add(world, &(struct sim_node_config){.rails = "tcp"});
	router = JOIN_TO(client, cluster.server);
}

TEST(a_volume_is_written_and_read_across_two_routers)
{
	struct ulnet_volume *volume;
	uint8_t *data, *back;

	cluster_start(1);
	client = sim_node_add(world, &(struct sim_node_config){.rails = "tcp"});
	JOIN_IN_SERIES(client, cluster.server);
	data = rig_memory(MIB, 5);
	back = rig_memory(MIB, 0);
	volume = volume_open_on(client, "plain");
	CHECK_EQ(io_run(volume, IO(WRITE, .addr = data, .length = MIB)), 0);
	CHECK_EQ(io_run(volume, IO(READ, .addr = back, .length = MIB)), 0);
	CHECK(memcmp(cluster.image, data, MIB) == 0 && memcmp(back, data, MIB) == 0);
	volume_close(volume);
	cluster_stop();
}

TEST(a_volume_loses_no_write_when_one_of_two_routers_dies)
{
	for (unsigned steps = 0; steps < 60; steps += 12) {
		struct ulnet_volume *volume;
		uint8_t *data, *back;
		int statuses[WRITES];

		begin();
		JOIN_TO(client, cluster.server);
		data = rig_memory(CAPACITY, 5);
		back = rig_memory(MIB, 0);
		volume = volume_open_on(client, "plain");
		for (uint64_t i = 0; i < WRITES; i++)
			io_begin(volume,
				 IO(WRITE, .addr = data + i * PIECE, .offset = i * PIECE,
				    .length = PIECE),
				 &statuses[i]);
		for (unsigned i = 0; i < steps; i++)
			rig_step(false);
		sim_node_crash(router, SIM_CRASH_PROCESS);
		for (unsigned i = 0; i < WRITES; i++) {
			UNTIL(statuses[i] != PENDING);
			CHECK_EQ(statuses[i], 0);
		}
		CHECK(memcmp(cluster.image, data, CAPACITY) == 0);
		CHECK_EQ(io_run(volume, IO(READ, .addr = back, .length = MIB)), 0);
		CHECK(memcmp(back, data, MIB) == 0);
		volume_close(volume);
		cluster_stop();
	}
}

TEST(a_volumes_allow_list_admits_a_routed_client_only_through_a_gateway)
{
	struct ulnet_volume *volume;
	struct sim_node *stranger;
	int status;

	begin();
	CHECK_EQ(ulnet_target_set_access(cluster.sim.target, "plain",
					 &(struct ulnet_target_access){LIST("*@tcp"), NULL}),
		 0);
	volume_close(volume_open_on(client, "plain"));
	stranger = add_router("", "o2ib tcp");
	UNROUTE(client);
	ROUTE(client, cluster.server, stranger->nids[1]);
	volume = volume_begin(client, (struct ulnet_volume_opts){.name = "plain"}, &status);
	rig_run_for(1000);
	CHECK(status == PENDING && counter(cluster.server, "route_refusals") != 0);
	volume_close(volume);
	cluster_stop();
}
