/* SPDX-License-Identifier: BSD-3-Clause */
/* An incoming message on the core that has its buffer: matching it, and its event. */
#include "link/status.h"
#include "lnet/event.h"
#include "lnet/match.h"
#include "lnet/peers/use.h"

void
ul_rx_drop(struct ulnet_core *core, struct ul_rx *rx)
{
	struct ul_counters *counters =
		core == rx->ni_core->core ? &rx->ni_core->counters : &core->counters;

	/* A receipt finds nothing if the GET that it is for has had its event. */
	if (ul_rx_is_numbered(rx) && ul_number_kind(&rx->hdr) == UL_NUMBER_RECEIPT) {
		rx->length = 0;
		rx->answer_due = true;
		return;
	}
	ul_count(&counters->drop_count, 1);
	ul_count(&counters->drop_length, rx->hdr.length);
	if (core == rx->ni_core->core && ul_lnet_has_peers(ul_lnet_core_of(core)))
		ul_peers_discard(rx);
	if (rx->hdr.type == UL_HDR_GET)
		rx->status = -ENODATA;
	rx->length = 0;
	ul_rx_decide_answer(rx,
			    ul_rx_is_numbered(rx) && ul_number_kind(&rx->hdr) == UL_NUMBER_NO_ACK);
}

static UL_COLD enum ul_verdict
drop(struct ulnet_core *core, struct ul_rx *rx)
{
	ul_rx_drop(core, rx);
	return UL_RX_DONE;
}

/* This is no protocol error, since an initiator cannot know how long the buffer is. */
static UL_COLD void
complain_of_offset(struct ulnet_core *core, const struct ul_rx *rx)
{
	ul_log_limited(&core->exec.log_limit, core->exec.now, ULNET_LOG_WARNING,
		       "dropped a request from %s: offset %u is past the end of its buffer on "
		       "portal %u",
		       UL_NID_TEXT(rx->from), rx->hdr.offset, rx->hdr.portal);
}

/* Have the link move data to or from @buf. @md, NULL for a ping, cannot end during the move. */
static enum ul_verdict
begin_transfer(struct ulnet_core *core, struct ul_rx *rx, struct ul_md *md,
	       const struct ulnet_buf *buf)
{
	rx->md = md;
	rx->owner = core;
	rx->buf = buf;
	rx->fault = (struct ul_pi_fault){0};
	if (md != NULL)
		ul_list_append(&md->transfers, &rx->link);
	return UL_RX_MOVE;
}

static const struct ulnet_buf *
room_as_buf(struct ul_rx *rx, uint32_t length)
{
	rx->room_buf = (struct ulnet_buf){.addr = rx->room, .length = length};
	return &rx->room_buf;
}

static UL_NOINLINE void
retire_entry(struct ulnet_core *core, struct ul_entry *entry)
{
	ul_match_remove(ul_lnet_core_of(core), entry);
	if (entry->flags & ULNET_EXPOSE_AUTO_UNLINK) {
		entry->md.expecting = false;
		ul_md_touch(&entry->md);
	}
}

/* Give the request its range of the entry's buffer. Returns false if the request does not fit. */
static UL_INLINE bool
claim(struct ulnet_core *core, struct ul_entry *entry, struct ul_rx *rx, uint32_t length)
{
	bool advances = !(entry->flags & (ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND));
	uint32_t offset = advances || (entry->flags & ULNET_EXPOSE_LEND) ? entry->next_offset
									 : rx->hdr.offset;
	uint32_t room = entry->length - offset;
	bool spent = false;

	if (UL_UNLIKELY(offset > entry->length)) {
		complain_of_offset(core, rx);
		return false;
	}
	if (entry->max_size != 0)
		room = UL_MIN(room, entry->max_size);
	if (UL_UNLIKELY(length > room)) {
		if (!(entry->flags & ULNET_EXPOSE_TRUNCATE))
			return false;
		length = room;
	}
	rx->matched = true;
	rx->offset = offset;
	rx->length = length;
	if (advances) {
		entry->next_offset += length;
		spent = entry->length - entry->next_offset < entry->max_size;
	}
	if ((entry->threshold != 0 && --entry->threshold == 0) || spent)
		retire_entry(core, entry);
	return true;
}

