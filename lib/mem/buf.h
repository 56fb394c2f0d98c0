/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and writing an application's buffer. Offsets and lengths count wire bytes. */
#ifndef UL_MEM_BUF_H
#define UL_MEM_BUF_H

#include <ulnet/buf.h>

#include "util/base.h"

/* Where protection information did not match. */
struct ul_pi_fault {
	uint32_t field, block;
};

int ul_buf_check_list(const struct ulnet_buf *buf);
uint64_t ul_buf_pi_length(const struct ulnet_buf *buf);
int ul_buf_read_list(const struct ulnet_buf *buf, uint32_t offset, void *to, uint32_t length,
		     struct ul_pi_fault *fault);
int ul_buf_write_list(const struct ulnet_buf *buf, uint32_t offset, const void *from,
		      uint32_t length, struct ul_pi_fault *fault);

/* Whether @buf is one contiguous range without protection information. */
static inline bool
ul_buf_is_plain(const struct ulnet_buf *buf)
{
	return ((uintptr_t)buf->iov | (uintptr_t)buf->pi) == 0;
}

/* 0, -EINVAL, or -EMSGSIZE for too many pieces or a wire length past 32 bits. */
static inline int
ul_buf_check(const struct ulnet_buf *buf)
{
	if (UL_LIKELY(ul_buf_is_plain(buf) && buf->addr != NULL &&
		      (buf->iov_count | buf->flags) == 0))
		return 0;
	return ul_buf_check_list(buf);
}

/* The length on the wire, tuples included, of a buffer that passed ul_buf_check(). */
static inline uint32_t
ul_buf_length(const struct ulnet_buf *buf)
{
	return UL_LIKELY(buf->pi == NULL) ? buf->length : (uint32_t)ul_buf_pi_length(buf);
}

void ul_copy_long_payload(void *to, const void *from, uint32_t length);

/* Copy a payload out of a receive buffer. */
static UL_INLINE void
ul_copy_payload(void *to, const void *from, uint32_t length)
{
	if (UL_LIKELY(length < 1024))
		ul_copy(to, from, length);
	else
		ul_copy_long_payload(to, from, length);
}

/*
 * Copy a range out of, or into, @buf; the range must lie within it. Only a buffer with protection
 * information can fail: -EBADMSG with @fault filled in, or -EINVAL for a range of partial blocks.
 */
static UL_INLINE int
ul_buf_read(const struct ulnet_buf *buf, uint32_t offset, void *to, uint32_t length,
	    struct ul_pi_fault *fault)
{
	if (UL_UNLIKELY(!ul_buf_is_plain(buf)))
		return ul_buf_read_list(buf, offset, to, length, fault);
	if (length != 0)
		ul_copy(to, (const char *)buf->addr + buf->offset + offset, length);
	return 0;
}

static UL_INLINE int
ul_buf_write(const struct ulnet_buf *buf, uint32_t offset, const void *from, uint32_t length,
	     struct ul_pi_fault *fault)
{
	if (UL_UNLIKELY(!ul_buf_is_plain(buf)))
		return ul_buf_write_list(buf, offset, from, length, fault);
	if (length != 0)
		ul_copy_payload((char *)buf->addr + buf->offset + offset, from, length);
	return 0;
}

typedef void ul_piece_fn(uintptr_t addr, uint32_t length, void *arg);

/* Call @fn for each piece of memory under the range, metadata included. */
void ul_buf_visit(const struct ulnet_buf *buf, uint32_t offset, uint32_t length, ul_piece_fn *fn,
		  void *arg);

/* Copy between two buffers, for 0@lo. Only the side that fails has its fault filled in. */
int ul_buf_copy(const struct ulnet_buf *to, uint32_t to_offset, struct ul_pi_fault *to_fault,
		const struct ulnet_buf *from, uint32_t from_offset, struct ul_pi_fault *from_fault,
		uint32_t length);

#endif
