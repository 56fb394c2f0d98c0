/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated nodes on several nets, with routers between them. */
#include "site.h"

#include "link/link.h"

const struct site sites[SITES] = {
	{"o2ib", "tcp", "o2ib tcp", ""},
	{"tcp", "o2ib", "tcp o2ib", ""},
	{"o2ib", "o2ib1", "o2ib o2ib1", ""},
	{"tcp", "tcp1", "tcp tcp1", ""},
	{"o2ib", "tcp", "o2ib tcp", "extensions=0"},
	{"tcp", "o2ib", "tcp o2ib", "extensions=0"},
};

struct sim_node *client, *router, *server;

static void *flood_memory;

void
site_begin_empty(void)
{
	rig_begin_sim(test_from_env("ROUTING_SEED", 1));
	flood_memory = rig_memory(2 * MIB, 1);
}

void
site_begin_ends(const struct site *site)
{
	site_begin_empty();
	client = add_rails_node(site->settings, site->near);
	server = add_rails_node(site->settings, site->far);
}

void
site_begin(const struct site *site)
{
	site_begin_ends(site);
	router = site_add_router(site, 0);
}

struct sim_node *
site_add_router(const struct site *site, uint32_t priority)
{
	struct sim_node *node = add_router(site->settings, site->both);

	CHECK_EQ(TRY_ROUTE(client, server, node->nids[0], .priority = priority), 0);
	CHECK_EQ(TRY_ROUTE(server, client, node->nids[1], .priority = priority), 0);
	sim_run_for(world, 10);
	return node;
}

struct sim_node *
site_add_server(const struct site *site)
{
	struct sim_node *node = add_rails_node(site->settings, site->far);

	ROUTE(node, client, router->nids[1]);
	return node;
}

struct sim_node *
join(struct sim_node *node, struct sim_node *const *near)
{
	struct sim_node *between = add_router("", "o2ib tcp");

	ROUTE(node, *near, between->nids[1]);
	for (; *near != NULL; near++)
		ROUTE(*near, node, between->nids[0]);
	return between;
}

void
join_in_series(struct sim_node *node, struct sim_node *const *near)
{
	struct sim_node *second = add_router("", "tcp1 tcp");

	router = add_router("", "o2ib tcp1");
	ROUTE(node, *near, second->nids[1]);
	ROUTE(second, *near, router->nids[1]);
	ROUTE(router, node, second->nids[0]);
	for (; *near != NULL; near++)
		ROUTE(*near, node, router->nids[0]);
}

struct sim_node *
chain_begin(const char *server_rails)
{
	struct sim_node *second;

	site_begin_ends(&(struct site){"o2ib", server_rails, NULL, ""});
	router = add_router("", "o2ib tcp");
	second = add_router("", "tcp tcp1");
	ROUTE(client, server, router->nids[0]);
	ROUTE(router, server, second->nids[0]);
	ROUTE(second, client, router->nids[1]);
	ROUTE(server, client, second->nids[1]);
	sim_run_for(world, 10);
	return second;
}

struct sim_node *
add_router(const char *settings, const char *rails)
{
	struct sim_node *node = add_rails_node(settings, rails);

	ROUTING(node, .flags = ULNET_ROUTING_FORWARD);
	return node;
}

void
set_routing(struct sim_node *node, struct ulnet_routing routing)
{
	routing.size = sizeof(routing);
	CHECK_EQ(ulnet_routing_set(node->engine, &routing), 0);
}

enum ulnet_router_state
router_state(const struct sim_node *node)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};

	CHECK_EQ(ulnet_routing_get(node->engine, &routing), 0);
	return routing.state;
}

struct ulnet_router_pool_info
router_pool(const struct sim_node *node, enum ulnet_router_pool pool)
{
	struct ulnet_router_pool_info info = {.size = sizeof(info)};

	CHECK_EQ(ulnet_router_get_pool(node->engine, 0, pool, &info), 0);
	return info;
}

static void
keep_if_wanted(const struct ulnet_route_info *info, void *arg)
{
	struct ulnet_route_info *wanted = arg;

	if (ulnet_nid_equal(&info->gateway, &wanted->gateway))
		*wanted = *info;
}

struct ulnet_route_info
route_info(const struct sim_node *node, struct ulnet_nid gateway)
{
	struct ulnet_route_info info = {.gateway = gateway};

	CHECK(ulnet_route_list(node->engine, keep_if_wanted, &info) > 0 && info.size != 0);
	return info;
}

void
exchange(struct sim_node *from, struct sim_node *to, uint32_t length)
{
	struct op *sink = EXPOSE(to, .length = length, ONCE);
	struct op *put = PUT(from, to, .length = length, .flags = ULNET_PUT_ACK);
	struct op *source, *get;

	AWAIT(put->ended && sink->ended, 1000);
	CHECK_EQ(put->status, 0);
	CHECK_EQ(put->length, length);
	CHECK(received(sink, put->original, length));
	source = EXPOSE(to, .length = length, .threshold = 1,
			.flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK);
	get = GET(from, to, .length = length);
	AWAIT(get->ended && source->ended, 1000);
	CHECK_EQ(get->status, 0);
	CHECK(received(get, source->original, length));
	CHECK(ulnet_nid_equal(&sink->latest.peer, &from->nid));
	CHECK(ulnet_nid_equal(&get->final.peer, &to->nid));
}

struct ul_hdr
empty_put(struct ulnet_nid from, struct ulnet_nid to)
{
	return (struct ul_hdr){
		.type = UL_HDR_PUT,
		.stamp = UL_NO_HANDLE,
		.handle = UL_NO_HANDLE,
		.portal = PORTAL,
		.pid = ULNET_PID,
		.other_pid = ULNET_PID,
		.src_nid = ul_nid_pack(&from),
		.dst_nid = ul_nid_pack(&to),
	};
}

void
send_header(struct ulnet_net *net, struct ulnet_nid next_hop, struct ul_hdr hdr)
{
	struct ul_ni_core *ni_core = net->cores[0];

	UL_RUN_AS(&ni_core->core->exec);
	CHECK(ni_core->link->send_routed_now(
		ul_channel_find(&ni_core->dispatch, ul_nid_pack(&next_hop)), &hdr, NULL));
}

struct op *
open_buffer(struct sim_node *node)
{
	return EXPOSE(node, .portal = FLOOD_PORTAL, .flags = OPEN,
		      .buf = flat((char *)flood_memory + MIB, MIB));
}

struct op *
flood(struct sim_node *from, struct sim_node *to, unsigned count, uint32_t length)
{
	struct op *puts = op_new();

	for (unsigned i = 0; i < count; i++)
		PUT(from, to, .into = puts, .portal = FLOOD_PORTAL, .flags = ULNET_PUT_ACK,
		    .buf = flat(flood_memory, length));
	return puts;
}

void
await_flood(const struct op *puts, uint64_t ms)
{
	AWAIT(puts->finals == puts->started, ms);
	CHECK_EQ(puts->failures, 0);
}
