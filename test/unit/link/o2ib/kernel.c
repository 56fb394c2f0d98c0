/* SPDX-License-Identifier: BSD-3-Clause */
/* A raw node that plays Lustre's kernel. */
#include "kernel.h"

#include "sim/heap.h"

#define MEMORY_SIZE ((size_t)2 * MIB)
#define PATIENCE_MS 1000
#define FRAGMENT_GAP 24

struct letter {
	struct ul_list link;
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

struct way
way_to(const struct kernel *kernel, const struct sim_node *node)
{
	return (struct way){kernel->node->hca->nid, kernel->incarnation, node->hca->nid, 0,
			    kernel->big_endian};
}

static struct packet
packet_of(const void *data, uint32_t length)
{
	struct packet packet = {.length = length};

	memcpy(packet.bytes, data, length);
	return packet;
}

/* @greeting is the engine's. */
static struct link *
new_link(struct kernel *kernel, struct ul_qp *qp, const struct packet *greeting, uint64_t depth)
{
	struct link *link = sim_heap_alloc(world, sizeof(*link));
	uint64_t nid = field(greeting, 16, 8), incarnation = field(greeting, 24, 8);
	uint64_t own = kernel->node->hca->nid;

	link->kernel = kernel;
	link->qp = qp;
	link->out = (struct way){own, kernel->incarnation, nid, incarnation, kernel->big_endian};
	link->in = (struct way){nid, incarnation, own, kernel->incarnation, false};
	link->depth = link->send = link->granted = (uint32_t)depth;
	ul_list_init(&link->inbox);
	qp->user = link;
	sim_run_idle(world);
	return link;
}

struct link *
kernel_try(struct kernel *kernel, struct sim_node *node, struct packet request,
	   struct packet *answer)
{
	struct ul_cm_event event;
	struct ul_qp *qp;

