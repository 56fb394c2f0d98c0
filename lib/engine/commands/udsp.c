/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands for the rules that choose a path. */
#include "engine/commands/commands.h"

static int
index_in(const json_t *params)
{
	return ul_command_has(params, "index")
		       ? (int)UL_MIN(ul_command_number(params, "index", 0), INT32_MAX)
		       : -1;
}

static bool
gives_a_priority(const struct ulnet_udsp *rule)
{
	return (rule->src != NULL) + (rule->dst != NULL) + (rule->rte != NULL) < 2;
}

int
ul_command_udsp_add(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_udsp rule = {
		.size = sizeof(rule),
		.priority = ul_command_number(params, "priority", 0),
		.src = ul_json_param(params, "src"),
		.dst = ul_json_param(params, "dst"),
		.rte = ul_json_param(params, "rte"),
	};
	int rc = ulnet_udsp_add(engine, &rule, index_in(params));

	if (rc == 0 && ul_command_has(params, "priority") && !gives_a_priority(&rule))
		*result = json_pack("{s[s]}", "warnings",
				    "the priority has no effect in a rule that prefers a pair");
	return rc;
}

int
ul_command_udsp_remove(const json_t *params, json_t **result, void *engine)
{
	(void)result;
	if (ul_command_flag(params, "all") == ul_command_has(params, "index"))
		return UL_FAIL(-EINVAL, "say which rules, in one way: one by its index, or all");
	return ulnet_udsp_remove(engine, index_in(params));
}

static void
add_rule(const struct ulnet_udsp *rule, void *arg)
{
	json_t **list = arg;
	json_t *entry = json_pack("{sI ss* ss* ss*}", "index", (json_int_t)json_array_size(*list),
				  "src", rule->src, "dst", rule->dst, "rte", rule->rte);

	if (gives_a_priority(rule))
		ul_json_set(&entry, "priority", json_integer(rule->priority));
	ul_json_append(list, entry);
}

int
ul_command_udsp_list(const json_t *params, json_t **result, void *engine)
{
	json_t *list = json_array();
	int rc = ulnet_udsp_list(engine, add_rule, &list);

	(void)params;
	if (rc >= 0)
		return ul_json_result(result, list);
	json_decref(list);
	return rc;
}
