/* SPDX-License-Identifier: BSD-3-Clause */
/* What ulnet's memory costs the process, as the kernel counts it, and where it lies. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <numaif.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "transfer.h"

#define TIB (UINT64_C(1) << 40)

struct heap_files {
	unsigned count;
	uint64_t resident;
};

/* Every descriptor of a heap file counts, duplicates included; its pages count once. */
static struct heap_files
heap_files(void)
{
	struct heap_files files = {0};
	DIR *dir = opendir("/proc/self/fd");
	static ino_t seen[1024];
	const struct dirent *entry;

	CHECK(dir != NULL);
	while ((entry = readdir(dir)) != NULL) {
		char target[100] = "";
		struct stat status;
		bool known = false;

		if (readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    strstr(target, "ulnet-heap") == NULL ||
		    fstatat(dirfd(dir), entry->d_name, &status, 0) != 0)
			continue;
		CHECK(files.count < UL_COUNT(seen));
		for (unsigned i = 0; i < files.count; i++)
			known |= seen[i] == status.st_ino;
		seen[files.count++] = status.st_ino;
		files.resident += known ? 0 : (uint64_t)status.st_blocks * 512;
	}
	closedir(dir);
	return files;
}

static uint64_t
resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[200], *rest;

	CHECK(file != NULL && fgets(line, sizeof(line), file) != NULL);
	fclose(file);
	(void)strtoull(line, &rest, 10);
	return strtoull(rest, NULL, 10) * 4096;
}

static void
an_idle_heap_is_small_and_goes_with_its_engine(void)
{
	pair_start(NULL, NULL);
	CHECK(side_counter(&sender, "heap_bytes") < 2 * MIB);
	CHECK(side_counter(&sender, "region_mr_bytes") <= 256 * KIB);
	CHECK(heap_files().count != 0);
	CHECK_EQ(heap_files().resident, 0);
	pair_stop();
	CHECK_EQ(heap_files().count, 0);
}

static uint64_t peak;

static void
use_buffers(size_t size, unsigned count, char *to)
{
	static void *bufs[320];

	for (unsigned i = 0; i < count; i++) {
		while (ulnet_buf_get(sender.core, size, &bufs[i]) == -EAGAIN)
			pair_poll();
		memset(bufs[i], 1, size);
		if (i % 4 == 0)
			CHECK_EQ(pair_move(plain(to, MIB), plain(bufs[i], (uint32_t)size), false),
				 0);
	}
	peak = UL_MAX(peak, resident_bytes());
	for (unsigned i = 0; i < count; i++)
		CHECK_EQ(ulnet_buf_put(sender.core, bufs[i]), 0);
}

static void
use_pools(unsigned times, char *to)
{
	use_buffers(4 * KIB, 32 * times, to);
	use_buffers(64 * KIB, 4 * times, to);
	use_buffers(MIB, times, to);
}

static void
memory_returns_after_a_tenfold_burst(void)
{
	uint64_t heap, resident, mrs;
	char *to;

	pair_start("pool_idle=0.05", NULL);
	to = side_alloc(&receiver, MIB);
	heap = side_counter(&sender, "heap_bytes");
	use_pools(1, to);
	while (side_counter(&sender, "buf_grows") < 3 ||
	       side_counter(&sender, "heap_bytes") != heap)
		pair_poll();
	resident = heap_files().resident;
	mrs = side_counter(&sender, "region_mrs");

	use_pools(10, to);
	CHECK(side_counter(&sender, "buf_grows") >= 3 + 3 * 4);
	while (side_counter(&sender, "heap_bytes") != heap ||
	       heap_files().resident > resident + resident / 10)
		pair_poll();
	CHECK_EQ(side_counter(&sender, "buf_shrinks"), side_counter(&sender, "buf_grows"));
	CHECK_EQ(side_counter(&sender, "region_mrs"), mrs);
	pair_stop();
}

static unsigned pending;

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	pending -= event->type != ULNET_EVENT_PUT && event->status == 0;
}

