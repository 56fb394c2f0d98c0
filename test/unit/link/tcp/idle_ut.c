/* SPDX-License-Identifier: BSD-3-Clause */
/* Idle sockets close, and give their memory back, without the application noticing. */
#include <sys/mman.h>
#include <unistd.h>

#include "raw.h"

#define SOON "idle_timeout=1"

TEST(an_idle_socket_closes_and_is_dialled_again)
{
	struct node *client = TCP_NODE(.settings = LIST(SOON, "keepalive=0.2"));
	struct node *server = TCP_NODE(.cores = 1);

	connect_nodes(client, server);
	for (unsigned i = 0; i < 5; i++) {
		rig_run_for(800);
		CHECK_EQ(outcome(PING(client, server)), 0);
	}
	CHECK_COUNTER(client, "dials", 1);
	AWAIT(counter(client, "conn_bytes") + counter(server, "conn_bytes") == 0, 1500);
	CHECK(counter(client, "idle_closes") == 1 && counter(server, "idle_closes") == 1);
	CHECK_EQ(counter(client, "conn_failures") + counter(server, "conn_failures"), 0);
	CHECK_EQ(outcome(PING(server, client)), 0);
}

TEST(a_socket_stays_for_a_process_a_kernel_or_an_awaited_answer)
{
	struct node *server = lazy_node(1, LIST(SOON));
	struct node *process = TCP_NODE(.dial_only = true, .settings = LIST(SOON));
	struct node *kernel = TCP_NODE(.settings = LIST(SOON, "extensions=0"));
	struct node *waiting = TCP_NODE(.cores = 1);
	struct op *unanswered = PUT(waiting, server, .portal = 9, .flags = ULNET_PUT_ACK);

	CHECK_EQ(outcome(PING(process, server)) | outcome(PING(kernel, server)), 0);
	WAIT_FOR(counter(server, "conns") == 5);
	rig_run_for(10000);
	CHECK(counter(server, "idle_closes") == 0 && unanswered->finals == 0);
	CHECK_EQ(outcome(PING(server, process)) | outcome(PING(server, waiting)), 0);
	cancel(unanswered);
	AWAIT(counter(server, "idle_closes") == 1, 2000);
}

TEST(a_socket_stays_for_a_caller_that_could_not_be_dialled)
{
	struct node *server = TCP_NODE(.settings = LIST(SOON, "accept_nat=1"));
	struct node *callers[] = {
		nat_node(LIST(SOON)),
		TCP_NODE(.settings = LIST(SOON), .allow = LIST("192.0.2.1@tcp")),
		TCP_NODE(.settings = LIST(SOON, "require_privileged_port=1")),
	};

	for (unsigned i = 0; i < UL_COUNT(callers); i++)
		CHECK_EQ(outcome(PING(callers[i], server)), 0);
	rig_run_for(5000);
	for (unsigned i = 0; i < UL_COUNT(callers); i++)
		CHECK_EQ(outcome(PING(server, callers[i])), 0);
	CHECK_COUNTER(server, "dials", 0);
}

/*
 * Operations of every kind start from either side, @steps after the question has been asked. The
 * other side may have asked too, and the asker may then stand still for longer than any timer of a
 * close.
 */
static void
race_with_a_close(unsigned steps, bool from_asker, bool both_ask, bool pause)
{
	struct node *asker = lazy_node(1, LIST(SOON));
	struct node *other = lazy_node(1, LIST(both_ask ? SOON : NULL));
	struct node *from = from_asker ? asker : other, *to = from_asker ? other : asker;
	uint8_t *data = rig_memory(100000, 1), *area = rig_memory(100000, 0);
	struct op *seen = EXPOSE(to, .flags = OPEN, .buf = flat(area, 100000)), *ops = op_new();

	connect_nodes(asker, other);
	while (!first_socket(asker)->idle.asked && !first_socket(other)->idle.asked) {
		rig_advance(25 * UL_MS);
		nodes_step();
	}
	for (unsigned i = 0; i < steps; i++)
		nodes_step();
	PUT(from, to, .buf = flat(data, 8), .into = ops);
	/* A PUT that has left already lets its side agree to the close. */
	for (unsigned i = 0; i < steps % 2 * 3; i++)
		nodes_step();
	PUT(from, to, .buf = flat(data, 100000), .into = ops);
	PUT(from, to, .flags = ULNET_PUT_ACK, .into = ops);
	GET(from, to, .buf = flat(rig_memory(50000, 0), 50000), .into = ops);
	asker->frozen = pause;
	rig_run_for(pause ? 3000 : 0);
	asker->frozen = false;
	WAIT_TIMED(ops->finals == 4 && (seen->requests == 4 || ops->failures != 0));
	CHECK(ops->failures + seen->failures == 0 && memcmp(area, data, 100000) == 0);
	for (unsigned i = 0; i < 200 && nodes_counter("conn_bytes") != 0; i++) {
		rig_advance(25 * UL_MS);
		nodes_step();
	}
	CHECK_EQ(nodes_counter("conn_bytes"), 0);
	CHECK_EQ(nodes_counter("conn_failures"), 0);
	rig_reset();
}

TEST(no_operation_fails_or_is_lost_in_a_race_with_an_idle_close)
{
	for (unsigned i = 0; i < 4 * 8; i++)
		race_with_a_close(i / 8, i & 1, i & 2, i & 4);
}

static size_t
resident_pages(const struct tcp_conn *conn)
{
	size_t size = sizeof(*conn) + conn->fixed.xfer_count * sizeof(struct tcp_xfer), count = 0;
	size_t pages = size / UL_PAGE;
	unsigned char *map = rig_memory(pages + 1, 0);

	CHECK_EQ(mincore((void *)conn, size, map), 0);
	for (size_t i = 0; i < pages; i++)
		count += map[i] & 1;
	return count;
}

TEST(a_socket_gives_back_the_memory_of_a_burst)
{
	struct node *server = lazy_node(1, NULL), *client = TCP_NODE(.dial_only = true);
	struct ulnet_buf buf = flat(rig_memory(UL_TCP_ROOM, 1), UL_TCP_ROOM);
	struct op *ops = op_new(), *seen;

	if (sysconf(_SC_PAGESIZE) != UL_PAGE) {
		test_skip("it needs pages of 4 KiB");
		return;
	}
	connect_nodes(client, server);
	CHECK(resident_pages(first_socket(server)) <= 3);
	for (unsigned round = 1; round <= 2; round++) {
		for (unsigned i = 0; i < 200; i++)
			PUT(client, server, .flags = ULNET_PUT_ACK, .buf = buf, .into = ops);
		WAIT_FOR(counter(server, "parked") == 200);
		rig_run_for(15000);
		CHECK(resident_pages(first_socket(server)) > 400);
		seen = EXPOSE(server, .flags = OPEN,
			      .buf = flat(rig_memory(UL_TCP_ROOM, 0), UL_TCP_ROOM));
		WAIT_FOR(ops->finals == 200 * round);
		CHECK(ops->failures == 0 &&
		      memcmp(seen->args.buf.addr, buf.addr, UL_TCP_ROOM) == 0);
		cancel(seen);
		rig_run_for(15000);
		CHECK(resident_pages(first_socket(server)) <= 3);
		CHECK(resident_pages(first_socket(client)) <= 3);
	}
}
