/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answering a connection request. Thread: the control thread. A race with our own dial is never
 * refused, since kernels disagree on who wins: both connections stay.
 */
#include "link/o2ib/control.h"

/* A connection request, and what could be decoded of its CONNREQ. */
struct caller {
	struct o2ib_device *device;
	const struct ul_cm_event *event;
	struct o2ib_connparams request;
};

static void
refuse(const struct caller *caller, enum o2ib_reason reason, const char *why)
{
	const struct ul_cm_event *event = caller->event;
	struct o2ib_device *device = caller->device;
	struct ulnet_net *ni = device->ni;
	/* Without extensions we reject ulnet's own CONNREQ as a kernel does. The caller adapts. */
	bool as_kernel = caller->request.own && !ni->tunables.extensions;
	struct o2ib_reject reject = {
		.version = caller->request.own && !as_kernel ? O2IB_OWN_VERSION : O2IB_VERSION,
		.reason = (uint8_t)reason,
	};
	uint8_t wire[O2IB_REJECT_SIZE];

	/* A peer that we do not admit is told neither our incarnation nor our limits. */
	if (reason != O2IB_REJECT_FATAL && !device->retired) {
		reject.incarnation = ni->runtime->env.incarnation;
		reject.depth = (uint16_t)o2ib_depth_limit(device);
		reject.max_frags = O2IB_MAX_FRAGS;
	}
	ul_admit_refused(ni, event->peer_addr,
			 reason <= O2IB_REJECT_FATAL && !as_kernel ? ULNET_LOG_WARNING
								   : ULNET_LOG_INFO,
			 why);
	o2ib_reject_encode(wire, &reject);
	event->qp->ops->reject(event->qp, wire, sizeof(wire));
	event->qp->ops->qp_destroy(event->qp);
}

static const char *
check_caller(const struct caller *caller)
{
	const struct o2ib_head *head = &caller->request.head;
	const struct ul_cm_event *event = caller->event;
	const struct ulnet_net *ni = caller->device->ni;
	uint32_t port = caller->device->dev->caps.has_ports ? event->peer_port : 0;
	bool own = caller->request.own;
	const char *problem = ul_admit_nids(ni, head->src_nid, head->dst_nid);

	if (own && !ni->tunables.extensions)
		return "it needs extensions, and will try again without them";
	if (problem != NULL)
		return problem;
	if ((own ? ul_nid_host(head->src_nid) : head->src_nid) !=
	    ul_ni_nid_at(ni, event->peer_addr))
		return "it claims a NID that is not its address";
	return ul_nid_process(head->src_nid) != 0 ? ul_admit_process(ni, event->peer_addr, port)
						  : ul_admit_address(ni, event->peer_addr, port);
}

static bool
takes_connections(const struct ul_ni_core *ni_core)
{
	enum ul_core_state state = ni_core->core->state;

	return state == UL_CORE_ATTACHED || state == UL_CORE_NEW;
}

/* The core with the number @wanted_core, or NULL if that core takes no connections. */
static struct o2ib_ni_core *
find_ni_core(const struct ulnet_net *ni, uint32_t wanted_core)
{
	struct ul_ni_core *ni_core = ni->cores[wanted_core - 1];

	return ni_core != NULL && takes_connections(ni_core) ? o2ib_ni_core_of(ni_core) : NULL;
}

static struct o2ib_ni_core *
choose_ni_core(const struct o2ib_device *device, const struct ul_peer_ni *peer)
{
	const struct ulnet_net *ni = device->ni;
	uint16_t peer_conns[UL_MAX_CORES] = {0};
	struct ul_ni_core *best;

	/* Prefer a core that is dialling this peer, in case that dial is stuck. */
	UL_LIST_FOREACH(node, &peer->conns) {
		struct o2ib_cm *cm = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		if (cm->dial != NULL && cm->dial->peer_core == 0 && !cm->accept_sent &&
		    takes_connections(&cm->ni_core->base)) {
			cm->accept_sent = true;
			return cm->ni_core;
		}
		if (cm->state < O2IB_CM_CLOSING)
			peer_conns[cm->ni_core->base.core->index]++;
	}
	best = ul_admit_choose_core(ni, device->dev->numa_node, peer_conns);
	/* Before any core is attached, use the first core that has yet to be attached. */
	for (unsigned i = 0; best == NULL && i < ni->runtime->core_count; i++)
		if (ni->cores[i] != NULL && takes_connections(ni->cores[i]))
			best = ni->cores[i];
	return best != NULL ? o2ib_ni_core_of(best) : NULL;
}

static void
connect_timed_out(struct ul_timer *timer)
{
	o2ib_cm_discard(UL_CONTAINER(timer, struct o2ib_cm, limit), -ETIMEDOUT);
}

/* The features that both ends have, plus UNNUMBERED if either end asks for UNNUMBERED. */
static uint16_t
agree(uint16_t asked, uint16_t own)
{
	uint16_t shared = asked & own;

	return shared != 0 ? shared | ((asked | own) & O2IB_FEATURE_UNNUMBERED) : 0;
}

