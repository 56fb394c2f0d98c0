/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated test nodes, and a console that is worked by hand. */
#include "console.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/bytes.h"

#define REPLY_PORTAL 52

struct lst lst;

static void
on_message(const struct ulnet_event *event, void *arg)
{
	if (event->type != ULNET_EVENT_PUT)
		return;
	CHECK_EQ(event->length, MSG_SIZE);
	CHECK_EQ(event->header_data, 0);
	memcpy(arg, event->data, MSG_SIZE);
	++*(arg == &lst.reply ? &lst.replies : &lst.requests);
}

static void
on_bulk(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	lst.transfers += event->type != ULNET_EVENT_UNLINK;
}

static void
on_sent(const struct ulnet_event *event, void *arg)
{
	CHECK_EQ(event->status, 0);
	*(bool *)arg = true;
}

static void
listen_for(struct msg *msg, uint32_t portal, uint64_t bits, uint64_t ignore)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = portal,
		.match_bits = bits,
		.ignore_bits = ignore,
		.fn = on_message,
		.arg = msg,
	};

	CHECK_EQ(ulnet_expose(lst.console->cores[0], &exposure, NULL), 0);
}

void
lst_begin(void)
{
	static const uint8_t reply_ids[] = {2,    3,    4,    7,    0xe,  0x14, 0x15,
					    0x16, 0x18, 0x1c, 0x1d, 0x20, 0x26};

	memset(&lst, 0, sizeof(lst));
	lst.world = sim_world_create(1);
	lst.console = sim_node_add(lst.world, NULL);
	listen_for(&lst.request, 50, 0, UINT64_MAX);
	for (size_t i = 0; i < sizeof(reply_ids); i++)
		listen_for(&lst.reply, REPLY_PORTAL, UINT64_C(0x8b1c) << 48 | reply_ids[i], 0);
}

/* The world then fails if a buffer was not given back. */
void
lst_end(void)
{
	for (struct node *node = lst.nodes; node < lst.nodes + lst.node_count; node++) {
		for (unsigned i = 0; i < SIM_MAX_CORES; i++)
			if (node->cores[i] != NULL)
				node_detach(node, i);
		CHECK_EQ(ulnet_selftest_destroy(node->selftest), 0);
	}
	sim_world_destroy(lst.world);
}

struct node *
node_add(const struct sim_node_config *config, const struct ulnet_selftest_opts *opts)
{
	struct node *node = &lst.nodes[lst.node_count++];

	node->sim = sim_node_add(lst.world, config);
	CHECK_EQ(ulnet_selftest_create(node->sim->engine, opts, &node->selftest), 0);
	for (int i = 0; i < ulnet_core_count(node->sim->engine); i++)
		CHECK_EQ(
			ulnet_selftest_attach(node->selftest, node->sim->cores[i], &node->cores[i]),
			0);
	return node;
}

void
node_detach(struct node *node, unsigned core)
{
	struct ulnet_selftest_core *leaving = node->cores[core];
	uint64_t began = lst.world->now;

	node->cores[core] = NULL;
	RIG_AWAIT(ulnet_selftest_detach(leaving) == 0);
	CHECK(lst.world->now - began < 2000 * UL_MS);
}

void
lst_step(uint64_t limit)
{
	int work = 0;

	for (const struct node *node = lst.nodes; node < lst.nodes + lst.node_count; node++)
		for (unsigned i = 0; i < SIM_MAX_CORES; i++)
			if (node->cores[i] != NULL)
				work += ulnet_selftest_poll(node->cores[i], lst.world->now);
	sim_step(lst.world, UL_MIN(limit, lst.world->now + (work > 0 ? 1000 : 10 * UL_MS)));
}

void
lst_run_for(uint64_t ms)
{
	uint64_t limit = lst.world->now + ms * UL_MS;

	while (lst.world->now < limit)
		lst_step(limit);
}

struct msg
recorded(const char *hex)
{
	struct msg msg = {0};

	for (size_t i = 0; hex[2 * i] != '\0'; i++)
		msg.bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
	return msg;
}

uint64_t
get(struct msg msg, unsigned offset, unsigned size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | msg.bytes[offset + size];
	return value;
}

