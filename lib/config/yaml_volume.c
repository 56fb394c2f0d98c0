/* SPDX-License-Identifier: BSD-3-Clause */
/* The section `volume`, which is ulnet's own. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "config/walk.h"

enum key {
	KEY_NAME,
	KEY_PATH,
	KEY_READ_ONLY,
	KEY_PI,
	KEY_ID,
	KEY_ALLOW,
	KEY_ALLOW_READ_ONLY,
	KEYS,
};

/* With the spellings of the command line's options. */
static const char *const keys[KEYS] = {
	[KEY_NAME] = "name",
	[KEY_PATH] = "path",
	[KEY_READ_ONLY] = "read_only, read-only, ro",
	[KEY_PI] = "pi",
	[KEY_ID] = "id",
	[KEY_ALLOW] = "allow",
	[KEY_ALLOW_READ_ONLY] = "allow_read_only, allow-read-only",
};

/* The keys of one map, and those that it merges with `<<`. A key that is absent has no value. */
struct entry {
	struct ul_node at[KEYS];
	bool own[KEYS];
};

static int collect_key(const struct ul_node *node, void *arg);

/* As YAML has it, a map's own keys win over merged ones, and earlier merges over later ones. */
static int
merge(const struct ul_node *node, void *arg)
{
	struct entry *entry = arg, merged = {0};
	int rc = ul_node_each_key(node, collect_key, &merged);

	for (unsigned key = 0; key < KEYS; key++)
		if (entry->at[key].value == NULL)
			entry->at[key] = merged.at[key];
	return rc;
}

static int
collect_key(const struct ul_node *node, void *arg)
{
	struct entry *entry = arg;
	unsigned key = 0;

	if (ul_node_is(node, "<<"))
		return ul_node_each_item(node, merge, entry);
	while (key < KEYS && !ul_node_is(node, keys[key]))
		key++;
	if (key == KEYS)
		return ul_node_refuse(node,
				      "name, path, read_only, pi, id, allow and allow_read_only");
	if (entry->own[key])
		return UL_FAIL_AT(
			node->place,
			"this volume has its %s on line %u already: start each volume with '- '",
			node->key, entry->at[key].place.line);
	entry->own[key] = true;
	entry->at[key] = *node;
	return 0;
}

static int
read_text(const struct ul_node *node, size_t limit, char **copy)
{
	const char *text;

	if (node->value == NULL)
		return 0;
	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (strlen(text) > limit)
		return UL_FAIL_AT(node->place, "the %s is too long: the limit is %zu bytes",
				  node->key, limit);
	*copy = strdup(text);
	return *copy != NULL ? 0 : UL_CONFIG_NO_MEMORY();
}

/* A service's working directory is /, so a relative path starts at the file's directory. */
static int
read_path(const struct ul_node *node, char **path)
{
	const char *file = node->place.file, *slash = strrchr(file, '/'), *text;

	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	if (asprintf(path, "%.*s%s", text[0] != '/' && slash != NULL ? (int)(slash + 1 - file) : 0,
		     file, text) >= 0)
		return 0;
	*path = NULL;
	return UL_CONFIG_NO_MEMORY();
}

static int
read_flag(const struct ul_node *node, uint32_t flag, uint32_t *flags)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
	const char *text;

	if (node->value == NULL)
		return 0;
	if (ul_node_need_text(node, &text) != 0)
		return -EINVAL;
	for (size_t i = 0; i < UL_COUNT(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*flags |= i % 2 == 1 ? flag : 0;
			return 0;
		}
	}
	return UL_FAIL_AT(node->place, "%s cannot be '%.64s': write true or false", node->key,
			  text);
}

static int
fill(struct ul_config_volume *volume, const struct entry *entry)
{
	const struct ul_node *at = entry->at;
	int rc = read_text(&at[KEY_NAME], ULNET_VOLUME_MAX_NAME, &volume->name);

	if (rc == 0)
		rc = read_path(&at[KEY_PATH], &volume->path);
	if (rc == 0)
		rc = read_text(&at[KEY_ID], ULNET_VOLUME_ID_SIZE, &volume->id);
	if (rc == 0)
		rc = read_flag(&at[KEY_READ_ONLY], ULNET_VOLUME_READ_ONLY, &volume->flags);
	if (rc == 0)
		rc = read_flag(&at[KEY_PI], ULNET_VOLUME_PI, &volume->flags);
	if (rc == 0 && at[KEY_ALLOW].value != NULL)
		rc = ul_yaml_ranges(&at[KEY_ALLOW], &volume->allow);
	if (rc == 0 && at[KEY_ALLOW_READ_ONLY].value != NULL)
		rc = ul_yaml_ranges(&at[KEY_ALLOW_READ_ONLY], &volume->allow_read_only);
	return rc;
}

int
ul_yaml_volume(const struct ul_node *node, void *unused)
{
	struct ulnet_config *config = node->source->config;
	struct ul_config_volume *volume;
	struct entry entry = {0};
	int rc = ul_node_each_key(node, collect_key, &entry);

	(void)unused;
	if (rc != 0)
		return rc;
	if (entry.at[KEY_NAME].value == NULL || entry.at[KEY_PATH].value == NULL)
		return UL_FAIL_AT(node->place,
				  "this volume has no %s: each needs a name and a path",
				  entry.at[KEY_NAME].value == NULL ? "name" : "path");
	if (config->volume_count == ULNET_TARGET_MAX_VOLUMES)
		return UL_FAIL_AT(node->place, "too many volumes: the limit is %u",
				  ULNET_TARGET_MAX_VOLUMES);
	volume = &config->volumes[config->volume_count++];
	if (asprintf(&volume->place, "%s:%u", node->place.file, node->place.line) < 0) {
		volume->place = NULL;
		return UL_CONFIG_NO_MEMORY();
	}
	rc = fill(volume, &entry);
	for (const struct ul_config_volume *other = config->volumes; rc == 0 && other < volume;
	     other++)
		if (strcmp(other->name, volume->name) == 0)
			rc = UL_FAIL_AT(node->place, "%s has a volume '%.64s' already: rename one",
					other->place, volume->name);
	return rc;
}
