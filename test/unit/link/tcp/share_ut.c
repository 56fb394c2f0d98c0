/* SPDX-License-Identifier: BSD-3-Clause */
/* What peers and messages share: a poll, a socket, and file descriptors. */
#include <netinet/tcp.h>

#include "raw.h"

static size_t bytes_moved;
static int descriptors_left;

static ssize_t
counted(ssize_t bytes)
{
	bytes_moved += bytes > 0 ? (size_t)bytes : 0;
	return bytes;
}

static ssize_t
counted_send(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	return counted(ul_native_sockets.send(ctx, fd, iov, count));
}

static ssize_t
counted_recv(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	return counted(ul_native_sockets.recv(ctx, fd, iov, count));
}

/* Every client always has more for the server, or wants more of it, than a poll may move. */
TEST(a_poll_moves_few_bytes_and_every_socket_gets_its_share)
{
	static struct ul_sockets sockets;

	sockets = ul_native_sockets;
	sockets.send = counted_send;
	sockets.recv = counted_recv;
	for (unsigned get = 0; get < 2; get++) {
		struct node *server = TCP_NODE(.sockets = &sockets), *clients[12];
		struct ulnet_buf buf = flat(rig_memory(MIB, 1), MIB);
		struct op *seen = EXPOSE(server, .flags = OPEN, .buf = buf),
			  *ops[UL_COUNT(clients)];
		size_t most = 0;

		for (unsigned i = 0; i < UL_COUNT(clients); i++) {
			clients[i] = TCP_NODE(.dial_only = true);
			CHECK_EQ(outcome(PING(clients[i], server)), 0);
		}
		for (unsigned i = 0; i < UL_COUNT(clients); i++) {
			ops[i] = op_new();
			for (unsigned n = 0; n < 16; n++)
				op_start(get ? ulnet_get : ulnet_put, clients[i]->cores,
					 server->nid,
					 (struct op_args){.flags = get ? 0 : ULNET_PUT_ACK,
							  .buf = buf,
							  .into = ops[i]});
		}
		while (seen->requests < 10 * UL_COUNT(clients)) {
			bytes_moved = 0;
			rig_step(false);
			most = UL_MAX(most, bytes_moved);
		}
		CHECK(most >= UL_TCP_SHARE && most <= 2 * MIB + MIB / 8);
		for (unsigned i = 0; i < UL_COUNT(clients); i++)
			CHECK(ops[i]->finals >= 5 && ops[i]->failures == 0);
		rig_reset();
	}
}

TEST(a_short_message_passes_queued_bulk_on_its_socket)
{
	for (unsigned i = 0; i < 3; i++) {
		struct node *server = TCP_NODE(.settings = LIST(SMALL_SOCKETS));
		struct node *client = TCP_NODE(.settings = LIST(SMALL_SOCKETS));
		struct op *seen =
			EXPOSE(server, .flags = OPEN, .buf = flat(rig_memory(MIB, 0), MIB));
		struct op_args bulk = {.buf = flat(rig_memory(MIB, 0), MIB), .into = op_new()};

		CHECK_EQ(ulnet_portal_set_lazy(server->engine, PORTAL, i == 2), 0);
		connect_nodes(client, server);
		for (unsigned n = 0; n < 20; n++)
			op_start(i == 0 ? ulnet_get : ulnet_put, client->cores, server->nid, bulk);
		WAIT_FOR(bulk.into->finals != 0);
		CHECK_EQ(outcome(PUT(client, server, .flags = ULNET_PUT_ACK)), 0);
		CHECK(bulk.into->finals <= 5);
		WAIT_FOR(bulk.into->finals == 20 && seen->requests == 21);
		CHECK_EQ(bulk.into->failures, 0);
		rig_reset();
	}
}

/* Such a PUT is never answered, so only the return of its place keeps the window open. */
TEST(requests_that_match_nothing_do_not_use_up_the_window)
{
	struct node *server = TCP_NODE(.cores = 1), *client = TCP_NODE(.cores = 1);
	struct op *ops = op_new();

	for (unsigned i = 0; i < 3 * UL_TCP_WINDOW; i++)
		PUT(client, server, .flags = ULNET_PUT_ACK, .into = ops);
	CHECK_EQ(outcome(PING(client, server)), 0);
	CHECK(counter(server, "drop_count") == 3 * (uint64_t)UL_TCP_WINDOW && ops->finals == 0);
}

static int
rationed_connect(void *ctx, struct ul_endpoint from, struct ul_endpoint to,
		 const struct ul_tunables *tunables)
{
	if (descriptors_left == 0)
		return -EMFILE;
	descriptors_left--;
	return ul_native_sockets.connect(ctx, from, to, tunables);
}

static void
rationed_close(void *ctx, int fd)
{
	descriptors_left++;
	ul_native_sockets.close(ctx, fd);
}

TEST(silent_peers_leave_a_descriptor_for_a_live_one)
{
	static struct ul_sockets sockets;
	struct node *node, *live = TCP_NODE(.cores = 1);
	struct op *silent = op_new();

	sockets = ul_native_sockets;
	sockets.connect = rationed_connect;
	sockets.close = rationed_close;
	node = TCP_NODE(.sockets = &sockets);
	descriptors_left = 20;
	for (int i = 1; i <= 20; i++)
		PING_WITH(node, AT(raw_beside(node, i).nid), .into = silent);
	rig_run_for(300);
	CHECK_EQ(descriptors_left, 0);
	CHECK_EQ(outcome(PING(node, live)), 0);
	CHECK(silent->finals == 1 && silent->status == -EMFILE);
}

static int
refused_connect(void *ctx, struct ul_endpoint from, struct ul_endpoint to,
		const struct ul_tunables *tunables)
{
	return to.address >> 16 == 0x7f00 ? -ENETUNREACH
					  : ul_native_sockets.connect(ctx, from, to, tunables);
}

TEST(a_dial_does_not_wait_for_thousands_that_came_before_it)
{
	static struct ul_sockets sockets;
	struct node *node, *live = TCP_NODE(.cores = 1);
	struct op *others = op_new();

	sockets = ul_native_sockets;
	sockets.connect = refused_connect;
	node = TCP_NODE(.sockets = &sockets);
	for (uint32_t i = 1; i <= 2000; i++)
		PUT(node, AT(TCP_NID(0x7f000000 + i)), .into = others);
	CHECK_EQ(outcome(PING(node, live)), 0);
	CHECK(counter(node, "dials") < 1000);
	WAIT_FOR(others->finals == 2000);
}

TEST(both_ends_retransmit_at_least_once_a_second)
{
	struct node *nodes[] = {TCP_NODE(.cores = 1), TCP_NODE(.cores = 1)};

	connect_nodes(nodes[0], nodes[1]);
	for (unsigned i = 0; i < UL_COUNT(nodes); i++) {
		uint32_t ms = 0;

		if (getsockopt(first_socket(nodes[i])->fd, IPPROTO_TCP, TCP_RTO_MAX_MS, &ms,
			       &(socklen_t){sizeof(ms)}) != 0) {
			test_skip("it needs Linux 6.15");
			return;
		}
		CHECK_EQ(ms, 1000);
	}
}
