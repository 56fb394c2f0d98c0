/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host application with an EAL, lcores, signal handlers and a log of its own. It is linked
 * once with the shared libraries and once with the static ones. With $HOST_HUGEPAGES its memory is
 * on hugepages.
 */
#include <limits.h>
#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "round_trip.h"

#define WORKER 1
#define STARTS 3

/* The host's settings, which the library must leave as it found them. */
struct host_state {
	cpu_set_t cpus;
	sigset_t mask;
	struct sigaction actions[NSIG];
};

static atomic_uint log_lines;

static void
on_signal(int number)
{
	(void)number;
}

static void
on_log(enum ulnet_log_level level, const char *line, void *arg)
{
	MUST(level != ULNET_LOG_NONE && line[0] != '\0' && arg == &log_lines);
	log_lines++;
}

static void
save_state(struct host_state *own)
{
	memset(own, 0, sizeof(*own));
	MUST(sched_getaffinity(0, sizeof(own->cpus), &own->cpus) == 0);
	pthread_sigmask(SIG_BLOCK, NULL, &own->mask);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &own->actions[number]);
}

static void
check_state(const struct host_state *before)
{
	struct host_state now;

	save_state(&now);
	MUST(CPU_EQUAL(&now.cpus, &before->cpus));
	for (int number = 1; number < NSIG; number++) {
		MUST(sigismember(&now.mask, number) == sigismember(&before->mask, number));
		MUST(now.actions[number].sa_handler == before->actions[number].sa_handler);
		MUST(now.actions[number].sa_flags == before->actions[number].sa_flags);
	}
}

/* A joined thread stays listed for a moment. */
static bool
has_threads(unsigned count)
{
	for (unsigned ms = 0; count_entries("/proc/self/task") != count; ms++) {
		if (ms == HANG_MS)
			return false;
		usleep(1000);
	}
	return true;
}

static int
serve(void *arg)
{
	struct host_state before;

	save_state(&before);
	server_run(arg);
	check_state(&before);
	return 0;
}

static unsigned char *
host_buffer(void)
{
	unsigned char *buffer = rte_zmalloc(NULL, TRIP_SIZE, 4096);

	MUST(buffer != NULL);
	return buffer;
}

/* The default on cards and on shm. Soft-RoCE's default registers each sink. */
#define WITH_WINDOWS "registration=fastreg"

static void
check_nothing_was_staged(struct ulnet_engine *engine)
{
	CHECK_EQ(engine_counter(engine, "bounces"), 0);
	CHECK_EQ(engine_counter(engine, "temp_regs"), 0);
	CHECK_EQ(engine_counter(engine, "once_regs"), 0);
}

/* The server runs on the host's worker lcore, and the client on its main one. */
static void
run_engines_once(const struct nid_pair *nids, const struct host_state *before)
{
	struct server server = {
		.engine = engine_on(&nids->server, 1, WITH_WINDOWS),
		.memory = host_buffer(),
		.step = step_waiting,
	};
	struct ulnet_engine *engine = engine_on(&nids->client, 1, WITH_WINDOWS);
	struct client client = {
		.server = nids->server,
		.out = host_buffer(),
		.in = host_buffer(),
		.step = step_waiting,
	};

	MUST(rte_eal_get_lcore_state(WORKER) == WAIT);
	MUST(rte_eal_remote_launch(serve, &server, WORKER) == 0);
	server_await(&server);
	MUST(ulnet_core_attach(engine, 0, &client.core) == 0);
	for (uint32_t length = 8; length <= TRIP_SIZE; length *= 16)
		round_trip(&client, 0, length);
	check_state(before);
	server_stop(&server);
	MUST(ulnet_core_detach(client.core) == 0);
	MUST(rte_eal_wait_lcore(WORKER) == 0);
	CHECK(memcmp(server.memory, client.out, TRIP_SIZE / 2) == 0);
	check_nothing_was_staged(engine);
	check_nothing_was_staged(server.engine);
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
	CHECK_EQ(ulnet_engine_destroy(server.engine), 0);
	rte_free(server.memory);
	rte_free(client.out);
	rte_free(client.in);
}

