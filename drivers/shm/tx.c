/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The send queue. A SEND is complete once it is in the ring and the WRITEs before it are complete;
 * a WRITE is complete once the peer's tail has passed its last record.
 *
 * A peer that reads right behind the writer steals each cache line before it is full. So only the
 * first SEND after a doorbell is published at once. The second SEND's header is withheld, which
 * hides all later records too, until the doorbell or BURST more SENDs.
 *
 * A peer that shares no cache with us (distance.h) reads memory about twice as fast as our cache.
 * For such a peer payloads go to the ring with non-temporal stores, even those of exported memory.
 */
#include "copy.h"
#include "shm/path.h"

/* Free bytes needed for a send slot: the largest SEND, and the next header's cache line. */
#define SLOT_ROOM (UL_SLOT_MAX + 2 * UL_SHM_LINE)
/*
 * Up to this size, copying through the ring costs less than the peer's cache misses on the source.
 */
#define INLINE_MAX 256U
#define PREFETCH_AHEAD (8 * UL_SHM_LINE)
#define FIRST_WITHHELD 2
#define BURST 32U
#define CLAIM_MAX (64 * UL_SHM_LINE)
/* How much of a batch's next record is claimed while the application prepares its payload. */
#define CLAIM_NEXT (16 * UL_SHM_LINE)

static bool
is_pushing(const struct ul_shm_qp *qp)
{
	return qp->push.next != qp->push.count;
}

static uint32_t
pending_writes(const struct ul_shm_qp *qp)
{
	return qp->last_write - qp->first_write;
}

static uint32_t
room(const struct ul_shm_qp *qp)
{
	return qp->peer_tail + UL_SHM_RING - ul_shm_position(&qp->tx);
}

/* Take the peer's new @tail; false if it moved backwards or past what we have written. */
static bool
accept_tail(struct ul_shm_qp *qp, uint32_t tail)
{
	if (tail - qp->peer_tail > ul_shm_position(&qp->tx) - qp->peer_tail)
		return false;
	qp->peer_tail = tail;
	return true;
}

/* Call whenever the tail has been read, so that the probed record has yet to be overwritten. */
static UL_NOINLINE void
measure_distance(struct ul_shm_qp *qp)
{
	struct ul_shm_distance *distance = &qp->distance;
	uint64_t now = ul_shm_ticks(), away = now - distance->looked_at;

	distance->looked_at = now;
	if (ul_reached(qp->peer_tail, distance->probe_position + UL_SHM_LINE))
		ul_shm_distance_vote(distance, away < qp->dev->stale_ticks &&
						       ul_shm_time_claim(distance->probe) >=
							       qp->dev->far_ticks);
}

static void
read_tail(struct ul_shm_qp *qp)
{
	if (!accept_tail(qp, atomic_load_explicit(&qp->theirs->tail, memory_order_acquire)))
		ul_shm_break(qp, -EPROTO, UL_SHM_VIOLATION);
	else if (UL_UNLIKELY(qp->distance.until_due < 0))
		measure_distance(qp);
}

/* Read the peer's tail, a cache miss, only if the last value read leaves too little room. */
static bool
has_room(struct ul_shm_qp *qp, uint32_t bytes)
{
	if (room(qp) < bytes)
		read_tail(qp);
	return room(qp) >= bytes;
}

static void
set_due(struct ul_shm_qp *qp)
{
	qp->tx_state = UL_SHM_TX_DUE;
	ul_shm_mark_active(qp);
}

static bool
is_failing(const struct ul_shm_qp *qp)
{
	return (qp->error | qp->post_error) != 0;
}

static void
update_slot(struct ul_shm_qp *qp)
{
	if (is_pushing(qp) || pending_writes(qp) == UL_SHM_WRITES || !has_room(qp, SLOT_ROOM) ||
	    is_failing(qp) || qp->ring_lent) {
		qp->base.slot = NULL;
		return;
	}
	qp->base.slot = qp->tx.at + UL_SHM_HEADER;
	qp->tx_limit =
		qp->tx.at + UL_MIN(room(qp) - SLOT_ROOM + 1, (size_t)(qp->tx.end - qp->tx.at));
}

void
ul_shm_tx_open(struct ul_shm_qp *qp)
{
	qp->base.slot = qp->tx.at + UL_SHM_HEADER;
	qp->tx_limit = qp->tx.at; /* the first send takes the slow path, which sets this */
	qp->until_withhold = FIRST_WITHHELD;
}

