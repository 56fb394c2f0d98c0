/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated connection manager: packets between adapters, and events for their devices. */
#include <stdlib.h>

#include "sim/device.h"

#define RESEND_NS (100 * UL_MS)
#define GIVE_UP_NS (4000 * UL_MS)

enum packet_type {
	PACKET_ROUTE, /* from the dialler to itself */
	PACKET_REQUEST,
	PACKET_ACCEPT,
	PACKET_READY,
	PACKET_REJECT,
	PACKET_REFUSE, /* nobody listens */
	PACKET_LEAVE,
};

struct packet {
	struct ul_list link;
	enum packet_type type;
	struct sim_conn *conn;
	unsigned from;
	uint64_t due, sent;
	uint16_t length;
	uint8_t data[UL_ACCEPT_DATA];
};

struct queued_event {
	struct ul_list link;
	struct ul_cm_event event;
};

static const char *const event_names[] = {
	"RESOLVED", "REQUEST", "ESTABLISHED", "REJECTED", "FAILED", "DISCONNECTED", "DEVICE",
};

static void
release_conn(struct sim_conn *conn)
{
	if (--conn->users == 0)
		free(conn);
}

static struct packet *
send_packet(struct sim_conn *conn, unsigned from, enum packet_type type)
{
	struct sim_world *world = conn->hcas[0]->world;
	struct packet *packet = sim_zalloc(sizeof(*packet));

	packet->type = type;
	packet->conn = conn;
	packet->from = from;
	packet->sent = world->now;
	packet->due = world->now + sim_latency(conn->hcas[from]) + sim_below(world, 8 * SIM_US);
	packet->due = UL_MAX(packet->due, conn->last_due[from]);
	conn->last_due[from] = packet->due;
	conn->users++;
	ul_list_append(&world->fabric->packets, &packet->link);
	world->fabric->due = UL_MIN(world->fabric->due, packet->due);
	return packet;
}

static void
free_packet(struct packet *packet)
{
	ul_list_remove(&packet->link);
	release_conn(packet->conn);
	free(packet);
}

static void
send_data(struct sim_qp *qp, enum packet_type type, enum sim_tap_type seen_as, const void *data,
	  size_t length)
{
	struct packet *packet = send_packet(qp->conn, qp->side, type);
	struct sim_tap tap = sim_tap_for(qp, seen_as, packet->data, length);

	ul_copy(packet->data, data, length);
	sim_tap_show(&tap);
	packet->length = (uint16_t)tap.length;
}

static struct ul_cm_event *
queue_event(struct sim_dev *dev, struct sim_qp *qp, enum ul_cm_type type, int status)
{
	struct queued_event *queued = sim_zalloc(sizeof(*queued));

	queued->event.type = type;
	queued->event.status = status;
	queued->event.qp = qp != NULL ? &qp->qp : NULL;
	ul_list_append(&dev->events, &queued->link);
	return &queued->event;
}

static void
queue_data(struct sim_qp *qp, enum ul_cm_type type, const struct packet *packet, uint16_t padded)
{
	struct ul_cm_event *event = queue_event(qp->dev, qp, type, 0);

	event->length = qp->dev->caps.pads ? padded : packet->length;
	memcpy(event->data, packet->data, packet->length);
	memset(event->data + event->length, 0xa5, sizeof(event->data) - event->length);
	if (type == UL_CM_REQUEST) {
		event->peer_addr = qp->conn->hcas[0]->addr;
		event->peer_port = qp->dev->caps.dev.has_ports ? qp->conn->source_port : 0;
	}
}

/* Queue the last event of @qp, which may be NULL. */
static void
end_qp(struct sim_qp *qp, int status)
{
	if (qp == NULL || qp->over)
		return;
	qp->over = true;
	if (qp->connected)
		queue_event(qp->dev, qp, UL_CM_DISCONNECTED, 0);
	else
		queue_event(qp->dev, qp, UL_CM_FAILED, status);
}

void
sim_cm_notify(struct sim_dev *dev)
{
	queue_event(dev, NULL, UL_CM_DEVICE, 0);
}

