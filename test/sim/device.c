/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated adapters, the devices opened on them, and the paths between them. */
#include "sim/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "util/inet6.h"
#include "util/log.h"

struct hole {
	struct ul_list link;
	const struct sim_hca *a, *b;
};

const struct sim_caps sim_default_caps = {
	.dev = {.max_mr_size = UINT64_C(1) << 46,
		.max_wr = 16384,
		.max_cqe = 1 << 20,
		.max_sge = 30,
		.slot_size = UL_SLOT_MIN,
		.max_indirect = 512,
		.windows = true,
		.window_bounds = true,
		.has_ports = true},
	.posted_keys = true,
	.pads = true,
};

void *
sim_zalloc(size_t size)
{
	void *block = calloc(1, size);

	if (block == NULL)
		abort();
	return block;
}

bool
sim_should_fail(struct sim_world *world, struct sim_failure *failure)
{
	if (failure->skip != 0) {
		failure->skip--;
		return false;
	}
	if (failure->count != 0)
		failure->count--;
	else if (!sim_chance(world, failure->percent))
		return false;
	failure->failed++;
	SIM_TRACE(world, "a call is made to fail");
	return true;
}

/* Returns the errno to inject into a call that creates an object on the device, or 0. */
int
sim_dev_refusal(struct sim_dev *dev, struct sim_failure *failure)
{
	if (dev->gone)
		return -ENODEV;
	return sim_should_fail(dev->world, failure) ? -ENOMEM : 0;
}

void
sim_fabric_create(struct sim_world *world)
{
	struct sim_fabric *fabric = sim_zalloc(sizeof(*fabric));

	ul_list_init(&fabric->busy);
	ul_list_init(&fabric->packets);
	ul_list_init(&fabric->holes);
	ul_list_init(&fabric->sockets);
	ul_list_init(&fabric->busy_sockets);
	fabric->due = SIM_NEVER;
	fabric->next_key = 1;
	world->fabric = fabric;
}

void
sim_fabric_destroy(struct sim_world *world)
{
	sim_cm_discard(world);
	UL_LIST_FOREACH(link, &world->fabric->holes)
		free(UL_CONTAINER(link, struct hole, link));
	free(world->fabric->records);
	free(world->fabric);
}

struct sim_hca *
sim_hca_create(struct sim_node *node, uint64_t nid, const struct sim_caps *caps)
{
	struct sim_hca *hca = sim_zalloc(sizeof(*hca));

	hca->world = node->world;
	hca->node = node;
	hca->nid = nid;
	hca->addr = (uint32_t)nid;
	hca->caps = *caps;
	hca->retry_ms = 500;
	hca->socket_buffer = 256 << 10;
	ul_list_init(&hca->devs);
	return hca;
}

/* An IPv4 address, or the last 32 bits of an IPv6 address. */
static uint32_t
last_word(uint32_t address)
{
	uint32_t words[4];

	return ul_inet_is_token(address) && ul_inet6_lookup(address, words) ? words[3] : address;
}

static uint32_t
with_last_word(uint32_t address, uint32_t last)
{
	uint32_t words[4];

	if (!ul_inet_is_token(address) || !ul_inet6_lookup(address, words))
		return last;
	words[3] = last;
	return ul_inet6_intern(words);
}

struct sim_hca *
sim_hca_find(struct sim_world *world, uint32_t addr)
{
	unsigned number = last_word(addr) & 0xff;

	if (number == 0 || number > world->node_count)
		return NULL;
	for (unsigned i = 0; i < SIM_MAX_HCAS; i++) {
		struct sim_hca *hca = world->nodes[number - 1]->hcas[i];

		if (hca != NULL && hca->addr == addr)
			return hca;
	}
	return NULL;
}

uint32_t
sim_source_address(struct sim_node *node, uint32_t to)
{
	uint32_t last = (last_word(to) & ~0xffU) | node->number;

	if (sim_hca_find(node->world, with_last_word(to, last)) == NULL &&
	    node->config.rails != NULL)
		last &= ~0xff00U;
	return with_last_word(to, last);
}

