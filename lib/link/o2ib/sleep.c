/* SPDX-License-Identifier: BSD-3-Clause */
/* A port while its core sleeps. Its list of completion queues changes only in a poll. */
#include "link/o2ib/conn.h"

enum ul_rest
o2ib_arm(struct ul_poller *poller)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(ul_ni_core_of(poller));
	enum ul_rest rest = ul_list_empty(&ni_core->dirty) ? UL_REST_SLEEP : UL_REST_NONE;

	UL_LIST_FOREACH(node, &ni_core->cqs) {
		struct o2ib_cq *cq = UL_CONTAINER(node, struct o2ib_cq, poll_link);
		enum ul_rest own = ul_sleep_watch(ni_core->base.core, cq->cq->fd, &cq->watched);

		rest = cq->cq->ops->cq_arm(cq->cq) ? UL_MIN(rest, own) : UL_REST_NONE;
	}
	return rest;
}

void
o2ib_disarm(struct ul_poller *poller)
{
	UL_LIST_FOREACH(node, &o2ib_ni_core_of(ul_ni_core_of(poller))->cqs) {
		struct ul_cq *cq = UL_CONTAINER(node, struct o2ib_cq, poll_link)->cq;

		cq->ops->cq_disarm(cq);
	}
}
