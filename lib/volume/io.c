/* SPDX-License-Identifier: BSD-3-Clause */
/* A volume's I/O, from its submission, through every send, to its callback. */
#include "util/sized.h"
#include "volume/client.h"

static void
complete(struct ul_vol_io *io, int status)
{
	struct ulnet_volume *volume = io->volume;

	ul_vol_bounce_put(io, status == 0);
	ul_list_remove(&io->link);
	ul_list_prepend(&volume->free, &io->link);
	io->handle = 0;
	io->args.fn(status == -ETIMEDOUT && io->deadline == 0 ? -ECANCELED : status, io->args.arg);
	volume->busy--;
}

void
ul_vol_fail_waiting(struct ulnet_volume *volume, uint64_t time, int status)
{
	struct ul_list due;

	ul_list_init(&due);
	UL_LIST_FOREACH(node, &volume->waiting)
		if (UL_CONTAINER(node, struct ul_vol_io, link)->deadline <= time)
			ul_list_move(&due, node);
	while (!ul_list_empty(&due))
		complete(UL_CONTAINER(due.next, struct ul_vol_io, link), status);
}

void
ul_vol_cancel_sent(struct ulnet_volume *volume)
{
	UL_LIST_FOREACH(node, &volume->sent)
		ulnet_call_cancel(volume->client, UL_CONTAINER(node, struct ul_vol_io, link)->call);
}

/* Count a successful change or flush. Returns the I/O's status: -EIO for a flush after a loss. */
static int
count_success(struct ul_vol_io *io)
{
	struct ulnet_volume *volume = io->volume;

	if (vol_is_change(io->args.op) && !(io->args.flags & ULNET_VOLUME_FUA))
		volume->session.changes++;
	if (io->args.op != ULNET_VOLUME_FLUSH)
		return 0;
	volume->session.flushed = UL_MAX(volume->session.flushed, io->changes);
	return volume->session.loss_epoch != 0 ? -EIO : 0;
}

/* Check the target's extents against the range, and give them to the application. */
static int
take_extents(const struct ul_vol_io *io, const struct ulnet_call_result *result)
{
	const struct vol_extents *reply = result->message;
	struct ulnet_volume_extents *answer = io->args.addr;
	uint32_t left = io->args.length;
	int count =
		ul_vol_count_records(result, sizeof(reply->extents[0]), ULNET_VOLUME_MAX_EXTENTS);

	if (count <= 0)
		return count < 0 ? count : -EPROTO;
	for (int i = 0; i < count; i++) {
		struct ulnet_volume_extent extent = {
			.length = le32toh(reply->extents[i].length),
			.flags = le32toh(reply->extents[i].flags) &
				 (ULNET_VOLUME_HOLE | ULNET_VOLUME_ZERO),
		};

		if (extent.length == 0 || extent.length > left)
			return -EPROTO;
		left -= extent.length;
		answer->extents[i] = extent;
	}
	answer->count = (uint32_t)count;
	answer->reserved = 0;
	return 0;
}

/* The target has reported success. Returns the I/O's status. */
static int
take_success(struct ul_vol_io *io, const struct ulnet_call_result *result)
{
	switch (io->args.op) {
	case ULNET_VOLUME_READ:
		return result->pushed == io->span ? 0 : -EPROTO;
	case ULNET_VOLUME_EXTENTS:
		return take_extents(io, result);
	case ULNET_VOLUME_REFRESH:
		return ul_vol_take_refresh(io->volume, result);
	default:
		return count_success(io);
	}
}

/* A target replies -ECANCELED when it has taken back the buffer of a read that we were slow for. */
static bool
is_worth_resending(const struct ulnet_call_result *result)
{
	if (result->replied)
		return result->status == -ESTALE || result->status == -ESHUTDOWN ||
		       result->status == -ECANCELED;
	return result->status != -EBADMSG && result->status != -EFAULT;
}

