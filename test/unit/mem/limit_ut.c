/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes that send each other more at once than their memlock limits can pin. */
#include "rig/sim.h"

#define COUNT 12
#define LENGTH (MIB / 4104 * 4096) /* with tuples, nearly the largest payload */

struct memory {
	char sources[COUNT][MIB], sinks[COUNT][MIB];
};

struct setup {
	const char *setting;
	bool lazy, scattered, protected;
};

static struct memory memories[2];
static struct op *sinks, *puts_sent;

static struct ulnet_buf
buf_at(char *addr, const struct setup *setup, struct iovec iov[2])
{
	static const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 4096};
	struct ulnet_buf buf = {.length = LENGTH, .pi = setup->protected ? &pi : NULL};

	iov[0] = (struct iovec){addr, 100};
	iov[1] = (struct iovec){addr + (setup->scattered ? 200 : 100), LENGTH - 100};
	buf.iov = iov;
	buf.iov_count = 2;
	return buf;
}

static void
flood(struct sim_node *node, const struct sim_node *peer, const struct setup *setup)
{
	static struct iovec iovs[2][COUNT][2][2];
	struct memory *memory = &memories[node->number - 1];

	for (unsigned i = 0; i < COUNT; i++) {
		struct iovec(*iov)[2] = iovs[node->number - 1][i];

		memory->sources[i][0] = (char)(node->number * COUNT + i);
		memory->sinks[i][0] = 0;
		EXPOSE(node, ONCE, .into = sinks, .match_bits = i,
		       .buf = buf_at(memory->sinks[i], setup, iov[0]));
		PUT(node, peer, .into = puts_sent, .flags = ULNET_PUT_ACK, .match_bits = i,
		    .buf = buf_at(memory->sources[i], setup, iov[1]));
	}
}

/* Each node's sinks wait for the other's sources, so sinks must not use up the memlock limit. */
static void
exchange(struct setup setup)
{
	const struct sim_node_config config = {.settings = LIST(setup.setting)};
	struct sim_node *nodes[2];

	rig_begin_sim(1);
	sinks = op_new();
	puts_sent = op_new();
	for (unsigned i = 0; i < 2; i++) {
		nodes[i] = sim_node_add(world, &config);
		nodes[i]->hca->memlock = nodes[i]->hca->stats.registered_bytes + 8 * MIB;
		if (setup.lazy)
			engine_register(nodes[i]->engine, &memories[i], sizeof(memories[i]),
					ULNET_REGION_LAZY);
	}
	flood(nodes[0], nodes[1], &setup);
	flood(nodes[1], nodes[0], &setup);
	AWAIT(puts_sent->finals == 2 * COUNT, 5000);
	CHECK_EQ(sinks->failures + puts_sent->failures, 0);
	for (unsigned i = 0; i < 2 * COUNT; i++)
		CHECK_EQ(memories[i % 2].sinks[i / 2][0], memories[1 - i % 2].sources[i / 2][0]);
	CHECK(counter(nodes[0], "reg_failures") + counter(nodes[0], "pool_grow_failures") != 0);
	rig_end();
}

TEST(plain_memory_moves_within_the_limit)
{
	exchange((struct setup){0});
}

TEST(scatter_lists_move_within_the_limit)
{
	exchange((struct setup){.scattered = true});
}

TEST(a_lazy_region_stays_within_the_limit)
{
	exchange((struct setup){.lazy = true});
}

TEST(cached_keys_in_a_lazy_region_stay_within_the_limit)
{
	exchange((struct setup){.setting = "registration=cached", .lazy = true});
}

TEST(bounce_buffers_stay_within_the_limit)
{
	exchange((struct setup){.protected = true});
}