static UL_INLINE void
run_event(const struct ul_entry *entry, struct ul_rx *rx, const void *data)
{
	const struct ul_hdr *hdr = &rx->hdr;
	bool put = hdr->type == UL_HDR_PUT;
	struct ulnet_event event;

	ul_event_init(&event, put ? ULNET_EVENT_PUT : ULNET_EVENT_GET, &entry->md, hdr, rx->sender);
	event.peer_core = rx->peer_core;
	event.offset = rx->offset;
	if (UL_LIKELY(rx->status == 0)) {
		event.length = rx->length;
		event.data = entry->flags & ULNET_EXPOSE_LEND ? data : NULL;
	} else {
		event.status = ul_listed_status(rx->status);
		event.pi_field = rx->status == -EBADMSG ? rx->fault.field : 0;
		event.pi_block = rx->status == -EBADMSG ? rx->fault.block : 0;
	}
	ul_rx_decide_answer(rx, !(entry->flags & ULNET_EXPOSE_NO_ACK));
	entry->md.fn(&event, entry->md.arg);
}

void
ul_rx_run_event(const struct ul_entry *entry, struct ul_rx *rx)
{
	run_event(entry, rx, rx->room);
}

/* Whether a PUT changes nothing in @entry (offset, threshold), and needs only a bounds check. */
static bool
is_stateless(const struct ul_entry *entry)
{
	return (entry->flags & (ULNET_EXPOSE_REMOTE_OFFSET | ULNET_EXPOSE_LEND)) &&
	       (entry->threshold | entry->max_size) == 0 && ul_buf_is_plain(&entry->md.buf);
}

/* Whether @entry is the only one on its portal that can match a PUT with the entry's key. */
static bool
is_sole_match(const struct ul_lnet_core *lnet, const struct ul_entry *entry)
{
	return lnet->portals[entry->portal].pattern_count == 1 && entry->pid == 0 &&
	       ul_list_empty(&entry->same_key);
}

/* A buffer may have been exposed for one of the sender's NIDs before that was known to be so. */
static UL_COLD struct ul_entry *
match_other_nids(struct ulnet_core *core, const struct ul_rx *rx, uint32_t flag)
{
	struct ul_entry *entry = NULL;
	uint64_t nid;

	for (unsigned i = 0; entry == NULL && (nid = ul_peers_nid_at(core, rx->sender, i)) != 0;
	     i++)
		if (nid != rx->sender)
			entry = ul_match_find(core, &rx->hdr, nid, flag);
	return entry;
}

static UL_INLINE struct ul_entry *
match(struct ulnet_core *core, const struct ul_rx *rx, uint32_t flag)
{
	struct ul_entry *entry = ul_match_find(core, &rx->hdr, rx->sender, flag);

	if (UL_UNLIKELY(entry == NULL) && ul_lnet_has_peers(ul_lnet_core_of(core)))
		return match_other_nids(core, rx, flag);
	return entry;
}

/* ul_push_receive() follows, from ul_lnet_defer() or once the payload has moved. */
static UL_COLD enum ul_verdict
examine_push(struct ulnet_core *core, struct ul_rx *rx)
{
	if (rx->hdr.match_bits != UL_PING_BITS || rx->hdr.offset != 0)
		return drop(core, rx);
	rx->matched = true;
	rx->offset = 0;
	rx->length = UL_MIN(rx->hdr.length, UL_PING_SINK);
	if (rx->payload != NULL || rx->length == 0)
		return UL_RX_LATER;
	return begin_transfer(core, rx, NULL, room_as_buf(rx, rx->length));
}

