/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fixed number of operations between two engines on shm, polled in turn by one thread, so that
 * callgrind counts the same instructions on every run: both ends of each operation, and the polls.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

#define PORTAL 40
#define BATCH 32
#define WARM_UP_ROUNDS 100
#define ROUNDS 500

struct node {
	struct ulnet_core *core;
	struct ulnet_net_info info;
	void *buf;
	unsigned long events;
};

static struct node sender, receiver;

static void
count(const struct ulnet_event *event, void *arg)
{
	if (event->status != 0)
		errx(1, "an operation failed: %s", strerror(-event->status));
	((struct node *)arg)->events++;
}

static void
node_start(struct node *node)
{
	struct ulnet_engine *engine;
	struct ulnet_net *net;

	node->info.size = sizeof(node->info);
	bench_require(ulnet_engine_create(NULL, &engine));
	bench_require(ulnet_net_add(engine, NULL, &net));
	bench_require(ulnet_net_get_info(net, &node->info));
	bench_require(ulnet_mem_alloc(engine, ULNET_MAX_PAYLOAD, ULNET_NODE_ANY, &node->buf));
	bench_require(ulnet_core_attach(engine, 0, &node->core));
}

static inline void
run_round(const struct ulnet_op *op, unsigned batch, useconds_t nap)
{
	unsigned long goal = sender.events + batch;

	for (unsigned i = 0; i < batch; i++)
		bench_require(ulnet_put(sender.core, op, NULL));
	while (sender.events != goal || receiver.events != goal) {
		ulnet_poll(sender.core);
		ulnet_poll(receiver.core);
		if (nap != 0)
			usleep(nap);
	}
}

/* callgrind collects inside this function only. */
static __attribute__((noinline, used)) void
measured(const struct ulnet_op *op, unsigned batch)
{
	for (unsigned i = 0; i < ROUNDS; i++)
		run_round(op, batch, 0);
}

int
main(int argc, char **argv)
{
	struct ulnet_op op = {.size = sizeof(op), .portal = PORTAL, .fn = count, .arg = &sender};
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = PORTAL,
		.fn = count,
		.arg = &receiver,
	};
	unsigned batch = argc == 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;

	if (batch == 0 || batch > BATCH)
		errx(2, "usage: instructions SIZE BATCH, with a batch of up to %d", BATCH);
	node_start(&sender);
	node_start(&receiver);
	op.peer = receiver.info.nid;
	op.buf = (struct ulnet_buf){.addr = sender.buf,
				    .length = (uint32_t)strtoul(argv[1], NULL, 10)};
	exposure.buf = (struct ulnet_buf){.addr = receiver.buf, .length = ULNET_MAX_PAYLOAD};
	bench_require(ulnet_expose(receiver.core, &exposure, NULL));
	for (unsigned i = 0; i < WARM_UP_ROUNDS; i++)
		run_round(&op, batch, 500);
	measured(&op, batch);
	printf("%u\n", ROUNDS * batch);
	return 0;
}