/* A PUT for each descriptor of @times first pools, and as many exposed buffers, all at once. */
static void
flood(unsigned times, const struct side *target, char *to, char *from)
{
	static const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	static struct iovec iov[2];
	static uint64_t first_bits;
	const struct ulnet_buf sinks[] = {
		plain(to, 64 * KIB),
		strided(iov, to + MIB / 4, 2, 32 * KIB, 40 * KIB),
		{.addr = to + MIB / 2, .length = 32 * KIB, .pi = &pi},
	};

	for (unsigned i = 0; i < 512 * times; i++) {
		const struct ulnet_exposure exposure = {
			.size = sizeof(exposure),
			.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK,
			.portal = 1,
			.match_bits = first_bits + i,
			.threshold = 1,
			.buf = sinks[i % 3],
			.fn = on_event,
		};

		while (ulnet_expose(target->core, &exposure, NULL) == -EAGAIN)
			pair_poll();
	}
	pending = 2 * 512 * times;
	for (unsigned i = 0; i < 512 * times; i++) {
		const struct ulnet_op op = {
			.size = sizeof(op),
			.peer = target->nid,
			.portal = 1,
			.match_bits = first_bits + i,
			.buf = {.addr = from, .length = 8 * KIB, .pi = sinks[i % 3].pi},
			.fn = on_event,
		};

		/* Only the executor runs, so that pools grow while nothing leaves by shm. */
		while (ulnet_put(sender.core, &op, NULL) == -EAGAIN)
			if (ul_exec_step(&sender.core->exec) == 0)
				sched_yield();
	}
	first_bits += 512 * times;
	while (pending != 0)
		pair_poll();
}

static uint64_t
pool_items(void)
{
	static const char *const names[] = {"desc_items", "buf_items", "bounce_items",
					    "list_items"};
	uint64_t sum = 0;

	for (unsigned i = 0; i < UL_COUNT(names); i++)
		sum += side_counter(&sender, names[i]) + side_counter(&receiver, names[i]);
	return sum;
}

static void
burst(unsigned times, char *to, char *from)
{
	use_pools(times, to);
	flood(times, &receiver, to, from);
	flood(times, &sender, from + MIB, from);
}

/* Until no pool has been freed for a while. */
static void
let_pools_idle(void)
{
	for (uint64_t before = 0; before != pool_items();) {
		uint64_t end = sender.core->exec.now + 300 * UL_MS;

		before = pool_items();
		while (sender.core->exec.now < end) {
			pair_poll();
			usleep(1000);
		}
	}
}

/* The same traffic comes in ten parts first, and touches the match tables, which never shrink. */
static void
the_process_shrinks_again_after_a_tenfold_burst(void)
{
	uint64_t items, resident, grows;
	char *to, *from;

	pair_start("pool_idle=0.1", NULL);
	to = side_alloc(&receiver, MIB);
	from = side_alloc(&sender, 2 * MIB);
	for (unsigned i = 0; i < 10; i++)
		burst(1, to, from);
	let_pools_idle();
	items = pool_items();
	resident = resident_bytes();
	grows = side_counter(&sender, "desc_grows");
	peak = 0;
	burst(10, to, from);
	CHECK(side_counter(&sender, "desc_grows") >= grows + 2 * 9);
	CHECK(peak > resident + resident / 5);
	while (pool_items() > items)
		pair_poll();
	let_pools_idle();
	printf("# %" PRIu64 " KiB resident before and %" PRIu64 " KiB after\n", resident / KIB,
	       resident_bytes() / KIB);
	CHECK(resident_bytes() <= resident + resident / 10);
	pair_stop();
}

