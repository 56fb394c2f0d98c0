/* SPDX-License-Identifier: BSD-3-Clause */
/* The tcp link on the data cores: what its files call in each other. */
#ifndef UL_TCP_CONN_H
#define UL_TCP_CONN_H

#include "link/tcp/state.h"
#include "mem/probe.h"

static inline struct tcp_ni_core *
ul_tcp_ni_core_of(struct ul_ni_core *ni_core)
{
	return UL_CONTAINER(ni_core, struct tcp_ni_core, base);
}

static inline struct ul_exec *
ul_tcp_exec(const struct tcp_ni_core *ni_core)
{
	return &ni_core->base.core->exec;
}

static inline void
ul_tcp_call_control(const struct tcp_ni_core *from, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(ul_tcp_exec(from), &from->base.core->runtime->control, call, fn);
}

static inline void
ul_tcp_call_core(const struct tcp_ni_core *to, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(&to->base.core->runtime->control, ul_tcp_exec(to), call, fn);
}

static inline const struct ul_tunables *
ul_tcp_tunables(const struct tcp_ni_core *ni_core)
{
	return &ni_core->base.ni->tunables;
}

static inline const struct ul_sockets *
ul_tcp_sockets(const struct ulnet_net *ni)
{
	const struct ul_sockets *given = ni->runtime->env.sockets;

	return given != NULL ? given : &ul_native_sockets;
}

/* Make a call of struct ul_sockets on behalf of @ni. */
#define UL_TCP_OS(ni, call, ...) (ul_tcp_sockets(ni)->call((ni)->runtime->env.ctx, ##__VA_ARGS__))

#define UL_TCP_COUNT(tcp_ni_core, name, change) ul_count(&(tcp_ni_core)->base.counters.name, change)

#define UL_TCP_ASSERT_OWNER(conn) UL_ASSERT_OWNER(ul_tcp_exec((conn)->fixed.ni_core))

static inline uint32_t
ul_tcp_payload_taken(const struct tcp_out *out)
{
	return UL_MAX(out->taken, (uint32_t)out->head_size) - out->head_size;
}

/* Whether @buf would fault. A short payload is not worth the check, and is taken on trust. */
static inline bool
ul_tcp_is_unmapped(const struct tcp_conn *conn, const struct ulnet_buf *buf, uint32_t offset,
		   uint32_t length, bool sink)
{
	return length > UL_TCP_ROOM &&
	       ul_buf_probe(conn->fixed.ni_core->base.core, buf, offset, length, sink) != 0;
}

/* Have the next flush write to the socket, unless its send buffer is full. */
static inline void
ul_tcp_schedule_flush(struct tcp_conn *conn)
{
	UL_TCP_ASSERT_OWNER(conn);
	if (ul_list_empty(&conn->tx.dirty_link) && !conn->tx.blocked) {
		ul_list_append(&conn->fixed.ni_core->dirty, &conn->tx.dirty_link);
		conn->fixed.ni_core->base.core->unflushed = true;
	}
}

static inline bool
ul_tcp_can_send(const struct tcp_conn *conn)
{
	return conn->tx.state < UL_TCP_STREAM_SHUT;
}

static inline bool
ul_tcp_at_eof(const struct tcp_conn *conn)
{
	return conn->rx.state >= UL_TCP_STREAM_SHUT;
}

/* Whether NOOP, FLOW or PORTALS frames are due. They go ahead of the queue. */
static inline bool
ul_tcp_has_urgent_frames(const struct tcp_conn *conn)
{
	return conn->tx.cookie_count != 0 || conn->tx.flow_due;
}

static inline bool
ul_tcp_has_output(const struct tcp_conn *conn)
{
	return conn->tx.end != 0 || ul_tcp_has_urgent_frames(conn) ||
	       !ul_list_empty(&conn->tx.queue) || !ul_list_empty(&conn->tx.long_queue);
}

/* Whether the peer has begun a frame, or has been asked for one, and has not finished it. */
static inline bool
ul_tcp_is_mid_frame(const struct tcp_conn *conn)
{
	return conn->rx.end != conn->rx.start || conn->rx.payload.left != 0 ||
	       conn->rx.accepted != 0;
}

static inline uint32_t
ul_tcp_xfers_in_use(const struct tcp_conn *conn)
{
	return conn->rx.active + conn->rx.parked + conn->rx.accepted;
}

