/* SPDX-License-Identifier: BSD-3-Clause */
/* The caller's side of a simulated send queue: setting it up, posting, and retiring requests. */
#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "sim/device.h"

static struct sim_msg *spare_msgs;

struct sim_msg *
sim_msg_get(void)
{
	struct sim_msg *msg = spare_msgs;

	if (msg == NULL)
		msg = sim_zalloc(sizeof(*msg));
	spare_msgs = msg->next;
	msg->next = NULL;
	ASAN_UNPOISON_MEMORY_REGION(msg->data, sizeof(msg->data));
	memset(msg->data, 0xa5, UL_SLOT_MIN);
	return msg;
}

void
sim_msg_put(struct sim_msg *msg)
{
	if (msg == NULL)
		return;
	ASAN_UNPOISON_MEMORY_REGION(msg->data, UL_SLOT_MIN);
	memset(msg->data, 0xdd, UL_SLOT_MIN);
	ASAN_POISON_MEMORY_REGION(msg->data, sizeof(msg->data));
	msg->next = spare_msgs;
	spare_msgs = msg;
}

struct sim_tap
sim_tap_for(struct sim_qp *qp, enum sim_tap_type type, void *data, size_t length)
{
	return (struct sim_tap){
		.type = type,
		.from = qp->dev->hca,
		.to = qp->conn->hcas[!qp->side],
		.qp = &qp->qp,
		.conn = qp->conn->number,
		.side = qp->side,
		.data = data,
		.length = (uint32_t)length,
	};
}

void
sim_tap_show(struct sim_tap *tap)
{
	static const char *const names[] = {"connect", "accept", "reject", "post",
					    "SEND",    "WRITE",  "RNR"};
	struct sim_world *world = tap->from->world;
	bool typed = tap->data != NULL && tap->length >= 8;

	world->fabric->moves++;
	sim_note(world, (uint64_t)tap->conn << 32 | tap->length << 4 | tap->type);
	SIM_TRACE(world, "conn %u: %u > %u %s, %u bytes, type %#x, credits %u, imm %u, rkey %#x",
		  tap->conn, tap->from->node->number, tap->to != NULL ? tap->to->node->number : 0,
		  names[tap->type], tap->length, typed ? tap->data[6] : 0, typed ? tap->data[7] : 0,
		  tap->imm, tap->rkey);
	if (world->tap != NULL)
		world->tap(tap, world->tap_arg);
}

static uint32_t
room(const struct sim_qp *qp)
{
	return qp->attr.send_depth - (qp->qp.posted - qp->qp.completed);
}

/* Offer a fresh slot, or none if the queue is full. */
static void
move_slot(struct sim_qp *qp)
{
	struct sim_msg *old = qp->slot;
	uint32_t size = qp->dev->caps.dev.slot_size;

	qp->slot = NULL;
	qp->qp.slot = NULL;
	if (room(qp) >= (qp->dev->caps.posted_keys && !qp->after_bind ? 2U : 1U)) {
		qp->slot = sim_msg_get();
		qp->qp.slot = qp->slot->data;
		ASAN_POISON_MEMORY_REGION(qp->slot->data + size, UL_MSG_SIZE - size);
	}
	sim_msg_put(old);
}