	kernel->raw->attr.recv_depth = 2 * (uint32_t)UL_MIN(field(&request, 48, 2), 255) + 2;
	qp = sim_raw_connect(kernel->raw, node, request.bytes, request.length, &event);
	*answer = packet_of(event.data, event.length);
	/* Only zeros may follow. */
	answer->length = qp != NULL ? (uint32_t)field(answer, 8, 4) : 24;
	for (uint32_t i = answer->length; i < event.length; i++)
		CHECK_EQ(event.data[i], 0);
	CHECK_EQ(event.type, qp != NULL ? UL_CM_ESTABLISHED : UL_CM_REJECTED);
	return qp != NULL ? new_link(kernel, qp, answer, field(answer, 48, 2)) : NULL;
}

unsigned
kernel_refused(struct kernel *kernel, struct sim_node *node, struct packet request)
{
	struct packet answer;

	return kernel_try(kernel, node, request, &answer) != NULL ? 0 : answer.bytes[6];
}

struct link *
kernel_dial(struct kernel *kernel, struct sim_node *node, uint16_t depth)
{
	struct way way = way_to(kernel, node);
	struct packet answer;
	struct link *link =
		kernel_try(kernel, node, make_greeting(&way, CONNREQ, depth, 257), &answer);

	CHECK(link != NULL && answer.length == 56);
	return link;
}

struct call
kernel_listen(struct kernel *kernel, uint64_t ms)
{
	struct call call = {.kernel = kernel};
	struct ul_cm_event event;

	do {
		if (!sim_raw_event(kernel->raw, &event, ms))
			return call;
	} while (event.type != UL_CM_REQUEST);
	call.qp = event.qp;
	call.request = packet_of(event.data, event.length);
	call.back = (struct way){kernel->node->hca->nid, kernel->incarnation,
				 field(&call.request, 16, 8), field(&call.request, 24, 8),
				 kernel->big_endian};
	return call;
}

void
call_reject(const struct call *call, struct packet reject)
{
	CHECK(call->qp != NULL);
	sim_raw_reject(call->qp, reject.bytes, reject.length);
}

struct link *
call_answer(const struct call *call, struct packet ack)
{
	uint64_t depth = field(&ack, 48, 2);

	CHECK(call->qp != NULL);
	call->kernel->raw->attr.recv_depth = 2 * (uint32_t)UL_MIN(depth, 255) + 2;
	if (!sim_raw_accept(call->kernel->raw, call->qp, ack.bytes, ack.length))
		return NULL;
	return new_link(call->kernel, call->qp, &call->request, depth);
}

struct link *
kernel_accept(struct kernel *kernel)
{
	struct call call = kernel_listen(kernel, PATIENCE_MS);
	struct link *link = call_answer(
		&call, make_greeting(&call.back, CONNACK, (uint16_t)field(&call.request, 48, 2),
				     (uint16_t)field(&call.request, 50, 2)));

	CHECK(link != NULL);
	return link;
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
link_inject(struct link *link, struct packet packet)
{
	sim_raw_send(link->kernel->raw, link->qp, packet.bytes, packet.length, 0);
}

static void
post(struct link *link, struct packet packet)
{
	link->send -= costs_a_credit(packet.bytes[6]);
	link->owed += packet.bytes[6] == PUT_NAK;
	if (!link->stingy) {
		packet.bytes[7] = (uint8_t)link->owed;
		link->granted += link->owed;
		link->owed = 0;
	}
	link_inject(link, packet);
}

static void
take_in(struct link *link, struct packet packet)
{
	uint8_t type = packet.bytes[6];
	struct packet head = make_noop(&link->in);
	struct letter *letter;

	CHECK_EQ(field(&packet, 8, 4), packet.length);
	CHECK_EQ(packet.length, exact_length(&packet));
	CHECK_EQ(field(&packet, 12, 4), 0);
	CHECK(memcmp(packet.bytes, head.bytes, 6) == 0);
	CHECK(memcmp(packet.bytes + 16, head.bytes + 16, 32) == 0);
	link->send += packet.bytes[7];
	CHECK(link->send <= link->depth);
	if (costs_a_credit(type))
		CHECK(link->granted-- > 0);
	link->owed += type == IMMEDIATE || type == GET_REQ || type == PUT_DONE;
	if (type == NOOP) {
		link->noops++;
		return;
	}
	packet.bytes[7] = 0;
	letter = sim_heap_alloc(world, sizeof(*letter));
	letter->packet = packet;
	ul_list_append(&link->inbox, &letter->link);
}

static void
pump(struct link *link)
{
	struct sim_raw_msg msg;

	while (sim_raw_recv(link->kernel->raw, &msg, 0)) {
		CHECK_EQ(msg.imm, 0);
		take_in(msg.qp->user, packet_of(msg.data, msg.length));
	}
	if (!link->stingy && link->owed >= UL_MAX(link->depth / 2, 1U) && !link_is_closed(link))
		post(link, make_noop(&link->out));
}

void
link_send(struct link *link, struct packet packet)
{
	if (costs_a_credit(packet.bytes[6]))
		AWAIT((pump(link), link->send > 0), PATIENCE_MS);
	post(link, packet);
}

bool
link_wait(struct link *link, uint64_t ms)
{
	return SIM_RUN_UNTIL(world, (pump(link), !ul_list_empty(&link->inbox)), ms);
}

struct packet
link_next(struct link *link, uint8_t type)
{
	struct letter *letter;
	struct packet packet;

	CHECK(link_wait(link, PATIENCE_MS));
	letter = UL_CONTAINER(link->inbox.next, struct letter, link);
	ul_list_remove(&letter->link);
	packet = letter->packet;
	sim_heap_free(world, letter, sizeof(*letter));
	CHECK_EQ(packet.bytes[6], type);
	return packet;
}

void
link_expect(struct link *link, struct packet want)
{
	struct packet got = link_next(link, want.bytes[6]);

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
link_write(struct link *link, const struct packet *offer, const uint8_t *data, uint32_t length)
{
	uint32_t rkey = sink_in(offer).rkey;

	for (uint32_t at = descriptor_at(offer) + 8; length > 0; at += 12) {
		uint32_t part = (uint32_t)UL_MIN(length, field(offer, at, 4));

		CHECK(at < offer->length && part > 0);
		sim_raw_write(link->kernel->raw, link->qp, data, part, field(offer, at + 4, 8),
			      rkey);
		data += part;
		length -= part;
	}
}

void
link_put_bulk(struct link *link, struct lnet lnet)
{
	struct packet offer;

	link_send(link, make_put_req(&link->out, lnet, 77));
	offer = link_next(link, PUT_ACK);
	CHECK_EQ(field(&offer, 48, 8), 77);
	link_write(link, &offer, some_bytes(), lnet.payload_length);
	link_send(link, make_status(&link->out, PUT_DONE, field(&offer, 56, 8),
				    (int32_t)lnet.payload_length));
}

void
link_reply(struct link *link, struct link *via, uint32_t length)
{
	struct packet get = link_next(link, IMMEDIATE);
	struct lnet reply = LNET(REPLY, .handle = HANDLE_OF(&get), .payload_length = length);

	CHECK_EQ(field(&get, 72, 4), LNET_GET);
	if (length <= 3976)
		link_send(via, make_immediate(&via->out, reply, some_bytes()));
	else
		link_put_bulk(via, reply);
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