/* Descriptors are counted from the end of the first start, in which libibverbs opens some for good.
 */
static void
restart(const struct nid_pair *nids)
{
	unsigned threads = count_entries("/proc/self/task"), descriptors = 0;
	struct host_state before;

	save_state(&before);
	for (unsigned start = 0; start < STARTS; start++) {
		log_lines = 0;
		run_engines_once(nids, &before);
		check_state(&before);
		CHECK(log_lines != 0);
		CHECK(has_threads(threads));
		if (start == 0)
			descriptors = count_fds();
		CHECK_EQ(count_fds(), descriptors);
	}
}

TEST(the_library_restarts_inside_a_host)
{
	int printed = memfd_create("stderr", 0), saved = dup(STDERR_FILENO);

	CHECK(dup2(printed, STDERR_FILENO) >= 0);
	for_each_net(restart);
	dup2(saved, STDERR_FILENO);
	CHECK_EQ(lseek(printed, 0, SEEK_END), 0);
	close(printed);
	close(saved);
}

/* With an EAL of its own the engine would have one lcore, and would take arguments. */
TEST(the_engine_joins_the_hosts_eal)
{
	struct ulnet_engine_opts opts = {
		.size = sizeof(opts),
		.eal_args = (const char *const[]){"--no-pci", NULL},
	};
	struct ulnet_engine *engine;

	CHECK_EQ(ulnet_engine_create(&opts, &engine), -EINVAL);
	CHECK_HAS(ulnet_last_error(), "already runs");
	CHECK_EQ(ulnet_engine_create(NULL, &engine), 0);
	CHECK_EQ(ulnet_core_count(engine), rte_lcore_count());
	CHECK_EQ(ulnet_engine_destroy(engine), 0);
}

TEST(the_host_can_end_its_eal_afterwards)
{
	CHECK_EQ(rte_eal_cleanup(), 0);
}

static void
start_eal(const char *runtime_dir)
{
	bool huge = getenv("HOST_HUGEPAGES") != NULL;
	char lcores[64];
	const char *argv[] = {
		"host",          lcores,
		"--no-pci",      huge ? "--in-memory" : "--no-huge",
		"--no-shconf",   "--no-telemetry",
		"--log-level=4", "-m32",
	};
	cpu_set_t cpus;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	snprintf(lcores, sizeof(lcores), "--lcores=(0-1)@%d", sched_getcpu());
	setenv("RUNTIME_DIRECTORY", runtime_dir, 1);
	MUST(rte_eal_init(sizeof(argv) / sizeof(*argv), (char **)argv) >= 0);
	MUST((rte_eal_has_hugepages() != 0) == huge);
	/* The thread's affinity now differs from the lcore's, so pinning it again would show. */
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static void
remove_runtime_dir(const char *runtime_dir)
{
	static const char *const below[] = {"/dpdk/rte", "/dpdk", ""};
	char path[PATH_MAX + 16];

	for (size_t i = 0; i < sizeof(below) / sizeof(*below); i++) {
		snprintf(path, sizeof(path), "%s%s", runtime_dir, below[i]);
		rmdir(path);
	}
}

int
main(int argc, char **argv)
{
	const char *temporary = getenv("TMPDIR");
	char runtime_dir[PATH_MAX];
	sigset_t blocked;
	int status;

	snprintf(runtime_dir, sizeof(runtime_dir), "%s/ulnet-XXXXXX",
		 temporary != NULL ? temporary : "/tmp");
	MUST(mkdtemp(runtime_dir) != NULL);
	start_eal(runtime_dir);
	signal(SIGPIPE, SIG_DFL);
	signal(SIGINT, on_signal);
	signal(SIGCHLD, on_signal);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &blocked, NULL);
	ulnet_log_set_handler(on_log, &log_lines);
	ulnet_log_set_level(ULNET_LOG_DEBUG);
	status = test_main(argc, argv);
	remove_runtime_dir(runtime_dir);
	return status;
}
