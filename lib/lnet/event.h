/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling in an event. */
#ifndef UL_LNET_EVENT_H
#define UL_LNET_EVENT_H

#include "lnet/md.h"

/*
 * A successful event about @request. Field by field, because gcc clears a structure of this size
 * with `rep stos`, which costs as much as the rest of a small message.
 */
static UL_INLINE void
ul_event_init(struct ulnet_event *event, uint32_t type, const struct ul_md *md,
	      const struct ul_hdr *request, uint64_t peer)
{
	static_assert(sizeof(*event) == 112, "a new field has to be set here");
	event->type = type;
	event->status = 0;
	event->core = md->core;
	event->handle = md->handle;
	event->length = 0;
	event->requested = request->type == UL_HDR_PUT ? request->length : request->wanted;
	event->match_bits = request->match_bits;
	event->header_data = request->header_data;
	event->portal = request->portal;
	event->offset = request->offset;
	event->peer = ul_nid_unpack(peer);
	event->peer_pid = request->pid;
	event->pi_field = 0;
	event->pi_block = 0;
	event->size = sizeof(*event);
	event->data = NULL;
	event->ping = NULL;
}

#endif
