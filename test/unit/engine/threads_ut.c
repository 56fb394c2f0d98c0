/* SPDX-License-Identifier: BSD-3-Clause */
/* Data cores in a host's threads: sending them work, moving them, and detaching in steps. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "rig/rig.h"

#define SENDERS 3
#define EACH 20000

struct job {
	struct ulnet_work work;
	unsigned sender, number;
};

static struct ulnet_core *core;
static struct job jobs[SENDERS][EACH];
static unsigned ran[SENDERS], out_of_order;
static atomic_uint accepted;

static void
run_job(struct ulnet_core *on, struct ulnet_work *work)
{
	const struct job *job = (const struct job *)work;

	out_of_order += on != core || job->number != ran[job->sender]++;
}

static void *
send_jobs(void *row)
{
	unsigned sender = (unsigned)((struct job(*)[EACH])row - jobs);

	for (unsigned i = 0; i < EACH; i++) {
		jobs[sender][i] = (struct job){{.fn = run_job}, sender, i};
		if (ulnet_core_send(core, &jobs[sender][i].work) != 0)
			break;
		accepted++;
		if (i % 4096 == 0)
			nanosleep(&(struct timespec){.tv_nsec = 1000000},
				  NULL); /* the core sleeps */
	}
	return NULL;
}

static unsigned
total_run(void)
{
	return ran[0] + ran[1] + ran[2];
}

/* Poll until @count jobs have run, and detach while the senders may still be sending. */
static void
run_jobs_and_detach(unsigned count)
{
	struct ulnet_engine *engine = engine_start((struct node_config){0}, NULL);
	pthread_t threads[SENDERS];

	memset(ran, 0, sizeof(ran));
	accepted = out_of_order = 0;
	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	for (unsigned i = 0; i < SENDERS; i++)
		CHECK_EQ(pthread_create(&threads[i], NULL, send_jobs, &jobs[i]), 0);
	while (total_run() < count)
		ulnet_wait(core, -1);
	CHECK_EQ(ulnet_core_detach(core), 0);
	for (unsigned i = 0; i < SENDERS; i++)
		pthread_join(threads[i], NULL);
	CHECK_EQ(total_run(), accepted);
	CHECK_EQ(out_of_order, 0);
	CHECK_EQ(ulnet_core_send(core, &jobs[0][0].work), -ESHUTDOWN);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

TEST(work_from_other_threads_wakes_the_core_and_runs_in_order)
{
	run_jobs_and_detach(SENDERS * EACH);
}

TEST(accepted_work_runs_before_the_core_has_detached)
{
	run_jobs_and_detach(1000);
}

TEST(any_free_core_is_attached_until_none_is_left)
{
	struct ulnet_engine *engine = engine_start((struct node_config){.cores = 2}, NULL);
	struct ulnet_core *first, *second, *third;

	CHECK_EQ(ulnet_core_attach(engine, ULNET_CORE_ANY, &first), 0);
	CHECK_EQ(ulnet_core_attach(engine, ULNET_CORE_ANY, &second), 0);
	CHECK(first != second);
	CHECK_EQ(ulnet_core_attach(engine, ULNET_CORE_ANY, &third), -EBUSY);
	CHECK_HAS(ulnet_last_error(), "all 2 data cores are attached");
	CHECK_EQ(ulnet_core_detach(second), 0);
	CHECK_EQ(ulnet_core_attach(engine, ULNET_CORE_ANY, &third), 0);
	CHECK(third == second);
	CHECK_EQ(ulnet_core_detach(first), 0);
	CHECK_EQ(ulnet_core_detach(third), 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

static void *
detach_step(void *rc)
{
	*(int *)rc = ulnet_core_detach_step(core);
	return NULL;
}

static int
detach_step_in_a_new_thread(void)
{
	pthread_t thread;
	int rc;

	CHECK_EQ(pthread_create(&thread, NULL, detach_step, &rc), 0);
	pthread_join(thread, NULL);
	return rc;
}

TEST(an_unbound_core_detaches_in_steps_from_any_thread)
{
	struct ulnet_engine *engine = engine_start((struct node_config){0}, NULL);
	struct op record = {0};
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_LEND,
		.portal = PORTAL,
		.fn = op_record,
		.arg = &record,
	};
	int rc;

	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	CHECK_EQ(ulnet_expose(core, &exposure, NULL), 0);
	CHECK_EQ(detach_step_in_a_new_thread(), -EINVAL);
	CHECK_EQ(ulnet_core_unbind(core), 0);
	CHECK_EQ(detach_step_in_a_new_thread(), -EAGAIN);
	CHECK_EQ(ulnet_expose(core, &exposure, NULL), -ESHUTDOWN);
	while ((rc = detach_step_in_a_new_thread()) == -EAGAIN)
		;
	CHECK_EQ(rc, 0);
	CHECK(record.finals == 1 && record.status == -ESHUTDOWN);
	CHECK_EQ(ulnet_core_detach_step(core), -EINVAL);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

static uint64_t
monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

TEST(the_clock_is_the_kernels_monotonic_clock)
{
	struct ulnet_engine *engine = engine_start((struct node_config){0}, NULL);
	uint64_t before, reading;

	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	before = monotonic_ns();
	reading = ulnet_time_ns(core);
	CHECK(before <= reading && reading <= monotonic_ns());
	CHECK_EQ(ulnet_core_detach(core), 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}
