/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Giving back the pages of an idle ring. Thread: the control thread.
 *
 * Each end trims the ring that it writes, once the peer has read all of it. The core may write to
 * its send slot at any time and makes no system call, so the control thread asks for the ring, and
 * the core withdraws the slot until the pages are gone. A page of zeros holds no record, so the
 * reader needs no warning.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "shm/shm.h"

/* A ring that carries less than this between two looks is idle: keepalives do not count. */
#define IDLE_BYTES 1024U

static void
ask(struct ul_shm_qp *qp)
{
	uint32_t tail = atomic_load_explicit(&qp->theirs->tail, memory_order_relaxed);
	bool idle = tail - qp->seen_tail < IDLE_BYTES;
	enum ul_shm_trim none = UL_SHM_TRIM_NONE;

	qp->seen_tail = tail;
	if (idle && tail - qp->trimmed_tail >= (uint32_t)sysconf(_SC_PAGESIZE) &&
	    atomic_compare_exchange_strong(&qp->trim, &none, UL_SHM_TRIM_ASKED))
		ul_shm_qp_alert(qp);
}

void
ul_shm_find_idle_rings(struct ul_shm_dev *dev)
{
	UL_LIST_FOREACH(node, &dev->qps) {
		struct ul_shm_qp *qp = UL_CONTAINER(node, struct ul_shm_qp, dev_link);

		if (qp->state == UL_SHM_CONNECTED)
			ask(qp);
	}
}

/* Free the whole pages between @start and @end. */
static void
punch(const uint8_t *start, const uint8_t *end)
{
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
	uintptr_t first = UL_ROUND_UP((uintptr_t)start, page), last = (uintptr_t)end / page * page;

	if (first < last)
		(void)madvise((void *)first, last - first, MADV_REMOVE);
}

static void
trim(struct ul_shm_qp *qp)
{
	const uint8_t *ring = qp->segment->ring[qp->mine == &qp->segment->side[0]];
	uint32_t tail = atomic_load(&qp->theirs->tail);
	const uint8_t *next = ring + tail % UL_SHM_RING;

	/* The reader polls the next header, and would fault that page in again. */
	punch(ring, next);
	punch(next + UL_SHM_HEADER, ring + UL_SHM_RING + UL_SHM_SPILL);
	qp->trimmed_tail = tail;
	atomic_store(&qp->trim, UL_SHM_TRIM_DONE);
	ul_shm_qp_alert(qp);
}

void
ul_shm_trim_rings(struct ul_shm_dev *dev)
{
	if (!atomic_exchange(&dev->rings_lent, false))
		return;
	UL_LIST_FOREACH(node, &dev->qps) {
		struct ul_shm_qp *qp = UL_CONTAINER(node, struct ul_shm_qp, dev_link);

		if (atomic_load(&qp->trim) == UL_SHM_TRIM_LENT)
			trim(qp);
	}
}
