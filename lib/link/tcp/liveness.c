/* SPDX-License-Identifier: BSD-3-Clause */
/* Keepalives, and noticing a peer that has stalled or fallen silent: see link/liveness.h. */
#include "link/liveness.h"
#include "link/tcp/conn.h"

#define TICKS_PER_PERIOD 8
#define FEW_XFERS 16 /* a socket that is in use keeps the pages of this many transfers */
#define JUST_HEARD_NS (100 * UL_MS)

static uint32_t
tick_ms(const struct tcp_ni_core *ni_core)
{
	const struct ul_tunables *tunables = ul_tcp_tunables(ni_core);
	uint32_t period = ul_sooner(ul_sooner(tunables->timeout, tunables->peer_timeout),
				    ul_sooner(tunables->keepalive, tunables->idle_timeout));

	return UL_MAX(period / TICKS_PER_PERIOD, UL_SHORTEST_TICK_MS);
}

static void
await_tick(const struct tcp_ni_core *ni_core, struct ul_timer *timer)
{
	ul_timer_start(&ul_tcp_exec(ni_core)->timers, timer, tick_ms(ni_core));
}

static void
time_out(struct tcp_group_core *group_core, const char *why)
{
	UL_TCP_COUNT(group_core->ni_core, conn_timeouts, 1);
	ul_tcp_group_fail(group_core, -ETIMEDOUT, why);
}

static void
send_keepalive(struct tcp_conn *conn)
{
	if (!ul_tcp_can_send(conn) || ul_tcp_has_output(conn))
		return;
	UL_TCP_COUNT(conn->fixed.ni_core, keepalives, 1);
	ul_tcp_send_noop(conn, UL_TCP_KEEPALIVE);
}

void
ul_tcp_on_keepalive_request(struct ul_call *call)
{
	struct tcp_conn *conn = UL_CONTAINER(call, struct tcp_conn, control.keepalive);

	/* A ulnet peer may have closed with PUTs still in its socket, which a write would reset. */
	if (!conn->fixed.format.extended ||
	    ul_tcp_exec(conn->fixed.ni_core)->now >= conn->last_read + JUST_HEARD_NS)
		send_keepalive(conn);
	conn->control.keepalive_pending = false;
}

/* Requests that wait for flow control write nothing, so only a probe can reveal a dead socket. */
static void
probe_if_needed(struct tcp_conn *conn, bool heard)
{
	bool wanted = !heard && (conn->flow.has_held || ul_tcp_flow_is_waiting(conn));

	conn->flow.has_held = false;
	wanted |= atomic_exchange(&conn->fixed.group_core->shared->probe_wanted, false);
	if (wanted)
		ul_tcp_send_portals(conn, UL_TCP_PROBE);
}

/* Give back the memory that a socket's buffers and transfers have used, if they are all empty. */
static void
give_back_pages(struct tcp_conn *conn)
{
	const uint8_t *end = (const uint8_t *)&conn->xfers[conn->rx.xfers_used];

	if (!conn->has_pages || ul_tcp_xfers_in_use(conn) != 0 || ul_tcp_has_output(conn) ||
	    ul_tcp_is_mid_frame(conn) || ul_tcp_flow_is_waiting(conn))
		return;
	UL_TCP_OS(conn->fixed.ni_core->base.ni, discard, conn->batch, (size_t)(end - conn->batch));
	conn->has_pages = false;
	conn->rx.xfers_used = 0;
	ul_tcp_xfer_refill(conn);
}

static void
check_conn(struct ul_timer *timer)
{
	struct tcp_conn *conn = UL_CONTAINER(timer, struct tcp_conn, tick);
	struct tcp_ni_core *ni_core = conn->fixed.ni_core;
	const struct ul_tunables *tunables = ul_tcp_tunables(ni_core);
	struct tcp_conn_rx *rx = &conn->rx;
	struct tcp_conn_tx *tx = &conn->tx;
	bool mid_frame = ul_tcp_is_mid_frame(conn);
	bool heard = rx->seen;
	uint32_t ms = tick_ms(ni_core), limit = tunables->timeout + ms;

	/* While we do not read the socket, the peer's silence proves nothing. */
	if (heard || rx->suspended)
		conn->fixed.group_core->shared->signs_of_life++;
	rx->seen = false;
	rx->mid_frame_ms = ul_held_ms(rx->mid_frame_ms, ms, mid_frame && !rx->suspended && !heard);
	rx->paused_ms = ul_held_ms(rx->paused_ms, ms, rx->paused && rx->suspended);
	tx->blocked_ms = ul_held_ms(tx->blocked_ms, ms, tx->blocked && tx->idle_ms != 0);
	tx->idle_ms = ul_held_ms(tx->idle_ms, ms, true);
	if (rx->mid_frame_ms >= limit) {
		time_out(conn->fixed.group_core,
			 "it has left a message unfinished for longer than timeout");
	} else if (tx->blocked_ms >= limit) {
		time_out(conn->fixed.group_core, "it has taken no byte for longer than timeout");
	} else if (rx->paused_ms >= limit) {
		time_out(conn->fixed.group_core, "its PUTs fill a lazy portal, and the application "
						 "has taken none for longer than timeout");
	} else {
		await_tick(ni_core, timer);
		if (!heard || rx->xfers_used > FEW_XFERS)
			give_back_pages(conn);
		ul_tcp_lazy_tick(conn);
		if (conn->fixed.format.extended) {
			ul_tcp_idle_tick(conn, ms);
			probe_if_needed(conn, heard);
		}
		if (conn->fixed.type == UL_TCP_CONTROL && tunables->keepalive != 0 &&
		    tx->idle_ms + ms >= tunables->keepalive)
			send_keepalive(conn);
		/* Retry now: epoll reports nothing until a third of the send buffer is free. */
		if (tx->blocked && conn->fd >= 0)
			ul_tcp_unblock(conn);
	}
}

