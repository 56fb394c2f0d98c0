/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of sessions, indexed by client. */
#include "target/sessions.h"

#define CANDIDATES 8 /* sessions that an open considers for reuse */

/* The link that leads to the client's session, or else the one at the end of its bucket. */
static uint32_t *
link_to(struct tg_sessions *sessions, uint64_t client)
{
	uint32_t *link = &sessions->buckets[ul_hash(client, TG_SESSION_BITS)];

	while (*link != 0 && sessions->table[*link - 1].client != client)
		link = &sessions->table[*link - 1].next;
	return link;
}

static void
release(struct tg_sessions *sessions, uint32_t index)
{
	struct tg_session *session = &sessions->table[index];

	session->token = 0;
	*link_to(sessions, session->client) = session->next;
	session->next = sessions->free;
	sessions->free = index + 1;
}

/*
 * With no session free: take the one that has been idle longest among the next few, if its client
 * has gone or the table is full. A client that loses its session gets -ESTALE, and opens another.
 */
static void
make_room(struct tg_sessions *sessions, uint64_t now)
{
	uint64_t oldest_ns = UINT64_MAX;
	uint32_t oldest = 0;

	for (unsigned i = 0; i < UL_MIN(CANDIDATES, sessions->used); i++) {
		uint32_t index = sessions->hand++ % sessions->used;
		uint64_t used_ns = sessions->table[index].used_ns;

		if (used_ns < oldest_ns) {
			oldest_ns = used_ns;
			oldest = index;
		}
	}
	if (sessions->used == TG_SESSIONS ||
	    (now > oldest_ns && now - oldest_ns > TG_SESSION_IDLE_NS)) {
		release(sessions, oldest);
	} else {
		sessions->free = ++sessions->used;
	}
}

static uint32_t
add(struct tg_sessions *sessions, uint64_t client, uint64_t now)
{
	struct tg_session *session;
	uint32_t index;

	if (sessions->free == 0)
		make_room(sessions, now);
	index = sessions->free - 1;
	session = &sessions->table[index];
	sessions->free = session->next;
	session->next = 0;
	session->epoch = 0;
	*link_to(sessions, client) = index + 1;
	session->client = client;
	return index;
}

static void
clear_counts(struct tg_session *session)
{
	for (unsigned op = 0; op < ULNET_TARGET_OPS; op++) {
		atomic_store_explicit(&session->counts[op].ops, 0, memory_order_relaxed);
		atomic_store_explicit(&session->counts[op].bytes, 0, memory_order_relaxed);
		atomic_store_explicit(&session->counts[op].errors, 0, memory_order_relaxed);
	}
}

bool
tg_session_open(struct tg_sessions *sessions, const struct tg_opening *opening,
		struct tg_pass *pass)
{
	uint32_t known = *link_to(sessions, opening->client);
	struct tg_session *session;
	uint64_t previous;

	if (opening->epoch <= (known != 0 ? sessions->table[known - 1].epoch : 0))
		return false;
	pass->index = known != 0 ? known - 1 : add(sessions, opening->client, opening->now);
	pass->token = tg_sessions_divide(sessions) + opening->place;
	pass->writable = opening->writable;
	session = &sessions->table[pass->index];
	previous = atomic_exchange(&session->token, 0);
	/* A client whose earlier opens were lost, or forgotten, may be new to this run too. */
	if (previous < opening->first_token || previous % TG_PLACES != opening->place) {
		session->birth = pass->token;
		clear_counts(session);
	}
	pass->birth = session->birth;
	session->epoch = opening->epoch;
	session->peer = opening->peer;
	session->used_ns = opening->now;
	session->writable = opening->writable;
	session->token = pass->token;
	return true;
}

void
tg_session_close(struct tg_sessions *sessions, const struct tg_pass *pass)
{
	if (tg_session_is_current(sessions, pass))
		release(sessions, pass->index);
}

bool
tg_session_find(struct tg_sessions *sessions, struct tg_pass *pass, uint64_t peer, uint64_t now)
{
	struct tg_session *session;

	if (pass->index >= TG_SESSIONS || pass->token == 0 ||
	    !tg_session_is_current(sessions, pass))
		return false;
	session = &sessions->table[pass->index];
	pass->birth = session->birth;
	pass->writable = session->writable;
	/* The second look at the token shows that the fields belong to it. */
	if (session->peer != peer || !tg_session_is_current(sessions, pass))
		return false;
	atomic_store_explicit(&session->used_ns, now, memory_order_relaxed);
	return true;
}
