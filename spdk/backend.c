/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's back end for a bdev. Data moves between the net and the bdev in SPDK's iobufs. */
#include "target.h"

#define IOBUF_MODULE "ulnet"
#define SMALL_CACHE 64
#define LARGE_CACHE 16

/* One volume on one thread. */
struct channel {
	const struct served_bdev *served;
	struct spdk_bdev *bdev;
	uint32_t block_size; /* the bdev's */
	struct spdk_io_channel *io, *buffers;
};

/* In the context of a ulnet_backend_io. */
struct operation {
	struct channel *channel;
	struct spdk_bdev_io_wait_entry wait;
	uint64_t next; /* extents: the first block that is not described yet */
	bool in_data;  /* extents: whether the seek under way is for the end of data */
};

static char buffers_device; /* its channels are a thread's spdk_iobuf_channel */

static int
create_buffers(void *device, void *context)
{
	(void)device;
	/* The caches only save time, so do without them if other threads' caches hold the pool. */
	if (spdk_iobuf_channel_init(context, IOBUF_MODULE, SMALL_CACHE, LARGE_CACHE) == 0)
		return 0;
	return spdk_iobuf_channel_init(context, IOBUF_MODULE, 0, 0);
}

static void
destroy_buffers(void *device, void *context)
{
	(void)device;
	spdk_iobuf_channel_fini(context);
}

void
backend_init(void)
{
	spdk_iobuf_register_module(IOBUF_MODULE);
	spdk_io_device_register(&buffers_device, create_buffers, destroy_buffers,
				sizeof(struct spdk_iobuf_channel), "ulnet_buffers");
}

void
backend_fini(spdk_io_device_unregister_cb done)
{
	spdk_io_device_unregister(&buffers_device, done);
}

static void
close_channel(void *arg)
{
	struct channel *channel = arg;

	if (channel->io != NULL)
		spdk_put_io_channel(channel->io);
	if (channel->buffers != NULL)
		spdk_put_io_channel(channel->buffers);
	free(channel);
}

static int
open_channel(void *arg, struct ulnet_core *core, void **opened)
{
	const struct served_bdev *served = arg;
	struct channel *channel = malloc(sizeof(*channel));

	(void)core;
	if (channel == NULL)
		return -ENOMEM;
	*channel = (struct channel){
		.served = served,
		.bdev = spdk_bdev_desc_get_bdev(served->desc),
		.block_size = spdk_bdev_desc_get_block_size(served->desc),
		.io = spdk_bdev_get_io_channel(served->desc),
		.buffers = spdk_get_io_channel(&buffers_device),
	};
	if (channel->io == NULL || channel->buffers == NULL) {
		close_channel(channel);
		return -ENOMEM;
	}
	*opened = channel;
	return 0;
}

static void *
get_buffer(void *arg, uint32_t length)
{
	const struct channel *channel = arg;

	return spdk_iobuf_get(spdk_io_channel_get_ctx(channel->buffers), length, NULL, NULL);
}

static void
put_buffer(void *arg, void *buf, uint32_t length)
{
	const struct channel *channel = arg;

	spdk_iobuf_put(spdk_io_channel_get_ctx(channel->buffers), buf, length);
}

static uint32_t
write_unit_of(struct spdk_bdev_desc *desc)
{
	return spdk_bdev_desc_get_block_size(desc) *
	       spdk_bdev_get_write_unit_size(spdk_bdev_desc_get_bdev(desc));
}

static uint64_t
capacity_of(struct spdk_bdev_desc *desc)
{
	uint64_t bytes = spdk_bdev_get_num_blocks(spdk_bdev_desc_get_bdev(desc)) *
			 spdk_bdev_desc_get_block_size(desc);

	return bytes - bytes % write_unit_of(desc);
}

/* Each kind of bdev has its own method for resizing, so only report the size. */
static int
grow(void *arg, uint64_t *size)
{
	uint64_t wanted = *size;

	*size = capacity_of(((const struct served_bdev *)arg)->desc);
	return wanted <= *size ? 0 : -ENOTSUP;
}

static int
errno_of(const struct spdk_bdev_io *bdev_io)
{
	int result, type, code;
	uint32_t unused;

	spdk_bdev_io_get_nvme_status(bdev_io, &unused, &type, &code);
	if (type == SPDK_NVME_SCT_GENERIC && code == SPDK_NVME_SC_CAPACITY_EXCEEDED)
		return -ENOSPC;
	spdk_bdev_io_get_aio_status(bdev_io, &result);
	return result == -ENOSPC || result == -EDQUOT ? result : -EIO;
}

static void
on_io(struct spdk_bdev_io *bdev_io, bool success, void *io)
{
	int status = success ? 0 : errno_of(bdev_io);

	spdk_bdev_free_io(bdev_io);
	ulnet_backend_complete(io, status);
}

static void start(void *arg);

/*
 * Seeks for data and for holes take turns. A hole is not reported as zero: in a clone of a logical
 * volume it reads as the snapshot does.
 */
