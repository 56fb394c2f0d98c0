/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fuzzes the private data of connect, accept and reject against a running engine. The input is a
 * byte of enum victim_flag, and then steps: an action, a length and that many bytes. Private data
 * that the engine accepts must also pass the independent checks in this file. The connection is
 * then used for traffic.
 */
#include "link/nid.h"
#include "victim.h"

#define MAX_STEPS 16

enum action {
	DIAL,
	ACCEPT,
	REJECT,
	PAUSE,
	ACTIONS,
};

static uint16_t
get16(const uint8_t *wire, size_t at)
{
	return ul_get16_as(wire + at, ul_get32(wire) != O2IB_MAGIC);
}

static uint32_t
get32(const uint8_t *wire, size_t at)
{
	return ul_get32_as(wire + at, ul_get32(wire) != O2IB_MAGIC);
}

static uint64_t
get64(const uint8_t *wire, size_t at)
{
	return ul_get64_as(wire + at, ul_get32(wire) != O2IB_MAGIC);
}

static void
require_valid(const uint8_t *wire, enum o2ib_type type)
{
	bool own = type == O2IB_CONNREQ && get16(wire, 4) == O2IB_OWN_VERSION;
	uint64_t from = own ? ul_nid_host(get64(wire, 16)) : get64(wire, 16);

	REQUIRE(get32(wire, 0) == O2IB_MAGIC && (own || get16(wire, 4) == 0x12) && wire[6] == type);
	REQUIRE(get32(wire, 8) >= 56 && get32(wire, 8) <= UL_ACCEPT_DATA);
	REQUIRE(from == victim.raw->node->hca->nid && get64(wire, 24) != 0);
	REQUIRE(get64(wire, 32) == victim.node->hca->nid);
	REQUIRE(get64(wire, 40) == victim.incarnation ||
		(type == O2IB_CONNREQ && get64(wire, 40) == 0));
	REQUIRE(get16(wire, 48) != 0 && get16(wire, 50) != 0 &&
		get32(wire, 52) <= O2IB_KERNEL_MSG_SIZE);
}

static void
require_within(const uint8_t *ack, const uint8_t *request)
{
	REQUIRE(get16(ack, 48) != 0 && get16(ack, 48) <= get16(request, 48));
	REQUIRE(get16(ack, 50) != 0 && get16(ack, 50) <= get16(request, 50));
}

/* Make the engine work with the limits it has agreed to. */
static void
exercise(void)
{
	struct sim_raw_msg msg;

	victim_operate(ULNET_EVENT_PUT_DONE, 5000, BUFFER_SHORT_DEADLINE);
	victim_operate(ULNET_EVENT_GET_DONE, 5000, BUFFER_SCATTERED | BUFFER_ACK_OR_FILLS);
	sim_run_idle(victim.world);
	while (sim_raw_recv(victim.raw, &msg, 0))
		REQUIRE(msg.length >= O2IB_COMPACT_HEAD_SIZE);
}

static void
dial(const uint8_t *wire, size_t length)
{
	struct ul_cm_event event;

	if (sim_raw_connect(victim.raw, victim.node, wire, length, &event) != NULL) {
		require_valid(wire, O2IB_CONNREQ);
		require_within(event.data, wire);
		/* A kernel's CONNACK must not have ulnet's extension. */
		REQUIRE(wire[7] & O2IB_FEATURE_ULNET || get32(event.data, 8) == 56);
		sim_run_idle(victim.world);
		exercise();
	} else {
		REQUIRE(event.type == UL_CM_REJECTED && ul_get32(event.data) == O2IB_MAGIC);
		REQUIRE((event.data[6] > O2IB_REJECT_RACE &&
			 event.data[6] <= O2IB_REJECT_STARTING) ||
			event.data[6] == O2IB_REJECT_CORE);
	}
}

static bool
next_request(struct ul_cm_event *event, uint64_t ms)
{
	while (sim_raw_event(victim.raw, event, ms))
		if (event->type == UL_CM_REQUEST)
			return true;
	return false;
}

/* Wait for the engine to retry its dial. Failing that, cut its connections and make it dial. */
static bool
await_dial(struct ul_cm_event *event)
{
	if (next_request(event, 110))
		return true;
	sim_cut(victim.node->hca, victim.raw->node->hca);
	sim_run_idle(victim.world);
	victim_operate(ULNET_EVENT_PING_DONE, 0, 0);
	return next_request(event, 1);
}

