/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The selftest node on two cores of a stand-in for the public API. The input supplies every
 * request, reply, target list and status. The node must never send what halts a kernel, and must
 * give everything back when it stops.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/selftest.h>
#include <ulnet/ulnet.h>

#include "util/bytes.h"

#define CORES 2
#define SLOTS 24
#define MSG_SIZE 160U
#define MAGIC 0xeeb0f00dU

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

struct ulnet_engine {
	unsigned buffers;
};

struct ulnet_core {
	uint32_t index;
	struct ulnet_selftest_core *tests;
};

/* An operation or an exposed buffer. */
struct slot {
	struct ulnet_event final; /* its handle is 0 if the slot is free */
	ulnet_event_fn *fn;
	void *arg;
	struct ulnet_buf buf;
	uint32_t exposed; /* its flags */
	bool spent;
};

static struct ulnet_engine the_engine;
static struct ulnet_core cores[CORES];
static struct slot slots[SLOTS];
static ulnet_handle_t last_handle;
static const uint8_t *input, *input_end;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t
next_byte(void)
{
	return input < input_end ? *input++ : 0;
}

int
ulnet_core_count(const struct ulnet_engine *engine)
{
	(void)engine;
	return CORES;
}

int
ulnet_core_get_info(const struct ulnet_core *core, struct ulnet_core_info *info)
{
	info->index = core->index;
	info->engine = &the_engine;
	return 0;
}

int
ulnet_counter_read(struct ulnet_engine *engine, const struct ulnet_net *net, int core,
		   const char *name, uint64_t *value)
{
	(void)engine, (void)net, (void)core, (void)name;
	*value = last_handle;
	return 0;
}

int
ulnet_mem_alloc(struct ulnet_engine *engine, size_t size, int numa_node, void **addr)
{
	static uint8_t memory[ULNET_MAX_PAYLOAD];

	(void)engine, (void)numa_node;
	REQUIRE(size == sizeof(memory));
	*addr = memory;
	return 0;
}

int
ulnet_mem_free(struct ulnet_engine *engine, void *addr)
{
	(void)engine, (void)addr;
	return 0;
}

int
ulnet_buf_get(struct ulnet_core *core, size_t size, void **buf)
{
	(void)core;
	REQUIRE(size != 0 && size <= ULNET_MAX_PAYLOAD);
	if (the_engine.buffers == 4)
		return -EAGAIN;
	the_engine.buffers++;
	*buf = malloc(size);
	return 0;
}

int
ulnet_buf_put(struct ulnet_core *core, void *buf)
{
	(void)core;
	for (unsigned i = 0; i < SLOTS; i++)
		REQUIRE(slots[i].final.handle == 0 || slots[i].buf.addr != buf);
	the_engine.buffers--;
	free(buf);
	return 0;
}

static int
occupy(struct slot slot, ulnet_handle_t *handle)
{
	REQUIRE(slot.buf.length <= ULNET_MAX_PAYLOAD);
	for (unsigned i = 0; i < SLOTS; i++) {
		if (slots[i].final.handle == 0) {
			slots[i] = slot;
			*handle = slots[i].final.handle = ++last_handle;
			return 0;
		}
	}
	return -EAGAIN;
}

static int
start(struct ulnet_core *core, const struct ulnet_op *op, uint32_t type, ulnet_handle_t *handle)
{
	if (op->peer.number == core->index + 1)
		return -EHOSTUNREACH;
	return occupy(
		(struct slot){{.type = type, .core = core}, op->fn, op->arg, op->buf, 0, false},
		handle);
}

int
ulnet_put(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	const uint8_t *msg = op->buf.addr;

	if (op->portal == 50 && op->match_bits != 12) {
		uint32_t features = ul_get32(msg + 20), length = ul_get32(msg + 44);

		REQUIRE(op->match_bits == 11 && features <= 1);
		REQUIRE(ul_get32(msg + 40) - 1 < 2 && ul_get32(msg + 48) - 1 < 4);
		REQUIRE(length - 1 < ULNET_MAX_PAYLOAD && length % (features ? 8 : 4096) == 0);
	}
	return start(core, op, ULNET_EVENT_PUT_DONE, handle);
}

int
ulnet_get(struct ulnet_core *core, const struct ulnet_op *op, ulnet_handle_t *handle)
{
	return start(core, op, ULNET_EVENT_GET_DONE, handle);
}

int
ulnet_expose(struct ulnet_core *core, const struct ulnet_exposure *exposure, ulnet_handle_t *handle)
{
	struct ulnet_event final = {
		.type = ULNET_EVENT_UNLINK, .core = core, .portal = exposure->portal};

	return occupy((struct slot){final, exposure->fn, exposure->arg, exposure->buf,
				    exposure->flags, false},
		      handle);
}

void
ulnet_core_wake(struct ulnet_core *core)
{
	(void)core; /* it never sleeps */
}

int
ulnet_cancel(struct ulnet_core *core, ulnet_handle_t handle)
{
	for (unsigned i = 0; i < SLOTS; i++) {
		if (handle != 0 && slots[i].final.handle == handle) {
			REQUIRE(slots[i].final.core == core);
			slots[i].final.status = -ECANCELED;
			return 0;
		}
	}
	return -ENOENT;
}

