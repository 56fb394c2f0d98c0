/* SPDX-License-Identifier: BSD-3-Clause */
/* Sizing a shared receive queue. Thread: the control thread, except for the last two calls. */
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "util/os.h"
#include "verbs/rdma.h"

#define CHUNK_BYTES ((size_t)UL_SRQ_CHUNK * UL_RDMA_RECV_STRIDE)
#define UNRESERVED 32U /* the least buffers beyond the QPs' reserves */
#define DEFAULT_IDLE_MS 60000U
/* Until the limit event is armed again: after growth, and if the queue could not grow. */
#define GROWN_MS 2U
#define STUCK_MS 100U
#define TICK_MS 1000U

static_assert(CHUNK_BYTES % 4096 == 0, "a chunk's pages can be freed");

bool
ul_srq_is_supported(const struct ibv_device_attr *attr)
{
	return attr->max_srq > 0 && attr->max_srq_wr >= (int)UL_SRQ_MIN_CAPACITY &&
	       attr->max_cqe >= 8 * (int)UL_SRQ_MIN_CAPACITY;
}

uint32_t
ul_srq_capacity(const struct ul_rdma_dev *dev, uint32_t cq_entries)
{
	uint32_t capacity = UL_SRQ_MIN_CAPACITY;

	if (!dev->base.caps.shared_receives)
		return 0;
	while (capacity < cq_entries / 4 && 2 * capacity <= dev->max_srq_capacity)
		capacity *= 2;
	return capacity;
}

static uint32_t
size_of(const struct ul_srq *srq)
{
	return (uint32_t)atomic_load(&srq->wanted);
}

static uint32_t
whole_chunks(const struct ul_srq *srq, uint64_t buffers)
{
	return (uint32_t)UL_MIN(UL_ROUND_UP(buffers, UL_SRQ_CHUNK), srq->capacity);
}

static uint32_t
least_size(const struct ul_srq *srq)
{
	return whole_chunks(srq, srq->reserved + UNRESERVED);
}

/* Register what is missing, and ask the core for @size buffers, or as many as could be had. */
static int
resize(struct ul_srq *srq, uint32_t size)
{
	uint64_t wanted = atomic_load(&srq->wanted);
	uint32_t count = 0;
	int rc = 0;

	for (; count < size / UL_SRQ_CHUNK; count++) {
		struct ul_srq_chunk *chunk = &srq->chunks[count];

		if (chunk->mr == NULL)
			chunk->mr = ul_rdma_register(srq->dev, srq->buffers + count * CHUNK_BYTES,
						     CHUNK_BYTES, IBV_ACCESS_LOCAL_WRITE);
		if (chunk->mr == NULL) {
			rc = ul_rdma_pin_failed(srq->dev, "receive buffers", CHUNK_BYTES);
			break;
		}
	}
	atomic_store(&srq->wanted, ((wanted >> 32) + 1) << 32 | count * UL_SRQ_CHUNK);
	return rc;
}

/* Run ul_srqs_tick() within @ms. */
static void
schedule(struct ul_rdma_dev *dev, uint32_t ms)
{
	uint64_t due = ul_monotonic_ns() + ms * UL_MS;
	struct itimerspec once = {.it_value = {ms / 1000, (long)(ms % 1000 * UL_MS)}};

	if (dev->srq_timer < 0 || (dev->srq_due != 0 && dev->srq_due <= due))
		return;
	dev->srq_due = due;
	timerfd_settime(dev->srq_timer, 0, &once, NULL);
}

static void
arm(struct ul_srq *srq)
{
	struct ibv_srq_attr attr = {.srq_limit = size_of(srq) / 4};
	int rc = ibv_modify_srq(srq->srq, &attr, IBV_SRQ_LIMIT);

	srq->armed = true;
	if (rc != 0 && !srq->dev->removed)
		ul_rdma_warn(srq->dev, "a shared receive queue cannot report its load (%s)",
			     strerror(rc));
}

