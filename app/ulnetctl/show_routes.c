/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl route show and routing show, and their sections of an export. */
#include <string.h>

#include "layout.h"
#include "output.h"
#include "show.h"

#define PAGE_BYTES 4096

static json_t *
describe_route(const struct view *view, const json_t *route)
{
	static const struct key brief[] = {{"net", NULL}, {"gateway", NULL}, {0}};
	static const struct key state[] = {{"state", NULL}, {"type", NULL}, {0}};
	json_t *shown;

	if (view->level == LEVEL_BRIEF)
		return copy_keys(json_object(), route, brief);
	shown = layout_route(text_at(route, "net"), text_at(route, "gateway"),
			     number_at(route, "hops"), number_at(route, "priority"));
	if (!view->restorable)
		copy_keys(shown, route, state);
	if (!view->exported && text_at(route, "reason")[0] != '\0')
		json_object_set(shown, "reason", json_object_get(route, "reason"));
	return shown;
}

int
add_routes(const struct view *view, json_t *tree)
{
	json_t *routes = member_of(tree, "route", json_array), *all;
	int status = process_call(view->process, "route_list", json_incref(view->filter), 0, &all);

	for (size_t i = 0; i < json_array_size(all); i++)
		json_array_append_new(routes, describe_route(view, json_array_get(all, i)));
	json_decref(all);
	return status;
}

int
run_route_show(const struct options *options)
{
	return show(options, add_routes);
}

/* As in the kernel, credits fall below zero while messages wait for a buffer. */
static json_t *
describe_pool(const json_t *pool)
{
	json_int_t limit = number_at(pool, "limit");

	return json_pack("{sI sI sI sI sI}", "npages", number_at(pool, "buffer_size") / PAGE_BYTES,
			 "nbuffers", limit, "credits",
			 limit - number_at(pool, "used") - number_at(pool, "waiting"), "mincredits",
			 limit - number_at(pool, "peak"), "allocated",
			 number_at(pool, "allocated"));
}

/* The show command lists the pools, and an export only says that routing is on. */
int
add_routing(const struct view *view, json_t *tree)
{
	json_t *routing = process_ask(view->process, "routing_get", NULL);
	const json_t *pools = json_object_get(routing, "pools");
	json_t *partition, *buffers, *enable;
	bool on = strcmp(text_at(routing, "state"), "on") == 0, changed = false;

	if (routing == NULL)
		return APP_EXIT_FAILURE;
	partition = json_object();
	buffers = json_object();
	enable = json_pack("{si}", "enable", on);
	for (size_t i = 0; i < json_array_size(pools); i++) {
		const json_t *pool = json_array_get(pools, i);

		json_object_set_new(partition, text_at(pool, "name"), describe_pool(pool));
		json_object_set(buffers, text_at(pool, "name"), json_object_get(pool, "limit"));
		changed |= number_at(pool, "limit") != number_at(pool, "default");
	}
	if (on || changed || (!view->exported && strcmp(text_at(routing, "state"), "off") != 0)) {
		json_object_set_new(tree, "routing",
				    view->exported
					    ? json_incref(enable)
					    : json_pack("[{sO} O]", "cpt[0]", partition, enable));
		json_object_set(tree, "buffers", buffers);
	}
	json_decref(partition);
	json_decref(buffers);
	json_decref(enable);
	json_decref(routing);
	return 0;
}

int
run_routing_show(const struct options *options)
{
	return show(options, add_routing);
}
