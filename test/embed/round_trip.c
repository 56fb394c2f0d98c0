/* SPDX-License-Identifier: BSD-3-Clause */
/* Two engines in one process, one writing to the other and reading back. */
#include "round_trip.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Process ids are unique on the host and below 2^22, so these NIDs are free. */
void
for_each_net(void (*fn)(const struct nid_pair *nids))
{
	const char *client = getenv("RIG_CLIENT"), *server = getenv("RIG_SERVER");
	uint32_t pid = (uint32_t)getpid();
	struct nid_pair nids;

	if (client != NULL && server != NULL) {
		MUST(ulnet_nid_parse(client, &nids.client) == 0);
		MUST(ulnet_nid_parse(server, &nids.server) == 0);
		fn(&nids);
		return;
	}
	for (unsigned tcp = 0; tcp < 2; tcp++) {
		uint16_t type = tcp ? ULNET_NET_TCP : ULNET_NET_SHM;

		nids.client = (struct ulnet_nid){.type = type, .addr = {0x7f400000 + pid}};
		nids.server = (struct ulnet_nid){.type = type, .addr = {0x7f800000 + pid}};
		printf("# on %s\n", tcp ? "tcp" : "shm");
		fn(&nids);
	}
}

struct ulnet_engine *
engine_on(const struct ulnet_nid *nid, uint32_t cores, const char *setting)
{
	return engine_start((struct node_config){.cores = cores,
						 .nid = *nid,
						 .settings = LIST("service=" TRIP_PORT, setting)},
			    NULL);
}

void
note_status(const struct ulnet_event *event, void *arg)
{
	*(int *)arg = event->status;
}

void
server_run(struct server *server)
{
	int status = 0;
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = PORTAL,
		.match_bits = server->index,
		.buf = {.addr = server->memory, .length = TRIP_SIZE},
		.fn = note_status,
		.arg = &status,
	};
	struct ulnet_core *core;
	ulnet_handle_t handle;

	MUST(ulnet_core_attach(server->engine, server->index, &core) == 0);
	MUST(ulnet_expose(core, &exposure, &handle) == 0);
	server->core = core;
	while (!server->stopping)
		server->step(core);
	MUST(ulnet_core_detach(core) == 0);
}

void
server_await(const struct server *server)
{
	while (server->core == NULL)
		usleep(200);
}

void
server_stop(struct server *server)
{
	server->stopping = true;
	ulnet_core_wake(server->core);
}

void
round_trip(struct client *client, uint32_t index, uint32_t length)
{
	uint64_t salt = test_random(&client->random);
	int status;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->server,
		.portal = PORTAL,
		.match_bits = index,
		.buf = {.length = length},
		.fn = note_status,
		.arg = &status,
		.timeout_ms = 2 * HANG_MS,
	};

	for (uint32_t i = 0; i < length; i += 61)
		client->out[i] = (unsigned char)(salt + i);
	for (unsigned get = 0; get < 2; get++) {
		status = PENDING;
		op.flags = get ? 0 : ULNET_PUT_ACK;
		op.buf.addr = get ? client->in : client->out;
		MUST((get ? ulnet_get : ulnet_put)(client->core, &op, NULL) == 0);
		while (status == PENDING)
			client->step(client->core);
		MUST(status == 0);
	}
	MUST(memcmp(client->out, client->in, length) == 0);
}

void
step_waiting(struct ulnet_core *core)
{
	MUST(ulnet_wait(core, -1) >= 0);
}
