/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling in an event. */
#ifndef UL_LNET_EVENT_H
#define UL_LNET_EVENT_H

#include "lnet/md.h"

/*
 * Set the fields of a successful event that do not describe its message. They are set one by one,
 * because gcc would clear the structure with `rep stos`, which costs as much as a small message.
 */
static UL_INLINE void
ul_event_clear(struct ulnet_event *event, uint32_t type, struct ulnet_core *core)
{
	static_assert(sizeof(*event) == 120, "a new field has to be set here");
	event->type = type;
	event->status = 0;
	event->core = core;
	event->pi_field = 0;
	event->pi_block = 0;
	event->size = sizeof(*event);
	event->data = NULL;
	event->ping = NULL;
	event->peer_core = 0;
	event->reserved = 0;
}

/* Fill in a successful event about @request. The caller sets its length. */
static UL_INLINE void
ul_event_init(struct ulnet_event *event, uint32_t type, const struct ul_md *md,
	      const struct ul_hdr *request, uint64_t peer)
{
	ul_event_clear(event, type, md->core);
	event->handle = md->handle;
	event->length = 0;
	event->requested = request->type == UL_HDR_PUT ? request->length : request->wanted;
	event->match_bits = request->match_bits;
	event->header_data = request->header_data;
	event->portal = request->portal;
	event->offset = request->offset;
	ul_nid_store(&event->peer, peer);
	event->peer_pid = request->pid;
}

#endif
