/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A core's router buffers, and who gets the next one. A message without a buffer stays with its
 * link, which holds the sender back when too many do.
 *
 * - A next hop may hold half as many buffers as are free, so a third of the pool if it is alone.
 *   Stalled next hops therefore always leave buffers for the others.
 * - A sender may have only a few buffers waiting for its payloads, so that a stalled sender cannot
 *   use up the share of the node that it sends to.
 * - One buffer is kept for each interface that holds none. So traffic toward one net never stops
 *   traffic toward another, and two routers cannot each wait for the other to read.
 */
#include "lnet/routing/forward.h"
#include "mem/heap.h"

#define FIRST_BUFFERS 2U
#define MAX_IDLE_MS 10000U
#define FILLING_DIVISOR 32
#define FIRST_NEIGHBOURS 64
#define NEIGHBOURS_PER_POOL 4096
#define FORGET_MS 60000U /* a dead neighbour that nothing has been sent to for so long */

static_assert(UL_MAX_NIS <= 64, "ready_mask has a bit for each interface");

static unsigned
number_of(const struct ul_router_pool *pool)
{
	return (unsigned)(pool - pool->owner->pools);
}

static struct ul_router_pool *
pool_for(struct ul_routing_core *own, const struct ul_rx *rx)
{
	uint32_t length = rx->hdr.length;

	return &own->pools[(length != 0) + (length > UL_SMALL_BUFFER)];
}

struct ul_neighbour *
ul_neighbour_find(struct ul_routing_core *own, uint64_t nid)
{
	UL_LIST_FOREACH(node, ul_hash_bucket(&own->by_nid, nid))
		if (UL_CONTAINER(node, struct ul_neighbour, table_link)->nid == nid)
			return UL_CONTAINER(node, struct ul_neighbour, table_link);
	return NULL;
}

/* Find or add the record of @nid, and take a reference. NULL while the pool of records grows. */
static struct ul_neighbour *
hold_neighbour(struct ul_routing_core *own, uint64_t nid, const struct ul_ni_core *ni_core)
{
	struct ul_neighbour *neighbour = ul_neighbour_find(own, nid);

	if (neighbour == NULL) {
		neighbour = ul_pool_get(own->neighbour_pool);
		if (neighbour == NULL)
			return NULL;
		neighbour->nid = nid;
		neighbour->ni_index = ni_core->ni->index;
		ul_list_append(ul_hash_bucket(&own->by_nid, nid), &neighbour->table_link);
		ul_list_append(&own->neighbours, &neighbour->link);
	}
	neighbour->refs++;
	return neighbour;
}

static void
settle(struct ul_routing_core *own, struct ul_neighbour *neighbour)
{
	if (neighbour->refs != 0 || neighbour->dead)
		return;
	ul_list_remove(&neighbour->table_link);
	ul_list_remove(&neighbour->link);
	ul_pool_put(own->neighbour_pool, neighbour);
}

static void
release_neighbour(struct ul_routing_core *own, struct ul_neighbour *neighbour)
{
	neighbour->refs--;
	settle(own, neighbour);
}

void
ul_neighbour_revive(struct ul_routing_core *own, struct ul_neighbour *neighbour)
{
	neighbour->dead = false;
	ul_list_remove(&neighbour->dead_link);
	own->dead_count--;
	settle(own, neighbour);
}

static void
forget_the_dead(struct ul_timer *timer)
{
	struct ul_routing_core *own = UL_CONTAINER(timer, struct ul_routing_core, forget);

	UL_LIST_FOREACH(node, &own->dead) {
		struct ul_neighbour *neighbour = UL_CONTAINER(node, struct ul_neighbour, dead_link);

		if (own->core->exec.now - neighbour->probed_at >= FORGET_MS * UL_MS)
			ul_neighbour_revive(own, neighbour);
	}
	if (own->dead_count != 0)
		ul_timer_start(&own->core->exec.timers, timer, FORGET_MS);
}

static void serve_all(struct ul_call *call);

