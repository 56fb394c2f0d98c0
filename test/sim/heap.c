/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator's allocator: two arenas that only grow until the world ends. */
#include "sim/heap.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define PAGE 4096U
#define RED_ZONE 64U
#define DENSE_MAX (96U << 10) /* larger blocks are mostly left untouched by their owners */
#define POISON_MAX (256U << 10)
/* Large blocks start at multiples of this, so that world after world touches the same pages. */
#define SPARSE_ALIGN (4U << 20)
#define WIPE_MAX 48 /* pages that are cheaper to wipe than to drop and fault in again */

struct block {
	char *addr;
	size_t size;
	const void *owner; /* NULL once freed */
};

struct arena {
	uintptr_t wanted_at;
	size_t capacity;
	size_t reuse_above; /* from here on, freed blocks are used again */
	char *base;
	size_t used;
	struct block *blocks; /* by address */
	size_t count, room, cursor;
};

static struct arena dense = {
	.wanted_at = 0x200000000000, .capacity = (size_t)16 << 30, .reuse_above = 128 << 20};
static struct arena sparse = {.wanted_at = 0x210000000000,
			      .capacity = (size_t)256 << 30,
			      .reuse_above = (size_t)16 << 30};

static struct arena *
arena_for(size_t size)
{
	struct arena *arena = size <= DENSE_MAX ? &dense : &sparse;

	if (arena->base == NULL) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		arena->base =
			mmap((void *)arena->wanted_at, arena->capacity, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (arena->base == MAP_FAILED)
			abort();
		if (arena == &sparse)
			madvise(arena->base, arena->capacity, MADV_NOHUGEPAGE);
	}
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
	size_t start = UL_ROUND_UP(arena->used, arena == &sparse ? SPARSE_ALIGN : align);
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
	unsigned char present[SPARSE_ALIGN / PAGE];
	size_t pages = UL_DIV_UP(size, PAGE), wiped = 0;

	if (pages > sizeof(present) || may_swap() || mincore(addr, size, present) != 0) {
		madvise(addr, size, MADV_DONTNEED);
		return;
	}
	for (size_t i = 0; i < pages; i++) {
		if (!(present[i] & 1))
			continue;
		if (wiped++ == WIPE_MAX) {
			madvise(addr + i * PAGE, size - i * PAGE, MADV_DONTNEED);
			return;
		}
		memset(addr + i * PAGE, 0, UL_MIN(PAGE, size - i * PAGE));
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
	if (arena == &dense)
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
	struct arena *arena = arena_for(size);
	struct block *block = NULL;

	if (arena->count != 0)
		block = bsearch(addr, arena->blocks, arena->count, sizeof(*block), compare);
	if (block == NULL || block->owner != owner || block->size != size)
		return false;
	release(block);
	return true;
}

static struct block *
next_of(struct arena *arena, const void *owner, size_t *index)
{
	for (; *index < arena->count; ++*index)
		if (arena->blocks[*index].owner == owner)
			return &arena->blocks[*index];
	return NULL;
}

size_t
sim_heap_any(const void *owner)
{
	size_t i = 0, j = 0;
	const struct block *block = next_of(&dense, owner, &i);

	if (block == NULL)
		block = next_of(&sparse, owner, &j);
	return block != NULL ? block->size : 0;
}

void
sim_heap_free_all(const void *owner)
{
	struct block *block;

	for (size_t i = 0; (block = next_of(&dense, owner, &i)) != NULL;)
		release(block);
	for (size_t i = 0; (block = next_of(&sparse, owner, &i)) != NULL;)
		release(block);
}

void
sim_heap_reset(void)
{
	ASAN_UNPOISON_MEMORY_REGION(dense.base, UL_ROUND_UP(dense.used, 8));
	for (size_t i = 0; i < sparse.count; i++) {
		const struct block *block = &sparse.blocks[i];

		ASAN_UNPOISON_MEMORY_REGION(block->addr, POISON_MAX);
		ASAN_UNPOISON_MEMORY_REGION(block->addr + block->size, RED_ZONE);
		(void)block;
	}
	dense.used = dense.count = dense.cursor = 0;
	sparse.used = sparse.count = sparse.cursor = 0;
}
