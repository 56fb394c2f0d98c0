/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and copying buffers, and T10 protection information. */
#include "mock.h"

#define BLOCKS 6

static uint8_t data[BLOCKS * 4096], wire[BLOCKS * 4104], out[2 * BLOCKS * 4096], meta[BLOCKS * 8];

/* CRC-16/T10-DIF bit by bit: polynomial 0x8bb7, from 0, not reflected, not inverted. */
static uint16_t
reference_crc(const uint8_t *bytes, size_t length)
{
	unsigned crc = 0;

	for (size_t i = 0; i < length; i++) {
		crc ^= (unsigned)bytes[i] << 8;
		for (unsigned bit = 0; bit < 8; bit++)
			crc = (crc << 1 ^ (crc & 0x8000 ? 0x8bb7 : 0)) & 0xffff;
	}
	return (uint16_t)crc;
}

static struct ulnet_pi
protection(uint32_t block_size)
{
	return (struct ulnet_pi){.size = sizeof(struct ulnet_pi),
				 .block_size = block_size,
				 .ref_tag = 0xfffffffe,
				 .app_tag = 0x1234};
}

static struct ulnet_buf
protect(struct ulnet_buf buf, const struct ulnet_pi *pi)
{
	buf.pi = pi;
	return buf;
}

/* Fill @wire from random @data, and return its length. */
static uint32_t
make_wire(const struct ulnet_pi *pi)
{
	struct ulnet_buf buf = protect(flat(data, BLOCKS * pi->block_size), pi);

	fill(data, sizeof(data), pi->block_size);
	CHECK_EQ(ul_buf_check(&buf), 0);
	CHECK_EQ(ul_buf_length(&buf), BLOCKS * (pi->block_size + 8));
	CHECK_EQ(ul_buf_read(&buf, 0, wire, ul_buf_length(&buf), NULL), 0);
	return ul_buf_length(&buf);
}

/* With an initial value of 0, zeros before a message do not change its CRC. */
static unsigned
guard_of(const void *message, size_t length, uint32_t block_size)
{
	struct ulnet_pi pi = protection(block_size);
	struct ulnet_buf buf = protect(flat(data, block_size), &pi);

	memset(data, 0, block_size);
	memcpy(data + block_size - length, message, length);
	CHECK_EQ(ul_buf_read(&buf, 0, wire, block_size + 8, NULL), 0);
	return (unsigned)wire[block_size] << 8 | wire[block_size + 1];
}

/* The CRC catalogue's check value, and the examples of the SCSI block commands standard. */
TEST(guards_match_published_values)
{
	uint8_t ones[32], rising[32], two_ones[32] = {0xff, 0xff}, falling[32];

	for (unsigned i = 0; i < 32; i++) {
		ones[i] = 0xff;
		rising[i] = (uint8_t)i;
		falling[i] = (uint8_t)(0xff - i);
	}
	for (uint32_t size = 512; size <= 4096; size *= 8) {
		CHECK_EQ(guard_of("123456789", 9, size), 0xd0db);
		CHECK_EQ(guard_of("", 0, size), 0x0000);
		CHECK_EQ(guard_of(ones, 32, size), 0xa293);
		CHECK_EQ(guard_of(rising, 32, size), 0x0224);
		CHECK_EQ(guard_of(two_ones, 32, size), 0x21b8);
		CHECK_EQ(guard_of(falling, 32, size), 0xa0b7);
	}
}

TEST(tuples_are_big_endian_and_reference_tags_wrap)
{
	struct ulnet_pi pi = protection(512);

	make_wire(&pi);
	for (unsigned block = 0; block < BLOCKS; block++) {
		const uint8_t *at = wire + block * 520;
		uint16_t crc = reference_crc(data + block * 512, 512);
		uint8_t high = block < 2 ? 0xff : 0;
		const uint8_t tuple[8] = {
			(uint8_t)(crc >> 8), (uint8_t)crc, 0x12, 0x34, high, high, high,
			(uint8_t)(block - 2)};

		CHECK(memcmp(at, data + block * 512, 512) == 0);
		CHECK(memcmp(at + 512, tuple, 8) == 0);
	}
}

