/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions, the heap, and opening and closing a domain. */
#include <sys/resource.h>

#include "mem/headroom.h"
#include "mem/state.h"
#include "mock.h"

static char memory[16 * MIB];

static int
try_register(struct ulnet_region_opts opts)
{
	struct ulnet_region *region;

	if (opts.size == 0)
		opts.size = sizeof(opts);
	return ulnet_region_register(mock.engine, &opts, &region);
}

static int
try_range(char *addr, uint64_t length)
{
	return try_register((struct ulnet_region_opts){.addr = addr, .length = length});
}

TEST(bad_ranges_and_options_are_refused)
{
	struct ulnet_region_opts opts = {.addr = memory, .length = 1};
	struct ulnet_region *region;

	mock_start();
	mock_open("");
	region = mock_register(memory + 100, 100, 0);
	CHECK_EQ(try_range(memory, 101), -EEXIST);
	CHECK_EQ(try_range(memory + 199, 1), -EEXIST);
	CHECK_EQ(try_range(memory, 1000), -EEXIST);
	CHECK(try_range(memory, 100) == 0 && try_range(memory + 200, 1) == 0);
	CHECK(try_range(NULL, 1) == -EINVAL && try_range(memory + 300, 0) == -EINVAL);
	CHECK_EQ(try_range(memory + 300, UINT64_MAX), -EINVAL);
	mock.dev.unmapped = (struct range){memory + MIB, 1};
	CHECK_EQ(try_range(memory + 4096, MIB), -EFAULT);
	CHECK_HAS(ulnet_last_error(), "map the whole range");
	opts.flags = 2;
	CHECK_EQ(try_register(opts), -EINVAL);
	opts.flags = 0;
	opts.memory_type = 1;
	CHECK_EQ(try_register(opts), -ENOTSUP);
	opts.size = 4;
	CHECK_EQ(try_register(opts), -EINVAL);
	CHECK_EQ(ulnet_region_register(mock.engine, NULL, &region), -EINVAL);
	CHECK_EQ(ulnet_region_unregister(mock.engine, NULL), -EINVAL);
	CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
	CHECK_EQ(ulnet_region_unregister(mock.engine, region), -EINVAL);
	mock_stop();
}

TEST(a_region_in_use_cannot_be_unregistered)
{
	for (unsigned i = 0; i < 8; i++) {
		struct iovec iov[3];
		struct ulnet_region *region;
		struct xfer xfer;

		mock_start();
		mock_open("");
		/* As on a kernel without membarrier(). */
		mock.engine->mem.has_membarrier = i < 4;
		region = mock_register(memory, MIB, 0);
		mock_receive(flat(memory, 1));
		xfer_begin(&xfer, &mock.link, i & 1,
			   i & 2 ? flat(memory, 100) : strided(iov, memory, 3, 10, 20));
		mock_settle();
		CHECK_EQ(ulnet_region_unregister(mock.engine, region), -EBUSY);
		mock_receive(flat(memory + 4096, 100));
		CHECK_EQ(xfer_end(&xfer, 0, false), 0);
		CHECK_EQ(COUNTER(once_regs), 0);
		CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
		mock_receive(flat(memory, 100));
		CHECK_EQ(COUNTER(once_regs), 1);
		mock_stop();
	}
}

TEST(many_regions_are_each_found)
{
	static struct ulnet_region *regions[500];
	uint64_t seed = 11, outside = 0;

	mock_start();
	mock_open("");
	memset(regions, 0, sizeof(regions));
	for (unsigned round = 0; round < 4000; round++) {
		unsigned change = (unsigned)(test_random(&seed) % UL_COUNT(regions));
		unsigned use = (unsigned)(test_random(&seed) % UL_COUNT(regions));

		if (regions[change] != NULL)
			CHECK_EQ(ulnet_region_unregister(mock.engine, regions[change]), 0);
		regions[change] =
			regions[change] == NULL ? mock_register(memory + change * 64, 64, 0) : NULL;
		mock_send(flat(memory + use * 64, 64));
		outside += regions[use] == NULL;
		CHECK_EQ(COUNTER(temp_regs), outside);
	}
	mock_stop();
}

