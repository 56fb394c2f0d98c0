/* SPDX-License-Identifier: BSD-3-Clause */
/* A thread outside the reactors, for the calls that block. */
#include "worker.h"

#include <spdk/env.h>
#include <spdk/thread.h>
#include <ulnet/log.h>

static pthread_t thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static STAILQ_HEAD(, job) jobs = STAILQ_HEAD_INITIALIZER(jobs);
static bool running;

int
job_fail(struct job *job, int status, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(job->error, sizeof(job->error), format, args);
	va_end(args);
	job->status = status;
	return status;
}

/* Returns NULL once the worker is to stop. */
static struct job *
next_job(void)
{
	struct job *job;

	pthread_mutex_lock(&lock);
	while ((job = STAILQ_FIRST(&jobs)) == NULL && running)
		pthread_cond_wait(&changed, &lock);
	if (job != NULL)
		STAILQ_REMOVE_HEAD(&jobs, link);
	pthread_mutex_unlock(&lock);
	return job;
}

static void
report(void *arg)
{
	struct job *job = arg;

	job->done(job);
}

static void *
work(void *arg)
{
	struct job *job;

	pthread_setname_np(pthread_self(), "ulnet-spdk");
	spdk_unaffinitize_thread();
	while ((job = next_job()) != NULL) {
		job->error[0] = '\0';
		job->status = job->run(job);
		if (job->status != 0 && job->error[0] == '\0')
			job_fail(job, job->status, "%s", ulnet_last_error());
		spdk_thread_send_msg(spdk_thread_get_app_thread(), report, job);
	}
	return arg;
}

int
worker_start(void)
{
	int error;

	running = true;
	error = pthread_create(&thread, NULL, work, NULL);
	if (error != 0)
		running = false;
	return -error;
}

void
worker_stop(void)
{
	if (!running)
		return;
	pthread_mutex_lock(&lock);
	running = false;
	pthread_cond_signal(&changed);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
}

void
worker_submit(struct job *job, int (*run)(struct job *job), void (*done)(struct job *job))
{
	job->run = run;
	job->done = done;
	pthread_mutex_lock(&lock);
	STAILQ_INSERT_TAIL(&jobs, job, link);
	pthread_cond_signal(&changed);
	pthread_mutex_unlock(&lock);
}
