/* SPDX-License-Identifier: BSD-3-Clause */
/* Dialling a peer: attempts, rejects and the CONNACK. Thread: the control lane. */
#include "link/o2ib/control.h"

/* Attempts that follow each other at once, and the pauses after that or when waiting may help. */
#define QUICK_ATTEMPTS 10
#define SLOW_RETRY_MS 1000
#define BRIEF_RETRY_MS 100

static void
give_up(struct o2ib_conn *conn, int status, const char *why)
{
	ul_dial_failed(conn->peer, status, why, conn->dial != NULL);
	o2ib_cm_discard(conn, status);
}

static void
retry_after(struct o2ib_conn *conn, int status, uint32_t ms)
{
	o2ib_cm_destroy_qp(conn);
	conn->cm_state = O2IB_CM_IDLE;
	conn->last_error = status;
	ul_timer_start(&o2ib_conn_ni(conn)->runtime->control.timers, &conn->retry,
		       conn->attempts < QUICK_ATTEMPTS ? ms : SLOW_RETRY_MS);
}

/* A shortage of our own is waited out, within the limit on the whole dial. */
static void
local_failure(struct o2ib_conn *conn, int status)
{
	if (status == -ENOMEM || status == -ENOBUFS)
		retry_after(conn, status, BRIEF_RETRY_MS);
	else
		give_up(conn, status, NULL);
}

/* The peer's connections on this core that are open, or with @dialled that we began. */
static uint32_t
count_conns(const struct o2ib_conn *conn, bool dialled)
{
	uint32_t count = 0;

	UL_LIST_FOREACH(node, &conn->peer->conns) {
		const struct o2ib_conn *other = UL_CONTAINER(node, struct o2ib_conn, peer_link);

		if (other->ni_core == conn->ni_core && !other->close_sent &&
		    other->cm_state != O2IB_CM_QP_DESTROYED)
			count += dialled ? other->dialled : other->cm_state == O2IB_CM_ESTABLISHED;
	}
	return count;
}

static void
attempt(struct o2ib_conn *conn)
{
	struct ul_dev *dev = conn->device->dev;
	int rc;

	conn->attempts++;
	UL_CONTROL_COUNT(o2ib_conn_ni(conn), dials, 1);
	rc = dev->ops->dial(dev, (uint32_t)conn->format.peer, &conn->qp);
	if (rc != 0) {
		conn->qp = NULL;
		local_failure(conn, rc);
		return;
	}
	conn->qp->user = conn;
	conn->cm_state = O2IB_CM_RESOLVING;
}

static void
retry_now(struct ul_timer *timer)
{
	struct o2ib_conn *conn = UL_CONTAINER(timer, struct o2ib_conn, retry);

	/* After a lost race, the winner's connection may have arrived. */
	if (conn->dial != NULL && conn->last_error == -EALREADY && count_conns(conn, false) != 0)
		o2ib_cm_discard(conn, 0);
	else
		attempt(conn);
}

static void
connect_timed_out(struct ul_timer *timer)
{
	struct o2ib_conn *conn = UL_CONTAINER(timer, struct o2ib_conn, limit);
	int status = conn->last_error;

	if (status == -ENOMEM || status == -ENOBUFS)
		give_up(conn, status, "memory or queues are short here; check `ulimit -l`");
	else if (status != 0)
		give_up(conn, -ECONNREFUSED, "it keeps asking for another attempt");
	else
		give_up(conn, -ETIMEDOUT, NULL);
}

static bool
start_dial(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer, struct ul_dial *dial)
{
	struct ulnet_net *ni = ni_core->base.ni;
	struct o2ib_conn *conn = o2ib_cm_create(ni_core, peer);
	uint32_t depth;

	if (conn == NULL)
		return false;
	conn->dial = dial;
	conn->dialled = true;
	conn->max_frags = O2IB_OFFERED_FRAGS;
	conn->features = o2ib_features(conn->device);
	depth = o2ib_depth_limit(o2ib_ni_of(ni));
	/* More than a default kernel takes would cost a reject, and an error in its log. */
	conn->offered_depth =
		(uint16_t)(ni->tunables.peer_credits != 0 ? depth : UL_MIN(depth, UL_KERNEL_DEPTH));
	if (ni->tunables.peer_credits != 0 || depth < conn->device->ulnet_depth)
		conn->features &= (uint16_t)~O2IB_FEATURE_DEEP;
	ul_timer_init(&conn->retry, retry_now);
	ul_timer_init(&conn->limit, connect_timed_out);
	ul_timer_start(&ni->runtime->control.timers, &conn->limit, ul_dial_limit_ms(&ni->tunables));
	attempt(conn);
	return true;
}

void
o2ib_dial(struct ul_dial *dial, struct ul_peer_ni *peer)
{
	/* An interface that has lost its device is down. */
	int status = ul_dial_obstacle(peer);

	if (status != 0)
		ul_dial_answer(dial, status);
	else if (!start_dial(o2ib_ni_core_of(dial->ni_core), peer, dial))
		ul_dial_answer(dial, -ENOBUFS);
}

static uint32_t
max_depth(const struct o2ib_conn *conn)
{
	return conn->features & O2IB_FEATURE_DEEP ? conn->device->ulnet_depth : conn->offered_depth;
}

