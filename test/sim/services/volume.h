/* SPDX-License-Identifier: BSD-3-Clause */
/* The one volume of a random run: what its target and its clients share. */
#ifndef UL_TEST_SIM_SERVICES_VOLUME_H
#define UL_TEST_SIM_SERVICES_VOLUME_H

#include "sim/services/history.h"

#define VOLUME_NAME "v"

struct volume {
	struct host *server;
	struct rail *address; /* of the server */
	struct history history;
	const uint8_t *durable; /* what a power loss would leave of its disk */
	/*
	 * Counts each swap to the other disk and back, so it is odd while the other disk is in use.
	 */
	unsigned swaps;
};

/* volume_target.c */
void volume_target_add(struct volume *volume);

#endif
