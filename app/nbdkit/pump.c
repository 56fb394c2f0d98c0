/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The I/O thread, which owns the volume. Data is copied through pool buffers: nbdkit's buffers come
 * and go with its threads, and would have to be registered for each transfer.
 */
#include "pump.h"

#include <errno.h>
#include <nbdkit-plugin.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "log.h"
#include "startup.h"

#define DEPTH 128

struct command {
	TAILQ_ENTRY(command) link;
	uint32_t op, flags;
	char *buf; /* NULL without data */
	uint64_t offset, length;
	atomic_bool abandoned;
	sem_t done;
	/* Written only by the I/O thread. */
	uint64_t started; /* bytes submitted so far */
	unsigned pieces;  /* pieces in flight, plus 1 while the command is queued */
	int status;
};

TAILQ_HEAD(commands, command);

/* The part of a command that fits in one volume I/O. */
struct piece {
	SLIST_ENTRY(piece) link;
	struct pump *pump;
	struct command *command; /* NULL while the piece is free */
	uint64_t start;
	uint32_t length;
	void *buf;
	ulnet_handle_t handle;
};

struct pump {
	const struct settings *settings;
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	pthread_t thread;
	sem_t opened;
	int status; /* of the open; 1 until the open has ended */
	struct ulnet_volume_info info;

	pthread_mutex_t lock; /* of the inbox */
	struct commands inbox;
	atomic_bool has_mail, has_abandoned, stopping;
	atomic_bool target_up, nbdkit_stopping;

	/* Used only by the I/O thread. */
	struct ulnet_volume *volume;
	struct commands queue;
	SLIST_HEAD(, piece) free;
	struct piece pieces[DEPTH];
	unsigned changes; /* pieces under way that change the volume */
};

static bool
is_change(const struct command *command)
{
	return command->op != ULNET_VOLUME_READ && command->op != ULNET_VOLUME_FLUSH;
}

static void
drop_hold(struct command *command, int status)
{
	if (command->status == 0)
		command->status = status;
	if (--command->pieces == 0)
		sem_post(&command->done);
}

static void
on_piece(int status, void *arg)
{
	struct piece *piece = arg;
	struct command *command = piece->command;

	if (status == 0 && command->op == ULNET_VOLUME_READ)
		memcpy(command->buf + piece->start, piece->buf, piece->length);
	if (piece->buf != NULL)
		ulnet_buf_put(piece->pump->core, piece->buf);
	piece->pump->changes -= is_change(command);
	piece->command = NULL;
	SLIST_INSERT_HEAD(&piece->pump->free, piece, link);
	drop_hold(command, status);
}

static int
start_piece(struct pump *pump, struct command *command)
{
	struct piece *piece = SLIST_FIRST(&pump->free);
	uint64_t offset = command->offset + command->started;
	/* A piece ends at the end of a block, so that only the first and last can be partial. */
	uint64_t most = (command->buf != NULL ? pump->info.max_transfer : pump->info.max_range) -
			offset % pump->info.block_size;
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.op = command->op,
		.flags = command->flags,
		.offset = offset,
		.length = (uint32_t)MIN(command->length - command->started, most),
		.fn = on_piece,
		.arg = piece,
	};
	int rc = piece != NULL ? 0 : -EAGAIN;

	if (rc == 0 && command->buf != NULL)
		rc = ulnet_buf_get(pump->core, io.length, &io.addr);
	if (rc != 0)
		return rc;
	if (command->op == ULNET_VOLUME_WRITE && command->buf != NULL)
		memcpy(io.addr, command->buf + command->started, io.length);
	rc = ulnet_volume_submit(pump->volume, &io, &piece->handle);
	if (rc != 0) {
		if (io.addr != NULL)
			ulnet_buf_put(pump->core, io.addr);
		return rc;
	}
	SLIST_REMOVE_HEAD(&pump->free, link);
	piece->command = command;
	piece->start = command->started;
	piece->length = io.length;
	piece->buf = io.addr;
	command->started += io.length;
	command->pieces++;
	pump->changes += is_change(command);
	return 0;
}

/*
 * nbdkit serves a new connection while the changes of a closed connection are still in flight.
 * Those must not overwrite the new client's, so a command waits for earlier changes to its range.
 */
