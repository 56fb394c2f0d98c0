/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Applying and importing configurations, on an engine with real sockets. In these texts "%" stands
 * for the first three bytes of loopback addresses that only this process uses.
 */
#include <stdlib.h>
#include <unistd.h>

#include "fake_host.h"
#include "link/allow.h"
#include "link/ni.h"

#define NET(nids) "net: [" nids "]\n"
#define NI(address, net) "{net: " net ", nid: \"%." address "@" net "\"}, "
#define ROUTE(net, gateway) "route: [{net: " net ", gateway: \"" gateway "\"}]\n"
#define RULE "udsp: [{src: tcp, action: {priority: 1}}]\n"
#define WHOLE                                                                                      \
	NET(NI("1", "tcp") NI("2", "tcp"))                                                         \
	ROUTE("tcp1", "%.9@tcp") RULE "global: {retry_count: 5}\nrouting: {enable: 1}\n"
#define WHOLE_STATE "%.1@tcp;%.2@tcp;tcp1 %.9@tcp 0:0;tcp - - 1;retry_count=5;forwards"

#define APPLY(text, ...) apply(text, (struct ulnet_config_apply_opts){__VA_ARGS__})

static struct ulnet_engine *engine;
static char block[16], service[32], warnings[1024];
static const char *const settings[] = {service, NULL};

static void
begin(void)
{
	unsigned pid = (unsigned)getpid();

	rig_begin_stepped();
	engine = node_create((struct node_config){0})->engine;
	snprintf(block, sizeof(block), "127.%u.%u", 128 + pid / 256 % 127, pid % 256);
	snprintf(service, sizeof(service), "service=%u", rig_port);
	log_capture(ULNET_LOG_WARNING);
}

TEST_FIXTURE(begin, rig_end)

static const char *
expand(const char *text)
{
	char *all = rig_memory(strlen(text) * sizeof(block) + 1, 0), *to = all;

	for (; *text != '\0'; text++)
		if (*text == '%')
			to = stpcpy(to, block);
		else
			*to++ = *text;
	return all;
}

static struct ulnet_nid
nid_of(const char *text)
{
	struct ulnet_nid nid;

	CHECK_EQ(ulnet_nid_parse(expand(text), &nid), 0);
	return nid;
}

static int
apply(const char *text, struct ulnet_config_apply_opts how)
{
	const char *const names[] = {"a.conf", NULL}, *const texts[] = {expand(text)};
	struct ulnet_config_opts opts = {.size = sizeof(opts), .files = names, .texts = texts};
	struct ulnet_config *config;
	int rc;

	CHECK_IS(ulnet_config_load(&opts, &config) == 0 ? "" : ulnet_last_error(), "");
	how.size = sizeof(how);
	how.settings = settings;
	rc = ulnet_config_apply(engine, config, &how);
	ulnet_config_destroy(config);
	return rc;
}

static int
import(const char *text, uint32_t flags)
{
	return ulnet_config_import(engine, "b.conf", expand(text), flags, warnings,
				   sizeof(warnings));
}

static void
print_route(const struct ulnet_route_info *info, void *out)
{
	conf_print_route(out, &(struct ulnet_route){.net = info->net,
						    .gateway = info->gateway,
						    .hops = info->hops,
						    .priority = info->priority});
	fputc(';', out);
}

static void
print_peer(const struct ulnet_node_info *info, void *out)
{
	if (!(info->flags & ULNET_PEER_BY_HAND))
		return;
	fputs("peer", out);
	for (uint32_t i = 0; i < info->count; i++)
		fprintf(out, " %s", UL_CONFIG_NID_TEXT(&info->nids[i].nid));
	fprintf(out, "%s%s;", info->flags & ULNET_PEER_MULTI_RAIL ? "" : " single",
		info->flags & ULNET_PEER_LOCKED ? " locked" : "");
}

static void
print_nets(FILE *out)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_net *nets[8];
	int count = ulnet_net_list(engine, nets, UL_COUNT(nets));

	for (int i = 0; i < count; i++) {
		CHECK_EQ(ulnet_net_get_info(nets[i], &info), 0);
		info.nid.process = 0;
		fprintf(out, "%s%s;", UL_CONFIG_NID_TEXT(&info.nid),
			info.flags & ULNET_NET_DIAL_ONLY ? " dials" : "");
	}
}

