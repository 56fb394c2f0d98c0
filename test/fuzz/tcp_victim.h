/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine with a tcp net, stepped under a clock of its own. Its connections are socket pairs, so
 * a run depends on its input alone. Each buffer is freed in its final event, which must come on
 * time, and the engine must stop within two seconds without a leak. Any breach aborts.
 */
#ifndef UL_TEST_FUZZ_TCP_VICTIM_H
#define UL_TEST_FUZZ_TCP_VICTIM_H

#include "link/tcp/control.h"
#include "victim.h"

enum tcp_victim_flag {
	TCP_VICTIM_TWO_CORES = 1,
	TCP_VICTIM_SHALLOW = 2, /* little room on lazy portals */
	TCP_VICTIM_PATIENT =
		4, /* before the stop, operations get the time to meet their deadlines */
};

enum tcp_loan_flag {
	TCP_LOAN_SECOND_CORE = 1,
	TCP_LOAN_SCATTERED = 2,
	TCP_LOAN_PROTECTED = 4,
	TCP_LOAN_ACK = 8,
	TCP_LOAN_BRIEF = 16,
};

/* Returns its NID. */
uint64_t tcp_victim_start(unsigned flags);
void tcp_victim_finish(void);

/* Step until nothing happens, and then through @ms. */
void tcp_victim_run(unsigned ms);

/* Each returns the peer's end of a connection; the second -1 if no dial awaits an answer. */
int tcp_victim_call(uint64_t from);
int tcp_victim_pick_up(uint64_t *to);

/* Start the operation whose final event is @type. */
void tcp_victim_operate(enum ulnet_event_type type, uint64_t to, uint32_t length, unsigned flags);
void tcp_victim_expose(uint32_t portal, uint32_t expose_flags, uint32_t length, unsigned flags);
void tcp_victim_cancel(unsigned pick);

#endif
