/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The TCP stream, from the first byte of a handshake on, against a running engine. The input is a
 * byte of enum tcp_victim_flag and then steps. Two peers send valid handshakes and frames with some
 * bits flipped, or any bytes at all. What the engine sends must be well formed, and a third peer
 * must still be answered at the end.
 */
#include <unistd.h>

#include "tcp_victim.h"
#include "util/bytes.h"

#define MAX_STEPS 64
#define ENDPOINTS 4
#define PAYLOAD_BYTE 0 /* zeros are valid T10 tuples */

enum action {
	CONNECT, /* step.a is the socket type; step.b has enum peer_flag */
	ACCEPT,  /* answer the node's dial; step.b has enum peer_flag */
	REQUEST, /* step.a has enum frame_flag, and the portal in its upper bits */
	ANSWER,  /* answer the latest request that was read; step.a has enum frame_flag */
	PAYLOAD, /* send length more bytes of a payload */
	BYTES,   /* send the step's tail as it is */
	READ,
	CLOSE, /* with bit 0 of step.a, only for writing */
	PAUSE,
	EXPOSE_BUFFER, /* a has enum ulnet_expose_flag and on top the lazy portal; b enum
			  tcp_buffer_flag */
	OPERATE,       /* step.a picks PUT or GET and the peer; step.b has enum tcp_buffer_flag */
	CANCEL,
	FLOW,    /* b slots on portal a % 4; a has enum flow_flag above that; length is credits */
	PORTALS, /* step.b is the mask of lazy portals; step.a has the frame's flags */
	ACTIONS,
};

enum peer_flag {
	PEER_HIGHER = 1,
	PEER_ULNET = 2,
	PEER_RESTARTED = 4,
	PEER_BIG_ENDIAN = 8,
	PEER_PROCESS = 16, /* it calls with a process NID */
	PEER_LARGE = 32,   /* it calls with HELLO version 4 */
};

enum frame_flag {
	FRAME_GET = 1,
	FRAME_ACK = 2,
	FRAME_COOKIE = 4,
	FRAME_CUT = 8, /* the payload is left for later */
	FRAME_FLOOD = 16,
	FRAME_PORTAL_SHIFT = 5,
	FRAME_CONTROLLED = 128, /* CREDITED or OFFER by its length; DATA with FRAME_COOKIE */
};

enum flow_flag {
	FLOW_ACCEPT = 4,
	FLOW_RELEASE = 8,
	FLOW_REFUSE = 16,
	FLOW_WITHDRAW = 32,
};

struct step {
	uint8_t action; /* and the endpoint, in its top two bits */
	uint8_t a, b;
	uint8_t tail_size; /* the tail follows: pairs of an offset and the bits to flip there */
	uint16_t length;
};

/* The peer's end of a connection. */
struct endpoint {
	int fd;
	struct tcp_format format;
	bool in_handshake;
	bool hello_intact; /* no bit was flipped, so the engine's frames name our NID */
	uint32_t skip;     /* bytes of a payload yet to be read */
	uint32_t have;
	uint8_t head[UL_TCP_LARGE_HEAD_SIZE];
	unsigned replies;
};

static uint64_t victim_nid;
static struct ul_hdr latest_request;
static uint8_t tail[UINT8_MAX];

static void
send_bytes(const struct endpoint *endpoint, const void *bytes, size_t size)
{
	send(endpoint->fd, bytes, size, MSG_NOSIGNAL);
}

static void
send_flipped(const struct endpoint *endpoint, uint8_t *wire, size_t size, const struct step *step)
{
	for (unsigned i = 0; i + 1 < step->tail_size; i += 2)
		wire[tail[i] % size] ^= tail[i + 1];
	send_bytes(endpoint, wire, size);
}

static void
send_payload(const struct endpoint *endpoint, uint16_t length)
{
	static const uint8_t payload[UINT16_MAX] = {PAYLOAD_BYTE};

	send_bytes(endpoint, payload, length);
}

static void
close_endpoint(struct endpoint *endpoint)
{
	if (endpoint->fd >= 0)
		close(endpoint->fd);
	endpoint->fd = -1;
}

static void
swap_fields(uint8_t *wire, const char *widths)
{
	for (; *widths != '\0'; wire += *widths++ - '0')
		reverse_bytes(wire, (size_t)(*widths - '0'));
}

