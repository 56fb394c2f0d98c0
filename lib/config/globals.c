/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings of the whole node, as keys of `global:` and as options of the module lnet. */
#include <stdio.h>

#include "config/config.h"

#define DAY 86400

/* Those that ulnet_setting_at() lists follow these. An option with that name has "lnet_" before it.
 */
static const struct row {
	const char *name, *option;
	uint32_t initial, max;
} rows[UL_GLOBAL_SETTINGS] = {
	[UL_GLOBAL_FORWARDING] = {"routing", NULL, 0, 1},
	[UL_GLOBAL_TINY_BUFFERS] = {"tiny_buffers", "tiny_router_buffers", 0, INT32_MAX},
	[UL_GLOBAL_SMALL_BUFFERS] = {"small_buffers", "small_router_buffers", 0, INT32_MAX},
	[UL_GLOBAL_LARGE_BUFFERS] = {"large_buffers", "large_router_buffers", 0, INT32_MAX},
	[UL_GLOBAL_DROP_ASYM_ROUTE] = {"drop_asym_route", "lnet_drop_asym_route", 0, 1},
	[UL_GLOBAL_CHECK_BEFORE_USE] = {"check_routers_before_use", "check_routers_before_use", 0,
					1},
	[UL_GLOBAL_AVOID_ASYM_FAILURE] = {"avoid_asym_router_failure", "avoid_asym_router_failure",
					  1, 1},
	[UL_GLOBAL_CHECK_INTERVAL] = {"alive_router_check_interval", "alive_router_check_interval",
				      0, DAY},
	[UL_GLOBAL_PING_TIMEOUT] = {"router_ping_timeout", "router_ping_timeout", 0, DAY},
	[UL_GLOBAL_LARGE_NIDS] = {"large_nids", "large_nids", 0, 1},
};

bool
ul_global_describe(unsigned which, struct ulnet_setting_info *info)
{
	*info = (struct ulnet_setting_info){.size = sizeof(*info)};
	if (which >= UL_GLOBAL_SETTINGS)
		return which < UL_GLOBALS &&
		       ulnet_setting_at(which - UL_GLOBAL_SETTINGS, info) == 0;
	info->name = rows[which].name;
	info->initial = rows[which].initial;
	info->max = rows[which].max;
	return true;
}

/* Returns UL_GLOBALS if there is none. */
static unsigned
find(const char *name, unsigned first)
{
	struct ulnet_setting_info info;

	for (unsigned which = first; ul_global_describe(which, &info); which++)
		if (strcmp(info.name, name) == 0)
			return which;
	return UL_GLOBALS;
}

int
ul_global_read(struct ul_source *source, struct ul_place place, unsigned which, const char *key,
	       const char *value)
{
	struct ulnet_setting_info info;
	int64_t number, nearest;

	ul_global_describe(which, &info);
	/* A kernel refuses a health_sensitivity that is too high, and takes the others. */
	if (!ul_config_number(value, info.max == 1, &number) ||
	    (which == find("health_sensitivity", 0) && number > info.max))
		return UL_FAIL_AT(place, "%s cannot be '%.64s': it takes %u to %u", key, value,
				  info.min, info.max);
	if (number == -1 && which != UL_GLOBAL_CHECK_INTERVAL)
		return 0;
	nearest = UL_MIN(UL_MAX(number, (int64_t)info.min), (int64_t)info.max);
	if (nearest != number)
		ul_config_warn(source->config, place,
			       "%s is %u instead of %.32s, the nearest that ulnet can use", key,
			       (uint32_t)nearest, value);
	source->config->globals[which] = (struct ul_config_global){place, (uint32_t)nearest};
	return 0;
}

int
ul_global_read_key(struct ul_source *source, struct ul_place place, const char *key,
		   const char *value)
{
	unsigned which = find(key, UL_GLOBAL_DROP_ASYM_ROUTE);

	return which != UL_GLOBALS ? ul_global_read(source, place, which, key, value) : -ENOENT;
}

int
ul_global_read_option(struct ul_source *source, struct ul_place place, const char *option,
		      const char *value)
{
	unsigned which = UL_GLOBALS;
	int64_t disabled;

	if (strcmp(option, "lnet_peer_discovery_disabled") == 0) {
		if (ul_config_number(value, false, &disabled))
			value = disabled != 0 ? "0" : "1";
		return ul_global_read(source, place, find("discovery", 0), option, value);
	}
	if (strncmp(option, "lnet_", 5) == 0 && strcmp(option, "lnet_discovery") != 0)
		which = find(option + 5, UL_GLOBAL_SETTINGS);
	for (unsigned i = 0; i < UL_GLOBAL_SETTINGS; i++)
		if (rows[i].option != NULL && strcmp(rows[i].option, option) == 0)
			which = i;
	return which != UL_GLOBALS ? ul_global_read(source, place, which, option, value) : -ENOENT;
}

int
ul_config_read_timeout(struct ulnet_config *config, struct ul_place place, const char *key,
		       const char *value)
{
	int rc = ul_layer_put_kernel(&config->global, place, key, UL_GLOBAL_TIMEOUT, value);
	struct ul_setting *setting = ul_layer_find(&config->global, UL_GLOBAL_TIMEOUT);

	if (rc != 0 || setting == NULL)
		return rc;
	config->timeout_place = place;
	return ul_config_fit_alone(config, setting);
}

const char *
ul_global_list_keys(char *text, size_t size)
{
	struct ulnet_setting_info info;
	size_t used = (size_t)snprintf(text, size, UL_GLOBAL_TIMEOUT);

	for (unsigned which = UL_GLOBALS; which-- > UL_GLOBAL_DROP_ASYM_ROUTE && used < size;)
		if (ul_global_describe(which, &info))
			used += (size_t)snprintf(text + used, size - used, ", %s", info.name);
	return text;
}

void
ul_config_resolve_globals(struct ulnet_config *config)
{
	const struct ul_config_global *health = &config->globals[find("health_sensitivity", 0)];
	struct ul_config_global *retries = &config->globals[find("retry_count", 0)];

	if (health->place.file == NULL || health->value != 0)
		return;
	if (retries->value != 0)
		ul_config_warn(config, retries->place,
			       "retry_count is 0 instead of %u, since health_sensitivity is 0",
			       retries->value);
	*retries = *health;
}
