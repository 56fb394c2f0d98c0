/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs driver: any RC device, through libibverbs and librdmacm. */
#include "verbs/verbs.h"

static int
verbs_open(const struct ul_dev_config *config, struct ul_dev **dev)
{
	static const struct ul_rdma_kind kind = {
		.ops = &ul_verbs_driver,
		.dev_size = sizeof(struct ul_rdma_dev),
		.conn_size = sizeof(struct ul_verbs_qp),
	};
	int rc = ul_rdma_open(config, &kind, dev);

	if (rc == 0)
		(*dev)->caps.slot_size = UL_VERBS_SLOT_SIZE;
	return rc;
}

/* Verbs has no indirect keys, so there is never one to map, unmap or destroy. */
static int
verbs_key_create(struct ul_dev *dev, struct ul_key **key)
{
	(void)dev;
	(void)key;
	return -ENOTSUP;
}

const struct ul_driver ul_verbs_driver = {
	.name = "verbs",
	.open = verbs_open,
	.close = ul_rdma_close,
	.listen = ul_rdma_listen,
	.unlisten = ul_rdma_unlisten,
	.dev_state = ul_rdma_dev_state,
	.cm_poll = ul_rdma_cm_poll,
	.cq_create = ul_verbs_cq_create,
	.cq_destroy = ul_verbs_cq_destroy,
	.dial = ul_rdma_dial,
	.qp_setup = ul_verbs_qp_setup,
	.connect = ul_rdma_connect,
	.accept = ul_rdma_accept,
	.reject = ul_rdma_reject,
	.qp_destroy = ul_verbs_qp_destroy,
	.window_create = ul_rdma_window_create,
	.mr_reg = ul_rdma_mr_reg,
	.mr_dereg = ul_rdma_mr_dereg,
	.key_create = verbs_key_create,
	.qp_attach = ul_verbs_qp_attach,
	.qp_detach = ul_verbs_qp_detach,
	.send = ul_verbs_send,
	.send_from = ul_verbs_send_from,
	.write = ul_verbs_write,
	.bind = ul_verbs_bind,
	.invalidate = ul_verbs_invalidate,
	.doorbell = ul_verbs_doorbell,
	.cq_poll = ul_verbs_cq_poll,
	.cq_release = ul_verbs_cq_release,
	.cq_arm = ul_verbs_cq_arm,
	.cq_disarm = ul_rdma_cq_disarm,
};
