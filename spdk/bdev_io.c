/* SPDX-License-Identifier: BSD-3-Clause */
/* I/O on a ulnet bdev. Each channel has a handle of its own, and SPDK's buffers go to it as they
 * are. */
#include <spdk/string.h>

#include "bdev.h"

#define DEFAULT_QUEUE_DEPTH 256
#define CLOSE_POLL_US 500

int
handle_open(struct disk *disk, struct ulnet_volume_opts *opts, struct handle **opened)
{
	struct handle *handle = calloc(1, sizeof(*handle));
	int rc;

	if (handle == NULL)
		return -ENOMEM;
	opts->size = sizeof(*opts);
	opts->depth = disk->queue_depth != 0 ? disk->queue_depth : DEFAULT_QUEUE_DEPTH;
	opts->target = disk->initiator.target;
	opts->name = disk->volume;
	opts->timeout_ms = 1000 * disk->timeout_sec;
	handle->core = node_get_core(disk->initiator.node);
	rc = handle->core != NULL ? ulnet_volume_open(handle->core->core, opts, &handle->volume)
				  : -EBUSY;
	if (rc != 0) {
		if (handle->core != NULL)
			node_put_core(handle->core);
		free(handle);
		return rc;
	}
	handle->disk = disk;
	TAILQ_INIT(&handle->ios);
	disk->handles++;
	*opened = handle;
	return 0;
}

static int
ulnet_close_poller(void *arg)
{
	struct handle *handle = arg;

	if (ulnet_volume_close(handle->volume) == -EAGAIN)
		return SPDK_POLLER_IDLE;
	spdk_poller_unregister(&handle->closer);
	node_put_core(handle->core);
	if (--handle->disk->handles == 0)
		spdk_thread_send_msg(spdk_thread_get_app_thread(), disk_closed, handle->disk);
	free(handle);
	return SPDK_POLLER_BUSY;
}

void
handle_close(struct handle *handle)
{
	handle->closer = SPDK_POLLER_REGISTER(ulnet_close_poller, handle, CLOSE_POLL_US);
}

/* A sibling stays usable whatever its open reports: its I/O gets the errors. */
static void
ignore_open(int status, void *arg)
{
	(void)status;
	(void)arg;
}

int
disk_create_channel(void *disk, void *context)
{
	struct ulnet_volume_opts opts = {.fn = ignore_open,
					 .sibling = &((struct disk *)disk)->info};

	return handle_open(disk, &opts, context);
}

void
disk_destroy_channel(void *disk, void *context)
{
	(void)disk;
	handle_close(*(struct handle **)context);
}

static struct handle *
handle_of(struct spdk_io_channel *channel)
{
	return *(struct handle **)spdk_io_channel_get_ctx(channel);
}

static void
complete(struct spdk_bdev_io *bdev_io, int status)
{
	if (status == 0)
		spdk_bdev_io_complete(bdev_io, SPDK_BDEV_IO_STATUS_SUCCESS);
	else if (status == -ECANCELED)
		spdk_bdev_io_complete(bdev_io, SPDK_BDEV_IO_STATUS_ABORTED);
	else
		spdk_bdev_io_complete_aio_status(bdev_io, status);
}

static void reset_channel(struct spdk_io_channel_iter *reset);

static void
on_io(int status, void *arg)
{
	struct disk_io *io = arg;
	struct spdk_bdev_io *abort = io->abort;
	struct spdk_io_channel_iter *reset = io->reset;

	TAILQ_REMOVE(&io->handle->ios, io, link);
	io->handle->core->active--;
	complete(spdk_bdev_io_from_ctx(io), status);
	if (abort != NULL)
		complete(abort, status == -ECANCELED ? 0 : -EALREADY);
	if (reset != NULL)
		reset_channel(reset);
}

