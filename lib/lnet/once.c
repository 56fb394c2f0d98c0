/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A core keeps a record of the latest numbered request that it has matched from each descriptor of
 * each sender. A sender reuses a descriptor only when the operation has ended, so one record is
 * enough, and an older serial number marks a stale copy.
 *
 * A resend can arrive on any core, and the first attempt may still be on its way to a buffer. So a
 * resend first visits every core (defer.c). The core that has matched the request answers it. Each
 * other core notes the attempt's number, and from then on refuses earlier attempts.
 *
 * A request whose data may have been lost is held: it keeps its range of the buffer, and its event
 * waits. That is so for a transfer that failed with its connection, and for every GET until the
 * initiator's receipt has come. A resend then moves the data again, without a second match.
 */
#include "lnet/blame.h"
#include "lnet/match.h"

#define FIRST_RECORDS 256
#define RECORDS_PER_POOL 4096
#define RECORDS_PER_HOST (UL_POOL_MAX_ITEMS / 8)
#define BUCKET_BITS 16
#define HOST_BITS 12

enum record_state {
	RECORD_UNMATCHED, /* no attempt has matched on this core */
	RECORD_MOVING,    /* the link moves the data of rx */
	RECORD_HELD,      /* awaits a resend or a receipt */
	RECORD_DONE,      /* its event has run */
};

struct ul_record {
	struct ul_pool_item item;
	struct ul_record *next; /* in its bucket */
	struct ulnet_core *core;
	struct ul_timer timer; /* ends a hold, and otherwise frees the record */
	uint64_t sender;
	uint64_t handle;
	uint32_t attempt; /* the latest that has been seen */
	uint32_t pins;    /* see ul_once_pin() */
	uint16_t host_slot;
	enum record_state state;

	/* The outcome so far. */
	int status;
	uint32_t offset, length;
	bool answer_due;
	bool has_receipt, had_data;

	struct ul_rx *rx; /* while it is moving */

	/* While it is held: the rest of its event. */
	struct ul_entry *entry;
	struct ul_list entry_link;
	struct ul_hdr hdr;
	uint64_t sender_nid;
	uint32_t peer_core;
};

struct ul_once_tables {
	struct ul_record *buckets[1 << BUCKET_BITS];
	uint32_t counts[1 << HOST_BITS]; /* records by the hash of their first sender's host */
};

int
ul_once_init(struct ulnet_core *core)
{
	struct ul_once_core *once = &ul_lnet_core_of(core)->once;

	once->tables = ul_alloc(core->runtime, sizeof(*once->tables), core->node);
	if (once->tables == NULL)
		return -ENOMEM;
	return ul_pool_set_create(core,
				  &(struct ul_pool_config){
					  .name = "records of requests",
					  .item_size = sizeof(struct ul_record),
					  .first_pool = FIRST_RECORDS,
					  .per_pool = RECORDS_PER_POOL,
					  .max_items = UL_POOL_MAX_ITEMS,
					  .counters = &core->counters,
				  },
				  &once->pool);
}

void
ul_once_fini(struct ulnet_core *core)
{
	struct ul_once_core *once = &ul_lnet_core_of(core)->once;

	ul_pool_set_destroy(once->pool);
	ul_free(core->runtime, once->tables, sizeof(*once->tables));
}

/* The pointer to the record of that sender's descriptor, or to the end of its bucket. */
static struct ul_record **
find(const struct ulnet_core *core, uint64_t sender, uint64_t handle)
{
	const struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	uint64_t key = ul_match_hash(lnet->stamp, sender, (uint32_t)handle);
	struct ul_record **at = &lnet->once.tables->buckets[ul_hash(key, BUCKET_BITS)];

	while (*at != NULL &&
	       ((*at)->sender != sender || (uint32_t)(*at)->handle != (uint32_t)handle))
		at = &(*at)->next;
	return at;
}

static void
forget(struct ul_record *record)
{
	struct ul_once_core *once = &ul_lnet_core_of(record->core)->once;

	*find(record->core, record->sender, record->handle) = record->next;
	once->tables->counts[record->host_slot]--;
	ul_timer_stop(&record->timer);
	ul_pool_put(once->pool, record);
}

static void
set_state(struct ul_record *record, enum record_state state)
{
	record->state = state;
	if (state == RECORD_MOVING)
		ul_timer_stop(&record->timer);
	else
		ul_timer_start(&record->core->exec.timers, &record->timer,
			       state == RECORD_HELD ? UL_HOLD_MS : UL_REMEMBER_MS);
}

