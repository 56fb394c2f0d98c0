/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that are opened first and served later, so that one bad file can stop them all. */
#ifndef TARGET_BATCH_H
#define TARGET_BATCH_H

#include <jansson.h>

#include "file.h"

struct batch {
	unsigned count;
	struct batch_item {
		json_t *volume;    /* its description: see common/volume.h */
		struct file *file; /* NULL once it is served */
	} items[ULNET_TARGET_MAX_VOLUMES];
};

/* These return 0, or a negative errno with ulnet_last_error() set. @place may be NULL. */
int batch_open(struct batch *batch, json_t *volume, const char *place);
int batch_serve(struct batch_item *item, struct ulnet_target *target);

/* Close the files that are not served, and empty the batch. */
void batch_clear(struct batch *batch);

static inline const char *
volume_text(const json_t *volume, const char *key)
{
	return json_string_value(json_object_get(volume, key));
}

static inline bool
volume_flag(const json_t *volume, const char *key)
{
	return json_is_true(json_object_get(volume, key));
}

#endif
