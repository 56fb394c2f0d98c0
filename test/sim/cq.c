/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated completion queues. */
#include <stdlib.h>

#include "sim/device.h"

#define FIRST_SHARED_RECEIVES 4

/* Only the CQ's own core may call, or the control thread once that core is detached, or the test.
 */
void
sim_cq_check_caller(struct sim_cq *cq)
{
	struct sim_exec *caller = cq->dev->world->current;

	if (caller == NULL || caller == cq->owner)
		return;
	SIM_RULE(cq->dev, caller->index != SIM_SLOW, "a core's call from the slow thread");
	if (caller->index == SIM_CONTROL) {
		SIM_RULE(cq->dev, cq->owner == NULL || cq->owner->state == SIM_STOPPED,
			 "an attached core's call from the control thread");
		return;
	}
	SIM_RULE(cq->dev, cq->owner == NULL, "a call from a core that does not own the queue");
	cq->owner = caller;
}

int
sim_cq_create(struct ul_dev *base, uint32_t entries, int numa_node, struct ul_cq **out)
{
	struct sim_dev *dev = SIM_DEV(base);
	int rc = sim_dev_refusal(dev, &dev->hca->fail_conn);
	struct sim_cq *cq;

	(void)numa_node;
	SIM_CONTROL_CALL(dev);
	SIM_RULE(dev, entries != 0 && entries <= base->caps.max_cqe, "bad number of entries");
	if (rc != 0)
		return rc;
	cq = sim_zalloc(sizeof(*cq));
	cq->cq = (struct ul_cq){.ops = &sim_driver, .fd = -1};
	cq->dev = dev;
	cq->entries = entries;
	cq->grown = FIRST_SHARED_RECEIVES;
	ul_list_init(&cq->ready);
	ul_list_append(&dev->cqs, &cq->link);
	dev->hca->stats.cqs++;
	*out = &cq->cq;
	return 0;
}

void
sim_cq_free(struct sim_cq *cq)
{
	while (cq->lent != NULL) {
		struct sim_msg *msg = cq->lent;

		cq->lent = msg->next;
		sim_msg_put(msg);
	}
	ul_list_remove(&cq->link);
	cq->dev->hca->stats.cqs--;
	free(cq);
}

void
sim_cq_destroy(struct ul_cq *base)
{
	struct sim_cq *cq = SIM_CQ(base);

	SIM_CONTROL_CALL(cq->dev);
	SIM_RULE(cq->dev, cq->taken == 0, "it still has queue pairs");
	SIM_RULE(cq->dev, !cq->polled, "cq_release is owed");
	sim_cq_free(cq);
}

static void
overrun(struct sim_cq *cq)
{
	SIM_TRACE(cq->dev->world, "a completion queue of node %u overruns",
		  cq->dev->hca->node->number);
	cq->overrun_due |= !cq->overrun;
	cq->overrun = true;
	UL_LIST_FOREACH(link, &cq->dev->qps) {
		struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, link);

		if (qp->cq == cq)
			sim_qp_break(&qp->qp, -EOVERFLOW);
	}
}

bool
sim_overrun_cq(struct sim_hca *hca, unsigned index)
{
	UL_LIST_FOREACH(dev, &hca->devs) {
		UL_LIST_FOREACH(link, &UL_CONTAINER(dev, struct sim_dev, link)->cqs) {
			if (index-- == 0) {
				overrun(UL_CONTAINER(link, struct sim_cq, link));
				return true;
			}
		}
	}
	return false;
}

/* Put the queue pair on its CQ's ready list, since it may have a completion. */
void
sim_qp_report(struct sim_qp *qp)
{
	if (qp->attached && ul_list_empty(&qp->ready_link))
		ul_list_append(&qp->cq->ready, &qp->ready_link);
}

static void
lend(struct sim_qp *qp, struct ul_wc *wc)
{
	struct sim_msg *msg = qp->arrived;

	qp->arrived = msg->next;
	if (qp->arrived == NULL)
		qp->arrived_tail = &qp->arrived;
	msg->next = qp->cq->lent;
	qp->cq->lent = msg;
	wc->type = UL_WC_RECV;
	wc->data = msg->data;
	wc->length = msg->length;
	wc->imm = msg->imm;
}

/* Sends and receives complete in no common order. An error comes last, and may repeat. */
static bool
next_completion(struct sim_qp *qp, struct ul_wc *wc)
{
	bool held = qp->dev->hca->hold_completions;
	bool sent = !held && qp->reportable != qp->qp.completed;

	*wc = (struct ul_wc){.qp = &qp->qp};
	if (qp->arrived != NULL && (!sent || sim_chance(qp->world, 50))) {
		lend(qp, wc);
	} else if (sent) {
		sim_qp_complete(qp);
		wc->type = UL_WC_SENT;
	} else if (qp->error_due && !held) {
		qp->error_due = sim_chance(qp->world, 20);
		wc->type = UL_WC_ERROR;
		wc->status = qp->error;
	} else {
		if (qp->reportable == qp->qp.completed && !qp->error_due)
			ul_list_remove(&qp->ready_link);
		return false;
	}
	return true;
}

static unsigned
collect(struct sim_cq *cq, struct ul_wc *wc, unsigned max)
{
	unsigned count = 0;

	if (sim_chance(cq->dev->world, 25))
		max = 1 + sim_below(cq->dev->world, UL_MIN(max, 4U));
	UL_LIST_FOREACH(link, &cq->ready) {
		struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, ready_link);

		while (count < max && next_completion(qp, &wc[count]))
			count++;
		if (count == max) {
			ul_list_move(&cq->ready, link);
			break;
		}
	}
	return count;
}

unsigned
sim_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max)
{
	struct sim_cq *cq = SIM_CQ(base);
	unsigned count = 0;

	sim_cq_check_caller(cq);
	SIM_RULE(cq->dev, !cq->polled, "cq_release is owed");
	SIM_RULE(cq->dev, !cq->armed, "cq_disarm is owed");
	if (max == 0)
		return 0;
	if (cq->overrun_due) {
		cq->overrun_due = false;
		wc[count++] = (struct ul_wc){.type = UL_WC_ERROR, .status = -EOVERFLOW};
	} else if (!cq->overrun && !ul_list_empty(&cq->ready)) {
		count = collect(cq, wc, max);
	}
	cq->polled = count != 0;
	return count;
}

void
sim_cq_release(struct ul_cq *base)
{
	struct sim_cq *cq = SIM_CQ(base);

	sim_cq_check_caller(cq);
	SIM_RULE(cq->dev, cq->polled, "no cq_poll returned anything");
	cq->polled = false;
	while (cq->lent != NULL) {
		struct sim_msg *msg = cq->lent;

		cq->lent = msg->next;
		msg->qp->unreleased--;
		cq->unreleased--;
		sim_msg_put(msg);
	}
}

bool
sim_cq_arm(struct ul_cq *base)
{
	struct sim_cq *cq = SIM_CQ(base);

	sim_cq_check_caller(cq);
	cq->armed = true;
	if (cq->overrun)
		return !cq->overrun_due;
	UL_LIST_FOREACH(link, &cq->ready) {
		const struct sim_qp *qp = UL_CONTAINER(link, struct sim_qp, ready_link);

		if (qp->arrived != NULL || qp->reportable != qp->qp.completed || qp->error_due)
			return false;
	}
	return true;
}

void
sim_cq_disarm(struct ul_cq *base)
{
	struct sim_cq *cq = SIM_CQ(base);

	sim_cq_check_caller(cq);
	SIM_RULE(cq->dev, cq->armed, "it is not armed");
	cq->armed = false;
}
