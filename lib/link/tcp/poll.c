/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the sockets that have work. Most are left to epoll. A socket that keeps receiving is
 * busy-polled: read at every poll and taken out of epoll, which saves both sides time.
 */
#include "link/tcp/conn.h"

#define EVENTS 16
#define BUSY_GAP_NS UL_MS /* reads closer than this start and sustain busy-polling */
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

static int
change_events(struct tcp_conn *conn, uint32_t events)
{
	int op = conn->epoll_events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;

	return UL_TCP_OS(conn->fixed.ni_core->base.ni, epoll_ctl, conn->fixed.ni_core->epoll_fd,
			 events == 0 ? EPOLL_CTL_DEL : op, conn->fd, events, conn);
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
	if (change_events(conn, events) == 0)
		conn->epoll_events = events;
	else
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
	conn->epoll_events = 0;
}

void
ul_tcp_unblock(struct tcp_conn *conn)
{
	conn->tx.blocked = false;
	ul_tcp_schedule_flush(conn);
	ul_tcp_epoll_update(conn);
}

static void
note_read(struct tcp_conn *conn, uint64_t now)
{
	struct tcp_ni_core *ni_core = conn->fixed.ni_core;

	conn->streak = now - conn->last_read < BUSY_GAP_NS ? conn->streak + 1 : 0;
	conn->last_read = now;
	if (conn->streak >= BUSY_STREAK && ni_core->busy_polled_count < UL_TCP_MAX_BUSY_POLLED &&
	    conn->fd >= 0) {
		set_poll_mode(conn, UL_TCP_POLL_BUSY);
		ni_core->busy_polled[ni_core->busy_polled_count++] = conn;
		ul_tcp_epoll_update(conn);
	}
}

static void
handle(struct tcp_conn *conn, uint32_t events, uint64_t now)
{
	if (conn->tx.blocked && (events & ~(uint32_t)EPOLLIN))
		ul_tcp_unblock(conn);
	/* An earlier event of the same epoll_wait() may have closed the socket. */
	if (events == EPOLLOUT || !(conn->epoll_events & EPOLLIN))
		return;
	if (conn->rx.suspended) {
		set_poll_mode(conn, UL_TCP_POLL_MUTED);
		ul_tcp_epoll_update(conn);
	} else if (ul_tcp_receive(conn)) {
		note_read(conn, now);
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
		handle(events[i].data.ptr, events[i].events, now);
	return count > 0 ? (unsigned)count : 0;
}

static unsigned
read_busy_polled(struct tcp_ni_core *ni_core, uint64_t now)
{
	unsigned work = 0;

	for (unsigned i = 0; i < ni_core->busy_polled_count; i++) {
		struct tcp_conn *conn = ni_core->busy_polled[i];

		if (!conn->rx.suspended && ul_tcp_receive(conn)) {
			conn->last_read = now;
			work++;
		} else if (UL_UNLIKELY(now - conn->last_read >= BUSY_GAP_NS)) {
			stop_busy_poll(conn);
			ul_tcp_epoll_update(conn);
		}
	}
	return work;
}

static UL_NOINLINE unsigned
retry_suspended(struct tcp_ni_core *ni_core)
{
	struct ul_list round;
	unsigned work = 0;

	ul_list_init(&round);
	ul_list_splice(&round, &ni_core->retry);
	for (; !ul_list_empty(&round); work++) {
		struct tcp_conn *conn = UL_CONTAINER(round.next, struct tcp_conn, rx.retry_link);

		ul_list_remove(&conn->rx.retry_link);
		if (conn->rx.suspended)
			ul_tcp_receive(conn);
		if (conn->poll_mode == UL_TCP_POLL_MUTED && !conn->rx.suspended) {
			set_poll_mode(conn, UL_TCP_POLL_EPOLL);
			ul_tcp_epoll_update(conn);
		}
	}
	return work;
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

unsigned
ul_tcp_poll(struct ul_poller *poller)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(ul_ni_core_of(poller));
	uint64_t now = ni_core->base.core->exec.now;
	unsigned work = 0;

	if (UL_UNLIKELY(lazy_portals_changed(ni_core)))
		announce_lazy_portals(ni_core);
	if (!ul_list_empty(&ni_core->dirty))
		work += ul_tcp_flush(poller);
	if (UL_UNLIKELY(!ul_list_empty(&ni_core->retry)))
		work += retry_suspended(ni_core);
	if (ni_core->busy_polled_count == 0
		    ? ni_core->conn_count != 0
		    : now >= ni_core->epoll_due || ++ni_core->skipped == EPOLL_GAP_POLLS)
		work += ask_epoll(ni_core, now);
	work += read_busy_polled(ni_core, now);
	UL_LIST_FOREACH(node, &ni_core->draining)
		ul_tcp_drain_step(UL_CONTAINER(node, struct tcp_group_core, draining_link));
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

	while (ni_core->busy_polled_count != 0) {
		struct tcp_conn *conn = ni_core->busy_polled[0];

		stop_busy_poll(conn);
		ul_tcp_epoll_update(conn);
	}
	if (!ul_list_empty(&ni_core->dirty) || !ul_list_empty(&ni_core->retry) ||
	    lazy_portals_changed(ni_core))
		return UL_REST_NONE;
	if (ul_sleep_watch(ni_core->base.core, ni_core->epoll_fd, &ni_core->watched) !=
	    UL_REST_SLEEP)
		return UL_REST_NAP;
	return ul_list_empty(&ni_core->draining) ? UL_REST_SLEEP : UL_REST_NAP;
}
