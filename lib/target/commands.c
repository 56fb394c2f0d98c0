/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A target's commands on the control socket, which use only its public calls. Adding a volume needs
 * a back end, so that command is the host's. doc/control.md has the parameters and results.
 */
#include "target/commands.h"

#include <stdlib.h>

#include "control/json.h"
#include "control/table.h"
#include "link/nid.h"

static const char *const op_names[] = {
	[ULNET_VOLUME_READ] = "read",
	[ULNET_VOLUME_WRITE] = "write",
	[ULNET_VOLUME_FLUSH] = "flush",
	[ULNET_VOLUME_DISCARD] = "discard",
	[ULNET_VOLUME_WRITE_ZEROES] = "write_zeroes",
	[ULNET_VOLUME_EXTENTS] = "extents",
};

struct listing {
	json_t *list;
	bool statistics, latency;
};

static struct listing
start_listing(const json_t *params)
{
	return (struct listing){
		.list = json_array(),
		.statistics = json_is_true(json_object_get(params, "statistics")),
		.latency = json_is_true(json_object_get(params, "latency")),
	};
}

static int
end_listing(const struct listing *listing, int rc, json_t **result)
{
	if (rc >= 0)
		return ul_json_result(result, listing->list);
	json_decref(listing->list);
	return rc;
}

/* With @all false, kinds of operation other than read and write are left out until they occur. */
static json_t *
describe_counts(const struct ulnet_target_counts *counts, bool all)
{
	json_t *kinds = json_object();

	for (unsigned op = ULNET_VOLUME_READ; op < UL_COUNT(op_names); op++)
		if (all || op <= ULNET_VOLUME_WRITE || counts[op].ops != 0)
			ul_json_set(&kinds, op_names[op],
				    json_pack("{so so so}", "ops", ul_json_count(counts[op].ops),
					      "bytes", ul_json_count(counts[op].bytes), "errors",
					      ul_json_count(counts[op].errors)));
	return kinds;
}

static json_t *
describe_latency(const struct ulnet_target_volume_info *info)
{
	json_t *kinds = json_object();

	for (unsigned op = ULNET_VOLUME_READ; op < UL_COUNT(op_names); op++)
		ul_json_set(&kinds, op_names[op], ul_json_latency(&info->latency[op]));
	return kinds;
}

static void
list_volume(const struct ulnet_target_volume_info *info, void *arg)
{
	struct listing *listing = arg;
	json_t *volume = json_pack(
		"{so so so so si sb sb so ss so so si si}", "name", ul_json_text(info->name),
		"kind", ul_json_text(info->kind), "source", ul_json_text(info->source), "size",
		ul_json_count(info->capacity), "block_size", info->block_size, "read_only",
		(info->flags & ULNET_VOLUME_READ_ONLY) != 0, "pi",
		(info->flags & ULNET_VOLUME_PI) != 0, "id", ul_json_text(info->id), "status",
		info->status == 0 ? "up" : "failed", "allow", ul_json_texts(info->access.allow),
		"allow_read_only", ul_json_texts(info->access.allow_read_only), "handles",
		info->clients, "in_flight", info->in_flight);

	if (info->status != 0)
		ul_json_set(&volume, "error", ul_json_text(strerror(-info->status)));
	if (listing->statistics)
		ul_json_set(&volume, "statistics", describe_counts(info->counts, true));
	if (listing->latency)
		ul_json_set(&volume, "latency", describe_latency(info));
	ul_json_append(&listing->list, volume);
}

static int
volume_list(const json_t *params, json_t **result, void *target)
{
	struct listing listing = start_listing(params);
	int rc = ulnet_target_list_volumes(target, ul_json_param(params, "name"), list_volume,
					   &listing);

	return end_listing(&listing, rc, result);
}

static json_t *
describe_in_flight(const struct ulnet_target_client_info *info)
{
	uint32_t reads = info->in_flight[ULNET_VOLUME_READ];
	uint32_t writes = info->in_flight[ULNET_VOLUME_WRITE], all = 0;

	for (unsigned op = 0; op < ULNET_TARGET_OPS; op++)
		all += info->in_flight[op];
	return json_pack("{si si si so so}", "read", reads, "write", writes, "other",
			 all - reads - writes, "bytes", ul_json_count(info->in_flight_bytes),
			 "oldest_ms", ul_json_count(info->oldest_ns / UL_MS));
}

