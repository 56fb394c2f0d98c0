/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection on the control thread: its resources, its hand-over to a core, and its end. */
#include "link/liveness.h"
#include "link/o2ib/control.h"

/* The most NOOPs that a kernel has on their way. */
#define KERNEL_NOOPS 2

/* Receives beyond 2 * depth, for NOOPs and control messages. */
#define SPARE_RECEIVES 8

/* With a receive ring NOOPs are cheap, so return credits early and keep a streaming sender busy. */
#define RING_HIW 64U

/* A core polls all its completion queues in every poll, so their number is limited. */
#define MAX_CQS_PER_NI_CORE 256

/* Past this many entries in all, a core's completion queues grow in smaller steps. */
#define SMALL_CQS 4096U

/* A send queue is pinned even while idle. Where receives are shared, it is most of what is. */
#define SHARED_SEND_DEPTH 64U

/*
 * The most shared receives that a device keeps posted for the credits of idle kernels. The messages
 * of further kernels are retried by their devices until the queue has grown.
 */
#define MAX_RESERVED_RECEIVES 1024U

#define TO(state) UL_STATE(O2IB_CM_##state)

void
o2ib_cm_set_state(struct o2ib_cm *cm, enum o2ib_cm_state state)
{
	static const uint32_t transitions[] = {
		[O2IB_CM_IDLE] = TO(RESOLVING) | TO(ACCEPTING) | TO(AWAITING_DIAL) | TO(IDLE),
		[O2IB_CM_AWAITING_DIAL] = 0,
		[O2IB_CM_RESOLVING] = TO(CONNECTING) | TO(IDLE),
		[O2IB_CM_CONNECTING] = TO(ESTABLISHED) | TO(IDLE),
		[O2IB_CM_ACCEPTING] = TO(ESTABLISHED),
		[O2IB_CM_ESTABLISHED] = TO(CLOSING) | TO(QP_DESTROYED),
		[O2IB_CM_CLOSING] = TO(QP_DESTROYED),
		[O2IB_CM_QP_DESTROYED] = 0,
	};

	UL_ASSERT_OWNER(&cm->ni->runtime->control);
	UL_SET_STATE(cm->state, state, transitions);
}

static void
call_core(struct o2ib_cm *cm, struct ul_call *call, ul_call_fn *fn)
{
	ul_exec_send(&cm->ni->runtime->control, &cm->ni_core->base.core->exec, call, fn);
}

uint32_t
o2ib_depth_limit(const struct o2ib_device *device)
{
	uint32_t wanted = device->ni->tunables.peer_credits;

	return UL_MIN(wanted != 0 ? wanted : device->ulnet_depth, device->max_depth);
}

