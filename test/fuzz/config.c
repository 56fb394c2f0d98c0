/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any bytes as configuration files; a form feed starts a second file. An error must name a file
 * and a line, and what is accepted must be settings that a net takes.
 */
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>

#include "text_seeds.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const seeds[] = {
	"options lnet networks=\"o2ib0(ib0[0],ib1), \\\n tcp1(eth0)[0,1],efa\" accept=all # x\r\n"
	"options ko2iblnd peer_credits=32 peer_credits_hiw=0x20 ipif_name=ib0 ntx=64 cores=0-3\n"
	"alias a b\noptions ksocklnd sock_timeout=1.5\n",
	"options lnet 'ip2nets=\"tcp0(eth0) 192.0.2.[11,12]; o2ib0 198.51.[1-3].[2-8/2] *.*.*.*\"' "
	"accept_port=6988 forwarding=enabled lnet_transaction_timeout=5\n",
	"net:\n- net type: o2ib\n  local NI(s):\n  - nid: 198.51.2.4@o2ib\n    status: up\n"
	"    interfaces:\n      0: ib0\n    tunables: &t {peer_credits: 8, tos: -1}\n"
	"    lnd tunables:\n      peercredits_hiw: 8\n      map_on_demand: True\n"
	"- net: tcp\n  interfaces: [intf: eth0]\n  <<: *t\n- {net type: shm, nid: 7@shm}\n",
	"volume:\n- &a {name: a, path: a.img, read_only: yes, allow: ['*@tcp']}\n"
	"- {<<: *a, name: b, id: x, pi: 0, allow_read_only: 7@shm}\n",
	"peer:\n- primary nid: 192.0.2.5@tcp\n  peer ni: [nid: 1@efa, nid: 7@shm]\n"
	"allow: [\"192.0.2.[1-9]@tcp\"]\nglobal: {transaction_timeout: 5, discovery: 1}\n---\n"
	"route: [{net: tcp1, gateway: 192.0.2.1@tcp}]\nrouting: [enable: 1]\n"
	"ip2nets: [{net-spec: tcp, ip-range: {0: 192.0.*.*}, fmr_pool_size: 200}]\n"
	"\foptions lnet networks=tcp\n",
	"options lnet networks=tcp(eth0,six0),o2ib large_nids=1 accept=none lnet_retry_count=3 \\\n"
	" routes=\"tcp1 1 192.0.2.[1-4/2]@tcp:1; [o2ib1,tcp[2]] 2001:db8::1@tcp # x; gni 3@gni\"\n"
	"options lnet tiny_router_buffers=512 lnet_peer_discovery_disabled=1 routes=\n"
	"options ko2iblnd peer_credits=256 concurrent_sends=4\noptions ksocklnd "
	"min_reconnectms=5\n",
	"peer:\n- {primary nid: \"2001:db8::5@tcp\", Multi-Rail: true, lock_prim: 1,\n"
	"  peer ni: [nid: \"192.0.2.[5-7]@o2ib\"]}\n- {nid: 192.0.2.9@tcp, non_mr: yes}\n"
	"udsp:\n- {idx: 0, src: \"o2ib[0-1]\", dst: NA, action: {priority: 1}}\n"
	"- {dst: 192.0.*.*@tcp1, rte: 192.0.2.0/24@tcp}\nnuma: {range: 9}\n"
	"buffers: {tiny: 1, large: -1}\nglobal: {health_sensitivity: 0, router_ping_timeout: 5}\n",
	"net: [{net: tcp1, nid: x@tcp1, interfaces: [\"six0[1]\"]}]\nallow: "
	"[\"2001:db8::/32@tcp\"]\n"
	"ip2nets: [{net-spec: tcp, interfaces: [six0], ip-range: [\"2001:db8::/48\"]}]\n"
	"route: [{net: \"tcp[2-3]\", gateway: \"2001:db8::1@tcp\", hop: -1, priority: 2}]\n\f\n",
};

static struct ul_inet_address addresses[] = {
	{"lo", .addr = 0x7f000001, .loopback = true},
	{"eth0", .addr = 0xc000020b},
	{"ib0", .addr = 0xc6330204},
	{"six0", .words = {0x20010db8, 0, 0, 9}},
};
static const struct ul_host host = {UL_COUNT(addresses), addresses};

static void
require(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "broken: %s [%s]\n", what, ulnet_last_error());
		abort();
	}
}

static bool
names_a_line(const char *text)
{
	return strncmp(text, "file:", 5) == 0 && text[5] >= '1' && text[5] <= '9';
}

static void
see_warning(enum ulnet_log_level level, const char *line, void *arg)
{
	(void)level;
	(void)arg;
	require(names_a_line(line), "a warning names its line");
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	ulnet_log_set_handler(see_warning, NULL);
	write_seeds(seeds, UL_COUNT(seeds));
	return 0;
}

static int
read_part(struct ulnet_config *config, const uint8_t *data, size_t size)
{
	char *text = malloc(size + 1);
	int rc;

	require(text != NULL, "there is memory");
	ul_copy(text, data, size);
	rc = ul_config_read(config, "file", text, size);
	free(text);
	return rc;
}

static void
check_nets(const struct ulnet_config *config)
{
	struct ulnet_config_net net = {.size = sizeof(net)};
	struct ul_tunables tunables;
	uint32_t count = 0;

	for (; ulnet_config_net_at(config, count, &net) == 0; count++) {
		require(ul_tunables_parse_for(net.nid.type, &tunables, net.settings,
					      UL_MAX_CORES) == 0,
			"a net takes its settings");
		require(net.obstacle != NULL
				? names_a_line(net.obstacle)
				: net.nid.type == ULNET_NET_SHM || ulnet_nid_has_address(&net.nid),
			"an entry has an address, or says why not");
		for (uint32_t i = 0; i < net.peer_count; i++)
			require(net.peers[i].type == net.nid.type &&
					net.peers[i].number == net.nid.number,
				"peers are on their net");
	}
	require(count > 0, "there is a first entry");
}

static void
check_plan(const struct ulnet_config *config)
{
	struct ulnet_config_apply_opts how = {.size = sizeof(how), .flags = ULNET_CONFIG_CHECK};

	require(ulnet_config_apply(NULL, config, &how) == 0 || names_a_line(ulnet_last_error()),
		"a plan that fails names its line");
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *feed = size > 0 ? memchr(data, '\f', size) : NULL;
	size_t first = feed != NULL ? (size_t)(feed - data) : size;
	struct ulnet_config *config;
	int rc;

	require(ul_config_create(&host, &config) == 0, "there is memory");
	rc = read_part(config, data, first);
	if (rc == 0 && feed != NULL)
		rc = read_part(config, feed + 1, size - first - 1);
	if (rc == 0)
		rc = ul_config_resolve(config, NULL);
	require(rc == 0 || (rc == -EINVAL && names_a_line(ulnet_last_error())),
		"an error names its line");
	if (rc == 0) {
		check_nets(config);
		check_plan(config);
	}
	ulnet_config_destroy(config);
	return 0;
}
