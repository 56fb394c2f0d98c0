/* SPDX-License-Identifier: BSD-3-Clause */
/* After every file has been read: resolving the address and the tunables of each NI. */
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"

/* The file and line of the setting that the last error's text names first. */
static struct ul_place
find_conflict(const struct ul_layer *layer)
{
	struct ul_place place = {0};
	char error[UL_ERROR_SIZE + 1];
	const char *first = NULL;

	snprintf(error, sizeof(error), " %s", ulnet_last_error());
	for (unsigned i = 0; i < layer->count; i++) {
		char word[64];
		const char *at;

		snprintf(word, sizeof(word), " %.*s ", (int)strcspn(layer->at[i].text, "="),
			 layer->at[i].text);
		at = strstr(error, word);
		if (at != NULL && layer->at[i].place.file != NULL &&
		    (first == NULL || at < first)) {
			first = at;
			place = layer->at[i].place;
		}
	}
	return place;
}

/*
 * Precedence, lowest first: global settings, module options, the NI's settings, the caller's
 * settings.
 */
static int
resolve_tunables(struct ulnet_config *config, struct ul_config_ni *ni, bool quiet)
{
	int rc = ul_layer_merge(&ni->layer, &config->modules[ul_config_kind(ni->nid.type)], false);

	if (rc == 0)
		rc = ul_layer_merge(&ni->layer, &config->global, false);
	if (rc == 0)
		rc = ul_layer_merge(&ni->layer, &config->callers, true);
	if (rc == 0)
		rc = ul_config_fit(config, ni, quiet);
	for (unsigned i = 0; i < ni->layer.count; i++)
		ni->settings[i] = ni->layer.at[i].text;
	ni->dial_only = ni->nid.type == ULNET_NET_TCP && config->accept_none.file != NULL;
	if (ni->dial_only && !quiet)
		ul_config_warn(
			config, config->accept_none,
			"with accept=none the nets on tcp only dial, and no peer can call them");
	if (rc != 0)
		return rc;
	rc = ul_tunables_parse_for(ni->nid.type, &ni->tunables, ni->settings, UL_MAX_CORES);
	return rc == -EINVAL ? UL_FAIL_AT(find_conflict(&ni->layer), "%s", ulnet_last_error()) : rc;
}

static void
keep_obstacle(struct ul_config_ni *ni)
{
	snprintf(ni->obstacle, sizeof(ni->obstacle), "%s", ulnet_last_error());
}

/* What is wrong with a link's defaults matters only to a program that opens a net with them. */
static int
resolve_defaults(struct ulnet_config *config, struct ul_config_ni *kind)
{
	int rc = resolve_tunables(config, kind, true);

	if (rc == -EINVAL)
		keep_obstacle(kind);
	return rc == -EINVAL ? 0 : rc;
}

static void
note_no_address(const struct ulnet_config *config, struct ul_config_ni *ni)
{
	const struct ulnet_nid tcp = {.type = ULNET_NET_TCP};
	const char *net = UL_NET_TEXT(ul_net_of(&ni->nid));

	if (ni->interface[0] == '\0')
		ul_config_error_at(
			ni->place,
			"no interface is up with a carrier and an address for the net %s: "
			"bring one up, or name one",
			net);
	else if (ul_host_find(config->host, ni->interface, &tcp, true) != NULL)
		ul_config_error_at(ni->place, "%s has only IPv6 addresses for the net %s: %s",
				   ni->interface, net, UL_NO_IPV6_ON_O2IB);
	else
		ul_config_error_at(ni->place,
				   "no interface %s is up with an address for the net %s: bring it "
				   "up, or name another",
				   ni->interface, net);
	keep_obstacle(ni);
}

static void
resolve_address(struct ulnet_config *config, struct ul_config_ni *ni)
{
	const struct ul_inet_address *found;
	struct ulnet_nid nid;

	ni->addressed = ulnet_nid_has_address(&ni->nid);
	ni->whole_net = !ni->addressed && ni->interface[0] == '\0';
	if (!ul_net_type_is_ip(ni->nid.type) || (ni->interface[0] == '\0' && ni->addressed))
		return;
	if (ni->interface[0] == '\0' && ni->nid.type == ULNET_NET_O2IB)
		snprintf(ni->interface, sizeof(ni->interface), "%s",
			 config->ipif_name[0] != '\0' ? config->ipif_name : "ib0");
	found = ul_host_find(config->host, ni->interface, &ni->nid,
			     config->globals[UL_GLOBAL_LARGE_NIDS].value != 0);
	if (found == NULL) {
		note_no_address(config, ni);
		return;
	}
	nid = ul_host_nid(found, &ni->nid);
	/* The loopback interface has all of 127.0.0.0/8. */
	if (found->loopback && !ul_nid_is_ipv6(&ni->nid) && ul_inet_is_loopback(ni->nid.addr[0]))
		return;
	if (ni->addressed && !ulnet_nid_equal(&nid, &ni->nid))
		ul_config_warn(config, ni->place, "%s is not this host's NID on %s: using %s",
			       UL_CONFIG_NID_TEXT(&ni->nid), ni->interface,
			       UL_CONFIG_NID_TEXT(&nid));
	ni->nid = nid;
	memcpy(ni->interface, found->interface, sizeof(ni->interface));
}

