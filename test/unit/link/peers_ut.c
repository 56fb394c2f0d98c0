/* SPDX-License-Identifier: BSD-3-Clause */
/* What an administrator and an application hear of nets and peers. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "rig/sim.h"

static char info_log[16384];

static void
keep_info(enum ulnet_log_level level, const char *line, void *arg)
{
	size_t used = strlen(info_log);

	(void)arg;
	if (level == ULNET_LOG_INFO)
		snprintf(info_log + used, sizeof(info_log) - used, "%s\n", line);
}

static unsigned
count_lines(const char *text)
{
	unsigned count = 0;

	for (const char *at = info_log; (at = strstr(at, text)) != NULL; at++)
		count++;
	return count;
}

TEST(a_dial_on_an_interface_that_is_down_says_so_even_if_memory_is_short)
{
	struct sim_node *node, *peer;

	rig_begin_sim(1);
	node = sim_node_add(world, &(struct sim_node_config){0});
	peer = sim_node_add(world, &(struct sim_node_config){0});
	sim_hca_set_link(node->hca, false);
	sim_run_for(world, 1000);
	node->fail_alloc.percent = 100;
	CHECK_EQ(outcome(PING(node, peer)), -ENETDOWN);
	node->fail_alloc.percent = 0;
	rig_end();
}

TEST(the_info_log_names_the_driver_and_every_peer_that_comes_and_goes)
{
	for (unsigned tcp = 0; tcp < 2; tcp++) {
		const struct sim_node_config config = {.tcp = tcp};
		struct sim_node *server;

		rig_begin_sim(1);
		info_log[0] = '\0';
		ulnet_log_set_handler(keep_info, NULL);
		ulnet_log_set_level(ULNET_LOG_INFO);
		server = sim_node_add(world, &config);
		CHECK_EQ(count_lines(tcp ? "192.0.2.1@tcp uses the tcp driver"
					 : "192.0.2.1@o2ib uses the sim driver"),
			 1);
		CHECK_EQ(count_lines(", with registration=fastreg"), !tcp);
		/* More than the ten lines that a peer can cause at the warning level. */
		for (unsigned i = 2; i < 14; i++) {
			struct sim_node *client = sim_node_add(world, &config);
			char line[64];

			CHECK_EQ(outcome(GET(client, server, .timeout_ms = 1000)), -ENODATA);
			sim_node_stop(client);
			sim_run_for(world, 100);
			for (unsigned down = 0; down < 2; down++) {
				snprintf(line, sizeof(line), "peer 192.0.2.%u@%s is %s", i,
					 tcp ? "tcp" : "o2ib", down ? "down: " : "up\n");
				CHECK_EQ(count_lines(line), 1);
			}
		}
		ulnet_log_set_level(ULNET_LOG_WARNING);
		rig_end();
	}
}

struct attempt {
	struct ulnet_engine *engine;
	struct ulnet_net_opts opts;
	struct ulnet_net *net;
	atomic_int rc;
};

static void
add_a_net(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct attempt *attempt = arg;

	(void)peer;
	(void)status;
	if (state == ULNET_PEER_UP)
		attempt->rc = ulnet_net_add(attempt->engine, &attempt->opts, &attempt->net);
}

static struct ulnet_engine *
real_engine(struct ulnet_net_opts net)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .cores = 1};
	struct ulnet_engine *engine;

	net.size = sizeof(net);
	CHECK_EQ(ulnet_engine_create(&opts, &engine), 0);
	CHECK_EQ(ulnet_net_add(engine, &net, NULL), 0);
	return engine;
}

/* This needs real threads: a simulated thread never waits. The process ID keeps NIDs unique. */
TEST(a_net_added_from_a_peer_callback_is_refused_and_leaves_nothing_behind)
{
	static const char *const settings[] = {"service=9987", NULL};
	const struct ulnet_nid nid = {.type = ULNET_NET_SHM,
				      .addr = {0x7f400000 + (uint32_t)getpid()}};
	struct attempt attempt = {
		.opts = {.size = sizeof(attempt.opts), .nid = nid, .settings = settings},
		.rc = 1,
	};
	struct ulnet_engine *client = real_engine((struct ulnet_net_opts){0});
	struct op seen = {0};
	struct ulnet_op ping = {.size = sizeof(ping), .peer = nid, .fn = op_record, .arg = &seen};
	struct ulnet_core *core;

	attempt.opts.nid.type = ULNET_NET_TCP;
	attempt.engine = real_engine(
		(struct ulnet_net_opts){.nid = nid, .peer_fn = add_a_net, .peer_arg = &attempt});
	CHECK_EQ(ulnet_core_attach(client, 0, &core), 0);
	CHECK_EQ(ulnet_ping(core, &ping, NULL), 0);
	while (attempt.rc == 1 && seen.count == 0) {
		ulnet_poll(core);
		usleep(1000);
	}
	CHECK_EQ(attempt.rc, -EDEADLK);
	CHECK(attempt.net == NULL);
	CHECK_EQ(ulnet_net_add(attempt.engine, &attempt.opts, NULL), 0);
	CHECK_EQ(ulnet_core_detach(core), 0);
	ulnet_engine_destroy(client);
	ulnet_engine_destroy(attempt.engine);
}
