/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulated router and the two nodes that it joins, with a liar on each net who sends them the
 * input's headers. No message may be delivered under an honest node's NID. Afterwards the router
 * must have all its buffers back and still forward, and every node must stop without a leak.
 */
#include "link/link.h"
#include "unit/routing/site.h"
#include "victim.h"

#define MAX_SENDS 32
#define LIARS_PORTAL 3

enum action {
	SEND,
	PAUSE,
	FREEZE_SERVER,
	TOGGLE_ROUTING,
	CUT_LIAR,
	ACTIONS,
};

struct step {
	uint8_t action, liar, to_end_node, source, destination, type, portal, status;
	uint16_t length, wanted;
	uint32_t pid, offset;
	uint64_t raw_nid, handle;
};

static struct sim_node *liars[2];
static struct ul_tx sends[MAX_SENDS];
static unsigned send_count;
static uint8_t payload[UINT16_MAX], sink[UINT16_MAX];
static const struct ulnet_buf payload_buf = {.addr = payload, .length = sizeof(payload)};

static void
on_request(const struct ulnet_event *event, void *arg)
{
	const struct sim_node *honest[] = {client, server, router};

	(void)arg;
	for (size_t i = 0; event->type != ULNET_EVENT_UNLINK && i < UL_COUNT(honest); i++)
		REQUIRE(!ulnet_nid_equal(&event->peer, &honest[i]->nids[0]) &&
			!ulnet_nid_equal(&event->peer, &router->nids[1]));
}

static void
listen_on(struct sim_node *node)
{
	const struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = OPEN,
		.portal = LIARS_PORTAL,
		.buf = flat(sink, sizeof(sink)),
		.fn = on_request,
	};

	REQUIRE(ulnet_expose(node->cores[0], &exposure, NULL) == 0);
}

static void
set_forwarding(bool on)
{
	ROUTING(router, .flags = on * ULNET_ROUTING_FORWARD | ULNET_ROUTING_DROP_ASYMMETRIC,
		.buffers = {3, 3, 3});
}

/* The first liar is also the router's gateway to a third net. */
static void
begin(const struct site *site)
{
	site_begin(site);
	liars[0] = add_rails_node(site->settings, site->near);
	liars[1] = add_rails_node(site->settings, site->far);
	ROUTE(router, AT((uint64_t)ULNET_NET_TCP << 48 | UINT64_C(9) << 32), liars[0]->nid);
	set_forwarding(true);
	ROUTING(client, .flags = ULNET_ROUTING_DROP_ASYMMETRIC);
	ROUTING(server, .flags = ULNET_ROUTING_DROP_ASYMMETRIC);
	listen_on(client);
	listen_on(server);
	listen_on(router);
	send_count = 0;
}

static uint64_t
pick_nid(const struct step *step, uint8_t choice)
{
	const uint64_t nids[] = {
		ul_nid_pack(&liars[0]->nid),
		ul_nid_pack(&liars[1]->nid),
		ul_nid_pack(&client->nid),
		ul_nid_pack(&server->nid),
		ul_nid_pack(&router->nids[0]),
		ul_nid_pack(&router->nids[1]),
		(uint64_t)ULNET_NET_TCP << 48 | UINT64_C(9) << 32 | 1,
		ul_nid_pack(&server->nid) + 100,
		ul_nid_with_process(ul_nid_pack(&server->nid), 7),
		UL_NID_LO,
		/* A key for an IPv6 address exists only inside a node. */
		ul_nid_is_large(step->raw_nid) ? 1 : step->raw_nid | 1,
	};

	return nids[choice % UL_COUNT(nids)];
}

static void
on_sent(struct ul_tx *tx, int status, enum ul_left left)
{
	(void)tx, (void)status, (void)left;
}

/* Only a header that can leave at once may be one that the liar's own link would not queue. */
static void
send_step(const struct step *step)
{
	struct ul_ni_core *ni_core = liars[step->liar % 2]->net->cores[0];
	const struct sim_node *end_node = step->liar % 2 ? server : client;
	uint64_t next_hop =
		ul_nid_pack(step->to_end_node % 2 ? &end_node->nid : &router->nids[step->liar % 2]);
	struct ul_channel *channel = ul_channel_find(&ni_core->dispatch, next_hop);
	bool has_payload = step->type % 4 == UL_HDR_PUT || step->type % 4 == UL_HDR_REPLY;
	struct ul_hdr hdr = {
		.stamp = step->handle,
		.handle = step->handle,
		.match_bits = step->portal == 0 ? UINT64_C(1) << 63 : 0,
		.offset = step->offset,
		.wanted = step->wanted,
		.length = step->length,
		.portal = step->portal,
		.type = step->type % 8,
		.pid = step->pid,
		.other_pid = ULNET_PID,
		.status = -step->status,
		.src_nid = pick_nid(step, step->source),
		.dst_nid = pick_nid(step, step->destination),
	};
	struct ul_tx *tx = &sends[send_count];

	UL_RUN_AS(&ni_core->core->exec);
	if ((channel != NULL && ni_core->link->send_routed_now(channel, &hdr, payload)) ||
	    send_count == MAX_SENDS)
		return;
	send_count++;
	hdr.type %= 4;
	hdr.portal %= ULNET_PORTALS;
	hdr.length *= has_payload;
	*tx = (struct ul_tx){.nid = hdr.dst_nid,
			     .next_hop = next_hop,
			     .hdr = hdr,
			     .buf = &payload_buf,
			     .done = on_sent};
	ul_list_append(&ni_core->dispatch.pending, &tx->link);
	ni_core->core->unflushed = true;
}

static void
take_step(const struct step *step)
{
	switch (step->action % ACTIONS) {
	case SEND:
		send_step(step);
		break;
	case PAUSE:
		sim_run_for(world, step->liar);
		break;
	case FREEZE_SERVER:
		sim_node_freeze(server, step->liar % 2);
		break;
	case TOGGLE_ROUTING:
		set_forwarding(step->liar % 2);
		break;
	default:
		sim_cut(liars[step->liar % 2]->hca, router->hcas[step->liar % 2]);
	}
}

static bool
holds_nothing(void)
{
	for (unsigned pool = 0; pool < ULNET_ROUTER_POOLS; pool++)
		if (router_pool(router, pool).used + router_pool(router, pool).waiting != 0)
			return false;
	return true;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t site;

	fuzz_take(&data, &size, &site, 1);
	begin(&sites[site % SITES]);
	while (size != 0) {
		struct step step;

		fuzz_take(&data, &size, &step, sizeof(step));
		take_step(&step);
	}
	sim_node_freeze(server, false);
	set_forwarding(true);
	sim_run_for(world, 5000);
	AWAIT(holds_nothing(), 60000);
	exchange(client, server, 5000);
	rig_end();
	return 0;
}

void
fuzz_make_seeds(void)
{
	for (uint8_t i = 0; i < 4 * SITES; i++) {
		struct step step = {.liar = i / SITES % 2,
				    .source = i / SITES % 2,
				    .to_end_node = i / SITES / 2,
				    .portal = LIARS_PORTAL,
				    .pid = ULNET_PID};

		fuzz_seed_begin();
		fuzz_seed_add(&i, 1);
		for (step.destination = 0; step.destination < 10; step.destination++) {
			step.type = UL_HDR_PUT + (step.destination + i) % 2;
			step.length = step.type == UL_HDR_PUT ? 2000 * step.destination : 0;
			step.wanted = 3000 * step.destination;
			fuzz_seed_add(&step, sizeof(step));
			fuzz_seed_add(&(struct step){.action = PAUSE, .liar = 5}, sizeof(step));
		}
	}
}
