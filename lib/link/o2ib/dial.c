/* SPDX-License-Identifier: BSD-3-Clause */
/* Dialling a peer: attempts, rejects and the CONNACK. Thread: the control thread. */
#include <stdio.h>

#include "link/o2ib/control.h"

/*
 * After QUICK_ATTEMPTS attempts every retry waits SLOW_RETRY_MS. Before that a retry is immediate,
 * or waits BRIEF_RETRY_MS after a lost race or a local shortage.
 */
#define QUICK_ATTEMPTS 10
#define SLOW_RETRY_MS 1000
#define BRIEF_RETRY_MS 100

static void
give_up(struct o2ib_cm *cm, int status, const char *why)
{
	ul_dial_failed(cm->peer, status, why, cm->dial != NULL && cm->wanted_core == 0);
	o2ib_cm_discard(cm, status);
}

static void
retry_after(struct o2ib_cm *cm, int status, uint32_t ms)
{
	o2ib_cm_destroy_qp(cm);
	o2ib_cm_set_state(cm, O2IB_CM_IDLE);
	cm->last_error = status;
	ul_timer_start(&cm->ni->runtime->control.timers, &cm->retry,
		       cm->attempts < QUICK_ATTEMPTS ? ms : SLOW_RETRY_MS);
}

/* A local shortage of memory or queues is retried until the dial's time limit. */
static void
local_failure(struct o2ib_cm *cm, int status)
{
	if (status == -ENOMEM || status == -ENOBUFS)
		retry_after(cm, status, BRIEF_RETRY_MS);
	else
		give_up(cm, status, NULL);
}

/*
 * Count this core's connections to the peer: with @dialled those that we dialled, and otherwise
 * those that are established.
 */
static uint32_t
count_conns(const struct o2ib_cm *cm, bool dialled)
{
	uint32_t count = 0;

	UL_LIST_FOREACH(node, &cm->peer->conns) {
		const struct o2ib_cm *other = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		if (other->ni_core == cm->ni_core && other->state < O2IB_CM_CLOSING)
			count += dialled ? other->params.dialled
					 : other->state == O2IB_CM_ESTABLISHED;
	}
	return count;
}

static void
attempt(struct o2ib_cm *cm)
{
	struct ul_dev *dev = cm->device->dev;
	int rc;

	cm->attempts++;
	UL_CONTROL_COUNT(cm->ni, dials, 1);
	rc = dev->ops->dial(dev, (uint32_t)cm->params.format.peer, &cm->qp);
	if (rc != 0) {
		cm->qp = NULL;
		local_failure(cm, rc);
		return;
	}
	cm->qp->user = &cm->conn;
	o2ib_cm_set_state(cm, O2IB_CM_RESOLVING);
}

static void
retry_now(struct ul_timer *timer)
{
	struct o2ib_cm *cm = UL_CONTAINER(timer, struct o2ib_cm, retry);

	/* After a lost race, the winner's connection may have arrived. */
	if (cm->dial != NULL && cm->last_error == -EALREADY && count_conns(cm, false) != 0)
		o2ib_cm_discard(cm, 0);
	else
		attempt(cm);
}

static void
connect_timed_out(struct ul_timer *timer)
{
	struct o2ib_cm *cm = UL_CONTAINER(timer, struct o2ib_cm, limit);
	int status = cm->last_error;

	if (status == -ENOMEM || status == -ENOBUFS)
		give_up(cm, status, "memory or queues are short here; check `ulimit -l`");
	else if (status != 0)
		give_up(cm, -ECONNREFUSED, "it keeps asking for another attempt");
	else
		give_up(cm, -ETIMEDOUT, NULL);
}

/* Whether @peer is not known to lack ulnet's extensions, and we have them. */
static bool
may_be_ulnet(const struct ul_peer_ni *peer)
{
	return peer->ni->tunables.extensions && (peer->open == 0 || peer->node.is_ulnet);
}

/*
 * The peer of a dial-only net is a kernel, which knows nodes by their hosts' NIDs alone. Returns
 * false if we cannot have that NID, and have given up.
 */
static bool
speak_as_host(struct o2ib_cm *cm)
{
	char why[UL_ERROR_SIZE + 80];

	if (o2ib_claim_host(cm->device) == 0) {
		cm->params.format.self = ul_nid_host(cm->ni->nid);
		cm->own_connreq = false;
		return true;
	}
	snprintf(why, sizeof(why),
		 "a kernel peer speaks only to the owner of this host's NID, and %s",
		 ulnet_last_error());
	give_up(cm, -EACCES, why);
	return false;
}

