/* SPDX-License-Identifier: BSD-3-Clause */
/* A simulated node's rails: their addresses, their interfaces and their faults. */
#include <stdio.h>

#include "link/ni.h"
#include "sim/device.h"

/* The NID of a rail on a node that has one rail on each of the nets 0, 1 and so on. */
static struct ulnet_nid
numbered_nid(const struct sim_node *node, unsigned net)
{
	static const uint32_t subnets[] = {0xc0000200, 0xc6336400, 0xcb007100};
	const struct sim_node_config *config = &node->config;
	bool tcp = config->tcp >> net & 1;
	unsigned subnet = net;

	SIM_REQUIRE(node->world, net < UL_COUNT(subnets), "too many nets");
	for (unsigned i = net; tcp && config->one_tcp_address && i-- > 0;)
		if (config->tcp >> i & 1)
			subnet = i;
	return (struct ulnet_nid){.type = tcp ? ULNET_NET_TCP : ULNET_NET_O2IB,
				  .number = (uint16_t)net,
				  .addr = {subnets[subnet] | node->number}};
}

/* The NID of a rail whose net is named at *@text, which moves on to the next name. */
static struct ulnet_nid
named_nid(const struct sim_node *node, unsigned rail, const char **text)
{
	bool tcp = strncmp(*text, "tcp", 3) == 0;
	struct ulnet_nid nid = {.type = tcp ? ULNET_NET_TCP : ULNET_NET_O2IB};
	uint32_t earlier = 0;

	SIM_REQUIRE(node->world, rail < SIM_MAX_HCAS && (tcp || strncmp(*text, "o2ib", 4) == 0),
		    "bad rails: %s", node->config.rails);
	for (*text += tcp ? 3 : 4; **text >= '0' && **text <= '9'; ++*text)
		nid.number = (uint16_t)(10 * nid.number + **text - '0');
	*text += strspn(*text, " ");
	for (unsigned i = 0; i < rail; i++)
		earlier += node->nids[i].type == nid.type && node->nids[i].number == nid.number;
	nid.addr[0] =
		10U << 24 | (nid.number + (tcp ? 0U : 100U)) << 16 | earlier << 8 | node->number;
	return nid;
}

/* Tokens depend on the table's keys, which must follow from the seed. */
static void
seed_ipv6_table(const struct sim_node *node)
{
	for (unsigned i = 0; i + 1 < node->number; i++)
		if (node->world->nodes[i]->config.ipv6 != 0)
			return;
	ul_inet6_reset(node->world->seed);
}

void
sim_rails_create(struct sim_node *node)
{
	struct sim_node_config *config = &node->config;
	const char *text = config->rails;
	unsigned count = UL_MAX(config->nets, config->second_settings != NULL ? 2U : 1U), rail;

	if (config->ipv6 != 0)
		seed_ipv6_table(node);
	for (rail = 0; text != NULL ? *text != '\0' : rail < count; rail++) {
		struct ulnet_nid nid =
			text != NULL ? named_nid(node, rail, &text) : numbered_nid(node, rail);

		if (nid.type == ULNET_NET_TCP && (config->ipv6 >> rail & 1)) {
			nid.addr[3] = nid.addr[0];
			nid.addr[0] = 0x20010db8;
		}
		node->nids[rail] = nid;
		node->hcas[rail] =
			sim_hca_create(node, ul_nid_pack(&nid),
				       config->caps != NULL ? config->caps : &sim_default_caps);
	}
	config->nets = rail;
	node->hca = node->hcas[0];
	node->nid = node->nids[0];
}

int
sim_rail_add(struct sim_node *node, unsigned rail)
{
	const struct sim_node_config *config = &node->config;
	struct ulnet_net_opts opts = {
		.size = sizeof(opts),
		.flags = config->dial_only ? ULNET_NET_DIAL_ONLY : 0,
		.nid = ul_nid_unpack(node->hcas[rail]->nid),
		.settings = rail != 0 && config->second_settings != NULL ? config->second_settings
									 : config->settings,
		.allow = config->allow,
		.peer_fn = config->peer_fn,
		.peer_arg = config->rail_args[rail] != NULL ? config->rail_args[rail]
							    : config->peer_arg,
	};
	int rc = ulnet_net_add(node->engine, &opts, &node->nets[rail]);

	SIM_TRACE(node->world, "rail %u of node %u is added: %d", rail, node->number, rc);
	if (rc != 0)
		return rc;
	node->nids[rail] = ul_nid_unpack(node->nets[rail]->nid);
	if (node->net == NULL) {
		node->net = node->nets[rail];
		node->nid = node->nids[rail];
	}
	return 0;
}

