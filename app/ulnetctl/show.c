/* SPDX-License-Identifier: BSD-3-Clause */
/* What the show commands share, and those of the whole node: stats, global, udsp and service-id. */
#include "show.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "output.h"
#include "search.h"

#define RDMA_PORT_SPACE_TCP 0x0106
#define KERNEL_RDMA_PORT 987

/* lnetctl's keys. Each shows the counter of the same name, unless another is given. */
static const struct key statistics[] = {
	{"msgs_alloc", NULL},
	{"msgs_max", NULL},
	{"rst_alloc", NULL},
	{"errors", NULL},
	{"send_count", NULL},
	{"resend_count", NULL},
	{"response_timeout_count", "timeouts"},
	{"local_interrupt_count", NULL},
	{"local_dropped_count", NULL},
	{"local_aborted_count", NULL},
	{"local_no_route_count", NULL},
	{"local_timeout_count", NULL},
	{"local_error_count", NULL},
	{"remote_dropped_count", NULL},
	{"remote_error_count", NULL},
	{"remote_timeout_count", NULL},
	{"network_timeout_count", "conn_timeouts"},
	{"failed_resends", NULL},
	{"successful_resends", NULL},
	{"recv_count", NULL},
	{"route_count", NULL},
	{"drop_count", NULL},
	{"send_length", NULL},
	{"recv_length", NULL},
	{"route_length", NULL},
	{"drop_length", NULL},
	{0},
};

static const char *
source_of(const struct key *key)
{
	return key->source != NULL ? key->source : key->name;
}

json_t *
copy_keys(json_t *to, const json_t *from, const struct key *keys)
{
	for (; keys->name != NULL; keys++)
		if (json_object_get(from, source_of(keys)) != NULL)
			json_object_set(to, keys->name, json_object_get(from, source_of(keys)));
	return to;
}

/* ulnet's links never count a HELLO as a message, and neither do the kernel's. */
static void
add_types(json_t *to, const char *key, const json_t *counters, const char *prefix)
{
	static const char *const types[] = {"put", "get", "reply", "ack", "hello"};
	json_t *counts = json_object();

	for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
		char name[32];

		snprintf(name, sizeof(name), "%s_%s", prefix, types[i]);
		json_object_set_new(counts, types[i], json_integer(number_at(counters, name)));
	}
	json_object_set_new(to, key, counts);
}

void
add_totals(json_t *to, const json_t *counters)
{
	static const struct key totals[] = {
		{"send_count", NULL}, {"recv_count", NULL}, {"drop_count", NULL}, {0}};

	json_object_set_new(to, "statistics", copy_keys(json_object(), counters, totals));
}

void
add_counts_by_type(json_t *to, const json_t *ni)
{
	add_types(to, "sent_stats", ni, "send");
	add_types(to, "received_stats", ni, "recv");
	add_types(to, "dropped_stats", ni, "drop");
}

/* As in the kernel, it is in seconds since the host's start, or 0 if no ping is planned. */
json_t *
add_next_ping(json_t *to, const json_t *ni)
{
	uint64_t in_ns = (uint64_t)number_at(ni, "next_ping_ms") * APP_MS;

	json_object_set_new(
		to, "next_ping",
		json_integer(in_ns != 0 ? (json_int_t)((app_now_ns() + in_ns) / APP_SECOND) : 0));
	return to;
}

void
add_priorities(json_t *to, const json_t *ni, unsigned level)
{
	static const struct key priorities[] = {
		{"net priority", "net_priority"}, {"nid priority", "nid_priority"}, {0}};

	if (level >= LEVEL_PRIORITIES)
		json_object_set_new(to, "udsp info", copy_keys(json_object(), ni, priorities));
}

int
show_in(const struct options *options, const struct process *process, section_fn *add)
{
	struct view view = {process, options->params, options->verbose, false, false};
	json_t *tree = json_object();
	int status = add(&view, tree);

	if (status == 0)
		return output_sections(options, tree);
	json_decref(tree);
	return status;
}

