/* SPDX-License-Identifier: BSD-3-Clause */
/* Unaligned wire fields. They are little-endian unless @big says otherwise. */
#ifndef UL_UTIL_BYTES_H
#define UL_UTIL_BYTES_H

#include <endian.h>

#include "util/base.h"

#define UL_WIRE_FIELD(bits)                                                                        \
	static inline uint##bits##_t ul_get##bits(const uint8_t *at)                               \
	{                                                                                          \
		uint##bits##_t value;                                                              \
                                                                                                   \
		memcpy(&value, at, sizeof(value));                                                 \
		return le##bits##toh(value);                                                       \
	}                                                                                          \
	static inline uint##bits##_t ul_get##bits##_as(const uint8_t *at, bool big)                \
	{                                                                                          \
		return big ? __builtin_bswap##bits(ul_get##bits(at)) : ul_get##bits(at);           \
	}                                                                                          \
	static inline void ul_put##bits(uint8_t *at, uint##bits##_t value)                         \
	{                                                                                          \
		value = htole##bits(value);                                                        \
		memcpy(at, &value, sizeof(value));                                                 \
	}

UL_WIRE_FIELD(16)
UL_WIRE_FIELD(32)
UL_WIRE_FIELD(64)

/*
 * Put this between copying fields out of memory that a peer can write and checking the copies, so
 * that the compiler cannot read that memory again after the check.
 */
#define UL_FIELDS_READ() atomic_signal_fence(memory_order_seq_cst)

#endif
