/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout that `net show`, `peer show`, `export` and `config` share. */
#include "layout.h"

#include <stdbool.h>
#include <string.h>

#include "output.h"

static const char *const common[] = {"peer_timeout", "peer_credits", "peer_buffer_credits",
				     "credits", NULL};
static const char *const of_tcp[] = {"conns_per_peer", "timeout", "tos", NULL};
static const char *const of_o2ib[] = {"peer_credits_hiw",
				      "concurrent_sends",
				      "map_on_demand",
				      "fmr_pool_size",
				      "fmr_flush_trigger",
				      "fmr_cache",
				      "ntx",
				      "conns_per_peer",
				      "timeout",
				      "tos",
				      NULL};

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

json_t *
layout_add_ni(json_t *nets, const char *nid)
{
	const char *name = net_of(nid);
	json_t *ni = json_object();
	size_t at = 0;

	while (at < json_array_size(nets) &&
	       strcmp(text_at(json_array_get(nets, at), "net type"), name) != 0)
		at++;
	if (at == json_array_size(nets))
		json_array_append_new(
			nets, json_pack("{so s[]}", "net type", text_of(name), "local NI(s)"));
	json_array_append_new(json_object_get(json_array_get(nets, at), "local NI(s)"), ni);
	return ni;
}

void
layout_set_interface(json_t *ni, const char *name)
{
	if (name[0] != '\0')
		json_object_set_new(ni, "interfaces", json_pack("{so}", "0", text_of(name)));
}

void
layout_set_tunable(json_t *ni, const char *nid, const char *name, const char *value)
{
	json_t *general = member_of(ni, "tunables", json_object);
	json_t *link = member_of(ni, "lnd tunables", json_object);
	json_t *to = member_of(ni, "ulnet tunables", json_object);
	json_t *typed = json_loads(value, JSON_DECODE_ANY, NULL);

	if (!json_is_number(typed)) {
		json_decref(typed);
		typed = text_of(value);
	}
	if (is_among(name, common))
		to = general;
	else if (is_among(name, strstr(nid, "@tcp") != NULL ? of_tcp : of_o2ib))
		to = link;
	json_object_set_new(to, strcmp(name, "peer_credits_hiw") == 0 ? "peercredits_hiw" : name,
			    typed);
}

json_t *
layout_peer(const char *primary, bool multi_rail, bool locked, json_t *nis)
{
	return json_pack("{ss sb so* so}", "primary nid", primary, "Multi-Rail", multi_rail,
			 "lock_prim", locked ? json_true() : NULL, "peer ni", nis);
}

json_t *
layout_route(const char *net, const char *gateway, json_int_t hops, json_int_t priority)
{
	return json_pack("{ss ss sI sI}", "net", net, "gateway", gateway, "hop",
			 hops != 0 ? hops : -1, "priority", priority);
}

json_t *
layout_rule(json_int_t index, const struct ulnet_udsp *rule)
{
	bool is_pair = (rule->src != NULL) + (rule->dst != NULL) + (rule->rte != NULL) > 1;

	return json_pack("{sI ss* ss* ss* so*}", "idx", index, "src", rule->src, "dst", rule->dst,
			 "rte", rule->rte, "action",
			 is_pair ? NULL
				 : json_pack("{sI}", "priority", (json_int_t)rule->priority));
}

json_t *
layout_global(json_t *settings, bool all)
{
	static const char *const of_lnetctl[] = {
		"numa_range",
		"discovery",
		"drop_asym_route",
		"retry_count",
		"transaction_timeout",
		"health_sensitivity",
		"recovery_interval",
		"lnd_timeout",
		"recovery_limit",
		"max_recovery_ping_interval",
		NULL,
	};
	json_t *global = json_object();

	for (const char *const *name = of_lnetctl; *name != NULL; name++)
		json_object_set(global, *name, json_object_get(settings, *name));
	if (all)
		json_object_update_missing(global, settings);
	return global;
}

json_t *
layout_configuration(json_t *tree)
{
	const char *key;
	json_t *section;
	void *next;

	json_object_foreach_safe(tree, next, key, section)
		if (json_array_size(section) + json_object_size(section) == 0 &&
		    strcmp(key, "net") != 0)
			json_object_del(tree, key);
	return tree;
}