bool
o2ib_start_dial(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer, struct ul_dial *dial,
		uint32_t wanted_core)
{
	struct ulnet_net *ni = ni_core->base.ni;
	struct o2ib_cm *cm = o2ib_cm_create(ni_core, peer, connect_timed_out);
	uint32_t depth;

	if (cm == NULL)
		return false;
	cm->dial = dial;
	cm->params.dialled = true;
	cm->params.max_frags = O2IB_OFFERED_FRAGS;
	cm->features = o2ib_features(cm->device);
	depth = o2ib_depth_limit(cm->device);
	/* A kernel would reject more than its default depth, and log an error. */
	cm->offered_depth =
		(uint16_t)(ni->tunables.peer_credits != 0 ? depth : UL_MIN(depth, UL_KERNEL_DEPTH));
	if (ni->tunables.peer_credits != 0 || depth < cm->device->ulnet_depth)
		cm->features &= (uint16_t)~O2IB_FEATURE_DEEP;
	ul_timer_init(&cm->retry, retry_now);
	cm->wanted_core = (uint16_t)wanted_core;
	cm->own_connreq = ni->dial_only || wanted_core != 0;
	if (!ni->dial_only || may_be_ulnet(peer) || speak_as_host(cm))
		attempt(cm);
	return true;
}

void
o2ib_dial(struct ul_dial *dial, struct ul_peer_ni *peer)
{
	/* An interface without a device is down, so o2ib_start_dial() always has a device. */
	int status = ul_dial_obstacle(peer);

	if (status != 0 || (dial->peer_core != 0 && !may_be_ulnet(peer)))
		ul_dial_answer(dial, status);
	else if (ul_nid_process(peer->key) != 0)
		o2ib_await_dial_back(dial, peer);
	else if (!o2ib_start_dial(o2ib_ni_core_of(dial->ni_core), peer, dial, dial->peer_core))
		ul_dial_answer(dial, -ENOBUFS);
}

static uint32_t
max_depth(const struct o2ib_cm *cm)
{
	return cm->features & O2IB_FEATURE_DEEP ? cm->device->ulnet_depth : cm->offered_depth;
}

static void
resolved(struct o2ib_cm *cm)
{
	struct o2ib_connparams connparams = {
		.head = o2ib_head_of(&cm->params.format, O2IB_CONNREQ, 0),
		.depth = cm->offered_depth,
		.max_frags = (uint16_t)cm->params.max_frags,
		.features = cm->features,
		.own = cm->own_connreq,
		.core = o2ib_core_number(cm->ni_core),
		.wanted_core = cm->wanted_core,
	};
	uint8_t wire[O2IB_CONNPARAMS_SIZE + O2IB_EXT_SIZE];
	uint32_t length = o2ib_connparams_encode(wire, &connparams, cm->ni->tunables.cksum);
	int rc;

	cm->params.depth = max_depth(cm);
	rc = o2ib_cm_setup_qp(cm);
	if (rc == 0)
		rc = cm->qp->ops->connect(cm->qp, wire, length);
	if (rc == 0)
		o2ib_cm_set_state(cm, O2IB_CM_CONNECTING);
	else
		local_failure(cm, rc);
}

static const char *
read_connack(const struct o2ib_cm *cm, const struct ul_cm_event *event, struct o2ib_connparams *ack)
{
	const char *problem = o2ib_connparams_decode(event->data, event->length, O2IB_CONNACK,
						     cm->ni->tunables.cksum, ack);

	if (problem != NULL)
		return problem;
	if (ack->head.src_nid != cm->params.format.peer ||
	    ack->head.dst_nid != cm->params.format.self ||
	    ack->head.dst_incarnation != cm->params.format.self_incarnation)
		return "its answer names a wrong NID or incarnation";
	if (ack->depth > cm->offered_depth || ack->max_frags > cm->params.max_frags ||
	    (ack->features & ~(cm->features | O2IB_FEATURE_UNNUMBERED)) != 0 ||
	    (ack->features != 0 && (ack->ext_depth == 0 || ack->ext_depth > max_depth(cm))))
		return "its answer exceeds our offer";
	if (cm->own_connreq &&
	    (ack->features == 0 || (cm->wanted_core != 0 && ack->core != cm->wanted_core)))
		return "its answer is not what we asked for";
	if (ack->features != 0 && (cm->features & ~ack->features & O2IB_FEATURE_UNNUMBERED))
		return "it needs immediate data, which this device cannot send: upgrade its ulnet";
	return NULL;
}

