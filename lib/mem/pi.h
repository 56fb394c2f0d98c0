/* SPDX-License-Identifier: BSD-3-Clause */
/* T10 protection information in software, for buffers with buf->pi. Offsets count wire bytes. */
#ifndef UL_MEM_PI_H
#define UL_MEM_PI_H

#include "mem/buf.h"

#define UL_PI_MAX_UNIT (4096 + ULNET_PI_TUPLE_SIZE)

/* The wire bytes of one block. */
static inline uint32_t
ul_pi_unit(const struct ulnet_pi *pi)
{
	return pi->block_size + ULNET_PI_TUPLE_SIZE;
}

static inline bool
ul_pi_is_whole(const struct ulnet_pi *pi, uint32_t offset, uint32_t length)
{
	return offset % ul_pi_unit(pi) == 0 && length % ul_pi_unit(pi) == 0;
}

/* As ul_buf_read() and ul_buf_write(). */
int ul_pi_read(const struct ulnet_buf *buf, uint32_t offset, void *to, uint32_t length,
	       struct ul_pi_fault *fault);
int ul_pi_write(const struct ulnet_buf *buf, uint32_t offset, const void *from, uint32_t length,
		struct ul_pi_fault *fault);
/* Store @count checked tuples in pi->meta, unless that is NULL, starting at block @first. */
void ul_pi_store_tuples(const struct ulnet_pi *pi, uint32_t first, uint32_t count,
			const void *tuples);

#endif
