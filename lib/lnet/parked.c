/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding the parked PUTs that a new buffer may match, at a cost that does not depend on how many
 * others are parked.
 *
 * A portal's parked PUTs are hashed under each of the patterns that were exposed most recently. A
 * new entry's key travels as an offer, first to the entry's own core and then to the other cores on
 * which PUTs wait. There it wakes the oldest PUT with that key. For as long as the entry is still
 * in the match table, the offer then wakes two more, four more, and so on. With no offer free in
 * the pool, all PUTs of the portal are woken.
 *
 * A core that never exposes on the portal would get no buffer while PUTs wait on the entry's core.
 * So such cores and the entry's core take turns at getting the offer first.
 *
 * No wake-up is lost: a core joins a portal's waiters before it reads the servers, and joins the
 * servers before it reads the waiters. A PUT that is searching when an offer arrives sees the
 * portal's epoch change, and searches again.
 */
#include "lnet/parked.h"

#include "lnet/match.h"

#define FIRST_OFFERS 64
#define OFFERS_PER_POOL 4096
#define MAX_OFFERS 65536
#define TURN_NS 200000   /* the core whose turn it is may have stopped polling */
#define SKIPPED_TURNS 64 /* after a turn that was late, or found no PUT with the key */

struct offer {
	struct ul_pool_item item;
	struct ul_call call;
	struct ul_list link;       /* on the offers of the portal, on the waiter */
	struct ulnet_core *origin; /* the entry's core, which owns the offer's pool */
	struct ulnet_core *waiter;
	ulnet_handle_t handle;
	uint64_t bits, ignore, nid;
	uint32_t portal;
	uint32_t batch; /* how many PUTs to wake next */
	uint64_t after; /* the order of the last PUT that was woken */
	bool has_woken; /* this batch is on the retry list, or has been matched */
	bool exhausted; /* the waiter has no further PUT with the key */
};

int
ul_parked_init(struct ulnet_core *core)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);

	for (unsigned i = 0; i < ULNET_PORTALS; i++) {
		ul_list_init(&lnet->portals[i].parked);
		ul_list_init(&lnet->portals[i].retry);
		ul_list_init(&lnet->portals[i].offers);
		ul_list_init(&lnet->portals[i].held);
	}
	for (unsigned i = 0; i < UL_PARKED_INDEXES; i++) {
		lnet->parked[i] = ul_alloc(core->runtime, sizeof(struct ul_hash_table), core->node);
		if (lnet->parked[i] == NULL)
			return -ENOMEM;
	}
	return ul_pool_set_create(core,
				  &(struct ul_pool_config){
					  .name = "offers to waiting PUTs",
					  .item_size = sizeof(struct offer),
					  .first_pool = FIRST_OFFERS,
					  .per_pool = OFFERS_PER_POOL,
					  .max_items = MAX_OFFERS,
					  .counters = &core->counters,
				  },
				  &lnet->offer_pool);
}

void
ul_parked_fini(struct ulnet_core *core)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(core);

	ul_pool_set_destroy(lnet->offer_pool);
	for (unsigned i = 0; i < UL_PARKED_INDEXES; i++)
		ul_free(core->runtime, lnet->parked[i], sizeof(struct ul_hash_table));
}

static struct ul_list *
bucket_of(struct ul_lnet_core *lnet, unsigned slot, uint32_t portal, uint64_t bits, uint64_t nid)
{
	return ul_hash_bucket(lnet->parked[slot],
			      ul_match_hash(portal * UINT64_C(0xc4ceb9fe1a85ec53), bits, nid));
}

static void
add_to_index(struct ul_lnet_core *lnet, unsigned slot, struct ul_rx *rx)
{
	const struct ul_parked_index *index = &lnet->portals[rx->hdr.portal].indexes[slot];

	ul_list_append(bucket_of(lnet, slot, rx->hdr.portal, rx->hdr.match_bits & ~index->ignore,
				 ul_sender_key(index->senders, rx->sender)),
		       &rx->index_links[slot]);
}

