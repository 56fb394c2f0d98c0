/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for the settings of the whole node. */
#include "lnet/md.h"
#include "util/sized.h"

static const struct setting {
	struct ulnet_setting_info info;
	size_t offset;
} table[] = {
#define ROW(name, initial, min, max, help)                                                         \
	{{sizeof(struct ulnet_setting_info), initial, min, max, #name, help},                      \
	 offsetof(struct ul_settings, name)},
	UL_SETTINGS(ROW)
#undef ROW
};

static _Atomic uint32_t *
field_of(struct ul_settings *settings, const struct setting *setting)
{
	return (_Atomic uint32_t *)(void *)((char *)settings + setting->offset);
}

void
ul_settings_init(struct ul_settings *settings)
{
	for (size_t i = 0; i < UL_COUNT(table); i++)
		*field_of(settings, &table[i]) = table[i].info.initial;
}

int
ulnet_setting_at(uint32_t index, struct ulnet_setting_info *info)
{
	if (index >= UL_COUNT(table))
		return -ENOENT;
	return ul_sized_write(info, &table[index].info, sizeof(*info));
}

static int
find(const struct ulnet_engine *engine, const char *name, const struct setting **setting)
{
	if (engine == NULL || name == NULL)
		return UL_FAIL(-EINVAL, "a setting needs an engine and a name");
	for (*setting = table; *setting < table + UL_COUNT(table); ++*setting)
		if (strcmp((*setting)->info.name, name) == 0)
			return 0;
	return UL_FAIL(-ENOENT, "there is no setting '%.64s'", name);
}

int
ulnet_setting_get(const struct ulnet_engine *engine, const char *name, uint32_t *value)
{
	const struct setting *setting;
	int rc = value != NULL ? find(engine, name, &setting) : -EINVAL;

	if (rc == 0)
		*value = *field_of(&ul_lnet_of(ul_runtime_of(engine))->settings, setting);
	return rc;
}

struct change {
	struct ul_lnet *lnet;
	const struct setting *setting;
	uint32_t value;
};

static int
apply(void *arg)
{
	const struct change *change = arg;

	*field_of(&change->lnet->settings, change->setting) = change->value;
	ul_peers_refresh(&change->lnet->links.mem.runtime);
	return 0;
}

int
ulnet_setting_set(struct ulnet_engine *engine, const char *name, uint32_t value)
{
	struct change change = {.value = value};
	int rc = find(engine, name, &change.setting);

	if (rc != 0)
		return rc;
	if (value < change.setting->info.min || value > change.setting->info.max)
		return UL_FAIL(-ERANGE, "%s cannot be %u: it takes %u to %u", name, value,
			       change.setting->info.min, change.setting->info.max);
	change.lnet = ul_lnet_of(ul_runtime_of(engine));
	return ul_exec_run(&ul_runtime_of(engine)->control, apply, &change);
}
