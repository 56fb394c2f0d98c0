/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a net, and who gets a connection: admission, refusals, races and restarts. */
#include <stdio.h>
#include <unistd.h>

#include "raw.h"
#include "util/bytes.h"

TEST(a_nid_has_one_owner)
{
	struct node *owner = TCP_NODE(.cores = 1),
		    *other = node_create((struct node_config){.cores = 1});
	struct raw raw = raw_beside(owner, 1);
	struct ulnet_net_info info = {.size = sizeof(info)};
	char text[32];

	CHECK_EQ(ulnet_net_get_info(owner->net, &info), 0);
	CHECK(info.up && strcmp(info.driver, "tcp") == 0 && strcmp(info.device, "lo") == 0);
	CHECK_EQ(info.nid.addr[0] >> 24, 127);
	rig_port++;
	CHECK_EQ(ADD_NET(other, .nid = owner->nid), -EADDRINUSE);
	rig_port--;
	snprintf(text, sizeof(text), "process %d", getpid());
	CHECK(strstr(ulnet_last_error(), text) != NULL);
	CHECK_EQ(ADD_NET(other, .nid = ul_nid_unpack(raw.nid)), -EADDRINUSE);
	CHECK(strstr(ulnet_last_error(), "--port") != NULL);
	CHECK_EQ(ADD_NET(other, .nid = ul_nid_unpack(TCP_NID(0))), -ENODEV);
	node_stop(owner);
	CHECK_EQ(ADD_NET(other, .nid = owner->nid), 0);
}

TEST(the_defaults_are_the_kernels)
{
	struct ul_tunables tunables;

	CHECK_EQ(ul_tunables_parse_for(ULNET_NET_TCP, &tunables, NULL, 1), 0);
	CHECK(tunables.service == 988 && tunables.require_privileged_port == 1);
	CHECK_EQ(ul_tunables_parse_for(ULNET_NET_TCP, &tunables, LIST("service=9988"), 1), 0);
	CHECK_EQ(tunables.require_privileged_port, 0);
	CHECK_EQ(ul_tunables_parse_for(ULNET_NET_TCP, &tunables, LIST("require_privileged_port=0"),
				       1),
		 0);
	CHECK_EQ(tunables.require_privileged_port, 0);
	CHECK_EQ(ul_tunables_parse_for(ULNET_NET_O2IB, &tunables, NULL, 1), 0);
	CHECK(tunables.service == 987 && tunables.require_privileged_port == 0);
}

TEST(an_unprivileged_port_is_refused_if_asked)
{
	struct node *node = TCP_NODE(.settings = LIST("require_privileged_port=1"));
	struct raw raw = raw_beside(node, 1);

	CHECK_EQ(raw_drain(raw_send_hello(&raw, UL_TCP_CONTROL)), 0);
	CHECK_COUNTER(node, "rejects_sent", 1);
	CHECK_EQ(outcome(PING(TCP_NODE(.cores = 1), node)), -ECONNREFUSED);
}

static int
send_hello_as(const struct raw *from, const struct raw *claimed, uint32_t type)
{
	int fd = raw_connect(from);
	uint8_t wire[72];

	raw_handshake(claimed, type, wire);
	raw_send(fd, wire, sizeof(wire));
	return fd;
}

TEST(the_allow_list_goes_by_the_real_address)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw first = raw_beside(node, 1), second = raw_beside(node, 2);
	struct raw stranger = raw_beside(node, 3);

	node_stop(node);
	CHECK(node == NODE(.nid = node->nid,
			   .allow = LIST(UL_NID_TEXT(first.nid), UL_NID_TEXT(second.nid))));
	CHECK_EQ(raw_drain(send_hello_as(&stranger, &stranger, UL_TCP_CONTROL)), 0);
	CHECK_EQ(raw_drain(send_hello_as(&stranger, &first, UL_TCP_CONTROL)), 0);
	CHECK_EQ(raw_drain(send_hello_as(&second, &first, UL_TCP_CONTROL)), 0);
	raw_ping(&first, raw_dial(&first, UL_TCP_CONTROL));
}

TEST(a_nid_must_match_its_source_address)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw real = raw_beside(node, 1), clone = raw_beside(node, 2);

	CHECK_EQ(raw_drain(send_hello_as(&clone, &real, UL_TCP_CONTROL)), 0);
	CHECK_COUNTER(node, "rejects_sent", 1);
	PUT(node, AT(real.nid), .header_data = 7);
	raw_accept_dial(&real, UL_TCP_CONTROL);
}

