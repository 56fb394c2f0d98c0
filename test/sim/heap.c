/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The simulator's allocator: arenas that only grow until the world ends. Large blocks are mostly
 * left untouched, and page faults would take a third of a seed's time. So the first blocks of each
 * size class have an arena of their own, where world after world touches the same pages.
 */
#include "sim/heap.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define PAGE 4096U
#define RED_ZONE 64U
#define DENSE_MAX (96U << 10)
#define POISON_MAX (256U << 10)
#define CLASS_BYTES ((size_t)2 << 20)
#define CLASSES 16
#define BLOCKS_PER_CLASS 128
#define WIPE_MAX 128 /* pages that are cheaper to wipe than to drop and fault in again */
#define FIRST_ADDRESS UINT64_C(0x200000000000)
#define ADDRESS_STEP (UINT64_C(1) << 40)

struct block {
	char *addr;
	size_t size;
	const void *owner; /* NULL once freed */
};

struct arena {
	size_t capacity;
	size_t reuse_above; /* from here on, freed blocks are used again */
	size_t align;       /* or 0 for a page or a cache line, by the block's size */
	char *base;
	size_t used;
	struct block *blocks; /* by address */
	size_t count, room, cursor;
};

enum {
	DENSE,
	SPARSE,
	FIRST_CLASS
};

static struct arena arenas[FIRST_CLASS + CLASSES] = {
	[DENSE] = {.capacity = (size_t)16 << 30, .reuse_above = 128 << 20},
	[SPARSE] = {.capacity = (size_t)256 << 30,
		    .reuse_above = (size_t)16 << 30,
		    .align = CLASS_BYTES},
};

#define FOR_EACH_ARENA(arena)                                                                      \
	for (struct arena *arena = arenas; arena < arenas + UL_COUNT(arenas); arena++)

