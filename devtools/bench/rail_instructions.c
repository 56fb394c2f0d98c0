/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * As instructions.c, for what rails cost: a client and a server with one or two tcp rails each, on
 * loopback addresses. It prints the number of operations, the LNet messages that they took, and the
 * smallest share of those that one of the server's rails received, in percent.
 *
 * usage: rail-instructions put|get|read|write tcp|shm CLIENT_RAILS SERVER_RAILS
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <ulnet/stats.h>
#include <ulnet/target.h>
#include <ulnet/volume.h>
#include <unistd.h>

#include "common.h"

#define PORTAL 40
#define BATCH 32
#define SMALL 8
#define BLOCK 4096
#define MAX_RAILS 2
#define WARM_UP_ROUNDS 50
#define ROUNDS 200

struct node {
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	unsigned rails;
	struct ulnet_net *nets[MAX_RAILS + 1]; /* the rails, and then shm */
	struct ulnet_nid nids[MAX_RAILS + 1];
	void *buf;
	unsigned long events;
};

static struct node client, server;
static struct ulnet_op op = {.size = sizeof(op), .portal = PORTAL, .arg = &client};
static struct ulnet_volume_io io = {.size = sizeof(io), .length = BLOCK, .arg = &client};
static struct ulnet_volume *volume;
static bool gets_data;

static void
count_status(int status, void *node)
{
	if (status != 0)
		errx(1, "an operation failed: %s", strerror(-status));
	((struct node *)node)->events++;
}

static void
count(const struct ulnet_event *event, void *node)
{
	count_status(event->status, node);
}

static void
add_net(struct node *node, unsigned index, struct ulnet_nid nid)
{
	const struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.nid = nid,
		.settings = nid.type == ULNET_NET_TCP ? bench_settings : NULL,
	};

	bench_require(ulnet_net_add(node->engine, &opts, &node->nets[index]));
	node->nids[index] = nid;
}

static void
node_start(struct node *node, const char *rails, bool shm)
{
	uint32_t number = ((uint32_t)getpid() << 1 | (node == &server)) & 0x7fffff;
	struct ulnet_nid nid = bench_loopback_nid(number);

	node->rails = (unsigned)strtoul(rails, NULL, 10);
	if (node->rails == 0 || node->rails > MAX_RAILS)
		errx(2, "a node has 1 to %d rails, not %s", MAX_RAILS, rails);
	bench_require(ulnet_engine_create(NULL, &node->engine));
	for (; nid.number < node->rails; nid.number++)
		add_net(node, nid.number, nid);
	if (shm)
		add_net(node, MAX_RAILS,
			(struct ulnet_nid){.type = ULNET_NET_SHM, .addr = {number}});
	bench_require(
		ulnet_mem_alloc(node->engine, (size_t)BATCH * BLOCK, ULNET_NODE_ANY, &node->buf));
	bench_require(ulnet_core_attach(node->engine, 0, &node->core));
}

static void
poll_until(unsigned long client_goal, unsigned long server_goal, useconds_t nap)
{
	while (client.events < client_goal || server.events < server_goal) {
		ulnet_poll(client.core);
		ulnet_poll(server.core);
		if (nap != 0)
			usleep(nap);
	}
}

static void
run_round(useconds_t nap)
{
	for (size_t i = 0; i < BATCH; i++) {
		io.addr = (char *)client.buf + i * BLOCK;
		bench_require(volume != NULL ? ulnet_volume_submit(volume, &io, NULL)
			      : gets_data    ? ulnet_get(client.core, &op, NULL)
					     : ulnet_put(client.core, &op, NULL));
	}
	poll_until(client.events + BATCH, server.events + BATCH, nap);
}

/* callgrind collects inside this function. */
static __attribute__((noinline, used)) void
measured(void)
{
	for (unsigned i = 0; i < ROUNDS; i++)
		run_round(0);
}

