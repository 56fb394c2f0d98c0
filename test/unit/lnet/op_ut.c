/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations: scatter lists, deadlines, cancelling, ping, 0@lo, and misuse. */
#include "link/nid.h"
#include "lnet/outcome.h"
#include "pair.h"

static uint8_t source[70000], sink[70000], back[70000];

/* An 8-byte operation to b, for the cases that call the library themselves. */
static struct ulnet_op
small_op(ulnet_event_fn *fn, void *arg)
{
	return (struct ulnet_op){
		.size = sizeof(struct ulnet_op),
		.peer = b->nid,
		.portal = PORTAL,
		.buf = flat(source, 8),
		.fn = fn,
		.arg = arg,
	};
}

static void
round_trip(struct ulnet_nid peer, uint32_t length)
{
	struct iovec pieces[] = {{source + 100, 7}, {source, 0}, {source + 200, 69000}};
	struct ulnet_buf buf = {.iov = pieces, .iov_count = 3, .offset = 5, .length = length};

	fill(source, sizeof(source), length);
	memset(sink, 0, sizeof(sink));
	CHECK_EQ(RUN_PUT(b, .peer = peer, .offset = 11, .buf = buf).length, length);
	CHECK(memcmp(sink + 11, source + 105, 2) == 0);
	CHECK(memcmp(sink + 13, source + 200, length - 2) == 0);
	CHECK(sink[10] == 0 && sink[11 + length] == 0);
	buf = (struct ulnet_buf){.addr = back, .offset = 3, .length = length};
	CHECK_EQ(RUN_GET(b, .peer = peer, .offset = 11, .buf = buf).length, length);
	CHECK(memcmp(back + 3, sink + 11, length) == 0);
}

TEST(lists_with_offsets_reach_a_buffer_on_any_core)
{
	for (unsigned core = 0; core < 3; core++) {
		struct op *seen;

		BEGIN_PAIR(.cores = 3);
		seen = EXPOSE(b, .core = core, .flags = OPEN, .buf = flat(sink, sizeof(sink)));
		round_trip(b->nid, 50);
		round_trip(b->nid, 65536);
		CHECK_EQ(seen->count, 4);
		for (unsigned i = 0; i < 4; i++)
			CHECK(seen->events[i].core == b->cores[core]);
		CHECK_COUNTER(b, "forwarded", core == 0 ? 0 : 4);
		rig_end();
	}
}

TEST(loopback_and_the_own_nid_need_no_device)
{
	for (unsigned core = 0; core < 2; core++) {
		struct op *seen;

		BEGIN_PAIR(.cores = 2);
		seen = EXPOSE(a, .core = core, .flags = OPEN, .buf = flat(sink, sizeof(sink)));
		round_trip(ul_nid_unpack(UL_NID_LO), 50);
		round_trip(a->nid, 65536);
		CHECK_EQ(ul_nid_pack(&seen->events[0].peer), UL_NID_LO);
		CHECK(ulnet_nid_equal(&seen->events[2].peer, &a->nid));
		CHECK_EQ(RUN_GET(a, .match_bits = 2, .length = 8).status, -ENODATA);
		CHECK_EQ(RUN_PUT(a, .match_bits = 2, .length = 8).status, -ETIMEDOUT);
		CHECK_EQ(a->hca->stats.dials, 0);
		rig_end();
	}
}

TEST(deadlines_count_from_the_next_poll_and_are_never_early)
{
	struct op *put, *exposed;

	BEGIN_PAIR(.cores = 1);
	a->execs[0].frozen = true;
	sim_run_for(world, 5000);
	/* Six seconds are more than one turn of the timer wheel. */
	put = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .timeout_ms = 6000);
	exposed = EXPOSE(a, .length = 8, .flags = OPEN, .timeout_ms = 300);
	a->execs[0].frozen = false;
	AWAIT(exposed->ended, 400);
	CHECK(exposed->took_ms >= 300);
	AWAIT(put->ended, 6000);
	CHECK(put->took_ms >= 6000);
	CHECK_EQ(exposed->status, -ETIMEDOUT);
	CHECK_EQ(put->status, -ETIMEDOUT);
	rig_end();
}

