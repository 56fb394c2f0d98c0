/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations are not ordered, but the request layer can gain where they happen to be. */
#ifndef UL_REQUEST_ORDER_H
#define UL_REQUEST_ORDER_H

#include "link/link.h"
#include "lnet/lnet.h"
#include "lnet/path.h"

/*
 * Whether a PUT to @nid that starts after an earlier, short PUT has left arrives behind it. That
 * holds while @core has just one path and one channel to @nid, which is one socket to a ulnet node.
 */
static inline bool
rq_keeps_order(const struct ulnet_core *core, const struct ulnet_nid *nid)
{
	uint64_t hop = ul_nid_pack(nid);
	const struct ulnet_net *ni = ul_ni_find(ul_links_of(core->runtime), hop);
	unsigned count = 0;

	if (nid->type != ULNET_NET_TCP || ni == NULL || ni->cores[core->index] == NULL ||
	    ul_path_count(core, hop, false) > 1)
		return false;
	UL_LIST_FOREACH(node, ul_hash_bucket(ni->cores[core->index]->dispatch.channel_table, hop)) {
		const struct ul_channel *channel =
			UL_CONTAINER(node, struct ul_channel, table_link);

		if (channel->next_hop == hop && (channel->peer_core == 0 || ++count > 1))
			return false;
	}
	return count == 1 && ul_path_count(core, hop, false) == 1;
}

#endif
