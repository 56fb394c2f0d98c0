/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Benchmarks on shm, with both ends on one thread. Each figure is the median ratio of paired runs,
 * which a noisy machine disturbs far less than it does the rates themselves.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "pair.h"

#define PORTAL 41
#define PAIRS 15
#define RUN_S 0.1
#define BULK_SIZE (64 * KIB)

struct stream {
	struct ulnet_op op;
	unsigned depth, pending;
	uint64_t done;
};

static atomic_uint registration_us;

int __real_ul_shm_mr_reg(struct ul_dev *dev, const struct ul_mr_attr *attr, struct ul_mr **mr);
int __wrap_ul_shm_mr_reg(struct ul_dev *dev, const struct ul_mr_attr *attr, struct ul_mr **mr);

int
__wrap_ul_shm_mr_reg(struct ul_dev *dev, const struct ul_mr_attr *attr, struct ul_mr **mr)
{
	if (registration_us != 0)
		usleep(registration_us);
	return __real_ul_shm_mr_reg(dev, attr, mr);
}

static double
seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct stream *stream = arg;

	if (event->status != 0)
		CHECK_EQ(event->status, 0);
	stream->pending--;
	stream->done++;
}

static void
on_arrival(const struct ulnet_event *event, void *arg)
{
	(void)event, (void)arg;
}

static void
open_stream(struct stream *stream, uint32_t size, unsigned depth)
{
	const struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = PORTAL,
		.match_bits = size,
		.buf = plain(side_alloc(&receiver, size), size),
		.fn = on_arrival,
	};
	ulnet_handle_t handle;

	CHECK_EQ(ulnet_expose(receiver.core, &exposure, &handle), 0);
	*stream = (struct stream){.depth = depth};
	stream->op = (struct ulnet_op){
		.size = sizeof(stream->op),
		.flags = ULNET_PUT_ACK,
		.peer = receiver.nid,
		.portal = PORTAL,
		.match_bits = size,
		.buf = plain(side_alloc(&sender, size), size),
		.fn = on_done,
		.arg = stream,
	};
	memset(stream->op.buf.addr, 1, size);
}

static void
refill(struct stream *stream)
{
	while (stream->pending < stream->depth && ulnet_put(sender.core, &stream->op, NULL) == 0)
		stream->pending++;
}

/* The operations a second of @timed, with @beside (may be NULL) running too. */
static double
rate(struct stream *timed, struct stream *beside)
{
	uint64_t before = timed->done;
	double start = seconds(), took;

	do {
		for (unsigned i = 0; i < 16; i++) {
			refill(timed);
			if (beside != NULL)
				refill(beside);
			pair_poll();
		}
	} while ((took = seconds() - start) < RUN_S);
	before = timed->done - before;
	while (timed->pending != 0 || (beside != NULL && beside->pending != 0))
		pair_poll();
	return (double)before / took;
}

static int
compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void
report(const char *what, double *ratios)
{
	qsort(ratios, PAIRS, sizeof(*ratios), compare);
	printf("# %s: %.2f (quartiles %.2f and %.2f)\n", what, ratios[PAIRS / 2], ratios[PAIRS / 4],
	       ratios[PAIRS - 1 - PAIRS / 4]);
}

static void
small_messages_beside_slow_registrations(void)
{
	static struct stream small, bulk;
	double ratios[PAIRS];

	pair_start("registration=once", NULL);
	open_stream(&small, 8, 64);
	open_stream(&bulk, BULK_SIZE, 4);
	rate(&small, &bulk);
	registration_us = 10000;
	for (unsigned i = 0; i < PAIRS; i++) {
		double alone = rate(&small, NULL);

		ratios[i] = rate(&small, &bulk) / alone;
	}
	registration_us = 0;
	CHECK_EQ(side_counter(&receiver, "once_regs"), bulk.done);
	report("8-byte rate while bulk waits for 10 ms registrations, over the rate alone", ratios);
	pair_stop();
}

static double
bulk_rate(const char *mode)
{
	static struct stream bulk;
	double result;

	pair_start(mode, NULL);
	open_stream(&bulk, BULK_SIZE, 16);
	rate(&bulk, NULL);
	result = rate(&bulk, NULL);
	pair_stop();
	return result;
}

static void
fastreg_beside_global(void)
{
	double ratios[PAIRS];

	for (unsigned i = 0; i < PAIRS; i++) {
		double global = bulk_rate("registration=global");

		ratios[i] = bulk_rate("registration=fastreg") / global;
	}
	report("64 KiB rate under fastreg, over that under global", ratios);
}

static const struct test_case cases[] = {
	TEST_CASE(small_messages_beside_slow_registrations),
	TEST_CASE(fastreg_beside_global),
};

TEST_MAIN(cases)
