/* SPDX-License-Identifier: BSD-3-Clause */
/* The loopback QP on which UMR requests configure indirect keys. Thread: the control thread. */
#include <unistd.h>

#include "mlx5/device.h"

/* The longest batch: the leaves, two mkeys above them, and two WQEs that set up a signature. */
#define DEPTH (UL_MLX5_MAX_PIECES / UL_MLX5_MIN_FANOUT + 4)
#define ENTRY_SIZE ((uint32_t)sizeof(struct mlx5_wqe_umr_klm_seg))
#define SIGNATURE_SIZE 64U
#define MAX_FANOUT 48U /* what fits the card's largest WQE, with a signature */
/* A batch takes microseconds. Count sleeps, not time, so that SIGSTOP causes no timeout. */
#define SPINS 2000
#define NAP_US 50
#define NAPS 10000

static void
drop_qp(struct ul_mlx5_umr *umr)
{
	if (umr->qp != NULL)
		ibv_destroy_qp(umr->qp);
	umr->qp = NULL;
	umr->connected = false;
}

static int
make_qp(struct ul_mlx5_dev *dev)
{
	struct ul_mlx5_umr *umr = &dev->umr;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = umr->cq,
		.recv_cq = umr->cq,
		/* libmlx5 adds the four bytes of an inline length, which a UMR does not have. */
		.cap = {.max_send_wr = DEPTH,
			.max_send_sge = 1,
			.max_inline_data = umr->fanout * ENTRY_SIZE + SIGNATURE_SIZE - 4},
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = dev->rdma.pd,
		.send_ops_flags = IBV_QP_EX_WITH_LOCAL_INV,
	};
	struct mlx5dv_qp_init_attr direct = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
		.send_ops_flags = MLX5DV_QP_EX_WITH_MKEY_CONFIGURE,
	};

	umr->qp = mlx5dv_create_qp(dev->rdma.context, &attr, &direct);
	if (umr->qp == NULL)
		return ul_rdma_errno();
	umr->verbs = ibv_qp_to_qp_ex(umr->qp);
	umr->direct = mlx5dv_qp_ex_from_ibv_qp_ex(umr->verbs);
	return 0;
}

/* UMRs send no packet, but a QP executes nothing until it is connected and in RTS. */
static int
connect_qp(struct ul_mlx5_dev *dev)
{
	struct ibv_qp *qp = dev->umr.qp;
	int rc = ul_rdma_loopback_init(&dev->rdma, qp, 0);

	if (rc == 0)
		rc = ul_rdma_loopback_connect(&dev->rdma, qp, qp->qp_num);
	dev->umr.connected = rc == 0;
	return rc;
}

int
ul_mlx5_umr_open(struct ul_mlx5_dev *dev)
{
	struct ul_mlx5_umr *umr = &dev->umr;

	/* Twice the depth, since libmlx5 rounds the send queue up, so the CQ never overruns. */
	umr->cq = ibv_create_cq(dev->rdma.context, 2 * DEPTH, NULL, NULL, 0);
	if (umr->cq == NULL)
		return ul_rdma_errno();
	umr->fanout = MAX_FANOUT;
	if (make_qp(dev) == 0)
		return 0;
	umr->fanout = UL_MLX5_MIN_FANOUT;
	return make_qp(dev);
}

void
ul_mlx5_umr_close(struct ul_mlx5_dev *dev)
{
	drop_qp(&dev->umr);
	if (dev->umr.cq != NULL)
		ibv_destroy_cq(dev->umr.cq);
	dev->umr.cq = NULL;
}

bool
ul_mlx5_umr_begin(struct ul_mlx5_dev *dev)
{
	struct ul_mlx5_umr *umr = &dev->umr;
	int rc = 0;

	if (umr->stalled || dev->rdma.removed)
		return false;
	if (umr->qp == NULL)
		rc = make_qp(dev);
	if (rc == 0 && !umr->connected)
		rc = connect_qp(dev);
	if (rc != 0) {
		ul_rdma_warn(&dev->rdma, "the queue pair for indirect keys does not start: %s",
			     strerror(-rc));
		drop_qp(umr);
		return false;
	}
	ibv_wr_start(umr->verbs);
	return true;
}

/* Wait for the batch's completion. Returns NULL, or a text that says what went wrong. */
static const char *
await_completion(struct ul_mlx5_umr *umr)
{
	for (unsigned tries = 0; tries < SPINS + NAPS; tries++) {
		struct ibv_wc wc;
		int polled = ibv_poll_cq(umr->cq, 1, &wc);

		if (polled < 0)
			return "its completion is unreadable";
		if (polled > 0)
			return wc.status == IBV_WC_SUCCESS ? NULL : ibv_wc_status_str(wc.status);
		if (tries >= SPINS)
			usleep(NAP_US);
	}
	umr->stalled = true;
	return "the card does not answer, so there will be no more of them";
}

bool
ul_mlx5_umr_run(struct ul_mlx5_dev *dev)
{
	int rc = ibv_wr_complete(dev->umr.verbs);
	const char *error = rc != 0 ? strerror(rc) : await_completion(&dev->umr);

	if (error == NULL)
		return true;
	ul_rdma_warn(&dev->rdma, "changing an indirect key failed: %s", error);
	drop_qp(&dev->umr);
	return false;
}
