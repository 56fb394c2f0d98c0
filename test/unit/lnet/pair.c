/* SPDX-License-Identifier: BSD-3-Clause */
/* Two simulated nodes, and records of their events. */
#include "pair.h"

struct pair
pair_create(unsigned cores, const char *const *settings)
{
	struct pair pair = {.world = sim_world_create(1)};
	struct sim_node_config config = {.cores = cores, .settings = settings};

	pair.a = sim_node_add(pair.world, &config);
	pair.b = sim_node_add(pair.world, &config);
	return pair;
}

void
see(const struct ulnet_event *event, void *arg)
{
	struct seen *seen = arg;

	if (seen->count < MAX_SEEN)
		seen->events[seen->count] = *event;
	seen->count++;
	if (event->data != NULL)
		memcpy(seen->lent, event->data, event->length);
	if (event->ping != NULL) {
		seen->ping = *event->ping;
		for (unsigned i = 0; i < UL_MIN(event->ping->count, UL_COUNT(seen->nids)); i++)
			seen->nids[i] = event->ping->entries[i];
	}
}

struct ulnet_op
op_to(const struct sim_node *to, uint64_t bits, void *addr, uint32_t length, struct seen *seen)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = to->nid,
		.portal = PORTAL,
		.match_bits = bits,
		.buf = {.addr = addr, .length = length},
		.fn = see,
		.arg = seen,
		.timeout_ms = 1000,
	};
}

struct ulnet_exposure
exposure_of(uint32_t flags, uint64_t bits, void *addr, uint32_t length, struct seen *seen)
{
	return (struct ulnet_exposure){
		.size = sizeof(struct ulnet_exposure),
		.flags = flags,
		.portal = PORTAL,
		.match_bits = bits,
		.buf = {.addr = addr, .length = length},
		.fn = see,
		.arg = seen,
	};
}

static struct ulnet_event
run(struct pair *pair, struct ulnet_op *op,
    int (*start)(struct ulnet_core *, const struct ulnet_op *, ulnet_handle_t *))
{
	struct seen seen = {0};
	ulnet_handle_t handle;

	op->arg = &seen;
	CHECK_EQ(start(pair->a->cores[0], op, &handle), 0);
	CHECK(SIM_RUN_UNTIL(pair->world, seen.count != 0, 2000));
	sim_run_idle(pair->world);
	CHECK_EQ(seen.count, 1);
	CHECK_EQ(seen.events[0].handle, handle);
	return seen.events[0];
}

struct ulnet_event
run_put(struct pair *pair, struct ulnet_op op)
{
	op.flags |= ULNET_PUT_ACK;
	return run(pair, &op, ulnet_put);
}

struct ulnet_event
run_get(struct pair *pair, struct ulnet_op op)
{
	return run(pair, &op, ulnet_get);
}

void
fill(uint8_t *bytes, size_t length, uint64_t seed)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = (uint8_t)test_random(&seed);
}
