/* SPDX-License-Identifier: BSD-3-Clause */
/* What the machine allows: cache lines handed from CPU to CPU, or 1 MiB copies, each second. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "common.h"

#define MIB (1U << 20)
#define BATCH 1000

/* One cache line for each direction, as two rings have. */
static _Alignas(128) atomic_long ping;
static _Alignas(128) atomic_long pong;

static void *
echo(void *cpu)
{
	bench_pin(cpu);
	for (long seen = 0; seen >= 0;) {
		long value = atomic_load_explicit(&ping, memory_order_acquire);

		if (value != seen)
			atomic_store_explicit(&pong, value, memory_order_release);
		seen = value;
	}
	return NULL;
}

static void
bounce(long value)
{
	atomic_store_explicit(&ping, value, memory_order_release);
	while (atomic_load_explicit(&pong, memory_order_acquire) != value)
		;
}

static double
line_rate(char *other_cpu)
{
	double began, seconds;
	pthread_t thread;
	long trips = 1;

	if (pthread_create(&thread, NULL, echo, other_cpu) != 0)
		errx(1, "cannot start a thread");
	bounce(trips);
	began = bench_now();
	while ((seconds = bench_now() - began) < BENCH_SECONDS)
		for (int i = 0; i < BATCH; i++)
			bounce(++trips);
	bounce(-1);
	pthread_join(thread, NULL);
	return 2 * (double)(trips - 1) / seconds;
}

static double
memcpy_rate(void)
{
	static _Alignas(4096) char from[MIB], to[MIB];
	double began, seconds;
	long copies = 0;

	memset(from, 1, MIB);
	memset(to, 2, MIB);
	began = bench_now();
	while ((seconds = bench_now() - began) < BENCH_SECONDS) {
		copies++;
		memcpy(to, from, MIB);
		__asm__ volatile("" : : "r"(to), "r"(from) : "memory");
	}
	return (double)copies / seconds;
}

int
main(int argc, char **argv)
{
	if (argc != 4 || (strcmp(argv[1], "line") != 0 && strcmp(argv[1], "memcpy") != 0))
		errx(2, "usage: floors line|memcpy CPU OTHER_CPU");
	bench_pin(argv[2]);
	printf("%f\n", strcmp(argv[1], "line") == 0 ? line_rate(argv[3]) : memcpy_rate());
	return 0;
}
