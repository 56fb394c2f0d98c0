/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations: scatter lists, deadlines, cancelling, ping, 0@lo, and misuse. */
#include "link/nid.h"
#include "pair.h"

#define BOTH (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET)

static uint8_t source[70000], sink[70000], back[70000];

static void
round_trip(struct pair *pair, struct ulnet_nid peer, uint32_t length)
{
	struct iovec pieces[] = {{source + 100, 7}, {source, 0}, {source + 200, 69000}};
	struct ulnet_op op = op_to(pair->b, 1, NULL, 0, NULL);

	fill(source, sizeof(source), length);
	memset(sink, 0, sizeof(sink));
	op.peer = peer;
	op.offset = 11;
	op.buf = (struct ulnet_buf){.iov = pieces, .iov_count = 3, .offset = 5, .length = length};
	CHECK_EQ(run_put(pair, op).length, length);
	CHECK(memcmp(sink + 11, source + 105, 2) == 0);
	CHECK(memcmp(sink + 13, source + 200, length - 2) == 0);
	CHECK(sink[10] == 0 && sink[11 + length] == 0);
	op.buf = (struct ulnet_buf){.addr = back, .offset = 3, .length = length};
	CHECK_EQ(run_get(pair, op).length, length);
	CHECK(memcmp(back + 3, sink + 11, length) == 0);
}

static void
lists_with_offsets_reach_a_buffer_on_any_core(void)
{
	for (unsigned core = 0; core < 3; core++) {
		struct pair pair = pair_create(3, NULL);
		struct seen seen = {0};
		struct ulnet_exposure e = exposure_of(BOTH, 1, sink, sizeof(sink), &seen);

		CHECK_EQ(ulnet_expose(pair.b->cores[core], &e, NULL), 0);
		round_trip(&pair, pair.b->nid, 50);
		round_trip(&pair, pair.b->nid, 65536);
		CHECK_EQ(seen.count, 4);
		for (unsigned i = 0; i < 4; i++)
			CHECK(seen.events[i].core == pair.b->cores[core]);
		CHECK_EQ(sim_counter(pair.b, "forwarded"), core == 0 ? 0 : 4);
		sim_world_destroy(pair.world);
	}
}

static void
loopback_and_the_own_nid_need_no_device(void)
{
	for (unsigned core = 0; core < 2; core++) {
		struct pair pair = pair_create(2, NULL);
		struct seen seen = {0};
		struct ulnet_exposure e = exposure_of(BOTH, 1, sink, sizeof(sink), &seen);
		struct ulnet_op miss = op_to(pair.a, 2, back, 8, NULL);

		CHECK_EQ(ulnet_expose(pair.a->cores[core], &e, NULL), 0);
		round_trip(&pair, ul_nid_unpack(UL_NID_LO), 50);
		round_trip(&pair, pair.a->nid, 65536);
		CHECK_EQ(ul_nid_pack(&seen.events[0].peer), UL_NID_LO);
		CHECK(ulnet_nid_equal(&seen.events[2].peer, &pair.a->nid));
		CHECK_EQ(run_get(&pair, miss).status, -ENODATA);
		CHECK_EQ(run_put(&pair, miss).status, -ETIMEDOUT);
		CHECK_EQ(pair.a->hca->stats.dials, 0);
		sim_world_destroy(pair.world);
	}
}

static void
deadlines_count_from_the_next_poll_and_are_never_early(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen op_seen = {0}, seen = {0};
	struct ulnet_op op = op_to(pair.b, 1, back, 8, &op_seen);
	struct ulnet_exposure e = exposure_of(BOTH, 1, sink, 8, &seen);
	uint64_t began;

	pair.a->execs[0].frozen = true;
	sim_run_for(pair.world, 5000);
	op.timeout_ms = 6000; /* more than one turn of the timer wheel */
	op.flags = ULNET_PUT_ACK;
	e.timeout_ms = 300;
	CHECK_EQ(ulnet_put(pair.a->cores[0], &op, NULL), 0);
	CHECK_EQ(ulnet_expose(pair.a->cores[0], &e, NULL), 0);
	pair.a->execs[0].frozen = false;
	began = pair.world->now;
	CHECK(SIM_RUN_UNTIL(pair.world, seen.count != 0, 400));
	CHECK(pair.world->now - began >= 300 * UL_MS);
	CHECK(SIM_RUN_UNTIL(pair.world, op_seen.count != 0, 6000));
	CHECK(pair.world->now - began >= 6000 * UL_MS);
	CHECK_EQ(seen.events[0].status, -ETIMEDOUT);
	CHECK_EQ(op_seen.events[0].status, -ETIMEDOUT);
	sim_world_destroy(pair.world);
}

