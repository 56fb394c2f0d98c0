/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that describe nets, peers and counters. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/telemetry/commands.h"
#include "link/allow.h"
#include "link/nid.h"
#include "util/inet.h"

#define PAGE_PEERS 64 /* of under 200 bytes each */

static void
add_text(struct rte_tel_data *dict, const char *name, const char *text)
{
	char plain[RTE_TEL_MAX_STRING_LEN];

	snprintf(plain, sizeof(plain), "%s", text);
	for (char *c = plain; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
			*c = '?';
	rte_tel_data_add_dict_string(dict, name, plain);
}

static struct ulnet_net *
own_ni(const struct ulnet_engine *engine, const struct ul_request *request)
{
	struct ulnet_net *ni = ul_ni_find(&engine->links, request->nid);

	return request->has_nid && ni != NULL && ni->nid == request->nid ? ni : NULL;
}

int
ul_telemetry_nids(struct ulnet_engine *engine, const struct ul_request *request)
{
	unsigned count = engine->links.ni_count;

	rte_tel_data_start_array(request->reply, RTE_TEL_STRING_VAL);
	for (unsigned i = 1; i < count; i++)
		rte_tel_data_add_array_string(request->reply,
					      UL_NID_TEXT(engine->links.nis[i]->nid));
	return 0;
}

/* Only an exact match: an export that named lo for any 127.x.x.x would read back as 127.0.0.1. */
static void
add_interface(struct rte_tel_data *dict, uint64_t nid)
{
	struct ul_inet_address *all = NULL;
	int count = ul_net_type_is_ip(ul_nid_type(nid)) ? ul_inet_list(&all, false) : 0;

	for (int i = 0; i < count; i++) {
		if (all[i].addr == (uint32_t)nid) {
			add_text(dict, "interface", all[i].interface);
			break;
		}
	}
	free(all);
}

static void
fill_tunables(struct rte_tel_data *dict, struct ulnet_net *ni)
{
	struct ulnet_tunable_info info = {.size = sizeof(info)};
	char value[RTE_TEL_MAX_STRING_LEN];

	rte_tel_data_start_dict(dict);
	for (uint32_t i = 0; ulnet_tunable_at(i, &info) == 0; i++)
		if (strcmp(info.name, "cores") != 0 &&
		    ulnet_net_get_tunable(ni, info.name, value, sizeof(value)) == 0)
			add_text(dict, info.name, value);
}

/* The cores go in an array, because as text the list could exceed DPDK's limit on a string. */
static void
fill_cores(struct rte_tel_data *array, const struct ulnet_net *ni)
{
	rte_tel_data_start_array(array, RTE_TEL_INT_VAL);
	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ul_core_set_has(&ni->tunables.cores, i))
			rte_tel_data_add_array_int(array, (int)i);
}

static void
describe_ni(struct rte_tel_data *dict, struct ulnet_net *ni)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	const struct ul_nid_ranges *rest = ni->allow;
	uint32_t ranges = 0;

	ulnet_net_get_info(ni, &info);
	while (ul_allow_next_text(&rest) != NULL)
		ranges++;
	rte_tel_data_start_dict(dict);
	add_text(dict, "nid", UL_NID_TEXT(ni->nid));
	add_text(dict, "status", info.up ? "up" : "down");
	add_interface(dict, ni->nid);
	add_text(dict, "driver", info.driver);
	add_text(dict, "device", info.device);
	ul_dpdk_dict_add_uint(dict, "allow_count", ranges);
	ul_dpdk_dict_add_uint(dict, "engine_cores", ni->runtime->core_count);
}

int
ul_telemetry_net(struct ulnet_engine *engine, const struct ul_request *request)
{
	struct ulnet_net *ni = own_ni(engine, request);
	struct rte_tel_data *tunables = rte_tel_data_alloc(), *cores = rte_tel_data_alloc();

	if (ni == NULL || tunables == NULL || cores == NULL) {
		rte_tel_data_free(tunables);
		rte_tel_data_free(cores);
		return ni == NULL ? -ENOENT : -ENOMEM;
	}
	describe_ni(request->reply, ni);
	fill_cores(cores, ni);
	fill_tunables(tunables, ni);
	rte_tel_data_add_dict_container(request->reply, "cores", cores, 0);
	rte_tel_data_add_dict_container(request->reply, "tunables", tunables, 0);
	return 0;
}

