/* SPDX-License-Identifier: BSD-3-Clause */
#include "rails.h"

#include <stdio.h>

#include "scripted.h"

const char *const layouts[LAYOUTS] = {"tcp tcp", "o2ib o2ib", "tcp o2ib1"};
struct sim_node *a, *b;
struct op *sink;

void
begin(const char *a_rails, const char *b_rails)
{
	rig_begin_sim(test_from_env("PEERS_SEED", 1));
	script.node = NULL;
	a = add_rails_node("", a_rails);
	b = add_rails_node("", b_rails);
	sink = open_sink(b);
}

static void
copy_peer(const struct ulnet_node_info *info, void *arg)
{
	struct peer *peer = arg;

	*peer = (struct peer){.count = info->count, .flags = info->flags, .primary = info->primary};
	memcpy(peer->nids, info->nids, UL_MIN(info->count, PEER_MAX_NIDS) * sizeof(*info->nids));
}

struct peer
peer_of(struct sim_node *node, struct ulnet_nid nid)
{
	struct peer peer = {0};

	ulnet_node_list(node->engine, &nid, copy_peer, &peer);
	return peer;
}

int
peer_count(struct sim_node *node)
{
	struct peer last;

	return ulnet_node_list(node->engine, NULL, copy_peer, &last);
}

bool
same_nid(struct ulnet_nid one, struct ulnet_nid other)
{
	return ulnet_nid_equal(&one, &other);
}

struct ulnet_health
health_at(struct sim_node *node, struct ulnet_nid nid)
{
	struct peer peer = peer_of(node, nid);

	for (uint32_t i = 0; i < UL_MIN(peer.count, PEER_MAX_NIDS); i++)
		if (same_nid(peer.nids[i].nid, nid))
			return peer.nids[i].health;
	return (struct ulnet_health){0};
}

struct ulnet_health
rail_health(struct sim_node *node, unsigned rail)
{
	struct ulnet_health health = {0};

	if (node->nets[rail] != NULL)
		CHECK_EQ(ulnet_net_get_health(node->nets[rail], &health), 0);
	return health;
}

void
set(struct sim_node *node, const char *setting, uint32_t value)
{
	CHECK_EQ(ulnet_setting_set(node->engine, setting, value), 0);
}

struct op *
open_sink(struct sim_node *node)
{
	return EXPOSE(node, .flags = OPEN, .buf = {.addr = rig_memory(65536, 0), .length = 65536});
}

void
send_puts(struct sim_node *from, struct ulnet_nid to, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		CHECK_EQ(outcome(PUT(from, &(struct node){.nid = to}, .flags = ULNET_PUT_ACK)), 0);
}

void
meet(struct sim_node *from, struct sim_node *to)
{
	send_puts(from, to->nid, 1);
	rig_run_for(300);
}

const char *
spread(struct sim_node *from, struct ulnet_nid to, unsigned count)
{
	static char text[64];
	uint64_t before[SIM_MAX_HCAS] = {0};
	int length = 0;

	/* A push is a PUT too, so this counts on none being due. */
	for (unsigned i = 0; i < from->config.nets; i++)
		before[i] = rail_health(from, i).sent.put;
	send_puts(from, to, count);
	for (unsigned i = 0; i < from->config.nets; i++)
		length += snprintf(text + length, sizeof(text) - (size_t)length, "%s%u",
				   i != 0 ? " " : "",
				   (unsigned)(rail_health(from, i).sent.put - before[i]));
	return text;
}