static void
answer(enum action action, const uint8_t *wire, size_t length)
{
	struct ul_cm_event event;
	uint64_t conns;

	if (!await_dial(&event))
		return;
	REQUIRE(get16(event.data, 48) != 0 && get16(event.data, 50) != 0);
	if (action == REJECT) {
		sim_raw_reject(event.qp, wire, length);
		return;
	}
	conns = sim_counter(victim.node, "conns");
	sim_raw_accept(victim.raw, event.qp, wire, length);
	sim_run_idle(victim.world);
	if (sim_counter(victim.node, "conns") > conns) {
		require_valid(wire, O2IB_CONNACK);
		require_within(wire, event.data);
		exercise();
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const size_t limits[] = {UL_CONNECT_DATA, UL_ACCEPT_DATA, UL_REJECT_DATA, 0};
	uint8_t flags;

	fuzz_take(&data, &size, &flags, 1);
	victim_start(flags);
	for (unsigned steps = 0; size > 0 && steps < MAX_STEPS; steps++) {
		uint8_t head[2], wire[UL_ACCEPT_DATA] = {0};
		enum action action;
		size_t length;

		fuzz_take(&data, &size, head, sizeof(head));
		action = head[0] % ACTIONS;
		length = UL_MIN(head[1], limits[action]);
		fuzz_take(&data, &size, wire, length);
		if (action == DIAL)
			dial(wire, length);
		else if (action == PAUSE)
			sim_run_for(victim.world, head[1] * UINT64_C(8));
		else
			answer(action, wire, length);
	}
	victim_finish(flags & 0x80);
	return 0;
}

static void
add_step(enum action action, const uint8_t *wire, uint32_t length)
{
	fuzz_seed_add((uint8_t[]){(uint8_t)action, (uint8_t)length}, 2);
	fuzz_seed_add(wire, length);
}

static void
add_connparams(enum action action, uint16_t features, uint8_t flags, bool big_endian)
{
	struct o2ib_connparams connparams =
		victim_connparams(action == DIAL ? O2IB_CONNREQ : O2IB_CONNACK, 4, features);
	uint8_t wire[UL_ACCEPT_DATA];
	uint32_t length = o2ib_connparams_encode(wire, &connparams, false);

	if (flags & VICTIM_CKSUM)
		ul_put32(wire + 12, o2ib_checksum(wire, length, false));
	if (big_endian)
		swap_header(wire, O2IB_CONNPARAMS_SIZE);
	add_step(action, wire, length);
}

/* Every run has the same NIDs and incarnation, so the seeds can contain them. */
void
fuzz_make_seeds(void)
{
	static const uint16_t features[] = {0, 0x40, 0x41, 0x43};
	uint8_t wire[O2IB_CONNPARAMS_SIZE];

	victim_start(0);
	for (unsigned i = 0; i < 32; i++) {
		uint8_t flags = i & 8 ? VICTIM_CKSUM : 0;

		fuzz_seed_begin();
		fuzz_seed_add(&flags, 1);
		add_connparams(i & 4 ? DIAL : ACCEPT, features[i % 4], flags, i & 16);
	}
	for (uint16_t wanted_core = 0; wanted_core < 3; wanted_core++) {
		struct o2ib_connparams own = victim_connparams(O2IB_CONNREQ, 4, O2IB_FEATURE_ULNET);

		own.own = true;
		own.wanted_core = wanted_core;
		own.head.src_nid = ul_nid_with_process(own.head.src_nid, wanted_core);
		fuzz_seed_begin();
		fuzz_seed_add(&(uint8_t){0}, 1);
		add_step(DIAL, wire, o2ib_connparams_encode(wire, &own, false));
	}
	for (unsigned reason = 1; reason <= O2IB_REJECT_STARTING; reason++) {
		o2ib_reject_encode(wire, &(struct o2ib_reject){.version = O2IB_VERSION,
							       .reason = (uint8_t)reason,
							       .incarnation = PEER_INCARNATION,
							       .depth = 4,
							       .max_frags = 16});
		fuzz_seed_begin();
		fuzz_seed_add(&(uint8_t){0x80}, 1);
		add_step(REJECT, wire, O2IB_REJECT_SIZE);
		add_connparams(reason == O2IB_REJECT_RACE ? DIAL : ACCEPT, 0, 0, false);
	}
	victim_finish(false);
}
