/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stepped node with a tcp net. Its connections are socket pairs, so a run depends on its input
 * alone. Each buffer is freed in its final event, which must come on time, and the node must stop
 * within two seconds without a leak. A failed check aborts.
 */
#ifndef UL_TEST_FUZZ_TCP_VICTIM_H
#define UL_TEST_FUZZ_TCP_VICTIM_H

#include "link/tcp/control.h"
#include "rig/rig.h"
#include "victim.h"

enum tcp_victim_flag {
	TCP_VICTIM_TWO_CORES = 1,
	TCP_VICTIM_SHALLOW = 2,         /* little room on lazy portals */
	TCP_VICTIM_AWAIT_DEADLINES = 4, /* before the stop */
};

enum tcp_buffer_flag {
	TCP_BUFFER_SECOND_CORE = 1,
	TCP_BUFFER_SCATTERED = 2,
	TCP_BUFFER_PROTECTED = 4,
	TCP_BUFFER_ACK = 8,
	TCP_BUFFER_SHORT_DEADLINE = 16,
};

/* Returns the node's NID. */
uint64_t tcp_victim_start(unsigned flags);
void tcp_victim_finish(void);

/* Step until nothing happens, and then through @ms. */
void tcp_victim_run(unsigned ms);

/* Each returns the peer's end of a connection; the second -1 if no dial awaits an answer. */
int tcp_victim_connect(uint64_t from);
int tcp_victim_accept(uint64_t *to);

/* Start the operation whose final event is @type. */
void tcp_victim_operate(enum ulnet_event_type type, uint64_t to, uint32_t length, unsigned flags);
void tcp_victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned flags);
void tcp_victim_cancel(unsigned pick);

#endif
