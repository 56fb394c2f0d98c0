/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated malloc() and getrandom() of clients, services and volumes. */
#ifndef UL_TEST_SIM_SERVICES_MEMORY_H
#define UL_TEST_SIM_SERVICES_MEMORY_H

#include "sim/world.h"

#define MAX_OWNED_BLOCKS 48

/* The blocks that ulnet has taken from malloc() for one server or client. */
struct allocations {
	unsigned count;
	struct {
		void *addr;
		size_t size;
	} blocks[MAX_OWNED_BLOCKS];
};

struct memory_owner {
	struct sim_world *world;
	struct allocations *allocations; /* the blocks that free() knows */
	bool allocates;                  /* malloc() and getrandom() are simulated too */
};

/* Returns the previous owner. An all-zero owner sends every call to the C library. */
struct memory_owner memory_set_owner(struct memory_owner owner);

void memory_free_all(struct allocations *allocations);

#endif