static void
start(struct handle *handle, struct spdk_bdev_io *bdev_io, uint32_t op)
{
	struct disk_io *io = (struct disk_io *)bdev_io->driver_ctx;
	struct ulnet_volume_io args = {.size = sizeof(args), .op = op, .fn = on_io, .arg = io};
	int rc;

	if (op != ULNET_VOLUME_FLUSH) {
		args.offset = bdev_io->u.bdev.offset_blocks * bdev_io->bdev->blocklen;
		args.length = (uint32_t)bdev_io->u.bdev.num_blocks * bdev_io->bdev->blocklen;
	}
	if (op == ULNET_VOLUME_READ || op == ULNET_VOLUME_WRITE) {
		if (bdev_io->u.bdev.iovcnt == 1) {
			args.addr = bdev_io->u.bdev.iovs[0].iov_base;
		} else {
			args.iov = bdev_io->u.bdev.iovs;
			args.iov_count = (uint32_t)bdev_io->u.bdev.iovcnt;
		}
	}
	*io = (struct disk_io){.handle = handle};
	rc = ulnet_volume_submit(handle->volume, &args, &io->id);
	if (rc == 0) {
		TAILQ_INSERT_TAIL(&handle->ios, io, link);
		handle->core->active++;
	} else if (rc == -EAGAIN) {
		spdk_bdev_io_complete(bdev_io, SPDK_BDEV_IO_STATUS_NOMEM);
	} else {
		complete(bdev_io, rc);
	}
}

static void
start_read(struct spdk_io_channel *channel, struct spdk_bdev_io *bdev_io, bool has_buffer)
{
	if (has_buffer)
		start(handle_of(channel), bdev_io, ULNET_VOLUME_READ);
	else
		complete(bdev_io, -EMSGSIZE);
}

static void
start_abort(struct handle *handle, struct spdk_bdev_io *abort)
{
	struct disk_io *io;

	TAILQ_FOREACH(io, &handle->ios, link) {
		if (spdk_bdev_io_from_ctx(io) == abort->u.abort.bio_to_abort && io->abort == NULL) {
			io->abort = abort;
			ulnet_volume_cancel(handle->volume, io->id);
			return;
		}
	}
	complete(abort, -ENOENT);
}

/* Cancel the channel's I/O, and go on to the next channel when none is left. */
static void
reset_channel(struct spdk_io_channel_iter *reset)
{
	struct handle *handle = handle_of(spdk_io_channel_iter_get_channel(reset));
	struct disk_io *io, *last = NULL;

	TAILQ_FOREACH(io, &handle->ios, link) {
		ulnet_volume_cancel(handle->volume, io->id);
		last = io;
	}
	if (last != NULL)
		last->reset = reset;
	else
		spdk_for_each_channel_continue(reset, 0);
}

static void
on_reset(struct spdk_io_channel_iter *reset, int status)
{
	complete(spdk_io_channel_iter_get_ctx(reset), status);
}

void
disk_submit(struct spdk_io_channel *channel, struct spdk_bdev_io *bdev_io)
{
	struct handle *handle = handle_of(channel);

	switch (bdev_io->type) {
	case SPDK_BDEV_IO_TYPE_READ:
		spdk_bdev_io_get_buf(bdev_io, start_read,
				     bdev_io->u.bdev.num_blocks * bdev_io->bdev->blocklen);
		break;
	case SPDK_BDEV_IO_TYPE_WRITE:
		start(handle, bdev_io, ULNET_VOLUME_WRITE);
		break;
	case SPDK_BDEV_IO_TYPE_FLUSH:
		start(handle, bdev_io, ULNET_VOLUME_FLUSH);
		break;
	case SPDK_BDEV_IO_TYPE_UNMAP:
		start(handle, bdev_io, ULNET_VOLUME_DISCARD);
		break;
	case SPDK_BDEV_IO_TYPE_WRITE_ZEROES:
		start(handle, bdev_io, ULNET_VOLUME_WRITE_ZEROES);
		break;
	case SPDK_BDEV_IO_TYPE_ABORT:
		start_abort(handle, bdev_io);
		break;
	case SPDK_BDEV_IO_TYPE_RESET:
		spdk_for_each_channel(handle->disk, reset_channel, bdev_io, on_reset);
		break;
	default:
		complete(bdev_io, -ENOTSUP);
	}
}

bool
disk_supports(void *disk, enum spdk_bdev_io_type type)
{
	switch (type) {
	case SPDK_BDEV_IO_TYPE_READ:
	case SPDK_BDEV_IO_TYPE_FLUSH:
	case SPDK_BDEV_IO_TYPE_ABORT:
	case SPDK_BDEV_IO_TYPE_RESET:
		return true;
	case SPDK_BDEV_IO_TYPE_WRITE:
	case SPDK_BDEV_IO_TYPE_UNMAP:
	case SPDK_BDEV_IO_TYPE_WRITE_ZEROES:
		return !(((const struct disk *)disk)->info.flags & ULNET_VOLUME_READ_ONLY);
	default:
		return false;
	}
}
