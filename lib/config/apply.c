/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls that apply a configuration, and what an engine remembers of them. */
#include "config/apply.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "util/sized.h"

#define APPLY_FLAGS                                                                                \
	(ULNET_CONFIG_NEED_ALLOW | ULNET_CONFIG_KEEP_NETS | ULNET_CONFIG_KEEP_ALLOW |              \
	 ULNET_CONFIG_CLIENT | ULNET_CONFIG_CHECK)

/* The latest ulnet_config_apply(). A net that is imported later is opened in the same way. */
struct ul_applied {
	struct ulnet_config *config; /* or NULL */
	struct ulnet_config_apply_opts how;
	struct ul_config_ranges allow, defaults, settings; /* the lists of @how */
	struct ul_layer global;                            /* what imports have set for every net */
	struct ul_config_global large_nids;                /* the same */
};

/* One change at a time, in any engine. It also guards the warnings of a loaded configuration. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int
ul_apply_failed(struct ul_place place, int rc)
{
	ul_config_error_at(place, "%s", ulnet_last_error());
	return rc;
}

bool
ul_apply_global(const struct ul_apply *apply, unsigned which, struct ul_config_global *global)
{
	struct ulnet_setting_info info;

	if (apply->next != NULL && apply->next->globals[which].place.file != NULL) {
		*global = apply->next->globals[which];
		return true;
	}
	if (apply->gone == NULL || apply->gone->globals[which].place.file == NULL)
		return false;
	ul_global_describe(which, &info);
	*global = (struct ul_config_global){apply->gone->globals[which].place, info.initial};
	return true;
}

/*
 * What is likely to fail comes first, and what closes connections comes last. A route can lead to a
 * net only once the engine has left it, so routes follow; their plan has checked them.
 */
static int
change(struct ul_apply *apply)
{
	static const struct {
		int (*run)(struct ul_apply *apply);
		void (*undo)(struct ul_apply *apply); /* or NULL */
	} steps[] = {
		{ul_apply_settings, ul_apply_undo_settings},
		{ul_apply_add_nets, ul_apply_undo_nets},
		{ul_apply_peers, ul_apply_undo_peers},
		{ul_apply_rules, ul_apply_undo_rules},
		{ul_apply_routing, ul_apply_undo_routing},
		{ul_apply_remove_nets, NULL},
		{ul_apply_routes, ul_apply_undo_routes},
		{ul_apply_update_nets, NULL},
	};
	char error[UL_ERROR_SIZE];
	size_t begun = 0;
	int rc = 0;

	while (rc == 0 && begun < UL_COUNT(steps))
		rc = steps[begun++].run(apply);
	if (rc == 0)
		return 0;
	snprintf(error, sizeof(error), "%s", ulnet_last_error());
	while (begun-- > 0)
		if (steps[begun].undo != NULL)
			steps[begun].undo(apply);
	return UL_FAIL(rc, "%s", error);
}

static void
release(struct ul_apply *apply)
{
	for (size_t i = 0; i < apply->saved_peer_count; i++)
		free(apply->saved_peers[i].nids);
	for (size_t i = 0; i < apply->saved_rule_count; i++)
		ul_config_udsp_clear(&apply->saved_rules[i]);
	free(apply->saved_peers);
	free(apply->saved_rules);
	free(apply->routes);
	free(apply->saved_routes);
	free(apply);
}

static int
run(struct ulnet_engine *engine, struct ulnet_config *next, struct ulnet_config *gone,
    const struct ulnet_config_apply_opts *how, bool is_import)
{
	struct ul_apply *apply = calloc(1, sizeof(*apply));
	int rc;

	if (apply == NULL)
		return UL_CONFIG_NO_MEMORY();
	apply->engine = engine;
	apply->next = next;
	apply->gone = gone;
	apply->how = *how;
	apply->is_import = is_import;
	rc = ul_apply_plan_nets(apply);
	if (rc == 0)
		rc = ul_apply_plan_routes(apply);
	if (rc == 0 && !(how->flags & ULNET_CONFIG_CHECK))
		rc = change(apply);
	release(apply);
	return rc;
}

