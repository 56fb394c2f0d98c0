/* SPDX-License-Identifier: BSD-3-Clause */
/* A node without an engine, whose driver the test calls itself. */
#include "sim/raw.h"

#include "sim/device.h"
#include "sim/heap.h"

#define PATIENCE_MS 10000

struct letter {
	struct ul_list link;
	struct sim_raw_msg msg;
};

struct sim_raw *
sim_raw_add(struct sim_world *world)
{
	struct sim_raw *raw = sim_heap_alloc(world, sizeof(*raw));
	struct sim_caps caps = sim_default_caps;
	struct ul_dev_config config = {
		.privileged_source = true, .port = SIM_RAW_PORT, .rnr_retry_count = 6};

	caps.dev.slot_size = UL_MSG_SIZE;
	caps.dev.max_cqe = UINT32_MAX;
	raw->world = world;
	raw->node = sim_node_add(world, &(struct sim_node_config){.caps = &caps, .stopped = true});
	raw->node->config.caps = NULL;
	raw->attr = (struct ul_qp_attr){.send_depth = 1024, .recv_depth = 18, .numa_node = -1};
	ul_list_init(&raw->inbox);
	config.nid = raw->node->hca->nid;
	config.ctx = raw->node;
	SIM_REQUIRE(world,
		    sim_driver.open(&config, &raw->dev) == 0 && sim_driver.listen(raw->dev) == 0 &&
			    sim_driver.cq_create(raw->dev, UINT32_MAX, -1, &raw->cq) == 0,
		    "the raw node does not start");
	return raw;
}

bool
sim_raw_event(struct sim_raw *raw, struct ul_cm_event *event, uint64_t ms)
{
	return SIM_RUN_UNTIL(raw->world, sim_driver.cm_poll(raw->dev, event), ms);
}

static bool
next_event_is(struct ul_qp *qp, enum ul_cm_type type, struct ul_cm_event *event)
{
	*event = (struct ul_cm_event){.type = UL_CM_FAILED, .status = -ETIMEDOUT};
	return SIM_RUN_UNTIL(SIM_QP(qp)->world, sim_cm_take(SIM_QP(qp)->dev, qp, event),
			     PATIENCE_MS) &&
	       event->type == type;
}

struct ul_qp *
sim_raw_connect(struct sim_raw *raw, const struct sim_node *to, const void *data, size_t length,
		struct ul_cm_event *event)
{
	struct ul_qp *qp;

	SIM_REQUIRE(raw->world, sim_driver.dial(raw->dev, to->hca->addr, &qp) == 0,
		    "the raw node cannot dial");
	if (next_event_is(qp, UL_CM_RESOLVED, event) &&
	    sim_driver.qp_setup(qp, raw->cq, &raw->attr) == 0 &&
	    sim_driver.connect(qp, data, length) == 0 &&
	    next_event_is(qp, UL_CM_ESTABLISHED, event)) {
		sim_driver.qp_attach(qp);
		return qp;
	}
	sim_driver.qp_destroy(qp);
	event->qp = NULL;
	return NULL;
}

bool
sim_raw_accept(struct sim_raw *raw, struct ul_qp *qp, const void *data, size_t length)
{
	struct ul_cm_event event;

	if (sim_driver.qp_setup(qp, raw->cq, &raw->attr) == 0 &&
	    sim_driver.accept(qp, data, length) == 0 &&
	    next_event_is(qp, UL_CM_ESTABLISHED, &event)) {
		sim_driver.qp_attach(qp);
		return true;
	}
	sim_driver.qp_destroy(qp);
	return false;
}

void
sim_raw_reject(struct ul_qp *qp, const void *data, size_t length)
{
	sim_driver.reject(qp, data, length);
	sim_driver.qp_destroy(qp);
}

