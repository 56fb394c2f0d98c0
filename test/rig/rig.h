/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rig that the tests share. A case begins a rig of one of three kinds, adds nodes, starts
 * operations, waits for what it expects, and calls rig_end(). One rig exists at a time.
 *
 *   simulated  rig/sim.h: simulated adapters, sockets and clock.
 *   stepped    Real sockets. The test's thread steps every executor, under the rig's clock.
 *   live       Engines as a user has them, with EAL, management threads and real time. The test's
 *              thread polls every data core.
 *
 * Waiting, operations and counters work alike on all three. A macro that takes a node takes a
 * pointer to a struct node or to a struct sim_node.
 */
#ifndef UL_TEST_RIG_RIG_H
#define UL_TEST_RIG_RIG_H

#include "rig/cases.h"
#include "rig/data.h"
#include "rig/host.h"
#include "rig/node.h"
#include "rig/op.h"

/* Of the nodes that a failed case has left, the first abandons all and the second stops all. */
void rig_begin_stepped(void);
void rig_begin_live(void);

/* Stop every node; check for leaks, and that every guarded buffer has ended and is untouched. */
void rig_end(void);

/* Memory that lasts until rig_end(). It is filled from @seed, or with zeros if that is 0. */
void *rig_memory(size_t size, uint64_t seed);

/*
 * Each step of the rig also calls @poll, which returns whether it did any work. While it does
 * none, a simulated clock moves by at most @interval_ms between calls.
 */
void rig_add_poller(bool (*poll)(void), unsigned interval_ms);

/* The nodes' clock, in nanoseconds. */
uint64_t rig_now(void);
uint64_t ms_since(uint64_t then);

/* Run for that long on the nodes' clock, which takes real time only on a live rig. */
void rig_run_for(uint64_t ms);

/*
 * Step the rig until @cond holds, and fail the case if it never does.
 *
 * AWAIT() allows @ms on the nodes' clock. The other two only turn a hang into a failure, and differ
 * only on a stepped rig: there WAIT_FOR() all but stops the clock, so that whatever happens has
 * needed no timer, and WAIT_TIMED() lets it run.
 */
#define AWAIT(cond, ms) RIG_WAIT(cond, #cond, ms, true)
#define WAIT_FOR(cond) RIG_WAIT(cond, #cond, 0, false)
#define WAIT_TIMED(cond) RIG_WAIT(cond, #cond, 0, true)

#define RIG_WAIT(cond, text, ms, timed)                                                            \
	do {                                                                                       \
		struct rig_wait wait_ = rig_wait_begin(ms, timed);                                 \
		while (!(cond))                                                                    \
			if (!rig_wait_step(&wait_))                                                \
				test_abort("waited in vain for " text, __FILE__, __LINE__);        \
		test_pass();                                                                       \
	} while (0)

struct rig_wait {
	uint64_t limit;      /* on the nodes' clock */
	uint64_t real_limit; /* in real_ms(), or 0 for none */
	bool timed;
};

struct rig_wait rig_wait_begin(uint64_t ms, bool timed);
bool rig_wait_step(const struct rig_wait *wait); /* false once a limit has passed */

/* Step once. With @timed an idle step moves a stepped clock on, as under WAIT_TIMED(). */
void rig_step(bool timed);

/* Move the clock of a stepped rig, without a step. */
void rig_advance(uint64_t ns);

#endif
