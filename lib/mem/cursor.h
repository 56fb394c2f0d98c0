/* SPDX-License-Identifier: BSD-3-Clause */
/* Walking the pieces of a checked buffer. The caller never asks for more than the buffer holds. */
#ifndef UL_MEM_CURSOR_H
#define UL_MEM_CURSOR_H

#include <ulnet/buf.h>

#include "util/base.h"

struct ul_cursor {
	char *at;
	size_t left; /* in this piece */
	const struct iovec *next;
};

static inline struct ul_cursor
ul_cursor_of_list(const struct iovec *iov, uint64_t offset)
{
	struct ul_cursor cursor = {.next = iov};

	while (offset != 0) {
		size_t skip = UL_MIN(offset, cursor.next->iov_len);

		if (skip != 0)
			cursor.at = (char *)cursor.next->iov_base + skip;
		cursor.left = cursor.next->iov_len - skip;
		cursor.next++;
		offset -= skip;
	}
	return cursor;
}

/* @offset counts data bytes, without tuples. */
static inline struct ul_cursor
ul_cursor_of(const struct ulnet_buf *buf, uint32_t offset)
{
	uint64_t start = (uint64_t)buf->offset + offset;

	if (buf->iov != NULL)
		return ul_cursor_of_list(buf->iov, start);
	return (struct ul_cursor){.at = (char *)buf->addr + start, .left = SIZE_MAX};
}

/* Advance over the next contiguous bytes, 1 to @max of them. Returns how many, at *@addr. */
static inline uint32_t
ul_cursor_take(struct ul_cursor *cursor, uint32_t max, char **addr)
{
	uint32_t length;

	while (cursor->left == 0) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a plain buffer never ends */
		cursor->at = cursor->next->iov_base;
		cursor->left = cursor->next->iov_len;
		cursor->next++;
	}
	length = (uint32_t)UL_MIN(cursor->left, max);
	*addr = cursor->at;
	cursor->at += length;
	cursor->left -= length;
	return length;
}

static inline void
ul_cursor_read(struct ul_cursor *cursor, void *to, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		char *piece;
		uint32_t size = ul_cursor_take(cursor, length - done, &piece);

		memcpy((char *)to + done, piece, size);
		done += size;
	}
}

/* @from may overlap the buffer, as it can on 0@lo. */
static inline void
ul_cursor_write(struct ul_cursor *cursor, const void *from, uint32_t length)
{
	for (uint32_t done = 0; done < length;) {
		char *piece;
		uint32_t size = ul_cursor_take(cursor, length - done, &piece);

		memmove(piece, (const char *)from + done, size);
		done += size;
	}
}

#endif