/* The engine's nets, peers, routes, rules, changed settings, and whether it forwards. */
static const char *
state(void)
{
	struct ulnet_setting_info info = {.size = sizeof(info)};
	struct ulnet_routing routing = {.size = sizeof(routing)};
	char *text = rig_memory(1024, 0);
	FILE *out = fmemopen(text, 1024, "w");
	uint32_t value;

	print_nets(out);
	ulnet_node_list(engine, NULL, print_peer, out);
	ulnet_route_list(engine, print_route, out);
	ulnet_udsp_list(engine, conf_print_rule, out);
	for (uint32_t i = 0; ulnet_setting_at(i, &info) == 0; i++)
		if (ulnet_setting_get(engine, info.name, &value) == 0 && value != info.initial)
			fprintf(out, "%s=%u;", info.name, value);
	CHECK_EQ(ulnet_routing_get(engine, &routing), 0);
	fputs(routing.flags & ULNET_ROUTING_FORWARD ? "forwards" : "", out);
	fclose(out);
	return text;
}

#define CHECK_STATE(want) CHECK_IS(state(), expand(want))
#define CHECK_LEAVES(call, want) CHECK_IS((call) == 0 ? state() : ulnet_last_error(), expand(want))

static const char *
tunable(const char *nid_text, const char *name)
{
	struct ulnet_nid nid = nid_of(nid_text);
	char *value = rig_memory(32, 0);
	struct ulnet_net *net;

	CHECK_EQ(ulnet_net_find(engine, &nid, &net), 0);
	CHECK_EQ(ulnet_net_get_tunable(net, name, value, 32), 0);
	return value;
}

static const char *
first_allowed(const char *nid_text)
{
	struct ulnet_nid nid = nid_of(nid_text);
	const struct ul_nid_ranges *list;
	struct ulnet_net *net;

	CHECK_EQ(ulnet_net_find(engine, &nid, &net), 0);
	list = net->allow;
	return list != NULL ? ul_allow_next_text(&list) : "everyone";
}

TEST(every_section_takes_effect_and_applying_again_changes_nothing)
{
	CHECK_LEAVES(APPLY(WHOLE, 0), WHOLE_STATE);
	CHECK_LEAVES(APPLY(WHOLE, 0), WHOLE_STATE);
	CHECK_LEAVES(import(WHOLE, 0), WHOLE_STATE);
	CHECK_IS(log_text(), "");
}

TEST(a_check_changes_nothing)
{
	CHECK_LEAVES(APPLY(WHOLE, .flags = ULNET_CONFIG_CHECK), "");
	CHECK_EQ(APPLY("options lnet networks=tcp(absent0)", .flags = ULNET_CONFIG_CHECK), -ENODEV);
}

TEST(a_reload_removes_only_what_the_earlier_files_gave)
{
	CHECK_EQ(APPLY(WHOLE, 0), 0);
	CHECK_EQ(import(NET(NI("3", "tcp2")) ROUTE("tcp3", "%.8@tcp2") "global: {discovery: 0}\n",
			0),
		 0);
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp")), 0),
		     "%.1@tcp;%.3@tcp2;tcp3 %.8@tcp2 0:0;discovery=0;");
}

TEST(a_reload_can_replace_a_net_by_a_route_and_back)
{
	CHECK_EQ(APPLY(NET(NI("1", "tcp") NI("2", "tcp1")), 0), 0);
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp")) ROUTE("tcp1", "%.9@tcp"), 0),
		     "%.1@tcp;tcp1 %.9@tcp 0:0;");
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp") NI("2", "tcp1")), 0), "%.1@tcp;%.2@tcp1;");
}

TEST(a_file_that_has_become_empty_takes_nothing_away)
{
	const char *const names[] = {"a.conf", "b.conf", NULL}, *const texts[] = {"\n", "#"};
	struct ulnet_config_opts opts = {.size = sizeof(opts), .files = names, .texts = texts};
	struct ulnet_config *config;

	CHECK_EQ(APPLY(WHOLE, 0), 0);
	CHECK_EQ(ulnet_config_load(&opts, &config), 0);
	CHECK_EQ(ulnet_config_apply(engine, config, NULL), -EINVAL);
	ulnet_config_destroy(config);
	CHECK_HAS(ulnet_last_error(), "a.conf:1: the file is empty now");
	CHECK_STATE(WHOLE_STATE);
}

