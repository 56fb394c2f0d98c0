/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host's rte_malloc() buffers. DPDK reports freed pages only with hugepages: without them the
 * test takes ulnet's callback, and makes the report itself.
 */
#include <linux/magic.h>
#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_memory.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "engine/engine.h"
#include "mem/heap.h"
#include "transfer.h"

#define SIZE (64 * KIB)

static rte_mem_event_callback_t callback;

int __real_rte_mem_event_callback_register(const char *name, rte_mem_event_callback_t fn,
					   void *arg);
int __wrap_rte_mem_event_callback_register(const char *name, rte_mem_event_callback_t fn,
					   void *arg);

int
__wrap_rte_mem_event_callback_register(const char *name, rte_mem_event_callback_t fn, void *arg)
{
	callback = fn;
	return rte_eal_has_hugepages() != 0 ? __real_rte_mem_event_callback_register(name, fn, arg)
					    : 0;
}

static char *
allocate(size_t size)
{
	char *addr = rte_malloc(NULL, size, 4096);

	CHECK(addr != NULL);
	return addr;
}

static void
check_no_transfer_registered_anything(void)
{
	CHECK_EQ(counter(sender, "temp_regs"), 0);
	CHECK_EQ(counter(receiver, "temp_regs") + counter(receiver, "once_regs"), 0);
}

TEST(buffers_of_the_host_need_no_registration_of_their_own)
{
	for (unsigned list = 0; list < 2; list++) {
		struct iovec iov[4];
		uint64_t waits = 0;
		char *from, *to;

		pair_start(NULL, NULL);
		from = allocate(SIZE);
		to = allocate(2 * SIZE);
		for (unsigned i = 0; i < 5; i++) {
			pair_verify(list ? strided(iov, to, 4, SIZE / 4, SIZE / 2) : flat(to, SIZE),
				    flat(from, SIZE));
			if (i == 0)
				waits = counter(sender, "reg_waits");
		}
		CHECK_EQ(counter(sender, "reg_waits"), waits);
		check_no_transfer_registered_anything();
		rig_end();
		rte_free(from);
		rte_free(to);
	}
}

/* A peer maps the file that DPDK's memory lies in, read-only, and copies straight from it. */
TEST(buffers_of_the_host_are_exported_on_shm)
{
	const char *file = rte_eal_has_hugepages() != 0 ? "seg_" : "memfd:nohuge";
	char *from, *to;
	unsigned before;

	pair_start(NULL, NULL);
	from = allocate(SIZE);
	to = engine_alloc(receiver->engine, SIZE);
	before = count_mappings(file);
	for (unsigned i = 0; count_mappings(file) == before; i++) {
		CHECK(i < 1000);
		pair_verify(flat(to, SIZE), flat(from, SIZE));
		usleep(1000);
	}
	pair_verify(flat(to + 1, SIZE - 9), flat(from + 9, SIZE - 9));
	rig_end();
	rte_free(from);
}

TEST(the_host_may_still_register_them)
{
	struct ulnet_region *region;
	char *from, *to;

	pair_start(NULL, NULL);
	from = allocate(SIZE);
	to = allocate(3 * SIZE);
	pair_verify(flat(to, SIZE), flat(from, SIZE));
	region = engine_register(receiver->engine, to + SIZE, SIZE, 0);
	for (unsigned i = 0; i < 3; i++)
		pair_verify(flat(to + i * SIZE, SIZE), flat(from, SIZE));
	CHECK_EQ(ulnet_region_unregister(receiver->engine, region), 0);
	pair_verify(flat(to + SIZE, SIZE), flat(from, SIZE));
	check_no_transfer_registered_anything();
	rig_end();
	rte_free(from);
	rte_free(to);
}

/*
 * Free @block and allocate another, large enough that DPDK releases its hugepages when it is freed.
 */
static char *
replace(char *block, size_t size)
{
	if (block != NULL && rte_eal_has_hugepages() == 0)
		callback(RTE_MEM_EVENT_FREE, block, size, &receiver->engine->mem);
	rte_free(block);
	return allocate(size);
}

TEST(freed_pages_lose_their_mrs_and_keys)
{
	char *from, *block = NULL;
	uint64_t regions;

	pair_start("registration=cached", NULL);
	from = engine_alloc(sender->engine, SIZE);
	regions = counter(receiver, "regions");
	for (unsigned round = 1; round <= 3; round++) {
		block = replace(block, 8 * MIB);
		pair_verify(flat(block + 4 * MIB, SIZE), flat(from, SIZE));
		CHECK_EQ(counter(receiver, "cache_misses"), round);
		CHECK_EQ(counter(receiver, "cache_hits"), round);
	}
	/* The MRs of freed pages go even if no further transfer comes. */
	rte_free(replace(block, 8 * MIB));
	WAIT_FOR(counter(receiver, "regions") == regions);
	check_no_transfer_registered_anything();
	rig_end();
}

TEST(large_chunks_use_hugepages_if_eal_does)
{
	const struct ulnet_region *region;
	struct statfs system;
	char *from, *to;

	pair_start(NULL, NULL);
	from = engine_alloc(sender->engine, 3 * MIB);
	to = engine_alloc(receiver->engine, 3 * MIB);
	region = ul_table_find(&sender->engine->mem.table, (uintptr_t)from);
	printf("# EAL runs %s hugepages\n", rte_eal_has_hugepages() != 0 ? "with" : "without");
	CHECK_EQ(fstatfs(region->spec.fd, &system), 0);
	CHECK_EQ(system.f_type, rte_eal_has_hugepages() != 0 ? HUGETLBFS_MAGIC : TMPFS_MAGIC);
	for (unsigned i = 0; i < 3; i++)
		pair_verify(flat(to + i * MIB, MIB), flat(from + i * MIB, MIB));
	rig_end();
}
