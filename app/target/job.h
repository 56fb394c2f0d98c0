/* SPDX-License-Identifier: BSD-3-Clause */
/* Inside a lane: one request, from its arrival to its reply. */
#ifndef TARGET_JOB_H
#define TARGET_JOB_H

#include <ulnet/request.h>
#include <ulnet/timer.h>

#include "lane.h"
#include "volume_wire.h"

/* The context of a request. */
struct job {
	struct disk_op disk; /* first, so that its callback can convert it */
	TAILQ_ENTRY(job) link;
	struct lane *lane;
	struct ulnet_request *request;
	struct store *store;
	struct session session;
	struct change change;
	uint64_t era; /* of an open */
	uint32_t op, flags;
	uint64_t offset;
	uint32_t length, done; /* bytes in all, and those that the file has dealt with */
	void *buf;             /* from ulnet_buf_get(), or NULL */
	struct ulnet_pi pi;
};

TAILQ_HEAD(jobs, job);

/* A core has one sync of a store under way. It serves the jobs that were waiting when it began. */
struct syncs {
	struct jobs served, next;
};

struct lane {
	const struct target *target;
	struct ulnet_core *core;
	unsigned index; /* of the core */
	struct disk *disk;
	struct ulnet_service *service;
	struct jobs opening;      /* await the end of earlier changes */
	struct jobs starved;      /* await a buffer */
	struct ulnet_timer *tick; /* runs while either has any */
	bool ticking, feeding, stopping;
	uint64_t log_since;
	unsigned log_lines;
	struct syncs syncs[];
};

/* lane.c */
void job_reply(struct job *job, int status);
void job_release_buffer(struct job *job);

/* Get the job a buffer of @job->length bytes, and then call io_continue(). */
void job_want_buffer(struct job *job);

/* Tell the operator, within a limit. */
void job_log(const struct job *job, const char *what, int status);

/* io.c: for a job that has passed its checks. */
void io_start(struct job *job);
void io_continue(struct job *job);

#endif
