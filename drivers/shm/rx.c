/* SPDX-License-Identifier: BSD-3-Clause */
/* The target's half of a WRITE: check the key, then copy. */
#include "copy.h"
#include "shm/path.h"

/* A private copy of a struct ul_shm_write. */
struct part {
	uint64_t addr, rest;
	uint32_t rkey, length;
	const uint8_t *data;
	uint32_t size; /* in the ring */
};

/*
 * A hazard pointer: announce the use of a key or file before looking it up. A revoking thread
 * clears the entry and then reads the announcement, so one of the two threads sees the other.
 */
static inline void
announce(_Atomic uint32_t *busy, uint32_t value)
{
	if (atomic_load_explicit(busy, memory_order_relaxed) != value)
		atomic_store(busy, value);
}

static const uint8_t *
find_mapped(struct ul_shm_qp *qp, struct ul_shm_write *record, uint32_t length)
{
	uint32_t file = atomic_load_explicit(&record->file, memory_order_relaxed);
	uint64_t offset = atomic_load_explicit(&record->offset, memory_order_relaxed);
	const struct ul_shm_import *import;
	const uint8_t *base;

	if (file >= UL_SHM_FILES || length > UL_SHM_SLICE)
		return NULL;
	announce(&qp->busy_import, file + 1);
	import = &qp->bulk->imports[file];
	base = atomic_load(&import->base);
	if (base == NULL || offset > import->size || length > import->size - offset)
		return NULL;
	return base + offset;
}

static bool
read_part(struct ul_shm_qp *qp, uint64_t header, struct part *part)
{
	struct ul_shm_write *record = (struct ul_shm_write *)(void *)qp->rx.at;
	uint32_t fits = (uint32_t)(qp->rx.end - qp->rx.at) + UL_SHM_SPILL - UL_SHM_LINE;
	uint8_t kind = (uint8_t)(header >> 8);

	part->rkey = (uint32_t)(header >> 32);
	part->addr = atomic_load_explicit(&record->addr, memory_order_relaxed);
	part->rest = atomic_load_explicit(&record->rest, memory_order_relaxed);
	part->length = atomic_load_explicit(&record->length, memory_order_relaxed);
	part->size = UL_SHM_LINE;
	part->data = NULL;
	if (kind == UL_SHM_WRITE_MAPPED) {
		part->data = find_mapped(qp, record, part->length);
	} else if (kind == UL_SHM_WRITE_INLINE && part->length <= UL_MIN(UL_SHM_CHUNK, fits)) {
		part->data = qp->rx.at + UL_SHM_LINE;
		part->size += ul_shm_lines(part->length);
	}
	return part->data != NULL && part->length <= part->rest;
}

/* The key through which this QP's peer may write all that is left of the WRITE, or NULL. */
static const struct ul_shm_key *
find_key(struct ul_shm_qp *qp, const struct part *part)
{
	const struct ul_shm_key *key = ul_shm_key_at(qp->keys, part->rkey);

	if (atomic_load_explicit(&key->owner, memory_order_acquire) == qp) {
		if (key->bound != part->rkey)
			return NULL;
	} else {
		announce(&qp->cq->busy_key, part->rkey);
		if (atomic_load(&key->live) != part->rkey ||
		    !(key->access & UL_ACCESS_REMOTE_WRITE))
			return NULL;
	}
	return ul_shm_key_covers(key, part->addr, part->rest) ? key : NULL;
}

/* Copy to @offset of the key's list, which covers the range. */
static void
scatter(const struct ul_shm_key *key, uint64_t offset, const uint8_t *data, uint64_t length)
{
	for (const struct ul_sge *piece = key->pieces; length != 0; piece++) {
		uint64_t some;

		if (offset >= piece->length) {
			offset -= piece->length;
			continue;
		}
		some = UL_MIN(length, piece->length - offset);
		ul_copy_in((uint8_t *)(uintptr_t)piece->addr + offset, data, some);
		data += some;
		length -= some;
		offset = 0;
	}
}

