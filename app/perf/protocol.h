/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The protocol between ulnet-perf's client and server.
 *
 * Each client core opens a flow with a PUT to PORTAL_OPEN. The server core that receives it exposes
 * the flow's buffers on PORTAL_DATA. Everything else is a control message: an empty PUT to
 * PORTAL_CTRL whose header data holds a kind and a value. Match bits name the flow and the slot.
 */
#ifndef PERF_PROTOCOL_H
#define PERF_PROTOCOL_H

#include "workload.h"

#define PORTAL_OPEN 40
#define PORTAL_DATA 41
#define PORTAL_CTRL 42

#define PROTOCOL_VERSION 1

/* After this much silence from its client, the server admits another client instead. */
#define SILENCE_MS 2000

/*
 * Match bits, from the top: 32 for the client's session, 12 for the run, 8 for the flow, 12 for the
 * slot.
 */
static inline uint64_t
flow_id(uint32_t session, uint32_t run, uint32_t flow)
{
	return (uint64_t)session << 32 | (run & 0xfff) << 20 | flow << 12;
}

#define SESSION_OF(bits) ((uint32_t)((bits) >> 32))
#define FLOW_OF(bits) ((uint32_t)(bits) >> 12 & (MAX_FLOWS - 1))
#define SLOT_OF(bits) ((uint32_t)(bits) & (MAX_DEPTH - 1))

enum ctrl_kind {
	/* From the client; the first two go to PORTAL_OPEN. Comments give the message's value. */
	CTRL_OPEN = 1, /* PROTOCOL_VERSION; the payload is a struct request */
	CTRL_LEAVE,    /* no value; ends the session */
	CTRL_SYNC,     /* the number of operations started so far */
	CTRL_CLOSE,
	/* From the server. */
	CTRL_OPENED,
	CTRL_BUSY,
	CTRL_FAILED,     /* an errno */
	CTRL_SYNCED,     /* operations with wrong bytes; all callbacks have run */
	CTRL_SLOT_READY, /* the index of a slot that was checked or refilled */
};

#define CTRL_MSG(kind, value) ((uint64_t)(kind) << 56 | (value))
#define CTRL_KIND(header_data) ((header_data) >> 56)
#define CTRL_VALUE(header_data) ((header_data) & (UINT64_MAX >> 8))

/* Little-endian. */
struct request {
	uint32_t test, size, depth, frags, flags, working_set;
};

struct request request_encode(const struct workload *work);

/* False unless @data is a request within every limit. */
bool request_decode(const void *data, size_t size, struct workload *work);

/* An empty PUT to PORTAL_CTRL; the caller sets its header data. */
struct ulnet_op ctrl_op(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn, void *arg);

/* The exposure that receives control messages from @peer. */
struct ulnet_exposure ctrl_exposure(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn,
				    void *arg);

/* An exposure that lets @peer PUT into @buf or GET from it, any number of times. */
struct ulnet_exposure data_exposure(const struct ulnet_nid *peer, uint64_t bits, uint32_t access,
				    const struct ulnet_buf *buf, ulnet_event_fn *fn, void *arg);

/* ulnet_expose(), retried for up to a second on -EAGAIN. Polls, so not from a callback. */
int expose_waiting(struct ulnet_core *core, const struct ulnet_exposure *exposure,
		   ulnet_handle_t *handle);

#endif
