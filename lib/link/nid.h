/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NID has two forms. struct ulnet_nid has room for any address. The 64-bit key, for the hot path,
 * is the NID as the wire has it: type << 48 | net number << 32 | address.
 *
 * The key of a process NID has no room for a 16-bit type. Its top 16 bits are instead a 1, then a
 * bit that is set for o2ib and clear for tcp, and then the process number. Never send such a key to
 * a kernel.
 *
 * The key of a large NID, which has an IPv6 address and is on tcp, has that same form, with the
 * process number 0 for a host. Its address is a token (util/inet6.h). So one test of the sign tells
 * the hot path that a key is plain. Never send such a key to anyone.
 */
#ifndef UL_LINK_NID_H
#define UL_LINK_NID_H

#include <ulnet/nid.h>

#include "util/inet6.h"

#define UL_NID_LO ((uint64_t)ULNET_NET_LO << 48)

#define UL_NID_PROCESS_FLAG 0x8000U
#define UL_NID_PROCESS_O2IB 0x4000U

static_assert(ULNET_MAX_PROCESS < UL_NID_PROCESS_O2IB - 1, "a key of all ones is LNet's wildcard");

#define UL_NO_IPV6_ON_O2IB "o2ib has no IPv6, in the kernel either: use IPv4 there, or tcp"

/* Whether addresses on nets of @type are IP addresses. */
static inline bool
ul_net_type_is_ip(unsigned type)
{
	return type == ULNET_NET_TCP || type == ULNET_NET_O2IB;
}

/* The process number, or 0 for the NID of a host. */
static inline uint32_t
ul_nid_process(uint64_t nid)
{
	return (int64_t)nid < 0 ? (uint32_t)(nid >> 48) & (UL_NID_PROCESS_O2IB - 1) : 0;
}

static inline unsigned
ul_nid_type(uint64_t nid)
{
	if (UL_LIKELY((int64_t)nid >= 0))
		return (unsigned)(nid >> 48);
	return nid >> 48 & UL_NID_PROCESS_O2IB ? ULNET_NET_O2IB : ULNET_NET_TCP;
}

static inline uint32_t
ul_nid_net(uint64_t nid)
{
	return ul_nid_type(nid) << 16 | (uint16_t)(nid >> 32);
}

static inline bool
ul_nid_is_large(uint64_t nid)
{
	return (int64_t)nid < 0 && ul_nid_type(nid) == ULNET_NET_TCP &&
	       ul_inet_is_token((uint32_t)nid);
}

/* Whether an NI with the NID @own can dial @peer, which is on its net: IPv4 and IPv6 do not mix. */
static inline bool
ul_nid_same_family(uint64_t own, uint64_t peer)
{
	return ul_nid_is_large(own) == ul_nid_is_large(peer);
}

/* The host's NID with @address, which on tcp may be a token. */
static inline uint64_t
ul_nid_at(uint32_t net, uint32_t address)
{
	if (UL_UNLIKELY(ul_inet_is_token(address)) && net >> 16 == ULNET_NET_TCP)
		net = UL_NID_PROCESS_FLAG << 16 | (uint16_t)net;
	return (uint64_t)net << 32 | address;
}

/* The NID without its process number. */
static inline uint64_t
ul_nid_host(uint64_t nid)
{
	return (int64_t)nid >= 0 ? nid : ul_nid_at(ul_nid_net(nid), (uint32_t)nid);
}

/* The NID of @process on the tcp or o2ib host @nid. Process 0 gives the host's NID. */
static inline uint64_t
ul_nid_with_process(uint64_t nid, uint32_t process)
{
	uint64_t top = UL_NID_PROCESS_FLAG | process |
		       (ul_nid_type(nid) == ULNET_NET_O2IB ? UL_NID_PROCESS_O2IB : 0);

	return process != 0 ? top << 48 | (nid & (UINT64_MAX >> 16)) : ul_nid_host(nid);
}

static inline bool
ul_nid_is_ipv6(const struct ulnet_nid *nid)
{
	return (nid->addr[1] | nid->addr[2] | nid->addr[3]) != 0;
}

/* Whether @nid fits in 64 bits. */
static inline bool
ul_nid_is_short(const struct ulnet_nid *nid)
{
	if (ul_nid_is_ipv6(nid))
		return false;
	if (nid->process == 0)
		return nid->type < UL_NID_PROCESS_FLAG;
	return nid->process <= ULNET_MAX_PROCESS && ul_net_type_is_ip(nid->type);
}

