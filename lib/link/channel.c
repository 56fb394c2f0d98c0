/* SPDX-License-Identifier: BSD-3-Clause */
/* A core's table of channels, and the requests that wait for a channel. */
#include "link/dial.h"

#define FIRST_DIALS 64
#define DIALS_PER_POOL 4096
#define DISPATCH_BUDGET 256

static void
dial_available(struct ul_pool_waiter *waiter)
{
	struct ul_ni_core *ni_core = UL_CONTAINER(waiter, struct ul_ni_core, dispatch.dial_waiter);

	ul_dispatch_again(ni_core, &ni_core->dispatch.starved);
}

static struct ul_hash_table *
alloc_table(const struct ul_ni_core *ni_core)
{
	return ul_alloc(ni_core->ni->runtime, sizeof(struct ul_hash_table), ni_core->core->node);
}

int
ul_dispatch_init(struct ul_ni_core *ni_core)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;
	/* Only max_conns limits the dials, since no dial may have to wait for a silent peer's. */
	const struct ul_pool_config dials = {
		.name = "dials",
		.item_size = sizeof(struct ul_dial),
		.first_pool = FIRST_DIALS,
		.per_pool = DIALS_PER_POOL,
		.max_items = UL_POOL_MAX_ITEMS,
		.idle_ms = ni_core->ni->tunables.pool_idle,
		.counters = &ni_core->counters,
	};

	ul_list_init(&dispatch->pending);
	ul_list_init(&dispatch->starved);
	ul_list_init(&dispatch->dials);
	ul_list_init(&dispatch->dial_waiter.link);
	dispatch->dial_waiter.fn = dial_available;
	dispatch->channel_table = alloc_table(ni_core);
	dispatch->dial_table = alloc_table(ni_core);
	dispatch->watch_table = alloc_table(ni_core);
	if (dispatch->channel_table == NULL || dispatch->dial_table == NULL ||
	    dispatch->watch_table == NULL)
		return -ENOMEM;
	if (ni_core->link->dial == NULL)
		return 0;
	return ul_pool_set_create(ni_core->core, &dials, &dispatch->dial_pool);
}

void
ul_dispatch_fini(struct ul_ni_core *ni_core)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;

	ul_pool_set_destroy(dispatch->dial_pool);
	ul_free(ni_core->ni->runtime, dispatch->channel_table, sizeof(struct ul_hash_table));
	ul_free(ni_core->ni->runtime, dispatch->dial_table, sizeof(struct ul_hash_table));
	ul_free(ni_core->ni->runtime, dispatch->watch_table, sizeof(struct ul_hash_table));
}

static struct ul_dial *
find_dial(struct ul_dispatch *dispatch, const struct ul_tx *tx)
{
	UL_LIST_FOREACH(node, ul_hash_bucket(dispatch->dial_table, tx->next_hop)) {
		struct ul_dial *dial = UL_CONTAINER(node, struct ul_dial, table_link);

		if (dial->next_hop == tx->next_hop && dial->peer_core == tx->peer_core)
			return dial;
	}
	return NULL;
}

void
ul_channel_open(struct ul_channel *channel, struct ul_ni_core *ni_core, uint64_t next_hop)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;

	UL_ASSERT_OWNER(&ni_core->core->exec);
	channel->ni_core = ni_core;
	channel->next_hop = next_hop;
	channel->closed = 0;
	channel->opened_at = ni_core->core->exec.now;
	++*ul_channel_opens(ni_core->core->runtime, next_hop);
	ul_list_init(&channel->awaiting);
	ul_monitor_init(channel);
	ul_list_append(ul_hash_bucket(dispatch->channel_table, next_hop), &channel->table_link);
	dispatch->recent_hop = 0;
	/*
	 * The peer may have opened this channel while our own dial is stuck. The dial's requests
	 * are older than the pending requests, so they go in front.
	 */
	UL_LIST_FOREACH(node, ul_hash_bucket(dispatch->dial_table, next_hop)) {
		struct ul_dial *dial = UL_CONTAINER(node, struct ul_dial, table_link);

		if (!ul_channel_serves(channel, dial->next_hop, dial->peer_core))
			continue;
		ul_list_splice(&dial->queue, &dispatch->pending);
		ul_dispatch_again(ni_core, &dial->queue);
	}
	/* A closing core starts no dial, so no dial would wake its starved requests. */
	if (ul_ni_core_is_closing(ni_core))
		ul_dispatch_again(ni_core, &dispatch->starved);
}

