/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes the messages of an open connection, in each wire form. The fuzzed peer remembers the
 * cookies, handles and sinks that the engine sends, so that a step can quote them. It dials again
 * when the engine closes the connection.
 */
#include "stream.h"

#define MAX_STEPS 128
#define MAX_DIALS 6
#define REMEMBERED 8

struct value_pair {
	uint64_t first, second;
};

struct history {
	struct value_pair seen[REMEMBERED];
	unsigned count;
};

static struct peer {
	struct preamble preamble;
	struct ul_qp *qp;
	struct o2ib_format format;
	bool numbered, big_endian;
	unsigned dials;
	uint32_t tx_seq, rx_seq, rkey;
	struct history cookies, handles, sinks;
} peer;

static uint8_t peer_memory[2 * 65536];

static void
remember(struct history *history, uint64_t first, uint64_t second)
{
	history->seen[++history->count % REMEMBERED] = (struct value_pair){first, second};
}

static struct value_pair
recall(const struct history *history, unsigned pick)
{
	return history->seen[(history->count - pick) % REMEMBERED];
}

static void
dial(void)
{
	static const uint16_t features[FORMS] = {
		[FORM_NUMBERED] = O2IB_FEATURE_ULNET,
		[FORM_COMPACT] = O2IB_FEATURE_ULNET | O2IB_FEATURE_COMPACT,
	};
	enum form form = peer.preamble.form % FORMS;
	struct o2ib_connparams connparams = victim_connparams(
		O2IB_CONNREQ, (uint16_t)(peer.preamble.depth % 16 + 1), features[form]);
	uint8_t wire[UL_ACCEPT_DATA];
	struct ul_cm_event event;

	peer.qp = sim_raw_connect(victim.raw, victim.node, wire,
				  o2ib_connparams_encode(wire, &connparams, false), &event);
	/* The engine must accept the peer again, however the last connection ended. */
	REQUIRE(peer.qp != NULL);
	REQUIRE(o2ib_connparams_decode(event.data, event.length, O2IB_CONNACK, true, &connparams) ==
		NULL);
	peer.format = (struct o2ib_format){
		.compact = connparams.features & O2IB_FEATURE_COMPACT,
		.checksum = victim.flags & VICTIM_CKSUM,
		.self = connparams.head.dst_nid,
		.self_incarnation = PEER_INCARNATION,
		.peer = connparams.head.src_nid,
		.peer_incarnation = victim.incarnation,
	};
	peer.numbered = connparams.features != 0;
	peer.big_endian = form == FORM_BIG_ENDIAN;
	peer.tx_seq = peer.rx_seq = 0;
	peer.dials++;
	sim_run_idle(victim.world);
}

static void
hang_up(void)
{
	sim_raw_close(victim.raw, peer.qp);
	peer.qp = NULL;
	sim_run_for(victim.world, 40);
	if (peer.dials < MAX_DIALS)
		dial();
}

/* Every message from the engine must be well formed. Remember what a step may quote from it. */
static void
check_received(const struct sim_raw_msg *raw)
{
	struct o2ib_msg msg;
	struct ul_hdr hdr;

	REQUIRE(raw->imm == (peer.numbered ? ++peer.rx_seq : 0));
	REQUIRE(o2ib_decode(&peer.format, raw->data, raw->length, &msg, &hdr) == NULL);
	if (msg.type == O2IB_PUT_REQ || msg.type == O2IB_GET_REQ)
		remember(&peer.cookies, msg.cookie, 0);
	if (msg.type == O2IB_PUT_ACK)
		remember(&peer.cookies, msg.sink_cookie, 0);
	if (msg.type == O2IB_PUT_ACK || msg.type == O2IB_GET_REQ)
		remember(&peer.sinks, ul_get64(msg.data + 4), msg.rkey);
	if ((msg.type == O2IB_IMMEDIATE || msg.type == O2IB_PUT_REQ || msg.type == O2IB_GET_REQ) &&
	    ul_hdr_wants_answer(&hdr))
		remember(&peer.handles, hdr.stamp, hdr.handle);
}