static UL_INLINE enum ul_verdict
deliver_put(struct ulnet_core *core, struct ul_entry *entry, struct ul_rx *rx)
{
	bool lend = entry->flags & ULNET_EXPOSE_LEND;

	if (rx->payload == NULL) {
		if (rx->length != 0)
			return begin_transfer(core, rx, &entry->md,
					      lend ? room_as_buf(rx, rx->length) : &entry->md.buf);
		rx->payload = rx->room;
	} else if (!lend) {
		rx->status = ul_buf_write(&entry->md.buf, rx->offset, rx->payload, rx->length,
					  &rx->fault);
	}
	run_event(entry, rx, rx->payload);
	return UL_RX_DONE;
}

/* The portal's last match, if the PUT @hdr matches that entry and fits in it; or NULL. */
static UL_INLINE struct ul_entry *
last_match_for(const struct ul_lnet_core *lnet, const struct ul_hdr *hdr, uint64_t from)
{
	struct ul_entry *entry;

	if (hdr->portal >= ULNET_PORTALS || lnet->retrying != 0)
		return NULL;
	entry = lnet->last_match[hdr->portal];
	if (entry == NULL || (hdr->match_bits & ~entry->ignore) != entry->bits ||
	    (entry->nid != 0 && entry->nid != from && entry->nid != ul_nid_host(from)) ||
	    UL_UNLIKELY((uint64_t)hdr->offset + hdr->length > entry->length))
		return NULL;
	return entry;
}

static UL_INLINE enum ul_verdict
examine_put(struct ulnet_core *core, struct ul_rx *rx)
{
	/* receive() has tried the last match for a PUT without a number. */
	struct ul_entry *entry =
		ul_hdr_is_numbered(&rx->hdr)
			? last_match_for(ul_lnet_core_of(core), &rx->hdr, rx->sender)
			: NULL;

	if (entry == NULL)
		entry = match(core, rx, ULNET_EXPOSE_PUT);
	if (UL_UNLIKELY(entry == NULL))
		return rx->hdr.portal == 0 ? examine_push(core, rx) : UL_RX_LATER;
	if (is_stateless(entry) && is_sole_match(ul_lnet_core_of(core), entry))
		ul_lnet_core_of(core)->last_match[entry->portal] = entry;
	if (!claim(core, entry, rx, rx->hdr.length))
		return drop(core, rx);
	return deliver_put(core, entry, rx);
}

static enum ul_verdict
examine_ping(struct ulnet_core *core, struct ul_rx *rx)
{
	const struct ulnet_net *asked = rx->ni_core->ni;
	uint32_t length;

	/* A gateway may pass a ping on by another rail: see ul_routed_deliver(). */
	if (!ul_hdr_is_routed(&rx->hdr))
		ul_router_pinged(rx->ni_core);
	else if (ul_links_of(core->runtime)->nis[rx->peer_core] != NULL)
		asked = ul_links_of(core->runtime)->nis[rx->peer_core];
	length = ul_ping_write(asked, rx->takes_failures && !ul_hdr_is_routed(&rx->hdr), rx->room);
	if (rx->hdr.match_bits != UL_PING_BITS)
		return drop(core, rx);
	if (ul_hdr_is_routed(&rx->hdr))
		length = ul_probe_answer(core, rx, length);
	if (rx->hdr.offset > length) {
		complain_of_offset(core, rx);
		return drop(core, rx);
	}
	rx->matched = true;
	rx->offset = rx->hdr.offset;
	rx->length = UL_MIN(rx->hdr.wanted, length - rx->offset);
	return begin_transfer(core, rx, NULL, room_as_buf(rx, length));
}

