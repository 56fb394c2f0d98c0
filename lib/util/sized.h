/* SPDX-License-Identifier: BSD-3-Clause */
/* Public structures that start with their size, as older and newer callers pass them. */
#ifndef UL_UTIL_SIZED_H
#define UL_UTIL_SIZED_H

#include "util/base.h"

/*
 * Copy the caller's @in, which may be NULL, to @out, and zero the fields that @in lacks. -EINVAL if
 * @in is smaller than @first_size, its size when first released; -E2BIG if it sets unknown fields.
 */
int ul_sized_read(void *out, size_t out_size, const void *in, size_t first_size);

/* Fill as much of the caller's @out as its size field allows, leaving that field alone. */
int ul_sized_write(void *out, const void *in, size_t in_size);

/* The size of @type up to and including @member. */
#define UL_SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))

#endif