static void
on_seek(struct spdk_bdev_io *bdev_io, bool success, void *arg)
{
	struct ulnet_backend_io *io = arg;
	struct operation *op = io->context;
	struct ulnet_volume_extents *found = io->buf;
	uint32_t block_size = op->channel->block_size;
	uint64_t end = (io->offset + io->length) / block_size;
	uint64_t reached = spdk_min(spdk_bdev_io_get_seek_offset(bdev_io), end);

	spdk_bdev_free_io(bdev_io);
	if (success && reached > op->next) {
		found->extents[found->count++] = (struct ulnet_volume_extent){
			.length = (uint32_t)(reached - op->next) * block_size,
			.flags = op->in_data ? 0 : ULNET_VOLUME_HOLE,
		};
		op->next = reached;
	} else if (op->in_data) {
		success = false; /* the data that was found a moment ago has been discarded */
	}
	op->in_data = !op->in_data;
	if (success && op->next < end && found->count < ULNET_VOLUME_MAX_EXTENTS)
		start(io);
	else
		ulnet_backend_complete(io, found->count != 0 ? 0 : -ENOTSUP);
}

static int
seek(const struct operation *op, struct ulnet_backend_io *io)
{
	const struct channel *channel = op->channel;

	if (!spdk_bdev_io_type_supported(channel->bdev, SPDK_BDEV_IO_TYPE_SEEK_DATA) ||
	    !spdk_bdev_io_type_supported(channel->bdev, SPDK_BDEV_IO_TYPE_SEEK_HOLE))
		return -ENOTSUP;
	return (op->in_data ? spdk_bdev_seek_hole : spdk_bdev_seek_data)(
		channel->served->desc, channel->io, op->next, on_seek, io);
}

/* spdk_bdev_io_type_supported() also counts the bdev layer's emulation, which writes the zeroes. */
static bool
zeroes_quickly(const struct spdk_bdev *bdev)
{
	return bdev->fn_table->io_type_supported(bdev->ctxt, SPDK_BDEV_IO_TYPE_WRITE_ZEROES);
}

/* Returns 0 if the bdev has taken the operation, 1 if it needs none, or a negative errno. */
static int
issue(const struct operation *op, struct ulnet_backend_io *io)
{
	const struct channel *channel = op->channel;
	struct spdk_bdev_desc *desc = channel->served->desc;
	uint64_t first = io->offset / channel->block_size, count = io->length / channel->block_size;

	switch (io->op) {
	case ULNET_BACKEND_READ:
		return spdk_bdev_read_blocks(desc, channel->io, io->buf, first, count, on_io, io);
	case ULNET_BACKEND_WRITE:
		return spdk_bdev_write_blocks(desc, channel->io, io->buf, first, count, on_io, io);
	case ULNET_BACKEND_FLUSH:
		if (!backend_needs_flush(channel->served))
			return 1;
		return spdk_bdev_flush_blocks(desc, channel->io, 0,
					      spdk_bdev_get_num_blocks(channel->bdev), on_io, io);
	case ULNET_BACKEND_DISCARD:
		if (!spdk_bdev_io_type_supported(channel->bdev, SPDK_BDEV_IO_TYPE_UNMAP))
			return -ENOTSUP;
		return spdk_bdev_unmap_blocks(desc, channel->io, first, count, on_io, io);
	case ULNET_BACKEND_WRITE_ZEROES:
		if (!zeroes_quickly(channel->bdev))
			return -ENOTSUP;
		return spdk_bdev_write_zeroes_blocks(desc, channel->io, first, count, on_io, io);
	case ULNET_BACKEND_EXTENTS:
		return seek(op, io);
	case ULNET_BACKEND_GET_SIZE:
		io->offset = capacity_of(desc);
		return 1;
	default:
		return -ENOTSUP;
	}
}

static void
start(void *arg)
{
	struct ulnet_backend_io *io = arg;
	struct operation *op = io->context;
	int rc = issue(op, io);

	if (rc == -ENOMEM) {
		op->wait = (struct spdk_bdev_io_wait_entry){
			.bdev = op->channel->bdev,
			.cb_fn = start,
			.cb_arg = io,
		};
		rc = spdk_bdev_queue_io_wait(op->channel->bdev, op->channel->io, &op->wait);
	}
	if (rc != 0)
		ulnet_backend_complete(io, spdk_min(rc, 0));
}

static void
submit(void *channel, struct ulnet_backend_io *io)
{
	struct operation *op = io->context;

	op->channel = channel;
	if (io->op == ULNET_BACKEND_EXTENTS) {
		op->next = io->offset / op->channel->block_size;
		op->in_data = false;
		((struct ulnet_volume_extents *)io->buf)->count = 0;
	}
	start(io);
}

bool
backend_needs_flush(const struct served_bdev *served)
{
	return served->writable &&
	       spdk_bdev_io_type_supported(spdk_bdev_desc_get_bdev(served->desc),
					   SPDK_BDEV_IO_TYPE_FLUSH);
}

void
backend_describe(const struct served_bdev *served, struct ulnet_target_volume_opts *opts,
		 struct ulnet_backend *backend)
{
	struct spdk_bdev *bdev = spdk_bdev_desc_get_bdev(served->desc);
	struct spdk_iobuf_opts iobuf;

	spdk_iobuf_get_opts(&iobuf, sizeof(iobuf));
	opts->source = spdk_bdev_get_name(bdev);
	opts->capacity = capacity_of(served->desc);
	opts->block_size = write_unit_of(served->desc);
	opts->max_transfer = spdk_min(1U << spdk_u32log2(iobuf.large_bufsize), ULNET_MAX_PAYLOAD);
	if (!spdk_bdev_has_write_cache(bdev))
		opts->flags |= ULNET_TARGET_NO_CACHE;
	*backend = (struct ulnet_backend){
		.size = sizeof(*backend),
		.kind = "bdev",
		.submit = submit,
		.open_channel = open_channel,
		.close_channel = close_channel,
		.get_buffer = get_buffer,
		.put_buffer = put_buffer,
		.grow = grow,
	};
}