int
sim_qp_setup(struct ul_qp *base, struct ul_cq *cq_base, const struct ul_qp_attr *attr)
{
	struct sim_qp *qp = SIM_QP(base);
	struct sim_cq *cq = SIM_CQ(cq_base);
	struct sim_dev *dev = qp->dev;
	bool in_turn =
		qp->cq == NULL && (qp->state == SIM_QP_RESOLVED || qp->state == SIM_QP_REQUESTED);
	uint32_t size = 4;
	int rc;

	SIM_CONTROL_CALL(dev);
	if (qp->injected && !in_turn)
		return -EINVAL;
	SIM_RULE(dev, in_turn, "not once, after RESOLVED or REQUEST");
	SIM_RULE(dev, cq->dev == dev, "the completion queue is another device's");
	SIM_RULE(dev, attr->send_depth >= 4 && attr->recv_depth != 0, "a queue is too short");
	SIM_RULE(dev, UL_MAX(attr->send_depth, attr->recv_depth) <= dev->caps.dev.max_wr,
		 "a queue is longer than max_wr");
	if (ul_qp_cq_entries(&dev->caps.dev, attr) > cq->entries - cq->taken) {
		SIM_RULE(dev, dev->caps.refuses_overbooking,
			 "the completion queue has too few entries left");
		return -ENOSPC;
	}
	rc = sim_dev_refusal(dev, &dev->hca->fail_conn);
	if (rc != 0)
		return rc;
	while (size < attr->send_depth)
		size *= 2;
	qp->wrs = malloc(size * sizeof(*qp->wrs));
	if (qp->wrs == NULL)
		return -ENOMEM;
	qp->mask = size - 1;
	qp->cq = cq;
	qp->attr = *attr;
	cq->taken += ul_qp_cq_entries(&dev->caps.dev, attr);
	if (cq->overrun)
		sim_qp_break(base, -EOVERFLOW);
	return 0;
}

int
sim_qp_reserve(struct ul_qp *base, uint32_t receives)
{
	struct sim_qp *qp = SIM_QP(base);
	int rc = sim_dev_refusal(qp->dev, &qp->dev->hca->fail_conn);

	SIM_CONTROL_CALL(qp->dev);
	SIM_RULE(qp->dev, qp->dev->caps.dev.shared_receives, "the device shares no receives");
	SIM_RULE(qp->dev, qp->cq != NULL && qp->reserved == 0 && !qp->attached && !qp->detached,
		 "not once, between qp_setup and qp_attach");
	if (rc != 0)
		return rc;
	qp->reserved = receives;
	qp->cq->reserved += receives;
	return 0;
}

void
sim_qp_attach(struct ul_qp *base)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_RULE(qp->dev, qp->cq != NULL && (qp->state == SIM_QP_ESTABLISHED || qp->injected),
		 "before ESTABLISHED");
	SIM_RULE(qp->dev, !qp->attached && !qp->detached, "a second time");
	sim_cq_check_caller(qp->cq);
	SIM_TRACE(qp->world, "conn %u: attach", qp->conn->number);
	qp->attached = true;
	move_slot(qp);
	sim_qp_report(qp);
}

void
sim_qp_detach(struct ul_qp *base)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_RULE(qp->dev, qp->attached, "it is not attached");
	SIM_RULE(qp->dev, !qp->cq->polled, "between cq_poll and cq_release");
	sim_cq_check_caller(qp->cq);
	SIM_TRACE(qp->world, "conn %u: detach", qp->conn->number);
	qp->attached = false;
	qp->detached = true;
	ul_list_remove(&qp->ready_link);
}

static void
retire(struct sim_wr *wr)
{
	for (unsigned i = 0; i < wr->count; i++)
		wr->source[i].mr->reading--;
	free(wr->source);
	sim_msg_put(wr->msg);
	if (wr->type == SIM_WR_INVALIDATE)
		wr->binding.mr->bound--;
}

/* Retire the reportable requests, as their completion is handed to the caller. */
void
sim_qp_complete(struct sim_qp *qp)
{
	while (qp->qp.completed != qp->reportable)
		retire(&qp->wrs[qp->qp.completed++ & qp->mask]);
	if (qp->slot == NULL)
		move_slot(qp);
}