static UL_COLD void
on_peer_closed(struct ul_shm_qp *qp, uint64_t closed)
{
	int status = -ECONNRESET;

	if ((uint32_t)closed == UL_SHM_REFUSED)
		status = -EACCES;
	else if ((uint32_t)closed != UL_SHM_LEFT)
		status = -EPROTO;
	ul_shm_break(qp, status, UL_SHM_LEFT);
}

/* Whether the peer's mapped source is still valid. A peer closes before it reuses a source. */
static bool
source_is_valid(struct ul_shm_qp *qp)
{
	uint64_t closed;

	/* Finish the copy's loads before reading closed. Pairs with ul_shm_mark_closed(). */
	atomic_thread_fence(memory_order_acquire);
	closed = atomic_load_explicit(&qp->theirs->closed, memory_order_relaxed);
	if (UL_UNLIKELY(closed != 0))
		on_peer_closed(qp, closed);
	return closed == 0;
}

/* Execute the next record, which is not a valid SEND. Returns its length, or breaks the QP. */
static uint32_t
take_part(struct ul_shm_qp *qp, uint64_t header)
{
	bool mapped = (uint8_t)(header >> 8) == UL_SHM_WRITE_MAPPED;
	const struct ul_shm_key *key;
	struct part part;

	if (mapped && !source_is_valid(qp))
		return 0;
	if (UL_UNLIKELY(!read_part(qp, header, &part))) {
		ul_shm_break(qp, -EPROTO, UL_SHM_VIOLATION);
		return 0;
	}
	key = find_key(qp, &part);
	if (UL_UNLIKELY(key == NULL)) {
		ul_shm_break(qp, -EACCES, UL_SHM_REFUSED);
		return 0;
	}
	__builtin_prefetch(qp->rx.at + part.size);
	if (key->pieces != NULL)
		scatter(key, part.addr - key->start, part.data, part.length);
	else
		ul_copy_in(key->base + (part.addr - key->start), part.data, part.length);
	if (mapped && !source_is_valid(qp))
		return 0;
	ul_shm_advance(&qp->rx, part.size);
	return part.length;
}

struct ul_wc *
ul_shm_rx_poll(struct ul_shm_qp *qp, struct ul_wc *wc, const struct ul_wc *end, bool holding)
{
	struct ul_shm_cq *cq = qp->cq;

	qp->idle_polls = 0;
	while (wc != end && qp->error == 0) {
		uint64_t header = ul_shm_peek(&qp->rx);
		uint32_t length = ul_shm_send_length(header, qp->rx.stamp);

		if (length <= UL_SLOT_MAX) {
			ul_shm_deliver(qp, &qp->rx, header, length, wc++);
			holding = true;
			continue;
		}
		if ((uint8_t)header != qp->rx.stamp || cq->budget <= 0)
			break;
		length = take_part(qp, header);
		cq->budget -= (int32_t)length + UL_SHM_RECORD_COST;
		if (length >= UL_SHM_PROMPT_BYTES && !holding)
			ul_shm_publish_tail(qp);
	}
	/*
	 * Release order: a thread that waits for busy_key or busy_import to clear then frees the
	 * memory that was copied.
	 */
	atomic_store_explicit(&cq->busy_key, 0, memory_order_release);
	atomic_store_explicit(&qp->busy_import, 0, memory_order_release);
	if (!holding)
		ul_shm_publish_tail(qp);
	return wc;
}

UL_COLD void
ul_shm_rx_closed(struct ul_shm_qp *qp)
{
	/* Acquire order: every record written before the peer closed is then visible. */
	uint64_t closed = atomic_load_explicit(&qp->theirs->closed, memory_order_acquire);

	if (closed != 0 && (uint8_t)ul_shm_peek(&qp->rx) != qp->rx.stamp)
		on_peer_closed(qp, closed);
}
