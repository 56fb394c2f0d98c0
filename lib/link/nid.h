/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NID has two forms. struct ulnet_nid has room for any address. The 64-bit key, for the hot path,
 * is the NID as the wire has it: type << 48 | net number << 32 | address.
 *
 * The key of a process NID has no room for a 16-bit type. Its top 16 bits are instead a 1, then a
 * bit that is set for o2ib and clear for tcp, and then the process number. Never send such a key to
 * a kernel.
 */
#ifndef UL_LINK_NID_H
#define UL_LINK_NID_H

#include <ulnet/nid.h>

#include "util/base.h"

#define UL_NID_LO ((uint64_t)ULNET_NET_LO << 48)

#define UL_NID_PROCESS_FLAG 0x8000U
#define UL_NID_PROCESS_O2IB 0x4000U

static_assert(ULNET_MAX_PROCESS < UL_NID_PROCESS_O2IB - 1, "a key of all ones is LNet's wildcard");

/* Whether addresses on nets of @type are written as IPv4. */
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

/* The NID without its process number. */
static inline uint64_t
ul_nid_host(uint64_t nid)
{
	return (uint64_t)ul_nid_type(nid) << 48 | (nid & (UINT64_MAX >> 16));
}

/* The NID of @process on the tcp or o2ib host @nid. Process 0 gives the host's NID. */
static inline uint64_t
ul_nid_with_process(uint64_t nid, uint32_t process)
{
	uint64_t top = UL_NID_PROCESS_FLAG | process |
		       (ul_nid_type(nid) == ULNET_NET_O2IB ? UL_NID_PROCESS_O2IB : 0);

	return process != 0 ? top << 48 | (nid & (UINT64_MAX >> 16)) : ul_nid_host(nid);
}

static inline uint32_t
ul_nid_net(uint64_t nid)
{
	return (uint32_t)(ul_nid_host(nid) >> 32);
}

/* Whether @nid fits in 64 bits. */
static inline bool
ul_nid_is_short(const struct ulnet_nid *nid)
{
	if ((nid->addr[1] | nid->addr[2] | nid->addr[3]) != 0)
		return false;
	if (nid->process == 0)
		return nid->type < UL_NID_PROCESS_FLAG;
	return nid->process <= ULNET_MAX_PROCESS && ul_net_type_is_ip(nid->type);
}

static inline uint64_t
ul_nid_pack(const struct ulnet_nid *nid)
{
	uint64_t host = (uint64_t)nid->type << 48 | (uint64_t)nid->number << 32 | nid->addr[0];

	return UL_LIKELY(nid->process == 0) ? host : ul_nid_with_process(host, nid->process);
}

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
	if (UL_UNLIKELY((int64_t)nid < 0)) {
		to->type = (uint16_t)ul_nid_type(nid);
		to->process = ul_nid_process(nid);
	}
}

static inline struct ulnet_nid
ul_nid_unpack(uint64_t nid)
{
	struct ulnet_nid unpacked;

	ul_nid_store(&unpacked, nid);
	return unpacked;
}

/* Whether @nid, from a handshake or a ping reply, is a key that ul_nid_pack() can make. */
static inline bool
ul_nid_key_is_valid(uint64_t nid)
{
	return (int64_t)nid >= 0 || ul_nid_process(nid) - 1 < ULNET_MAX_PROCESS;
}

static inline bool
ul_nid_is_any(const struct ulnet_nid *nid)
{
	return ul_nid_is_short(nid) && ul_nid_pack(nid) == 0;
}

/* Whether @nid names one interface: it is no wildcard, and fits in 64 bits. */
static inline bool
ul_nid_is_single(const struct ulnet_nid *nid)
{
	return ul_nid_is_short(nid) && nid->type != ULNET_NET_ANY;
}

const char *ul_nid_format(uint64_t nid, char text[ULNET_NID_STRLEN]);

/* The text lasts until the end of the enclosing block. */
#define UL_NID_TEXT(nid) ul_nid_format(nid, (char[ULNET_NID_STRLEN]){0})

/* Read the name of a net, such as "o2ib1", which white space may follow. Sets the error text. */
int ul_net_name_parse(const char *text, uint32_t *net);

#endif
