/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the sockets that have work. Most are left to epoll. A socket that keeps receiving is
 * busy-polled: read at every poll and taken out of epoll, which saves both sides time.
 *
 * Sockets read in rounds. Each socket that has work gets one turn in a round, of about UL_TCP_SHARE
 * bytes at most. A poll takes turns until its budget is spent, and leaves the rest of the round to
 * the next poll, so that timers and events are not held up however many sockets are busy.
 */
#include "link/tcp/conn.h"

#define EVENTS 64
#define BUDGET_BYTES (2 * UL_TCP_SHARE)
#define BUDGET_NS 100000
/* A peer that stops waits about this long for us to read, and then closes its socket. */
#define LONG_PAUSE_NS (900 * UL_MS)
#define BACKLOG_BYTES 16384 /* if fewer have piled up in a socket, the sender's host holds none */
#define DRAIN_STEPS 64      /* of one poll */
#define BUSY_GAP_NS UL_MS   /* reads closer than this start and sustain busy-polling */
#define BUSY_STREAK 4
/* While a socket is busy-polled, epoll is asked only after this time or this many polls. */
#define EPOLL_GAP_NS 10000
#define EPOLL_GAP_POLLS 64

/* The caller must then update the events that epoll watches for. */
static void
set_poll_mode(struct tcp_conn *conn, enum tcp_poll_mode mode)
{
	static const unsigned allowed[] = {
		[UL_TCP_POLL_EPOLL] = UL_STATE(UL_TCP_POLL_BUSY) | UL_STATE(UL_TCP_POLL_MUTED),
		[UL_TCP_POLL_BUSY] = UL_STATE(UL_TCP_POLL_EPOLL),
		[UL_TCP_POLL_MUTED] = UL_STATE(UL_TCP_POLL_EPOLL),
	};

	UL_TCP_ASSERT_OWNER(conn);
	UL_SET_STATE(conn->poll_mode, mode, allowed);
}

static void
stop_busy_poll(struct tcp_conn *conn)
{
	struct tcp_ni_core *ni_core = conn->fixed.ni_core;

	set_poll_mode(conn, UL_TCP_POLL_EPOLL);
	conn->streak = 0;
	for (unsigned i = 0; i < ni_core->busy_polled_count; i++)
		if (ni_core->busy_polled[i] == conn)
			ni_core->busy_polled[i] =
				ni_core->busy_polled[--ni_core->busy_polled_count];
}

static bool
change_events(struct tcp_conn *conn, uint32_t events)
{
	struct tcp_ni_core *ni_core = conn->fixed.ni_core;
	int op = conn->epoll_events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;

	if (UL_TCP_OS(ni_core->base.ni, epoll_ctl, ni_core->epoll_fd,
		      events == 0 ? EPOLL_CTL_DEL : op, conn->fd, events, conn) != 0)
		return false;
	ni_core->epolled_count += (uint32_t)((events != 0) - (conn->epoll_events != 0));
	conn->epoll_events = events;
	return true;
}

void
ul_tcp_epoll_update(struct tcp_conn *conn)
{
	uint32_t events = 0;

	if (ul_tcp_at_eof(conn) && conn->poll_mode == UL_TCP_POLL_BUSY)
		stop_busy_poll(conn);
	if (conn->poll_mode == UL_TCP_POLL_EPOLL && !ul_tcp_at_eof(conn))
		events |= EPOLLIN;
	if (conn->tx.blocked)
		events |= EPOLLOUT;
	if (conn->fd < 0 || events == conn->epoll_events)
		return;
	if (!change_events(conn, events))
		ul_tcp_group_fail(conn->fixed.group_core, -ECONNABORTED,
				  "epoll cannot watch its socket");
}

/* close() alone would leave the socket in epoll if a child process has inherited it. */
void
ul_tcp_epoll_remove(struct tcp_conn *conn)
{
	if (conn->poll_mode == UL_TCP_POLL_BUSY)
		stop_busy_poll(conn);
	if (conn->epoll_events != 0)
		change_events(conn, 0);
}

void
ul_tcp_unblock(struct tcp_conn *conn)
{
	conn->tx.blocked = false;
	ul_tcp_schedule_flush(conn);
	ul_tcp_epoll_update(conn);
}

