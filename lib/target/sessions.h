/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which session each client has now. A client is one handle of <ulnet/volume.h>. The table is
 * changed inside the target's gate, and each I/O reads it from outside.
 */
#ifndef UL_TARGET_SESSIONS_H
#define UL_TARGET_SESSIONS_H

#include <ulnet/target.h>

#include "util/base.h"

#define TG_SESSION_BITS 17
#define TG_SESSIONS (1U << TG_SESSION_BITS)
/* Places for volumes. A removed volume keeps its place until its back end's I/O has ended. */
#define TG_PLACES (2 * ULNET_TARGET_MAX_VOLUMES)
/* A client that has sent nothing for this long is taken to have gone. */
#define TG_SESSION_IDLE_NS (900000 * UL_MS)

struct tg_counts {
	_Atomic uint64_t ops, bytes, errors;
};

/* What an I/O knows of its session. */
struct tg_pass {
	uint32_t index;
	bool writable;
	/* A rising serial number times TG_PLACES, plus the volume's place. Never given out twice.
	 */
	uint64_t token;
	uint64_t birth; /* the token of the first session that this run gave the client */
};

struct tg_session {
	UL_ALIGNED _Atomic uint64_t token; /* 0 while the session is free or being replaced */
	_Atomic uint64_t birth;
	_Atomic uint64_t peer; /* the NID's key */
	_Atomic uint64_t used_ns;
	_Atomic uint64_t client;
	atomic_bool writable;
	uint32_t next; /* in its bucket or the free list: an index plus 1, or 0 */
	uint64_t epoch;
	uint64_t volume;                   /* its first token, which no other volume has */
	uint32_t peer_next, peer_previous; /* in its bucket of @by_peer; as @next */
	struct tg_counts counts[ULNET_TARGET_OPS];
};

/* All zero at first but for @serial. Only the sessions that have been used take memory. */
struct tg_sessions {
	uint64_t serial; /* starts at random, so that an earlier run's tokens are invalid */
	uint32_t used;   /* sessions from here on have never been given out */
	uint32_t free;   /* as tg_session.next */
	uint32_t hand;   /* the next session to consider for reuse */
	uint32_t buckets[TG_SESSIONS];
	uint32_t by_peer[TG_SESSIONS]; /* buckets by peer and volume */
	struct tg_session table[TG_SESSIONS];
};

struct tg_opening {
	uint64_t client, epoch, peer, now;
	unsigned place;
	uint64_t first_token; /* of the volume: lower ones are for an earlier volume in its place */
	bool writable;
};

/* Replace the client's session. Returns false if an open with a later epoch has already arrived. */
bool tg_session_open(struct tg_sessions *sessions, const struct tg_opening *opening,
		     struct tg_pass *pass);

/* Free the session, unless it has been replaced. */
void tg_session_close(struct tg_sessions *sessions, const struct tg_pass *pass);

/*
 * Add to @sums what @peer has done on the volume with @first_token. A session that ends leaves its
 * counts to another of that peer and volume, so the sums never fall while there is one.
 */
void tg_sessions_count(struct tg_sessions *sessions, uint64_t peer, uint64_t first_token,
		       struct ulnet_target_counts *sums);

static inline void
tg_counts_add(struct ulnet_target_counts *sums, const struct tg_counts *counts)
{
	for (unsigned op = 0; op < ULNET_TARGET_OPS; op++) {
		sums[op].errors += counts[op].errors;
		sums[op].bytes += counts[op].bytes;
		sums[op].ops += counts[op].ops;
	}
}

/* A number above every token so far, and below every later one. */
static inline uint64_t
tg_sessions_divide(struct tg_sessions *sessions)
{
	return ++sessions->serial * TG_PLACES;
}

/* Thread: any, outside the gate too; the same for the next. */
static inline bool
tg_session_is_current(const struct tg_sessions *sessions, const struct tg_pass *pass)
{
	return sessions->table[pass->index].token == pass->token;
}

/* Complete @pass from its index and token. Returns false unless that is a session of @peer's. */
bool tg_session_find(struct tg_sessions *sessions, struct tg_pass *pass, uint64_t peer,
		     uint64_t now);

#endif
