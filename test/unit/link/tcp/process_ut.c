/* SPDX-License-Identifier: BSD-3-Clause */
/* Nets that only dial: process NIDs toward ulnet nodes, and the host's NID toward kernels. */
#include <stdio.h>
#include <unistd.h>

#include "raw.h"
#include "util/bytes.h"

static struct node *
process_at(uint64_t host, const char *const *settings)
{
	static uint64_t incarnation;

	return NODE(.nid = ul_nid_unpack(host), .dial_only = true, .settings = settings,
		    .incarnation = ++incarnation);
}

TEST(processes_share_the_servers_address_and_are_told_apart)
{
	struct node *server = TCP_NODE(.cores = 1), *clients[8];
	struct op *seen = EXPOSE(server, .flags = OPEN);

	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		clients[i] = process_at(nid_of(server), NULL);
		CHECK_EQ(outcome(PUT(clients[i], server, .flags = ULNET_PUT_ACK)), 0);
		CHECK(seen->latest.peer.process != 0);
		CHECK_EQ(ul_nid_pack(&seen->latest.peer), nid_of(clients[i]));
	}
	for (unsigned i = 0; i < UL_COUNT(clients); i++) {
		struct op *sink = EXPOSE(clients[i], ONCE);

		CHECK_EQ(outcome(PUT(server, clients[i], .flags = ULNET_PUT_ACK)), 0);
		CHECK_EQ(sink->requests, 1);
	}
	CHECK(counter(server, "dials") == 0 && counter(server, "peer_restarts") == 0);
}

TEST(every_core_reaches_a_process_while_it_is_connected)
{
	struct node *server = TCP_NODE(.cores = 3), *client = TCP_NODE(.dial_only = true);

	CHECK_EQ(outcome(PING(server, client)), -EHOSTDOWN);
	connect_nodes(client, server);
	for (unsigned core = 0; core < 3; core++)
		CHECK_EQ(outcome(PING_WITH(server, client, .core = core)), 0);
	node_detach(client, 1);
	WAIT_FOR(counter(server, "conn_bytes") == 0);
	CHECK_EQ(outcome(PING_WITH(server, client, .core = 2)), -EHOSTDOWN);
	CHECK_COUNTER(server, "dials", 0);
}

TEST(the_allow_list_admits_a_process_by_its_host)
{
	struct node *server = TCP_NODE(.cores = 1);
	uint64_t nid = nid_of(server);

	node_stop(server);
	CHECK(server == NODE(.nid = server->nid, .allow = LIST(UL_NID_TEXT(nid + 1))));
	CHECK_EQ(outcome(PING(process_at(nid + 1, NULL), server)), 0);
	CHECK_EQ(outcome(PING(process_at(nid + 2, NULL), server)), -ECONNREFUSED);
}

TEST(require_privileged_client_decides_for_a_process)
{
	struct node *lenient = TCP_NODE(.settings = LIST("require_privileged_port=1",
							 "require_privileged_client=0"));
	struct node *strict = TCP_NODE(.settings = LIST("require_privileged_port=1"));
	struct node *client = TCP_NODE(.dial_only = true);

	CHECK_EQ(outcome(PING(client, lenient)), 0);
	CHECK_EQ(outcome(PING(client, strict)), -ECONNREFUSED);
	CHECK_EQ(outcome(PING(TCP_NODE(.cores = 1), lenient)), -ECONNREFUSED);
}

/* Else a caller could have the host's NID under the rules for a process, or the reverse. */
TEST(a_hello_must_have_the_kind_of_nid_that_its_request_announced)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1), process = raw;
	int fd = raw_connect(&raw);
	uint8_t wire[72];

	raw_send_process_hello(&raw, fd, 0);
	CHECK_EQ(raw_drain(fd), 0);
	process.nid = ul_nid_with_process(raw.nid, 7);
	process.incarnation = ul_tcp_mark(1);
	raw_handshake(&process, UL_TCP_CONTROL, wire);
	fd = raw_connect(&raw);
	raw_send(fd, wire, sizeof(wire));
	CHECK_EQ(raw_drain(fd), 0);
	CHECK_COUNTER(node, "protocol_errors", 2);
}

/* A kernel reads the magic and the version, answers with its own, and closes on the unread rest. */
static void
refuse_as_a_kernel(const struct raw *raw)
{
	int fd = raw_accept(raw);
	uint8_t wire[UL_TCP_REQUEST_SIZE];

	raw_read(fd, wire, UL_TCP_PREAMBLE_SIZE);
	CHECK(ul_get32(wire) == 0xacce7100 && ul_get32(wire + 4) > 2);
	ul_put32(wire + 4, 1);
	ul_put64(wire + 8, 0);
	raw_send(fd, wire, sizeof(wire));
	raw_close(fd);
}

