/* SPDX-License-Identifier: BSD-3-Clause */
/* What the JSON-RPC methods share. */
#include "rpc.h"

void
rpc_answer(struct spdk_jsonrpc_request *request, int status, const char *error)
{
	if (request != NULL && status == 0)
		spdk_jsonrpc_send_bool_response(request, true);
	else if (request != NULL)
		rpc_fail(request, status, "%s", error);
}

/* spdk_json_decode_object() does not say which parameter it refused. */
static void
explain(struct spdk_jsonrpc_request *request, struct spdk_json_val *params,
	const struct spdk_json_object_decoder *decoders, size_t count, void *out)
{
	const int code = SPDK_JSONRPC_ERROR_INVALID_PARAMS;

	for (struct spdk_json_val *key = spdk_json_object_first(params); key != NULL;
	     key = spdk_json_next(key)) {
		size_t i = 0;

		while (i < count && !spdk_json_strequal(key, decoders[i].name))
			i++;
		if (i == count) {
			rpc_fail(request, code, "unknown parameter '%.*s'", (int)key->len,
				 (const char *)key->start);
			return;
		}
		if (decoders[i].decode_func(key + 1, (char *)out + decoders[i].offset) != 0) {
			rpc_fail(request, code, "'%s' has the wrong type, or is out of range",
				 decoders[i].name);
			return;
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (!decoders[i].optional && spdk_json_find(params, decoders[i].name, NULL, NULL,
							    SPDK_JSON_VAL_ANY) == -ENOENT) {
			rpc_fail(request, code, "'%s' is required", decoders[i].name);
			return;
		}
	}
	rpc_fail(request, code, "the parameters must be an object that names each at most once");
}

bool
rpc_decode(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params,
	   const struct spdk_json_object_decoder *decoders, size_t count, void *out)
{
	static const struct spdk_json_val none[] = {
		{.type = SPDK_JSON_VAL_OBJECT_BEGIN},
		{.type = SPDK_JSON_VAL_OBJECT_END},
	};

	if (params == NULL)
		params = none;
	if (spdk_json_decode_object(params, decoders, count, out) == 0)
		return true;
	explain(request, (struct spdk_json_val *)params, decoders, count, out);
	return false;
}

bool
rpc_decode_none(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	if (params == NULL || params->len == 0)
		return true;
	explain(request, (struct spdk_json_val *)params, NULL, 0, NULL);
	return false;
}

char *
rpc_decode_name(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params)
{
	static const struct spdk_json_object_decoder decoder = {"name", 0, spdk_json_decode_string,
								false};
	char *name = NULL;

	if (rpc_decode(request, params, &decoder, 1, &name))
		return name;
	free(name);
	return NULL;
}

int
rpc_decode_strings(const struct spdk_json_val *value, void *list)
{
	char ***strings = list;
	size_t count;

	if (value->type != SPDK_JSON_VAL_ARRAY_BEGIN)
		return -1;
	rpc_free_strings(*strings);
	*strings = calloc(value->len + 1, sizeof(**strings));
	if (*strings == NULL)
		return -1;
	return spdk_json_decode_array(value, spdk_json_decode_string, *strings, value->len, &count,
				      sizeof(**strings));
}

size_t
rpc_count_strings(char *const *list)
{
	size_t count = 0;

	while (list != NULL && list[count] != NULL)
		count++;
	return count;
}

void
rpc_free_strings(char **list)
{
	for (size_t i = rpc_count_strings(list); i != 0; i--)
		free(list[i - 1]);
	free(list);
}

void
rpc_write_strings(struct spdk_json_write_ctx *w, const char *name, const char *const *list)
{
	if (list == NULL || list[0] == NULL)
		return;
	spdk_json_write_named_array_begin(w, name);
	while (*list != NULL)
		spdk_json_write_string(w, *list++);
	spdk_json_write_array_end(w);
}

void
rpc_write_string(struct spdk_json_write_ctx *w, const char *name, const char *value)
{
	if (value != NULL)
		spdk_json_write_named_string(w, name, value);
}

void
rpc_write_number(struct spdk_json_write_ctx *w, const char *name, uint32_t value)
{
	if (value != 0)
		spdk_json_write_named_uint32(w, name, value);
}

void
rpc_begin_call(struct spdk_json_write_ctx *w, const char *method)
{
	spdk_json_write_object_begin(w);
	spdk_json_write_named_string(w, "method", method);
	spdk_json_write_named_object_begin(w, "params");
}

void
rpc_end_call(struct spdk_json_write_ctx *w)
{
	spdk_json_write_object_end(w);
	spdk_json_write_object_end(w);
}