TEST(a_small_largest_mr_makes_an_array)
{
	for (unsigned by_device = 0; by_device < 2; by_device++) {
		uint64_t before;

		mock_start();
		if (by_device)
			mock.dev.dev.caps.max_mr_size = 3 * MIB - 1;
		mock_open(by_device ? "" : "max_mr_size=2");
		before = COUNTER(region_mrs);
		mock_register(memory, 15 * MIB, 0);
		CHECK_EQ(COUNTER(region_mrs) - before, 8);
		for (unsigned i = 0; i < 15; i++)
			mock_receive(flat(memory + i * MIB + MIB - 100, 100));
		CHECK(COUNTER(window_binds) == 15 && COUNTER(reg_waits) == 0);
		mock_stop();
	}
	mock_start();
	mock.dev.dev.caps.max_mr_size = MIB - 1;
	CHECK_EQ(mock_try_open(""), -ENOTSUP);
	mock_stop();
}

TEST(a_lazy_region_is_registered_where_it_is_used)
{
	for (unsigned indirect = 0; indirect < 2; indirect++) {
		uint64_t before;

		mock_start();
		mock.dev.dev.caps.max_indirect = 300 * indirect;
		mock_open("");
		before = mock.dev.registered;
		mock_register(memory, sizeof(memory), ULNET_REGION_LAZY);
		CHECK_EQ(mock.dev.registered, before);
		for (unsigned i = 0; i < 3; i++) {
			mock_receive(flat(memory + 5 * MIB + i * 4096, 4096));
			mock_send(flat(memory + 10 * MIB - 10, 4096));
		}
		CHECK_EQ(COUNTER(lazy_regs), 3);
		CHECK_EQ(mock.dev.registered - before, 6 * MIB);
		CHECK_EQ(COUNTER(temp_regs) + COUNTER(once_regs) + COUNTER(bounces), 0);
		mock_stop();
	}
}

TEST(a_lazy_region_larger_than_the_memlock_limit_works)
{
	struct ulnet_region *region;

	mock_start();
	mock_open("");
	mock.dev.memlock = mock.dev.registered + 4 * MIB + UL_HEADROOM;
	region = mock_register(memory, 12 * MIB, ULNET_REGION_LAZY);
	for (unsigned i = 0; i < 12; i++)
		mock_receive(flat(memory + i * MIB, 4096));
	CHECK(COUNTER(lazy_regs) == 6 && COUNTER(lazy_evictions) == 4);
	/* Lazy MRs are also evicted to make room for other registrations. */
	mock.dev.memlock -= UL_HEADROOM;
	mock_send(flat(memory + 12 * MIB, 4096));
	CHECK_EQ(COUNTER(lazy_evictions), 6);
	mock.dev.memlock += UL_HEADROOM;
	mock_send(flat(memory, 4096));
	mock.dev.memlock -= UL_HEADROOM;
	mock_register(memory + 12 * MIB, 3 * MIB, 0);
	CHECK(COUNTER(lazy_evictions) == 7 && log_warnings() == 0);
	CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
	mock_stop();
}

TEST(a_lazy_mr_that_cannot_be_pinned_leaves_transfers_their_own)
{
	mock_start();
	mock_open("");
	mock.dev.memlock = mock.dev.registered + MIB;
	mock_register(memory, sizeof(memory), ULNET_REGION_LAZY);
	mock_receive(flat(memory, MIB));
	mock_send(flat(memory, MIB));
	CHECK(COUNTER(once_regs) == 1 && COUNTER(temp_regs) == 1 && COUNTER(lazy_regs) == 0);
	mock_stop();
}

