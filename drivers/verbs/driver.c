/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs driver: any RC device, through libibverbs and librdmacm. */
#include "verbs/verbs.h"

/* Every entry of a send queue is pinned at the largest request's size: 512 bytes on a ConnectX. */
#define MAX_SGE 20U

static int
verbs_open(const struct ul_dev_config *config, struct ul_dev **dev)
{
	static const struct ul_rdma_kind kind = {
		.ops = &ul_verbs_driver,
		.dev_size = sizeof(struct ul_rdma_dev),
		.conn_size = sizeof(struct ul_verbs_qp),
	};
	int rc = ul_rdma_open(config, &kind, dev);

	if (rc != 0)
		return rc;
	(*dev)->caps.slot_size = UL_VERBS_SLOT_SIZE;
	(*dev)->caps.max_sge = UL_MIN((*dev)->caps.max_sge, MAX_SGE);
	return 0;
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
	UL_RDMA_CONTROL_OPS,
	.cq_create = ul_verbs_cq_create,
	.cq_destroy = ul_verbs_cq_destroy,
	.qp_setup = ul_verbs_qp_setup,
	.qp_destroy = ul_verbs_qp_destroy,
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
};
