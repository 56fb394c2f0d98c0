/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded runs of transfers, cancels and region changes while memory and keys run short. */
#include <stdio.h>
#include <stdlib.h>

#include "mock.h"

#define SEEDS 120
#define STEPS 2500
#define SLOTS 24
#define AREAS 6 /* each area may be a region, and holds a part of every slot */
#define AREA_SIZE (3 * MIB)
#define PART_SIZE 1024
#define MAX_PIECES 5

enum state {
	IDLE,
	ACQUIRING,
	RELEASING
};

struct slot {
	struct xfer xfer;
	enum state state;
	bool sink, delivered;
	struct iovec iov[MAX_PIECES];
	struct ulnet_pi pi;
	char wire[MAX_PIECES * 520];
};

static char memory[AREAS][AREA_SIZE];
static struct ulnet_region *regions[AREAS];
static struct slot slots[SLOTS];
static struct mock_link links[MOCK_CORES];
static unsigned finished;

static unsigned
below(unsigned bound)
{
	return (unsigned)(test_random(&mock.random) % bound);
}

/* Slot 8 lies across the first boundary between MRs. */
static char *
part_of(const struct slot *slot, unsigned area, unsigned piece)
{
	return memory[area] + (slot - slots) * (128 * KIB) + piece * PART_SIZE -
	       (slot != slots ? 200 : 0);
}

static void
begin(struct slot *slot)
{
	struct ulnet_buf buf = {.iov = slot->iov,
				.iov_count = below(2) ? 1 : 1 + below(MAX_PIECES)};
	unsigned area = below(AREAS);

	for (unsigned i = 0; i < buf.iov_count; i++)
		slot->iov[i] =
			(struct iovec){part_of(slot, below(4) ? area : below(AREAS), i), 512};
	buf.length = 512 * buf.iov_count;
	if (buf.iov_count == 1 && below(4) != 0)
		buf = flat(slot->iov[0].iov_base, 512);
	fill(slot->wire, buf.length, mock.random);
	ul_buf_write(&buf, 0, slot->wire, buf.length, NULL);
	slot->pi = (struct ulnet_pi){.size = sizeof(slot->pi), .block_size = 512};
	buf.pi = below(8) == 0 ? &slot->pi : NULL;
	CHECK_EQ(ul_buf_read(&buf, 0, slot->wire, ul_buf_length(&buf), NULL), 0);
	slot->sink = below(3) != 0;
	for (unsigned i = 0; slot->sink && i < buf.length / 512; i++)
		memset(slot->iov[i].iov_base, 0, 512);
	slot->state = ACQUIRING;
	xfer_begin(&slot->xfer, &links[below(MOCK_CORES)], slot->sink, buf);
}

static void
carry_out(struct slot *slot)
{
	uint32_t length = ul_buf_length(&slot->xfer.buf);
	char got[sizeof(slot->wire)];

	CHECK_EQ(slot->xfer.status, 0);
	slot->delivered = below(10) != 0;
	if (slot->sink && slot->delivered) {
		xfer_write(&slot->xfer, &mock.dev, slot->wire);
	} else if (!slot->sink) {
		xfer_read(&slot->xfer, &mock.dev, got, 1 + below(3000));
		CHECK(memcmp(got, slot->wire, length) == 0);
	}
	slot->state = RELEASING;
	xfer_begin_end(&slot->xfer, slot->delivered ? length : 0, !slot->delivered);
}

static void
verify(struct slot *slot)
{
	uint32_t length = ul_buf_length(&slot->xfer.buf);
	char got[sizeof(slot->wire)];

	CHECK_EQ(slot->xfer.status, 0);
	CHECK_EQ(ul_buf_read(&slot->xfer.buf, 0, got, length, NULL), 0);
	CHECK(!slot->delivered || memcmp(got, slot->wire, length) == 0);
	slot->state = IDLE;
	finished++;
}

static void
advance(struct slot *slot)
{
	if (slot->state == IDLE || slot->xfer.status == -EINPROGRESS)
		return;
	if (slot->state == ACQUIRING)
		carry_out(slot);
	else
		verify(slot);
}

