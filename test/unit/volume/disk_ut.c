/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of the target that are not simulated: io_uring, worker threads and shared sessions. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rig/rig.h"
#include "target/disk.h"
#include "target/sessions.h"
#include "target/store.h"

#define PENDING INT32_MIN

static struct disk *disk;
static int result;

static sem_t check_may_end;

/* As a stat() on a file system that hangs. */
enum store_fault
store_check(const struct store *store)
{
	(void)store;
	while (sem_wait(&check_may_end) != 0)
		;
	return STORE_UNLINKED;
}

int
store_update_record(const struct store *store, const struct record *record)
{
	(void)store;
	(void)record;
	return -EROFS;
}

static void
create_disk(void)
{
	cpu_set_t cpus;

	CHECK_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	CHECK_EQ(disk_create(1, &cpus, &disk), 0);
}

static void
note_result(struct disk_op *op, int value)
{
	(void)op;
	result = value;
}

/* Run @op to its end, sleeping between polls as the target does. */
static int
run(struct disk_op op)
{
	struct pollfd fds[] = {{disk_fd(disk, 0), POLLIN, 0}, {disk_fd(disk, 1), POLLIN, 0}};

	op.done = note_result;
	result = PENDING;
	disk_start(disk, &op);
	while (result == PENDING)
		if (!disk_poll(disk))
			CHECK(poll(fds, DISK_FDS, 30000) != 0);
	return result;
}

#define RUN(...) run((struct disk_op){__VA_ARGS__})

TEST(operations_reach_the_file)
{
	static char ones[8192], back[8192];
	int fd = memfd_create("disk", 0);
	struct stat status;

	memset(ones, 1, sizeof(ones));
	create_disk();
	CHECK_EQ(RUN(.kind = DISK_WRITE, .fd = fd, .buf = ones, .offset = 4096, .length = 8192),
		 8192);
	CHECK_EQ(RUN(.kind = DISK_PUNCH, .fd = fd, .offset = 8192, .length = 8192), 0);
	CHECK(fstat(fd, &status) == 0 && status.st_size == 12288);
	for (int in_memory = 0; in_memory <= 1; in_memory++) {
		memset(back, 9, sizeof(back));
		CHECK_EQ(RUN(.kind = DISK_READ, .fd = fd, .in_memory = in_memory, .buf = back,
			     .offset = 8191, .length = 8192),
			 4097);
		CHECK(back[0] == 1 && back[1] == 0 && back[4096] == 0 && back[4097] == 9);
		CHECK_EQ(RUN(.kind = DISK_READ, .fd = -1, .in_memory = in_memory, .buf = back,
			     .length = 1),
			 -EBADF);
	}
	CHECK_EQ(RUN(.kind = DISK_SYNC, .fd = fd), 0);
	close(fd);
	disk_destroy(disk);
}

/* The file does not support sync, so the error proves that the kernel was really asked. */
TEST(the_kernels_errors_come_back)
{
	int fd = open("/dev/full", O_WRONLY);
	char byte = 0;

	create_disk();
	CHECK_EQ(RUN(.kind = DISK_SYNC, .fd = fd), -EINVAL);
	CHECK_EQ(RUN(.kind = DISK_WRITE, .fd = fd, .buf = &byte, .length = 1), -ENOSPC);
	CHECK_EQ(RUN(.kind = DISK_TRIM, .fd = fd, .length = 512), -ENOTTY);
	close(fd);
	disk_destroy(disk);
}

static unsigned checks_ended;

static void
count_check(struct disk_op *op, int value)
{
	(void)op;
	checks_ended += value == STORE_UNLINKED;
}

TEST(operations_that_hang_hold_up_neither_the_core_nor_others)
{
	struct disk_op checks[8];

	create_disk();
	sem_init(&check_may_end, 0, 0);
	for (unsigned i = 0; i < 8; i++) {
		checks[i] = (struct disk_op){.kind = DISK_CHECK, .done = count_check};
		disk_start(disk, &checks[i]);
	}
	CHECK_EQ(RUN(.kind = DISK_RECORD), -EROFS);
	CHECK_EQ(checks_ended, 0);
	for (unsigned i = 0; i < 8; i++)
		sem_post(&check_may_end);
	while (checks_ended < 8)
		CHECK_EQ(RUN(.kind = DISK_RECORD), -EROFS);
	disk_destroy(disk);
}

TEST(the_oldest_session_makes_room)
{
	struct sessions *sessions = sessions_create(MAX_STORES, 1);
	struct session first, second, last;
	uint64_t generation;

	CHECK(session_open(sessions, 0, 1, 3, &first, &generation));
	CHECK(session_open(sessions, 1, 1, MAX_STORES - 1, &second, &generation));
	for (uint64_t client = 2; client <= MAX_SESSIONS; client++) {
		CHECK_EQ(session_store(sessions, &first), 3);
		CHECK(session_open(sessions, client, 1, 3, &last, &generation));
	}
	CHECK(last.index == first.index && session_store(sessions, &last) == 3);
	CHECK_EQ(session_store(sessions, &first), -1);
	CHECK_EQ(session_store(sessions, &second), MAX_STORES - 1);
	sessions_destroy(sessions);
}

static struct {
	struct sessions *sessions;
	_Atomic uint64_t token, confirmed, changes;
	atomic_bool overtaken, over;
} race;

static void *
keep_changing(void *arg)
{
	while (!race.over) {
		struct session session = {.token = race.token};
		struct change change;

		if (change_begin(race.sessions, 1, &session, &change)) {
			race.changes++;
			sched_yield();
			if (race.confirmed > session.token)
				race.overtaken = true;
			change_end(race.sessions, 1, &session, &change);
		} else {
			sched_yield();
		}
	}
	return arg;
}

TEST(no_open_overtakes_a_change_on_another_thread)
{
	pthread_t thread;

	race.sessions = sessions_create(1, 2);
	CHECK_EQ(pthread_create(&thread, NULL, keep_changing, NULL), 0);
	for (uint64_t epoch = 1; epoch <= 200; epoch++) {
		uint64_t generation, changes = race.changes;
		struct session session;

		session_open(race.sessions, 1, epoch, 0, &session, &generation);
		while (!sessions_drained(race.sessions, 0, generation))
			sched_yield();
		race.confirmed = race.token = session.token;
		while (race.changes == changes)
			sched_yield();
	}
	race.over = true;
	pthread_join(thread, NULL);
	CHECK(!race.overtaken);
	sessions_destroy(race.sessions);
}
