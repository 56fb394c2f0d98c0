/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting a PUT, a GET, a ping or a watch, and what the link reports about the send.
 *
 * ulnet_put() first offers a small PUT without ACK to the link's put_now (see sent.h). Any other
 * operation goes through start(), which takes a descriptor and hands its request to a channel. The
 * peer receives the request in ul_lnet_receive() (rx.c), and md.c runs the initiator's final event.
 */
#include "lnet/latency.h"
#include "lnet/peers/use.h"
#include "util/sized.h"

static struct ul_op *
op_of(struct ul_tx *tx)
{
	return UL_CONTAINER(tx, struct ul_op, tx);
}

static UL_INLINE void
await_answer(struct ul_op *op, struct ul_channel *channel)
{
	op->channel = channel;
	ul_list_append(&channel->awaiting, &op->tx.link);
}

static UL_INLINE void
end_sending(struct ul_op *op)
{
	UL_ASSERT_OWNER(&op->md.core->exec);
	assert(op->md.sending);
	op->md.sending = false;
	op->tx.carrier = NULL;
	ul_list_remove(&op->tx.link);
	ul_md_touch(&op->md);
}

static UL_NOINLINE void
end_without_op(struct ul_tx *tx, int status, enum ul_left left)
{
	tx->carrier = NULL;
	ul_list_remove(&tx->link);
	tx->done(tx, status, left);
}

void
ul_tx_sent(struct ul_channel *channel, struct ul_tx *tx)
{
	struct ul_op *op = op_of(tx);

	if (UL_UNLIKELY(tx->done != NULL)) {
		end_without_op(tx, 0, UL_LEFT_YES);
		return;
	}
	end_sending(op);
	if (op->md.expecting && channel->lost != 0)
		ul_md_fail(&op->md, channel->lost);
	else if (op->md.expecting)
		await_answer(op, channel);
}

void
ul_tx_failed(struct ul_tx *tx, int status, enum ul_left left)
{
	struct ul_op *op = op_of(tx);

	assert(status != 0);
	if (tx->done != NULL) {
		end_without_op(tx, status, left);
		return;
	}
	if (ul_hdr_is_routed(&tx->hdr) && ul_op_reroute(op, status, left))
		return;
	op->left = left;
	ul_md_fail(&op->md, status);
	end_sending(op);
}

void
ul_channel_lost(struct ul_channel *channel, int status)
{
	channel->lost = status;
	ul_routed_channel_lost(channel, status);
	UL_LIST_FOREACH(node, &channel->awaiting) {
		ul_list_remove(node);
		ul_tx_answered(UL_CONTAINER(node, struct ul_tx, link), status, 0);
	}
	/* A watch that began after the channel had closed expects nothing from the channel. */
	UL_LIST_FOREACH(node,
			ul_hash_bucket(channel->ni_core->dispatch.watch_table, channel->next_hop)) {
		struct ul_op *watch = UL_CONTAINER(node, struct ul_op, tx.link);

		if (ul_channel_serves(channel, watch->tx.next_hop, watch->tx.peer_core) &&
		    (channel->closed == 0 || channel->closed > watch->closes))
			ul_resend_watch_lost(watch, channel, status);
	}
	ul_resend_channel_lost(channel);
}

void
ul_tx_answered(struct ul_tx *tx, int status, uint32_t length)
{
	struct ul_op *op = op_of(tx);

	if (!op->md.expecting)
		return;
	if (status != 0)
		ul_md_fail(&op->md, status);
	op->md.expecting = false;
	op->length = length;
	ul_md_touch(&op->md);
}

static UL_INLINE bool
takes_recent_path(const struct ul_lnet_core *lnet, const struct ulnet_op *args)
{
	return ul_op_goes_to(args, &lnet->recent_nid) && ul_recent_path_holds(lnet, args);
}

static UL_INLINE int
check(const struct ulnet_core *core, const struct ulnet_op *args, uint32_t flags)
{
	int rc;

	if (UL_UNLIKELY((args->flags & ~flags) != 0 || !ul_peer_core_is_valid(args->peer_core) ||
			args->portal >= ULNET_PORTALS || args->fn == NULL))
		return -EINVAL;
	/* Portal 0 is for pings, and a kernel crashes on an offset past its ping buffer's end. */
	if (UL_UNLIKELY(args->portal == 0) && args->offset != 0)
		return -EINVAL;
	rc = ul_buf_check(&args->buf);
	if (UL_UNLIKELY(rc != 0))
		return rc;
	if (UL_UNLIKELY(ul_buf_length(&args->buf) > ULNET_MAX_PAYLOAD))
		return -EMSGSIZE;
	return UL_UNLIKELY(core->refusing) ? -ESHUTDOWN : 0;
}

