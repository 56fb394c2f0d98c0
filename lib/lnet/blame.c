/* SPDX-License-Identifier: BSD-3-Clause */
/* Which failures and stalls cost a path its health. Thread: a data core. */
#include "lnet/blame.h"

#include "lnet/md.h"

#define BLAME_INTERVAL_NS (100 * UL_MS)

bool
ul_path_has_alternative(const struct ul_path *path)
{
	struct ulnet_core *core = path->ni_core->core;
	unsigned healthy = ul_path_count(core, path->nid, true);
	struct ul_path best;

	if (healthy != 1)
		return healthy != 0;
	if (ul_path_readiness(path).others)
		return true;
	return ul_path_choose(core, &(struct ul_path_wish){.nid = path->nid}, &best) == 0 &&
	       !ul_path_equal(&best, path);
}

bool
ul_is_path_failure(int status)
{
	switch (status) {
	case -ECONNABORTED:
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -EHOSTDOWN:
	case -EHOSTUNREACH:
	case -EIO:
	case -ENETDOWN:
	case -ENETUNREACH:
	case -ETIMEDOUT:
		return true;
	default:
		return false;
	}
}

static enum ul_path_result
result_of(int status)
{
	switch (status) {
	case -ETIMEDOUT:
		return UL_PATH_NETWORK_TIMEOUT;
	case -ENETDOWN:
		return UL_PATH_LOCAL_DROPPED;
	case -ENETUNREACH:
		return UL_PATH_LOCAL_NO_ROUTE;
	case -EIO:
		return UL_PATH_LOCAL_ERROR;
	default:
		return UL_PATH_REMOTE_DROPPED;
	}
}

void
ul_path_blame(const struct ul_path *path, int status)
{
	struct ulnet_core *core = path->ni_core->core;
	struct ul_resend_core *state = &ul_lnet_core_of(core)->resend;

	if (status == -ECONNABORTED || ul_ni_core_is_closing(path->ni_core) ||
	    (state->blamed_ni_core == path->ni_core && state->blamed_hop == path->next_hop &&
	     core->exec.now < state->blamed_at + BLAME_INTERVAL_NS))
		return;
	state->blamed_ni_core = path->ni_core;
	state->blamed_hop = path->next_hop;
	state->blamed_at = core->exec.now;
	ul_path_report(path->ni_core, path->next_hop, result_of(status));
}

void
ul_path_watch_for_peer(const struct ul_rx *rx)
{
	ul_monitor_hop(rx->ni_core, rx->from);
	if (ul_rx_is_resend(rx))
		ul_path_doubt_others(rx->ni_core, rx->from);
}

/* Other paths may use the same dead rail. They are judged together, and not one after another. */
void
ul_channel_falters(const struct ul_channel *channel)
{
	const struct ulnet_core *core = channel->ni_core->core;
	uint64_t nid;

	for (unsigned i = 0; (nid = ul_peers_nid_at(core, channel->next_hop, i)) != 0; i++)
		UL_NI_FOREACH(ni, ul_links_of(core->runtime))
			if (ni->cores[core->index] != NULL &&
			    ul_nid_net(ni->nid) == ul_nid_net(nid))
				ul_monitor_hop(ni->cores[core->index], nid);
}

bool
ul_channel_stalled(struct ul_channel *channel)
{
	const struct ul_path path = {channel->ni_core, channel->next_hop, channel->next_hop};
	struct ul_path_readiness readiness;

	ul_route_suspect(channel->ni_core->core, channel->next_hop);
	if (!ul_path_has_alternative(&path))
		return false;
	readiness = ul_path_readiness(&path);
	/* The last path that has worked is kept. Its recovery pings call up the spares if they
	 * fail. */
	if (readiness.others || readiness.itself)
		ul_path_blame(&path, -ETIMEDOUT);
	else
		ul_path_report_silence(&path);
	return readiness.others;
}
