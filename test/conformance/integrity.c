/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: keys that add and check T10 tuples. Side b has the key, and side a the wire bytes.
 */
#include <endian.h>
#include <isa-l/crc.h>
#include <ulnet/buf.h>

#include "conformance/devices.h"

#define BLOCKS 9U
#define TUPLE ULNET_PI_TUPLE_SIZE
#define AREA_SIZE ((size_t)65536)
#define MAX_PIECES 257U
#define SINK_PIECES 16U /* a device may refuse more */
#define GAP 24
#define NO_DAMAGE UINT32_MAX

/* The bytes of the key's pieces in order, and the same with tuples as on the wire. */
static uint8_t image[AREA_SIZE], expected[AREA_SIZE];
static struct ul_sge pieces[MAX_PIECES];
static unsigned piece_count;
static struct area *wire, *memory;
static struct end *a;

/* False if the case is skipped. */
static bool
prepare(void)
{
	a = devices_connect();
	if (!devs.caps.integrity) {
		test_skip("the device has no integrity keys");
		return false;
	}
	wire = area_new(&devs.a, AREA_SIZE, ALL_ACCESS);
	memory = area_new(&devs.b, AREA_SIZE, BIND_ACCESS);
	CHECK_EQ(devs.ops->key_create(devs.b.dev, &devs.b.key), 0);
	return true;
}

static uint32_t
wire_length(const struct ul_protection *protection)
{
	return BLOCKS * (protection->block_size + TUPLE);
}

/* The reference tag wraps in the middle. */
static struct ul_protection
protection_of(uint32_t block_size, bool sink)
{
	return (struct ul_protection){.block_size = block_size,
				      .blocks = BLOCKS,
				      .ref_tag = UINT32_MAX - 3,
				      .app_tag = 0xa55a,
				      .sink = sink};
}

/* Fill the memory, and map a key on @count pieces whose boundaries are not those of blocks. */
static void
protect(const struct ul_protection *protection, unsigned count)
{
	uint32_t size = protection->block_size;
	uint32_t total = BLOCKS * size;

	fill_nonzero(image, BLOCKS * size, size + count);
	for (uint32_t i = 0; i < BLOCKS; i++) {
		uint8_t *block = memcpy(expected + i * (size + TUPLE), image + i * size, size);
		uint64_t tuple =
			htobe64((uint64_t)crc16_t10dif(0, block, size) << 48 |
				(uint64_t)protection->app_tag << 32 | (protection->ref_tag + i));

		memcpy(block + size, &tuple, TUPLE);
		memcpy(image + BLOCKS * size + i * TUPLE, &tuple, TUPLE);
	}
	memset(memory->bytes, 0, AREA_SIZE);
	piece_count = count;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t from = i * total / count, length = (i + 1) * total / count - from;

		pieces[i] = area_sge(memory, from + i * GAP, length);
		if (!protection->sink)
			memcpy(memory->bytes + from + i * GAP, image + from, length);
	}
	CHECK_EQ(devs.ops->key_protect(devs.b.dev, devs.b.key, pieces, count, protection), 0);
	devs.b.key_mapped = true;
}

static void
unmap(void)
{
	devs.ops->key_unmap(devs.b.dev, devs.b.key);
	devs.b.key_mapped = false;
}

/* Unmap the key. Returns the field of the tuple that did not match, or 0. */
static uint32_t
unprotect(uint32_t *block)
{
	unmap();
	return devs.ops->key_check(devs.b.key, BLOCKS, block);
}

/* In three WRITEs, which end inside a block and inside a tuple, as a peer's fragments may. */
static void
write_in_parts(struct end *end, const struct ul_protection *protection, struct ul_sge whole,
	       uint64_t addr, uint32_t rkey)
{
	const uint32_t cuts[] = {0, 100, 2 * (protection->block_size + TUPLE) - 3, whole.length};

	for (unsigned i = 0; i + 1 < UL_COUNT(cuts); i++) {
		struct ul_sge sge = {whole.addr + cuts[i], cuts[i + 1] - cuts[i], whole.lkey};

		WAIT_FOR(end->qp->slot != NULL);
		devs.ops->write(end->qp, &sge, 1, addr + cuts[i], rkey, 0);
	}
	end_flush(end);
}

