/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The commands that add, remove and change nets. net_add writes its parameters as a configuration
 * and imports that, so that a command line and a file mean the same.
 */
#include <stdlib.h>
#include <ulnet/config.h>
#include <ulnet/route.h>

#include "engine/commands/commands.h"
#include "link/nid.h"
#include "util/ranges.h"

#define BLANKS " \t"
#define WARNINGS_SIZE 8192
#define MAX_SETTINGS 64
#define SETTING_SIZE 576

static int
import(struct ulnet_engine *engine, const char *name, const char *text, uint32_t flags,
       json_t **result)
{
	char warnings[WARNINGS_SIZE] = "", *rest;
	int rc = ulnet_config_import(engine, name, text, flags, warnings, sizeof(warnings));
	json_t *lines;

	if (rc != 0 || warnings[0] == '\0')
		return rc;
	lines = json_array();
	for (char *line = strtok_r(warnings, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		ul_json_append(&lines, ul_json_text(line));
	/* The change has been made, so a lack of memory for the warnings is no failure. */
	*result = json_pack("{so}", "warnings", lines);
	return 0;
}

int
ul_command_import(const json_t *params, json_t **result, void *engine)
{
	const char *name = ul_json_param(params, "name");

	return import(engine, name != NULL ? name : "text", ul_json_param(params, "text"),
		      ul_command_flag(params, "delete") ? ULNET_CONFIG_DELETE : 0, result);
}

int
ul_command_import_tree(struct ulnet_engine *engine, json_t *tree, uint32_t flags, json_t **result)
{
	char *text = json_dumps(tree, 0);
	int rc = text != NULL ? import(engine, "", text, flags, result)
			      : UL_FAIL(-ENOMEM, "out of memory for the change");

	json_decref(tree);
	free(text);
	return rc;
}

/* net_add writes a setting as a key of a file, where `nid` or `status` would mean something else.
 */
static int
check_setting(const char *setting)
{
	size_t length = strcspn(setting, "=");
	char name[64];

	if (setting[length] == '\0')
		return UL_FAIL(-EINVAL, "the setting '%.64s' has no value: write TUNABLE=VALUE",
			       setting);
	snprintf(name, sizeof(name), "%.*s", (int)UL_MIN(length, sizeof(name) - 1), setting);
	if (ul_tunables_check(name, NULL) == -ENOENT && strcmp(name, "peer_buffer_credits") != 0 &&
	    strcmp(name, "peercredits_hiw") != 0)
		return UL_FAIL(-EINVAL, "there is no tunable '%s': `ulnetd --help` lists them",
			       name);
	return 0;
}

static int
check_settings(const json_t *settings)
{
	int rc = 0;

	if (json_array_size(settings) > MAX_SETTINGS)
		return UL_FAIL(-EINVAL, "too many settings: give at most %d", MAX_SETTINGS);
	for (size_t i = 0; rc == 0 && i < json_array_size(settings); i++)
		rc = check_setting(json_string_value(json_array_get(settings, i)));
	return rc;
}

/* Give the entry *@ni the tunables of @params, and append it to *@list. */
static void
append_with_tunables(json_t **list, json_t *ni, const json_t *params)
{
	const json_t *settings = json_object_get(params, "settings");
	json_t *tunables = json_object();

	for (size_t i = 0; i < json_array_size(settings); i++) {
		const char *setting = json_string_value(json_array_get(settings, i));
		size_t length = strcspn(setting, "=");
		char *name = strndup(setting, length);

		ul_json_set(&tunables, name != NULL ? name : "",
			    name != NULL ? json_string(setting + length + 1) : NULL);
		free(name);
	}
	ul_json_set(&ni, "tunables", tunables);
	ul_json_append(list, ni);
}

/* The items of the list in the first @length bytes of @text. */
static json_t *
split(const char *text, size_t length)
{
	char *copy = strndup(text, length);
	json_t *items = copy != NULL ? json_array() : NULL;

	for (text = copy; items != NULL && (length = ul_list_next(&text)) > 0; text += length)
		ul_json_append(&items, json_stringn(text, length));
	free(copy);
	return items;
}

/* A rule such as "tcp0(eth0,eth1) 192.0.2.* 198.51.100.[1-9]", as a YAML file has it. */
static json_t *
describe_rule(const char *rule)
{
	size_t length = strcspn(rule, "(" BLANKS);
	json_t *entry = json_pack("{ss%}", "net-spec", rule, length);

	rule += length;
	if (*rule == '(') {
		length = strcspn(++rule, ")");
		ul_json_set(&entry, "interfaces", split(rule, length));
		rule += length + (rule[length] == ')');
	}
	ul_json_set(&entry, "ip-range", split(rule, strlen(rule)));
	return entry;
}

static json_t *
describe_rules(const json_t *params)
{
	char *text = strdup(ul_json_param(params, "ip2nets")), *rest = text;
	json_t *list = text != NULL ? json_array() : NULL;

	for (const char *rule; (rule = strsep(&rest, ";\n")) != NULL;) {
		rule += strspn(rule, BLANKS);
		if (*rule != '\0')
			append_with_tunables(&list, describe_rule(rule), params);
	}
	free(text);
	return json_pack("{so}", "ip2nets", list);
}

static json_t *
describe_net(const json_t *params, const struct ulnet_nid *net)
{
	json_t *interfaces = json_object_get(params, "interfaces"), *nis = json_array();

	for (size_t i = 0; i < json_array_size(interfaces); i++)
		append_with_tunables(
			&nis, json_pack("{s[O]}", "interfaces", json_array_get(interfaces, i)),
			params);
	if (json_array_size(interfaces) == 0)
		append_with_tunables(
			&nis, json_pack("{sO*}", "nid", json_object_get(params, "nid")), params);
	return json_pack("{s[{so so}]}", "net", "net type", ul_command_net_text(net), "local NI(s)",
			 nis);
}

/* The net of the parameter "nid" or "net"; the wildcard if neither is given. */
static int
read_net(const json_t *params, struct ulnet_nid *net)
{
	int rc = ul_command_net(params, net);

	if (ul_command_has(params, "nid"))
		*net = ul_command_nid(params, "nid");
	if (rc != 0)
		return rc;
	if (net->type == ULNET_NET_LO)
		return UL_FAIL(-EINVAL, "the net lo is always there, and has nothing to change");
	if (ul_command_has(params, "interfaces") &&
	    (!ul_command_has(params, "net") ||
	     json_array_size(json_object_get(params, "interfaces")) == 0))
		return UL_FAIL(-EINVAL, "give interfaces together with their net, such as tcp0");
	return check_settings(json_object_get(params, "settings"));
}

/* The link only logs this, where the caller would not see it. */
static void
warn_of_credits(const json_t *settings, json_t **result)
{
	json_t *warnings;
	bool given = false;

	for (size_t i = 0; i < json_array_size(settings); i++) {
		const char *setting = json_string_value(json_array_get(settings, i));

		given |= strncmp(setting, "credits=", 8) == 0 ||
			 strncmp(setting, "peer_credits=", 13) == 0;
	}
	if (!given)
		return;
	if (*result == NULL)
		*result = json_pack("{s[]}", "warnings");
	warnings = json_object_get(*result, "warnings");
	json_array_append_new(warnings,
			      json_string("credits and peer_credits have no effect on tcp, where "
					  "tx_buffer_size limits what is under way"));
}

int
ul_command_net_add(const json_t *params, json_t **result, void *engine)
{
	bool by_rules = ul_command_has(params, "ip2nets");
	struct ulnet_nid net;
	int rc = read_net(params, &net);
	json_t *file;

	if (rc != 0)
		return rc;
	if (ul_command_has(params, "nid") + ul_command_has(params, "net") + by_rules != 1)
		return UL_FAIL(
			-EINVAL,
			"give one of these: a net with its interfaces, a NID, or ip2nets rules");
	if (!by_rules && net.type != ULNET_NET_SHM && !ul_net_type_is_ip(net.type))
		return UL_FAIL(-EPROTONOSUPPORT, "ulnet has no such fabric: use tcp, o2ib or shm");
	if (ul_command_has(params, "net") && !ul_command_has(params, "interfaces") &&
	    net.type != ULNET_NET_SHM)
		return UL_FAIL(-EINVAL, "a new net needs an interface, such as eth0");
	file = by_rules ? describe_rules(params) : describe_net(params, &net);
	if (by_rules && file != NULL && json_array_size(json_object_get(file, "ip2nets")) == 0) {
		json_decref(file);
		return UL_FAIL(-EINVAL, "ip2nets has no rule: write one as 'tcp0(eth0) 192.0.2.*'");
	}
	rc = ul_command_import_tree(engine, file, ULNET_CONFIG_EXCLUSIVE, result);
	if (rc == 0 && net.type == ULNET_NET_TCP)
		warn_of_credits(json_object_get(params, "settings"), result);
	return rc;
}

struct chosen {
	struct ulnet_net *nis[UL_MAX_NIS];
	int count;
};

static bool
is_named(const json_t *names, const char *name)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (strcmp(json_string_value(json_array_get(names, i)), name) == 0)
			return true;
	return false;
}

static int
check_all_found(const json_t *params, const json_t *found)
{
	const json_t *names = json_object_get(params, "interfaces");

	for (size_t i = 0; i < json_array_size(names); i++)
		if (!is_named(found, json_string_value(json_array_get(names, i))))
			return UL_FAIL(-ENODEV, "the net %s has no interface '%.32s'",
				       ul_json_param(params, "net"),
				       json_string_value(json_array_get(names, i)));
	return 0;
}

/* The NIs that the parameters "nid", "net", "interfaces" and "all" name. */
static int
choose(struct ulnet_engine *engine, const json_t *params, struct chosen *chosen)
{
	const json_t *names = json_object_get(params, "interfaces");
	bool all = ul_command_flag(params, "all");
	struct ulnet_nid net;
	int rc = read_net(params, &net), count;
	json_t *found;

	if (rc != 0)
		return rc;
	if (ul_command_has(params, "nid") + ul_command_has(params, "net") + all != 1)
		return UL_FAIL(-EINVAL, "say which interfaces, in one way: by a net or by a NID");
	chosen->count = 1;
	if (ul_command_has(params, "nid"))
		return ulnet_net_find(engine, &net, chosen->nis) == 0
			       ? 0
			       : UL_FAIL(-ENOENT, "%s is not a NID of this process",
					 ul_json_param(params, "nid"));
	count = ulnet_net_list(engine, chosen->nis, UL_MAX_NIS);
	chosen->count = 0;
	found = json_array();
	for (int i = 0; i < count; i++) {
		struct ulnet_net_info info = {.size = sizeof(info)};

		if (ulnet_net_get_info(chosen->nis[i], &info) != 0 ||
		    (!all && ul_net_of(&info.nid) != ul_net_of(&net)) ||
		    (names != NULL && !is_named(names, info.interface)))
			continue;
		chosen->nis[chosen->count++] = chosen->nis[i];
		ul_json_append(&found, ul_json_text(info.interface));
	}
	rc = check_all_found(params, found);
	json_decref(found);
	if (rc == 0 && chosen->count == 0 && !all)
		return UL_FAIL(-ENOENT, "this process has no net %s", ul_json_param(params, "net"));
	return rc;
}

int
ul_command_net_remove(const json_t *params, json_t **result, void *engine)
{
	struct chosen chosen;
	int rc = choose(engine, params, &chosen);

	(void)result;
	/* This fails only for an NI that the program has just removed itself. */
	for (int i = 0; rc == 0 && i < chosen.count; i++)
		ulnet_net_remove(chosen.nis[i]);
	return rc;
}

/* Change the tunables of the NIs from number @index on, or of none. */
static int
set_tunables(const struct chosen *chosen, int index, const json_t *settings)
{
	const char *wanted[MAX_SETTINGS + 1] = {0}, *before[MAX_SETTINGS + 1] = {0};
	size_t count = json_array_size(settings);
	char(*texts)[SETTING_SIZE];
	int rc;

	if (index == chosen->count || count == 0)
		return 0;
	texts = calloc(count, sizeof(*texts));
	if (texts == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the settings");
	for (size_t i = 0; i < count; i++) {
		size_t length;

		wanted[i] = json_string_value(json_array_get(settings, i));
		before[i] = texts[i];
		length = UL_MIN(strcspn(wanted[i], "="), SETTING_SIZE / 2);
		memcpy(texts[i], wanted[i], length);
		ulnet_net_get_tunable(chosen->nis[index], texts[i], texts[i] + length + 1,
				      SETTING_SIZE - length - 1);
		texts[i][length] = '=';
	}
	rc = ulnet_net_set_tunables(chosen->nis[index], wanted);
	if (rc == 0) {
		rc = set_tunables(chosen, index + 1, settings);
		if (rc != 0)
			ulnet_net_set_tunables(chosen->nis[index], before);
	}
	free(texts);
	return rc;
}

int
ul_command_net_set(const json_t *params, json_t **result, void *engine)
{
	const json_t *settings = json_object_get(params, "settings");
	uint32_t health = ul_command_number(params, "health", 0);
	struct chosen chosen;
	int rc = choose(engine, params, &chosen);

	(void)result;
	if (rc != 0)
		return rc;
	if (health > ULNET_MAX_HEALTH)
		return UL_FAIL(-EINVAL, "a health value is from 0 to %d", ULNET_MAX_HEALTH);
	if (!ul_command_has(params, "health") && json_array_size(settings) == 0)
		return UL_FAIL(-EINVAL, "say what to change: the health, or a tunable");
	rc = set_tunables(&chosen, 0, settings);
	for (int i = 0; rc == 0 && ul_command_has(params, "health") && i < chosen.count; i++)
		ulnet_net_set_health(chosen.nis[i], health);
	return rc;
}

static void
forget_peer(const struct ulnet_node_info *node, void *engine)
{
	struct ulnet_node_opts opts = {
		.size = sizeof(opts), .flags = ULNET_PEER_FORCE, .primary = node->primary};

	ulnet_node_remove(engine, &opts);
}

int
ul_command_node_clear(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_routing routing = {.size = sizeof(routing)};
	struct ulnet_net *nis[UL_MAX_NIS];
	int rc = ulnet_routing_get(engine, &routing), count;

	(void)params;
	routing.flags &= ~(uint32_t)ULNET_ROUTING_FORWARD;
	if (rc == 0)
		rc = ulnet_routing_set(engine, &routing);
	if (rc != 0)
		return rc;
	ulnet_route_remove(engine, NULL, NULL);
	ulnet_udsp_remove(engine, -1);
	count = ulnet_net_list(engine, nis, UL_MAX_NIS);
	for (int i = 0; i < count; i++)
		ulnet_net_remove(nis[i]);
	ulnet_node_list(engine, NULL, forget_peer, engine);
	return import(engine, "", "global: {large_nids: 0}", 0, result);
}
