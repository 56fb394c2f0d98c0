/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's volumes, as NBD exports. Thread: any of nbdkit's; each call takes the core's lock.
 */
#ifndef NBD_EXPORT_H
#define NBD_EXPORT_H

#include <ulnet/volume.h>

#include "settings.h"

struct nbd_export;

/* Open the volume @name, or bring its size up to date. Returns 0 or a negative errno. */
int export_get(const struct settings *settings, const char *name, struct nbd_export **got,
	       struct ulnet_volume_info *info);

/* The volume stays open, so that the next client gets the same storage and hears of lost writes. */
void export_put(struct nbd_export *exp);

/* As queue_run(). */
int export_run(struct nbd_export *exp, const struct ulnet_volume_io *io);

/* Call @fn for each of the target's volumes until it fails. Returns 0 or a negative errno. */
int exports_list(const struct settings *settings, int (*fn)(const char *name, void *arg),
		 void *arg);

/* No request may be under way. */
void exports_close(void);

#endif
