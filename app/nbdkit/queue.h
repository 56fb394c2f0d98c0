/* SPDX-License-Identifier: BSD-3-Clause */
/* NBD's requests for one volume: split into volume I/Os, and ordered behind earlier changes. */
#ifndef NBD_QUEUE_H
#define NBD_QUEUE_H

#include <sys/queue.h>
#include <ulnet/timer.h>
#include <ulnet/volume.h>

#define QUEUE_DEPTH 128

struct command;

/* The part of a command that fits in one volume I/O. */
struct piece {
	SLIST_ENTRY(piece) link;
	struct queue *queue;
	struct command *command; /* NULL while the piece is free */
	char *data;              /* in nbdkit's buffer */
	void *staging;           /* a pool buffer, or NULL */
	uint32_t length;
	ulnet_handle_t handle;
};

/* Guarded by the shared core's lock. */
struct queue {
	struct ulnet_core *core;
	struct ulnet_volume *volume;
	uint32_t max_staged; /* transfers up to this long go through pool buffers */
	struct ulnet_timer *retry;
	TAILQ_HEAD(, command) waiting; /* not wholly submitted yet */
	LIST_HEAD(, command) changes;  /* begun, and not ended */
	SLIST_HEAD(, piece) free;
	struct piece pieces[QUEUE_DEPTH];
};

/* @queue is zeroed, and gets its volume afterwards. The caller of these two holds the lock. */
int queue_init(struct queue *queue, struct ulnet_core *core, const struct ulnet_nid *target);
void queue_fini(struct queue *queue);

/*
 * Carry out an I/O of any offset and length, and wait. @io needs no size or callback. Returns 0 or
 * a negative errno. The caller holds the lock, which is released meanwhile.
 */
int queue_run(struct queue *queue, const struct ulnet_volume_io *io);

#endif
