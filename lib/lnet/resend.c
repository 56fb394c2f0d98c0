/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An operation to a peer with several paths is movable. When its path fails, the operation ends as
 * any other would: the links let go of its buffer, and md.c settles it. But in place of the final
 * event it is queued on another path. So resends happen a bounded number at a time, and never
 * inside a link.
 *
 * To a ulnet node the request is numbered (link/number.h) and always answered, and once.c at the
 * target makes it take effect once. To a kernel, only a request that never left is sent again.
 *
 * -ECONNABORTED means "try again" and blames no path. It comes from a connection that was closed
 * for another operation's sake, a dial that takes too long, or a target that is not ready.
 */
#include "lnet/blame.h"
#include "lnet/md.h"

#define FIRST_DELAY_MS 4U
#define DELAY_DOUBLINGS 5U
/* After a rail has failed, wait about 2 s in all for another: a dial's back-off is 1 s. */
#define MAX_WAITS 20U
/* A watch must have found a connection by then, or the peer may have used up those waits. */
#define WATCH_GAP_NS (1500 * UL_MS)
#define FREE_RESETS                                                                                \
	16U /* up to this attempt a reset after a timeout is not held against retry_count */
#define MAX_PATHS_TRIED 64U

static struct ul_op *
op_of(struct ul_tx *tx)
{
	return UL_CONTAINER(tx, struct ul_op, tx);
}

static struct ul_resend_core *
state_of(const struct ulnet_core *core)
{
	return &ul_lnet_core_of(core)->resend;
}

static uint32_t
retry_count(const struct ulnet_core *core)
{
	const struct ul_settings *settings = &ul_lnet_of(core->runtime)->settings;

	return settings->health_sensitivity != 0 ? settings->retry_count : 0;
}

static struct ul_path
path_of(const struct ul_op *op)
{
	return (struct ul_path){op->ni_core, op->tx.next_hop, op->tx.next_hop};
}

/* The best path to the peer of @op that shares least with @failed, which may be NULL. */
static bool
choose(const struct ul_op *op, const struct ul_path *failed, struct ul_path *path)
{
	const struct ul_path_wish wish = {
		.nid = op->resend.peer,
		.buf = &op->md.buf,
		.failed = failed,
	};

	return ul_path_choose(op->md.core, &wish, path) == 0;
}

/* Queue the next attempt on the operation's path. The next flush calls ul_tx_prepare(). */
static void
queue(struct ul_op *op)
{
	const struct ul_hdr *hdr = &op->tx.hdr;

	op->md.expecting = hdr->type == UL_HDR_GET || op->resend.kind != UL_NUMBER_NO_ACK;
	op->md.sending = true;
	op->length = hdr->length | hdr->wanted;
	op->resend.handed_over = op->resend.held = false;
	ul_list_append(&op->ni_core->dispatch.pending, &op->tx.link);
	op->md.core->unflushed = true;
}

static void
resend_on(struct ul_op *op, const struct ul_path *path)
{
	ul_op_set_path(op, path);
	ul_count(&op->ni_core->counters.resend_count, 1);
	op->resend.was_resent = true;
	queue(op);
}

/* Queue the next attempt on the best path, and not on @failed if there is another. */
static void
move(struct ul_op *op, const struct ul_path *failed)
{
	struct ul_path path;

	if (!op->md.expecting)
		return;
	if (!choose(op, failed, &path)) {
		op->left = UL_LEFT_NO;
		op->resend.stopped = -EHOSTUNREACH;
		ul_md_fail(&op->md, op->resend.first_failure != 0 ? op->resend.first_failure
								  : -EHOSTUNREACH);
		return;
	}
	resend_on(op, &path);
}

static void
delay_passed(struct ul_timer *timer)
{
	move(UL_CONTAINER(timer, struct ul_op, resend.delay), NULL);
}

static void
make_movable(struct ul_op *op, uint64_t peer, enum ul_number_kind kind)
{
	op->tx.movable = true;
	op->resend = (struct ul_resend){.began = op->md.core->exec.now, .peer = peer, .kind = kind};
	ul_timer_init(&op->resend.delay, delay_passed);
}

