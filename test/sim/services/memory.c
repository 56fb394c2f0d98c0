/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Clients, services and volumes take their memory from malloc() and their names from getrandom().
 * The linker sends those calls here, so that a seed replays, a crash frees that memory, and a leak
 * or a use after free shows.
 */
#include "sim/services/memory.h"

#include <sys/types.h>
#include <ulnet/request.h>

#include "sim/heap.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *addr);
ssize_t __real_getrandom(void *buf, size_t size, unsigned flags);
int __real_ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *args,
			    ulnet_handle_t *handle);
__typeof__(__real_malloc) __wrap_malloc;
__typeof__(__real_calloc) __wrap_calloc;
__typeof__(__real_aligned_alloc) __wrap_aligned_alloc;
__typeof__(__real_free) __wrap_free;
__typeof__(__real_getrandom) __wrap_getrandom;
__typeof__(__real_ulnet_call_start) __wrap_ulnet_call_start;
/* NOLINTEND(bugprone-reserved-identifier) */

static struct memory_owner current;

struct memory_owner
memory_set_owner(struct memory_owner owner)
{
	struct memory_owner before = current;

	current = owner;
	return before;
}

static void *
allocate(size_t size)
{
	struct allocations *allocations = current.allocations;
	unsigned index = allocations->count++;

	SIM_REQUIRE(current.world, index < MAX_OWNED_BLOCKS, "too many blocks from malloc()");
	allocations->blocks[index].size = size;
	return allocations->blocks[index].addr = sim_heap_alloc(allocations, size);
}

static void
release(struct allocations *allocations, unsigned index)
{
	sim_heap_free(allocations, allocations->blocks[index].addr,
		      allocations->blocks[index].size);
	allocations->blocks[index] = allocations->blocks[--allocations->count];
}

void
memory_free_all(struct allocations *allocations)
{
	while (allocations->count != 0)
		release(allocations, 0);
}

void *
__wrap_malloc(size_t size)
{
	return current.allocates ? allocate(size) : __real_malloc(size);
}

void *
__wrap_calloc(size_t count, size_t size)
{
	return current.allocates ? allocate(count * size) : __real_calloc(count, size);
}

void *
__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return current.allocates ? allocate(size) : __real_aligned_alloc(alignment, size);
}

void
__wrap_free(void *addr)
{
	for (unsigned i = 0; current.allocations != NULL && i < current.allocations->count; i++) {
		if (current.allocations->blocks[i].addr == addr) {
			release(current.allocations, i);
			return;
		}
	}
	__real_free(addr);
}

ssize_t
__wrap_getrandom(void *buf, size_t size, unsigned flags)
{
	if (!current.allocates)
		return __real_getrandom(buf, size, flags);
	for (size_t i = 0; i < size; i++)
		((uint8_t *)buf)[i] = (uint8_t)sim_below(current.world, 256);
	return (ssize_t)size;
}

/* Opening a volume starts a call. Do not charge the simulated fabric's memory to the volume. */
int
__wrap_ulnet_call_start(struct ulnet_client *client, const struct ulnet_call *args,
			ulnet_handle_t *handle)
{
	struct memory_owner before = memory_set_owner((struct memory_owner){0});
	int rc = __real_ulnet_call_start(client, args, handle);

	memory_set_owner(before);
	return rc;
}
