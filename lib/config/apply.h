/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Applying a configuration to an engine, all or nothing. Each part notes what the engine had before
 * it changes anything, and has a function that puts that back. The parts use the public calls only.
 */
#ifndef UL_CONFIG_APPLY_H
#define UL_CONFIG_APPLY_H

#include "config/config.h"

/* A peer as the engine had it. Without NIDs, it was not defined by hand. */
struct ul_saved_peer {
	struct ulnet_nid primary, *nids;
	uint32_t flags, count;
};

/* A net that is to be added. */
struct ul_arrival {
	struct ulnet_nid nid;
	uint32_t flags;                   /* enum ulnet_net_flag */
	const struct ul_config_ni *model; /* has its tunables; NULL without files */
	struct ul_place place;
	bool optional; /* the change succeeds without it */
};

struct ul_apply {
	struct ulnet_engine *engine; /* may be NULL for the plans */
	/* What is to be added, and what is to be removed unless @next has it. Either may be NULL.
	 */
	struct ulnet_config *next, *gone;
	bool is_import;
	struct ulnet_config_apply_opts how; /* its allow list is the one for new nets */

	/* The nets that the engine has, followed by those that have been added. */
	unsigned net_count, old_net_count;
	struct ulnet_net *nets[2 * UL_CONFIG_MAX_NIS];
	struct ulnet_net_info infos[2 * UL_CONFIG_MAX_NIS];
	bool leaves[2 * UL_CONFIG_MAX_NIS];
	unsigned arrival_count;
	struct ul_arrival arrivals[UL_CONFIG_MAX_NIS];
	/* The engine's NIDs once the change is made. */
	unsigned own_count;
	struct ulnet_nid own[2 * UL_CONFIG_MAX_NIS];

	/* apply_peers.c, apply_rules.c and apply_settings.c */
	size_t saved_peer_count, saved_rule_count;
	struct ul_saved_peer *saved_peers;
	struct ul_config_udsp *saved_rules;
	bool rules_changed;
	uint32_t saved_settings[UL_GLOBALS];
	bool settings_changed[UL_GLOBALS];

	/* apply_routes.c */
	size_t route_count, saved_route_count;
	struct ulnet_route *routes, *saved_routes;
	struct ulnet_routing saved_routing;
	bool routes_changed, routing_changed;

	int visit_error; /* of a function that a list is given */
};

/* Beside enum ulnet_config_flag: ulnet_net_add() applies this, unknown to the program. */
#define UL_CONFIG_IMPLICIT 0x80000000U

/* ulnet_config_apply(), with options that have been checked. */
int ul_config_apply(struct ulnet_engine *engine, struct ulnet_config *config,
		    const struct ulnet_config_apply_opts *how);
bool ul_config_is_applied(const struct ulnet_engine *engine);

/* Put "file:line: " before the error text of the call that returned @rc, and return @rc. */
int ul_apply_failed(struct ul_place place, int rc);

/* The value that a global setting is to get. Returns false if it stays as it is. */
bool ul_apply_global(const struct ul_apply *apply, unsigned which, struct ul_config_global *global);

/* A plan changes nothing. The last two steps cannot be undone; only a lack of memory fails them. */
int ul_apply_plan_nets(struct ul_apply *apply);
/* Work out @own from the nets that stay and those that are still to be added. */
void ul_apply_list_own(struct ul_apply *apply);
int ul_apply_add_nets(struct ul_apply *apply);
void ul_apply_undo_nets(struct ul_apply *apply);
int ul_apply_remove_nets(struct ul_apply *apply);
int ul_apply_update_nets(struct ul_apply *apply);

int ul_apply_settings(struct ul_apply *apply);
void ul_apply_undo_settings(struct ul_apply *apply);

int ul_apply_peers(struct ul_apply *apply);
void ul_apply_undo_peers(struct ul_apply *apply);

int ul_apply_rules(struct ul_apply *apply);
void ul_apply_undo_rules(struct ul_apply *apply);

int ul_apply_plan_routes(struct ul_apply *apply);
int ul_apply_routing(struct ul_apply *apply);
void ul_apply_undo_routing(struct ul_apply *apply);
int ul_apply_routes(struct ul_apply *apply);
void ul_apply_undo_routes(struct ul_apply *apply);

#endif
