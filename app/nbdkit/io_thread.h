/* SPDX-License-Identifier: BSD-3-Clause */
/* The I/O thread, which owns the volume and carries out the commands of nbdkit's threads. */
#ifndef NBD_IO_THREAD_H
#define NBD_IO_THREAD_H

#include <ulnet/volume.h>

#include "settings.h"

struct io_thread;

/* Start an engine and open the volume. On failure calls startup_fail() and returns NULL. */
struct io_thread *io_thread_start(const struct settings *settings, struct ulnet_volume_info *info);

/* No command may be under way. */
void io_thread_stop(struct io_thread *iot);

/*
 * Carry out an I/O of any offset and length, and wait. Returns 0 or a negative errno. Thread: an
 * nbdkit thread that is serving a request.
 */
int io_thread_run(struct io_thread *iot, uint32_t op, uint32_t flags, void *buf, uint64_t length,
		  uint64_t offset);

#endif