static void
send_handshake(struct endpoint *endpoint, int fd, uint64_t nid, uint32_t type,
	       const struct step *step)
{
	uint8_t wire[UL_TCP_REQUEST_SIZE + UL_TCP_LARGE_HELLO_SIZE];
	size_t size, skip = step->action % ACTIONS == ACCEPT ? UL_TCP_REQUEST_SIZE : 0;
	uint64_t incarnation = PEER_INCARNATION + (step->b & PEER_RESTARTED);
	bool process = skip == 0 && (step->b & PEER_PROCESS);
	bool large = skip == 0 && (step->b & PEER_LARGE);

	nid = ul_nid_with_process(nid, process);
	close_endpoint(endpoint);
	*endpoint = (struct endpoint){
		.fd = fd,
		.format = {.self = nid,
			   .peer = victim_nid,
			   .extended = step->b & PEER_ULNET,
			   .big_endian = step->b & PEER_BIG_ENDIAN,
			   .large = large,
			   .ends = ul_large_ends_of(nid, victim_nid)},
		.in_handshake = skip == 0,
		.hello_intact = step->tail_size < 2,
	};
	ul_tcp_request_encode(wire, victim_nid,
			      process ? UL_TCP_PREAMBLE_PROCESS : UL_TCP_PREAMBLE_GOOD);
	size = UL_TCP_REQUEST_SIZE +
	       ul_tcp_hello_encode(wire + UL_TCP_REQUEST_SIZE,
				   &(struct tcp_hello){
					   .from = nid,
					   .to = victim_nid,
					   .incarnation = step->b & PEER_ULNET
								  ? ul_tcp_mark(incarnation)
								  : incarnation,
					   .pid = ULNET_PID,
					   .type = type,
					   .large = large,
				   });
	if (endpoint->format.big_endian) {
		swap_fields(wire, large ? "44844" : "4484488");
		swap_fields(wire + size - 32, "448844");
	}
	send_flipped(endpoint, wire + skip, size - skip, step);
}

static uint64_t
peer_nid(bool higher)
{
	return higher ? victim_nid + 1 : victim_nid - 1;
}

static void
accept_dial(struct endpoint *endpoint, const struct step *step)
{
	uint8_t wire[UL_TCP_REQUEST_SIZE + UL_TCP_HELLO_SIZE] = {0};
	uint64_t nid;
	int fd = tcp_victim_accept(&nid);
	uint32_t type;

	if (fd < 0)
		return;
	recv(fd, wire, sizeof(wire), 0);
	type = ul_tcp_mirror(ul_get32(wire + UL_TCP_REQUEST_SIZE + 48));
	send_handshake(endpoint, fd, nid, step->a & 1 ? UL_TCP_REFUSAL : type, step);
}

static enum tcp_frame_type
frame_type(const struct ul_hdr *hdr, const struct step *step)
{
	if (!(step->a & FRAME_CONTROLLED))
		return UL_TCP_FRAME_MESSAGE;
	if (step->a & FRAME_COOKIE)
		return UL_TCP_FRAME_DATA;
	return hdr->length <= UL_TCP_ROOM ? UL_TCP_FRAME_CREDITED : UL_TCP_FRAME_OFFER;
}

static void
send_flow(const struct endpoint *endpoint, enum action action, const struct step *step)
{
	uint8_t wire[UL_TCP_PREFIX_SIZE];
	struct tcp_flow_msg msg = {
		.credits = step->length,
		.accepted = step->a & FLOW_ACCEPT ? step->b : 0,
		.released = step->a & FLOW_RELEASE ? step->b : 0,
		.refused = step->a & FLOW_REFUSE ? step->b : 0,
		.withdrawn = step->a & FLOW_WITHDRAW ? step->b : 0,
	};

	if (action == FLOW)
		ul_tcp_flow_encode(wire, step->a % 4, &msg);
	else
		ul_tcp_portals_encode(wire, &(struct tcp_portals_msg){.lazy = step->b,
								      .flags = step->a,
								      .window = step->b / 128,
								      .core = step->b % 3});
	if (endpoint->format.big_endian)
		swap_fields(wire, "4");
	send_flipped(endpoint, wire, sizeof(wire), step);
}

