/* SPDX-License-Identifier: BSD-3-Clause */
/* The mlx5 driver for ConnectX cards. libmlx5 creates the queues; we post and poll directly. */
#include "mlx5/device.h"
#include "mlx5/mlx5.h"

/* The largest ring has 32768 blocks, and each request is allowed two blocks. */
#define MAX_WR 16384U

static int
mlx5_open(const struct ul_dev_config *config, struct ul_dev **dev)
{
	static const struct ul_rdma_kind kind = {
		.ops = &ul_mlx5_driver,
		.dev_size = sizeof(struct ul_mlx5_dev),
		.conn_size = sizeof(struct ul_mlx5_qp),
		.serves = mlx5dv_is_supported,
	};
	int rc = ul_rdma_open(config, &kind, dev);
	struct ul_dev_caps *caps;

	if (rc != 0)
		return rc;
	caps = &(*dev)->caps;
	if (!caps->shared_receives) {
		rc = UL_FAIL(-ENOTSUP, "%s has no shared receive queues: set driver=verbs",
			     (*dev)->name);
		ul_rdma_close(*dev);
		return rc;
	}
	caps->slot_size = UL_MLX5_SLOT_SIZE;
	caps->max_sge = UL_MIN(caps->max_sge, UL_MLX5_MAX_SGE);
	caps->max_wr = UL_MIN(caps->max_wr / 2, MAX_WR);
	ul_mlx5_keys_open(UL_MLX5_DEV(*dev));
	return 0;
}

static void
mlx5_close(struct ul_dev *dev)
{
	ul_mlx5_keys_close(UL_MLX5_DEV(dev));
	ul_rdma_close(dev);
}

const struct ul_driver ul_mlx5_driver = {
	.name = "mlx5",
	.open = mlx5_open,
	.close = mlx5_close,
	UL_RDMA_CONTROL_OPS,
	.cq_create = ul_mlx5_cq_create,
	.cq_destroy = ul_mlx5_cq_destroy,
	.qp_setup = ul_mlx5_qp_setup,
	.qp_destroy = ul_mlx5_qp_destroy,
	.key_create = ul_mlx5_key_create,
	.key_destroy = ul_mlx5_key_destroy,
	.key_map = ul_mlx5_key_map,
	.key_unmap = ul_mlx5_key_unmap,
	.key_protect = ul_mlx5_key_protect,
	.key_check = ul_mlx5_key_check,
	.key_tuples = ul_mlx5_key_tuples,
	.qp_attach = ul_mlx5_qp_attach,
	.qp_detach = ul_mlx5_qp_detach,
	.send = ul_mlx5_send,
	.send_from = ul_mlx5_send_from,
	.write = ul_mlx5_write,
	.bind = ul_mlx5_bind,
	.invalidate = ul_mlx5_invalidate,
	.doorbell = ul_mlx5_doorbell,
	.cq_poll = ul_mlx5_cq_poll,
	.cq_release = ul_mlx5_cq_release,
	.cq_arm = ul_mlx5_cq_arm,
};