void
ul_parked_add(struct ul_rx *rx)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(rx->ni_core->core);
	struct ul_portal *portal = &lnet->portals[rx->hdr.portal];
	uint64_t name = ul_path_name(rx->ni_core->core, rx->sender);

	/* Discovery has joined the sender to another NID, and new buffers are offered by that name.
	 */
	if (name != rx->sender) {
		ul_parked_remove(rx);
		rx->sender = name;
	}
	rx->resting = true;
	if (rx->order != 0)
		return;
	rx->order = ++portal->last_order;
	ul_list_append(&portal->parked, &rx->parked_link);
	for (unsigned slot = 0; slot < UL_PARKED_INDEXES; slot++) {
		ul_list_init(&rx->index_links[slot]);
		if (portal->indexes[slot].used != 0)
			add_to_index(lnet, slot, rx);
	}
}

void
ul_parked_remove(struct ul_rx *rx)
{
	rx->resting = false;
	if (rx->order == 0)
		return;
	rx->order = 0;
	ul_list_remove(&rx->parked_link);
	for (unsigned slot = 0; slot < UL_PARKED_INDEXES; slot++)
		ul_list_remove(&rx->index_links[slot]);
}

void
ul_parked_queue(struct ul_rx *rx, struct ul_list *list)
{
	rx->resting = false;
	rx->listed = true;
	ul_list_append(list, &rx->link);
	ul_lnet_core_of(rx->ni_core->core)->retrying |= UINT64_C(1) << rx->hdr.portal;
}

/* The slot of the index for the offer's pattern. A new index replaces the least recently used. */
static unsigned
index_for(const struct offer *offer)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(offer->waiter);
	struct ul_portal *portal = &lnet->portals[offer->portal];
	struct ul_parked_index wanted = {offer->ignore, ul_senders_of(offer->nid),
					 ++portal->last_order};
	unsigned oldest = 0;

	for (unsigned slot = 0; slot < UL_PARKED_INDEXES; slot++) {
		struct ul_parked_index *index = &portal->indexes[slot];

		if (index->used != 0 && index->ignore == wanted.ignore &&
		    index->senders == wanted.senders) {
			*index = wanted;
			return slot;
		}
		if (index->used < portal->indexes[oldest].used)
			oldest = slot;
	}
	portal->indexes[oldest] = wanted;
	UL_LIST_FOREACH(node, &portal->parked) {
		struct ul_rx *rx = UL_CONTAINER(node, struct ul_rx, parked_link);

		ul_count(&offer->waiter->counters.match_steps, 1);
		ul_list_remove(&rx->index_links[oldest]);
		add_to_index(lnet, oldest, rx);
	}
	return oldest;
}

static bool
has_key(const struct ul_rx *rx, const struct offer *offer)
{
	return rx->hdr.portal == offer->portal &&
	       (rx->hdr.match_bits & ~offer->ignore) == offer->bits &&
	       ul_sender_key(ul_senders_of(offer->nid), rx->sender) == offer->nid;
}

static void
wake_batch(struct offer *offer)
{
	struct ul_lnet_core *lnet = ul_lnet_core_of(offer->waiter);
	unsigned slot = index_for(offer);
	uint32_t left = offer->batch;

	UL_LIST_FOREACH(node, bucket_of(lnet, slot, offer->portal, offer->bits, offer->nid)) {
		struct ul_rx *rx = UL_CONTAINER(node - slot, struct ul_rx, index_links);

		ul_count(&offer->waiter->counters.match_steps, 1);
		if (!rx->resting || rx->order <= offer->after || !has_key(rx, offer))
			continue;
		offer->after = rx->order;
		ul_parked_queue(rx, &lnet->portals[offer->portal].retry);
		if (--left == 0)
			break;
	}
	offer->has_woken = true;
	offer->exhausted = left != 0;
}

