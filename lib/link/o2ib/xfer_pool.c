/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pool of transfers that all the connections of one core draw on, so that an idle connection
 * holds none. The slow thread grows the pool ahead of need, and shrinks it after a burst.
 *
 * Flow control bounds what one connection takes: params.rx_hold and params.own_limit. Our own
 * requests wait if the pool is down to its reserve. A message that arrives cannot wait, so it may
 * use the reserve, and a poll takes no more completions than there are free transfers.
 */
#include "link/o2ib/xfer.h"

#define FIRST_POOL 512U
#define PER_POOL 2048U
#define RESERVE (2 * O2IB_BATCH)
/* These pools are not registered, so they are cheap to make again and need not linger. */
#define MAX_IDLE_MS 5000U

/* A room is only address space until a payload is copied to it. */
static size_t
rooms_size(const struct ul_pool *pool)
{
	return (size_t)pool->count * O2IB_MAX_EAGER;
}

static int
fill(struct ul_pool *pool, void *ctx)
{
	struct o2ib_ni_core *ni_core = ctx;
	const struct ulnet_core *core = ni_core->base.core;
	uint8_t *rooms = ul_alloc(core->runtime, rooms_size(pool), core->node);

	if (rooms == NULL)
		return UL_FAIL(-ENOMEM, "no address space for %u transfers: check `ulimit -v`",
			       pool->count);
	pool->data = rooms;
	for (uint32_t i = 0; i < pool->count; i++)
		o2ib_xfer_init(ul_pool_item(pool, i), ni_core, rooms + (size_t)i * O2IB_MAX_EAGER);
	return 0;
}

static void
drain(struct ul_pool *pool, void *ctx)
{
	const struct o2ib_ni_core *ni_core = ctx;

	ul_free(ni_core->base.core->runtime, pool->data, rooms_size(pool));
}

/* The pool has more than its reserve again. */
static void
replenished(struct ul_pool_waiter *waiter)
{
	struct o2ib_xfer_pool *pool = UL_CONTAINER(waiter, struct o2ib_xfer_pool, waiter);

	pool->scarce = false;
	pool->batch = O2IB_BATCH;
}

int
o2ib_xfer_pool_create(struct o2ib_ni_core *ni_core)
{
	struct o2ib_xfer_pool *pool = &ni_core->xfers;
	const struct ul_pool_config config = {
		.name = "transfers",
		.item_size = sizeof(struct o2ib_xfer),
		.first_pool = FIRST_POOL,
		.per_pool = PER_POOL,
		.max_items = UL_POOL_MAX_ITEMS,
		.reserve = RESERVE,
		.idle_ms = UL_MIN(ni_core->base.ni->tunables.pool_idle, MAX_IDLE_MS),
		.counters = &ni_core->base.counters,
		.fill = fill,
		.drain = drain,
		.ctx = ni_core,
	};
	int rc = ul_pool_set_create(ni_core->base.core, &config, &pool->set);

	if (rc != 0)
		return rc;
	ul_list_init(&pool->waiter.link);
	pool->waiter.fn = replenished;
	pool->batch = O2IB_BATCH;
	pool->next = ul_pool_get(pool->set);
	return 0;
}

void
o2ib_xfer_pool_destroy(struct o2ib_ni_core *ni_core)
{
	ul_pool_set_destroy(ni_core->xfers.set);
}

void
o2ib_xfer_pool_limit_batch(struct o2ib_xfer_pool *pool)
{
	pool->batch = UL_MIN(O2IB_BATCH, pool->set->total - ul_pool_in_use(pool->set));
}

struct o2ib_xfer *
o2ib_xfer_pool_take_reserved(struct o2ib_ni_core *ni_core)
{
	struct o2ib_xfer_pool *pool = &ni_core->xfers;
	struct o2ib_xfer *xfer = ul_pool_get_reserved(pool->set);

	assert(xfer != NULL);
	if (!pool->scarce)
		ul_pool_wait(pool->set, &pool->waiter, false);
	pool->scarce = true;
	o2ib_xfer_pool_limit_batch(pool);
	return xfer;
}

/* The pool set hands out the items of its lowest pool first. */
void
o2ib_xfer_pool_settle(struct o2ib_xfer_pool *pool)
{
	if (pool->next->item.pool->number == 0)
		return;
	ul_pool_put(pool->set, pool->next);
	pool->next = ul_pool_get_reserved(pool->set);
}