static void
on_answer(const struct ulnet_call_result *result, void *arg)
{
	struct ul_vol_io *io = arg;
	struct ulnet_volume *volume = io->volume;
	bool resend = is_worth_resending(result);
	int status = result->status;

	if (UL_UNLIKELY(resend || (!result->replied && vol_is_change(io->args.op))))
		ul_vol_give_up_session(volume, io->epoch, result);
	if (UL_UNLIKELY(resend) && volume->ended == 0) {
		ul_list_move(&volume->waiting, &io->link);
		ul_vol_tick_in(volume, 0);
		return;
	}
	if (resend)
		status = volume->ended;
	else if (status == 0)
		status = take_success(io, result);
	else
		ul_vol_note_refusal(volume, status);
	complete(io, status);
}

/* The target's blocks may have become smaller since io->bounce was laid out. */
static struct ulnet_buf
bulk_of(struct ul_vol_io *io)
{
	const struct ulnet_volume *volume = io->volume;
	const struct ulnet_volume_io *args = &io->args;
	uint32_t block_size = le32toh(volume->session.opened.block_size);
	uint64_t start = args->offset - args->offset % block_size;
	struct ulnet_buf bulk = {
		.addr = args->addr, .iov = args->iov, .iov_count = args->iov_count};

	if (io->bounce != NULL)
		bulk = (struct ulnet_buf){.addr = io->bounce +
						  start % volume->session.info.block_size};
	bulk.length = io->span = (uint32_t)vol_span(args->offset, args->length, block_size);
	if (volume->session.info.flags & ULNET_VOLUME_PI) {
		io->pi = vol_pi(start);
		bulk.pi = &io->pi;
	}
	return bulk;
}

static int
send_io(struct ul_vol_io *io, uint64_t now)
{
	struct ulnet_volume *volume = io->volume;
	const struct ulnet_volume_io *args = &io->args;
	struct vol_io message = ul_vol_message(volume, args->op);
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = &message,
		.length = sizeof(message),
		.timeout_ms = (uint32_t)UL_MIN(UL_DIV_UP(io->deadline - now, UL_MS),
					       volume->opts.resend_ms),
		.fn = on_answer,
		.arg = io,
	};
	int rc;

	/* After a loss the target cannot tell whether an earlier attempt took effect. */
	if (vol_is_change(args->op) && io->first_epoch != 0 &&
	    (io->first_epoch < volume->session.loss_epoch ||
	     !ul_vol_session_may_resend(&volume->session, io->first_run)))
		return -EIO;
	message.head.flags = htole16((uint16_t)args->flags);
	message.offset = htole64(args->offset);
	message.length = htole32(args->length);
	message.serial = htole64(io->handle);
	if (io->first_epoch != 0)
		message.age_ns = htole64(UL_MAX(now - io->submitted, UINT64_C(1)));
	message.head.crc = vol_crc(&message, sizeof(message));
	if (vol_has_data(args->op) && args->length != 0) {
		call.access = args->op == ULNET_VOLUME_READ ? ULNET_BULK_PUSH : ULNET_BULK_PULL;
		call.bulk = bulk_of(io);
	}
	rc = ulnet_call_start(volume->client, &call, &io->call);
	if (rc == 0) {
		io->epoch = volume->epoch;
		if (io->first_epoch == 0) {
			io->first_epoch = io->epoch;
			io->first_run = le32toh(volume->session.opened.run);
		}
		ul_list_move(&volume->sent, &io->link);
	}
	return rc;
}

/* What has to wait until the volume's limits are known. */
static int
prepare(struct ul_vol_io *io)
{
	const struct ulnet_volume_info *info = &io->volume->session.info;
	const struct ulnet_volume_io *args = &io->args;
	int rc = 0;

	if (vol_has_data(args->op))
		rc = vol_span(args->offset, args->length, info->block_size) > info->max_transfer
			     ? -EMSGSIZE
			     : ul_vol_bounce_get(io);
	else if (vol_is_change(args->op) && args->length > info->max_range)
		rc = -EMSGSIZE;
	io->prepared = rc == 0;
	return rc;
}

