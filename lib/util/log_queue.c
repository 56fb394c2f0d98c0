/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The queue between the threads that log and stderr, and the log thread that empties it.
 *
 * A thread that logs claims a slot with one compare-and-swap, so it never waits for another thread
 * or for whoever reads the log. A line that finds no slot, or that stderr refuses, is counted, and
 * the count is logged once stderr has taken a line again.
 */
#include "util/log_queue.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "util/log.h"
#include "util/os.h"

#define LINE_SIZE 1600 /* under PIPE_BUF, so a pipe takes a line whole or not at all */
#define STALL_NS (500 * UL_MS)
#define FLUSH_NS (2000 * UL_MS)
#define RETRY_MS 100

struct slot {
	atomic_bool filled;
	enum ulnet_log_level level;
	unsigned dropped; /* if the line reports dropped lines, how many; else 0 */
	size_t text_at;   /* where the text follows "source: " */
	char line[LINE_SIZE];
};

static struct slot slots[UL_LOG_QUEUE_LINES];
static atomic_uint head, tail; /* free-running: slots claimed, and slots written */
static atomic_uint dropped;
static _Atomic uint64_t waiting_since; /* first attempt to write the oldest line, or 0 */

/* Held while a line is written, and guards @written, @count_queued and @stop_thread. */
static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t written; /* bytes of the oldest line that stderr has taken */
static bool count_queued, stop_thread;

static _Atomic(ulnet_log_fn *) writer;
static _Atomic(void *) writer_arg;

static pthread_mutex_t holders_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned holders;
static pthread_t thread;
static atomic_bool thread_runs;
static sem_t wakeups;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static bool
push(enum ulnet_log_level level, const char *source, const char *text, unsigned reports)
{
	unsigned at = head;
	struct slot *slot;

	do {
		if (ul_reached(at, tail + UL_LOG_QUEUE_LINES)) {
			dropped += UL_MAX(reports, 1);
			return false;
		}
	} while (!atomic_compare_exchange_weak(&head, &at, at + 1));
	slot = &slots[at % UL_LOG_QUEUE_LINES];
	slot->level = level;
	slot->dropped = reports;
	snprintf(slot->line, LINE_SIZE, "%s: %s", source, text);
	slot->text_at = UL_MIN(strlen(source) + 2, strlen(slot->line));
	ul_make_printable(slot->line);
	slot->filled = true;
	return true;
}

static bool
stderr_has_room(int timeout_ms)
{
	struct pollfd fd = {.fd = STDERR_FILENO, .events = POLLOUT};

	return poll(&fd, 1, timeout_ms) != 0;
}

/* Returns 0, -EAGAIN while stderr is full, or the error with which stderr refuses the line. */
static int
write_to_stderr(const char *text)
{
	char line[LINE_SIZE + 1];
	size_t len = (size_t)snprintf(line, sizeof(line), "%s\n", text);

	while (written < len) {
		ssize_t took;

		if (!stderr_has_room(0))
			return -EAGAIN;
		took = write(STDERR_FILENO, line + written, len - written);
		if (took < 0)
			return errno == EINTR ? -EAGAIN : -errno;
		written += (size_t)took;
	}
	return 0;
}

static int
write_slot(const struct slot *slot)
{
	struct ul_write_signals signals;
	ulnet_log_fn *fn = writer;
	int rc = 0;

	ul_write_signals_block(&signals);
	if (fn != NULL)
		fn(slot->level, slot->line + slot->text_at, writer_arg);
	else
		rc = write_to_stderr(slot->line);
	ul_write_signals_discard(&signals);
	return rc;
}

static void
queue_dropped_count(void)
{
	unsigned count = atomic_exchange(&dropped, 0);
	char text[80];

	if (count == 0)
		return;
	snprintf(text, sizeof(text), "%u log lines were dropped, as the log did not take them",
		 count);
	count_queued = push(ULNET_LOG_WARNING, "ulnet", text, count);
}

/*
 * Returns 0 once the oldest line has left the queue, -ENOENT if no line is ready, or -EAGAIN while
 * stderr is full. The caller holds write_lock.
 */
