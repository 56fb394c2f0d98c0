/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections through rdma_cm. The QP is on our own context, so we change its state ourselves. */
#include <stdlib.h>

#include "util/inet.h"
#include "util/log.h"
#include "verbs/rdma.h"

#define ROUTE_TIMEOUT_MS 5000

/* Linux can miss an ARP answer that comes quickly, and then looks again only at the timeout. */
#define ADDRESS_TIMEOUT_MS 250
#define ADDRESS_ATTEMPTS 20

#define INLINE_STEP 16U

/* A SEND that finds a shared receive queue empty is retried for ever, every 0.64 ms. */
#define RNR_FOR_EVER 7
#define SHARED_RNR_TIMER 12

/* InfiniBand's reasons for a reject. */
#define REJECT_NO_LISTENER 8
#define REJECT_STALE 10
#define REJECT_BY_PEER 28

struct ul_rdma_conn *
ul_rdma_conn_create(struct ul_rdma_dev *dev)
{
	size_t size = UL_ROUND_UP(dev->kind->conn_size, UL_CACHE_LINE);
	struct ul_rdma_conn *conn = aligned_alloc(UL_CACHE_LINE, size);

	if (conn == NULL)
		return NULL;
	memset(conn, 0, size);
	conn->base.ops = dev->base.ops;
	conn->dev = dev;
	ul_list_init(&conn->dialled_link);
	return conn;
}

static struct ul_rdma_conn *
conn_for_id(struct ul_rdma_dev *dev, struct rdma_cm_id *id, enum ul_rdma_state state)
{
	struct ul_rdma_conn *conn = ul_rdma_conn_create(dev);
	uint8_t timeout = dev->ack_timeout;

	if (conn == NULL)
		return NULL;
	conn->id = id;
	conn->state = state;
	conn->accepted = state == UL_RDMA_ACCEPTING;
	id->context = conn;
	if (timeout != 0)
		rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				sizeof(timeout));
	return conn;
}

void
ul_rdma_conn_free(struct ul_rdma_conn *conn)
{
	assert(conn->qp == NULL);
	/* The kernel disconnects or rejects, as the state requires, and drops unread events. */
	if (conn->id != NULL)
		rdma_destroy_id(conn->id);
	ul_list_remove(&conn->dialled_link);
	free(conn);
}

/* The address may have moved since the device was opened. */
static bool
is_on_device(const struct ul_rdma_dev *dev, const struct rdma_cm_id *id)
{
	return id->verbs == dev->addr_id->verbs && id->port_num == dev->addr_id->port_num;
}

static int
resolve_address(struct ul_rdma_conn *conn, struct sockaddr_in peer)
{
	conn->address_attempts++;
	if (rdma_resolve_addr(conn->id, NULL, (struct sockaddr *)&peer, ADDRESS_TIMEOUT_MS) != 0)
		return ul_rdma_errno();
	return 0;
}

int
ul_rdma_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **qp)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);
	struct sockaddr_in peer = ul_sockaddr(peer_addr, dev->config.port);
	struct ul_rdma_conn *conn;
	struct rdma_cm_id *id;
	int rc;

	if (dev->removed)
		return -ENODEV;
	if (!ul_rdma_port_is_up(dev))
		return -ENETDOWN;
	rc = ul_rdma_bind_source(dev, peer_addr, &id);
	if (rc != 0)
		return rc;
	conn = conn_for_id(dev, id, UL_RDMA_DIALLING);
	if (conn == NULL) {
		rdma_destroy_id(id);
		return -ENOMEM;
	}
	ul_list_append(&dev->dialled, &conn->dialled_link);
	rc = is_on_device(dev, id) ? ul_rdma_set_tos(dev, id) : -ENODEV;
	if (rc == 0)
		rc = resolve_address(conn, peer);
	if (rc != 0) {
		ul_rdma_conn_free(conn);
		return rc;
	}
	*qp = &conn->base;
	return 0;
}