void
sim_qp_free_queues(struct sim_qp *qp)
{
	for (uint32_t i = qp->qp.completed; i != qp->qp.posted; i++)
		retire(&qp->wrs[i & qp->mask]);
	while (qp->arrived != NULL) {
		struct sim_msg *msg = qp->arrived;

		qp->arrived = msg->next;
		sim_msg_put(msg);
	}
	sim_msg_put(qp->slot);
	free(qp->wrs);
	ul_list_remove(&qp->busy_link);
	ul_list_remove(&qp->ready_link);
	if (qp->cq == NULL)
		return;
	qp->cq->taken -= ul_qp_cq_entries(&qp->dev->caps.dev, &qp->attr);
	qp->cq->reserved -= qp->reserved;
	qp->cq->unreleased -= qp->unreleased;
}

static void
ring(struct sim_qp *qp)
{
	struct sim_fabric *fabric = qp->world->fabric;
	uint64_t due;

	if (qp->rung == qp->qp.posted)
		return;
	due = qp->world->now + sim_latency(qp->dev->hca);
	while (qp->rung != qp->qp.posted)
		qp->wrs[qp->rung++ & qp->mask].due = due;
	if (ul_list_empty(&qp->busy_link))
		ul_list_append(&fabric->busy, &qp->busy_link);
	fabric->due = UL_MIN(fabric->due, due);
}

static struct sim_qp *
check_post(struct ul_qp *base, bool is_send)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_RULE(qp->dev, qp->attached, "the queue pair is not attached");
	SIM_RULE(qp->dev, qp->slot != NULL, "there is no slot");
	SIM_RULE(qp->dev, is_send || !qp->after_bind || room(qp) >= 2,
		 "after a bind the slot promises room only for a send");
	sim_cq_check_caller(qp->cq);
	qp->after_bind = false;
	return qp;
}

static struct sim_wr *
begin_wr(struct sim_qp *qp, enum sim_wr_type type, const struct ul_sge *sge, unsigned count)
{
	struct sim_wr *wr = &qp->wrs[qp->qp.posted & qp->mask];

	*wr = (struct sim_wr){.type = type, .count = count};
	if (count != 0)
		wr->source = sim_zalloc(count * sizeof(*wr->source));
	for (unsigned i = 0; i < count; i++) {
		wr->source[i] = sim_key_source(qp->dev, &sge[i]);
		wr->source[i].mr->reading++;
		wr->length += sge[i].length;
	}
	return wr;
}

static void
end_wr(struct sim_qp *qp, struct sim_wr *wr, unsigned flags)
{
	const struct sim_caps *caps = &qp->dev->caps;

	qp->qp.posted++;
	move_slot(qp);
	wr->signalled = (flags & UL_POST_SIGNAL) || qp->slot == NULL ||
			sim_chance(qp->world, caps->signal_percent);
	if (sim_chance(qp->world, caps->early_percent))
		ring(qp);
}

static void
end_send(struct sim_qp *qp, struct sim_wr *wr, void *data, uint32_t imm, unsigned flags)
{
	struct sim_tap tap = sim_tap_for(qp, SIM_TAP_POST, data, wr->length);

	SIM_RULE(qp->dev, !(flags & UL_POST_IMM) || !qp->dev->caps.dev.no_immediate,
		 "the device cannot send immediate data");
	wr->msg->imm = flags & UL_POST_IMM ? imm : 0;
	tap.imm = wr->msg->imm;
	qp->dev->hca->stats.sends++;
	sim_tap_show(&tap);
	end_wr(qp, wr, flags);
}

void
sim_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags)
{
	struct sim_qp *qp = check_post(base, true);
	struct sim_wr *wr = begin_wr(qp, SIM_WR_SEND, NULL, 0);

	SIM_RULE(qp->dev, length <= qp->dev->caps.dev.slot_size, "longer than the slot");
	wr->length = length;
	wr->msg = qp->slot;
	qp->slot = NULL;
	end_send(qp, wr, wr->msg->data, imm, flags);
	ASAN_POISON_MEMORY_REGION(wr->msg->data, UL_MSG_SIZE);
}

