/* SPDX-License-Identifier: BSD-3-Clause */
/* The end of a descriptor: deadlines, cancelling, and its one final event. */
#include "link/status.h"
#include "lnet/event.h"
#include "lnet/latency.h"
#include "lnet/match.h"

#define SETTLE_BUDGET 256

/*
 * Operations to a stopped peer can use up the descriptors that ntx and pool_growth allow. So a pool
 * can grow by spare descriptors beyond that cap, of which each next hop may have only a few.
 */
#define SPARES 16384U
#define SPARES_PER_HOP 128U

static struct ul_op *
as_op(struct ul_md *md)
{
	return UL_CONTAINER(md, struct ul_op, md);
}

/* End @md, so that it is not sent again even if its path has failed first. */
static void
stop(struct ul_md *md, int status)
{
	if (md->event != ULNET_EVENT_UNLINK && as_op(md)->tx.movable &&
	    as_op(md)->resend.stopped == 0)
		as_op(md)->resend.stopped = status;
	ul_md_fail(md, status);
}

static void
deadline_passed(struct ul_timer *timer)
{
	stop(UL_CONTAINER(timer, struct ul_md, deadline), -ETIMEDOUT);
}

void
ul_md_first_use(struct ul_md *md, struct ulnet_core *core)
{
	md->core = core;
	ul_list_init(&md->unsettled);
	ul_list_init(&md->transfers);
	ul_timer_init(&md->deadline, deadline_passed);
}

int
ul_op_pool_create(struct ul_ni_core *ni_core, uint32_t first)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(ni_core->core);
	const struct ulnet_net *ni = ni_core->ni;
	uint32_t cap = UL_MIN(first * ni->tunables.pool_growth, UL_POOL_MAX_ITEMS / 2);
	const struct ul_pool_config config = {
		.name = "descriptors",
		.item_size = sizeof(struct ul_op),
		.per_pool = first,
		.max_items = cap + (ni->index != 0 ? SPARES : 0),
		.idle_ms = ni->index != 0 ? ni->tunables.pool_idle : 0,
		.counters = &ni_core->counters,
	};

	lnet->op_caps[ni->index] = cap;
	return ul_pool_set_create(ni_core->core, &config, &ni_core->op_pool);
}

struct ul_op *
ul_op_take_spare(struct ul_lnet_core *lnet, const struct ul_path *path)
{
	struct ul_list *spares = ul_hash_bucket(lnet->spares, path->next_hop);
	uint32_t held = 0;
	struct ul_op *op;

	UL_LIST_FOREACH(node, spares)
		held += UL_CONTAINER(node, struct ul_op, spare_link)->tx.next_hop == path->next_hop;
	op = held < SPARES_PER_HOP ? ul_pool_get(lnet->pools[path->ni_core->ni->index]) : NULL;
	if (op != NULL)
		ul_list_append(spares, &op->spare_link);
	return op;
}

struct ul_md *
ul_md_find(const struct ulnet_core *core, ulnet_handle_t handle)
{
	const struct ul_pool_set *pool = ul_lnet_pool(core, ul_handle_pool(handle));
	struct ul_md *md = pool != NULL ? ul_pool_at(pool, handle & (UL_MAX_HANDLES - 1)) : NULL;

	return md != NULL && handle != 0 && md->handle == handle ? md : NULL;
}

static bool
is_in_use(const struct ul_md *md)
{
	return md->sending || !ul_list_empty(&md->transfers);
}

void
ul_md_fail(struct ul_md *md, int status)
{
	if (md->status != 0 || (!md->expecting && !is_in_use(md)))
		return;
	md->status = ul_listed_status(status);
	md->expecting = false;
	if (md->event == ULNET_EVENT_UNLINK)
		ul_match_remove(ul_lnet_core_of(md->core), UL_CONTAINER(md, struct ul_entry, md));
	ul_md_touch(md);
}

int
ulnet_cancel(struct ulnet_core *core, ulnet_handle_t handle)
{
	struct ul_md *md;

	if (core == NULL)
		return -EINVAL;
	md = ul_md_find(core, handle);
	if (md == NULL)
		return ul_sent_has(&ul_lnet_core_of(core)->sent, handle) ? 0 : -ENOENT;
	stop(md, -ECANCELED);
	return 0;
}

