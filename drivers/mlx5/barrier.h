/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory barriers for DMA and doorbells. On arm64 C's atomics do not order accesses against a
 * device; on x86-64 only stores to the card's write-combining registers can be reordered.
 */
#ifndef UL_DRIVERS_MLX5_BARRIER_H
#define UL_DRIVERS_MLX5_BARRIER_H

#if defined(__x86_64__)
#define UL_BARRIER(x86, arm) __asm__ volatile(x86 ::: "memory")
#elif defined(__aarch64__)
#define UL_BARRIER(x86, arm) __asm__ volatile(arm ::: "memory")
#else
#error "the mlx5 driver has no barriers for this processor: build with -Dmlx5=disabled"
#endif

/* The card sees earlier stores to memory before later ones. */
#define UL_DMA_WRITE_BARRIER() UL_BARRIER("", "dmb oshst")
/* After reading a CQE's owner bit: later loads see all that the card wrote before that bit. */
#define UL_DMA_READ_BARRIER() UL_BARRIER("", "dmb oshld")
/* Earlier loads and stores are done before a store that hands their memory back to the card. */
#define UL_DMA_RETURN_BARRIER() UL_BARRIER("", "dmb osh")
/* Earlier stores, to memory or to a register, have left the processor before any later one. */
#define UL_MMIO_FENCE() UL_BARRIER("sfence", "dsb st")

#endif