static UL_INLINE void
describe(struct ul_op *op, const struct ulnet_op *args, enum ul_hdr_type type, uint64_t stamp)
{
	struct ul_hdr *hdr = &op->tx.hdr;
	uint32_t length = ul_buf_length(&args->buf);
	bool put = type == UL_HDR_PUT;

	op->md.expecting = !put || (args->flags & ULNET_PUT_ACK);
	op->length = length;
	op->tx.flags = args->flags;
	hdr->stamp = op->md.expecting ? stamp : UL_NO_HANDLE;
	hdr->handle = op->md.expecting ? op->md.handle : UL_NO_HANDLE;
	hdr->match_bits = args->match_bits;
	hdr->header_data = put ? args->header_data : 0;
	hdr->offset = args->offset;
	hdr->wanted = put ? 0 : length;
	hdr->length = put ? length : 0;
	hdr->portal = args->portal;
	hdr->type = type;
}

static UL_COLD void
first_use(struct ul_op *op, struct ul_ni_core *ni_core)
{
	op->ni_core = ni_core;
	op->tx.buf = &op->md.buf;
	op->tx.hdr.pid = ULNET_PID;
	ul_list_init(&op->tx.link);
}

/* Hand the request to a channel, or to a dial. Returns whether the request has left already. */
static UL_INLINE bool
dispatch(struct ul_ni_core *ni_core, struct ul_op *op, bool wants_answer)
{
	struct ul_channel *channel = ni_core->dispatch.recent;

	UL_RUN_AS(&ni_core->core->exec);
	if (UL_UNLIKELY(!ul_dispatch_is_recent(&ni_core->dispatch, op->tx.next_hop,
					       op->tx.peer_core))) {
		channel = ul_channel_pick(&ni_core->dispatch, op->tx.next_hop, op->tx.peer_core);
		if (channel == NULL) {
			ul_dispatch_dial(ni_core, &op->tx);
			return false;
		}
	}
	if (!ni_core->link->send(channel, &op->tx))
		return false;
	if (wants_answer)
		await_answer(op, channel);
	return true;
}

static UL_INLINE void
start_deadline(struct ul_op *op, const struct ulnet_op *args, const struct ul_ni_core *ni_core,
	       struct ulnet_core *core)
{
	ul_timer_start(&core->exec.timers, &op->md.deadline,
		       args->timeout_ms != 0 ? args->timeout_ms
					     : ni_core->ni->tunables.transaction_timeout);
}

/* Take a descriptor for @path. */
static UL_INLINE struct ul_op *
open_op(struct ulnet_core *core, const struct ulnet_op *args, enum ulnet_event_type event,
	const struct ul_path *path)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	struct ul_ni_core *ni_core = path->ni_core;
	struct ul_pool_set *pool = lnet->pools[ni_core->ni->index];
	struct ul_op *op;

	if (UL_LIKELY(ul_pool_in_use(pool) < lnet->op_caps[ni_core->ni->index]))
		op = ul_pool_get(pool);
	else
		op = ul_op_take_spare(lnet, path);
	if (UL_UNLIKELY(op == NULL))
		return NULL;
	if (UL_UNLIKELY(op->ni_core == NULL))
		first_use(op, ni_core);
	ul_md_open(&op->md, core, ni_core->ni->index, &args->buf, args->fn, args->arg);
	if (event != ULNET_EVENT_WATCH_DONE)
		ul_latency_begin(ni_core, op);
	op->md.event = (uint8_t)event;
	op->tx.nid = path->nid;
	op->tx.next_hop = path->next_hop;
	op->tx.peer_core = (uint8_t)args->peer_core;
	return op;
}

/* @path is that of @selected or of @route, or if both are NULL the core's recent path. */
static UL_INLINE int
launch(struct ulnet_core *core, const struct ulnet_op *args, enum ulnet_event_type event,
       const struct ul_path *path, const struct ul_selected *selected,
       const struct ul_route_choice *route, ulnet_handle_t *handle)
{
	bool put = event == ULNET_EVENT_PUT_DONE, wants_answer, sending, movable;
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	struct ul_op *op = open_op(core, args, event, path);
	struct ul_ni_core *ni_core = path->ni_core;

	if (UL_UNLIKELY(op == NULL))
		return -EAGAIN;
	describe(op, args, put ? UL_HDR_PUT : UL_HDR_GET, lnet->stamp);
	if (selected != NULL) {
		ul_op_begin_path(op, selected);
	} else if (route != NULL) {
		op->addressed = ul_nid_pack(&args->peer);
		ul_op_set_path(op, path);
		ul_op_begin_route(op, route);
	} else {
		ul_recent_path_count(lnet, put ? UL_HDR_PUT : UL_HDR_GET);
	}
	movable = selected != NULL && selected->movable_peer != 0 &&
		  ul_resend_begin(op, selected->movable_peer);
	if (handle != NULL)
		*handle = op->md.handle;
	if (movable) {
		start_deadline(op, args, ni_core, core);
		return 0;
	}

	/* Not read back from md: that load would wait for the message's stores to drain. */
	wants_answer = !put || (args->flags & ULNET_PUT_ACK);
	sending = !dispatch(ni_core, op, wants_answer);
	op->md.sending = sending;
	if (sending || wants_answer)
		start_deadline(op, args, ni_core, core);
	else
		ul_list_append(&lnet->unsettled, &op->md.unsettled);
	return 0;
}