static void
touch_slot(struct slot *slot)
{
	if (slot->state == IDLE) {
		begin(slot);
	} else if (slot->state == ACQUIRING && slot->xfer.status == -EINPROGRESS && below(8) == 0) {
		ul_map_cancel(&slot->xfer.map);
		memset(&slot->xfer, 0xff, sizeof(slot->xfer));
		slot->state = IDLE;
	} else {
		advance(slot);
	}
}

static void
touch_region(unsigned area)
{
	const struct ulnet_region_opts opts = {
		.size = sizeof(opts), .flags = below(2), .addr = memory[area], .length = AREA_SIZE};
	int rc;

	if (regions[area] == NULL) {
		rc = ulnet_region_register(mock.engine, &opts, &regions[area]);
		CHECK(rc == 0 || rc == -ENOMEM);
		return;
	}
	rc = ulnet_region_unregister(mock.engine, regions[area]);
	CHECK(rc == 0 || rc == -EBUSY);
	if (rc == 0)
		regions[area] = NULL;
}

static void
start(uint64_t seed)
{
	static const char *const modes[] = {"auto", "cached", "once", "global"};
	char settings[200];

	mock_start();
	mock.random = seed;
	mock.dev.dev.caps.max_indirect = below(2) * (3 + below(10));
	mock.dev.dev.caps.windows = below(4) != 0;
	snprintf(settings, sizeof(settings),
		 "registration=%s ntx=4 fmr_pool_size=%u fmr_flush_trigger=%u pool_growth=%u "
		 "pool_idle=0.2 map_on_demand=%u max_mr_size=1",
		 modes[seed % 4], 1 + below(8), 1 + below(20), 1 + below(8), below(6));
	CHECK_EQ(mock_try_open(settings), 0);
	for (unsigned i = 0; i < MOCK_CORES; i++)
		mock_link_open(&links[i], &mock.dev, mock.domain, i);
	memset(regions, 0, sizeof(regions));
	memset(slots, 0, sizeof(slots));
	mock.fail_percent = below(2) * below(20);
	mock.dev.memlock = below(3) == 0 ? (2 + below(12)) * MIB : 0;
}

static void
run(uint64_t seed)
{
	start(seed);
	for (unsigned step = 0; step < STEPS; step++) {
		struct ul_exec *execs[] = {
			&mock.engine->runtime.slow, &mock.engine->runtime.control,
			&mock.engine->runtime.cores[0]->exec, &mock.engine->runtime.cores[1]->exec};
		unsigned dice = below(100);

		if (dice < 45)
			touch_slot(&slots[below(SLOTS)]);
		else if (dice < 48)
			touch_region(below(AREAS));
		else if (dice < 52)
			mock.now += below(100) * UL_MS;
		else
			mock_step(execs[below(UL_COUNT(execs))]);
	}
	/* Without further faults, every transfer must finish by itself. */
	mock.fail_percent = 0;
	mock.dev.memlock = 0;
	mock_pass(1100);
	for (unsigned round = 0; round < 3 * SLOTS; round++) {
		for (unsigned i = 0; i < SLOTS; i++)
			advance(&slots[i]);
		mock_settle();
	}
	for (unsigned i = 0; i < SLOTS; i++)
		CHECK_EQ(slots[i].state, IDLE);
	for (unsigned area = 0; area < AREAS; area++)
		CHECK(regions[area] == NULL ||
		      ulnet_region_unregister(mock.engine, regions[area]) == 0);
	for (unsigned i = 0; i < MOCK_CORES; i++)
		mock_link_close(&links[i]);
	mock_stop();
}

static uint64_t failing_seed;

TEST(every_transfer_ends_and_nothing_leaks)
{
	uint64_t seeds = test_from_env("MEM_SEEDS", SEEDS);

	for (failing_seed = 1; failing_seed <= seeds; failing_seed++)
		run(failing_seed);
	failing_seed = 0;
	CHECK(finished > 50 * seeds);
}

int
main(int argc, char **argv)
{
	int status = test_main(argc, argv);

	if (failing_seed != 0)
		printf("# with seed %llu\n", (unsigned long long)failing_seed);
	return status;
}
