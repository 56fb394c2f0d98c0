/* SPDX-License-Identifier: BSD-3-Clause */
/* The loop that follows each operation on its own (slots.c), and its calls and I/Os (calls.c). */
#ifndef PERF_SLOTS_H
#define PERF_SLOTS_H

#include "client_flow.h"

/* It carries one operation at a time. */
struct slot {
	struct client_flow *flow;
	const struct buffer *buffer;
	uint32_t index;
	uint64_t round;    /* its operations so far */
	uint64_t began_ns; /* or, while it is idle, when it became so */
	uint64_t offset;   /* in the volume */
	bool prepared;     /* for this round: @reads is chosen, and the buffer is filled */
	bool reads;
	bool awaits_event, awaits_answer;
};

/* Returns 0 or -ENOMEM. free() releases flow->slots. */
int slots_create(struct client_flow *flow);

/* As timed_run(). */
void slots_run(struct client_flow *flow);

/* The callbacks for the exposed buffer of `lat`, and for CTRL_SLOT_READY. */
ulnet_event_fn slots_on_pong;
void slots_on_ready(struct client_flow *flow, uint64_t index);

/* The key of the pattern that the operation of this round carries, in either direction. */
uint64_t slot_key(const struct slot *slot);

/* A pseudo-random number below @limit. */
uint64_t slots_random(struct client_flow *flow, uint64_t limit);

/* The slot's operation has had its final event, with 0 or a negative errno. */
void slot_ended(struct slot *slot, int status);

/* Create the flow's client or open its volume, and undo that. They poll. */
void calls_open(struct client_flow *flow);
void calls_close(struct client_flow *flow);

/* Start the slot's call or I/O. Returns as ulnet_call_start(). */
int calls_start(struct slot *slot);

#endif
