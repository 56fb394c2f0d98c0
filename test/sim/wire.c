/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's side of a simulated send queue: carrying out requests and acknowledging them. */
#include <sanitizer/asan_interface.h>

#include "sim/device.h"

#define RETRY_NS (20 * UL_MS)
#define RNR_NS (10 * UL_MS)
#define RNR_FOR_EVER 7
#define LONG_WRITE 4096
#define SHARED_RNR_NS (80 * SIM_US)
#define GROWTH_NS (500 * SIM_US)

void
sim_qp_break(struct ul_qp *base, int status)
{
	struct sim_qp *qp = SIM_QP(base);

	if (qp->error != 0)
		return;
	SIM_TRACE(qp->world, "conn %u: broken at node %u, status %d", qp->conn->number,
		  qp->dev->hca->node->number, status);
	sim_history_broke(qp->world, qp->conn->number);
	qp->error = status;
	qp->error_due = true;
	sim_qp_report(qp);
}

/* The other end, if a packet would reach it now and be taken. */
static struct sim_qp *
receiver(const struct sim_qp *qp)
{
	struct sim_qp *peer = sim_qp_peer(qp);

	if (peer == NULL || peer->error != 0 || peer->cq == NULL ||
	    !sim_packet_passes(qp->dev->hca, peer->dev->hca))
		return NULL;
	return peer;
}

static void
retry_later(struct sim_qp *qp, struct sim_wr *wr, uint64_t *since)
{
	uint64_t now = qp->world->now;

	if (*since == 0)
		*since = now;
	if (now - *since >= qp->dev->hca->retry_ms * UL_MS)
		sim_qp_break(&qp->qp, -ETIMEDOUT);
	wr->due = now + RETRY_NS;
}

static void
not_ready(struct sim_qp *qp, struct sim_qp *peer, struct sim_wr *wr)
{
	struct sim_tap tap = sim_tap_for(qp, SIM_TAP_RNR, NULL, wr->length);
	unsigned limit = qp->dev->config.rnr_retry_count;

	peer->dev->hca->stats.rnr++;
	sim_tap_show(&tap);
	if (limit != RNR_FOR_EVER && qp->rnr_tries++ >= limit)
		sim_qp_break(&qp->qp, -ENOBUFS);
	wr->due = qp->world->now + RNR_NS;
}

/* A shared receive queue doubles a while after a SEND has found it empty. */
static bool
has_shared_receive(struct sim_qp *qp, struct sim_wr *wr)
{
	struct sim_cq *cq = qp->cq;
	uint64_t now = qp->world->now;

	if (cq->grows_at != 0 && cq->grows_at <= now) {
		cq->grown *= 2;
		cq->grows_at = 0;
	}
	if (cq->unreleased < cq->grown + cq->reserved)
		return true;
	if (cq->grows_at == 0)
		cq->grows_at = now + sim_below(qp->world, GROWTH_NS) + 1;
	qp->dev->hca->stats.srq_empty++;
	wr->due = now + SHARED_RNR_NS;
	return false;
}

static bool
land_send(struct sim_qp *qp, struct sim_qp *peer, struct sim_wr *wr)
{
	struct sim_msg *msg = wr->msg;
	struct sim_tap tap = sim_tap_for(qp, SIM_TAP_SEND, msg->data, wr->length);
	size_t readable;

	if (peer->unreleased == peer->attr.recv_depth) {
		not_ready(qp, peer, wr);
		return false;
	}
	if (peer->dev->caps.dev.shared_receives && !has_shared_receive(peer, wr))
		return false;
	qp->rnr_tries = 0;
	sim_hca_sent(qp->dev->hca, peer->dev->hca, wr->length);
	ASAN_UNPOISON_MEMORY_REGION(msg->data, UL_MSG_SIZE);
	if (wr->count != 0)
		memcpy(msg->data, wr->source->addr, wr->length);
	tap.imm = msg->imm;
	sim_tap_show(&tap);
	if (tap.drop)
		return true;
	msg->length = tap.length;
	msg->imm = tap.imm;
	msg->qp = peer;
	readable = UL_MAX(tap.length, UL_SLOT_MIN);
	memset(msg->data + tap.length, 0xa5, readable - tap.length);
	ASAN_POISON_MEMORY_REGION(msg->data + readable, UL_MSG_SIZE - readable);
	wr->msg = NULL;
	*peer->arrived_tail = msg;
	peer->arrived_tail = &msg->next;
	peer->unreleased++;
	peer->cq->unreleased++;
	sim_qp_report(peer);
	return true;
}

static void
copy_part(struct sim_qp *peer, struct sim_wr *wr, uint32_t length)
{
	uint64_t skip = wr->landed;

	for (const struct sim_piece *piece = wr->source; length != 0; piece++) {
		uint32_t part;

		if (skip >= piece->length) {
			skip -= piece->length;
			continue;
		}
		part = (uint32_t)UL_MIN(length, piece->length - skip);
		sim_key_store(peer, wr->rkey, wr->addr + wr->landed, piece->addr + skip, part);
		wr->landed += part;
		length -= part;
		skip = 0;
	}
}