static int
move_qp(struct ul_rdma_conn *conn, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = {.qp_state = state};
	int mask;

	if (rdma_init_qp_attr(conn->id, &attr, &mask) != 0)
		return ul_rdma_errno();
	/* Override what the peer asked for. Each field applies only in the states that use it. */
	attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	attr.max_dest_rd_atomic = 0;
	attr.max_rd_atomic = 0;
	attr.retry_cnt = conn->dev->config.retry_count;
	if (attr.rnr_retry != RNR_FOR_EVER)
		attr.rnr_retry = conn->dev->config.rnr_retry_count;
	if (conn->qp->srq != NULL)
		attr.min_rnr_timer = SHARED_RNR_TIMER;
	return -ibv_modify_qp(conn->qp, &attr, mask);
}

static int
start_qp(struct ul_rdma_conn *conn)
{
	/* INIT again, because the partition key is final only now. */
	int rc = move_qp(conn, IBV_QPS_INIT);

	if (rc == 0)
		rc = move_qp(conn, IBV_QPS_RTR);
	if (rc == 0)
		rc = move_qp(conn, IBV_QPS_RTS);
	return rc;
}

int
ul_rdma_check_depths(const struct ul_dev *dev, const struct ul_qp_attr *attr)
{
	if (attr->send_depth < 4 || attr->recv_depth < 1 ||
	    UL_MAX(attr->send_depth, attr->recv_depth) > dev->caps.max_wr)
		return UL_FAIL(-EINVAL, "%s has no queue pair for %u sends and %u receives",
			       dev->name, attr->send_depth, attr->recv_depth);
	return 0;
}

int
ul_rdma_qp_init(struct ul_rdma_conn *conn)
{
	if (conn->id == NULL)
		return ul_rdma_loopback_init(conn->dev, conn->qp, IBV_ACCESS_REMOTE_WRITE);
	return move_qp(conn, IBV_QPS_INIT);
}

int
ul_rdma_qp_create(struct ul_rdma_conn *conn, struct ul_rdma_cq *cq, struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr attr = {
		.qp_context = conn,
		.send_cq = cq->cq,
		.recv_cq = cq->cq,
		.srq = cq->srq.srq,
		.qp_type = IBV_QPT_RC,
	};
	bool too_long = false;

	if (atomic_load(&cq->broken))
		return UL_FAIL(-EIO, "a completion queue of %s has failed", conn->dev->base.name);
	/* No query gives a device's inline limit, so step down until the QP is created. */
	cap->max_inline_data = UL_MIN(cap->max_inline_data, conn->dev->max_inline);
	for (;;) {
		attr.cap = *cap;
		conn->qp = ibv_create_qp(conn->dev->pd, &attr);
		if (conn->qp != NULL)
			break;
		if (cap->max_inline_data == 0)
			return ul_rdma_pin_failed(conn->dev, "a queue pair",
						  (uint64_t)cap->max_send_wr * 64);
		/* Remember the limit only after EINVAL: a lack of memory may be temporary. */
		too_long = errno == EINVAL;
		cap->max_inline_data = (cap->max_inline_data - 1) / INLINE_STEP * INLINE_STEP;
	}
	if (too_long)
		conn->dev->max_inline = cap->max_inline_data;
	*cap = attr.cap;
	return ul_rdma_qp_init(conn);
}

void
ul_rdma_qp_share(struct ul_rdma_conn *conn, struct ul_srq *srq, uint32_t recv_depth)
{
	conn->srq = srq;
	conn->recv_depth = recv_depth;
	ul_srq_account(srq, recv_depth, 0);
}

int
ul_rdma_qp_reserve(struct ul_qp *qp, uint32_t receives)
{
	struct ul_rdma_conn *conn = UL_RDMA_CONN(qp);

	conn->reserved = receives;
	return ul_srq_account(conn->srq, 0, receives);
}

void
ul_rdma_qp_stop(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}

void
ul_rdma_qp_destroy(struct ul_rdma_conn *conn)
{
	char failure[UL_ERROR_SIZE];
	int rc;

	if (conn->qp == NULL)
		return;
	if (ul_rdma_describe_failure(conn, failure))
		ul_rdma_warn(conn->dev, "%s", failure);
	if (conn->srq != NULL)
		ul_srq_account(conn->srq, -(int64_t)conn->recv_depth, -(int64_t)conn->reserved);
	conn->srq = NULL;
	/* A bound window keeps its QP alive. */
	ul_rdma_windows_destroy(conn);
	rc = ibv_destroy_qp(conn->qp);
	if (rc != 0 && !conn->dev->removed) {
		struct ibv_qp_attr stop = {.qp_state = IBV_QPS_RESET};

		ibv_modify_qp(conn->qp, &stop, IBV_QP_STATE);
		ul_log(ULNET_LOG_ERROR, "%s cannot destroy a queue pair: %s", conn->dev->base.name,
		       strerror(rc));
	}
	conn->qp = NULL;
}