static bool
overlaps_a_change(const struct pump *pump, const struct command *command)
{
	unsigned left = pump->changes;

	for (const struct piece *piece = pump->pieces; left != 0; piece++) {
		const struct command *other = piece->command;

		if (other == NULL || !is_change(other))
			continue;
		if (other->offset < command->offset + command->length &&
		    command->offset < other->offset + other->length)
			return true;
		left--;
	}
	return false;
}

static void
start_queued(struct pump *pump)
{
	struct command *command;

	while ((command = TAILQ_FIRST(&pump->queue)) != NULL) {
		int rc;

		if (command->started == 0 && overlaps_a_change(pump, command))
			return;
		rc = command->status != 0 ? command->status : start_piece(pump, command);
		if (rc == -EAGAIN && command->status == 0)
			return;
		if (rc != 0 || command->started == command->length) {
			TAILQ_REMOVE(&pump->queue, command, link);
			drop_hold(command, rc);
		}
	}
}

static void
cancel_abandoned(struct pump *pump)
{
	for (struct piece *piece = pump->pieces; piece != pump->pieces + DEPTH; piece++)
		if (piece->command != NULL && piece->command->abandoned)
			ulnet_volume_cancel(pump->volume, piece->handle);
	for (struct command *command = TAILQ_FIRST(&pump->queue), *next; command != NULL;
	     command = next) {
		next = TAILQ_NEXT(command, link);
		if (command->abandoned) {
			TAILQ_REMOVE(&pump->queue, command, link);
			drop_hold(command, -ECANCELED);
		}
	}
}

static void
serve(struct pump *pump)
{
	while (!pump->stopping) {
		if (pump->has_mail) {
			pthread_mutex_lock(&pump->lock);
			TAILQ_CONCAT(&pump->queue, &pump->inbox, link);
			pump->has_mail = false;
			pthread_mutex_unlock(&pump->lock);
		}
		if (pump->has_abandoned && atomic_exchange(&pump->has_abandoned, false))
			cancel_abandoned(pump);
		start_queued(pump);
		if (pump->settings->busy_poll)
			ulnet_poll(pump->core);
		else
			ulnet_wait(pump->core, TAILQ_EMPTY(&pump->queue) ? -1 : 100);
	}
}

static void
on_open(int status, void *arg)
{
	struct pump *pump = arg;

	pump->status = status;
}

static void
explain(const struct settings *settings, int status)
{
	char nid[ULNET_NID_STRLEN];

	ulnet_nid_format(&settings->target, nid, sizeof(nid));
	if (status == -ENOENT)
		startup_fail("%s has no volume '%s': name one of its --volume options", nid,
			     settings->volume);
	else if (settings->target.type == ULNET_NET_SHM)
		startup_fail("cannot open volume '%s' at %s (%s): check that ulnet-target runs "
			     "there, as this user (uid %u), and that its --allow lets this node in",
			     settings->volume, nid, strerror(-status), geteuid());
	else
		startup_fail("cannot open volume '%s' at %s (%s): check that ulnet-target runs "
			     "there, on this port, and that its --allow lets this node in",
			     settings->volume, nid, strerror(-status));
}

static void
open_volume(struct pump *pump)
{
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.depth = DEPTH,
		.target = pump->settings->target,
		.name = pump->settings->volume,
		.timeout_ms = 1000 * pump->settings->timeout_s,
		.fn = on_open,
		.arg = pump,
	};
	int rc = ulnet_volume_open(pump->core, &opts, &pump->volume);

	if (rc != 0) {
		startup_fail("%s", ulnet_last_error());
		pump->status = rc;
		return;
	}
	while (pump->status == 1)
		ulnet_wait(pump->core, -1);
	if (pump->status != 0)
		explain(pump->settings, pump->status);
	else
		ulnet_volume_get_info(pump->volume, &pump->info);
}

static void *
run(void *arg)
{
	struct pump *pump = arg;

	ulnet_core_attach(pump->engine, 0, &pump->core);
	open_volume(pump);
	sem_post(&pump->opened);
	if (pump->status == 0)
		serve(pump);
	while (pump->volume != NULL && ulnet_volume_close(pump->volume) == -EAGAIN)
		ulnet_wait(pump->core, 10);
	ulnet_core_detach(pump->core);
	return NULL;
}