void
ul_channel_close(struct ul_channel *channel)
{
	UL_ASSERT_OWNER(&channel->ni_core->core->exec);
	if (channel->closed == 0)
		channel->closed = ++channel->ni_core->dispatch.closes;
	ul_list_remove(&channel->table_link);
	ul_timer_stop(&channel->monitor.tick);
	if (channel->ni_core->dispatch.recent == channel)
		channel->ni_core->dispatch.recent_hop = 0;
}

void
ul_channel_set_peer_core(struct ul_channel *channel, uint32_t peer_core)
{
	channel->peer_core = peer_core;
	channel->unidentified = false;
	channel->ni_core->dispatch.recent_hop = 0;
}

/* The peer_core of the accepted channel to @next_hop that was heard from last, or 0. */
static uint32_t
latest_speaker(struct ul_list *channels, uint64_t next_hop)
{
	uint32_t peer_core = 0;
	uint64_t latest = 0;

	UL_LIST_FOREACH(node, channels) {
		const struct ul_channel *channel =
			UL_CONTAINER(node, struct ul_channel, table_link);

		if (channel->next_hop == next_hop && channel->accepted && channel->heard > latest) {
			latest = channel->heard;
			peer_core = channel->peer_core;
		}
	}
	return peer_core;
}

struct ul_channel *
ul_channel_pick(struct ul_dispatch *dispatch, uint64_t next_hop, uint32_t peer_core)
{
	struct ul_list *channels = ul_hash_bucket(dispatch->channel_table, next_hop);
	uint32_t preferred = peer_core != 0 ? peer_core : latest_speaker(channels, next_hop);
	struct ul_channel *best = NULL;
	unsigned count = 0;

	UL_LIST_FOREACH(node, channels) {
		struct ul_channel *channel = UL_CONTAINER(node, struct ul_channel, table_link);

		if (!ul_channel_serves(channel, next_hop, peer_core))
			continue;
		count++;
		if (best == NULL || (preferred != 0 && best->peer_core != preferred &&
				     channel->peer_core == preferred))
			best = channel;
	}
	if (count > 1)
		ul_list_move(channels, &best->table_link);
	dispatch->recent_hop = count == 1 ? next_hop : 0;
	dispatch->recent_peer_core = peer_core;
	dispatch->recent = best;
	return best;
}

bool
ul_channel_is_awaited(const struct ul_channel *channel)
{
	if (!ul_list_empty(&channel->awaiting))
		return true;
	UL_LIST_FOREACH(node,
			ul_hash_bucket(channel->ni_core->dispatch.watch_table, channel->next_hop)) {
		const struct ul_tx *watch = UL_CONTAINER(node, struct ul_tx, link);

		if (ul_channel_serves(channel, watch->next_hop, watch->peer_core))
			return true;
	}
	return false;
}

void
ul_dispatch_starve(struct ul_ni_core *ni_core, struct ul_tx *tx, struct ul_pool_set *pool,
		   struct ul_pool_waiter *waiter)
{
	ul_list_append(&ni_core->dispatch.starved, &tx->link);
	if (ul_list_empty(&waiter->link))
		ul_pool_wait(pool, waiter, false);
}

static void
await_patience(struct ul_dial *dial)
{
	uint32_t ms = dial->ni_core->ni->tunables.rail_timeout;

	if (ms != 0 && !ul_timer_running(&dial->patience))
		ul_timer_start(&dial->ni_core->core->exec.timers, &dial->patience, ms);
}

