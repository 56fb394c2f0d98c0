/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that do one core's blocking operations, and the queue of their completions. */
#ifndef TARGET_WORKERS_H
#define TARGET_WORKERS_H

#include "disk.h"

struct workers;

/* Runs on a worker thread, and may block. Returns the operation's result. */
typedef int workers_fn(const struct disk_op *op);

/* Returns 0 or a negative errno. */
int workers_create(workers_fn *fn, const cpu_set_t *cpus, struct workers **created);

/* No operation may be under way. */
void workers_destroy(struct workers *workers);

void workers_submit(struct workers *workers, struct disk_op *op);

/* Queue @op as completed with @result, without running it. Thread: any. */
void workers_complete(struct workers *workers, struct disk_op *op, int result);

/* Run the callbacks of completed operations. Returns whether there were any. */
bool workers_reap(struct workers *workers);

/* Readable while there is something to reap. */
int workers_fd(const struct workers *workers);

#endif