void
ul_shm_tx_trim(struct ul_shm_qp *qp)
{
	enum ul_shm_trim step = atomic_load_explicit(&qp->trim, memory_order_acquire);

	if (UL_LIKELY(step != UL_SHM_TRIM_ASKED && step != UL_SHM_TRIM_DONE))
		return;
	qp->ring_lent = step == UL_SHM_TRIM_ASKED && qp->tx_state == UL_SHM_TX_QUIET &&
			has_room(qp, UL_SHM_RING) && !is_failing(qp);
	atomic_store(&qp->trim, qp->ring_lent ? UL_SHM_TRIM_LENT : UL_SHM_TRIM_NONE);
	if (!qp->ring_lent) {
		set_due(qp);
		return;
	}
	qp->base.slot = NULL;
	if (!atomic_exchange(&qp->dev->rings_lent, true))
		ul_shm_notify(qp->dev);
}

/* Whether stale payload at @at would look like a ready record of this lap. */
static inline bool
looks_ready(uint8_t *at, uint32_t stamp)
{
	return (uint8_t)atomic_load_explicit(ul_shm_header_at(at), memory_order_relaxed) ==
	       (uint8_t)stamp;
}

/* Advance past the record at the cursor and return it. Clear any false header after it. */
static inline uint8_t *
close_record(struct ul_shm_qp *qp, uint32_t size)
{
	uint8_t *record = qp->tx.at;

	ul_shm_advance(&qp->tx, size);
	if (looks_ready(qp->tx.at, qp->tx.stamp))
		atomic_store_explicit(ul_shm_header_at(qp->tx.at), 0, memory_order_relaxed);
	return record;
}

/* Call before the peer can reach a record that was filled with non-temporal stores. */
static inline void
fence_streamed(struct ul_shm_qp *qp)
{
	if (qp->streamed)
		ul_stream_fence();
	qp->streamed = false;
}

/* Count the payload of the record at the cursor. That record is timed if a measurement falls due.
 */
static void
count_bulk(struct ul_shm_qp *qp, uint32_t length)
{
	struct ul_shm_distance *distance = &qp->distance;

	if (distance->until_due < 0)
		return;
	distance->until_due -= (int32_t)length;
	distance->probe = ul_shm_header_at(qp->tx.at);
	distance->probe_position = ul_shm_position(&qp->tx);
	if (distance->until_due < 0)
		distance->looked_at = ul_shm_ticks();
}

static void
fill(struct ul_shm_qp *qp, void *to, const void *from, uint32_t length, bool stream)
{
	count_bulk(qp, length);
	qp->streamed |= stream;
	if (stream)
		ul_stream(to, from, length);
	else
		ul_copy_out(to, from, length);
}

void
ul_shm_fill_slot(struct ul_qp *base, void *to, const void *from, uint32_t length)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	bool in_batch = qp->base.posted != qp->rung;
	bool stream = qp->distance.far && (in_batch || length >= UL_SHM_LONE_STREAM_MIN);
	uint32_t size = ul_shm_lines((uint32_t)((uint8_t *)to + length - qp->tx.at));

	/* Headers take ordinary stores, each of which would wait for its cache line. */
	__builtin_prefetch(qp->tx.at + size);
	if (in_batch)
		ul_shm_prefetchw(qp->tx.at + 2 * (size_t)size);
	fill(qp, to, from, length, stream);
	if (stream)
		qp->tx_limit = qp->tx.at; /* the slow path fences */
	else if (in_batch || qp->last_batch > 1)
		ul_shm_claim(qp, size + UL_SHM_LINE, size + UL_MIN(size, CLAIM_NEXT));
}

static inline void
publish(uint8_t *record, uint64_t header)
{
	atomic_store_explicit(ul_shm_header_at(record), header, memory_order_release);
}

void
ul_shm_publish_withheld(struct ul_shm_qp *qp)
{
	uint64_t lines;

	if (qp->withheld == NULL)
		return;
	lines = (uint64_t)((qp->tx.at > qp->withheld ? qp->tx.at : qp->tx.end) - qp->withheld) /
		UL_SHM_LINE;
	fence_streamed(qp);
	publish(qp->withheld, qp->withheld_header | ul_shm_hint((uint32_t)lines - 1)
							    << UL_SHM_HINT_SHIFT);
	qp->withheld = NULL;
}

/*
 * Take the cache lines of a batch like the last one from the reader all at once. Prefetching a line
 * ahead of each SEND is slower, because the reader's own prefetcher takes that line back.
 */