/*
 * A target compares the serial numbers of one descriptor. These have a counter of their own, which
 * cannot go half way round within UL_REMEMBER_MS.
 */
static void
renumber(struct ul_op *op)
{
	struct ul_resend_core *state = state_of(op->md.core);

	state->next_handle += UINT64_C(2) << UL_HANDLE_SERIAL_SHIFT;
	op->md.handle = state->next_handle |
			(op->md.handle & ((UINT64_C(1) << UL_HANDLE_SERIAL_SHIFT) - 1));
}

bool
ul_resend_begin(struct ul_op *op, uint64_t peer)
{
	if (retry_count(op->md.core) == 0)
		return false;
	make_movable(op, peer, op->md.expecting ? UL_NUMBER_PLAIN : UL_NUMBER_NO_ACK);
	renumber(op);
	queue(op);
	return true;
}

/* The salt tells apart nodes that started in the same microsecond. */
static uint64_t
sender_of(const struct ul_ni_core *ni_core)
{
	struct ul_resend_core *state = state_of(ni_core->core);
	uint64_t incarnation = ul_lnet_core_of(ni_core->core)->stamp, nid = ni_core->ni->nid;

	if (state->sender == 0)
		state->sender =
			(uint64_t)ul_hash(nid ^ nid >> 32 ^ incarnation, UL_SENDER_BITS - 32)
				<< 32 |
			(uint32_t)incarnation;
	return state->sender;
}

static bool
is_watch(const struct ul_op *op)
{
	return op->md.event == ULNET_EVENT_WATCH_DONE;
}

/* A peer that has restarted has forgotten what it did, and what it owed. */
static bool
knows_earlier_attempts(const struct ul_resend *resend, const struct ul_channel *channel)
{
	return resend->attempt == 0 ||
	       (channel->is_ulnet &&
		(resend->incarnation == 0 || resend->incarnation == channel->incarnation));
}

bool
ul_tx_prepare(struct ul_channel *channel, struct ul_tx *tx)
{
	struct ul_op *op = op_of(tx);
	struct ul_resend *resend = &op->resend;
	bool numbered = channel->is_ulnet && !is_watch(op);
	bool answered = numbered || resend->kind != UL_NUMBER_NO_ACK;

	if (op->md.status != 0 || !knows_earlier_attempts(resend, channel)) {
		if (op->md.status == 0)
			resend->stopped = -ECONNRESET;
		ul_tx_failed(tx, -ECONNRESET, UL_LEFT_NO);
		return false;
	}
	if (resend->was_resent && resend->waits < MAX_WAITS &&
	    ul_path_awaits_push(op->ni_core, resend->peer)) {
		resend->held = true;
		ul_tx_failed(tx, -ECONNABORTED, UL_LEFT_NO);
		return false;
	}
	if (is_watch(op) && channel->opened_at > resend->began + WATCH_GAP_NS)
		resend->stopped = resend->first_failure;
	/* This is inside a poll. At the operation's start the core's clock may have been old. */
	if (resend->attempt == 0)
		resend->began = op->md.core->exec.now;
	resend->incarnation = channel->incarnation;
	resend->repeatable = channel->is_ulnet;
	resend->handed_over = true;
	if (resend->kind == UL_NUMBER_NO_ACK)
		op->md.expecting = answered;
	tx->hdr.handle = answered ? op->md.handle : UL_NO_HANDLE;
	tx->hdr.stamp = answered ? ul_lnet_core_of(op->md.core)->stamp : UL_NO_HANDLE;
	if (numbered)
		tx->hdr.stamp =
			ul_number_stamp(resend->kind, resend->attempt, sender_of(op->ni_core));
	ul_monitor_start(channel);
	return true;
}

/*
 * A slow dial proves nothing, since a handshake needs the peer's program. So the dial goes on and
 * the path keeps its health, while the request tries another path.
 */
