/* SPDX-License-Identifier: BSD-3-Clause */
/* Layers of settings, and the kernel's ways of writing a value. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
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

const struct ul_setting *
ul_layer_find(const struct ul_layer *layer, const char *name)
{
	unsigned at = index_of(layer, name);

	return at < layer->count ? &layer->at[at] : NULL;
}

/* Takes ownership of @text. NULL means that its allocation failed. */
static int
store(struct ul_layer *layer, struct ul_place place, char *text)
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
	layer->at[at] = (struct ul_setting){text, place};
	return 0;
}

int
ul_layer_put(struct ul_layer *layer, struct ul_place place, const char *name, const char *value)
{
	char *text;

	if (ul_tunables_check(name, value) != 0)
		return UL_FAIL_AT(place, "%s", ulnet_last_error());
	return store(layer, place, asprintf(&text, "%s=%s", name, value) >= 0 ? text : NULL);
}

int
ul_layer_merge(struct ul_layer *to, const struct ul_layer *from, bool replace)
{
	int rc = 0;

	for (unsigned i = 0; i < from->count && rc == 0; i++)
		if (replace || ul_layer_find(to, from->at[i].text) == NULL)
			rc = store(to, from->at[i].place, strdup(from->at[i].text));
	return rc;
}

void
ul_layer_clear(struct ul_layer *layer)
{
	while (layer->count > 0)
		free(layer->at[--layer->count].text);
}

/*
 * To a kernel, -1 means "not set". So does 0, for conns_per_peer and the two timeouts named here.
 */
static bool
means_default(const char *name, const char *value)
{
	return strcmp(value, "-1") == 0 ||
	       (strcmp(value, "0") == 0 &&
		(strcmp(name, "conns_per_peer") == 0 || strcmp(name, "timeout") == 0 ||
		 strcmp(name, "transaction_timeout") == 0));
}

/* Whether the tunable is a switch, and so takes true and false. A port, for example, does not. */
static bool
is_switch(const char *name)
{
	return strcmp(name, "map_on_demand") == 0 ||
	       (ul_tunables_check(name, "0") == 0 && ul_tunables_check(name, "2") != 0);
}

/* Convert hex, octal, true and false to decimal. Returns false for a bad number, such as 08. */
static bool
normalize(const char *name, const char *value, char plain[VALUE_SIZE])
{
	bool based = value[0] == '0' && isalnum((unsigned char)value[1]);
	char *end = NULL;

	if (based)
		snprintf(plain, VALUE_SIZE, "%llu", strtoull(value, &end, 0));
	else if ((strcasecmp(value, "true") == 0 || strcasecmp(value, "false") == 0) &&
		 is_switch(name))
		snprintf(plain, VALUE_SIZE, "%d", strcasecmp(value, "true") == 0);
	else
		snprintf(plain, VALUE_SIZE, "%s", value);
	/* Kernels accept 255, which clamp_hiw() would lower anyway; our tunable ends at 254. */
	if (strcmp(name, "peer_credits_hiw") == 0 && strcmp(plain, "255") == 0)
		plain[2] = '4';
	return !based || *end == '\0';
}

int
ul_layer_put_kernel(struct ul_layer *layer, struct ul_place place, const char *key,
		    const char *name, const char *value)
{
	char plain[VALUE_SIZE];

	if (means_default(name, value))
		return 0;
	if (strlen(value) >= sizeof(plain))
		return UL_FAIL_AT(place, "the value of %s is longer than %d bytes", key,
				  VALUE_SIZE - 1);
	if (!normalize(name, value, plain))
		return UL_FAIL_AT(place,
				  "%s cannot be '%.64s': a leading 0 means octal, and 0x hex", key,
				  value);
	if (strcmp(key, name) != 0 && ul_tunables_check(name, plain) != 0)
		return UL_FAIL_AT(place, "%s: %s", key, ulnet_last_error());
	return ul_layer_put(layer, place, name, plain);
}
