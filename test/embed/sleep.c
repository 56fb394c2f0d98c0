/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Cores that sleep while connected to a peer. $SLEEP_ROUNDS lengthens the race, $SLEEP_IDLE_MS the
 * idle spells, and $ULNETD names that program.
 */
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link/link.h"
#include "round_trip.h"

#define SERVER_CORES 2
#define IDLE_LIMIT 200 /* hundredths of a percent of a CPU, for one node */

/* Without a sanitizer, two nodes that also send keepalives must keep to the limit for one. */
#ifdef SANITIZED
#define PAIR_IDLE_LIMIT (2 * IDLE_LIMIT)
#else
#define PAIR_IDLE_LIMIT IDLE_LIMIT
#endif

struct pair {
	struct ulnet_engine *client_engine, *server_engine;
	struct client client;
	struct server servers[SERVER_CORES];
	pthread_t threads[SERVER_CORES];
};

static _Atomic uint64_t sleeps;

/*
 * A core's timer would soon make up for a lost wake-up and hide it. So the core is made to believe
 * that its timer is set, which leaves it unset. It arms without a spin, after a pause that sweeps
 * the moment across the peer's answer.
 */
static void
step_without_timer(struct ulnet_core *core)
{
	static _Thread_local uint64_t random;
	uint64_t until = real_ns() + test_random(&random) % 4000;
	int rc;

	if (ulnet_poll(core) != 0)
		return;
	while (real_ns() < until)
		;
	core->sleep.timer_at = 0;
	rc = ulnet_core_arm(core);
	MUST(rc == 0 || rc == -EAGAIN);
	if (rc == 0) {
		sleeps += !is_readable(ulnet_core_fd(core), 0);
		MUST(is_readable(ulnet_core_fd(core), HANG_MS));
	}
}

static void *
serve(void *arg)
{
	server_run(arg);
	return NULL;
}

static void
client_start(struct pair *pair, const struct nid_pair *nids, const char *setting, step_fn *step)
{
	pair->client_engine = engine_on(&nids->client, 1, setting);
	pair->client = (struct client){
		.server = nids->server,
		.out = calloc(1, TRIP_SIZE),
		.in = calloc(1, TRIP_SIZE),
		.step = step,
	};
	MUST(pair->client.out != NULL && pair->client.in != NULL);
	MUST(ulnet_core_attach(pair->client_engine, 0, &pair->client.core) == 0);
}

static void
client_stop(struct pair *pair)
{
	MUST(ulnet_core_detach(pair->client.core) == 0);
	MUST(ulnet_engine_destroy(pair->client_engine) == 0);
	free(pair->client.out);
	free(pair->client.in);
}

/* On shm the server's bytes are copied from its heap, and the client's go through the ring. */
static void
pair_start(struct pair *pair, const struct nid_pair *nids, const char *setting, step_fn *step)
{
	pair->server_engine = engine_on(&nids->server, SERVER_CORES, setting);
	for (uint32_t i = 0; i < SERVER_CORES; i++) {
		struct server *server = &pair->servers[i];

		*server = (struct server){.engine = pair->server_engine, .index = i, .step = step};
		server->memory = engine_alloc(server->engine, TRIP_SIZE);
		MUST(pthread_create(&pair->threads[i], NULL, serve, server) == 0);
		server_await(server);
	}
	client_start(pair, nids, setting, step);
}

static void
pair_stop(struct pair *pair)
{
	client_stop(pair);
	for (unsigned i = 0; i < SERVER_CORES; i++)
		server_stop(&pair->servers[i]);
	for (unsigned i = 0; i < SERVER_CORES; i++)
		pthread_join(pair->threads[i], NULL);
	MUST(ulnet_engine_destroy(pair->server_engine) == 0);
}

/* Half the requests find their buffer on another core than their connection's. */
static void
race(const struct nid_pair *nids)
{
	static const uint32_t sizes[] = {0, 8, 8, 8, 8, 3976, 3977, 40000};
	unsigned rounds = test_from_env("SLEEP_ROUNDS", 600);
	struct pair pair;

	sleeps = 0;
	pair_start(&pair, nids, NULL, step_without_timer);
	for (unsigned i = 0; i < rounds; i++) {
		uint64_t dice = test_random(&pair.client.random);

		round_trip(&pair.client, dice & 1, i % 50 ? sizes[dice >> 61] : TRIP_SIZE);
	}
	printf("# %u round trips, %" PRIu64 " sleeps\n", rounds, sleeps);
	MUST(engine_counter(pair.server_engine, "forwarded") != 0);
	pair_stop(&pair);
	CHECK(sleeps != 0);
}