TEST(a_transfer_across_two_lazy_regions_ends_where_only_one_fits)
{
	mock_start();
	mock_open("");
	mock.dev.memlock = mock.dev.registered + 2 * MIB + UL_HEADROOM;
	mock_register(memory, 2 * MIB, ULNET_REGION_LAZY);
	mock_register(memory + 2 * MIB, 2 * MIB, ULNET_REGION_LAZY);
	mock_send(flat(memory + 2 * MIB - 100, 200));
	mock_receive(flat(memory + 2 * MIB - 100, 200));
	mock_stop();
}

/* With protection information the core itself would touch the hole. */
TEST(a_hole_in_a_lazy_region_fails_only_what_touches_it)
{
	const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};

	for (unsigned protected = 0; protected < 2; protected ++) {
		struct ulnet_buf buf = {
			.addr = memory, .length = 8192, .pi = protected ? &pi : NULL};
		struct xfer xfer;

		mock_start();
		mock_open("");
		mock_register(memory, sizeof(memory), ULNET_REGION_LAZY);
		mock.dev.unmapped = (struct range){memory + 8192, 4096};
		mock_receive(flat(memory, 8192));
		mock_send(flat(memory, 8192));
		CHECK(xfer_sink(&xfer, buf) == 0 && xfer_end(&xfer, 0, false) == 0);
		buf.length += 512;
		CHECK_EQ(xfer_sink(&xfer, buf), -EFAULT);
		CHECK_EQ(xfer_source(&xfer, buf), -EFAULT);
		/* Away from the hole, memory is checked once and not for each transfer. */
		buf.addr = memory + 4 * MIB;
		CHECK(xfer_sink(&xfer, buf) == 0 && xfer_end(&xfer, 0, false) == 0);
		CHECK_EQ(COUNTER(lazy_regs), 1);
		mock_stop();
	}
}

TEST(a_region_behind_a_bounce_buffer_cannot_be_unregistered)
{
	const struct iovec meta = {memory + 2 * MIB, 16};
	const struct ulnet_pi pi = {
		.size = sizeof(pi), .block_size = 512, .meta = &meta, .meta_count = 1};
	struct iovec iov[2];
	const struct ulnet_buf bufs[] = {
		strided(iov, memory + 100, 2, 10, 2 * MIB),
		{.addr = memory + MIB - 512, .length = 1024, .pi = &pi},
	};

	for (unsigned i = 0; i < UL_COUNT(bufs); i++) {
		struct ulnet_region *regions[3];
		struct xfer xfer;

		mock_start();
		mock.dev.dev.caps.max_indirect = 0;
		mock_open("");
		for (unsigned r = 0; r < 3; r++)
			regions[r] = mock_register(memory + r * MIB, MIB, 0);
		CHECK_EQ(xfer_sink(&xfer, bufs[i]), 0);
		CHECK(COUNTER(bounces) == 1 && COUNTER(pi_in_use) == i);
		for (unsigned r = 0; r < 3; r++)
			CHECK_EQ(ulnet_region_unregister(mock.engine, regions[r]),
				 r == 1 && bufs[i].pi == NULL ? 0 : -EBUSY);
		CHECK_EQ(xfer_end(&xfer, 0, false), 0);
		CHECK_EQ(ulnet_region_unregister(mock.engine, regions[0]), 0);
		CHECK_EQ(ulnet_region_unregister(mock.engine, regions[2]), 0);
		mock_stop();
	}
}

TEST(a_low_memlock_limit_is_named_with_the_need_and_the_fix)
{
	struct rlimit old, low;

	CHECK_EQ(getrlimit(RLIMIT_MEMLOCK, &old), 0);
	low = (struct rlimit){.rlim_cur = 64 * KIB, .rlim_max = old.rlim_max};
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
	mock_start();
	mock_register(memory, MIB, 0);
	mock.dev.memlock = 300 * KIB;
	CHECK_EQ(mock_try_open(""), -ENOMEM);
	CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &old), 0);
	CHECK_HAS(ulnet_last_error(), "memlock limit is 64 KiB");
	CHECK_HAS(ulnet_last_error(), "needs 1568 KiB");
	CHECK_HAS(ulnet_last_error(), "ulimit -l");
	CHECK_EQ(mock.dev.mrs, 0);
	mock.dev.memlock = 1568 * KIB;
	mock_open("");
	mock_stop();
}

