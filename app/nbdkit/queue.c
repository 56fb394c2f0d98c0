/* SPDX-License-Identifier: BSD-3-Clause */
/* NBD's requests for one volume: split into volume I/Os, and ordered behind earlier changes. */
#include "queue.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "shared_core.h"

#define SMALL_TRANSFER 16384
#define SLOW_TRANSFER 65536

struct command {
	TAILQ_ENTRY(command) waiting_link;
	LIST_ENTRY(command) change_link;
	const struct ulnet_volume_io *io;
	uint32_t started; /* bytes submitted so far */
	unsigned pieces;  /* in flight */
	bool waiting;
	int status;
	struct waiter waiter;
};

static bool
is_change(const struct ulnet_volume_io *io)
{
	return io->op == ULNET_VOLUME_WRITE || io->op == ULNET_VOLUME_DISCARD ||
	       io->op == ULNET_VOLUME_WRITE_ZEROES;
}

/* One of the command's pieces has ended, or it has left the waiting list. */
static void
command_step(struct command *command, int status)
{
	if (command->status == 0)
		command->status = status;
	if (command->pieces != 0 || command->waiting)
		return;
	if (command->started != 0 && is_change(command->io))
		LIST_REMOVE(command, change_link);
	shared_core_wake(&command->waiter);
}

static void
stop_waiting(struct queue *queue, struct command *command, int status)
{
	TAILQ_REMOVE(&queue->waiting, command, waiting_link);
	command->waiting = false;
	command_step(command, status);
}

static void start_waiting(void *arg);

static void
on_piece(int status, void *arg)
{
	struct piece *piece = arg;
	struct queue *queue = piece->queue;
	struct command *command = piece->command;

	if (piece->staging != NULL) {
		if (status == 0 && command->io->op == ULNET_VOLUME_READ)
			memcpy(piece->data, piece->staging, piece->length);
		ulnet_buf_put(queue->core, piece->staging);
	}
	piece->command = NULL;
	SLIST_INSERT_HEAD(&queue->free, piece, link);
	command->pieces--;
	command_step(command, status);
	start_waiting(queue);
}

/* A piece ends at the end of a block, so that only the first and last can be partial. */
static uint32_t
longest_piece(const struct queue *queue, const struct ulnet_volume_io *io)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};

	if (io->op != ULNET_VOLUME_READ && !is_change(io))
		return UINT32_MAX;
	ulnet_volume_get_info(queue->volume, &info);
	return (io->addr != NULL ? info.max_transfer : info.max_range) -
	       (uint32_t)(io->offset % info.block_size);
}

static int
start_piece(struct queue *queue, struct command *command)
{
	struct piece *piece = SLIST_FIRST(&queue->free);
	struct ulnet_volume_io io = *command->io;
	int rc;

	if (piece == NULL)
		return -EAGAIN;
	io.size = sizeof(io);
	io.offset += command->started;
	io.length = MIN(io.length - command->started, longest_piece(queue, &io));
	io.fn = on_piece;
	io.arg = piece;
	piece->staging = NULL;
	if (io.addr != NULL)
		io.addr = piece->data = (char *)io.addr + command->started;
	/* With the pool empty, nbdkit's own buffer is only slower. */
	if ((io.op == ULNET_VOLUME_READ || io.op == ULNET_VOLUME_WRITE) &&
	    io.length <= queue->max_staged &&
	    ulnet_buf_get(queue->core, io.length, &piece->staging) == 0) {
		if (io.op == ULNET_VOLUME_WRITE)
			memcpy(piece->staging, piece->data, io.length);
		io.addr = piece->staging;
	}
	rc = ulnet_volume_submit(queue->volume, &io, &piece->handle);
	if (rc != 0) {
		if (piece->staging != NULL)
			ulnet_buf_put(queue->core, piece->staging);
		return rc;
	}
	SLIST_REMOVE_HEAD(&queue->free, link);
	piece->command = command;
	piece->length = io.length;
	if (command->started == 0 && is_change(&io))
		LIST_INSERT_HEAD(&queue->changes, command, change_link);
	command->started += io.length;
	command->pieces++;
	return 0;
}

/*
 * nbdkit serves a new connection while the changes of a closed connection are still in flight.
 * Those changes must not overwrite the new client's data, so a command waits for earlier changes to
 * its range.
 */
static bool
overlaps_a_change(const struct queue *queue, const struct ulnet_volume_io *io)
{
	const struct command *other;

	LIST_FOREACH(other, &queue->changes, change_link)
		if (other->io->offset < io->offset + io->length &&
		    io->offset < other->io->offset + other->io->length)
			return true;
	return false;
}

static void
start_waiting(void *arg)
{
	struct queue *queue = arg;
	struct command *command;

	while ((command = TAILQ_FIRST(&queue->waiting)) != NULL) {
		int rc;

		if (command->started == 0 && overlaps_a_change(queue, command->io))
			return;
		rc = command->status == 0 ? start_piece(queue, command) : 0;
		if (rc == -EAGAIN) {
			ulnet_timer_start(queue->retry, 1);
			return;
		}
		if (rc != 0 || command->status != 0 || command->started == command->io->length)
			stop_waiting(queue, command, rc);
	}
}

static void
abandon(struct queue *queue, struct command *command)
{
	for (struct piece *piece = queue->pieces; piece != queue->pieces + QUEUE_DEPTH; piece++)
		if (piece->command == command)
			ulnet_volume_cancel(queue->volume, piece->handle);
	if (command->waiting) {
		stop_waiting(queue, command, -ECANCELED);
		start_waiting(queue);
	}
}

int
queue_run(struct queue *queue, const struct ulnet_volume_io *io)
{
	struct command command = {
		.io = io,
		.waiting = true,
		.waiter.slow = io->length > SLOW_TRANSFER,
	};

	TAILQ_INSERT_TAIL(&queue->waiting, &command, waiting_link);
	start_waiting(queue);
	while (!shared_core_wait(&command.waiter, STOP_CHECK_MS))
		if (shared_core_should_give_up(is_change(io) || io->op == ULNET_VOLUME_FLUSH))
			abandon(queue, &command);
	return command.status;
}

int
queue_init(struct queue *queue, struct ulnet_core *core, const struct ulnet_nid *target)
{
	queue->core = core;
	/*
	 * nbdkit's buffers are in no region. For each transfer ulnet would have to check them with
	 * a system call, or on o2ib register them, so a copy is cheaper for all but large ones.
	 */
	queue->max_staged = target->type == ULNET_NET_O2IB ? UINT32_MAX : SMALL_TRANSFER;
	TAILQ_INIT(&queue->waiting);
	for (struct piece *piece = queue->pieces; piece != queue->pieces + QUEUE_DEPTH; piece++) {
		piece->queue = queue;
		SLIST_INSERT_HEAD(&queue->free, piece, link);
	}
	return ulnet_timer_create(core, start_waiting, queue, &queue->retry);
}

void
queue_fini(struct queue *queue)
{
	ulnet_timer_destroy(queue->retry);
}