/* Waiting messages are served from a call, since a buffer is mostly returned inside a link. */
static void
schedule(struct ul_routing_core *own)
{
	if (!own->serving)
		ul_exec_send(&own->core->exec, &own->core->exec, &own->serve, serve_all);
	own->serving = true;
}

static void
note_peak(struct ul_router_pool *pool)
{
	uint64_t demand = pool->used + pool->waiting;

	if (demand > pool->peak)
		atomic_store_explicit(&pool->peak, demand, memory_order_relaxed);
}

static void
make_ready(struct ul_router_pool *pool, struct ul_neighbour *to)
{
	struct ul_neighbour_share *share = &to->shares[number_of(pool)];

	if (ul_list_empty(&share->waiting) || !ul_list_empty(&share->ready_link))
		return;
	ul_list_append(&pool->ready[to->ni_index], &share->ready_link);
	pool->ready_mask |= UINT64_C(1) << to->ni_index;
}

/* @rx keeps the caller's reference to @neighbour, which is NULL for the list of unplaced messages.
 */
static void
enqueue(struct ul_router_pool *pool, struct ul_rx *rx, struct ul_neighbour *neighbour,
	struct ul_list *queue)
{
	rx->transit = neighbour;
	rx->listed = true;
	ul_list_append(queue, &rx->link);
	ul_count(&pool->waiting, 1);
	note_peak(pool);
}

void
ul_transit_unqueue(struct ul_routing_core *own, struct ul_rx *rx)
{
	struct ul_router_pool *pool = pool_for(own, rx);
	struct ul_neighbour *neighbour = rx->transit;

	rx->transit = NULL;
	rx->listed = false;
	ul_list_remove(&rx->link);
	ul_count(&pool->waiting, -1);
	if (neighbour == NULL)
		return;
	if (ul_list_empty(&neighbour->shares[number_of(pool)].waiting))
		ul_list_remove(&neighbour->shares[number_of(pool)].ready_link);
	release_neighbour(own, neighbour);
}

/* Have the messages on @queue, or only the first, routed afresh. */
static void
unplace(struct ul_routing_core *own, struct ul_list *queue, bool all)
{
	UL_LIST_FOREACH(node, queue) {
		struct ul_rx *rx = UL_CONTAINER(node, struct ul_rx, link);

		ul_transit_unqueue(own, rx);
		enqueue(pool_for(own, rx), rx, NULL, &own->unplaced);
		schedule(own);
		if (!all)
			return;
	}
}

void
ul_neighbour_died(struct ul_routing_core *own, struct ul_neighbour *neighbour)
{
	/* A sender can name any number of nodes. One that is forgotten is just dialled again. */
	if (own->dead_count == UL_MAX_DEAD)
		ul_neighbour_revive(own,
				    UL_CONTAINER(own->dead.next, struct ul_neighbour, dead_link));
	ul_list_append(&own->dead, &neighbour->dead_link);
	own->dead_count++;
	neighbour->dead = true;
	neighbour->opened = *ul_channel_opens(own->core->runtime, neighbour->nid);
	neighbour->probed_at = own->core->exec.now;
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
		unplace(own, &neighbour->shares[i].waiting, true);
	if (!ul_timer_running(&own->forget))
		ul_timer_start(&own->core->exec.timers, &own->forget, FORGET_MS);
}

/* While the pool cannot grow, what it has is shared out. */
static uint32_t
limit_of(struct ul_router_pool *pool)
{
	const struct ul_route_table *table = ul_table_of(pool->owner);
	uint32_t limit = table->limits[number_of(pool)];

	if (UL_UNLIKELY(ul_pool_is_stunted(pool->set)))
		return UL_MIN(limit, UL_MAX(pool->allocated, table->ni_count));
	return limit;
}

static bool
may_take(struct ul_router_pool *pool, const struct ul_neighbour *to)
{
	uint32_t limit = limit_of(pool), used = (uint32_t)pool->used;
	uint32_t nis = ul_table_of(pool->owner)->ni_count;
	uint32_t kept = nis - UL_MIN(pool->holders, nis), held = to->shares[number_of(pool)].held;

	if (pool->held[to->ni_index] == 0)
		return true;
	return used + kept < limit && 2 * held < limit - used;
}

