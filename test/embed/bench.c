/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What sleeping costs: the time from a polling client's 8-byte PUT to its ACK, with the server on
 * another CPU.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "round_trip.h"

#define SAMPLES 2001

static cpu_set_t allowed;

static void
pin(unsigned rank)
{
	cpu_set_t cpus;
	unsigned cpu = 0;

	while (!CPU_ISSET(cpu, &allowed) || rank-- != 0)
		cpu++;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static void
step_polling(struct ulnet_core *core)
{
	ulnet_poll(core);
}

static void *
serve(void *arg)
{
	pin(1);
	server_run(arg);
	return NULL;
}

static int
compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t
median_ns(struct ulnet_core *core, const struct ulnet_nid *server, uint64_t pause_ns)
{
	static uint64_t samples[SAMPLES], payload;
	int status;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = ULNET_PUT_ACK,
		.peer = *server,
		.portal = PORTAL,
		.buf = {.addr = &payload, .length = sizeof(payload)},
		.fn = note_status,
		.arg = &status,
	};

	for (unsigned i = 0; i < SAMPLES; i++) {
		uint64_t began, due = real_ns() + pause_ns;

		while ((began = real_ns()) < due)
			ulnet_poll(core);
		status = PENDING;
		MUST(ulnet_put(core, &op, NULL) == 0);
		while (status == PENDING)
			ulnet_poll(core);
		MUST(status == 0);
		samples[i] = real_ns() - began;
	}
	qsort(samples, SAMPLES, sizeof(*samples), compare);
	return samples[SAMPLES / 2];
}

static void
measure(const struct nid_pair *nids)
{
	static char memory[TRIP_SIZE];

	for (unsigned waits = 0; waits < 2; waits++) {
		struct ulnet_engine *engine = engine_on(&nids->client, 1, NULL);
		struct server server = {
			.engine = engine_on(&nids->server, 1, NULL),
			.memory = memory,
			.step = waits ? step_waiting : step_polling,
		};
		uint64_t after_pause, at_once;
		struct ulnet_core *core;
		pthread_t thread;

		MUST(pthread_create(&thread, NULL, serve, &server) == 0);
		server_await(&server);
		pin(0);
		MUST(ulnet_core_attach(engine, 0, &core) == 0);
		after_pause = median_ns(core, &nids->server, 500000);
		at_once = median_ns(core, &nids->server, 0);
		printf("%s: %.2f us back to back, %.2f us after 0.5 ms of silence\n",
		       waits ? "ulnet_wait" : "ulnet_poll", (double)at_once / 1000,
		       (double)after_pause / 1000);
		MUST(ulnet_core_detach(core) == 0);
		server_stop(&server);
		pthread_join(thread, NULL);
		MUST(ulnet_engine_destroy(engine) == 0 && ulnet_engine_destroy(server.engine) == 0);
	}
}

int
main(void)
{
	MUST(sched_getaffinity(0, sizeof(allowed), &allowed) == 0 && CPU_COUNT(&allowed) >= 2);
	for_each_net(measure);
	return 0;
}
