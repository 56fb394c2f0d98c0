/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A real peer is killed or stopped while both sides send and serve verified operations, round
 * after round under the same NID. $ULNET_FAULT_ROUNDS sets how many.
 */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "load.h"

#define DEADLINE_MS 250
#define LATEST_NS ((DEADLINE_MS + 1000) * UINT64_C(1000000))
#define DEFAULT_ROUNDS 12
#define OPS_PER_ROUND 200

enum fault {
	KILL,
	STOP_AND_KILL,
	STOP_AND_RESUME,
	FAULTS
};

struct usage {
	long descriptors, mappings, files, resident_kib, malloc_kib;
};

static struct ulnet_engine *engine;
static struct load load;

static void
start_survivor(void)
{
	struct load_opts opts = {
		.peer = load_nid(1), .timeout_ms = DEADLINE_MS, .plain_memory = true};
	struct ulnet_nid nid = load_nid(0);

	ulnet_log_set_level(ULNET_LOG_ERROR);
	engine = load_engine(1, &nid, NULL);
	load_start(&load, engine, 0, &opts);
}

static void
step_or_rest(void)
{
	if (!load_step(&load))
		usleep(100);
}

/* Go on until an operation has met the fault, and then until all have ended. */
static void
check_operations_end(void)
{
	uint64_t failed = load.failed, deadline = real_ns() + LOAD_PATIENCE_NS;

	while ((load.failed == failed || load.in_flight > 0) && real_ns() < deadline) {
		load.paused = load.failed != failed;
		step_or_rest();
	}
	CHECK(load.failed > failed);
	CHECK_EQ(load.in_flight, 0);
	if (load.longest_ns > LATEST_NS)
		printf("# an operation took %.3f s\n", (double)load.longest_ns / 1e9);
	CHECK(load.longest_ns <= LATEST_NS);
}

static void
run_round(enum fault fault)
{
	struct ulnet_nid own = load_nid(0);
	pid_t peer = load_spawn_peer(&load.opts.peer, &own, 1);
	int ending;

	load.paused = false;
	CHECK(load_run(&load, OPS_PER_ROUND));
	load.longest_ns = 0;
	CHECK_EQ(kill(peer, fault == KILL ? SIGKILL : SIGSTOP), 0);
	check_operations_end();
	if (fault == STOP_AND_RESUME) {
		CHECK_EQ(kill(peer, SIGCONT), 0);
		load.paused = false;
		CHECK(load_run(&load, OPS_PER_ROUND));
	}
	kill(peer, SIGKILL);
	CHECK_EQ(waitpid(peer, &ending, 0), peer);
	CHECK(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL); /* or it saw wrong bytes */
	CHECK_EQ(load.wrong, 0);
}

/* The number after @label in @path. */
static long
read_proc(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	char line[1024];
	long value = 0;

	CHECK(file != NULL);
	while (fgets(line, sizeof(line), file) != NULL)
		if (strncmp(line, label, strlen(label)) == 0)
			value = strtol(line + strlen(label), NULL, 10);
	fclose(file);
	return value;
}

/* After the engine has had time to let go of the last peer. */
static struct usage
usage_at_rest(const char *runtime_dir)
{
	uint64_t deadline = real_ns() + LOAD_PATIENCE_NS, quiet_at = 0, conns = 1;

	load.paused = true;
	while (real_ns() < (conns != 0 ? deadline : quiet_at)) {
		step_or_rest();
		if (conns != 0)
			quiet_at = real_ns() + LATEST_NS;
		conns = engine_counter(engine, "conns");
	}
	CHECK_EQ(conns, 0);
	return (struct usage){
		.descriptors = count_fds(),
		.mappings = count_mappings(""),
		.files = count_entries("/dev/shm") + count_entries(runtime_dir),
		.resident_kib = read_proc("/proc/self/status", "VmRSS:"),
		.malloc_kib = (long)(mallinfo2().uordblks / 1024),
	};
}

static void
print_usage(const char *when, const struct usage *usage)
{
	printf("# %s: %ld descriptors, %ld mappings, %ld files, %ld KiB resident, %ld KiB by "
	       "malloc\n",
	       when, usage->descriptors, usage->mappings, usage->files, usage->resident_kib,
	       usage->malloc_kib);
}

TEST(killed_peer_ends_operations_in_time)
{
	run_round(KILL);
}

TEST(stopped_peer_ends_operations_in_time)
{
	run_round(STOP_AND_KILL);
}

TEST(resumed_peer_is_served_again)
{
	run_round(STOP_AND_RESUME);
}

TEST(restarts_leak_nothing)
{
	long rounds = test_from_env("ULNET_FAULT_ROUNDS", DEFAULT_ROUNDS);
	char runtime_dir[] = "/tmp/ulnet-faults-XXXXXX";
	struct usage before, after;

	CHECK(mkdtemp(runtime_dir) != NULL && setenv("RUNTIME_DIRECTORY", runtime_dir, 1) == 0);
	run_round(KILL);
	before = usage_at_rest(runtime_dir);
	for (long round = 0; round < rounds; round++)
		run_round((enum fault)(round % FAULTS));
	after = usage_at_rest(runtime_dir);
	rmdir(runtime_dir);
	print_usage("before", &before);
	print_usage("after", &after);
	CHECK_EQ(after.descriptors, before.descriptors);
	CHECK(after.files <= before.files);
#ifndef SANITIZED /* whose own memory grows, and which looks for leaks itself */
	CHECK(after.mappings <= before.mappings + 4); /* a pool may have grown */
	CHECK(after.resident_kib <= before.resident_kib + 4096);
	CHECK(after.malloc_kib <= before.malloc_kib + 16);
#endif
}

int
main(int argc, char **argv)
{
	int status;

	start_survivor();
	status = test_main(argc, argv);
	load_stop(&load);
	return status | (ulnet_engine_destroy(engine) != 0);
}
