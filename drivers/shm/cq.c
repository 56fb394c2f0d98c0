/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. They hold no entries: a poll reads the rings of the active QPs. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "shm/path.h"

#define VISIT_COST (UL_SHM_BUDGET / 64)
#define SWEEP_POLLS 4096

static void
cq_free(struct ul_shm_cq *cq)
{
	if (cq->doorbell != NULL)
		munmap(cq->doorbell, sizeof(*cq->doorbell));
	ul_close(&cq->doorbell_fd);
	ul_close(&cq->wake);
	ul_close(&cq->alarm);
	ul_close(&cq->base.fd);
	free(cq);
}

static bool
watch(const struct ul_shm_cq *cq, int fd, uint32_t events)
{
	return epoll_ctl(cq->base.fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){events, {.fd = fd}}) == 0;
}

static int
cq_open(struct ul_shm_cq *cq)
{
	void *doorbell = NULL;
	int rc;

	cq->doorbell_fd = ul_shm_file_create("ulnet-bell", sizeof(*cq->doorbell));
	if (cq->doorbell_fd < 0)
		return cq->doorbell_fd;
	cq->wake = ul_shm_wake_open(&cq->wake_id);
	if (cq->wake < 0)
		return cq->wake;
	cq->alarm = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (cq->alarm < 0)
		return -errno;
	cq->base.fd = epoll_create1(EPOLL_CLOEXEC);
	if (cq->base.fd < 0 || !watch(cq, cq->wake, EPOLLIN) ||
	    !watch(cq, cq->alarm, EPOLLIN | EPOLLET))
		return -errno;
	rc = ul_shm_file_map(cq->doorbell_fd, sizeof(*cq->doorbell), false, PROT_READ | PROT_WRITE,
			     &doorbell);
	cq->doorbell = doorbell;
	return rc;
}

int
ul_shm_cq_create(struct ul_dev *dev_base, uint32_t entries, int numa_node, struct ul_cq **handle)
{
	struct ul_shm_dev *dev = ul_shm_dev(dev_base);
	struct ul_shm_cq *cq;
	int rc;

	(void)numa_node; /* shared pages land where they are first used */
	if (entries == 0 || entries > UL_SHM_MAX_CQE)
		return -EINVAL;
	cq = calloc(1, sizeof(*cq));
	if (cq == NULL)
		return -ENOMEM;
	cq->base = (struct ul_cq){.ops = dev_base->ops, .fd = -1};
	cq->dev = dev;
	cq->wake = cq->alarm = -1;
	ul_list_init(&cq->active);
	ul_list_init(&cq->idle);
	ul_list_init(&cq->asleep);
	rc = cq_open(cq);
	if (rc != 0) {
		cq_free(cq);
		return rc;
	}
	pthread_mutex_lock(&dev->lock);
	ul_list_append(&dev->cqs, &cq->link);
	pthread_mutex_unlock(&dev->lock);
	*handle = &cq->base;
	return 0;
}

void
ul_shm_cq_destroy(struct ul_cq *base)
{
	struct ul_shm_cq *cq = ul_shm_cq(base);

	pthread_mutex_lock(&cq->dev->lock);
	ul_list_remove(&cq->link);
	pthread_mutex_unlock(&cq->dev->lock);
	cq_free(cq);
}

void
ul_shm_mark_closed(struct ul_shm_qp *qp, enum ul_shm_reason reason)
{
	ul_shm_publish_withheld(qp);
	/* Keep the first reason. */
	if (atomic_load_explicit(&qp->mine->closed, memory_order_relaxed) == 0)
		atomic_store(&qp->mine->closed, (uint64_t)ul_shm_position(&qp->rx) << 32 | reason);
	/* Close before any source is reused. Pairs with source_is_valid(). */
	atomic_thread_fence(memory_order_seq_cst);
	ul_shm_notify_peer(qp, UL_SHM_ON_RECORD);
}

UL_COLD void
ul_shm_break(struct ul_shm_qp *qp, int status, enum ul_shm_reason reason)
{
	if (qp->error != 0)
		return;
	ul_shm_tx_refuse(qp, status);
	qp->error = status;
	ul_shm_mark_closed(qp, reason);
}

void
ul_shm_qp_attach(struct ul_qp *base)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	qp->cq->qp_by_bit[qp->doorbell_bit] = qp;
	qp->poll_state = UL_SHM_ACTIVE;
	qp->idle_polls = UL_SHM_ARM_POLLS - 1; /* idle soon, unless it has work */
	ul_list_append(&qp->cq->active, &qp->poll_link);
}

void
ul_shm_qp_detach(struct ul_qp *base)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	assert(qp->cq->held == NULL);
	qp->cq->qp_by_bit[qp->doorbell_bit] = NULL;
	qp->poll_state = UL_SHM_UNPOLLED;
	ul_list_remove(&qp->poll_link);
	ul_shm_mark_closed(qp, UL_SHM_LEFT);
}

/* Prefetching more than this of a message delays the cache lines that its answer needs. */
#define PREFETCH_MAX 1024U

/*
 * A message after a pause is often answered, and the answer is often as long as the last. Fetch the
 * cache lines of both now, so that their misses overlap.
 */