static inline uint32_t
ul_tcp_batch_room(const struct tcp_conn *conn)
{
	return UL_TCP_BUFFER_SIZE - conn->tx.end;
}

/* Append @size bytes to the batch, which has room for them. Returns their place. */
static UL_INLINE uint8_t *
ul_tcp_batch_append(struct tcp_conn *conn, uint32_t size)
{
	conn->tx.end += size;
	return conn->batch + conn->tx.end - size;
}

/* Whether a message can go straight into the batch. */
static inline bool
ul_tcp_fits(const struct tcp_conn *conn, uint32_t length)
{
	return length <= UL_TCP_ROOM && ul_list_empty(&conn->tx.queue) &&
	       conn->tx.end + UL_TCP_LARGE_HEAD_SIZE + length <= UL_TCP_BUFFER_SIZE;
}

/* Add a message that fits to the batch. Returns the place for its payload. */
static UL_INLINE uint8_t *
ul_tcp_batch(struct tcp_conn *conn, const struct ul_hdr *hdr)
{
	uint8_t *at = conn->batch + conn->tx.end;
	uint32_t head_size = ul_tcp_head_encode(at, &conn->fixed.format, hdr);

	conn->tx.end += head_size + hdr->length;
	conn->idle.used = true;
	if (UL_LIKELY(!hdr->forwarded)) {
		UL_TCP_COUNT(conn->fixed.ni_core, send_count, 1);
		UL_TCP_COUNT(conn->fixed.ni_core, send_length, hdr->length);
	}
	ul_tcp_schedule_flush(conn);
	return at + head_size;
}

/* If reading is suspended, try again at the next poll: the cause may have gone. */
static inline void
ul_tcp_retry_rx(struct tcp_conn *conn)
{
	if (conn->rx.suspended && ul_list_empty(&conn->rx.turn_link))
		ul_list_append(&conn->fixed.ni_core->retry, &conn->rx.turn_link);
}

/* dispatch.c */
bool ul_tcp_send(struct ul_channel *channel, struct ul_tx *tx);
bool ul_tcp_send_routed_now(struct ul_channel *channel, const struct ul_hdr *hdr,
			    const void *payload);
void ul_tcp_abort_tx(struct ul_tx *tx, int status);

/* send.c. The caller has set @out's done, buf, fault and offset, and the socket can send. */
void ul_tcp_enqueue(struct tcp_conn *conn, struct tcp_out *out, const struct ul_hdr *hdr);
/* Put an enqueued frame, which flow control may have held, in line for the socket. */
void ul_tcp_queue_frame(struct tcp_out *out);
/* Take @out off its list and call its done(), unless only an OFFER has left (flow.h). */
void ul_tcp_out_finish(struct tcp_out *out, int status);
/* Copy the next @size bytes of a frame that has begun. */
void ul_tcp_copy_untaken(const struct tcp_out *out, void *to, uint32_t size);
void ul_tcp_out_fail_all(struct ul_list *list, int status);
void ul_tcp_send_noop(struct tcp_conn *conn, uint64_t cookie);
/* Move the queued answers that have not begun. */
void ul_tcp_move_answers(struct tcp_conn *to, struct tcp_conn *from);
unsigned ul_tcp_flush(struct ul_poller *poller);

/*
 * abort.c. End @out: now, or within UL_ABORT_GRACE_MS if half sent. Does nothing if @out has ended.
 */
void ul_tcp_out_abort(struct tcp_out *out, int status);

/* spill.c. Ignored while @request is pending, so @done may get a spill of an earlier @length. */
void ul_tcp_spill_request(struct tcp_conn *conn, struct tcp_spill_request *request, uint32_t length,
			  tcp_spill_fn *done);
void ul_tcp_spill_free(const struct tcp_conn *conn, struct tcp_spill *spill);

/* recv.c. Take the socket's turn to read. Returns 0 if nothing happened, else about the bytes read.
 */
size_t ul_tcp_receive(struct tcp_conn *conn);
void ul_tcp_violated(struct ul_rx *rx, const char *what);

