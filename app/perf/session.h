/* SPDX-License-Identifier: BSD-3-Clause */
/* Which client the server belongs to. Thread: any. */
#ifndef PERF_SESSION_H
#define PERF_SESSION_H

#include <ulnet/ulnet.h>

/* The number of the client's turn, or 0 while another has the server. */
uint64_t session_enter(const struct ulnet_nid *peer, uint32_t session);

void session_leave(const struct ulnet_nid *peer, uint32_t session);

/* A ulnet_peer_fn: a client that has lost its connections has left. */
void session_on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status,
		     void *arg);

/* Whether @turn goes on. @heard says that its client has sent something since the last call. */
bool session_lasts(uint64_t turn, bool heard);

#endif
