/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that describe nets, peers and counters. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/commands/commands.h"
#include "link/allow.h"
#include "link/nid.h"
#include "util/inet.h"

#define VALUE_SIZE 512

/* Find the interface that the parameter "nid" names. *@ni is NULL if that was left out. */
static int
find_ni(const struct ulnet_engine *engine, const json_t *params, struct ulnet_net **ni)
{
	uint64_t nid = ul_command_nid(params, "nid");

	*ni = ul_ni_find(&engine->links, nid);
	if (ul_json_param(params, "nid") != NULL && (*ni == NULL || (*ni)->nid != nid))
		return UL_FAIL(-ENOENT, "%s is not a NID of this process: nid_list has them",
			       UL_NID_TEXT(nid));
	return 0;
}

int
ul_command_nid_list(const json_t *params, json_t **result, void *arg)
{
	const struct ulnet_engine *engine = arg;
	json_t *nids = json_array();

	(void)params;
	UL_NI_FOREACH(ni, &engine->links)
		if (ni->index != 0)
			ul_json_append(&nids, json_string(UL_NID_TEXT(ni->nid)));
	return ul_json_result(result, nids);
}

/* Only an exact match: an export that named lo for any 127.x.x.x would read back as 127.0.0.1. */
static void
add_interface(json_t **net, uint64_t nid)
{
	struct ul_inet_address *all = NULL;
	int count = ul_net_type_is_ip(ul_nid_type(nid)) ? ul_inet_list(&all, false) : 0;

	for (int i = 0; i < count; i++) {
		if (all[i].addr == (uint32_t)nid) {
			ul_json_set(net, "interface", ul_json_text(all[i].interface));
			break;
		}
	}
	free(all);
}

static json_t *
list_tunables(struct ulnet_net *ni)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	json_t *tunables = json_object();
	char value[VALUE_SIZE];

	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		if (strcmp(info.name, "cores") != 0 &&
		    ulnet_net_get_tunable(ni, info.name, value, sizeof(value)) == 0)
			ul_json_set(&tunables, info.name, ul_json_text(value));
	return tunables;
}

/* The cores go in an array, because as text the list could exceed DPDK's limit on a string. */
static json_t *
list_cores(const struct ulnet_net *ni)
{
	json_t *cores = json_array();

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ul_core_set_has(&ni->tunables.cores, i))
			ul_json_append(&cores, json_integer(i));
	return cores;
}

struct ranges {
	const struct ulnet_net *ni;
	json_t *texts;
};

/* Runs on the control thread, which owns the allow list. */
static int
list_ranges(void *arg)
{
	struct ranges *ranges = arg;
	const struct ul_nid_ranges *rest = ranges->ni->allow;

	ranges->texts = json_array();
	for (const char *text; (text = ul_allow_next_text(&rest)) != NULL;)
		ul_json_append(&ranges->texts, ul_json_text(text));
	return 0;
}

int
ul_command_net_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ranges ranges = {0};
	struct ulnet_net *ni;
	json_t *net;
	int rc = find_ni(engine, params, &ni);

	if (rc != 0)
		return rc;
	ranges.ni = ni;
	rc = ul_ni_run(ni, list_ranges, &ranges);
	if (rc != 0)
		return rc;
	ulnet_net_get_info(ni, &info);
	net = json_pack("{ss ss so so so si so so}", "nid", UL_NID_TEXT(ni->nid), "status",
			info.up ? "up" : "down", "driver", ul_json_text(info.driver), "device",
			ul_json_text(info.device), "allow", ranges.texts, "engine_cores",
			ni->runtime->core_count, "cores", list_cores(ni), "tunables",
			list_tunables(ni));
	add_interface(&net, ni->nid);
	return ul_json_result(result, net);
}

int
ul_command_stats_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_net *ni;
	json_t *counters;
	int rc = find_ni(engine, params, &ni);

	if (rc != 0)
		return rc;
	counters = json_object();
	for (uint32_t i = 0; ulnet_counter_name(i) != NULL; i++) {
		uint64_t value = 0;

		ulnet_counter_read(engine, ni, ULNET_ALL_CORES, ulnet_counter_name(i), &value);
		ul_json_set(&counters, ulnet_counter_name(i), ul_json_count(value));
	}
	return ul_json_result(result, counters);
}

int
ul_command_latency_get(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_latency latency;
	struct ulnet_net *ni;
	int rc = find_ni(engine, params, &ni);

	if (rc == 0)
		rc = ulnet_net_get_latency(ni, &latency);
	return rc != 0 ? rc : ul_json_result(result, ul_json_latency(&latency));
}

struct peers {
	uint64_t
		after; /* a page starts after a NID, so that paging works while peers come and go */
	size_t count, room;
	struct ulnet_peer_info *at;
	bool incomplete;
};

static void
collect_peer(const struct ulnet_peer_info *peer, void *arg)
{
	struct peers *peers = arg;

	if (ul_nid_pack(&peer->nid) <= peers->after || peers->incomplete)
		return;
	if (peers->count == peers->room) {
		size_t room = 2 * peers->room + 64;
		struct ulnet_peer_info *grown = reallocarray(peers->at, room, sizeof(*peer));

		peers->incomplete = grown == NULL;
		if (grown == NULL)
			return;
		peers->at = grown;
		peers->room = room;
	}
	peers->at[peers->count++] = *peer;
}

static int
compare_peers(const void *a, const void *b)
{
	uint64_t left = ul_nid_pack(&((const struct ulnet_peer_info *)a)->nid);
	uint64_t right = ul_nid_pack(&((const struct ulnet_peer_info *)b)->nid);

	return (left > right) - (left < right);
}

static json_t *
describe_peer(const struct ulnet_peer_info *peer)
{
	char incarnation[20];

	snprintf(incarnation, sizeof(incarnation), "0x%" PRIx64, peer->incarnation);
	return json_pack("{ss ss ss si si si si si si}", "nid",
			 UL_NID_TEXT(ul_nid_pack(&peer->nid)), "state",
			 peer->state == ULNET_PEER_UP ? "up" : "down", "incarnation", incarnation,
			 "connections", peer->connections, "queue_depth", peer->queue_depth,
			 "configured", peer->configured, "is_ulnet", peer->is_ulnet, "retry_ms",
			 peer->retry_ms, "last_error", peer->last_error);
}

int
ul_command_peer_list(const json_t *params, json_t **result, void *arg)
{
	const struct ulnet_engine *engine = arg;
	struct peers peers = {.after = ul_command_nid(params, "after")};
	const json_t *given = json_object_get(params, "limit");
	size_t limit = given != NULL ? (size_t)json_integer_value(given) : SIZE_MAX;
	json_t *list;

	UL_NI_FOREACH(ni, &engine->links)
		if (ni->index != 0 && ulnet_peer_list(ni, collect_peer, &peers) < 0)
			peers.incomplete = true;
	if (peers.count > 0)
		qsort(peers.at, peers.count, sizeof(*peers.at), compare_peers);
	list = peers.incomplete ? NULL : json_array();
	for (size_t i = 0; i < peers.count && i < limit; i++)
		ul_json_append(&list, describe_peer(&peers.at[i]));
	free(peers.at);
	return ul_json_result(result, list);
}
