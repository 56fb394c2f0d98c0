/* SPDX-License-Identifier: BSD-3-Clause */
/* A mock of Lustre's kernel. */
#include "kernel.h"

#include "sim/heap.h"

#define MEMORY_SIZE ((size_t)2 * MIB)
#define WAIT_MS 1000
#define FRAGMENT_GAP 24

struct unread {
	struct ul_list entry;
	struct packet packet;
};

struct kernel *
add_kernel(void)
{
	struct kernel *kernel = sim_heap_alloc(world, sizeof(*kernel));

	kernel->raw = sim_raw_add(world);
	kernel->node = kernel->raw->node;
	kernel->incarnation = UINT64_C(0x66376f2faadeb);
	kernel->memory = sim_heap_alloc(world, MEMORY_SIZE);
	kernel->rkey = sim_raw_expose(kernel->raw, kernel->memory, MEMORY_SIZE);
	return kernel;
}

struct direction
direction_to(const struct kernel *kernel, const struct sim_node *node)
{
	return (struct direction){kernel->node->hca->nid, kernel->incarnation, node->hca->nid, 0,
				  kernel->big_endian};
}

static struct packet
packet_of(const void *data, uint32_t length)
{
	struct packet packet = {.length = length};

	memcpy(packet.bytes, data, length);
	return packet;
}

/* @connparams is the CONNREQ or CONNACK that the engine sent. */
static struct kconn *
new_conn(struct kernel *kernel, struct ul_qp *qp, const struct packet *connparams, uint64_t depth)
{
	struct kconn *conn = sim_heap_alloc(world, sizeof(*conn));
	uint64_t nid = field(connparams, 16, 8), incarnation = field(connparams, 24, 8);
	uint64_t own = kernel->node->hca->nid;

	conn->kernel = kernel;
	conn->qp = qp;
	conn->out =
		(struct direction){own, kernel->incarnation, nid, incarnation, kernel->big_endian};
	conn->in = (struct direction){nid, incarnation, own, kernel->incarnation, false};
	conn->depth = conn->send = conn->granted = (uint32_t)depth;
	ul_list_init(&conn->inbox);
	qp->user = conn;
	sim_run_idle(world);
	return conn;
}

struct kconn *
kernel_try(struct kernel *kernel, struct sim_node *node, struct packet request,
	   struct packet *answer)
{
	struct ul_cm_event event;
	struct ul_qp *qp;

	kernel->raw->attr.recv_depth = 2 * (uint32_t)UL_MIN(field(&request, 48, 2), 255) + 2;
	qp = sim_raw_connect(kernel->raw, node, request.bytes, request.length, &event);
	*answer = packet_of(event.data, event.length);
	/* The CM pads private data, and the padding must be zero. */
	answer->length = qp != NULL ? (uint32_t)field(answer, 8, 4) : 24;
	for (uint32_t i = answer->length; i < event.length; i++)
		CHECK_EQ(event.data[i], 0);
	CHECK_EQ(event.type, qp != NULL ? UL_CM_ESTABLISHED : UL_CM_REJECTED);
	return qp != NULL ? new_conn(kernel, qp, answer, field(answer, 48, 2)) : NULL;
}

unsigned
kernel_refused(struct kernel *kernel, struct sim_node *node, struct packet request)
{
	struct packet answer;

	return kernel_try(kernel, node, request, &answer) != NULL ? 0 : answer.bytes[6];
}

struct kconn *
kernel_dial(struct kernel *kernel, struct sim_node *node, uint16_t depth)
{
	struct direction dir = direction_to(kernel, node);
	struct packet answer;
	struct kconn *conn =
		kernel_try(kernel, node, make_connparams(&dir, CONNREQ, depth, 257), &answer);

	CHECK(conn != NULL && answer.length == 56);
	return conn;
}

struct incoming
kernel_listen(struct kernel *kernel, uint64_t ms)
{
	struct incoming incoming = {.kernel = kernel};
	struct ul_cm_event event;

	do {
		if (!sim_raw_event(kernel->raw, &event, ms))
			return incoming;
	} while (event.type != UL_CM_REQUEST);
	incoming.qp = event.qp;
	incoming.request = packet_of(event.data, event.length);
	incoming.back = (struct direction){kernel->node->hca->nid, kernel->incarnation,
					   field(&incoming.request, 16, 8),
					   field(&incoming.request, 24, 8), kernel->big_endian};
	return incoming;
}

