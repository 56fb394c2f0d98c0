/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volume client. When a call ends without the target's answer, the client gives up its session
 * and sends no I/O until the target has confirmed a new session. By then no request of the old
 * session can reach the file, so every I/O that was in flight can safely be sent again.
 */
#include <stdlib.h>
#include <sys/random.h>
#include <ulnet/mem.h>
#include <ulnet/request.h>
#include <ulnet/timer.h>

#include "util/list.h"
#include "util/log.h"
#include "util/sized.h"
#include "volume/session.h"

#define DEFAULT_DEPTH 128
#define MAX_DEPTH VOL_SLOTS
#define DEFAULT_TIMEOUT_MS 120000
#define DEFAULT_RESEND_MS 30000
#define REOPEN_NS (20 * UL_MS) /* the least time between two opens */
#define TICK_MS 10

enum state {
	VOLUME_DOWN,    /* no session: reopens once an I/O waits and REOPEN_NS has passed */
	VOLUME_OPENING, /* awaits the target's answer */
	VOLUME_UP,
};

struct io {
	struct ul_list link;
	struct ulnet_volume *volume;
	struct ulnet_volume_io args;
	struct ulnet_pi pi;
	ulnet_handle_t handle; /* a serial number times MAX_DEPTH, plus the index in @ios; or 0 */
	uint64_t submitted;
	uint64_t deadline;    /* 0 once the I/O is cancelled */
	uint64_t first_epoch; /* volume->epoch at the first send; 0 before that */
	uint64_t epoch;       /* volume->epoch at the latest send */
	uint64_t changes;     /* volume->session.changes at submission */
	char *bounce;         /* bounce buffer of whole blocks for an unaligned I/O, or NULL */
	uint32_t first_run;   /* the target's run at the first send */
	uint32_t span;        /* the length of the call's bulk */
	ulnet_handle_t call;
};

struct ulnet_volume {
	struct ulnet_core *core;
	struct ulnet_client *client; /* NULL once ulnet_volume_close() has destroyed the client */
	struct ulnet_volume_opts opts;
	enum state state;
	bool reported; /* opts.fn has run */
	int ended;     /* the errno with which the volume was closed, or 0 */
	uint32_t busy; /* I/Os, and callbacks that are running */
	uint64_t serial, epoch, opened_at;
	struct ul_vol_session session;
	struct ul_list free, waiting, sent;
	struct ulnet_timer *tick; /* runs while I/Os wait */
	bool ticking;
	struct vol_open open;
	uint32_t open_length;
	struct io ios[];
};

/*
 * Copy between the caller's memory and the matching bytes of io->bounce, in the direction of the
 * I/O.
 */
static void
copy_bounce(const struct io *io)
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

/* Give an unaligned read or write a bounce buffer: the bulk always consists of whole blocks. */
static int
get_bounce(struct io *io)
{
	const struct ulnet_volume_io *args = &io->args;
	uint64_t span = vol_span(args->offset, args->length, io->volume->session.info.block_size);
	void *bounce;
	int rc;

	if (!vol_has_data(args->op) || span == args->length)
		return 0;
	rc = has_memory_for_length(args) ? ulnet_buf_get(io->volume->core, span, &bounce) : -EINVAL;
	if (rc != 0)
		return rc;
	io->bounce = bounce;
	if (args->op == ULNET_VOLUME_WRITE) {
		memset(bounce, 0, span);
		copy_bounce(io);
	}
	return 0;
}

static void
put_bounce(struct io *io)
{
	if (io->bounce != NULL)
		ulnet_buf_put(io->volume->core, io->bounce);
	io->bounce = NULL;
}

static void
complete(struct io *io, int status)
{
	struct ulnet_volume *volume = io->volume;

	if (io->bounce != NULL && status == 0 && io->args.op == ULNET_VOLUME_READ)
		copy_bounce(io);
	put_bounce(io);
	ul_list_remove(&io->link);
	ul_list_prepend(&volume->free, &io->link);
	io->handle = 0;
	io->args.fn(status == -ETIMEDOUT && io->deadline == 0 ? -ECANCELED : status, io->args.arg);
	volume->busy--;
}