static void
send_frame(const struct endpoint *endpoint, const struct ul_hdr *hdr, const struct step *step)
{
	enum tcp_frame_type type = frame_type(hdr, step);
	uint8_t wire[UL_TCP_LARGE_HEAD_SIZE];

	for (unsigned n = step->a & FRAME_FLOOD ? 300 : 1; n != 0; n--) {
		uint32_t size = ul_tcp_head_encode(wire, &endpoint->format, hdr);

		ul_tcp_head_retype(wire, type, 0);
		ul_put64(wire + 8, step->a & FRAME_COOKIE ? 1 + n : 0);
		if (endpoint->format.big_endian)
			swap_fields(wire, "4488");
		send_flipped(endpoint, wire, size, step);
		if (!(step->a & FRAME_CUT) && type != UL_TCP_FRAME_OFFER)
			send_payload(endpoint, (uint16_t)hdr->length);
	}
}

static void
send_request(const struct endpoint *endpoint, const struct step *step)
{
	bool get = step->a & FRAME_GET;
	uint64_t handle = get || (step->a & FRAME_ACK) ? 1 : UL_NO_HANDLE;
	struct ul_hdr hdr = {
		.type = get ? UL_HDR_GET : UL_HDR_PUT,
		.stamp = handle,
		.handle = handle,
		.portal = (step->a >> FRAME_PORTAL_SHIFT) % 4,
		.offset = step->b,
		.wanted = get ? step->length : 0,
		.length = get ? 0 : step->length,
	};

	hdr.match_bits = hdr.portal == 0 ? UINT64_C(1) << 63 : 0;
	send_frame(endpoint, &hdr, step);
}

static bool
has_lnet_header(uint32_t type)
{
	return type == UL_TCP_FRAME_MESSAGE ||
	       (type >= UL_TCP_FRAME_CREDITED && type <= UL_TCP_FRAME_DATA);
}

/* How many bytes of the current HELLO or frame head are known to be needed. */
static uint32_t
head_size(const struct endpoint *endpoint)
{
	if (endpoint->in_handshake)
		return endpoint->have < UL_TCP_PREAMBLE_SIZE ? UL_TCP_PREAMBLE_SIZE
							     : ul_tcp_hello_size(endpoint->head);
	if (endpoint->have < UL_TCP_PREFIX_SIZE || !has_lnet_header(ul_get32(endpoint->head)))
		return UL_TCP_PREFIX_SIZE;
	return endpoint->format.large ? UL_TCP_LARGE_HEAD_SIZE : UL_TCP_HEAD_SIZE;
}

static void
check_head(struct endpoint *endpoint)
{
	uint32_t type = ul_get32(endpoint->head);
	uint64_t from, to;
	struct ul_hdr hdr;

	if (endpoint->in_handshake) {
		REQUIRE(ul_tcp_hello_preamble(endpoint->head) == UL_TCP_PREAMBLE_GOOD);
		endpoint->in_handshake = false;
		return;
	}
	REQUIRE(type <= UL_TCP_FRAME_MESSAGE || endpoint->format.extended ||
		!endpoint->hello_intact);
	if (type == UL_TCP_FRAME_FLOW || type == UL_TCP_FRAME_PORTALS)
		return;
	REQUIRE(ul_get64(endpoint->head + 8) == 0);
	REQUIRE(ul_get32(endpoint->head + 4) < (type <= UL_TCP_FRAME_MESSAGE ? 1 : UL_TCP_SLOTS));
	if (type == UL_TCP_FRAME_NOOP)
		return;
	REQUIRE(has_lnet_header(type) && ul_get64(endpoint->head + 16) == 0);
	ul_hdr_decode(endpoint->head + head_size(endpoint) - UL_HDR_SIZE, &hdr, &from, &to);
	if (endpoint->format.large) {
		to = ul_nid_decode(endpoint->head + UL_TCP_PREFIX_SIZE, 0);
		from = ul_nid_decode(endpoint->head + UL_TCP_PREFIX_SIZE + UL_NID_WIRE_SIZE, 0);
	}
	REQUIRE(ul_hdr_check(&hdr) == NULL && from == victim_nid);
	REQUIRE(to == endpoint->format.self || !endpoint->hello_intact);
	endpoint->skip = type == UL_TCP_FRAME_OFFER ? 0 : hdr.length;
	endpoint->replies += hdr.type == UL_HDR_REPLY;
	if (hdr.type == UL_HDR_PUT || hdr.type == UL_HDR_GET)
		latest_request = hdr;
}

