/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A push that has arrived. It goes to the control thread, and is acknowledged when it returns. So
 * a sender that has had the ACK can count on its primary NID being known. A kernel then sends from
 * all its NIDs at once, which is why the ACK also waits a little for those to be proven.
 */
#include "lnet/peers/node.h"

#define MAX_HELD 4

static void
on_return(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);

	ul_rx_decide_answer(rx, true);
	ul_rx_resume(rx, UL_RX_DONE);
}

static void
acknowledge(struct ul_rx *rx)
{
	struct ulnet_core *core = rx->ni_core->core;

	ul_exec_send(&core->runtime->control, &core->exec, &rx->call, on_return);
}

void
ul_pushes_release(struct ul_peer_node *node)
{
	node->held_count = 0;
	UL_LIST_FOREACH(link, &node->held) {
		ul_list_remove(link);
		acknowledge(UL_CONTAINER(link, struct ul_rx, link));
	}
}

/* For a push that cannot be believed: ask @from for its list. */
static struct ul_peer_node *
ping_back(struct ul_runtime *runtime, uint64_t from)
{
	struct ul_peer_nid *nid =
		ul_peers_of(runtime)->discovery ? ul_peers_meet(runtime, from) : NULL;

	if (nid == NULL)
		return NULL;
	for (unsigned i = 0; i < UL_MAX_NIS; i++)
		nid->pairs[i].answered = false;
	ul_peer_node_update(nid->node);
	return nid->node;
}

/*
 * Pushes on different rails can pass each other. The sequence also falls when a node restarts, so
 * a ping decides.
 */
static bool
may_be_overtaken(struct ul_runtime *runtime, uint64_t from, const struct ul_listing *listing)
{
	const struct ul_peer_nid *sender = ul_peer_nid_find(runtime, from);

	return sender != NULL && !sender->restarted && sender->node->count > 1 &&
	       listing->multi_rail && listing->sequence < sender->node->sequence;
}

/* A connection vouches for the NID at its far end, but the source of a routed message is hearsay.
 */
static struct ul_peer_node *
merge(struct ul_runtime *runtime, const struct ul_rx *rx)
{
	struct ul_listing listing;

	if (runtime->stopping || !ul_net_type_is_ip(ul_nid_type(rx->from)) ||
	    rx->ni_core->ni->index == 0)
		return NULL;
	ul_gateway_pushed(runtime, rx->from);
	if (ul_ni_find(ul_links_of(runtime), rx->from) != NULL &&
	    ul_listing_parse(rx->room, rx->length, rx->from, &listing) &&
	    !may_be_overtaken(runtime, rx->from, &listing))
		return ul_listing_merge(runtime, rx->from, &listing, true);
	return ping_back(runtime, rx->from);
}

static void
on_push(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);
	struct ul_runtime *runtime = rx->ni_core->core->runtime;
	struct ul_peer_node *node = merge(runtime, rx);

	if (node == NULL || node->held_count >= MAX_HELD) {
		acknowledge(rx);
		return;
	}
	if (node->held_count++ == 0)
		node->held_since = runtime->control.now;
	ul_list_append(&node->held, &rx->link);
}

void
ul_push_receive(struct ul_rx *rx)
{
	struct ulnet_core *core = rx->ni_core->core;

	ul_count(&core->counters.pushes_received, 1);
	ul_exec_send(&core->exec, &core->runtime->control, &rx->call, on_push);
}
