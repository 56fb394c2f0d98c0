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
		return ul_route_exists(ul_runtime_of(engine), ul_nid_pack(nid), NULL)
			       ? ULNET_DISTANCE_ROUTED
			       : -EHOSTUNREACH;
	return ni->index == 0 ? ULNET_DISTANCE_SELF : ULNET_DISTANCE_DIRECT;
}

int
ul_path_choose(struct ulnet_core *core, const struct ul_path_wish *wish, struct ul_path *path)
{
	const struct ulnet_net *ni = ul_ni_toward(ul_links_of(core->runtime), wish->nid);
	uint64_t own;

	if (ni == NULL || ni->cores[core->index] == NULL)
		return -EHOSTUNREACH;
	own = ni->index == 0 ? wish->nid : ni->nid;
	if (wish->source != 0 && wish->source != own && wish->source != ul_nid_host(own))
		return -EADDRNOTAVAIL;
	*path = (struct ul_path){ni->cores[core->index], ni->index == 0 ? UL_NID_LO : wish->nid,
				 wish->nid};
	return 0;
}

int
ul_path_select(struct ulnet_core *core, const struct ulnet_op *args, struct ul_path *path)
{
	const struct ul_path_wish wish = {ul_nid_pack(&args->peer), ul_nid_pack(&args->source),
					  args->portal == 0, &args->buf, NULL};
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	int rc;

	if (!ul_nid_is_single(&args->peer) ||
	    !(ul_nid_is_short(&args->source) || ul_nid_is_single(&args->source)))
		return -EINVAL;
	rc = ul_path_choose(core, &wish, path);
	if (rc != 0)
		return rc;
	lnet->recent_nid = args->peer;
	lnet->recent = *path;
	return UL_SELECTED_RECENT;
}

void
ul_op_set_path(struct ul_op *op, const struct ul_path *path)
{
	bool routed = ul_path_is_routed(path);

	if (op->addressed == 0)
		op->addressed = op->tx.nid;
	op->ni_core = path->ni_core;
	op->tx.nid = path->nid;
	op->tx.next_hop = path->next_hop;
	op->tx.hdr.dst_nid = routed ? path->nid : 0;
	op->tx.hdr.other_pid = routed ? ULNET_PID : 0;
	if (routed)
		op->tx.peer_core = 0;
}

void
ul_op_end_path(struct ul_op *op, struct ulnet_event *event)
{
	ul_nid_store(&event->peer, op->addressed);
	op->addressed = 0;
	op->tx.hdr.src_nid = op->tx.hdr.dst_nid = 0;
	op->tx.hdr.other_pid = 0;
	op->ni_core = NULL; /* the next operation sets it to the NI of the descriptor's pool */
}

unsigned
ul_path_count(const struct ulnet_core *core, uint64_t nid, bool healthy)
{
	const struct ulnet_net *ni = ul_ni_toward(ul_links_of(core->runtime), nid);

	return ni != NULL && ni->cores[core->index] != NULL && (!healthy || ni->up);
}
