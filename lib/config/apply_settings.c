/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the settings of the whole node. */
#include "config/apply.h"

int
ul_apply_settings(struct ul_apply *apply)
{
	struct ulnet_setting_info info;
	struct ul_config_global global;

	for (unsigned which = UL_GLOBAL_SETTINGS; ul_global_describe(which, &info); which++) {
		uint32_t *before = &apply->saved_settings[which];
		int rc;

		if (!ul_apply_global(apply, which, &global) ||
		    ulnet_setting_get(apply->engine, info.name, before) != 0 ||
		    *before == global.value)
			continue;
		rc = ulnet_setting_set(apply->engine, info.name, global.value);
		if (rc != 0)
			return ul_apply_failed(global.place, rc);
		apply->settings_changed[which] = true;
	}
	return 0;
}

void
ul_apply_undo_settings(struct ul_apply *apply)
{
	struct ulnet_setting_info info;

	for (unsigned which = UL_GLOBAL_SETTINGS; ul_global_describe(which, &info); which++)
		if (apply->settings_changed[which])
			ulnet_setting_set(apply->engine, info.name, apply->saved_settings[which]);
}
