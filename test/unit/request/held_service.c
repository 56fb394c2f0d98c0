/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated client and a service that keeps its requests for the test to answer. */
#include "held_service.h"

struct pair pair;

static void
hold(struct ulnet_request *request, void *arg)
{
	pair.arrivals++;
	if (pair.serve != NULL) {
		pair.serve(request, arg);
		return;
	}
	CHECK(pair.held_count < MAX_HELD);
	pair.held[pair.held_count++] = request;
}

void
service_start(uint32_t requests)
{
	struct ulnet_service_opts opts = {
		.size = sizeof(opts),
		.portal = PORTAL,
		.requests = requests,
		.context_size = 24,
		.fn = hold,
	};

	CHECK_EQ(ulnet_service_create(pair.b->cores[0], &opts, &pair.service), 0);
}

void
service_stop(void)
{
	UNTIL(ulnet_service_destroy(pair.service) == 0);
	pair.service = NULL;
}

struct ulnet_client *
client_start(struct sim_node *node, uint32_t calls)
{
	struct ulnet_client_opts opts = {
		.size = sizeof(opts),
		.portal = PORTAL,
		.server = pair.b->nid,
		.calls = calls,
	};
	struct ulnet_client *client;

	CHECK_EQ(ulnet_client_create(node->cores[0], &opts, &client), 0);
	return client;
}

void
client_stop(struct ulnet_client *client)
{
	UNTIL(ulnet_client_destroy(client) == 0);
}

void
pair_start_with(uint32_t requests, struct sim_node_config config)
{
	pair = (struct pair){0};
	rig_begin_sim(1);
	pair.a = sim_node_add(world, &config);
	pair.b = sim_node_add(world, &config);
	service_start(requests);
	pair.client = client_start(pair.a, 0);
}

void
pair_start(uint32_t requests, const char *const *settings)
{
	pair_start_with(requests, (struct sim_node_config){.settings = settings});
}

void
pair_stop(void)
{
	CHECK_EQ(pair.held_count, 0);
	if (pair.client != NULL)
		client_stop(pair.client);
	if (pair.service != NULL)
		service_stop();
	rig_end();
}

void
note_result(const struct ulnet_call_result *result, void *outcome)
{
	struct outcome *seen = outcome;

	seen->count++;
	seen->status = result->status;
	seen->result = *result;
	memcpy(seen->message, result->message, result->length);
}

void
note_done(struct ulnet_request *request, int status, void *outcome)
{
	struct outcome *seen = outcome;

	(void)request;
	seen->count++;
	seen->status = status;
}

ulnet_handle_t
call_on(struct ulnet_client *client, struct ulnet_call call, struct outcome *outcome)
{
	ulnet_handle_t handle;

	outcome->count = 0;
	call.size = sizeof(call);
	call.fn = note_result;
	call.arg = outcome;
	CHECK_EQ(ulnet_call_start(client, &call, &handle), 0);
	return handle;
}

struct ulnet_request *
next_request(void)
{
	struct ulnet_request *request;

	UNTIL(pair.held_count != 0);
	request = pair.held[0];
	pair.held_count--;
	for (unsigned i = 0; i < pair.held_count; i++)
		pair.held[i] = pair.held[i + 1];
	return request;
}
