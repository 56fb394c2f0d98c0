/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The match table of a core. Entries are hashed by portal, pattern, match bits and peer, so the
 * cost of a lookup does not depend on the number of entries.
 */
#ifndef UL_LNET_MATCH_H
#define UL_LNET_MATCH_H

#include "lnet/md.h"

int ul_match_insert(struct ul_lnet_core *lnet, struct ul_entry *entry);

/* Does nothing if @entry is not in the table. */
void ul_match_remove(struct ul_lnet_core *lnet, struct ul_entry *entry);

/* The oldest entry with @oldest's key that allows @flag and @pid, or NULL. */
struct ul_entry *ul_match_same_key(struct ulnet_core *core, struct ul_entry *oldest, uint32_t flag,
				   uint32_t pid);

/* The kind of senders that an entry with this @nid takes. */
static inline enum ul_senders
ul_senders_of(uint64_t nid)
{
	return nid == 0 ? UL_ANY_SENDER : ul_nid_process(nid) == 0 ? UL_ONE_HOST : UL_ONE_PROCESS;
}

/* The NID that an entry of this kind must have to match a request @from a sender. */
static inline uint64_t
ul_sender_key(enum ul_senders senders, uint64_t from)
{
	return senders == UL_ANY_SENDER ? 0 : senders == UL_ONE_HOST ? ul_nid_host(from) : from;
}

static inline uint64_t
ul_match_hash(uint64_t salt, uint64_t bits, uint64_t nid)
{
	return bits + salt + nid * UINT64_C(0xff51afd7ed558ccd);
}

static inline struct ul_entry **
ul_match_bucket(const struct ul_lnet_core *lnet, uint64_t salt, uint64_t bits, uint64_t nid)
{
	uint64_t key = ul_match_hash(salt, bits, nid);

	/* Fold the halves, so that keys which differ only in their top bits spread too. */
	return &lnet->buckets[ul_hash(key ^ key >> 32, lnet->bucket_bits)];
}

static inline bool
ul_entry_has_key(const struct ul_entry *entry, uint32_t portal, uint64_t ignore, uint64_t bits,
		 uint64_t nid)
{
	return entry->bits == bits && entry->ignore == ignore && entry->nid == nid &&
	       entry->portal == portal;
}

/* The entry for a request on a valid portal; @flag is ULNET_EXPOSE_PUT or ULNET_EXPOSE_GET. */
static UL_INLINE struct ul_entry *
ul_match_find(struct ulnet_core *core, const struct ul_hdr *hdr, uint64_t from, uint32_t flag)
{
	const struct ul_lnet_core *lnet = ul_lnet_core_of(core);
	const struct ul_portal *portal = &lnet->portals[hdr->portal];
	struct ul_entry *best = NULL;

	for (uint32_t i = 0; i < portal->pattern_count; i++) {
		const struct ul_match_pattern *pattern = &portal->patterns[i];
		uint64_t bits = hdr->match_bits & ~pattern->ignore;
		uint64_t nid = ul_sender_key(pattern->senders, from);
		struct ul_entry *entry = *ul_match_bucket(lnet, pattern->salt, bits, nid);

		while (entry != NULL && UL_UNLIKELY(!ul_entry_has_key(
						entry, hdr->portal, pattern->ignore, bits, nid))) {
			ul_count(&core->counters.match_steps, 1);
			entry = entry->chain;
		}
		if (entry != NULL && UL_UNLIKELY(!(entry->flags & flag) || entry->pid != 0))
			entry = ul_match_same_key(core, entry, flag, hdr->pid);
		if (entry != NULL && (best == NULL || entry->rank < best->rank))
			best = entry;
	}
	return best;
}

#endif
