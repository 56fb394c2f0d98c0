/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The API between two engines. Each case runs with one core, and again with three, from and to
 * cores that do not poll the only socket.
 */
#include <sys/mman.h>

#include "engine/engine.h"
#include "raw.h"

static struct node *client, *server;
static unsigned core; /* the index of the core that both nodes use */

static const uint32_t sizes[] = {0, 1, 927, 928, 2048, 2049, 4096, 4097, 24576, 65536, 70001, MIB};

static void
begin(unsigned cores, const char *setting)
{
	const char *const *settings = LIST(setting);

	client = TCP_NODE(.cores = cores, .settings = settings);
	server = TCP_NODE(.cores = cores, .settings = settings);
	connect_nodes(client, server);
	client->net->tunables.max_conns_per_peer = client->net->conn_count;
	server->net->tunables.max_conns_per_peer = server->net->conn_count;
	core = cores - 1;
}

static void
run(void (*fn)(void), const char *setting)
{
	for (unsigned cores = 1; cores <= 3; cores += 2) {
		begin(cores, setting);
		fn();
		CHECK_EQ(counter(client, "conn_failures") + counter(server, "conn_failures"), 0);
		CHECK_EQ(counter(server, "forwarded") != 0, cores == 3);
		rig_reset();
	}
}

#define CASE_WITH(name, setting)                                                                   \
	static void name##_body(void);                                                             \
	TEST(name)                                                                                 \
	{                                                                                          \
		run(name##_body, setting);                                                         \
	}                                                                                          \
	static void name##_body(void)

#define CASE(name) CASE_WITH(name, NULL)

CASE(every_size_arrives_both_ways)
{
	uint8_t *target = rig_memory(MIB + 8, 0), *back = rig_memory(MIB + 1, 0);
	struct op *seen = EXPOSE(server, .core = core, .flags = OPEN, .buf = flat(target, MIB + 8));

	for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
		uint8_t *data = rig_memory(sizes[i], i + 1);
		struct op *op = PUT(client, server, .core = core, .flags = ULNET_PUT_ACK,
				    .offset = 3, .header_data = i, .buf = flat(data, sizes[i]));

		CHECK_EQ(outcome(op), 0);
		CHECK_EQ(op->final.length, sizes[i]);
		CHECK(seen->latest.core == server->cores[core] && seen->latest.header_data == i);
		CHECK_EQ(ul_nid_pack(&seen->latest.peer), nid_of(client));
		CHECK(memcmp(target + 3, data, sizes[i]) == 0 && target[3 + sizes[i]] == 0);
		op = GET(client, server, .core = core, .offset = 3, .buf = flat(back, sizes[i]));
		CHECK_EQ(outcome(op), 0);
		CHECK(op->final.core == client->cores[core] && op->final.length == sizes[i]);
		CHECK(memcmp(back, data, sizes[i]) == 0 && back[sizes[i]] == 0);
		WAIT_FOR(seen->requests == 2 * i + 2);
	}
	CHECK_EQ(seen->failures, 0);
}

/* 257 pieces with guard bytes between them. */
static struct ulnet_buf
scattered(uint8_t *memory)
{
	struct iovec *iov = rig_memory(257 * sizeof(*iov), 0);

	for (size_t i = 0; i < 257; i++)
		iov[i] = (struct iovec){memory + i * 4100, i == 0 ? 1 : i == 256 ? 4095 : 4096};
	return (struct ulnet_buf){.iov = iov, .iov_count = 257, .length = MIB};
}

CASE_WITH(scatter_lists_are_exact, "tx_buffer_size=20000")
{
	const size_t span = (size_t)257 * 4100;
	uint8_t *source = rig_memory(span, 1), *target = rig_memory(span, 0);
	uint8_t *back = rig_memory(span, 0), *wanted = rig_memory(span, 0);
	struct ulnet_buf list = scattered(source);
	struct op *puts = op_new();

	for (size_t i = 0; i < 257; i++)
		memcpy(wanted + i * 4100, source + i * 4100, list.iov[i].iov_len);
	EXPOSE(server, .core = core, .flags = OPEN, .buf = scattered(target));
	for (unsigned i = 0; i < 3; i++)
		PUT(client, server, .core = core, .flags = ULNET_PUT_ACK, .buf = list,
		    .into = puts);
	WAIT_FOR(puts->finals == 3);
	CHECK_EQ(puts->failures, 0);
	CHECK_EQ(outcome(GET(client, server, .core = core, .buf = scattered(back))), 0);
	CHECK(memcmp(target, wanted, span) == 0 && memcmp(back, wanted, span) == 0);
}

