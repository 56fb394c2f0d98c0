/* SPDX-License-Identifier: BSD-3-Clause */
/* The bytes that --verify sends and expects. They do not depend on how a buffer is cut up. */
#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "buffers.h"

#define CHUNK 4096U
#define GOLDEN UINT64_C(0x9e3779b97f4a7c15)
#define LOW_BITS UINT64_C(0x0101010101010101)

static uint64_t
mix(uint64_t x)
{
	x = (x ^ x >> 32) * GOLDEN;
	return x ^ x >> 29;
}

/* The lowest bit of the key, and of every byte, is the round's parity. */
uint64_t
pattern_key(uint64_t bits, uint64_t round, enum direction direction)
{
	return mix(mix(mix(bits) + round) + direction) << 1 | (round & 1);
}

/*
 * Generate @length bytes (up to CHUNK) from @offset of the pattern. Returns a pointer into @room.
 */
static const void *
generate(uint64_t key, size_t offset, size_t length, uint64_t room[CHUNK / 8 + 1])
{
	uint64_t parity = key & 1 ? LOW_BITS : 0, x = key + offset / 8 * GOLDEN;

	for (size_t i = 0; i * 8 < offset % 8 + length; i++, x += GOLDEN)
		room[i] = htole64(((x ^ x >> 29) & ~LOW_BITS) | parity);
	return (char *)room + offset % 8;
}

void
pattern_fill(const struct buffer *buffer, uint64_t key)
{
	uint64_t room[CHUNK / 8 + 1];
	size_t offset = 0;

	for (uint32_t i = 0; i < buffer->piece_count; i++) {
		const struct iovec *piece = &buffer->pieces[i];

		for (size_t at = 0; at < piece->iov_len; at += CHUNK) {
			size_t length = MIN(piece->iov_len - at, CHUNK);

			memcpy((char *)piece->iov_base + at,
			       generate(key, offset + at, length, room), length);
		}
		offset += piece->iov_len;
	}
}

static bool
guard_holds(const unsigned char *guard, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		if (guard[i] != GUARD_BYTE)
			return false;
	return true;
}

bool
pattern_holds(const struct buffer *buffer, uint64_t key)
{
	uint64_t room[CHUNK / 8 + 1];
	size_t offset = 0;

	for (uint32_t i = 0; i < buffer->piece_count; i++) {
		const unsigned char *data = buffer->pieces[i].iov_base;
		size_t size = buffer->pieces[i].iov_len;

		if (!guard_holds(data - buffer->guard_before, buffer->guard_before) ||
		    !guard_holds(data + size, buffer->guard_after))
			return false;
		for (size_t at = 0; at < size; at += CHUNK) {
			size_t length = MIN(size - at, CHUNK);

			if (memcmp(data + at, generate(key, offset + at, length, room), length) !=
			    0)
				return false;
		}
		offset += size;
	}
	return true;
}
