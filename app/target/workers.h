/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool of threads for blocking calls. It grows while all its threads are busy, and shrinks again.
 */
#ifndef TARGET_WORKERS_H
#define TARGET_WORKERS_H

#include <sched.h>

struct workers;

struct task {
	void (*fn)(struct task *task); /* runs on a worker, and may block */
	struct task *next;
};

/* Create a pool of up to @most threads, which run on @cpus. Returns 0 or a negative errno. */
int workers_create(unsigned most, const cpu_set_t *cpus, struct workers **created);

/* Wait for the tasks that have been submitted, and free the pool. @workers may be NULL. */
void workers_destroy(struct workers *workers);

/* Takes no lock and never waits. Thread: any, a data core too. */
void workers_submit(struct workers *workers, struct task *task);

#endif