CASE(truncation_keeps_the_front)
{
	uint8_t *data = rig_memory(MIB, 1);

	for (unsigned i = 0; i + 1 < UL_COUNT(sizes); i++) {
		uint8_t *target = rig_memory(sizes[i] + 1, 0), *back = rig_memory(MIB, 0);
		struct op *seen =
			EXPOSE(server, .core = core, .flags = OPEN | ULNET_EXPOSE_TRUNCATE,
			       .match_bits = i, .buf = flat(target, sizes[i]));
		struct op *op = PUT(client, server, .core = core, .flags = ULNET_PUT_ACK,
				    .match_bits = i, .buf = flat(data, sizes[i + 1]));

		CHECK_EQ(outcome(op), 0);
		CHECK_EQ(op->final.length, sizes[i]);
		CHECK_EQ(seen->latest.requested, sizes[i + 1]);
		CHECK(memcmp(target, data, sizes[i]) == 0 && target[sizes[i]] == 0);
		op = GET(client, server, .core = core, .match_bits = i, .buf = flat(back, MIB));
		CHECK_EQ(outcome(op), 0);
		CHECK_EQ(op->final.length, sizes[i]);
		CHECK(memcmp(back, data, sizes[i]) == 0 && back[sizes[i]] == 0);
	}
}

CASE(a_message_can_be_lent)
{
	struct op *seen =
		EXPOSE(server, .core = core,
		       .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND | ULNET_EXPOSE_TRUNCATE);

	for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
		uint8_t *data = rig_memory(sizes[i], i + 1);

		CHECK_EQ(outcome(PUT(client, server, .core = core, .flags = ULNET_PUT_ACK,
				     .buf = flat(data, sizes[i]))),
			 0);
		CHECK_EQ(seen->latest.length, UL_MIN(sizes[i], ULNET_MAX_LENT));
		CHECK(sizes[i] == 0 || memcmp(seen->lent, data, seen->latest.length) == 0);
	}
}

CASE(a_miss_is_dropped_and_the_stream_goes_on)
{
	uint8_t *data = rig_memory(MIB, 1), *target = rig_memory(MIB, 0);
	struct op *seen = EXPOSE(server, .core = core, .flags = OPEN, .buf = flat(target, MIB - 1));
	struct op *late = PUT(client, server, .core = core, .flags = ULNET_PUT_ACK, .match_bits = 1,
			      .timeout_ms = 300, .buf = flat(data, MIB));
	struct op *unwanted =
		PUT(client, server, .core = core, .flags = ULNET_PUT_ACK, .match_bits = 1);

	CHECK_EQ(outcome(PUT(client, server, .core = core, .buf = flat(data, MIB))), 0);
	CHECK_EQ(outcome(GET(client, server, .core = core, .match_bits = 1, .buf = flat(data, 8))),
		 -ENODATA);
	WAIT_FOR(counter(server, "drop_count") == 4);
	CHECK_EQ(outcome(PUT(client, server, .core = core, .flags = ULNET_PUT_ACK,
			     .buf = flat(data, 9999))),
		 0);
	CHECK(seen->requests == 1 && target[9999] == 0);
	CHECK_EQ(late->finals + unwanted->finals, 0);
	cancel(unwanted);
	CHECK_EQ(outcome(unwanted), -ECANCELED);
	rig_run_for(320);
	CHECK_EQ(outcome(late), -ETIMEDOUT);
}

