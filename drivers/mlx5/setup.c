/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating the queues with libmlx5, and taking over their rings. Thread: the control thread. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mlx5/barrier.h"
#include "mlx5/device.h"
#include "mlx5/mlx5.h"

#define MIN_BLOCKS (4 * UL_MLX5_SLOT_BLOCKS)
#define BLOCKS_PER_REQUEST 2
/* The blocks that libmlx5 allocates for each request with one scatter entry. */
#define LIBRARY_BLOCKS 4
#define OVERHANG ((size_t)UL_MLX5_SLOT_BLOCKS * UL_MLX5_BLOCK)

static size_t
page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* Stored just before each ring, for free_ring(). */
struct mapping {
	void *pages;
	size_t size;
};

/* libmlx5's ring allocator: on the core's NUMA node, with room for a WQE to overhang the end. */
static void *
allocate_ring(struct ibv_pd *pd, void *context, size_t size, size_t alignment, uint64_t type)
{
	struct ul_mlx5_cq *cq = context;
	size_t boundary = UL_MAX(alignment, page_size());
	struct mapping mapping = {.size = boundary + size + OVERHANG};

	(void)pd;
	if (type != MLX5DV_RES_TYPE_QP && type != MLX5DV_RES_TYPE_CQ && type != MLX5DV_RES_TYPE_SRQ)
		return IBV_ALLOCATOR_USE_DEFAULT;
	mapping.pages = ul_rdma_pages(mapping.size, cq->numa_node);
	if (mapping.pages == NULL)
		return NULL;
	cq->last_ring = (uint8_t *)mapping.pages + boundary - (uintptr_t)mapping.pages % boundary;
	cq->last_ring_end = cq->last_ring + size;
	memcpy(cq->last_ring - sizeof(mapping), &mapping, sizeof(mapping));
	return cq->last_ring;
}

static void
free_ring(struct ibv_pd *pd, void *context, void *ring, uint64_t type)
{
	const struct mapping *mapping = (struct mapping *)ring - 1;

	(void)pd;
	(void)context;
	(void)type;
	munmap(mapping->pages, mapping->size);
}

static int
make_domains(struct ul_mlx5_cq *cq)
{
	struct ul_mlx5_dev *dev = cq->dev;
	struct ibv_parent_domain_init_attr attr = {
		.pd = dev->rdma.pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate_ring,
		.free = free_ring,
		.pd_context = cq,
	};

	cq->thread_domain = ibv_alloc_td(dev->rdma.context, &(struct ibv_td_init_attr){0});
	if (cq->thread_domain == NULL && !dev->logged_no_bf) {
		ul_log(ULNET_LOG_INFO,
		       "%s has no register for a core of its own (%s), so BlueFlame is not used",
		       dev->rdma.base.name, strerror(errno));
		dev->logged_no_bf = true;
	}
	attr.td = cq->thread_domain;
	cq->parent = ibv_alloc_parent_domain(dev->rdma.context, &attr);
	return cq->parent != NULL ? 0 : UL_FAIL(-ENOMEM, "out of memory for a completion queue");
}

static struct ibv_cq *
make_cq(struct ul_rdma_cq *rdma, uint32_t entries)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.cq_context = rdma,
		.channel = rdma->channel,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = UL_MLX5_CQ(&rdma->base)->parent,
	};
	struct mlx5dv_cq_init_attr direct = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = sizeof(struct mlx5_cqe64),
	};

	return ibv_cq_ex_to_cq(mlx5dv_create_cq(rdma->channel->context, &attr, &direct));
}

static int
take_cq_ring(struct ul_mlx5_cq *cq)
{
	struct mlx5dv_cq found = {0};
	struct mlx5dv_obj object = {.cq = {cq->rdma.cq, &found}};

	if (mlx5dv_init_obj(&object, MLX5DV_OBJ_CQ) != 0)
		return UL_FAIL(-EIO,
			       "libmlx5 does not show its completion queue: set driver=verbs");
	cq->ring = found.buf;
	cq->mask = found.cqe_cnt - 1;
	cq->record = found.dbrec;
	cq->number = found.cqn;
	cq->arm_doorbell = (uint8_t *)found.cq_uar + MLX5_CQ_DOORBELL;
	cq->recent_number = UL_MLX5_NO_NUMBER;
	/*
	 * Mark each CQE as from the previous pass round the ring, so that the owner bit alone shows
	 * new CQEs.
	 */
	for (uint32_t i = 0; i < found.cqe_cnt; i++)
		cq->ring[i].op_own = MLX5_CQE_INVALID << 4 | MLX5_CQE_OWNER_MASK;
	return 0;
}

static int
take_srq_ring(struct ul_mlx5_cq *cq)
{
	struct mlx5dv_srq found = {0};
	struct mlx5dv_obj object = {.srq = {cq->rdma.srq.srq, &found}};

	if (mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ) != 0 ||
	    found.stride != sizeof(*cq->receives) || found.head != 0)
		return UL_FAIL(-ENOTSUP, "libmlx5 lays out a shared receive queue in an unknown "
					 "way: set driver=verbs");
	cq->receives = found.buf;
	cq->receive_record = found.dbrec;
	/* The card starts at WQE 0. Appending that WQE to itself then posts nothing. */
	cq->receives_posted = UINT32_MAX;
	ul_mlx5_cq_release(&cq->rdma.base); /* posts the first buffers */
	return 0;
}