static UL_NOINLINE enum ul_verdict
examine_get(struct ulnet_core *core, struct ul_rx *rx)
{
	struct ul_entry *entry;

	if (rx->hdr.portal == 0)
		return examine_ping(core, rx);
	entry = match(core, rx, ULNET_EXPOSE_GET);
	if (entry == NULL)
		return UL_RX_LATER;
	if (!claim(core, entry, rx, UL_MIN(rx->hdr.wanted, ULNET_MAX_PAYLOAD)))
		return drop(core, rx);
	return begin_transfer(core, rx, &entry->md, &entry->md.buf);
}

/* The operation that awaits this answer from this peer, or NULL. */
static struct ul_op *
find_op(const struct ulnet_core *core, const struct ul_rx *rx)
{
	struct ul_md *md = ul_md_find(core, rx->hdr.handle);
	struct ul_op *op;

	if (md == NULL || md->event == ULNET_EVENT_UNLINK || !md->expecting)
		return NULL;
	op = UL_CONTAINER(md, struct ul_op, md);
	if ((op->tx.nid != rx->from && !ul_routed_may_answer(&op->tx, rx) &&
	     !ul_path_same_node(core, op->tx.nid, rx->from)) ||
	    op->tx.hdr.type != (rx->hdr.type == UL_HDR_ACK ? UL_HDR_PUT : UL_HDR_GET))
		return NULL;
	return op;
}

void
ul_rx_blame(struct ul_rx *rx)
{
	/* A gateway is not to blame for what it passes on. */
	if (rx->ni_core->link->violated != NULL && !ul_hdr_is_routed(&rx->hdr))
		rx->ni_core->link->violated(rx, "an answer that is longer than its operation");
}

/* Whether the answer @hdr echoes a stamp of this incarnation. */
static bool
has_own_stamp(const struct ulnet_core *core, const struct ul_hdr *hdr)
{
	uint64_t stamp = ul_lnet_core_of(core)->stamp;

	return hdr->stamp == stamp ||
	       (ul_hdr_is_numbered(hdr) && (uint32_t)hdr->stamp == (uint32_t)stamp);
}

static UL_NOINLINE enum ul_verdict
examine_answer(struct ulnet_core *core, struct ul_rx *rx)
{
	const struct ul_hdr *hdr = &rx->hdr;
	unsigned owner = ul_handle_core(hdr->handle);
	bool ack = hdr->type == UL_HDR_ACK;
	int status = hdr->status;
	struct ul_op *op;

	if (!has_own_stamp(core, hdr) || owner >= core->runtime->core_count)
		return drop(core, rx);
	if (owner != core->index)
		return UL_RX_LATER;
	op = find_op(core, rx);
	if (op == NULL)
		return ul_routed_watch_answered(core, rx) ? UL_RX_DONE : drop(core, rx);
	rx->matched = true;
	rx->offset = 0;
	rx->length = ack ? hdr->wanted : hdr->length;
	if (UL_UNLIKELY(rx->length > op->length)) {
		rx->status = status = -EPROTO;
		if (core == rx->ni_core->core)
			ul_rx_blame(rx);
	}
	if (status == 0 && !ack && rx->length != 0) {
		if (rx->payload == NULL) {
			ul_tx_answered(&op->tx, 0, rx->length);
			return begin_transfer(core, rx, &op->md, &op->md.buf);
		}
		status = ul_buf_write(&op->md.buf, 0, rx->payload, rx->length, &op->tx.fault);
	}
	ul_tx_answered(&op->tx, status, rx->length);
	return UL_RX_DONE;
}

enum ul_verdict
ul_rx_match(struct ulnet_core *core, struct ul_rx *rx)
{
	return rx->hdr.type == UL_HDR_PUT ? examine_put(core, rx) : examine_get(core, rx);
}

enum ul_verdict
ul_rx_deliver(struct ulnet_core *core, struct ul_entry *entry, struct ul_rx *rx)
{
	return rx->hdr.type == UL_HDR_PUT ? deliver_put(core, entry, rx)
					  : begin_transfer(core, rx, &entry->md, &entry->md.buf);
}

