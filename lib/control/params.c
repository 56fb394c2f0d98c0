/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and describing the parameters of a command. */
#include "control/params.h"

#include <bsd/string.h>
#include <ulnet/nid.h>

#include "control/json.h"

#define EACH_PARAM(param, command)                                                                 \
	for (const struct ulnet_param *param = (command)->params;                                  \
	     (param) != NULL && (param)->name != NULL; (param)++)

static bool
is_text(const json_t *value)
{
	return json_string_length(value) > 0;
}

static bool
is_texts(const json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!is_text(json_array_get(value, i)))
			return false;
	return json_is_array(value);
}

static bool
is_path(const json_t *value)
{
	return is_text(value) && json_string_value(value)[0] == '/';
}

static bool
is_nid(const json_t *value)
{
	return is_text(value) &&
	       ulnet_nid_parse(json_string_value(value), &(struct ulnet_nid){0}) == 0;
}

static bool
is_flag(const json_t *value)
{
	return json_is_boolean(value);
}

static bool
is_number(const json_t *value)
{
	return json_is_integer(value) && (uint64_t)json_integer_value(value) <= UINT32_MAX;
}

static bool
is_bytes(const json_t *value)
{
	return json_integer_value(value) > 0;
}

static const struct {
	const char *name;
	bool (*fits)(const json_t *value);
	const char *wanted;
} types[] = {
	[ULNET_PARAM_TEXT] = {"text", is_text, "a string that is not empty"},
	[ULNET_PARAM_TEXTS] = {"texts", is_texts, "an array of strings that are not empty"},
	[ULNET_PARAM_PATH] = {"path", is_path, "a path that starts with /"},
	[ULNET_PARAM_NID] = {"nid", is_nid, "a NID, such as \"192.0.2.1@tcp\""},
	[ULNET_PARAM_FLAG] = {"flag", is_flag, "true or false"},
	[ULNET_PARAM_NUMBER] = {"number", is_number, "an integer from 0 to 4294967295"},
	[ULNET_PARAM_BYTES] = {"bytes", is_bytes, "a number of bytes above 0"},
};

bool
ul_params_are_known(const struct ulnet_command *command)
{
	EACH_PARAM(param, command)
		if (param->type >= UL_COUNT(types))
			return false;
	return true;
}

static int
check_name(const struct ulnet_command *command, const char *name)
{
	char known[UL_ERROR_SIZE / 2] = "";

	EACH_PARAM(param, command) {
		if (strcmp(param->name, name) == 0)
			return 0;
		strlcat(known, param != command->params ? ", " : "", sizeof(known));
		strlcat(known, param->name, sizeof(known));
	}
	return UL_FAIL(-EINVAL, "%s has no parameter '%.64s': it takes %s", command->name, name,
		       known[0] != '\0' ? known : "none");
}

int
ul_params_check(const struct ulnet_command *command, json_t *params)
{
	for (void *at = json_object_iter(params); at; at = json_object_iter_next(params, at))
		if (check_name(command, json_object_iter_key(at)) != 0)
			return -EINVAL;
	EACH_PARAM(param, command) {
		const json_t *value = json_object_get(params, param->name);

		if (value == NULL ? param->required != 0 : !types[param->type].fits(value))
			return UL_FAIL(-EINVAL, "%s needs its parameter '%s' to be %s",
				       command->name, param->name, types[param->type].wanted);
	}
	return 0;
}

json_t *
ul_params_describe(const struct ulnet_command *command)
{
	json_t *list = json_array();

	EACH_PARAM(param, command)
		ul_json_append(&list, json_pack("{ss ss sb}", "name", param->name, "type",
						types[param->type].name, "required",
						param->required != 0));
	return list;
}
