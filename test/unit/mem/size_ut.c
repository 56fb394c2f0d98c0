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

#include "engine/engine.h"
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

TEST(an_idle_heap_is_small_and_goes_with_its_engine)
{
	pair_start(NULL, NULL);
	CHECK(counter(sender, "heap_bytes") < 2 * MIB);
	CHECK(counter(sender, "region_mr_bytes") <= 272 * KIB);
	CHECK(heap_files().count != 0);
	CHECK_EQ(heap_files().resident, 0);
	rig_end();
	CHECK_EQ(heap_files().count, 0);
}

static uint64_t peak;

static void
use_buffers(size_t size, unsigned count, char *to)
{
	static void *bufs[320];

	for (unsigned i = 0; i < count; i++) {
		WAIT_FOR(ulnet_buf_get(sender->cores[0], size, &bufs[i]) != -EAGAIN);
		memset(bufs[i], 1, size);
		if (i % 4 == 0)
			CHECK_EQ(pair_move(flat(to, MIB), flat(bufs[i], (uint32_t)size), false), 0);
	}
	peak = UL_MAX(peak, resident_bytes());
	for (unsigned i = 0; i < count; i++)
		CHECK_EQ(ulnet_buf_put(sender->cores[0], bufs[i]), 0);
}

static void
use_pools(unsigned times, char *to)
{
	use_buffers(4 * KIB, 32 * times, to);
	use_buffers(64 * KIB, 4 * times, to);
	use_buffers(MIB, times, to);
}

TEST(memory_returns_after_a_tenfold_burst)
{
	uint64_t heap, resident, mrs;
	char *to;

	pair_start("pool_idle=0.05", NULL);
	to = engine_alloc(receiver->engine, MIB);
	heap = counter(sender, "heap_bytes");
	use_pools(1, to);
	WAIT_FOR(counter(sender, "buf_grows") >= 3 && counter(sender, "heap_bytes") == heap);
	resident = heap_files().resident;
	mrs = counter(sender, "region_mrs");

	use_pools(10, to);
	CHECK(counter(sender, "buf_grows") >= 3 + 3 * 4);
	WAIT_FOR(counter(sender, "heap_bytes") == heap &&
		 heap_files().resident <= resident + resident / 10);
	CHECK_EQ(counter(sender, "buf_shrinks"), counter(sender, "buf_grows"));
	CHECK_EQ(counter(sender, "region_mrs"), mrs);
	rig_end();
}

static unsigned pending;

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	pending -= event->type != ULNET_EVENT_PUT && event->status == 0;
}

/* Start @times as many PUTs as the first descriptor pool holds, each to a buffer of its own. */
static void
flood(unsigned times, const struct node *target, char *to, char *from)
{
	static const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	static struct iovec iov[2];
	static uint64_t first_bits;
	const struct ulnet_buf sinks[] = {
		flat(to, 64 * KIB),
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

		WAIT_FOR(ulnet_expose(target->cores[0], &exposure, NULL) != -EAGAIN);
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

		/* Step only the executor, so that the pools grow but no PUT is sent yet. */
		while (ulnet_put(sender->cores[0], &op, NULL) == -EAGAIN)
			if (ul_exec_step(&sender->cores[0]->exec) == 0)
				sched_yield();
	}
	first_bits += 512 * times;
	WAIT_FOR(pending == 0);
}

static uint64_t
pool_items(void)
{
	static const char *const names[] = {"desc_items", "buf_items", "bounce_items",
					    "list_items"};
	uint64_t sum = 0;

	for (unsigned i = 0; i < UL_COUNT(names); i++)
		sum += counter(sender, names[i]) + counter(receiver, names[i]);
	return sum;
}

static void
burst(unsigned times, char *to, char *from)
{
	use_pools(times, to);
	flood(times, receiver, to, from);
	flood(times, sender, from + MIB, from);
}

/* Run until no pool has been freed for 300 ms. */
static void
let_pools_idle(void)
{
	for (uint64_t before = 0; before != pool_items();) {
		before = pool_items();
		rig_run_for(300);
	}
}

