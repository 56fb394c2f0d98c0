/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A request that waits in a socket's queue, on its own core or another. It ends only when the
 * parcel, and any abort that was sent after it, have both come home.
 */
#include "link/tcp/conn.h"

static bool
is_local(const struct tcp_parcel *parcel)
{
	return parcel->conn->view == parcel->view;
}

static void
send_out(struct tcp_parcel *parcel, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(parcel->view->ni_core), ul_tcp_exec(parcel->conn->ni_core), call,
		     fn);
}

static void
send_home(struct tcp_parcel *parcel, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(parcel->conn->ni_core), ul_tcp_exec(parcel->view->ni_core), call,
		     fn);
}

static void
came_home(struct tcp_parcel *parcel)
{
	struct tcp_view *view = parcel->view;
	struct ul_tx *tx = parcel->tx;

	if (--parcel->away != 0)
		return;
	if (parcel->status == 0)
		ul_tx_sent(&view->channel, tx);
	else
		ul_tx_failed(tx, parcel->status, parcel->out.left);
	ul_pool_put(view->ni_core->parcel_pool, parcel);
	view->parcels--;
	ul_tcp_view_put(view);
}

static void
on_return(struct ul_call *call)
{
	came_home(UL_CONTAINER(call, struct tcp_parcel, call));
}

static void
departed(struct tcp_out *out, int status)
{
	struct tcp_parcel *parcel = UL_CONTAINER(out, struct tcp_parcel, out);

	parcel->status = status;
	if (is_local(parcel))
		came_home(parcel);
	else
		send_home(parcel, &parcel->call, on_return);
}

static void
on_arrival(struct ul_call *call)
{
	struct tcp_parcel *parcel = UL_CONTAINER(call, struct tcp_parcel, call);

	if (ul_tcp_can_send(parcel->conn))
		ul_tcp_enqueue(parcel->conn, &parcel->out, &parcel->tx->hdr);
	else
		departed(&parcel->out, parcel->conn->view->status);
}

bool
ul_tcp_parcel_send(struct tcp_view *view, struct tcp_conn *conn, struct ul_tx *tx)
{
	struct tcp_parcel *parcel = ul_pool_get(view->ni_core->parcel_pool);

	if (parcel == NULL)
		return false;
	tx->carrier = parcel;
	parcel->tx = tx;
	parcel->view = view;
	parcel->conn = conn;
	parcel->away = 1;
	parcel->out.done = departed;
	parcel->out.buf = tx->buf;
	parcel->out.fault = &tx->fault;
	parcel->out.offset = 0;
	parcel->out.left = UL_LEFT_NO;
	view->parcels++;
	view->holds++;
	/* The sockets of an open view can all send. */
	if (is_local(parcel))
		ul_tcp_enqueue(conn, &parcel->out, &tx->hdr);
	else
		send_out(parcel, &parcel->call, on_arrival);
	return true;
}

static void
on_abort_return(struct ul_call *call)
{
	came_home(UL_CONTAINER(call, struct tcp_parcel, abort));
}

static void
on_abort(struct ul_call *call)
{
	struct tcp_parcel *parcel = UL_CONTAINER(call, struct tcp_parcel, abort);

	ul_tcp_out_abort(&parcel->out, parcel->abort_status);
	send_home(parcel, call, on_abort_return);
}

void
ul_tcp_parcel_abort(struct ul_tx *tx, int status)
{
	struct tcp_parcel *parcel = tx->carrier;

	if (is_local(parcel)) {
		ul_tcp_out_abort(&parcel->out, status);
		return;
	}
	parcel->abort_status = status;
	parcel->away++;
	send_out(parcel, &parcel->abort, on_abort);
}
