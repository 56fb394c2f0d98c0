/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of sessions, indexed by client, and by peer and volume. */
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

static uint32_t *
peer_bucket(struct tg_sessions *sessions, uint64_t peer, uint64_t volume)
{
	return &sessions->by_peer[ul_hash(peer + ul_hash(volume, 32), TG_SESSION_BITS)];
}

/* The first session of @peer on @volume from @link on in a bucket of by_peer, or NULL. */
static struct tg_session *
find_of_peer(struct tg_sessions *sessions, uint32_t link, uint64_t peer, uint64_t volume)
{
	for (; link != 0; link = sessions->table[link - 1].peer_next)
		if (sessions->table[link - 1].peer == peer &&
		    sessions->table[link - 1].volume == volume)
			return &sessions->table[link - 1];
	return NULL;
}

/* Give the session its peer and volume, and start its counts. */
static void
join_peer(struct tg_sessions *sessions, uint32_t index, const struct tg_opening *opening)
{
	struct tg_session *session = &sessions->table[index];
	uint32_t *bucket = peer_bucket(sessions, opening->peer, opening->first_token);

	for (unsigned op = 0; op < ULNET_TARGET_OPS; op++) {
		atomic_store_explicit(&session->counts[op].ops, 0, memory_order_relaxed);
		atomic_store_explicit(&session->counts[op].bytes, 0, memory_order_relaxed);
		atomic_store_explicit(&session->counts[op].errors, 0, memory_order_relaxed);
	}
	session->peer = opening->peer;
	session->volume = opening->first_token;
	session->peer_previous = 0;
	session->peer_next = *bucket;
	if (*bucket != 0)
		sessions->table[*bucket - 1].peer_previous = index + 1;
	*bucket = index + 1;
}

static void
leave_peer(struct tg_sessions *sessions, struct tg_session *session)
{
	uint32_t *bucket = peer_bucket(sessions, session->peer, session->volume);
	struct tg_session *heir;

	if (session->peer_previous != 0)
		sessions->table[session->peer_previous - 1].peer_next = session->peer_next;
	else
		*bucket = session->peer_next;
	if (session->peer_next != 0)
		sessions->table[session->peer_next - 1].peer_previous = session->peer_previous;
	heir = find_of_peer(sessions, *bucket, session->peer, session->volume);
	for (unsigned op = 0; heir != NULL && op < ULNET_TARGET_OPS; op++) {
		heir->counts[op].ops += session->counts[op].ops;
		heir->counts[op].bytes += session->counts[op].bytes;
		heir->counts[op].errors += session->counts[op].errors;
	}
}

void
tg_sessions_count(struct tg_sessions *sessions, uint64_t peer, uint64_t first_token,
		  struct ulnet_target_counts *sums)
{
	uint32_t link = *peer_bucket(sessions, peer, first_token);

	for (const struct tg_session *session;
	     (session = find_of_peer(sessions, link, peer, first_token)) != NULL;
	     link = session->peer_next)
		tg_counts_add(sums, session->counts);
}

static void
release(struct tg_sessions *sessions, uint32_t index)
{
	struct tg_session *session = &sessions->table[index];

	session->token = 0;
	leave_peer(sessions, session);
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
	if (previous < opening->first_token || previous % TG_PLACES != opening->place)
		session->birth = pass->token;
	if (known == 0 || session->peer != opening->peer ||
	    session->volume != opening->first_token) {
		if (known != 0)
			leave_peer(sessions, session);
		join_peer(sessions, pass->index, opening);
	}
	pass->birth = session->birth;
	session->epoch = opening->epoch;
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
