/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume service of one core. Thread: that core's. */
#ifndef TARGET_LANE_H
#define TARGET_LANE_H

#include <ulnet/engine.h>

#include "disk.h"
#include "sessions.h"
#include "store.h"

/* Requests that a lane holds, and so the most operations that its disk has at once. */
#define LANE_REQUESTS 512

/* What all lanes share. */
struct target {
	struct store *stores;
	unsigned store_count;
	struct sessions *sessions;
};

struct lane;

/* It runs from ulnet_poll() and disk_poll(). Returns 0 or a negative errno. */
int lane_create(const struct target *target, struct ulnet_core *core, struct disk *disk,
		struct lane **created);

/* -EAGAIN while requests are under way: poll both, then call it again. */
int lane_destroy(struct lane *lane);

#endif