/* Ten small bursts come first, to touch the match tables, which never shrink. */
TEST(the_process_shrinks_again_after_a_tenfold_burst)
{
	uint64_t items, resident, grows;
	char *to, *from;

	pair_start("pool_idle=0.1", NULL);
	to = engine_alloc(receiver->engine, MIB);
	from = engine_alloc(sender->engine, 2 * MIB);
	for (unsigned i = 0; i < 10; i++)
		burst(1, to, from);
	let_pools_idle();
	items = pool_items();
	resident = resident_bytes();
	grows = counter(sender, "desc_grows");
	peak = 0;
	burst(10, to, from);
	CHECK(counter(sender, "desc_grows") >= grows + 2 * 9);
	CHECK(peak > resident + resident / 5);
	WAIT_FOR(pool_items() <= items);
	let_pools_idle();
	printf("# %" PRIu64 " KiB resident before and %" PRIu64 " KiB after\n", resident / KIB,
	       resident_bytes() / KIB);
	CHECK(resident_bytes() <= resident + resident / 10);
	rig_end();
}

TEST(a_lazy_tebibyte_costs_nothing_until_it_is_used)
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
	from = engine_alloc(sender->engine, 64 * KIB);
	resident = resident_bytes();
	mrs = counter(receiver, "region_mrs");
	region = engine_register(receiver->engine, huge, TIB, ULNET_REGION_LAZY);
	CHECK(resident_bytes() < resident + MIB);
	CHECK_EQ(counter(receiver, "region_mrs"), mrs);
	for (uint64_t at = 0; at < TIB; at += (TIB - 2 * MIB) / 3 / (2 * MIB) * (2 * MIB)) {
		map_pages(huge + at, 2 * MIB);
		pair_verify(flat(huge + at + MIB, 64 * KIB), flat(from, 64 * KIB));
	}
	CHECK_EQ(counter(receiver, "lazy_regs"), 4);
	CHECK_EQ(counter(receiver, "once_regs"), 0);
	CHECK_EQ(ulnet_region_unregister(receiver->engine, region), 0);
	rig_end();
	CHECK_EQ(munmap(huge, TIB), 0);
}

TEST(a_gibibyte_of_mebibyte_blocks_takes_few_files_and_no_pages)
{
	static char *blocks[1024];
	uint64_t regions;
	char *to;

	pair_start(NULL, NULL);
	to = engine_alloc(receiver->engine, MIB);
	regions = counter(sender, "regions");
	for (unsigned i = 0; i < UL_COUNT(blocks); i++)
		blocks[i] = engine_alloc(sender->engine, MIB);
	CHECK(counter(sender, "regions") < regions + 40);
	CHECK_EQ(heap_files().resident, 0);
	for (unsigned i = 0; i < UL_COUNT(blocks); i += 31)
		pair_verify(flat(to, 8192), flat(blocks[i] + MIB - 8192, 8192));
	for (unsigned i = 0; i < UL_COUNT(blocks); i++)
		CHECK_EQ(ulnet_mem_free(sender->engine, blocks[i]), 0);
	CHECK_EQ(counter(sender, "regions"), regions);
	rig_end();
}

TEST(the_heap_is_placed_on_the_node_asked_for)
{
	unsigned long nodes[16] = {0};
	void *addr;
	int policy;

	pair_start(NULL, NULL);
	CHECK_EQ(ulnet_mem_alloc(sender->engine, 1, 5000, &addr), -EINVAL);
	CHECK_EQ(ulnet_mem_alloc(sender->engine, TIB * 4, 0, &addr), -ENOMEM);
	CHECK_EQ(ulnet_mem_alloc(sender->engine, 1, 0, &addr), 0);
	if (get_mempolicy(&policy, nodes, 8 * sizeof(nodes), addr, MPOL_F_ADDR) != 0)
		test_skip("memory policies are not available here");
	else
		CHECK(policy == MPOL_PREFERRED && nodes[0] == 1);
	rig_end();
}

TEST(running_out_of_descriptors_is_explained)
{
	struct rlimit old, none;
	void *addr;
	int rc;

	pair_start(NULL, NULL);
	CHECK_EQ(getrlimit(RLIMIT_NOFILE, &old), 0);
	none = (struct rlimit){.rlim_cur = 3, .rlim_max = old.rlim_max};
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
	rc = ulnet_mem_alloc(sender->engine, 1, ULNET_NODE_ANY, &addr);
	CHECK_EQ(setrlimit(RLIMIT_NOFILE, &old), 0);
	CHECK(rc == -EMFILE && strstr(ulnet_last_error(), "ulimit -n") != NULL);
	rig_end();
}
