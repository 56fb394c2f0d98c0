/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting an operation on a path, with the load that it stands for there. Thread: a data core. */
#include "lnet/peers/use.h"

static UL_INLINE void
drop_load(struct ul_op *op)
{
	const struct ulnet_core *core = op->md.core;
	struct ul_peer_nid *nid =
		op->loaded_serial != 0 ? ul_peer_nid_find(core->runtime, op->tx.next_hop) : NULL;

	ul_count(&op->ni_core->use.queued_bytes, -(int64_t)op->load);
	if (nid != NULL && nid->serial == op->loaded_serial)
		ul_count(&nid->cores[core->index].use.queued_bytes, -(int64_t)op->load);
	op->load = 0;
	op->loaded_serial = 0;
}

static UL_INLINE void
add_load(struct ul_op *op, struct ul_peer_nid *nid)
{
	const struct ulnet_core *core = op->md.core;
	const struct ul_hdr *hdr = &op->tx.hdr;

	op->load = UL_MESSAGE_LOAD + hdr->length + hdr->wanted;
	ul_count(&op->ni_core->use.queued_bytes, op->load);
	ul_count(&op->ni_core->use.sent[hdr->type], 1);
	if (nid == NULL)
		return;
	op->loaded_serial = nid->serial;
	ul_count(&nid->cores[core->index].use.queued_bytes, op->load);
	ul_count(&nid->cores[core->index].use.sent[hdr->type], 1);
}

void
ul_op_set_path(struct ul_op *op, const struct ul_path *path)
{
	bool routed = ul_path_is_routed(path);

	if (op->addressed == 0)
		op->addressed = op->tx.nid;
	if (op->load != 0)
		drop_load(op);
	op->ni_core = path->ni_core;
	op->tx.nid = path->nid;
	op->tx.next_hop = path->next_hop;
	op->tx.hdr.dst_nid = routed ? path->nid : 0;
	op->tx.hdr.other_pid = routed ? ULNET_PID : 0;
	if (routed)
		op->tx.peer_core = 0;
	if (op->md.event != ULNET_EVENT_WATCH_DONE)
		add_load(op, ul_peer_nid_find(op->md.core->runtime, path->next_hop));
}

void
ul_op_begin_path(struct ul_op *op, const struct ul_selected *selected)
{
	op->addressed = selected->addressed;
	op->ni_core = selected->path.ni_core;
	add_load(op, selected->to);
}

void
ul_op_end_path(struct ul_op *op, struct ulnet_event *event)
{
	if (op->load != 0)
		drop_load(op);
	ul_nid_store(&event->peer, op->addressed);
	op->addressed = 0;
	op->tx.hdr.src_nid = op->tx.hdr.dst_nid = 0;
	op->tx.hdr.other_pid = 0;
	/* If it has moved, the next operation sets it to the NI of the descriptor's pool again. */
	if (op->ni_core->op_pool !=
	    ul_lnet_core_of(op->md.core)->pools[ul_handle_pool(op->md.handle)])
		op->ni_core = NULL;
}