/* Tell the simulated fabric of each rkey that the engine sends to the peer. */
static void
watch_keys(struct sim_tap *tap, void *arg)
{
	struct o2ib_msg msg;
	struct ul_hdr hdr;

	(void)arg;
	if (tap->type == SIM_TAP_POST && tap->from == victim.node->hca && tap->data != NULL &&
	    o2ib_decode(&peer.format, tap->data, tap->length, &msg, &hdr) == NULL &&
	    (msg.type == O2IB_PUT_ACK || msg.type == O2IB_GET_REQ))
		REQUIRE(sim_key_told(tap->qp, msg.rkey));
}

static void
run_world(void)
{
	struct sim_raw_msg raw;

	sim_run_idle(victim.world);
	while (sim_raw_recv(victim.raw, &raw, 0))
		check_received(&raw);
	if (sim_qp_info(peer.qp).broken)
		hang_up();
}

static uint8_t *
put_number(uint8_t *at, uint64_t value, size_t width)
{
	memcpy(at, &(uint64_t){htole64(value)}, width);
	if (peer.big_endian)
		reverse_bytes(at, width);
	return at + width;
}

/* A sink of the step's length, in its number of fragments. */
static uint8_t *
put_sink(uint8_t *at, const struct step *step)
{
	uint32_t count = step->frags + 1U, left = (uint16_t)step->length;

	at = put_number(put_number(at, peer.rkey, 4), count, 4);
	for (; count > 0; count--) {
		uint32_t part = left / count;

		at = put_number(put_number(at, part, 4), (uintptr_t)peer_memory + left, 8);
		left -= part;
	}
	return at;
}

static struct ul_hdr
header_for(const struct step *step)
{
	struct value_pair handle = recall(&peer.handles, step->pick);
	struct ul_hdr hdr = {
		.type = step->lnet_type % 4,
		.stamp = handle.first,
		.handle = handle.second,
		.portal = step->portal % 4,
		.match_bits = step->portal % 4 == 0 ? UINT64_C(1) << 63 : 0,
		.offset = step->offset,
		.pid = ULNET_PID,
	};

	if (hdr.type == UL_HDR_PUT && !(step->flags & BUFFER_ACK_OR_FILLS))
		hdr.stamp = hdr.handle = UL_NO_HANDLE;
	if (hdr.type == UL_HDR_PUT || hdr.type == UL_HDR_REPLY)
		hdr.length = (uint16_t)step->length;
	else
		hdr.wanted = (uint16_t)step->length;
	return hdr;
}

static uint8_t *
put_body(uint8_t *at, uint8_t type, const struct step *step, const struct ul_hdr *hdr)
{
	static const uint8_t ping[16] = {0x67, 0x6e, 0x69, 0x70, 6, 0, 0, 0, 0x39, 0x30, 0, 0, 2};
	uint64_t cookie = recall(&peer.cookies, step->pick).first;

	switch (type) {
	case O2IB_NOOP:
		if (step->frags == 0)
			return at;
		return o2ib_put_ctrl(at, &(struct o2ib_ctrl_msg){
						 .flags = step->lnet_type,
						 .timeout_ms = step->offset,
						 .paused = step->portal,
						 .withdrawn = (uint32_t)step->length,
						 .msg_size = (uint32_t)step->length,
						 .core = (uint16_t)(step->frags - 1),
						 .dial_back = {{step->pick}},
					 });
	case O2IB_IMMEDIATE:
		memcpy(at, ping, sizeof(ping));
		return at + UL_MIN(hdr->length, ULNET_MAX_LENT);
	case O2IB_PUT_REQ:
		return o2ib_put_cookie(at, step->pick);
	case O2IB_GET_REQ:
		return put_sink(o2ib_put_cookie(at, step->pick), step);
	case O2IB_PUT_ACK:
		return put_sink(o2ib_put_cookie(o2ib_put_cookie(at, cookie), step->pick), step);
	default:
		return put_number(o2ib_put_cookie(at, cookie), (uint64_t)step->length, 4);
	}
}

