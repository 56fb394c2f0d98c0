/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl net show, peer show, stats show and export. */
#include <string.h>

#include "layout.h"
#include "output.h"
#include "search.h"

enum detail {
	DETAIL_BRIEF,
	DETAIL_VERBOSE,
	DETAIL_EXPORT, /* what a configuration can hold */
};

/*
 * lnetctl's keys with ulnet's counters. ulnet never resends or routes, so those keys have no
 * counter.
 */
static const struct {
	const char *key, *counter;
} statistics[] = {
	{"errors", "errors"},
	{"send_count", "send_count"},
	{"resend_count", NULL},
	{"response_timeout_count", "timeouts"},
	{"network_timeout_count", "conn_timeouts"},
	{"recv_count", "recv_count"},
	{"route_count", NULL},
	{"drop_count", "drop_count"},
	{"send_length", "send_length"},
	{"recv_length", "recv_length"},
	{"route_length", NULL},
	{"drop_length", "drop_length"},
};

static void
copy(json_t *to, const json_t *from, const char *key)
{
	json_object_set(to, key, json_object_get(from, key));
}

static bool
add_statistics(const struct process *process, json_t *ni, const char *nid)
{
	json_t *counters = process_ask(process, "stats_get", json_pack("{ss}", "nid", nid)), *some;

	if (counters == NULL)
		return false;
	some = json_object();
	copy(some, counters, "send_count");
	copy(some, counters, "recv_count");
	copy(some, counters, "drop_count");
	json_object_set_new(ni, "statistics", some);
	json_decref(counters);
	return true;
}

static void
add_tunables(json_t *ni, const json_t *net)
{
	const json_t *cores = json_object_get(net, "cores");
	json_t *all = json_object_get(net, "tunables");
	const char *nid = text_at(net, "nid");
	char list[APP_LINE_SIZE] = "";

	for (void *at = json_object_iter(all); at != NULL; at = json_object_iter_next(all, at))
		layout_set_tunable(ni, nid, json_object_iter_key(at),
				   text_at(all, json_object_iter_key(at)));
	for (size_t i = 0; i < json_array_size(cores); i++)
		snprintf(list + strlen(list), sizeof(list) - strlen(list), "%s%lld", i ? "," : "",
			 json_integer_value(json_array_get(cores, i)));
	layout_set_tunable(ni, nid, "cores",
			   (json_int_t)json_array_size(cores) == number_at(net, "engine_cores")
				   ? "all"
				   : list);
}

/* @text without its process number, which the next run will not have. */
static json_t *
host_of(const char *text)
{
	struct ulnet_nid nid = {0};

	ulnet_nid_parse(text, &nid);
	nid.process = 0;
	return json_string(NID_TEXT(&nid));
}

static bool
add_net(const struct process *process, json_t *nets, const char *nid, enum detail detail)
{
	json_t *net = process_ask(process, "net_get", json_pack("{ss}", "nid", nid)), *ni;
	bool ok = true;

	if (net == NULL)
		return false;
	ni = layout_add_ni(nets, nid);
	json_object_set_new(ni, "nid", detail == DETAIL_EXPORT ? host_of(nid) : json_string(nid));
	if (detail != DETAIL_EXPORT)
		copy(ni, net, "status");
	layout_set_interface(ni, text_at(net, "interface"));
	if (detail == DETAIL_VERBOSE)
		ok = add_statistics(process, ni, nid);
	if (detail != DETAIL_BRIEF && strcmp(nid, "0@lo") != 0)
		add_tunables(ni, net);
	if (detail == DETAIL_VERBOSE && text_at(net, "device")[0] != '\0') {
		copy(ni, net, "driver");
		copy(ni, net, "device");
	}
	json_decref(net);
	return ok;
}

static const char *
nid_at(const struct process *process, size_t index)
{
	const char *text = json_string_value(json_array_get(process->nids, index));

	return text != NULL ? text : "";
}

static bool
list_nets(const struct process *process, json_t *nets, enum detail detail)
{
	bool ok = detail == DETAIL_EXPORT || add_net(process, nets, "0@lo", detail);

	for (size_t i = 0; ok && i < json_array_size(process->nids); i++)
		ok = add_net(process, nets, nid_at(process, i), detail);
	return ok;
}

static void
add_peer(json_t *peers, json_t *peer, enum detail detail)
{
	json_t *ni;

	if (detail == DETAIL_EXPORT && number_at(peer, "configured") == 0)
		return;
	ni = layout_add_peer(peers, text_at(peer, "nid"));
	if (detail != DETAIL_EXPORT)
		copy(ni, peer, "state");
	if (detail == DETAIL_VERBOSE) {
		json_object_set(ni, "max_ni_tx_credits", json_object_get(peer, "queue_depth"));
		json_object_del(peer, "queue_depth");
		json_object_update_missing(ni, peer);
	}
}

