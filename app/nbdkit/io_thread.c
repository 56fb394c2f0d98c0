/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The I/O thread, which owns the volume. Data is copied through pool buffers: nbdkit's buffers come
 * and go with its threads, and would have to be registered for each transfer.
 */
#include "io_thread.h"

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
	struct io_thread *iot;
	struct command *command; /* NULL while the piece is free */
	uint64_t start;
	uint32_t length;
	void *buf;
	ulnet_handle_t handle;
};

struct io_thread {
	const struct settings *settings;
	struct ulnet_engine *engine;
	struct ulnet_core *core;
	pthread_t thread;
	sem_t opened;
	int status; /* of the open; 1 until the open has ended */
	struct ulnet_volume_info info;

	pthread_mutex_t lock; /* of the inbox */
	struct commands inbox;
	atomic_bool has_commands, has_abandoned, stopping;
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
command_put(struct command *command, int status)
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
		ulnet_buf_put(piece->iot->core, piece->buf);
	piece->iot->changes -= is_change(command);
	piece->command = NULL;
	SLIST_INSERT_HEAD(&piece->iot->free, piece, link);
	command_put(command, status);
}

static int
start_piece(struct io_thread *iot, struct command *command)
{
	struct piece *piece = SLIST_FIRST(&iot->free);
	uint64_t offset = command->offset + command->started;
	/* A piece ends at the end of a block, so that only the first and last can be partial. */
	uint64_t most = (command->buf != NULL ? iot->info.max_transfer : iot->info.max_range) -
			offset % iot->info.block_size;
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
		rc = ulnet_buf_get(iot->core, io.length, &io.addr);
	if (rc != 0)
		return rc;
	if (command->op == ULNET_VOLUME_WRITE && command->buf != NULL)
		memcpy(io.addr, command->buf + command->started, io.length);
	rc = ulnet_volume_submit(iot->volume, &io, &piece->handle);
	if (rc != 0) {
		if (io.addr != NULL)
			ulnet_buf_put(iot->core, io.addr);
		return rc;
	}
	SLIST_REMOVE_HEAD(&iot->free, link);
	piece->command = command;
	piece->start = command->started;
	piece->length = io.length;
	piece->buf = io.addr;
	command->started += io.length;
	command->pieces++;
	iot->changes += is_change(command);
	return 0;
}

/*
 * nbdkit serves a new connection while the changes of a closed connection are still in flight.
 * Those changes must not overwrite the new client's data, so a command waits for earlier changes to
 * its range.
 */
static bool
overlaps_a_change(const struct io_thread *iot, const struct command *command)
{
	unsigned left = iot->changes;

	for (const struct piece *piece = iot->pieces; left != 0; piece++) {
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
start_queued(struct io_thread *iot)
{
	struct command *command;

	while ((command = TAILQ_FIRST(&iot->queue)) != NULL) {
		int rc;

		if (command->started == 0 && overlaps_a_change(iot, command))
			return;
		rc = command->status != 0 ? command->status : start_piece(iot, command);
		if (rc == -EAGAIN && command->status == 0)
			return;
		if (rc != 0 || command->started == command->length) {
			TAILQ_REMOVE(&iot->queue, command, link);
			command_put(command, rc);
		}
	}
}

static void
cancel_abandoned(struct io_thread *iot)
{
	for (struct piece *piece = iot->pieces; piece != iot->pieces + DEPTH; piece++)
		if (piece->command != NULL && piece->command->abandoned)
			ulnet_volume_cancel(iot->volume, piece->handle);
	for (struct command *command = TAILQ_FIRST(&iot->queue), *next; command != NULL;
	     command = next) {
		next = TAILQ_NEXT(command, link);
		if (command->abandoned) {
			TAILQ_REMOVE(&iot->queue, command, link);
			command_put(command, -ECANCELED);
		}
	}
}

static void
serve(struct io_thread *iot)
{
	while (!iot->stopping) {
		if (iot->has_commands) {
			pthread_mutex_lock(&iot->lock);
			TAILQ_CONCAT(&iot->queue, &iot->inbox, link);
			iot->has_commands = false;
			pthread_mutex_unlock(&iot->lock);
		}
		if (iot->has_abandoned && atomic_exchange(&iot->has_abandoned, false))
			cancel_abandoned(iot);
		start_queued(iot);
		if (iot->settings->busy_poll)
			ulnet_poll(iot->core);
		else
			ulnet_wait(iot->core, TAILQ_EMPTY(&iot->queue) ? -1 : 100);
	}
}

static void
on_open(int status, void *arg)
{
	struct io_thread *iot = arg;

	iot->status = status;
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
open_volume(struct io_thread *iot)
{
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.depth = DEPTH,
		.target = iot->settings->target,
		.name = iot->settings->volume,
		.timeout_ms = 1000 * iot->settings->timeout_s,
		.fn = on_open,
		.arg = iot,
	};
	int rc = ulnet_volume_open(iot->core, &opts, &iot->volume);

	if (rc != 0) {
		startup_fail("%s", ulnet_last_error());
		iot->status = rc;
		return;
	}
	while (iot->status == 1)
		ulnet_wait(iot->core, -1);
	if (iot->status != 0)
		explain(iot->settings, iot->status);
	else
		ulnet_volume_get_info(iot->volume, &iot->info);
}

static void *
run(void *arg)
{
	struct io_thread *iot = arg;

	ulnet_core_attach(iot->engine, 0, &iot->core);
	open_volume(iot);
	sem_post(&iot->opened);
	if (iot->status == 0)
		serve(iot);
	while (iot->volume != NULL && ulnet_volume_close(iot->volume) == -EAGAIN)
		ulnet_wait(iot->core, 10);
	ulnet_core_detach(iot->core);
	return NULL;
}

/* Start the thread with all signals blocked, so that they go to nbdkit's threads. */
static int
start_thread(struct io_thread *iot)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = pthread_create(&iot->thread, NULL, run, iot);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		startup_fail("cannot start a thread (%s): raise `ulimit -u` or `ulimit -v`",
			     strerror(error));
	return error;
}

static void
on_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	struct io_thread *iot = arg;

	(void)peer;
	(void)status;
	iot->target_up = state == ULNET_PEER_UP;
}

