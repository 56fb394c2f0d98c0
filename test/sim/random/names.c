/* SPDX-License-Identifier: BSD-3-Clause */
/* The NIDs by which the nodes of a run address each other, and by which events name them. */
#include "link/nid.h"
#include "sim/random/run.h"

struct rail *
rail_at(struct run *run, const struct ulnet_nid *nid)
{
	unsigned index = (nid->addr[0] & 0xff) - 1;
	uint64_t packed = ul_nid_pack(&(struct ulnet_nid){
		.type = nid->type, .number = nid->number, .addr = {nid->addr[0]}});

	if (index < run->host_count)
		FOR_EACH_RAIL(rail, &run->hosts[index])
			if (run->hosts[index].node->hcas[rail->index]->nid == packed)
				return rail;
	sim_fail(run->world, "names: no node has %s", UL_NID_TEXT(packed));
}

bool
is_on_net(const struct host *host, unsigned net)
{
	for (unsigned i = 0; i < host->rail_count; i++)
		if (host->rails[i].net == net)
			return true;
	return false;
}

struct rail *
any_rail(struct host *host)
{
	return &host->rails[below(host->run, host->rail_count)];
}

struct rail *
any_address(const struct host *from, struct host *to)
{
	(void)from;
	return any_rail(to);
}

struct names
names_of(const struct host *from, const struct rail *to)
{
	struct names names = {0};

	for (unsigned i = 0; i < from->rail_count; i++)
		if (from->rails[i].net == to->net)
			names.nids[names.count++] = from->node->nids[i];
	return names;
}

bool
names_include(const struct names *names, const struct ulnet_nid *nid)
{
	for (unsigned i = 0; i < names->count; i++)
		if (ulnet_nid_equal(&names->nids[i], nid))
			return true;
	return false;
}