static void
a_lazy_tebibyte_costs_nothing_until_it_is_used(void)
{
	char *huge = mmap(NULL, TIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct ulnet_region *region;
	uint64_t resident, mrs;
	char *from;

	if (huge == MAP_FAILED) {
		test_skip("this process has no room for 1 TiB of address space");
		return;
	}
	pair_start(NULL, NULL);
	from = side_alloc(&sender, 64 * KIB);
	resident = resident_bytes();
	mrs = side_counter(&receiver, "region_mrs");
	region = side_register(&receiver, huge, TIB, ULNET_REGION_LAZY);
	CHECK(resident_bytes() < resident + MIB);
	CHECK_EQ(side_counter(&receiver, "region_mrs"), mrs);
	for (uint64_t at = 0; at < TIB; at += (TIB - 2 * MIB) / 3 / (2 * MIB) * (2 * MIB)) {
		map_pages(huge + at, 2 * MIB);
		pair_verify(plain(huge + at + MIB, 64 * KIB), plain(from, 64 * KIB));
	}
	CHECK_EQ(side_counter(&receiver, "lazy_regs"), 4);
	CHECK_EQ(side_counter(&receiver, "once_regs"), 0);
	CHECK_EQ(ulnet_region_unregister(receiver.engine, region), 0);
	pair_stop();
	CHECK_EQ(munmap(huge, TIB), 0);
}

static void
a_gibibyte_of_mebibyte_blocks_takes_few_files_and_no_pages(void)
{
	static char *blocks[1024];
	uint64_t regions;
	char *to;

	pair_start(NULL, NULL);
	to = side_alloc(&receiver, MIB);
	regions = side_counter(&sender, "regions");
	for (unsigned i = 0; i < UL_COUNT(blocks); i++)
		blocks[i] = side_alloc(&sender, MIB);
	CHECK(side_counter(&sender, "regions") < regions + 40);
	CHECK_EQ(heap_files().resident, 0);
	for (unsigned i = 0; i < UL_COUNT(blocks); i += 31)
		pair_verify(plain(to, 8192), plain(blocks[i] + MIB - 8192, 8192));
	for (unsigned i = 0; i < UL_COUNT(blocks); i++)
		CHECK_EQ(ulnet_mem_free(sender.engine, blocks[i]), 0);
	CHECK_EQ(side_counter(&sender, "regions"), regions);
	pair_stop();
}

static void
the_heap_is_placed_on_the_node_asked_for(void)
{
	unsigned long nodes[16] = {0};
	void *addr;
	int policy;

	pair_start(NULL, NULL);
	CHECK_EQ(ulnet_mem_alloc(sender.engine, 1, 5000, &addr), -EINVAL);
	CHECK_EQ(ulnet_mem_alloc(sender.engine, TIB * 4, 0, &addr), -ENOMEM);
	CHECK_EQ(ulnet_mem_alloc(sender.engine, 1, 0, &addr), 0);
	if (get_mempolicy(&policy, nodes, 8 * sizeof(nodes), addr, MPOL_F_ADDR) != 0)
		test_skip("memory policies are not available here");
	else
		CHECK(policy == MPOL_PREFERRED && nodes[0] == 1);
	pair_stop();
}

static void
running_out_of_descriptors_is_explained(void)
{
	struct rlimit old, none;
	void *addr;
	int rc;

	pair_start(NULL, NULL);
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &old), 0);
	none = (struct rlimit){.rlim_cur = 3, .rlim_max = old.rlim_max};
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
	rc = ulnet_mem_alloc(sender.engine, 1, ULNET_NODE_ANY, &addr);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &old), 0);
	CHECK(rc == -EMFILE && strstr(ulnet_last_error(), "ulimit -n") != NULL);
	pair_stop();
}

static const struct test_case cases[] = {
	TEST_CASE(an_idle_heap_is_small_and_goes_with_its_engine),
	TEST_CASE(memory_returns_after_a_tenfold_burst),
	TEST_CASE(the_process_shrinks_again_after_a_tenfold_burst),
	TEST_CASE(a_lazy_tebibyte_costs_nothing_until_it_is_used),
	TEST_CASE(a_gibibyte_of_mebibyte_blocks_takes_few_files_and_no_pages),
	TEST_CASE(the_heap_is_placed_on_the_node_asked_for),
	TEST_CASE(running_out_of_descriptors_is_explained),
};

TEST_MAIN(cases)