struct io_thread *
io_thread_start(const struct settings *settings, struct ulnet_volume_info *info)
{
	struct io_thread *iot = malloc(sizeof(*iot));

	if (iot == NULL) {
		startup_fail("out of memory");
		return NULL;
	}
	*iot = (struct io_thread){.settings = settings, .status = 1, .info.size = sizeof(*info)};
	sem_init(&iot->opened, 0, 0);
	pthread_mutex_init(&iot->lock, NULL);
	TAILQ_INIT(&iot->inbox);
	TAILQ_INIT(&iot->queue);
	for (unsigned i = 0; i < DEPTH; i++) {
		iot->pieces[i].iot = iot;
		SLIST_INSERT_HEAD(&iot->free, &iot->pieces[i], link);
	}
	if (settings_start_engine(settings, on_peer, iot, &iot->engine) != 0)
		goto free_iot;
	log_mark();
	if (start_thread(iot) != 0)
		goto destroy_engine;
	while (sem_wait(&iot->opened) != 0)
		;
	if (iot->status == 0) {
		*info = iot->info;
		return iot;
	}
	pthread_join(iot->thread, NULL);
destroy_engine:
	ulnet_engine_destroy(iot->engine);
free_iot:
	free(iot);
	return NULL;
}

void
io_thread_stop(struct io_thread *iot)
{
	iot->stopping = true;
	ulnet_core_wake(iot->core);
	pthread_join(iot->thread, NULL);
	ulnet_engine_destroy(iot->engine);
	free(iot);
}

static void *
check_for_stop(void *arg)
{
	struct io_thread *iot = arg;

	if (nbdkit_nanosleep(0, 1) != 0)
		iot->nbdkit_stopping = true;
	return NULL;
}

/*
 * The only way to learn that nbdkit is stopping is that nbdkit_nanosleep() fails. On a connection's
 * thread that call also fails after NBD_CMD_DISC, when requests must still be carried out. So make
 * the call on a new thread, which has no connection.
 */
static bool
nbdkit_is_stopping(struct io_thread *iot)
{
	pthread_t thread;

	if (!iot->nbdkit_stopping && pthread_create(&thread, NULL, check_for_stop, iot) == 0)
		pthread_join(thread, NULL);
	return iot->nbdkit_stopping;
}

/* When nbdkit stops, abandon reads; abandon changes and flushes only if the target is down. */
static bool
may_abandon(struct io_thread *iot, const struct command *command)
{
	return (command->op == ULNET_VOLUME_READ || !iot->target_up) && nbdkit_is_stopping(iot);
}

static void
await(struct io_thread *iot, struct command *command)
{
	for (;;) {
		struct timespec until;

		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec++;
		if (sem_clockwait(&command->done, CLOCK_MONOTONIC, &until) == 0)
			return;
		if (errno == ETIMEDOUT && (command->abandoned || may_abandon(iot, command))) {
			command->abandoned = true;
			iot->has_abandoned = true;
			ulnet_core_wake(iot->core);
		}
	}
}

int
io_thread_run(struct io_thread *iot, uint32_t op, uint32_t flags, void *buf, uint64_t length,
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
	pthread_mutex_lock(&iot->lock);
	TAILQ_INSERT_TAIL(&iot->inbox, &command, link);
	iot->has_commands = true;
	pthread_mutex_unlock(&iot->lock);
	ulnet_core_wake(iot->core);
	await(iot, &command);
	sem_destroy(&command.done);
	return command.status;
}