static void
established(struct o2ib_cm *cm, const struct ul_cm_event *event)
{
	struct ulnet_net *ni = cm->ni;
	struct o2ib_connparams ack;
	const char *problem = read_connack(cm, event, &ack);
	int rc;

	if (problem != NULL) {
		UL_CONTROL_COUNT(ni, protocol_errors, 1);
		give_up(cm, -EPROTO, problem);
		return;
	}
	cm->params.format.peer_incarnation = ack.head.src_incarnation;
	cm->features = ack.features;
	cm->params.depth = ack.features != 0 ? ack.ext_depth : ack.depth;
	cm->params.max_frags = ack.max_frags;
	if (ack.features != 0) {
		cm->params.peer_timeout_ms = UL_MAX(ack.timeout_ms, O2IB_MIN_TIMEOUT_MS);
		cm->params.peer_msg_size = ack.msg_size;
		cm->params.peer_core = ack.core;
	}
	rc = o2ib_cm_reserve_receives(cm);
	if (rc == 0)
		rc = o2ib_cm_hand_over(cm);
	if (rc != 0)
		give_up(cm, rc, "memory is short here");
	else if (cm->wanted_core == 0 && count_conns(cm, true) < ni->tunables.conns_per_peer)
		o2ib_start_dial(cm->ni_core, cm->peer, NULL, 0);
}

/* Change the offer as the reject asks. Returns NULL, or why no other attempt can help. */
static const char *
apply_reject(struct o2ib_cm *cm, const struct o2ib_reject *reject)
{
	if (reject->version != (cm->own_connreq ? O2IB_OWN_VERSION : O2IB_VERSION))
		return "it needs another protocol version than 0x12";
	cm->params.format.peer_incarnation = reject->incarnation;
	switch (reject->reason) {
	case O2IB_REJECT_RACE:
	case O2IB_REJECT_VERSION:
	case O2IB_REJECT_STALE:
		return NULL;
	case O2IB_REJECT_FRAGS:
		if (reject->max_frags == 0 || reject->max_frags > O2IB_MAX_FRAGS ||
		    reject->max_frags == cm->params.max_frags)
			return "it asks for a number of fragments that we cannot offer";
		cm->params.max_frags = reject->max_frags;
		return NULL;
	case O2IB_REJECT_DEPTH:
		if (reject->depth == 0 || reject->depth >= cm->offered_depth)
			return "it needs a deeper queue: raise peer_credits";
		cm->offered_depth = reject->depth;
		cm->features &= (uint16_t)~O2IB_FEATURE_DEEP;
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
rejected(struct o2ib_cm *cm, const struct ul_cm_event *event)
{
	struct o2ib_reject reject;
	bool valid = o2ib_reject_decode(event->data, event->length, &reject);
	bool by_kernel = valid && cm->own_connreq && reject.version == O2IB_VERSION;
	const char *problem;

	UL_CONTROL_COUNT(cm->ni, rejects_received, 1);
	if (cm->wanted_core != 0 && (by_kernel || (valid && reject.reason == O2IB_REJECT_CORE))) {
		o2ib_cm_discard(cm, 0); /* the dial's requests settle for any core */
		return;
	}
	if (by_kernel) {
		if (speak_as_host(cm))
			retry_after(cm, -ESTALE, 0);
		return;
	}
	problem = valid ? apply_reject(cm, &reject) : "what listens there does not speak o2ib";
	if (problem != NULL)
		give_up(cm, -ECONNREFUSED, problem);
	else if (reject.reason == O2IB_REJECT_RACE)
		retry_after(cm, -EALREADY, BRIEF_RETRY_MS);
	else
		retry_after(cm, -ESTALE, 0);
}

void
o2ib_dial_event(struct o2ib_cm *cm, const struct ul_cm_event *event)
{
	if (event->type == UL_CM_RESOLVED && cm->state == O2IB_CM_RESOLVING)
		resolved(cm);
	else if (event->type == UL_CM_ESTABLISHED && cm->state == O2IB_CM_CONNECTING)
		established(cm, event);
	else if (event->type == UL_CM_REJECTED)
		rejected(cm, event);
	else if (event->type == UL_CM_FAILED && event->status == -ESTALE)
		retry_after(cm, -ESTALE, 0);
	else
		give_up(cm,
			event->type == UL_CM_FAILED && event->status < 0 ? event->status
									 : -ECONNRESET,
			NULL);
}
