/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What client and server say to each other.
 *
 * Each client core opens a lane by a PUT to PORTAL_OPEN. The server core on which that arrives
 * exposes the lane's buffers on PORTAL_DATA. All else is a signal: an empty PUT to PORTAL_SIGNAL
 * that says everything in its header data. Match bits name the lane and the slot.
 */
#ifndef PERF_PROTOCOL_H
#define PERF_PROTOCOL_H

#include "workload.h"

#define PORTAL_OPEN 40
#define PORTAL_DATA 41
#define PORTAL_SIGNAL 42

#define PROTOCOL_VERSION 1

/* The server drops a client for another one after this much silence. */
#define SILENCE_MS 2000

/* Match bits, from the top: 32 for the client's session, 12 for the run, 8 lane, 12 slot. */
static inline uint64_t
lane_id(uint32_t session, uint32_t run, uint32_t lane)
{
	return (uint64_t)session << 32 | (run & 0xfff) << 20 | lane << 12;
}

#define SESSION_OF(bits) ((uint32_t)((bits) >> 32))
#define LANE_OF(bits) ((uint32_t)(bits) >> 12 & (MAX_LANES - 1))
#define SLOT_OF(bits) ((uint32_t)(bits) & (MAX_DEPTH - 1))

enum signal_kind {
	/* From the client; the first two go to PORTAL_OPEN. */
	SIGNAL_OPEN = 1, /* PROTOCOL_VERSION; with a struct request */
	SIGNAL_LEAVE,    /* the session is over */
	SIGNAL_SYNC,     /* the operations started so far */
	SIGNAL_CLOSE,
	/* From the server. */
	SIGNAL_OPENED,
	SIGNAL_BUSY,
	SIGNAL_FAILED,     /* an errno */
	SIGNAL_SYNCED,     /* all callbacks have run; how many operations had wrong bytes */
	SIGNAL_SLOT_READY, /* a slot that was checked or refilled */
};

#define SIGNAL(kind, value) ((uint64_t)(kind) << 56 | (value))
#define SIGNAL_KIND(header_data) ((header_data) >> 56)
#define SIGNAL_VALUE(header_data) ((header_data) & (UINT64_MAX >> 8))

/* Little-endian. */
struct request {
	uint32_t test, size, depth, frags, flags, working_set;
};

struct request request_encode(const struct workload *work);

/* False unless @data is a request within every limit. */
bool request_decode(const void *data, size_t size, struct workload *work);

/* An empty PUT to PORTAL_SIGNAL; the caller sets its header data. */
struct ulnet_op signal_op(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn, void *arg);

/* What receives them. */
struct ulnet_exposure signal_exposure(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn,
				      void *arg);

/* What lets @peer PUT into @buf or GET from it, any number of times. */
struct ulnet_exposure data_exposure(const struct ulnet_nid *peer, uint64_t bits, uint32_t access,
				    const struct ulnet_buf *buf, ulnet_event_fn *fn, void *arg);

/* ulnet_expose(), polling while entries are short. Not from a callback. */
int expose_waiting(struct ulnet_core *core, const struct ulnet_exposure *exposure,
		   ulnet_handle_t *handle);

#endif
