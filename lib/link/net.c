/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding an interface, its status, and its memory domain. */
#include "link/net.h"

#include "link/nid.h"

struct ulnet_net *
ul_net_find(const struct ul_links *links, uint64_t nid)
{
	unsigned count = links->net_count;

	for (unsigned i = 0; i < count; i++)
		if (ul_nid_net(links->nets[i]->nid) == ul_nid_net(nid))
			return links->nets[i];
	return NULL;
}

struct ulnet_net *
ul_net_toward(const struct ul_links *links, uint64_t nid)
{
	struct ulnet_net *net = ul_net_find(links, nid);

	if (net != NULL && net->nid == nid)
		return links->nets[0];
	return net != links->nets[0] ? net : NULL;
}

int
ulnet_nid_distance(const struct ulnet_engine *engine, const struct ulnet_nid *nid)
{
	const struct ulnet_net *net;

	if (engine == NULL || nid == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	net = ul_net_toward(ul_links_of(ul_runtime_of(engine)), ul_nid_pack(nid));
	if (net == NULL)
		return -EHOSTUNREACH;
	return net->index == 0 ? ULNET_DISTANCE_SELF : ULNET_DISTANCE_DIRECT;
}

void
ul_net_set_up(struct ulnet_net *net, bool up)
{
	if (atomic_exchange(&net->up, up) != up)
		ul_links_of(net->runtime)->net_changes++;
}

int
ul_net_open_domain(struct ulnet_net *net, struct ul_dev *dev, struct ul_domain **opened)
{
	struct ul_tunables *tunables = &net->tunables;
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
		.core_count = net->core_count,
		.failover = net->had_domain,
		.control_counters = &net->control_counters,
		.slow_counters = &net->slow_counters,
	};
	int rc;

	for (unsigned i = 0; i < net->runtime->core_count; i++)
		if (net->ports[i] != NULL)
			settings.core_counters[i] = &net->ports[i]->counters;
	rc = ul_domain_open(ul_mem_of(net->runtime), &settings, dev, opened);
	if (rc != 0)
		return rc;
	if (tunables->registration == UL_REG_AUTO)
		tunables->registration = settings.registration;
	net->had_domain = true;
	return 0;
}
