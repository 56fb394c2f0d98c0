/* SPDX-License-Identifier: BSD-3-Clause */
/* What ramdisk_target.c and ramdisk_client.c agree on. */
#ifndef RAMDISK_H
#define RAMDISK_H

#include <stdint.h>

#define RAMDISK_PORTAL 40
#define RAMDISK_SIZE (16U << 20)
#define RAMDISK_PORT "service=9987" /* needs no privilege */

/* A request's message, little-endian. Its bulk buffer gives the length and the direction. */
struct ramdisk_request {
	uint64_t offset;
};

#endif