/* If no route leads to the NID that was given, another NID of the same peer will do. */
static int
choose_route(struct ulnet_core *core, const struct ulnet_op *args, struct ul_route_choice *route)
{
	uint64_t given = ul_nid_pack(&args->peer), source = ul_nid_pack(&args->source), nid;
	int rc = ul_route_choose(core, given, source, args->peer_core, route);

	if (args->portal == 0 || source != 0)
		return rc;
	if (rc == 0)
		ul_peers_routed_send(core, given);
	for (unsigned i = 0; rc != 0 && (nid = ul_peers_nid_at(core, given, i)) != 0; i++)
		rc = ul_route_choose(core, nid, 0, args->peer_core, route);
	return rc;
}

static UL_NOINLINE int
route_and_launch(struct ulnet_core *core, const struct ulnet_op *args, enum ulnet_event_type event,
		 ulnet_handle_t *handle)
{
	struct ul_route_choice route;
	int rc = choose_route(core, args, &route);

	return rc < 0 ? rc : launch(core, args, event, &route.path, NULL, &route, handle);
}

static UL_NOINLINE int
select_and_launch(struct ulnet_core *core, const struct ulnet_op *args, enum ulnet_event_type event,
		  ulnet_handle_t *handle)
{
	struct ul_selected selected;
	int rc = ul_path_select(core, args, &selected);

	if (rc == UL_SELECTED_ONCE)
		return launch(core, args, event, &selected.path, &selected, NULL, handle);
	if (rc == -EHOSTUNREACH)
		return route_and_launch(core, args, event, handle);
	return rc < 0 ? rc : launch(core, args, event, &selected.path, NULL, NULL, handle);
}

static UL_INLINE int
start(struct ulnet_core *core, const struct ulnet_op *args, enum ulnet_event_type event,
      ulnet_handle_t *handle)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	int rc = check(core, args, event == ULNET_EVENT_PUT_DONE ? ULNET_PUT_ACK : ULNET_GET_FILLS);

	if (UL_UNLIKELY(rc != 0))
		return rc;
	if (!takes_recent_path(lnet, args))
		return select_and_launch(core, args, event, handle);
	return launch(core, args, event, &lnet->recent, NULL, NULL, handle);
}

static int
read_args(const struct ulnet_core *core, struct ulnet_op *args, const struct ulnet_op *given)
{
	if (core == NULL || given == NULL)
		return -EINVAL;
	return ul_sized_read(args, sizeof(*args), given,
			     UL_SIZE_THROUGH(struct ulnet_op, reserved));
}

/* For a caller built against another version of the header, and for pings. */
static UL_COLD int
start_slowly(struct ulnet_core *core, const struct ulnet_op *given, enum ulnet_event_type event,
	     ulnet_handle_t *handle)
{
	struct ulnet_op args;
	int rc = read_args(core, &args, given);

	return rc != 0 ? rc : start(core, &args, event, handle);
}

static UL_NOINLINE int
start_put(struct ulnet_core *core, const struct ulnet_op *args, ulnet_handle_t *handle)
{
	return start(core, args, ULNET_EVENT_PUT_DONE, handle);
}

/* Whether this is a valid PUT without ACK for the peer of the recent path. */
static UL_INLINE bool
may_put_now(const struct ulnet_core *core, const struct ulnet_op *args)
{
	const struct ulnet_buf *buf = &args->buf;

	return buf->length <= ULNET_MAX_PAYLOAD && ul_buf_is_plain(buf) &&
	       (args->flags | buf->iov_count | buf->flags) == 0 &&
	       (buf->addr != NULL || (buf->length | buf->offset) == 0) &&
	       args->portal - 1 < ULNET_PORTALS - 1 && args->fn != NULL && !core->refusing &&
	       ul_op_goes_to(args, &ul_lnet_core_of(core)->recent_nid) &&
	       ul_sent_count(&ul_lnet_core_of(core)->sent) < UL_SENT_SLOTS;
}