static void
map_arena(struct arena *arena)
{
	size_t index = (size_t)(arena - arenas);

	if (index >= FIRST_CLASS) {
		arena->align = (index - FIRST_CLASS + 1) * CLASS_BYTES;
		arena->capacity = arena->reuse_above = BLOCKS_PER_CLASS * arena->align;
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	arena->base =
		mmap((void *)(FIRST_ADDRESS + index * ADDRESS_STEP), arena->capacity,
		     PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (arena->base == MAP_FAILED)
		abort();
	madvise(arena->base, arena->capacity, index == DENSE ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static struct arena *
arena_for(size_t size)
{
	size_t class = (size + RED_ZONE) / CLASS_BYTES;
	struct arena *arena = &arenas[SPARSE];

	if (size <= DENSE_MAX)
		arena = &arenas[DENSE];
	else if (class < CLASSES && arenas[FIRST_CLASS + class].count < BLOCKS_PER_CLASS)
		arena = &arenas[FIRST_CLASS + class];
	if (arena->base == NULL)
		map_arena(arena);
	return arena;
}

static struct block *
reuse(struct arena *arena, size_t size)
{
	for (size_t i = 0; arena->used > arena->reuse_above && i < arena->count; i++) {
		struct block *block = &arena->blocks[arena->cursor++ % arena->count];

		if (block->owner == NULL && block->size == size) {
			ASAN_UNPOISON_MEMORY_REGION(block->addr, UL_MIN(size, POISON_MAX));

			return block;
		}
	}
	return NULL;
}

static struct block *
extend(struct arena *arena, size_t size)
{
	size_t align = size % PAGE == 0 ? PAGE : UL_CACHE_LINE;
	size_t start = UL_ROUND_UP(arena->used, arena->align != 0 ? arena->align : align);
	struct block *block;

	if (arena->count == arena->room) {
		arena->room = arena->room * 2 + 256;
		arena->blocks = realloc(arena->blocks, arena->room * sizeof(*block));
	}
	if (arena->blocks == NULL || size + RED_ZONE > arena->capacity - start)
		abort();
	arena->used = start + size + RED_ZONE;
	block = &arena->blocks[arena->count++];
	*block = (struct block){.addr = arena->base + start, .size = size};
	ASAN_POISON_MEMORY_REGION(block->addr + size, RED_ZONE);
	return block;
}

static bool
may_swap(void)
{
	static struct sysinfo info;

	return (info.totalram == 0 && sysinfo(&info) != 0) || info.totalswap != 0;
}

/* Zero the pages that exist. mincore() would miss those that are swapped out. */
static void
wipe_sparse(char *addr, size_t size)
{
	unsigned char present[CLASSES * CLASS_BYTES / PAGE];
	size_t pages = UL_DIV_UP(size, PAGE), wiped = 0;

	if (pages > sizeof(present) || may_swap() || mincore(addr, size, present) != 0) {
		madvise(addr, size, MADV_DONTNEED);
		return;
	}
	for (const unsigned char *at = present;
	     (at = memchr(at, 1, pages - (size_t)(at - present))) != NULL; at++) {
		size_t offset = (size_t)(at - present) * PAGE;

		if (wiped++ == WIPE_MAX) {
			madvise(addr + offset, size - offset, MADV_DONTNEED);
			return;
		}
		memset(addr + offset, 0, UL_MIN(PAGE, size - offset));
	}
}

void *
sim_heap_alloc(const void *owner, size_t size)
{
	struct arena *arena = arena_for(size);
	struct block *block = reuse(arena, size);

	if (block == NULL)
		block = extend(arena, size);
	block->owner = owner;
	if (arena == &arenas[DENSE])
		memset(block->addr, 0, size);
	else
		wipe_sparse(block->addr, size);
	return block->addr;
}

/* Poison the block. Without ASan, overwrite its start so that a use after free shows. */
static void
release(struct block *block)
{
	size_t spoiled = UL_MIN(block->size, 1024U);

	block->owner = NULL;
	ASAN_UNPOISON_MEMORY_REGION(block->addr, spoiled);
	memset(block->addr, 0xdd, spoiled);
	ASAN_POISON_MEMORY_REGION(block->addr, UL_MIN(block->size, POISON_MAX));
}

static int
compare(const void *addr, const void *entry)
{
	const struct block *block = entry;

	return ((const char *)addr > block->addr) - ((const char *)addr < block->addr);
}

bool
sim_heap_free(const void *owner, void *addr, size_t size)
{
	struct block *block = NULL;

	FOR_EACH_ARENA(arena)
		if (block == NULL && (uintptr_t)addr - (uintptr_t)arena->base < arena->used)
			block = bsearch(addr, arena->blocks, arena->count, sizeof(*block), compare);
	if (block == NULL || block->owner != owner || block->size != size)
		return false;
	release(block);
	return true;
}

size_t
sim_heap_any(const void *owner)
{
	FOR_EACH_ARENA(arena)
		for (size_t i = 0; i < arena->count; i++)
			if (arena->blocks[i].owner == owner)
				return arena->blocks[i].size;
	return 0;
}

void
sim_heap_free_all(const void *owner)
{
	FOR_EACH_ARENA(arena)
		for (size_t i = 0; i < arena->count; i++)
			if (arena->blocks[i].owner == owner)
				release(&arena->blocks[i]);
}

void
sim_heap_reset(void)
{
	ASAN_UNPOISON_MEMORY_REGION(arenas[DENSE].base, UL_ROUND_UP(arenas[DENSE].used, 8));
	FOR_EACH_ARENA(arena) {
		for (size_t i = 0; arena != &arenas[DENSE] && i < arena->count; i++) {
			const struct block *block = &arena->blocks[i];

			ASAN_UNPOISON_MEMORY_REGION(block->addr, POISON_MAX);
			ASAN_UNPOISON_MEMORY_REGION(block->addr + block->size, RED_ZONE);
			(void)block;
		}
		arena->used = arena->count = arena->cursor = 0;
	}
}
