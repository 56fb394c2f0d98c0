/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding an interface, its status, and its memory domain. */
#include "link/ni.h"

#include "util/inet.h"
#include "util/os.h"

struct ulnet_net *
ul_ni_find(const struct ul_links *links, uint64_t nid)
{
	unsigned count = links->ni_count;

	for (unsigned i = 0; i < count; i++)
		if (ul_nid_net(links->nis[i]->nid) == ul_nid_net(nid))
			return links->nis[i];
	return NULL;
}

/*
 * The search starts at a number that differs from run to run, so that a peer seldom takes a new
 * process for an old one that has restarted. A simulation has no host to claim the number on.
 */
int
ul_ni_claim_process(struct ulnet_net *ni)
{
	const struct ul_env *env = &ni->runtime->env;
	uint32_t first = ul_hash(env->incarnation, 31);

	for (uint32_t i = 0; i < ULNET_MAX_PROCESS; i++) {
		uint64_t nid = ul_nid_with_process(ni->nid, 1 + (first + i) % ULNET_MAX_PROCESS);
		int owner, fd = env->stepped ? -1 : ul_nid_claim(nid, &owner);

		if (fd >= 0 || env->stepped) {
			ni->nid = nid;
			ni->process_fd = fd;
			return 0;
		}
		if (fd != -EADDRINUSE)
			return ul_os_fail("socket", -fd);
	}
	return UL_FAIL(-EADDRINUSE, "%d processes use %s already: use another address",
		       ULNET_MAX_PROCESS, UL_NID_TEXT(ni->nid));
}

void
ul_ni_set_up(struct ulnet_net *ni, bool up)
{
	if (atomic_exchange(&ni->up, up) != up)
		ul_links_of(ni->runtime)->ni_changes++;
}

void
ul_ni_report_state(struct ulnet_net *ni, bool up, const char *device)
{
	if (up != ni->up)
		UL_CONTROL_LOG(ni, up ? ULNET_LOG_INFO : ULNET_LOG_WARNING, "%s is %s on %s",
			       UL_NID_TEXT(ni->nid), up ? "up" : "down", device);
	ul_ni_set_up(ni, up);
}

int
ul_ni_open_domain(struct ulnet_net *ni, struct ul_dev *dev, struct ul_domain **opened)
{
	struct ul_tunables *tunables = &ni->tunables;
	struct ul_domain_settings settings = {
		.registration = tunables->registration,
		.ntx = tunables->ntx,
		.fmr_pool_size = tunables->fmr_pool_size,
		.fmr_cache = tunables->fmr_cache,
		.fmr_flush_trigger = tunables->fmr_flush_trigger,
		.map_on_demand = tunables->map_on_demand,
		.pi_offload = tunables->pi_offload,
		.pool_growth = tunables->pool_growth,
		.pool_idle = tunables->pool_idle,
		.max_mr_size = tunables->max_mr_size,
		.cores = tunables->cores,
		.core_count = ni->core_count,
		.failover = ni->had_domain,
		.control_counters = &ni->control_counters,
		.slow_counters = &ni->slow_counters,
	};
	int rc;

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ni->cores[i] != NULL)
			settings.core_counters[i] = &ni->cores[i]->counters;
	rc = ul_domain_open(ul_mem_of(ni->runtime), &settings, dev, opened);
	if (rc != 0)
		return rc;
	if (tunables->registration == UL_REG_AUTO)
		tunables->registration = settings.registration;
	ni->had_domain = true;
	return 0;
}