static void
forget(struct ul_applied *applied)
{
	if (applied == NULL)
		return;
	ulnet_config_destroy(applied->config);
	ul_config_ranges_clear(&applied->allow);
	ul_config_ranges_clear(&applied->defaults);
	ul_config_ranges_clear(&applied->settings);
	ul_layer_clear(&applied->global);
	free(applied);
}

/* On failure *@made is still to be forgotten. */
static int
remember(struct ulnet_config *config, const struct ulnet_config_apply_opts *how,
	 struct ul_applied **made)
{
	struct ul_applied *applied = *made = calloc(1, sizeof(*applied));
	bool own_list = config == NULL || (how->flags & ULNET_CONFIG_KEEP_ALLOW);
	int rc;

	if (applied == NULL)
		return UL_CONFIG_NO_MEMORY();
	applied->config = config;
	if (config != NULL)
		config->references++;
	rc = ul_config_ranges_append_all(
		&applied->allow, own_list ? how->allow : ul_config_ranges_list(&config->allow));
	for (unsigned i = 0; rc == 0 && config != NULL && i < config->callers.count; i++)
		rc = ul_config_ranges_append(&applied->settings, config->callers.at[i].text);
	if (rc == 0)
		rc = ul_config_ranges_append_all(&applied->settings, how->settings);
	if (rc == 0)
		rc = ul_config_ranges_append_all(&applied->defaults, how->defaults);
	applied->how = *how;
	applied->how.defaults = ul_config_ranges_list(&applied->defaults);
	applied->how.allow = ul_config_ranges_list(&applied->allow);
	applied->how.settings = ul_config_ranges_list(&applied->settings);
	return rc;
}

/* A file that is being written again must not take away all that it gave. */
static int
check_emptied(const struct ulnet_config *config, const struct ulnet_config *before)
{
	for (size_t i = 0;
	     config != NULL && before != NULL && i < UL_MIN(config->file_count, before->file_count);
	     i++)
		if (config->files[i].blank && !before->files[i].blank &&
		    strcmp(config->files[i].name, before->files[i].name) == 0)
			return UL_FAIL_AT(
				((struct ul_place){config->files[i].name, 1}),
				"the file is empty now, as a failed export leaves it: write it "
				"again, or put a comment in it");
	return 0;
}

/* What imports have set outlasts a reload, unless the files set it too. */
static void
keep_imported(struct ul_applied *applied, struct ul_applied *old)
{
	const struct ulnet_config *config = applied->config;

	if (config == NULL || config->timeout_place.file == NULL) {
		applied->global = old->global;
		old->global.count = 0;
	}
	if (config == NULL || config->globals[UL_GLOBAL_LARGE_NIDS].place.file == NULL)
		applied->large_nids = old->large_nids;
}

static void
keep(struct ulnet_engine *engine, struct ul_applied *applied)
{
	if (engine->applied != NULL)
		keep_imported(applied, engine->applied);
	applied->how.nids = NULL;
	applied->how.nid_count = 0;
	applied->how.toward = (struct ulnet_nid){0};
	forget(engine->applied);
	engine->applied = applied;
	engine->forget_applied = forget;
}

int
ul_config_apply(struct ulnet_engine *engine, struct ulnet_config *config,
		const struct ulnet_config_apply_opts *how)
{
	struct ul_applied *applied = NULL;
	struct ulnet_config *before = NULL;
	int rc;

	pthread_mutex_lock(&lock);
	/* The program's own files are no reload of ULNET_CONFIG, and take nothing away. */
	if (engine != NULL && engine->applied != NULL &&
	    !(engine->applied->how.flags & UL_CONFIG_IMPLICIT))
		before = engine->applied->config;
	rc = check_emptied(config, before);
	if (rc == 0)
		rc = remember(config, how, &applied);
	if (rc == 0)
		rc = run(engine, applied->config, before, &applied->how, false);
	if (rc == 0 && !(how->flags & ULNET_CONFIG_CHECK))
		keep(engine, applied);
	else
		forget(applied);
	pthread_mutex_unlock(&lock);
	return rc;
}

