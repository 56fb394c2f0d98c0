/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the shm data path share. Thread: the core, unless noted. */
#ifndef UL_DRIVERS_SHM_PATH_H
#define UL_DRIVERS_SHM_PATH_H

#include "shm/shm.h"

/* These fences order accesses against another mapping, which TSan cannot follow anyway. */
#if defined(__SANITIZE_THREAD__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif

/*
 * Empty polls after which a QP asks the peer to ring the CQ doorbell, and after which the QP is no
 * longer polled.
 */
#define UL_SHM_ARM_POLLS 1024U
#define UL_SHM_IDLE_POLLS (UL_SHM_ARM_POLLS + 64)

/*
 * After a WRITE record of at least this size, the writer publishes any withheld header and the
 * reader its tail, without waiting for the end of the batch.
 */
#define UL_SHM_PROMPT_BYTES (16U * 1024)

/* Of a longer batch the reader prefetches only the headers, expecting SENDs of one size. */
#define UL_SHM_PREFETCH_ALL (64 * UL_SHM_LINE)

/* A shorter message that travels alone arrives sooner through the caches, even from afar. */
#define UL_SHM_LONE_STREAM_MIN 2048U

/* Prefetch for writing. */
static inline void
ul_shm_prefetchw(const uint8_t *line)
{
#ifdef __x86_64__
	/* The builtin prefetches for reading unless the whole build targets a newer CPU. */
	__asm__("prefetchw (%0)" : : "r"(line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* Prefetch for writing the cache lines of the send ring from @from to @to bytes past the cursor. */
static inline void
ul_shm_claim(const struct ul_shm_qp *qp, uint32_t from, uint32_t to)
{
	const uint8_t *end = qp->tx.at + to;

	for (const uint8_t *line = qp->tx.at + from; line < end; line += UL_SHM_LINE)
		ul_shm_prefetchw(line);
}

static inline _Atomic uint64_t *
ul_shm_header_at(uint8_t *at)
{
	return (_Atomic uint64_t *)(void *)at;
}

/* Acquire: pairs with the release that publishes a record. */
static inline uint64_t
ul_shm_peek(const struct ul_shm_cursor *rx)
{
	return atomic_load_explicit(ul_shm_header_at(rx->at), memory_order_acquire);
}

static inline uint32_t
ul_shm_position(const struct ul_shm_cursor *cursor)
{
	return cursor->lap - (uint32_t)(cursor->end - cursor->at);
}

/* Step over a record of @size bytes, a multiple of UL_SHM_LINE. */
static inline void
ul_shm_advance(struct ul_shm_cursor *cursor, uint32_t size)
{
	cursor->at += size;
	if (UL_UNLIKELY(cursor->at >= cursor->end)) {
		cursor->at = cursor->end - UL_SHM_RING;
		cursor->stamp = ul_shm_stamp(cursor->lap);
		cursor->lap += UL_SHM_RING;
	}
}

/* The length of a ready SEND. Any other stamp or kind gives far more than UL_SLOT_MAX. */
static inline uint32_t
ul_shm_send_length(uint64_t header, uint32_t stamp)
{
	uint32_t word = ((uint32_t)header ^ stamp) & ~(UL_SHM_HINT_MAX << UL_SHM_HINT_SHIFT);

	return word >> 16 | word << 16;
}

/* Report the SEND at @rx, and step over it. */
static UL_INLINE void
ul_shm_deliver(struct ul_shm_qp *qp, struct ul_shm_cursor *rx, uint64_t header, uint32_t length,
	       struct ul_wc *wc)
{
	uint32_t hint = (uint32_t)header >> UL_SHM_HINT_SHIFT & UL_SHM_HINT_MAX;

	/* Each header locates the next, so without prefetching the cache misses would be serial. */
	if (UL_UNLIKELY(hint != 0)) {
		uint32_t ready = ul_shm_hint_lines(hint) * UL_SHM_LINE;
		uint32_t step = ready <= UL_SHM_PREFETCH_ALL ? UL_SHM_LINE
							     : ul_shm_lines(UL_SHM_HEADER + length);

		for (uint32_t at = step; at <= ready; at += step)
			__builtin_prefetch(rx->at + at);
	}
	*wc = (struct ul_wc){
		.qp = &qp->base,
		.data = rx->at + UL_SHM_HEADER,
		.length = length,
		.imm = (uint32_t)(header >> 32),
		.type = UL_WC_RECV,
	};
	ul_shm_advance(rx, ul_shm_lines(UL_SHM_HEADER + length));
}

/* wake.c */
/* Thread: any. */
void ul_shm_ring_cq(struct ul_shm_cq_doorbell *doorbell, uint32_t index);
void ul_shm_notify_peer_slow(struct ul_shm_qp *qp, uint32_t cause);
/* Put @qp on its CQ's list of polled QPs, if it is attached. */
void ul_shm_mark_active(struct ul_shm_qp *qp);
/* Called for each empty poll of @qp from UL_SHM_ARM_POLLS on. */
void ul_shm_go_idle(struct ul_shm_qp *qp);
void ul_shm_read_doorbell(struct ul_shm_cq *cq);
void ul_shm_sweep(struct ul_shm_cq *cq);
bool ul_shm_cq_arm(struct ul_cq *base);
void ul_shm_cq_disarm(struct ul_cq *base);

/*
 * After storing a record or the tail, ring the peer's CQ doorbell if the peer asked for that on
 * @cause.
 */
static inline void
ul_shm_notify_peer(struct ul_shm_qp *qp, uint32_t cause)
{
	/* Only a compiler barrier. wake.c explains why no fence is needed. */
	atomic_signal_fence(memory_order_seq_cst);
	if (UL_UNLIKELY(atomic_load_explicit(&qp->theirs->requests, memory_order_relaxed) &
			(cause | UL_SHM_FENCE)))
		ul_shm_notify_peer_slow(qp, cause);
}

/*
 * Publish our read position. The peer may then reuse the consumed ring space, and the sources of
 * the consumed WRITEs.
 */
static inline void
ul_shm_publish_tail(struct ul_shm_qp *qp)
{
	atomic_store_explicit(&qp->mine->tail, ul_shm_position(&qp->rx), memory_order_release);
	ul_shm_notify_peer(qp, UL_SHM_ON_PROGRESS);
}

/* tx.c */
void ul_shm_tx_open(struct ul_shm_qp *qp);
/* Let the peer see every record that has been posted. */
void ul_shm_publish_withheld(struct ul_shm_qp *qp);
/* The request about to be posted is invalid: fail the QP once earlier requests have finished. */
void ul_shm_tx_refuse(struct ul_shm_qp *qp, int status);
/* Advance the send queue, and report its progress or error in @wc. Returns the next free @wc. */
struct ul_wc *ul_shm_tx_poll(struct ul_shm_qp *qp, struct ul_wc *wc);
void ul_shm_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags);
void ul_shm_fill_slot(struct ul_qp *base, void *to, const void *from, uint32_t length);
void ul_shm_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
		  uint32_t rkey, unsigned flags);
void ul_shm_doorbell(struct ul_qp *base);

/* Take the core's next step in trimming the send ring, if there is one. */
void ul_shm_tx_trim(struct ul_shm_qp *qp);

/* rx.c */
/* Consume records until @wc reaches @end. @holding: the caller still uses earlier messages. */
struct ul_wc *ul_shm_rx_poll(struct ul_shm_qp *qp, struct ul_wc *wc, const struct ul_wc *end,
			     bool holding);
/* The peer has closed the connection: break the QP once its receive ring is empty. */
void ul_shm_rx_closed(struct ul_shm_qp *qp);

/* cq.c */
/* Tell the peer that we have closed. Thread: the core, or control while @qp is not attached. */
void ul_shm_mark_closed(struct ul_shm_qp *qp, enum ul_shm_reason reason);
/* Put the QP into the error state. A later poll reports @status. */
void ul_shm_break(struct ul_shm_qp *qp, int status, enum ul_shm_reason reason);
int ul_shm_cq_create(struct ul_dev *dev_base, uint32_t entries, int numa_node,
		     struct ul_cq **handle);
void ul_shm_cq_destroy(struct ul_cq *base);
void ul_shm_qp_attach(struct ul_qp *base);
void ul_shm_qp_detach(struct ul_qp *base);
unsigned ul_shm_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max);
void ul_shm_cq_release(struct ul_cq *base);

#endif