TEST(a_refused_import_changes_nothing)
{
#define CHANGES                                                                                    \
	"global: {retry_count: 1, discovery: 0, transaction_timeout: 7}\nrouting: {enable: "       \
	"0}\n" NET(NI("3", "tcp2")) "udsp: [{src: tcp, action: {priority: 2}}, {dst: tcp}]\n"
	static const char *const texts[] = {
		CHANGES "net: [{net: tcp, nid: 203.0.113.254@tcp}]\n",
		CHANGES "net: [{net: tcp, interfaces: absent0}]\n",
		CHANGES ROUTE("tcp4", "%.9@tcp5"),
		CHANGES ROUTE("tcp2", "%.9@tcp"),
		CHANGES "udsp: [src: tpc]\n",
		CHANGES "nets: []\n",
	};

	CHECK_EQ(APPLY(WHOLE, 0), 0);
	for (size_t i = 0; i < UL_COUNT(texts); i++) {
		CHECK(import(texts[i], 0) < 0);
		CHECK_HAS(ulnet_last_error(), "b.conf:5: ");
		CHECK_STATE(WHOLE_STATE);
		CHECK_IS(tunable("%.1@tcp", "transaction_timeout"), "150");
	}
	CHECK_LEAVES(import(CHANGES, 0), "%.1@tcp;%.2@tcp;%.3@tcp2;tcp1 %.9@tcp 0:0;tcp - - 2;- "
					 "tcp - -;discovery=0;retry_count=1;");
	CHECK_IS(tunable("%.1@tcp", "transaction_timeout"), "7");
}

#define PEER(primary, keys) "peer: [{primary nid: \"%." primary "@tcp\", " keys "}]\n"
#define ALSO(address) "nid: \"%." address "@tcp\", "

TEST(a_reload_follows_the_peers_and_skips_this_host)
{
	const char *const states[][2] = {
		{PEER("7", ALSO("8") "nid: 5@shm"), "peer %.7@tcp %.8@tcp;"},
		{PEER("7", ALSO("9") "lock_prim: true"), "peer %.7@tcp %.9@tcp locked;"},
		{PEER("9", ALSO("7")), "peer %.9@tcp %.7@tcp;"},
		{PEER("9", "Multi-Rail: false"), "peer %.9@tcp single;"},
		{PEER("2", ALSO("1")), ""},
	};

	for (size_t i = 0; i < UL_COUNT(states); i++) {
		char file[256], want[128];

		snprintf(file, sizeof(file), "%s%s", NET(NI("1", "tcp")), states[i][0]);
		snprintf(want, sizeof(want), "%%.1@tcp;%s", states[i][1]);
		CHECK_LEAVES(APPLY(file, 0), want);
	}
}

TEST(a_refused_peer_undoes_the_peers_and_nets_before_it)
{
	CHECK_EQ(APPLY(NET(NI("1", "tcp")) PEER("7", ALSO("8")), 0), 0);
	CHECK_EQ(import(PEER("9", "non_mr: true"), 0), 0);
	CHECK_EQ(import(NET(NI("2", "tcp")) "global: {retry_count: 1}\n" PEER("7", ALSO("6"))
				PEER("5", "") PEER("4", ALSO("9")),
			0),
		 -EEXIST);
	CHECK_HAS(ulnet_last_error(), "b.conf:5: ");
	CHECK_HAS(state(), expand("peer %.7@tcp %.8@tcp;"));
	CHECK_EQ(import(PEER("7", ""), ULNET_CONFIG_DELETE), 0);
	CHECK_STATE("%.1@tcp;peer %.9@tcp single;");
}

TEST(deleting_a_peers_nid_leaves_the_others)
{
	CHECK_EQ(APPLY(NET(NI("1", "tcp")) PEER("7", ALSO("8") ALSO("9")), 0), 0);
	CHECK_LEAVES(import(PEER("7", ALSO("8")), ULNET_CONFIG_DELETE),
		     "%.1@tcp;peer %.7@tcp %.9@tcp;");
	CHECK_LEAVES(import(PEER("7", ALSO("7") ALSO("9")), ULNET_CONFIG_DELETE), "%.1@tcp;");
}