static void
stop_busy_polling(struct tcp_ni_core *ni_core)
{
	while (ni_core->busy_polled_count != 0) {
		struct tcp_conn *conn = ni_core->busy_polled[0];

		stop_busy_poll(conn);
		ul_tcp_epoll_update(conn);
	}
}

static void
note_read(struct tcp_conn *conn, uint64_t now)
{
	struct tcp_ni_core *ni_core = conn->fixed.ni_core;

	conn->streak = now - conn->last_read < BUSY_GAP_NS ? conn->streak + 1 : 0;
	conn->last_read = now;
	if (conn->poll_mode == UL_TCP_POLL_EPOLL && conn->streak >= BUSY_STREAK &&
	    ni_core->busy_polled_count < UL_TCP_MAX_BUSY_POLLED && !ni_core->crowded &&
	    conn->fd >= 0) {
		set_poll_mode(conn, UL_TCP_POLL_BUSY);
		ni_core->busy_polled[ni_core->busy_polled_count++] = conn;
		ul_tcp_epoll_update(conn);
	}
}

static void
join_round(struct tcp_conn *conn)
{
	if (ul_list_empty(&conn->rx.turn_link))
		ul_list_append(&conn->fixed.ni_core->ready, &conn->rx.turn_link);
}

static void
handle(struct tcp_conn *conn, uint32_t events)
{
	if (conn->tx.blocked && (events & ~(uint32_t)EPOLLIN))
		ul_tcp_unblock(conn);
	/* An earlier event of the same epoll_wait() may have closed the socket. */
	if (events == EPOLLOUT || !(conn->epoll_events & EPOLLIN))
		return;
	if (conn->rx.suspended) {
		set_poll_mode(conn, UL_TCP_POLL_MUTED);
		ul_tcp_epoll_update(conn);
	} else {
		join_round(conn);
	}
}

static UL_NOINLINE unsigned
ask_epoll(struct tcp_ni_core *ni_core, uint64_t now)
{
	struct epoll_event events[EVENTS];
	int count = UL_TCP_OS(ni_core->base.ni, epoll_wait, ni_core->epoll_fd, events, EVENTS);

	ni_core->skipped = 0;
	ni_core->epoll_due = count > 0 ? 0 : now + EPOLL_GAP_NS;
	for (int i = 0; i < count; i++)
		handle(events[i].data.ptr, events[i].events);
	/* A busy-polled socket would be in every round, while others wait for epoll to name them.
	 */
	ni_core->crowded = count == EVENTS;
	if (ni_core->crowded)
		stop_busy_polling(ni_core);
	return count > 0 ? (unsigned)count : 0;
}

static unsigned
begin_round(struct tcp_ni_core *ni_core, uint64_t now)
{
	unsigned work = 0;

	ul_list_splice(&ni_core->ready, &ni_core->retry);
	if (ni_core->epolled_count != 0 &&
	    (ni_core->busy_polled_count == 0 || now >= ni_core->epoll_due ||
	     ++ni_core->skipped == EPOLL_GAP_POLLS))
		work = ask_epoll(ni_core, now);
	for (unsigned i = 0; i < ni_core->busy_polled_count; i++) {
		struct tcp_conn *conn = ni_core->busy_polled[i];

		if (!conn->rx.suspended)
			join_round(conn);
		if (UL_UNLIKELY(now - conn->last_read >= BUSY_GAP_NS)) {
			stop_busy_poll(conn);
			ul_tcp_epoll_update(conn);
		}
	}
	return work;
}

static size_t
take_turn(struct tcp_conn *conn, uint64_t now)
{
	uint64_t resumed_at = conn->fixed.ni_core->resumed_at;
	size_t bytes = ul_tcp_receive(conn);

	if (bytes == 0)
		return 0;
	if (UL_UNLIKELY(conn->poll_mode == UL_TCP_POLL_MUTED) && !conn->rx.suspended) {
		set_poll_mode(conn, UL_TCP_POLL_EPOLL);
		ul_tcp_epoll_update(conn);
	}
	if (bytes >= BACKLOG_BYTES && conn->last_read < resumed_at &&
	    now - resumed_at < LONG_PAUSE_NS)
		ul_tcp_flow_withhold(conn);
	note_read(conn, now);
	return bytes;
}