enum ul_verdict
ul_rx_examine(struct ulnet_core *core, struct ul_rx *rx)
{
	if (rx->hdr.type != UL_HDR_PUT && rx->hdr.type != UL_HDR_GET)
		return examine_answer(core, rx);
	return ul_rx_is_numbered(rx) ? ul_once_examine(core, rx) : ul_rx_match(core, rx);
}

UL_NOINLINE enum ul_verdict
ul_rx_examine_arrival(struct ulnet_core *core, struct ul_rx *rx)
{
	rx->matched = false;
	if (UL_UNLIKELY(rx->hdr.portal >= ULNET_PORTALS))
		return drop(core, rx);
	/* While waiting PUTs are being matched again, a new PUT must queue behind them. */
	if (UL_UNLIKELY(ul_lnet_core_of(core)->retrying >> rx->hdr.portal & 1) &&
	    rx->hdr.type == UL_HDR_PUT)
		return UL_RX_LATER;
	return ul_rx_examine(core, rx);
}

static UL_INLINE void
deliver_to_last_match(const struct ul_entry *entry, const struct ul_hdr *hdr, uint64_t from,
		      uint32_t peer_core, const void *payload)
{
	struct ulnet_event event;

	ul_event_init(&event, ULNET_EVENT_PUT, &entry->md, hdr, from);
	event.peer_core = peer_core;
	event.length = hdr->length;
	if (entry->flags & ULNET_EXPOSE_LEND) {
		event.offset = 0;
		event.data = payload;
	} else if (hdr->length != 0) {
		ul_copy_payload((char *)entry->md.buf.addr + entry->md.buf.offset + hdr->offset,
				payload, hdr->length);
	}
	entry->md.fn(&event, entry->md.arg);
}

static UL_INLINE void
count_arrival(struct ul_ni_core *ni_core, uint32_t length)
{
	ul_count(&ni_core->counters.recv_count, 1);
	ul_count(&ni_core->counters.recv_length, length);
}

/* A PUT that hits the portal's last match is delivered right here; all else is examined in full. */
static UL_INLINE enum ul_verdict
receive(struct ul_rx *rx, uint64_t sender)
{
	struct ul_ni_core *ni_core = rx->ni_core;
	const struct ul_hdr *hdr = &rx->hdr;
	const struct ul_entry *entry = NULL;

	if (hdr->type == UL_HDR_PUT && rx->payload != NULL && !ul_hdr_is_numbered(hdr))
		entry = last_match_for(ul_lnet_core_of(ni_core->core), hdr, sender);
	count_arrival(ni_core, hdr->length);
	rx->answer_due = false;
	rx->status = 0;
	if (entry == NULL) {
		rx->sender = sender;
		return ul_rx_examine_arrival(ni_core->core, rx);
	}
	rx->length = hdr->length;
	rx->matched = true;
	rx->answer_due = ul_hdr_wants_answer(hdr) && !(entry->flags & ULNET_EXPOSE_NO_ACK);
	deliver_to_last_match(entry, hdr, sender, rx->peer_core, rx->payload);
	return UL_RX_DONE;
}

static UL_COLD enum ul_verdict
refuse(struct ul_rx *rx)
{
	struct ulnet_core *core = rx->ni_core->core;

	ul_log_limited(&core->exec.log_limit, core->exec.now, ULNET_LOG_WARNING,
		       "dropped a request from %s: it is not on the allow list",
		       UL_NID_TEXT(rx->from));
	rx->matched = rx->answer_due = false;
	rx->status = 0;
	return drop(core, rx);
}

enum ul_verdict
ul_lnet_receive(struct ul_rx *rx)
{
	uint64_t sender = rx->from;

	if (ul_lnet_has_peers(ul_lnet_core_of(rx->ni_core->core)) &&
	    ul_nid_type(sender) != ULNET_NET_SHM && (sender = ul_peers_arrival(rx)) == 0)
		return refuse(rx);
	return receive(rx, sender);
}

