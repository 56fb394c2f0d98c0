/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The victim is an engine in a simulated world, whose peer a fuzzer controls. Whatever that peer
 * does, each buffer must get one final event on time, nothing may be written outside a buffer or
 * after that event, and the engine must stop without a leak. A failed check aborts.
 */
#ifndef UL_TEST_FUZZ_VICTIM_H
#define UL_TEST_FUZZ_VICTIM_H

#include "link/o2ib/connparams.h"
#include "sim/raw.h"

#define VICTIM_MAX_LENGTH 12288U
#define VICTIM_LAZY_PORTAL 2
#define PEER_INCARNATION UINT64_C(0x1122334455667788)

#define REQUIRE(cond) ((cond) ? (void)0 : victim_fail(#cond))

enum victim_flag {
	VICTIM_CKSUM = 1,
	VICTIM_TWO_CORES = 2,
	VICTIM_NO_WINDOWS = 4,
	VICTIM_SHALLOW = 8, /* peer_credits 4, and little room on lazy portals */
	VICTIM_GLOBAL_KEYS = 16,
};

enum victim_buffer_flag {
	BUFFER_SECOND_CORE = 1,
	BUFFER_SCATTERED = 2,
	BUFFER_UNREGISTERED = 4,
	BUFFER_ACK_OR_FILLS = 8,
	BUFFER_SHORT_DEADLINE = 16,
};

struct victim {
	struct sim_world *world;
	struct sim_node *node;
	struct sim_raw *raw;
	unsigned flags;
	uint64_t incarnation;
};

extern struct victim victim;

_Noreturn void victim_fail(const char *what);

void victim_start(unsigned flags);

/* Stop the engine. With @await_deadlines, first check that operations meet their deadlines. */
void victim_finish(bool await_deadlines);

/* Start the operation whose final event is @type, to the raw peer. */
void victim_operate(enum ulnet_event_type type, uint32_t length, unsigned buffer_flags);
void victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned buffer_flags);
void victim_cancel(unsigned pick);

/* A valid CONNREQ or CONNACK from the raw peer. */
struct o2ib_connparams victim_connparams(enum o2ib_type type, uint16_t depth, uint16_t features);

static inline void
reverse_bytes(uint8_t *at, size_t length)
{
	for (size_t i = 0; i < length / 2; i++) {
		uint8_t byte = at[i];

		at[i] = at[length - 1 - i];
		at[length - 1 - i] = byte;
	}
}

/* Make the first @length bytes big-endian: the common header, or a whole CONNREQ or CONNACK. */
static inline void
swap_header(uint8_t *wire, size_t length)
{
	static const uint8_t widths[] = {4, 2, 1, 1, 4, 4, 8, 8, 8, 8, 2, 2, 4};

	for (size_t i = 0, at = 0; at < length; at += widths[i++])
		reverse_bytes(wire + at, widths[i]);
}

/* Fill @to from the input, with zeros after its end. */
void fuzz_take(const uint8_t **data, size_t *size, void *to, size_t length);

/* Each fuzzer defines fuzz_make_seeds(), which fills the directory that FUZZ_SEEDS names. */
void fuzz_make_seeds(void);
void fuzz_seed_begin(void);
void fuzz_seed_add(const void *data, size_t length);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