TEST(with_accept_nat_both_the_address_and_the_nid_must_be_allowed)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw gateway = raw_beside(node, 1), inside = raw_beside(node, 2);
	struct raw stranger = raw_beside(node, 3);

	node_stop(node);
	CHECK(node == NODE(.nid = node->nid, .settings = LIST("accept_nat=1"),
			   .allow = LIST(UL_NID_TEXT(gateway.nid), UL_NID_TEXT(inside.nid))));
	CHECK_EQ(raw_drain(send_hello_as(&stranger, &inside, UL_TCP_CONTROL)), 0);
	CHECK_EQ(raw_drain(send_hello_as(&gateway, &stranger, UL_TCP_CONTROL)), 0);
	CHECK_EQ(raw_read_hello(&inside, send_hello_as(&gateway, &inside, UL_TCP_CONTROL)),
		 UL_TCP_CONTROL);
}

TEST(a_nat_peer_loses_its_nid_to_the_host_with_that_address)
{
	struct node *node = TCP_NODE(.settings = LIST("accept_nat=1"));
	struct raw owner = raw_beside(node, 1), nat_peer = raw_beside(node, 2), restarted = owner;
	int nat_fd = send_hello_as(&nat_peer, &owner, UL_TCP_CONTROL), fd;

	CHECK_EQ(raw_read_hello(&owner, nat_fd), UL_TCP_CONTROL);
	raw_ping(&owner, nat_fd);
	fd = raw_dial(&owner, UL_TCP_CONTROL);
	raw_drain(nat_fd);
	restarted.incarnation++;
	CHECK_EQ(raw_read_hello(&owner, send_hello_as(&nat_peer, &restarted, 3)), UL_TCP_REFUSAL);
	raw_ping(&owner, fd);
}

TEST(claiming_many_nids_through_nat_gains_no_more_sockets)
{
	struct node *node =
		TCP_NODE(.settings = LIST("max_conns_per_peer=4", "max_conns=6", "accept_nat=1"));
	struct raw nat_peer = raw_beside(node, 1), honest = raw_beside(node, 2), claimed = honest;
	int fds[6];

	for (unsigned i = 0; i < 6; i++) {
		claimed.nid++;
		fds[i] = send_hello_as(&nat_peer, &claimed, UL_TCP_CONTROL);
		CHECK_EQ(raw_read_hello(&claimed, fds[i]), i < 4 ? UL_TCP_CONTROL : UL_TCP_REFUSAL);
	}
	raw_ping(&honest, raw_dial(&honest, UL_TCP_CONTROL));
	raw_reset(fds[0]);
	WAIT_FOR(node->net->conn_count == 4);
	CHECK_EQ(raw_read_hello(&claimed, send_hello_as(&nat_peer, &claimed, 1)), UL_TCP_CONTROL);
}

TEST(a_bad_handshake_closes_only_its_socket)
{
	static const struct {
		unsigned at;
		uint32_t value;
	} flaws[] = {
		{0, 0x20544547}, {8, 1},  {16, 0},   {28, 0x50000}, /* magic, NID, magic, net */
		{32, 1},         {64, 4}, {64, ~0U}, {68, 17},      /* NID, types, addresses */
	};
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	int good = raw_dial(&raw, UL_TCP_CONTROL);
	uint8_t wire[72];

	for (size_t i = 0; i < UL_COUNT(flaws); i++) {
		int fd = raw_connect(&raw);

		raw_handshake(&raw, UL_TCP_BULK_OUT, wire);
		ul_put32(wire + flaws[i].at, flaws[i].value);
		raw_send(fd, wire, sizeof(wire));
		CHECK_EQ(raw_drain(fd), 0);
		CHECK_COUNTER(node, "protocol_errors", i + 1);
	}
	raw_ping(&raw, good);
}

TEST(stalled_handshakes_are_bounded_and_keep_nobody_out)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	uint8_t wire[72];
	int fd = -1, first = -1;

	for (int distance = 2; distance < 7; distance++) {
		struct raw crowd = raw_beside(node, distance);

		raw_handshake(&crowd, UL_TCP_CONTROL, wire);
		for (unsigned i = 0; i < 70; i++) {
			fd = raw_connect(&crowd);
			raw_send(fd, wire, i);
			first = first < 0 ? fd : first;
		}
	}
	WAIT_FOR(incoming_count(node->net) + counter(node, "rejects_sent") == 5 * 70);
	rig_run_for(1100);
	raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
	CHECK_EQ(incoming_count(node->net), 255);
	CHECK_EQ(raw_read_hello(&raw, first), UL_TCP_REFUSAL);
	rig_run_for(4100);
	CHECK_EQ(incoming_count(node->net), 0);
	CHECK_EQ(raw_drain(fd), 0);
}

