/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A twin is a QP that libmlx5 drives, beside a QP of ulnet's driver. The model discards its WQEs.
 */
#ifndef UL_TEST_MLX5_TWIN_H
#define UL_TEST_MLX5_TWIN_H

#include <infiniband/mlx5dv.h>

#include "driver.h"

struct twin {
	struct ibv_td *thread_domain;
	struct ibv_pd *parent;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct mlx5dv_qp rings;
};

/* On @dev, which either RDMA driver has opened. Its send ring has at least @blocks. */
void twin_open(struct twin *twin, struct ul_dev *dev, uint32_t blocks, uint32_t receives);
void twin_close(struct twin *twin);

struct mlx5dv_qp rings_of(struct ibv_qp *qp);
/* The verbs QP under one of the driver's. */
struct ibv_qp *verbs_qp_of(struct ul_qp *qp);

#endif
