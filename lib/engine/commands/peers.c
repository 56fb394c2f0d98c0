/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that define and discover peers. */
#include <stdlib.h>

#include "engine/commands/commands.h"

static int
change_node(struct ulnet_engine *engine, const json_t *params, uint32_t flags,
	    int (*change)(struct ulnet_engine *engine, const struct ulnet_node_opts *opts))
{
	struct ulnet_nid *nids;
	int rc = ul_command_nids(params, "nids", &nids);
	struct ulnet_node_opts opts = {
		.size = sizeof(opts),
		.flags = flags,
		.primary = ul_command_nid(params, "primary"),
		.nids = nids,
		.count = (uint32_t)rc,
	};

	if (rc >= 0)
		rc = change(engine, &opts);
	free(nids);
	return rc;
}

int
ul_command_peer_add(const json_t *params, json_t **result, void *engine)
{
	(void)result;
	return change_node(engine, params,
			   (ul_command_flag(params, "single_rail") ? 0U : ULNET_PEER_MULTI_RAIL) |
				   (ul_command_flag(params, "lock") ? ULNET_PEER_LOCKED : 0U),
			   ulnet_node_add);
}

/* As in the kernel, to remove the primary NID is to remove the peer. */
static int
remove_node(struct ulnet_engine *engine, const struct ulnet_node_opts *given)
{
	struct ulnet_node_opts opts = *given;

	for (uint32_t i = 0; i < given->count; i++)
		if (ulnet_nid_equal(&given->nids[i], &given->primary))
			opts.count = 0;
	return ulnet_node_remove(engine, &opts);
}

int
ul_command_peer_remove(const json_t *params, json_t **result, void *engine)
{
	(void)result;
	return change_node(engine, params, ul_command_flag(params, "force") ? ULNET_PEER_FORCE : 0U,
			   remove_node);
}

int
ul_command_peer_set(const json_t *params, json_t **result, void *engine)
{
	struct ulnet_nid nid = ul_command_nid(params, "nid");
	bool all = ul_command_flag(params, "all");

	(void)result;
	if (all == ul_command_has(params, "nid"))
		return UL_FAIL(-EINVAL, "say whose health, in one way: a NID's, or that of all");
	return ulnet_node_set_health(engine, all ? NULL : &nid,
				     ul_command_number(params, "health", 0));
}

/* A node has no entry for itself, so it answers with its own NIDs. */
static int
describe_self(struct ulnet_engine *engine, json_t **result)
{
	json_t *nids;
	int rc = ul_command_nid_list(NULL, &nids, engine);

	if (rc != 0)
		return rc;
	return ul_json_result(result, json_pack("{sb so}", "multi_rail", true, "nids", nids));
}

static void
describe_found(const struct ulnet_node_info *node, void *arg)
{
	json_t **found = arg, *nids = json_array();

	for (uint32_t i = 0; i < node->count; i++)
		ul_json_append(&nids, ul_command_nid_text(&node->nids[i].nid));
	*found = json_pack("{sb so}", "multi_rail", (node->flags & ULNET_PEER_MULTI_RAIL) != 0,
			   "nids", nids);
}

int
ul_command_discover(const json_t *params, json_t **result, void *engine)
{
	uint32_t timeout_ms = ul_command_number(params, "timeout_ms", UL_COMMAND_TIMEOUT_MS);
	struct ulnet_nid nid = ul_command_nid(params, "nid");
	json_t *found = NULL;
	int rc;

	if (timeout_ms == 0)
		return UL_FAIL(-EINVAL, "discover needs a timeout_ms above 0");
	if (ulnet_nid_distance(engine, &nid) == ULNET_DISTANCE_SELF)
		return describe_self(engine, result);
	rc = ulnet_node_discover(engine, &nid, timeout_ms);
	if (rc == 0)
		rc = ulnet_node_list(engine, &nid, describe_found, &found);
	if (rc < 0)
		return UL_FAIL(rc, "failed to discover %s: %s", ul_json_param(params, "nid"),
			       strerror(-rc));
	return ul_json_result(result, found);
}
