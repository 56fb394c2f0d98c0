/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting a transfer's buffer into pieces that each fit in one PUT or GET. */
#include "mem/cursor.h"
#include "request/service.h"

/*
 * Point @piece at the stored tuples of up to @blocks blocks, from block @first of @pi. Returns how
 * many whole tuples its list holds, which is at least one.
 */
static uint32_t
take_tuples(struct rq_piece *piece, const struct ulnet_pi *pi, uint32_t first, uint32_t blocks)
{
	struct ul_cursor cursor =
		ul_cursor_of_list(pi->meta, (uint64_t)first * ULNET_PI_TUPLE_SIZE);
	uint32_t wanted = blocks * ULNET_PI_TUPLE_SIZE, taken = 0, count = 0;

	while (taken < wanted && count < UL_COUNT(piece->meta)) {
		char *addr;
		uint32_t length = ul_cursor_take(&cursor, wanted - taken, &addr);

		piece->meta[count++] = (struct iovec){addr, length};
		taken += length;
	}
	piece->pi.meta = piece->meta;
	piece->pi.meta_count = count;
	return taken / ULNET_PI_TUPLE_SIZE;
}

struct ulnet_buf
rq_next_piece(const struct rq_transfer *transfer, struct rq_piece *piece)
{
	struct ulnet_buf buf = transfer->buf;
	const struct ulnet_pi *pi = buf.pi;
	uint32_t first, blocks;

	if (rq_wire_length(&buf, buf.length) <= ULNET_MAX_PAYLOAD)
		return buf;
	buf.offset += transfer->started;
	buf.length = UL_MIN(buf.length - transfer->started, ULNET_MAX_PAYLOAD);
	if (pi == NULL)
		return buf;
	first = transfer->started / pi->block_size;
	blocks = UL_MIN(buf.length / pi->block_size,
			ULNET_MAX_PAYLOAD / (pi->block_size + ULNET_PI_TUPLE_SIZE));
	piece->pi = *pi;
	piece->pi.size = sizeof(piece->pi);
	piece->pi.ref_tag += first;
	if (pi->meta != NULL)
		blocks = take_tuples(piece, pi, first, blocks);
	buf.pi = &piece->pi;
	buf.length = blocks * pi->block_size;
	return buf;
}