bool
ul_md_walk(const struct ulnet_core *core, unsigned end,
	   bool (*fn)(struct ul_md *md, const void *arg), const void *arg)
{
	for (unsigned number = 0; number < end; number++) {
		const struct ul_pool_set *pool = ul_lnet_pool(core, number);
		uint32_t left = pool != NULL ? ul_pool_in_use(pool) : 0;

		for (uint32_t i = 0; left != 0 && i < ul_pool_index_limit(pool); i++) {
			struct ul_md *md = ul_pool_at(pool, i);

			if (md == NULL || md->handle == 0)
				continue;
			if (!fn(md, arg))
				return false;
			left--;
		}
	}
	return true;
}

static bool
cancel(struct ul_md *md, const void *status)
{
	stop(md, *(const int *)status);
	return true;
}

void
ul_lnet_cancel_all(struct ulnet_core *core, int status)
{
	ul_md_walk(core, UL_ENTRY_POOL + 1, cancel, &status);
}

bool
ul_lnet_is_idle(const struct ulnet_core *core)
{
	for (unsigned number = 0; number <= UL_ENTRY_POOL; number++) {
		const struct ul_pool_set *pool = ul_lnet_pool(core, number);

		if (pool != NULL && ul_pool_in_use(pool) != 0)
			return false;
	}
	return ul_sent_count(&ul_lnet_core_of(core)->sent) == 0;
}

static bool
end_watch(struct ul_md *md, const void *ni_core)
{
	if (md->event == ULNET_EVENT_WATCH_DONE && as_op(md)->ni_core == ni_core)
		ul_resend_watch_lost(as_op(md), NULL, ul_ni_core_close_status(ni_core));
	return true;
}

void
ul_lnet_ni_core_end_watches(struct ul_ni_core *ni_core)
{
	ul_md_walk(ni_core->core, UL_ENTRY_POOL, end_watch, ni_core);
}

static bool
is_elsewhere(struct ul_md *md, const void *ni_core)
{
	return as_op(md)->ni_core != ni_core;
}

/* An operation that has moved to another interface keeps its descriptor. */
bool
ul_lnet_ni_core_is_unused(const struct ul_ni_core *ni_core)
{
	return ul_pool_in_use(ni_core->op_pool) == 0 && !ul_routed_uses_ni_core(ni_core) &&
	       ul_md_walk(ni_core->core, UL_ENTRY_POOL, is_elsewhere, ni_core);
}

static UL_COLD void
abort_transfers(struct ul_md *md)
{
	md->aborted = true;
	if (md->event == ULNET_EVENT_UNLINK)
		ul_once_release_holds(UL_CONTAINER(md, struct ul_entry, md));
	else if (md->sending && as_op(md)->tx.carrier == NULL)
		ul_tx_failed(&as_op(md)->tx, md->status, UL_LEFT_NO);
	else if (md->sending)
		as_op(md)->ni_core->link->abort_tx(&as_op(md)->tx, md->status);
	UL_LIST_FOREACH(node, &md->transfers)
		ul_rx_abort(UL_CONTAINER(node, struct ul_rx, link), md->status);
}

/* Free @md before its callback runs, so that the callback can reuse it for another operation. */
static UL_INLINE void
release(struct ulnet_core *core, struct ul_md *md)
{
	struct ul_pool_set *pool = ul_lnet_core_of(core)->pools[ul_handle_pool(md->handle)];

	md->handle = 0;
	if (ul_timer_running(&md->deadline))
		ul_timer_stop(&md->deadline);
	ul_pool_put(pool, md);
}

static enum ul_culprit
culprit_of(const struct ul_op *op, int status)
{
	switch (status) {
	case -EHOSTUNREACH:
	case -ENETUNREACH:
	case -ETIMEDOUT:
		return UL_CULPRIT_NETWORK;
	case -ECONNREFUSED:
	case -ECONNRESET:
	case -EHOSTDOWN:
	case -ENODATA:
	case -EPROTO:
	case -EREMOTEIO:
		return UL_CULPRIT_REMOTE;
	case -ENOBUFS: /* the peer's lazy portal gave up on the PUT, or a limit of ours was met */
		return op->left == UL_LEFT_YES ? UL_CULPRIT_REMOTE : UL_CULPRIT_LOCAL;
	case -EBADMSG: /* fault is set only if the check failed on our own buffer */
		return op->tx.fault.field == 0 ? UL_CULPRIT_REMOTE : UL_CULPRIT_LOCAL;
	default:
		return UL_CULPRIT_LOCAL;
	}
}