static void
claim_lines(const struct ul_shm_qp *qp, uint32_t size)
{
	ul_shm_claim(qp, 0, UL_MIN(UL_MIN(qp->last_batch, BURST) * size, CLAIM_MAX));
}

static UL_NOINLINE void
send_slow(struct ul_shm_qp *qp, uint64_t header, unsigned flags)
{
	uint32_t lap = qp->tx.lap, tail = qp->peer_tail;
	uint32_t size = ul_shm_lines(UL_SHM_HEADER + ((uint32_t)header >> 16));

	if (is_failing(qp)) {
		qp->until_withhold = FIRST_WITHHELD;
	} else if (qp->until_withhold != 0) {
		if (qp->withheld == NULL)
			fence_streamed(qp);
		publish(close_record(qp, size), header);
	} else {
		ul_shm_publish_withheld(qp);
		qp->withheld = close_record(qp, size);
		qp->withheld_header = header;
		qp->until_withhold = BURST;
		if (!qp->streamed)
			claim_lines(qp, size);
	}
	update_slot(qp);
	/*
	 * Report UL_WC_SENT at least once per lap of the ring, so that completed never lags far
	 * behind posted. Report also if the tail moved, as that may have finished WRITEs.
	 */
	if ((flags & UL_POST_SIGNAL) || qp->base.slot == NULL || qp->tx.lap != lap ||
	    qp->peer_tail != tail)
		set_due(qp);
}

void
ul_shm_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);
	uint8_t *record = qp->tx.at;
	uint8_t *next = record + ul_shm_lines(UL_SHM_HEADER + length);
	uint32_t stamp = qp->tx.stamp;
	uint64_t header = ul_shm_header(stamp, UL_SHM_SEND, length, flags & UL_POST_IMM ? imm : 0);

	assert(base->slot != NULL && length <= UL_SLOT_MAX);
	base->posted++;
	if (UL_UNLIKELY(--qp->until_withhold == 0 || next >= qp->tx_limit ||
			(flags & UL_POST_SIGNAL) || looks_ready(next, stamp))) {
		send_slow(qp, header, flags);
		return;
	}
	publish(record, header);
	qp->tx.at = next;
	base->slot = next + UL_SHM_HEADER;
}

void
ul_shm_doorbell(struct ul_qp *base)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	ul_shm_publish_withheld(qp);
	qp->until_withhold = FIRST_WITHHELD;
	qp->last_batch = base->posted - qp->rung;
	qp->rung = base->posted;
	qp->last_bytes = ul_shm_position(&qp->tx) - qp->rung_position;
	qp->rung_position += qp->last_bytes;
	ul_shm_notify_peer(qp, UL_SHM_ON_RECORD);
}

/* Keep the send slot, which the caller may be about to use; what is posted there is discarded. */
UL_COLD void
ul_shm_tx_refuse(struct ul_shm_qp *qp, int status)
{
	if (!is_failing(qp)) {
		qp->post_error = status;
		qp->bad_request = qp->base.posted;
	}
	qp->tx_limit = qp->tx.at;
	set_due(qp);
}

static UL_COLD void
want_file(struct ul_shm_qp *qp, const struct ul_shm_backing *backing)
{
	atomic_store(&qp->bulk->wanted[backing->file], backing->serial);
	atomic_store(&qp->files_wanted, true);
	if (!atomic_exchange(&qp->dev->files_wanted, true))
		ul_shm_notify(qp->dev);
}

/* Whether the peer has mapped the file. If not, ask the control thread to export it. */
static bool
peer_has_file(struct ul_shm_qp *qp, const struct ul_shm_backing *backing)
{
	if (backing->serial == 0)
		return false;
	if (atomic_load_explicit(&qp->theirs->mapped[backing->file], memory_order_acquire) ==
	    backing->serial)
		return true;
	if (atomic_load_explicit(&qp->bulk->wanted[backing->file], memory_order_relaxed) !=
	    backing->serial)
		want_file(qp, backing);
	return false;
}