static bool
list_peers(const struct process *process, json_t *peers, enum detail detail)
{
	json_t *all = process_ask(process, "peer_list", NULL);

	if (all == NULL)
		return false;
	for (size_t i = 0; i < json_array_size(all); i++)
		add_peer(peers, json_array_get(all, i), detail);
	json_decref(all);
	return true;
}

/* Add the NI's allow list to @ranges, an object whose keys serve as a set. */
static bool
collect_ranges(const struct process *process, const char *nid, json_t *ranges, bool *limited)
{
	json_t *net = process_ask(process, "net_get", json_pack("{ss}", "nid", nid));
	const json_t *allow = json_object_get(net, "allow");
	char everyone[ULNET_NID_STRLEN];

	if (net == NULL)
		return false;
	*limited |= json_array_size(allow) > 0;
	snprintf(everyone, sizeof(everyone), "*%s", nid + strcspn(nid, "@"));
	if (json_array_size(allow) == 0)
		json_object_set_new(ranges, everyone, json_null());
	for (size_t i = 0; i < json_array_size(allow); i++)
		json_object_set_new(ranges, json_string_value(json_array_get(allow, i)),
				    json_null());
	json_decref(net);
	return true;
}

/* A host with back ends of its own, such as SPDK, saves its volumes in its own configuration. */
static bool
list_volumes(const struct process *process, json_t *volumes)
{
	json_t *all;

	if (process_command(process, "volume_export") == NULL) {
		if (process_command(process, "volume_list") != NULL)
			app_error(0,
				  "warning: this export has no volumes: save them with the "
				  "configuration of %s",
				  text_at(process->info, "program"));
		return true;
	}
	all = process_ask(process, "volume_export", NULL);
	if (all == NULL)
		return false;
	json_array_extend(volumes, all);
	json_decref(all);
	return true;
}

static bool
list_allowed(const struct process *process, json_t *allow)
{
	json_t *ranges = json_object();
	bool ok = true, limited = false;

	for (size_t i = 0; ok && i < json_array_size(process->nids); i++)
		ok = collect_ranges(process, nid_at(process, i), ranges, &limited);
	for (void *at = json_object_iter(ranges); limited && at != NULL;
	     at = json_object_iter_next(ranges, at))
		json_array_append_new(allow, json_string(json_object_iter_key(at)));
	json_decref(ranges);
	return ok;
}

/* Returns the command's result, or NULL after printing the error. */
typedef json_t *gather_fn(const struct process *process, enum detail detail);

static json_t *
if_whole(bool ok, json_t *tree)
{
	if (!ok)
		json_decref(tree);
	return ok ? tree : NULL;
}

static json_t *
gather_nets(const struct process *process, enum detail detail)
{
	json_t *nets = json_array(), *tree = json_pack("{so}", "net", nets);

	return if_whole(list_nets(process, nets, detail), tree);
}

static json_t *
gather_peers(const struct process *process, enum detail detail)
{
	json_t *peers = json_array(), *tree = json_pack("{so}", "peer", peers);

	return if_whole(list_peers(process, peers, detail), tree);
}

static json_t *
gather_stats(const struct process *process, enum detail detail)
{
	json_t *counters = process_ask(process, "stats_get", NULL), *shown;

	if (counters == NULL)
		return NULL;
	shown = json_object();
	for (size_t i = 0; i < sizeof(statistics) / sizeof(*statistics); i++) {
		const char *counter = statistics[i].counter;

		json_object_set_new(
			shown, statistics[i].key,
			json_integer(counter != NULL ? number_at(counters, counter) : 0));
	}
	if (detail == DETAIL_VERBOSE)
		json_object_update_missing(shown, counters);
	json_decref(counters);
	return json_pack("{so}", "statistics", shown);
}

static json_t *
gather_export(const struct process *process, enum detail detail)
{
	json_t *nets = json_array(), *peers = json_array(), *allow = json_array();
	json_t *volumes = json_array();
	bool ok = list_nets(process, nets, DETAIL_EXPORT) &&
		  list_peers(process, peers, DETAIL_EXPORT) && list_allowed(process, allow) &&
		  list_volumes(process, volumes);

	(void)detail;
	return if_whole(ok, layout_configuration(nets, peers, allow, volumes));
}

static int
show(const struct options *options, gather_fn *gather, enum indent indent)
{
	struct process process;
	json_t *tree;
	int rc = process_choose(options, NULL, INTENT_READ, &process);

	if (rc != 0)
		return rc;
	tree = gather(&process, options->verbose ? DETAIL_VERBOSE : DETAIL_BRIEF);
	process_close(&process);
	return tree != NULL ? output(options, indent, tree) : APP_EXIT_FAILURE;
}

int
run_net_show(const struct options *options)
{
	return show(options, gather_nets, INDENT_NETS);
}

int
run_peer_show(const struct options *options)
{
	return show(options, gather_peers, INDENT_NETS);
}

int
run_stats_show(const struct options *options)
{
	return show(options, gather_stats, INDENT_STATS);
}

int
run_export(const struct options *options)
{
	return show(options, gather_export, INDENT_NETS);
}
