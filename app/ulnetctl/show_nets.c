/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl net show, and the nets and the allow list of an export. */
#include <string.h>

#include "layout.h"
#include "output.h"
#include "show.h"

#define LOOPBACK "0@lo"

static const struct key health[] = {
	{"health value", "health"}, {"interrupts", NULL},     {"dropped", NULL},
	{"aborted", NULL},          {"no route", "no_route"}, {"timeouts", NULL},
	{"error", "errors"},        {"ping_count", NULL},     {0},
};

static void
add_health(json_t *ni, const json_t *net)
{
	json_t *shown = json_pack("{si}", "fatal_error", strcmp(text_at(net, "status"), "up") != 0);

	json_object_set_new(ni, "health stats", add_next_ping(copy_keys(shown, net, health), net));
}

static int
add_counts(const struct view *view, json_t *ni, const json_t *net)
{
	json_t *counters = process_ask(view->process, "stats_get",
				       json_pack("{ss}", "nid", text_at(net, "nid")));

	if (counters == NULL)
		return APP_EXIT_FAILURE;
	add_totals(ni, counters);
	add_priorities(ni, net, view->level);
	if (view->level >= LEVEL_HEALTH) {
		add_counts_by_type(ni, net);
		add_health(ni, net);
	}
	json_decref(counters);
	return 0;
}

static void
add_tunables(json_t *ni, const json_t *net)
{
	const json_t *cores = json_object_get(net, "cores");
	json_t *all = json_object_get(net, "tunables");
	const char *nid = text_at(net, "nid");
	char list[APP_LINE_SIZE] = "";

	if (strcmp(nid, LOOPBACK) == 0) {
		json_object_set_new(ni, "tunables",
				    json_pack("{si si si si}", "peer_timeout", 0, "peer_credits", 0,
					      "peer_buffer_credits", 0, "credits", 0));
		return;
	}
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

/* To lnetctl's readers, all of an engine's cores are one CPU partition. */
static void
add_placement(const struct view *view, json_t *ni, const json_t *net)
{
	static const struct key node[] = {{"dev cpt", "numa_node"}, {0}};
	static const struct key device[] = {{"driver", NULL}, {"device", NULL}, {0}};

	/* A collector's parser needs the key, and to the kernel 0 means the default. */
	json_object_update_missing_new(json_object_get(ni, "tunables"),
				       json_pack("{si}", "peer_buffer_credits", 0));
	json_object_set_new(copy_keys(ni, net, node), "CPT", json_string("[0]"));
	if (!view->exported && text_at(net, "device")[0] != '\0')
		copy_keys(ni, net, device);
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

static int
add_ni(const struct view *view, json_t *nets, const char *nid)
{
	json_t *net = process_ask(view->process, "net_get", json_pack("{ss}", "nid", nid)), *ni;
	bool detailed = !view->restorable && view->level >= LEVEL_COUNTS;
	int status = 0;

	if (net == NULL)
		return APP_EXIT_FAILURE;
	ni = layout_add_ni(nets, nid);
	json_object_set_new(ni, "nid", view->exported ? host_of(nid) : json_string(nid));
	if (!view->restorable)
		json_object_set(ni, "status", json_object_get(net, "status"));
	layout_set_interface(ni, text_at(net, "interface"));
	if (detailed)
		status = add_counts(view, ni, net);
	if (detailed || view->restorable)
		add_tunables(ni, net);
	if (detailed)
		add_placement(view, ni, net);
	json_decref(net);
	return status;
}

int
add_nets(const struct view *view, json_t *tree)
{
	json_t *only = json_object_get(view->filter, "net"), *nids;
	json_t *nets = member_of(tree, "net", json_array);
	int status =
		process_call(view->process, "nid_list", json_pack("{sO*}", "net", only), 0, &nids);

	if (status == 0 && only == NULL && !view->restorable)
		status = add_ni(view, nets, LOOPBACK);
	for (size_t i = 0; status == 0 && i < json_array_size(nids); i++)
		status = add_ni(view, nets, json_string_value(json_array_get(nids, i)));
	json_decref(nids);
	return status;
}

int
run_net_show(const struct options *options)
{
	return show(options, add_nets);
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

int
add_allowed(const struct view *view, json_t *tree)
{
	const json_t *nids = view->process->nids;
	json_t *ranges = json_object();
	bool ok = true, limited = false;

	for (size_t i = 0; ok && i < json_array_size(nids); i++)
		ok = collect_ranges(view->process, json_string_value(json_array_get(nids, i)),
				    ranges, &limited);
	for (void *at = json_object_iter(ranges); limited && at != NULL;
	     at = json_object_iter_next(ranges, at))
		json_array_append_new(member_of(tree, "allow", json_array),
				      json_string(json_object_iter_key(at)));
	json_decref(ranges);
	return ok ? 0 : APP_EXIT_FAILURE;
}
