/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Threads that do one core's blocking operations. The last free thread starts a new thread before
 * running an operation. So a hung file delays no other file until there are MAX_THREADS, and the
 * data core never has to create a thread.
 */
#include "workers.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define MAX_THREADS 64

struct queue {
	struct disk_op *first, **last;
};

struct workers {
	workers_fn *fn;
	cpu_set_t cpus;
	int event_fd;
	atomic_bool has_ended; /* @ended is not empty, and so @event_fd is readable */

	pthread_mutex_t lock; /* for the fields below; never held across an operation */
	pthread_cond_t wanted;
	struct queue submitted, ended;
	bool adding, stopping;
	unsigned free_count, thread_count;
	pthread_t threads[MAX_THREADS];
};

static void
queue_init(struct queue *queue)
{
	queue->first = NULL;
	queue->last = &queue->first;
}

static void
queue_append(struct queue *queue, struct disk_op *op)
{
	op->next = NULL;
	*queue->last = op;
	queue->last = &op->next;
}

static void
complete_locked(struct workers *workers, struct disk_op *op, int result)
{
	op->result = result;
	queue_append(&workers->ended, op);
	if (!atomic_exchange(&workers->has_ended, true))
		eventfd_write(workers->event_fd, 1);
}

static void *work(void *arg);

/* The caller holds the lock, which is dropped meanwhile. @adding keeps other threads out. */
static int
add_thread(struct workers *workers)
{
	unsigned index = workers->thread_count;
	pthread_t thread;
	int error;

	workers->free_count++;
	workers->adding = true;
	pthread_mutex_unlock(&workers->lock);
	error = pthread_create(&thread, NULL, work, workers);
	pthread_mutex_lock(&workers->lock);
	workers->adding = false;
	if (error != 0) {
		workers->free_count--;
		return -error;
	}
	workers->threads[index] = thread;
	workers->thread_count++;
	return 0;
}

static void *
work(void *arg)
{
	struct workers *workers = arg;

	/* This thread inherited the affinity of a pinned data core. */
	sched_setaffinity(0, sizeof(workers->cpus), &workers->cpus);
	pthread_mutex_lock(&workers->lock);
	while (!workers->stopping) {
		struct disk_op *op = workers->submitted.first;
		int result;

		if (op == NULL) {
			pthread_cond_wait(&workers->wanted, &workers->lock);
			continue;
		}
		workers->submitted.first = op->next;
		if (op->next == NULL)
			queue_init(&workers->submitted);
		workers->free_count--;
		while (workers->free_count == 0 && !workers->adding &&
		       workers->thread_count < MAX_THREADS && add_thread(workers) == 0)
			;
		pthread_mutex_unlock(&workers->lock);
		result = workers->fn(op);
		pthread_mutex_lock(&workers->lock);
		workers->free_count++;
		complete_locked(workers, op, result);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

int
workers_create(workers_fn *fn, const cpu_set_t *cpus, struct workers **created)
{
	struct workers *workers = calloc(1, sizeof(*workers));
	int rc;

	if (workers == NULL)
		return -ENOMEM;
	workers->fn = fn;
	workers->cpus = *cpus;
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->wanted, NULL);
	queue_init(&workers->submitted);
	queue_init(&workers->ended);
	pthread_mutex_lock(&workers->lock);
	workers->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	rc = workers->event_fd >= 0 ? add_thread(workers) : -errno;
	pthread_mutex_unlock(&workers->lock);
	if (rc != 0)
		workers_destroy(workers);
	else
		*created = workers;
	return rc;
}

void
workers_destroy(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	workers->stopping = true;
	pthread_cond_broadcast(&workers->wanted);
	pthread_mutex_unlock(&workers->lock);
	for (unsigned i = 0; i < workers->thread_count; i++)
		pthread_join(workers->threads[i], NULL);
	if (workers->event_fd >= 0)
		close(workers->event_fd);
	pthread_cond_destroy(&workers->wanted);
	pthread_mutex_destroy(&workers->lock);
	free(workers);
}

void
workers_submit(struct workers *workers, struct disk_op *op)
{
	pthread_mutex_lock(&workers->lock);
	queue_append(&workers->submitted, op);
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&workers->wanted);
}

void
workers_complete(struct workers *workers, struct disk_op *op, int result)
{
	pthread_mutex_lock(&workers->lock);
	complete_locked(workers, op, result);
	pthread_mutex_unlock(&workers->lock);
}

bool
workers_reap(struct workers *workers)
{
	struct disk_op *op;
	eventfd_t count;

	if (!atomic_load_explicit(&workers->has_ended, memory_order_relaxed))
		return false;
	pthread_mutex_lock(&workers->lock);
	op = workers->ended.first;
	queue_init(&workers->ended);
	workers->has_ended = false;
	eventfd_read(workers->event_fd, &count);
	pthread_mutex_unlock(&workers->lock);
	for (struct disk_op *next; op != NULL; op = next) {
		next = op->next;
		op->done(op, op->result);
	}
	return true;
}

int
workers_fd(const struct workers *workers)
{
	return workers->event_fd;
}
