/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The volume client. When a call ends without the target's answer, the client gives up its session
 * and sends no I/O until the target has confirmed a new session. By then no request of the old
 * session can reach the file, so every I/O that was in flight can safely be sent again.
 */
#include "volume/client.h"

#include <stdlib.h>
#include <sys/random.h>

#include "util/log.h"
#include "util/sized.h"

#define DEFAULT_DEPTH 128
#define DEFAULT_TIMEOUT_MS 120000
#define DEFAULT_RESEND_MS 30000
/* The least time between two opens, unless the target asks for one. */
#define REOPEN_NS (20 * UL_MS)
#define TICK_MS 10
#define REFRESH_MS 1000
#define CLOSE_MS 100
#define OWN_CALLS 3 /* beside the I/Os: an open, a periodic refresh and a close */

void
ul_vol_tick_in(struct ulnet_volume *volume, uint32_t ms)
{
	if (!volume->ticking || ms == 0)
		ulnet_timer_start(volume->tick, ms);
	volume->ticking = true;
}

/*
 * The session's other calls are cancelled only if the connection is in doubt. Otherwise they run
 * on, since the target would wait for the data of a cancelled write until that write's deadline.
 */
void
ul_vol_give_up_session(struct ulnet_volume *volume, uint64_t epoch,
		       const struct ulnet_call_result *cause)
{
	if (epoch != volume->epoch || volume->state != UL_VOL_UP)
		return;
	volume->state = UL_VOL_DOWN;
	if (cause->replied && cause->status == -ESTALE)
		volume->reopen_at = 0;
	if (!cause->replied && cause->status != -ECANCELED && cause->status != -EFAULT)
		ul_vol_cancel_sent(volume);
}

/* Run opts.changed_fn if the volume has gone out of service, has come back, or has @changed. */
static void
notify(struct ulnet_volume *volume, int lost, bool changed)
{
	if (lost == volume->lost && !changed)
		return;
	volume->lost = lost;
	if (volume->opts.changed_fn != NULL && volume->reported && volume->ended == 0)
		volume->opts.changed_fn(lost, volume->opts.arg);
}

void
ul_vol_note_refusal(struct ulnet_volume *volume, int status)
{
	if (status == -ENODEV || status == -EACCES || status == -EMEDIUMTYPE)
		notify(volume, status, false);
}

int
ul_vol_take_refresh(struct ulnet_volume *volume, const struct ulnet_call_result *result)
{
	int rc = ul_vol_session_refresh(&volume->session, result);

	if (rc < 0) {
		ul_vol_note_refusal(volume, rc);
		return rc;
	}
	notify(volume, 0, rc > 0);
	return 0;
}

/* Whether a failed open is the target's final answer. Otherwise the open is sent again. */
static bool
is_final_answer(const struct ulnet_call_result *result, int status)
{
	return result->replied && status != -ESHUTDOWN && status != -ETIMEDOUT &&
	       status != -EBADMSG;
}

static void
report(struct ulnet_volume *volume, int status)
{
	if (volume->reported)
		return;
	volume->reported = true;
	volume->opts.fn(status, volume->opts.arg);
}

static void
on_opened(const struct ulnet_call_result *result, void *arg)
{
	struct ulnet_volume *volume = arg;
	bool known = volume->session.info.size != 0;
	int rc = result->status != 0 ? result->status
				     : ul_vol_session_take(&volume->session, result, volume->epoch);

	volume->state = rc >= 0 ? UL_VOL_UP : UL_VOL_DOWN;
	if (rc >= 0) {
		ul_vol_tick_in(volume, 0);
		notify(volume, 0, rc > 0);
		report(volume, 0);
	} else if (!known || is_final_answer(result, rc)) {
		if (known && rc == -ENOENT)
			rc = -ENODEV;
		/* The volume was removed first, however soon the other storage followed. */
		if (rc == -EMEDIUMTYPE && volume->lost != rc &&
		    ul_vol_session_has_same_target(&volume->session, result))
			ul_vol_note_refusal(volume, -ENODEV);
		ul_vol_note_refusal(volume, rc);
		report(volume, rc);
		ul_vol_fail_waiting(volume, UINT64_MAX, rc);
	} else if (!volume->reported) {
		ul_vol_tick_in(volume, TICK_MS);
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
		volume->state = UL_VOL_OPENING;
		volume->reopen_at = now + REOPEN_NS;
	}
	return rc;
}

static void
on_tick(void *arg)
{
	struct ulnet_volume *volume = arg;
	uint64_t now = ulnet_time_ns(volume->core);

	volume->ticking = false;
	volume->busy++;
	if (volume->state == UL_VOL_DOWN && now >= volume->report_by)
		report(volume, -ETIMEDOUT);
	ul_vol_fail_waiting(volume, now, -ETIMEDOUT);
	ul_vol_send_waiting(volume, now);
	if (volume->ended != 0) {
		ul_vol_fail_waiting(volume, UINT64_MAX, volume->ended);
	} else if (!ul_list_empty(&volume->waiting) || !volume->reported) {
		if (volume->state == UL_VOL_DOWN && now >= volume->reopen_at)
			send_open(volume, now);
		ul_vol_tick_in(volume, TICK_MS);
	}
	volume->busy--;
}

/* Send a message that names the session and nothing else. */
static int
send_for_session(struct ulnet_volume *volume, uint32_t op, uint32_t timeout_ms, ulnet_call_fn *fn)
{
	struct vol_io message = ul_vol_message(volume, op);
	struct ulnet_call call = {
		.size = sizeof(call),
		.message = &message,
		.length = sizeof(message),
		.timeout_ms = timeout_ms,
		.fn = fn,
		.arg = volume,
	};

	message.head.crc = vol_crc(&message, sizeof(message));
	return ulnet_call_start(volume->client, &call, NULL);
}

