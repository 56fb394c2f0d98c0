/* SPDX-License-Identifier: BSD-3-Clause */
/* A call of the request layer: what its client asks for, and what its service has done. */
#ifndef UL_TEST_SIM_SERVICES_CALL_H
#define UL_TEST_SIM_SERVICES_CALL_H

#include <ulnet/request.h>

#include "sim/services/app.h"

#define CALL_PORTAL 20
#define MAX_CALLS 1024
#define MAX_BULK 12288

struct slice {
	uint32_t offset, length; /* 0 without that transfer */
};

/*
 * The request is the call's index followed by pattern(id), and the bulk buffer starts as
 * pattern(id). The service sends bytes of pattern(id + 1), from the offset at which they land.
 */
struct call {
	struct pending base;
	struct app *client;
	struct names from;
	uint32_t message_length, bulk_length;
	uint32_t access;
	struct ulnet_pi pi;
	/* What the service is to do, in this order. */
	struct slice pull, push;
	uint32_t reply_data, reply_length;
	int reply_status;
	/* What the service has done. */
	bool ran, replied, aborted;
	int transfer_status; /* the status of a failed transfer, which the reply repeats */
};

struct calls {
	struct host *server;
	struct rail *address; /* of the server */
	unsigned count;
	struct call *all[MAX_CALLS];
};

/* call_service.c */
void call_service_add(struct calls *calls, unsigned core);

#endif