/* Start the thread with all signals blocked, so that they go to nbdkit's threads. */
static int
start_thread(struct pump *pump)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = pthread_create(&pump->thread, NULL, run, pump);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		startup_fail("cannot start a thread (%s): raise `ulimit -u` or `ulimit -v`",
			     strerror(error));
	return error;
}

static void
on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct pump *pump = arg;

	(void)peer;
	(void)status;
	pump->target_up = state == ULNET_PEER_UP;
}

struct pump *
pump_start(const struct settings *settings, struct ulnet_volume_info *info)
{
	struct pump *pump = malloc(sizeof(*pump));

	if (pump == NULL) {
		startup_fail("out of memory");
		return NULL;
	}
	*pump = (struct pump){.settings = settings, .status = 1, .info.size = sizeof(*info)};
	sem_init(&pump->opened, 0, 0);
	pthread_mutex_init(&pump->lock, NULL);
	TAILQ_INIT(&pump->inbox);
	TAILQ_INIT(&pump->queue);
	for (unsigned i = 0; i < DEPTH; i++) {
		pump->pieces[i].pump = pump;
		SLIST_INSERT_HEAD(&pump->free, &pump->pieces[i], link);
	}
	if (settings_start_engine(settings, on_peer, pump, &pump->engine) != 0)
		goto free_pump;
	log_mark();
	if (start_thread(pump) != 0)
		goto destroy_engine;
	while (sem_wait(&pump->opened) != 0)
		;
	if (pump->status == 0) {
		*info = pump->info;
		return pump;
	}
	pthread_join(pump->thread, NULL);
destroy_engine:
	ulnet_engine_destroy(pump->engine);
free_pump:
	free(pump);
	return NULL;
}

void
pump_stop(struct pump *pump)
{
	pump->stopping = true;
	ulnet_core_wake(pump->core);
	pthread_join(pump->thread, NULL);
	ulnet_engine_destroy(pump->engine);
	free(pump);
}

static void *
check_for_stop(void *arg)
{
	struct pump *pump = arg;

	if (nbdkit_nanosleep(0, 1) != 0)
		pump->nbdkit_stopping = true;
	return NULL;
}

/*
 * The only way to learn that nbdkit is stopping is that nbdkit_nanosleep() fails. On a connection's
 * thread it also fails after NBD_CMD_DISC, when requests must still be carried out. So call it on a
 * new thread, which has no connection.
 */
static bool
nbdkit_is_stopping(struct pump *pump)
{
	pthread_t thread;

	if (!pump->nbdkit_stopping && pthread_create(&thread, NULL, check_for_stop, pump) == 0)
		pthread_join(thread, NULL);
	return pump->nbdkit_stopping;
}

/* When nbdkit stops, abandon reads; abandon changes and flushes only if the target is down. */
static bool
may_abandon(struct pump *pump, const struct command *command)
{
	return (command->op == ULNET_VOLUME_READ || !pump->target_up) && nbdkit_is_stopping(pump);
}

static void
await(struct pump *pump, struct command *command)
{
	for (;;) {
		struct timespec until;

		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec++;
		if (sem_clockwait(&command->done, CLOCK_MONOTONIC, &until) == 0)
			return;
		if (errno == ETIMEDOUT && (command->abandoned || may_abandon(pump, command))) {
			command->abandoned = true;
			pump->has_abandoned = true;
			ulnet_core_wake(pump->core);
		}
	}
}

int
pump_run(struct pump *pump, uint32_t op, uint32_t flags, void *buf, uint64_t length,
	 uint64_t offset)
{
	struct command command = {
		.op = op,
		.flags = flags,
		.buf = buf,
		.offset = offset,
		.length = length,
		.pieces = 1,
	};

	sem_init(&command.done, 0, 0);
	pthread_mutex_lock(&pump->lock);
	TAILQ_INSERT_TAIL(&pump->inbox, &command, link);
	pump->has_mail = true;
	pthread_mutex_unlock(&pump->lock);
	ulnet_core_wake(pump->core);
	await(pump, &command);
	sem_destroy(&command.done);
	return command.status;
}