static void
hold(struct ul_record *record, struct ul_entry *entry, struct ul_rx *rx)
{
	record->entry = entry;
	record->hdr = rx->hdr;
	record->sender_nid = rx->sender;
	record->peer_core = rx->peer_core;
	record->status = rx->status;
	if (!entry->md.sending)
		ul_list_init(&entry->holds);
	entry->md.sending = true;
	ul_list_append(&entry->holds, &record->entry_link);
	set_state(record, RECORD_HELD);
}

static void
unhold(struct ul_record *record)
{
	struct ul_entry *entry = record->entry;

	ul_list_remove(&record->entry_link);
	entry->md.sending = !ul_list_empty(&entry->holds);
	if (!entry->md.expecting)
		ul_md_touch(&entry->md);
}

/* No resend is to come: run the event of the held request, with the outcome that it has. */
static void
end_hold(struct ul_record *record)
{
	struct ul_rx rx = {
		.hdr = record->hdr,
		.sender = record->sender_nid,
		.peer_core = record->peer_core,
		.status = record->had_data ? 0 : record->status,
		.offset = record->offset,
		.length = record->length,
	};

	unhold(record);
	record->status = -EREMOTEIO;
	record->answer_due = true;
	set_state(record, RECORD_DONE);
	ul_rx_run_event(record->entry, &rx);
}

void
ul_once_release_holds(struct ul_entry *entry)
{
	while (entry->md.sending)
		end_hold(UL_CONTAINER(entry->holds.next, struct ul_record, entry_link));
}

static void
timer_fired(struct ul_timer *timer)
{
	struct ul_record *record = UL_CONTAINER(timer, struct ul_record, timer);

	if (record->state == RECORD_HELD)
		end_hold(record);
	else if (record->pins != 0)
		set_state(record, record->state);
	else
		forget(record);
}

/* Make @record that of the request @rx. The operation that it stood for has ended. */
static void
renew(struct ul_record *record, const struct ul_rx *rx)
{
	if (record->state == RECORD_HELD)
		end_hold(record);
	else if (record->state == RECORD_MOVING)
		record->rx->record = NULL;
	record->handle = rx->hdr.handle;
	record->attempt = 0;
	record->has_receipt = record->had_data = false;
	set_state(record, RECORD_UNMATCHED);
}

/* The record for the descriptor of @rx, which may be of a later request. NULL if there is no room.
 */
static struct ul_record *
record_for(struct ulnet_core *core, const struct ul_rx *rx)
{
	struct ul_once_core *once = &ul_lnet_core_of(core)->once;
	uint64_t sender = ul_number_sender(&rx->hdr);
	struct ul_record **at = find(core, sender, rx->hdr.handle), *record = *at;
	uint16_t host_slot;
	uint64_t host;

	if (record != NULL) {
		if ((int64_t)(rx->hdr.handle - record->handle) > 0)
			renew(record, rx);
		return record;
	}
	/* A host can have any number of process NIDs, so they share one limit. */
	host = ul_nid_host(rx->from);
	host_slot = (uint16_t)ul_hash(host ^ host >> 32, HOST_BITS);
	record =
		once->tables->counts[host_slot] < RECORDS_PER_HOST ? ul_pool_get(once->pool) : NULL;
	if (record == NULL)
		return NULL;
	once->tables->counts[host_slot]++;
	*at = record;
	record->next = NULL;
	record->core = core;
	record->sender = sender;
	record->host_slot = host_slot;
	record->pins = 0;
	record->state = RECORD_UNMATCHED;
	ul_timer_init(&record->timer, timer_fired);
	renew(record, rx);
	return record;
}

/* Answer @rx without touching a buffer. The links discard the payload of a PUT. */
static enum ul_verdict
answer(struct ul_rx *rx, int status, uint32_t length)
{
	rx->matched = rx->hdr.type == UL_HDR_PUT;
	rx->status = status;
	rx->length = length;
	rx->answer_due = true;
	return UL_RX_DONE;
}

static enum ul_verdict
ask_for_resend(struct ul_rx *rx)
{
	return answer(rx, -ECONNABORTED, 0);
}

/* Note what has become of @rx, which has matched. */
static enum ul_verdict
note(struct ul_record *record, struct ul_rx *rx, enum ul_verdict verdict)
{
	record->offset = rx->offset;
	record->length = rx->length;
	if (verdict == UL_RX_MOVE) {
		record->rx = rx;
		rx->record = record;
		set_state(record, RECORD_MOVING);
		return verdict;
	}
	rx->answer_due |= ul_number_kind(&rx->hdr) == UL_NUMBER_NO_ACK;
	record->status = rx->hdr.type == UL_HDR_GET && rx->status == 0 ? -EREMOTEIO : rx->status;
	record->answer_due = rx->answer_due || rx->hdr.type == UL_HDR_GET;
	set_state(record, RECORD_DONE);
	return verdict;
}

