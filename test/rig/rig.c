/* SPDX-License-Identifier: BSD-3-Clause */
/* What every kind of rig shares: its memory, and waiting. */
#include <stdlib.h>

#include "rig/kind.h"
#include "util/base.h"

/* Longer than the default deadline of an operation. */
#define SIMULATED_HANG_MS 200000

struct block {
	struct block *next;
	max_align_t bytes[];
};

const struct rig_kind *rig_kind;

static struct block *blocks;
static bool (*poller)(void);
static unsigned poller_interval_ms;

void
rig_begin_kind(const struct rig_kind *kind)
{
	rig_kind = kind;
	poller = NULL;
	ops_begin();
}

void
rig_end(void)
{
	rig_kind->stop_nodes();
	ops_end();
	for (struct block *next; blocks != NULL; blocks = next) {
		next = blocks->next;
		free(blocks);
	}
	rig_kind = NULL;
}

void *
rig_memory(size_t size, uint64_t seed)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	MUST(block != NULL);
	block->next = blocks;
	blocks = block;
	if (seed != 0)
		fill(block->bytes, size, seed);
	return block->bytes;
}

void
rig_add_poller(bool (*poll)(void), unsigned interval_ms)
{
	poller = poll;
	poller_interval_ms = interval_ms;
}

uint64_t
rig_now(void)
{
	return rig_kind->now();
}

uint64_t
ms_since(uint64_t then)
{
	return (rig_now() - then) / NS_PER_MS;
}

static void
step_until(uint64_t limit, bool timed)
{
	if (poller != NULL) {
		uint64_t next_poll_ns = poller() ? 1000 : poller_interval_ms * NS_PER_MS;

		limit = UL_MIN(limit, rig_now() + next_poll_ns);
	}
	rig_kind->step(limit, timed);
}

void
rig_step(bool timed)
{
	step_until(rig_now() + NS_PER_MS, timed);
}

void
rig_run_for(uint64_t ms)
{
	if (rig_kind->run_for != NULL) {
		rig_kind->run_for(ms);
		return;
	}
	for (uint64_t end = rig_now() + ms * NS_PER_MS; rig_now() < end;)
		step_until(end, true);
}

struct rig_wait
rig_wait_begin(uint64_t ms, bool timed)
{
	bool simulated = rig_kind->simulated;

	if (ms == 0 && simulated)
		ms = SIMULATED_HANG_MS;
	return (struct rig_wait){
		.limit = ms != 0 ? rig_now() + ms * NS_PER_MS : UINT64_MAX,
		.real_limit = simulated ? 0 : real_ms() + HANG_MS,
		.timed = timed,
	};
}

bool
rig_wait_step(const struct rig_wait *wait)
{
	if (rig_now() >= wait->limit || (wait->real_limit != 0 && real_ms() > wait->real_limit))
		return false;
	step_until(wait->limit, wait->timed);
	return true;
}
