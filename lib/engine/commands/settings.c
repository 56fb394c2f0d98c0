/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The commands for what lnetctl's `set` changes. setting_set imports its value, so that a command
 * line and a file mean the same. But it refuses a value out of range, where a file's is clamped.
 */
#include <ulnet/route.h>

#include "engine/commands/commands.h"
#include "link/nid.h"

#define DAY 86400

/* What can be set beside the settings of ulnet_setting_at(), and its place in a file. */
static const struct place {
	const char *name, *section, *key;
	uint32_t min, max;
	const char *no_effect; /* or why the value is not even kept */
} places[] = {
	/* clang-format off */
	{"routing", "routing", "enable", 0, 1, NULL},
	{"tiny_buffers", "buffers", "tiny", 0, INT32_MAX, NULL},
	{"small_buffers", "buffers", "small", 0, INT32_MAX, NULL},
	{"large_buffers", "buffers", "large", 0, INT32_MAX, NULL},
	{"transaction_timeout", "global", NULL, 1, DAY, NULL},
	{"drop_asym_route", "global", NULL, 0, 1, NULL},
	{"check_routers_before_use", "global", NULL, 0, 1, NULL},
	{"avoid_asym_router_failure", "global", NULL, 0, 1, NULL},
	{"alive_router_check_interval", "global", NULL, 0, DAY, NULL},
	{"router_ping_timeout", "global", NULL, 1, DAY, NULL},
	{"large_nids", "global", NULL, 0, 1, NULL},
	{"max_interfaces", NULL, NULL, 0, UINT32_MAX, "the limits on a peer's NIDs are fixed"},
	{"router_sensitivity", NULL, NULL, 0, 100, "a router is used while it answers its checks"},
	{"response_tracking", NULL, NULL, 0, 3, "every operation has a deadline"},
	/* clang-format on */
};

static json_t *
whole_seconds(uint32_t ms)
{
	return json_integer(((json_int_t)ms + 999) / 1000);
}

static void
add_routing(json_t **all, const struct ulnet_routing *routing)
{
	uint32_t flags = routing->flags;

	ul_json_set(all, "drop_asym_route",
		    json_integer((flags & ULNET_ROUTING_DROP_ASYMMETRIC) != 0));
	ul_json_set(all, "check_routers_before_use",
		    json_integer((flags & ULNET_ROUTING_CHECK_BEFORE_USE) != 0));
	ul_json_set(all, "avoid_asym_router_failure",
		    json_integer((flags & ULNET_ROUTING_IGNORE_FAR_SIDE) == 0));
	ul_json_set(all, "alive_router_check_interval",
		    whole_seconds(flags & ULNET_ROUTING_NO_PERIODIC_CHECK
					  ? 0
					  : routing->check_interval_ms));
	ul_json_set(all, "router_ping_timeout", whole_seconds(routing->ping_timeout_ms));
}

/* Each net has its own. 0@lo has the transaction_timeout that a new net gets. */
static void
add_timeouts(json_t **all, struct ulnet_engine *engine)
{
	const struct ul_tunables *tunables = &ul_ni_find(&engine->links, UL_NID_LO)->tunables;
	struct ulnet_net *oldest;

	ul_json_set(all, "transaction_timeout", whole_seconds(tunables->transaction_timeout));
	if (ulnet_net_list(engine, &oldest, 1) > 0)
		tunables = &oldest->tunables;
	ul_json_set(all, "lnd_timeout", whole_seconds(tunables->timeout));
}

int
ul_command_setting_list(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_setting_info info = {.size = sizeof(info)};
	struct ulnet_routing routing = {.size = sizeof(routing)};
	int rc = ulnet_routing_get(engine, &routing);
	json_t *all;

	(void)params;
	if (rc != 0)
		return rc;
	all = json_object();
	add_routing(&all, &routing);
	for (uint32_t i = 0, value = 0; ulnet_setting_at(i, &info) == 0; i++) {
		ulnet_setting_get(engine, info.name, &value);
		ul_json_set(&all, info.name, json_integer(value));
	}
	add_timeouts(&all, engine);
	return ul_json_result(result, all);
}

static int
find_place(const char *name, struct place *place)
{
	struct ulnet_setting_info info = {.size = sizeof(info)};

	for (uint32_t i = 0; ulnet_setting_at(i, &info) == 0; i++) {
		*place = (struct place){info.name, "global", NULL, info.min, info.max, NULL};
		if (strcmp(place->name, name) == 0)
			return 0;
	}
	for (size_t i = 0; i < UL_COUNT(places); i++) {
		*place = places[i];
		if (strcmp(place->name, name) == 0)
			return 0;
	}
	return UL_FAIL(-ENOENT, "there is no setting '%.64s': setting_list has them", name);
}

/* As in the kernel, there are no resends without health. */
static int
check_retries(struct ulnet_engine *engine, const char *name, uint32_t value)
{
	uint32_t sensitivity = 0;

	ulnet_setting_get(engine, "health_sensitivity", &sensitivity);
	if (strcmp(name, "retry_count") == 0 && value != 0 && sensitivity == 0)
		return UL_FAIL(-ERANGE,
			       "retry_count must be 0 while health_sensitivity is: set that first");
	return 0;
}

int
ul_command_setting_set(const json_t *params, json_t **result, void *engine)
{
	const char *name = ul_json_param(params, "name");
	uint32_t value = ul_command_number(params, "value", 0);
	struct place place;
	int rc = find_place(name, &place);

	if (rc == 0)
		rc = check_retries(engine, name, value);
	if (rc != 0)
		return rc;
	if (value < place.min || value > place.max)
		return UL_FAIL(-ERANGE, "%s cannot be %u: it takes %u to %u", name, value,
			       place.min, place.max);
	if (place.no_effect != NULL)
		return ul_json_result(result, json_pack("{s[s++]}", "warnings", name,
							" has no effect: ", place.no_effect));
	return ul_command_import_tree(engine,
				      json_pack("{s{sI}}", place.section,
						place.key != NULL ? place.key : name,
						(json_int_t)value),
				      0, result);
}
