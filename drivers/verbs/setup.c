/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying the verbs driver's queues. Thread: the control thread. */
#include <sys/mman.h>

#include "util/log.h"
#include "verbs/verbs.h"

static struct ibv_cq *
make_cq(struct ul_rdma_cq *cq, uint32_t entries)
{
	return ibv_create_cq(cq->channel->context, (int)entries, cq, cq->channel, 0);
}

int
ul_verbs_cq_create(struct ul_dev *dev, uint32_t entries, int numa_node, struct ul_cq **out)
{
	uint32_t qp_slots = UL_MIN(entries / UL_RDMA_MIN_QP_CQES + 1, UL_VERBS_MAX_QP_SLOTS);
	struct ul_verbs_cq *cq;
	uint32_t held = entries + ul_srq_capacity(UL_RDMA_DEV(dev), entries);
	size_t size = sizeof(*cq) + qp_slots * sizeof(*cq->qp_slots) + held * sizeof(*cq->held);
	int rc;

	if (entries == 0 || entries > dev->caps.max_cqe)
		return UL_FAIL(-EINVAL, "%s has no completion queue of %u entries", dev->name,
			       entries);
	cq = ul_rdma_pages(size, numa_node);
	if (cq == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a completion queue");
	cq->size = size;
	cq->entries = held;
	cq->qp_slot_count = qp_slots;
	cq->qp_slots = (struct ul_verbs_qp_slot *)(cq + 1);
	cq->held = (struct ibv_wc *)(cq->qp_slots + qp_slots);
	ul_list_init(&cq->failed);
	rc = ul_rdma_cq_init(UL_RDMA_DEV(dev), &cq->rdma, entries, make_cq, UL_RDMA_DEV(dev)->pd,
			     numa_node);
	if (rc != 0) {
		munmap(cq, size);
		return rc;
	}
	ul_verbs_shared_adopt(cq);
	*out = &cq->rdma.base;
	return 0;
}

void
ul_verbs_cq_destroy(struct ul_cq *base)
{
	struct ul_verbs_cq *cq = UL_VERBS_CQ(base);

	ul_rdma_cq_fini(&cq->rdma);
	munmap(cq, cq->size);
}

static int
take_qp_slot(struct ul_verbs_qp *qp)
{
	struct ul_verbs_cq *cq = qp->cq;

	for (uint64_t i = 0; i < cq->qp_slot_count; i++) {
		if (atomic_load_explicit(&cq->qp_slots[i].owner, memory_order_relaxed) != 0)
			continue;
		do
			cq->generation += UL_VERBS_GENERATION;
		while (cq->generation == 0);
		qp->tag = cq->generation | i << UL_VERBS_QP_SLOT_SHIFT;
		/* Store this before any request is posted, or the core drops its completions. */
		atomic_store(&cq->qp_slots[i].owner, qp->tag);
		return 0;
	}
	return UL_FAIL(-ENOSPC, "a completion queue has no room for another queue pair");
}

static void *
carve(char **cursor, size_t size)
{
	void *piece = *cursor;

	*cursor += size;
	return piece;
}

/*
 * One mapping: send slots and the QP's own receive buffers, and then the work requests. The slots
 * are registered only if the device cannot send them inline, so an idle QP may pin none of this.
 */
static int
map_queues(struct ul_verbs_qp *qp, const struct ul_qp_attr *attr, size_t recvs)
{
	size_t sends = attr->send_depth;
	size_t pinned = sends * UL_VERBS_SLOT_SIZE + recvs * UL_RDMA_RECV_STRIDE;
	size_t sge_room = sends * UL_MAX_SGE; /* pages are touched only as far as used */
	struct ibv_sge *recv_sges;
	char *cursor, *buffers;

	qp->size = pinned + sends * sizeof(*qp->wrs) + recvs * sizeof(*qp->recv_next) +
		   (sge_room + recvs) * sizeof(*qp->sges);
	qp->pages = ul_rdma_pages(qp->size, attr->numa_node);
	if (qp->pages == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a connection's buffers");
	if (recvs != 0 || qp->max_inline < UL_VERBS_SLOT_SIZE) {
		qp->mr = ul_rdma_register(qp->conn.dev, qp->pages, pinned, IBV_ACCESS_LOCAL_WRITE);
		if (qp->mr == NULL)
			return ul_rdma_pin_failed(qp->conn.dev, "a connection's buffers", pinned);
		qp->lkey = qp->mr->lkey;
	}

	cursor = qp->pages;
	qp->slots = carve(&cursor, sends * UL_VERBS_SLOT_SIZE);
	buffers = carve(&cursor, recvs * UL_RDMA_RECV_STRIDE);
	qp->wrs = carve(&cursor, sends * sizeof(*qp->wrs));
	qp->recv_next = recvs != 0 ? carve(&cursor, recvs * sizeof(*qp->recv_next)) : NULL;
	recv_sges = carve(&cursor, recvs * sizeof(*recv_sges));
	qp->sges = carve(&cursor, sge_room * sizeof(*qp->sges));
	for (size_t i = 0; i < recvs; i++) {
		recv_sges[i] = (struct ibv_sge){
			.addr = (uintptr_t)(buffers + i * UL_RDMA_RECV_STRIDE),
			.length = UL_MSG_SIZE,
			.lkey = qp->lkey,
		};
		qp->recv_next[i] = (struct ibv_recv_wr){
			.wr_id = qp->tag | UL_VERBS_ID_RECV,
			.next = &qp->recv_next[(i + 1) % recvs],
			.sg_list = &recv_sges[i],
			.num_sge = 1,
		};
	}
	return 0;
}

static int
post_own_receives(struct ul_verbs_qp *qp, uint32_t count)
{
	struct ibv_recv_wr *last = &qp->recv_next[count - 1], *bad;
	int rc;

	last->next = NULL;
	rc = -ibv_post_recv(qp->conn.qp, qp->recv_next, &bad);
	last->next = qp->recv_next;
	return rc;
}

static int
start_queues(struct ul_verbs_qp *qp, const struct ul_qp_attr *attr)
{
	const struct ul_dev_caps *caps = &qp->conn.dev->base.caps;
	uint32_t recvs = caps->shared_receives ? 0 : attr->recv_depth;
	struct ibv_qp_cap cap = {
		.max_send_wr = attr->send_depth,
		.max_recv_wr = recvs,
		.max_send_sge = caps->max_sge,
		.max_recv_sge = recvs != 0,
		.max_inline_data = UL_VERBS_SLOT_SIZE,
	};
	int rc = ul_rdma_qp_create(&qp->conn, &qp->cq->rdma, &cap);

	if (rc != 0)
		return rc;
	if (caps->shared_receives) {
		ul_rdma_qp_share(&qp->conn, &qp->cq->rdma.srq, attr->recv_depth);
		ul_verbs_shared_add(qp);
	}
	qp->max_inline = UL_MIN(cap.max_inline_data, UL_VERBS_SLOT_SIZE);
	rc = map_queues(qp, attr, recvs);
	if (rc != 0)
		return rc;
	qp->send_depth = attr->send_depth;
	qp->awaits_dialler = qp->conn.accepted && caps->dialler_first;
	qp->fenced = qp->conn.dev->soft_roce || qp->awaits_dialler;
	/* Signal at least every half queue, so that a full queue always has a CQE to come. */
	qp->signal_every = UL_MIN(attr->send_depth / 2, UL_RDMA_MAX_UNSIGNALLED);
	ul_verbs_offer_slot(qp);
	return recvs != 0 ? post_own_receives(qp, recvs) : 0;
}

static void
release_queues(struct ul_verbs_qp *qp)
{
	if (qp->conn.srq != NULL)
		ul_verbs_shared_destroy(qp);
	else
		ul_rdma_qp_destroy(&qp->conn);
	if (qp->mr != NULL)
		ibv_dereg_mr(qp->mr);
	if (qp->pages != NULL)
		munmap(qp->pages, qp->size);
	if (qp->tag != 0)
		atomic_store(&ul_verbs_qp_slot(qp->cq, qp->tag)->owner, 0);
	qp->mr = NULL;
	qp->pages = NULL;
	qp->tag = 0;
}

int
ul_verbs_qp_setup(struct ul_qp *base, struct ul_cq *cq, const struct ul_qp_attr *attr)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);
	int rc = ul_rdma_check_depths(&qp->conn.dev->base, attr);

	if (rc != 0)
		return rc;
	qp->cq = UL_VERBS_CQ(cq);
	ul_list_init(&qp->failed_link);
	rc = take_qp_slot(qp);
	if (rc == 0)
		rc = start_queues(qp, attr);
	if (rc != 0)
		release_queues(qp);
	return rc;
}

void
ul_verbs_qp_destroy(struct ul_qp *base)
{
	struct ul_verbs_qp *qp = UL_VERBS_QP(base);

	release_queues(qp);
	ul_rdma_conn_free(&qp->conn);
}
