/* SPDX-License-Identifier: BSD-3-Clause */
/* The description of a volume. */
#include "common/volume.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/volume.h>
#include <unistd.h>

/* A reload compares paths as text. ".." has to stay, as it may follow a symbolic link. */
static void
drop_empty_steps(char *path)
{
	char *to = path;

	for (const char *from = path; *from != '\0'; from++) {
		if (strncmp(from, "/./", 3) == 0)
			from++;
		else if (strncmp(from, "//", 2) != 0)
			*to++ = *from;
	}
	*to = '\0';
}

json_t *
app_absolute_path(const char *path)
{
	char *here = path[0] != '/' ? getcwd(NULL, 0) : NULL, *whole;
	json_t *text = NULL;

	if (asprintf(&whole, "%s%s%s", here != NULL ? here : "", here != NULL ? "/" : "", path) >=
	    0) {
		drop_empty_steps(whole);
		text = json_string_nocheck(whole);
		free(whole);
	}
	free(here);
	return text;
}

static int
add_ranges(json_t *volume, const char *key, const char *const *ranges)
{
	int rc;

	if (ranges == NULL || *ranges == NULL)
		return 0;
	rc = json_object_set_new(volume, key, json_array());
	for (; rc == 0 && *ranges != NULL; ranges++)
		rc = json_array_append_new(json_object_get(volume, key),
					   json_string_nocheck(*ranges));
	return rc;
}

json_t *
app_volume_describe(const struct ulnet_config_volume *volume)
{
	json_t *all = json_pack("{so so}", "name", json_string_nocheck(volume->name), "path",
				app_absolute_path(volume->path));
	int rc = 0;

	if (volume->flags & ULNET_VOLUME_READ_ONLY)
		rc |= json_object_set_new(all, "read_only", json_true());
	if (volume->flags & ULNET_VOLUME_PI)
		rc |= json_object_set_new(all, "pi", json_true());
	if (volume->id != NULL)
		rc |= json_object_set_new(all, "id", json_string_nocheck(volume->id));
	rc |= add_ranges(all, "allow", volume->allow);
	rc |= add_ranges(all, "allow_read_only", volume->allow_read_only);
	if (rc == 0)
		return all;
	json_decref(all);
	return NULL;
}
