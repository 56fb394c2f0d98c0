/* SPDX-License-Identifier: BSD-3-Clause */
/* The final events of PUTs that left at once. */
#include "lnet/sent.h"

#include "lnet/event.h"

bool
ul_sent_has(const struct ul_sent *sent, ulnet_handle_t handle)
{
	uint32_t slot = handle % UL_SENT_SLOTS;

	return (slot - sent->first) % UL_SENT_SLOTS < ul_sent_count(sent) &&
	       sent->slots[slot].handle == handle;
}

unsigned
ul_sent_report(struct ul_sent *sent, struct ulnet_core *core)
{
	const uint32_t count = ul_sent_count(sent), end = sent->last;
	struct ulnet_event event;

	/* Callbacks cannot change the event, so the fields that never differ are set once. */
	ul_event_clear(&event, ULNET_EVENT_PUT_DONE, core);
	event.peer_pid = ULNET_PID;
	for (uint32_t at = sent->first; at != end;) {
		const struct ul_sent_put *put = &sent->slots[at++ % UL_SENT_SLOTS];

		event.handle = put->handle;
		event.length = event.requested = put->length;
		event.match_bits = put->match_bits;
		event.header_data = put->header_data;
		event.portal = put->portal;
		event.offset = put->offset;
		ul_nid_store(&event.peer, put->nid);
		sent->first = at;
		put->fn(&event, put->arg);
	}
	if (sent->last == end)
		sent->first = sent->last = 0;
	return count;
}
