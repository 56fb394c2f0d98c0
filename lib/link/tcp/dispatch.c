/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Giving a request to a socket of its channel. A request that cannot be copied into the batch at
 * once becomes a queued_tx, in the queue of a socket that this core or another polls. The request
 * then ends only when the queued_tx, and any abort sent after the queued_tx, are both back on the
 * request's core.
 */
#include "link/tcp/conn.h"

static bool
is_local(const struct tcp_queued_tx *queued_tx)
{
	return queued_tx->conn->fixed.group_core == queued_tx->group_core;
}

static void
call_socket_core(struct tcp_queued_tx *queued_tx, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(queued_tx->group_core->ni_core),
		     ul_tcp_exec(queued_tx->conn->fixed.ni_core), call, fn);
}

static void
call_request_core(struct tcp_queued_tx *queued_tx, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(queued_tx->conn->fixed.ni_core),
		     ul_tcp_exec(queued_tx->group_core->ni_core), call, fn);
}

static void
call_returned(struct tcp_queued_tx *queued_tx)
{
	struct tcp_group_core *group_core = queued_tx->group_core;
	struct ul_tx *tx = queued_tx->tx;

	if (--queued_tx->calls_in_flight != 0)
		return;
	if (queued_tx->status == 0)
		ul_tx_sent(&group_core->channel, tx);
	else
		ul_tx_failed(tx, queued_tx->status, queued_tx->out.left);
	ul_pool_put(group_core->ni_core->queued_tx_pool, queued_tx);
	group_core->queued_txs--;
	ul_tcp_group_core_put(group_core);
}

static void
on_return(struct ul_call *call)
{
	call_returned(UL_CONTAINER(call, struct tcp_queued_tx, call));
}

static void
on_frame_done(struct tcp_out *out, int status)
{
	struct tcp_queued_tx *queued_tx = UL_CONTAINER(out, struct tcp_queued_tx, out);

	queued_tx->status = status;
	if (is_local(queued_tx))
		call_returned(queued_tx);
	else
		call_request_core(queued_tx, &queued_tx->call, on_return);
}

static void
on_arrival(struct ul_call *call)
{
	struct tcp_queued_tx *queued_tx = UL_CONTAINER(call, struct tcp_queued_tx, call);

	if (queued_tx->tx->movable)
		ul_monitor_start(&queued_tx->conn->fixed.group_core->channel);
	else if (queued_tx->observed)
		ul_monitor_observe(&queued_tx->conn->fixed.group_core->channel);
	if (ul_tcp_can_send(queued_tx->conn))
		ul_tcp_enqueue(queued_tx->conn, &queued_tx->out, &queued_tx->tx->hdr);
	else
		on_frame_done(&queued_tx->out, queued_tx->conn->fixed.group_core->status);
}

static UL_NOINLINE void
queue_tx(struct tcp_group_core *group_core, struct tcp_conn *conn, struct ul_tx *tx)
{
	struct tcp_ni_core *ni_core = group_core->ni_core;
	struct tcp_queued_tx *queued_tx = ul_pool_get(ni_core->queued_tx_pool);

	if (queued_tx == NULL) {
		ul_dispatch_starve(&ni_core->base, tx, ni_core->queued_tx_pool,
				   &ni_core->queued_tx_waiter);
		return;
	}
	tx->carrier = queued_tx;
	queued_tx->tx = tx;
	queued_tx->group_core = group_core;
	queued_tx->conn = conn;
	queued_tx->calls_in_flight = 1;
	queued_tx->out.done = on_frame_done;
	queued_tx->out.buf = tx->buf;
	queued_tx->out.fault = &tx->fault;
	queued_tx->out.offset = tx->buf_offset;
	queued_tx->out.left = UL_LEFT_NO;
	group_core->queued_txs++;
	group_core->refs++;
	/* No socket of an open group_core has been shut down. */
	if (is_local(queued_tx)) {
		ul_tcp_enqueue(conn, &queued_tx->out, &tx->hdr);
		return;
	}
	queued_tx->observed = ul_timer_running(&group_core->channel.monitor.tick);
	call_socket_core(queued_tx, &queued_tx->call, on_arrival);
}

static void
on_abort_return(struct ul_call *call)
{
	call_returned(UL_CONTAINER(call, struct tcp_queued_tx, abort));
}

static void
on_abort(struct ul_call *call)
{
	struct tcp_queued_tx *queued_tx = UL_CONTAINER(call, struct tcp_queued_tx, abort);

	ul_tcp_out_abort(&queued_tx->out, queued_tx->abort_status);
	call_request_core(queued_tx, call, on_abort_return);
}

void
ul_tcp_abort_tx(struct ul_tx *tx, int status)
{
	struct tcp_queued_tx *queued_tx = tx->carrier;

	if (is_local(queued_tx)) {
		ul_tcp_out_abort(&queued_tx->out, status);
		return;
	}
	queued_tx->abort_status = status;
	queued_tx->calls_in_flight++;
	call_socket_core(queued_tx, &queued_tx->abort, on_abort);
}

static UL_INLINE bool
is_bulk(const struct tcp_ni_core *ni_core, const struct ul_hdr *hdr)
{
	return UL_TCP_HEAD_SIZE + hdr->length >= ni_core->min_bulk;
}