CASE_WITH(a_cancelled_request_that_has_not_begun_never_leaves, "tx_buffer_size=16384")
{
	uint8_t *data = rig_memory(MIB, 1), *target = rig_memory(MIB, 0);
	struct op *seen = EXPOSE(server, .core = core, .flags = OPEN, .buf = flat(target, MIB));
	struct op *ops[4];

	server->frozen = true;
	for (unsigned i = 0; i < 4; i++)
		ops[i] = PUT(client, server, .core = core, .header_data = 1U << i,
			     .buf = flat(data, MIB));
	rig_run_for(10);
	ulnet_cancel(ops[3]->core, ops[3]->handle);
	CHECK_EQ(outcome(ops[3]), -ECANCELED);
	/* A half-sent PUT ends without the peer's help, and closes no connection. */
	ulnet_cancel(ops[0]->core, ops[0]->handle);
	CHECK_EQ(outcome(ops[0]), -ECANCELED);
	server->frozen = false;
	CHECK_EQ(outcome(ops[1]) | outcome(ops[2]), 0);
	WAIT_FOR(seen->requests == 3);
	rig_run_for(1000);
	CHECK_EQ(seen->header_sum, 7);
	CHECK_EQ(seen->failures, 0);
}

static struct ulnet_buf
with_pi(void *addr, uint32_t length, uint32_t block_size, uint32_t ref_tag, uint8_t *meta)
{
	struct ulnet_pi *pi = rig_memory(sizeof(*pi), 0);
	struct iovec *iov = rig_memory(sizeof(*iov), 0);

	*iov = (struct iovec){meta, (size_t)length / block_size * 8};
	*pi = (struct ulnet_pi){
		.size = sizeof(*pi),
		.block_size = block_size,
		.ref_tag = ref_tag,
		.meta = meta != NULL ? iov : NULL,
		.meta_count = meta != NULL,
	};
	return (struct ulnet_buf){.addr = addr, .length = length, .pi = pi};
}

#define start_put(args) op_start(ulnet_put, client->cores, server->nid, args)
#define start_get(args) op_start(ulnet_get, client->cores, server->nid, args)

static void
check_protection(uint32_t block, uint32_t blocks)
{
	uint32_t length = block * blocks, flags = ULNET_PUT_ACK;
	uint8_t *data = rig_memory(length, 1), *target = rig_memory(length, 0);
	uint8_t *back = rig_memory(length, 0), *meta = rig_memory((size_t)blocks * 8, 0);
	uint8_t *stored = rig_memory((size_t)blocks * 8, 0);
	struct op *seen = EXPOSE(server, .core = core, .flags = OPEN, .match_bits = length,
				 .buf = with_pi(target, length, block, 5, stored));
	struct op_args op = {.core = core, .flags = flags, .match_bits = length};
	struct op *done;

	op.buf = with_pi(data, length, block, 6, NULL);
	CHECK_EQ(outcome(start_put(op)), -EBADMSG);
	CHECK(seen->latest.status == -EBADMSG && seen->latest.pi_field == ULNET_PI_REF_TAG);
	op.buf = flat(data, length - 1);
	CHECK_EQ(outcome(start_put(op)), -EREMOTEIO);
	op.buf = with_pi(data, length, block, 5, NULL);
	CHECK_EQ(outcome(start_put(op)), 0);
	op = (struct op_args){
		.core = core, .match_bits = length, .buf = with_pi(back, length, block, 5, meta)};
	CHECK_EQ(outcome(start_get(op)), 0);
	CHECK(memcmp(back, data, length) == 0 && memcmp(meta, stored, (size_t)blocks * 8) == 0);

	/* A source with a corrupt last block sends nothing. */
	back[length - 1] ^= 1;
	done = start_put(op);
	CHECK_EQ(outcome(done), -EBADMSG);
	CHECK(done->final.pi_field == ULNET_PI_GUARD && done->final.pi_block == blocks - 1);
	target[length - 1] ^= 1;
	CHECK_EQ(outcome(start_get(op)), -EBADMSG);
	CHECK_EQ(seen->requests, 5);
}

CASE(protection_information_is_checked_on_both_sides)
{
	check_protection(512, 1);
	check_protection(4096, 1);
	check_protection(512, 2000);
	check_protection(4096, 255);
}

