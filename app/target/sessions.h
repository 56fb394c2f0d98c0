/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the cores share: which session each client has now, and which changes are on their way to
 * the files. Together they keep a change of an old session from landing after a new session has
 * begun.
 */
#ifndef TARGET_SESSIONS_H
#define TARGET_SESSIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define MAX_SESSIONS 16384

struct sessions;

struct session {
	uint32_t index;
	uint64_t token; /* never given out twice */
};

/* A write, a discard or a write of zeroes, from its session check until it is in the file. */
struct change {
	TAILQ_ENTRY(change) link;
	uint64_t generation;
};

/* Returns NULL with errno set. */
struct sessions *sessions_create(unsigned stores, unsigned cores);
void sessions_destroy(struct sessions *sessions);

/*
 * Give the client a new session. It takes the client's own slot, or else the oldest slot. Do not
 * confirm the session until sessions_drained() holds for @generation. Returns false if an open with
 * a later @epoch has already arrived.
 *
 * A client's first open also fences @store: no earlier session may change it any more, because the
 * client may be the successor of a client that died. Thread: any; takes a lock.
 */
bool session_open(struct sessions *sessions, uint64_t client, uint64_t epoch, unsigned store,
		  struct session *session, uint64_t *generation);

/* Whether every change to @store that began before @generation has ended. Thread: any. */
bool sessions_drained(const struct sessions *sessions, unsigned store, uint64_t generation);

/* The index of the session's store, or -1 if the session has been replaced. Thread: any. */
int session_store(const struct sessions *sessions, const struct session *session);

/* Returns false if the once valid @session is now replaced or fenced. Thread: core @core. */
bool change_begin(struct sessions *sessions, unsigned core, const struct session *session,
		  struct change *change);
void change_end(struct sessions *sessions, unsigned core, const struct session *session,
		struct change *change);

#endif