TEST(an_import_can_be_deleted)
{
	CHECK_EQ(APPLY(NET(NI("5", "tcp")), 0), 0);
	CHECK_LEAVES(import(WHOLE, 0), "%.5@tcp;" WHOLE_STATE);
	CHECK_EQ(import(NET(NI("1", "tcp")), ULNET_CONFIG_EXCLUSIVE), -EEXIST);
	CHECK_LEAVES(import(WHOLE, ULNET_CONFIG_DELETE), "%.5@tcp;");
	CHECK_EQ(import(WHOLE, ULNET_CONFIG_DELETE | ULNET_CONFIG_EXCLUSIVE), -ENOENT);
}

TEST(an_imported_net_gets_the_module_options_and_the_allow_list)
{
	struct ulnet_nid own = nid_of("%.1@tcp");
	const char *const allow[] = {"192.0.2.1@tcp", NULL};

	CHECK_EQ(APPLY("options ksocklnd conns_per_peer=3", .flags = ULNET_CONFIG_KEEP_ALLOW,
		       .allow = allow, .nids = &own, .nid_count = 1),
		 0);
	CHECK_LEAVES(import(NET(NI("2", "tcp")) "allow: ['*@tcp']\n", 0), "%.1@tcp;%.2@tcp;");
	CHECK_HAS(warnings, "the allow list stays as it is");
	CHECK_IS(tunable("%.1@tcp", "conns_per_peer"), "3");
	CHECK_IS(tunable("%.2@tcp", "conns_per_peer"), "3");
	CHECK_IS(first_allowed("%.2@tcp"), allow[0]);
}

TEST(an_imported_interface_gets_the_tunables_of_its_net)
{
	CHECK_EQ(APPLY(NET("{net: tcp, nid: \"%.1@tcp\", peer_timeout: 7, keepalive_idle: 9}"), 0),
		 0);
	CHECK_EQ(import(NET(NI("2", "tcp") NI("3", "tcp") NI("4", "tcp1")), 0), 0);
	CHECK_IS(tunable("%.2@tcp", "peer_timeout"), "7");
	CHECK_IS(tunable("%.3@tcp", "peer_timeout"), "7");
	CHECK_IS(tunable("%.3@tcp", "keepalive_idle"), "30");
	CHECK_IS(tunable("%.4@tcp1", "peer_timeout"), "180");
	CHECK_EQ(import(NET("{net: tcp, nid: \"%.5@tcp\", peer_timeout: 8, credits: 9}"), 0), 0);
	CHECK_IS(tunable("%.5@tcp", "peer_timeout"), "7");
	CHECK_IS(tunable("%.5@tcp", "credits"), "256");
}

TEST(an_import_warns_of_the_tunables_that_an_open_interface_keeps)
{
	CHECK_EQ(APPLY(NET("{net: tcp, nid: \"%.1@tcp\", keepalive_idle: 9}"), 0), 0);
	CHECK_EQ(import(NET("{net: tcp, nid: \"%.1@tcp\", keepalive_idle: 9, timeout: 50}"), 0), 0);
	CHECK_IS(warnings, "");
	CHECK_EQ(import(NET("{net: tcp, nid: \"%.1@tcp\", keepalive_idle: 8}"), 0), 0);
	CHECK_HAS(warnings, "keepalive_idle stays 9");
	CHECK_IS(tunable("%.1@tcp", "keepalive_idle"), "9");
}

TEST(an_export_with_a_route_whose_net_was_deleted_is_imported)
{
	CHECK_EQ(APPLY(NET(NI("2", "tcp3")), 0), 0);
	CHECK_EQ(import(NET("{net: tcp, nid: \"%.1@tcp\", ulnet tunables: {}}")
				ROUTE("tcp2", "%.9@tcp1"),
			0),
		 0);
	CHECK_HAS(warnings, "the route to tcp2 through");
	CHECK_IS(tunable("%.1@tcp", "keepalive_idle"), "30");
}