TEST(toward_a_kernel_a_process_takes_the_hosts_nid_and_port)
{
	struct node *client = TCP_NODE(.dial_only = true), host = *client;
	struct op *ping;
	struct raw kernel;
	int fds[UL_TCP_TYPES];

	host.nid.process = 0;
	kernel = raw_beside(&host, 1);
	ping = PING(client, AT(kernel.nid));
	refuse_as_a_kernel(&kernel);
	raw_grant_all(&kernel, fds);
	CHECK_EQ(raw_read_head(&kernel, fds[UL_TCP_CONTROL]).type, UL_HDR_GET);
	raw_ping(&kernel, raw_dial(&kernel, UL_TCP_BULK_OUT));
	CHECK(ping->finals == 0 && counter(client, "dial_failures") == 0);
}

TEST(a_second_process_is_told_who_has_the_nid_that_a_kernel_needs)
{
	struct node *kernel = TCP_NODE(.settings = LIST("extensions=0"));
	struct node *server = TCP_NODE(.cores = 1), *first = TCP_NODE(.dial_only = true);
	struct node *second = process_at(ul_nid_host(nid_of(first)), NULL);
	struct op *seen = EXPOSE(kernel, .flags = OPEN);
	char owner[32];

	CHECK_EQ(outcome(PUT(first, kernel, .flags = ULNET_PUT_ACK)), 0);
	CHECK_EQ(ul_nid_pack(&seen->latest.peer), ul_nid_host(nid_of(first)));
	log_capture(ULNET_LOG_WARNING);
	CHECK_EQ(outcome(PING(second, kernel)), -ECONNREFUSED);
	snprintf(owner, sizeof(owner), "is owned by process %d", getpid());
	CHECK(times_logged(owner) == 1 && times_logged("a kernel peer") == 1);
	CHECK_EQ(outcome(PING(first, server)) | outcome(PING(second, server)), 0);
	CHECK_EQ(outcome(PING(first, kernel)), 0);
	CHECK_COUNTER(kernel, "peer_restarts", 0);
}

/* As when two containers have one address, and each has picked the same number. */
TEST(a_process_is_not_displaced_by_another_with_its_number)
{
	struct node *server = TCP_NODE(.cores = 1);
	struct raw first = raw_beside(server, 1), second = first;
	int fds[3] = {raw_connect(&first), raw_connect(&first), raw_connect(&first)};

	raw_send_process_hello(&first, fds[0], 7);
	first.nid = ul_nid_with_process(first.nid, 7);
	CHECK_EQ(raw_read_hello(&first, fds[0]), UL_TCP_CONTROL);
	second.incarnation += UINT64_C(1) << 40;
	raw_send_process_hello(&second, fds[1], 7);
	CHECK_EQ(raw_read_hello(&first, fds[1]), UL_TCP_REFUSAL);
	CHECK(counter(server, "peer_restarts") == 0 && counter(server, "conns") == 1);
	raw_reset(fds[0]);
	WAIT_FOR(counter(server, "conns") == 0);
	raw_send_process_hello(&second, fds[2], 7);
	CHECK_EQ(raw_read_hello(&first, fds[2]), UL_TCP_CONTROL);
}

TEST(one_hosts_processes_leave_sockets_for_other_hosts)
{
	struct node *server = TCP_NODE(.settings = LIST("max_conns=18"));
	struct raw crowded = raw_beside(server, 1);
	int fds[18];

	for (unsigned i = 0; i < UL_COUNT(fds); i++) {
		struct raw process = crowded;

		fds[i] = raw_connect(&crowded);
		raw_send_process_hello(&crowded, fds[i], i + 1);
		process.nid = ul_nid_with_process(crowded.nid, i + 1);
		CHECK_EQ(raw_read_hello(&process, fds[i]),
			 i < 16 ? UL_TCP_CONTROL : UL_TCP_REFUSAL);
	}
	CHECK_EQ(outcome(PING(process_at(nid_of(server) + 2, NULL), server)), 0);
	raw_reset(fds[0]);
	raw_reset(fds[1]);
	WAIT_FOR(server->net->conn_count == 15);
	CHECK_EQ(outcome(PING(process_at(crowded.nid, NULL), server)), 0);
}