TEST(each_corrupted_field_is_named_unless_unchecked)
{
	static const struct {
		int from_tuple;
		uint32_t field;
	} spots[] = {{-100, ULNET_PI_GUARD}, {0, ULNET_PI_GUARD},   {1, ULNET_PI_GUARD},
		     {2, ULNET_PI_APP_TAG},  {3, ULNET_PI_APP_TAG}, {4, ULNET_PI_REF_TAG},
		     {7, ULNET_PI_REF_TAG}};

	for (uint32_t size = 512; size <= 4096; size *= 8) {
		for (unsigned i = 0; i < UL_COUNT(spots); i++) {
			struct ulnet_pi pi = protection(size);
			struct ulnet_buf sink = protect(flat(out, BLOCKS * size), &pi);
			uint32_t length = make_wire(&pi), unit = size + 8;
			struct ul_pi_fault fault = {0};

			wire[(int)(4 * unit + size) + spots[i].from_tuple] ^= 0x10;
			CHECK_EQ(ul_buf_write(&sink, 0, wire, 4 * unit, &fault), 0);
			pi.unchecked = ULNET_PI_ALL & ~spots[i].field;
			CHECK_EQ(ul_buf_write(&sink, 2 * unit, wire + 2 * unit, 4 * unit, &fault),
				 -EBADMSG);
			CHECK_EQ(fault.field, spots[i].field);
			CHECK_EQ(fault.block, 4);
			pi.unchecked = spots[i].field;
			CHECK_EQ(ul_buf_write(&sink, 0, wire, length, &fault), 0);
		}
	}
}

TEST(a_metadata_list_stores_and_supplies_the_tuples)
{
	const struct iovec list[] = {{meta, 3}, {NULL, 0}, {meta + 3, 18}, {meta + 21, 27}};
	struct ulnet_pi pi = protection(512);
	uint32_t length = make_wire(&pi);
	struct iovec iov[BLOCKS * 512 / 96];
	struct ulnet_buf buf = protect(strided(iov, (char *)out, UL_COUNT(iov), 96, 101), &pi);
	struct ul_pi_fault fault = {0};
	uint8_t again[BLOCKS * 520];

	pi.meta = list;
	pi.meta_count = UL_COUNT(list);
	CHECK_EQ(ul_buf_check(&buf), 0);
	CHECK_EQ(ul_buf_write(&buf, 3 * 520, wire + 3 * 520, 3 * 520, &fault), 0);
	CHECK_EQ(ul_buf_write(&buf, 0, wire, 3 * 520, &fault), 0);
	for (unsigned block = 0; block < BLOCKS; block++)
		CHECK(memcmp(meta + block * 8, wire + block * 520 + 512, 8) == 0);
	CHECK_EQ(ul_buf_read(&buf, 0, again, length, &fault), 0);
	CHECK(memcmp(again, wire, length) == 0);
	meta[5 * 8 + 6] ^= 1;
	CHECK_EQ(ul_buf_read(&buf, 0, again, length, &fault), -EBADMSG);
	CHECK(fault.field == ULNET_PI_REF_TAG && fault.block == 5);
	CHECK_EQ(ul_buf_read(&buf, 512, again, 520, &fault), -EINVAL);
	CHECK_EQ(ul_buf_write(&buf, 0, wire, 512, &fault), -EINVAL);
}

TEST(malformed_buffers_are_refused)
{
	static struct iovec iov[ULNET_MAX_PIECES + 1];
	const struct iovec null = {NULL, 8}, wraps = {data, SIZE_MAX};
	const struct ulnet_buf bad[] = {
		{.length = 1},
		{.addr = data, .length = 1, .flags = 1},
		{.addr = data, .length = 1, .iov_count = 1},
		{.addr = data, .iov = iov, .iov_count = 1, .length = 1},
		{.iov = iov, .iov_count = 2, .offset = 1, .length = 8},
		{.iov = iov, .iov_count = 2, .offset = UINT32_MAX, .length = 2},
		{.iov = &null, .iov_count = 1, .length = 1},
		{.iov = &wraps, .iov_count = 1, .length = 1},
	};
	struct ulnet_buf buf = strided(iov, (char *)data, ULNET_MAX_PIECES + 1, 4, 8);

	CHECK_EQ(ul_buf_check(&buf), -EMSGSIZE);
	buf = strided(iov, (char *)data, ULNET_MAX_PIECES, 4, 8);
	CHECK_EQ(ul_buf_check(&buf), 0);
	CHECK_EQ(ul_buf_check(&(struct ulnet_buf){0}), 0);
	for (unsigned i = 0; i < UL_COUNT(bad); i++)
		CHECK_EQ(ul_buf_check(&bad[i]), -EINVAL);
}

