/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout that `net show`, `peer show`, `export` and `config` share. */
#include "layout.h"

#include <stdbool.h>
#include <string.h>

#include "output.h"

static const char *const common[] = {"peer_timeout", "peer_credits", "credits", NULL};
static const char *const of_tcp[] = {"conns_per_peer", "timeout", NULL};
static const char *const of_o2ib[] = {"peer_credits_hiw",
				      "concurrent_sends",
				      "map_on_demand",
				      "fmr_pool_size",
				      "fmr_flush_trigger",
				      "fmr_cache",
				      "ntx",
				      "conns_per_peer",
				      "timeout",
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
	const char *name = strchr(nid, '@') != NULL ? strchr(nid, '@') + 1 : nid;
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
layout_add_peer(json_t *peers, const char *nid)
{
	json_t *ni = json_pack("{so}", "nid", text_of(nid));

	json_array_append_new(peers, json_pack("{so sb s[o]}", "primary nid", text_of(nid),
					       "Multi-Rail", false, "peer ni", ni));
	return ni;
}

json_t *
layout_configuration(json_t *nets, json_t *peers, json_t *allow, json_t *volumes)
{
	json_t *tree = json_pack("{so so so so}", "net", nets, "peer", peers, "allow", allow,
				 "volume", volumes);

	if (json_array_size(peers) == 0)
		json_object_del(tree, "peer");
	if (json_array_size(allow) == 0)
		json_object_del(tree, "allow");
	if (json_array_size(volumes) == 0)
		json_object_del(tree, "volume");
	return tree;
}
