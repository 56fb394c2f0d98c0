/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting up LNet, and what it does in each poll. */
#include "lnet/parked.h"

#define ENTRIES_PER_POOL 1024U
#define OPS_FLOOR 128

static size_t
buckets_size(const struct ul_lnet_core *lnet)
{
	return sizeof(void *) << lnet->bucket_bits;
}

/* Deliver final events, and offer waiting PUTs to new buffers. Returns the work done. */
static UL_NOINLINE unsigned
deliver_all(struct ulnet_core *core)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	unsigned work = 0;

	if (UL_UNLIKELY((lnet->retrying |
			 atomic_load_explicit(&lnet->notified, memory_order_relaxed)) != 0))
		work += ul_portals_retry(core);
	if (!ul_list_empty(&lnet->unsettled))
		work += ul_md_settle(core);
	if (ul_sent_count(&lnet->sent) != 0)
		work += ul_sent_report(&lnet->sent, core);
	return work;
}

/* Most polls have nothing to deliver, or only the events of PUTs that left at once. */
static unsigned
deliver(struct ulnet_core *core)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);

	if (!ul_list_empty(&lnet->unsettled) ||
	    (lnet->retrying | atomic_load_explicit(&lnet->notified, memory_order_relaxed)) != 0)
		return deliver_all(core);
	return ul_sent_count(&lnet->sent) != 0 ? ul_sent_report(&lnet->sent, core) : 0;
}

static bool
has_events(const struct ulnet_core *core)
{
	const struct ul_lnet_core *lnet = ul_lnet_core_of(core);

	return lnet->retrying != 0 || lnet->notified != 0 || !ul_list_empty(&lnet->unsettled) ||
	       ul_sent_count(&lnet->sent) != 0;
}

static int
init_core(struct ulnet_core *core, uint32_t max_exposed)
{
	struct ul_runtime *runtime = core->runtime;
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	/* The first serial number depends on the incarnation, so that old handles stay stale. */
	uint64_t serial = (uint64_t)ul_hash(runtime->env.incarnation, 32) << 1 | 1;

	core->deliver = deliver;
	core->has_events = has_events;
	lnet->stamp = runtime->env.incarnation;
	lnet->next_handle = serial << UL_HANDLE_SERIAL_SHIFT | (uint64_t)core->index
								       << UL_HANDLE_CORE_SHIFT;
	ul_list_init(&lnet->unsettled);
	for (lnet->bucket_bits = 1; 1U << lnet->bucket_bits < max_exposed;)
		lnet->bucket_bits++;
	lnet->buckets = ul_alloc(runtime, buckets_size(lnet), core->node);
	lnet->spares = ul_alloc(runtime, sizeof(*lnet->spares), core->node);
	if (lnet->spares == NULL || lnet->buckets == NULL || ul_parked_init(core) != 0 ||
	    ul_once_init(core) != 0)
		return -ENOMEM;
	return ul_pool_set_create(core,
				  &(struct ul_pool_config){
					  .name = "match entries",
					  .item_size = sizeof(struct ul_entry),
					  .per_pool = UL_MIN(ENTRIES_PER_POOL, max_exposed),
					  .max_items = 1U << lnet->bucket_bits,
					  .counters = &core->counters,
				  },
				  &lnet->pools[UL_ENTRY_POOL]);
}

int
ul_lnet_init(struct ul_runtime *runtime, uint32_t max_exposed)
{
	int rc = 0;

	ul_lnet_of(runtime)->max_exposed = max_exposed;
	ul_settings_init(&ul_lnet_of(runtime)->settings);
	ul_peers_init(runtime);
	for (unsigned i = 0; i < runtime->core_count && rc == 0; i++)
		rc = init_core(runtime->cores[i], max_exposed);
	return rc == 0 ? 0 : UL_FAIL(rc, "out of memory for the match tables: lower max_exposed");
}

void
ul_lnet_fini(struct ul_runtime *runtime)
{
	ul_routing_fini(runtime);
	ul_peers_fini(runtime);
	ul_udsp_fini(runtime);
	for (unsigned i = 0; i < runtime->core_count; i++) {
		struct ul_lnet_core *lnet = ul_lnet_core_of(runtime->cores[i]);

		ul_pool_set_destroy(lnet->pools[UL_ENTRY_POOL]);
		ul_parked_fini(runtime->cores[i]);
		ul_once_fini(runtime->cores[i]);
		ul_free(runtime, lnet->spares, sizeof(*lnet->spares));
		ul_free(runtime, lnet->buckets, buckets_size(lnet));
	}
}

/* The recent path is 0@lo when there is no other, so that no send has to check for an unset one. */
static void
make_loopback_recent(struct ul_ni_core *loopback)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(loopback->core);

	lnet->recent_nid = ul_nid_unpack(UL_NID_LO);
	lnet->recent = (struct ul_path){loopback, UL_NID_LO, UL_NID_LO};
	lnet->peers.recent_use = NULL;
	lnet->peers.batch.room = 0;
}

void
ul_path_forget_recent(struct ulnet_core *core)
{
	ul_routing_forget_paths(core);
	make_loopback_recent(ul_links_of(core->runtime)->nis[0]->cores[core->index]);
}

int
ul_lnet_ni_core_init(struct ul_ni_core *ni_core)
{
	uint32_t first = ul_ni_share(ni_core->ni, ni_core->ni->tunables.ntx, OPS_FLOOR);
	int rc;

	if (ni_core->ni->index == 0)
		make_loopback_recent(ni_core);
	rc = ul_op_pool_create(ni_core, first);
	return rc == 0 ? ul_dispatch_init(ni_core) : rc;
}

void
ul_lnet_ni_core_publish(struct ul_ni_core *ni_core)
{
	__atomic_store_n(&ul_lnet_core_of(ni_core->core)->pools[ni_core->ni->index],
			 ni_core->op_pool, __ATOMIC_RELEASE);
}

bool
ul_lnet_ni_core_close(struct ul_ni_core *ni_core, bool force)
{
	ul_routed_close_ni_core(ni_core, force);
	return ni_core->link->close_ni_core(ni_core, force);
}

void
ul_lnet_ni_core_leave(struct ul_ni_core *ni_core)
{
	ul_path_forget_recent(ni_core->core);
}

bool
ul_lnet_ni_core_retire(struct ul_ni_core *ni_core)
{
	ul_lnet_core_of(ni_core->core)->pools[ni_core->ni->index] = NULL;
	return ul_pool_set_retire(ni_core->op_pool);
}

void
ul_lnet_ni_core_fini(struct ul_ni_core *ni_core)
{
	ul_pool_set_destroy(ni_core->op_pool);
	ul_dispatch_fini(ni_core);
}