bool
ul_config_is_applied(const struct ulnet_engine *engine)
{
	bool applied;

	pthread_mutex_lock(&lock);
	applied = engine->applied != NULL;
	pthread_mutex_unlock(&lock);
	return applied;
}

int
ulnet_config_apply(struct ulnet_engine *engine, const struct ulnet_config *config,
		   const struct ulnet_config_apply_opts *opts)
{
	struct ulnet_config_apply_opts how = {0};
	int rc = opts != NULL
			 ? ul_sized_read(&how, sizeof(how), opts,
					 UL_SIZE_THROUGH(struct ulnet_config_apply_opts, toward))
			 : 0;

	if (rc != 0 || (engine == NULL && !(how.flags & ULNET_CONFIG_CHECK)) ||
	    (how.flags & ~(uint32_t)APPLY_FLAGS) != 0)
		return UL_FAIL(rc != 0 ? rc : -EINVAL, "ulnet_config_apply() needs an engine, and "
						       "options of a known size with its flags");
	if ((how.nid_count > 0 && how.nids == NULL) ||
	    (!ul_nid_is_any(&how.toward) && !(how.flags & ULNET_CONFIG_CLIENT)))
		return UL_FAIL(-EINVAL,
			       "nid_count needs nids, and toward needs ULNET_CONFIG_CLIENT");
	return ul_config_apply(engine, (struct ulnet_config *)config, &how);
}

/* Start @config with what the engine's files say about nets that they do not name. */
static int
inherit(struct ulnet_config *config, const struct ul_applied *applied)
{
	const struct ulnet_config *base = applied->config;
	int rc = ul_layer_merge(&config->global, &applied->global, false);

	if (config->globals[UL_GLOBAL_LARGE_NIDS].place.file == NULL)
		config->globals[UL_GLOBAL_LARGE_NIDS] = applied->large_nids;
	if (base == NULL)
		return rc;
	if (rc == 0)
		rc = ul_layer_merge(&config->global, &base->global, false);
	for (unsigned i = 0; rc == 0 && i < UL_KINDS; i++)
		rc = ul_layer_merge(&config->modules[i], &base->modules[i], false);
	if (config->ipif_name[0] == '\0')
		memcpy(config->ipif_name, base->ipif_name, IF_NAMESIZE);
	if (config->accept_none.file == NULL)
		config->accept_none = base->accept_none;
	if (config->globals[UL_GLOBAL_LARGE_NIDS].place.file == NULL)
		config->globals[UL_GLOBAL_LARGE_NIDS] = base->globals[UL_GLOBAL_LARGE_NIDS];
	return rc;
}

/* Give @ni the tunables of the oldest of @nets that is on its net. */
static int
inherit_from_net(struct ulnet_config *config, struct ul_config_ni *ni, struct ulnet_net **nets,
		 int count)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	int at = 0, rc = 0;
	char value[32];

	while (at < count && (ulnet_net_get_info(nets[at], &info) != 0 ||
			      ul_net_of(&info.nid) != ul_net_of(&ni->nid)))
		at++;
	for (const char *const *name = ul_net_tunables; at < count && rc == 0 && *name != NULL;
	     name++)
		if (ulnet_net_get_tunable(nets[at], *name, value, sizeof(value)) == 0)
			rc = ul_config_share(config, ni, *name, value, false);
	return rc;
}

static int
inherit_from_nets(struct ulnet_config *config, struct ulnet_engine *engine)
{
	struct ulnet_net *nets[UL_CONFIG_MAX_NIS];
	int count = ulnet_net_list(engine, nets, UL_CONFIG_MAX_NIS), rc = 0;

	for (unsigned i = 0; rc == 0 && i < config->ni_count; i++)
		rc = inherit_from_net(config, config->nis[i], nets,
				      UL_MIN(count, UL_CONFIG_MAX_NIS));
	return rc;
}