static struct hole *
find_hole(const struct sim_hca *a, const struct sim_hca *b)
{
	UL_LIST_FOREACH(link, &a->world->fabric->holes) {
		struct hole *hole = UL_CONTAINER(link, struct hole, link);

		if ((hole->a == a && hole->b == b) || (hole->a == b && hole->b == a))
			return hole;
	}
	return NULL;
}

void
sim_black_hole(struct sim_hca *a, struct sim_hca *b, bool on)
{
	struct hole *hole = find_hole(a, b);

	SIM_TRACE(a->world, "black hole between nodes %u and %u: %d", a->node->number,
		  b->node->number, on);
	if (on && hole == NULL) {
		hole = sim_zalloc(sizeof(*hole));
		hole->a = a;
		hole->b = b;
		ul_list_append(&a->world->fabric->holes, &hole->link);
	} else if (!on && hole != NULL) {
		ul_list_remove(&hole->link);
		free(hole);
	}
}

static bool
is_reachable(const struct sim_hca *hca)
{
	return !hca->removed && !hca->link_down && !hca->powered_off;
}

bool
sim_packet_passes(const struct sim_hca *from, const struct sim_hca *to)
{
	return is_reachable(from) && is_reachable(to) && !from->loses_outbound &&
	       !to->loses_inbound && find_hole(from, to) == NULL;
}

bool
sim_path_works(const struct sim_hca *a, const struct sim_hca *b)
{
	return sim_packet_passes(a, b) && sim_packet_passes(b, a);
}

void
sim_hca_sent(struct sim_hca *hca, struct sim_hca *to, size_t bytes)
{
	to->stats.bytes_received += bytes;
	hca->stats.bytes += bytes;
	if (hca->mb_per_s != 0)
		hca->busy_until =
			UL_MAX(hca->busy_until, hca->world->now) + bytes * SIM_US / hca->mb_per_s;
}

uint64_t
sim_latency(struct sim_hca *hca)
{
	uint64_t latency = SIM_US + sim_below(hca->world, 2 * SIM_US);

	if (hca->busy_until > hca->world->now)
		latency += hca->busy_until - hca->world->now;
	if (hca->delay_us != 0)
		latency += sim_below(hca->world, hca->delay_us) * SIM_US;
	return latency;
}

void
sim_hca_set_link(struct sim_hca *hca, bool up)
{
	SIM_TRACE(hca->world, "link of node %u: %s", hca->node->number, up ? "up" : "down");
	hca->link_down = !up;
	hca->netdev_changed = true;
	UL_LIST_FOREACH(link, &hca->devs)
		sim_cm_notify(UL_CONTAINER(link, struct sim_dev, link));
}

/* A dead device may flush its queue pairs or just fall silent. */
static void
kill_device(struct sim_dev *dev)
{
	bool flushes = sim_chance(dev->world, 50);

	dev->gone = true;
	sim_cm_notify(dev);
	UL_LIST_FOREACH(link, &dev->qps) {
		struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, link);

		sim_qp_break(&qp->qp, -ENODEV);
		qp->error_due &= flushes;
	}
}

void
sim_hca_set_removed(struct sim_hca *hca, bool removed)
{
	SIM_TRACE(hca->world, "adapter of node %u: %s", hca->node->number,
		  removed ? "removed" : "back");
	hca->removed = removed;
	hca->netdev_changed = true;
	if (!removed)
		return;
	UL_LIST_FOREACH(link, &hca->devs)
		kill_device(UL_CONTAINER(link, struct sim_dev, link));
}