int
show(const struct options *options, section_fn *add)
{
	struct process process;
	int status = process_choose_node(options, &process);

	if (status == 0)
		status = show_in(options, &process, add);
	process_close(&process);
	return status;
}

static int
add_statistics(const struct view *view, json_t *tree)
{
	json_t *before =
		process_ask(view->process, "stats_get", json_pack("{sb}", "at_reset", true));
	json_t *now = before != NULL ? process_ask(view->process, "stats_get", NULL) : NULL;
	json_t *shown = member_of(tree, "statistics", json_object);
	int status = now != NULL ? 0 : APP_EXIT_FAILURE;

	for (const struct key *key = statistics; key->name != NULL; key++) {
		json_int_t count =
			number_at(now, source_of(key)) - number_at(before, source_of(key));

		json_object_set_new(shown, key->name, json_integer(count > 0 ? count : 0));
	}
	if (view->level > LEVEL_BRIEF)
		json_object_update_missing(shown, now);
	json_decref(before);
	json_decref(now);
	return status;
}

int
run_stats_show(const struct options *options)
{
	return show(options, add_statistics);
}

int
add_global(const struct view *view, json_t *tree)
{
	json_t *all = process_ask(view->process, "setting_list", NULL);

	if (all == NULL)
		return APP_EXIT_FAILURE;
	json_object_set_new(tree, "global", layout_global(all, view->level > LEVEL_BRIEF));
	json_decref(all);
	return 0;
}

int
run_global_show(const struct options *options)
{
	return show(options, add_global);
}

int
add_rules(const struct view *view, json_t *tree)
{
	json_t *all = process_ask(view->process, "udsp_list", NULL);
	json_t *shown = member_of(tree, "udsp", json_array);
	const json_t *only = json_object_get(view->filter, "index");

	if (all == NULL)
		return APP_EXIT_FAILURE;
	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *entry = json_array_get(all, i);
		struct ulnet_udsp rule = {
			.priority = (uint32_t)number_at(entry, "priority"),
			.src = json_string_value(json_object_get(entry, "src")),
			.dst = json_string_value(json_object_get(entry, "dst")),
			.rte = json_string_value(json_object_get(entry, "rte")),
		};

		if (only == NULL || json_equal(only, json_object_get(entry, "index")))
			json_array_append_new(shown, layout_rule(number_at(entry, "index"), &rule));
	}
	json_decref(all);
	return 0;
}

int
run_udsp_show(const struct options *options)
{
	return show(options, add_rules);
}

/* That of the first o2ib net, in the byte order in which lnetctl prints it. */
static int
print_service_id(const struct options *options, const struct process *process)
{
	uint64_t port = KERNEL_RDMA_PORT;
	char id[32];

	for (size_t i = json_array_size(process->nids); i-- > 0;) {
		json_t *nid = json_array_get(process->nids, i), *net;

		if (strstr(json_string_value(nid), "@o2ib") == NULL)
			continue;
		net = process_ask(process, "net_get", json_pack("{sO}", "nid", nid));
		if (net == NULL)
			return APP_EXIT_FAILURE;
		port = strtoull(text_at(json_object_get(net, "tunables"), "service"), NULL, 10);
		json_decref(net);
	}
	snprintf(id, sizeof(id), "0x%" PRIx64, htobe64(RDMA_PORT_SPACE_TCP << 16 | port));
	if (options->json)
		return output(options, INDENT_STATS,
			      json_pack("{s{ss}}", "service_id", "value", id));
	printf("service_id:\n    value: %s\n", id);
	return 0;
}

int
run_service_id(const struct options *options)
{
	struct process process;
	int status = process_choose_node(options, &process);

	if (status == 0)
		status = print_service_id(options, &process);
	process_close(&process);
	return status;
}
