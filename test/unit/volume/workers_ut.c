/* SPDX-License-Identifier: BSD-3-Clause */
/* The file back end's pools of threads. */
#include <semaphore.h>
#include <stdatomic.h>

#include "rig/rig.h"
#include "target/workers.h"
#include "util/base.h"

#define MOST 4

static sem_t began, may_end;
static atomic_uint ended;

static void
hang(struct task *task)
{
	(void)task;
	sem_post(&began);
	while (sem_wait(&may_end) != 0)
		;
	ended++;
}

TEST(a_pool_grows_past_hung_tasks_up_to_its_limit_and_ends_only_after_all)
{
	struct task tasks[100];
	struct workers *workers;
	cpu_set_t cpus;

	CHECK(sem_init(&began, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0);
	CHECK_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	CHECK_EQ(workers_create(MOST, &cpus, &workers), 0);
	for (size_t i = 0; i < UL_COUNT(tasks); i++) {
		tasks[i].fn = hang;
		workers_submit(workers, &tasks[i]);
	}
	for (unsigned i = 0; i < MOST; i++)
		CHECK_EQ(sem_wait(&began), 0);
	CHECK(sem_trywait(&began) != 0 && ended == 0);
	for (size_t i = 0; i < UL_COUNT(tasks); i++)
		sem_post(&may_end);
	workers_destroy(workers);
	CHECK_EQ(ended, UL_COUNT(tasks));
}
