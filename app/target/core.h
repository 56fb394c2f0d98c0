/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume service of one core. Thread: that core's. */
#ifndef TARGET_CORE_H
#define TARGET_CORE_H

#include <ulnet/engine.h>

#include "disk.h"
#include "sessions.h"
#include "store.h"

/* The most requests that a core holds, and so the most disk operations that it has in flight. */
#define CORE_REQUESTS 512

/* What all cores share. */
struct target {
	struct store *stores;
	unsigned store_count;
	struct sessions *sessions;
};

struct target_core;

/* Start serving on @core, driven by ulnet_poll() and disk_poll(). Returns 0 or a negative errno. */
int target_core_create(const struct target *target, struct ulnet_core *core, struct disk *disk,
		       struct target_core **created);

/* Returns -EAGAIN while requests are in flight: poll the core and the disk, then call again. */
int target_core_destroy(struct target_core *tcore);

#endif