TEST(no_wake_up_is_lost)
{
	for_each_net(race);
}

/* Hundredths of a percent of one CPU that @clock counts while @core waits. */
static uint64_t
idle_load(struct ulnet_core *core, clockid_t clock)
{
	uint64_t spell = test_from_env("SLEEP_IDLE_MS", 700) * NS_PER_MS;
	uint64_t began = real_ns(), used = clock_ns(clock), took;

	while ((took = real_ns() - began) < spell)
		MUST(ulnet_wait(core, (int)((spell - took) / NS_PER_MS) + 1) >= 0);
	used = (clock_ns(clock) - used) * 10000 / took;
	printf("# %" PRIu64 ".%02" PRIu64 "%% of a CPU\n", used / 100, used % 100);
	return used;
}

static void
sit_idle(const struct nid_pair *nids)
{
	uint64_t connected, restarted, keepalives;
	struct pair pair;

	pair_start(&pair, nids, "keepalive=0.4", step_waiting);
	for (unsigned i = 0; i < 20; i++)
		round_trip(&pair.client, i % SERVER_CORES, i < 2 ? TRIP_SIZE : 8);
	connected = idle_load(pair.client.core, CLOCK_PROCESS_CPUTIME_ID);
	keepalives = engine_counter(pair.server_engine, "keepalives");
	/* The server's queue goes with its last connection, and comes back. */
	client_stop(&pair);
	client_start(&pair, nids, NULL, step_waiting);
	round_trip(&pair.client, 0, 8);
	restarted = idle_load(pair.client.core, CLOCK_PROCESS_CPUTIME_ID);
	round_trip(&pair.client, 1, TRIP_SIZE);
	pair_stop(&pair);
	CHECK(connected < PAIR_IDLE_LIMIT);
	CHECK(restarted < PAIR_IDLE_LIMIT);
	CHECK(keepalives != 0 || nids->server.type == ULNET_NET_TCP);
}

TEST(idle_peers_use_under_two_percent)
{
	for_each_net(sit_idle);
}

static pid_t
start_daemon(const struct ulnet_nid *nid, const char *option)
{
	char text[ULNET_NID_STRLEN], lcores[32], line[256] = "";
	const char *argv[] = {getenv("ULNETD"), lcores,    "--",   "--nid", text,
			      "--port",         TRIP_PORT, option, NULL};
	posix_spawn_file_actions_t actions;
	int out[2];
	pid_t pid;

	ulnet_nid_format(nid, text, sizeof(text));
	snprintf(lcores, sizeof(lcores), "--lcores=(0-1)@%d", sched_getcpu());
	MUST(argv[0] != NULL && pipe(out) == 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	MUST(posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	close(out[1]);
	MUST(read(out[0], line, sizeof(line) - 1) > 0 && strstr(line, "ready") != NULL);
	close(out[0]);
	return pid;
}

static int
ping(struct client *client)
{
	int status = PENDING;
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = client->server,
		.fn = note_status,
		.arg = &status,
		.timeout_ms = HANG_MS,
	};

	MUST(ulnet_ping(client->core, &op, NULL) == 0);
	while (status == PENDING)
		step_waiting(client->core);
	return status;
}

static uint64_t
daemon_load(const struct nid_pair *nids, const char *option)
{
	struct pair pair;
	clockid_t clock;
	int first, second, ending;
	uint64_t load;
	pid_t pid;

	client_start(&pair, nids, NULL, step_waiting);
	pid = start_daemon(&nids->server, option);
	first = ping(&pair.client);
	MUST(clock_getcpuclockid(pid, &clock) == 0);
	load = idle_load(pair.client.core, clock);
	second = ping(&pair.client);
	client_stop(&pair);
	kill(pid, SIGTERM);
	CHECK_EQ(waitpid(pid, &ending, 0), pid);
	CHECK(first == 0 && second == 0 && ending == 0);
	return load;
}

static void
compare_daemons(const struct nid_pair *nids)
{
	CHECK(daemon_load(nids, nids->server.type == ULNET_NET_TCP ? "--selftest" : NULL) <
	      IDLE_LIMIT);
	if (nids->server.type == ULNET_NET_SHM)
		CHECK(daemon_load(nids, "--busy-poll") >= IDLE_LIMIT);
}

TEST(ulnetd_sleeps_unless_told_to_poll)
{
	for_each_net(compare_daemons);
}
