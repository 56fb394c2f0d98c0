/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The last free thread starts a new thread before it runs a task. So a hung task delays no other
 * until the pool is at its limit, and a data core never has to create a thread.
 */
#include "workers.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

/* After this long without a task, a thread ends unless it is the last free one. */
#define IDLE_S 10

struct workers {
	cpu_set_t cpus;
	unsigned most;
	_Atomic(struct task *) submitted; /* the newest first */
	sem_t wanted;                     /* posted for each task, and once more at the end */

	/* Among the workers, for the fields below; never held across a task. */
	pthread_mutex_t lock;
	pthread_cond_t ended;
	struct task *taken; /* from @submitted, the oldest first */
	unsigned free_count, thread_count;
	bool stopping;
	bool has_leaver;
	pthread_t leaver; /* the latest thread to end; the next one, or the destroyer, joins it */
};

static void *work(void *arg);

/* With the lock. The thread takes no signals but the SIGBUS of watch.c. */
static int
add_thread(struct workers *workers)
{
	sigset_t signals, before;
	pthread_t thread;
	int error;

	sigfillset(&signals);
	sigdelset(&signals, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &signals, &before);
	error = pthread_create(&thread, NULL, work, workers);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	workers->free_count += error == 0;
	workers->thread_count += error == 0;
	return -error;
}

/* With the lock. Returns the oldest task, or NULL. */
static struct task *
take(struct workers *workers)
{
	struct task *task =
		workers->taken == NULL ? atomic_exchange(&workers->submitted, NULL) : NULL;

	for (struct task *next; task != NULL; task = next) {
		next = task->next;
		task->next = workers->taken;
		workers->taken = task;
	}
	task = workers->taken;
	if (task != NULL)
		workers->taken = task->next;
	return task;
}

/* Returns with the lock: a task, or NULL if the thread is to end. */
static struct task *
await_task(struct workers *workers)
{
	for (;;) {
		struct timespec until;
		bool posted;

		clock_gettime(CLOCK_MONOTONIC, &until);
		until.tv_sec += IDLE_S;
		posted = TEMP_FAILURE_RETRY(
				 sem_clockwait(&workers->wanted, CLOCK_MONOTONIC, &until)) == 0;
		pthread_mutex_lock(&workers->lock);
		if (posted)
			return take(workers);
		if (workers->free_count > 1 && !workers->stopping)
			return NULL;
		pthread_mutex_unlock(&workers->lock);
	}
}

/* With the lock, which this releases. */
static void
leave(struct workers *workers)
{
	pthread_t earlier = workers->leaver;
	bool joins = workers->has_leaver;

	workers->free_count--;
	workers->thread_count--;
	workers->leaver = pthread_self();
	workers->has_leaver = true;
	if (workers->stopping)
		sem_post(&workers->wanted);
	pthread_cond_signal(&workers->ended);
	pthread_mutex_unlock(&workers->lock);
	if (joins)
		pthread_join(earlier, NULL);
}

static void *
work(void *arg)
{
	struct workers *workers = arg;
	struct task *task;

	/* The creator may be pinned to a data core's CPU. */
	sched_setaffinity(0, sizeof(workers->cpus), &workers->cpus);
	while ((task = await_task(workers)) != NULL) {
		if (--workers->free_count == 0 && workers->thread_count < workers->most)
			add_thread(workers);
		pthread_mutex_unlock(&workers->lock);
		task->fn(task);
		pthread_mutex_lock(&workers->lock);
		workers->free_count++;
		pthread_mutex_unlock(&workers->lock);
	}
	leave(workers);
	return NULL;
}

int
workers_create(unsigned most, const cpu_set_t *cpus, struct workers **created)
{
	struct workers *workers = calloc(1, sizeof(*workers));
	int rc;

	if (workers == NULL)
		return -ENOMEM;
	workers->most = most;
	workers->cpus = *cpus;
	sem_init(&workers->wanted, 0, 0);
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->ended, NULL);
	pthread_mutex_lock(&workers->lock);
	rc = add_thread(workers);
	pthread_mutex_unlock(&workers->lock);
	if (rc != 0)
		workers_destroy(workers);
	else
		*created = workers;
	return rc;
}

/* A post without a task ends one thread, which passes the post on. */
void
workers_destroy(struct workers *workers)
{
	if (workers == NULL)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	sem_post(&workers->wanted);
	while (workers->thread_count != 0)
		pthread_cond_wait(&workers->ended, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
	if (workers->has_leaver)
		pthread_join(workers->leaver, NULL);
	pthread_cond_destroy(&workers->ended);
	pthread_mutex_destroy(&workers->lock);
	sem_destroy(&workers->wanted);
	free(workers);
}

void
workers_submit(struct workers *workers, struct task *task)
{
	task->next = workers->submitted;
	while (!atomic_compare_exchange_weak(&workers->submitted, &task->next, task))
		;
	sem_post(&workers->wanted);
}
