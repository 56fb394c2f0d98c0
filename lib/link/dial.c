/* SPDX-License-Identifier: BSD-3-Clause */
/* Dials and their back-off. Thread: the control thread. */
#include "link/dial.h"

#include "link/status.h"

void
ul_dial_requested(struct ul_call *call)
{
	struct ul_dial *dial = UL_CONTAINER(call, struct ul_dial, call);
	struct ulnet_net *ni = dial->ni_core->ni;
	struct ul_peer_ni *peer = ul_peer_ni_get(ni, ul_nid_unpack(dial->next_hop));

	if (peer == NULL) {
		ul_dial_answer(dial, ni->up ? -ENOMEM : -ENETDOWN);
		return;
	}
	peer->addressed |= dial->addressed;
	ni->link->dial(dial, peer);
	ul_peer_ni_put(peer);
}

void
ul_dial_answer(struct ul_dial *dial, int status)
{
	struct ulnet_core *core;

	if (dial == NULL)
		return;
	core = dial->ni_core->core;
	dial->status = status;
	ul_exec_send(&core->runtime->control, &core->exec, &dial->call, ul_dial_answered);
}

static bool
is_backing_off(const struct ul_peer_ni *peer)
{
	return peer->ni->runtime->control.now < peer->retry_at;
}

int
ul_dial_obstacle(const struct ul_peer_ni *peer)
{
	if (!peer->ni->up)
		return -ENETDOWN;
	return is_backing_off(peer) ? -EHOSTDOWN : 0;
}

void
ul_dial_end_backoff(const struct ulnet_net *ni, uint64_t nid)
{
	struct ul_peer_ni *peer = ul_peer_ni_find(ni, nid);

	if (peer != NULL)
		peer->retry_at = 0;
}

void
ul_dial_failed(struct ul_peer_ni *peer, int status, const char *why, bool awaited)
{
	struct ulnet_net *ni = peer->ni;

	UL_CONTROL_COUNT(ni, dial_failures, 1);
	/* An absent peer deserves no warning: the failed operations tell the application. */
	UL_CONTROL_LOG(ni, why != NULL ? ULNET_LOG_WARNING : ULNET_LOG_INFO,
		       "cannot connect to %s: %s", UL_NID_TEXT(peer->key),
		       why != NULL ? why : strerror(-status));
	if (!awaited)
		return;
	peer->dormant = false;
	peer->last_error = ul_listed_status(status);
	/* Dials from several cores that fail together double the back-off only once. */
	if (is_backing_off(peer))
		return;
	peer->backoff_ms = UL_MIN(UL_MAX(2 * peer->backoff_ms, ni->tunables.min_reconnect),
				  ni->tunables.max_reconnect);
	peer->retry_at = ni->runtime->control.now + peer->backoff_ms * UL_MS;
}