static enum ul_verdict
resume(struct ul_record *record, struct ul_rx *rx)
{
	const struct ul_hdr *first = &record->hdr;

	if (rx->hdr.type != first->type || rx->hdr.length != first->length ||
	    rx->hdr.wanted != first->wanted || record->entry->md.status != 0)
		return answer(rx, -EREMOTEIO, 0);
	unhold(record);
	rx->matched = true;
	rx->offset = record->offset;
	rx->length = record->length;
	return note(record, rx, ul_rx_deliver(record->core, record->entry, rx));
}

/* UL_RX_LATER if @rx is the latest attempt of a request that has not matched on this core. */
static enum ul_verdict
recall(struct ul_record *record, struct ul_rx *rx)
{
	uint32_t attempt = ul_number_attempt(&rx->hdr);
	bool stale = record->handle != rx->hdr.handle || attempt < record->attempt;

	if (!stale && attempt != record->attempt) {
		record->attempt = attempt;
		set_state(record, record->state);
	}
	if (!stale && record->state == RECORD_UNMATCHED)
		return UL_RX_LATER;
	ul_count(&record->core->counters.duplicates, 1);
	if (stale)
		return ask_for_resend(rx);
	if (record->state == RECORD_HELD)
		return resume(record, rx);
	if (record->state == RECORD_MOVING) {
		/* This node has yet to notice that the earlier attempt's connection is dead. */
		ul_rx_abort(record->rx, -ECONNRESET);
		return ask_for_resend(rx);
	}
	answer(rx, record->status, rx->hdr.type == UL_HDR_PUT ? record->length : 0);
	rx->answer_due = record->answer_due;
	return UL_RX_DONE;
}

enum ul_verdict
ul_once_recall(struct ulnet_core *core, struct ul_rx *rx)
{
	struct ul_record *record = record_for(core, rx);

	return record != NULL ? recall(record, rx) : ask_for_resend(rx);
}

bool
ul_once_pin(struct ul_rx *rx)
{
	struct ul_record *record = record_for(rx->ni_core->core, rx);

	if (record != NULL)
		record->pins++;
	else
		ask_for_resend(rx);
	return record != NULL;
}

void
ul_once_unpin(const struct ul_rx *rx)
{
	struct ul_record *record =
		*find(rx->ni_core->core, ul_number_sender(&rx->hdr), rx->hdr.handle);

	assert(record != NULL);
	record->pins--;
}

static enum ul_verdict
take_receipt(struct ulnet_core *core, struct ul_rx *rx)
{
	struct ul_record *record = *find(core, ul_number_sender(&rx->hdr), rx->hdr.match_bits);

	if (record == NULL || record->handle != rx->hdr.match_bits ||
	    record->state == RECORD_UNMATCHED)
		return UL_RX_LATER;
	record->has_receipt = true;
	record->had_data = rx->hdr.offset != 0;
	if (record->state == RECORD_HELD)
		end_hold(record);
	return answer(rx, 0, 0);
}

enum ul_verdict
ul_once_examine(struct ulnet_core *core, struct ul_rx *rx)
{
	struct ul_record *record;
	enum ul_verdict verdict;

	if (ul_number_kind(&rx->hdr) == UL_NUMBER_RECEIPT)
		return take_receipt(core, rx);
	if (UL_UNLIKELY(rx->ni_core->ni->dial_only) && !ul_lnet_core_of(core)->deferred &&
	    core == rx->ni_core->core)
		ul_path_watch_for_peer(rx);
	if (ul_rx_is_resend(rx) && !ul_lnet_core_of(core)->deferred)
		return UL_RX_LATER;
	record = record_for(core, rx);
	if (record == NULL)
		return ask_for_resend(rx);
	verdict = recall(record, rx);
	if (verdict != UL_RX_LATER)
		return verdict;
	verdict = ul_rx_match(core, rx);
	return rx->matched ? note(record, rx, verdict) : verdict;
}

void
ul_once_moved(struct ul_rx *rx)
{
	struct ul_entry *entry = UL_CONTAINER(rx->md, struct ul_entry, md);
	struct ul_record *record = rx->record;
	bool may_be_lost =
		rx->status == 0 ? rx->hdr.type == UL_HDR_GET : ul_is_path_failure(rx->status);

	rx->record = NULL;
	if (may_be_lost && entry->md.status == 0 && !record->has_receipt) {
		hold(record, entry, rx);
		rx->answer_due = false;
		return;
	}
	if (record->had_data && may_be_lost)
		rx->status = 0;
	ul_rx_run_event(entry, rx);
	note(record, rx, UL_RX_DONE);
}