static uint32_t
compose(uint8_t *wire, const struct step *step)
{
	uint8_t type = (uint8_t)(O2IB_NOOP + step->type % 8);
	bool with_lnet = type == O2IB_IMMEDIATE || type == O2IB_PUT_REQ || type == O2IB_GET_REQ;
	struct ul_hdr hdr = header_for(step);
	uint8_t *at = o2ib_begin(&peer.format, wire, type, step->credits, with_lnet ? &hdr : NULL);
	uint32_t length = o2ib_end(&peer.format, wire, put_body(at, type, step, &hdr));

	if (peer.big_endian) {
		ul_put32(wire + 12, 0);
		swap_header(wire, O2IB_HEAD_SIZE);
	}
	return length;
}

static void
send_message(const struct step *step, const uint8_t *wire, uint32_t length)
{
	/* 1 repeats a sequence number, and 2 leaves a gap. */
	if (step->seq_error != 1)
		peer.tx_seq += step->seq_error == 2 ? 2 : 1;
	sim_raw_send(victim.raw, peer.qp, wire, length, peer.numbered ? peer.tx_seq : 0);
}

static void
send_composed(const struct step *step)
{
	uint8_t wire[UL_MSG_SIZE] = {0};
	uint32_t length = compose(wire, step);

	if (step->patch_size <= sizeof(step->patch))
		memcpy(wire + step->patch_at, step->patch, step->patch_size);
	if (step->resize == 1)
		length = UL_MIN(length, step->patch_at);
	else if (step->resize == 2)
		length = UL_MIN(length + step->patch_at, UL_MSG_SIZE);
	send_message(step, wire, length);
}

static void
take_step(const struct step *step, const uint8_t **data, size_t *size)
{
	struct value_pair sink = recall(&peer.sinks, step->pick);
	uint32_t length = (uint16_t)step->length;
	uint8_t wire[UL_MSG_SIZE];

	switch (step->action % ACTIONS) {
	case SEND:
		send_composed(step);
		break;
	case LITERAL:
		length = (uint32_t)UL_MIN(UL_MIN(length, *size), UL_MSG_SIZE);
		fuzz_take(data, size, wire, length);
		send_message(step, wire, length);
		break;
	case WRITE:
		/* With global keys the peer may write anywhere, so there is nothing to check. */
		if (length != 0 && !(victim.flags & VICTIM_GLOBAL_KEYS))
			sim_raw_write(victim.raw, peer.qp, peer_memory, length,
				      sink.first + (uint64_t)(int16_t)step->offset,
				      (uint32_t)sink.second);
		break;
	case PUT:
		victim_operate(ULNET_EVENT_PUT_DONE, length, step->flags);
		break;
	case GET:
		victim_operate(ULNET_EVENT_GET_DONE, length, step->flags);
		break;
	case PING:
		victim_operate(ULNET_EVENT_PING_DONE, 0, step->flags);
		break;
	case EXPOSE:
		victim_expose(step->portal % 4, step->type, length, step->flags);
		break;
	case CANCEL:
		victim_cancel(step->pick);
		break;
	case PAUSE:
		sim_run_for(victim.world, length % 1200);
		break;
	default:
		hang_up();
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	peer = (struct peer){0};
	fuzz_take(&data, &size, &peer.preamble, sizeof(peer.preamble));
	victim_start(peer.preamble.victim_flags);
	victim.world->tap = watch_keys;
	victim.raw->attr.recv_depth = 64;
	peer.rkey = sim_raw_expose(victim.raw, peer_memory, sizeof(peer_memory));
	dial();
	for (unsigned steps = 0; size > 0 && steps < MAX_STEPS && peer.qp != NULL; steps++) {
		struct step step;

		fuzz_take(&data, &size, &step, sizeof(step));
		take_step(&step, &data, &size);
		if (peer.qp != NULL && !(step.flags & STEP_NO_RUN))
			run_world();
	}
	victim_finish(peer.preamble.await_deadlines & 1);
	return 0;
}