/* xfer.c. Take free_xfer for its message, which LNet has not finished or which needs an answer. */
void ul_tcp_xfer_begin(struct tcp_conn *conn, enum ul_verdict verdict);
/* The payload of an accepted offer is next in the stream. */
void ul_tcp_xfer_data(struct tcp_xfer *xfer);
void ul_tcp_xfer_refill(struct tcp_conn *conn);
void ul_tcp_xfer_leave_window(struct tcp_xfer *xfer);
/* The payload's reader has all the bytes that it wants, or with @status will not get them. */
void ul_tcp_xfer_received(struct tcp_conn *conn, int status);
void ul_tcp_resume(struct ul_rx *rx, enum ul_verdict verdict);
void ul_tcp_abort_rx(struct ul_rx *rx, int status);

/* lazy.c */
bool ul_tcp_park(struct ul_rx *rx);
void ul_tcp_set_wait_state(struct tcp_xfer *xfer, enum tcp_wait_state state);
/* Whether the peer's share of lazy_bytes has room for @bytes more. */
bool ul_tcp_has_share(const struct tcp_conn *conn, uint64_t bytes);
/* Ask for a spill if the payload of a parked PUT blocks the stream. */
void ul_tcp_spill_parked(struct tcp_conn *conn);
void ul_tcp_spill_drop(struct tcp_xfer *xfer);
/* Whether this message must stay in the stream until some parked PUTs have been matched. */
bool ul_tcp_must_pause(struct tcp_conn *conn, const struct tcp_frame *frame,
		       const struct ul_hdr *hdr);
/* Look for room in lazy_bytes that other sockets have given back. */
void ul_tcp_lazy_tick(struct tcp_conn *conn);
void ul_tcp_evict(struct tcp_conn *conn);

/* poll.c */
unsigned ul_tcp_poll(struct ul_poller *poller);
/* Account for a turn of @bytes, when more sockets wait. Returns whether the next may have its turn.
 */
bool ul_tcp_budget_spend(struct tcp_budget *budget, const struct tcp_ni_core *ni_core,
			 size_t bytes);
enum ul_rest ul_tcp_arm(struct ul_poller *poller);
/* Make epoll watch for the events that the socket's state needs. A failure closes the group. */
void ul_tcp_epoll_update(struct tcp_conn *conn);
void ul_tcp_epoll_remove(struct tcp_conn *conn);
/* Try again to write to a socket that was full. */
void ul_tcp_unblock(struct tcp_conn *conn);

/* liveness.c. Start the periodic checks of a socket, or of a core's part of a group. */
void ul_tcp_start_conn_tick(struct tcp_conn *conn);
void ul_tcp_start_group_tick(struct tcp_group_core *group_core);
struct ul_rail_sample ul_tcp_sample_rail(struct ul_channel *channel, uint32_t tick_ms);
void ul_tcp_abandon(struct ul_channel *channel, const char *why);
/* A call from the control thread: see ul_tcp_group_probe(). */
void ul_tcp_on_keepalive_request(struct ul_call *call);

/* idle.c, for a socket to a ulnet peer. Both may close it. @flags are those of a PORTALS frame. */
void ul_tcp_idle_tick(struct tcp_conn *conn, uint32_t ms);
void ul_tcp_idle_receive(struct tcp_conn *conn, uint32_t flags);

/* group_core.c. The first three are calls from the control thread. */
void ul_tcp_on_conn_handed_over(struct ul_call *call);
void ul_tcp_on_group_draining(struct ul_call *call);
void ul_tcp_on_group_ended(struct ul_call *call);
int ul_tcp_channel_attach(struct ul_channel *channel);

/* The peer has said UL_TCP_CLOSING on @conn, or with @eof has shut @conn: drain the group. */
void ul_tcp_peer_closed(struct tcp_conn *conn, bool eof);
void ul_tcp_drain_step(struct tcp_group_core *group_core);
void ul_tcp_group_core_put(struct tcp_group_core *group_core);
/* Close this core's sockets at once; the other cores follow. @why is for the log. */
void ul_tcp_group_fail(struct tcp_group_core *group_core, int status, const char *why);
void ul_tcp_close_idle(struct tcp_group_core *group_core);
bool ul_tcp_close_ni_core(struct ul_ni_core *base, bool force);

/* Calls to the control thread: conn_group.c. */
void ul_tcp_on_conn_published(struct ul_call *call);
void ul_tcp_on_core_draining(struct ul_call *call);
void ul_tcp_on_core_closed(struct ul_call *call);
void ul_tcp_on_core_detached(struct ul_call *call);

#endif
