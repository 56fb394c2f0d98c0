/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration to an engine. */
#include "config/config.h"
#include "util/sized.h"

int
ulnet_config_apply(struct ulnet_engine *engine, const struct ulnet_config *config,
		   const struct ulnet_config_apply_opts *opts)
{
	struct ulnet_config_net entry = {.size = sizeof(entry)};
	struct ulnet_net *added[UL_CONFIG_MAX_NIS], *net;
	struct ulnet_config_apply_opts how = {0};
	unsigned count = 0;
	int rc = opts != NULL ? ul_sized_read(&how, sizeof(how), opts, sizeof(how)) : 0;

	if (rc != 0 || how.previous != NULL || (how.flags & ULNET_CONFIG_DELETE))
		return UL_FAIL(-ENOTSUP, "a configuration can only be added");
	for (uint32_t i = 0; rc == 0 && !(how.flags & ULNET_CONFIG_KEEP_NETS) &&
			     ulnet_config_net_at(config, i, &entry) == 0;
	     i++) {
		struct ulnet_net_opts wanted = {
			.size = sizeof(wanted),
			.flags = how.flags & ULNET_CONFIG_CLIENT ? ULNET_NET_DIAL_ONLY : 0,
			.nid = entry.nid,
			.settings = entry.settings,
			.allow = how.flags & ULNET_CONFIG_KEEP_ALLOW ? how.allow : entry.allow,
			.peer_fn = how.peer_fn,
			.peer_arg = how.peer_arg,
		};

		if (entry.obstacle != NULL)
			rc = UL_FAIL(-ENODEV, "%s", entry.obstacle);
		else if (ulnet_net_find(engine, &entry.nid, &net) != 0 &&
			 (rc = ulnet_net_add(engine, &wanted, &added[count])) == 0)
			count++;
	}
	while (rc != 0 && count > 0)
		ulnet_net_remove(added[--count]);
	return rc;
}
