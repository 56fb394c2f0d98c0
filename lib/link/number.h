/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbered requests: PUTs and GETs that a ulnet node may send again on another path. The number is
 * in the wire handle, so that it takes no room.
 *
 *   stamp:  1 | 0 | kind (2) | attempt (10) | salt (18) | the sender's incarnation (low 32)
 *   handle: serial (32) | 0 | the sender's core and descriptor (31)
 *
 * Salt and incarnation name the sender, whichever of its NIDs it uses. The serial rises with each
 * numbered operation of that core. A kernel's stamp is a time, whose top bit is clear.
 */
#ifndef UL_LINK_NUMBER_H
#define UL_LINK_NUMBER_H

#include "link/header.h"

#define UL_SENDER_BITS 50
#define UL_MAX_ATTEMPT 1023U

enum ul_number_kind {
	UL_NUMBER_PLAIN,
	UL_NUMBER_NO_ACK, /* a PUT whose application wants no ACK. It gets one, even if dropped. */
	/*
	 * A GET of no bytes, which says that the GET with the handle in its match bits has ended.
	 * Its offset is 1 if that GET had its data.
	 */
	UL_NUMBER_RECEIPT,
};

/* True also for the answer to a numbered request, if the link carries the stamp. */
static UL_INLINE bool
ul_hdr_is_numbered(const struct ul_hdr *hdr)
{
	return UL_UNLIKELY((int64_t)hdr->stamp < -1) && !ul_hdr_is_routed(hdr);
}

static inline uint64_t
ul_number_stamp(enum ul_number_kind kind, uint32_t attempt, uint64_t sender)
{
	return UINT64_C(1) << 63 | (uint64_t)kind << 60 | (uint64_t)attempt << UL_SENDER_BITS |
	       sender;
}

static inline enum ul_number_kind
ul_number_kind(const struct ul_hdr *hdr)
{
	return (enum ul_number_kind)(hdr->stamp >> 60 & 3);
}

static inline uint32_t
ul_number_attempt(const struct ul_hdr *hdr)
{
	return (uint32_t)(hdr->stamp >> UL_SENDER_BITS) & UL_MAX_ATTEMPT;
}

static inline uint64_t
ul_number_sender(const struct ul_hdr *hdr)
{
	return hdr->stamp & ((UINT64_C(1) << UL_SENDER_BITS) - 1);
}

#endif
