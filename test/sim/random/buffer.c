/* SPDX-License-Identifier: BSD-3-Clause */
/* The workload's buffers: random shapes, known contents, and the checks at their final event. */
#include <endian.h>
#include <isa-l/crc.h>

#include "rig/cases.h"
#include "sim/heap.h"
#include "sim/random/run.h"

#define PATTERNS 65521U
#define PATTERN_SIZE (4U << 20)

/* The reference bytes of the operation or target @id. */
const uint8_t *
pattern(unsigned id)
{
	static uint64_t table[(PATTERN_SIZE + PATTERNS) / 8 + 1];

	if (table[0] == 0) {
		uint64_t state = 1;

		for (size_t i = 0; i < UL_COUNT(table); i++)
			table[i] = test_random(&state);
	}
	return (const uint8_t *)table + id * 7919U % PATTERNS;
}

static unsigned
choose_piece_count(struct run *run, uint32_t length)
{
	unsigned count = 1;

	if (chance(run, 35))
		count = chance(run, 95) ? between(run, 2, 6) : ONE_OF(run, 33, 100, 256, 257);
	return UL_MAX(UL_MIN(count, length), 1U);
}

/* Cut @length into pieces, and choose the gap before each. */
static void
cut(struct run *run, struct iovec *iov, size_t *gaps, unsigned count, uint32_t length)
{
	bool gapless = chance(run, 15);

	for (unsigned i = 0; i < count; i++) {
		uint32_t left = count - i, most = UL_MIN(length - (left - 1), length / left * 2);

		iov[i].iov_len = left == 1 ? length : between(run, 1, most);
		length -= (uint32_t)iov[i].iov_len;
		gaps[i] = gapless || chance(run, 20) ? 0 : between(run, 1, 40);
	}
	gaps[0] = ONE_OF(run, 0, 0, 1, 8, 64, 100, 100, 4095);
}

static void
place(struct buffer *buffer, unsigned core, struct iovec *iov, const size_t *gaps, unsigned count)
{
	struct extent *extent = &buffer->extents[buffer->extent_count++];
	size_t size = 16;
	uint8_t *at;

	for (unsigned i = 0; i < count; i++)
		size += gaps[i] + iov[i].iov_len;
	extent_take(buffer->host, core, size, extent);
	at = extent->addr;
	for (unsigned i = 0; i < count; i++) {
		iov[i].iov_base = at + gaps[i];
		at += gaps[i] + iov[i].iov_len;
	}
}

/* Find the part of @iov that the buffer's offset and length select, and fill it with @contents. */
static void
find_spans(struct buffer *buffer, const struct iovec *iov, unsigned count, const uint8_t *contents)
{
	size_t skip = buffer->buf.offset, left = buffer->buf.length;

	buffer->spans = sim_heap_alloc(buffer->host, count * sizeof(*iov));
	for (unsigned i = 0; i < count && left != 0; i++) {
		struct iovec *span = &buffer->spans[buffer->span_count];

		if (skip >= iov[i].iov_len) {
			skip -= iov[i].iov_len;
			continue;
		}
		span->iov_base = (char *)iov[i].iov_base + skip;
		span->iov_len = UL_MIN(iov[i].iov_len - skip, left);
		memcpy(span->iov_base, contents, span->iov_len);
		contents += span->iov_len;
		left -= span->iov_len;
		skip = 0;
		buffer->span_count++;
	}
}

static uint64_t
tuple_for(const struct ulnet_pi *pi, uint32_t block, const uint8_t *data)
{
	uint64_t guard = crc16_t10dif(0, data, pi->block_size);

	return htobe64(guard << 48 | (uint64_t)pi->app_tag << 32 | (uint32_t)(pi->ref_tag + block));
}

/* Give the buffer T10. @room has space for struct ulnet_pi, two iovecs, and the tuples. */
static void
protect(struct buffer *buffer, void *room, const uint8_t *contents)
{
	struct run *run = buffer->host->run;
	struct ulnet_pi *pi = memcpy(room, &buffer->pi, sizeof(*pi));
	struct iovec *meta = (struct iovec *)(pi + 1);
	uint32_t blocks = buffer->buf.length / pi->block_size, size = blocks * ULNET_PI_TUPLE_SIZE;
	uint32_t first;

	buffer->buf.pi = pi;
	if (blocks == 0 || chance(run, 50))
		return;
	buffer->tuples = (uint8_t *)(meta + 2);
	for (size_t i = 0; i < blocks; i++) {
		uint64_t tuple = tuple_for(pi, (uint32_t)i, contents + i * pi->block_size);

		memcpy(buffer->tuples + i * sizeof(tuple), &tuple, sizeof(tuple));
	}
	first = between(run, 1, size);
	meta[0] = (struct iovec){buffer->tuples, first};
	meta[1] = (struct iovec){buffer->tuples + first, size - first};
	pi->meta = meta;
	pi->meta_count = first == size ? 1 : 2;
}

