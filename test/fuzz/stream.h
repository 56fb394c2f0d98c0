/* SPDX-License-Identifier: BSD-3-Clause */
/* The input of the stream fuzzer: a struct preamble, and then steps. */
#ifndef UL_TEST_FUZZ_STREAM_H
#define UL_TEST_FUZZ_STREAM_H

#include "victim.h"

enum form {
	FORM_KERNEL,
	FORM_BIG_ENDIAN,
	FORM_NUMBERED, /* a ulnet peer that keeps the kernel's layout */
	FORM_COMPACT,
	FORMS,
};

struct preamble {
	uint8_t victim_flags;
	uint8_t form;
	uint8_t depth; /* the queue depth, minus one */
	uint8_t await_deadlines;
};

enum action {
	SEND,    /* a well-formed message, which the step may then corrupt */
	LITERAL, /* a message of the next @length bytes of the input */
	WRITE,   /* to a sink that the victim has offered */
	PUT,
	GET,
	PING,
	EXPOSE,
	CANCEL,
	PAUSE,
	HANG_UP,
	ACTIONS,
};

#define STEP_NO_RUN 0x80 /* in flags: the next step follows before the world runs */

struct step {
	uint8_t action;
	uint8_t type;      /* from O2IB_NOOP on; for EXPOSE its flags */
	uint8_t lnet_type; /* for a NOOP, the flags of its control message */
	uint8_t credits;
	uint8_t pick; /* which of the cookies, handles or sinks seen; 0 is the latest */
	uint8_t portal;
	uint8_t flags; /* enum victim_buffer_flag */
	uint8_t frags;
	int16_t length;
	uint16_t offset;
	/* How to corrupt the message. Most values have no effect, so most messages stay valid. */
	uint8_t patch_at, patch_size;
	uint8_t resize, seq_error;
	uint8_t patch[4];
};

#endif
