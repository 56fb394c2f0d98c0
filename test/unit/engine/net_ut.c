/* SPDX-License-Identifier: BSD-3-Clause */
/* Tunables, adding nets, and reading what the engine knows. */
#include <stdio.h>

#include "engine/engine.h"
#include "rig/sim.h"

static int
parse(struct ul_tunables *tunables, const char *first, const char *second)
{
	return ul_tunables_parse(tunables, (const char *[]){first, second, NULL}, 4);
}

static bool
reads(const struct ul_tunables *tunables, const char *name, const char *want)
{
	char value[64];

	return ul_tunables_get(tunables, name, value, sizeof(value)) == 0 &&
	       strcmp(value, want) == 0;
}

TEST(settings_are_read_as_people_type_them)
{
	struct ul_tunables t;
	char small[2];

	CHECK_EQ(parse(&t, " timeout = 1.25\r\n", "cores=0,2-3"), 0);
	CHECK_EQ(t.timeout, 1250);
	CHECK(reads(&t, "timeout", "1.250") && reads(&t, "cores", "0,2,3"));
	CHECK_EQ(parse(&t, "cores=[1, 3]", "registration=once"), 0);
	CHECK(reads(&t, "cores", "1,3") && reads(&t, "registration", "once"));
	CHECK_EQ(parse(&t, "peer_credits=32", "peer_credits=0"), 0);
	CHECK_EQ(t.peer_credits, 0);
	CHECK_EQ(parse(&t, "keepalive=0.0001", NULL), 0);
	CHECK_EQ(t.keepalive, 1); /* not 0, which means never */
	CHECK_EQ(ul_tunables_get(&t, "nothing", small, sizeof(small)), -ENOENT);
	CHECK_EQ(ul_tunables_get(&t, "ntx", small, sizeof(small)), -ENOSPC);
}

TEST(every_default_can_be_set_as_it_is_shown)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	struct ul_tunables plain = {0}, set = {0};
	char setting[128], before[128], after[128];
	uint32_t i = 0;

	CHECK_EQ(parse(&plain, NULL, NULL), 0);
	for (; ulnet_tunable_at(i, &info) == 0; i++) {
		snprintf(setting, sizeof(setting), "%s=%s", info.name, info.initial);
		CHECK_EQ(parse(&set, setting, NULL), 0);
		CHECK_EQ(ul_tunables_get(&plain, info.name, before, sizeof(before)), 0);
		CHECK_EQ(ul_tunables_get(&set, info.name, after, sizeof(after)), 0);
		CHECK(strcmp(before, after) == 0);
	}
	CHECK(i > 20);
}

TEST(wrong_settings_are_refused_by_name)
{
	const char *wrong[][3] = {
		{"ntx", "ntx"},
		{"nxt=4", "nxt"},
		{"ntx=", "ntx"},
		{"ntx=-1", "ntx"},
		{"ntx=1e3", "ntx"},
		{"ntx=8.5", "ntx"},
		{"ntx=99999999999999999999", "ntx"},
		{"peer_credits=3", "4 to 255"},
		{"timeout=0", "timeout"},
		{"max_immediate=32769", "max_immediate"},
		{"registration=fmr", "fastreg, cached"},
		{"cores=4", "0 to 3"},
		{"ntx=4096", "fmr_pool_size"},
		{"peer_credits=16", "peer_credits_hiw", "peer_credits_hiw=16"},
	};
	struct ul_tunables t;

	for (size_t i = 0; i < UL_COUNT(wrong); i++) {
		CHECK_EQ(parse(&t, wrong[i][0], wrong[i][2]), -EINVAL);
		CHECK(strstr(ulnet_last_error(), wrong[i][1]) != NULL);
	}
}

static struct sim_node *
begin_with(struct sim_node_config config)
{
	rig_begin_sim(1);
	return sim_node_add(world, &config);
}

TEST(a_net_is_refused_with_its_cause)
{
	struct sim_node *node = begin_with((struct sim_node_config){.cores = 2});
	struct ulnet_net_opts opts = {.size = sizeof(opts), .nid = node->nid};
	struct ulnet_core *core;

	CHECK_EQ(ulnet_core_attach(node->engine, 0, &core), -EBUSY);
	CHECK_EQ(ulnet_core_attach(node->engine, 2, &core), -EINVAL);
	CHECK_EQ(ulnet_engine_destroy(node->engine), -EBUSY);
	CHECK_EQ(ulnet_net_add(node->engine, &opts, NULL), -EEXIST);
	opts.nid.type = 13;
	CHECK_EQ(ulnet_net_add(node->engine, &opts, NULL), -EPROTONOSUPPORT);
	opts.flags = 8;
	CHECK_EQ(ulnet_net_add(node->engine, &opts, NULL), -EINVAL);
	rig_end();
}

TEST(start_up_unwinds_at_every_failed_allocation)
{
	const char *const allow[] = {"*@o2ib", NULL};
	struct sim_node *node =
		begin_with((struct sim_node_config){.cores = 2, .allow = allow, .stopped = true});
	unsigned skip = 0;

	for (;; skip++) {
		node->fail_alloc = (struct sim_failure){.skip = skip, .count = 1};
		if (sim_node_start(node) == 0)
			break;
		CHECK(node->blocks == 0 && node->hca->stats.devs == 0);
	}
	CHECK(skip > 20);
	node->fail_alloc.count = 0;
	rig_end();
}

TEST(a_net_keeps_to_its_cores_and_counters_to_their_net)
{
	struct sim_node_config config = {.cores = 2,
					 .settings = LIST("cores=1"),
					 .second_settings = LIST("registration=once")};
	struct sim_node *a = begin_with(config), *b = sim_node_add(world, &config);
	struct ulnet_op op = {
		.size = sizeof(op), .peer = b->nid, .portal = 1, .fn = op_record, .arg = op_new()};
	struct ulnet_net_info info = {.size = sizeof(info)};
	char text[16];
	uint64_t value;

	CHECK_EQ(ulnet_setting_set(a->engine, "discovery", 0), 0);
	CHECK_EQ(ulnet_setting_set(b->engine, "discovery", 0), 0);
	CHECK_EQ(ulnet_put(a->cores[0], &op, NULL), -EHOSTUNREACH);
	CHECK_EQ(ulnet_put(a->cores[1], &op, NULL), 0);
	rig_run_for(100);
	CHECK(ulnet_counter_read(b->engine, b->net, 1, "recv_count", &value) == 0 && value == 1);
	CHECK(ulnet_counter_read(b->engine, NULL, 0, "recv_count", &value) == 0 && value == 0);
	CHECK(ulnet_counter_read(b->engine, b->nets[1], -1, "recv_count", &value) == 0 &&
	      value == 0);
	CHECK_EQ(ulnet_counter_read(b->engine, NULL, -1, "nothing", &value), -ENOENT);
	CHECK_EQ(ulnet_counter_read(b->engine, a->net, -1, "errors", &value), -EINVAL);
	CHECK_EQ(ulnet_net_get_tunable(a->net, "registration", text, sizeof(text)), 0);
	CHECK(strcmp(text, "fastreg") == 0);
	CHECK_EQ(ulnet_net_get_tunable(a->nets[1], "registration", text, sizeof(text)), 0);
	CHECK(strcmp(text, "once") == 0);
	CHECK(ulnet_net_get_info(a->net, &info) == 0 && info.up &&
	      ulnet_nid_equal(&info.nid, &a->nid));
	rig_end();
}