void
incoming_reject(const struct incoming *incoming, struct packet reject)
{
	CHECK(incoming->qp != NULL);
	sim_raw_reject(incoming->qp, reject.bytes, reject.length);
}

struct kconn *
incoming_answer(const struct incoming *incoming, struct packet ack)
{
	uint64_t depth = field(&ack, 48, 2);

	CHECK(incoming->qp != NULL);
	incoming->kernel->raw->attr.recv_depth = 2 * (uint32_t)UL_MIN(depth, 255) + 2;
	if (!sim_raw_accept(incoming->kernel->raw, incoming->qp, ack.bytes, ack.length))
		return NULL;
	return new_conn(incoming->kernel, incoming->qp, &incoming->request, depth);
}

struct kconn *
kernel_accept(struct kernel *kernel)
{
	struct incoming incoming = kernel_listen(kernel, WAIT_MS);
	struct kconn *conn = incoming_answer(
		&incoming,
		make_connparams(&incoming.back, CONNACK, (uint16_t)field(&incoming.request, 48, 2),
				(uint16_t)field(&incoming.request, 50, 2)));

	CHECK(conn != NULL);
	return conn;
}

static bool
costs_a_credit(uint8_t type)
{
	return type == IMMEDIATE || type == PUT_REQ || type == GET_REQ;
}

static uint64_t
exact_length(const struct packet *packet)
{
	switch (packet->bytes[6]) {
	case NOOP:
		return 48;
	case IMMEDIATE:
		return 120 + field(packet, 76, 4);
	case PUT_REQ:
		return 128;
	case PUT_ACK:
		return 72 + 12 * field(packet, 68, 4);
	case GET_REQ:
		return 136 + 12 * field(packet, 132, 4);
	default:
		return 60;
	}
}

void
kconn_inject(struct kconn *conn, struct packet packet)
{
	sim_raw_send(conn->kernel->raw, conn->qp, packet.bytes, packet.length, 0);
}

static void
post(struct kconn *conn, struct packet packet)
{
	conn->send -= costs_a_credit(packet.bytes[6]);
	conn->owed += packet.bytes[6] == PUT_NAK;
	if (!conn->keeps_credits) {
		packet.bytes[7] = (uint8_t)conn->owed;
		conn->granted += conn->owed;
		conn->owed = 0;
	}
	kconn_inject(conn, packet);
}

static void
check_and_queue(struct kconn *conn, struct packet packet)
{
	uint8_t type = packet.bytes[6];
	struct packet head = make_noop(&conn->in);
	struct unread *unread;

	CHECK_EQ(field(&packet, 8, 4), packet.length);
	CHECK_EQ(packet.length, exact_length(&packet));
	CHECK_EQ(field(&packet, 12, 4), 0);
	CHECK(memcmp(packet.bytes, head.bytes, 6) == 0);
	CHECK(memcmp(packet.bytes + 16, head.bytes + 16, 32) == 0);
	conn->send += packet.bytes[7];
	CHECK(conn->send <= conn->depth);
	if (costs_a_credit(type))
		CHECK(conn->granted-- > 0);
	conn->owed += type == IMMEDIATE || type == GET_REQ || type == PUT_DONE;
	if (type == NOOP) {
		conn->noops++;
		return;
	}
	packet.bytes[7] = 0;
	unread = sim_heap_alloc(world, sizeof(*unread));
	unread->packet = packet;
	ul_list_append(&conn->inbox, &unread->entry);
}

static void
poll_conn(struct kconn *conn)
{
	struct sim_raw_msg msg;

	while (sim_raw_recv(conn->kernel->raw, &msg, 0)) {
		CHECK_EQ(msg.imm, 0);
		check_and_queue(msg.qp->user, packet_of(msg.data, msg.length));
	}
	if (!conn->keeps_credits && conn->owed >= UL_MAX(conn->depth / 2, 1U) &&
	    !kconn_is_closed(conn))
		post(conn, make_noop(&conn->out));
}

