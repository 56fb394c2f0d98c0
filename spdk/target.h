/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The target that serves bdevs: its threads (target.c), its volumes (target_volume.c) and their I/O
 * (backend.c). Thread: the application thread, but for the back end's functions.
 */
#ifndef ULNET_SPDK_TARGET_H
#define ULNET_SPDK_TARGET_H

#include <spdk/bdev_module.h>
#include <spdk/jsonrpc.h>
#include <ulnet/log.h>
#include <ulnet/target.h>

#include "worker.h"

/* The library's target; or NULL, after answering @request with why there is none. */
struct ulnet_target *target_for(struct spdk_jsonrpc_request *request);

/* Where volumes keep what a restarted target needs; NULL for the default. */
const char *target_state_dir(void);

/* Whether the target is being deleted, which closes every volume. It takes no more jobs then. */
bool target_is_ending(void);

/* One of the target's volumes has been freed. */
void target_volume_gone(void);

void target_write_config(struct spdk_json_write_ctx *w);

/* Delete the target, if there is one, and refuse another. Then call @done. */
void target_shut_down(void (*done)(void));

bool volumes_are_gone(void);
void volumes_write_config(struct ulnet_target *target, struct spdk_json_write_ctx *w);

/* What the back end needs of a volume; it is the back end's argument. */
struct served_bdev {
	struct spdk_bdev_desc *desc;
	bool writable;
};

void backend_init(void);
void backend_fini(spdk_io_device_unregister_cb done);
bool backend_needs_flush(const struct served_bdev *served);

/* Describe @served in @opts, and set @backend's functions other than close(). */
void backend_describe(const struct served_bdev *served, struct ulnet_target_volume_opts *opts,
		      struct ulnet_backend *backend);

#endif