static void
complete_at_once(void *channel, struct ulnet_backend_io *request)
{
	(void)channel;
	server.events++;
	ulnet_backend_complete(request, 0);
}

static void
open_volume(void)
{
	static const struct ulnet_backend backend = {
		.size = sizeof(backend), .kind = "null", .submit = complete_at_once};
	const struct ulnet_target_volume_opts served = {
		.size = sizeof(served),
		.flags = ULNET_TARGET_NO_CACHE,
		.name = "null",
		.capacity = 1 << 20,
		.backend = &backend,
	};
	const struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.target = op.peer,
		.name = served.name,
		.fn = count_status,
		.arg = &client,
	};
	struct ulnet_target *target;

	bench_require(ulnet_target_create(server.engine, &target));
	bench_require(ulnet_target_add_volume(target, &served));
	bench_require(ulnet_target_start(target, server.core));
	bench_require(ulnet_volume_open(client.core, &opts, &volume));
	poll_until(client.events + 1, 0, 500);
}

static void
expose(void)
{
	const struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = PORTAL,
		.buf = {.addr = server.buf, .length = BLOCK},
		.fn = count,
		.arg = &server,
	};

	bench_require(ulnet_expose(server.core, &exposure, NULL));
}

static uint64_t
received_on(const struct node *node, unsigned index)
{
	uint64_t value = 0;

	if (node->nets[index] != NULL)
		bench_require(ulnet_counter_read(node->engine, node->nets[index], 0, "recv_count",
						 &value));
	return value;
}

/* Until discovery has ended, and each of the rails that the two share carries messages. */
static void
warm_up(void)
{
	unsigned last = client.rails < server.rails ? client.rails - 1 : server.rails - 1;

	while (received_on(&server, last) < (uint64_t)WARM_UP_ROUNDS * BATCH)
		run_round(500);
}

int
main(int argc, char **argv)
{
	uint64_t at_client[MAX_RAILS + 1], at_server[MAX_RAILS + 1], messages = 0, served = 0;
	bool shm = argc == 5 && strcmp(argv[2], "shm") == 0;

	if (argc != 5 || (!shm && strcmp(argv[2], "tcp") != 0))
		errx(2, "usage: rail-instructions put|get|read|write tcp|shm CLIENT_RAILS "
			"SERVER_RAILS");
	node_start(&client, argv[3], shm);
	node_start(&server, argv[4], shm);
	op.fn = count;
	op.buf = (struct ulnet_buf){.addr = client.buf, .length = SMALL};
	op.peer = server.nids[0];
	expose();
	warm_up(); /* on tcp in any case, so that an engine with two rails has a peer record */
	op.peer = server.nids[shm ? MAX_RAILS : 0];
	gets_data = strcmp(argv[1], "get") == 0 || strcmp(argv[1], "read") == 0;
	io.op = gets_data ? ULNET_VOLUME_READ : ULNET_VOLUME_WRITE;
	io.fn = count_status;
	if (strcmp(argv[1], "read") == 0 || strcmp(argv[1], "write") == 0)
		open_volume();
	else if (!gets_data && strcmp(argv[1], "put") != 0)
		errx(2, "the operation is put, get, read or write, not %s", argv[1]);
	for (unsigned i = 0; i < WARM_UP_ROUNDS; i++)
		run_round(500);
	for (unsigned i = 0; i <= MAX_RAILS; i++) {
		at_client[i] = received_on(&client, i);
		at_server[i] = received_on(&server, i);
	}
	measured();
	for (unsigned i = 0; i <= MAX_RAILS; i++) {
		at_server[i] = received_on(&server, i) - at_server[i];
		served += at_server[i];
		messages += at_server[i] + received_on(&client, i) - at_client[i];
	}
	printf("%u %" PRIu64 " %" PRIu64 "\n", ROUNDS * BATCH, messages,
	       (at_server[0] < at_server[1] ? at_server[0] : at_server[1]) * 100 / served);
	return 0;
}
