/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * This host's addresses, and claims on NIDs. The tcp link and the RDMA drivers share these.
 * Addresses and ports are in host byte order, and a failure is a negative errno. An address in 32
 * bits is an IPv4 address, or the token of an IPv6 address.
 */
#ifndef UL_UTIL_INET_H
#define UL_UTIL_INET_H

#include <net/if.h>
#include <netinet/in.h>

#include "util/inet6.h"

struct ul_inet_address {
	char interface[IF_NAMESIZE];
	union {
		uint32_t words[4]; /* as in struct ulnet_nid */
		uint32_t addr;     /* if it is an IPv4 address */
	};
	bool loopback, no_carrier;
	bool temporary; /* an IPv6 address that is about to change, or not yet usable */
};

union ul_sockaddr {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static inline struct sockaddr_in
ul_sockaddr(uint32_t addr, uint32_t port)
{
	return (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)port),
		.sin_addr.s_addr = htonl(addr),
	};
}

/* Fill *@to for either family. Returns its length, or -EHOSTUNREACH for a token that is unknown. */
int ul_sockaddr_fill(union ul_sockaddr *to, uint32_t addr, uint32_t port);

/* The address of @from. An IPv6 address is interned. */
uint32_t ul_sockaddr_address(const union ul_sockaddr *from);

/* Of IPv4 only. */
static inline bool
ul_inet_is_loopback(uint32_t addr)
{
	return addr >> 24 == IN_LOOPBACKNET;
}

/* List the IPv4 addresses in the kernel's order, and return how many. The caller frees *@all. */
int ul_inet_list(struct ul_inet_address **all, bool only_up);

/* The same, followed by the IPv6 addresses that a NID can have. */
int ul_inet_list_both(struct ul_inet_address **all, bool only_up);

/* The local address that the routing table gives for reaching @to. */
int ul_inet_source(uint32_t to, uint32_t port, uint32_t *addr);

/*
 * A descriptor that reserves @nid on this host until it is closed. With -EADDRINUSE, *@owner is the
 * ID of the process that has the NID, or 0 if that is unknown.
 */
int ul_nid_claim(uint64_t nid, int *owner);

/* Set the error text to say that process @owner has the NID @name, and return -EADDRINUSE. */
int ul_nid_claim_failed(const char *name, int owner);

#endif
