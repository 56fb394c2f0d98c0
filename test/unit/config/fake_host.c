/* SPDX-License-Identifier: BSD-3-Clause */
/* A host with fixed addresses, and configurations as text to compare. */
#include "fake_host.h"

#include <stdio.h>
#include <stdlib.h>
#include <ulnet/net.h>

#define IP(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

static struct ul_inet_address addresses[] = {
	{"lo", .addr = IP(127, 0, 0, 1), .loopback = true},
	{"eth0", .addr = IP(203, 0, 113, 5)},
	{"eth1", .addr = IP(192, 0, 2, 11)},
	{"eth2", .addr = IP(203, 0, 113, 6)},
	{"ib0", .addr = IP(198, 51, 2, 4)},
	{"ib0", .addr = IP(198, 51, 2, 40)},
	{"ib1", .addr = IP(198, 51, 9, 1)},
	{"bond0", .addr = IP(198, 51, 100, 7)},
	{"eth2", .words = {0x20010db8, 0x20000, 0, 6}},
	{"six0", .words = {0x20010db8, 0x50000, 0, 7}, .temporary = true},
	{"six0", .words = {0x20010db8, 0x50000, 0, 9}},
};
static const struct ul_host host = {UL_COUNT(addresses), addresses};

struct ulnet_config *conf_config;

static void
begin(void)
{
	ulnet_config_destroy(conf_config);
	log_capture(ULNET_LOG_WARNING);
	CHECK_EQ(ul_config_create(&host, &conf_config), 0);
}

static int
read_text(const char *name, const char *text)
{
	char *copy = strdup(text);
	int rc = ul_config_read(conf_config, name, copy, strlen(text));

	free(copy);
	return rc;
}

int
conf_load(const char *first, const char *second, const char *const *settings)
{
	int rc;

	begin();
	rc = read_text("a.conf", first);
	if (rc == 0 && second != NULL)
		rc = read_text("b.conf", second);
	return rc == 0 ? ul_config_resolve(conf_config, settings) : rc;
}

int
conf_load_file(const char *path)
{
	int rc;

	begin();
	rc = ul_config_read_file(conf_config, path);
	return rc == 0 ? ul_config_resolve(conf_config, NULL) : rc;
}

const char *
conf_nets(void)
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	static char text[1024];

	text[0] = '\0';
	for (uint32_t i = 0; ulnet_config_net_at(conf_config, i, &net) == 0; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s(%s)%s",
			 i > 0 ? " " : "", UL_CONFIG_NID_TEXT(&net.nid), net.interface,
			 net.obstacle != NULL ? "!" : "");
	return text;
}

const char *
conf_peers(uint32_t index)
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	static char text[1024];

	text[0] = '\0';
	CHECK_EQ(ulnet_config_net_at(conf_config, index, &net), 0);
	for (uint32_t i = 0; i < net.peer_count; i++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s", i > 0 ? " " : "",
			 UL_CONFIG_NID_TEXT(&net.peers[i]));
	return text;
}

const char *
conf_tunable(uint32_t index, const char *name)
{
	static char value[512];

	CHECK_EQ(ulnet_config_get_tunable(conf_config, index, name, value, sizeof(value)), 0);
	return value;
}

static void
print_ranges(FILE *out, const char *label, const char *const *ranges)
{
	for (; *ranges != NULL; ranges++)
		fprintf(out, " %s%s", label, *ranges);
}

static char listing[4096];

static FILE *
begin_listing(void)
{
	listing[0] = '\0';
	return fmemopen(listing, sizeof(listing), "w");
}

static const char *
end_listing(FILE *out)
{
	fclose(out);
	return listing;
}

const char *
conf_volumes(void)
{
	struct ulnet_config_volume volume = {.size = sizeof(volume)};
	FILE *out = begin_listing();

	for (uint32_t i = 0; ulnet_config_volume_at(conf_config, i, &volume) == 0; i++) {
		fprintf(out, "%s=%s%s%s", volume.name, volume.path,
			volume.flags & ULNET_VOLUME_READ_ONLY ? " ro" : "",
			volume.flags & ULNET_VOLUME_PI ? " pi" : "");
		if (volume.id != NULL)
			fprintf(out, " id=%s", volume.id);
		print_ranges(out, "w:", volume.allow);
		print_ranges(out, "r:", volume.allow_read_only);
		fputc(';', out);
	}
	return end_listing(out);
}