/* @counted says whether the recent path has a recent_use. */
static UL_INLINE int
try_put_now(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle,
	    bool counted)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	struct ul_ni_core *ni_core = lnet->recent.ni_core;
	struct ul_sent_put *put;
	uint32_t slot;

	if (ni_core->link->put_now == NULL || !may_put_now(core, op) ||
	    (counted && !ul_recent_path_holds(lnet, op)) ||
	    !ul_dispatch_is_recent(&ni_core->dispatch, lnet->recent.next_hop, op->peer_core) ||
	    !ni_core->link->put_now(ni_core->dispatch.recent, op))
		return start_put(core, op, handle);
	if (counted)
		ul_recent_path_count(lnet, UL_HDR_PUT);
	slot = lnet->sent.last++ % UL_SENT_SLOTS;
	put = &lnet->sent.slots[slot];
	put->fn = op->fn;
	put->arg = op->arg;
	put->match_bits = op->match_bits;
	put->header_data = op->header_data;
	put->portal = op->portal;
	put->offset = op->offset;
	put->handle = ul_handle_make(lnet, 0, slot);
	put->nid = lnet->recent.nid;
	put->length = op->buf.length;
	if (handle != NULL)
		*handle = put->handle;
	return 0;
}

static UL_NOINLINE int
put_counted(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	return try_put_now(core, op, handle, true);
}

int
ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	if (UL_UNLIKELY(core == NULL || op == NULL || op->size != sizeof(*op)))
		return start_slowly(core, op, ULNET_EVENT_PUT_DONE, handle);
	UL_RUN_AS(&core->exec);
	if (UL_UNLIKELY(ul_lnet_core_of(core)->peers.recent_use != NULL))
		return put_counted(core, op, handle);
	return try_put_now(core, op, handle, false);
}

int
ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	if (UL_UNLIKELY(core == NULL || op == NULL || op->size != sizeof(*op)))
		return start_slowly(core, op, ULNET_EVENT_GET_DONE, handle);
	return start(core, op, ULNET_EVENT_GET_DONE, handle);
}

int
ulnet_ping(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	struct ulnet_op args;
	void *sink;
	int rc = read_args(core, &args, op);

	if (rc == 0 && core->refusing)
		rc = -ESHUTDOWN;
	if (rc == 0)
		rc = ulnet_buf_get(core, UL_PING_SINK, &sink);
	if (rc != 0)
		return rc;
	args.size = sizeof(args);
	args.flags = 0;
	args.match_bits = UL_PING_BITS;
	args.portal = 0;
	args.offset = 0;
	args.buf = (struct ulnet_buf){.addr = sink, .length = UL_PING_SINK};
	rc = start_slowly(core, &args, ULNET_EVENT_PING_DONE, handle);
	if (rc != 0)
		ulnet_buf_put(core, sink);
	return rc;
}

void
ul_watch_arm(struct ul_op *watch)
{
	struct ul_dispatch *hops = &watch->ni_core->dispatch;

	watch->md.expecting = true;
	watch->tx.hdr = UL_WATCH_HDR;
	watch->closes = hops->closes;
	ul_list_append(ul_hash_bucket(hops->watch_table, watch->tx.next_hop), &watch->tx.link);
}

int
ulnet_watch(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	struct ulnet_op args;
	struct ul_route_choice route;
	struct ul_selected selected;
	struct ul_op *watch;
	int rc = read_args(core, &args, op);

	if (rc != 0)
		return rc;
	if (args.fn == NULL)
		return -EINVAL;
	args.portal = 1; /* any but 0, so that any of the peer's NIDs will do */
	args.buf = (struct ulnet_buf){0};
	rc = core->refusing ? -ESHUTDOWN : ul_path_select(core, &args, &selected);
	if (rc == -EHOSTUNREACH && (rc = choose_route(core, &args, &route)) >= 0)
		selected.path = route.path;
	if (rc < 0)
		return rc;
	watch = open_op(core, &args, ULNET_EVENT_WATCH_DONE, &selected.path);
	if (watch == NULL)
		return -EAGAIN;
	watch->tx.nid = ul_nid_pack(&args.peer);
	ul_lnet_core_of(core)->resend.has_watched = true;
	ul_watch_arm(watch);
	if (ul_path_is_routed(&selected.path)) {
		ul_list_remove(&watch->tx.link);
		ul_routed_watch(watch);
	}
	if (args.timeout_ms != 0)
		ul_timer_start(&core->exec.timers, &watch->md.deadline, args.timeout_ms);
	if (handle != NULL)
		*handle = watch->md.handle;
	return 0;
}