static void
free_cq(struct ul_mlx5_cq *cq)
{
	if (cq->parent != NULL)
		ibv_dealloc_pd(cq->parent);
	if (cq->thread_domain != NULL)
		ibv_dealloc_td(cq->thread_domain);
	munmap(cq, cq->size);
}

int
ul_mlx5_cq_create(struct ul_dev *dev, uint32_t entries, int numa_node, struct ul_cq **out)
{
	uint32_t qp_slots = entries / UL_RDMA_MIN_QP_CQES + 1;
	struct ul_mlx5_cq *cq;
	uint32_t held = entries + ul_srq_capacity(UL_RDMA_DEV(dev), entries);
	size_t size = sizeof(*cq) + qp_slots * sizeof(*cq->qp_slots) + held * sizeof(*cq->held);
	int rc;

	if (entries == 0 || entries > dev->caps.max_cqe)
		return UL_FAIL(-EINVAL, "%s has no completion queue of %u entries", dev->name,
			       entries);
	cq = ul_rdma_pages(size, numa_node);
	if (cq == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a completion queue");
	cq->dev = UL_MLX5_DEV(dev);
	cq->numa_node = numa_node;
	cq->size = size;
	cq->entries = held;
	cq->qp_slot_count = qp_slots;
	cq->qp_slots = (struct ul_mlx5_qp_slot *)(cq + 1);
	cq->held = (struct ul_mlx5_held *)(cq->qp_slots + qp_slots);
	rc = make_domains(cq);
	if (rc == 0)
		rc = ul_rdma_cq_init(&cq->dev->rdma, &cq->rdma, entries, make_cq, cq->parent,
				     numa_node);
	if (rc != 0)
		goto free_cq;
	rc = take_cq_ring(cq);
	if (rc == 0)
		rc = take_srq_ring(cq);
	if (rc != 0)
		goto fini;
	*out = &cq->rdma.base;
	return 0;
fini:
	ul_rdma_cq_fini(&cq->rdma);
free_cq:
	free_cq(cq);
	return rc;
}

void
ul_mlx5_cq_destroy(struct ul_cq *base)
{
	struct ul_mlx5_cq *cq = UL_MLX5_CQ(base);

	ul_rdma_cq_fini(&cq->rdma);
	free_cq(cq);
}

/* An index past every CQE written before this call. The core and the card keep running. */
static uint64_t
producer_index(struct ul_mlx5_cq *cq)
{
	for (uint64_t index = atomic_load(&cq->consumed), consumed;; index = consumed) {
		while (ul_mlx5_valid_cqe(cq, index) != NULL)
			index++;
		/* The core may have consumed that CQE meanwhile, and the card reused it. */
		UL_DMA_READ_BARRIER();
		consumed = atomic_load(&cq->consumed);
		if (consumed <= index)
			return index;
	}
}

/* Call this before the QP can complete anything, or the core would drop its completions. */
static int
take_qp_slot(struct ul_mlx5_qp *qp)
{
	struct ul_mlx5_cq *cq = qp->cq;

	qp->number = ul_mlx5_qpn(htobe32(qp->conn.qp->qp_num));
	qp->first_cqe = producer_index(cq);
	for (uint32_t i = 0; i < cq->qp_slot_count; i++) {
		if (atomic_load(&cq->qp_slots[i].number) != 0)
			continue;
		qp->qp_slot = &cq->qp_slots[i];
		atomic_store(&qp->qp_slot->first_cqe, qp->first_cqe);
		atomic_store(&qp->qp_slot->number, qp->number);
		if (i == atomic_load(&cq->qp_slots_used))
			atomic_store(&cq->qp_slots_used, i + 1);
		return 0;
	}
	return UL_FAIL(-ENOSPC, "a completion queue has no room for another queue pair");
}

/* The card limits only the ring's size, so these capabilities need not cover the longest WQE. */
static int
make_qp(struct ul_mlx5_qp *qp, const struct ul_qp_attr *attr)
{
	uint32_t blocks = UL_MAX(attr->send_depth * BLOCKS_PER_REQUEST, MIN_BLOCKS);
	struct ibv_qp_init_attr_ex init = {
		.qp_context = &qp->conn,
		.send_cq = qp->cq->rdma.cq,
		.recv_cq = qp->cq->rdma.cq,
		.srq = qp->cq->rdma.srq.srq,
		.cap = {.max_send_wr = UL_DIV_UP(blocks, LIBRARY_BLOCKS), .max_send_sge = 1},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = qp->cq->parent,
	};
	/* Without this flag the card would put the smallest messages inside their CQEs. */
	struct mlx5dv_qp_init_attr direct = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE,
	};

	if (atomic_load(&qp->cq->rdma.broken))
		return UL_FAIL(-EIO, "a completion queue of %s has failed",
			       qp->conn.dev->base.name);
	qp->cq->last_ring = qp->cq->last_ring_end = NULL;
	qp->conn.qp = mlx5dv_create_qp(qp->conn.dev->context, &init, &direct);
	if (qp->conn.qp == NULL)
		return ul_rdma_pin_failed(qp->conn.dev, "a queue pair",
					  (uint64_t)blocks * UL_MLX5_BLOCK);
	ul_rdma_qp_share(&qp->conn, &qp->cq->rdma.srq, attr->recv_depth);
	return 0;
}

