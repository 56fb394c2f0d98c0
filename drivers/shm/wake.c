/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Idle QPs and sleeping cores. A QP that is no longer polled asks its peer to ring the CQ doorbell.
 *
 * The peer stores a record and then reads that request with no fence between, so the peer can miss
 * the request while we miss the record. A polling core therefore polls the QP for a while after
 * asking, and later checks it in ul_shm_sweep(). A core about to sleep can do neither, so it tells
 * the peer to fence from now on. The first time, it also runs membarrier() on the peer's CPU, in
 * case a send is under way there.
 */
#include <linux/membarrier.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/path.h"

#define WAKE_BATCH 16

static struct ul_shm_qp *
qp_of(struct ul_list *node)
{
	return UL_CONTAINER(node, struct ul_shm_qp, poll_link);
}

void
ul_shm_ring_cq(struct ul_shm_cq_doorbell *doorbell, uint32_t index)
{
	atomic_fetch_or(&doorbell->bits[index / 64], UINT64_C(1) << index % 64);
	atomic_fetch_or(&doorbell->summary, UINT64_C(1) << index / 64 / UL_SHM_SUMMARY_WORDS);
}

UL_NOINLINE void
ul_shm_notify_peer_slow(struct ul_shm_qp *qp, uint32_t cause)
{
	_Atomic uint32_t *requests = &qp->theirs->requests;
	uint32_t request;

	/*
	 * Orders the store of our record or tail before reading the request; pairs with
	 * ul_shm_cq_arm().
	 */
	atomic_thread_fence(memory_order_seq_cst);
	if (!(atomic_load_explicit(requests, memory_order_relaxed) & cause))
		return;
	request = atomic_fetch_and(requests, UL_SHM_FENCE);
	ul_shm_ring_cq(qp->peer_doorbell, qp->peer_doorbell_bit);
	/*
	 * Datagrams that stopped peers have not read can fill our wake socket's buffer. Then go
	 * through the peer's control thread.
	 */
	if ((request & UL_SHM_ASLEEP) && qp->cq != NULL &&
	    ul_shm_wake_send(qp->cq->wake, qp->peer_wake_id, qp->peer_doorbell_bit) != 0)
		ul_shm_packet_send(qp->sock, &(struct ul_shm_packet){.type = UL_SHM_WAKE}, NULL);
}

static void
move(struct ul_shm_qp *qp, struct ul_list *list, enum ul_shm_poll_state poll_state)
{
	ul_list_move(list, &qp->poll_link);
	qp->poll_state = poll_state;
}

void
ul_shm_mark_active(struct ul_shm_qp *qp)
{
	qp->idle_polls = 0;
	if (UL_LIKELY(qp->poll_state == UL_SHM_ACTIVE || qp->poll_state == UL_SHM_UNPOLLED))
		return;
	atomic_store_explicit(&qp->mine->requests, qp->fence, memory_order_relaxed);
	move(qp, &qp->cq->active, UL_SHM_ACTIVE);
}

static void
request_doorbell(struct ul_shm_qp *qp, uint32_t extra)
{
	uint32_t progress = qp->tx_state != UL_SHM_TX_QUIET ? UL_SHM_ON_PROGRESS : 0;

	atomic_store(&qp->mine->requests, UL_SHM_ON_RECORD | progress | qp->fence | extra);
}

void
ul_shm_go_idle(struct ul_shm_qp *qp)
{
	if (qp->idle_polls == UL_SHM_ARM_POLLS)
		request_doorbell(qp, 0);
	else if (qp->idle_polls >= UL_SHM_IDLE_POLLS) /* to the head, for the next sweep */
		move(qp, qp->cq->idle.next, UL_SHM_IDLE);
}

static void
activate(struct ul_shm_cq *cq, uint32_t bit)
{
	struct ul_shm_qp *qp = cq->qp_by_bit[bit];

	if (qp == NULL)
		return;
	ul_shm_mark_active(qp);
	ul_shm_tx_trim(qp);
}

