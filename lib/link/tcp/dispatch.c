/* SPDX-License-Identifier: BSD-3-Clause */
/* Which socket of a channel takes a request. */
#include "link/tcp/conn.h"

/* A ulnet peer sends a REPLY on the socket of its GET, so a GET counts by the length wanted. */
static UL_INLINE bool
is_bulk(const struct tcp_ni_core *ni_core, const struct ul_hdr *hdr, bool extended)
{
	return UL_TCP_HEAD_SIZE + (hdr->length | (extended ? hdr->wanted : 0)) >= ni_core->min_bulk;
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
	bool bulk = is_bulk(group_core->ni_core, hdr, newest->fixed.format.extended);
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

/* Buffers with T10 tuples are left out: their check can fail, and send() cannot report that. */
static UL_INLINE bool
try_batch(struct tcp_conn *conn, struct ul_tx *tx)
{
	const struct ul_hdr *hdr = &tx->hdr;
	uint8_t *payload;

	if (UL_UNLIKELY(!ul_tcp_fits(conn, hdr->length) || tx->buf->pi != NULL))
		return false;
	if (UL_LIKELY(!(conn->flow.peer_lazy >> hdr->portal & 1))) {
		payload = ul_tcp_batch(conn, hdr);
	} else if (ul_tcp_take_credit(conn, hdr)) {
		payload = ul_tcp_batch(conn, hdr);
		ul_tcp_head_retype(payload - UL_TCP_HEAD_SIZE, UL_TCP_FRAME_CREDITED, 0);
	} else {
		return false;
	}
	ul_buf_read(tx->buf, 0, payload, hdr->length, &tx->fault);
	return true;
}

static UL_NOINLINE bool
dispatch(struct tcp_group_core *group_core, struct ul_tx *tx)
{
	struct tcp_ni_core *ni_core = group_core->ni_core;
	struct tcp_conn *conn = choose(group_core, &tx->hdr);

	if (conn->fixed.group_core == group_core && try_batch(conn, tx))
		return true;
	if (!ul_tcp_queue_tx(group_core, conn, tx))
		ul_dispatch_starve(&ni_core->base, tx, ni_core->queued_tx_pool,
				   &ni_core->queued_tx_waiter);
	return false;
}

bool
ul_tcp_send(struct ul_channel *channel, struct ul_tx *tx)
{
	struct tcp_group_core *group_core = UL_CONTAINER(channel, struct tcp_group_core, channel);

	if (UL_LIKELY(group_core->control_conn != NULL &&
		      !is_bulk(group_core->ni_core, &tx->hdr, true) &&
		      try_batch(group_core->control_conn, tx)))
		return true;
	return dispatch(group_core, tx);
}