static struct ul_transit *
take_buffer(struct ul_router_pool *pool, struct ul_neighbour *to)
{
	struct ul_transit *transit = ul_pool_get(pool->set);

	if (transit == NULL) {
		if (ul_list_empty(&pool->waiter.link))
			ul_pool_wait(pool->set, &pool->waiter, false);
		return NULL;
	}
	transit->to = to;
	to->refs++;
	to->shares[number_of(pool)].held++;
	pool->holders += pool->held[to->ni_index]++ == 0;
	ul_count(&pool->used, 1);
	note_peak(pool);
	return transit;
}

static void
leave_unplaced(struct ul_routing_core *own, struct ul_rx *rx)
{
	enqueue(pool_for(own, rx), rx, NULL, &own->unplaced);
	if (ul_list_empty(&own->neighbour_waiter.link))
		ul_pool_wait(own->neighbour_pool, &own->neighbour_waiter, false);
}

/*
 * Give @rx, which is on no list, a buffer of @to's share. Otherwise queue it: behind its sender's
 * other payloads, or with *@exhausted at the head of @to's queue, because the pool has to grow.
 */
static struct ul_transit *
grant(struct ul_router_pool *pool, struct ul_rx *rx, struct ul_neighbour *to, bool *exhausted)
{
	struct ul_routing_core *own = pool->owner;
	struct ul_neighbour_share *sender = NULL;
	struct ul_neighbour *from = NULL;
	struct ul_transit *transit;

	if (rx->payload == NULL && rx->hdr.length != 0) {
		from = hold_neighbour(own, rx->via, rx->ni_core);
		if (from == NULL) {
			leave_unplaced(own, rx);
			return NULL;
		}
		sender = &from->shares[number_of(pool)];
		if (sender->filling >= UL_MAX(limit_of(pool) / FILLING_DIVISOR, 1U)) {
			enqueue(pool, rx, from, &sender->throttled);
			return NULL;
		}
	}
	transit = take_buffer(pool, to);
	*exhausted = transit == NULL;
	if (transit != NULL) {
		transit->from = from;
		if (sender != NULL)
			sender->filling++;
		return transit;
	}
	if (from != NULL)
		release_neighbour(own, from);
	to->refs++;
	enqueue(pool, rx, to, to->shares[number_of(pool)].waiting.next);
	make_ready(pool, to);
	return NULL;
}

struct ul_transit *
ul_transit_get(struct ul_routing_core *own, struct ul_rx *rx, const struct ul_hop *hop)
{
	struct ul_neighbour *to = hold_neighbour(own, hop->node, hop->ni_core);
	struct ul_router_pool *pool = pool_for(own, rx);
	struct ul_neighbour_share *share;
	struct ul_transit *transit;
	bool exhausted;

	if (to == NULL) {
		leave_unplaced(own, rx);
		return NULL;
	}
	share = &to->shares[number_of(pool)];
	if (!ul_list_empty(&share->waiting) || !ul_list_empty(&pool->ready[to->ni_index]) ||
	    !may_take(pool, to)) {
		enqueue(pool, rx, to, &share->waiting);
		make_ready(pool, to);
		schedule(own);
		return NULL;
	}
	transit = grant(pool, rx, to, &exhausted);
	release_neighbour(own, to);
	return transit;
}

void
ul_transit_filled(struct ul_transit *transit)
{
	struct ul_routing_core *own = transit->pool->owner;
	struct ul_neighbour_share *sender = &transit->from->shares[number_of(transit->pool)];

	/* The first may not be the next to take a buffer, so the last payload releases them all. */
	sender->filling--;
	unplace(own, &sender->throttled, sender->filling == 0);
	release_neighbour(own, transit->from);
	transit->from = NULL;
}

void
ul_transit_put(struct ul_transit *transit)
{
	struct ul_router_pool *pool = transit->pool;
	struct ul_neighbour *to = transit->to;

	to->shares[number_of(pool)].held--;
	pool->holders -= --pool->held[to->ni_index] == 0;
	ul_count(&pool->used, -1);
	ul_pool_put(pool->set, transit);
	make_ready(pool, to);
	release_neighbour(pool->owner, to);
	if (pool->ready_mask != 0)
		schedule(pool->owner);
}