static struct rdma_conn_param
conn_param(const struct ul_rdma_conn *conn, const void *data, size_t length)
{
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = (uint8_t)length,
		.flow_control = 1,
		.retry_count = conn->dev->config.retry_count,
		/* This is the count that the peer's QP uses, a kernel's too. */
		.rnr_retry_count =
			conn->qp->srq != NULL ? RNR_FOR_EVER : conn->dev->config.rnr_retry_count,
		.qp_num = conn->qp->qp_num,
	};
}

/* iWARP finds only at connect time that the host's TCP, or TIME_WAIT, has the source port. */
static bool
is_port_clash(const struct ul_rdma_conn *conn, int status)
{
	return conn->dev->iwarp && (status == -EADDRINUSE || status == -EADDRNOTAVAIL);
}

int
ul_rdma_connect(struct ul_qp *qp, const void *data, size_t length)
{
	struct ul_rdma_conn *conn = UL_RDMA_CONN(qp);
	struct rdma_conn_param param = conn_param(conn, data, length);

	if (length > UL_CONNECT_DATA)
		return -EINVAL;
	if (rdma_connect(conn->id, &param) == 0)
		return 0;
	/* Report a clash as a temporary shortage, since the next attempt uses another port. */
	return is_port_clash(conn, -errno) ? -ENOBUFS : ul_rdma_errno();
}

int
ul_rdma_accept(struct ul_qp *qp, const void *data, size_t length)
{
	struct ul_rdma_conn *conn = UL_RDMA_CONN(qp);
	struct rdma_conn_param param = conn_param(conn, data, length);
	int rc;

	if (length > UL_ACCEPT_DATA)
		return -EINVAL;
	rc = start_qp(conn);
	if (rc != 0)
		return rc;
	return rdma_accept(conn->id, &param) == 0 ? 0 : ul_rdma_errno();
}

void
ul_rdma_reject(struct ul_qp *qp, const void *data, size_t length)
{
	struct ul_rdma_conn *conn = UL_RDMA_CONN(qp);

	assert(length <= UL_REJECT_DATA);
	rdma_reject(conn->id, data, (uint8_t)length);
	conn->state = UL_RDMA_ENDED;
}

static bool
report(struct ul_rdma_conn *conn, enum ul_cm_type type, struct ul_cm_event *event)
{
	event->type = type;
	event->qp = &conn->base;
	return true;
}

static bool
ended(struct ul_rdma_conn *conn, int status, struct ul_cm_event *event)
{
	bool was_open = conn->state == UL_RDMA_OPEN;

	conn->state = UL_RDMA_ENDED;
	event->status = status;
	return report(conn, was_open ? UL_CM_DISCONNECTED : UL_CM_FAILED, event);
}

bool
ul_rdma_conn_broke(struct ul_rdma_conn *conn, struct ul_cm_event *event)
{
	return conn->id != NULL && conn->state != UL_RDMA_ENDED && ended(conn, -ECONNRESET, event);
}

static bool
established(struct ul_rdma_conn *conn, struct ul_cm_event *event)
{
	if (conn->state == UL_RDMA_OPEN)
		return false;
	conn->state = UL_RDMA_OPEN;
	return report(conn, UL_CM_ESTABLISHED, event);
}

static bool
answered(struct ul_rdma_conn *conn, struct ul_cm_event *event)
{
	int rc = start_qp(conn);

	if (rc == 0 && rdma_establish(conn->id) != 0)
		rc = ul_rdma_errno();
	return rc == 0 ? established(conn, event) : ended(conn, rc, event);
}

static bool
has_data(const struct ul_cm_event *event)
{
	for (unsigned i = 0; i < event->length; i++)
		if (event->data[i] != 0)
			return true;
	return false;
}

