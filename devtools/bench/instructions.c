/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fixed number of operations between two engines on shm, polled in turn by one thread, so that
 * callgrind counts the same instructions on every run: both ends of each operation, and the polls.
 * With a third engine as a router between them, only that router's polls are counted.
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
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	struct ulnet_net_info info;
	void *buf;
	unsigned long events;
};

static struct node sender, receiver, router;

static void
count(const struct ulnet_event *event, void *arg)
{
	if (event->status != 0)
		errx(1, "an operation failed: %s", strerror(-event->status));
	((struct node *)arg)->events++;
}

static void
add_net(struct node *node, uint16_t number)
{
	static uint32_t nets;
	const struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.nid = {.type = ULNET_NET_SHM,
			.number = number,
			.addr = {(uint32_t)getpid() << 8 | ++nets}},
	};
	struct ulnet_net *net;

	node->info.size = sizeof(node->info);
	bench_require(ulnet_net_add(node->engine, &opts, &net));
	bench_require(ulnet_net_get_info(net, &node->info));
}

static void
node_start(struct node *node, uint16_t net_number)
{
	bench_require(ulnet_engine_create(NULL, &node->engine));
	add_net(node, net_number);
	bench_require(ulnet_mem_alloc(node->engine, ULNET_MAX_PAYLOAD, ULNET_NODE_ANY, &node->buf));
	bench_require(ulnet_core_attach(node->engine, 0, &node->core));
}

/* Through the net that the router has added last. */
static void
add_route(const struct node *from, const struct node *to)
{
	const struct ulnet_route route = {
		.size = sizeof(route), .net = to->info.nid, .gateway = router.info.nid};

	bench_require(ulnet_route_add(from->engine, &route));
}

static void
router_start(void)
{
	const struct ulnet_routing routing = {.size = sizeof(routing),
					      .flags = ULNET_ROUTING_FORWARD};

	node_start(&router, 0);
	bench_require(ulnet_routing_set(router.engine, &routing));
	add_route(&sender, &receiver);
	add_net(&router, 1);
	add_route(&receiver, &sender);
}

/* callgrind collects inside the functions whose names begin with "measured". */
static __attribute__((noinline, used)) void
measured_router(void)
{
	ulnet_poll(router.core);
}

static void
run_routed_round(const struct ulnet_op *op, unsigned batch, useconds_t nap)
{
	unsigned long goal = sender.events + batch;

	for (unsigned i = 0; i < batch; i++)
		bench_require(ulnet_put(sender.core, op, NULL));
	while (sender.events != goal || receiver.events != goal) {
		ulnet_poll(sender.core);
		if (nap == 0)
			measured_router();
		else
			ulnet_poll(router.core);
		ulnet_poll(receiver.core);
		if (nap != 0)
			usleep(nap);
	}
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
	unsigned batch = argc >= 3 ? (unsigned)strtoul(argv[2], NULL, 10) : 0;
	bool routed = argc == 4 && strcmp(argv[3], "router") == 0;

	if (batch == 0 || batch > BATCH)
		errx(2, "usage: instructions SIZE BATCH [ends|router], with a batch of up to %d",
		     BATCH);
	node_start(&sender, 0);
	node_start(&receiver, routed);
	if (routed)
		router_start();
	op.peer = receiver.info.nid;
	op.buf = (struct ulnet_buf){.addr = sender.buf,
				    .length = (uint32_t)strtoul(argv[1], NULL, 10)};
	exposure.buf = (struct ulnet_buf){.addr = receiver.buf, .length = ULNET_MAX_PAYLOAD};
	bench_require(ulnet_expose(receiver.core, &exposure, NULL));
	for (unsigned i = 0; i < WARM_UP_ROUNDS; i++)
		(routed ? run_routed_round : run_round)(&op, batch, 500);
	for (unsigned i = 0; routed && i < ROUNDS; i++)
		run_routed_round(&op, batch, 0);
	if (!routed)
		measured(&op, batch);
	printf("%u\n", ROUNDS * batch);
	return 0;
}
