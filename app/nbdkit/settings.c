/* SPDX-License-Identifier: BSD-3-Clause */
/* The plugin's parameters, and the engine that they describe. */
#include "settings.h"

#include <nbdkit-plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/config.h>
#include <ulnet/volume.h>

#include "startup.h"

#define MAX_TIMEOUT_S 86400

const char settings_help[] =
	"target=NID         (required) where the target listens\n"
	"volume=NAME        serve only this volume; by default each is an export\n"
	"nid=NID            a local NID to dial from, for each rail; by default one that reaches "
	"the target\n"
	"port=N             the target's port\n"
	"config=FILE        read lnet.conf or a modprobe.d file; may be repeated\n"
	"set=TUNABLE=VALUE  set a tunable of the net; may be repeated\n"
	"timeout=SECONDS    how long a request outlasts an absent target (default 120)\n"
	"busy-poll=BOOL     keep a CPU spinning while idle, instead of sleeping\n"
	"verbose=BOOL       log the target coming and going, and the driver chosen\n"
	"log-level=LEVEL    EAL's --log-level: error, warning, notice, info or debug";

/* Short back-offs, so that a restarted target is found soon however long it was away. */
static const char *const defaults[] = {"min_reconnect=0.05", "max_reconnect=1", NULL};

static int
ulnet_failed(void)
{
	nbdkit_error("%s", ulnet_last_error());
	return -1;
}

static size_t
length_of(const char *const *list)
{
	size_t length = 0;

	while (list != NULL && list[length] != NULL)
		length++;
	return length;
}

static int
append(const char **list, const char *key, const char *word)
{
	size_t length = length_of(list);

	if (length == MAX_WORDS) {
		nbdkit_error("too many of %s=: give at most %d", key, MAX_WORDS);
		return -1;
	}
	list[length] = word;
	return word != NULL ? 0 : -1;
}

/* Returns the number, or 0 after reporting an error. */
static uint32_t
parse_positive(const char *key, const char *value, uint32_t max)
{
	uint32_t number;

	if (nbdkit_parse_uint32_t(key, value, &number) != 0)
		return 0;
	if (number >= 1 && number <= max)
		return number;
	nbdkit_error("%s=%u is out of range: give 1 to %u", key, number, max);
	return 0;
}

/* nbdkit may change its directory before the file is read. */
static int
take_file(struct settings *settings, const char *value)
{
	char *path = nbdkit_absolute_path(value);
	int rc = path != NULL ? append(settings->files, "config", nbdkit_strdup_intern(path)) : -1;

	free(path);
	return rc;
}

static int
take_bool(const char *value, bool *setting)
{
	int on = nbdkit_parse_bool(value);

	*setting = on == 1;
	return on >= 0 ? 0 : -1;
}

/* Accept only these levels: EAL answers an unknown level with pages of usage. */
static int
take_log_level(struct settings *settings, const char *value)
{
	static const char *const options[] = {
		"--log-level=error", "--log-level=warning", "--log-level=notice",
		"--log-level=info",  "--log-level=debug",   NULL,
	};

	for (const char *const *option = options; *option != NULL; option++) {
		if (strcmp(strchr(*option, '=') + 1, value) == 0) {
			settings->eal_args[0] = *option;
			return 0;
		}
	}
	nbdkit_error("unknown log-level: give error, warning, notice, info or debug");
	return -1;
}

static int
take_target(struct settings *settings, const char *value)
{
	struct ulnet_nid nid;

	if (ulnet_nid_parse(value, &nid) != 0)
		return ulnet_failed();
	if (settings->target.type != ULNET_NET_ANY && !ulnet_nid_equal(&settings->target, &nid)) {
		nbdkit_error("target= is given twice: give it once, and run an nbdkit for each");
		return -1;
	}
	settings->target = nid;
	return 0;
}

static int
add_nid(struct settings *settings, const char *value)
{
	if (settings->nid_count == MAX_WORDS) {
		nbdkit_error("too many nid=: give at most %d", MAX_WORDS);
		return -1;
	}
	if (ulnet_nid_parse(value, &settings->nids[settings->nid_count]) != 0)
		return ulnet_failed();
	for (uint32_t i = 0; i < settings->nid_count; i++)
		if (ulnet_nid_equal(&settings->nids[i], &settings->nids[settings->nid_count]))
			return 0;
	settings->nid_count++;
	return 0;
}