/* Rank a socket: first by its type, then by whether this core polls it. Any socket can be used. */
static unsigned
rank(const struct tcp_group_core *group_core, const struct tcp_conn *conn, enum tcp_type wanted)
{
	unsigned fit = conn->fixed.type == wanted ? 2 : conn->fixed.type != UL_TCP_BULK_IN;

	return 1 + 2 * fit + (conn->fixed.group_core == group_core);
}

/* Sockets that are equally good take turns. */
static struct tcp_conn *
choose(struct tcp_group_core *group_core, const struct ul_hdr *hdr)
{
	struct tcp_conn *newest =
		atomic_load_explicit(&group_core->shared->newest, memory_order_acquire);
	bool bulk = is_bulk(group_core->ni_core, hdr);
	struct tcp_conn *last =
		bulk && group_core->last_bulk != NULL ? group_core->last_bulk : newest;
	struct tcp_conn *conn = last, *best = last;
	unsigned most = 0;

	do {
		unsigned value;

		conn = conn->fixed.older != NULL ? conn->fixed.older : newest;
		value = rank(group_core, conn, bulk ? UL_TCP_BULK_OUT : UL_TCP_CONTROL);
		if (value > most) {
			most = value;
			best = conn;
		}
	} while (conn != last);
	if (bulk)
		group_core->last_bulk = best;
	return best;
}

/*
 * Buffers with T10 tuples are not batched here: the tuple check can fail, and ul_tcp_send() cannot
 * return a failure.
 */
static UL_INLINE bool
try_batch(struct tcp_conn *conn, struct ul_tx *tx)
{
	const struct ul_hdr *hdr = &tx->hdr;
	uint8_t *payload;

	if (UL_UNLIKELY(!ul_tcp_fits(conn, hdr->length) || tx->buf->pi != NULL))
		return false;
	if (UL_LIKELY(!(conn->flow.peer_lazy >> hdr->portal & 1))) {
		if (ul_hdr_wants_answer(hdr)) {
			if (UL_UNLIKELY(conn->flow.window == 0))
				return false;
			conn->flow.window -= conn->fixed.format.extended;
		}
		payload = ul_tcp_batch(conn, hdr);
	} else if (ul_tcp_take_credit(conn, hdr)) {
		uint8_t *head = conn->batch + conn->tx.end;

		payload = ul_tcp_batch(conn, hdr);
		ul_tcp_head_retype(head, UL_TCP_FRAME_CREDITED, 0);
	} else {
		return false;
	}
	ul_buf_read(tx->buf, 0, payload, hdr->length, &tx->fault);
	return true;
}

static UL_NOINLINE bool
dispatch(struct tcp_group_core *group_core, struct ul_tx *tx)
{
	struct tcp_conn *conn = choose(group_core, &tx->hdr);

	if (conn->fixed.group_core == group_core && try_batch(conn, tx))
		return true;
	queue_tx(group_core, conn, tx);
	return false;
}

static bool
is_untellable(const struct tcp_group_core *group_core, const struct ul_hdr *hdr)
{
	return UL_UNLIKELY(hdr->status != 0) && !group_core->shared->extended;
}

/*
 * Routed messages are exempt from flow.h. A router stops reading a socket while it has no buffer,
 * so two senders could each wait for credits that are stuck behind the other's message.
 */
bool
ul_tcp_send_routed_now(struct ul_channel *channel, const struct ul_hdr *hdr, const void *payload)
{
	struct tcp_group_core *group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);
	struct tcp_conn *conn = group_core->control_conn;

	if (is_untellable(group_core, hdr))
		return true;
	if (UL_UNLIKELY(conn == NULL || !conn->fixed.format.extended)) {
		if (hdr->length > UL_TCP_ROOM || !ul_channel_carries(channel, hdr))
			return false;
		conn = choose(group_core, hdr);
		if (conn->fixed.group_core != group_core)
			return false;
	}
	if (UL_UNLIKELY(!ul_tcp_fits(conn, hdr->length)))
		return false;
	if (hdr->length != 0)
		ul_copy_payload(ul_tcp_batch(conn, hdr), payload, hdr->length);
	else
		ul_tcp_batch(conn, hdr);
	return true;
}

static UL_NOINLINE bool
send_routed(struct tcp_group_core *group_core, struct ul_tx *tx)
{
	if (is_untellable(group_core, &tx->hdr) ||
	    (ul_buf_is_plain(tx->buf) &&
	     ul_tcp_send_routed_now(&group_core->channel, &tx->hdr, ul_tx_payload(tx))))
		return true;
	if (!ul_channel_carries(&group_core->channel, &tx->hdr))
		return ul_channel_decline(&group_core->channel, tx);
	queue_tx(group_core, choose(group_core, &tx->hdr), tx);
	return false;
}

bool
ul_tcp_send(struct ul_channel *channel, struct ul_tx *tx)
{
	struct tcp_group_core *group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);
	struct tcp_conn *conn = group_core->control_conn;

	if (UL_UNLIKELY(ul_hdr_is_routed(&tx->hdr)))
		return send_routed(group_core, tx);
	if (UL_LIKELY(conn != NULL &&
		      (conn->fixed.format.extended || !is_bulk(group_core->ni_core, &tx->hdr)) &&
		      try_batch(conn, tx)))
		return true;
	return dispatch(group_core, tx);
}
