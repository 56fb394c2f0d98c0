/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * host NID PORT STEP...: a host program, which unlike ulnet's own programs prepares nothing for the
 * library. It opens the net, takes the steps in order, and closes the net.
 */
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ulnet/config.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#define BLOCK_SIZE (8U << 20)
#define PATTERN 0x5a
#define WORKER_SECONDS 60

static struct ulnet_nid nid;
static char service[32];
static const char *allow[2];
static const char *value; /* of a step that is written NAME=VALUE */
static struct ulnet_engine *engine;
static struct ulnet_core *core;
static volatile sig_atomic_t stopping, worker_wanted;

static void
require(int holds, const char *otherwise)
{
	if (holds)
		return;
	fprintf(stderr, "host: %s\n", otherwise);
	if (core != NULL)
		ulnet_core_detach(core);
	if (engine != NULL)
		ulnet_engine_destroy(engine);
	exit(1);
}

static void
add_net(void)
{
	struct ulnet_net_opts on = {
		.size = sizeof(on),
		.nid = nid,
		.settings = (const char *const[]){service, NULL},
		.allow = allow,
	};

	require(ulnet_net_add(engine, &on, NULL) == 0, ulnet_last_error());
}

static void
start(void)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts), .flags = ULNET_ENGINE_TELEMETRY};

	require(ulnet_engine_create(&opts, &engine) == 0, ulnet_last_error());
	add_net();
	require(ulnet_core_attach(engine, 0, &core) == 0, "cannot attach");
}

static void
stop(void)
{
	require(ulnet_core_detach(core) == 0 && ulnet_engine_destroy(engine) == 0, "cannot stop");
	core = NULL;
	engine = NULL;
}

static void
restart(void)
{
	stop();
	start();
}

static void
restart_with_allow_list(void)
{
	allow[0] = value;
	restart();
}

static void
add_another_net(void)
{
	require(ulnet_nid_parse(value, &nid) == 0, ulnet_last_error());
	add_net();
}

static void
fail_to_add_net(void)
{
	struct ulnet_net_opts on = {.size = sizeof(on),
				    .settings = (const char *const[]){"no_such_tunable=1", NULL}};

	require(ulnet_nid_parse(value, &on.nid) == 0, ulnet_last_error());
	require(ulnet_net_add(engine, &on, NULL) != 0 &&
			strstr(ulnet_last_error(), "no_such_tunable") != NULL,
		"a wrong tunable was not refused by its name");
}

/* As the control socket does for `ulnetctl net add`. */
static void
import(void)
{
	require(ulnet_config_import(engine, "", value, 0, NULL, 0) == 0, ulnet_last_error());
}

/* A child that lives on and never touches ulnet. Its process id is printed. */
static void
fork_worker(void)
{
	pid_t child = fork();

	if (child == 0) {
		signal(SIGTERM, SIG_DFL);
		sleep(WORKER_SECONDS);
		_exit(0);
	}
	require(child > 0, "cannot fork");
	printf("worker %d\n", child);
}

/* A child that leaves by exit(), after the clean-up that a host's exit handlers would do. */
static void
fork_and_exit(void)
{
	unsigned char *block;
	int status = -1;
	pid_t child;

	require(ulnet_mem_alloc(engine, BLOCK_SIZE, ULNET_NODE_ANY, (void **)&block) == 0,
		ulnet_last_error());
	block[0] = PATTERN;
	child = fork();
	if (child == 0)
		exit(ulnet_core_detach(core) != -ECHILD || ulnet_engine_destroy(engine) != -ECHILD);
	require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
	require(block[0] == PATTERN, "the child changed the parent's memory");
}

static void
allocate(void)
{
	void *block;

	require(ulnet_mem_alloc(engine, BLOCK_SIZE, ULNET_NODE_ANY, &block) == 0,
		ulnet_last_error());
	memset(block, PATTERN, BLOCK_SIZE);
	require(ulnet_mem_free(engine, block) == 0, ulnet_last_error());
}

static void
become_nobody(void)
{
	require(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0,
		"cannot change user");
}

/* The library must not have given a closed standard descriptor's number to one of its own. */
static void
write_to_closed_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		require(write(fd, "12345678", 8) < 0 && errno == EBADF, "a descriptor is open");
}

static void
on_signal(int number)
{
	*(number == SIGTERM ? &stopping : &worker_wanted) = 1;
}

/* Until SIGTERM. SIGUSR1 forks a worker. */
static void
serve(void)
{
	signal(SIGTERM, on_signal);
	signal(SIGUSR1, on_signal);
	printf("ready\n");
	while (!stopping) {
		ulnet_wait(core, 20);
		if (worker_wanted) {
			worker_wanted = 0;
			fork_worker();
		}
	}
}

static void
take_step(char *step)
{
	static const struct {
		const char *name;
		void (*fn)(void);
	} steps[] = {
		{"add", add_another_net},
		{"allocate", allocate},
		{"allow", restart_with_allow_list},
		{"become-nobody", become_nobody},
		{"fail-to-add", fail_to_add_net},
		{"fork-and-exit", fork_and_exit},
		{"fork-worker", fork_worker},
		{"import", import},
		{"restart", restart},
		{"serve", serve},
		{"write-to-closed-descriptors", write_to_closed_descriptors},
	};
	const char *name = strsep(&step, "=");
	size_t i = 0;

	value = step;
	while (strcmp(name, steps[i].name) != 0)
		require(++i < sizeof(steps) / sizeof(steps[0]), "no such step");
	steps[i].fn();
}

int
main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	require(argc >= 3 && ulnet_nid_parse(argv[1], &nid) == 0, "usage: host NID PORT STEP...");
	snprintf(service, sizeof(service), "service=%s", argv[2]);
	start();
	for (int i = 3; i < argc; i++)
		take_step(argv[i]);
	stop();
	return 0;
}
