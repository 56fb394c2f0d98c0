/* SPDX-License-Identifier: BSD-3-Clause */
/* Nets that only dial, and so have process NIDs: toward ulnet servers, and toward kernels. */
#include "kernel.h"
#include "link/nid.h"

#define OWN_VERSION 0x7501
#define RESOURCES 2
#define FATAL 3
#define STALE 5

static struct sim_node *
add_client(const char *settings, unsigned cores)
{
	return add_node_with(settings, (struct sim_node_config){.cores = cores, .dial_only = true});
}

static struct ulnet_nid
host_of(const struct sim_node *node)
{
	struct ulnet_nid nid = node->nid;

	nid.process = 0;
	return nid;
}

/* The client a has dialled one core of the server b, which has three. */
static void
begin(const char *settings)
{
	rig_begin_sim(1);
	a = add_client(settings, 2);
	b = add_node_with("", (struct sim_node_config){.cores = 3});
	CHECK_EQ(outcome(PING(a, b)), 0);
}

TEST(a_client_is_known_by_its_process_nid_and_does_not_listen)
{
	struct op *sink;

	begin("");
	sink = EXPOSE(b, .length = BULK, .flags = OPEN);
	CHECK_EQ(outcome(PUT(a, b, .length = BULK, .flags = ULNET_PUT_ACK)), 0);
	CHECK(a->nid.process != 0 && ulnet_nid_equal(&sink->latest.peer, &a->nid));
	CHECK_EQ(outcome(PING_WITH(b, a, .peer = host_of(a))), -ECONNREFUSED);
	rig_end();
}

TEST(every_core_of_a_server_reaches_a_client_that_has_dialled)
{
	for (unsigned form = 0; form < 2; form++) {
		begin(forms[form]);
		flood_both_ways(a, b, 200, (struct op_args){.length = 20000});
		CHECK_COUNTER(b, "dials", 0);
		CHECK_EQ(world->warnings, 0);
		check_at_rest(a, b);
		rig_end();
	}
}

TEST(a_client_without_a_connection_is_unreachable_at_once)
{
	struct op *ping;

	rig_begin_sim(1);
	a = add_client("", 1);
	b = add_node("");
	ping = PING(b, a);
	CHECK(outcome(ping) == -EHOSTDOWN && ping->took_ms < 2);
	CHECK_EQ(outcome(PING(a, b)), 0);
	CHECK_EQ(outcome(PING(b, a)), 0);
	rig_end();
}

TEST(a_thread_that_does_not_poll_keeps_no_server_core_from_the_client)
{
	struct op *ping;

	begin("");
	CHECK_EQ(outcome(PING_WITH(a, b, .core = 1)), 0);
	a->execs[0].frozen = true;
	ping = PING_WITH(b, a, .core = 2);
	CHECK(outcome(ping) == 0 && ping->took_ms < 100);
	rig_end();
}

TEST(waiting_for_a_dial_ends_when_the_client_dies)
{
	struct op *ping;

	begin("");
	sim_node_freeze(a, true);
	ping = PING_WITH(b, a, .core = 2);
	sim_run_for(world, 2000);
	CHECK(!ping->ended && counter(b, "noops") == 1);
	sim_node_crash(a, SIM_CRASH_PROCESS);
	AWAIT(ping->ended, 200);
	CHECK_EQ(ping->status, -EHOSTDOWN);
	rig_end();
}

/* A kernel rejects an unknown version without telling its incarnation or limits. */
static void
reject_as_kernel(struct kernel *kernel)
{
	struct incoming incoming = kernel_listen(kernel, 10);

	CHECK_EQ(field(&incoming.request, 4, 2), OWN_VERSION);
	incoming.back.from_incarnation = 0;
	incoming_reject(&incoming, make_reject(&incoming.back, FATAL, 0, 0));
}

TEST(a_kernel_is_dialled_again_under_the_hosts_nid_and_may_dial_back)
{
	struct kernel *kernel;
	struct kconn *conn;
	struct op *get;

	rig_begin_sim(1);
	a = add_client("", 1);
	kernel = add_kernel();
	get = GET(a, kernel->node, .length = 100);
	reject_as_kernel(kernel);
	conn = kernel_accept(kernel);
	CHECK_EQ(conn->in.from, a->hca->nid);
	kconn_reply(conn, kernel_dial(kernel, a, 8), 100);
	CHECK(outcome(get) == 0 && world->warnings == 0);
	rig_end();
}

