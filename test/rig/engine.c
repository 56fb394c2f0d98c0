/* SPDX-License-Identifier: BSD-3-Clause */
/* Making an engine and asking things of it, through the public API alone. */
#include <netinet/in.h>
#include <stdio.h>

#include "rig/kind.h"
#include "util/base.h"

#define MAX_SETTINGS 16

uint16_t rig_port;

struct ulnet_engine_opts
engine_opts(struct node_config config)
{
	return (struct ulnet_engine_opts){
		.size = sizeof(struct ulnet_engine_opts),
		.cores = config.cores != 0 ? config.cores : 1,
		.max_exposed = config.max_exposed,
	};
}

/* At random, outside 127.0.x.x. Tests use the addresses on both sides of it too. */
static struct ulnet_nid
any_loopback_nid(void)
{
	uint32_t bits = ul_hash(real_ns(), 32);

	return (struct ulnet_nid){
		.type = ULNET_NET_TCP,
		.addr = {(uint32_t)IN_LOOPBACKNET << 24 | (1 + (bits >> 16) % 254) << 16 |
			 (bits & 0xff00) | (2 + (bits & 0xff) % 100)},
	};
}

int
engine_add_net(struct ulnet_engine *engine, struct node_config config, struct ulnet_net **net)
{
	const char *settings[MAX_SETTINGS + 1] = {NULL};
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.flags = config.dial_only ? ULNET_NET_DIAL_ONLY : 0,
		.nid = config.nid,
		.settings = settings,
		.allow = config.allow,
		.peer_fn = config.peer_fn,
		.peer_arg = config.peer_arg,
	};
	unsigned count = 0;
	char service[32];

	if (config.tcp)
		opts.nid = any_loopback_nid();
	if (opts.nid.type == ULNET_NET_TCP) {
		rig_port = rig_port != 0 ? rig_port : free_port();
		snprintf(service, sizeof(service), "service=%u", rig_port);
		settings[count++] = service;
	}
	for (const char *const *at = config.settings; at != NULL && *at != NULL; at++) {
		MUST(count < MAX_SETTINGS);
		settings[count++] = *at;
	}
	for (unsigned tries = 1;; tries++) {
		int rc = ulnet_net_add(engine, &opts, net);

		if (rc != -EADDRINUSE || !config.tcp || tries == 64)
			return rc;
		opts.nid = any_loopback_nid();
	}
}

struct ulnet_engine *
engine_start(struct node_config config, struct ulnet_net **net)
{
	struct ulnet_engine_opts opts = engine_opts(config);
	struct ulnet_engine *engine;

	MUST(ulnet_engine_create(&opts, &engine) == 0);
	MUST(engine_add_net(engine, config, net) == 0);
	return engine;
}

uint64_t
engine_counter(struct ulnet_engine *engine, const char *name)
{
	uint64_t value;

	if (ulnet_counter_read(engine, NULL, ULNET_ALL_CORES, name, &value) != 0)
		test_abort(name, __FILE__, __LINE__);
	return value;
}

struct ulnet_nid
net_nid(struct ulnet_net *net)
{
	struct ulnet_net_info info = {.size = sizeof(info)};

	CHECK_EQ(ulnet_net_get_info(net, &info), 0);
	return info.nid;
}

static void
keep_if_wanted(const struct ulnet_peer_info *info, void *arg)
{
	struct ulnet_peer_info *wanted = arg;

	if (ulnet_nid_equal(&info->nid, &wanted->nid))
		*wanted = *info;
}

struct ulnet_peer_info
net_peer_info(struct ulnet_net *net, struct ulnet_nid nid)
{
	struct ulnet_peer_info info = {.nid = nid};

	CHECK(ulnet_peer_list(net, keep_if_wanted, &info) >= 0);
	return info;
}

struct ulnet_region *
engine_register(struct ulnet_engine *engine, void *addr, uint64_t length, uint32_t flags)
{
	const struct ulnet_region_opts opts = {
		.size = sizeof(opts), .flags = flags, .addr = addr, .length = length};
	struct ulnet_region *region = NULL;

	CHECK_EQ(ulnet_region_register(engine, &opts, &region), 0);
	return region;
}

void *
engine_alloc(struct ulnet_engine *engine, size_t size)
{
	void *addr = NULL;

	CHECK_EQ(ulnet_mem_alloc(engine, size, ULNET_NODE_ANY, &addr), 0);
	return addr;
}