static void
check_hole(uint8_t *hole, uint32_t length)
{
	struct ulnet_buf good = flat(rig_memory(length, 1), length), bad = flat(hole, length);
	struct op *sound =
		EXPOSE(server, .core = core, .flags = OPEN, .match_bits = length, .buf = good);
	struct op *faulty =
		EXPOSE(server, .core = core, .flags = OPEN, .match_bits = length + 1, .buf = bad);
	struct op_args op = {
		.core = core, .flags = ULNET_PUT_ACK, .match_bits = length, .buf = good};
	struct op *before = start_put(op);
	struct op *seen = PUT(client, server, .core = core, .match_bits = length, .buf = bad);

	CHECK_EQ(outcome(start_put(op)) | outcome(before), 0);
	CHECK_EQ(outcome(seen), -EFAULT);
	CHECK_EQ(outcome(GET(client, server, .core = core, .match_bits = length, .buf = bad)),
		 -EFAULT);
	op.match_bits++;
	CHECK_EQ(outcome(start_put(op)), -EREMOTEIO);
	op.flags = 0;
	CHECK_EQ(outcome(start_get(op)), -EREMOTEIO);
	CHECK(faulty->failures == 2 && faulty->latest.status == -EFAULT);
	CHECK(sound->requests == 3 && sound->failures == 0);
}

static void
use_holes(void)
{
	uint8_t *hole = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(hole != MAP_FAILED);
	/* A stepped engine does not probe whether a buffer is mapped. */
	client->engine->runtime.env.stepped = server->engine->runtime.env.stepped = false;
	check_hole(hole, UL_TCP_ROOM + 1);
	check_hole(hole, MIB);
	client->engine->runtime.env.stepped = server->engine->runtime.env.stepped = true;
	munmap(hole, MIB);
}

TEST(an_unmapped_buffer_fails_only_its_operation)
{
	if (madvise(NULL, 0, MADV_POPULATE_READ) == 0)
		run(use_holes, NULL);
	else
		test_skip("it needs Linux 5.14");
}

CASE(small_messages_share_system_calls)
{
	uint64_t word = 0, calls = counter(client, "doorbells");
	struct op *seen = EXPOSE(server, .core = core, .flags = OPEN, .buf = flat(&word, 8)),
		  *ops = op_new();

	for (unsigned i = 0; i < 128; i++)
		PUT(client, server, .core = core, .header_data = i, .buf = flat(&calls, 8),
		    .into = ops);
	WAIT_FOR(seen->requests == 128 && ops->finals == 128);
	CHECK_EQ(seen->header_sum, 128 * 127 / 2);
	CHECK(counter(client, "doorbells") - calls <= 4);
}

/* Each side owes far more answers than UL_TCP_MAX_ACTIVE, and the sockets hold little. */
static void
flood_both_ways(void)
{
	uint8_t *area = rig_memory(40000, 1), *sink = rig_memory(40000, 0);
	struct op *ops = op_new();
	const unsigned count = 3000;

	EXPOSE(client, .core = core, .flags = OPEN, .buf = flat(area, 40000));
	EXPOSE(server, .core = core, .flags = OPEN, .buf = flat(area, 40000));
	for (unsigned side = 0; side < 2; side++) {
		struct node *node = side == 0 ? client : server,
			    *peer = side == 0 ? server : client;

		for (unsigned i = 0; i < count; i++) {
			uint32_t length = i % 16 == 0 ? 30000 : i % 4 == 0 ? 1500 : 900;

			GET(node, peer, .core = core, .buf = flat(sink, length), .into = ops);
			PUT(node, peer, .core = core, .flags = ULNET_PUT_ACK,
			    .buf = flat(area, length), .into = ops);
		}
	}
	WAIT_FOR(ops->finals == 4 * count);
	CHECK_EQ(ops->failures, 0);
	CHECK(memcmp(sink, area, 30000) == 0);
}

TEST(floods_in_both_directions_complete)
{
	run(flood_both_ways, "tx_buffer_size=65536");
	run(flood_both_ways, "extensions=0");
}

/* With min_bulk=0 every request and every answer prefers the same socket. */
TEST(nodes_without_extensions_do_not_wait_for_each_other_to_read)
{
	const char *const *settings =
		LIST("extensions=0", "min_bulk=0", "tx_buffer_size=65536", "rx_buffer_size=65536");

	client = TCP_NODE(.settings = settings);
	server = TCP_NODE(.settings = settings);
	core = 0;
	flood_both_ways();
}
