/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded test data, and descriptions of buffers. */
#include "rig/data.h"

#include <ctype.h>
#include <stdlib.h>

#include "rig/cases.h"

void
fill(void *bytes, size_t length, uint64_t seed)
{
	uint8_t *at = bytes;
	uint64_t word = test_random(&seed);

	for (; length >= sizeof(word); length -= sizeof(word), word = test_random(&seed))
		at = mempcpy(at, &word, sizeof(word));
	if (length != 0)
		memcpy(at, &word, length);
}

bool
all_are(const void *bytes, size_t length, int value)
{
	const uint8_t *at = bytes;

	return length == 0 || (at[0] == value && memcmp(at, at + 1, length - 1) == 0);
}

size_t
from_hex(const char *hex, void *bytes, size_t room)
{
	size_t count = 0;

	for (; isxdigit((unsigned char)hex[0]) && isxdigit((unsigned char)hex[1]); hex += 2) {
		CHECK(count < room);
		((uint8_t *)bytes)[count++] =
			(uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
	}
	return count;
}

struct ulnet_buf
strided(struct iovec *iov, char *base, uint32_t count, uint32_t size, size_t stride)
{
	for (uint32_t i = 0; i < count; i++)
		iov[i] = (struct iovec){base + i * stride, size};
	return (struct ulnet_buf){.iov = iov, .iov_count = count, .length = count * size};
}
