/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The target's volumes, from the command line, the configuration files and the control socket. Each
 * is described by a JSON object: see common/volume.h.
 *
 * The library's own commands remove volumes and change their access lists, so the library is asked
 * about both; this module remembers how each volume was opened, and where it came from. No file is
 * opened under the lock, so a disk that hangs holds up only the command that named it.
 */
#ifndef TARGET_VOLUMES_H
#define TARGET_VOLUMES_H

#include <pthread.h>

#include "batch.h"
#include "common/volume.h"

/*
 * Open the volumes of @flagged, an object that maps the names given with --volume to descriptions,
 * and those of @config, which may be NULL. This and volumes_serve() return 0, or the exit status
 * after printing the error. Call volumes_finish() even after a failure, once the target has been
 * destroyed.
 */
int volumes_open(json_t *flagged, const struct ulnet_config *config);

/* Serve what was opened, and offer the commands volume_add and volume_export. */
int volumes_serve(struct ulnet_engine *engine, struct ulnet_target *target);

/* Withdraw the commands, before the target is destroyed. */
void volumes_withdraw(struct ulnet_engine *engine);
void volumes_finish(void);

/*
 * Make the volumes that come from files match @config, or change nothing; one call at a time. The
 * names of those that were added, removed and reopened go in @report. Returns as a command does.
 */
int volumes_reload(const struct ulnet_config *config, json_t *report);

/* The rest is for reload.c. */

extern struct volumes {
	struct ulnet_target *target;
	json_t *flagged;
	pthread_mutex_t lock;
	/* Under the lock. Both map names to descriptions, and may have volumes that are gone. */
	json_t *served;
	json_t *from_files;
} volumes;

/* Under the lock. Both return 0, or a negative errno with ulnet_last_error() set. */
int volumes_forget_removed(void);
int volumes_serve_one(struct batch_item *item, bool from_files);

/* Find the next volume of @config from number *@index on, skipping the names given with --volume.
 */
bool volumes_next_in_files(const struct ulnet_config *config, uint32_t *index,
			   struct ulnet_config_volume *volume);

/* Set the error text, and return -ENOMEM. */
int volumes_no_memory(void);

#endif
