/* SPDX-License-Identifier: BSD-3-Clause */
/* Which client the server is serving. */
#include "session.h"

#include <pthread.h>

#include "common/program.h"
#include "protocol.h"

/* A silent client's buffers are freed after this long, even if no other client comes. */
#define FORGET_NS (300 * APP_SECOND)

static struct {
	pthread_mutex_t lock;
	bool taken;
	struct ulnet_nid peer;
	uint32_t session;
	uint64_t turn, heard_ns;
} owner = {.lock = PTHREAD_MUTEX_INITIALIZER};

uint64_t
session_enter(const struct ulnet_nid *peer, uint32_t session)
{
	uint64_t turn = 0, now;
	bool same_nid;

	pthread_mutex_lock(&owner.lock);
	now = app_now_ns();
	same_nid = ulnet_nid_equal(peer, &owner.peer);
	if (!owner.taken || same_nid || now - owner.heard_ns > SILENCE_MS * APP_MS) {
		if (!owner.taken || !same_nid || session != owner.session)
			owner.turn++;
		owner.taken = true;
		owner.peer = *peer;
		owner.session = session;
		owner.heard_ns = now;
		turn = owner.turn;
	}
	pthread_mutex_unlock(&owner.lock);
	return turn;
}

void
session_leave(const struct ulnet_nid *peer, uint32_t session)
{
	pthread_mutex_lock(&owner.lock);
	if (ulnet_nid_equal(peer, &owner.peer) && session == owner.session)
		owner.taken = false;
	pthread_mutex_unlock(&owner.lock);
}

void
session_on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	(void)status;
	(void)arg;
	pthread_mutex_lock(&owner.lock);
	if (state == ULNET_PEER_DOWN && ulnet_nid_equal(peer, &owner.peer))
		owner.taken = false;
	pthread_mutex_unlock(&owner.lock);
}

bool
session_lasts(uint64_t turn, bool heard)
{
	bool lasts;

	pthread_mutex_lock(&owner.lock);
	lasts = owner.taken && turn == owner.turn;
	if (lasts && heard)
		owner.heard_ns = app_now_ns();
	else if (lasts && app_now_ns() - owner.heard_ns > FORGET_NS)
		lasts = owner.taken = false;
	pthread_mutex_unlock(&owner.lock);
	return lasts;
}