static void
patience_ended(struct ul_timer *timer)
{
	struct ul_dial *dial = UL_CONTAINER(timer, struct ul_dial, patience);

	dial->slow = true;
	UL_LIST_FOREACH(node, &dial->queue) {
		struct ul_tx *tx = UL_CONTAINER(node, struct ul_tx, link);

		if (ul_hdr_is_routed(&tx->hdr)
			    ? !ul_routed_leave_dial(dial->ni_core, tx)
			    : tx->movable && !ul_tx_leave_dial(tx, UL_DIAL_WAITED))
			await_patience(dial);
	}
}

/* NULL if the pool of dials is empty. */
static struct ul_dial *
start_dial(struct ul_ni_core *ni_core, const struct ul_tx *tx)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;
	struct ul_dial *dial = ul_pool_get(dispatch->dial_pool);
	struct ulnet_core *core = ni_core->core;

	if (dial == NULL)
		return NULL;
	dial->ni_core = ni_core;
	dial->next_hop = tx->next_hop;
	dial->peer_core = tx->peer_core;
	dial->addressed = tx->hdr.portal != 0;
	dial->slow = false;
	ul_timer_init(&dial->patience, patience_ended);
	ul_list_init(&dial->queue);
	ul_list_append(ul_hash_bucket(dispatch->dial_table, tx->next_hop), &dial->table_link);
	ul_list_append(&dispatch->dials, &dial->ni_core_link);
	ul_exec_send(&core->exec, &core->runtime->control, &dial->call, ul_dial_requested);
	return dial;
}

void
ul_dispatch_dial(struct ul_ni_core *ni_core, struct ul_tx *tx)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;
	struct ul_dial *dial = find_dial(dispatch, tx);

	if (tx->movable &&
	    ul_tx_leave_dial(tx, dial != NULL && dial->slow ? UL_DIAL_SLOW : UL_DIAL_NEW))
		return;
	if (dial == NULL && !ul_ni_core_is_closing(ni_core))
		dial = start_dial(ni_core, tx);
	if (dial != NULL) {
		ul_list_append(&dial->queue, &tx->link);
		if (tx->movable || ul_hdr_is_routed(&tx->hdr))
			await_patience(dial);
	} else if (!ul_ni_core_is_closing(ni_core)) {
		ul_dispatch_starve(ni_core, tx, dispatch->dial_pool, &dispatch->dial_waiter);
	} else if (ul_channel_find(dispatch, tx->next_hop) == NULL) {
		ul_list_append(&dispatch->starved, &tx->link);
	} else {
		/* A closing core cannot dial for tx->peer_core, so it uses the channel that it has.
		 */
		ul_list_append(&dispatch->pending, &tx->link);
		ni_core->core->unflushed = true;
	}
}

void
ul_dispatch_connect(struct ul_ni_core *ni_core, uint64_t next_hop)
{
	const struct ul_tx wish = {.next_hop = next_hop};

	if (find_dial(&ni_core->dispatch, &wish) == NULL && !ul_ni_core_is_closing(ni_core))
		start_dial(ni_core, &wish);
}

void
ul_dispatch_again(struct ul_ni_core *ni_core, struct ul_list *queue)
{
	if (!ul_list_empty(queue)) {
		ul_list_splice(&ni_core->dispatch.pending, queue);
		ni_core->core->unflushed = true;
	}
}

UL_COLD bool
ul_channel_decline(struct ul_channel *channel, struct ul_tx *tx)
{
	ul_list_append(&channel->ni_core->dispatch.pending, &tx->link);
	channel->ni_core->core->unflushed = true;
	return false;
}

/* A kernel would cut the NID short. It counts as refused, so that no route is blamed. */
static UL_COLD void
fail_uncarried(struct ul_ni_core *ni_core, struct ul_tx *tx)
{
	struct ul_exec *exec = &ni_core->core->exec;

	ul_log_limited(&exec->log_limit, exec->now, ULNET_LOG_WARNING,
		       "%s cannot take a routed message with an IPv6 NID: only tcp carries one, "
		       "and to a kernel only over IPv6",
		       UL_NID_TEXT(tx->next_hop));
	ul_tx_failed(tx, -EHOSTUNREACH, UL_LEFT_YES);
}

