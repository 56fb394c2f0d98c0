/* SPDX-License-Identifier: BSD-3-Clause */
/* The I/O thread, which owns the volume and carries out the commands of nbdkit's threads. */
#ifndef NBD_PUMP_H
#define NBD_PUMP_H

#include <ulnet/volume.h>

#include "settings.h"

struct pump;

/* Start an engine and open the volume. On failure calls startup_fail() and returns NULL. */
struct pump *pump_start(const struct settings *settings, struct ulnet_volume_info *info);

/* No command may be under way. */
void pump_stop(struct pump *pump);

/*
 * Carry out an I/O of any offset and length, and wait. Returns 0 or a negative errno.
 * Thread: one of nbdkit's, in a request.
 */
int pump_run(struct pump *pump, uint32_t op, uint32_t flags, void *buf, uint64_t length,
	     uint64_t offset);

#endif
