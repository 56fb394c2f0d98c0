/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume service of one core. Thread: that core's. */
#ifndef TARGET_LANE_H
#define TARGET_LANE_H

#include <ulnet/engine.h>

#include "disk.h"
#include "sessions.h"
#include "store.h"

/* The most requests that a core holds, and so the most disk operations that it has in flight. */
#define LANE_REQUESTS 512

/* What all cores share. */
struct target {
	struct store *stores;
	unsigned store_count;
	struct sessions *sessions;
};

struct lane;

/* Start serving on @core, driven by ulnet_poll() and disk_poll(). Returns 0 or a negative errno. */
int lane_create(const struct target *target, struct ulnet_core *core, struct disk *disk,
		struct lane **created);

/* Returns -EAGAIN while requests are in flight: poll the core and the disk, then call again. */
int lane_destroy(struct lane *lane);

#endif