void
ul_dispatch_pending(struct ul_ni_core *ni_core)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;

	for (unsigned n = 0; !ul_list_empty(&dispatch->pending); n++) {
		struct ul_tx *tx = UL_CONTAINER(dispatch->pending.next, struct ul_tx, link);
		struct ul_channel *channel;

		if (n == DISPATCH_BUDGET) {
			ni_core->core->unflushed = true;
			return;
		}
		ul_list_remove(&tx->link);
		channel = ul_dispatch_is_recent(dispatch, tx->next_hop, tx->peer_core)
				  ? dispatch->recent
				  : ul_channel_pick(dispatch, tx->next_hop, tx->peer_core);
		if (channel == NULL && ul_ni_core_is_closing(ni_core))
			channel = ul_channel_find(dispatch, tx->next_hop);
		if (channel == NULL)
			ul_dispatch_dial(ni_core, tx);
		else if (!ul_channel_carries(channel, &tx->hdr))
			fail_uncarried(ni_core, tx);
		else if ((!tx->movable || ul_tx_prepare(channel, tx)) &&
			 ni_core->link->send(channel, tx))
			ul_tx_sent(channel, tx);
	}
}

static void
fail_all(struct ul_list *queue, int status)
{
	UL_LIST_FOREACH(node, queue)
		ul_tx_failed(UL_CONTAINER(node, struct ul_tx, link), status, UL_LEFT_NO);
}

/* The dial has not reached the core that it asked for. Let its requests go to any core. */
static void
settle_for_any_core(struct ul_dial *dial)
{
	UL_LIST_FOREACH(node, &dial->queue)
		UL_CONTAINER(node, struct ul_tx, link)->peer_core = 0;
}

void
ul_dial_answered(struct ul_call *call)
{
	struct ul_dial *dial = UL_CONTAINER(call, struct ul_dial, call);
	struct ul_ni_core *ni_core = dial->ni_core;
	int status = dial->status;

	ul_timer_stop(&dial->patience);
	ul_list_remove(&dial->table_link);
	ul_list_remove(&dial->ni_core_link);
	if (status == 0 && ni_core->link->attach != NULL)
		status = ni_core->link->attach(dial->channel);
	if (dial->peer_core != 0 &&
	    ul_channel_pick(&ni_core->dispatch, dial->next_hop, dial->peer_core) == NULL) {
		settle_for_any_core(dial);
		if (ul_channel_find(&ni_core->dispatch, dial->next_hop) != NULL)
			status = 0;
	}
	if (status != 0)
		fail_all(&dial->queue, status);
	else
		ul_dispatch_again(ni_core, &dial->queue);
	ul_pool_put(ni_core->dispatch.dial_pool, dial);
}

bool
ul_dispatch_close(struct ul_ni_core *ni_core, bool force)
{
	struct ul_dispatch *dispatch = &ni_core->dispatch;
	int status = ul_ni_core_close_status(ni_core);
	bool empty = true;

	UL_LIST_FOREACH(node, &dispatch->starved) {
		struct ul_tx *tx = UL_CONTAINER(node, struct ul_tx, link);

		if (force || ul_channel_find(dispatch, tx->next_hop) == NULL)
			ul_tx_failed(tx, status, UL_LEFT_NO);
	}
	if (force)
		fail_all(&dispatch->pending, status);
	UL_LIST_FOREACH(node, &dispatch->dials) {
		struct ul_dial *dial = UL_CONTAINER(node, struct ul_dial, ni_core_link);

		if (force)
			fail_all(&dial->queue, status);
		empty = empty && ul_list_empty(&dial->queue);
	}
	return empty && ul_list_empty(&dispatch->pending) && ul_list_empty(&dispatch->starved);
}
