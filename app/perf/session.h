/* SPDX-License-Identifier: BSD-3-Clause */
/* The server serves one client at a time; each such period is a numbered "turn". Thread: any. */
#ifndef PERF_SESSION_H
#define PERF_SESSION_H

#include <ulnet/ulnet.h>

/* Admit the client. Returns the number of its turn, or 0 while another client has the server. */
uint64_t session_enter(const struct ulnet_nid *peer, uint32_t session);

void session_leave(const struct ulnet_nid *peer, uint32_t session);

/* A ulnet_peer_fn: a client that has lost its connections has left. */
void session_on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status,
		     void *arg);

/* Whether @turn is still current. @heard says that its client has sent since the last call. */
bool session_lasts(uint64_t turn, bool heard);

#endif