/* Activate the QPs of one summary bit per poll, so that a peer cannot make a poll long. */
void
ul_shm_read_doorbell(struct ul_shm_cq *cq)
{
	unsigned first;

	if (cq->summary_left == 0)
		cq->summary_left = atomic_exchange(&cq->doorbell->summary, 0);
	if (cq->summary_left == 0)
		return;
	first = (unsigned)__builtin_ctzll(cq->summary_left) * UL_SHM_SUMMARY_WORDS;
	cq->summary_left &= cq->summary_left - 1;
	for (unsigned word = first; word < first + UL_SHM_SUMMARY_WORDS; word++) {
		if (atomic_load(&cq->doorbell->bits[word]) == 0)
			continue;
		for (uint64_t bits = atomic_exchange(&cq->doorbell->bits[word], 0); bits != 0;
		     bits &= bits - 1)
			activate(cq, word * 64 + (unsigned)__builtin_ctzll(bits));
	}
}

static bool
has_work(const struct ul_shm_qp *qp)
{
	if ((uint8_t)ul_shm_peek(&qp->rx) == qp->rx.stamp || atomic_load(&qp->theirs->closed) != 0)
		return true;
	if (qp->tx_state == UL_SHM_TX_WAITING)
		return atomic_load(&qp->theirs->tail) != qp->peer_tail;
	return qp->tx_state == UL_SHM_TX_DUE;
}

static void
sweep_one(struct ul_list *list)
{
	struct ul_list *node = list->next;

	if (node == list)
		return;
	if (has_work(qp_of(node)))
		ul_shm_mark_active(qp_of(node));
	else
		ul_list_move(list, node);
}

/* Check one idle and one sleeping QP, in case a doorbell bit was lost or wiped by another peer. */
void
ul_shm_sweep(struct ul_shm_cq *cq)
{
	sweep_one(&cq->idle);
	sweep_one(&cq->asleep);
}

/* Activate the QPs that peers have named on the wake socket. False if there may be more. */
static bool
take_wakes(struct ul_shm_cq *cq)
{
	struct epoll_event events[2];
	struct mmsghdr headers[WAKE_BATCH];
	struct iovec vectors[WAKE_BATCH];
	uint32_t bits[WAKE_BATCH] = {0};
	int count = epoll_wait(cq->base.fd, events, 2, 0);

	if (count <= 0 || (count == 1 && events[0].data.fd == cq->alarm))
		return true;
	for (int i = 0; i < WAKE_BATCH; i++) {
		vectors[i] = (struct iovec){&bits[i], sizeof(bits[i])};
		headers[i].msg_hdr = (struct msghdr){.msg_iov = &vectors[i], .msg_iovlen = 1};
	}
	count = recvmmsg(cq->wake, headers, WAKE_BATCH, 0, NULL);
	for (int i = 0; i < count; i++)
		activate(cq, bits[i] % UL_SHM_DOORBELL_BITS);
	return count < WAKE_BATCH;
}

static bool
any_has_work(struct ul_list *list)
{
	UL_LIST_FOREACH(node, list)
		if (has_work(qp_of(node)))
			return true;
	return false;
}

/* QPs stay on the asleep list until they have work, so arming visits only active and idle QPs. */
bool
ul_shm_cq_arm(struct ul_cq *base)
{
	struct ul_shm_cq *cq = ul_shm_cq(base);
	bool unfenced = false;
	struct ul_list asked;

	if (any_has_work(&cq->active) || !take_wakes(cq))
		return false;
	/* The control thread rings before it sets the alarm, which take_wakes() has cleared. */
	if ((atomic_load(&cq->doorbell->summary) | cq->summary_left) != 0)
		return false;
	ul_list_init(&asked);
	ul_list_splice(&asked, &cq->active);
	ul_list_splice(&asked, &cq->idle);
	UL_LIST_FOREACH(node, &asked) {
		struct ul_shm_qp *qp = qp_of(node);

		unfenced |= qp->fence == 0;
		qp->fence = UL_SHM_FENCE;
		request_doorbell(qp, UL_SHM_ASLEEP);
	}
	if (unfenced)
		syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0);
	atomic_thread_fence(memory_order_seq_cst);
	UL_LIST_FOREACH(node, &asked) {
		struct ul_shm_qp *qp = qp_of(node);

		move(qp, &cq->asleep, UL_SHM_SLEEPING);
		if (has_work(qp))
			ul_shm_mark_active(qp);
	}
	return ul_list_empty(&cq->active);
}

void
ul_shm_cq_disarm(struct ul_cq *base)
{
	take_wakes(ul_shm_cq(base));
}
