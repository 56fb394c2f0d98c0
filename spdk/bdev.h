/* SPDX-License-Identifier: BSD-3-Clause */
/* The bdev that attaches a ulnet volume: what its life (bdev.c) and its I/O (bdev_io.c) share. */
#ifndef ULNET_SPDK_BDEV_H
#define ULNET_SPDK_BDEV_H

#include <spdk/bdev_module.h>
#include <ulnet/volume.h>

#include "initiator.h"

struct handle;

struct disk {
	struct spdk_bdev bdev;
	TAILQ_ENTRY(disk) link;
	/* The parameters of bdev_ulnet_create; 0 means the default. */
	char *name, *volume;
	uint32_t block_size, queue_depth, timeout_sec;
	struct spdk_uuid uuid;
	struct initiator_user initiator;

	struct spdk_jsonrpc_request *request; /* until the creation has been answered */
	struct job failure;   /* its status and error are the answer to a failed creation */
	struct handle *first; /* on the application thread; it follows the size */
	struct ulnet_volume_info info; /* as @first found it; other handles are its siblings */
	atomic_uint handles;           /* that are not closed yet */
	bool registered;
};

/* A disk's volume, open on one thread. */
struct handle {
	struct disk *disk;
	struct node_core *core;
	struct ulnet_volume *volume;
	TAILQ_HEAD(, disk_io) ios;
	struct spdk_poller *closer;
};

/* The driver's part of a bdev I/O. */
struct disk_io {
	TAILQ_ENTRY(disk_io) link;
	struct handle *handle;
	ulnet_handle_t id;
	struct spdk_bdev_io *abort;         /* an abort that waits for this I/O to end */
	struct spdk_io_channel_iter *reset; /* likewise a reset */
};

extern struct spdk_bdev_module ulnet_bdev_module;

/*
 * Open the volume on this thread. @opts has the callbacks, and the rest is filled in. Returns 0 or
 * a negative errno.
 */
int handle_open(struct disk *disk, struct ulnet_volume_opts *opts, struct handle **opened);

/* The disk's last handle to close sends disk_closed() to the application thread. */
void handle_close(struct handle *handle);
void disk_closed(void *arg); /* @arg is the disk */

int disk_create_channel(void *disk, void *context);
void disk_destroy_channel(void *disk, void *context);
void disk_submit(struct spdk_io_channel *channel, struct spdk_bdev_io *bdev_io);
bool disk_supports(void *disk, enum spdk_bdev_io_type type);

/* For the module's end: give up the creations under way; and whether every disk has gone. */
void disks_stop(void);
bool disks_are_gone(void);

#endif