void
kconn_send(struct kconn *conn, struct packet packet)
{
	if (costs_a_credit(packet.bytes[6]))
		AWAIT((poll_conn(conn), conn->send > 0), WAIT_MS);
	post(conn, packet);
}

bool
kconn_wait(struct kconn *conn, uint64_t ms)
{
	return SIM_RUN_UNTIL(world, (poll_conn(conn), !ul_list_empty(&conn->inbox)), ms);
}

struct packet
kconn_next(struct kconn *conn, uint8_t type)
{
	struct unread *unread;
	struct packet packet;

	CHECK(kconn_wait(conn, WAIT_MS));
	unread = UL_CONTAINER(conn->inbox.next, struct unread, entry);
	ul_list_remove(&unread->entry);
	packet = unread->packet;
	sim_heap_free(world, unread, sizeof(*unread));
	CHECK_EQ(packet.bytes[6], type);
	return packet;
}

void
kconn_expect(struct kconn *conn, struct packet want)
{
	struct packet got = kconn_next(conn, want.bytes[6]);

	check_bytes(got.bytes, got.length, want);
}

static uint32_t
descriptor_at(const struct packet *packet)
{
	return packet->bytes[6] == PUT_ACK ? 64 : 128;
}

struct sink
sink_in(const struct packet *packet)
{
	uint32_t at = descriptor_at(packet);

	return (struct sink){
		.rkey = (uint32_t)field(packet, at, 4),
		.count = 1,
		.length = (uint32_t)field(packet, at + 8, 4),
		.addr = field(packet, at + 12, 8),
	};
}

void
kconn_write(struct kconn *conn, const struct packet *offer, const uint8_t *data, uint32_t length)
{
	uint32_t rkey = sink_in(offer).rkey;

	for (uint32_t at = descriptor_at(offer) + 8; length > 0; at += 12) {
		uint32_t part = (uint32_t)UL_MIN(length, field(offer, at, 4));

		CHECK(at < offer->length && part > 0);
		sim_raw_write(conn->kernel->raw, conn->qp, data, part, field(offer, at + 4, 8),
			      rkey);
		data += part;
		length -= part;
	}
}

void
kconn_put_bulk(struct kconn *conn, struct lnet lnet)
{
	struct packet offer;

	kconn_send(conn, make_put_req(&conn->out, lnet, 77));
	offer = kconn_next(conn, PUT_ACK);
	CHECK_EQ(field(&offer, 48, 8), 77);
	kconn_write(conn, &offer, some_bytes(), lnet.payload_length);
	kconn_send(conn, make_status(&conn->out, PUT_DONE, sink_cookie(&offer),
				     (int32_t)lnet.payload_length));
}

void
kconn_reply(struct kconn *conn, struct kconn *via, uint32_t length)
{
	struct packet get = kconn_next(conn, IMMEDIATE);
	struct lnet reply = LNET(REPLY, .handle = HANDLE_OF(&get), .payload_length = length);

	CHECK_EQ(field(&get, 72, 4), LNET_GET);
	if (length <= 3976)
		kconn_send(via, make_immediate(&via->out, reply, some_bytes()));
	else
		kconn_put_bulk(via, reply);
}

struct sink
kernel_sink(struct kernel *kernel, uint32_t length, uint32_t count)
{
	memset(kernel->memory, 0, length + count * FRAGMENT_GAP);
	return (struct sink){kernel->rkey, count, length, FRAGMENT_GAP, (uintptr_t)kernel->memory};
}

bool
kernel_holds(struct sink sink, const uint8_t *data, uint32_t length)
{
	const uint8_t *at = (const uint8_t *)(uintptr_t)sink.addr;

	for (; sink.count > 0; sink.count--) {
		uint32_t part = sink.length / sink.count, some = UL_MIN(part, length);

		if (memcmp(at, data, some) != 0)
			return false;
		for (uint32_t i = some; i < part + sink.gap; i++)
			if (at[i] != 0)
				return false;
		at += part + sink.gap;
		data += some;
		length -= some;
		sink.length -= part;
	}
	return length == 0;
}