/* Fail the waiting I/Os whose deadline is at or before @time. Callbacks may submit new I/Os. */
static void
fail_waiting(struct ulnet_volume *volume, uint64_t time, int status)
{
	struct ul_list due;

	ul_list_init(&due);
	UL_LIST_FOREACH(node, &volume->waiting)
		if (UL_CONTAINER(node, struct io, link)->deadline <= time)
			ul_list_move(&due, node);
	while (!ul_list_empty(&due))
		complete(UL_CONTAINER(due.next, struct io, link), status);
}

static void
tick_in(struct ulnet_volume *volume, uint32_t ms)
{
	if (!volume->ticking || ms == 0)
		ulnet_timer_start(volume->tick, ms);
	volume->ticking = true;
}

/*
 * The session's other calls are cancelled only if the connection is in doubt. Otherwise they run
 * on, since the target would wait for the data of a cancelled write until that write's deadline.
 */
static void
give_up_session(struct ulnet_volume *volume, const struct ulnet_call_result *cause)
{
	volume->state = VOLUME_DOWN;
	if (cause->replied || cause->status == -ECANCELED || cause->status == -EFAULT)
		return;
	UL_LIST_FOREACH(node, &volume->sent)
		ulnet_call_cancel(volume->client, UL_CONTAINER(node, struct io, link)->call);
}

/* Count a successful change or flush. Returns the I/O's status: -EIO for a flush after a loss. */
static int
count_success(struct io *io)
{
	struct ulnet_volume *volume = io->volume;

	if (vol_is_change(io->args.op) && !(io->args.flags & ULNET_VOLUME_FUA))
		volume->session.changes++;
	if (io->args.op != ULNET_VOLUME_FLUSH)
		return 0;
	volume->session.flushed = UL_MAX(volume->session.flushed, io->changes);
	return volume->session.loss_epoch != 0 ? -EIO : 0;
}

static bool
is_worth_resending(const struct ulnet_call_result *result)
{
	if (result->replied)
		return result->status == -ESTALE || result->status == -ESHUTDOWN;
	return result->status != -EBADMSG && result->status != -EFAULT;
}

static void
on_answer(const struct ulnet_call_result *result, void *arg)
{
	struct io *io = arg;
	struct ulnet_volume *volume = io->volume;
	bool resend = is_worth_resending(result);
	int status = result->status;

	if (UL_UNLIKELY(resend || (!result->replied && vol_is_change(io->args.op))) &&
	    io->epoch == volume->epoch && volume->state == VOLUME_UP)
		give_up_session(volume, result);
	if (UL_UNLIKELY(resend) && volume->ended == 0) {
		ul_list_move(&volume->waiting, &io->link);
		tick_in(volume, 0);
		return;
	}
	if (resend)
		status = volume->ended;
	else if (status == 0 && io->args.op == ULNET_VOLUME_READ && result->pushed != io->span)
		status = -EPROTO;
	else if (status == 0)
		status = count_success(io);
	complete(io, status);
}

/* The target's blocks may have become smaller since io->bounce was laid out. */
static struct ulnet_buf
bulk_of(struct io *io)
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
send_io(struct io *io, uint64_t now)
{
	struct ulnet_volume *volume = io->volume;
	const struct ulnet_volume_io *args = &io->args;
	struct vol_io message = {
		.head = {.version = VOL_VERSION,
			 .op = (uint8_t)args->op,
			 .flags = htole16((uint16_t)args->flags)},
		.token = volume->session.opened.token,
		.session = volume->session.opened.session,
		.offset = htole64(args->offset),
		.length = htole32(args->length),
		.client = volume->open.client,
		.serial = htole64(io->handle),
		.age_ns = io->first_epoch != 0 ? htole64(UL_MAX(now - io->submitted, UINT64_C(1)))
					       : 0,
	};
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

/* Whether a failed open is the target's final answer. Otherwise the open is sent again. */
static bool
is_final_answer(const struct ulnet_call_result *result, int status)
{
	return result->replied && status != -ESHUTDOWN && status != -ETIMEDOUT &&
	       status != -EBADMSG;
}

static void
on_opened(const struct ulnet_call_result *result, void *arg)
{
	struct ulnet_volume *volume = arg;
	int status = result->status != 0
			     ? result->status
			     : ul_vol_session_take(&volume->session, result, volume->epoch);

	volume->state = status == 0 ? VOLUME_UP : VOLUME_DOWN;
	if (!volume->reported) {
		volume->reported = true;
		volume->opts.fn(status, volume->opts.arg);
	} else if (status != 0 && is_final_answer(result, status)) {
		fail_waiting(volume, UINT64_MAX, status);
	} else if (status == 0) {
		tick_in(volume, 0);
	}
}

static int
send_open(struct ulnet_volume *volume, uint64_t now)
{
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = &volume->open,
		.length = volume->open_length,
		.timeout_ms = UL_MIN(volume->opts.resend_ms, volume->opts.timeout_ms),
		.fn = on_opened,
		.arg = volume,
	};
	int rc;

	volume->open.epoch = htole64(++volume->epoch);
	volume->open.head.crc = vol_crc(&volume->open, volume->open_length);
	rc = ulnet_call_start(volume->client, &call, NULL);
	if (rc == 0) {
		volume->state = VOLUME_OPENING;
		volume->opened_at = now;
	}
	return rc;
}