bool
ul_tx_leave_dial(struct ul_tx *tx, enum ul_dial_age age)
{
	struct ul_op *op = op_of(tx);
	/* By the primary NID, since the peer may have withdrawn the one that is being dialled. */
	const struct ul_path path = {op->ni_core, op->tx.next_hop, op->resend.peer};

	if (age == UL_DIAL_NEW && !op->resend.handed_over)
		return false;
	/* Between two slow dials a request must not go back and forth at every poll. */
	if ((age != UL_DIAL_WAITED && op->resend.left_dial) || !ul_path_has_alternative(&path))
		return false;
	ul_tx_failed(tx, -ECONNABORTED, UL_LEFT_NO);
	return true;
}

enum next_attempt {
	NEXT_NEVER,
	NEXT_NOW,
	NEXT_SAME_PATH,
	NEXT_DELAYED,
};

static enum next_attempt
after_leaving(struct ul_op *op, int status)
{
	const struct ulnet_core *core = op->md.core;
	struct ul_resend *resend = &op->resend;

	resend->misses = 0;
	if (!resend->repeatable || resend->attempt++ == UL_MAX_ATTEMPT)
		return NEXT_NEVER;
	if (status == -ECONNABORTED)
		return NEXT_DELAYED;
	/*
	 * A peer that closed its connections while this rail was cut resets each at its next use.
	 * That shows that the rail works now, unlike the one that timed out.
	 */
	if (status == -ECONNRESET && resend->timed_out && resend->attempt <= FREE_RESETS) {
		const struct ul_path path = path_of(op);

		return ul_ni_core_is_closing(op->ni_core) || ul_path_readiness(&path).others
			       ? NEXT_NOW
			       : NEXT_SAME_PATH;
	}
	resend->timed_out |= status == -ETIMEDOUT;
	/* Every other path gets its attempt, however many rails have failed together. */
	return resend->losses++ < retry_count(core) + resend->paths - 1 ? NEXT_NOW : NEXT_NEVER;
}

static enum next_attempt
after_staying(struct ul_op *op, int status)
{
	struct ul_resend *resend = &op->resend;
	int first = resend->first_failure;

	if (status == -ECONNABORTED) {
		resend->misses = 0;
		return resend->held ? NEXT_DELAYED : NEXT_NOW;
	}
	if (resend->misses++ < resend->paths)
		return NEXT_NOW;
	if (resend->waits >= MAX_WAITS)
		return NEXT_NEVER;
	/* A pair that awaits its ping or push ranks below any ready one, so it has had no attempt.
	 */
	if (ul_path_awaits_proof(op->md.core, resend->peer))
		return NEXT_DELAYED;
	return (first == -ETIMEDOUT || first == -ENETDOWN) && status != -ECONNREFUSED ? NEXT_DELAYED
										      : NEXT_NEVER;
}

static enum next_attempt
judge_failure(struct ul_op *op)
{
	struct ul_resend *resend = &op->resend;
	const struct ul_path path = path_of(op);
	bool left = op->left != UL_LEFT_NO;
	int status = op->md.status;
	enum next_attempt next;
	unsigned paths;

	if (resend->stopped != 0 || op->md.core->refusing || !ul_is_path_failure(status))
		return NEXT_NEVER;
	ul_path_blame(&path, status);
	/* The status of the event must say so, if any attempt may have reached the peer. */
	if (left ? resend->attempt == 0 : resend->first_failure == 0 && status != -ECONNABORTED)
		resend->first_failure = status;
	resend->left_dial = !left && (resend->left_dial || status == -ECONNABORTED);
	paths = UL_MIN(ul_path_count(op->md.core, resend->peer, false), MAX_PATHS_TRIED);
	resend->paths = (uint8_t)UL_MAX(UL_MAX(paths, 1U), resend->paths);
	next = left ? after_leaving(op, status) : after_staying(op, status);
	if (resend->attempt != 0 &&
	    ul_now(op->md.core->runtime) > resend->began + UL_RESEND_WINDOW_MS * UL_MS)
		return NEXT_NEVER;
	return next;
}

