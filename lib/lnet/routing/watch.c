/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Watching a node on a remote net, to which there is no connection that could be lost. The watch
 * ends when a gateway to that net fails, and when probes show that the node has restarted or gone.
 * A probe is a ping with a sink too short for a ping buffer. A ulnet node answers it with its
 * incarnation, and a kernel with the start of its buffer, which is as constant.
 *
 * A watch sends no request of its own, so its header has room for its state: header_data is the
 * latest answer, offset the time since then, length is 1 once a probe has been sent, and wanted is
 * an enum answers.
 */
#include "lnet/routing/core.h"
#include "util/bytes.h"

#define PROBE_MS 1000U

/* The first probe is a byte shorter than the others, so that its answer can be told apart. */
#define FIRST_PROBE 8U

/* A later probe may overtake the first, by another router or connection, and by this much. */
#define OVERTAKING_MS 5000U

enum answers {
	NONE_ANSWERED,
	FIRST_MISSING, /* only later probes are answered; offset counts from the earliest answer */
	FIRST_ANSWERED,
};

static struct ul_op *
watch_of(struct ul_list *node)
{
	return UL_CONTAINER(node, struct ul_op, tx.link);
}

static void
probe(struct ul_routing_core *own, struct ul_op *watch, uint32_t length)
{
	struct ul_route_choice choice;
	struct ul_hop hop;

	if (ul_route_choose(own->core, watch->tx.nid, 0, 0, &choice) != 0) {
		ul_md_fail(&watch->md, -EHOSTUNREACH);
		return;
	}
	hop = (struct ul_hop){.ni_core = choice.path.ni_core, .nid = choice.path.next_hop};
	watch->tx.hdr.length |= ul_routed_send(own, &hop, 0,
					       &(const struct ul_hdr){
						       .type = UL_HDR_GET,
						       .stamp = ul_lnet_core_of(own->core)->stamp,
						       .handle = watch->md.handle,
						       .match_bits = UL_PING_BITS,
						       .wanted = length,
						       .pid = ULNET_PID,
						       .other_pid = ULNET_PID,
						       .src_nid = choice.source->nid,
						       .dst_nid = watch->tx.nid,
					       });
}

static void
tick(struct ul_timer *timer)
{
	struct ul_routing_core *own = UL_CONTAINER(timer, struct ul_routing_core, watch_tick);

	UL_LIST_FOREACH(node, &own->watches) {
		struct ul_op *watch = watch_of(node);
		struct ul_hdr *state = &watch->tx.hdr;

		state->offset += PROBE_MS;
		if (state->offset > watch->ni_core->ni->tunables.timeout + PROBE_MS)
			ul_md_fail(&watch->md, -ETIMEDOUT);
		else if (state->wanted == FIRST_MISSING && state->offset >= OVERTAKING_MS)
			ul_md_fail(&watch->md, -ECONNRESET);
		else if (watch->md.expecting)
			probe(own, watch, FIRST_PROBE + state->length);
	}
	if (!ul_list_empty(&own->watches))
		ul_timer_start(&own->core->exec.timers, timer, PROBE_MS);
}

void
ul_routed_watch(struct ul_op *op)
{
	struct ul_routing_core *own = ul_routing_core_of(op->md.core);

	UL_RUN_AS(&own->core->exec);
	ul_list_append(&own->watches, &op->tx.link);
	probe(own, op, FIRST_PROBE);
	if (!ul_timer_running(&own->watch_tick))
		ul_timer_start(&own->core->exec.timers, &own->watch_tick, PROBE_MS);
}

uint32_t
ul_probe_answer(const struct ulnet_core *core, struct ul_rx *rx, uint32_t length)
{
	if (rx->hdr.wanted != FIRST_PROBE && rx->hdr.wanted != FIRST_PROBE + 1)
		return length;
	ul_put64(rx->room, ul_lnet_core_of(core)->stamp);
	return FIRST_PROBE + 1;
}

/* If the first probe was lost, then so may the request be that the application sent after it. */
bool
ul_routed_watch_answered(struct ulnet_core *core, const struct ul_rx *rx)
{
	struct ul_md *md = ul_md_find(core, rx->hdr.handle);
	struct ul_hdr *state;

	if (md == NULL || md->event != ULNET_EVENT_WATCH_DONE || rx->hdr.type != UL_HDR_REPLY ||
	    rx->hdr.length < FIRST_PROBE || rx->payload == NULL || !ul_hdr_is_routed(&rx->hdr) ||
	    rx->from != UL_CONTAINER(md, struct ul_op, md)->tx.nid)
		return false;
	state = &UL_CONTAINER(md, struct ul_op, md)->tx.hdr;
	if (state->wanted != NONE_ANSWERED && state->header_data != ul_get64(rx->payload))
		ul_md_fail(md, -ECONNRESET);
	state->header_data = ul_get64(rx->payload);
	if (rx->hdr.length == FIRST_PROBE)
		state->wanted = FIRST_ANSWERED;
	if (state->wanted != FIRST_MISSING)
		state->offset = 0;
	if (state->wanted == NONE_ANSWERED)
		state->wanted = FIRST_MISSING;
	return true;
}

/* A gateway that has said that it stops has passed on all that it was given. */
static bool
goes_through(const struct ul_route_table *table, uint64_t nid, uint64_t gateway)
{
	uint32_t count;
	const struct ul_table_route *routes = ul_table_routes(table, ul_nid_net(nid), &count);

	for (uint32_t i = 0; i < count; i++)
		if (ul_gateway_has_nid(&routes[i].gateway->facts, gateway))
			return !routes[i].gateway->facts.draining;
	return false;
}

void
ul_routed_channel_lost(const struct ul_channel *channel, int status)
{
	struct ul_routing_core *own = ul_routing_core_of(channel->ni_core->core);

	if (own == NULL)
		return;
	ul_route_suspect(own->core, channel->next_hop);
	UL_LIST_FOREACH(node, &own->watches)
		if (goes_through(ul_table_of(own), watch_of(node)->tx.nid, channel->next_hop))
			ul_md_fail(&watch_of(node)->md, status);
}

void
ul_routed_watches_init(struct ul_routing_core *own)
{
	ul_list_init(&own->watches);
	ul_timer_init(&own->watch_tick, tick);
}
