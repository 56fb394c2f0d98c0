/* SPDX-License-Identifier: BSD-3-Clause */
/* The log queue. Each case logs in a child process whose stderr is a pipe to the case. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig/rig.h"
#include "util/log.h"
#include "util/log_queue.h"
#include "util/os.h"

#define HANG_SECONDS 60
#define THREADS 4
#define FLOOD (8 * UL_LOG_QUEUE_LINES) /* lines: more than the pipe and the queue hold */
#define FEW 20

struct logger {
	pid_t pid;
	FILE *log;
};

struct tally {
	unsigned lines, dropped;
};

static void
hold_thread(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0 || ul_log_thread_hold(&cpus) != 0)
		_exit(1);
}

/* With @has_reader false, the pipe has no reader from the start. */
static struct logger
start_logger(void (*fn)(void), bool has_reader)
{
	struct logger logger = {0};
	int ends[2];

	CHECK_EQ(pipe(ends), 0);
	CHECK(fcntl(ends[1], F_SETPIPE_SZ, 4096) > 0);
	if (has_reader)
		logger.log = fdopen(ends[0], "r");
	else
		close(ends[0]);
	logger.pid = fork();
	if (logger.pid == 0) {
		alarm(HANG_SECONDS);
		signal(SIGPIPE, SIG_DFL);
		dup2(ends[1], STDERR_FILENO);
		fn();
		exit(0);
	}
	close(ends[1]);
	return logger;
}

static void
expect_exit(const struct logger *logger)
{
	int status = -1;

	CHECK_EQ(waitpid(logger->pid, &status, 0), logger->pid);
	CHECK_EQ(status, 0);
}

/* Read until the end, or until @limit lines are accounted for. Every line must be whole, and each
 * thread's must be in order. */
static struct tally
read_log(const struct logger *logger, unsigned limit)
{
	unsigned long next[THREADS] = {0};
	struct tally tally = {0};
	char line[128];

	while (tally.lines + tally.dropped < limit &&
	       fgets(line, sizeof(line), logger->log) != NULL) {
		char *at;
		unsigned long first = strtoul(line + strlen("ulnet: "), &at, 10), number;

		if (strstr(at, "lines were dropped") != NULL) {
			tally.dropped += (unsigned)first;
			continue;
		}
		number = strtoul(at, &at, 10);
		CHECK(first < THREADS && number >= next[first] && strcmp(at, " end\n") == 0);
		next[first] = number + 1;
		tally.lines++;
	}
	fclose(logger->log);
	return tally;
}

static void
log_lines(unsigned thread, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		ul_log(ULNET_LOG_WARNING, "%u %u end", thread, i);
}

static void *
flood(void *thread)
{
	log_lines((unsigned)(uintptr_t)thread, FLOOD);
	return NULL;
}

static void
flood_from_threads(void)
{
	pthread_t threads[THREADS];

	hold_thread();
	for (uintptr_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, flood, (void *)i);
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* The child stays alive until the case has read all of its log. */
static void
flood_then_wait(void)
{
	flood_from_threads();
	raise(SIGSTOP);
	pause();
}

TEST(dropped_lines_are_counted_once_the_log_is_read_again)
{
	struct logger logger = start_logger(flood_then_wait, true);
	struct tally tally;
	int status;

	CHECK_EQ(waitpid(logger.pid, &status, WUNTRACED), logger.pid);
	CHECK(WIFSTOPPED(status));
	CHECK_EQ(kill(logger.pid, SIGCONT), 0);
	tally = read_log(&logger, THREADS * FLOOD);
	CHECK_EQ(kill(logger.pid, SIGKILL), 0);
	CHECK_EQ(waitpid(logger.pid, NULL, 0), logger.pid);
	CHECK(tally.lines >= UL_LOG_QUEUE_LINES && tally.dropped != 0);
	CHECK_EQ(tally.lines + tally.dropped, THREADS * FLOOD);
}

static void
flood_and_release(void)
{
	flood_from_threads();
	ul_log_thread_release();
	log_lines(0, FLOOD);
}

TEST(a_log_that_nobody_reads_stops_neither_threads_nor_exit)
{
	struct logger logger = start_logger(flood_and_release, true);

	expect_exit(&logger);
	CHECK(read_log(&logger, UINT_MAX).lines != 0);
}

static void
log_with_and_without_thread(void)
{
	sigset_t blocked;

	log_lines(0, FEW);
	hold_thread();
	log_lines(1, FEW);
	ul_log_thread_release();
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	if (sigismember(&blocked, SIGPIPE))
		_exit(1);
}

TEST(a_closed_pipe_raises_no_sigpipe)
{
	struct logger logger = start_logger(log_with_and_without_thread, false);

	expect_exit(&logger);
}

/* As daemon() does: the parent leaves by _exit(), and the child goes on. */
static void
log_around_a_fork(void)
{
	hold_thread();
	log_lines(0, FEW);
	if (fork() != 0)
		_exit(0);
	log_lines(1, FEW);
	_exit(0);
}

static void
log_and_exit(void)
{
	hold_thread();
	log_lines(0, 2 * FEW);
}

TEST(each_line_arrives_once_across_fork_and_exit)
{
	void (*const loggers[])(void) = {log_around_a_fork, log_and_exit};

	for (size_t i = 0; i < UL_COUNT(loggers); i++) {
		struct logger logger = start_logger(loggers[i], true);
		struct tally tally = read_log(&logger, UINT_MAX);

		expect_exit(&logger);
		CHECK_EQ(tally.lines, 2 * FEW);
		CHECK_EQ(tally.dropped, 0);
	}
}

static void
write_and_block(enum ulnet_log_level level, const char *line, void *called)
{
	if (level != ULNET_LOG_ERROR || strcmp(line, "two?lines") != 0)
		_exit(1);
	*(atomic_bool *)called = true;
	sleep(2 * HANG_SECONDS);
}

static void
flood_a_blocked_writer(void)
{
	static atomic_bool called;

	ulnet_log_set_writer(write_and_block, &called);
	hold_thread();
	ulnet_log_write(ULNET_LOG_INFO, "host", "left out at this level");
	ulnet_log_write(ULNET_LOG_ERROR, "host", "two\nlines");
	log_lines(0, FLOOD);
	while (!called)
		usleep(1000);
	ul_log_thread_release();
}

TEST(a_writer_that_blocks_holds_up_only_the_log_thread)
{
	struct logger logger = start_logger(flood_a_blocked_writer, true);

	expect_exit(&logger);
	CHECK_EQ(read_log(&logger, UINT_MAX).lines, 0);
}
