/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The protocol between ulnet-perf's client and server.
 *
 * Each client core opens a flow with a PUT to PORTAL_OPEN. The server core that receives it exposes
 * the flow's buffers on PORTAL_DATA. Everything else is a control message: an empty PUT to
 * PORTAL_CTRL whose header data holds a kind and a value. Match bits name the flow and the slot.
 * The test `request` calls the service on PORTAL_SERVICE, and for `volume` the server makes a
 * volume in memory that lasts as long as the flow.
 */
#ifndef PERF_PROTOCOL_H
#define PERF_PROTOCOL_H

#include "workload.h"

/* Portal 40 is the volume server's. */
#define PORTAL_DATA 41
#define PORTAL_CTRL 42
#define PORTAL_OPEN 43
#define PORTAL_SERVICE 44

#define PROTOCOL_VERSION 2

/*
 * Match bits, from the top: 30 for the client's session, 12 for the run, 10 for the flow, 12 for
 * the slot.
 */
static inline uint64_t
flow_id(uint32_t session, uint32_t run, uint32_t flow)
{
	return (uint64_t)session << 34 | (uint64_t)(run & 0xfff) << 22 | flow << 12;
}

#define FLOW_OF(bits) ((uint32_t)(bits) >> 12 & (MAX_FLOWS - 1))
#define SLOT_OF(bits) ((uint32_t)(bits) & (MAX_DEPTH - 1))

enum ctrl_kind {
	/* From the client; the first goes to PORTAL_OPEN. Comments give the message's value. */
	CTRL_OPEN = 1, /* PROTOCOL_VERSION; the payload is a struct request */
	CTRL_STREAM,   /* no value; start the server's stream of --bidir */
	CTRL_SYNC,     /* the number of operations started so far; it stops that stream */
	CTRL_ASK_CPU,
	CTRL_CLOSE,
	/* From the server. */
	CTRL_OPENED,
	CTRL_FAILED, /* an errno */
	/* All callbacks have run. Operations with wrong bytes, or for --bidir those of the server.
	 */
	CTRL_SYNCED,
	CTRL_SLOT_READY, /* the index of a slot that was checked or refilled */
	CTRL_CPU,        /* microseconds of CPU that the process has used */
};

#define CTRL_MSG(kind, value) ((uint64_t)(kind) << 56 | (value))
#define CTRL_KIND(header_data) ((header_data) >> 56)
#define CTRL_VALUE(header_data) ((header_data) & (UINT64_MAX >> 8))

enum request_flag {
	FLAG_VERIFY = 1,
	FLAG_PI = 2,
	FLAG_BIDIR = 4,
	FLAG_ALL = 7,
};

/* Little-endian. */
struct request {
	uint32_t test, size, depth, frags, flags, working_set, memory, idle;
};

/* The message of a call, little-endian. The call's access says whether it reads or writes. */
struct call_message {
	uint64_t key;   /* of the pattern */
	uint64_t flags; /* FLAG_VERIFY and FLAG_PI */
};

/* The status of the reply to a write whose bytes were wrong. */
#define STATUS_WRONG (-EILSEQ)

/* The protection information of every buffer. */
extern const struct ulnet_pi protocol_pi;

#define VOLUME_NAME_SIZE 32

/* The name of the volume that the server makes for a flow. Returns @name. */
const char *volume_name(uint64_t id, char name[VOLUME_NAME_SIZE]);

uint32_t flags_of(const struct workload *work);
struct request request_encode(const struct workload *work);

/* False unless @data is a request within every limit. */
bool request_decode(const void *data, size_t size, struct workload *work);

/* An empty PUT to PORTAL_CTRL; the caller sets its header data. */
struct ulnet_op ctrl_op(const struct ulnet_nid *peer, uint64_t id, ulnet_event_fn *fn, void *arg);

/* A PUT or GET of the test, between @buf and the buffer that @peer exposes for flow @id. */
struct ulnet_op data_op(const struct ulnet_nid *peer, uint64_t id, const struct workload *work,
			const struct ulnet_buf *buf, ulnet_event_fn *fn, void *arg);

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
