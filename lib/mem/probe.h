/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking that memory is mapped before a core copies it, where no MR would reveal a bad range. */
#ifndef UL_MEM_PROBE_H
#define UL_MEM_PROBE_H

#include "runtime/runtime.h"

/*
 * -EFAULT if the range cannot be read or, for a @sink, written. Only ranges longer than a message
 * are checked, and only their parts outside any region, at one system call each. Thread: @core.
 */
int ul_buf_probe(const struct ulnet_core *core, const struct ulnet_buf *buf, uint32_t offset,
		 uint32_t length, bool sink);

#endif