static void
read_all(struct endpoint *endpoint)
{
	static uint8_t bytes[UINT16_MAX];
	ssize_t got = recv(endpoint->fd, bytes, sizeof(bytes), 0);

	for (size_t at = 0, some; got > 0 && at < (size_t)got; at += some) {
		if (endpoint->skip != 0) {
			some = UL_MIN(endpoint->skip, (size_t)got - at);
			endpoint->skip -= (uint32_t)some;
			continue;
		}
		some = UL_MIN(head_size(endpoint) - endpoint->have, (size_t)got - at);
		memcpy(endpoint->head + endpoint->have, bytes + at, some);
		endpoint->have += (uint32_t)some;
		if (endpoint->have == head_size(endpoint)) {
			check_head(endpoint);
			endpoint->have = 0;
		}
	}
}

static void
run_step(struct endpoint *endpoint, enum action action, const struct step *step)
{
	uint64_t nid = peer_nid(step->b & PEER_HIGHER);
	struct ul_hdr answer = ul_hdr_answer(&latest_request, step->length, -step->b);

	switch (action) {
	case CONNECT:
		send_handshake(endpoint, tcp_victim_connect(nid), nid, step->a % UL_TCP_TYPES,
			       step);
		break;
	case ACCEPT:
		accept_dial(endpoint, step);
		break;
	case REQUEST:
		send_request(endpoint, step);
		break;
	case ANSWER:
		send_frame(endpoint, &answer, step);
		break;
	case PAYLOAD:
		send_payload(endpoint, step->length);
		break;
	case BYTES:
		send_bytes(endpoint, tail, step->tail_size);
		break;
	case READ:
		read_all(endpoint);
		break;
	case CLOSE:
		if (step->a & 1)
			shutdown(endpoint->fd, SHUT_WR);
		else
			close_endpoint(endpoint);
		break;
	case PAUSE:
		tcp_victim_run(step->a * 5U);
		break;
	case EXPOSE_BUFFER:
		tcp_victim_expose(step->a & 0x80 ? VICTIM_LAZY_PORTAL : 1, step->a & 0x7f,
				  step->length, step->b);
		break;
	case OPERATE:
		tcp_victim_operate(step->a & 2 ? ULNET_EVENT_GET_DONE : ULNET_EVENT_PUT_DONE,
				   peer_nid(step->a & PEER_HIGHER), step->length, step->b);
		break;
	case FLOW:
	case PORTALS:
		send_flow(endpoint, action, step);
		break;
	default:
		tcp_victim_cancel(step->a);
	}
}

static void
require_service(struct endpoint *bystander)
{
	send_request(bystander, &(struct step){.a = FRAME_GET, .length = 272});
	tcp_victim_run(0);
	read_all(bystander);
	REQUIRE(bystander->replies == 1);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct endpoint endpoints[ENDPOINTS], bystander = {.fd = -1};
	uint8_t flags;

	fuzz_take(&data, &size, &flags, 1);
	victim_nid = tcp_victim_start(flags);
	latest_request = (struct ul_hdr){0};
	for (unsigned i = 0; i < ENDPOINTS; i++)
		endpoints[i] = bystander;
	send_handshake(&bystander, tcp_victim_connect(victim_nid + 2), victim_nid + 2,
		       UL_TCP_CONTROL, &(struct step){0});
	tcp_victim_run(0);
	for (unsigned steps = 0; size > 0 && steps < MAX_STEPS; steps++) {
		struct step step;
		unsigned index;

		fuzz_take(&data, &size, &step, sizeof(step));
		fuzz_take(&data, &size, tail, step.tail_size);
		index = step.action >> 6;
		step.action %= 64;
		run_step(&endpoints[index], step.action % ACTIONS, &step);
		/*
		 * With the other half of the action codes the engine waits, so that events can
		 * cross.
		 */
		if (step.action < 32)
			tcp_victim_run(0);
		read_all(&bystander);
	}
	require_service(&bystander);
	close_endpoint(&bystander);
	tcp_victim_finish();
	for (unsigned i = 0; i < ENDPOINTS; i++) {
		read_all(&endpoints[i]);
		close_endpoint(&endpoints[i]);
	}
	return 0;
}