static void
a_late_cancel_spares_the_next_user_of_the_descriptor(void)
{
	struct pair pair = pair_create(2, NULL);
	struct ulnet_core *core = pair.a->cores[0];
	struct seen seen = {0};
	struct ulnet_op op = op_to(pair.b, 1, back, 8, &seen);
	ulnet_handle_t first, second;

	op.flags = ULNET_PUT_ACK;
	CHECK_EQ(ulnet_put(core, &op, &first), 0);
	CHECK_EQ(ulnet_cancel(pair.a->cores[1], first), -ENOENT);
	CHECK_EQ(ulnet_cancel(core, first), 0);
	CHECK_EQ(ulnet_cancel(core, first), 0);
	CHECK_EQ(seen.count, 0);
	sim_run_idle(pair.world);
	CHECK_EQ(seen.count, 1);
	CHECK_EQ(seen.events[0].status, -ECANCELED);
	CHECK_EQ(ulnet_put(core, &op, &second), 0);
	CHECK(first != second && (uint32_t)(first ^ second) % (1U << 20) == 0);
	CHECK_EQ(ulnet_cancel(core, first), -ENOENT);
	CHECK_EQ(ulnet_cancel(core, 0), -ENOENT);
	CHECK_EQ(ulnet_cancel(core, UINT64_MAX), -ENOENT);
	sim_run_for(pair.world, 2000);
	CHECK_EQ(seen.events[1].status, -ETIMEDOUT);
	sim_world_destroy(pair.world);
}

static void
a_ping_lists_the_nid_that_was_asked_first(void)
{
	const char *const none[] = {NULL};
	struct sim_node_config config = {.second_settings = none};
	struct sim_world *world = sim_world_create(1);
	struct sim_node *a = sim_node_add(world, &config), *b = sim_node_add(world, &config);
	struct seen seen = {0};
	struct ulnet_op op = op_to(b, 0, NULL, 0, &seen);

	sim_hca_set_link(b->hcas[0], false);
	sim_run_for(world, 1000);
	op.peer = ul_nid_unpack(b->hcas[1]->nid);
	CHECK_EQ(ulnet_ping(a->cores[0], &op, NULL), 0);
	CHECK(SIM_RUN_UNTIL(world, seen.count != 0, 2000));
	CHECK_EQ(seen.events[0].type, ULNET_EVENT_PING_DONE);
	CHECK_EQ(seen.events[0].status, 0);
	CHECK(seen.ping.features == 0x06 && seen.ping.pid == ULNET_PID && seen.ping.count == 2);
	CHECK(ulnet_nid_equal(&seen.nids[0].nid, &op.peer) && seen.nids[0].up);
	CHECK(ulnet_nid_equal(&seen.nids[1].nid, &b->nid) && !seen.nids[1].up);
	sim_world_destroy(world);
}

static void
a_wrong_operation_is_refused_and_gets_no_event(void)
{
	struct pair pair = pair_create(1, NULL);
	static struct iovec many[ULNET_MAX_PIECES + 1];
	struct seen seen = {0};
	const struct ulnet_op good = op_to(pair.b, 1, source, 8, &seen);
	struct ulnet_op op;

#define REFUSED(change, rc)                                                                        \
	(op = good, (change), CHECK_EQ(ulnet_put(pair.a->cores[0], &op, NULL), rc))
	REFUSED(op.size = 8, -EINVAL);
	REFUSED(op.flags = ULNET_GET_FILLS, -EINVAL);
	REFUSED(op.portal = ULNET_PORTALS, -EINVAL);
	REFUSED(op.fn = NULL, -EINVAL);
	REFUSED(op.reserved = 1, -EINVAL);
	REFUSED(op.buf.addr = NULL, -EINVAL);
	REFUSED(op.buf.length = ULNET_MAX_PAYLOAD + 1, -EMSGSIZE);
	REFUSED((op.buf = (struct ulnet_buf){.iov = many, .iov_count = UL_COUNT(many)}), -EMSGSIZE);
	REFUSED((op.buf = (struct ulnet_buf){.iov = many, .iov_count = 2, .length = 1}), -EINVAL);
	REFUSED(op.peer = (struct ulnet_nid){0}, -EINVAL);
	REFUSED(op.peer.addr[3] = 1, -EINVAL);
	REFUSED(op.peer.number = 4, -EHOSTUNREACH);
	REFUSED(op.source = pair.b->nid, -EADDRNOTAVAIL);
	CHECK_EQ(ulnet_put(NULL, &good, NULL), -EINVAL);
	CHECK_EQ(ulnet_get(pair.a->cores[0], NULL, NULL), -EINVAL);
	CHECK_EQ(ulnet_ping(NULL, &good, NULL), -EINVAL);
	CHECK_EQ(ulnet_poll(NULL), -EINVAL);
	sim_core_stop(pair.a, 0);
	REFUSED(op.flags = 0, -ESHUTDOWN);
#undef REFUSED
	sim_world_destroy(pair.world);
	CHECK_EQ(seen.count, 0);
}