static void
resolved(struct o2ib_conn *conn)
{
	struct o2ib_connparams connparams = {
		.head.type = O2IB_CONNREQ,
		.head.src_nid = conn->format.self,
		.head.src_incarnation = conn->format.self_incarnation,
		.head.dst_nid = conn->format.peer,
		.head.dst_incarnation = conn->format.peer_incarnation,
		.depth = conn->offered_depth,
		.max_frags = (uint16_t)conn->max_frags,
		.features = conn->features,
	};
	uint8_t wire[O2IB_CONNPARAMS_SIZE + O2IB_EXT_SIZE];
	uint32_t length = o2ib_connparams_encode(wire, &connparams, o2ib_tunables(conn)->cksum);
	int rc;

	conn->depth = max_depth(conn);
	rc = o2ib_cm_setup_qp(conn);
	if (rc == 0)
		rc = conn->qp->ops->connect(conn->qp, wire, length);
	if (rc == 0)
		conn->cm_state = O2IB_CM_CONNECTING;
	else
		local_failure(conn, rc);
}

static const char *
read_connack(const struct o2ib_conn *conn, const struct ul_cm_event *event,
	     struct o2ib_connparams *ack)
{
	const char *problem = o2ib_connparams_decode(event->data, event->length, O2IB_CONNACK,
						     o2ib_tunables(conn)->cksum, ack);

	if (problem != NULL)
		return problem;
	if (ack->head.src_nid != conn->format.peer || ack->head.dst_nid != conn->format.self ||
	    ack->head.dst_incarnation != conn->format.self_incarnation)
		return "its answer names a wrong NID or incarnation";
	if (ack->depth > conn->offered_depth || ack->max_frags > conn->max_frags ||
	    (ack->features & ~(conn->features | O2IB_FEATURE_UNNUMBERED)) != 0 ||
	    (ack->features != 0 && (ack->ext_depth == 0 || ack->ext_depth > max_depth(conn))))
		return "its answer exceeds our offer";
	if (ack->features != 0 && (conn->features & ~ack->features & O2IB_FEATURE_UNNUMBERED))
		return "it needs immediate data, which this device cannot send: upgrade its ulnet";
	return NULL;
}

static void
established(struct o2ib_conn *conn, const struct ul_cm_event *event)
{
	struct ulnet_net *ni = o2ib_conn_ni(conn);
	struct o2ib_connparams ack;
	const char *problem = read_connack(conn, event, &ack);
	int rc;

	if (problem != NULL) {
		UL_CONTROL_COUNT(ni, protocol_errors, 1);
		give_up(conn, -EPROTO, problem);
		return;
	}
	conn->format.peer_incarnation = ack.head.src_incarnation;
	conn->features = ack.features;
	conn->depth = ack.features != 0 ? ack.ext_depth : ack.depth;
	conn->max_frags = ack.max_frags;
	if (ack.features != 0)
		conn->peer_ctrl.timeout_ms = UL_MAX(ack.timeout_ms, O2IB_MIN_TIMEOUT_MS);
	rc = o2ib_cm_hand_over(conn);
	if (rc != 0)
		give_up(conn, rc, "memory is short here");
	else if (count_conns(conn, true) < ni->tunables.conns_per_peer)
		start_dial(conn->ni_core, conn->peer, NULL);
}

/* Change the offer as the reject asks. Returns NULL, or why no other attempt can help. */
static const char *
apply_reject(struct o2ib_conn *conn, const struct o2ib_reject *reject)
{
	if (reject->version != O2IB_VERSION)
		return "it needs another protocol version than 0x12";
	conn->format.peer_incarnation = reject->incarnation;
	switch (reject->reason) {
	case O2IB_REJECT_RACE:
	case O2IB_REJECT_VERSION:
	case O2IB_REJECT_STALE:
		return NULL;
	case O2IB_REJECT_FRAGS:
		if (reject->max_frags == 0 || reject->max_frags > O2IB_MAX_FRAGS ||
		    reject->max_frags == conn->max_frags)
			return "it asks for a number of fragments that we cannot offer";
		conn->max_frags = reject->max_frags;
		return NULL;
	case O2IB_REJECT_DEPTH:
		if (reject->depth == 0 || reject->depth >= conn->offered_depth)
			return "it needs a deeper queue: raise peer_credits";
		conn->offered_depth = reject->depth;
		conn->features &= (uint16_t)~O2IB_FEATURE_DEEP;
		return NULL;
	case O2IB_REJECT_RESOURCES:
		return "it is short of resources";
	case O2IB_REJECT_FATAL:
		return "it refused us: check its log, its NID and net number, and what it allows";
	default:
		return "it is not ready";
	}
}

static void
rejected(struct o2ib_conn *conn, const struct ul_cm_event *event)
{
	struct o2ib_reject reject;
	const char *problem = "what listens there does not speak o2ib";

	UL_CONTROL_COUNT(o2ib_conn_ni(conn), rejects_received, 1);
	if (o2ib_reject_decode(event->data, event->length, &reject))
		problem = apply_reject(conn, &reject);
	if (problem != NULL)
		give_up(conn, -ECONNREFUSED, problem);
	else if (reject.reason == O2IB_REJECT_RACE)
		retry_after(conn, -EALREADY, BRIEF_RETRY_MS);
	else
		retry_after(conn, -ESTALE, 0);
}

void
o2ib_dial_event(struct o2ib_conn *conn, const struct ul_cm_event *event)
{
	if (event->type == UL_CM_RESOLVED && conn->cm_state == O2IB_CM_RESOLVING)
		resolved(conn);
	else if (event->type == UL_CM_ESTABLISHED && conn->cm_state == O2IB_CM_CONNECTING)
		established(conn, event);
	else if (event->type == UL_CM_REJECTED)
		rejected(conn, event);
	else if (event->type == UL_CM_FAILED && event->status == -ESTALE)
		retry_after(conn, -ESTALE, 0);
	else
		give_up(conn,
			event->type == UL_CM_FAILED && event->status < 0 ? event->status
									 : -ECONNRESET,
			NULL);
}