/* A long WRITE always takes two steps, so that a test can stop the world between them. */
static bool
land_write(struct sim_qp *qp, struct sim_qp *peer, struct sim_wr *wr)
{
	uint32_t length = wr->length - wr->landed;
	struct sim_tap tap;

	if (wr->length == 0)
		return true;
	if (!sim_key_admits(peer, wr->rkey, wr->addr, wr->length)) {
		peer->dev->hca->stats.refused++;
		sim_qp_break(&qp->qp, -EACCES);
		sim_qp_break(&peer->qp, -EACCES);
		return false;
	}
	if (wr->landed == 0 && length > 1 && (length > LONG_WRITE || sim_chance(qp->world, 25)))
		length /= 2;
	if (qp->dev->hca->mb_per_s != 0)
		length = UL_MIN(length, SIM_BURST);
	tap = sim_tap_for(qp, SIM_TAP_WRITE, NULL, length);
	tap.rkey = wr->rkey;
	tap.addr = wr->addr + wr->landed;
	copy_part(peer, wr, length);
	qp->dev->hca->stats.write_bytes += length;
	sim_hca_sent(qp->dev->hca, peer->dev->hca, length);
	sim_tap_show(&tap);
	wr->due = qp->world->now + sim_latency(qp->dev->hca);
	return wr->landed == wr->length;
}

/* True once the request has taken effect. */
static bool
carry_out(struct sim_qp *qp, struct sim_wr *wr)
{
	struct sim_qp *peer;

	if (wr->type == SIM_WR_BIND) {
		sim_window_open(wr->window, wr->binding, wr->rkey, wr->addr);
		return true;
	}
	if (wr->type == SIM_WR_INVALIDATE) {
		sim_key_set_open(wr->window, false);
		return true;
	}
	peer = receiver(qp);
	if (peer == NULL) {
		retry_later(qp, wr, &qp->stuck_since);
		return false;
	}
	qp->stuck_since = 0;
	return wr->type == SIM_WR_SEND ? land_send(qp, peer, wr) : land_write(qp, peer, wr);
}

static bool
transmit(struct sim_qp *qp)
{
	struct sim_world *world = qp->world;
	struct sim_hca *hca = qp->dev->hca;
	bool moved = false;

	while (qp->done != qp->rung && qp->error == 0 && !hca->hold_sends) {
		struct sim_wr *wr = &qp->wrs[qp->done & qp->mask];

		if (wr->due > world->now)
			break;
		moved = true;
		if (!carry_out(qp, wr))
			break;
		qp->done++;
		wr->due = world->now + sim_below(world, 6 * SIM_US);
		if (hca->completion_delay_us != 0)
			wr->due += sim_below(world, hca->completion_delay_us) * SIM_US;
		if (qp->done != qp->rung) {
			wr = &qp->wrs[qp->done & qp->mask];
			wr->due = UL_MAX(wr->due, hca->busy_until);
		}
		if (sim_chance(world, 10))
			break;
	}
	return moved;
}

/* The request has taken effect, but its sender cannot know. */
static bool
loses_acks(const struct sim_qp *qp)
{
	return qp->dev->hca->loses_inbound || qp->conn->hcas[!qp->side]->loses_outbound;
}

static bool
acknowledge(struct sim_qp *qp)
{
	uint32_t before = qp->reportable;

	while (qp->acked != qp->done && qp->error == 0) {
		struct sim_wr *wr = &qp->wrs[qp->acked & qp->mask];

		if (wr->due > qp->world->now)
			break;
		if (wr->type <= SIM_WR_WRITE && loses_acks(qp)) {
			retry_later(qp, wr, &qp->unacked_since);
			break;
		}
		qp->unacked_since = 0;
		qp->acked++;
		if (wr->signalled)
			qp->reportable = qp->acked;
	}
	if (qp->reportable == before)
		return false;
	sim_qp_report(qp);
	return true;
}

static void
schedule(struct sim_fabric *fabric, struct sim_qp *qp)
{
	if (qp->error != 0 || qp->acked == qp->rung) {
		ul_list_remove(&qp->busy_link);
		return;
	}
	if (qp->acked != qp->done)
		fabric->due = UL_MIN(fabric->due, qp->wrs[qp->acked & qp->mask].due);
	if (qp->done != qp->rung && !qp->dev->hca->hold_sends)
		fabric->due = UL_MIN(fabric->due, qp->wrs[qp->done & qp->mask].due);
}

bool
sim_fabric_step(struct sim_world *world)
{
	struct sim_fabric *fabric = world->fabric;
	bool moved;

	fabric->due = SIM_NEVER;
	moved = sim_cm_step(world);
	moved |= sim_streams_step(world);
	UL_LIST_FOREACH(link, &fabric->busy) {
		struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, busy_link);

		moved |= transmit(qp);
		moved |= acknowledge(qp);
		schedule(fabric, qp);
	}
	return moved;
}
