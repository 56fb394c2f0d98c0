/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A request that waits in the queue of a socket, which this core or another may poll. The request
 * ends only when the queued_tx, and any abort sent after it, are both back on the request's core.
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

	if (ul_tcp_can_send(queued_tx->conn))
		ul_tcp_enqueue(queued_tx->conn, &queued_tx->out, &queued_tx->tx->hdr);
	else
		on_frame_done(&queued_tx->out, queued_tx->conn->fixed.group_core->status);
}

bool
ul_tcp_queue_tx(struct tcp_group_core *group_core, struct tcp_conn *conn, struct ul_tx *tx)
{
	struct tcp_queued_tx *queued_tx = ul_pool_get(group_core->ni_core->queued_tx_pool);

	if (queued_tx == NULL)
		return false;
	tx->carrier = queued_tx;
	queued_tx->tx = tx;
	queued_tx->group_core = group_core;
	queued_tx->conn = conn;
	queued_tx->calls_in_flight = 1;
	queued_tx->out.done = on_frame_done;
	queued_tx->out.buf = tx->buf;
	queued_tx->out.fault = &tx->fault;
	queued_tx->out.offset = 0;
	queued_tx->out.left = UL_LEFT_NO;
	group_core->queued_txs++;
	group_core->refs++;
	/* No socket of an open group_core has been shut down. */
	if (is_local(queued_tx))
		ul_tcp_enqueue(conn, &queued_tx->out, &tx->hdr);
	else
		call_socket_core(queued_tx, &queued_tx->call, on_arrival);
	return true;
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