/* NULL, or why @nid names no interface. */
const char *ul_nid_check(const struct ulnet_nid *nid);

/* This interns an IPv6 address, which may take a lock. */
static inline uint64_t
ul_nid_pack(const struct ulnet_nid *nid)
{
	uint64_t host = (uint64_t)nid->type << 48 | (uint64_t)nid->number << 32 | nid->addr[0];

	if (UL_UNLIKELY(ul_nid_is_ipv6(nid)) && nid->type == ULNET_NET_TCP)
		host = ul_nid_at((uint32_t)(host >> 32), ul_inet6_intern(nid->addr));
	return UL_LIKELY(nid->process == 0) ? host : ul_nid_with_process(host, nid->process);
}

/* The net of a NID, without packing it. */
static inline uint32_t
ul_net_of(const struct ulnet_nid *nid)
{
	return (uint32_t)nid->type << 16 | nid->number;
}

/* The cold part of ul_nid_store(). */
void ul_nid_store_marked(struct ulnet_nid *to, uint64_t nid);

/*
 * Unpack straight into *@to. Copying a structure that was just written field by field defeats
 * store forwarding, and so waits for all earlier stores, even to a peer's cache lines.
 */
static UL_INLINE void
ul_nid_store(struct ulnet_nid *to, uint64_t nid)
{
	to->type = (uint16_t)(nid >> 48);
	to->number = (uint16_t)(nid >> 32);
	to->process = 0;
	to->addr[0] = (uint32_t)nid;
	to->addr[1] = to->addr[2] = to->addr[3] = 0;
	if (UL_UNLIKELY((int64_t)nid < 0))
		ul_nid_store_marked(to, nid);
}

static inline struct ulnet_nid
ul_nid_unpack(uint64_t nid)
{
	struct ulnet_nid unpacked;

	ul_nid_store(&unpacked, nid);
	return unpacked;
}

/*
 * Whether a peer may send these 64 bits as a NID. A token is refused, and so is what could become
 * one: a multicast address on tcp.
 */
static inline bool
ul_nid_key_is_valid(uint64_t nid)
{
	if (ul_inet_is_token((uint32_t)nid) && ul_net_type_is_ip(ul_nid_type(nid)))
		return false;
	return (int64_t)nid >= 0 || ul_nid_process(nid) - 1 < ULNET_MAX_PROCESS;
}

/* Keep a large NID's address from being reclaimed. Any other NID is ignored. */
static inline void
ul_nid_hold(uint64_t nid)
{
	if (UL_UNLIKELY(ul_nid_is_large(nid)))
		ul_inet6_hold((uint32_t)nid);
}

static inline void
ul_nid_release(uint64_t nid)
{
	if (UL_UNLIKELY(ul_nid_is_large(nid)))
		ul_inet6_release((uint32_t)nid);
}

/*
 * The 20 big-endian bytes in which any NID can go on the wire. The first two are the address's
 * length and the net type. A process NID, which only ulnet nodes know, has the top of its key
 * there, and its address's length follows from its bytes.
 */
#define UL_NID_WIRE_SIZE 20U

void ul_nid_encode(uint8_t *wire, uint64_t nid);

/*
 * Returns 0 for a NID that no node can have, and for one that there is no room for. @sponsor is the
 * peer that names the NID, or 0 if it is the sender's own.
 */
uint64_t ul_nid_decode(const uint8_t *wire, uint64_t sponsor);

/* As kernels order NIDs: every large NID comes after every small one. Less, equal or more than 0.
 */
int ul_nid_compare(uint64_t a, uint64_t b);

static inline bool
ul_nid_is_any(const struct ulnet_nid *nid)
{
	return ul_nid_is_short(nid) && ul_nid_pack(nid) == 0;
}

/* Whether @nid names one interface: it is no wildcard, and has a key. */
static inline bool
ul_nid_is_single(const struct ulnet_nid *nid)
{
	return ul_nid_check(nid) == NULL;
}

const char *ul_nid_format(uint64_t nid, char text[ULNET_NID_STRLEN]);

/* The text lasts until the end of the enclosing block. */
#define UL_NID_TEXT(nid) ul_nid_format(nid, (char[ULNET_NID_STRLEN]){0})
#define UL_NET_TEXT(net) (strchr(UL_NID_TEXT((uint64_t)(net) << 32), '@') + 1)

/* Read the name of a net, such as "o2ib1", which white space may follow. Sets the error text. */
int ul_net_name_parse(const char *text, uint32_t *net);

#endif
