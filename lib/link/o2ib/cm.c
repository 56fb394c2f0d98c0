/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's life on the control lane: its resources, its hand-over and its end. */
#include "link/o2ib/control.h"

/* Beyond the kernel's two for NOOPs: notes take them too. */
#define SPARE_RECEIVES 8

/* Where NOOPs take no receive, early ones keep a streaming sender from ever running dry. */
#define RING_HIW 64U

static struct ul_exec *
control_of(const struct o2ib_conn *conn)
{
	return &o2ib_conn_ni(conn)->runtime->control;
}

uint32_t
o2ib_depth_limit(const struct o2ib_ni *o2ib)
{
	uint32_t wanted = o2ib->ni->tunables.peer_credits;

	return UL_MIN(wanted != 0 ? wanted : o2ib->device->ulnet_depth, o2ib->device->max_depth);
}

uint16_t
o2ib_features(const struct o2ib_device *device)
{
	const struct ul_tunables *tunables = &device->ni->tunables;

	if (!tunables->extensions)
		return 0;
	return O2IB_FEATURE_ULNET | O2IB_FEATURE_DEEP | O2IB_FEATURE_STATUSES |
	       (tunables->cksum ? 0 : O2IB_FEATURE_COMPACT) |
	       (device->dev->caps.no_immediate ? O2IB_FEATURE_UNNUMBERED : 0);
}

/* Those of an earlier incarnation are on their way out, and must not keep the new one waiting. */
static bool
is_at_limit(const struct ul_peer_ni *peer)
{
	uint32_t limit = peer->ni->tunables.max_conns_per_peer, all = 0, current = 0;

	UL_LIST_FOREACH(node, &peer->conns) {
		const struct o2ib_conn *conn = UL_CONTAINER(node, struct o2ib_conn, peer_link);

		all++;
		current += conn->cm_state != O2IB_CM_QP_DESTROYED && !conn->close_sent;
	}
	return !ul_admit_has_room(peer->ni, current) || all >= 2 * limit;
}

struct o2ib_conn *
o2ib_cm_create(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer)
{
	struct ulnet_net *ni = ni_core->base.ni;
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	struct o2ib_conn *conn;

	if (is_at_limit(peer)) {
		UL_CONTROL_LOG(
			ni, ULNET_LOG_WARNING,
			"no further connection with %s: raise max_conns or max_conns_per_peer%s",
			UL_NID_TEXT(peer->key),
			peer->node.lazy.bytes != 0 ? ", or take its PUTs that wait on lazy portals"
						   : "");
		return NULL;
	}
	conn = ul_alloc(ni->runtime, sizeof(*conn), ni_core->base.core->node);
	if (conn == NULL)
		return NULL;
	conn->ni_core = ni_core;
	conn->peer = ul_peer_ni_get(ni, peer->nid);
	conn->share = &peer->node.lazy;
	conn->device = o2ib->device;
	conn->format.self = ni->nid;
	conn->format.self_incarnation = ni->runtime->env.incarnation;
	conn->format.peer = peer->key;
	ul_list_init(&conn->limit.link);
	ul_list_init(&conn->retry.link);
	ul_list_append(&peer->conns, &conn->peer_link);
	ul_list_append(&o2ib->conns, &conn->ni_link);
	ni->conn_count++;
	o2ib->device->users++;
	ni_core->base.load++;
	return conn;
}

int
o2ib_cm_setup_qp(struct o2ib_conn *conn)
{
	const struct ul_dev_caps *caps = &conn->device->dev->caps;
	uint32_t most = UL_MIN(caps->max_wr, caps->max_cqe / 2);
	/* A transfer posts three requests or more; whatever does not fit waits its turn. */
	struct ul_qp_attr attr = {
		.send_depth = UL_MIN(4 * conn->depth + 16, most),
		.recv_depth = UL_MIN(2 * conn->depth + SPARE_RECEIVES, most),
		.numa_node = conn->ni_core->base.core->node,
	};
	int rc;

	conn->cq_entries = attr.send_depth + attr.recv_depth;
	rc = o2ib_cq_reserve(conn->device, conn->ni_core, conn->cq_entries, &conn->cq);
	return rc == 0 ? conn->qp->ops->qp_setup(conn->qp, conn->cq->cq, &attr) : rc;
}

void
o2ib_cm_destroy_qp(struct o2ib_conn *conn)
{
	if (conn->qp != NULL)
		conn->qp->ops->qp_destroy(conn->qp);
	if (conn->cq != NULL)
		o2ib_cq_release(conn->device, conn->cq, conn->cq_entries);
	conn->qp = NULL;
	conn->cq = NULL;
}

/*
 * Credits are withheld from rx_hold of the peer's messages on. Two nodes that flood each other
 * never both get there: whichever sent the last request had under O2IB_ANSWER_BACKLOG to answer,
 * besides those that were parked, and could gain no more than were already on their way.
 */
