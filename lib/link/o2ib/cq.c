/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. Each has room for all that its queue pairs can post, so none is resized. */
#include "link/o2ib/control.h"

/* The core polls all its completion queues in every poll, so their number is limited. */
#define MAX_PER_NI_CORE 256

int
o2ib_cq_reserve(struct o2ib_device *device, struct o2ib_ni_core *ni_core, uint32_t entries,
		struct o2ib_cq **found)
{
	struct ul_runtime *runtime = device->ni->runtime;
	int numa_node = ni_core->base.core->node;
	struct o2ib_cq *cq;
	uint64_t total = 0;
	unsigned count = 0;
	int rc;

	UL_LIST_FOREACH(node, &device->cqs) {
		cq = UL_CONTAINER(node, struct o2ib_cq, link);
		if (cq->ni_core != ni_core || cq->overrun)
			continue;
		if (cq->capacity - cq->used >= entries) {
			cq->used += entries;
			*found = cq;
			return 0;
		}
		total += cq->capacity;
		count++;
	}
	if (count == MAX_PER_NI_CORE)
		return -ENOBUFS;
	cq = ul_alloc(runtime, sizeof(*cq), numa_node);
	if (cq == NULL)
		return -ENOMEM;
	/* A new CQ is eight times as large as the core's others together, so that there are few. */
	cq->capacity = (uint32_t)UL_MIN(8 * UL_MAX(total, entries), device->dev->caps.max_cqe);
	rc = device->dev->ops->cq_create(device->dev, cq->capacity, numa_node, &cq->cq);
	if (rc != 0) {
		ul_free(runtime, cq, sizeof(*cq));
		return rc;
	}
	cq->ni_core = ni_core;
	cq->used = entries;
	ul_list_append(&device->cqs, &cq->link);
	UL_CONTROL_COUNT(device->ni, cqs, 1);
	*found = cq;
	return 0;
}

/* The last release destroys the CQ. The core stopped polling it when its last queue pair left. */
void
o2ib_cq_release(struct o2ib_device *device, struct o2ib_cq *cq, uint32_t entries)
{
	cq->used -= entries;
	if (cq->used != 0)
		return;
	ul_list_remove(&cq->link);
	cq->cq->ops->cq_destroy(cq->cq);
	ul_free(device->ni->runtime, cq, sizeof(*cq));
	UL_CONTROL_COUNT(device->ni, cqs, -1);
}
