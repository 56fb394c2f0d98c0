/* SPDX-License-Identifier: BSD-3-Clause */
/* After every file has been read: resolving the address and the tunables of each NI. */
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"
#include "link/nid.h"

static uint32_t
number_of(const struct ul_setting *setting)
{
	return setting != NULL ? (uint32_t)strtoul(strchr(setting->text, '=') + 1, NULL, 10) : 0;
}

/*
 * Clamp a file's peer_credits_hiw to peer_credits, as a kernel does. A value that the caller set is
 * not clamped.
 */
static int
clamp_hiw(struct ul_layer *layer)
{
	const struct ul_setting *hiw = ul_layer_find(layer, "peer_credits_hiw");
	uint32_t depth = number_of(ul_layer_find(layer, "peer_credits"));
	char value[16];

	if (number_of(hiw) == 0 || hiw->place.file == NULL)
		return 0;
	if (depth == 0)
		depth = UL_KERNEL_DEPTH;
	snprintf(value, sizeof(value), "%u", UL_MIN(UL_MAX(number_of(hiw), depth / 2), depth - 1));
	return ul_layer_put(layer, hiw->place, "peer_credits_hiw", value);
}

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
resolve_tunables(struct ulnet_config *config, struct ul_config_ni *ni,
		 const struct ul_layer *callers)
{
	const struct ul_config_ni *module = &config->kinds[ul_config_kind(ni->net >> 16)];
	int rc = ul_layer_merge(&ni->layer, &module->layer, false);

	if (rc == 0)
		rc = ul_layer_merge(&ni->layer, &config->global, false);
	if (rc == 0)
		rc = ul_layer_merge(&ni->layer, callers, true);
	if (rc == 0)
		rc = clamp_hiw(&ni->layer);
	for (unsigned i = 0; i < ni->layer.count; i++)
		ni->settings[i] = ni->layer.at[i].text;
	if (rc == 0)
		rc = ul_tunables_parse_for(ni->net >> 16, &ni->tunables, ni->settings,
					   UL_MAX_CORES);
	return rc == -EINVAL ? UL_FAIL_AT(find_conflict(&ni->layer), "%s", ulnet_last_error()) : rc;
}

/*
 * Module options that conflict are an error only if no NI uses the module: an NI's settings may
 * resolve the conflict.
 */
static int
resolve_defaults(struct ulnet_config *config, struct ul_config_ni *module,
		 const struct ul_layer *callers)
{
	bool alone = module->layer.count > 0;
	int rc = resolve_tunables(config, module, callers);

	for (unsigned i = 0; i < config->ni_count; i++)
		alone &= config->nis[i]->net >> 16 != module->net >> 16;
	return rc != -EINVAL || alone ? rc : 0;
}

static void
keep_obstacle(struct ul_config_ni *ni)
{
	snprintf(ni->obstacle, sizeof(ni->obstacle), "%s", ulnet_last_error());
}

static void
resolve_address(const struct ulnet_config *config, struct ul_config_ni *ni)
{
	const struct ul_inet_address *found;
	uint64_t net = (uint64_t)ni->net << 32;

	if (!ul_net_type_is_ip(ni->net >> 16) || (ni->interface[0] == '\0' && ni->addr != 0))
		return;
	if (ni->interface[0] == '\0' && ni->net >> 16 == ULNET_NET_O2IB)
		memcpy(ni->interface, config->ipif_name, sizeof(ni->interface));
	found = ul_host_find(config->host, ni->interface, ni->addr);
	if (found == NULL) {
		ul_config_error_at(ni->place,
				   "no interface%s%s is up with an IPv4 address for the net %s: "
				   "bring one up, or name another",
				   ni->interface[0] != '\0' ? " " : "", ni->interface,
				   strchr(UL_NID_TEXT(net), '@') + 1);
		keep_obstacle(ni);
		return;
	}
	if (ni->addr != 0 && ni->addr != found->addr)
		ul_log(ULNET_LOG_WARNING, "%s:%u: %s is not this host's NID on %s: using %s",
		       ni->place.file, ni->place.line, UL_NID_TEXT(net | ni->addr), ni->interface,
		       UL_NID_TEXT(net | found->addr));
	ni->addr = found->addr;
	memcpy(ni->interface, found->interface, sizeof(ni->interface));
}

/*
 * If the files name no net, use tcp, as a kernel does. If every named net was skipped, record why.
 */
static int
add_default_net(struct ulnet_config *config)
{
	bool named = config->wanted.file != NULL;
	struct ul_config_ni *ni;
	int rc = ul_config_add_ni(config, named ? config->wanted : config->first,
				  named ? 0 : (uint32_t)ULNET_NET_TCP << 16, "", 0, &ni);

	if (rc == 0 && named) {
		ul_config_error_at(ni->place, "no net is left for this host: %s",
				   config->rules != 0
					   ? "add a rule to ip2nets that its address matches"
					   : "add one on o2ib, tcp or shm");
		keep_obstacle(ni);
	}
	return rc;
}

static int
compare_nids(const void *a, const void *b)
{
	uint64_t left = ul_nid_pack(a), right = ul_nid_pack(b);

	return (left > right) - (left < right);
}

static void
sort_peers(struct ulnet_config *config)
{
	size_t kept = 0;

	if (config->peer_count == 0)
		return;
	qsort(config->peers, config->peer_count, sizeof(*config->peers), compare_nids);
	for (size_t i = 0; i < config->peer_count; i++)
		if (kept == 0 || !ulnet_nid_equal(&config->peers[i], &config->peers[kept - 1]))
			config->peers[kept++] = config->peers[i];
	config->peer_count = kept;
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
	struct ul_layer callers = {0};
	int rc = config->ni_count == 0 ? add_default_net(config) : 0;

	for (; rc == 0 && settings != NULL && *settings != NULL; settings++)
		rc = read_callers(&callers, *settings);
	for (unsigned i = 0; rc == 0 && i < config->ni_count; i++)
		rc = resolve_tunables(config, config->nis[i], &callers);
	for (unsigned i = 0; rc == 0 && i < UL_KINDS; i++)
		rc = resolve_defaults(config, &config->kinds[i], &callers);
	ul_layer_clear(&callers);
	for (unsigned i = 0; rc == 0 && i < config->ni_count; i++)
		resolve_address(config, config->nis[i]);
	sort_peers(config);
	config->host = NULL;
	return rc;
}
