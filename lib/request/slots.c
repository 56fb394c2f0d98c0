/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory of a service's slots. A free slot is warm, with its pages, or cold, without. Warm
 * slots are reused latest first, so those at the end of their list are left from a burst. After a
 * second unused they go to the slow thread, a batch at a time, which gives their pages back.
 *
 * There is one batch more than the service may hold, so a request never waits for that thread.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "request/service.h"
#include "runtime/runtime.h"

#define KEEP_WARM 512U
#define UNUSED_MS 1000
#define BATCH_MS 10

static void
add_warm(struct rq_slots *slots, struct rq_slot *slot)
{
	ul_list_prepend(&slots->warm, &slot->link);
	slots->warm_count++;
}

static void
warm_up(struct ulnet_service *service)
{
	struct rq_slots *slots = &service->slots;
	uint32_t index = slots->cold_count != 0 ? slots->cold[--slots->cold_count] : slots->used++;
	struct rq_slot *slot = &slots->all[index];

	memset(slot, 0, offsetof(struct rq_slot, transfers));
	slot->service = service;
	slot->request.size = sizeof(slot->request);
	slot->request.message = slot->in.body;
	slot->request.context = slots->contexts + index * slots->context_stride;
	add_warm(slots, slot);
}

struct rq_slot *
rq_slots_get(struct ulnet_service *service)
{
	struct rq_slots *slots = &service->slots;
	struct rq_slot *slot;

	if (UL_UNLIKELY(slots->warm_count == 0))
		warm_up(service);
	slot = UL_CONTAINER(slots->warm.next, struct rq_slot, link);
	ul_list_move(&slots->taken, &slot->link);
	slots->warm_count--;
	slots->least_warm = UL_MIN(slots->least_warm, slots->warm_count);
	return slot;
}

void
rq_slots_put(struct rq_slots *slots, struct rq_slot *slot)
{
	ul_list_remove(&slot->link);
	add_warm(slots, slot);
	if (UL_UNLIKELY(slots->warm_count > KEEP_WARM) && !slots->timing) {
		slots->timing = true;
		slots->least_warm = slots->warm_count;
		ulnet_timer_start(slots->timer, UNUSED_MS);
	}
}

/* Thread: the slow thread. */
static void
release_batch(struct ul_call *call)
{
	struct rq_slots *slots = UL_CONTAINER(call, struct rq_slots, release);
	uintptr_t page = (uintptr_t)getpagesize();

	for (uint32_t i = 0; i < slots->batch_count; i++) {
		const struct rq_slot *slot = &slots->all[slots->batch[i]];
		uintptr_t start = UL_ROUND_UP((uintptr_t)slot, page);
		uintptr_t end = (uintptr_t)(slot + 1) / page * page;

		if (start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	slots->releasing = false;
}

static void
fill_batch(struct rq_slots *slots)
{
	while (slots->least_warm > KEEP_WARM && slots->batch_count < RQ_RELEASE_BATCH) {
		struct rq_slot *slot = UL_CONTAINER(slots->warm.prev, struct rq_slot, link);

		if (slot->announcing != 0)
			return;
		ul_list_remove(&slot->link);
		slots->warm_count--;
		slots->least_warm--;
		slots->batch[slots->batch_count++] = (uint32_t)(slot - slots->all);
	}
}

static void
on_timer(void *arg)
{
	struct ulnet_service *service = arg;
	struct rq_slots *slots = &service->slots;

	if (!slots->releasing && !service->stopping) {
		while (slots->batch_count != 0)
			slots->cold[slots->cold_count++] = slots->batch[--slots->batch_count];
		fill_batch(slots);
		if (slots->batch_count != 0) {
			slots->releasing = true;
			ul_exec_send(&service->core->exec, &service->core->runtime->slow,
				     &slots->release, release_batch);
		}
	}
	if (slots->batch_count == 0)
		slots->least_warm = slots->warm_count;
	slots->timing = slots->batch_count != 0 || slots->warm_count > KEEP_WARM;
	if (slots->timing)
		ulnet_timer_start(slots->timer, slots->batch_count != 0 ? BATCH_MS : UNUSED_MS);
}

int
rq_slots_init(struct ulnet_service *service)
{
	struct rq_slots *slots = &service->slots;
	size_t count = service->opts.requests + RQ_RELEASE_BATCH;

	ul_list_init(&slots->warm);
	ul_list_init(&slots->taken);
	slots->context_stride =
		UL_ROUND_UP(UL_MAX(service->opts.context_size, 1U), _Alignof(max_align_t));
	slots->all = aligned_alloc(_Alignof(struct rq_slot), count * sizeof(*slots->all));
	slots->cold = malloc(count * sizeof(*slots->cold));
	slots->contexts = calloc(count, slots->context_stride);
	if (slots->all == NULL || slots->cold == NULL || slots->contexts == NULL)
		return -ENOMEM;
	return ulnet_timer_create(service->core, on_timer, service, &slots->timer);
}

void
rq_slots_fini(struct rq_slots *slots)
{
	ulnet_timer_destroy(slots->timer);
	free(slots->contexts);
	free(slots->cold);
	free(slots->all);
}
