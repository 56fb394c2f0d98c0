/* SPDX-License-Identifier: BSD-3-Clause */
/* Live engines on loopback addresses, whose peers another thread changes while messages flow. */
#include <pthread.h>

#include "rails.h"

static struct node *from, *to;
static struct ulnet_nid nids[2], absent;
static atomic_bool done;

static void
count_nids(const struct ulnet_node_info *info, void *count)
{
	*(uint32_t *)count = info->count;
}

static void *
manage(void *arg)
{
	const struct ulnet_node_opts whole = {.size = sizeof(whole), .primary = nids[0]};
	const struct ulnet_node_opts both = {
		sizeof(both), ULNET_PEER_MULTI_RAIL, nids[0], &nids[1], 1, 0};
	uint32_t count = 0;

	MUST(ulnet_node_discover(from->engine, &absent, 20000) == -ECONNREFUSED);
	for (unsigned i = 0; i < 10; i++) {
		MUST(ulnet_node_discover(from->engine, &nids[0], 20000) == 0);
		MUST(ulnet_node_list(from->engine, &nids[1], count_nids, &count) == 1 &&
		     count == 2);
		MUST(ulnet_node_set_health(from->engine, &nids[i % 2], 500) == 0);
		MUST(ulnet_node_add(from->engine, &both) == 0);
		MUST(ulnet_node_remove(from->engine, &whole) == 0);
	}
	done = true;
	return arg;
}

TEST(peers_are_discovered_defined_and_removed_while_a_core_sends)
{
	const struct node_config tcp = {.tcp = true};
	pthread_t thread;
	struct op *puts;

	rig_begin_live();
	from = node_start(tcp);
	to = node_start(tcp);
	nids[0] = to->nid;
	CHECK(node_add_net(from, tcp) == 0 && node_add_net(to, tcp) == 0);
	absent = nids[1] = to->nid;
	absent.addr[0] += 16;
	sink = EXPOSE(to, .flags = OPEN, .length = 8);
	puts = op_new();
	MUST(pthread_create(&thread, NULL, manage, NULL) == 0);
	while (!done) {
		PUT(from, &(struct node){.nid = nids[0]}, .into = puts, .flags = ULNET_PUT_ACK);
		WAIT_FOR(puts->finals == puts->started);
	}
	pthread_join(thread, NULL);
	CHECK(puts->failures == 0 && sink->requests == puts->started);
	cancel(sink);
	CHECK_EQ(outcome(sink), -ECANCELED);
	rig_end();
}