/* Drop the queued events that name @qp, or all events if @qp is NULL. */
void
sim_cm_drop_events(struct sim_dev *dev, const struct sim_qp *qp)
{
	UL_LIST_FOREACH(link, &dev->events) {
		struct queued_event *queued = UL_CONTAINER(link, struct queued_event, link);

		if (qp == NULL || queued->event.qp == &qp->qp) {
			ul_list_remove(link);
			free(queued);
		}
	}
}

void
sim_inject_event(struct sim_hca *hca, const struct ul_cm_event *event)
{
	struct sim_qp *qp;

	if (event->qp == NULL) {
		UL_LIST_FOREACH(link, &hca->devs)
			*queue_event(UL_CONTAINER(link, struct sim_dev, link), NULL, 0, 0) = *event;
		return;
	}
	qp = SIM_QP(event->qp);
	qp->injected = true;
	*queue_event(qp->dev, qp, 0, 0) = *event;
}

static struct sim_qp *
create_qp(struct sim_dev *dev, struct sim_conn *conn, unsigned side)
{
	struct sim_qp *qp = sim_zalloc(sizeof(*qp));

	qp->qp.ops = &sim_driver;
	qp->world = dev->world;
	qp->dev = dev;
	qp->conn = conn;
	qp->side = side;
	qp->state = side == 0 ? SIM_QP_RESOLVING : SIM_QP_UNSEEN;
	qp->arrived_tail = &qp->arrived;
	ul_list_init(&qp->busy_link);
	ul_list_init(&qp->ready_link);
	ul_list_init(&qp->windows);
	ul_list_append(&dev->qps, &qp->link);
	conn->ends[side] = qp;
	conn->users++;
	dev->hca->stats.qps++;
	return qp;
}

static void
receive_request(const struct packet *packet)
{
	struct sim_conn *conn = packet->conn;

	if (conn->hcas[1]->ignore_dials)
		return;
	UL_LIST_FOREACH(link, &conn->hcas[1]->devs) {
		struct sim_dev *dev = UL_CONTAINER(link, struct sim_dev, link);

		if (dev->listening && !dev->gone && dev->config.port == conn->port) {
			queue_data(create_qp(dev, conn, 1), UL_CM_REQUEST, packet, UL_CONNECT_DATA);
			return;
		}
	}
	send_packet(conn, 1, PACKET_REFUSE);
}

static void
receive_route(struct sim_qp *qp)
{
	if (qp == NULL || qp->over)
		return;
	if (qp->conn->hcas[1] == NULL || qp->dev->hca->link_down || qp->dev->gone)
		end_qp(qp, -EHOSTUNREACH);
	else
		queue_event(qp->dev, qp, UL_CM_RESOLVED, 0);
}

static void
receive_answer(struct sim_qp *qp, const struct packet *packet)
{
	switch (packet->type) {
	case PACKET_ACCEPT:
		qp->connected = true;
		sim_history_used(qp->world, qp->conn->number);
		queue_data(qp, UL_CM_ESTABLISHED, packet, UL_ACCEPT_DATA);
		break;
	case PACKET_READY:
		qp->connected = true;
		queue_event(qp->dev, qp, UL_CM_ESTABLISHED, 0);
		break;
	case PACKET_REJECT:
		qp->over = true;
		queue_data(qp, UL_CM_REJECTED, packet, UL_REJECT_DATA);
		break;
	default:
		end_qp(qp, packet->type == PACKET_REFUSE ? -ECONNREFUSED : -ECONNRESET);
	}
}

/* A packet that cannot get through is resent for a while, and later packets wait behind it. */
static bool
resend(struct sim_world *world, struct packet *packet)
{
	struct sim_conn *conn = packet->conn;

	if (world->now - packet->sent >= GIVE_UP_NS || conn->hcas[packet->from]->powered_off) {
		if (packet->type == PACKET_REQUEST || packet->type == PACKET_ACCEPT)
			end_qp(conn->ends[packet->from], -ETIMEDOUT);
		else if (packet->type != PACKET_LEAVE || !conn->accepted ||
			 (conn->ends[!packet->from] != NULL &&
			  !conn->ends[!packet->from]->connected))
			end_qp(conn->ends[!packet->from], -ETIMEDOUT);
		return false;
	}
	conn->last_due[packet->from] = UL_MAX(conn->last_due[packet->from], world->now + RESEND_NS);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed packet has left the list */
	UL_LIST_FOREACH(link, &world->fabric->packets) {
		struct packet *other = UL_CONTAINER(link, struct packet, link);

		if (other->conn == conn && other->from == packet->from)
			other->due = conn->last_due[packet->from];
	}
	return true;
}

