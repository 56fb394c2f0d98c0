/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded test data, and descriptions of buffers. */
#ifndef UL_TEST_RIG_DATA_H
#define UL_TEST_RIG_DATA_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#define KIB 1024U
#define MIB 1048576U

/* A list of strings that ends with NULL, as the settings of a net are. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Write pseudo-random bytes that depend only on @seed. */
void fill(void *bytes, size_t length, uint64_t seed);
bool all_are(const void *bytes, size_t length, int value);

/* Decode pairs of hex digits up to the first other character. Returns the number of bytes. */
size_t from_hex(const char *hex, void *bytes, size_t room);

static inline struct ulnet_buf
flat(void *addr, uint32_t length)
{
	return (struct ulnet_buf){.addr = addr, .length = length};
}

/* @count pieces of @size bytes, one every @stride, described in @iov. */
struct ulnet_buf strided(struct iovec *iov, char *base, uint32_t count, uint32_t size,
			 size_t stride);

#endif
