/* SPDX-License-Identifier: BSD-3-Clause */
/* A ulnet engine inside SPDK. */
#include "node.h"

#include <rte_lcore.h>
#include <spdk/log.h>

#include "rpc.h"

#define IDLE_POLLS_PER_SECOND 2000

int
node_create(struct job *job, uint32_t flags, uint32_t cores, struct node **created)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .flags = flags, .cores = cores};
	struct node *node;
	int rc;

	/* SPDK has started its EAL, so an EAL without lcores is a second copy. */
	if (rte_lcore_count() == 0)
		return job_fail(
			job, -ELIBBAD,
			"ulnet and SPDK use different copies of DPDK: build ulnet with SPDK's "
			"libdpdk.pc first in PKG_CONFIG_PATH");
	node = calloc(1, sizeof(*node));
	if (node == NULL)
		return job_fail(job, -ENOMEM, "out of memory");
	rc = ulnet_engine_create(&opts, &node->engine);
	if (rc != 0) {
		free(node);
		return rc;
	}
	*created = node;
	return 0;
}

int
node_add_net(struct job *job, struct node *node, struct ulnet_net_opts *net,
	     const struct net_params *params)
{
	size_t count = rpc_count_strings(params->tunables);
	const char **settings = calloc(count + 3, sizeof(*settings));
	char service[sizeof("service=65535")];
	int rc;

	if (settings == NULL)
		return job_fail(job, -ENOMEM, "out of memory");
	/* So that a restarted target is found soon. Of two settings, the later wins. */
	settings[0] = "min_reconnect=0.05";
	for (size_t i = 0; i < count; i++)
		settings[i + 1] = params->tunables[i];
	snprintf(service, sizeof(service), "service=%u", params->port);
	if (params->port != 0)
		settings[count + 1] = service;
	net->size = sizeof(*net);
	net->settings = settings;
	rc = ulnet_net_add(node->engine, net, NULL);
	net->settings = NULL;
	free(settings);
	return rc != 0 ? job_fail(job, rc, "%s", ulnet_last_error()) : 0;
}

void
node_discard(struct node *node)
{
	ulnet_engine_destroy(node->engine);
	free(node);
}

static int
destroy_engine(struct job *job)
{
	return ulnet_engine_destroy(SPDK_CONTAINEROF(job, struct node, job)->engine);
}

static void
on_destroyed(struct job *job)
{
	struct node *node = SPDK_CONTAINEROF(job, struct node, job);

	node->closed(node->closed_arg);
	free(node);
}

static void
node_unref(void *arg)
{
	struct node *node = arg;

	if (--node->refs == 0)
		worker_submit(&node->job, destroy_engine, on_destroyed);
}

static int
detach_step(struct node_core *core)
{
	if (ulnet_core_detach_step(core->core) == -EAGAIN)
		return SPDK_POLLER_IDLE;
	spdk_poller_unregister(&core->poller);
	node_unref(core->node);
	free(core);
	return SPDK_POLLER_BUSY;
}

/* A poll on tcp is a system call, which an idle core must not impose on the reactor's other work.
 */
static int
ulnet_core_poller(void *arg)
{
	struct node_core *core = arg;

	if (core->detaching)
		return detach_step(core);
	if (core->active == 0) {
		uint64_t now = spdk_thread_get_last_tsc(NULL);

		if (now < core->next_poll)
			return SPDK_POLLER_IDLE;
		core->next_poll = now + spdk_get_ticks_hz() / IDLE_POLLS_PER_SECOND;
	}
	if (ulnet_poll(core->core) <= 0)
		return SPDK_POLLER_IDLE;
	core->next_poll = 0;
	return SPDK_POLLER_BUSY;
}

/* Core N has its memory on the NUMA node of the Nth reactor, so try that core first. */
static int
attach(struct ulnet_engine *engine, struct ulnet_core **core)
{
	int reactor = rte_lcore_index(-1);

	if (reactor >= 0 && ulnet_core_attach(engine, (uint32_t)reactor, core) == 0)
		return 0;
	return ulnet_core_attach(engine, ULNET_CORE_ANY, core);
}

/* The core outlives its channel, whose destruction cannot wait for the detach. */
static int
create_channel(void *device, void *context)
{
	struct node *node = device;
	struct node_core *core = calloc(1, sizeof(*core));

	if (core != NULL)
		core->poller = SPDK_POLLER_REGISTER(ulnet_core_poller, core, 0);
	if (core == NULL || core->poller == NULL) {
		free(core);
		return -ENOMEM;
	}
	if (attach(node->engine, &core->core) != 0) {
		SPDK_ERRLOG("ulnet: all %d data cores are in use: raise max_threads\n",
			    ulnet_core_count(node->engine));
		spdk_poller_unregister(&core->poller);
		free(core);
		return -EBUSY;
	}
	ulnet_core_unbind(core->core);
	core->node = node;
	core->channel = spdk_io_channel_from_ctx(context);
	node->refs++;
	*(struct node_core **)context = core;
	return 0;
}

static void
destroy_channel(void *device, void *context)
{
	(void)device;
	(*(struct node_core **)context)->detaching = true;
}

void
node_open(struct node *node)
{
	node->refs = 1;
	spdk_io_device_register(node, create_channel, destroy_channel, sizeof(struct node_core *),
				"ulnet");
}

void
node_close(struct node *node, spdk_msg_fn closed, void *arg)
{
	node->closed = closed;
	node->closed_arg = arg;
	spdk_io_device_unregister(node, node_unref);
}

struct node_core *
node_get_core(struct node *node)
{
	struct spdk_io_channel *channel = spdk_get_io_channel(node);

	return channel != NULL ? *(struct node_core **)spdk_io_channel_get_ctx(channel) : NULL;
}

void
node_put_core(struct node_core *core)
{
	spdk_put_io_channel(core->channel);
}