static struct sim_hca *
choose_hca(struct sim_node *node, const struct ul_dev_config *config)
{
	uint32_t addr = (uint32_t)config->nid;
	struct sim_hca *hca;

	if (config->pick_address && addr != 0)
		addr = sim_source_address(node, addr);
	for (unsigned i = 0; i < SIM_MAX_HCAS && (hca = node->hcas[i]) != NULL; i++)
		if (!hca->removed && (addr == hca->addr || (config->pick_address && addr == 0)))
			return hca;
	return NULL;
}

static int
dev_open(const struct ul_dev_config *config, struct ul_dev **out)
{
	struct sim_node *node = config->ctx;
	struct sim_hca *hca = choose_hca(node, config);
	struct sim_dev *dev;

	if (hca == NULL)
		return UL_FAIL(-ENODEV, "no simulated adapter of node %u has that address",
			       node->number);
	if (sim_should_fail(node->world, &hca->fail_conn))
		return UL_FAIL(-ENOMEM, "the simulated adapter was told not to open");
	dev = sim_zalloc(sizeof(*dev));
	dev->dev = (struct ul_dev){
		.ops = &sim_driver,
		.caps = hca->caps.dev,
		.nid = (config->nid & ~(uint64_t)UINT32_MAX) | hca->addr,
		.numa_node = -1,
		.fd = -1,
	};
	snprintf(dev->dev.name, sizeof(dev->dev.name), "sim%u", node->number);
	dev->world = node->world;
	dev->hca = hca;
	dev->caps = hca->caps;
	dev->config = *config;
	ul_list_init(&dev->qps);
	ul_list_init(&dev->cqs);
	ul_list_init(&dev->events);
	ul_list_init(&dev->open);
	for (size_t i = 0; i < UL_COUNT(dev->keys); i++)
		ul_list_init(&dev->keys[i]);
	ul_list_append(&hca->devs, &dev->link);
	hca->stats.devs++;
	SIM_CONTROL_CALL(dev);
	*out = &dev->dev;
	return 0;
}

static int
dev_listen(struct ul_dev *base)
{
	struct sim_dev *dev = SIM_DEV(base);
	int rc = sim_dev_refusal(dev, &dev->hca->fail_conn);

	SIM_CONTROL_CALL(dev);
	if (rc != 0)
		return UL_FAIL(rc, "the simulated adapter cannot listen");
	UL_LIST_FOREACH(link, &dev->hca->devs) {
		struct sim_dev *other = UL_CONTAINER(link, struct sim_dev, link);

		if (other->listening && other->config.port == dev->config.port)
			return UL_FAIL(-EADDRINUSE, "another simulated device has that NID");
	}
	dev->listening = true;
	return 0;
}

static void
dev_unlisten(struct ul_dev *base)
{
	struct sim_dev *dev = SIM_DEV(base);

	SIM_CONTROL_CALL(dev);
	dev->listening = false;
}

static void
free_device(struct sim_dev *dev)
{
	sim_cm_drop_events(dev, NULL);
	ul_list_remove(&dev->link);
	dev->hca->stats.devs--;
	free(dev);
}

static void
dev_close(struct ul_dev *base)
{
	struct sim_dev *dev = SIM_DEV(base);

	SIM_CONTROL_CALL(dev);
	UL_LIST_FOREACH(link, &dev->qps) {
		struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, link);

		SIM_RULE(dev, qp->state == SIM_QP_UNSEEN, "a queue pair is left");
		sim_qp_free(qp);
	}
	SIM_RULE(dev, ul_list_empty(&dev->cqs), "a completion queue is left");
	SIM_RULE(dev, dev->key_count == 0, "an MR or a key is left");
	free_device(dev);
}

void
sim_hca_abandon(struct sim_hca *hca)
{
	UL_LIST_FOREACH(link, &hca->devs) {
		struct sim_dev *dev = UL_CONTAINER(link, struct sim_dev, link);

		UL_LIST_FOREACH(qp, &dev->qps)
			sim_qp_free(UL_CONTAINER(qp, struct sim_qp, link));
		UL_LIST_FOREACH(cq, &dev->cqs)
			sim_cq_free(UL_CONTAINER(cq, struct sim_cq, link));
		sim_keys_abandon(dev);
		free_device(dev);
	}
}