static void
deliver(struct sim_world *world, struct packet *packet)
{
	struct sim_conn *conn = packet->conn;
	struct sim_qp *to = conn->ends[!packet->from];

	if (packet->type == PACKET_ROUTE) {
		receive_route(conn->ends[0]);
	} else if (!sim_packet_passes(conn->hcas[packet->from], conn->hcas[!packet->from])) {
		if (resend(world, packet))
			return;
	} else if (packet->type == PACKET_REQUEST) {
		receive_request(packet);
	} else if (to != NULL && !to->over && !to->dev->gone) {
		receive_answer(to, packet);
	} else if (packet->type == PACKET_ACCEPT) {
		send_packet(conn, 0, PACKET_LEAVE);
	}
	free_packet(packet);
}

bool
sim_cm_step(struct sim_world *world)
{
	struct sim_fabric *fabric = world->fabric;
	bool moved = false;

	UL_LIST_FOREACH(link, &fabric->packets) {
		struct packet *packet = UL_CONTAINER(link, struct packet, link);

		if (packet->due <= world->now) {
			deliver(world, packet);
			moved = true;
		} else {
			fabric->due = UL_MIN(fabric->due, packet->due);
		}
	}
	return moved;
}

void
sim_cm_discard(struct sim_world *world)
{
	UL_LIST_FOREACH(link, &world->fabric->packets)
		free_packet(UL_CONTAINER(link, struct packet, link));
}

/*
 * Record that the driver's caller has polled the event. As with rdma_cm, that confirms an accept.
 */
static void
tell(struct sim_qp *qp, enum ul_cm_type type)
{
	if (type == UL_CM_RESOLVED && qp->state == SIM_QP_RESOLVING) {
		qp->state = SIM_QP_RESOLVED;
	} else if (type == UL_CM_REQUEST && qp->state == SIM_QP_UNSEEN) {
		qp->state = SIM_QP_REQUESTED;
	} else if (type == UL_CM_ESTABLISHED && qp->connected) {
		if (qp->state == SIM_QP_CONNECTING)
			send_packet(qp->conn, 0, PACKET_READY);
		qp->state = SIM_QP_ESTABLISHED;
	} else if (qp->over && !qp->connected) {
		qp->state = SIM_QP_ENDED;
	}
}

static struct queued_event *
first_event(struct sim_dev *dev, const struct ul_qp *qp)
{
	UL_LIST_FOREACH(link, &dev->events) {
		struct queued_event *queued = UL_CONTAINER(link, struct queued_event, link);

		if (qp == NULL || queued->event.qp == qp)
			return queued;
	}
	return NULL;
}

/* The next event for @qp, or with NULL for any. */
bool
sim_cm_take(struct sim_dev *dev, const struct ul_qp *qp, struct ul_cm_event *event)
{
	struct queued_event *queued = first_event(dev, qp);

	if (queued == NULL)
		return false;
	*event = queued->event;
	ul_list_remove(&queued->link);
	free(queued);
	sim_note(dev->world, event->type);
	SIM_TRACE(dev->world, "conn %u: event %s, status %d",
		  event->qp != NULL ? SIM_QP(event->qp)->conn->number : 0,
		  (size_t)event->type < UL_COUNT(event_names) ? event_names[event->type] : "?",
		  event->status);
	if (event->qp != NULL)
		tell(SIM_QP(event->qp), event->type);
	return true;
}

bool
sim_cm_poll(struct ul_dev *base, struct ul_cm_event *event)
{
	SIM_CONTROL_CALL(SIM_DEV(base));
	return sim_cm_take(SIM_DEV(base), NULL, event);
}