const char *
conf_nodes(void)
{
	struct ulnet_node_opts node = {.size = sizeof(node)};
	FILE *out = begin_listing();

	for (uint32_t i = 0; ulnet_config_node_at(conf_config, i, &node) == 0; i++) {
		fputs(UL_CONFIG_NID_TEXT(&node.primary), out);
		for (uint32_t nid = 0; nid < node.count; nid++)
			fprintf(out, " %s", UL_CONFIG_NID_TEXT(&node.nids[nid]));
		fprintf(out, "%s%s;", node.flags & ULNET_PEER_MULTI_RAIL ? "" : " single",
			node.flags & ULNET_PEER_LOCKED ? " locked" : "");
	}
	return end_listing(out);
}

void
conf_print_route(FILE *out, const struct ulnet_route *route)
{
	fprintf(out, "%s %s %u:%u", UL_NET_TEXT(ul_net_of(&route->net)),
		UL_CONFIG_NID_TEXT(&route->gateway), route->hops, route->priority);
}

const char *
conf_routes(void)
{
	struct ulnet_route route = {.size = sizeof(route)};
	FILE *out = begin_listing();
	int rc;

	for (uint32_t i = 0; (rc = ulnet_config_route_at(conf_config, i, &route)) != -ENOENT; i++) {
		conf_print_route(out, &route);
		fputs(rc == 0 ? ";" : "!;", out);
	}
	return end_listing(out);
}

void
conf_print_rule(const struct ulnet_udsp *rule, void *file)
{
	const char *const texts[] = {rule->src, rule->dst, rule->rte};

	for (size_t i = 0; i < UL_COUNT(texts); i++)
		fprintf(file, "%s ", texts[i] != NULL ? texts[i] : "-");
	fprintf(file, rule->priority == ULNET_NO_PRIORITY ? "-;" : "%u;", rule->priority);
}

const char *
conf_rules(void)
{
	struct ulnet_udsp rule = {.size = sizeof(rule)};
	FILE *out = begin_listing();

	for (uint32_t i = 0; ulnet_config_udsp_at(conf_config, i, &rule) == 0; i++)
		conf_print_rule(&rule, out);
	return end_listing(out);
}

const char *
conf_settings(void)
{
	FILE *out = begin_listing();
	const char *name;
	uint32_t value;

	for (uint32_t i = 0; ulnet_config_setting_at(conf_config, i, &name, &value) == 0; i++)
		fprintf(out, "%s=%u;", name, value);
	return end_listing(out);
}

char *
conf_dump(void)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "%s\n%s\n%s", conf_nets(), conf_volumes(), log_text());
	fputs(conf_nodes(), out);
	fputs(conf_routes(), out);
	fputs(conf_rules(), out);
	fputs(conf_settings(), out);
	for (uint32_t net = 0; net < conf_config->ni_count; net++) {
		fprintf(out, "%s %s\n", conf_peers(net), conf_config->nis[net]->obstacle);
		for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
			fprintf(out, "%s=%s ", info.name, conf_tunable(net, info.name));
	}
	for (unsigned i = 0; i < conf_config->allow.count; i++)
		fprintf(out, "%s ", conf_config->allow.at[i]);
	fclose(out);
	return text;
}

static char *
result_of(const char *text, int *rc)
{
	*rc = conf_load(text, NULL, NULL);
	return *rc == 0 ? conf_dump() : strdup(ulnet_last_error());
}

static char *
resave(const char *text, const char *start, const char *newline, const char *last)
{
	char *saved;
	size_t size;
	FILE *out = open_memstream(&saved, &size);

	fputs(start, out);
	for (; *text != '\0'; text++)
		if (*text != '\n')
			fputc(*text, out);
		else
			fputs(text[1] != '\0' ? newline : last, out);
	fclose(out);
	return saved;
}

int
conf_read(const char *text)
{
	static const char *const ways[][3] = {
		{"", "\r\n", "\r\n"},   {"\xef\xbb\xbf", "\n", "\n"},
		{"", " \t \n", "  \n"}, {"\xef\xbb\xbf", "  \r\n", " \r\n"},
		{"", "\n", ""},
	};
	int rc, other_rc;
	char *want = result_of(text, &rc);
	bool same = true;

	for (size_t i = 0; i < UL_COUNT(ways); i++) {
		char *saved = resave(text, ways[i][0], ways[i][1], ways[i][2]);
		char *got = result_of(saved, &other_rc);

		same &= text_is(got, want) && other_rc == rc;
		free(got);
		free(saved);
	}
	free(want);
	CHECK(same);
	return conf_load(text, NULL, NULL);
}
