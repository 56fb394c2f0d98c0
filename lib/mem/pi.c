/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Inserting, checking and stripping T10 tuples. A peer may be able to change the wire bytes during
 * a copy, so each wire byte is accessed once and the CRC is taken over the application's buffer.
 */
#include "mem/pi.h"

#include <endian.h>
#include <isa-l/crc.h>

#include "mem/cursor.h"

/* Big-endian. */
struct tuple {
	uint16_t guard;
	uint16_t app_tag;
	uint32_t ref_tag;
};

static_assert(sizeof(struct tuple) == ULNET_PI_TUPLE_SIZE, "a tuple has no padding");

/* The position in a loop over whole blocks. */
struct walk {
	const struct ulnet_pi *pi;
	struct ul_cursor data, meta;
	uint32_t block, end;
};

static struct walk
walk_from(const struct ulnet_buf *buf, uint32_t offset, uint32_t length)
{
	const struct ulnet_pi *pi = buf->pi;
	uint32_t block = offset / ul_pi_unit(pi);
	struct walk walk = {
		.pi = pi,
		.data = ul_cursor_of(buf, block * pi->block_size),
		.block = block,
		.end = block + length / ul_pi_unit(pi),
	};

	if (pi->meta != NULL)
		walk.meta = ul_cursor_of_list(pi->meta, (uint64_t)block * ULNET_PI_TUPLE_SIZE);
	return walk;
}

/* The tuple that belongs to the block at @data. */
static struct tuple
tuple_of(const struct walk *walk, struct ul_cursor data, bool with_guard)
{
	uint16_t crc = 0;

	for (uint32_t left = with_guard ? walk->pi->block_size : 0; left != 0;) {
		char *piece;
		uint32_t size = ul_cursor_take(&data, left, &piece);

		crc = crc16_t10dif(crc, (const unsigned char *)piece, size);
		left -= size;
	}
	return (struct tuple){
		.guard = htobe16(crc),
		.app_tag = htobe16(walk->pi->app_tag),
		.ref_tag = htobe32(walk->pi->ref_tag + walk->block),
	};
}

static int
check(const struct walk *walk, struct ul_cursor data, struct tuple got, struct ul_pi_fault *fault)
{
	uint32_t checked = ~walk->pi->unchecked;
	struct tuple want = tuple_of(walk, data, (checked & ULNET_PI_GUARD) != 0);
	uint32_t wrong = 0;

	wrong |= got.guard != want.guard ? ULNET_PI_GUARD : 0U;
	wrong |= got.app_tag != want.app_tag ? ULNET_PI_APP_TAG : 0U;
	wrong |= got.ref_tag != want.ref_tag ? ULNET_PI_REF_TAG : 0U;
	wrong &= checked;
	if (wrong == 0)
		return 0;
	fault->field = wrong & -wrong; /* report the first wrong field */
	fault->block = walk->block;
	return -EBADMSG;
}

int
ul_pi_read(const struct ulnet_buf *buf, uint32_t offset, void *to, uint32_t length,
	   struct ul_pi_fault *fault)
{
	const struct ulnet_pi *pi = buf->pi;
	char *wire = to;

	if (!ul_pi_is_whole(pi, offset, length))
		return -EINVAL;
	for (struct walk walk = walk_from(buf, offset, length); walk.block < walk.end;
	     walk.block++) {
		struct tuple tuple;

		if (pi->meta == NULL) {
			tuple = tuple_of(&walk, walk.data, true);
		} else {
			ul_cursor_read(&walk.meta, &tuple, sizeof(tuple));
			if (check(&walk, walk.data, tuple, fault) != 0)
				return -EBADMSG;
		}
		ul_cursor_read(&walk.data, wire, pi->block_size);
		memcpy(wire + pi->block_size, &tuple, sizeof(tuple));
		wire += ul_pi_unit(pi);
	}
	return 0;
}

int
ul_pi_write(const struct ulnet_buf *buf, uint32_t offset, const void *from, uint32_t length,
	    struct ul_pi_fault *fault)
{
	const struct ulnet_pi *pi = buf->pi;
	const char *wire = from;

	if (!ul_pi_is_whole(pi, offset, length))
		return -EINVAL;
	for (struct walk walk = walk_from(buf, offset, length); walk.block < walk.end;
	     walk.block++) {
		struct ul_cursor start = walk.data;
		struct tuple tuple;

		ul_cursor_write(&walk.data, wire, pi->block_size);
		memcpy(&tuple, wire + pi->block_size, sizeof(tuple));
		if (check(&walk, start, tuple, fault) != 0)
			return -EBADMSG;
		if (pi->meta != NULL)
			ul_cursor_write(&walk.meta, &tuple, sizeof(tuple));
		wire += ul_pi_unit(pi);
	}
	return 0;
}

void
ul_pi_store_tuples(const struct ulnet_pi *pi, uint32_t first, uint32_t count, const void *tuples)
{
	struct ul_cursor meta;

	if (pi->meta == NULL)
		return;
	meta = ul_cursor_of_list(pi->meta, (uint64_t)first * ULNET_PI_TUPLE_SIZE);
	ul_cursor_write(&meta, tuples, count * ULNET_PI_TUPLE_SIZE);
}