TEST(a_late_cancel_spares_the_next_user_of_the_descriptor)
{
	struct op *first, *second;

	BEGIN_PAIR(.cores = 2);
	first = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .timeout_ms = 1000);
	CHECK_EQ(ulnet_cancel(a->cores[1], first->handle), -ENOENT);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), 0);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), 0);
	CHECK_EQ(first->count, 0);
	sim_run_idle(world);
	CHECK_EQ(first->count, 1);
	CHECK_EQ(first->status, -ECANCELED);
	second = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .timeout_ms = 1000);
	CHECK(first->handle != second->handle &&
	      (first->handle ^ second->handle) % (1U << 20) == 0);
	CHECK_EQ(ulnet_cancel(a->cores[0], first->handle), -ENOENT);
	CHECK_EQ(ulnet_cancel(a->cores[0], 0), -ENOENT);
	CHECK_EQ(ulnet_cancel(a->cores[0], UINT64_MAX), -ENOENT);
	CHECK_EQ(outcome(second), -ETIMEDOUT);
	rig_end();
}

TEST(without_discovery_a_ping_lists_the_nid_that_was_asked_first)
{
	struct ulnet_nid asked;
	struct op *op;

	BEGIN_PAIR(.second_settings = (const char *const[]){NULL});
	CHECK_EQ(ulnet_setting_set(b->engine, "discovery", 0), 0);
	sim_hca_set_link(b->hcas[0], false);
	sim_run_for(world, 1000);
	asked = ul_nid_unpack(b->hcas[1]->nid);
	op = PING_WITH(a, b, .peer = asked, .timeout_ms = 1000);
	CHECK_EQ(outcome(op), 0);
	CHECK_EQ(op->final.type, ULNET_EVENT_PING_DONE);
	CHECK(op->ping.features == 0x06 && op->ping.pid == ULNET_PID && op->ping.count == 2);
	CHECK(ulnet_nid_equal(&op->ping_entries[0].nid, &asked) && op->ping_entries[0].up);
	CHECK(ulnet_nid_equal(&op->ping_entries[1].nid, &b->nid) && !op->ping_entries[1].up);
	rig_end();
}

/* @op, a's latest operation to fail, ends like this. */
static void
check_failure(const struct op *op, int status, enum ul_left left, enum ul_culprit culprit)
{
	CHECK_EQ(outcome(op), status);
	CHECK_EQ(ul_lnet_outcome(op->core).left, left);
	CHECK_EQ(ul_lnet_outcome(op->core).culprit, culprit);
}

TEST(a_failure_says_whether_the_request_left_and_whose_fault_it_was)
{
	for (unsigned tcp = 0; tcp < 2; tcp++) {
		struct op *op;

		BEGIN_PAIR(.tcp = tcp, .settings = LIST("lazy_timeout=1"));
		op = GET(a, b, .length = 8);
		cancel(op);
		check_failure(op, -ECANCELED, UL_LEFT_NO, UL_CULPRIT_LOCAL);
		check_failure(GET(a, b, .length = 8), -ENODATA, UL_LEFT_YES, UL_CULPRIT_REMOTE);
		op = PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK, .timeout_ms = 100);
		check_failure(op, -ETIMEDOUT, UL_LEFT_YES, UL_CULPRIT_NETWORK);
		/* The target has the header of a long PUT while that waits on a lazy portal. */
		CHECK_EQ(ulnet_portal_set_lazy(b->engine, PORTAL, true), 0);
		sim_run_for(world, 50);
		op = PUT(a, b, .length = 65536);
		sim_run_for(world, 50);
		cancel(op);
		check_failure(op, -ECANCELED, UL_LEFT_PERHAPS, UL_CULPRIT_LOCAL);
		check_failure(PUT(a, b, .length = 65536), -ENOBUFS, UL_LEFT_YES, UL_CULPRIT_REMOTE);
		sim_node_stop(b);
		sim_run_for(world, 100);
		check_failure(PUT(a, b, .length = 8), -ECONNREFUSED, UL_LEFT_NO, UL_CULPRIT_REMOTE);
		rig_end();
	}
}