struct msg
with(struct msg msg, unsigned offset, unsigned size, uint64_t value)
{
	for (unsigned i = 0; i < size; i++)
		msg.bytes[offset + i] = (uint8_t)(value >> 8 * i);
	return msg;
}

static unsigned
reverse(struct msg *msg, unsigned offset, const char *sizes)
{
	for (; *sizes != '\0'; sizes++) {
		unsigned size = (unsigned)(*sizes - '0');

		*msg = with(*msg, offset, size,
			    __builtin_bswap64(get(*msg, offset, size)) >> (64 - 8 * size));
		offset += size;
	}
	return offset;
}

struct msg
swapped(struct msg msg, const char *sizes)
{
	reverse(&msg, reverse(&msg, 0, "44484"), sizes);
	return msg;
}

void
fill_bulk(uint64_t word)
{
	for (size_t at = 0; at < MIB; at += 8)
		ul_put64(lst.bulk + at, word);
}

void
offer_bulk(uint32_t length)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET |
			 ULNET_EXPOSE_TRUNCATE,
		.portal = REPLY_PORTAL,
		.match_bits = BULK_ID,
		.buf = {.addr = lst.bulk, .length = length},
		.fn = on_bulk,
	};

	ulnet_cancel(lst.console->cores[0], lst.bulk_handle);
	CHECK_EQ(ulnet_expose(lst.console->cores[0], &exposure, &lst.bulk_handle), 0);
}

void
console_put(const struct node *node, uint32_t portal, uint64_t bits, const void *data,
	    uint32_t length)
{
	bool sent = false;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = node->sim->nid,
		.portal = portal,
		.match_bits = bits,
		.buf = {.addr = (void *)data, .length = length},
		.fn = on_sent,
		.arg = &sent,
	};

	CHECK_EQ(ulnet_put(lst.console->cores[0], &op, NULL), 0);
	RIG_AWAIT(*(bool *)op.arg);
}

struct msg
ask(const struct node *node, uint32_t service, struct msg request)
{
	unsigned before = lst.replies;

	console_put(node, service >= BRW ? 50 : 51, service, &request, MSG_SIZE);
	RIG_AWAIT(lst.replies > before);
	return lst.reply;
}

uint32_t
status_of(const struct node *node, uint32_t service, struct msg request)
{
	return (uint32_t)get(ask(node, service, request), 24, 4);
}

struct node *
member_add(unsigned cores)
{
	struct node *node = node_add(&(struct sim_node_config){.cores = cores}, NULL);

	CHECK_EQ(status_of(node, MAKE, recorded(KERNEL_MAKE_SESSION)), 0);
	return node;
}

struct msg
test_request(struct test_spec spec)
{
	struct msg msg = with(recorded(KERNEL_TEST_BRW_CLIENT), 32, 8, BULK_ID);

	msg = with(with(msg, 64, 4, spec.service), 68, 4, spec.loop);
	msg = with(with(msg, 72, 4, spec.concurrency), 77, 1, !spec.go_on);
	return with(with(with(msg, 82, 2, spec.direction), 84, 2, spec.check), 86, 4, spec.length);
}

uint32_t
add_client(const struct node *node, struct msg request, const struct sim_node *target)
{
	ul_put64(lst.bulk, (uint64_t)target->nid.type << 48 | target->nid.addr[0]);
	ul_put32(lst.bulk + 8, ULNET_PID);
	offer_bulk(12);
	return status_of(node, TEST, request);
}

void
run_batch(const struct node *node)
{
	CHECK_EQ(status_of(node, BATCH, recorded(KERNEL_BATCH_RUN)), 0);
}

uint32_t
active(const struct node *node, uint32_t index)
{
	CHECK_EQ(status_of(node, BATCH, with(recorded(KERNEL_BATCH_QUERY), 60, 4, index)), 0);
	return (uint32_t)get(lst.reply, 44, 4);
}

void
await_batch(const struct node *node)
{
	for (uint64_t ms = 1; active(node, 0) != 0; ms *= 2) {
		CHECK(ms < 100000);
		lst_run_for(ms);
	}
}

uint32_t
counter(const struct node *node, unsigned offset)
{
	CHECK_EQ(status_of(node, STAT, recorded(KERNEL_STAT)), 0);
	return (uint32_t)get(lst.reply, offset, 4);
}
