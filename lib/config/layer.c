/* SPDX-License-Identifier: BSD-3-Clause */
/* Layers of settings. */
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/net.h>

#include "config/config.h"

#define VALUE_SIZE 448

bool
ul_config_is_tunable(const char *name)
{
	return ul_tunables_check(name, NULL) != -ENOENT;
}

static unsigned
index_of(const struct ul_layer *layer, const char *name)
{
	size_t length = strcspn(name, "=");
	unsigned at = 0;

	while (at < layer->count && (strncmp(layer->at[at].text, name, length) != 0 ||
				     layer->at[at].text[length] != '='))
		at++;
	return at;
}

struct ul_setting *
ul_layer_find(const struct ul_layer *layer, const char *name)
{
	unsigned at = index_of(layer, name);

	return at < layer->count ? (struct ul_setting *)&layer->at[at] : NULL;
}

const char *
ul_layer_value(const struct ul_layer *layer, const char *name)
{
	const struct ul_setting *setting = ul_layer_find(layer, name);

	return setting != NULL ? strchr(setting->text, '=') + 1 : NULL;
}

/* Takes ownership of @text. NULL means that its allocation failed. */
static int
store(struct ul_layer *layer, struct ul_place place, const char *key, char *text)
{
	unsigned at;

	if (text == NULL)
		return UL_CONFIG_NO_MEMORY();
	at = index_of(layer, text);
	assert(at < UL_LAYER_SIZE);
	if (at < layer->count)
		free(layer->at[at].text);
	else
		layer->count++;
	layer->at[at] = (struct ul_setting){.text = text, .place = place};
	snprintf(layer->at[at].key, sizeof(layer->at[at].key), "%s", key);
	return 0;
}

static char *
join(const char *name, const char *value)
{
	char *text;

	return asprintf(&text, "%.*s=%s", (int)strcspn(name, "="), name, value) >= 0 ? text : NULL;
}

int
ul_setting_change(struct ul_setting *setting, const char *value)
{
	char *text = join(setting->text, value);

	if (text == NULL)
		return UL_CONFIG_NO_MEMORY();
	free(setting->text);
	setting->text = text;
	return 0;
}

int
ul_layer_put(struct ul_layer *layer, struct ul_place place, const char *name, const char *value)
{
	if (ul_tunables_check(name, value) != 0)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	return store(layer, place, name, join(name, value));
}

int
ul_layer_merge(struct ul_layer *to, const struct ul_layer *from, bool replace)
{
	int rc = 0;

	for (unsigned i = 0; i < from->count && rc == 0; i++)
		if (replace || ul_layer_find(to, from->at[i].text) == NULL)
			rc = store(to, from->at[i].place, from->at[i].key,
				   strdup(from->at[i].text));
	return rc;
}

void
ul_layer_remove(struct ul_layer *layer, const char *name)
{
	unsigned at = index_of(layer, name);

	if (at == layer->count)
		return;
	free(layer->at[at].text);
	memmove(&layer->at[at], &layer->at[at + 1], (--layer->count - at) * sizeof(*layer->at));
}

void
ul_layer_clear(struct ul_layer *layer)
{
	while (layer->count > 0)
		free(layer->at[--layer->count].text);
}

/* To a kernel, -1 means "not set". So does 0, for the tunables named here. */
static bool
means_default(const char *name, const char *value)
{
	static const char *const never_zero[] = {"conns_per_peer",      "timeout",
						 "transaction_timeout", "ntx",
						 "fmr_pool_size",       "fmr_flush_trigger"};

	for (size_t i = 0; i < UL_COUNT(never_zero); i++)
		if (strcmp(name, never_zero[i]) == 0 && strcmp(value, "0") == 0)
			return true;
	return strcmp(value, "-1") == 0;
}

int
ul_layer_put_kernel(struct ul_layer *layer, struct ul_place place, const char *key,
		    const char *name, const char *value)
{
	if (means_default(name, value))
		return 0;
	if (strlen(value) >= VALUE_SIZE)
		return UL_FAIL_AT(place, "the value of %s is longer than %d bytes", key,
				  VALUE_SIZE - 1);
	return store(layer, place, key, join(name, value));
}
