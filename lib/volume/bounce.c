/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A call's bulk consists of whole blocks, in at most ULNET_MAX_PIECES pieces. Any other read or
 * write goes through a pool buffer.
 */
#include <ulnet/mem.h>

#include "volume/client.h"

/*
 * Copy between the caller's memory and the matching bytes of io->bounce, in the direction of the
 * I/O.
 */
static void
copy_bounce(const struct ul_vol_io *io)
{
	const struct ulnet_volume_io *args = &io->args;
	const struct iovec whole = {args->addr, args->length};
	const struct iovec *part = args->iov != NULL ? args->iov : &whole;
	char *data = io->bounce + args->offset % io->volume->session.info.block_size;

	for (size_t left = args->length, count; left != 0; left -= count, data += count, part++) {
		count = UL_MIN(left, part->iov_len);
		if (count != 0 && args->op == ULNET_VOLUME_READ)
			memcpy(part->iov_base, data, count);
		else if (count != 0)
			memcpy(data, part->iov_base, count);
	}
}

static bool
has_memory_for_length(const struct ulnet_volume_io *args)
{
	size_t left = args->length;

	if (args->iov == NULL)
		return true;
	for (uint32_t i = 0; i < args->iov_count; i++)
		left -= UL_MIN(left, args->iov[i].iov_len);
	return left == 0 && args->addr == NULL;
}

int
ul_vol_bounce_get(struct ul_vol_io *io)
{
	const struct ulnet_volume_io *args = &io->args;
	uint64_t span = vol_span(args->offset, args->length, io->volume->session.info.block_size);
	void *bounce;
	int rc;

	if (span == args->length && (span == 0 || args->iov_count <= ULNET_MAX_PIECES))
		return 0;
	rc = has_memory_for_length(args) ? ulnet_buf_get(io->volume->core, span, &bounce) : -EINVAL;
	if (rc != 0)
		return rc;
	io->bounce = bounce;
	if (args->op == ULNET_VOLUME_WRITE) {
		if (span != args->length)
			memset(bounce, 0, span);
		copy_bounce(io);
	}
	return 0;
}

void
ul_vol_bounce_put(struct ul_vol_io *io, bool success)
{
	if (io->bounce == NULL)
		return;
	if (success && io->args.op == ULNET_VOLUME_READ)
		copy_bounce(io);
	ulnet_buf_put(io->volume->core, io->bounce);
	io->bounce = NULL;
}
