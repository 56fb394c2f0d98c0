/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rate of 8-byte PUTs on shm when every registration takes 10 ms, with or without bulk PUTs
 * on the same core and connection, each of which has to wait for one on either side.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "common.h"
#include "driver.h"
#include "engine/eal.h"
#include "engine/engine.h"

#define SMALL_DEPTH 128
#define BULK_DEPTH 8
#define BULK_SIZE 65536
#define PORTAL 40

struct node {
	struct ulnet_engine *engine;
	struct ulnet_net_info info;
	const char *cpu;
	char bulk[BULK_SIZE]; /* in no region, so registered for each transfer */
};

struct stream {
	struct ulnet_op op;
	unsigned depth, in_flight;
	unsigned long finished;
};

static struct ul_driver slow_driver;
static struct node sender, receiver;
static atomic_bool stop;

static int
slow_reg(struct ul_dev *dev, const struct ul_mr_attr *attr, struct ul_mr **mr)
{
	usleep(10000);
	return ul_shm_driver.mr_reg(dev, attr, mr);
}

static int
slow_open(const struct ul_dev_config *config, struct ul_dev **dev)
{
	int rc = ul_shm_driver.open(config, dev);

	if (rc == 0) {
		(*dev)->ops = &slow_driver;
		(*dev)->caps.any_memory = false; /* as on an RDMA device */
	}
	return rc;
}

static void
node_start(struct node *node, const char *cpu)
{
	struct ulnet_net *net;
	struct ul_env env;

	ul_env_native(&env);
	env.driver = &slow_driver;
	node->cpu = cpu;
	node->info.size = sizeof(node->info);
	bench_require(ul_engine_create(NULL, &env, &node->engine));
	bench_require(ulnet_net_add(node->engine, NULL, &net));
	bench_require(ulnet_net_get_info(net, &node->info));
}

static void
arrived(const struct ulnet_event *event, void *arg)
{
	(void)event;
	(void)arg;
}

static void *
receive(void *arg)
{
	struct ulnet_core *core;

	bench_pin(receiver.cpu);
	bench_require(ulnet_core_attach(receiver.engine, 0, &core));
	for (uint64_t bits = 0; bits < 2; bits++)
		bench_require(
			ulnet_expose(core,
				     &(struct ulnet_exposure){
					     .size = sizeof(struct ulnet_exposure),
					     .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_REMOTE_OFFSET,
					     .portal = PORTAL,
					     .match_bits = bits,
					     .buf = {.addr = receiver.bulk, .length = BULK_SIZE},
					     .fn = arrived,
				     },
				     NULL));
	while (!stop)
		ulnet_poll(core);
	return arg;
}

static void
sent(const struct ulnet_event *event, void *arg)
{
	struct stream *stream = arg;

	bench_require(event->status);
	stream->in_flight--;
	stream->finished++;
}

static void
stream_init(struct stream *stream, unsigned depth, uint32_t length)
{
	*stream = (struct stream){
		.op.size = sizeof(stream->op),
		.op.peer = receiver.info.nid,
		.op.portal = PORTAL,
		.op.match_bits = length == BULK_SIZE,
		.op.buf = {.addr = sender.bulk, .length = length},
		.op.fn = sent,
		.op.arg = stream,
		.depth = depth,
	};
}

/* Returns the first stream's rate. Credits keep the sender at most one queue ahead. */
static double
run(struct ulnet_core *core, struct stream streams[2], double seconds)
{
	double began = bench_now(), took;

	streams[0].finished = streams[1].finished = 0;
	while ((took = bench_now() - began) < seconds) {
		for (unsigned poll = 0; poll < 64; poll++) {
			for (struct stream *s = streams; s < streams + 2; s++)
				while (s->in_flight < s->depth &&
				       ulnet_put(core, &s->op, NULL) == 0)
					s->in_flight++;
			ulnet_poll(core);
		}
	}
	return (double)streams[0].finished / took;
}

int
main(int argc, char **argv)
{
	struct stream streams[2];
	struct ulnet_core *core;
	pthread_t thread;
	double rate;

	if (argc != 3 && argc != 4)
		errx(2, "usage: slow-registration CPU OTHER_CPU [bulk]");
	slow_driver = ul_shm_driver;
	slow_driver.open = slow_open;
	slow_driver.mr_reg = slow_reg;
	bench_require(ul_eal_start(NULL));
	node_start(&sender, argv[1]);
	node_start(&receiver, argv[2]);
	if (pthread_create(&thread, NULL, receive, NULL) != 0)
		errx(1, "cannot start a thread");
	bench_pin(sender.cpu);
	bench_require(ulnet_core_attach(sender.engine, 0, &core));
	stream_init(&streams[0], SMALL_DEPTH, 8);
	stream_init(&streams[1], argc == 4 ? BULK_DEPTH : 0, BULK_SIZE);
	run(core, streams, 0.1);
	rate = run(core, streams, BENCH_SECONDS);
	if (argc == 4 && (streams[1].finished == 0 || streams[1].finished > 100))
		errx(1, "%lu bulk transfers ended: they were not held to the pace of registration",
		     streams[1].finished);
	stop = true;
	pthread_join(thread, NULL);
	printf("%f\n", rate);
	return 0;
}
