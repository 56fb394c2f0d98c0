/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * IPv6 addresses in 32 bits. ulnet passes an address around as a uint32_t, and an IPv6 address is
 * then a token: a number in 224.0.0.0/4, which is multicast and so no host's IPv4 address. One
 * table for the whole process maps between the two. A token means nothing to another process, and
 * must never be sent or accepted.
 *
 * An entry is reclaimed only when room is short, and never while it is held. A token is a keyed
 * hash of its address, so an address that is interned again gets the same token. Hold a token that
 * you will need to turn back into its address; one that is only compared needs no hold.
 *
 * An address is four words in host byte order, the most significant first, as in struct ulnet_nid.
 * Thread: any. Finding an address that is in the table takes no lock.
 */
#ifndef UL_UTIL_INET6_H
#define UL_UTIL_INET6_H

#include <netinet/in.h>

#include "util/base.h"

/* The token of no address: the table had no room. */
#define UL_INET6_NONE 0xe0000000U

/* Addresses that all peers together can bring in by naming them. One peer gets half of the rest. */
#define UL_INET6_NAMED 65536

static inline bool
ul_inet_is_token(uint32_t address)
{
	return address >> 28 == UL_INET6_NONE >> 28;
}

/* The token of an address that the user gave, or that a socket has. */
uint32_t ul_inet6_intern(const uint32_t address[4]);

/* The token of an address that a peer merely names. @sponsor, not 0, stands for that peer. */
uint32_t ul_inet6_intern_for(const uint32_t address[4], uint64_t sponsor);

/* Returns false, and all zeros, for UL_INET6_NONE and for a token that has been reclaimed. */
bool ul_inet6_lookup(uint32_t token, uint32_t address[4]);

/* These take the table's lock. */
void ul_inet6_hold(uint32_t token);
void ul_inet6_release(uint32_t token);

/* NULL, or why a NID cannot have this address. */
const char *ul_inet6_check(const uint32_t address[4]);

void ul_inet6_from_bytes(uint32_t address[4], const void *bytes);
void ul_inet6_to_bytes(void *bytes, const uint32_t address[4]);

/* For tests, with no other thread: empty the table and fix its hash; act as if a minute passed. */
void ul_inet6_reset(uint64_t seed);
void ul_inet6_skip_minute(void);

#endif
