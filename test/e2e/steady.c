/* SPDX-License-Identifier: BSD-3-Clause */
/* What an engine costs: memory when idle, and system calls and allocations under load. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"
#include "watch.h"

#define WARM_UP_OPS 20000
#define MAX_WINDOWS 256 /* far more than this load has a use for */
#define WATCHED_OPS 20000
#define WATCHED_NS 1200000000 /* longer than the period of any housekeeping */

/* First, because it needs a fresh process, and the next case's seccomp filter cannot be removed. */
TEST(idle_engine_stays_under_64_mib)
{
	struct ulnet_nid nid = load_nid(0);
	struct ulnet_engine *engine = load_engine(1, &nid, NULL);
	struct ulnet_core *core;
	struct rusage usage;

	CHECK_EQ(ulnet_core_attach(engine, 0, &core), 0);
	for (int i = 0; i < 200; i++) {
		ulnet_poll(core);
		usleep(1000);
	}
	CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
	CHECK_EQ(ulnet_core_detach(core), 0);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	printf("# at most %ld KiB resident\n", usage.ru_maxrss);
	CHECK(usage.ru_maxrss < 64L * 1024);
}

static void
check_that_the_watch_sees(void)
{
	void *volatile memory;
	struct watch_counts counts;

	watch_begin();
	getppid();
	memory = strdup("allocated inside the C library");
	watch_yield();
	counts = watch_end();
	free(memory);
	CHECK_EQ(counts.syscalls, 1);
	CHECK_EQ(counts.last_syscall, SYS_getppid);
	CHECK_EQ(counts.allocations, 1);
}

static struct watch_counts
watch_load(struct load *load)
{
	uint64_t succeeded = load->succeeded + WATCHED_OPS, served = load->served + WATCHED_OPS;
	uint64_t end = real_ns() + WATCHED_NS;

	watch_begin();
	while (load->failed == 0 && real_ns() < end + LOAD_PATIENCE_NS &&
	       (load->succeeded < succeeded || load->served < served || real_ns() < end))
		if (!load_step(load))
			watch_yield();
	return watch_end();
}

static uint64_t
windows_made(struct ulnet_engine *engine)
{
	usleep(100000); /* for the management core, if it has just been asked */
	return engine_counter(engine, "windows");
}

/*
 * A new peak of open sinks wakes the management core to double the windows, and chance decides when
 * one comes. The state is steady only over a stretch without that.
 */
static struct watch_counts
watch_steady_load(struct ulnet_engine *engine, struct load *load)
{
	uint64_t before, after = windows_made(engine);
	struct watch_counts counts;

	do {
		before = after;
		CHECK(before <= MAX_WINDOWS);
		counts = watch_load(load);
		after = windows_made(engine);
	} while (after != before);
	return counts;
}

/* The core starts and serves PUTs and GETs, small and bulk, so it is on both sides of each. */
TEST(data_core_makes_no_system_call_or_allocation)
{
	struct load_opts opts = {.peer = load_nid(1), .timeout_ms = 10000};
	struct ulnet_nid own = load_nid(0);
	struct ulnet_engine *engine = load_engine(1, &own, NULL);
	struct watch_counts counts;
	static struct load load;
	uint64_t served;
	pid_t peer;
	int ending;

	setenv("LOAD_HEAP_ONLY", "1", 1); /* other memory goes by cross-memory attach */
	load_start(&load, engine, 0, &opts);
	peer = load_spawn_peer(&opts.peer, &own, 1);
	CHECK(load_run(&load, WARM_UP_OPS));
	CHECK(watch_install());
	check_that_the_watch_sees();
	load.failed = 0; /* those from before the peer was up */
	served = load.served;
	counts = watch_steady_load(engine, &load);
	CHECK_EQ(load.failed, 0);
	CHECK(load.served >= served + WATCHED_OPS);
	load_stop(&load);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	CHECK(kill(peer, SIGTERM) == 0 && waitpid(peer, &ending, 0) == peer && ending == 0);
	CHECK_EQ(load.wrong, 0);
	if (counts.syscalls != 0)
		printf("# the last was system call %d\n", counts.last_syscall);
	CHECK_EQ(counts.syscalls, 0);
	CHECK_EQ(counts.allocations, 0);
}
