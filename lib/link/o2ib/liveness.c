/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keepalives, and noticing an idle connection, or a peer that is silent or takes nothing. Each
 * connection compares its sequence numbers from tick to tick, so that no message has to read the
 * clock.
 */
#include "link/liveness.h"
#include "link/o2ib/xfer.h"

static void
keep_alive(struct o2ib_conn *conn)
{
	struct o2ib_liveness *live = &conn->liveness;

	live->idle_ms = ul_held_ms(live->idle_ms, live->tick_ms, live->seen_tx_seq == conn->tx_seq);
	live->seen_tx_seq = conn->tx_seq;
	/* Allow two ticks: idle_ms may be one tick short, and the next check is a tick away. */
	if (live->keepalive_ms != 0 && live->idle_ms + 2 * live->tick_ms >= live->keepalive_ms &&
	    live->idle_ms != 0 && !conn->noop_due) {
		O2IB_COUNT(conn, keepalives);
		conn->noop_due = true;
		o2ib_mark_dirty(conn);
	}
}

static const char *
check_progress(struct o2ib_conn *conn)
{
	struct o2ib_liveness *live = &conn->liveness;
	const struct ul_tunables *tunables = o2ib_tunables(conn);
	bool silent = live->seen_rx_seq == conn->rx_seq;
	bool stuck = conn->qp->slot == NULL || !ul_list_empty(&conn->queue.sent_bufs);
	bool blocked = (stuck && live->seen_completed == conn->qp->completed) ||
		       (conn->credits.send == 0 && live->seen_spent == conn->credits.spent);
	uint32_t unanswered_ms = ul_channel_tick(&conn->channel, live->tick_ms, silent);

	live->seen_rx_seq = conn->rx_seq;
	live->seen_completed = conn->qp->completed;
	live->seen_spent = conn->credits.spent;
	live->silent_ms = ul_held_ms(live->silent_ms, live->tick_ms, silent);
	live->blocked_ms = ul_held_ms(live->blocked_ms, live->tick_ms, blocked);
	live->starved_ms = ul_held_ms(live->starved_ms, live->tick_ms, o2ib_lazy_starves(conn));
	if (conn->params.is_ulnet && live->silent_ms >= 2 * tunables->timeout)
		return "it has been silent for twice timeout";
	if (live->blocked_ms > tunables->timeout)
		return "it has taken no message for longer than timeout";
	if (tunables->peer_timeout != 0 && unanswered_ms > tunables->peer_timeout &&
	    !conn->params.is_ulnet)
		return "it has not answered for longer than peer_timeout";
	if (live->starved_ms > tunables->timeout)
		return "its PUTs wait on a lazy portal with all its credits, and none was taken "
		       "within timeout";
	return NULL;
}

/* Once the connection has been idle for idle_timeout, ask the peer to close it. */
static void
check_use(struct o2ib_conn *conn)
{
	struct o2ib_liveness *live = &conn->liveness;
	bool unused = live->seen_spent == conn->credits.spent &&
		      live->seen_heard == conn->channel.heard && o2ib_conn_is_idle(conn);

	live->seen_heard = conn->channel.heard;
	live->unused_ms = ul_held_ms(live->unused_ms, live->tick_ms, unused);
	if (conn->state != O2IB_CONN_OPEN) {
		o2ib_mark_dirty(conn); /* an operation may have ended without a message */
	} else if (!unused) {
		conn->may_end_idle = false;
	} else if (live->unused_ms >= o2ib_tunables(conn)->idle_timeout &&
		   (!conn->may_end_idle || live->asked_seq != conn->rx_seq)) {
		/* A peer that has sent nothing since the last request may be stopped. */
		live->unused_ms = 0;
		live->asked_seq = conn->rx_seq;
		conn->may_end_idle = true;
		conn->ctrl.flags |= O2IB_CTRL_ASK_IDLE;
		conn->ctrl_due = true;
		o2ib_mark_queued(conn);
	}
}

static void
tick(struct ul_timer *timer)
{
	struct o2ib_conn *conn = UL_CONTAINER(timer, struct o2ib_conn, liveness.tick);
	const char *trouble;

	if (!o2ib_is_live(conn))
		return;
	check_use(conn);
	trouble = check_progress(conn);
	if (trouble != NULL) {
		O2IB_COUNT(conn, conn_timeouts);
		o2ib_conn_fail(conn, -ETIMEDOUT, trouble);
		return;
	}
	keep_alive(conn);
	o2ib_xfer_pool_settle(&conn->ni_core->xfers);
	o2ib_start_timer(conn, timer, conn->liveness.tick_ms);
}

void
o2ib_liveness_start(struct o2ib_conn *conn)
{
	struct o2ib_liveness *live = &conn->liveness;
	const struct ul_tunables *tunables = o2ib_tunables(conn);
	uint32_t shortest = ul_sooner(tunables->timeout / 2, tunables->peer_timeout);

	if (conn->params.may_close_idle)
		shortest = ul_sooner(shortest, tunables->idle_timeout);
	live->keepalive_ms = ul_sooner(tunables->keepalive, conn->peer_ctrl.timeout_ms / 2);
	live->tick_ms = UL_MAX(ul_sooner(shortest, live->keepalive_ms) / 4, UL_SHORTEST_TICK_MS);
	live->tick.fn = tick;
	o2ib_start_timer(conn, &live->tick, live->tick_ms);
}

/* The peer's adapter acknowledges a WRITE of no bytes by itself. It needs no key and no receive. */
static void
probe(struct o2ib_conn *conn)
{
	struct ul_qp *qp = conn->qp;

	qp->ops->write(qp, NULL, 0, 0, 0, UL_POST_SIGNAL);
	conn->liveness.probe_posted = qp->posted;
	conn->liveness.probing = true;
	conn->doorbell_due = true;
	o2ib_mark_dirty(conn);
}

struct ul_rail_sample
o2ib_sample_rail(struct ul_channel *channel, uint32_t tick_ms)
{
	struct o2ib_conn *conn = UL_CONTAINER(channel, struct o2ib_conn, channel);
	struct o2ib_liveness *live = &conn->liveness;
	const struct o2ib_queues *queue = &conn->queue;
	const struct ul_qp *qp = conn->qp;
	bool still =
		live->sampled_completed == qp->completed && live->sampled_rx_seq == conn->rx_seq;

	live->sampled_completed = qp->completed;
	live->sampled_rx_seq = conn->rx_seq;
	live->probing = live->probing && !ul_reached(qp->completed, live->probe_posted);
	live->unacked_ms =
		ul_held_ms(live->unacked_ms, tick_ms, still && (live->probing || qp->slot == NULL));
	if (still && !live->probing && qp->slot != NULL)
		probe(conn);
	return (struct ul_rail_sample){
		.unacked_ms = live->unacked_ms,
		.busy = conn->own_used != 0 || !ul_list_empty(&channel->awaiting) ||
			!ul_list_empty(&queue->immediate) || !ul_list_empty(&queue->rendezvous) ||
			!ul_list_empty(&queue->paused) || o2ib_backlog(conn) != 0,
	};
}

void
o2ib_abandon(struct ul_channel *channel, const char *why)
{
	o2ib_conn_fail(UL_CONTAINER(channel, struct o2ib_conn, channel), -ETIMEDOUT, why);
}