void
buffer_create(struct buffer *buffer, struct host *host, unsigned core, uint32_t length,
	      const struct ulnet_pi *pi, const uint8_t *contents)
{
	struct run *run = host->run;
	uint32_t before = chance(run, 20) ? between(run, 1, 300) : 0;
	uint32_t total = before + length + (chance(run, 20) ? between(run, 1, 300) : 0);
	unsigned count = choose_piece_count(run, total);
	unsigned split = count > 1 && chance(run, 30) ? between(run, 1, count - 1) : count;
	size_t gaps[ULNET_MAX_PIECES];
	struct iovec *iov;

	*buffer = (struct buffer){
		.host = host, .pi = *pi, .buf = {.offset = before, .length = length}};
	buffer->lists_size = count * sizeof(*iov);
	if (pi->block_size != 0)
		buffer->lists_size += sizeof(*pi) + 2 * sizeof(*iov) + to_wire(pi, length) - length;
	iov = buffer->lists = sim_heap_alloc(host, buffer->lists_size);
	cut(run, iov, gaps, count, total);
	place(buffer, core, iov, gaps, split);
	if (split != count)
		place(buffer, core, iov + split, gaps + split, count - split);
	if (count == 1 && chance(run, 90)) {
		buffer->buf.addr = iov->iov_base;
	} else {
		buffer->buf.iov = iov;
		buffer->buf.iov_count = count;
	}
	find_spans(buffer, iov, count, contents);
	if (pi->block_size != 0)
		protect(buffer, iov + count, contents);
}

bool
buffer_holds(const struct buffer *buffer, uint32_t offset, const uint8_t *data, uint32_t length)
{
	size_t skip = offset, left = length;

	for (unsigned i = 0; i < buffer->span_count && left != 0; i++) {
		const struct iovec *span = &buffer->spans[i];
		size_t part;

		if (skip >= span->iov_len) {
			skip -= span->iov_len;
			continue;
		}
		part = UL_MIN(span->iov_len - skip, left);
		if (memcmp((char *)span->iov_base + skip, data, part) != 0)
			return false;
		data += part;
		left -= part;
		skip = 0;
	}
	return left == 0;
}

/* Whether the metadata list, if there is one, has the tuples of @data. */
bool
buffer_tuples_fit(const struct buffer *buffer, uint32_t offset, const uint8_t *data,
		  uint32_t length)
{
	for (uint32_t at = 0; buffer->tuples != NULL && at < length; at += buffer->pi.block_size) {
		uint32_t block = (offset + at) / buffer->pi.block_size;
		uint64_t tuple = tuple_for(&buffer->pi, block, data + at);

		if (memcmp(buffer->tuples + block * sizeof(tuple), &tuple, sizeof(tuple)) != 0)
			return false;
	}
	return true;
}

/* After the final event: check that no device can still reach the buffer, and free it. */
void
buffer_release(struct buffer *buffer, unsigned core)
{
	struct host *host = buffer->host;

	if (host == NULL)
		return;
	for (unsigned i = 0; i < buffer->span_count; i++)
		extent_wipe(buffer->spans[i].iov_base, buffer->spans[i].iov_len);
	for (unsigned i = 0; i < buffer->extent_count; i++) {
		const struct extent *extent = &buffer->extents[i];

		FOR_EACH_RAIL(rail, host) {
			unsigned reach = sim_reach(rail_hca(rail), extent->addr, extent->size);

			REQUIRE(host->run, (reach & ~host->lasting_reach) == 0,
				"ownership: the device still reaches %p after the final event "
				"(enum sim_reach %#x)",
				(void *)extent->addr, reach);
		}
		extent_release(host, core, extent);
	}
	sim_heap_free(host, buffer->lists, buffer->lists_size);
	buffer->host = NULL;
}
