/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated client and a service that keeps its requests for the test to answer. */
#ifndef UL_TEST_REQUEST_HELD_SERVICE_H
#define UL_TEST_REQUEST_HELD_SERVICE_H

#include "rig/sim.h"

#define MAX_HELD 2048

struct pair {
	struct sim_node *a, *b;
	struct ulnet_client *client;   /* on a */
	struct ulnet_service *service; /* on b */
	unsigned held_count, arrivals;
	ulnet_request_fn *serve;              /* if set, it gets the requests in place of @held */
	struct ulnet_request *held[MAX_HELD]; /* the oldest first */
};

extern struct pair pair;

/* What the callbacks of a call, a transfer or a reply have said. */
struct outcome {
	unsigned count;
	int status;
	struct ulnet_call_result result;
	uint8_t message[ULNET_MAX_MESSAGE];
};

#define REPLY(...) (&(struct ulnet_reply){.size = sizeof(struct ulnet_reply), __VA_ARGS__})
#define BUF(at, bytes) (&(struct ulnet_buf){.addr = (at), .length = (bytes)})
#define NO_BULK ((struct ulnet_call){0})
#define UNTIL(condition) AWAIT(condition, 2000)

/* Start both nodes, the service and the client. @requests may be 0 and @settings NULL. */
void pair_start(uint32_t requests, const char *const *settings);
void pair_start_with(uint32_t requests, struct sim_node_config config);
void pair_stop(void);

void service_start(uint32_t requests);
void service_stop(void);
struct ulnet_client *client_start(struct sim_node *node, uint32_t calls);
void client_stop(struct ulnet_client *client);

/* Start @call, of which only the message, the bulk and the timeout need be set. */
ulnet_handle_t call_on(struct ulnet_client *client, struct ulnet_call call,
		       struct outcome *outcome);
void note_result(const struct ulnet_call_result *result, void *outcome);
void note_done(struct ulnet_request *request, int status, void *outcome);

/* Run until a request is held, and take the oldest. */
struct ulnet_request *next_request(void);

#endif