static int
take_volume(struct settings *settings, const char *value)
{
	if (settings->volume != NULL) {
		nbdkit_error(
			"volume= is given twice: leave it out to serve every volume, each as the "
			"export of its name");
		return -1;
	}
	if (value[0] == '\0' || strlen(value) > ULNET_VOLUME_MAX_NAME) {
		nbdkit_error("volume= takes a name of 1 to %u bytes", ULNET_VOLUME_MAX_NAME);
		return -1;
	}
	settings->volume = value;
	return 0;
}

int
settings_take(struct settings *settings, const char *key, const char *value)
{
	if (strcmp(key, "target") == 0)
		return take_target(settings, value);
	if (strcmp(key, "nid") == 0)
		return add_nid(settings, value);
	if (strcmp(key, "set") == 0)
		return append(settings->tunables, key, value);
	if (strcmp(key, "config") == 0)
		return take_file(settings, value);
	if (strcmp(key, "volume") == 0)
		return take_volume(settings, value);
	if (strcmp(key, "port") == 0) {
		uint16_t port = (uint16_t)parse_positive(key, value, UINT16_MAX);

		snprintf(settings->port, sizeof(settings->port), "service=%u", port);
		return port != 0 ? append(settings->tunables, key, settings->port) : -1;
	}
	if (strcmp(key, "timeout") == 0) {
		settings->timeout_s = parse_positive(key, value, MAX_TIMEOUT_S);
		return settings->timeout_s != 0 ? 0 : -1;
	}
	if (strcmp(key, "busy-poll") == 0)
		return take_bool(value, &settings->busy_poll);
	if (strcmp(key, "verbose") == 0)
		return take_bool(value, &settings->verbose);
	if (strcmp(key, "log-level") == 0)
		return take_log_level(settings, value);
	nbdkit_error("unknown parameter '%s': see `nbdkit ulnet --help`", key);
	return -1;
}

int
settings_check(struct settings *settings)
{
	const char *file = secure_getenv(ULNET_CONFIG_VARIABLE);

	if (settings->target.type == ULNET_NET_ANY) {
		nbdkit_error("give target=NID");
		return -1;
	}
	if (settings->files[0] == NULL && file != NULL && file[0] != '\0')
		return take_file(settings, file);
	return 0;
}

static int
add_nets(const struct settings *settings, const struct ulnet_config *config, ulnet_peer_fn *peer_fn,
	 void *peer_arg, struct ulnet_engine *engine)
{
	char target[ULNET_NID_STRLEN];
	const char *allow[] = {ulnet_nid_format(&settings->target, target, sizeof(target)), NULL};
	struct ulnet_config_apply_opts how = {
		.size = sizeof(how),
		.flags = ULNET_CONFIG_CLIENT | ULNET_CONFIG_KEEP_ALLOW,
		.defaults = defaults,
		.settings = settings->tunables,
		.allow = allow,
		.peer_fn = peer_fn,
		.peer_arg = peer_arg,
		.nids = settings->nids,
		.nid_count = settings->nid_count,
		.toward = settings->target,
	};

	return ulnet_config_apply(engine, config, &how) == 0
		       ? 0
		       : startup_fail("%s", ulnet_last_error());
}

int
settings_start_engine(const struct settings *settings, ulnet_peer_fn *peer_fn, void *peer_arg,
		      struct ulnet_engine **engine)
{
	struct ulnet_engine_opts opts = {
		.size = sizeof(opts),
		.flags = ULNET_ENGINE_TELEMETRY,
		.eal_args = settings->eal_args,
		.cores = 1,
	};
	struct ulnet_config_opts files = {.size = sizeof(files), .files = settings->files};
	struct ulnet_config *config = NULL;
	int rc;

	if (settings->files[0] != NULL && ulnet_config_load(&files, &config) != 0)
		return startup_fail("%s", ulnet_last_error());
	rc = ulnet_engine_create(&opts, engine) == 0 ? 0 : startup_fail("%s", ulnet_last_error());
	if (rc == 0 && add_nets(settings, config, peer_fn, peer_arg, *engine) != 0) {
		ulnet_engine_destroy(*engine);
		rc = -1;
	}
	if (config != NULL)
		ulnet_config_destroy(config);
	return rc;
}