void
sim_raw_close(struct sim_raw *raw, struct ul_qp *qp)
{
	UL_LIST_FOREACH(link, &raw->inbox)
		if (UL_CONTAINER(link, struct letter, link)->msg.qp == qp)
			ul_list_remove(link);
	if (SIM_QP(qp)->attached)
		sim_driver.qp_detach(qp);
	sim_driver.qp_destroy(qp);
}

bool
sim_raw_wait_closed(struct sim_raw *raw, struct ul_qp *qp, uint64_t ms)
{
	return SIM_RUN_UNTIL(raw->world, sim_qp_info(qp).broken, ms);
}

/* Take one completion; false if there is none. */
static bool
poll_once(struct sim_raw *raw)
{
	struct ul_wc wc;

	if (sim_driver.cq_poll(raw->cq, &wc, 1) == 0)
		return false;
	if (wc.type == UL_WC_ERROR)
		raw->error = wc.status;
	if (wc.type == UL_WC_RECV) {
		struct letter *letter = sim_heap_alloc(raw, sizeof(*letter));

		letter->msg.qp = wc.qp;
		letter->msg.length = wc.length;
		letter->msg.imm = wc.imm;
		memcpy(letter->msg.data, wc.data, wc.length);
		ul_list_append(&raw->inbox, &letter->link);
	}
	sim_driver.cq_release(raw->cq);
	return true;
}

static bool
has_letter(struct sim_raw *raw)
{
	while (ul_list_empty(&raw->inbox))
		if (!poll_once(raw))
			return false;
	return true;
}

bool
sim_raw_recv(struct sim_raw *raw, struct sim_raw_msg *msg, uint64_t ms)
{
	struct letter *letter;

	if (!SIM_RUN_UNTIL(raw->world, has_letter(raw), ms))
		return false;
	letter = UL_CONTAINER(raw->inbox.next, struct letter, link);
	*msg = letter->msg;
	ul_list_remove(&letter->link);
	sim_heap_free(raw, letter, sizeof(*letter));
	return true;
}

static bool
has_slot(struct sim_raw *raw, const struct ul_qp *qp)
{
	while (qp->slot == NULL)
		if (!poll_once(raw))
			return false;
	return true;
}

static void
await_slot(struct sim_raw *raw, const struct ul_qp *qp)
{
	SIM_REQUIRE(raw->world, SIM_RUN_UNTIL(raw->world, has_slot(raw, qp), PATIENCE_MS),
		    "the raw node's send queue stays full");
}

void
sim_raw_send(struct sim_raw *raw, struct ul_qp *qp, const void *data, uint32_t length, uint32_t imm)
{
	await_slot(raw, qp);
	ul_copy(qp->slot, data, length);
	sim_driver.send(qp, length, imm, UL_POST_SIGNAL | (imm != 0 ? UL_POST_IMM : 0));
	sim_driver.doorbell(qp);
}

static struct ul_mr *
register_range(struct sim_raw *raw, void *addr, size_t length, unsigned access)
{
	struct ul_mr_attr attr = {.addr = addr, .length = length, .access = access, .fd = -1};
	struct ul_mr *mr;

	SIM_REQUIRE(raw->world, sim_driver.mr_reg(raw->dev, &attr, &mr) == 0,
		    "the raw node cannot register");
	return mr;
}

void
sim_raw_write(struct sim_raw *raw, struct ul_qp *qp, const void *data, uint32_t length,
	      uint64_t addr, uint32_t rkey)
{
	void *copy = memcpy(sim_heap_alloc(raw, length), data, length);
	struct ul_sge sge = {(uintptr_t)copy, length, register_range(raw, copy, length, 0)->lkey};

	await_slot(raw, qp);
	sim_driver.write(qp, &sge, 1, addr, rkey, UL_POST_SIGNAL);
	sim_driver.doorbell(qp);
}

uint32_t
sim_raw_expose(struct sim_raw *raw, void *addr, size_t length)
{
	return register_range(raw, addr, length, UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE)
		->rkey;
}
