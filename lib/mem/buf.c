/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and copying buffers that are scatter lists or carry protection information. */
#include "mem/buf.h"

#include "copy.h"
#include "mem/cursor.h"
#include "mem/pi.h"
#include "util/sized.h"

#define FIRST_PI_SIZE (offsetof(struct ulnet_pi, meta) + sizeof(void *))

/* Check that the list has at least @need bytes, and that no piece is NULL or wraps around. */
static int
check_pieces(const struct iovec *iov, uint32_t count, uint64_t need)
{
	if (count > ULNET_MAX_PIECES)
		return -EMSGSIZE;
	for (uint32_t i = 0; i < count; i++) {
		uintptr_t base = (uintptr_t)iov[i].iov_base;

		if ((base == 0 && iov[i].iov_len != 0) || base + iov[i].iov_len < base)
			return -EINVAL;
		need -= UL_MIN(need, iov[i].iov_len);
	}
	return need == 0 ? 0 : -EINVAL;
}

static int
check_pi(const struct ulnet_buf *buf)
{
	struct ulnet_pi pi;

	if (ul_sized_read(&pi, sizeof(pi), buf->pi, FIRST_PI_SIZE) != 0)
		return -EINVAL;
	if ((pi.block_size != 512 && pi.block_size != 4096) || buf->length % pi.block_size != 0 ||
	    pi.unchecked > ULNET_PI_ALL || pi.reserved != 0)
		return -EINVAL;
	if (ul_buf_pi_length(buf) > UINT32_MAX)
		return -EMSGSIZE;
	if (pi.meta == NULL)
		return pi.meta_count == 0 ? 0 : -EINVAL;
	return check_pieces(pi.meta, pi.meta_count,
			    (uint64_t)buf->length / pi.block_size * ULNET_PI_TUPLE_SIZE);
}

int
ul_buf_check_list(const struct ulnet_buf *buf)
{
	int rc = 0;

	if (buf->flags != 0 || (buf->iov != NULL && buf->addr != NULL))
		return -EINVAL;
	if (buf->iov != NULL)
		rc = check_pieces(buf->iov, buf->iov_count, (uint64_t)buf->offset + buf->length);
	else if (buf->iov_count != 0 || (buf->addr == NULL && buf->length != 0))
		rc = -EINVAL;
	return rc == 0 && buf->pi != NULL ? check_pi(buf) : rc;
}

uint64_t
ul_buf_pi_length(const struct ulnet_buf *buf)
{
	return (uint64_t)(buf->length / buf->pi->block_size) * ul_pi_unit(buf->pi);
}

int
ul_buf_read_list(const struct ulnet_buf *buf, uint32_t offset, void *to, uint32_t length,
		 struct ul_pi_fault *fault)
{
	struct ul_cursor cursor;

	if (length == 0)
		return 0;
	if (buf->pi != NULL)
		return ul_pi_read(buf, offset, to, length, fault);
	cursor = ul_cursor_of(buf, offset);
	ul_cursor_read(&cursor, to, length);
	return 0;
}

int
ul_buf_write_list(const struct ulnet_buf *buf, uint32_t offset, const void *from, uint32_t length,
		  struct ul_pi_fault *fault)
{
	struct ul_cursor cursor;

	if (length == 0)
		return 0;
	if (buf->pi != NULL)
		return ul_pi_write(buf, offset, from, length, fault);
	cursor = ul_cursor_of(buf, offset);
	ul_cursor_write(&cursor, from, length);
	return 0;
}

static void
visit_pieces(struct ul_cursor cursor, uint32_t length, ul_piece_fn *fn, void *arg)
{
	while (length != 0) {
		char *piece;
		uint32_t size = ul_cursor_take(&cursor, length, &piece);

		fn((uintptr_t)piece, size, arg);
		length -= size;
	}
}

void
ul_buf_visit(const struct ulnet_buf *buf, uint32_t offset, uint32_t length, ul_piece_fn *fn,
	     void *arg)
{
	const struct ulnet_pi *pi = buf->pi;
	uint32_t first, blocks;

	if (pi == NULL) {
		visit_pieces(ul_cursor_of(buf, offset), length, fn, arg);
		return;
	}
	first = offset / ul_pi_unit(pi);
	blocks = length / ul_pi_unit(pi);
	visit_pieces(ul_cursor_of(buf, first * pi->block_size), blocks * pi->block_size, fn, arg);
	if (pi->meta != NULL)
		visit_pieces(ul_cursor_of_list(pi->meta, (uint64_t)first * ULNET_PI_TUPLE_SIZE),
			     blocks * ULNET_PI_TUPLE_SIZE, fn, arg);
}

static void
copy_pieces(struct ul_cursor to, struct ul_cursor from, uint32_t length)
{
	while (length != 0) {
		char *piece;
		uint32_t size = ul_cursor_take(&from, length, &piece);

		ul_cursor_write(&to, piece, size);
		length -= size;
	}
}

/* @length, rounded down to whole blocks if @buf has protection information. */
static uint32_t
whole_part(const struct ulnet_buf *buf, uint32_t length)
{
	return buf->pi != NULL ? length - length % ul_pi_unit(buf->pi) : length;
}

int
ul_buf_copy(const struct ulnet_buf *to, uint32_t to_offset, struct ul_pi_fault *to_fault,
	    const struct ulnet_buf *from, uint32_t from_offset, struct ul_pi_fault *from_fault,
	    uint32_t length)
{
	/* The two sides may differ in block size, so leave room for a partial and a whole block. */
	char wire[2 * UL_PI_MAX_UNIT];
	uint32_t staged = 0;

	if (length == 0)
		return 0;
	if (to->pi == NULL && from->pi == NULL) {
		copy_pieces(ul_cursor_of(to, to_offset), ul_cursor_of(from, from_offset), length);
		return 0;
	}
	if ((to->pi != NULL && !ul_pi_is_whole(to->pi, to_offset, length)) ||
	    (from->pi != NULL && !ul_pi_is_whole(from->pi, from_offset, length)))
		return -EINVAL;
	while (length != 0) {
		uint32_t in = whole_part(from, UL_MIN(length, (uint32_t)sizeof(wire) - staged));
		uint32_t out = whole_part(to, staged + in);
		int rc = ul_buf_read_list(from, from_offset, wire + staged, in, from_fault);

		if (rc == 0)
			rc = ul_buf_write_list(to, to_offset, wire, out, to_fault);
		if (rc != 0)
			return rc;
		staged += in - out;
		memmove(wire, wire + out, staged);
		from_offset += in;
		to_offset += out;
		length -= in;
	}
	return 0;
}

void
ul_copy_long_payload(void *to, const void *from, uint32_t length)
{
	ul_copy_in(to, from, length);
}
