/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying a queue pair. Thread: the control thread. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "shm/path.h"

struct ul_shm_qp *
ul_shm_qp_create(struct ul_shm_dev *dev, enum ul_shm_cm_state state)
{
	size_t size = UL_ROUND_UP(sizeof(struct ul_shm_qp), UL_CACHE_LINE);
	struct ul_shm_qp *qp = aligned_alloc(UL_CACHE_LINE, size);

	if (qp == NULL)
		return NULL;
	memset(qp, 0, size);
	qp->bulk = mmap(NULL, sizeof(*qp->bulk), PROT_READ | PROT_WRITE,
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (qp->bulk == MAP_FAILED) {
		free(qp);
		return NULL;
	}
	qp->base.ops = dev->base.ops;
	qp->dev = dev;
	qp->keys = dev->keys.table;
	qp->state = state;
	qp->sock = -1;
	qp->segment_fd = -1;
	ul_list_init(&qp->retry_link);
	ul_list_init(&qp->poll_link);
	ul_list_init(&qp->queue_link);
	ul_list_append(state == UL_SHM_AWAIT_HELLO ? &dev->awaiting_hello : &dev->qps,
		       &qp->dev_link);
	dev->awaiting_count += state == UL_SHM_AWAIT_HELLO;
	return qp;
}

static struct ul_shm_cursor
ring_start(uint8_t *ring)
{
	return (struct ul_shm_cursor){
		.at = ring,
		.end = ring + UL_SHM_RING,
		.stamp = ul_shm_stamp(0),
		.lap = UL_SHM_RING,
	};
}

int
ul_shm_qp_map_segment(struct ul_shm_qp *qp, int fd, unsigned side)
{
	void *segment;
	int rc = ul_shm_file_map(fd, sizeof(*qp->segment), false, PROT_READ | PROT_WRITE, &segment);

	if (rc != 0)
		return rc;
	qp->segment = segment;
	qp->mine = &qp->segment->side[side];
	qp->theirs = &qp->segment->side[1 - side];
	qp->rx = ring_start(qp->segment->ring[side]);
	qp->tx = ring_start(qp->segment->ring[1 - side]);
	return 0;
}

int
ul_shm_qp_map_peer(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, int doorbell_fd)
{
	void *doorbell;
	int rc;

	if (packet->index >= UL_SHM_DOORBELL_BITS)
		return -EPROTO;
	rc = ul_shm_file_map(doorbell_fd, sizeof(*qp->peer_doorbell), false, PROT_READ | PROT_WRITE,
			     &doorbell);
	if (rc != 0)
		return rc;
	qp->peer_doorbell = doorbell;
	qp->peer_doorbell_bit = packet->index;
	qp->peer_wake_id = packet->wake_id;
	/* Unless both ends have membarrier(), both must fence from the first record on. */
	if (!(packet->features & qp->dev->features & UL_SHM_MEMBARRIER)) {
		qp->fence = UL_SHM_FENCE;
		atomic_fetch_or(&qp->mine->requests, UL_SHM_FENCE);
		atomic_fetch_or(&qp->theirs->requests, UL_SHM_FENCE);
	}
	ul_shm_tx_open(qp);
	return 0;
}

void
ul_shm_qp_alert(struct ul_shm_qp *qp)
{
	ul_shm_ring_cq(qp->cq->doorbell, qp->doorbell_bit);
	eventfd_write(qp->cq->alarm, 1);
}

int
ul_shm_qp_setup(struct ul_qp *base, struct ul_cq *cq_base, const struct ul_qp_attr *attr)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	struct ul_shm_cq *cq = ul_shm_cq(cq_base);

	/* The rings have a fixed size, so the depths are only checked. */
	if (qp->cq != NULL || cq->dev != qp->dev || attr->send_depth < 4 ||
	    attr->send_depth > UL_SHM_MAX_WR || attr->recv_depth > UL_SHM_MAX_WR)
		return -EINVAL;
	for (uint32_t word = 0; word < UL_COUNT(cq->bits_taken); word++) {
		uint64_t unused = ~cq->bits_taken[word];

		if (unused == 0)
			continue;
		qp->doorbell_bit = word * 64 + (uint32_t)__builtin_ctzll(unused);
		cq->bits_taken[word] |= UINT64_C(1) << qp->doorbell_bit % 64;
		qp->cq = cq;
		ul_shm_start_timer(qp->dev, qp->dev->idle_ms);
		return 0;
	}
	return -ENOSPC;
}

/*
 * The socket is shut down, which also reaches a child of clone() that has kept it. It stays open
 * until qp_destroy, because the core may send WAKE.
 */
void
ul_shm_qp_hang_up(struct ul_shm_qp *qp)
{
	qp->dev->awaiting_count -= qp->state == UL_SHM_AWAIT_HELLO;
	qp->state = UL_SHM_ENDED;
	ul_list_remove(&qp->retry_link);
	if (qp->sock < 0)
		return;
	ul_shm_watch(qp->dev, EPOLL_CTL_DEL, qp->sock, 0, NULL);
	shutdown(qp->sock, SHUT_RDWR);
}

void
ul_shm_qp_destroy(struct ul_qp *base)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	assert(qp->poll_state == UL_SHM_UNPOLLED);
	if (qp->peer_doorbell != NULL) {
		ul_shm_mark_closed(qp, UL_SHM_LEFT);
		munmap(qp->peer_doorbell, sizeof(*qp->peer_doorbell));
	}
	ul_shm_qp_hang_up(qp);
	ul_shm_imports_drop(qp);
	ul_shm_windows_destroy(qp);
	if (qp->segment != NULL)
		munmap(qp->segment, sizeof(*qp->segment));
	if (qp->cq != NULL) {
		qp->cq->bits_taken[qp->doorbell_bit / 64] &=
			~(UINT64_C(1) << qp->doorbell_bit % 64);
	}
	ul_close(&qp->sock);
	ul_close(&qp->segment_fd);
	munmap(qp->bulk, sizeof(*qp->bulk));
	free(qp->unsent);
	ul_list_remove(&qp->dev_link);
	ul_list_remove(&qp->queue_link);
	free(qp);
}