TEST(a_wrong_operation_is_refused_and_gets_no_event)
{
	static struct iovec many[ULNET_MAX_PIECES + 1];
	struct op seen = {0};
	struct ulnet_op good, op;

	BEGIN_PAIR(.cores = 1);
	good = small_op(op_record, &seen);
#define REFUSED(change, rc) (op = good, (change), CHECK_EQ(ulnet_put(a->cores[0], &op, NULL), rc))
	REFUSED(op.size = 8, -EINVAL);
	REFUSED(op.flags = ULNET_GET_FILLS, -EINVAL);
	REFUSED(op.portal = ULNET_PORTALS, -EINVAL);
	REFUSED(op.fn = NULL, -EINVAL);
	REFUSED(op.peer_core = 129, -EINVAL);
	REFUSED(op.buf.addr = NULL, -EINVAL);
	REFUSED(op.buf.length = ULNET_MAX_PAYLOAD + 1, -EMSGSIZE);
	REFUSED((op.buf = (struct ulnet_buf){.iov = many, .iov_count = UL_COUNT(many)}), -EMSGSIZE);
	REFUSED((op.buf = (struct ulnet_buf){.iov = many, .iov_count = 2, .length = 1}), -EINVAL);
	REFUSED(op.peer = (struct ulnet_nid){0}, -EINVAL);
	REFUSED(op.peer.addr[3] = 1, -EINVAL);
	REFUSED(op.peer.number = 4, -EHOSTUNREACH);
	REFUSED(op.source = b->nid, -EADDRNOTAVAIL);
	CHECK_EQ(ulnet_put(NULL, &good, NULL), -EINVAL);
	CHECK_EQ(ulnet_get(a->cores[0], NULL, NULL), -EINVAL);
	CHECK_EQ(ulnet_ping(NULL, &good, NULL), -EINVAL);
	CHECK_EQ(ulnet_poll(NULL), -EINVAL);
	sim_core_stop(a, 0);
	REFUSED(op.flags = 0, -ESHUTDOWN);
#undef REFUSED
	rig_end();
	CHECK_EQ(seen.count, 0);
}

TEST(a_wrong_exposure_is_refused_and_gets_no_event)
{
	struct op seen = {0};
	const struct ulnet_exposure good = {
		.size = sizeof(good),
		.flags = ULNET_EXPOSE_PUT,
		.portal = PORTAL,
		.buf = flat(sink, 8),
		.fn = op_record,
		.arg = &seen,
	};
	struct ulnet_exposure e;

	BEGIN_PAIR(.cores = 1);
#define REFUSED(change) (e = good, (change), CHECK_EQ(ulnet_expose(a->cores[0], &e, NULL), -EINVAL))
	REFUSED(e.size = 0);
	REFUSED(e.flags = ULNET_EXPOSE_TRUNCATE);
	REFUSED(e.flags |= 1U << 20);
	REFUSED(e.flags |= ULNET_EXPOSE_LEND);
	REFUSED(e.portal = 0);
	REFUSED(e.portal = ULNET_PORTALS);
	REFUSED(e.max_size = 9);
	REFUSED(e.fn = NULL);
	REFUSED(e.peer.process = ULNET_MAX_PROCESS + 1);
#undef REFUSED
	CHECK_EQ(ulnet_portal_set_lazy(a->engine, ULNET_PORTALS, true), -EINVAL);
	rig_end();
	CHECK_EQ(seen.count, 0);
}

TEST(a_structure_from_a_newer_header_works_while_it_adds_nothing)
{
	struct op seen = {0};
	struct {
		struct ulnet_op op;
		uint64_t later;
	} newer = {.later = 1};

	BEGIN_PAIR(.cores = 1);
	newer.op = small_op(op_record, &seen);
	newer.op.size = sizeof(newer);
	newer.op.source = a->nid;
	CHECK_EQ(ulnet_put(a->cores[0], &newer.op, NULL), -E2BIG);
	newer.later = 0;
	CHECK_EQ(ulnet_put(a->cores[0], &newer.op, NULL), 0);
	AWAIT(seen.count == 1, 1000);
	CHECK_EQ(seen.events[0].status, 0);
	rig_end();
}

static void
poll_again(const struct ulnet_event *event, void *arg)
{
	int *results = arg;

	results[0] = ulnet_poll(event->core);
	results[1] = ulnet_core_drain(event->core);
	results[2] = ulnet_core_detach(event->core);
}

TEST(a_callback_cannot_wait_for_its_own_core)
{
	struct ulnet_op op;
	int results[3] = {0};

	BEGIN_PAIR(.cores = 1);
	op = small_op(poll_again, results);
	CHECK_EQ(ulnet_put(a->cores[0], &op, NULL), 0);
	AWAIT(results[0] != 0, 1000);
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQ(results[i], -EDEADLK);
	rig_end();
}
