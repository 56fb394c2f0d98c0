/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking memory that a core is about to copy with no device involved. */
#ifndef UL_MEM_PROBE_H
#define UL_MEM_PROBE_H

#include "runtime/runtime.h"

/*
 * -EFAULT if a range larger than a message has a part outside any region that cannot be read or,
 * for a sink, written. Such parts cost a system call. Thread: @core.
 */
int ul_buf_probe(const struct ulnet_core *core, const struct ulnet_buf *buf, uint32_t offset,
		 uint32_t length, bool sink);

#endif
