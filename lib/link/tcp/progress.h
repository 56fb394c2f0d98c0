/* SPDX-License-Identifier: BSD-3-Clause */
/* What the host's TCP knows of the peer's acknowledgements. */
#ifndef UL_TCP_PROGRESS_H
#define UL_TCP_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct ul_tcp_progress {
	uint64_t acked; /* bytes so far */
	uint32_t rtt_ms;
	bool owed;        /* an ACK is due: bytes are in flight, or could be */
	bool probes_lost; /* the peer's window is closed, and TCP's probes of it go unanswered */
};

struct ul_tcp_progress ul_native_progress(void *ctx, int fd);

#endif
