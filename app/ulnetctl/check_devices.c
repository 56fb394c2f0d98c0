/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl check --devices: the library's report on each RDMA device, as a tree. */
#include <ulnet/device.h>

#include "common/program.h"
#include "output.h"

/* The last entry of @list if it has all members of @identity, else a new entry. Frees @identity. */
static json_t *
entry_for(json_t *list, json_t *identity)
{
	json_t *last = json_array_get(list, json_array_size(list) - 1), *value;
	const char *key;
	bool same = true;

	json_object_foreach(identity, key, value)
		same &= json_equal(json_object_get(last, key), value);
	if (!same) {
		json_array_append(list, identity);
		last = identity;
	}
	json_decref(identity);
	return last;
}

static void
add_finding(const struct ulnet_finding *finding, void *tree)
{
	static const char *const results[] = {[ULNET_FINDING_PASSED] = "passed",
					      [ULNET_FINDING_SKIPPED] = "skipped",
					      [ULNET_FINDING_FAILED] = "failed"};
	json_t *place = member_of(tree, "host", json_object), *step;

	if (finding->device != NULL)
		place = entry_for(member_of(tree, "devices", json_array),
				  json_pack("{so si}", "device", text_of(finding->device), "port",
					    (int)finding->port));
	if (finding->driver != NULL)
		place = entry_for(member_of(place, "drivers", json_array),
				  json_pack("{ss}", "driver", finding->driver));
	if (finding->kind == ULNET_FINDING_FACT) {
		json_object_set_new(place, finding->name, text_of(finding->text));
		return;
	}
	step = json_pack("{ss ss}", "step", finding->name, "result", results[finding->kind]);
	if (finding->text[0] != '\0')
		json_object_set_new(step, "why", text_of(finding->text));
	json_array_append_new(member_of(place, "steps", json_array), step);
}

int
run_device_check(const struct options *options)
{
	json_t *tree = json_object();
	int failures = ulnet_devices_check(add_finding, tree);
	int rc = output(options, INDENT_PING, tree);

	if (rc == 0 && failures < 0)
		return app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	if (rc == 0 && failures > 0)
		return app_error(
			APP_EXIT_FAILURE,
			"a step failed: unless it names a fix, attach this report to a bug");
	return rc;
}
