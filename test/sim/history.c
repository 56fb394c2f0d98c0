/* SPDX-License-Identifier: BSD-3-Clause */
/* A record of every connection, RDMA or TCP, that outlasts the connection. */
#include <stdlib.h>

#include "sim/device.h"

struct sim_record {
	const struct sim_hca *hcas[2]; /* by side */
	uint64_t began, closed[2];
	bool used; /* a data core has had one of its ends */
	bool broken;
};

unsigned
sim_history_add(const struct sim_hca *from, const struct sim_hca *to)
{
	struct sim_fabric *fabric = from->world->fabric;

	if (++fabric->conns >= fabric->record_room) {
		fabric->record_room = 2 * fabric->record_room + 64;
		fabric->records =
			realloc(fabric->records, fabric->record_room * sizeof(*fabric->records));
		if (fabric->records == NULL)
			abort();
	}
	fabric->records[fabric->conns] = (struct sim_record){
		.hcas = {from, to}, .began = from->world->now, .closed = {SIM_NEVER, SIM_NEVER}};
	return fabric->conns;
}

void
sim_history_used(struct sim_world *world, unsigned conn)
{
	world->fabric->records[conn].used = true;
}

void
sim_history_broke(struct sim_world *world, unsigned conn)
{
	world->fabric->records[conn].broken = true;
}

void
sim_history_closed(struct sim_world *world, unsigned conn, unsigned side)
{
	sim_history_broke(world, conn);
	world->fabric->records[conn].closed[side] = world->now;
}

bool
sim_stayed_connected(const struct sim_hca *from, const struct sim_hca *to, uint64_t start,
		     uint64_t end)
{
	const struct sim_fabric *fabric = from->world->fabric;

	for (unsigned conn = 1; conn <= fabric->conns; conn++) {
		const struct sim_record *record = &fabric->records[conn];
		unsigned side = record->hcas[0] != from;

		if (record->used && record->broken && record->hcas[side] == from &&
		    record->hcas[!side] == to && record->began <= end &&
		    record->closed[side] >= start)
			return false;
	}
	return true;
}
