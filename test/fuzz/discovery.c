/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes pushes and ping replies. The input is a byte that picks the rails, and then steps: an
 * action, a length, and that many bytes, which become the ping buffer of the node c. Whatever c
 * lists, b must keep c apart from the honest node a, reach a, and stop without a leak.
 */
#include "../unit/peers/rails.h"
#include "../unit/peers/scripted.h"
#include "victim.h"

#define MAX_STEPS 12

enum action {
	PUSH_FIRST,
	PUSH_SECOND,
	REPLY_FIRST,
	REPLY_SECOND,
	RESTART,
	PAUSE,
	ACTIONS,
};

static struct sim_node *c;

static void
start(uint8_t layout)
{
	begin(layouts[layout % LAYOUTS], layouts[layout % LAYOUTS]);
	c = add_rails_node("", layouts[layout % LAYOUTS]);
	meet(a, b);
}

static void
act(enum action action)
{
	if (action == PUSH_FIRST || action == PUSH_SECOND) {
		script_push(b, action - PUSH_FIRST);
	} else if (action == REPLY_FIRST || action == REPLY_SECOND) {
		CHECK_EQ(ulnet_node_discover(b->engine, &c->nids[action - REPLY_FIRST], 0), 0);
	} else if (action == RESTART) {
		sim_node_stop(c);
		restart_node(c);
	}
	rig_run_for(action == PAUSE ? 1500 : script.length % 4 * 20);
}

static void
finish(void)
{
	struct op *at_a = open_sink(a);

	rig_run_for(600);
	CHECK_EQ(peer_of(b, a->nid).count, 2);
	CHECK_NID(peer_of(b, a->nids[1]).primary, a->nid);
	for (unsigned rail = 0; rail < 2; rail++)
		CHECK(peer_of(b, c->nids[rail]).count <= 2 &&
		      !same_nid(peer_of(b, c->nids[rail]).primary, a->nid));
	send_puts(b, a->nid, 4);
	CHECK_EQ(at_a->requests, 4);
	script.node = NULL;
	rig_end();
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t head[2];

	fuzz_take(&data, &size, head, 1);
	start(head[0]);
	for (unsigned step = 0; step < MAX_STEPS && size != 0; step++) {
		fuzz_take(&data, &size, head, 2);
		script = (struct script){.node = c, .length = head[1]};
		fuzz_take(&data, &size, script.bytes, script.length);
		act((enum action)(head[0] % ACTIONS));
	}
	finish();
	return 0;
}

static void
seed_step(enum action action, uint32_t features, const struct ulnet_nid *nids)
{
	script_list(c, features, 1, nids);
	fuzz_seed_add((uint8_t[]){(uint8_t)action, (uint8_t)script.length}, 2);
	fuzz_seed_add(script.bytes, script.length);
}

/* c is discovered, and then lists the NIDs of a or b, loses one, or ceases to be Multi-Rail. */
void
fuzz_make_seeds(void)
{
	for (uint8_t layout = 0; layout < LAYOUTS; layout++) {
		start(layout);
		for (enum action action = PUSH_FIRST; action < ACTIONS; action++) {
			fuzz_seed_begin();
			fuzz_seed_add(&layout, 1);
			seed_step(PUSH_SECOND, KERNEL_FEATURES, NIDS(c->nids[0], c->nids[1]));
			seed_step(PAUSE, KERNEL_FEATURES, NIDS(c->nids[0], c->nids[1]));
			seed_step(action, KERNEL_FEATURES, NIDS(a->nid, c->nids[1], b->nids[1]));
			seed_step(PUSH_FIRST, KERNEL_FEATURES, NIDS(c->nids[0], a->nids[1]));
			seed_step(action, 0x0e, NIDS(c->nids[0], c->nids[1]));
		}
		finish();
	}
}
