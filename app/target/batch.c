/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that are opened first and served later. */
#include "batch.h"

#include <errno.h>
#include <stdlib.h>
#include <ulnet/control.h>

int
batch_open(struct batch *batch, json_t *volume, const char *place)
{
	struct file_opts opts = {
		.name = volume_text(volume, "name"),
		.path = volume_text(volume, "path"),
		.id = volume_text(volume, "id"),
		.read_only = volume_flag(volume, "read_only"),
		.pi = volume_flag(volume, "pi"),
	};
	char error[FILE_ERROR_SIZE];
	struct file *file;
	int rc;

	if (volume == NULL)
		return ulnet_command_fail(-ENOMEM, "out of memory for a volume");
	if (batch->count == ULNET_TARGET_MAX_VOLUMES)
		return ulnet_command_fail(-ENOSPC, "too many volumes: the limit is %u",
					  ULNET_TARGET_MAX_VOLUMES);
	rc = file_open(&opts, &file, error);
	if (rc != 0)
		return ulnet_command_fail(rc, "%s%s%s", place != NULL ? place : "",
					  place != NULL ? ": " : "", error);
	batch->items[batch->count++] = (struct batch_item){json_incref(volume), file};
	return 0;
}

/* The strings of @array and a NULL, for the caller to free; or NULL. */
static const char **
texts_of(const json_t *array)
{
	const char **texts = calloc(json_array_size(array) + 1, sizeof(*texts));

	for (size_t i = 0; texts != NULL && i < json_array_size(array); i++)
		texts[i] = json_string_value(json_array_get(array, i));
	return texts;
}

int
batch_serve(struct batch_item *item, struct ulnet_target *target)
{
	const char **writers = texts_of(json_object_get(item->volume, "allow"));
	const char **readers = texts_of(json_object_get(item->volume, "allow_read_only"));
	int rc = writers != NULL && readers != NULL
			 ? file_serve(item->file, target,
				      &(struct ulnet_target_access){writers, readers})
			 : ulnet_command_fail(-ENOMEM, "out of memory for the access lists");

	free(writers);
	free(readers);
	if (rc == 0)
		item->file = NULL;
	return rc;
}

void
batch_clear(struct batch *batch)
{
	while (batch->count > 0) {
		struct batch_item *item = &batch->items[--batch->count];

		if (item->file != NULL)
			file_close(item->file);
		json_decref(item->volume);
	}
}
