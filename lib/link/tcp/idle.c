/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Closing an idle socket between ulnet nodes, so that neither application notices.
 *
 * The side that finds the socket idle closes its channel, so that new requests dial again, and
 * sends UL_TCP_IDLE_ASK. If the other side has nothing under way either, it closes its channel too
 * and agrees. Otherwise it declines, and the asker reopens its channel. All that either side had
 * sent is ahead of these frames in the stream, so the asker can close once it has read the
 * agreement. No step has a time limit, as neither channel holds a request meanwhile.
 */
#include "link/liveness.h"
#include "link/tcp/conn.h"

static bool
is_quiet(const struct tcp_conn *conn)
{
	const struct tcp_group_core *group_core = conn->fixed.group_core;

	return group_core->state == UL_TCP_GROUP_CORE_OPEN && group_core->queued_txs == 0 &&
	       ul_tcp_xfers_in_use(conn) == 0 && !ul_tcp_has_output(conn);
}

/* Returns whether the channel is closed now, and no other core can come to use the socket. */
static bool
try_close_channel(struct tcp_conn *conn)
{
	struct tcp_group_core *group_core = conn->fixed.group_core;
	enum tcp_group_use use = UL_TCP_USE_OWN;

	if (!is_quiet(conn))
		return false;
	if (conn->idle.asked)
		return true;
	if (!group_core->shared->replaceable ||
	    !ul_may_close_idle(conn->fixed.ni_core->base.ni, group_core->shared->nid) ||
	    ul_channel_is_awaited(&group_core->channel) ||
	    !atomic_compare_exchange_strong(&group_core->shared->use, &use, UL_TCP_USE_IDLE))
		return false;
	ul_channel_close(&group_core->channel);
	return true;
}

static void
close_if_quiet(struct tcp_conn *conn)
{
	if (is_quiet(conn))
		ul_tcp_close_idle(conn->fixed.group_core);
}

void
ul_tcp_idle_tick(struct tcp_conn *conn, uint32_t ms)
{
	struct tcp_conn_idle *idle = &conn->idle;

	idle->ms = ul_held_ms(idle->ms, ms, !idle->used);
	idle->used = false;
	if (idle->granted) {
		close_if_quiet(conn);
	} else if (!idle->asked && !idle->agreed &&
		   idle->ms >= ul_tcp_tunables(conn->fixed.ni_core)->idle_timeout &&
		   try_close_channel(conn)) {
		idle->asked = true;
		ul_tcp_send_portals(conn, UL_TCP_IDLE_ASK);
	}
}

static void
declined(struct tcp_conn *conn)
{
	struct tcp_group_core *group_core = conn->fixed.group_core;

	conn->idle.asked = false;
	conn->idle.ms = 0;
	/* If both have asked and we have agreed, the peer closes the socket. */
	if (conn->idle.agreed || group_core->state != UL_TCP_GROUP_CORE_OPEN)
		return;
	group_core->shared->use = UL_TCP_USE_OWN;
	ul_channel_open(&group_core->channel, &group_core->ni_core->base, group_core->shared->nid);
}

void
ul_tcp_idle_receive(struct tcp_conn *conn, uint32_t flags)
{
	struct tcp_conn_idle *idle = &conn->idle;

	if (idle->asked && !idle->granted && (flags & UL_TCP_IDLE_DECLINE))
		declined(conn);
	if (idle->asked && (flags & UL_TCP_IDLE_AGREE)) {
		idle->granted = true;
		close_if_quiet(conn);
	} else if (!idle->agreed && (flags & UL_TCP_IDLE_ASK)) {
		idle->agreed = try_close_channel(conn);
		ul_tcp_send_portals(conn, idle->agreed ? UL_TCP_IDLE_AGREE : UL_TCP_IDLE_DECLINE);
	}
}