static int
write_oldest(void)
{
	struct slot *slot = &slots[tail % UL_LOG_QUEUE_LINES];
	int rc;

	if (!slot->filled)
		return -ENOENT;
	if (waiting_since == 0)
		waiting_since = ul_monotonic_ns();
	rc = write_slot(slot);
	if (rc == -EAGAIN)
		return rc;
	if (rc != 0)
		dropped += UL_MAX(slot->dropped, 1);
	if (slot->dropped != 0)
		count_queued = false;
	waiting_since = 0;
	written = 0;
	slot->filled = false;
	tail++;
	if (rc == 0 && !count_queued)
		queue_dropped_count();
	return 0;
}

static void *
run_thread(void *arg)
{
	for (;;) {
		int rc;

		pthread_mutex_lock(&write_lock);
		rc = stop_thread ? -ECANCELED : write_oldest();
		pthread_mutex_unlock(&write_lock);
		if (rc == -ECANCELED)
			return arg;
		if (rc == -EAGAIN)
			stderr_has_room(RETRY_MS);
		else if (rc == -ENOENT)
			sem_wait(&wakeups);
	}
}

static bool
is_stalled(void)
{
	uint64_t since = waiting_since;

	return since != 0 && ul_monotonic_ns() - since > STALL_NS;
}

/* Write one line on the calling thread. Returns whether a line left the queue. */
static bool
write_here(void)
{
	int rc;

	/*
	 * The application's writer may block, so while the log thread runs no other thread calls
	 * the writer.
	 */
	if ((thread_runs && writer != NULL) || pthread_mutex_trylock(&write_lock) != 0)
		return false;
	rc = write_oldest();
	pthread_mutex_unlock(&write_lock);
	return rc == 0;
}

void
ulnet_log_flush(void)
{
	uint64_t deadline = ul_monotonic_ns() + FLUSH_NS;
	int saved_errno = errno;

	while (tail != head && ul_monotonic_ns() < deadline) {
		if (write_here())
			continue;
		if (is_stalled())
			break;
		usleep(200);
	}
	errno = saved_errno;
}

/* Runs after the application's atexit() handlers, which may log too. */
static __attribute__((destructor)) void
flush_at_exit(void)
{
	ulnet_log_flush();
}

/* The child has no log thread, and the parent will write the lines that are still queued. */
static void
reset_in_child(void)
{
	for (; tail != head; tail++)
		slots[tail % UL_LOG_QUEUE_LINES].filled = false;
	dropped = 0;
	waiting_since = 0;
	written = 0;
	count_queued = false;
	holders = 0;
	thread_runs = false;
	write_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	holders_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	sem_init(&wakeups, 0, 0);
}

static void
init_once(void)
{
	sem_init(&wakeups, 0, 0);
	/* Flush before fork(), because a parent that daemonises leaves by _exit(). */
	pthread_atfork(ulnet_log_flush, NULL, reset_in_child);
}

void
ul_log_enqueue(enum ulnet_log_level level, const char *source, const char *text)
{
	bool queued = push(level, source, text, 0);

	if (!thread_runs) {
		pthread_once(&once, init_once);
		ulnet_log_flush();
	} else if (queued) {
		sem_post(&wakeups);
	}
}

void
ulnet_log_set_writer(ulnet_log_fn *fn, void *arg)
{
	writer_arg = arg;
	writer = fn;
}

static int
start_thread(const cpu_set_t *cpus)
{
	int rc;

	stop_thread = false;
	rc = ul_thread_create(&thread, run_thread, NULL);
	if (rc != 0)
		return rc;
	pthread_setname_np(thread, "ulnet-log");
	pthread_setaffinity_np(thread, sizeof(*cpus), cpus);
	thread_runs = true;
	return 0;
}

int
ul_log_thread_hold(const cpu_set_t *cpus)
{
	int rc;

	pthread_once(&once, init_once);
	pthread_mutex_lock(&holders_lock);
	rc = thread_runs ? 0 : start_thread(cpus);
	holders += rc == 0;
	pthread_mutex_unlock(&holders_lock);
	return rc;
}

/* If the log thread is blocked in a write it cannot be joined, and is kept for the next engine. */
static void
end_thread(void)
{
	while (pthread_mutex_trylock(&write_lock) != 0) {
		if (is_stalled())
			return;
		usleep(200);
	}
	stop_thread = true;
	thread_runs = false;
	pthread_mutex_unlock(&write_lock);
	sem_post(&wakeups);
	pthread_join(thread, NULL);
}

void
ul_log_thread_release(void)
{
	ulnet_log_flush();
	pthread_mutex_lock(&holders_lock);
	if (holders != 0 && --holders == 0)
		end_thread();
	pthread_mutex_unlock(&holders_lock);
}