TEST(a_crowd_of_callers_from_one_address_all_get_in)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	int fds[300];

	for (unsigned i = 0; i < UL_COUNT(fds); i++)
		fds[i] = raw_connect(&raw);
	WAIT_FOR(incoming_count(node->net) + counter(node, "rejects_sent") == UL_COUNT(fds));
	CHECK_COUNTER(node, "rejects_sent", 0);
	for (unsigned i = 0; i < UL_COUNT(fds); i++) {
		raw_send_process_hello(&raw, fds[i], i + 1);
		CHECK_EQ(raw_read_hello(&raw, fds[i]), UL_TCP_CONTROL);
	}
}

TEST(a_hello_may_arrive_in_pieces_and_list_addresses)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	uint8_t wire[72 + 8 + UL_TCP_HEAD_SIZE] = {0};
	struct op *seen = EXPOSE(node, .flags = OPEN);
	struct ul_hdr hdr = raw_put(0, false);
	int fd = raw_connect(&raw);

	raw_handshake(&raw, UL_TCP_ANY, wire);
	wire[68] = 2;
	raw_head(&raw, &hdr, 0, wire + 80);
	for (unsigned i = 0; i < 75; i++) {
		raw_send(fd, wire + i, 1);
		rig_step(false);
	}
	raw_send(fd, wire + 75, sizeof(wire) - 75);
	CHECK_EQ(raw_read_hello(&raw, fd), UL_TCP_ANY);
	WAIT_FOR(seen->requests == 1);
}

TEST(a_big_endian_peer_is_served)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));
	int fd = raw_accept_dial(&raw, UL_TCP_CONTROL);
	uint8_t wire[72];

	/* As some kernels answer: the NIDs are left in our order. */
	raw.big_endian = true;
	raw_handshake(&raw, UL_TCP_CONTROL, wire);
	ul_put64(wire + 24, raw.nid);
	ul_put64(wire + 32, nid_of(node));
	raw_send(fd, wire + 16, 56);
	CHECK_EQ(raw_read_head(&raw, fd).type, UL_HDR_GET);
	raw_ping(&raw, fd);
	fd = raw_dial(&raw, UL_TCP_BULK_OUT);
	raw_send_head(&raw, fd, raw_put(0, false), 0x0102030405060708);
	CHECK_EQ(raw_read_noop(fd), 0x0102030405060708);
	CHECK_EQ(seen->finals, 0);
}

TEST(sockets_beyond_each_limit_are_refused)
{
	struct node *node = TCP_NODE(.settings = LIST("max_conns_per_peer=130", "max_conns=131"));
	struct raw raw = raw_beside(node, 1), other = raw_beside(node, 2);
	int fd = raw_dial(&raw, UL_TCP_CONTROL);

	CHECK_EQ(raw_read_hello(&raw, raw_send_hello(&raw, UL_TCP_CONTROL)), UL_TCP_REFUSAL);
	CHECK_EQ(raw_read_noop(fd), UL_TCP_KEEPALIVE);
	for (unsigned i = 0; i < 127; i++)
		raw_dial(&raw, UL_TCP_BULK_IN);
	CHECK_EQ(raw_read_hello(&raw, raw_send_hello(&raw, UL_TCP_BULK_IN)), UL_TCP_REFUSAL);
	CHECK_EQ(raw_read_noop(fd), UL_TCP_KEEPALIVE);
	raw_dial(&raw, UL_TCP_BULK_OUT);
	raw_dial(&raw, UL_TCP_BULK_OUT);
	CHECK_EQ(raw_read_hello(&raw, raw_send_hello(&raw, UL_TCP_BULK_OUT)), UL_TCP_REFUSAL);
	raw_dial(&other, UL_TCP_CONTROL);
	CHECK_EQ(raw_read_hello(&other, raw_send_hello(&other, UL_TCP_BULK_OUT)), UL_TCP_REFUSAL);
	raw_ping(&raw, fd);
}

TEST(an_incoming_connection_waits_for_the_first_core)
{
	struct node *node = node_create((struct node_config){.cores = 3});
	struct raw raw;
	int fd;

	CHECK_EQ(ADD_NET(node, .tcp = true), 0);
	raw = raw_beside(node, 1);
	fd = raw_send_hello(&raw, UL_TCP_CONTROL);
	rig_run_for(500);
	CHECK(!raw_has_input(fd));
	CHECK_EQ(ulnet_core_attach(node->engine, 2, &node->cores[2]), 0);
	WAIT_TIMED(raw_has_input(fd));
	CHECK_EQ(raw_read_hello(&raw, fd), UL_TCP_CONTROL);
	raw_ping(&raw, fd);
}