static bool
rejected(struct ul_rdma_conn *conn, int reason, struct ul_cm_event *event)
{
	/* iWARP gives an errno. A process that exits in mid-handshake rejects with no data. */
	bool by_peer = reason == REJECT_BY_PEER || reason < 0;

	if (conn->state == UL_RDMA_DIALLING && by_peer && has_data(event)) {
		conn->state = UL_RDMA_ENDED;
		return report(conn, UL_CM_REJECTED, event);
	}
	if (reason == REJECT_NO_LISTENER || reason == -ECONNREFUSED)
		return ended(conn, -ECONNREFUSED, event);
	return ended(conn, reason == REJECT_STALE ? -ESTALE : -ECONNRESET, event);
}

static bool
advance(struct ul_rdma_conn *conn, enum rdma_cm_event_type type, int status,
	struct ul_cm_event *event)
{
	if (conn->state == UL_RDMA_ENDED)
		return false;
	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (rdma_resolve_route(conn->id, ROUTE_TIMEOUT_MS) == 0)
			return false;
		return ended(conn, ul_rdma_errno(), event);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return report(conn, UL_CM_RESOLVED, event);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		return answered(conn, event);
	case RDMA_CM_EVENT_ESTABLISHED:
		return established(conn, event);
	case RDMA_CM_EVENT_REJECTED:
		return rejected(conn, status, event);
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (status == -ETIMEDOUT && conn->address_attempts < ADDRESS_ATTEMPTS &&
		    resolve_address(conn, conn->id->route.addr.dst_sin) == 0)
			return false;
		return ended(conn, -EHOSTUNREACH, event);
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return ended(conn, -EHOSTUNREACH, event);
	case RDMA_CM_EVENT_CONNECT_ERROR:
		if (is_port_clash(conn, status))
			return ended(conn, -ESTALE, event);
		return ended(conn, status < 0 ? status : -ECONNABORTED, event);
	case RDMA_CM_EVENT_DISCONNECTED:
		return ended(conn, -ECONNRESET, event);
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return ended(conn, -ENETRESET, event);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return ended(conn, -ENODEV, event);
	default:
		return false;
	}
}

static bool
requested(struct ul_rdma_dev *dev, struct rdma_cm_id *id, struct ul_cm_event *event)
{
	const struct sockaddr_in *peer = &id->route.addr.dst_sin;
	struct ul_rdma_conn *conn = NULL;

	if (peer->sin_family == AF_INET && is_on_device(dev, id))
		conn = conn_for_id(dev, id, UL_RDMA_ACCEPTING);
	if (conn == NULL) {
		rdma_destroy_id(id);
		return false;
	}
	event->peer_addr = ntohl(peer->sin_addr.s_addr);
	event->peer_port = ntohs(peer->sin_port);
	return report(conn, UL_CM_REQUEST, event);
}

bool
ul_rdma_conn_event(struct ul_rdma_dev *dev, struct rdma_cm_event *cm, struct ul_cm_event *event)
{
	const struct rdma_conn_param *param = &cm->param.conn;
	enum rdma_cm_event_type type = cm->event;
	struct rdma_cm_id *id = cm->id;
	int status = cm->status;

	if (param->private_data != NULL) {
		event->length = (uint16_t)UL_MIN(param->private_data_len, sizeof(event->data));
		memcpy(event->data, param->private_data, event->length);
	}
	/* Acknowledge first, because rdma_destroy_id() waits for that. */
	rdma_ack_cm_event(cm);
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		return requested(dev, id, event);
	return advance(id->context, type, status, event);
}

int
ul_rdma_status(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
	case IBV_WC_LOC_PROT_ERR:
	case IBV_WC_MW_BIND_ERR:
		return -EACCES;
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RNR_RETRY_EXC_ERR:
	case IBV_WC_RESP_TIMEOUT_ERR:
		return -ETIMEDOUT;
	case IBV_WC_WR_FLUSH_ERR:
	case IBV_WC_REM_OP_ERR:
	case IBV_WC_REM_ABORT_ERR:
		return -ECONNRESET;
	case IBV_WC_SUCCESS: /* a completion with an opcode that no peer may cause */
	case IBV_WC_LOC_LEN_ERR:
	case IBV_WC_REM_INV_REQ_ERR:
	case IBV_WC_BAD_RESP_ERR:
		return -EPROTO;
	default:
		return -EIO;
	}
}