int
sim_rail_remove(struct sim_node *node, unsigned rail)
{
	struct ulnet_net *net = node->nets[rail];

	SIM_TRACE(node->world, "rail %u of node %u is removed", rail, node->number);
	node->nets[rail] = NULL;
	return ulnet_net_remove(net);
}

void
sim_rail_cut(struct sim_node *node, unsigned rail, enum sim_rail_cut how)
{
	static const char *const names[SIM_RAIL_CUTS] = {"with its link", "silently", "outbound",
							 "inbound"};
	struct sim_hca *hca = node->hcas[rail];

	SIM_TRACE(node->world, "rail %u of node %u is cut %s", rail, node->number, names[how]);
	if (how == SIM_RAIL_LINK_DOWN)
		sim_hca_set_link(hca, false);
	hca->loses_outbound |= how == SIM_RAIL_SILENT || how == SIM_RAIL_OUTBOUND;
	hca->loses_inbound |= how == SIM_RAIL_SILENT || how == SIM_RAIL_INBOUND;
}

void
sim_rail_slow(struct sim_node *node, unsigned rail, uint32_t delay_us, uint32_t mb_per_s)
{
	SIM_TRACE(node->world, "rail %u of node %u is slow: %u us, %u MB/s", rail, node->number,
		  delay_us, mb_per_s);
	node->hcas[rail]->delay_us = delay_us;
	node->hcas[rail]->mb_per_s = mb_per_s;
}

void
sim_rail_restore(struct sim_node *node, unsigned rail)
{
	struct sim_hca *hca = node->hcas[rail];

	SIM_TRACE(node->world, "rail %u of node %u is restored", rail, node->number);
	if (hca->link_down)
		sim_hca_set_link(hca, true);
	hca->loses_outbound = hca->loses_inbound = false;
	hca->delay_us = hca->mb_per_s = 0;
}

uint64_t
sim_rail_bytes(const struct sim_node *node, unsigned rail)
{
	return node->hcas[rail]->stats.bytes;
}

/* Each rail has a network device, whose index is the rail's plus 1. */
static int
find_netdev(void *ctx, uint32_t address, struct ul_netdev *found)
{
	const struct sim_node *node = ctx;

	for (int i = 0; i < SIM_MAX_HCAS && node->hcas[i] != NULL; i++) {
		const struct sim_hca *hca = node->hcas[i];

		if (hca->addr != address)
			continue;
		*found = (struct ul_netdev){
			.index = i + 1,
			.node = -1,
			.prefix = hca->prefix,
			.up = !hca->link_down && !hca->removed,
		};
		snprintf(found->name, sizeof(found->name), "sim%x", address);
		return 0;
	}
	return -ENODEV;
}

static int
check_subnet(void *ctx, uint32_t address)
{
	(void)ctx;
	(void)address;
	return 0;
}

static int
watch(void *ctx)
{
	((struct sim_node *)ctx)->open_fds++;
	return 0;
}

static int
next_change(void *ctx, int fd)
{
	const struct sim_node *node = ctx;

	(void)fd;
	for (int i = 0; i < SIM_MAX_HCAS && node->hcas[i] != NULL; i++) {
		if (node->hcas[i]->netdev_changed) {
			node->hcas[i]->netdev_changed = false;
			return i + 1;
		}
	}
	return -EAGAIN;
}

static void
unwatch(void *ctx, int fd)
{
	(void)fd;
	((struct sim_node *)ctx)->open_fds--;
}

const struct ul_netdev_ops sim_netdevs = {
	.find = find_netdev,
	.check_subnet = check_subnet,
	.watch = watch,
	.next_change = next_change,
	.unwatch = unwatch,
};
