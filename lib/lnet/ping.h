/* SPDX-License-Identifier: BSD-3-Clause */
/* The ping buffer, in which a node lists its NIDs: the payload of a ping's reply, and of a push. */
#ifndef UL_LNET_PING_H
#define UL_LNET_PING_H

#include <ulnet/peer.h>

#include "link/link.h"

/* The match bits of a ping or push, and the most bytes of a buffer that are read. */
#define UL_PING_BITS (UINT64_C(1) << 63)
#define UL_PING_SINK 3960

/* What discovery needs of a buffer. */
struct ul_listing {
	bool multi_rail, is_router;
	uint32_t sequence;
	uint32_t count;
	uint64_t nids[ULNET_MAX_PEER_NIDS]; /* the primary NID first */
	bool up[ULNET_MAX_PEER_NIDS];
};

/*
 * Write the buffer, of up to UL_GET_ROOM bytes, for a peer that talks to @asked; return its length.
 * @processes says whether that peer understands process NIDs.
 */
uint32_t ul_ping_write(const struct ulnet_net *asked, bool processes, uint8_t *buffer);

/* Parse the reply in @sink into the event, free @sink, and run the callback. */
void ul_ping_deliver(struct ulnet_event *event, void *sink, ulnet_event_fn *fn, void *arg);

/* False if the buffer is malformed. New IPv6 addresses in it count against @sender's quota. */
bool ul_listing_parse(const uint8_t *buffer, uint32_t length, uint64_t sender,
		      struct ul_listing *listing);

#endif
