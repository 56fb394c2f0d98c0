/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The description of a volume that `volume_add` takes and `export` prints: a JSON object with a
 * name and a path, and whichever of read_only, pi, id, allow and allow_read_only are set. Its texts
 * may be any bytes. These calls return NULL if memory is short.
 */
#ifndef APP_COMMON_VOLUME_H
#define APP_COMMON_VOLUME_H

#include <jansson.h>
#include <ulnet/config.h>

json_t *app_volume_describe(const struct ulnet_config_volume *volume);

/* @path, after the working directory if it is relative. Symbolic links stay, as /dev/disk needs. */
json_t *app_absolute_path(const char *path);

#endif
