/* SPDX-License-Identifier: BSD-3-Clause */
/* Building a message and handing it to the driver. */
#ifndef UL_O2IB_POST_H
#define UL_O2IB_POST_H

#include "link/o2ib/xfer.h"

/* Each needs qp->slot. The first two return false if they must wait for a buffer or a slot. */
bool o2ib_post_immediate(struct o2ib_conn *conn, struct ul_tx *tx);
bool o2ib_post_xfer(struct o2ib_xfer *xfer);
void o2ib_post_noop(struct o2ib_conn *conn);

/* Write the headers, which return the credits owed. Returns where the body goes. */
static UL_INLINE uint8_t *
o2ib_post_begin(const struct o2ib_conn *conn, uint8_t *wire, uint8_t type, const struct ul_hdr *hdr)
{
	return o2ib_begin(&conn->params.format, wire, type, (uint8_t)conn->credits.owed, hdr);
}

static UL_INLINE void
o2ib_fill_slot(struct ul_qp *qp, void *to, const void *from, uint32_t length)
{
	if (length >= UL_FILL_MIN && qp->ops->fill_slot != NULL)
		qp->ops->fill_slot(qp, to, from, length);
	else
		ul_copy(to, from, length);
}

/* Account for any SEND: it has returned the credits owed, and takes a sequence number. */
static UL_INLINE void
o2ib_post_count(struct o2ib_conn *conn)
{
	conn->credits.granted += conn->credits.owed;
	conn->credits.owed = 0;
	conn->tx_seq++;
}

/* Send the finished message of @length bytes that is in the slot. */
static UL_INLINE void
o2ib_post_finished(struct o2ib_conn *conn, uint32_t length, unsigned flags)
{
	o2ib_post_count(conn);
	conn->qp->ops->send(conn->qp, length, conn->tx_seq, conn->post_flags | flags);
}

/* Finish and send the message that was built in the slot. */
static UL_INLINE void
o2ib_post_slot(struct o2ib_conn *conn, const uint8_t *end, unsigned flags)
{
	o2ib_post_finished(conn, o2ib_end(&conn->params.format, conn->qp->slot, end), flags);
}

/* Spend a credit, and count the message. Only messages with an LNet header cost a credit. */
static UL_INLINE void
o2ib_spend_credit(struct o2ib_conn *conn, const struct ul_hdr *hdr)
{
	struct ul_counters *counters = &conn->ni_core->base.counters;

	conn->credits.send--;
	conn->credits.spent++;
	if (UL_UNLIKELY(hdr->forwarded))
		return;
	ul_count(&counters->send_count, 1);
	ul_count(&counters->send_length, hdr->length);
}

#endif
