/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Starting PUTs, GETs and pings, exposing buffers, and recording their events.
 *
 *	struct op *sink = EXPOSE(b, .length = 4096, ONCE);
 *	struct op *put = PUT(a, b, .length = 100, .flags = ULNET_PUT_ACK);
 *
 *	CHECK_EQ(outcome(put), 0);
 *	CHECK(received(sink, put->original, 100));
 *
 * Every operation must have exactly one final event, on its own core.
 */
#ifndef UL_TEST_RIG_OP_H
#define UL_TEST_RIG_OP_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#define PORTAL 1 /* where an operation names none */
#define OP_HISTORY 16

/* For EXPOSE(): the buffer takes one PUT, or with the flags OPEN any number of PUTs and GETs. */
#define ONCE .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, .threshold = 1
#define OPEN (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET)

struct op_args {
	unsigned core;   /* its index */
	struct op *into; /* add the events to this record, which many operations may share */

	/* As in struct ulnet_op and struct ulnet_exposure. A peer overrides the node given. */
	struct ulnet_nid peer, source;
	uint64_t match_bits, ignore_bits, header_data;
	uint32_t portal, offset, flags, threshold, max_size, peer_pid, peer_core, timeout_ms;

	/* Either memory of the test's own... */
	struct ulnet_buf buf;

	/*
	 * ...or a guarded buffer of up to 1 MiB, which the rig fills with data and surrounds with
	 * guard bytes. The final event overwrites it with guard bytes, which must last to
	 * rig_end().
	 */
	uint32_t length;
	unsigned pieces;   /* of a scatter list with gaps; 0 for contiguous memory */
	bool unregistered; /* outside the region that add_node() of rig/sim.h registers */
	const struct ulnet_pi *pi;
};

/* The record of an operation or an exposed buffer. It lasts until rig_end(). */
struct op {
	struct op_args args;
	struct ulnet_core *core;
	ulnet_handle_t handle; /* these three are of the operation that was started last */
	unsigned started;
	uint64_t began;

	/* Final events. The details are those of the latest. */
	unsigned finals;
	bool ended;
	int status;
	uint32_t length;
	uint64_t took_ms;
	struct ulnet_event final;

	/* The PUT and GET events of an exposed buffer. */
	unsigned requests, failed_requests;
	struct ulnet_event latest;
	uint64_t header_sum;

	/* Events of both kinds. Those beyond OP_HISTORY are only counted. */
	unsigned count, failures;
	struct ulnet_event events[OP_HISTORY];
	uint8_t *lent; /* a copy of the latest data that an event lent */
	struct ulnet_ping_reply ping;
	struct ulnet_ping_entry ping_entries[4];

	/* A guarded buffer. */
	const uint8_t *original; /* what it held at first, which differs from buffer to buffer */
	struct iovec *iov;
	unsigned iov_count;
	uint8_t *cell; /* the pieces and their guards */
	size_t cell_size;
	uint8_t *copy;
	struct op *next;
};

/* Each must be accepted. While the call returns -EAGAIN, the rig runs for the pools to grow. */
#define PUT(from, to, ...) OP_START(ulnet_put, from, to, __VA_ARGS__)
#define GET(from, to, ...) OP_START(ulnet_get, from, to, __VA_ARGS__)
#define PING(from, to) OP_START(ulnet_ping, from, to, .core = 0)
#define PING_WITH(from, to, ...) OP_START(ulnet_ping, from, to, __VA_ARGS__)
#define EXPOSE(node, ...) op_expose((node)->cores, (struct op_args){__VA_ARGS__})

/* In place of @to, for a NID that no node of the rig has. @packed is a uint64_t. */
#define AT(packed) (&(struct node){.nid = ul_nid_unpack(packed)})

#define OP_START(call, from, to, ...)                                                              \
	op_start(call, (from)->cores, (to)->nid, (struct op_args){__VA_ARGS__})

typedef int op_call(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle);

struct op *op_start(op_call *call, struct ulnet_core *const *cores, struct ulnet_nid to,
		    struct op_args args);
struct op *op_expose(struct ulnet_core *const *cores, struct op_args args);

/* An empty record, for @into. A zeroed struct op of the test's own serves too. */
struct op *op_new(void);

/* The callback, for a test that calls the library itself. @arg is a struct op. */
void op_record(const struct ulnet_event *event, void *arg);

void cancel(const struct op *op);

/* WAIT_FOR() the final event, of which there must be only one, and return its status. */
int outcome(const struct op *op);

/* What a guarded buffer holds, or held at its final event. */
const uint8_t *contents(struct op *op);

/* Whether a guarded buffer starts with these bytes, and the rest is unchanged. */
bool received(struct op *op, const uint8_t *data, uint32_t length);

/* A megabyte that differs from what any guarded buffer holds at first. */
const uint8_t *some_bytes(void);

#endif