/*
 * Serve the first neighbour that is ready on one interface. Returns false if none can be served. A
 * neighbour that holds a buffer leaves the list when it is refused: it returns with that buffer.
 */
static bool
serve_one(struct ul_router_pool *pool, unsigned ni_index)
{
	struct ul_list *ready = &pool->ready[ni_index];
	struct ul_neighbour_share *share =
		UL_LIST_FIRST(ready, struct ul_neighbour_share, ready_link);
	struct ul_transit *transit;
	struct ul_neighbour *to;
	bool exhausted = false;
	struct ul_rx *rx;

	if (share == NULL) {
		pool->ready_mask &= ~(UINT64_C(1) << ni_index);
		return false;
	}
	rx = UL_CONTAINER(share->waiting.next, struct ul_rx, link);
	to = rx->transit;
	if (!may_take(pool, to)) {
		if (share->held != 0)
			ul_list_remove(&share->ready_link);
		return share->held != 0;
	}
	to->refs++;
	ul_list_move(ready, &share->ready_link);
	ul_transit_unqueue(pool->owner, rx);
	transit = grant(pool, rx, to, &exhausted);
	release_neighbour(pool->owner, to);
	if (transit != NULL)
		ul_forward_granted(rx, transit);
	return !exhausted;
}

static void
serve_pool(struct ul_router_pool *pool)
{
	for (uint64_t mask = pool->ready_mask; mask != 0;) {
		uint64_t later = mask >> pool->turn >> 1 << pool->turn << 1;

		pool->turn = (unsigned)__builtin_ctzll(later != 0 ? later : mask);
		if (!serve_one(pool, pool->turn))
			mask &= ~(UINT64_C(1) << pool->turn);
	}
}

static void
serve_all(struct ul_call *call)
{
	struct ul_routing_core *own = UL_CONTAINER(call, struct ul_routing_core, serve);
	struct ul_list round;

	own->serving = false;
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
		serve_pool(&own->pools[i]);
	ul_list_init(&round);
	ul_list_splice(&round, &own->unplaced);
	while (!ul_list_empty(&round)) {
		struct ul_rx *rx = UL_CONTAINER(round.next, struct ul_rx, link);

		ul_transit_unqueue(own, rx);
		ul_forward_again(own, rx);
	}
}

static void
evict_from(struct ul_list *queue, const struct ul_ni_core *ni_core)
{
	UL_LIST_FOREACH(node, queue)
		if (UL_CONTAINER(node, struct ul_rx, link)->ni_core == ni_core)
			ul_transit_evict(UL_CONTAINER(node, struct ul_rx, link));
}

void
ul_transit_evict_all(struct ul_routing_core *own, const struct ul_ni_core *ni_core)
{
	evict_from(&own->unplaced, ni_core);
	UL_LIST_FOREACH(node, &own->neighbours) {
		struct ul_neighbour *neighbour = UL_CONTAINER(node, struct ul_neighbour, link);

		neighbour->refs++;
		for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++) {
			evict_from(&neighbour->shares[i].waiting, ni_core);
			evict_from(&neighbour->shares[i].throttled, ni_core);
		}
		release_neighbour(own, neighbour);
	}
}

/* Thread: the slow thread, for this and the next two functions. */
static int
fill_buffers(struct ul_pool *items, void *ctx)
{
	struct ul_router_pool *pool = ctx;
	const struct ulnet_core *core = pool->owner->core;
	const struct ul_chunk_spec spec = {
		.size = (size_t)items->count * pool->buffer_size,
		.node = core->node,
		.kind = UL_REGION_HEAP,
	};
	struct ul_chunk *chunk = NULL;
	int rc = spec.size != 0 ? ul_chunk_create(ul_mem_of(core->runtime), &spec, &chunk) : 0;

	if (rc != 0)
		return rc;
	items->data = chunk;
	for (uint32_t slot = 0; slot < items->count; slot++) {
		struct ul_transit *transit = ul_pool_item(items, slot);

		transit->pool = pool;
		transit->buf.addr =
			chunk != NULL ? chunk->base + (size_t)slot * pool->buffer_size : NULL;
		transit->tx.buf = &transit->buf;
		ul_list_init(&transit->tx.link);
	}
	pool->allocated += items->count;
	return 0;
}

