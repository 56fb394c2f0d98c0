/* SPDX-License-Identifier: BSD-3-Clause */
/* The path to a destination: which interface a request leaves by, and to which next hop. */
#include "lnet/md.h"

struct ulnet_net *
ul_ni_toward(const struct ul_links *links, uint64_t nid)
{
	struct ulnet_net *ni = ul_ni_find(links, nid);

	if (ni != NULL && ni->nid == nid)
		return links->nis[0];
	return ni != links->nis[0] ? ni : NULL;
}

int
ulnet_nid_distance(const struct ulnet_engine *engine, const struct ulnet_nid *nid)
{
	const struct ulnet_net *ni;

	if (engine == NULL || nid == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	ni = ul_ni_toward(ul_links_of(ul_runtime_of(engine)), ul_nid_pack(nid));
	if (ni == NULL)
		return -EHOSTUNREACH;
	return ni->index == 0 ? ULNET_DISTANCE_SELF : ULNET_DISTANCE_DIRECT;
}

int
ul_path_select(struct ulnet_core *core, const struct ulnet_op *args)
{
	uint64_t nid = ul_nid_pack(&args->peer), source = ul_nid_pack(&args->source), own;
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	const struct ulnet_net *ni;

	if (!ul_nid_is_single(&args->peer) || !ul_nid_is_short(&args->source))
		return -EINVAL;
	ni = ul_ni_toward(ul_links_of(core->runtime), nid);
	if (ni == NULL || ni->cores[core->index] == NULL)
		return -EHOSTUNREACH;
	own = ni->index == 0 ? nid : ni->nid;
	if (source != 0 && source != own && source != ul_nid_host(own))
		return -EADDRNOTAVAIL;
	lnet->recent_nid = args->peer;
	lnet->recent_key = nid;
	lnet->recent_ni_core = ni->cores[core->index];
	lnet->recent_hop = ni->index == 0 ? UL_NID_LO : nid;
	return 0;
}
