/* SPDX-License-Identifier: BSD-3-Clause */
/* What every message to or from a peer with a record costs, inline. Thread: a data core. */
#ifndef UL_PEERS_USE_H
#define UL_PEERS_USE_H

#include "lnet/peers/node.h"

#define UL_MESSAGE_LOAD 256U /* what a message weighs beyond its payload */

/* To a peer with one path, a message of up to this size is counted, but stands for no load. */
#define UL_LIGHT_PAYLOAD 16384U

/*
 * Whether the core's pointers to records and views from earlier polls hold. The control thread
 * sets the flag before a grace begins, and the core drops the pointers when it clears the flag.
 */
static UL_INLINE bool
ul_peers_are_unchanged(const struct ul_peers_core *own)
{
	return !atomic_load_explicit(&own->refreshing, memory_order_acquire);
}

/* Whether @args, which names no source, leaves the choice of both ends to us. */
static UL_INLINE bool
ul_op_takes_any_path(const struct ulnet_op *args)
{
	return args->portal != 0 && args->peer_core >> UL_ASKED_NI_SHIFT == 0;
}

/* Whether the core's recent path will do for @args, which is for that path's peer. */
static UL_INLINE bool
ul_recent_path_holds(const struct ul_lnet_core *lnet, const struct ulnet_op *args)
{
	return UL_LIKELY(lnet->peers.recent_use == NULL) ||
	       (ul_peers_are_unchanged(&lnet->peers) && ul_op_takes_any_path(args) &&
		args->buf.length <= UL_LIGHT_PAYLOAD);
}

static UL_INLINE void
ul_recent_path_count(const struct ul_lnet_core *lnet, enum ul_hdr_type type)
{
	struct ul_rail_use *use = lnet->peers.recent_use;

	if (UL_LIKELY(use == NULL))
		return;
	ul_count(&lnet->recent.ni_core->use.sent[type], 1);
	ul_count(&use->sent[type], 1);
	ul_count(&use->turn, 1); /* tend.c takes this for a sign of traffic */
}

/*
 * Count @rx, complete its peer_core, and return the primary NID of its sender. Returns 0 for a
 * request from a node that is connected only because discovery has dialled it past the allow list.
 */
static UL_INLINE uint64_t
ul_peers_arrival(struct ul_rx *rx)
{
	struct ul_ni_core *ni_core = rx->ni_core;
	const struct ul_hdr *hdr = &rx->hdr;
	const struct ul_runtime *runtime = ni_core->core->runtime;
	struct ul_peer_nid *nid = ul_peer_nid_find(runtime, rx->from);
	const struct ul_peer_view *view = nid != NULL ? nid->view : NULL;
	unsigned type = hdr->type, answer = type == UL_HDR_PUT ? UL_HDR_ACK : UL_HDR_REPLY;
	bool answered = ul_hdr_wants_answer(hdr);
	struct ul_rail_use *use;

	ul_count(&ni_core->use.received[type], 1);
	if (answered)
		ul_count(&ni_core->use.sent[answer], 1);
	if (!ul_hdr_is_routed(hdr)) {
		unsigned index = ni_core->ni->index;

		rx->peer_core = (uint8_t)rx->peer_core;
		/* A peer that winds down still knows our NIDs, and is answered at its primary
		 * alone. */
		if (view != NULL && !(view->answering >> index & 1) &&
		    ul_peers_of(runtime)->rails > 1 && (view->multi_rail || view->primary == nid))
			rx->peer_core |= index << UL_ASKED_NI_SHIFT;
	}
	if (view == NULL)
		return rx->from;
	use = &nid->cores[ni_core->core->index].use;
	ul_count(&use->received[type], 1);
	if (answered)
		ul_count(&use->sent[answer], 1);
	if (hdr->portal == 0 || atomic_load_explicit(&view->primary->used, memory_order_relaxed))
		return view->primary->nid;
	if (view->outsider)
		return 0;
	view->primary->used = true;
	return view->primary->nid;
}

#endif