TEST(every_failed_allocation_at_start_up_unwinds)
{
	bool failed = true;

	for (unsigned at = 1; failed; at++) {
		int rc = mock_try_start(at);

		if (rc != 0) {
			CHECK(rc == -ENOMEM && mock.bytes == 0);
			continue;
		}
		rc = mock_try_open("registration=cached");
		failed = mock.fail_at == 0;
		CHECK_EQ(rc, failed ? -ENOMEM : 0);
		mock_stop();
	}
}

TEST(a_new_device_takes_over_regions_and_buffers)
{
	struct iovec iov[3];
	struct ul_domain *domain;
	struct mock_dev second;
	struct mock_link link;
	struct xfer xfer;
	void *block;

	mock_start();
	mock_open("");
	mock_register(memory, MIB, 0);
	mock_receive(strided(iov, memory, 3, 10, 20));
	CHECK_EQ(xfer_sink(&xfer, flat(memory + 2 * MIB, 10)), 0);

	/*
	 * Allocation still works with a dead device; only the transfers that need the device fail.
	 */
	mock.dev.reg_error = -ENODEV;
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 4096, ULNET_NODE_ANY, &block), 0);
	CHECK_EQ(xfer_end(&xfer, 0, true), 0);
	CHECK_EQ(xfer_sink(&xfer, flat(block, 10)), -ENETDOWN);

	mock_dev_init(&second);
	second.dev.caps.windows = false;
	CHECK_EQ(ul_ni_open_domain(&mock.net, &second.dev, &domain), 0);
	CHECK_EQ(log_warnings(), 1);
	mock_link_close(&mock.link);
	mock_close_domain(mock.domain);
	CHECK(mock.dev.mrs == 0 && mock.dev.indirects == 0);
	mock.domain = NULL;

	mock_link_open(&link, &second, domain, 0);
	for (unsigned i = 0; i < 2; i++) {
		char got[3];

		memcpy(i == 0 ? memory : block, "abc", sizeof(got));
		CHECK_EQ(xfer_begin(&xfer, &link, false, flat(i == 0 ? memory : block, 3)), 0);
		xfer_read(&xfer, &second, got, 3);
		CHECK(memcmp(got, "abc", 3) == 0 && xfer_end(&xfer, 0, false) == 0);
	}
	mock_link_close(&link);
	mock_close_domain(domain);
	mock_dev_fini(&second);
	mock_stop();
}

TEST(heap_blocks_are_zeroed_distinct_and_given_back)
{
	static struct {
		char *addr;
		size_t size;
	} blocks[64];
	uint64_t seed = 5, before;

	mock_start();
	mock_open("");
	before = COUNTER(heap_bytes);
	for (unsigned round = 0; round < 3000 + UL_COUNT(blocks); round++) {
		unsigned i =
			(round < 3000 ? (unsigned)test_random(&seed) : round) % UL_COUNT(blocks);
		size_t size = 1 + test_random(&seed) % (round % 50 == 0 ? 2 * MIB : 40000);
		void *addr;

		if (blocks[i].addr != NULL) {
			for (size_t at = 0; at < blocks[i].size; at += 2048)
				CHECK_EQ(blocks[i].addr[at], i + 1);
			CHECK_EQ(ulnet_mem_free(mock.engine, blocks[i].addr + 1), -EINVAL);
			CHECK_EQ(ulnet_mem_free(mock.engine, blocks[i].addr), 0);
			CHECK_EQ(ulnet_mem_free(mock.engine, blocks[i].addr), -EINVAL);
			blocks[i].addr = NULL;
		} else if (round < 3000) {
			CHECK_EQ(ulnet_mem_alloc(mock.engine, size, ULNET_NODE_ANY, &addr), 0);
			CHECK_EQ((uintptr_t)addr % 4096, 0);
			blocks[i].addr = addr;
			blocks[i].size = size;
			for (size_t at = 0; at < size; at += 2048) {
				CHECK_EQ(blocks[i].addr[at], 0);
				blocks[i].addr[at] = (char)(i + 1);
			}
		}
	}
	CHECK_EQ(COUNTER(heap_bytes), before);
	mock_stop();
}