void
ul_vol_send_waiting(struct ulnet_volume *volume, uint64_t now)
{
	struct ul_list round;

	/* An I/O that lacks a bounce buffer must not hold up the later ones that have theirs. */
	ul_list_init(&round);
	ul_list_splice(&round, &volume->waiting);
	while (volume->state == UL_VOL_UP && volume->ended == 0 && !ul_list_empty(&round)) {
		struct ul_vol_io *io = UL_CONTAINER(round.next, struct ul_vol_io, link);
		int rc = io->deadline <= now ? -ETIMEDOUT : io->prepared ? 0 : prepare(io);

		if (rc == 0)
			rc = send_io(io, now);
		if (rc == -EAGAIN)
			ul_list_move(&volume->waiting, &io->link);
		else if (rc != 0)
			complete(io, rc);
	}
	ul_list_splice(&volume->waiting, &round);
}

static int
check_io(const struct ulnet_volume *volume, const struct ulnet_volume_io *args)
{
	bool has_memory = args->addr != NULL || args->iov != NULL;

	if (args->fn == NULL || args->reserved != 0 ||
	    !vol_is_well_formed(args->op, args->flags, args->offset, args->length) ||
	    (vol_has_data(args->op) && args->length != 0 && !has_memory) ||
	    (args->op == ULNET_VOLUME_EXTENTS && args->addr == NULL))
		return -EINVAL;
	if (volume->ended != 0)
		return -ESHUTDOWN;
	if (volume->session.info.size == 0 && volume->reported)
		return -ENOTCONN;
	return ul_list_empty(&volume->free) ? -EAGAIN : 0;
}

int
ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *args,
		    ulnet_handle_t *handle)
{
	struct ulnet_volume_io copy;
	struct ul_vol_io *io;
	uint64_t now;
	int rc = 0;

	if (volume == NULL || args == NULL)
		return -EINVAL;
	if (UL_UNLIKELY(args->size != sizeof(*args))) {
		rc = ul_sized_read(&copy, sizeof(copy), args,
				   UL_SIZE_THROUGH(struct ulnet_volume_io, arg));
		args = &copy;
	}
	if (rc == 0)
		rc = check_io(volume, args);
	if (rc != 0)
		return rc;
	now = ulnet_time_ns(volume->core);
	io = UL_CONTAINER(volume->free.next, struct ul_vol_io, link);
	io->args = *args;
	io->prepared = false;
	rc = volume->session.info.size != 0 ? prepare(io) : 0;
	if (rc != 0)
		return rc;
	io->handle = ++volume->serial * VOL_SLOTS + (uint64_t)(io - volume->ios);
	io->submitted = now;
	io->deadline = now + volume->opts.timeout_ms * UL_MS;
	io->changes = volume->session.changes;
	io->first_epoch = 0;
	io->span = 0;
	io->call = 0;
	rc = volume->state == UL_VOL_UP ? send_io(io, now) : -EAGAIN;
	if (rc == -EAGAIN) {
		ul_list_move(&volume->waiting, &io->link);
		ul_vol_tick_in(volume, 0);
	} else if (rc != 0) {
		ul_vol_bounce_put(io, false);
		io->handle = 0;
		return rc;
	}
	volume->busy++;
	if (handle != NULL)
		*handle = io->handle;
	return 0;
}

int
ulnet_volume_cancel(struct ulnet_volume *volume, ulnet_handle_t handle)
{
	uint32_t index = handle % VOL_SLOTS;

	if (volume == NULL)
		return -EINVAL;
	if (handle == 0 || index >= volume->opts.depth || volume->ios[index].handle != handle)
		return -ENOENT;
	volume->ios[index].deadline = 0;
	ulnet_call_cancel(volume->client, volume->ios[index].call);
	ul_vol_tick_in(volume, 0);
	return 0;
}