void
sim_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags)
{
	struct sim_qp *qp = check_post(base, true);
	struct sim_wr *wr = begin_wr(qp, SIM_WR_SEND, sge, 1);

	SIM_RULE(qp->dev, qp->dev->caps.dev.slot_size < UL_MSG_SIZE, "the slot is full-sized");
	SIM_RULE(qp->dev, sge->length <= UL_MSG_SIZE, "longer than UL_MSG_SIZE");
	wr->msg = sim_msg_get();
	end_send(qp, wr, wr->source->addr, imm, flags);
}

void
sim_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
	  uint32_t rkey, unsigned flags)
{
	struct sim_qp *qp = check_post(base, false);
	struct sim_wr *wr;

	SIM_RULE(qp->dev, count <= qp->dev->caps.dev.max_sge, "bad number of scatter entries");
	wr = begin_wr(qp, SIM_WR_WRITE, sge, count);
	wr->addr = addr;
	wr->rkey = rkey;
	qp->dev->hca->stats.writes += count != 0;
	end_wr(qp, wr, flags);
}

void
sim_bind(struct ul_qp *base, struct ul_key *handle, struct ul_mr *mr, void *addr, uint32_t length)
{
	struct sim_qp *qp = check_post(base, false);
	struct sim_key *window = UL_CONTAINER(handle, struct sim_key, key);
	struct sim_piece piece = sim_window_prepare(qp, window, mr, addr, length);
	struct sim_wr *wr;

	SIM_TRACE(qp->world, "conn %u: bind %p + %u: rkey %#x", qp->conn->number, addr, length,
		  handle->rkey);
	if (!qp->dev->caps.posted_keys) {
		sim_window_open(window, piece, handle->rkey, handle->addr);
		move_slot(qp);
		return;
	}
	wr = begin_wr(qp, SIM_WR_BIND, NULL, 0);
	wr->window = window;
	wr->binding = piece;
	wr->rkey = handle->rkey;
	wr->addr = handle->addr;
	qp->after_bind = true;
	end_wr(qp, wr, 0);
}

/* As on shm, such a device binds at once. */
void
sim_bind_list(struct ul_qp *base, struct ul_key *handle, const struct ul_sge *sge, unsigned count)
{
	struct sim_dev *dev = SIM_QP(base)->dev;

	SIM_RULE(dev, dev->caps.dev.list_windows && !dev->caps.posted_keys, "no windows on lists");
	sim_bind(base, handle, &sim_key_source(dev, sge).mr->mr, (void *)(uintptr_t)sge->addr,
		 sge->length);
	sim_window_extend(UL_CONTAINER(handle, struct sim_key, key), sge, count);
}

bool
sim_invalidate(struct ul_qp *base, struct ul_key *handle)
{
	struct sim_qp *qp = check_post(base, false);
	struct sim_key *window = UL_CONTAINER(handle, struct sim_key, key);
	struct sim_key *mr = window->held;
	struct sim_wr *wr;

	SIM_RULE(qp->dev, window->qp == qp, "not a window of this queue pair");
	SIM_RULE(qp->dev, mr != NULL, "a bind takes one invalidation");
	SIM_TRACE(qp->world, "conn %u: invalidate rkey %#x", qp->conn->number, handle->rkey);
	qp->dev->hca->stats.invalidations++;
	window->held = NULL;
	if (!qp->dev->caps.posted_keys) {
		sim_key_set_open(window, false);
		sim_window_retract(window);
		mr->bound--;
		move_slot(qp);
		return true;
	}
	wr = begin_wr(qp, SIM_WR_INVALIDATE, NULL, 0);
	wr->window = window;
	wr->binding.mr = mr;
	/* Always signalled: the call takes no flags, and its caller waits for the completion. */
	end_wr(qp, wr, UL_POST_SIGNAL);
	return false;
}

void
sim_doorbell(struct ul_qp *base)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_RULE(qp->dev, qp->attached, "the queue pair is not attached");
	sim_cq_check_caller(qp->cq);
	ring(qp);
}
