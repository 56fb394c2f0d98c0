/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl peer show, peer list and debug recovery, and the peers of an export. */
#include <string.h>
#include <ulnet/peer.h>

#include "layout.h"
#include "output.h"
#include "search.h"
#include "show.h"

/* The bits of lnetctl's `peer state` that a peer of ulnet's has too. */
static json_t *
state_of(const json_t *peer)
{
	static const struct {
		const char *flag;
		int bit;
	} bits[] = {{"multi_rail", 0}, {"configured", 3}, {"locked", 20}};
	json_int_t state = 0;

	for (size_t i = 0; i < sizeof(bits) / sizeof(*bits); i++)
		state |= (json_int_t)json_is_true(json_object_get(peer, bits[i].flag))
			 << bits[i].bit;
	return json_integer(state);
}

static json_t *
describe_ni(const struct view *view, const json_t *ni)
{
	static const struct key state[] = {{"state", NULL}, {0}};
	static const struct key credits[] = {
		{"max_ni_tx_credits", "queue_depth"}, {"tx_q_num_of_buf", "queued_bytes"}, {0}};
	static const struct key health[] = {
		{"health value", "health"},
		{"dropped", NULL},
		{"timeout", "timeouts"},
		{"error", "errors"},
		{"network timeout", "network_timeouts"},
		{"ping_count", NULL},
		{0},
	};
	static const struct key own[] = {
		{"incarnation", NULL},
		{"connections", NULL},
		{"configured", NULL},
		{"is_ulnet", NULL},
		{"retry_ms", NULL},
		{"last_error", NULL},
		{0},
	};
	json_t *shown = json_pack("{ss}", "nid", text_at(ni, "nid"));

	if (view->restorable)
		return shown;
	add_priorities(shown, ni, view->level);
	copy_keys(shown, ni, state);
	if (view->level >= LEVEL_COUNTS)
		add_totals(copy_keys(shown, ni, credits), ni);
	if (view->level >= LEVEL_HEALTH) {
		add_counts_by_type(shown, ni);
		json_object_set_new(shown, "health stats",
				    add_next_ping(copy_keys(json_object(), ni, health), ni));
	}
	return view->level >= LEVEL_COUNTS && !view->exported ? copy_keys(shown, ni, own) : shown;
}

static json_t *
describe_peer(const struct view *view, const json_t *peer)
{
	const json_t *all = json_object_get(peer, "nis");
	json_t *nis = json_array(), *shown;

	for (size_t i = 0; i < json_array_size(all); i++)
		json_array_append_new(nis, describe_ni(view, json_array_get(all, i)));
	shown = layout_peer(text_at(peer, "primary"),
			    json_is_true(json_object_get(peer, "multi_rail")),
			    view->exported && json_is_true(json_object_get(peer, "locked")), nis);
	if (!view->restorable && view->level >= LEVEL_PEER_STATE)
		json_object_set_new(shown, "peer state", state_of(peer));
	return shown;
}

int
add_peers(const struct view *view, json_t *tree)
{
	json_t *peers = member_of(tree, "peer", json_array), *all;
	int status = process_call(view->process, "node_list",
				  json_pack("{sO*}", "nids", json_object_get(view->filter, "nids")),
				  0, &all);

	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *peer = json_array_get(all, i);

		if (!view->restorable || json_is_true(json_object_get(peer, "configured")))
			json_array_append_new(peers, describe_peer(view, peer));
	}
	json_decref(all);
	return status;
}

/* A process is not its own peer, so a --nid that a process owns chooses that process. */
int
run_peer_show(const struct options *options)
{
	const json_t *nids = json_object_get(options->params, "nids");
	struct options owner = *options;
	struct process process;
	int status;

	if (options->as_lnetctl || options->node.nid.type != ULNET_NET_ANY ||
	    json_array_size(nids) != 1)
		return show(options, add_peers);
	ulnet_nid_parse(json_string_value(json_array_get(nids, 0)), &owner.node.nid);
	if (!process_try_node(&owner, &process))
		return show(options, add_peers);
	owner.params = NULL;
	status = show_in(&owner, &process, add_peers);
	process_close(&process);
	return status;
}

static int
add_primary_nids(const struct view *view, json_t *tree)
{
	json_t *all = process_ask(view->process, "node_list", NULL);
	json_t *list = member_of(tree, "peer list", json_array);

	if (all == NULL)
		return APP_EXIT_FAILURE;
	for (size_t i = 0; i < json_array_size(all); i++)
		json_array_append_new(
			list, json_pack("{ss}", "nid", text_at(json_array_get(all, i), "primary")));
	json_decref(all);
	return 0;
}

int
run_peer_list(const struct options *options)
{
	return show(options, add_primary_nids);
}

static void
note_if_unhealthy(json_t *queue, const json_t *ni)
{
	char key[32];

	snprintf(key, sizeof(key), "nid-%zu", json_object_size(queue));
	if (number_at(ni, "health") < ULNET_MAX_HEALTH)
		json_object_set(queue, key, json_object_get(ni, "nid"));
}

static int
add_unhealthy_peers(const struct process *process, json_t *queue)
{
	json_t *all = process_ask(process, "node_list", NULL);

	if (all == NULL)
		return APP_EXIT_FAILURE;
	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *nis = json_object_get(json_array_get(all, i), "nis");

		for (size_t k = 0; k < json_array_size(nis); k++)
			note_if_unhealthy(queue, json_array_get(nis, k));
	}
	json_decref(all);
	return 0;
}

static int
add_recovery(const struct view *view, json_t *tree)
{
	const json_t *nids = view->process->nids;
	bool local = json_object_get(view->filter, "local") != NULL;

	for (size_t i = 0; local && i < json_array_size(nids); i++) {
		json_t *net = process_ask(view->process, "net_get",
					  json_pack("{sO}", "nid", json_array_get(nids, i)));

		if (net == NULL)
			return APP_EXIT_FAILURE;
		note_if_unhealthy(member_of(tree, "Local NI recovery", json_object), net);
		json_decref(net);
	}
	if (json_object_get(view->filter, "peer") == NULL)
		return 0;
	return add_unhealthy_peers(view->process, member_of(tree, "Peer NI recovery", json_object));
}

int
run_recovery_show(const struct options *options)
{
	if (json_object_size(options->params) == 0)
		app_usage_error("debug recovery needs --local or --peer");
	return show(options, add_recovery);
}
