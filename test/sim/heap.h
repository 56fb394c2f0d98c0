/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The simulator's allocator. Every world gets the same addresses for the same requests, so a seed
 * replays even where the engine sorts or hashes by address. Freed blocks are poisoned and are not
 * soon reused.
 */
#ifndef UL_TEST_SIM_HEAP_H
#define UL_TEST_SIM_HEAP_H

#include "util/base.h"

/* Zeroed and aligned to a cache line, or to a page if @size is a multiple of one. Never NULL. */
void *sim_heap_alloc(const void *owner, size_t size);

/* False, with nothing done, unless @owner holds exactly that block. */
bool sim_heap_free(const void *owner, void *addr, size_t size);

/* The size of a block that @owner holds, or 0. */
size_t sim_heap_any(const void *owner);

void sim_heap_free_all(const void *owner);

/* Forget every block. */
void sim_heap_reset(void);

#endif
