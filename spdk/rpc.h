/* SPDX-License-Identifier: BSD-3-Clause */
/* What the JSON-RPC methods share. */
#ifndef ULNET_SPDK_RPC_H
#define ULNET_SPDK_RPC_H

#include <spdk/rpc.h>
#include <spdk/util.h>

/* A decoder for the parameter that has the name of the struct's field. */
#define RPC_REQUIRED(type, field, decode)                                                          \
	{                                                                                          \
#field, offsetof(type, field), decode, false                                       \
	}
#define RPC_OPTIONAL(type, field, decode)                                                          \
	{                                                                                          \
#field, offsetof(type, field), decode, true                                        \
	}
/* The same for a field of the struct's member @part. */
#define RPC_REQUIRED_IN(type, part, field, decode)                                                 \
	{                                                                                          \
#field, offsetof(type, part.field), decode, false                                  \
	}
#define RPC_OPTIONAL_IN(type, part, field, decode)                                                 \
	{                                                                                          \
#field, offsetof(type, part.field), decode, true                                   \
	}

/* Answer with an error whose code is the negative errno @status, as SPDK's own methods do. */
#define rpc_fail(request, status, ...)                                                             \
	spdk_jsonrpc_send_error_response_fmt(request, status, __VA_ARGS__)

/* Answer true, or with @error if @status is not 0. @request may be NULL. */
void rpc_answer(struct spdk_jsonrpc_request *request, int status, const char *error);

/*
 * Decode @params, which may be NULL, into @out. Otherwise answer with an error that names the
 * parameter, and return false. The caller frees what was decoded either way.
 */
bool rpc_decode(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params,
		const struct spdk_json_object_decoder *decoders, size_t count, void *out);

/* The same for a method without parameters, and for one with only "name", which is malloc()ed. */
bool rpc_decode_none(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params);
char *rpc_decode_name(struct spdk_jsonrpc_request *request, const struct spdk_json_val *params);

/* A list of strings is a `char **` that ends with NULL, or is NULL if there is none. */
int rpc_decode_strings(const struct spdk_json_val *value, void *list);
void rpc_free_strings(char **list);
size_t rpc_count_strings(char *const *list);

/* Each writes nothing for a value that is NULL, empty or 0. */
void rpc_write_strings(struct spdk_json_write_ctx *w, const char *name, const char *const *list);
void rpc_write_string(struct spdk_json_write_ctx *w, const char *name, const char *value);
void rpc_write_number(struct spdk_json_write_ctx *w, const char *name, uint32_t value);

/* One call in a saved configuration; its parameters go between these two. */
void rpc_begin_call(struct spdk_json_write_ctx *w, const char *method);
void rpc_end_call(struct spdk_json_write_ctx *w);

#endif
