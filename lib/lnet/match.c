/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding to and taking from the match table. */
#include "lnet/match.h"

static struct ul_entry *
next_with_key(const struct ul_entry *entry)
{
	return UL_CONTAINER(entry->same_key.next, struct ul_entry, same_key);
}

struct ul_entry *
ul_match_same_key(struct ulnet_core *core, struct ul_entry *oldest, uint32_t flag, uint32_t pid)
{
	struct ul_entry *entry = oldest;

	while (!(entry->flags & flag) || (entry->pid != 0 && entry->pid != pid)) {
		ul_count(&core->counters.match_steps, 1);
		entry = next_with_key(entry);
		if (entry == oldest)
			return NULL;
	}
	return entry;
}

/* The entry's pattern, which is added if it is new. NULL if the portal has no room for it. */
static struct ul_match_pattern *
pattern_of(struct ul_portal *portal, const struct ul_entry *entry)
{
	enum ul_senders senders = ul_senders_of(entry->nid);
	uint32_t i = 0;

	for (; i < portal->pattern_count; i++)
		if (portal->patterns[i].ignore == entry->ignore &&
		    portal->patterns[i].senders == senders)
			return &portal->patterns[i];
	if (i == UL_MAX_PATTERNS)
		return NULL;
	portal->patterns[portal->pattern_count++] = (struct ul_match_pattern){
		.ignore = entry->ignore,
		.senders = senders,
		.salt = (entry->ignore * ULNET_PORTALS + entry->portal) *
			UINT64_C(0xc4ceb9fe1a85ec53),
	};
	return &portal->patterns[i];
}

/* The bucket's pointer to the oldest entry with @entry's key, or the NULL that ends the bucket. */
static struct ul_entry **
place_of(const struct ul_lnet_core *lnet, const struct ul_match_pattern *pattern,
	 const struct ul_entry *entry)
{
	struct ul_entry **place = ul_match_bucket(lnet, pattern->salt, entry->bits, entry->nid);

	while (*place != NULL &&
	       !ul_entry_has_key(*place, entry->portal, entry->ignore, entry->bits, entry->nid))
		place = &(*place)->chain;
	return place;
}

int
ul_match_insert(struct ul_lnet_core *lnet, struct ul_entry *entry)
{
	struct ul_match_pattern *pattern = pattern_of(&lnet->portals[entry->portal], entry);
	struct ul_entry **place;

	if (pattern == NULL)
		return -ENOSPC;
	lnet->last_match[entry->portal] = NULL;
	pattern->entries++;
	entry->matchable = true;
	/* Entries with ignore bits come first, and then the oldest. */
	entry->rank = lnet->next_rank++ | (uint64_t)(entry->ignore == 0) << 63;
	place = place_of(lnet, pattern, entry);
	if (*place != NULL) {
		ul_list_append(&(*place)->same_key, &entry->same_key);
	} else {
		ul_list_init(&entry->same_key);
		entry->chain = NULL;
		*place = entry;
	}
	return 0;
}

void
ul_match_remove(struct ul_lnet_core *lnet, struct ul_entry *entry)
{
	struct ul_portal *portal = &lnet->portals[entry->portal];
	struct ul_match_pattern *pattern;
	struct ul_entry **place;

	if (!entry->matchable)
		return;
	entry->matchable = false;
	lnet->last_match[entry->portal] = NULL;
	pattern = pattern_of(portal, entry);
	place = place_of(lnet, pattern, entry);
	if (*place == entry && ul_list_empty(&entry->same_key)) {
		*place = entry->chain;
	} else if (*place == entry) {
		*place = next_with_key(entry);
		(*place)->chain = entry->chain;
	}
	ul_list_remove(&entry->same_key);
	if (--pattern->entries == 0)
		*pattern = portal->patterns[--portal->pattern_count];
}
