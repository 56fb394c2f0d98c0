/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an engine asks about the host's network devices. The simulator supplies its own table in
 * struct ul_env, and each call then gets that environment's ctx. An address is as in util/inet.h.
 */
#ifndef UL_UTIL_NETDEV_H
#define UL_UTIL_NETDEV_H

#include <net/if.h>

#include "util/base.h"

/* The network device that has an address. */
struct ul_netdev {
	char name[IF_NAMESIZE];
	int index;
	int node;       /* its NUMA node, or -1 */
	uint8_t prefix; /* of the address */
	bool up;        /* it has a carrier, and the address can be used */
};

struct ul_netdev_ops {
	/* -ENODEV if no device has @address. The loopback device has all of 127.0.0.0/8. */
	int (*find)(void *ctx, uint32_t address, struct ul_netdev *found);
	/* As ulnet_net_check_subnet(). */
	int (*check_subnet)(void *ctx, uint32_t address);
	/* As ul_netlink_watch(), ul_netlink_next_change() and close(). */
	int (*watch)(void *ctx);
	int (*next_change)(void *ctx, int fd);
	void (*unwatch)(void *ctx, int fd);
};

/* The table for Linux, which ignores ctx. */
extern const struct ul_netdev_ops ul_native_netdevs;

/*
 * The local address from which to reach @to: the routing table's choice, or if that has no carrier,
 * an address that has one and a route of its own.
 */
int ul_netdev_toward(uint32_t to, uint32_t port, uint32_t *address);

/* subnet.c. As ulnet_net_check_subnet(). */
int ul_subnet_check(uint32_t address);

#endif