static void
check_group(struct ul_timer *timer)
{
	struct tcp_group_core *group_core = UL_CONTAINER(timer, struct tcp_group_core, tick);
	uint32_t ms = tick_ms(group_core->ni_core), signs = group_core->shared->signs_of_life;
	uint32_t limit = ul_tcp_tunables(group_core->ni_core)->peer_timeout;
	uint32_t unanswered_ms =
		ul_channel_tick(&group_core->channel, ms, signs == group_core->signs_seen);

	group_core->signs_seen = signs;
	/*
	 * A live ulnet peer may withhold an answer and send no keepalive, so probe it. The probe
	 * also draws a reset, as soon as it gets through, from a peer that closed while it was cut
	 * off.
	 */
	if (unanswered_ms != 0)
		group_core->shared->probe_wanted = true;
	/* A sign of life takes up to one tick to be counted, and another to be seen here. */
	if (unanswered_ms > limit + 2 * ms)
		time_out(group_core, "it has not answered for longer than peer_timeout");
	else
		await_tick(group_core->ni_core, timer);
}

void
ul_tcp_start_conn_tick(struct tcp_conn *conn)
{
	ul_timer_init(&conn->tick, check_conn);
	await_tick(conn->fixed.ni_core, &conn->tick);
}

void
ul_tcp_start_group_tick(struct tcp_group_core *group_core)
{
	ul_timer_init(&group_core->tick, check_group);
	if (ul_tcp_tunables(group_core->ni_core)->peer_timeout != 0)
		await_tick(group_core->ni_core, &group_core->tick);
}

/* Returns for how long the peer's host has owed an ACK, beyond two round trips. */
static uint32_t
sample_conn(struct tcp_conn *conn, uint32_t ms)
{
	struct ul_tcp_progress progress =
		UL_TCP_OS(conn->fixed.ni_core->base.ni, progress, conn->fd);
	struct tcp_conn_tx *tx = &conn->tx;
	bool still = progress.acked == tx->acked;
	bool owed = progress.owed || progress.probes_lost;

	tx->acked = progress.acked;
	tx->unacked_ms = ul_held_ms(tx->unacked_ms, ms, still && owed && tx->was_owed);
	/* TCP has been probing the closed window for a while already. */
	if (progress.probes_lost && tx->unacked_ms != 0)
		tx->unacked_ms =
			UL_MAX(tx->unacked_ms, ul_tcp_tunables(conn->fixed.ni_core)->rail_timeout);
	tx->was_owed = owed;
	if (still && !owed && conn->fixed.type == UL_TCP_CONTROL && !ul_tcp_has_output(conn)) {
		ul_tcp_send_noop(conn, UL_TCP_KEEPALIVE);
		tx->was_owed = true;
	}
	return tx->unacked_ms - UL_MIN(tx->unacked_ms, 2 * progress.rtt_ms);
}

/* Each core looks at the sockets that it polls, also on behalf of cores that send through them. */
struct ul_rail_sample
ul_tcp_sample_rail(struct ul_channel *channel, uint32_t ms)
{
	struct tcp_group_core *group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);
	struct ul_rail_sample sample = {
		.busy = group_core->queued_txs != 0 || !ul_list_empty(&channel->awaiting),
	};

	if (!ul_list_empty(&group_core->conns))
		sample.busy |= atomic_exchange(&group_core->shared->awaited, false);
	else if (sample.busy)
		group_core->shared->awaited = true;
	UL_LIST_FOREACH(node, &group_core->conns) {
		struct tcp_conn *conn = UL_CONTAINER(node, struct tcp_conn, core_link);
		uint32_t unacked_ms = sample_conn(conn, ms);

		sample.unacked_ms = UL_MAX(sample.unacked_ms, unacked_ms);
		sample.busy |= conn->rx.active != 0;
	}
	return sample;
}

void
ul_tcp_abandon(struct ul_channel *channel, const char *why)
{
	ul_tcp_group_fail(UL_CONTAINER(channel, struct tcp_group_core, channel), -ETIMEDOUT, why);
}
