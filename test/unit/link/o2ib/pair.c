/* SPDX-License-Identifier: BSD-3-Clause */
/* Traffic between two ulnet nodes, and the state of their connections after it. */
#include "pair.h"

#include "link/o2ib/conn.h"
#include "sim/heap.h"

const char *const forms[FORMS] = {"", "cksum=1", "extensions=0"};
struct sim_node *a, *b;

void
begin_pair(uint64_t seed, const char *a_settings, const char *b_settings)
{
	rig_begin_sim(seed);
	a = add_node(a_settings);
	b = add_node(b_settings);
}

static bool
is_put(unsigned index)
{
	return index % 2 == 0;
}

struct flood *
flood_start(struct sim_node *from, struct sim_node *to, unsigned count, struct op_args like)
{
	struct flood *flood = sim_heap_alloc(world, sizeof(*flood));

	CHECK(count <= FLOOD_MAX);
	flood->count = count;
	for (unsigned i = 0; i < count; i++) {
		struct op_args args = like;

		args.match_bits = (uintptr_t)&flood->ops[i];
		args.length = i / 2 % 2 ? 100 : like.length;
		args.pieces = UL_MIN(args.pieces, args.length);
		args.core = sim_below(world, to->config.cores);
		args.flags = OPEN | ULNET_EXPOSE_AUTO_UNLINK;
		args.threshold = 1;
		args.timeout_ms = 0;
		args.peer = (struct ulnet_nid){0};
		flood->targets[i] = op_expose(to->cores, args);

		args.core = sim_below(world, from->config.cores);
		args.flags = is_put(i) ? ULNET_PUT_ACK : i % 3 == 0 ? ULNET_GET_FILLS : 0;
		args.timeout_ms = like.timeout_ms;
		args.peer = like.peer;
		flood->ops[i] =
			op_start(is_put(i) ? ulnet_put : ulnet_get, from->cores, to->nid, args);
	}
	return flood;
}

unsigned
flood_finish(struct flood *flood)
{
	unsigned failures = 0;

	for (unsigned i = 0; i < flood->count; i++) {
		struct op *op = flood->ops[i], *target = flood->targets[i];

		if (outcome(op) != 0) {
			failures++;
			continue;
		}
		CHECK_EQ(op->length, op->args.length);
		CHECK(is_put(i) ? received(target, op->original, op->length)
				: received(op, target->original, op->length));
		outcome(target);
		CHECK_EQ(target->requests, 1);
	}
	return failures;
}

void
flood_both_ways(struct sim_node *one, struct sim_node *two, unsigned count, struct op_args like)
{
	struct flood *there = flood_start(one, two, count, like);
	struct flood *back = flood_start(two, one, count, like);

	CHECK_EQ(flood_finish(there) + flood_finish(back), 0);
}

static void
check_one_way(const struct o2ib_conn *conn, const struct o2ib_conn *other)
{
	CHECK_EQ(conn->credits.send + other->credits.owed + other->credits.earned,
		 conn->params.depth);
	CHECK_EQ(other->credits.granted, conn->credits.send);
	CHECK_EQ(conn->credits.reserved, conn->params.depth);
	CHECK_EQ(conn->rx_used + conn->own_used + conn->mapped + conn->lazy.parked, 0);
	CHECK(other->credits.owed + other->credits.earned < conn->params.depth);
}

void
check_at_rest(struct sim_node *one, struct sim_node *two)
{
	const struct ul_qp *qp;
	unsigned count = 0;

	sim_run_idle(world);
	for (; (qp = sim_qp_at(one->hca, two->hca, count)) != NULL; count++) {
		const struct ul_qp *other = sim_qp_info(qp).peer;

		CHECK(other != NULL);
		check_one_way(qp->user, other->user);
		check_one_way(other->user, qp->user);
	}
	CHECK(count > 0);
	CHECK_EQ(one->hca->stats.rnr + two->hca->stats.rnr, 0);
}