TEST(a_route_outlasts_its_gateways_net_through_imports_and_reloads)
{
#define STRANDED "tcp2 %.8@tcp1 0:0;"
	CHECK_EQ(APPLY(NET(NI("1", "tcp") NI("2", "tcp1")), 0), 0);
	CHECK_EQ(import(ROUTE("tcp2", "%.8@tcp1"), 0), 0);
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp")) ROUTE("tcp3", "%.9@tcp"), 0),
		     "%.1@tcp;" STRANDED "tcp3 %.9@tcp 0:0;");
	CHECK_LEAVES(import(ROUTE("tcp4", "%.9@tcp"), 0),
		     "%.1@tcp;" STRANDED "tcp3 %.9@tcp 0:0;tcp4 %.9@tcp 0:0;");
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp")), 0), "%.1@tcp;" STRANDED "tcp4 %.9@tcp 0:0;");
	CHECK_LEAVES(import(ROUTE("tcp2", "%.8@tcp1"), ULNET_CONFIG_DELETE),
		     "%.1@tcp;tcp4 %.9@tcp 0:0;");
}

TEST(an_imported_allow_list_holds_for_old_nets_and_later_ones)
{
	CHECK_EQ(APPLY(NET(NI("1", "tcp")), 0), 0);
	CHECK_IS(first_allowed("%.1@tcp"), "everyone");
	CHECK_EQ(import("allow: [192.0.2.7@tcp]\n", 0), 0);
	CHECK_EQ(import(NET(NI("2", "tcp")), 0), 0);
	CHECK_EQ(import("allow: [192.0.2.7@tcp]\n", ULNET_CONFIG_DELETE), 0);
	CHECK_IS(first_allowed("%.1@tcp"), "192.0.2.7@tcp");
	CHECK_IS(first_allowed("%.2@tcp"), "192.0.2.7@tcp");
}

TEST(a_server_that_needs_an_allow_list_gets_no_open_net_later)
{
	CHECK_EQ(APPLY(NET(NI("1", "tcp")), .flags = ULNET_CONFIG_NEED_ALLOW), 0);
	CHECK_EQ(import("net: [{net: tcp, nid: \"2001:db8::1@tcp\"}]\n", 0), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "any host that reaches 2001:db8::1@tcp could connect");
}

TEST(a_client_puts_its_servers_net_first_and_goes_on_without_a_rail)
{
	CHECK_LEAVES(APPLY(NET(NI("3", "tcp1") "{net: tcp, interfaces: absent0}, " NI("1", "tcp")
				       NI("2", "tcp") "{net: o2ib, interfaces: absent1}, {net: "
						      "shm}") "routing: {enable: 1}\n",
			   .flags = ULNET_CONFIG_CLIENT, .toward = nid_of("%.9@tcp")),
		     "%.1@tcp dials;%.2@tcp dials;%.3@tcp1 dials;");
	CHECK_EQ(log_warnings(), 1);
	CHECK_HAS(log_text(), "a.conf:1: no interface absent0");
}

TEST(a_client_needs_one_rail_to_its_server_or_its_gateway)
{
	struct ulnet_nid server = nid_of("%.9@tcp2");

	CHECK_EQ(APPLY(NET(NI("1", "tcp") "{net: tcp2, interfaces: absent0}"),
		       .flags = ULNET_CONFIG_CLIENT, .toward = server),
		 -ENODEV);
	CHECK_LEAVES(APPLY(NET(NI("1", "tcp") NI("2", "tcp1")) ROUTE("tcp2", "%.8@tcp1"),
			   .flags = ULNET_CONFIG_CLIENT, .toward = server),
		     "%.2@tcp1 dials;%.1@tcp dials;tcp2 %.8@tcp1 0:0;");
}

TEST(a_client_with_its_servers_file_takes_only_the_tunables)
{
	const char *const defaults[] = {"conns_per_peer=2", "keepalive_idle=9", NULL};
	struct ulnet_net *net;
	struct ulnet_nid own;

	CHECK_EQ(APPLY(NET("{net: tcp, nid: \"%.1@tcp\", conns_per_peer: 4}, " NI("2", "tcp")),
		       .flags = ULNET_CONFIG_CLIENT, .defaults = defaults,
		       .toward = nid_of("%.1@tcp")),
		 0);
	CHECK_EQ(ulnet_net_list(engine, &net, 1), 1);
	own = net_nid(net);
	CHECK(own.addr[0] != nid_of("%.1@tcp").addr[0]);
	CHECK_IS(tunable(UL_CONFIG_NID_TEXT(&own), "conns_per_peer"), "4");
	CHECK_IS(tunable(UL_CONFIG_NID_TEXT(&own), "keepalive_idle"), "9");
}
