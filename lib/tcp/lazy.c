/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * PUTs that wait on lazy portals. Each is taken out of the stream, so that what follows it can be
 * read. At a socket's limit it stops reading for as long as waiting PUTs keep being taken. If none
 * is, the way to a buffer may lie further down the stream, so it reads on and refuses the excess.
 */
#include "tcp/conn.h"

#define PATIENCE_MS 250
#define SOCKET_BYTES (16U << 20)
#define PEER_BYTES (64U << 20)

static bool
is_full(const struct tcp_conn *conn)
{
	return conn->parked >= ul_tcp_tunables(conn->port)->lazy_limit ||
	       conn->spilled >= SOCKET_BYTES;
}

static void
lost_patience(struct ul_timer *timer)
{
	struct tcp_conn *conn = UL_CONTAINER(timer, struct tcp_conn, patience);

	conn->shedding = true;
	ul_tcp_unstall(conn);
}

bool
ul_tcp_lazy_wait(struct tcp_conn *conn)
{
	if (conn->shedding || !is_full(conn))
		return false;
	if (!ul_timer_running(&conn->patience)) {
		UL_TCP_COUNT(conn->port, pauses, 1);
		conn->patience.fn = lost_patience;
		ul_timer_start(&ul_tcp_exec(conn->port)->timers, &conn->patience, PATIENCE_MS);
	}
	return true;
}

static void
free_spill(struct ul_call *call)
{
	struct tcp_spill *spill = UL_CONTAINER(call, struct tcp_spill, call);

	ul_free(spill->engine, spill, sizeof(*spill) + spill->length);
}

static void
give_back(const struct tcp_conn *conn, struct tcp_spill *spill)
{
	if (spill != NULL)
		ul_exec_send(ul_tcp_exec(conn->port), ul_tcp_control_exec(conn->port), &spill->call,
			     free_spill);
}

static void
made_room(struct tcp_conn *conn)
{
	conn->shedding = false;
	ul_timer_stop(&conn->patience);
	ul_tcp_unstall(conn);
}

void
ul_tcp_spill_drop(struct tcp_xfer *xfer)
{
	struct tcp_conn *conn = xfer->conn;

	if (xfer->charged == 0)
		return;
	conn->spilled -= xfer->charged;
	conn->view->set->usage->spilled -= xfer->charged;
	xfer->charged = 0;
	give_back(conn, xfer->spill);
	xfer->spill = NULL;
}

static void ask_for_spill(struct tcp_conn *conn, uint32_t length);

/* The PUT that asked may have found a buffer since, and another may be waiting in its place. */
static void
on_spill(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, ask);
	struct tcp_payload *payload = &conn->payload;
	struct tcp_xfer *xfer = payload->reader;
	struct tcp_spill *spill = conn->granted;

	conn->asking = false;
	if (xfer == NULL || !xfer->parked) {
		give_back(conn, spill);
	} else if (xfer->charged != conn->asked) {
		give_back(conn, spill);
		ask_for_spill(conn, xfer->charged);
	} else if (spill == NULL) {
		ul_lnet_evict(&xfer->rx);
	} else {
		xfer->spill = spill;
		payload->spill_buf =
			(struct ulnet_buf){.addr = spill->data, .length = spill->length};
		payload->buf = &payload->spill_buf;
		payload->offset = 0;
		payload->keep = spill->length;
		ul_tcp_unstall(conn);
	}
	ul_tcp_view_put(conn->view);
}

/* Thread: the control lane. */
static void
make_spill(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, ask);
	struct ulnet_core *core = conn->port->port.core;
	struct tcp_spill *spill = ul_alloc(core->engine, sizeof(*spill) + conn->asked, core->node);

	if (spill != NULL) {
		spill->engine = core->engine;
		spill->length = conn->asked;
	}
	conn->granted = spill;
	ul_exec_send(&core->engine->control, &core->exec, call, on_spill);
}

static void
ask_for_spill(struct tcp_conn *conn, uint32_t length)
{
	if (conn->asking)
		return;
	conn->asking = true;
	conn->asked = length;
	conn->view->holds++;
	ul_exec_send(ul_tcp_exec(conn->port), ul_tcp_control_exec(conn->port), &conn->ask,
		     make_spill);
}

/* Those that were visiting other cores when the limit was reached may exceed it. */
static bool
has_place(const struct tcp_xfer *xfer)
{
	const struct tcp_conn *conn = xfer->conn;

	return !(conn->shedding && is_full(conn)) &&
	       conn->parked < ul_tcp_tunables(conn->port)->lazy_limit + UL_TCP_MAX_BUSY &&
	       (xfer->whole || conn->view->set->usage->spilled + xfer->rx.hdr.length <= PEER_BYTES);
}

bool
ul_tcp_park(struct ul_rx *rx)
{
	struct tcp_xfer *xfer = UL_CONTAINER(rx, struct tcp_xfer, rx);
	struct tcp_conn *conn = xfer->conn;
	struct tcp_set *set = conn->view->set;

	xfer->refused = true; /* unless it matches in the end */
	if (conn->view->evicting || (!xfer->whole && conn->fd < 0))
		return false;
	if (!has_place(xfer)) {
		UL_TCP_COUNT(conn->port, lazy_refused, 1);
		UL_TCP_LOG(conn->port, ULNET_LOG_WARNING,
			   "a PUT from %s cannot wait on portal %u: expose more buffers or raise "
			   "lazy_limit",
			   UL_NID_TEXT(rx->from), rx->hdr.portal);
		return false;
	}
	xfer->parked = true;
	conn->parked++;
	conn->busy--;
	ul_tcp_unstall(conn);
	if (!xfer->whole) {
		xfer->charged = rx->hdr.length;
		conn->spilled += xfer->charged;
		set->usage->spilled += xfer->charged;
		ask_for_spill(conn, xfer->charged);
	}
	return true;
}

void
ul_tcp_unpark(struct tcp_xfer *xfer)
{
	xfer->parked = false;
	xfer->conn->parked--;
	xfer->conn->busy++;
	made_room(xfer->conn);
}

void
ul_tcp_evict(struct tcp_conn *conn)
{
	for (uint32_t i = 0; conn->parked != 0 && i < conn->touched; i++)
		if (conn->xfers[i].parked)
			ul_lnet_evict(&conn->xfers[i].rx);
}