struct ul_outcome
ul_lnet_outcome(const struct ulnet_core *core)
{
	return ul_lnet_core_of(core)->outcome;
}

static UL_COLD void
note_failure(struct ul_md *md, struct ulnet_event *event)
{
	event->status = md->status;
	event->length = 0;
	md->status = 0;
	md->aborted = false;
	ul_list_remove(&md->unsettled); /* the abort may have put md back on the list */
	if (md->event != ULNET_EVENT_UNLINK && md->event != ULNET_EVENT_WATCH_DONE) {
		struct ul_op *op = as_op(md);

		ul_count(&op->ni_core->counters.errors, 1);
		ul_count(&op->ni_core->counters.timeouts, event->status == -ETIMEDOUT);
		/* By now, the only list that tx can be on is the awaiting list of its channel. */
		if (event->status == -ETIMEDOUT && !ul_list_empty(&op->tx.link))
			op->channel->overdue = true;
		ul_lnet_core_of(md->core)->outcome =
			(struct ul_outcome){op->left, culprit_of(op, event->status)};
		op->left = UL_LEFT_YES;
		if (event->status == -EBADMSG) {
			event->pi_field = op->tx.fault.field;
			event->pi_block = op->tx.fault.block;
		}
		op->tx.fault = (struct ul_pi_fault){0};
	}
}

/* With a path for a @receipt, the descriptor goes on as that receipt. */
static UL_INLINE void
finish_op(struct ul_op *op, const struct ul_path *receipt)
{
	struct ul_md *md = &op->md;
	ulnet_event_fn *fn = md->fn;
	void *arg = md->arg, *addr = md->buf.addr;
	struct ulnet_event event;

	ul_event_init(&event, md->event, md, &op->tx.hdr, op->tx.nid);
	event.length = op->length;
	if (UL_UNLIKELY(md->status != 0))
		note_failure(md, &event);
	if (!ul_list_empty(&op->tx.link))
		ul_list_remove(&op->tx.link);
	ul_latency_end(op);
	if (UL_UNLIKELY(op->addressed != 0))
		ul_op_end_path(op, &event);
	if (UL_UNLIKELY(op->spare_link.next != NULL)) {
		ul_list_remove(&op->spare_link);
		op->spare_link.next = NULL;
	}
	if (receipt != NULL)
		ul_resend_send_receipt(op, receipt, event.status == 0);
	else
		release(md->core, md);
	if (UL_UNLIKELY(event.type == ULNET_EVENT_PING_DONE))
		ul_ping_deliver(&event, addr, fn, arg);
	else
		fn(&event, arg);
}

static UL_NOINLINE void
finish_movable(struct ul_op *op)
{
	struct ul_path path;

	if (!ul_resend_continue(op))
		finish_op(op, ul_resend_receipt_path(op, &path) ? &path : NULL);
}

static UL_NOINLINE void
finish_entry(struct ulnet_core *core, struct ul_md *md)
{
	struct ulnet_event event = {
		.type = ULNET_EVENT_UNLINK,
		.core = core,
		.handle = md->handle,
		.size = sizeof(event),
	};
	ulnet_event_fn *fn = md->fn;
	void *arg = md->arg;

	if (md->status != 0)
		note_failure(md, &event);
	release(core, md);
	ul_lnet_core_of(core)->exposed--;
	fn(&event, arg);
}

unsigned
ul_md_settle(struct ulnet_core *core)
{
	struct ul_list *unsettled = &ul_lnet_core_of(core)->unsettled;
	unsigned count = 0, budget = SETTLE_BUDGET * core->exec.timers.pace;

	for (; count < budget && !ul_list_empty(unsettled); count++) {
		struct ul_md *md = UL_CONTAINER(unsettled->next, struct ul_md, unsettled);

		ul_list_remove(&md->unsettled);
		if (UL_UNLIKELY(md->status != 0) && !md->aborted)
			abort_transfers(md);
		if (md->expecting || is_in_use(md))
			continue;
		if (md->event == ULNET_EVENT_UNLINK)
			finish_entry(core, md);
		else if (UL_UNLIKELY(as_op(md)->tx.movable))
			finish_movable(as_op(md));
		else
			finish_op(as_op(md), NULL);
	}
	return count;
}
