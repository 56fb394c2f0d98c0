/* SPDX-License-Identifier: BSD-3-Clause */
/* Public structures that start with their size. */
#include "util/sized.h"

/* A size beyond this is an uninitialised field, not a newer header. */
#define SIZE_LIMIT 4096

int
ul_sized_read(void *out, size_t out_size, const void *in, size_t first_size)
{
	uint32_t size;

	memset(out, 0, out_size);
	if (in == NULL)
		return 0;
	memcpy(&size, in, sizeof(size));
	if (size < first_size || size > SIZE_LIMIT)
		return -EINVAL;
	for (size_t i = out_size; i < size; i++)
		if (((const char *)in)[i] != 0)
			return -E2BIG;
	memcpy(out, in, UL_MIN(size, out_size));
	return 0;
}

int
ul_sized_write(void *out, const void *in, size_t in_size)
{
	uint32_t size;

	if (out == NULL)
		return -EINVAL;
	memcpy(&size, out, sizeof(size));
	if (size <= sizeof(size) || size > SIZE_LIMIT)
		return -EINVAL;
	memset(out, 0, size);
	memcpy(out, in, UL_MIN(size, in_size));
	memcpy(out, &size, sizeof(size));
	return 0;
}