void
ul_parked_wake_all(struct ulnet_core *core, unsigned index)
{
	struct ul_portal *portal = &ul_lnet_core_of(core)->portals[index];

	portal->epoch++;
	UL_LIST_FOREACH(node, &portal->parked) {
		struct ul_rx *rx = UL_CONTAINER(node, struct ul_rx, parked_link);

		ul_count(&core->counters.match_steps, 1);
		if (rx->resting)
			ul_parked_queue(rx, &portal->retry);
	}
}

void
ul_parked_wake_senders(struct ulnet_core *core,
		       bool (*chosen)(const struct ulnet_core *core, uint64_t sender))
{
	for (unsigned i = 0; i < ULNET_PORTALS; i++) {
		struct ul_portal *portal = &ul_lnet_core_of(core)->portals[i];

		portal->epoch++;
		UL_LIST_FOREACH(node, &portal->parked) {
			struct ul_rx *rx = UL_CONTAINER(node, struct ul_rx, parked_link);

			if (!rx->resting || !chosen(core, rx->sender))
				continue;
			/* Out of the indexes, since its name is a part of their keys. */
			ul_parked_remove(rx);
			rx->sender = ul_path_name(core, rx->sender);
			ul_parked_queue(rx, &portal->retry);
		}
	}
}

static void
notify(struct ulnet_core *core, unsigned index)
{
	atomic_fetch_or(&ul_lnet_core_of(core)->notified, UINT64_C(1) << index);
	ul_exec_wake(&core->exec);
}

static int
next_waiter(struct ul_runtime *runtime, unsigned index, int after, unsigned except)
{
	return ul_shared_core_set_next(&ul_lnet_of(runtime)->waiters[index], (unsigned)(after + 1),
				       except);
}

void
ul_parked_notify_all(struct ul_runtime *runtime, unsigned index)
{
	for (int i = -1; (i = next_waiter(runtime, index, i, UL_MAX_CORES)) >= 0;)
		notify(runtime->cores[i], index);
}

/* An offer that has woken PUTs before stays ahead of newer offers. */
static void
on_offered(struct ul_call *call)
{
	struct offer *offer = UL_CONTAINER(call, struct offer, call);
	struct ul_lnet_core *lnet = ul_lnet_core_of(offer->waiter);
	struct ul_portal *portal = &lnet->portals[offer->portal];

	if (offer->after == 0) {
		portal->epoch++;
		ul_list_append(&portal->offers, &offer->link);
	} else {
		ul_list_prepend(&portal->offers, &offer->link);
	}
	lnet->retrying |= UINT64_C(1) << offer->portal;
}

static void
pass(struct offer *offer, struct ulnet_core *from, struct ulnet_core *to, ul_call_fn *fn)
{
	if (from == to)
		fn(&offer->call);
	else
		ul_exec_send(&from->exec, &to->exec, &offer->call, fn);
}

/* Returns NULL if the pool has no offer. */
static const struct offer *
offer_to(struct ulnet_core *waiter, const struct ul_entry *entry)
{
	struct ulnet_core *origin = entry->md.core;
	struct offer *offer = ul_pool_get(ul_lnet_core_of(origin)->offer_pool);

	if (offer == NULL)
		return NULL;
	*offer = (struct offer){
		.item = offer->item,
		.origin = origin,
		.waiter = waiter,
		.handle = entry->md.handle,
		.bits = entry->bits,
		.ignore = entry->ignore,
		.nid = entry->nid,
		.portal = entry->portal,
		.batch = 1,
	};
	pass(offer, origin, waiter, on_offered);
	return offer;
}

static void
offer_to_other_cores(const struct ul_entry *entry)
{
	const struct ulnet_core *origin = entry->md.core;

	for (int i = -1; (i = next_waiter(origin->runtime, entry->portal, i, origin->index)) >= 0;)
		if (offer_to(origin->runtime->cores[i], entry) == NULL)
			notify(origin->runtime->cores[i], entry->portal);
}

