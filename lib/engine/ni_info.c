/* SPDX-License-Identifier: BSD-3-Clause */
/* Listing an engine's interfaces, and reading and changing their settings. */
#include "engine/engine.h"
#include "util/sized.h"

int
ulnet_net_list(struct ulnet_engine *engine, struct ulnet_net **nets, uint32_t max)
{
	struct ulnet_net *sorted[UL_MAX_NIS];
	unsigned count = 0;

	if (engine == NULL || (nets == NULL && max != 0))
		return -EINVAL;
	UL_NI_FOREACH(ni, &engine->links) {
		unsigned at = count++;

		for (; at > 0 && sorted[at - 1]->serial > ni->serial; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = ni;
	}
	for (unsigned i = 1; i < count && i <= max; i++)
		nets[i - 1] = sorted[i];
	return (int)count - 1;
}

int
ulnet_net_find(struct ulnet_engine *engine, const struct ulnet_nid *nid, struct ulnet_net **net)
{
	if (engine == NULL || nid == NULL || net == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	UL_NI_FOREACH(ni, &engine->links) {
		if (ni->index != 0 &&
		    (ni->nid == ul_nid_pack(nid) || ul_nid_host(ni->nid) == ul_nid_pack(nid))) {
			*net = ni;
			return 0;
		}
	}
	return UL_FAIL(-ENOENT, "%s is not a NID of this process", UL_NID_TEXT(ul_nid_pack(nid)));
}

struct query {
	struct ulnet_net *ni;
	struct ulnet_net_info info;
};

static int
describe(void *arg)
{
	struct query *query = arg;

	query->info.up = query->ni->up;
	query->info.nid = ul_nid_unpack(query->ni->nid);
	query->info.flags = query->ni->dial_only ? ULNET_NET_DIAL_ONLY : 0;
	query->info.numa_node = query->ni->node;
	memcpy(query->info.interface, query->ni->netdev.name, sizeof(query->info.interface));
	query->ni->link->describe(query->ni, &query->info);
	return 0;
}

int
ulnet_net_get_info(struct ulnet_net *net, struct ulnet_net_info *info)
{
	struct query query = {.ni = net};
	int rc;

	if (net == NULL)
		return -EINVAL;
	rc = ul_ni_run(net, describe, &query);
	return rc != 0 ? rc : ul_sized_write(info, &query.info, sizeof(query.info));
}

int
ulnet_net_get_tunable(struct ulnet_net *net, const char *name, char *value, size_t size)
{
	if (net == NULL || name == NULL || value == NULL)
		return -EINVAL;
	return net->removed ? -ENODEV : ul_tunables_get(&net->tunables, name, value, size);
}

struct change {
	struct ulnet_net *ni;
	const char *const *settings;
};

static int
change_tunables(void *arg)
{
	const struct change *change = arg;

	return ul_tunables_change(&change->ni->tunables, change->settings,
				  change->ni->runtime->core_count);
}

int
ulnet_net_set_tunables(struct ulnet_net *net, const char *const *settings)
{
	if (net == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_set_tunables() needs a net");
	return ul_ni_run(net, change_tunables, &(struct change){net, settings});
}
