/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread outside the reactors, for the calls that block. It runs its jobs one at a time, in
 * order. */
#ifndef ULNET_SPDK_WORKER_H
#define ULNET_SPDK_WORKER_H

#include <spdk/queue.h>

struct job {
	STAILQ_ENTRY(job) link;
	int (*run)(struct job *job);   /* on the worker; returns 0 or a negative errno */
	void (*done)(struct job *job); /* on SPDK's application thread */
	int status;                    /* what run() returned */
	char error[512];               /* why it failed */
};

/* Returns 0 or a negative errno. */
int worker_start(void);

/* No job may be under way. */
void worker_stop(void);

/* Thread: any. */
void worker_submit(struct job *job, int (*run)(struct job *job), void (*done)(struct job *job));

/* Record a failure, and return @status. If run() fails without this, it is ulnet_last_error(). */
int job_fail(struct job *job, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif
