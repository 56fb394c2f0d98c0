/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A CQ's shared receive queue, for the verbs and mlx5 drivers. Its buffers are numbered, and are
 * registered in chunks. The control thread decides how many the queue should have; the core that
 * polls the CQ posts them. No verb takes a posted receive back, so the queue shrinks as messages
 * arrive in the surplus buffers and the core does not post those again.
 */
#ifndef UL_DRIVERS_VERBS_SRQ_H
#define UL_DRIVERS_VERBS_SRQ_H

#include <infiniband/verbs.h>

#include "driver.h"

/* An odd number of cache lines, so that the buffers' headers fall into different cache sets. */
#define UL_RDMA_RECV_STRIDE (UL_MSG_SIZE + UL_CACHE_LINE)
#define UL_SRQ_CHUNK 64U
/* A queue's capacity is a power of two within these limits, near a quarter of the CQ's entries. */
#define UL_SRQ_MIN_CAPACITY 512U
#define UL_SRQ_MAX_CAPACITY 8192U

struct ul_rdma_dev;

struct ul_srq_chunk {
	struct ibv_mr *mr;  /* NULL until the queue grows to this chunk */
	uint64_t posted;    /* core only: a bit for each buffer that is posted, or will be again */
	atomic_bool in_use; /* written by the core: the device or a reader may have a buffer */
};

struct ul_srq {
	struct ibv_srq *srq; /* NULL if the device shares no receives */
	uint8_t *buffers;
	uint32_t capacity;
	uint32_t limit; /* core only: buffers from this number on are not posted again */
	bool emptied;   /* core only: a chunk has no posted buffer, but is still marked in_use */
	/* A serial number << 32 | the number of buffers: as asked for, and as the core has seen. */
	_Atomic uint64_t wanted, adopted;
	atomic_bool clogged; /* set by the core: see ul_srq_note_held() */
	struct ul_srq_chunk chunks[UL_SRQ_MAX_CAPACITY / UL_SRQ_CHUNK];

	/* Control thread only. */
	struct ul_rdma_dev *dev;
	uint64_t depths, reserved; /* the sums of its QPs' recv_depth and qp_reserve */
	uint64_t low_at;           /* when the queue last ran low */
	bool armed;                /* the device will report that the queue runs low */
};

/* Whether a device with these limits can have shared receive queues. */
bool ul_srq_is_supported(const struct ibv_device_attr *attr);
uint32_t ul_srq_capacity(const struct ul_rdma_dev *dev, uint32_t cq_entries);

/*
 * Control thread. After ul_srq_open() the caller makes the first ul_srq_adopt() call. Closing is
 * safe after a failure, and for a zeroed @srq.
 */
int ul_srq_open(struct ul_srq *srq, struct ul_rdma_dev *dev, struct ibv_pd *pd, uint32_t capacity,
		int numa_node);
void ul_srq_close(struct ul_srq *srq);
/* Count a QP's recv_depth and reserve, which are negative when the QP is destroyed. */
int ul_srq_account(struct ul_srq *srq, int64_t depth, int64_t reserve);
/* Handle IBV_EVENT_SRQ_LIMIT_REACHED. */
void ul_srq_ran_low(struct ul_srq *srq);
/* Handle dev->srq_timer: arm, shrink and free the device's queues. */
void ul_srqs_tick(struct ul_rdma_dev *dev);

/* The rest is for the core. */

static UL_INLINE uint8_t *
ul_srq_buffer(const struct ul_srq *srq, uint32_t number)
{
	return srq->buffers + (size_t)number * UL_RDMA_RECV_STRIDE;
}

static UL_INLINE uint32_t
ul_srq_lkey(const struct ul_srq *srq, uint32_t number)
{
	return srq->chunks[number / UL_SRQ_CHUNK].mr->lkey;
}

static UL_INLINE bool
ul_srq_has_changed(const struct ul_srq *srq)
{
	return atomic_load_explicit(&srq->wanted, memory_order_relaxed) !=
	       atomic_load_explicit(&srq->adopted, memory_order_relaxed);
}

static UL_INLINE bool
ul_srq_needs_adopting(const struct ul_srq *srq)
{
	return UL_UNLIKELY(ul_srq_has_changed(srq) || srq->emptied);
}

/*
 * Take the control thread's new size: call @post for each buffer that it adds, and give up the
 * surplus chunks that have emptied. No message may be lent.
 */
void ul_srq_adopt(struct ul_srq *srq, void (*post)(struct ul_srq *srq, uint32_t number));

/*
 * The CQ holds @held completions of QPs that are not attached yet, each perhaps with a buffer. Have
 * the queue grow before those take every buffer, after which no limit event would come.
 */
void ul_srq_note_held(struct ul_srq *srq, uint32_t held);

/* The core is done with a received buffer. True if it must post the buffer again. */
static UL_INLINE bool
ul_srq_keeps(struct ul_srq *srq, uint32_t number)
{
	struct ul_srq_chunk *chunk;

	if (UL_LIKELY(number < srq->limit))
		return true;
	chunk = &srq->chunks[number / UL_SRQ_CHUNK];
	chunk->posted &= ~(UINT64_C(1) << number % UL_SRQ_CHUNK);
	srq->emptied |= chunk->posted == 0;
	return false;
}

#endif