static void
derive_params(struct o2ib_conn *conn)
{
	const struct ul_tunables *tunables = o2ib_tunables(conn);
	const struct ul_dev_caps *caps = &conn->device->dev->caps;
	uint32_t depth = conn->depth;
	uint32_t scale = tunables->peer_credits != 0 ? tunables->peer_credits : UL_KERNEL_DEPTH;

	conn->credits_hiw = UL_MAX(depth * tunables->peer_credits_hiw / scale, UL_DIV_UP(depth, 2));
	if (caps->receive_ring)
		conn->credits_hiw = UL_MIN(conn->credits_hiw, RING_HIW);
	conn->full_hiw = conn->credits_hiw;
	conn->deferred_hold = tunables->lazy_limit + depth;
	conn->withhold_from = conn->deferred_hold;
	conn->rx_hold = O2IB_ANSWER_BACKLOG + tunables->lazy_limit + 3 * depth + 1;
	/* What the credits outstanding can add, our own requests, and one to decode into. */
	conn->xfer_count = conn->rx_hold + depth + 2 * depth + 1;
	conn->own_limit = 2 * depth;
	if (tunables->concurrent_sends != 0)
		conn->own_limit = UL_MIN(
			UL_MAX(tunables->concurrent_sends, O2IB_PARKED_REQUESTS + 1), 2 * depth);
	conn->slot_size = caps->slot_size;
	conn->max_sge = caps->max_sge;
	conn->is_ulnet = conn->features != 0;
	conn->format.compact = conn->features & O2IB_FEATURE_COMPACT;
	conn->numbered = conn->is_ulnet && !(conn->features & O2IB_FEATURE_UNNUMBERED);
	conn->format.statuses = conn->features & (O2IB_FEATURE_COMPACT | O2IB_FEATURE_STATUSES);
	conn->format.checksum = tunables->cksum;
	conn->format.kernel = !conn->is_ulnet;
}

static size_t
xfers_size(const struct o2ib_conn *conn)
{
	return UL_ROUND_UP(conn->xfer_count * sizeof(struct o2ib_xfer), UL_MSG_SIZE);
}

static size_t
slab_size(const struct o2ib_conn *conn)
{
	return xfers_size(conn) + (size_t)conn->xfer_count * UL_MSG_SIZE;
}

int
o2ib_cm_hand_over(struct o2ib_conn *conn)
{
	struct ulnet_net *ni = o2ib_conn_ni(conn);
	struct ulnet_core *core = conn->ni_core->base.core;
	struct ul_peer_ni *peer = conn->peer;
	int rc;

	derive_params(conn);
	conn->xfers = ul_alloc(ni->runtime, slab_size(conn), core->node);
	if (conn->xfers == NULL)
		return -ENOMEM;
	rc = ul_mapper_create(conn->device->domain, core, conn->qp, &conn->mapper);
	if (rc != 0) {
		ul_free(ni->runtime, conn->xfers, slab_size(conn));
		conn->xfers = NULL;
		return rc;
	}
	conn->rooms = (uint8_t *)conn->xfers + xfers_size(conn);
	ul_timer_stop(&conn->limit);
	ul_peer_ni_seen(peer, conn->format.peer_incarnation);
	conn->cm_state = O2IB_CM_ESTABLISHED;
	peer->queue_depth = conn->depth;
	UL_CONTROL_COUNT(ni, conns, 1);
	UL_CONTROL_COUNT(ni, conn_bytes, (int64_t)(sizeof(*conn) + slab_size(conn)));
	ul_peer_ni_connected(peer, &conn->established, conn->format.peer_incarnation,
			     conn->is_ulnet);
	ul_exec_send(control_of(conn), &core->exec, &conn->call, o2ib_conn_open);
	ul_dial_answer(conn->dial, 0);
	conn->dial = NULL;
	return 0;
}

static void
free_conn(struct o2ib_conn *conn)
{
	struct ulnet_net *ni = o2ib_conn_ni(conn);

	ul_list_remove(&conn->peer_link);
	ul_list_remove(&conn->ni_link);
	ni->conn_count--;
	ul_peer_ni_put(conn->peer);
	ul_free(ni->runtime, conn->xfers, slab_size(conn));
	ul_free(ni->runtime, conn, sizeof(*conn));
}

void
o2ib_cm_discard(struct o2ib_conn *conn, int status)
{
	assert(conn->cm_state < O2IB_CM_ESTABLISHED);
	ul_timer_stop(&conn->limit);
	ul_timer_stop(&conn->retry);
	o2ib_cm_destroy_qp(conn);
	ul_dial_answer(conn->dial, status);
	conn->ni_core->base.load--;
	o2ib_device_put(conn->device);
	free_conn(conn);
}

void
o2ib_cm_close(struct o2ib_conn *conn, int status)
{
	if (conn->cm_state < O2IB_CM_ESTABLISHED) {
		o2ib_cm_discard(conn, status);
	} else if (conn->cm_state == O2IB_CM_ESTABLISHED && !conn->close_sent) {
		/* It reaches the core before the news that the queue pair is destroyed. */
		conn->close_sent = true;
		conn->close_status = status;
		ul_exec_send(control_of(conn), o2ib_exec(conn), &conn->close_call,
			     o2ib_conn_close_requested);
	}
}

bool
o2ib_restarted(struct ul_peer_conn *established)
{
	struct o2ib_conn *conn = UL_CONTAINER(established, struct o2ib_conn, established);
	bool was_open = !conn->close_sent;

	o2ib_cm_close(conn, -ECONNRESET);
	return was_open;
}

void
o2ib_cm_conn_closed(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, call);

	conn->cm_state = O2IB_CM_QP_DESTROYED;
	o2ib_cm_destroy_qp(conn);
	conn->ni_core->base.load--;
	UL_CONTROL_COUNT(o2ib_conn_ni(conn), conns, -1);
	ul_peer_ni_disconnected(conn->peer, &conn->established, conn->error);
	ul_exec_send(control_of(conn), o2ib_exec(conn), call, o2ib_conn_qp_destroyed);
}

void
o2ib_cm_conn_unmapped(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, release_call);

	ul_mapper_destroy(conn->mapper);
	o2ib_device_put(conn->device);
	conn->device = NULL;
}

void
o2ib_cm_conn_freed(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, free_call);

	UL_CONTROL_COUNT(o2ib_conn_ni(conn), conn_bytes,
			 -(int64_t)(sizeof(*conn) + slab_size(conn)));
	free_conn(conn);
}