static void
write_to_key(const struct ul_protection *protection, uint32_t damaged)
{
	memcpy(wire->bytes, expected, AREA_SIZE);
	if (damaged != NO_DAMAGE)
		wire->bytes[damaged] ^= 1;
	write_in_parts(a, protection, area_sge(wire, 0, wire_length(protection)), devs.b.key->addr,
		       devs.b.key->rkey);
}

static void
expect_image(void)
{
	for (size_t i = 0, done = 0; i < piece_count; done += pieces[i++].length) {
		const uint8_t *piece = (const uint8_t *)(uintptr_t)pieces[i].addr;

		CHECK_EQ(memcmp(piece, image + done, pieces[i].length), 0);
		CHECK(all_are(piece + pieces[i].length, GAP, 0));
	}
}

TEST(a_protected_source_gains_its_tuples)
{
	if (!prepare())
		return;
	for (unsigned shape = 0; shape < 4; shape++) {
		struct ul_protection protection = protection_of(shape & 1 ? 4096 : 512, false);
		struct ul_sge sge;

		protect(&protection, shape & 2 ? UL_MIN(devs.caps.max_indirect, MAX_PIECES) : 1);
		sge = (struct ul_sge){devs.b.key->addr, wire_length(&protection), devs.b.key->rkey};
		write_in_parts(a->peer, &protection, sge, (uintptr_t)wire->bytes, wire->mr->rkey);
		CHECK_EQ(memcmp(wire->bytes, expected, sge.length), 0);
		/* No peer can write through a source's key. */
		expect_refused_write(end_connect(), area_sge(wire, 0, sge.length), sge.addr,
				     sge.lkey);
		unmap();
	}
}

TEST(a_protected_sink_sets_its_tuples_aside)
{
	if (!prepare())
		return;
	for (unsigned shape = 0; shape < 4; shape++) {
		struct ul_protection protection = protection_of(shape & 1 ? 4096 : 512, true);
		uint32_t block;

		protect(&protection, shape & 2 ? SINK_PIECES : 1);
		write_to_key(&protection, NO_DAMAGE);
		CHECK_EQ(unprotect(&block), 0);
		expect_image();
		CHECK_EQ(memcmp(devs.ops->key_tuples(devs.b.key),
				image + BLOCKS * protection.block_size, BLOCKS * TUPLE),
			 0);
	}
}

/* The key has just served a whole transfer, whose tuples would be right for this one too. */
TEST(a_block_that_was_not_written_is_wrong)
{
	const uint32_t unit = 512 + TUPLE, whole = BLOCKS * unit;
	/* What is left out, in wire bytes. */
	const struct {
		uint32_t from, to, unchecked;
	} gaps[] = {
		{0, whole, 0},
		{4 * unit, whole, 0},
		{4 * unit, 5 * unit, 0},
		{4 * unit, 5 * unit, ULNET_PI_ALL},
		{whole - TUPLE, whole, ULNET_PI_REF_TAG},
		{whole - 1, whole, 0},
	};

	if (!prepare())
		return;
	for (size_t i = 0; i < UL_COUNT(gaps); i++) {
		struct ul_protection protection = protection_of(512, true);
		struct ul_sge head = area_sge(wire, 0, gaps[i].from);
		struct ul_sge tail = area_sge(wire, gaps[i].to, whole - gaps[i].to);
		uint32_t block;

		protection.unchecked = gaps[i].unchecked;
		protect(&protection, 1);
		write_to_key(&protection, NO_DAMAGE);
		CHECK_EQ(unprotect(&block), 0);

		protect(&protection, 1);
		WAIT_FOR(a->qp->completed == a->qp->posted);
		if (head.length != 0)
			devs.ops->write(a->qp, &head, 1, devs.b.key->addr, devs.b.key->rkey, 0);
		if (tail.length != 0)
			devs.ops->write(a->qp, &tail, 1, devs.b.key->addr + gaps[i].to,
					devs.b.key->rkey, 0);
		end_flush(a);
		CHECK_EQ(unprotect(&block), ULNET_PI_GUARD);
		CHECK_EQ(block, gaps[i].from / unit);
		/* A peer may send less than there is room for, if it says so. */
		if (tail.length == 0)
			CHECK_EQ(devs.ops->key_check(devs.b.key, gaps[i].from / unit, &block), 0);
	}
}

