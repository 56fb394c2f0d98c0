/* SPDX-License-Identifier: BSD-3-Clause */
/* The peers of a configuration, and the index of their NIDs. */
#include <stdlib.h>

#include "config/config.h"

struct owned {
	struct ulnet_nid nid;
	size_t peer;
};

int
ul_config_add_peer_nid(struct ulnet_config *config, struct ul_config_peer *peer,
		       const struct ulnet_nid *nid)
{
	struct ulnet_nid *nids;

	for (uint32_t i = 0; i < peer->count; i++)
		if (ulnet_nid_equal(&config->peer_nids[peer->first + i], nid))
			return 0;
	if (peer->count == ULNET_MAX_PEER_NIDS)
		return UL_FAIL_AT(peer->place, "this peer has too many NIDs: the limit is %d",
				  ULNET_MAX_PEER_NIDS);
	nids = ul_config_grow(config->peer_nids, config->peer_nid_count, sizeof(*nids));
	if (nids == NULL)
		return UL_CONFIG_NO_MEMORY();
	config->peer_nids = nids;
	nids[config->peer_nid_count++] = *nid;
	peer->count++;
	return 0;
}

int
ul_config_add_peer(struct ulnet_config *config, const struct ul_config_peer *peer)
{
	struct ul_config_peer *peers;

	if (peer->single_rail && peer->count > 1)
		return UL_FAIL_AT(
			peer->place,
			"a peer that is not Multi-Rail has one NID: set 'Multi-Rail: true', or "
			"make each NID a peer of its own");
	if (peer->count == 0)
		return 0;
	peers = ul_config_grow(config->peers, config->peer_count, sizeof(*peers));
	if (peers == NULL)
		return UL_CONFIG_NO_MEMORY();
	config->peers = peers;
	peers[config->peer_count++] = *peer;
	return 0;
}

/* By net first. */
static int
compare_nids(const void *a, const void *b)
{
	const struct ulnet_nid *left = a, *right = b;

	if (ul_net_of(left) != ul_net_of(right))
		return ul_net_of(left) < ul_net_of(right) ? -1 : 1;
	for (unsigned i = 0; i < 4; i++)
		if (left->addr[i] != right->addr[i])
			return left->addr[i] < right->addr[i] ? -1 : 1;
	return (left->process > right->process) - (left->process < right->process);
}

static int
compare_owned(const void *a, const void *b)
{
	const struct owned *left = a, *right = b;
	int order = compare_nids(&left->nid, &right->nid);

	return order != 0 ? order : (left->peer > right->peer) - (left->peer < right->peer);
}

/* Entries with one primary NID are one peer. Others cannot share a NID. */
static int
keep_distinct(struct ulnet_config *config, const struct owned *all)
{
	for (size_t i = 0; i < config->peer_nid_count; i++) {
		const struct ul_config_peer *peer = &config->peers[all[i].peer], *other;

		if (i == 0 || !ulnet_nid_equal(&all[i].nid, &all[i - 1].nid)) {
			config->sorted[config->sorted_count] = all[i].nid;
			config->owners[config->sorted_count++] = all[i].peer;
			continue;
		}
		other = &config->peers[all[i - 1].peer];
		if (!ulnet_nid_equal(ul_peer_nids(config, peer), ul_peer_nids(config, other)))
			return UL_FAIL_AT(peer->place,
					  "%s belongs to this peer and to that of %.128s:%u: "
					  "remove it from one",
					  UL_CONFIG_NID_TEXT(&all[i].nid), other->place.file,
					  other->place.line);
	}
	return 0;
}

int
ul_config_resolve_peers(struct ulnet_config *config)
{
	size_t count = config->peer_nid_count;
	struct owned *all = calloc(count + 1, sizeof(*all));
	int rc;

	config->sorted = calloc(count + 1, sizeof(*config->sorted));
	config->owners = calloc(count + 1, sizeof(*config->owners));
	if (all == NULL || config->sorted == NULL || config->owners == NULL) {
		free(all);
		return UL_CONFIG_NO_MEMORY();
	}
	for (size_t peer = 0; peer < config->peer_count; peer++)
		for (size_t i = 0, at = config->peers[peer].first; i < config->peers[peer].count;
		     i++)
			all[at + i] = (struct owned){config->peer_nids[at + i], peer};
	qsort(all, count, sizeof(*all), compare_owned);
	rc = keep_distinct(config, all);
	free(all);
	return rc;
}

const struct ul_config_peer *
ul_config_find_peer(const struct ulnet_config *config, const struct ulnet_nid *nid)
{
	const struct ulnet_nid *found =
		bsearch(nid, config->sorted, config->sorted_count, sizeof(*nid), compare_nids);

	return found != NULL ? &config->peers[config->owners[found - config->sorted]] : NULL;
}