int
ul_srq_open(struct ul_srq *srq, struct ul_rdma_dev *dev, struct ibv_pd *pd, uint32_t capacity,
	    int numa_node)
{
	/* Providers add one entry, and round up to a power of two. */
	struct ibv_srq_init_attr attr = {srq, {.max_wr = capacity - 1, .max_sge = 1}};
	int rc;

	srq->dev = dev;
	srq->capacity = capacity - UL_SRQ_CHUNK;
	srq->buffers = ul_rdma_pages(srq->capacity * (size_t)UL_RDMA_RECV_STRIDE, numa_node);
	if (srq->buffers == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for receive buffers");
	srq->srq = ibv_create_srq(pd, &attr);
	if (srq->srq == NULL)
		return ul_rdma_pin_failed(dev, "a shared receive queue", (uint64_t)capacity * 64);
	rc = resize(srq, least_size(srq));
	if (rc == 0)
		schedule(dev, GROWN_MS);
	return rc;
}

void
ul_srq_close(struct ul_srq *srq)
{
	if (srq->srq != NULL)
		ibv_destroy_srq(srq->srq);
	for (size_t i = 0; i < UL_COUNT(srq->chunks); i++)
		if (srq->chunks[i].mr != NULL)
			ibv_dereg_mr(srq->chunks[i].mr);
	if (srq->buffers != NULL)
		munmap(srq->buffers, srq->capacity * (size_t)UL_RDMA_RECV_STRIDE);
}

int
ul_srq_account(struct ul_srq *srq, int64_t depth, int64_t reserve)
{
	srq->depths += (uint64_t)depth;
	srq->reserved += (uint64_t)reserve;
	if (reserve < 0)
		schedule(srq->dev, TICK_MS);
	return reserve > 0 && size_of(srq) < least_size(srq) ? resize(srq, least_size(srq)) : 0;
}

void
ul_srq_ran_low(struct ul_srq *srq)
{
	uint32_t size = size_of(srq);
	uint32_t larger = whole_chunks(srq, UL_MIN(2 * (uint64_t)size, srq->depths + 1));

	srq->armed = false;
	srq->low_at = ul_monotonic_ns();
	/* A core that has not posted the last growth is not polling, so more would not help. */
	if (larger > size && !ul_srq_has_changed(srq) && resize(srq, larger) != 0)
		ul_rdma_warn(srq->dev, "peers wait for receive buffers: %s", ulnet_last_error());
	if (size_of(srq) > size)
		ul_rdma_cq_wake(UL_CONTAINER(srq, struct ul_rdma_cq, srq));
	schedule(srq->dev, size_of(srq) > size ? GROWN_MS : STUCK_MS);
}

/* Free the chunks that the core has let go. Returns whether any surplus chunk is left. */
static bool
free_surplus(struct ul_srq *srq)
{
	bool seen = atomic_load(&srq->adopted) == atomic_load(&srq->wanted), left = false;

	for (size_t i = size_of(srq) / UL_SRQ_CHUNK; i < UL_COUNT(srq->chunks); i++) {
		struct ul_srq_chunk *chunk = &srq->chunks[i];

		if (chunk->mr != NULL && seen && !atomic_load(&chunk->in_use)) {
			ibv_dereg_mr(chunk->mr);
			chunk->mr = NULL;
			(void)madvise(srq->buffers + i * CHUNK_BYTES, CHUNK_BYTES, MADV_DONTNEED);
		}
		left |= chunk->mr != NULL;
	}
	return left;
}

void
ul_srqs_tick(struct ul_rdma_dev *dev)
{
	uint32_t idle_ms = dev->config.idle_ms != 0 ? dev->config.idle_ms : DEFAULT_IDLE_MS;
	uint64_t now = ul_monotonic_ns();

	dev->srq_due = 0;
	UL_LIST_FOREACH(node, &dev->cqs) {
		struct ul_srq *srq = &UL_CONTAINER(node, struct ul_rdma_cq, link)->srq;

		if (atomic_exchange(&srq->clogged, false)) {
			ul_srq_ran_low(srq);
			continue;
		}
		/* If the load needs more after all, the limit event brings the buffers back. */
		if (size_of(srq) > least_size(srq) && now - srq->low_at >= idle_ms * UL_MS) {
			resize(srq, least_size(srq));
			srq->armed = false;
		}
		if (!srq->armed)
			arm(srq);
		if (free_surplus(srq) || size_of(srq) > least_size(srq))
			schedule(dev, UL_MIN(idle_ms / 4 + 1, TICK_MS));
	}
}

UL_COLD void
ul_srq_adopt(struct ul_srq *srq, void (*post)(struct ul_srq *srq, uint32_t number))
{
	uint64_t wanted = atomic_load(&srq->wanted);

	for (uint32_t first = 0; first < srq->capacity; first += UL_SRQ_CHUNK) {
		struct ul_srq_chunk *chunk = &srq->chunks[first / UL_SRQ_CHUNK];

		for (; first < (uint32_t)wanted && ~chunk->posted != 0;
		     chunk->posted |= chunk->posted + 1)
			post(srq, first + (uint32_t)__builtin_ctzll(~chunk->posted));
		atomic_store_explicit(&chunk->in_use, chunk->posted != 0, memory_order_release);
	}
	srq->emptied = false;
	srq->limit = (uint32_t)wanted;
	atomic_store(&srq->adopted, wanted);
}

UL_COLD void
ul_srq_note_held(struct ul_srq *srq, uint32_t held)
{
	const struct itimerspec now = {.it_value.tv_nsec = 1};

	if (srq->srq != NULL && held > srq->limit / 2 && !ul_srq_has_changed(srq) &&
	    !atomic_exchange(&srq->clogged, true))
		timerfd_settime(srq->dev->srq_timer, 0, &now, NULL);
}
