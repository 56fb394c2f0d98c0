/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying a twin. */
#include "mlx5/twin.h"

#include "mlx5/card/card.h"
#include "rig/rig.h"
#include "verbs/rdma.h"

#define MAX_SGE 30
#define LARGEST_WQE 11 /* in blocks, as libmlx5 reckons with that many pieces */

struct mlx5dv_qp
rings_of(struct ibv_qp *qp)
{
	struct mlx5dv_qp rings = {0};

	CHECK_EQ(mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {qp, &rings}}, MLX5DV_OBJ_QP), 0);
	return rings;
}

struct ibv_qp *
verbs_qp_of(struct ul_qp *qp)
{
	return UL_RDMA_CONN(qp)->qp;
}

static void
start(struct ibv_qp *qp)
{
	static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	CHECK_EQ(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	for (size_t i = 0; i < UL_COUNT(states); i++) {
		struct ibv_qp_attr attr = {.qp_state = states[i]};
		int mask;

		CHECK_EQ(rdma_init_qp_attr(id, &attr, &mask), 0);
		CHECK_EQ(ibv_modify_qp(qp, &attr, mask), 0);
	}
	rdma_destroy_id(id);
	rdma_destroy_event_channel(channel);
}

void
twin_open(struct twin *twin, struct ul_dev *dev, uint32_t blocks, uint32_t receives)
{
	const struct ul_rdma_dev *rdma = UL_RDMA_DEV(dev);
	struct ibv_parent_domain_init_attr domains = {.pd = rdma->pd};
	struct ibv_qp_init_attr attr = {
		.cap = {blocks / LARGEST_WQE, 0, MAX_SGE, 0, UL_SLOT_MIN},
		.qp_type = IBV_QPT_RC,
	};

	domains.td = twin->thread_domain =
		ibv_alloc_td(rdma->context, &(struct ibv_td_init_attr){0});
	twin->parent = ibv_alloc_parent_domain(rdma->context, &domains);
	twin->cq = ibv_create_cq(rdma->context, (int)(blocks + receives), NULL, NULL, 0);
	CHECK(domains.td != NULL && twin->parent != NULL && twin->cq != NULL);
	attr.send_cq = attr.recv_cq = twin->cq;
	attr.srq = twin->srq =
		ibv_create_srq(twin->parent, &(struct ibv_srq_init_attr){.attr = {receives, 1, 0}});
	CHECK(twin->srq != NULL);
	twin->qp = ibv_create_qp(twin->parent, &attr);
	CHECK(twin->qp != NULL);
	start(twin->qp);
	card_swallow(twin->qp->qp_num);
	twin->rings = rings_of(twin->qp);
}

void
twin_close(struct twin *twin)
{
	CHECK_EQ(ibv_destroy_qp(twin->qp), 0);
	CHECK_EQ(ibv_destroy_srq(twin->srq), 0);
	CHECK_EQ(ibv_destroy_cq(twin->cq), 0);
	CHECK_EQ(ibv_dealloc_pd(twin->parent), 0);
	CHECK_EQ(ibv_dealloc_td(twin->thread_domain), 0);
}