/* Drop the parts of @config that an import cannot honour, with a warning for each. */
static void
trim(struct ulnet_config *config, uint32_t flags)
{
	struct ul_place place = {config->files[0].name, 1};

	if (config->volume_count > 0)
		ul_config_warn(config, place,
			       "volumes are not imported: use `ulnetctl volume`, or reload");
	if (config->allow.count > 0 && (flags & (ULNET_CONFIG_KEEP_ALLOW | ULNET_CONFIG_DELETE))) {
		ul_config_warn(config, place, "the allow list stays as it is, since %s",
			       flags & ULNET_CONFIG_DELETE
				       ? "without one every peer would be admitted"
				       : "the program was started with its own");
		ul_config_ranges_clear(&config->allow);
	}
}

/* Later imports open their nets with the allow list and the timeout of this one. */
static void
remember_import(struct ul_applied *applied, struct ulnet_config *config, bool deleted)
{
	struct ul_config_ranges allow = applied->allow;

	if (config->allow.count > 0) {
		applied->allow = config->allow;
		applied->how.allow = ul_config_ranges_list(&applied->allow);
		config->allow = allow;
	}
	if (config->timeout_place.file == NULL)
		return;
	ul_layer_clear(&applied->global);
	if (!deleted)
		ul_layer_put_kernel(&applied->global, (struct ul_place){"", 0}, UL_GLOBAL_TIMEOUT,
				    UL_GLOBAL_TIMEOUT,
				    ul_layer_value(&config->global, UL_GLOBAL_TIMEOUT));
}

static int
import(struct ulnet_engine *engine, struct ulnet_config *config, uint32_t flags)
{
	struct ulnet_config_apply_opts how;
	bool deletes = flags & ULNET_CONFIG_DELETE;
	struct ul_applied *applied = engine->applied;
	struct ul_config_global large_nids; /* the file's own */
	int rc = 0;

	if (applied == NULL) {
		rc = remember(NULL, &(struct ulnet_config_apply_opts){0}, &applied);
		if (rc != 0) {
			forget(applied);
			return rc;
		}
		keep(engine, applied);
	}
	large_nids = config->globals[UL_GLOBAL_LARGE_NIDS];
	how = applied->how;
	how.flags = (how.flags & ~(uint32_t)ULNET_CONFIG_KEEP_NETS) | flags;
	trim(config, how.flags);
	if (config->allow.count > 0)
		how.allow = ul_config_ranges_list(&config->allow);
	rc = inherit(config, applied);
	if (rc == 0 && !deletes)
		rc = inherit_from_nets(config, engine);
	if (rc == 0)
		rc = ul_config_resolve(config, how.settings);
	if (rc == 0)
		rc = run(engine, deletes ? NULL : config, deletes ? config : NULL, &how, true);
	if (rc == 0)
		remember_import(applied, config, deletes);
	if (rc == 0 && large_nids.place.file != NULL)
		applied->large_nids =
			(struct ul_config_global){{"", 0}, !deletes && large_nids.value != 0};
	return rc;
}

int
ulnet_config_import(struct ulnet_engine *engine, const char *name, const char *text, uint32_t flags,
		    char *warnings, size_t size)
{
	struct ulnet_config *config = NULL;
	struct ul_host host = {0};
	int rc;

	if (warnings != NULL && size > 0)
		warnings[0] = '\0';
	if (engine == NULL || name == NULL || text == NULL ||
	    (flags & ~(uint32_t)(ULNET_CONFIG_DELETE | ULNET_CONFIG_EXCLUSIVE)) != 0)
		return UL_FAIL(
			-EINVAL,
			"ulnet_config_import() needs an engine, a name, a text and its own flags");
	rc = ul_host_load(&host);
	if (rc == 0)
		rc = ul_config_create(&host, &config);
	if (rc == 0)
		rc = ul_config_read_text(config, name, text);
	if (rc == 0 && !config->files[0].blank) {
		pthread_mutex_lock(&lock);
		rc = import(engine, config, flags);
		pthread_mutex_unlock(&lock);
	}
	if (config != NULL && config->warnings != NULL && warnings != NULL)
		snprintf(warnings, size, "%s", config->warnings);
	ulnet_config_destroy(config);
	free(host.at);
	return rc;
}
