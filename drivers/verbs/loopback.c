/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting a QP to a QP on the same port, without rdma_cm. Thread: the control thread. */
#include "verbs/rdma.h"

#define MIN_RNR_TIMER 12 /* 0.64 ms */
#define ACK_TIMEOUT 14   /* 67 ms */
#define RETRIES 3

/* On RoCE, use the GID of an IPv4 address, as connections do: a link-local GID may not route. */
static int
choose_gid(const struct ul_rdma_dev *dev, const struct ibv_port_attr *port,
	   struct ibv_global_route *route)
{
	for (int i = 0; i < UL_MIN(port->gid_tbl_len, UINT8_MAX + 1); i++) {
		struct in6_addr addr;
		union ibv_gid gid;

		if (ibv_query_gid(dev->context, dev->port_num, i, &gid) != 0 ||
		    gid.global.interface_id == 0)
			continue;
		memcpy(&addr, gid.raw, sizeof(addr));
		if (port->link_layer != IBV_LINK_LAYER_ETHERNET || IN6_IS_ADDR_V4MAPPED(&addr)) {
			*route = (struct ibv_global_route){
				.dgid = gid, .sgid_index = (uint8_t)i, .hop_limit = 1};
			return 0;
		}
	}
	return -EADDRNOTAVAIL;
}

static int
path_to_self(const struct ul_rdma_dev *dev, struct ibv_ah_attr *path)
{
	struct ibv_port_attr port;
	int rc = -ibv_query_port(dev->context, dev->port_num, &port);

	if (rc != 0)
		return rc;
	*path = (struct ibv_ah_attr){.dlid = port.lid, .port_num = dev->port_num};
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET && !(port.flags & IBV_QPF_GRH_REQUIRED))
		return 0;
	path->is_global = 1;
	return choose_gid(dev, &port, &path->grh);
}

bool
ul_rdma_loopback_lacks_address(const struct ul_rdma_dev *dev)
{
	struct ibv_ah_attr path;

	return path_to_self(dev, &path) == -EADDRNOTAVAIL;
}

static int
change_state(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	return -ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);
}

int
ul_rdma_loopback_init(const struct ul_rdma_dev *dev, struct ibv_qp *qp, unsigned access)
{
	struct ibv_qp_attr attr = {.port_num = dev->port_num, .qp_access_flags = access};

	return change_state(qp, &attr, IBV_QPS_INIT,
			    IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

int
ul_rdma_loopback_connect(const struct ul_rdma_dev *dev, struct ibv_qp *qp, uint32_t peer_qpn)
{
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_256,
		.dest_qp_num = peer_qpn,
		.min_rnr_timer = MIN_RNR_TIMER,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
	};
	int rc = path_to_self(dev, &attr.ah_attr);

	if (rc == 0)
		rc = change_state(qp, &attr, IBV_QPS_RTR,
				  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
					  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	if (rc == 0)
		rc = change_state(qp, &attr, IBV_QPS_RTS,
				  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
					  IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
	return rc;
}
