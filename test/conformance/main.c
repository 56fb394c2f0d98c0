/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite on one of the library's drivers. */
#include <arpa/inet.h>
#include <getopt.h>
#include <stdio.h>
#include <ulnet/nid.h>

#include "conformance/fixture.h"
#include "shm/shm.h"

#define PORT 9870

static int
usage(void)
{
	fputs("usage: conformance [--driver shm] [--far] [CASE...]\n"
	      "       conformance --driver verbs|mlx5 --from ADDRESS --to ADDRESS [CASE...]\n"
	      "The two IPv4 addresses belong to RDMA devices of this host.\n",
	      stderr);
	return 2;
}

static struct ul_dev_config
config_of(enum ulnet_net_type type, uint32_t addr)
{
	return (struct ul_dev_config){
		.nid = (uint64_t)type << 48 | addr,
		.pick_address = addr == 0,
		.port = PORT,
		.retry_count = 6,
		.rnr_retry_count = 6,
		.ack_timeout = 16,
	};
}

/* Have shm take its peers for CPUs that share no cache. */
static void
seem_far(struct ul_dev *dev)
{
	if (dev->ops == &ul_shm_driver) {
		ul_shm_dev(dev)->far_ticks = 0;
		ul_shm_dev(dev)->stale_ticks = UINT64_MAX;
	}
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {
		{"driver", required_argument, NULL, 'd'},
		{"from", required_argument, NULL, 'f'},
		{"to", required_argument, NULL, 't'},
		{"far", no_argument, NULL, 'a'},
		{0},
	};
	struct fixture fixture = {.driver = &ul_shm_driver, .forks = true};
	enum ulnet_net_type type = ULNET_NET_SHM;
	struct in_addr addr[2] = {{0}, {0}};
	const char *name = "shm";
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'd')
			name = optarg;
		else if (option == 'a')
			fixture.opened = seem_far;
		else if (option == '?' || inet_pton(AF_INET, optarg, &addr[option == 't']) != 1)
			return usage();
	}
	if (strcmp(name, "shm") != 0) {
		fixture.driver = strcmp(name, "mlx5") == 0 ? &ul_mlx5_driver : &ul_verbs_driver;
		type = ULNET_NET_O2IB;
		if (strcmp(name, fixture.driver->name) != 0 || addr[0].s_addr == 0 ||
		    addr[1].s_addr == 0)
			return usage();
	}
	for (unsigned i = 0; i < 2; i++)
		fixture.config[i] = config_of(type, ntohl(addr[i].s_addr));
	return conformance_run(&fixture, argc - optind + 1, argv + optind - 1);
}