TEST(the_higher_nid_wins_a_race)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw lower = raw_beside(node, -1), higher = raw_beside(node, 1);
	int ours, theirs;

	PING(node, AT(lower.nid));
	ours = raw_accept_dial(&lower, UL_TCP_CONTROL);
	CHECK_EQ(raw_read_hello(&lower, raw_send_hello(&lower, UL_TCP_CONTROL)), UL_TCP_REFUSAL);
	raw_answer(&lower, ours, UL_TCP_CONTROL);
	CHECK_EQ(raw_read_head(&lower, ours).type, UL_HDR_GET);

	PING(node, AT(higher.nid));
	ours = raw_accept_dial(&higher, UL_TCP_CONTROL);
	theirs = raw_dial(&higher, UL_TCP_CONTROL);
	CHECK_EQ(raw_read_head(&higher, theirs).type, UL_HDR_GET);
	raw_answer(&higher, ours, UL_TCP_REFUSAL);
	raw_accept_dial(&higher, UL_TCP_BULK_IN);
	raw_ping(&higher, theirs);
}

TEST(a_stuck_dial_stops_winning_connection_races)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, -1);

	PING(node, AT(raw.nid));
	raw_accept_dial(&raw, UL_TCP_CONTROL);
	for (unsigned i = 0; i < 2; i++)
		CHECK_EQ(raw_read_hello(&raw, raw_send_hello(&raw, UL_TCP_CONTROL)),
			 UL_TCP_REFUSAL);
	CHECK_EQ(raw_read_head(&raw, raw_dial(&raw, UL_TCP_CONTROL)).type, UL_HDR_GET);
}

TEST(a_restart_closes_the_old_group)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));
	int fds[UL_TCP_TYPES], fd;

	raw_grant_all(&raw, fds);
	raw.incarnation++;
	fd = raw_dial(&raw, UL_TCP_CONTROL);
	CHECK_EQ(outcome(seen), -ECONNRESET);
	for (unsigned type = 1; type <= 3; type++)
		raw_drain(fds[type]);
	raw_ping(&raw, fd);
	CHECK_COUNTER(node, "peer_restarts", 1);
	CHECK_COUNTER(node, "conns", 1);
}

static void
note_peer(const struct ulnet_nid *nid, enum ulnet_peer_state state, int status, void *history)
{
	(void)nid;
	(void)status;
	((char *)history)[strlen(history)] = state == ULNET_PEER_UP ? 'U' : 'D';
}

TEST(a_restart_is_reported_while_the_old_group_is_closing)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	char *history = rig_memory(16, 0);
	int control, bulk;

	node->net->peer_fn = note_peer;
	node->net->peer_arg = history;
	control = raw_dial(&raw, UL_TCP_CONTROL);
	bulk = raw_dial(&raw, UL_TCP_BULK_OUT);
	raw_close(control);
	WAIT_FOR(raw_has_input(bulk));
	raw.incarnation++;
	raw_ping(&raw, raw_dial(&raw, UL_TCP_CONTROL));
	rig_run_for(2000);
	CHECK(strcmp(history, "UDU") == 0);
	CHECK_COUNTER(node, "peer_restarts", 1);
}

TEST(an_absent_peer_fails_all_and_backs_off)
{
	struct node *node = TCP_NODE(.cores = 3);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = op_new();

	raw_close(raw.listener);
	for (unsigned i = 0; i < 100; i++)
		PUT(node, AT(raw.nid), .into = seen);
	WAIT_FOR(seen->finals == 100);
	CHECK_EQ(seen->failures, 100);
	CHECK_EQ(seen->status, -ECONNREFUSED);
	CHECK_EQ(outcome(PING_WITH(node, AT(raw.nid), .core = 1)), -EHOSTDOWN);
	CHECK_COUNTER(node, "dials", 1);
	NODE(.nid = ul_nid_unpack(raw.nid));
	rig_run_for(1010);
	CHECK_EQ(outcome(PING_WITH(node, AT(raw.nid), .core = 2)), 0);
}