static enum ul_dev_state
dev_state(struct ul_dev *base)
{
	struct sim_dev *dev = SIM_DEV(base);

	SIM_CONTROL_CALL(dev);
	if (dev->gone)
		return UL_DEV_GONE;
	return dev->hca->link_down ? UL_DEV_LINK_DOWN : UL_DEV_UP;
}

struct ul_qp *
sim_qp_at(struct sim_hca *hca, const struct sim_hca *peer, unsigned index)
{
	UL_LIST_FOREACH(dev, &hca->devs) {
		UL_LIST_FOREACH(link, &UL_CONTAINER(dev, struct sim_dev, link)->qps) {
			struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, link);

			if (qp->state != SIM_QP_UNSEEN &&
			    (peer == NULL || qp->conn->hcas[!qp->side] == peer) && index-- == 0)
				return &qp->qp;
		}
	}
	return NULL;
}

struct sim_qp_info
sim_qp_info(const struct ul_qp *base)
{
	const struct sim_qp *qp = (const struct sim_qp *)base;
	struct sim_qp *peer = sim_qp_peer(qp);

	return (struct sim_qp_info){
		.hca = qp->dev->hca,
		.conn = qp->conn->number,
		.side = qp->side,
		.established = qp->state == SIM_QP_ESTABLISHED,
		.attached = qp->attached,
		.broken = qp->error != 0 || qp->over,
		.overran = qp->cq != NULL && qp->cq->overrun && !qp->cq->overrun_due,
		.peer = peer != NULL ? &peer->qp : NULL,
		.send_depth = qp->attr.send_depth,
		.recv_depth = qp->attr.recv_depth,
		.undelivered = qp->qp.posted - qp->done,
		.reserved = qp->reserved,
		.unreleased = qp->unreleased,
	};
}

void
sim_qp_cut(struct ul_qp *qp)
{
	struct sim_qp *peer = sim_qp_peer(SIM_QP(qp));

	sim_qp_break(qp, -ECONNRESET);
	if (peer != NULL)
		sim_qp_break(&peer->qp, -ECONNRESET);
}

unsigned
sim_cut(struct sim_hca *a, struct sim_hca *b)
{
	struct ul_qp *qp;
	unsigned count = 0;

	while ((qp = sim_qp_at(a, b, count)) != NULL) {
		sim_qp_cut(qp);
		count++;
	}
	return count;
}

const struct ul_driver sim_driver = {
	.name = "sim",
	.open = dev_open,
	.close = dev_close,
	.listen = dev_listen,
	.unlisten = dev_unlisten,
	.dev_state = dev_state,
	.cm_poll = sim_cm_poll,
	.cq_create = sim_cq_create,
	.cq_destroy = sim_cq_destroy,
	.dial = sim_dial,
	.qp_setup = sim_qp_setup,
	.qp_reserve = sim_qp_reserve,
	.connect = sim_connect,
	.accept = sim_accept,
	.reject = sim_reject,
	.qp_destroy = sim_qp_destroy,
	.window_create = sim_window_create,
	.mr_reg = sim_mr_reg,
	.mr_dereg = sim_mr_dereg,
	.key_create = sim_key_create,
	.key_destroy = sim_key_destroy,
	.key_map = sim_key_map,
	.key_unmap = sim_key_unmap,
	.qp_attach = sim_qp_attach,
	.qp_detach = sim_qp_detach,
	.send = sim_send,
	.send_from = sim_send_from,
	.write = sim_write,
	.bind = sim_bind,
	.bind_list = sim_bind_list,
	.invalidate = sim_invalidate,
	.doorbell = sim_doorbell,
	.cq_poll = sim_cq_poll,
	.cq_release = sim_cq_release,
	.cq_arm = sim_cq_arm,
	.cq_disarm = sim_cq_disarm,
};