static void
resend_waiting(struct ulnet_volume *volume, uint64_t now)
{
	while (volume->state == VOLUME_UP && !ul_list_empty(&volume->waiting)) {
		struct io *io = UL_CONTAINER(volume->waiting.next, struct io, link);
		int rc = io->deadline > now ? send_io(io, now) : -ETIMEDOUT;

		if (rc == -EAGAIN)
			return;
		if (rc != 0)
			complete(io, rc);
	}
}

static void
on_tick(void *arg)
{
	struct ulnet_volume *volume = arg;
	uint64_t now = ulnet_time_ns(volume->core);

	volume->ticking = false;
	volume->busy++;
	fail_waiting(volume, now, -ETIMEDOUT);
	resend_waiting(volume, now);
	if (!ul_list_empty(&volume->waiting)) {
		if (volume->state == VOLUME_DOWN && now - volume->opened_at >= REOPEN_NS)
			send_open(volume, now);
		tick_in(volume, TICK_MS);
	}
	volume->busy--;
}

/* The request client has stopped, by a close or a detach. No timer may run, so fail I/Os now. */
static void
on_gone(int status, void *arg)
{
	struct ulnet_volume *volume = arg;

	if (volume->ended == 0)
		volume->ended = status;
	fail_waiting(volume, UINT64_MAX, volume->ended);
}

static int
check_io(const struct ulnet_volume *volume, const struct ulnet_volume_io *args)
{
	const struct ulnet_volume_info *info = &volume->session.info;
	bool has_memory = args->addr != NULL || args->iov != NULL;

	if (args->fn == NULL || args->reserved != 0 ||
	    !vol_is_well_formed(args->op, args->flags, args->offset, args->length) ||
	    (vol_has_data(args->op) && args->length != 0 && !has_memory))
		return -EINVAL;
	if (volume->ended != 0)
		return -ESHUTDOWN;
	if (info->size == 0)
		return -ENOTCONN;
	if (vol_has_data(args->op)
		    ? vol_span(args->offset, args->length, info->block_size) > info->max_transfer
		    : args->length > info->max_range)
		return -EMSGSIZE;
	return ul_list_empty(&volume->free) ? -EAGAIN : 0;
}