static int
answer(struct o2ib_cm *cm, const struct o2ib_connparams *request)
{
	struct ulnet_net *ni = cm->ni;
	uint32_t limit = o2ib_depth_limit(cm->device);
	uint8_t wire[O2IB_CONNPARAMS_SIZE + O2IB_EXT_SIZE];
	struct o2ib_connparams ack = {
		.head = o2ib_head_of(&cm->params.format, O2IB_CONNACK, 0),
		.depth = (uint16_t)UL_MIN(request->depth, limit),
		.max_frags = (uint16_t)UL_MIN(request->max_frags, O2IB_MAX_FRAGS),
		.features = agree(request->features, o2ib_features(cm->device)),
		.core = o2ib_core_number(cm->ni_core),
		.timeout_ms = ni->tunables.timeout,
		.msg_size = o2ib_msg_size(cm->device),
	};
	int rc;

	ack.ext_depth = ack.features & O2IB_FEATURE_DEEP
				? (uint16_t)UL_MIN(limit, cm->device->ulnet_depth)
				: ack.depth;
	cm->features = ack.features;
	cm->params.depth = ack.ext_depth;
	cm->params.max_frags = ack.max_frags;
	rc = o2ib_cm_setup_qp(cm);
	if (rc == 0)
		rc = o2ib_cm_reserve_receives(cm);
	if (rc != 0)
		return rc;
	return cm->qp->ops->accept(cm->qp, wire,
				   o2ib_connparams_encode(wire, &ack, ni->tunables.cksum));
}

/*
 * A process that restarts takes a new number. So another incarnation of a process NID is most
 * likely another process, in a second container with the same address, and must not displace the
 * first. In case the first has died after all, each of its connections is probed once.
 */
static bool
is_number_taken(const struct ul_peer_ni *peer, uint64_t incarnation)
{
	bool taken = false;

	if (ul_nid_process(peer->key) == 0)
		return false;
	UL_LIST_FOREACH(node, &peer->conns) {
		struct o2ib_cm *cm = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		if ((cm->state != O2IB_CM_ACCEPTING && cm->state != O2IB_CM_ESTABLISHED) ||
		    cm->params.format.peer_incarnation == incarnation)
			continue;
		taken = true;
		if (cm->state == O2IB_CM_ESTABLISHED && cm->rival != incarnation) {
			cm->rival = incarnation;
			o2ib_probe(cm);
		}
	}
	return taken;
}

static void
admit(const struct caller *caller, struct ul_peer_ni *peer)
{
	const struct o2ib_connparams *request = &caller->request;
	struct o2ib_ni_core *ni_core = request->wanted_core != 0
					       ? find_ni_core(peer->ni, request->wanted_core)
					       : choose_ni_core(caller->device, peer);
	struct o2ib_cm *cm;
	int rc;

	if (ni_core == NULL) {
		if (request->wanted_core != 0)
			refuse(caller, O2IB_REJECT_CORE,
			       "the core that it asks for is not running");
		else
			refuse(caller, O2IB_REJECT_STARTING, "no data core is running");
		return;
	}
	if (is_number_taken(peer, request->head.src_incarnation)) {
		refuse(caller, O2IB_REJECT_STALE,
		       "another process at its address has its process number");
		return;
	}
	ul_peer_ni_seen(peer, request->head.src_incarnation);
	cm = o2ib_cm_create(ni_core, peer, connect_timed_out);
	if (cm == NULL) {
		refuse(caller, O2IB_REJECT_RESOURCES, "there is no room for it");
		return;
	}
	cm->params.format.peer_incarnation = request->head.src_incarnation;
	cm->params.format.self = request->head.dst_nid;
	cm->params.peer_core = request->core;
	cm->qp = caller->event->qp;
	cm->qp->user = &cm->conn;
	o2ib_cm_set_state(cm, O2IB_CM_ACCEPTING);
	rc = answer(cm, request);
	if (rc != 0) {
		refuse(caller, O2IB_REJECT_RESOURCES,
		       rc == -ENOMEM ? "memory is short; check `ulimit -l`" : strerror(-rc));
		cm->qp = NULL;
		o2ib_cm_discard(cm, rc);
	}
}

void
o2ib_accept_request(struct o2ib_device *device, const struct ul_cm_event *event)
{
	struct ulnet_net *ni = device->ni;
	struct caller caller = {.device = device, .event = event};
	const struct o2ib_head *head = &caller.request.head;
	const char *problem = o2ib_connparams_decode(event->data, event->length, O2IB_CONNREQ,
						     ni->tunables.cksum, &caller.request);
	uint64_t quoted = head->dst_incarnation;
	struct ul_peer_ni *peer;

	UL_CONTROL_COUNT(ni, protocol_errors, problem != NULL);
	if (problem == NULL)
		problem = check_caller(&caller);
	if (problem != NULL) {
		refuse(&caller, O2IB_REJECT_FATAL, problem);
	} else if (device->retired || ni->removed) {
		refuse(&caller, O2IB_REJECT_STARTING, "the device is closing");
	} else if (quoted != 0 && quoted != ni->runtime->env.incarnation) {
		refuse(&caller, O2IB_REJECT_STALE, "it has not noticed our restart");
	} else if ((peer = ul_peer_ni_get(ni, ul_nid_unpack(head->src_nid))) == NULL) {
		refuse(&caller, O2IB_REJECT_RESOURCES, "memory is short");
	} else {
		admit(&caller, peer);
		ul_peer_ni_put(peer);
	}
}

void
o2ib_accept_event(struct o2ib_cm *cm, const struct ul_cm_event *event)
{
	if (event->type == UL_CM_ESTABLISHED && o2ib_cm_hand_over(cm) == 0) {
		UL_CONTROL_COUNT(cm->ni, accepts, 1);
		o2ib_dialled_back(cm);
	} else {
		o2ib_cm_discard(cm, -ECONNRESET);
	}
}