static void
retry(struct ul_op *op, enum next_attempt next)
{
	const struct ul_path failed = path_of(op);
	struct ul_resend *resend = &op->resend;

	op->md.status = 0;
	op->md.aborted = false;
	op->md.expecting = true;
	op->left = UL_LEFT_YES;
	ul_list_remove(&op->md.unsettled);
	ul_list_remove(&op->tx.link);
	if (next == NEXT_SAME_PATH) {
		resend_on(op, &failed);
		return;
	}
	if (next == NEXT_NOW) {
		move(op, &failed);
		return;
	}
	ul_timer_start(&op->md.core->exec.timers, &resend->delay,
		       FIRST_DELAY_MS << UL_MIN(resend->waits, DELAY_DOUBLINGS));
	if (resend->waits < MAX_WAITS)
		resend->waits++;
}

/* Leave in @op what its final event is to say. */
static void
conclude(struct ul_op *op)
{
	struct ul_counters *counters = &op->ni_core->counters;
	struct ul_resend *resend = &op->resend;

	op->tx.movable = false;
	ul_count(op->md.status == 0 ? &counters->successful_resends : &counters->failed_resends,
		 resend->was_resent);
	if (op->md.status == 0) {
		if (resend->kind == UL_NUMBER_NO_ACK)
			op->length = op->tx.hdr.length;
	} else if (op->left == UL_LEFT_NO) {
		if (op->md.status != resend->stopped && resend->first_failure != 0 &&
		    (resend->attempt != 0 || ul_is_path_failure(op->md.status)))
			op->md.status = resend->first_failure;
		if (resend->attempt != 0)
			op->left = UL_LEFT_PERHAPS;
	}
	if (is_watch(op)) {
		op->tx.hdr = UL_WATCH_HDR;
		op->left = UL_LEFT_YES;
	}
}

bool
ul_resend_continue(struct ul_op *op)
{
	enum next_attempt next;

	ul_timer_stop(&op->resend.delay);
	if (is_watch(op) && op->md.status == 0) {
		op->md.status = op->resend.stopped;
		if (op->md.status == 0 && ul_ni_core_is_closing(op->ni_core))
			op->md.status = ul_ni_core_close_status(op->ni_core);
		if (op->md.status == 0) {
			op->tx.movable = false;
			ul_list_remove(&op->tx.link);
			ul_watch_arm(op);
			return true;
		}
	}
	next = op->md.status != 0 ? judge_failure(op) : NEXT_NEVER;
	if (next == NEXT_NEVER)
		conclude(op);
	else
		retry(op, next);
	return next != NEXT_NEVER;
}

bool
ul_resend_receipt_path(struct ul_op *op, struct ul_path *path)
{
	const struct ul_resend *resend = &op->resend;
	int status = op->md.status;

	if (op->tx.hdr.type != UL_HDR_GET || !ul_hdr_is_numbered(&op->tx.hdr) ||
	    resend->kind == UL_NUMBER_RECEIPT || op->md.core->refusing)
		return false;
	if (status != 0 && (op->left == UL_LEFT_NO || status == -ENODATA ||
			    (resend->stopped == 0 && ul_is_path_failure(status))))
		return false;
	*path = path_of(op);
	return (status == 0 && !ul_ni_core_is_closing(op->ni_core)) || choose(op, NULL, path);
}

static void
ignore_event(const struct ulnet_event *event, void *arg)
{
	(void)event;
	(void)arg;
}

void
ul_resend_send_receipt(struct ul_op *op, const struct ul_path *path, bool had_data)
{
	struct ul_hdr *hdr = &op->tx.hdr;

	hdr->match_bits = op->md.handle;
	hdr->offset = had_data;
	hdr->wanted = 0;
	op->md.fn = ignore_event;
	op->md.buf = (struct ulnet_buf){0};
	op->tx.nid = path->nid;
	ul_op_set_path(op, path);
	make_movable(op, op->resend.peer, UL_NUMBER_RECEIPT);
	/* The receipt is for the node that had the GET, which cannot be a kernel. */
	op->resend.attempt = 1;
	renumber(op);
	queue(op);
	ul_timer_start(&op->md.core->exec.timers, &op->md.deadline, UL_HOLD_MS);
}