bool
ul_lnet_receive_now(const struct ul_channel *channel, uint64_t match_bits, uint64_t header_data,
		    uint64_t range, uint32_t portal, const void *payload)
{
	const struct ul_hdr hdr = {
		.match_bits = match_bits,
		.header_data = header_data,
		.offset = (uint32_t)range,
		.length = (uint32_t)(range >> 32),
		.portal = portal,
		.type = UL_HDR_PUT,
		.pid = ULNET_PID,
	};
	struct ul_ni_core *ni_core = channel->ni_core;
	const struct ul_entry *entry =
		last_match_for(ul_lnet_core_of(ni_core->core), &hdr, channel->next_hop);

	if (entry == NULL || (UL_UNLIKELY(ul_lnet_has_peers(ul_lnet_core_of(ni_core->core))) &&
			      ul_nid_type(channel->next_hop) != ULNET_NET_SHM))
		return false;
	count_arrival(ni_core, hdr.length);
	deliver_to_last_match(entry, &hdr, channel->next_hop, channel->peer_core, payload);
	return true;
}

static void
return_to_link(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);

	ul_rx_resume(rx, UL_RX_DONE);
}

static void
end_transfer(struct ul_rx *rx, struct ul_md *md)
{
	if (md->event == ULNET_EVENT_UNLINK) {
		ul_lnet_core_of(md->core)->parked_at = rx->parked_at;
		ul_lnet_core_of(md->core)->deferred = true;
		if (UL_UNLIKELY(rx->record != NULL))
			ul_once_moved(rx);
		else
			run_event(UL_CONTAINER(md, struct ul_entry, md), rx, rx->room);
		ul_lnet_core_of(md->core)->deferred = false;
		ul_lnet_core_of(md->core)->parked_at = rx->parked_at = 0;
	} else if (rx->status != 0) {
		UL_CONTAINER(md, struct ul_op, md)->tx.fault = rx->fault;
		ul_md_fail(md, rx->status);
	}
	ul_list_remove(&rx->link);
	if (!md->expecting)
		ul_md_touch(md);
}

/*
 * Thread: the core of rx->md. If that core has sent an abort, @rx returns by the same queue of
 * calls, so the link sees the abort before it reuses @rx.
 */
static void
on_moved(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);
	bool aborted = rx->aborting;

	if (UL_UNLIKELY(rx->md == NULL) && rx->hdr.type == UL_HDR_PUT && rx->hdr.portal == 0 &&
	    rx->status == 0 && rx->buf == &rx->room_buf && !ul_rx_is_in_transit(rx)) {
		ul_push_receive(rx);
		return;
	}
	rx->aborting = false;
	if (rx->md != NULL)
		end_transfer(rx, rx->md);
	else if (rx->hdr.type == UL_HDR_GET)
		ul_rx_decide_answer(rx, false); /* a ping; any other is being forwarded */
	if (rx->owner == rx->ni_core->core && !aborted)
		return_to_link(call);
	else
		ul_exec_send(&rx->owner->exec, &rx->ni_core->core->exec, call, return_to_link);
}

void
ul_lnet_moved(struct ul_rx *rx, int status)
{
	rx->status = status;
	ul_exec_send(&rx->ni_core->core->exec, &rx->owner->exec, &rx->call, on_moved);
}

static void
on_abort(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, abort);

	if (ul_hdr_is_routed(&rx->hdr))
		ul_routed_abort(rx, rx->abort_status);
	else
		rx->ni_core->link->abort_rx(rx, rx->abort_status);
}

void
ul_rx_abort(struct ul_rx *rx, int status)
{
	if (rx->aborting)
		return;
	rx->aborting = true;
	rx->abort_status = status;
	ul_exec_send(&rx->owner->exec, &rx->ni_core->core->exec, &rx->abort, on_abort);
}