TEST(malformed_protection_is_refused)
{
	const struct iovec short_list = {meta, 15};
	struct ulnet_pi pi[7];
	struct ulnet_buf buf = flat(data, 1024);

	for (unsigned i = 0; i < UL_COUNT(pi); i++)
		pi[i] = protection(512);
	pi[0].size = 8;
	pi[1].block_size = 1024;
	pi[2].block_size = 4096;
	pi[3].unchecked = 8;
	pi[4].reserved = 1;
	pi[5].meta_count = 1;
	pi[6].meta_count = 1;
	pi[6].meta = &short_list;
	for (unsigned i = 0; i < UL_COUNT(pi); i++) {
		buf.pi = &pi[i];
		CHECK_EQ(ul_buf_check(&buf), -EINVAL);
	}
	pi[0] = protection(512);
	buf = protect(flat(data, UINT32_MAX - 511), &pi[0]);
	CHECK_EQ(ul_buf_check(&buf), -EMSGSIZE);
}

TEST(any_range_of_a_list_copies_exactly)
{
	uint64_t seed = 3;

	fill(data, sizeof(data), 1);
	for (unsigned round = 0; round < 500; round++) {
		uint32_t size = 1 + (uint32_t)(test_random(&seed) % 200);
		struct iovec from_iov[50], to_iov[100];
		struct ulnet_buf from = strided(from_iov, (char *)data, 50, size, size + 3);
		struct ulnet_buf to = strided(to_iov, (char *)out, 100, size / 2 + 1, size + 9);
		uint32_t skip = (uint32_t)(test_random(&seed) % from.length);
		uint32_t length = (uint32_t)(test_random(&seed) % (from.length - skip + 1));
		uint32_t piece = size / 2 + 1;

		from.offset = skip / 2;
		memset(out, 0, sizeof(out));
		CHECK_EQ(ul_buf_copy(&to, 1, NULL, &from, skip - from.offset, NULL, length), 0);
		memset(wire, 0, sizeof(wire));
		for (uint32_t i = 0; i < length; i++)
			wire[(i + 1) / piece * (size + 9) + (i + 1) % piece] =
				data[(i + skip) / size * (size + 3) + (i + skip) % size];
		CHECK(memcmp(out, wire, sizeof(wire)) == 0);
	}
}

TEST(a_local_copy_blames_the_side_that_failed)
{
	struct ulnet_pi from_pi = protection(4096), to_pi = protection(4096);
	struct ulnet_buf from = protect(flat(data, sizeof(data)), &from_pi);
	struct ulnet_buf to = protect(flat(out, sizeof(data)), &to_pi);
	struct ulnet_buf raw = flat(out, sizeof(wire));
	const struct iovec list = {meta, sizeof(meta)};
	struct ul_pi_fault to_fault = {0}, from_fault = {0};
	uint32_t length = make_wire(&from_pi);

	CHECK_EQ(ul_buf_copy(&raw, 0, NULL, &from, 0, NULL, length), 0);
	CHECK(memcmp(out, wire, length) == 0);
	CHECK_EQ(ul_buf_copy(&to, 0, NULL, &from, 0, NULL, length), 0);
	CHECK(memcmp(out, data, sizeof(data)) == 0);
	CHECK_EQ(ul_buf_copy(&to, 0, NULL, &from, 0, NULL, length - 1), -EINVAL);
	CHECK_EQ(ul_buf_copy(&to, 4104, &to_fault, &from, 0, &from_fault, 4104), -EBADMSG);
	CHECK(to_fault.field == ULNET_PI_REF_TAG && to_fault.block == 1 && from_fault.field == 0);
	to_fault.field = 0;
	memset(meta, 0, sizeof(meta));
	from_pi.meta = &list;
	from_pi.meta_count = 1;
	CHECK_EQ(ul_buf_copy(&to, 0, &to_fault, &from, 0, &from_fault, length), -EBADMSG);
	CHECK(from_fault.field == ULNET_PI_GUARD && to_fault.field == 0);
}

/* 513 blocks of 512 bytes take as many wire bytes as 65 blocks of 4096. */
TEST(a_local_copy_spans_two_block_sizes)
{
	static char small[513 * 512], large[65 * 4096], stream[513 * 520];
	struct ulnet_pi from_pi = protection(512), to_pi = protection(4096);
	struct ulnet_buf from = protect(flat(small, sizeof(small)), &from_pi);
	struct ulnet_buf to = protect(flat(large, sizeof(large)), &to_pi);

	to_pi.unchecked = ULNET_PI_ALL;
	fill(small, sizeof(small), 5);
	CHECK_EQ(ul_buf_read(&from, 0, stream, sizeof(stream), NULL), 0);
	CHECK_EQ(ul_buf_copy(&to, 0, NULL, &from, 0, NULL, sizeof(stream)), 0);
	for (unsigned block = 0; block < 65; block++)
		CHECK(memcmp(large + block * 4096, stream + block * 4104, 4096) == 0);
}