TEST(a_protected_sink_has_bounds_and_an_end)
{
	struct ul_protection protection = protection_of(512, true);
	struct ul_sge sge;
	struct ul_key key;
	uint32_t block;

	if (!prepare())
		return;
	protect(&protection, 1);
	key = *devs.b.key;
	sge = area_sge(wire, 0, 512 + TUPLE);
	fill_nonzero(wire->bytes, sge.length, 1);
	expect_refused_write(a, sge, key.addr + wire_length(&protection), key.rkey);
	unprotect(&block);
	expect_refused_write(end_connect(), sge, key.addr, key.rkey);
	protect(&protection, 1);
	expect_refused_write(end_connect(), sge, key.addr, key.rkey);
	CHECK(all_are(memory->bytes, AREA_SIZE, 0));
}

TEST(each_mismatch_is_named_unless_unchecked)
{
	/* From the start of the tuple. */
	static const struct {
		int at;
		uint32_t field;
	} damages[] = {
		{-7, ULNET_PI_GUARD},
		{1, ULNET_PI_GUARD},
		{2, ULNET_PI_APP_TAG},
		{7, ULNET_PI_REF_TAG},
	};

	if (!prepare())
		return;
	for (uint32_t round = 0; round < 8 * UL_COUNT(damages); round++) {
		struct ul_protection protection = protection_of(round & 1 ? 4096 : 512, true);
		uint32_t field = damages[round / 8].field, bad = round % BLOCKS, block = BLOCKS;
		uint32_t tuple = (bad + 1) * (protection.block_size + TUPLE) - TUPLE;
		bool checked = (round & 2) == 0;

		protection.unchecked = checked ? ULNET_PI_ALL & ~field : field;
		protect(&protection, round & 4 ? 3 : 1);
		write_to_key(&protection, tuple + (uint32_t)damages[round / 8].at);
		CHECK_EQ(unprotect(&block), checked ? field : 0);
		CHECK(!checked || block == bad);
	}
}

/*
 * The mismatch is never polled. It must neither be blamed on the next transfer nor stop the key's
 * checks.
 */
TEST(a_mismatch_on_a_lost_connection_leaves_no_trace)
{
	struct ul_protection protection = protection_of(512, true);
	struct ul_sge sge;
	uint32_t block;

	if (!prepare())
		return;
	for (uint32_t damaged = 0; damaged < 2; damaged++) {
		protect(&protection, 1);
		devs.b.paused = true;
		sge = area_sge(wire, 0, 512 + TUPLE);
		fill_nonzero(wire->bytes, sge.length, 1);
		devs.ops->write(a->qp, &sge, 1, devs.b.key->addr, devs.b.key->rkey, UL_POST_SIGNAL);
		devs.ops->doorbell(a->qp);
		WAIT_FOR(a->qp->completed == a->qp->posted);
		end_destroy(a->peer);
		end_destroy(a);
		unprotect(&block);

		a = end_connect();
		protect(&protection, 1);
		devs.b.paused = false;
		write_to_key(&protection, damaged ? 600 : NO_DAMAGE);
		CHECK_EQ(unprotect(&block), damaged ? ULNET_PI_GUARD : 0);
	}
}