/* Whether libmlx5 has told the card to expect a checksum in every WQE. Ours have none. */
static bool
signs_wqes(void)
{
	return getenv("MLX5_QP_SIGNATURE") != NULL || getenv("MLX5_SRQ_SIGNATURE") != NULL;
}

/*
 * The send ring must be the last thing in our own allocation, so that a WQE can overhang the ring's
 * end.
 */
static bool
is_usable(const struct ul_mlx5_cq *cq, const struct mlx5dv_qp *found)
{
	uintptr_t ring = (uintptr_t)found->sq.buf;

	return found->sq.stride == UL_MLX5_BLOCK && found->sq.wqe_cnt >= MIN_BLOCKS &&
	       ring >= (uintptr_t)cq->last_ring &&
	       ring + (size_t)found->sq.wqe_cnt * UL_MLX5_BLOCK <= (uintptr_t)cq->last_ring_end;
}

static int
take_qp_rings(struct ul_mlx5_qp *qp, const struct ul_qp_attr *attr)
{
	struct ul_mlx5_cq *cq = qp->cq;
	struct mlx5dv_qp found = {0};
	struct mlx5dv_obj object = {.qp = {qp->conn.qp, &found}};
	uint32_t blocks;

	if (mlx5dv_init_obj(&object, MLX5DV_OBJ_QP) != 0 || !is_usable(cq, &found) || signs_wqes())
		return UL_FAIL(-ENOTSUP,
			       "libmlx5 lays out a queue pair in an unknown way: unset its "
			       "MLX5_ variables, or set driver=verbs");
	blocks = found.sq.wqe_cnt;
	qp->next = qp->ring = found.sq.buf;
	qp->ring_end = qp->ring + (size_t)blocks * UL_MLX5_BLOCK;
	qp->block_mask = blocks - 1;
	qp->max_requests = attr->send_depth - 2;
	qp->max_blocks = blocks - UL_MLX5_SLOT_BLOCKS;
	/* Signal at least every half queue, so that a full queue always has a CQE to come. */
	qp->signal_every.posted = UL_MIN(attr->send_depth / 2, UL_RDMA_MAX_UNSIGNALLED);
	qp->signal_every.head = blocks / 2;
	qp->qpn_field = qp->conn.qp->qp_num << 8;
	qp->record = found.dbrec;
	qp->sq_pos = calloc(blocks, sizeof(*qp->sq_pos));
	if (qp->sq_pos == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a queue pair");
	/* BlueFlame needs a private register; a shared one gets only 8-byte doorbells. */
	qp->bf = &cq->bf;
	if (cq->thread_domain == NULL) {
		qp->shared_bf = (struct ul_mlx5_bf){.next = found.bf.reg};
		qp->bf = &qp->shared_bf;
	} else if (!cq->has_bf) {
		cq->bf = (struct ul_mlx5_bf){found.bf.reg, found.bf.size};
		cq->has_bf = true;
	}
	ul_mlx5_offer_slot(qp);
	return 0;
}

static void
release_queues(struct ul_mlx5_qp *qp)
{
	/* This completes a receive that a long message has begun to fill, which frees its buffer.
	 */
	if (qp->conn.qp != NULL)
		ul_rdma_qp_stop(qp->conn.qp);
	ul_rdma_qp_destroy(&qp->conn);
	free(qp->sq_pos);
	if (qp->qp_slot != NULL) {
		atomic_store(&qp->qp_slot->number, 0);
		atomic_store(&qp->cq->qp_left, true);
	}
	qp->sq_pos = NULL;
	qp->qp_slot = NULL;
}

int
ul_mlx5_qp_setup(struct ul_qp *base, struct ul_cq *cq, const struct ul_qp_attr *attr)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	int rc = ul_rdma_check_depths(&qp->conn.dev->base, attr);

	if (rc != 0)
		return rc;
	qp->cq = UL_MLX5_CQ(cq);
	rc = make_qp(qp, attr);
	if (rc == 0)
		rc = take_qp_slot(qp);
	if (rc == 0)
		rc = take_qp_rings(qp, attr);
	if (rc == 0)
		rc = ul_rdma_qp_init(&qp->conn);
	if (rc != 0)
		release_queues(qp);
	return rc;
}

void
ul_mlx5_qp_destroy(struct ul_qp *base)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	struct ul_mlx5_dev *dev = UL_MLX5_DEV(&qp->conn.dev->base);

	dev->qps_destroyed += qp->conn.qp != NULL;
	release_queues(qp);
	ul_rdma_conn_free(&qp->conn);
}