/* Entries that were written differently may have come to the same NID. The later values win. */
static int
merge_duplicates(struct ulnet_config *config)
{
	for (unsigned first = 0; first < config->ni_count; first++) {
		struct ul_config_ni *kept = config->nis[first];

		for (unsigned i = first + 1;
		     i < config->ni_count && ulnet_nid_has_address(&kept->nid);) {
			if (!ulnet_nid_equal(&kept->nid, &config->nis[i]->nid)) {
				i++;
				continue;
			}
			if (ul_layer_merge(&kept->layer, &config->nis[i]->layer, true) != 0)
				return -ENOMEM;
			ul_config_remove_ni(config, i);
		}
	}
	return 0;
}

const char *const ul_net_tunables[] = {"peer_timeout", "peer_credits", "credits", NULL};

int
ul_config_share(struct ulnet_config *config, struct ul_config_ni *ni, const char *name,
		const char *value, bool is_default)
{
	struct ul_setting *own = ul_layer_find(&ni->layer, name);
	bool from_file = own != NULL && own->place.file != NULL;
	int rc = from_file ? ul_config_fit_alone(config, own) : 0;

	if (rc != 0 || (own != NULL && ni->exact))
		return rc;
	if (from_file && strtod(ul_layer_value(&ni->layer, name), NULL) != strtod(value, NULL) &&
	    ul_layer_find(&config->callers, name) == NULL)
		ul_config_warn(config, own->place,
			       "%s is ignored: as in a kernel, the first interface on %s sets %s "
			       "for all",
			       own->text, UL_NET_TEXT(ul_net_of(&ni->nid)), name);
	ul_layer_remove(&ni->layer, name);
	return is_default ? 0 : ul_layer_put(&ni->layer, (struct ul_place){0}, name, value);
}

/* The NIs before @ni have been resolved. */
static int
share_net_tunables(struct ulnet_config *config, struct ul_config_ni *ni)
{
	const struct ulnet_nid net = {.type = ni->nid.type, .number = ni->nid.number};
	const struct ul_config_ni *first = ul_config_ni_for(config, &net);
	char value[32];
	int rc = 0;

	if (first == ni || !ul_net_type_is_ip(net.type))
		return 0;
	for (const char *const *name = ul_net_tunables; rc == 0 && *name != NULL; name++) {
		ul_tunables_get(&first->tunables, *name, value, sizeof(value));
		rc = ul_config_share(config, ni, *name, value,
				     ul_layer_find(&first->layer, *name) == NULL);
	}
	return rc;
}

/*
 * If the files name no net, use tcp, as a kernel does. If every named net was skipped, record why.
 */
static int
add_default_net(struct ulnet_config *config)
{
	struct ul_place place = config->networks.file != NULL  ? config->networks
				: config->ip2nets.file != NULL ? config->ip2nets
							       : config->wanted;
	bool named = place.file != NULL;
	struct ul_config_ni *ni;
	int rc;

	if (!named && config->file_count > 0)
		place = (struct ul_place){config->files[0].name, 1};
	rc = ul_config_add_ni(config, place, &(struct ulnet_nid){.type = named ? 0 : ULNET_NET_TCP},
			      "", false, &ni);
	if (rc != 0)
		return rc;
	ni->implied = !named;
	if (named) {
		ul_config_error_at(ni->place, "no net is left for this host: %s",
				   config->rules != 0
					   ? "add a rule to ip2nets that its address matches"
					   : "add one on o2ib, tcp or shm");
		keep_obstacle(ni);
	}
	return 0;
}

/* A blank file beside others adds nothing. With nothing but blank files, what is meant is unclear.
 */
static int
check_blank(const struct ulnet_config *config)
{
	for (size_t i = 0; i < config->file_count; i++)
		if (!config->files[i].blank)
			return 0;
	if (config->file_count == 0)
		return 0;
	return UL_FAIL_AT(((struct ul_place){config->files[0].name, 1}),
			  "the file is empty, as a failed export leaves it: write it again, or "
			  "leave it out");
}

static int
read_callers(struct ul_layer *layer, const char *setting)
{
	const char *equals = strchr(setting, '=');
	char name[64];
	size_t length;

	if (equals == NULL || strlen(equals) > UL_ERROR_SIZE)
		return UL_FAIL(-EINVAL, "'%.64s' is not a setting: write TUNABLE=VALUE", setting);
	setting += strspn(setting, BLANKS);
	for (length = (size_t)(equals - setting);
	     length > 0 && strchr(BLANKS, setting[length - 1]);)
		length--;
	snprintf(name, sizeof(name), "%.*s", (int)UL_MIN(length, sizeof(name) - 1), setting);
	return ul_layer_put(layer, (struct ul_place){0}, name, equals + 1);
}

int
ul_config_resolve(struct ulnet_config *config, const char *const *settings)
{
	int rc = check_blank(config);

	if (rc == 0 && config->ni_count == 0)
		rc = add_default_net(config);
	for (; rc == 0 && settings != NULL && *settings != NULL; settings++)
		rc = read_callers(&config->callers, *settings);
	for (unsigned i = 0; rc == 0 && i < config->ni_count; i++)
		resolve_address(config, config->nis[i]);
	if (rc == 0)
		rc = merge_duplicates(config);
	for (unsigned i = 0; rc == 0 && i < config->ni_count; i++) {
		rc = share_net_tunables(config, config->nis[i]);
		if (rc == 0)
			rc = resolve_tunables(config, config->nis[i], false);
	}
	for (unsigned i = 0; rc == 0 && i < UL_KINDS; i++)
		rc = resolve_defaults(config, &config->kinds[i]);
	if (rc == 0)
		rc = ul_config_resolve_peers(config);
	ul_config_resolve_globals(config);
	config->host = NULL;
	return rc;
}