/* The watch becomes a ping of no bytes. When that is answered, the watch goes on on its path. */
void
ul_resend_watch_lost(struct ul_op *watch, const struct ul_channel *channel, int status)
{
	const struct ulnet_core *core = watch->md.core;
	struct ul_path lost = path_of(watch), other;

	if (!watch->md.expecting)
		return;
	if (channel != NULL)
		lost = (struct ul_path){channel->ni_core, channel->next_hop, channel->next_hop};
	watch->md.buf = (struct ulnet_buf){0};
	if (!watch->tx.movable)
		watch->resend.peer = ul_path_name(core, watch->addressed != 0 ? watch->addressed
									      : watch->tx.nid);
	if (!watch->tx.movable && (channel == NULL || channel->is_ulnet) && !core->refusing &&
	    retry_count(core) != 0 && ul_is_path_failure(status) && choose(watch, &lost, &other) &&
	    !ul_path_equal(&other, &lost)) {
		make_movable(watch, watch->resend.peer, UL_NUMBER_PLAIN);
		watch->resend.attempt = 1;
		watch->resend.began = ul_now(core->runtime);
		watch->resend.incarnation = channel != NULL ? channel->incarnation : 0;
		watch->resend.first_failure = status;
		watch->tx.flags = 0;
		watch->tx.hdr.type = UL_HDR_GET;
		watch->tx.hdr.match_bits = UL_PING_BITS;
		ul_list_remove(&watch->tx.link);
		ul_op_set_path(watch, &other);
		queue(watch);
	} else if (!watch->tx.movable) {
		ul_md_fail(&watch->md, status);
	}
}

/* Whether the core has an open channel to the peer of @lost on another path. */
static bool
has_other_channel(const struct ul_channel *lost)
{
	const struct ulnet_core *core = lost->ni_core->core;
	uint64_t nid;

	for (unsigned i = 0; (nid = ul_peers_nid_at(core, lost->next_hop, i)) != 0; i++) {
		UL_NI_FOREACH(ni, ul_links_of(core->runtime)) {
			struct ul_ni_core *ni_core = ni->cores[core->index];

			if (ni_core != NULL && ni->index != 0 &&
			    (ni_core != lost->ni_core || nid != lost->next_hop) &&
			    ul_channel_find(&ni_core->dispatch, nid) != NULL)
				return true;
		}
	}
	return false;
}

/*
 * A peer that had no connection for a while has given up the answers that it owed, and at once if
 * it cannot dial this node. Its watch must then end, although a new connection might succeed.
 */
static void
lose_last_connection(struct ul_op *watch)
{
	if (watch->ni_core->ni->dial_only ||
	    ul_now(watch->md.core->runtime) > watch->resend.began + WATCH_GAP_NS)
		watch->resend.stopped = watch->resend.first_failure;
}

static bool
check_watch(struct ul_md *md, const void *arg)
{
	struct ul_op *op = UL_CONTAINER(md, struct ul_op, md);
	const struct ul_channel *channel = arg;

	if (!is_watch(op) || !ul_channel_serves(channel, channel->next_hop, op->tx.peer_core) ||
	    !ul_path_same_node(md->core, op->tx.nid, channel->next_hop))
		return true;
	if (op->ni_core != channel->ni_core || op->tx.next_hop != channel->next_hop)
		ul_resend_watch_lost(op, channel, channel->lost);
	else if (op->tx.movable && channel->lost != -ECONNABORTED && !has_other_channel(channel))
		lose_last_connection(op);
	return true;
}

void
ul_resend_channel_lost(struct ul_channel *channel)
{
	struct ulnet_core *core = channel->ni_core->core;

	if (state_of(core)->has_watched && ul_path_count(core, channel->next_hop, false) > 1)
		ul_md_walk(core, UL_ENTRY_POOL, check_watch, channel);
}