/* Fill qp->push from @sge, checking every entry before any is sent. False for a bad lkey. */
static bool
find_sources(struct ul_shm_qp *qp, const struct ul_sge *sge, unsigned count)
{
	qp->push.rest = 0;
	for (unsigned i = 0; i < count; i++) {
		const struct ul_shm_key *mr = ul_shm_local_mr(qp->keys, &sge[i]);
		struct ul_shm_source *source = &qp->bulk->sources[i];
		uint64_t offset;

		if (mr == NULL)
			return false;
		offset = sge[i].addr - mr->start;
		if (sge[i].length > INLINE_MAX && peer_has_file(qp, &mr->backing) &&
		    !qp->distance.far)
			source->data = NULL;
		else
			source->data = mr->base + offset;
		source->offset = mr->backing.offset + offset;
		source->file = mr->backing.file;
		source->length = sge[i].length;
		qp->push.rest += sge[i].length;
	}
	return true;
}

/* A short WRITE that travels alone goes in smaller chunks, so that the two ends copy at once. */
static uint32_t
chunk_size(const struct ul_shm_qp *qp)
{
	return pending_writes(qp) == 0 && qp->push.rest <= 2 * (uint64_t)UL_SHM_CHUNK
		       ? UL_SHM_CHUNK / 2
		       : UL_SHM_CHUNK;
}

/*
 * Put the next part of @source in the ring. Returns the cost in poll budget, or 0 if there is no
 * room.
 */
static uint32_t
push_record(struct ul_shm_qp *qp, struct ul_shm_source *source)
{
	struct ul_shm_write *record = (struct ul_shm_write *)(void *)qp->tx.at;
	uint32_t fits = (uint32_t)(qp->tx.end - qp->tx.at) + UL_SHM_SPILL - UL_SHM_LINE;
	bool mapped = source->data == NULL;
	uint32_t most = mapped ? UL_SHM_SLICE : UL_MIN(chunk_size(qp), fits);
	uint32_t length = UL_MIN(source->length, most);
	uint32_t size = UL_SHM_LINE + (mapped ? 0 : ul_shm_lines(length));
	enum ul_shm_kind kind = mapped ? UL_SHM_WRITE_MAPPED : UL_SHM_WRITE_INLINE;
	uint64_t header;

	if (!has_room(qp, size + UL_SHM_LINE))
		return 0;
	if (mapped) {
		count_bulk(qp, length);
	} else {
		fill(qp, record + 1, source->data, length,
		     qp->distance.far && length >= UL_FILL_MIN);
		fence_streamed(qp);
		source->data += length;
	}
	atomic_store_explicit(&record->addr, qp->push.addr, memory_order_relaxed);
	atomic_store_explicit(&record->rest, qp->push.rest, memory_order_relaxed);
	atomic_store_explicit(&record->length, length, memory_order_relaxed);
	atomic_store_explicit(&record->file, source->file, memory_order_relaxed);
	atomic_store_explicit(&record->offset, source->offset, memory_order_relaxed);
	header = ul_shm_header(qp->tx.stamp, kind, 0, qp->push.rkey);
	publish(close_record(qp, size), header);
	if (length >= UL_SHM_PROMPT_BYTES || !mapped)
		ul_shm_publish_withheld(qp);
	ul_shm_prefetchw(qp->tx.at + PREFETCH_AHEAD);
	source->offset += length;
	source->length -= length;
	qp->push.addr += length;
	qp->push.rest -= length;
	return size + UL_SHM_RECORD_COST;
}

/* Put more of the current WRITE into the ring while there is room. Returns the unused @budget. */
static int32_t
push(struct ul_shm_qp *qp, int32_t budget)
{
	do {
		struct ul_shm_source *source = &qp->bulk->sources[qp->push.next];
		uint32_t cost = push_record(qp, source);

		if (cost == 0)
			break;
		budget -= (int32_t)cost;
		if (source->length == 0 && ++qp->push.next == qp->push.count) {
			qp->bulk->writes[qp->last_write++ % UL_SHM_WRITES] =
				(struct ul_shm_pending_write){qp->push.request,
							      ul_shm_position(&qp->tx)};
			break;
		}
		/* The peer empties one chunk while the next is filled. */
		ul_shm_notify_peer(qp, UL_SHM_ON_RECORD);
	} while (budget > 0);
	return budget;
}

void
ul_shm_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
	     uint32_t rkey, unsigned flags)
{
	struct ul_shm_qp *qp = ul_shm_qp(base);

	(void)flags; /* every WRITE is reported */
	assert(base->slot != NULL);
	if (UL_UNLIKELY(count > UL_MAX_SGE))
		ul_shm_tx_refuse(qp, -EINVAL);
	else if (UL_UNLIKELY(!find_sources(qp, sge, count)))
		ul_shm_tx_refuse(qp, -EACCES);
	if (UL_LIKELY(count != 0 && !is_failing(qp))) {
		qp->push.next = 0;
		qp->push.count = count;
		qp->push.request = base->posted;
		qp->push.rkey = rkey;
		qp->push.addr = addr;
		push(qp, UL_SHM_BUDGET);
	}
	base->posted++;
	update_slot(qp);
	set_due(qp);
}