static void
list_client(const struct ulnet_target_client_info *info, void *arg)
{
	struct listing *listing = arg;
	json_t *client = json_pack(
		"{ss so sb si so so}", "nid", UL_NID_TEXT(ul_nid_pack(&info->peer)), "volume",
		ul_json_text(info->volume), "read_only",
		(info->flags & ULNET_VOLUME_READ_ONLY) != 0, "handles", info->handles, "idle_ms",
		ul_json_count(info->idle_ns / UL_MS), "in_flight", describe_in_flight(info));

	if (listing->statistics)
		ul_json_set(&client, "statistics", describe_counts(info->counts, false));
	ul_json_append(&listing->list, client);
}

static int
client_list(const json_t *params, json_t **result, void *target)
{
	struct listing listing = start_listing(params);
	int rc = ulnet_target_list_clients(target, ul_json_param(params, "volume"), list_client,
					   &listing);

	return end_listing(&listing, rc, result);
}

static int
volume_remove(const json_t *params, json_t **result, void *target)
{
	(void)result;
	return ulnet_target_remove_volume(target, ul_json_param(params, "name"));
}

static int
volume_grow(const json_t *params, json_t **result, void *target)
{
	(void)result;
	return ulnet_target_grow_volume(
		target, ul_json_param(params, "name"),
		(uint64_t)json_integer_value(json_object_get(params, "size")));
}

/* Put the strings of @array at @to, which is zeroed, and return the place after their NULL. */
static const char **
copy_ranges(const char **to, const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		*to++ = json_string_value(json_array_get(array, i));
	return to + 1;
}

/* Empty lists admit everyone, so that has to be asked for by name. */
static int
volume_access(const json_t *params, json_t **result, void *target)
{
	const json_t *writers = json_object_get(params, "allow");
	const json_t *readers = json_object_get(params, "allow_read_only");
	size_t count = json_array_size(writers) + json_array_size(readers);
	const char **ranges, **second;
	int rc;

	(void)result;
	if ((count == 0) != json_is_true(json_object_get(params, "everyone")))
		return UL_FAIL(-EINVAL, "say who may use the volume: give NID ranges as allow or "
					"allow_read_only, or else everyone");
	ranges = calloc(count + 2, sizeof(*ranges));
	if (ranges == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the access lists");
	second = copy_ranges(ranges, writers);
	copy_ranges(second, readers);
	rc = ulnet_target_set_access(target, ul_json_param(params, "name"),
				     &(struct ulnet_target_access){ranges, second});
	free(ranges);
	return rc;
}

static const struct ulnet_param of_volume_list[] = {
	{"name", ULNET_PARAM_TEXT, 0},
	{"statistics", ULNET_PARAM_FLAG, 0},
	{"latency", ULNET_PARAM_FLAG, 0},
	{0},
};
static const struct ulnet_param of_client_list[] = {
	{"volume", ULNET_PARAM_TEXT, 0},
	{"statistics", ULNET_PARAM_FLAG, 0},
	{0},
};
static const struct ulnet_param of_remove[] = {{"name", ULNET_PARAM_TEXT, 1}, {0}};
static const struct ulnet_param of_grow[] = {
	{"name", ULNET_PARAM_TEXT, 1},
	{"size", ULNET_PARAM_BYTES, 0},
	{0},
};
static const struct ulnet_param of_access[] = {
	{"name", ULNET_PARAM_TEXT, 1},
	{"allow", ULNET_PARAM_TEXTS, 0},
	{"allow_read_only", ULNET_PARAM_TEXTS, 0},
	{"everyone", ULNET_PARAM_FLAG, 0},
	{0},
};

static const struct ulnet_command commands[] = {
	UL_COMMAND("volume_list", "Lists the volumes.", of_volume_list, volume_list),
	UL_COMMAND("volume_remove", "Stops serving a volume, and keeps its data.", of_remove,
		   volume_remove),
	UL_COMMAND("volume_grow", "Grows a volume, by default to its storage's size.", of_grow,
		   volume_grow),
	UL_COMMAND("volume_access", "Replaces the lists of who may use a volume.", of_access,
		   volume_access),
	UL_COMMAND("client_list", "Lists the clients, with what they have under way.",
		   of_client_list, client_list),
};

static void
remove_first(struct ulnet_engine *engine, size_t count)
{
	while (count > 0)
		ulnet_command_remove(engine, commands[--count].name);
}

int
ul_target_commands_add(struct ulnet_target *target, struct ulnet_engine *engine)
{
	for (size_t i = 0; i < UL_COUNT(commands); i++) {
		int rc = ulnet_command_add(engine, &commands[i], target);

		if (rc != 0) {
			remove_first(engine, i);
			return rc == -ENOTCONN ? 0 : rc;
		}
	}
	return 0;
}

void
ul_target_commands_remove(struct ulnet_engine *engine)
{
	remove_first(engine, UL_COUNT(commands));
}
