/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NID has two forms. struct ulnet_nid has room for any address. The 64-bit key, for the hot path,
 * is the NID as the wire has it: type << 48 | net number << 32 | address.
 */
#ifndef UL_LINK_NID_H
#define UL_LINK_NID_H

#include <ulnet/nid.h>

#include "util/base.h"

#define UL_NID_LO ((uint64_t)ULNET_NET_LO << 48)

static inline uint32_t
ul_nid_net(uint64_t nid)
{
	return (uint32_t)(nid >> 32);
}

static inline unsigned
ul_nid_type(uint64_t nid)
{
	return (unsigned)(nid >> 48);
}

/* Whether @nid fits in 64 bits. */
static inline bool
ul_nid_is_short(const struct ulnet_nid *nid)
{
	return (nid->flags | nid->addr[1] | nid->addr[2] | nid->addr[3]) == 0;
}

static inline uint64_t
ul_nid_pack(const struct ulnet_nid *nid)
{
	return (uint64_t)nid->type << 48 | (uint64_t)nid->number << 32 | nid->addr[0];
}

static inline struct ulnet_nid
ul_nid_unpack(uint64_t nid)
{
	return (struct ulnet_nid){
		.type = (uint16_t)(nid >> 48),
		.number = (uint16_t)(nid >> 32),
		.addr = {(uint32_t)nid},
	};
}

/*
 * ul_nid_unpack() straight into *@to. Copying a structure that was just written field by field
 * defeats store forwarding, and so waits for all earlier stores, even to a peer's cache lines.
 */
static UL_INLINE void
ul_nid_store(struct ulnet_nid *to, uint64_t nid)
{
	to->type = (uint16_t)(nid >> 48);
	to->number = (uint16_t)(nid >> 32);
	to->flags = 0;
	to->addr[0] = (uint32_t)nid;
	to->addr[1] = to->addr[2] = to->addr[3] = 0;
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

/* Whether addresses on nets of @type are written as IPv4. */
bool ul_net_type_is_ip(unsigned type);

#endif