static UL_INLINE void
expect_answer(const struct ul_shm_qp *qp, uint32_t length)
{
	if (length > UL_SHM_LINE && length < PREFETCH_MAX)
		for (uint32_t at = UL_SHM_LINE; at < UL_SHM_HEADER + length; at += UL_SHM_LINE)
			__builtin_prefetch(qp->rx.at + at);
	if (qp->last_bytes < UL_SHM_LONE_STREAM_MIN)
		ul_shm_claim(qp, UL_SHM_LINE, qp->last_bytes);
	ul_shm_prefetchw(qp->tx.at);
	__builtin_prefetch(qp->tx.at + UL_SHM_LINE); /* a send reads the header after its record */
}

/* Empty polls after which the peer has read our last message, and its prefetcher has stopped. */
#define CLAIM_AFTER_POLLS 8U
#define CLAIM_STEP (8 * UL_SHM_LINE)
#define CLAIM_LONE_MAX 8192U

/*
 * While the peer works on a long message that travelled alone, take the cache lines for another
 * like it, a few in each poll. The first two lines stay with the peer, which polls them.
 */
static UL_NOINLINE void
prepare_next_send(const struct ul_shm_qp *qp)
{
	uint32_t done = (qp->idle_polls - CLAIM_AFTER_POLLS) * CLAIM_STEP;

	if (done < UL_MIN(qp->last_bytes, CLAIM_LONE_MAX) && qp->last_batch == 1 &&
	    !qp->distance.far)
		ul_shm_claim(qp, 2 * UL_SHM_LINE + done, 2 * UL_SHM_LINE + done + CLAIM_STEP);
}

/* Consume the records in @qp's ring. The first is ready, and starts with @header. */
static UL_INLINE struct ul_wc *
receive(struct ul_shm_cq *cq, struct ul_shm_qp *qp, uint64_t header, struct ul_wc *wc,
	const struct ul_wc *end)
{
	const struct ul_wc *first = wc;
	struct ul_shm_cursor rx = qp->rx;
	uint32_t length = ul_shm_send_length(header, rx.stamp);

	if (qp->idle_polls != 0)
		expect_answer(qp, length);
	while (UL_LIKELY(length <= UL_SLOT_MAX)) {
		ul_shm_deliver(qp, &rx, header, length, wc++);
		if (wc == end)
			break;
		header = ul_shm_peek(&rx);
		length = ul_shm_send_length(header, rx.stamp);
	}
	qp->rx = rx;
	if (wc != end && (uint8_t)header == rx.stamp)
		wc = ul_shm_rx_poll(qp, wc, end, wc != first);
	if (wc != first) {
		qp->next_held = cq->held;
		cq->held = qp;
	}
	qp->idle_polls = 0;
	return wc;
}

static UL_INLINE struct ul_wc *
visit(struct ul_shm_cq *cq, struct ul_shm_qp *qp, struct ul_wc *wc, const struct ul_wc *end)
{
	uint64_t header;

	if (qp->tx_state != UL_SHM_TX_QUIET) {
		wc = ul_shm_tx_poll(qp, wc);
		if (wc == end || qp->error != 0)
			return wc;
	}
	header = ul_shm_peek(&qp->rx);
	if ((uint8_t)header == qp->rx.stamp)
		return receive(cq, qp, header, wc, end);
	/* Prefetch the next cache line, so that checking for a second message is not a miss. */
	__builtin_prefetch(qp->rx.at + UL_SHM_LINE);
	if (UL_UNLIKELY(atomic_load_explicit(&qp->theirs->closed, memory_order_relaxed) != 0))
		ul_shm_rx_closed(qp);
	else if (UL_UNLIKELY(++qp->idle_polls >= UL_SHM_ARM_POLLS))
		ul_shm_go_idle(qp);
	else if (UL_UNLIKELY(qp->last_bytes >= UL_SHM_LONE_STREAM_MIN))
		prepare_next_send(qp);
	return wc;
}

unsigned
ul_shm_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max)
{
	struct ul_shm_cq *cq = ul_shm_cq(base);
	const struct ul_wc *end = wc + max;
	struct ul_wc *out = wc;

	assert(cq->held == NULL);
	if (UL_UNLIKELY(atomic_load_explicit(&cq->doorbell->summary, memory_order_relaxed) |
			cq->summary_left))
		ul_shm_read_doorbell(cq);
	if (UL_UNLIKELY(++cq->polls % SWEEP_POLLS == 0))
		ul_shm_sweep(cq);
	cq->budget = UL_SHM_BUDGET;
	for (struct ul_list *node = cq->active.next; node != &cq->active;) {
		struct ul_shm_qp *qp = UL_CONTAINER(node, struct ul_shm_qp, poll_link);

		if (UL_UNLIKELY(out == end || cq->budget <= 0)) {
			ul_list_move(node, &cq->active); /* the next poll starts here */
			break;
		}
		node = node->next;
		out = visit(cq, qp, out, end);
		cq->budget -= VISIT_COST;
	}
	return (unsigned)(out - wc);
}

void
ul_shm_cq_release(struct ul_cq *base)
{
	struct ul_shm_cq *cq = ul_shm_cq(base);

	while (cq->held != NULL) {
		struct ul_shm_qp *qp = cq->held;

		cq->held = qp->next_held;
		ul_shm_publish_tail(qp);
	}
}