TEST(refused_wrong_and_unanswered_dials_end)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));

	for (unsigned i = 0; i < 9; i++) {
		int fd = raw_accept_dial(&raw, UL_TCP_CONTROL);

		raw_answer(&raw, fd, UL_TCP_REFUSAL);
		raw_drain(fd);
		rig_run_for(i < 8 ? 1000 : 0);
	}
	CHECK_EQ(outcome(seen), -ECONNREFUSED);
	rig_run_for(1010);
	seen = PING(node, AT(raw.nid));
	raw_answer(&raw, raw_accept_dial(&raw, UL_TCP_CONTROL), UL_TCP_BULK_IN);
	CHECK_EQ(outcome(seen), -EPROTO);
	rig_run_for(2010);
	seen = PING(node, AT(raw.nid));
	raw_accept_dial(&raw, UL_TCP_CONTROL);
	rig_run_for(12000);
	CHECK_EQ(seen->finals, 0);
	rig_run_for(600);
	CHECK_EQ(outcome(seen), -ETIMEDOUT);
}

/* As an overloaded listener does, when its backlog is full or our HELLO comes too late. */
TEST(a_dial_that_is_hung_up_on_after_a_long_wait_is_repeated)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	struct op *seen = PING(node, AT(raw.nid));
	int fd = raw_accept_dial(&raw, UL_TCP_CONTROL);

	rig_run_for(5000);
	raw_reset(fd);
	raw_reset(raw_accept_dial(&raw, UL_TCP_CONTROL));
	CHECK_EQ(outcome(seen), -ECONNREFUSED);
	CHECK_COUNTER(node, "dials", 2);
}

TEST(a_node_that_was_stopped_takes_the_answer_that_came_meanwhile)
{
	struct node *node = TCP_NODE(.cores = 1);
	struct raw raw = raw_beside(node, 1);
	int fd;

	PING(node, AT(raw.nid));
	fd = raw_accept_dial(&raw, UL_TCP_CONTROL);
	rig_run_for(10);
	node->frozen = true;
	raw_answer(&raw, fd, UL_TCP_CONTROL);
	rig_run_for(20000);
	node->frozen = false;
	CHECK_EQ(raw_read_head(&raw, fd).type, UL_HDR_GET);
}

static void
check_types(const struct node *node, uint32_t bulk)
{
	const struct tcp_ni *tcp = ul_tcp_ni_of(node->net);
	const struct tcp_conn_group *group =
		UL_CONTAINER(tcp->peers.next, struct tcp_peer, ni_link)->group;

	CHECK_EQ(group->counts[UL_TCP_CONTROL], 1);
	for (unsigned type = UL_TCP_BULK_IN; type <= UL_TCP_BULK_OUT; type++)
		CHECK(group->counts[type] >= bulk && group->counts[type] <= bulk + 1);
}

TEST(unequal_conns_per_peer_settle)
{
	for (unsigned round = 0; round < 2; round++) {
		struct node *low =
			TCP_NODE(.cores = 3,
				 .settings = LIST("extensions=0", round == 0 ? "conns_per_peer=4"
									     : "conns_per_peer=1"));
		struct node *high = NODE(.nid = ul_nid_unpack(nid_of(low) + 1),
					 .settings = LIST(round == 0 ? "conns_per_peer=1"
								     : "conns_per_peer=4"));
		struct op *up = PING_WITH(low, high, .core = 1), *down = PING(high, low);
		uint64_t dials;

		WAIT_TIMED(up->finals + down->finals == 2 && counter(low, "conns") >= 9);
		CHECK_EQ(up->failures + down->failures, 0);
		rig_run_for(2000);
		dials = counter(low, "dials") + counter(high, "dials");
		rig_run_for(120000);
		CHECK_EQ(counter(low, "dials") + counter(high, "dials"), dials);
		check_types(low, 4);
		check_types(high, 4);
		CHECK_EQ(counter(low, "conn_failures") + counter(high, "conn_failures"), 0);
		rig_reset();
	}
}

TEST(a_refused_extra_bulk_socket_is_dialled_three_times)
{
	struct node *node = TCP_NODE(.settings = LIST("conns_per_peer=4"));
	struct raw raw = raw_beside(node, 1);
	int fds[UL_TCP_TYPES];

	PUT(node, AT(raw.nid), .core = 0);
	raw_grant_all(&raw, fds);
	for (unsigned i = 0; i < 6; i++)
		raw_answer(&raw, raw_accept_dial(&raw, i < 3 ? UL_TCP_BULK_IN : UL_TCP_BULK_OUT),
			   UL_TCP_REFUSAL);
	WAIT_FOR(counter(node, "rejects_received") == 6);
	rig_run_for(120000);
	CHECK_COUNTER(node, "dials", 9);
	CHECK_COUNTER(node, "conns", 3);
}
