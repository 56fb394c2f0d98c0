/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes that send each other more at once than their memlock limits can pin. */
#include "sim/world.h"
#include "support/cases.h"

#define MIB 1048576U
#define PORTAL 9
#define COUNT 12
#define LENGTH (MIB / 4104 * 4096) /* with tuples, nearly the most */

struct memory {
	char sources[COUNT][MIB], sinks[COUNT][MIB];
};

struct setup {
	const char *setting;
	bool lazy, scattered, protected;
};

static struct memory memories[2];
static unsigned ended, failed;

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	ended += event->type == ULNET_EVENT_PUT_DONE;
	failed += event->status != 0;
}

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
		const struct ulnet_exposure exposure = {
			.size = sizeof(exposure),
			.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK,
			.portal = PORTAL,
			.match_bits = i,
			.threshold = 1,
			.buf = buf_at(memory->sinks[i], setup, iov[0]),
			.fn = on_event,
		};
		const struct ulnet_op op = {
			.size = sizeof(op),
			.flags = ULNET_PUT_ACK,
			.peer = peer->nid,
			.portal = PORTAL,
			.match_bits = i,
			.buf = buf_at(memory->sources[i], setup, iov[1]),
			.fn = on_event,
		};

		memory->sources[i][0] = (char)(node->number * COUNT + i);
		memory->sinks[i][0] = 0;
		CHECK_EQ(ulnet_expose(node->cores[0], &exposure, NULL), 0);
		CHECK_EQ(ulnet_put(node->cores[0], &op, NULL), 0);
	}
}

/* Each node's sinks wait for the other's sources, so they must not pin all that there is. */
static void
exchange(struct setup setup)
{
	const char *const settings[] = {setup.setting, NULL};
	const struct sim_node_config config = {.settings = settings};
	struct sim_world *world = sim_world_create(1);
	struct sim_node *nodes[2];

	ended = failed = 0;
	for (unsigned i = 0; i < 2; i++) {
		const struct ulnet_region_opts opts = {.size = sizeof(opts),
						       .flags = ULNET_REGION_LAZY,
						       .addr = &memories[i],
						       .length = sizeof(memories[i])};
		struct ulnet_region *region;

		nodes[i] = sim_node_add(world, &config);
		nodes[i]->hca->memlock = nodes[i]->hca->stats.registered_bytes + 8 * MIB;
		if (setup.lazy)
			CHECK_EQ(ulnet_region_register(nodes[i]->engine, &opts, &region), 0);
	}
	flood(nodes[0], nodes[1], &setup);
	flood(nodes[1], nodes[0], &setup);
	CHECK(SIM_RUN_UNTIL(world, ended == 2 * COUNT, 5000));
	CHECK_EQ(failed, 0);
	for (unsigned i = 0; i < 2 * COUNT; i++)
		CHECK_EQ(memories[i % 2].sinks[i / 2][0], memories[1 - i % 2].sources[i / 2][0]);
	CHECK(sim_counter(nodes[0], "reg_failures") + sim_counter(nodes[0], "pool_grow_failures") !=
	      0);
	sim_world_destroy(world);
}

static void
plain_memory(void)
{
	exchange((struct setup){0});
}

static void
scatter_lists(void)
{
	exchange((struct setup){.scattered = true});
}

static void
a_lazy_region(void)
{
	exchange((struct setup){.lazy = true});
}

static void
cached_keys_in_a_lazy_region(void)
{
	exchange((struct setup){.setting = "registration=cached", .lazy = true});
}

static void
bounce_buffers(void)
{
	exchange((struct setup){.protected = true});
}

static const struct test_case cases[] = {
	TEST_CASE(plain_memory),   TEST_CASE(scatter_lists),
	TEST_CASE(a_lazy_region),  TEST_CASE(cached_keys_in_a_lazy_region),
	TEST_CASE(bounce_buffers),
};

TEST_MAIN(cases)