static void
finish(struct slot *slot)
{
	struct ulnet_event event = slot->final;

	slot->final.handle = 0;
	slot->fn(&event, slot->arg);
}

/* Usually the whole buffer, as one word of the input repeated. Returns the length. */
static uint32_t
move_data(const struct slot *slot, uint8_t how)
{
	uint32_t length = how & 1 ? slot->buf.length / 2 : slot->buf.length;
	uint8_t *data = slot->buf.addr;

	if (slot->final.type != ULNET_EVENT_GET_DONE && !(slot->exposed & ULNET_EXPOSE_PUT))
		return length;
	for (uint32_t at = 0; at < length && at < 8; at++)
		data[at] = next_byte();
	for (uint32_t at = 8; at < length; at *= 2)
		memcpy(data + at, data, length - at < at ? length - at : at);
	return length;
}

/* A plausible message for the service, with bytes of the input laid over it. */
static void
lend_message(const struct slot *slot, struct ulnet_event event, uint8_t how)
{
	static const uint8_t types[13] = {10, 0, 2, 4, 8, 6, [11] = 12, 14};
	uint8_t *msg;

	event.match_bits = next_byte() % sizeof(types);
	event.length = how & 1 ? next_byte() : MSG_SIZE;
	msg = calloc(1, MSG_SIZE);
	ul_put32(msg, MAGIC);
	msg[4] = msg[20] = 1;
	msg[8] = (uint8_t)(types[event.match_bits] + (event.portal == 52));
	if (event.match_bits == 12)
		ul_put32(msg + (event.portal == 52 ? 28 : 32), 0xbabeface);
	if (event.match_bits == 4)
		memcpy(msg + 64,
		       (uint8_t[]){11, [4] = 2, [8] = 2, [12] = 1, 1, 1, [18] = 1, 0, 3, 0, 8}, 23);
	if (event.match_bits == 11 && event.portal == 50)
		memcpy(msg + 40, (uint8_t[]){2, [4] = 8, [8] = 3}, 9);
	if (event.match_bits == 3)
		msg[56] = 1;
	for (unsigned edits = next_byte() % 16; edits > 0; edits--) {
		unsigned at = next_byte() % MSG_SIZE;

		msg[at] = next_byte();
	}
	for (unsigned at = 0; how & 2 && at < MSG_SIZE; at += 4)
		ul_put32(msg + at, __builtin_bswap32(ul_get32(msg + at)));
	event.data = event.status == 0 ? msg : NULL;
	slot->fn(&event, slot->arg);
	free(msg);
}

static void
act_on(struct slot *slot, uint8_t how)
{
	struct ulnet_event event = slot->final;

	event.status = how & 4 ? -ECONNRESET : 0;
	if (slot->final.status != 0 || slot->spent) {
		finish(slot);
	} else if (slot->exposed == 0) {
		slot->final.status = event.status;
		slot->final.length = move_data(slot, how);
		finish(slot);
	} else if (how & 8) {
		slot->final.status = -ETIMEDOUT;
	} else {
		event.type = slot->exposed & ULNET_EXPOSE_PUT ? ULNET_EVENT_PUT : ULNET_EVENT_GET;
		slot->spent = slot->exposed & ULNET_EXPOSE_AUTO_UNLINK;
		if (slot->exposed & ULNET_EXPOSE_LEND) {
			lend_message(slot, event, how);
		} else {
			event.length = move_data(slot, how);
			slot->fn(&event, slot->arg);
		}
	}
}

/* Only cancelled operations end here, so one that the node forgets to cancel blocks the detach. */
static void
detach(struct ulnet_core *core)
{
	for (unsigned tries = 0; ulnet_selftest_detach(core->tests) != 0; tries++) {
		REQUIRE(tries < 5000);
		for (unsigned i = 0; i < SLOTS; i++)
			if (slots[i].final.handle != 0 && slots[i].final.status != 0)
				finish(&slots[i]);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ulnet_selftest *node;
	uint64_t now = 0;

	input = data;
	input_end = data + size;
	REQUIRE(ulnet_selftest_create(&the_engine, NULL, &node) == 0);
	for (uint32_t i = 0; i < CORES; i++) {
		cores[i].index = i;
		REQUIRE(ulnet_selftest_attach(node, &cores[i], &cores[i].tests) == 0);
	}
	while (input < input_end) {
		unsigned choice = next_byte() % (SLOTS + 1);

		if (choice == SLOTS)
			now += next_byte() * UINT64_C(1000000000);
		else if (slots[choice].final.handle != 0)
			act_on(&slots[choice], next_byte());
		for (unsigned i = 0; i < CORES; i++)
			ulnet_selftest_poll(cores[i].tests, now);
	}
	for (unsigned i = 0; i < CORES; i++)
		detach(&cores[i]);
	for (unsigned i = 0; i < SLOTS; i++)
		REQUIRE(slots[i].final.handle == 0);
	REQUIRE(ulnet_selftest_destroy(node) == 0 && the_engine.buffers == 0);
	return 0;
}
