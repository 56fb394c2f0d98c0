/* SPDX-License-Identifier: BSD-3-Clause */
/* The buffers of one flow, and the patterns that --verify puts in them. */
#ifndef PERF_BUFFERS_H
#define PERF_BUFFERS_H

#include "workload.h"

struct buffer {
	struct ulnet_buf buf;
	struct iovec *pieces;
	uint32_t piece_count;
	uint32_t guard_before, guard_after; /* bytes around each piece */
};

struct buffers {
	struct ulnet_core *core;
	struct buffer *at;
	uint32_t count;
	struct iovec *pieces;
	void *heap_memory, *user_memory;
	struct ulnet_region *region;
};

struct ulnet_engine *engine_of(const struct ulnet_core *core);

/* It blocks, so do not call this from a callback. The caller destroys @set even on failure. */
int buffers_create(struct buffers *set, struct ulnet_core *core, const struct workload *work);

/* Call this only after the final event of every operation that used the buffers. */
void buffers_destroy(struct buffers *set);

/*
 * A pattern depends on the flow and slot in @bits, the round and the direction. From one round to
 * the next every single byte differs.
 */
enum direction {
	TO_SERVER,
	TO_CLIENT
};
#define ROUND_NONE UINT64_MAX /* the round before the first */

uint64_t pattern_key(uint64_t bits, uint64_t round, enum direction direction);
void pattern_fill(const struct buffer *buffer, uint64_t key);

/* Whether every byte is the pattern's and every guard byte is untouched. */
bool pattern_holds(const struct buffer *buffer, uint64_t key);

#define GUARD_BYTE 0xa5

#endif
