/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux's network devices, addresses and routes, by rtnetlink. A failure is a negative errno. */
#ifndef UL_UTIL_NETLINK_H
#define UL_UTIL_NETLINK_H

#include "util/inet.h"

/* An IPv4 or IPv6 address, in network byte order. The bytes that IPv4 leaves are zero. */
struct ul_ip {
	uint8_t family;
	uint8_t bytes[16];
};

/* @address is an IPv4 address or a token, as in util/inet.h. */
struct ul_ip ul_ip_of(uint32_t address);

/* The reverse. An IPv6 address that no NID can have gives UL_INET6_NONE. */
uint32_t ul_ip_address(const struct ul_ip *ip);

static inline size_t
ul_ip_size(const struct ul_ip *ip)
{
	return ip->family == AF_INET ? 4 : 16;
}

struct ul_netlink_address {
	struct ul_ip ip;
	uint8_t prefix;
	bool tentative;          /* IPv6 has yet to find it unique, so it cannot be bound */
	int index;               /* of its device */
	char label[IF_NAMESIZE]; /* such as "eth0:1"; empty for IPv6 */
};

/* List the addresses of one family, and return how many. The caller frees *@all. */
int ul_netlink_addresses(uint8_t family, struct ul_netlink_address **all);

/* The name and the IFF_ flags of the device with @index. */
int ul_netlink_device(int index, char name[IF_NAMESIZE], unsigned *flags);

/* The index of the device by which a packet from @from to @to would leave. */
int ul_netlink_route(const struct ul_ip *from, const struct ul_ip *to);

/* A descriptor that becomes readable when a device or an address changes. */
int ul_netlink_watch(void);

/* The index of a device that has changed; 0 if any may have; -EAGAIN if none has. */
int ul_netlink_next_change(int fd);

#endif
