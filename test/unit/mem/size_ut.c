/* SPDX-License-Identifier: BSD-3-Clause */
/* What ulnet's memory costs the process, as the kernel counts it, and where it lies. */
#include <dirent.h>
#include <fcntl.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pair.h"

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
	TEST_CASE(a_lazy_tebibyte_costs_nothing_until_it_is_used),
	TEST_CASE(a_gibibyte_of_mebibyte_blocks_takes_few_files_and_no_pages),
	TEST_CASE(the_heap_is_placed_on_the_node_asked_for),
	TEST_CASE(running_out_of_descriptors_is_explained),
};

TEST_MAIN(cases)
