/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding an interface, its status, and its memory domain. */
#include "link/ni.h"

#include "util/inet.h"
#include "util/os.h"

struct ulnet_net *
ul_ni_next(const struct ul_links *links, const struct ulnet_net *ni)
{
	for (unsigned i = ni != NULL ? ni->index + 1 : 0; i < links->ni_end; i++) {
		struct ulnet_net *next = links->nis[i];

		if (next != NULL)
			return next;
	}
	return NULL;
}

static unsigned
fitness(const struct ulnet_net *ni, uint64_t peer)
{
	return 2U * ul_nid_same_family(ni->nid, peer) + ni->up;
}

struct ulnet_net *
ul_ni_find(const struct ul_links *links, uint64_t nid)
{
	struct ulnet_net *best = NULL;

	UL_NI_FOREACH(ni, links) {
		if (ni->nid == nid)
			return ni;
		if (ul_nid_net(ni->nid) == ul_nid_net(nid) &&
		    (best == NULL ||
		     (fitness(ni, nid) != fitness(best, nid) ? fitness(ni, nid) > fitness(best, nid)
							     : ni->serial < best->serial)))
			best = ni;
	}
	return best;
}

int
ul_ni_check_present(const struct ulnet_net *ni)
{
	return ni->removed ? UL_FAIL(-ENODEV, "the net has been removed") : 0;
}

struct ni_call {
	struct ulnet_net *ni;
	int (*fn)(void *arg);
	void *arg;
};

static int
run_if_present(void *arg)
{
	const struct ni_call *call = arg;
	int rc = ul_ni_check_present(call->ni);

	return rc != 0 ? rc : call->fn(call->arg);
}

int
ul_ni_run(struct ulnet_net *ni, int (*fn)(void *arg), void *arg)
{
	return ul_exec_run(&ni->runtime->control, run_if_present, &(struct ni_call){ni, fn, arg});
}

void
ul_ni_watch(struct ul_links *links, struct ul_ni_watcher *watcher)
{
	watcher->next = links->watchers;
	links->watchers = watcher;
}

void
ul_ni_announce(struct ulnet_net *ni, enum ul_ni_change change)
{
	struct ul_links *links = ul_links_of(ni->runtime);

	ni->announced = change != UL_NI_REMOVED;
	for (struct ul_ni_watcher *at = links->watchers; at != NULL; at = at->next)
		at->changed(at, ni, change);
}

/*
 * A process has the same number on all its interfaces, if that is free. The first number differs
 * from run to run, so that a peer seldom takes a new process for an old one that has restarted.
 */
static uint32_t
first_process_index(const struct ul_runtime *runtime)
{
	UL_NI_FOREACH(ni, ul_links_of(runtime))
		if (ul_nid_process(ni->nid) != 0)
			return ul_nid_process(ni->nid) - 1;
	return ul_hash(runtime->env.incarnation, 31);
}

/* A simulation has no host to claim the number on. */
int
ul_ni_claim_process(struct ulnet_net *ni)
{
	const struct ul_env *env = &ni->runtime->env;
	uint32_t first = first_process_index(ni->runtime);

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
	if (ni->removed || atomic_exchange(&ni->up, up) == up)
		return;
	ul_links_of(ni->runtime)->ni_changes++;
	if (ni->announced && !ni->runtime->stopping)
		ul_ni_announce(ni, up ? UL_NI_UP : UL_NI_DOWN);
}

void
ul_ni_report_state(struct ulnet_net *ni, bool up, const char *device)
{
	if (up != ni->up && !ni->removed)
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