int
ul_telemetry_allow(struct ulnet_engine *engine, const struct ul_request *request)
{
	const struct ulnet_net *ni = own_ni(engine, request);
	const struct ul_nid_ranges *rest = ni != NULL ? ni->allow : NULL;
	const char *range = ul_allow_next_text(&rest);

	for (uint32_t i = 0; range != NULL && i < request->number; i++)
		range = ul_allow_next_text(&rest);
	if (range == NULL || rte_tel_data_string(request->reply, range) != 0)
		return -ENOENT;
	return 0;
}

int
ul_telemetry_stats(struct ulnet_engine *engine, const struct ul_request *request)
{
	const struct ulnet_net *ni = own_ni(engine, request);

	if (request->has_nid && ni == NULL)
		return -ENOENT;
	rte_tel_data_start_dict(request->reply);
	for (uint32_t i = 0; ulnet_counter_name(i) != NULL; i++) {
		uint64_t value = 0;

		ulnet_counter_read(engine, ni, ULNET_ALL_CORES, ulnet_counter_name(i), &value);
		/* A gauge can sum to below zero if it moves between cores while it is read. */
		ul_dpdk_dict_add_uint(request->reply, ulnet_counter_name(i),
				      value > INT64_MAX ? 0 : value);
	}
	return 0;
}

/* One page: the lowest NIDs above @after, so that paging works while peers come and go. */
struct page {
	uint64_t after;
	unsigned count;
	struct ulnet_peer_info peers[PAGE_PEERS + 1];
};

static void
add_to_page(const struct ulnet_peer_info *peer, void *arg)
{
	uint64_t nid = ul_nid_pack(&peer->nid);
	struct page *page = arg;
	unsigned at = page->count;

	if (nid <= page->after)
		return;
	for (; at > 0 && ul_nid_pack(&page->peers[at - 1].nid) > nid; at--)
		page->peers[at] = page->peers[at - 1];
	page->peers[at] = *peer;
	page->count = UL_MIN(page->count + 1, PAGE_PEERS);
}

static void
describe_peer(struct rte_tel_data *dict, const struct ulnet_peer_info *peer)
{
	char incarnation[20];

	snprintf(incarnation, sizeof(incarnation), "0x%" PRIx64, peer->incarnation);
	rte_tel_data_start_dict(dict);
	add_text(dict, "nid", UL_NID_TEXT(ul_nid_pack(&peer->nid)));
	add_text(dict, "state", peer->state == ULNET_PEER_UP ? "up" : "down");
	add_text(dict, "incarnation", incarnation);
	ul_dpdk_dict_add_uint(dict, "connections", peer->connections);
	ul_dpdk_dict_add_uint(dict, "queue_depth", peer->queue_depth);
	ul_dpdk_dict_add_uint(dict, "configured", peer->configured);
	ul_dpdk_dict_add_uint(dict, "is_ulnet", peer->is_ulnet);
	ul_dpdk_dict_add_uint(dict, "retry_ms", peer->retry_ms);
	rte_tel_data_add_dict_int(dict, "last_error", peer->last_error);
}

int
ul_telemetry_peers(struct ulnet_engine *engine, const struct ul_request *request)
{
	struct page page = {.after = request->nid};
	unsigned nis = engine->links.ni_count;

	for (unsigned i = 1; i < nis; i++)
		if (ulnet_peer_list(engine->links.nis[i], add_to_page, &page) < 0)
			return -ENOMEM;
	/* DPDK 22.11 has no array of objects, so the keys are numbers. */
	rte_tel_data_start_dict(request->reply);
	for (unsigned i = 0; i < page.count; i++) {
		struct rte_tel_data *dict = rte_tel_data_alloc();
		char key[16];

		/* The client stops only at an empty page, so a short page loses no peer. */
		if (dict == NULL)
			return i > 0 ? 0 : -ENOMEM;
		describe_peer(dict, &page.peers[i]);
		snprintf(key, sizeof(key), "%u", i);
		rte_tel_data_add_dict_container(request->reply, key, dict, 0);
	}
	return 0;
}
