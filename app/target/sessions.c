/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An open replaces the token, starts a new generation, and then reads each core's oldest
 * generation. A change reads the generation, publishes that generation if its core has no older
 * change, and then reads the token. All of that is sequentially consistent, so either the change
 * sees that its session is gone, or the open sees the change and waits for it. A store's fence is
 * written and read at the same points as the token, so the same argument covers it.
 */
#include "sessions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/random.h>

#include "store.h"

#define NO_CHANGES UINT64_MAX

/* The changes of one core to one store, oldest first. */
struct changes {
	_Alignas(64) _Atomic uint64_t oldest; /* the generation of the first change in @list */
	TAILQ_HEAD(, change) list;
};

struct sessions {
	unsigned cores;
	struct changes *changes;
	_Atomic uint64_t generation;
	/* For each slot: a serial number times MAX_STORES, plus the store's index; or 0. */
	_Atomic uint64_t tokens[MAX_SESSIONS];
	_Atomic uint64_t fences[MAX_STORES]; /* the lowest token that may change each store */

	pthread_mutex_t lock; /* for the fields below, and to write the atomics above */
	uint64_t serial;      /* starts at random, so that an earlier run's tokens are invalid */
	uint64_t given;       /* slots given out so far */
	uint64_t clients[MAX_SESSIONS], epochs[MAX_SESSIONS];
};

struct sessions *
sessions_create(unsigned stores, unsigned cores)
{
	struct sessions *sessions = calloc(1, sizeof(*sessions));
	size_t count = (size_t)stores * cores;

	if (sessions == NULL)
		return NULL;
	sessions->changes = aligned_alloc(_Alignof(struct changes), count * sizeof(struct changes));
	if (sessions->changes == NULL || getrandom(&sessions->serial, sizeof(uint64_t), 0) < 0) {
		free(sessions->changes);
		free(sessions);
		return NULL;
	}
	sessions->serial /= 2 * MAX_STORES;
	sessions->cores = cores;
	pthread_mutex_init(&sessions->lock, NULL);
	for (size_t i = 0; i < count; i++) {
		atomic_init(&sessions->changes[i].oldest, NO_CHANGES);
		TAILQ_INIT(&sessions->changes[i].list);
	}
	return sessions;
}

void
sessions_destroy(struct sessions *sessions)
{
	pthread_mutex_destroy(&sessions->lock);
	free(sessions->changes);
	free(sessions);
}

/* A client whose slot is reused gets -ESTALE, and opens a new session. */
static uint32_t
slot_of(struct sessions *sessions, uint64_t client)
{
	uint32_t index;

	for (index = 0; index < MAX_SESSIONS && index < sessions->given; index++)
		if (sessions->clients[index] == client)
			return index;
	index = sessions->given++ % MAX_SESSIONS;
	sessions->clients[index] = client;
	sessions->epochs[index] = 0;
	return index;
}

bool
session_open(struct sessions *sessions, uint64_t client, uint64_t epoch, unsigned store,
	     struct session *session, uint64_t *generation)
{
	bool latest;

	pthread_mutex_lock(&sessions->lock);
	session->index = slot_of(sessions, client);
	latest = epoch > sessions->epochs[session->index];
	if (latest) {
		sessions->epochs[session->index] = epoch;
		session->token = ++sessions->serial * MAX_STORES + store;
		sessions->tokens[session->index] = session->token;
		if (epoch == 1)
			sessions->fences[store] = session->token;
		*generation = ++sessions->generation;
	}
	pthread_mutex_unlock(&sessions->lock);
	return latest;
}

static struct changes *
changes_of(const struct sessions *sessions, uint64_t store, unsigned core)
{
	return &sessions->changes[store * sessions->cores + core];
}

bool
sessions_drained(const struct sessions *sessions, unsigned store, uint64_t generation)
{
	for (unsigned core = 0; core < sessions->cores; core++)
		if (changes_of(sessions, store, core)->oldest < generation)
			return false;
	return true;
}

int
session_store(const struct sessions *sessions, const struct session *session)
{
	if (session->index >= MAX_SESSIONS || session->token == 0 ||
	    sessions->tokens[session->index] != session->token)
		return -1;
	return (int)(session->token % MAX_STORES);
}

bool
change_begin(struct sessions *sessions, unsigned core, const struct session *session,
	     struct change *change)
{
	struct changes *changes = changes_of(sessions, session->token % MAX_STORES, core);

	change->generation = sessions->generation;
	if (TAILQ_EMPTY(&changes->list))
		changes->oldest = change->generation;
	TAILQ_INSERT_TAIL(&changes->list, change, link);
	if (session_store(sessions, session) >= 0 &&
	    session->token >= sessions->fences[session->token % MAX_STORES])
		return true;
	change_end(sessions, core, session, change);
	return false;
}

void
change_end(struct sessions *sessions, unsigned core, const struct session *session,
	   struct change *change)
{
	struct changes *changes = changes_of(sessions, session->token % MAX_STORES, core);
	uint64_t oldest;

	TAILQ_REMOVE(&changes->list, change, link);
	oldest = TAILQ_EMPTY(&changes->list) ? NO_CHANGES : TAILQ_FIRST(&changes->list)->generation;
	atomic_store_explicit(&changes->oldest, oldest, memory_order_release);
}