int
ulnet_volume_submit(struct ulnet_volume *volume, const struct ulnet_volume_io *args,
		    ulnet_handle_t *handle)
{
	struct ulnet_volume_io copy;
	struct io *io;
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
	io = UL_CONTAINER(volume->free.next, struct io, link);
	io->args = *args;
	rc = get_bounce(io);
	if (rc != 0)
		return rc;
	io->handle = ++volume->serial * MAX_DEPTH + (uint64_t)(io - volume->ios);
	io->submitted = now;
	io->deadline = now + volume->opts.timeout_ms * UL_MS;
	io->changes = volume->session.changes;
	io->first_epoch = 0;
	io->span = 0;
	io->call = 0;
	rc = volume->state == VOLUME_UP ? send_io(io, now) : -EAGAIN;
	if (rc == -EAGAIN) {
		ul_list_move(&volume->waiting, &io->link);
		tick_in(volume, 0);
	} else if (rc != 0) {
		put_bounce(io);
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
	uint32_t index = handle % MAX_DEPTH;

	if (volume == NULL)
		return -EINVAL;
	if (handle == 0 || index >= volume->opts.depth || volume->ios[index].handle != handle)
		return -ENOENT;
	volume->ios[index].deadline = 0;
	ulnet_call_cancel(volume->client, volume->ios[index].call);
	tick_in(volume, 0);
	return 0;
}

int
ulnet_volume_get_info(const struct ulnet_volume *volume, struct ulnet_volume_info *info)
{
	if (volume == NULL)
		return -EINVAL;
	if (volume->session.info.size == 0)
		return -ENOTCONN;
	return ul_sized_write(info, &volume->session.info, sizeof(volume->session.info));
}

static int
read_opts(const struct ulnet_volume_opts *given, struct ulnet_volume_opts *opts)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_volume_opts, arg));

	if (rc != 0)
		return UL_FAIL(rc, "the volume's options have the wrong size");
	if (opts->name == NULL || opts->name[0] == '\0' || opts->fn == NULL)
		return UL_FAIL(-EINVAL, "a volume needs a name and a callback");
	if (strlen(opts->name) > ULNET_VOLUME_MAX_NAME)
		return UL_FAIL(-ENAMETOOLONG, "a volume's name has at most %u bytes",
			       ULNET_VOLUME_MAX_NAME);
	if (opts->depth > MAX_DEPTH)
		return UL_FAIL(-EINVAL, "a volume's depth is at most %u", MAX_DEPTH);
	if (opts->depth == 0)
		opts->depth = DEFAULT_DEPTH;
	if (opts->timeout_ms == 0)
		opts->timeout_ms = DEFAULT_TIMEOUT_MS;
	if (opts->resend_ms == 0)
		opts->resend_ms = DEFAULT_RESEND_MS;
	return 0;
}

static void
prepare(struct ulnet_volume *volume)
{
	size_t length = strlen(volume->opts.name);

	volume->open.head = (struct vol_head){.version = VOL_VERSION, .op = VOL_OPEN};
	memcpy(volume->open.name, volume->opts.name, length);
	volume->open_length = VOL_OPEN_HEAD + (uint32_t)length;
	ul_list_init(&volume->free);
	ul_list_init(&volume->waiting);
	ul_list_init(&volume->sent);
	for (uint32_t i = 0; i < volume->opts.depth; i++) {
		volume->ios[i].volume = volume;
		ul_list_append(&volume->free, &volume->ios[i].link);
	}
}

int
ulnet_volume_open(struct ulnet_core *core, const struct ulnet_volume_opts *opts,
		  struct ulnet_volume **opened)
{
	struct ulnet_client_opts client = {.size = sizeof(client), .portal = VOL_PORTAL};
	struct ulnet_volume_opts own;
	struct ulnet_volume *volume;
	int rc = read_opts(opts, &own);

	if (rc != 0)
		return rc;
	if (core == NULL || opened == NULL)
		return UL_FAIL(-EINVAL, "a volume needs a core");
	volume = calloc(1, sizeof(*volume) + own.depth * sizeof(volume->ios[0]));
	if (volume == NULL || ulnet_timer_create(core, on_tick, volume, &volume->tick) != 0) {
		free(volume);
		return UL_FAIL(-ENOMEM, "no memory for a volume: free some");
	}
	volume->core = core;
	volume->opts = own;
	prepare(volume);
	client.server = own.target;
	client.calls = own.depth + 1;
	client.gone_fn = on_gone;
	client.gone_arg = volume;
	if (getrandom(&volume->open.client, sizeof(uint64_t), 0) != sizeof(uint64_t))
		rc = UL_FAIL(-EIO, "getrandom() failed: allow that system call");
	else
		rc = ulnet_client_create(core, &client, &volume->client);
	if (rc != 0) {
		ulnet_timer_destroy(volume->tick);
		free(volume);
		return rc;
	}
	/* This cannot fail: the client is new, and the call has no bulk. */
	send_open(volume, ulnet_time_ns(core));
	*opened = volume;
	return 0;
}

int
ulnet_volume_close(struct ulnet_volume *volume)
{
	if (volume == NULL)
		return -EINVAL;
	if (volume->ended == 0)
		volume->ended = -ECANCELED;
	if (volume->client != NULL && ulnet_client_destroy(volume->client) == 0)
		volume->client = NULL;
	if (volume->client != NULL || volume->busy != 0)
		return -EAGAIN;
	ulnet_timer_destroy(volume->tick);
	free(volume);
	return 0;
}