/* Drop finished WRITEs. Returns qp->completed as it would be just after the last WRITE dropped. */
static uint32_t
retire(struct ul_shm_qp *qp)
{
	uint32_t done = qp->base.completed;

	for (; pending_writes(qp) != 0; qp->first_write++) {
		const struct ul_shm_pending_write *pending =
			&qp->bulk->writes[qp->first_write % UL_SHM_WRITES];

		if (!ul_reached(qp->peer_tail, pending->end))
			break;
		done = pending->request + 1;
	}
	return done;
}

/*
 * The value that qp->completed may take: the number of requests before the first unfinished
 * request.
 */
static uint32_t
completable(const struct ul_shm_qp *qp)
{
	if (pending_writes(qp) != 0)
		return qp->bulk->writes[qp->first_write % UL_SHM_WRITES].request;
	if (is_pushing(qp))
		return qp->push.request;
	return qp->post_error != 0 ? qp->bad_request : qp->base.posted;
}

static struct ul_wc *
report_sent(struct ul_shm_qp *qp, uint32_t completed, struct ul_wc *wc)
{
	qp->base.completed = completed;
	*wc = (struct ul_wc){.qp = &qp->base, .type = UL_WC_SENT};
	return wc + 1;
}

/* On a broken QP: first complete what the peer has consumed, then next poll report the error. */
static UL_COLD struct ul_wc *
poll_broken(struct ul_shm_qp *qp, struct ul_wc *wc)
{
	uint64_t closed = atomic_load_explicit(&qp->theirs->closed, memory_order_acquire);
	uint32_t done;

	if (closed != 0)
		accept_tail(qp, (uint32_t)(closed >> 32));
	done = retire(qp);
	if ((uint32_t)closed == UL_SHM_REFUSED || room(qp) == UL_SHM_RING)
		done = completable(qp);
	if (done != qp->base.completed)
		return report_sent(qp, done, wc);
	ul_list_remove(&qp->poll_link);
	qp->poll_state = UL_SHM_UNPOLLED;
	*wc = (struct ul_wc){.qp = &qp->base, .status = qp->error, .type = UL_WC_ERROR};
	return wc + 1;
}

struct ul_wc *
ul_shm_tx_poll(struct ul_shm_qp *qp, struct ul_wc *wc)
{
	bool had_slot = qp->base.slot != NULL;
	uint32_t tail = qp->peer_tail;
	uint32_t done;

	ul_shm_publish_withheld(qp); /* publish SENDs before reporting them complete */
	if (UL_UNLIKELY(qp->error != 0))
		return poll_broken(qp, wc);
	/* The peer has closed. The error is reported once its last records have been read. */
	if (UL_UNLIKELY(atomic_load_explicit(&qp->theirs->closed, memory_order_relaxed) != 0))
		return wc;
	if (!had_slot || pending_writes(qp) != 0)
		read_tail(qp);
	if (qp->tx_state == UL_SHM_TX_WAITING && qp->peer_tail == tail)
		return wc;
	tail = qp->peer_tail;
	qp->idle_polls = 0;
	if (is_pushing(qp)) {
		qp->cq->budget = push(qp, qp->cq->budget);
		ul_shm_notify_peer(qp, UL_SHM_ON_RECORD);
	}
	retire(qp);
	if (!had_slot)
		update_slot(qp);
	done = completable(qp);

	if (UL_UNLIKELY(qp->post_error != 0) && pending_writes(qp) == 0)
		ul_shm_break(qp, qp->post_error, UL_SHM_LEFT);
	/*
	 * Poll again if push() ran out of budget, or if the tail moved since read_tail() in this
	 * function.
	 */
	if (qp->error != 0 || qp->peer_tail != tail || (is_pushing(qp) && qp->cq->budget <= 0))
		qp->tx_state = UL_SHM_TX_DUE;
	else if (qp->base.slot == NULL || pending_writes(qp) != 0)
		qp->tx_state = UL_SHM_TX_WAITING;
	else
		qp->tx_state = UL_SHM_TX_QUIET;
	if (done == qp->base.completed && (had_slot || qp->base.slot == NULL))
		return wc;
	return report_sent(qp, done, wc);
}
