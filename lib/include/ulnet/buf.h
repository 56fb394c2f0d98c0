/* SPDX-License-Identifier: BSD-3-Clause */
/* How an operation describes its memory. */
#ifndef ULNET_BUF_H
#define ULNET_BUF_H

#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ULNET_MAX_PIECES 257       /**< the most entries in one scatter list */
#define ULNET_MAX_PAYLOAD 1048576U /**< bytes of one operation on the wire, tuples included */
#define ULNET_MAX_LENT 3976U       /**< the longest PUT that ULNET_EXPOSE_LEND takes by default */
#define ULNET_MAX_EAGER 8584U      /**< the most to which max_size can raise that */

/** The fields of a T10 protection tuple. */
enum ulnet_pi_field {
	ULNET_PI_GUARD = 1,
	ULNET_PI_APP_TAG = 2,
	ULNET_PI_REF_TAG = 4,
	ULNET_PI_ALL = 7,
};

#define ULNET_PI_TUPLE_SIZE 8U

/**
 * T10 protection information. On the wire each block of data is followed by its tuple, and the
 * lengths and offsets of operations and events count those wire bytes, in whole blocks.
 *
 * Without a metadata list, tuples are generated when sending, and checked and stripped when
 * receiving. With one, they are checked and taken from it, or checked and stored in it.
 * A mismatch ends the transfer with -EBADMSG; the contents of a sink are then undefined.
 */
struct ulnet_pi {
	uint32_t size;
	uint32_t block_size; /**< 512 or 4096 */
	uint32_t unchecked;  /**< enum ulnet_pi_field: the fields not to check */
	uint32_t ref_tag;    /**< of the buffer's first block; each next block adds 1 */
	uint16_t app_tag;
	uint16_t reserved;
	uint32_t meta_count;
	const struct iovec *meta; /**< 8 bytes for each block, or NULL */
};

/**
 * @p length bytes, starting @p offset bytes into either the memory at @p addr or the scatter list
 * @p iov. Any memory works; memory in a region (mem.h) is faster. The list and @p pi are not
 * copied: like the data, they belong to ulnet until the final event.
 *
 * This structure is embedded in others, so its size is fixed. New kinds of buffer will be told
 * apart by @p flags.
 */
struct ulnet_buf {
	void *addr;
	const struct iovec *iov;
	const struct ulnet_pi *pi; /**< or NULL */
	uint32_t iov_count;
	uint32_t offset;
	uint32_t length; /**< of the data, without tuples */
	uint32_t flags;  /**< zero */
};

#ifdef __cplusplus
}
#endif

#endif