TEST(a_kernel_peer_needs_the_owner_of_the_hosts_nid)
{
	struct kernel *kernel;
	struct op *ping;

	rig_begin_sim(1);
	a = add_client("", 1);
	kernel = add_kernel();
	ping = PING(a, kernel->node);
	reject_as_kernel(kernel);
	a->hca->fail_conn.count = 1; /* listening fails, as when another process has the NID */
	CHECK_EQ(outcome(ping), -EACCES);
	CHECK_LOGGED("only to the owner of this host's NID");
	rig_end();
}

TEST(a_node_without_extensions_is_treated_as_a_kernel)
{
	for (unsigned side = 0; side < 2; side++) {
		struct op *sink;
		struct ulnet_nid host;

		rig_begin_sim(1);
		a = add_client(side == 0 ? "extensions=0" : "", 1);
		b = add_node(side == 1 ? "extensions=0" : "");
		host = host_of(a);
		sink = EXPOSE(b, .length = 8, .flags = OPEN);
		CHECK_EQ(outcome(PUT(a, b, .length = 8, .flags = ULNET_PUT_ACK)), 0);
		CHECK(ulnet_nid_equal(&sink->latest.peer, &host) && world->warnings == 0);
		rig_end();
	}
}

TEST(only_ulnets_own_connreq_may_name_a_process_and_only_on_its_own_host)
{
	struct kernel *kernel;
	struct direction dir;
	struct packet request;

	rig_begin_sim(1);
	a = add_node("");
	kernel = add_kernel();
	dir = direction_to(kernel, a);
	dir.from = ul_nid_with_process(dir.from, 7);
	request = make_connparams(&dir, CONNREQ, 8, 256);
	request.bytes[7] = 0x40;
	CHECK_EQ(kernel_refused(kernel, a, request), FATAL);
	set_field(&request, 4, 2, OWN_VERSION);
	set_field(&request, 14, 2, 129); /* the wanted core */
	CHECK_EQ(kernel_refused(kernel, a, request), FATAL);
	set_field(&request, 14, 2, 0);
	set_field(&request, 16, 8, dir.from + 1);
	CHECK_EQ(kernel_refused(kernel, a, request), FATAL);
	set_field(&request, 16, 8, dir.from);
	CHECK_EQ(kernel_refused(kernel, a, request), 0);
	rig_end();
}

/* The reason for which b refuses a process with @number on @host, or 0. */
static unsigned
process_refused(struct kernel *host, uint32_t number)
{
	struct direction dir = direction_to(host, b);
	struct packet request;

	dir.from = ul_nid_with_process(dir.from, number);
	request = make_connparams(&dir, CONNREQ, 8, 256);
	request.bytes[7] = 0x40;
	set_field(&request, 4, 2, OWN_VERSION);
	return kernel_refused(host, b, request);
}

/* As when two containers have one address, and each has picked the same number. */
TEST(a_process_is_not_displaced_by_another_with_its_number)
{
	struct kernel *host;

	rig_begin_sim(1);
	b = add_node("");
	host = add_kernel();
	CHECK_EQ(process_refused(host, 7), 0);
	host->incarnation++;
	CHECK_EQ(process_refused(host, 7), STALE);
	CHECK_EQ(process_refused(host, 7), STALE);
	CHECK_COUNTER(b, "noops", 1); /* the probe */
	CHECK_EQ(process_refused(host, 8), 0);
	CHECK_COUNTER(b, "peer_restarts", 0);
	CHECK_COUNTER(b, "conns", 2);
	rig_end();
}

TEST(one_hosts_processes_leave_connections_for_other_hosts)
{
	struct kernel *crowded;

	rig_begin_sim(1);
	a = add_client("", 1);
	b = add_node("max_conns=18");
	crowded = add_kernel();
	for (uint32_t number = 1; number <= 18; number++)
		CHECK_EQ(process_refused(crowded, number), number <= 16 ? 0 : RESOURCES);
	CHECK_EQ(outcome(PING(a, b)), 0);
	rig_end();
}