static void
drain_buffers(struct ul_pool *items, void *ctx)
{
	struct ul_router_pool *pool = ctx;
	const struct ul_chunk *chunk = items->data;

	pool->allocated -= items->count;
	if (chunk != NULL)
		ul_region_retire(chunk->region);
}

static int
fill_neighbours(struct ul_pool *items, void *ctx)
{
	(void)ctx;
	for (uint32_t slot = 0; slot < items->count; slot++) {
		struct ul_neighbour *neighbour = ul_pool_item(items, slot);

		for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++) {
			ul_list_init(&neighbour->shares[i].waiting);
			ul_list_init(&neighbour->shares[i].ready_link);
			ul_list_init(&neighbour->shares[i].throttled);
		}
	}
	return 0;
}

static void
buffer_available(struct ul_pool_waiter *waiter)
{
	schedule(UL_CONTAINER(waiter, struct ul_router_pool, waiter)->owner);
}

static void
neighbour_available(struct ul_pool_waiter *waiter)
{
	schedule(UL_CONTAINER(waiter, struct ul_routing_core, neighbour_waiter));
}

static int
init_pool(struct ul_routing_core *own, unsigned number)
{
	static const struct {
		const char *name;
		uint32_t per_pool;
	} kinds[ULNET_ROUTER_POOLS] = {
		{"tiny router buffers", 1024},
		{"small router buffers", 1024},
		{"large router buffers", 16},
	};
	struct ul_router_pool *pool = &own->pools[number];
	const struct ul_pool_config config = {
		.name = kinds[number].name,
		.item_size = sizeof(struct ul_transit),
		.first_pool = FIRST_BUFFERS,
		.per_pool = kinds[number].per_pool,
		.max_items = ul_router_max_buffers(number),
		.idle_ms = MAX_IDLE_MS,
		.kind = UL_POOL_ROUTER,
		.deferred = true,
		.fill = fill_buffers,
		.drain = drain_buffers,
		.ctx = pool,
	};

	pool->owner = own;
	pool->buffer_size = ul_router_buffer_size(number);
	pool->waiter.fn = buffer_available;
	ul_list_init(&pool->waiter.link);
	for (unsigned i = 0; i < UL_MAX_NIS; i++)
		ul_list_init(&pool->ready[i]);
	return ul_pool_set_create(own->core, &config, &pool->set);
}

int
ul_router_pools_init(struct ul_routing_core *own)
{
	static const struct ul_pool_config neighbours = {
		.name = "records of a router's neighbours",
		.item_size = sizeof(struct ul_neighbour),
		.first_pool = FIRST_NEIGHBOURS,
		.per_pool = NEIGHBOURS_PER_POOL,
		.max_items = UL_POOL_MAX_ITEMS,
		.idle_ms = MAX_IDLE_MS,
		.deferred = true,
		.fill = fill_neighbours,
	};
	int rc = ul_pool_set_create(own->core, &neighbours, &own->neighbour_pool);

	ul_list_init(&own->neighbours);
	ul_list_init(&own->dead);
	ul_list_init(&own->unplaced);
	ul_list_init(&own->neighbour_waiter.link);
	own->neighbour_waiter.fn = neighbour_available;
	ul_timer_init(&own->forget, forget_the_dead);
	for (unsigned i = 0; rc == 0 && i < ULNET_ROUTER_POOLS; i++)
		rc = init_pool(own, i);
	return rc;
}

void
ul_router_pools_fini(struct ul_routing_core *own)
{
	ul_timer_stop(&own->forget);
	ul_pool_set_destroy(own->neighbour_pool);
	for (unsigned i = 0; i < ULNET_ROUTER_POOLS; i++)
		ul_pool_set_destroy(own->pools[i].set);
}