static void
add(unsigned endpoint, enum action action, unsigned a, unsigned b, unsigned length)
{
	struct step step = {(uint8_t)(endpoint << 6 | action), (uint8_t)a, (uint8_t)b, 0,
			    (uint16_t)length};

	fuzz_seed_add(&step, sizeof(step));
}

static void
add_service(unsigned buffer, unsigned length)
{
	const unsigned plain = 1 << FRAME_PORTAL_SHIFT;
	const unsigned lazy = VICTIM_LAZY_PORTAL << FRAME_PORTAL_SHIFT;

	add(0, EXPOSE_BUFFER, ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
	    buffer, length);
	add(2, REQUEST, plain | FRAME_ACK | FRAME_COOKIE | FRAME_CUT, 0, length);
	add(2, PAYLOAD, 0, 0, length);
	add(0, REQUEST, plain | FRAME_GET, 0, length);
	for (unsigned i = 0; i < 3; i++)
		add(2, REQUEST, lazy | FRAME_ACK, 0, length);
	add(0, EXPOSE_BUFFER, 0x80 | ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, buffer, length);
	add(0, PAUSE, 60, 0, 0);
	add(0, CANCEL, 0, 0, 0);
}

static void
add_operations(unsigned peer, unsigned buffer, unsigned length)
{
	for (unsigned get = 0; get <= 2; get += 2) {
		add(0, OPERATE, get | (peer & PEER_HIGHER), buffer | TCP_BUFFER_ACK, length);
		for (unsigned i = 0; i < 3 * 3; i++)
			add(i % 3, READ, 0, 0, 0);
		add(0, ANSWER, 0, 0, length);
	}
}

/* A PUT to a lazy portal in each direction. */
static void
add_flow_control(unsigned peer, unsigned buffer, unsigned length)
{
	const unsigned lazy = VICTIM_LAZY_PORTAL << FRAME_PORTAL_SHIFT | FRAME_CONTROLLED;

	for (unsigned endpoint = 0; endpoint < 3; endpoint++)
		add(endpoint, PORTALS, 0, 1 << 1, 0);
	add(0, OPERATE, peer & PEER_HIGHER, buffer, length);
	for (unsigned endpoint = 0; endpoint < 3; endpoint++)
		add(endpoint, FLOW, 1, 0, 1);
	add(1, FLOW, 1 | (length > UL_TCP_ROOM ? FLOW_ACCEPT : 0), 1, 0);
	add(2, REQUEST, lazy | FRAME_ACK, 0, length);
	add(0, EXPOSE_BUFFER, 0x80 | ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, buffer, length);
	add(2, REQUEST, lazy | FRAME_COOKIE, 0, length);
	for (unsigned endpoint = 0; endpoint < 3; endpoint++)
		add(endpoint, PORTALS, 0, 0, 0);
}

void
fuzz_make_seeds(void)
{
	static const unsigned lengths[] = {8, 1040, 5200, 26000};

	for (unsigned i = 0; i < 32; i++) {
		unsigned peer = (i * 7 + i / 16) % 16 & ~(unsigned)PEER_RESTARTED, buffer = i / 4;

		peer |= i % 5 == 1 ? PEER_LARGE : 0;
		fuzz_seed_begin();
		fuzz_seed_add(&(uint8_t){(uint8_t)(i * 5 / 4 % 8)}, 1);
		if (i % 3 == 0)
			add(0, OPERATE, peer & PEER_HIGHER, 0, 0);
		for (unsigned endpoint = 0; endpoint < 3; endpoint++)
			add(endpoint, i % 3 == 0 ? ACCEPT : CONNECT, i % 3 == 0 ? 0 : endpoint + 1,
			    peer, 0);
		if (peer & PEER_ULNET)
			add_flow_control(peer, buffer, lengths[i % 4]);
		if (i % 2 == i / 16)
			add_service(buffer, lengths[i % 4]);
		else
			add_operations(peer, buffer, lengths[i % 4]);
		add(i % 4, i % 4 == 3 ? CONNECT : CLOSE, 1, peer | PEER_RESTARTED, 0);
	}
}