static void
a_wrong_exposure_is_refused_and_gets_no_event(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};
	const struct ulnet_exposure good = exposure_of(ULNET_EXPOSE_PUT, 1, sink, 8, &seen);
	struct ulnet_exposure e;

#define REFUSED(change)                                                                            \
	(e = good, (change), CHECK_EQ(ulnet_expose(pair.a->cores[0], &e, NULL), -EINVAL))
	REFUSED(e.size = 0);
	REFUSED(e.flags = ULNET_EXPOSE_TRUNCATE);
	REFUSED(e.flags |= 1U << 20);
	REFUSED(e.flags |= ULNET_EXPOSE_LEND);
	REFUSED(e.portal = 0);
	REFUSED(e.portal = ULNET_PORTALS);
	REFUSED(e.max_size = 9);
	REFUSED(e.fn = NULL);
	REFUSED(e.peer.flags = 1);
#undef REFUSED
	CHECK_EQ(ulnet_portal_set_lazy(pair.a->engine, ULNET_PORTALS, true), -EINVAL);
	sim_world_destroy(pair.world);
	CHECK_EQ(seen.count, 0);
}

static void
a_structure_from_a_newer_header_works_while_it_adds_nothing(void)
{
	struct pair pair = pair_create(1, NULL);
	struct seen seen = {0};
	struct {
		struct ulnet_op op;
		uint64_t later;
	} newer = {op_to(pair.b, 1, source, 8, &seen), 1};

	newer.op.size = sizeof(newer);
	newer.op.source = pair.a->nid;
	CHECK_EQ(ulnet_put(pair.a->cores[0], &newer.op, NULL), -E2BIG);
	newer.later = 0;
	CHECK_EQ(ulnet_put(pair.a->cores[0], &newer.op, NULL), 0);
	CHECK(SIM_RUN_UNTIL(pair.world, seen.count == 1, 1000));
	CHECK_EQ(seen.events[0].status, 0);
	sim_world_destroy(pair.world);
}

static void
poll_again(const struct ulnet_event *event, void *arg)
{
	int *results = arg;

	results[0] = ulnet_poll(event->core);
	results[1] = ulnet_core_drain(event->core);
	results[2] = ulnet_core_detach(event->core);
}

static void
a_callback_cannot_wait_for_its_own_core(void)
{
	struct pair pair = pair_create(1, NULL);
	struct ulnet_op op = op_to(pair.b, 1, source, 8, NULL);
	int results[3] = {0};

	op.fn = poll_again;
	op.arg = results;
	CHECK_EQ(ulnet_put(pair.a->cores[0], &op, NULL), 0);
	CHECK(SIM_RUN_UNTIL(pair.world, results[0] != 0, 1000));
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQ(results[i], -EDEADLK);
	sim_world_destroy(pair.world);
}

static const struct test_case cases[] = {
	TEST_CASE(lists_with_offsets_reach_a_buffer_on_any_core),
	TEST_CASE(loopback_and_the_own_nid_need_no_device),
	TEST_CASE(deadlines_count_from_the_next_poll_and_are_never_early),
	TEST_CASE(a_late_cancel_spares_the_next_user_of_the_descriptor),
	TEST_CASE(a_ping_lists_the_nid_that_was_asked_first),
	TEST_CASE(a_wrong_operation_is_refused_and_gets_no_event),
	TEST_CASE(a_wrong_exposure_is_refused_and_gets_no_event),
	TEST_CASE(a_structure_from_a_newer_header_works_while_it_adds_nothing),
	TEST_CASE(a_callback_cannot_wait_for_its_own_core),
};
TEST_MAIN(cases)