/* The next core, from index @first on, that has PUTs waiting and has never exposed a buffer. */
static int
next_waiter_only(const struct ul_entry *entry, unsigned first)
{
	const struct ulnet_core *origin = entry->md.core;
	struct ul_shared_core_set *servers = &ul_lnet_of(origin->runtime)->servers[entry->portal];
	int i = (int)first - 1;

	do
		i = next_waiter(origin->runtime, entry->portal, i, origin->index);
	while (i >= 0 && ul_shared_core_set_next(servers, (unsigned)i, UL_MAX_CORES) == i);
	return i;
}

/* If it is another core's turn, offer @entry there before the PUTs of its own core are woken. */
static void
give_turn(struct ul_portal *portal, const struct ul_entry *entry)
{
	struct ulnet_core *origin = entry->md.core;
	const struct offer *offer;
	int next;

	if (portal->turn_offer != NULL)
		return;
	if (portal->turns_to_skip != 0) {
		portal->turns_to_skip--;
		return;
	}
	next = next_waiter_only(entry, portal->next_turn);
	portal->next_turn = (uint32_t)(next + 1);
	offer = next >= 0 ? offer_to(origin->runtime->cores[next], entry) : NULL;
	if (offer == NULL)
		return;
	portal->turn_offer = &offer->call;
	portal->turn_until = ul_now(origin->runtime) + TURN_NS;
}

static void
end_turn(const struct offer *offer)
{
	struct ul_portal *portal = &ul_lnet_core_of(offer->origin)->portals[offer->portal];

	if (portal->turn_offer != &offer->call)
		return;
	portal->turn_offer = NULL;
	portal->turns_to_skip = offer->after == 0 || portal->turn_until == 0 ? SKIPPED_TURNS : 0;
	portal->turn_until = 0;
}

bool
ul_parked_awaits_turn(const struct ulnet_core *core, struct ul_portal *portal)
{
	if (portal->turn_until != 0 && ul_now(core->runtime) >= portal->turn_until)
		portal->turn_until = 0;
	return portal->turn_until != 0;
}

/* Thread: the offer's origin, which alone can tell whether the entry takes more PUTs. */
static void
on_returned(struct ul_call *call)
{
	struct offer *offer = UL_CONTAINER(call, struct offer, call);
	struct ul_md *md = ul_md_find(offer->origin, offer->handle);
	bool matchable = md != NULL && UL_CONTAINER(md, struct ul_entry, md)->matchable;
	bool at_origin = offer->waiter == offer->origin;

	if (matchable && !offer->exhausted) {
		offer->batch = UL_MIN(offer->batch, UINT32_MAX / 2) * 2;
		offer->has_woken = false;
		pass(offer, offer->origin, offer->waiter, on_offered);
		return;
	}
	end_turn(offer);
	ul_pool_put(ul_lnet_core_of(offer->origin)->offer_pool, offer);
	if (matchable && at_origin)
		offer_to_other_cores(UL_CONTAINER(md, struct ul_entry, md));
}

void
ul_parked_serve_offer(struct ulnet_core *core, unsigned index)
{
	struct ul_portal *portal = &ul_lnet_core_of(core)->portals[index];
	struct offer *offer = UL_CONTAINER(portal->offers.next, struct offer, link);

	if (!offer->has_woken) {
		wake_batch(offer);
		return;
	}
	ul_list_remove(&offer->link);
	pass(offer, core, offer->origin, on_returned);
}

void
ul_parked_offer(struct ul_entry *entry)
{
	struct ulnet_core *core = entry->md.core;
	struct ul_portal *portal = &ul_lnet_core_of(core)->portals[entry->portal];

	if (UL_UNLIKELY(!portal->served)) {
		portal->served = true;
		ul_shared_core_set_change(&ul_lnet_of(core->runtime)->servers[entry->portal],
					  core->index, true);
	}
	if (portal->lazy_count != 0) {
		give_turn(portal, entry);
		if (offer_to(core, entry) != NULL)
			return;
		ul_parked_wake_all(core, entry->portal);
	}
	offer_to_other_cores(entry);
}
