/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated selftest nodes, and a console that the test drives. */
#include "console.h"

#include <errno.h>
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

static bool
poll_nodes(void)
{
	int work = 0;

	for (const struct lst_node *node = lst.nodes; node < lst.nodes + lst.node_count; node++)
		for (unsigned i = 0; i < SIM_MAX_CORES; i++)
			if (node->cores[i] != NULL)
				work += ulnet_selftest_poll(node->cores[i], world->now);
	return work > 0;
}

void
lst_begin(void)
{
	static const uint8_t reply_ids[] = {2,    3,    4,    7,    0xe,  0x14, 0x15,
					    0x16, 0x18, 0x1c, 0x1d, 0x20, 0x26};

	memset(&lst, 0, sizeof(lst));
	rig_begin_sim(1);
	rig_add_poller(poll_nodes, 10);
	lst.console = sim_node_add(world, NULL);
	listen_for(&lst.request, 50, 0, UINT64_MAX);
	for (size_t i = 0; i < sizeof(reply_ids); i++)
		listen_for(&lst.reply, REPLY_PORTAL, UINT64_C(0x8b1c) << 48 | reply_ids[i], 0);
}

/* rig_end() fails the case if a node has not given a buffer back. */
void
lst_end(void)
{
	for (struct lst_node *node = lst.nodes; node < lst.nodes + lst.node_count; node++) {
		for (unsigned i = 0; i < SIM_MAX_CORES; i++)
			if (node->cores[i] != NULL)
				lst_node_detach(node, i);
		CHECK_EQ(ulnet_selftest_destroy(node->selftest), 0);
	}
	rig_end();
}

struct lst_node *
lst_node_add(const struct sim_node_config *config, const struct ulnet_selftest_opts *opts)
{
	struct lst_node *node = &lst.nodes[lst.node_count++];

	node->sim = sim_node_add(world, config);
	CHECK_EQ(ulnet_selftest_create(node->sim->engine, opts, &node->selftest), 0);
	for (int i = 0; i < ulnet_core_count(node->sim->engine); i++)
		CHECK_EQ(
			ulnet_selftest_attach(node->selftest, node->sim->cores[i], &node->cores[i]),
			0);
	return node;
}

void
lst_node_detach(struct lst_node *node, unsigned core)
{
	struct ulnet_selftest_core *leaving = node->cores[core];
	uint64_t began = world->now;

	node->cores[core] = NULL;
	WAIT_FOR(ulnet_selftest_detach(leaving) == 0);
	CHECK(world->now - began < 2000 * UL_MS);
}

struct msg
recorded(const char *hex)
{
	struct msg msg = {0};

	from_hex(hex, msg.bytes, MSG_SIZE);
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
console_put(const struct lst_node *node, uint32_t portal, uint64_t bits, const void *data,
	    uint32_t length)
{
	CHECK_EQ(outcome(PUT(lst.console, node->sim, .portal = portal, .match_bits = bits,
			     .buf = flat((void *)data, length))),
		 0);
}

struct msg
ask(const struct lst_node *node, uint32_t service, struct msg request)
{
	unsigned before = lst.replies;

	console_put(node, service >= BRW ? 50 : 51, service, &request, MSG_SIZE);
	WAIT_FOR(lst.replies > before);
	return lst.reply;
}

uint32_t
status_of(const struct lst_node *node, uint32_t service, struct msg request)
{
	return (uint32_t)get(ask(node, service, request), 24, 4);
}

struct lst_node *
member_add(unsigned cores)
{
	struct lst_node *node = lst_node_add(&(struct sim_node_config){.cores = cores}, NULL);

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
add_client(const struct lst_node *node, struct msg request, const struct sim_node *target)
{
	ul_put64(lst.bulk, (uint64_t)target->nid.type << 48 | target->nid.addr[0]);
	ul_put32(lst.bulk + 8, ULNET_PID);
	offer_bulk(12);
	return status_of(node, ADD_TEST, request);
}

void
run_batch(const struct lst_node *node)
{
	CHECK_EQ(status_of(node, BATCH, recorded(KERNEL_BATCH_RUN)), 0);
}

uint32_t
active(const struct lst_node *node, uint32_t index)
{
	CHECK_EQ(status_of(node, BATCH, with(recorded(KERNEL_BATCH_QUERY), 60, 4, index)), 0);
	return (uint32_t)get(lst.reply, 44, 4);
}

void
await_batch(const struct lst_node *node)
{
	for (uint64_t ms = 1; active(node, 0) != 0; ms *= 2) {
		CHECK(ms < 100000);
		rig_run_for(ms);
	}
}

uint32_t
stat_of(const struct lst_node *node, unsigned offset)
{
	CHECK_EQ(status_of(node, STAT, recorded(KERNEL_STAT)), 0);
	return (uint32_t)get(lst.reply, offset, 4);
}