/* A refresh that gets no answer changes nothing, so the session stands. */
static void
on_refreshed(const struct ulnet_call_result *result, void *arg)
{
	struct ulnet_volume *volume = arg;
	uint64_t epoch = volume->refresh_epoch;

	volume->refresh_epoch = 0;
	if (result->status == 0) {
		ul_vol_take_refresh(volume, result);
	} else if (result->replied && result->status == -ESTALE) {
		ul_vol_give_up_session(volume, epoch, result);
		ulnet_timer_start(volume->refresh, TICK_MS);
	} else if (result->replied) {
		ul_vol_note_refusal(volume, result->status);
	}
}

static void
on_refresh_due(void *arg)
{
	struct ulnet_volume *volume = arg;

	if (volume->ended != 0 || (volume->reported && volume->session.info.size == 0))
		return;
	if (volume->state == UL_VOL_DOWN)
		send_open(volume, ulnet_time_ns(volume->core));
	else if (volume->state == UL_VOL_UP && volume->refresh_epoch == 0 &&
		 send_for_session(volume, ULNET_VOLUME_REFRESH, volume->opts.resend_ms,
				  on_refreshed) == 0)
		volume->refresh_epoch = volume->epoch;
	ulnet_timer_start(volume->refresh, REFRESH_MS);
}

/* The request client has stopped, by a close or a detach. No timer may run, so fail I/Os now. */
static void
on_gone(int status, void *arg)
{
	struct ulnet_volume *volume = arg;

	if (volume->ended == 0)
		volume->ended = status;
	report(volume, volume->ended);
	ul_vol_fail_waiting(volume, UINT64_MAX, volume->ended);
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
	if (opts->depth > VOL_SLOTS)
		return UL_FAIL(-EINVAL, "a volume's depth is at most %u", VOL_SLOTS);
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

static void
free_volume(struct ulnet_volume *volume)
{
	ulnet_timer_destroy(volume->tick);
	ulnet_timer_destroy(volume->refresh);
	free(volume);
}

static int
set_up(struct ulnet_volume *volume)
{
	const struct ulnet_volume_opts *opts = &volume->opts;
	struct ulnet_client_opts client = {
		.size = sizeof(client),
		.portal = VOL_PORTAL,
		.server = opts->target,
		.calls = opts->depth + OWN_CALLS,
		.gone_fn = on_gone,
		.gone_arg = volume,
	};

	prepare(volume);
	if (opts->sibling != NULL && ul_vol_session_inherit(&volume->session, opts->sibling) != 0)
		return UL_FAIL(-EINVAL, "the volume's sibling is not from ulnet_volume_get_info()");
	if (ulnet_timer_create(volume->core, on_tick, volume, &volume->tick) != 0 ||
	    ulnet_timer_create(volume->core, on_refresh_due, volume, &volume->refresh) != 0)
		return UL_FAIL(-ENOMEM, "no memory for a volume: free some");
	if (getrandom(&volume->open.client, sizeof(uint64_t), 0) != sizeof(uint64_t))
		return UL_FAIL(-EIO, "getrandom() failed: allow that system call");
	return ulnet_client_create(volume->core, &client, &volume->client);
}

int
ulnet_volume_open(struct ulnet_core *core, const struct ulnet_volume_opts *opts,
		  struct ulnet_volume **opened)
{
	struct ulnet_volume_opts own;
	struct ulnet_volume *volume;
	uint64_t now;
	int rc = read_opts(opts, &own);

	if (rc != 0)
		return rc;
	if (core == NULL || opened == NULL)
		return UL_FAIL(-EINVAL, "a volume needs a core");
	volume = calloc(1, sizeof(*volume) + own.depth * sizeof(volume->ios[0]));
	if (volume == NULL)
		return UL_FAIL(-ENOMEM, "no memory for a volume: free some");
	volume->core = core;
	volume->opts = own;
	rc = set_up(volume);
	if (rc != 0) {
		free_volume(volume);
		return rc;
	}
	now = ulnet_time_ns(core);
	volume->report_by = now + own.timeout_ms * UL_MS;
	/* This cannot fail: the client is new, and the call has no bulk. */
	send_open(volume, now);
	if (own.changed_fn != NULL)
		ulnet_timer_start(volume->refresh, REFRESH_MS);
	*opened = volume;
	return 0;
}

static void
on_closed(const struct ulnet_call_result *result, void *arg)
{
	struct ulnet_volume *volume = arg;

	(void)result;
	volume->closing = false;
}

/* Telling the target is a courtesy, which keeps its list of clients true. */
static void
begin_close(struct ulnet_volume *volume)
{
	volume->ended = -ECANCELED;
	ul_vol_cancel_sent(volume);
	ul_vol_tick_in(volume, 0);
	volume->closing = volume->state == UL_VOL_UP &&
			  send_for_session(volume, VOL_CLOSE, CLOSE_MS, on_closed) == 0;
}

int
ulnet_volume_close(struct ulnet_volume *volume)
{
	if (volume == NULL)
		return -EINVAL;
	if (volume->ended == 0)
		begin_close(volume);
	if (volume->client != NULL && !volume->closing && ulnet_client_destroy(volume->client) == 0)
		volume->client = NULL;
	if (volume->client != NULL || volume->busy != 0)
		return -EAGAIN;
	free_volume(volume);
	return 0;
}