/* The first turn is not timed, so that a core with one busy socket never reads the clock here. */
bool
ul_tcp_budget_spend(struct tcp_budget *budget, const struct tcp_ni_core *ni_core, size_t bytes)
{
	uint64_t now = ul_now(ni_core->base.core->runtime);

	if (budget->until == 0)
		budget->until = now + BUDGET_NS;
	budget->bytes += bytes;
	return budget->bytes < BUDGET_BYTES && now < budget->until;
}

static unsigned
take_turns(struct tcp_ni_core *ni_core, uint64_t now)
{
	struct tcp_budget budget = {0};
	unsigned work = 0;

	while (!ul_list_empty(&ni_core->ready)) {
		struct tcp_conn *conn =
			UL_CONTAINER(ni_core->ready.next, struct tcp_conn, rx.turn_link);
		size_t bytes;

		ul_list_remove(&conn->rx.turn_link);
		bytes = take_turn(conn, now);
		if (bytes == 0)
			continue;
		work++;
		if (!ul_list_empty(&ni_core->ready) &&
		    !ul_tcp_budget_spend(&budget, ni_core, bytes))
			break;
	}
	return work;
}

/* Each step moves its group_core to the end of the list, unless it closes. */
static UL_NOINLINE void
step_draining(struct tcp_ni_core *ni_core)
{
	struct ul_list *list = &ni_core->draining, *last = list->prev;

	for (unsigned n = 0; n < DRAIN_STEPS; n++) {
		struct ul_list *node = list->next;

		ul_list_move(list, node);
		ul_tcp_drain_step(UL_CONTAINER(node, struct tcp_group_core, draining_link));
		if (node == last)
			break;
	}
}

static bool
lazy_portals_changed(const struct tcp_ni_core *ni_core)
{
	return ni_core->lazy_changes != ul_links_of(ni_core->base.core->runtime)->lazy_changes;
}

static UL_COLD void
announce_lazy_portals(struct tcp_ni_core *ni_core)
{
	ni_core->lazy_changes = ul_links_of(ni_core->base.core->runtime)->lazy_changes;
	UL_LIST_FOREACH(entry, &ni_core->group_cores)
		UL_LIST_FOREACH(node,
				&UL_CONTAINER(entry, struct tcp_group_core, ni_core_link)->conns)
			ul_tcp_flow_announce(UL_CONTAINER(node, struct tcp_conn, core_link));
}

/* Returns the time. The executor's reading is from before the pause, if there has been one. */
static uint64_t
note_poll(struct tcp_ni_core *ni_core)
{
	uint64_t now = ul_now(ni_core->base.core->runtime);

	if (ni_core->polled_at != 0 && now - ni_core->polled_at >= LONG_PAUSE_NS)
		ni_core->resumed_at = now;
	ni_core->polled_at = now;
	return now;
}

unsigned
ul_tcp_poll(struct ul_poller *poller)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(ul_ni_core_of(poller));
	unsigned work = 0;
	uint64_t now;

	ni_core->had_long_turn = false;
	if (UL_UNLIKELY(lazy_portals_changed(ni_core)))
		announce_lazy_portals(ni_core);
	if (!ul_list_empty(&ni_core->dirty))
		work += ul_tcp_flush(poller);
	if (ni_core->conn_count == 0 && ul_list_empty(&ni_core->draining)) {
		ni_core->polled_at = 0;
		return work;
	}
	now = note_poll(ni_core);
	if (ul_list_empty(&ni_core->ready))
		work += begin_round(ni_core, now);
	work += take_turns(ni_core, now);
	if (UL_UNLIKELY(!ul_list_empty(&ni_core->draining)))
		step_draining(ni_core);
	return work;
}

/*
 * Prepare to sleep. A draining group_core allows only a nap, because other cores change the
 * counters that it waits for without waking this core.
 */
enum ul_rest
ul_tcp_arm(struct ul_poller *poller)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(ul_ni_core_of(poller));

	stop_busy_polling(ni_core);
	ni_core->polled_at = 0;
	if (!ul_list_empty(&ni_core->dirty) || !ul_list_empty(&ni_core->ready) ||
	    !ul_list_empty(&ni_core->retry) || lazy_portals_changed(ni_core))
		return UL_REST_NONE;
	if (ul_sleep_watch(ni_core->base.core, ni_core->epoll_fd, &ni_core->watched) !=
	    UL_REST_SLEEP)
		return UL_REST_NAP;
	return ul_list_empty(&ni_core->draining) ? UL_REST_SLEEP : UL_REST_NAP;
}
