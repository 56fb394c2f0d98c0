/* SPDX-License-Identifier: BSD-3-Clause */
/* NIDs, nets and numbers in the parameters and results of the engine's commands. */
#include <stdlib.h>

#include "engine/commands/commands.h"
#include "link/nid.h"

uint32_t
ul_command_number(const json_t *params, const char *name, uint32_t otherwise)
{
	const json_t *given = json_object_get(params, name);

	return given != NULL ? (uint32_t)json_integer_value(given) : otherwise;
}

struct ulnet_nid
ul_command_nid(const json_t *params, const char *name)
{
	const char *text = ul_json_param(params, name);
	struct ulnet_nid nid;

	return text != NULL && ulnet_nid_parse(text, &nid) == 0 ? nid : (struct ulnet_nid){0};
}

int
ul_command_net(const json_t *params, struct ulnet_nid *net)
{
	const char *name = ul_json_param(params, "net");
	uint32_t number = 0;
	int rc = name != NULL ? ul_net_name_parse(name, &number) : 0;

	*net = (struct ulnet_nid){.type = (uint16_t)(number >> 16), .number = (uint16_t)number};
	return rc;
}

int
ul_command_nids(const json_t *params, const char *name, struct ulnet_nid **nids)
{
	const json_t *texts = json_object_get(params, name);
	size_t count = json_array_size(texts);

	*nids = calloc(count + 1, sizeof(**nids));
	if (*nids == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for %zu NIDs", count);
	for (size_t i = 0; i < count; i++)
		if (ulnet_nid_parse(json_string_value(json_array_get(texts, i)), &(*nids)[i]) != 0)
			return -EINVAL;
	/* An empty list must not be taken for one that was left out, which often means all. */
	if (texts != NULL && count == 0)
		return UL_FAIL(-EINVAL, "'%s' is empty: give a NID, or leave it out", name);
	return (int)count;
}

json_t *
ul_command_nid_text(const struct ulnet_nid *nid)
{
	char text[ULNET_NID_STRLEN];

	return json_string(ulnet_nid_format(nid, text, sizeof(text)));
}

json_t *
ul_command_net_text(const struct ulnet_nid *nid)
{
	char text[ULNET_NID_STRLEN];
	const char *at = strchr(ulnet_nid_format(nid, text, sizeof(text)), '@');

	return json_string(at != NULL ? at + 1 : text);
}