TEST(aligned_blocks_are_aligned_apart_and_all_come_back)
{
	uint8_t *blocks[40];
	uint64_t before;
	void *addr;

	mock_start();
	mock_open("");
	before = COUNTER(heap_bytes);
	for (unsigned i = 0; i < UL_COUNT(blocks); i++) {
		size_t alignment = (size_t)1 << (i * 7 % 23);

		CHECK_EQ(ulnet_mem_alloc_aligned(mock.engine, 5000, alignment, ULNET_NODE_ANY,
						 &addr),
			 0);
		CHECK_EQ((uintptr_t)addr % UL_MAX(alignment, 4096), 0);
		blocks[i] = memset(addr, (int)i, 5000);
	}
	mock_receive(flat(addr, 5000));
	memset(addr, UL_COUNT(blocks) - 1, 5000);
	CHECK_EQ(ulnet_mem_alloc_aligned(mock.engine, 1, 3 * 4096, 0, &addr), -EINVAL);
	CHECK_EQ(ulnet_mem_alloc_aligned(mock.engine, 1, 2 * ULNET_MAX_ALIGNMENT, 0, &addr),
		 -EINVAL);
	for (unsigned i = 0; i < UL_COUNT(blocks); i++) {
		CHECK(blocks[i][0] == i && blocks[i][4999] == i);
		CHECK_EQ(ulnet_mem_free(mock.engine, blocks[i]), 0);
	}
	mock_settle();
	CHECK_EQ(COUNTER(heap_bytes), before);
	mock_stop();
}

TEST(the_heap_refuses_nonsense_and_fits_a_tight_limit)
{
	void *addr, *other;

	mock_start();
	mock_open("");
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 0, ULNET_NODE_ANY, &addr), -EINVAL);
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 1, -2, &addr), -EINVAL);
	CHECK_EQ(ulnet_mem_alloc(mock.engine, SIZE_MAX, ULNET_NODE_ANY, &addr), -ENOMEM);
	CHECK(ulnet_mem_free(NULL, memory) == -EINVAL &&
	      ulnet_mem_free(mock.engine, NULL) == -EINVAL);
	mock.dev.memlock = mock.dev.registered + 8192;
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 8192, 0, &addr), 0);
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 1, 0, &other), -ENOMEM);
	mock_receive(flat(addr, 8192));
	mock_stop();
}

TEST(a_freed_block_stays_until_its_transfer_ends)
{
	uint64_t before;
	struct xfer xfer;
	void *addr;

	mock_start();
	mock_open("registration=cached");
	before = COUNTER(heap_bytes);
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 4096, ULNET_NODE_ANY, &addr), 0);
	CHECK_EQ(xfer_sink(&xfer, flat(addr, 4096)), 0);
	CHECK_EQ(ulnet_mem_free(mock.engine, addr), 0);
	mock_pass(100);
	xfer_write(&xfer, &mock.dev, memory);
	CHECK_EQ(xfer_end(&xfer, 4096, false), 0);
	mock_pass(100);
	CHECK_EQ(COUNTER(heap_bytes), before);
	CHECK_EQ(mock_dev_write(&mock.dev, xfer.map.rkey, (uintptr_t)addr, "x", 1), -EACCES);
	mock_stop();
}