int
sim_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **out)
{
	struct sim_dev *dev = SIM_DEV(base);
	int rc = sim_dev_refusal(dev, &dev->hca->fail_conn);
	struct sim_conn *conn;

	SIM_CONTROL_CALL(dev);
	dev->hca->stats.dials++;
	if (rc != 0)
		return rc;
	conn = sim_zalloc(sizeof(*conn));
	conn->hcas[0] = dev->hca;
	conn->hcas[1] = sim_hca_find(dev->world, peer_addr);
	conn->number = sim_history_add(conn->hcas[0], conn->hcas[1]);
	conn->port = dev->config.port;
	conn->source_port = dev->hca->source_port;
	if (conn->source_port == 0)
		conn->source_port = dev->config.privileged_source ? 1023 : 40000;
	*out = &create_qp(dev, conn, 0)->qp;
	send_packet(conn, 0, PACKET_ROUTE);
	SIM_TRACE(dev->world, "conn %u: dial node %u", conn->number, peer_addr & 0xff);
	return 0;
}

static int
check_handshake(struct sim_qp *qp, enum sim_qp_state expected)
{
	SIM_CONTROL_CALL(qp->dev);
	if (qp->injected && (qp->state != expected || qp->cq == NULL))
		return -EINVAL;
	SIM_RULE(qp->dev, qp->state == expected, "connect or accept out of turn");
	SIM_RULE(qp->dev, qp->cq != NULL, "connect or accept before qp_setup");
	return sim_dev_refusal(qp->dev, &qp->dev->hca->fail_conn);
}

int
sim_connect(struct ul_qp *base, const void *data, size_t length)
{
	struct sim_qp *qp = SIM_QP(base);
	int rc = check_handshake(qp, SIM_QP_RESOLVED);

	if (length > UL_CONNECT_DATA)
		return -EINVAL;
	if (rc != 0)
		return rc;
	qp->state = SIM_QP_CONNECTING;
	send_data(qp, PACKET_REQUEST, SIM_TAP_CONNECT, data, length);
	return 0;
}

int
sim_accept(struct ul_qp *base, const void *data, size_t length)
{
	struct sim_qp *qp = SIM_QP(base);
	int rc = check_handshake(qp, SIM_QP_REQUESTED);

	if (length > UL_ACCEPT_DATA)
		return -EINVAL;
	if (rc != 0)
		return rc;
	if (qp->over)
		return -ECONNRESET;
	qp->state = SIM_QP_ACCEPTED;
	qp->conn->accepted = true;
	send_data(qp, PACKET_ACCEPT, SIM_TAP_ACCEPT, data, length);
	return 0;
}

void
sim_reject(struct ul_qp *base, const void *data, size_t length)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_CONTROL_CALL(qp->dev);
	SIM_RULE(qp->dev, length <= UL_REJECT_DATA, "too much private data");
	if (qp->injected && qp->state != SIM_QP_REQUESTED)
		return;
	SIM_RULE(qp->dev, qp->state == SIM_QP_REQUESTED, "no request is waiting");
	qp->state = SIM_QP_ENDED;
	qp->over = true;
	send_data(qp, PACKET_REJECT, SIM_TAP_REJECT, data, length);
}

void
sim_qp_free(struct sim_qp *qp)
{
	struct sim_conn *conn = qp->conn;

	if (qp->state >= SIM_QP_CONNECTING && conn->hcas[1] != NULL && !qp->dev->hca->powered_off)
		send_packet(conn, qp->side, PACKET_LEAVE);
	sim_history_closed(qp->world, conn->number, qp->side);
	sim_cm_drop_events(qp->dev, qp);
	sim_qp_free_queues(qp);
	UL_LIST_FOREACH(link, &qp->windows)
		sim_key_free(UL_CONTAINER(link, struct sim_key, qp_link));
	ul_list_remove(&qp->link);
	qp->dev->hca->stats.qps--;
	conn->ends[qp->side] = NULL;
	release_conn(conn);
	free(qp);
}

void
sim_qp_destroy(struct ul_qp *base)
{
	struct sim_qp *qp = SIM_QP(base);

	SIM_CONTROL_CALL(qp->dev);
	SIM_RULE(qp->dev, !qp->attached, "it is attached");
	SIM_TRACE(qp->world, "conn %u: destroy", qp->conn->number);
	sim_qp_free(qp);
}