uint32_t
o2ib_msg_size(const struct o2ib_device *device)
{
	return UL_MAX(device->dev->caps.slot_size, (uint32_t)UL_MSG_SIZE);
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

/*
 * So that a peer gets in at once after a restart or an idle close, closing connections may double
 * the peer's limit.
 */
static bool
is_at_limit(const struct ul_peer_ni *peer)
{
	uint32_t limit = peer->ni->tunables.max_conns_per_peer, all = 0, current = 0;

	UL_LIST_FOREACH(node, &peer->conns) {
		const struct o2ib_cm *cm = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		all++;
		current += cm->state < O2IB_CM_CLOSING && !cm->conn.may_end_idle;
	}
	return !ul_admit_has_room(peer->ni, current) || all >= 2 * limit ||
	       !ul_admit_host_has_room(peer->ni, &o2ib_ni_of(peer->ni)->hosts, peer->key);
}

/* On shm an absent peer fails a dial at once, so a slow one is alive, and perhaps just busy. */
static uint32_t
handshake_limit_ms(const struct ulnet_net *ni)
{
	return ul_nid_type(ni->nid) == ULNET_NET_SHM ? ni->tunables.timeout
						     : ul_dial_limit_ms(&ni->tunables);
}

struct o2ib_cm *
o2ib_cm_create(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer, ul_timer_fn *timed_out)
{
	struct ulnet_net *ni = ni_core->base.ni;
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	struct o2ib_cm *cm;

	if (is_at_limit(peer)) {
		UL_CONTROL_LOG(
			ni, ULNET_LOG_WARNING,
			"no further connection with %s: raise max_conns or max_conns_per_peer%s",
			UL_NID_TEXT(peer->key),
			peer->node.lazy.bytes != 0 ? ", or take its PUTs that wait on lazy portals"
						   : "");
		return NULL;
	}
	cm = ul_alloc(ni->runtime, sizeof(*cm), ni_core->base.core->node);
	if (cm == NULL)
		return NULL;
	cm->ni = ni;
	cm->serial = ++o2ib->serial;
	cm->ni_core = ni_core;
	cm->peer = ul_peer_ni_get(ni, peer->nid);
	cm->params.share = &peer->node.lazy;
	cm->device = o2ib->device;
	cm->params.format.self = ni->nid;
	cm->params.format.self_incarnation = ni->runtime->env.incarnation;
	cm->params.format.peer = peer->key;
	ul_timer_init(&cm->limit, timed_out);
	ul_timer_start(&ni->runtime->control.timers, &cm->limit, handshake_limit_ms(ni));
	ul_list_init(&cm->retry.link);
	ul_list_append(&peer->conns, &cm->peer_link);
	ul_list_append(&o2ib->conns, &cm->ni_link);
	ul_admit_count_conn(ni, &o2ib->hosts, peer->key, 1);
	o2ib->device->users++;
	ni_core->base.load++;
	return cm;
}

/* The size of a core's next completion queue, which is large so that the core has few to poll. */
static uint32_t
next_cq_size(const struct ul_dev_caps *caps, uint64_t total, uint32_t needed)
{
	uint64_t size = (total < SMALL_CQS ? 8 : 2) * UL_MAX(total, needed);

	/* Each queue then has receives of its own, which pin more than its entries do. */
	if (caps->shared_receives)
		size = UL_MAX(2 * total, SMALL_CQS);
	/* With a receive ring, the entries take no memory. */
	return caps->receive_ring ? caps->max_cqe : (uint32_t)UL_MIN(size, caps->max_cqe);
}

/*
 * Reserve cm->cq_entries in a completion queue of the connection's core, and set cm->cq. Each CQ
 * has room for all that its queue pairs can post, so none is resized.
 */
static int
reserve_cq(struct o2ib_cm *cm)
{
	struct ul_dev *dev = cm->device->dev;
	int numa_node = cm->ni_core->base.core->node;
	struct o2ib_cq *cq;
	uint64_t total = 0;
	unsigned count = 0;
	int rc;

	UL_LIST_FOREACH(node, &cm->device->cqs) {
		cq = UL_CONTAINER(node, struct o2ib_cq, link);
		if (cq->ni_core != cm->ni_core || cq->overrun)
			continue;
		if (cq->capacity - cq->used >= cm->cq_entries) {
			cq->used += cm->cq_entries;
			cm->cq = cq;
			return 0;
		}
		total += cq->capacity;
		count++;
	}
	if (count == MAX_CQS_PER_NI_CORE)
		return -ENOBUFS;
	cq = ul_alloc(cm->ni->runtime, sizeof(*cq), numa_node);
	if (cq == NULL)
		return -ENOMEM;
	cq->capacity = next_cq_size(&dev->caps, total, cm->cq_entries);
	rc = dev->ops->cq_create(dev, cq->capacity, numa_node, &cq->cq);
	if (rc != 0) {
		ul_free(cm->ni->runtime, cq, sizeof(*cq));
		return rc;
	}
	cq->ni_core = cm->ni_core;
	cq->used = cm->cq_entries;
	ul_list_append(&cm->device->cqs, &cq->link);
	UL_CONTROL_COUNT(cm->ni, cqs, 1);
	cm->cq = cq;
	return 0;
}

int
o2ib_cm_setup_qp(struct o2ib_cm *cm)
{
	const struct ul_dev_caps *caps = &cm->device->dev->caps;
	uint32_t most = UL_MIN(caps->max_wr, caps->max_cqe / 2);
	/* A rendezvous posts three work requests or more. Those that do not fit wait in a queue. */
	struct ul_qp_attr attr = {
		.send_depth = UL_MIN(4 * cm->params.depth + 16, most),
		.recv_depth = UL_MIN(2 * cm->params.depth + SPARE_RECEIVES, most),
		.numa_node = cm->ni_core->base.core->node,
	};
	int rc;

	if (caps->shared_receives)
		attr.send_depth =
			UL_MIN(attr.send_depth, UL_MIN(4 * cm->params.depth, SHARED_SEND_DEPTH));
	cm->cq_entries = ul_qp_cq_entries(caps, &attr);
	rc = reserve_cq(cm);
	return rc == 0 ? cm->qp->ops->qp_setup(cm->qp, cm->cq->cq, &attr) : rc;
}

int
o2ib_cm_reserve_receives(struct o2ib_cm *cm)
{
	struct o2ib_device *device = cm->device;
	uint32_t receives = cm->params.depth + KERNEL_NOOPS;
	int rc;

	if (!device->dev->caps.shared_receives || cm->features != 0 ||
	    device->reserved_receives + receives > MAX_RESERVED_RECEIVES)
		return 0;
	rc = cm->qp->ops->qp_reserve(cm->qp, receives);
	if (rc != 0)
		return rc;
	cm->reserved_receives = receives;
	device->reserved_receives += receives;
	return 0;
}

void
o2ib_cm_destroy_qp(struct o2ib_cm *cm)
{
	struct o2ib_cq *cq = cm->cq;

	if (cm->qp != NULL)
		cm->qp->ops->qp_destroy(cm->qp);
	cm->device->reserved_receives -= cm->reserved_receives;
	cm->reserved_receives = 0;
	cm->qp = NULL;
	cm->cq = NULL;
	if (cq == NULL)
		return;
	cq->used -= cm->cq_entries;
	if (cq->used != 0)
		return;
	/* That was the CQ's last queue pair, so the core has stopped polling the CQ. */
	ul_list_remove(&cq->link);
	cq->cq->ops->cq_destroy(cq->cq);
	ul_free(cm->ni->runtime, cq, sizeof(*cq));
	UL_CONTROL_COUNT(cm->ni, cqs, -1);
}

/* Whether the peer could dial us, even from an ordinary port. */
static bool
would_admit(const struct o2ib_cm *cm)
{
	uint32_t port = cm->device->dev->caps.has_ports ? UL_PRIVILEGED_PORTS : 0;

	return ul_admit_address(cm->ni, (uint32_t)cm->peer->key, port) == NULL;
}

/*
 * A connection withholds credits once rx_hold of the peer's messages are in progress. Two nodes
 * that flood each other cannot both reach that limit and deadlock. The node that sent the last
 * request had fewer than O2IB_ANSWER_BACKLOG messages to answer then, besides the parked ones, and
 * has since received only the messages that were already on their way.
 */
static void
derive_params(struct o2ib_cm *cm)
{
	const struct ul_tunables *tunables = &cm->ni->tunables;
	const struct ul_dev_caps *caps = &cm->device->dev->caps;
	struct o2ib_params *params = &cm->params;
	uint32_t depth = params->depth;
	uint32_t scale = tunables->peer_credits != 0 ? tunables->peer_credits : UL_KERNEL_DEPTH;

	params->credits_hiw =
		UL_MAX(depth * tunables->peer_credits_hiw / scale, UL_DIV_UP(depth, 2));
	if (caps->receive_ring)
		params->credits_hiw = UL_MIN(params->credits_hiw, RING_HIW);
	params->deferred_hold = tunables->lazy_limit + depth;
	params->rx_hold = O2IB_ANSWER_BACKLOG + tunables->lazy_limit + 3 * depth + 1;
	params->own_limit = 2 * depth;
	if (tunables->concurrent_sends != 0)
		params->own_limit = UL_MIN(
			UL_MAX(tunables->concurrent_sends, O2IB_PARKED_REQUESTS + 1), 2 * depth);
	params->slot_size = caps->slot_size;
	params->max_sge = caps->max_sge;
	params->is_ulnet = cm->features != 0;
	params->format.compact = cm->features & O2IB_FEATURE_COMPACT;
	params->numbered = params->is_ulnet && !(cm->features & O2IB_FEATURE_UNNUMBERED);
	params->format.statuses = cm->features & (O2IB_FEATURE_COMPACT | O2IB_FEATURE_STATUSES);
	params->format.checksum = tunables->cksum;
	params->format.kernel = !params->is_ulnet;
	params->msg_size = params->is_ulnet ? o2ib_msg_size(cm->device) : O2IB_KERNEL_MSG_SIZE;
	params->max_received = o2ib_max_payload(&params->format, params->msg_size);
	params->must_send_first = params->dialled && caps->dialler_first;
	params->may_close_idle = params->is_ulnet && ul_may_close_idle(cm->ni, cm->peer->key) &&
				 (!params->dialled || would_admit(cm));
	params->domain = cm->device->domain;
}

int
o2ib_cm_hand_over(struct o2ib_cm *cm)
{
	struct ulnet_net *ni = cm->ni;
	struct ulnet_core *core = cm->ni_core->base.core;
	struct ul_peer_ni *peer = cm->peer;
	int rc;

	derive_params(cm);
	rc = ul_mapper_create(cm->device->domain, core, cm->qp, &cm->params.mapper);
	if (rc != 0)
		return rc;
	ul_timer_stop(&cm->limit);
	ul_peer_ni_seen(peer, cm->params.format.peer_incarnation);
	o2ib_cm_set_state(cm, O2IB_CM_ESTABLISHED);
	peer->queue_depth = cm->params.depth;
	UL_CONTROL_COUNT(ni, conns, 1);
	UL_CONTROL_COUNT(ni, conn_bytes, (int64_t)sizeof(*cm));
	ul_peer_ni_connected(peer, &cm->established, cm->params.format.peer_incarnation,
			     cm->params.is_ulnet);
	cm->conn.params = cm->params;
	cm->conn.ni_core = cm->ni_core;
	cm->conn.qp = cm->qp;
	cm->conn.cq = cm->cq;
	call_core(cm, &cm->conn.calls.qp, o2ib_conn_open);
	ul_dial_answer(cm->dial, 0);
	cm->dial = NULL;
	return 0;
}

static void
free_conn(struct o2ib_cm *cm)
{
	struct ulnet_net *ni = cm->ni;

	ul_list_remove(&cm->peer_link);
	ul_list_remove(&cm->ni_link);
	ul_admit_count_conn(ni, &o2ib_ni_of(ni)->hosts, cm->peer->key, -1);
	ul_peer_ni_put(cm->peer);
	ul_free(ni->runtime, cm, sizeof(*cm));
}

void
o2ib_cm_discard(struct o2ib_cm *cm, int status)
{
	UL_ASSERT_OWNER(&cm->ni->runtime->control);
	assert(cm->state < O2IB_CM_ESTABLISHED);
	ul_timer_stop(&cm->limit);
	ul_timer_stop(&cm->retry);
	o2ib_cm_destroy_qp(cm);
	ul_dial_answer(cm->dial, status);
	cm->ni_core->base.load--;
	o2ib_device_put(cm->device);
	free_conn(cm);
}

void
o2ib_cm_close(struct o2ib_cm *cm, int status)
{
	if (cm->state < O2IB_CM_ESTABLISHED) {
		o2ib_cm_discard(cm, status);
	} else if (cm->state == O2IB_CM_ESTABLISHED) {
		/* Calls keep their order, so the core runs this before o2ib_conn_qp_destroyed(). */
		o2ib_cm_set_state(cm, O2IB_CM_CLOSING);
		cm->conn.calls.close_status = status;
		call_core(cm, &cm->conn.calls.close, o2ib_conn_close_requested);
	}
}

bool
o2ib_restarted(struct ul_peer_conn *established)
{
	struct o2ib_cm *cm = UL_CONTAINER(established, struct o2ib_cm, established);
	bool was_open = cm->state == O2IB_CM_ESTABLISHED;

	o2ib_cm_close(cm, -ECONNRESET);
	return was_open;
}

void
o2ib_cm_conn_closed(struct ul_call *call)
{
	struct o2ib_cm *cm = UL_CONTAINER(call, struct o2ib_cm, conn.calls.qp);

	o2ib_cm_set_state(cm, O2IB_CM_QP_DESTROYED);
	o2ib_cm_destroy_qp(cm);
	cm->ni_core->base.load--;
	UL_CONTROL_COUNT(cm->ni, conns, -1);
	ul_peer_ni_disconnected(cm->peer, &cm->established, cm->conn.calls.qp_status);
	call_core(cm, call, o2ib_conn_qp_destroyed);
}

void
o2ib_cm_conn_unmapped(struct ul_call *call)
{
	struct o2ib_cm *cm = UL_CONTAINER(call, struct o2ib_cm, conn.calls.release);

	ul_mapper_destroy(cm->params.mapper);
	o2ib_device_put(cm->device);
	cm->device = NULL;
}

void
o2ib_cm_conn_freed(struct ul_call *call)
{
	struct o2ib_cm *cm = UL_CONTAINER(call, struct o2ib_cm, conn.calls.free);

	UL_CONTROL_COUNT(cm->ni, conn_bytes, -(int64_t)sizeof(*cm));
	free_conn(cm);
}
