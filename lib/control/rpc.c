/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * JSON-RPC 2.0 on a stream of bytes. As with SPDK, requests need nothing between them: each ends
 * with its closing bracket.
 */
#include "control/rpc.h"

#include "control/json.h"
#include "control/table.h"

#define BUFFER_SIZE 16384

/* JSON-RPC's own codes. Every other error has a negative errno as its code. */
enum {
	PARSE_ERROR = -32700,
	INVALID_REQUEST = -32600,
	METHOD_NOT_FOUND = -32601,
	INVALID_PARAMS = -32602,
};

struct session {
	struct ul_rpc_stream *stream;
	bool ended;
	size_t request_size; /* bytes of the current request so far */
	size_t in_next, in_end, out_end;
	char in[BUFFER_SIZE], out[BUFFER_SIZE];
};

/* Wait for a byte at in[in_next]. Returns false at the end of the stream. */
static bool
fill(struct session *session)
{
	if (session->in_next == session->in_end) {
		session->in_next = 0;
		session->in_end =
			session->stream->read(session->stream, session->in, sizeof(session->in));
	}
	return session->in_next < session->in_end;
}

/* jansson gets one byte at a time, as it would discard any that follow the request. */
static size_t
next_byte(void *to, size_t size, void *arg)
{
	struct session *session = arg;

	(void)size;
	if (++session->request_size > UL_RPC_MAX_REQUEST || !fill(session))
		return 0;
	*(char *)to = session->in[session->in_next++];
	return 1;
}

/* Skip white space. Returns false at the end of the stream. */
static bool
find_request(struct session *session)
{
	for (; fill(session); session->in_next++) {
		char c = session->in[session->in_next];

		if (c != ' ' && c != '\t' && c != '\r' && c != '\n')
			return true;
	}
	return false;
}

static void
flush(struct session *session)
{
	if (!session->ended)
		session->ended =
			!session->stream->write(session->stream, session->out, session->out_end);
	session->out_end = 0;
}

static int
put(const char *text, size_t size, void *arg)
{
	struct session *session = arg;

	for (size_t i = 0; i < size; i++) {
		if (session->out_end == sizeof(session->out))
			flush(session);
		session->out[session->out_end++] = text[i];
	}
	return session->ended ? -1 : 0;
}

/* Write @before and @response, and release @response. Without memory, hang up instead. */
static void
put_response(struct session *session, const char *before, json_t *response)
{
	put(before, strlen(before), session);
	if (response == NULL || json_dump_callback(response, put, session, JSON_COMPACT) != 0)
		session->ended = true;
	json_decref(response);
}

static void
end_line(struct session *session, const char *end)
{
	put(end, strlen(end), session);
	flush(session);
}

static json_t *
error_response(json_t *id, int code)
{
	return json_pack("{ss sO? s{si so}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
			 "message", ul_json_text(ulnet_last_error()));
}

static void
answer_with_error(struct session *session, int code)
{
	put_response(session, "", error_response(NULL, code));
	end_line(session, "\n");
}

static bool
is_id(const json_t *id)
{
	return id == NULL || json_is_string(id) || json_is_number(id) || json_is_null(id);
}

static int
check_request(json_t *request)
{
	const char *version = ul_json_param(request, "jsonrpc");

	if (version == NULL || strcmp(version, "2.0") != 0)
		return UL_FAIL(INVALID_REQUEST, "a request is an object with \"jsonrpc\": \"2.0\"");
	if (ul_json_param(request, "method") == NULL)
		return UL_FAIL(INVALID_REQUEST, "a request needs a \"method\", which is a string");
	if (!is_id(json_object_get(request, "id")))
		return UL_FAIL(INVALID_REQUEST, "a request's \"id\" is a string or a number");
	/* With a misspelt "params", a command would run on its defaults. */
	for (void *at = json_object_iter(request); at; at = json_object_iter_next(request, at)) {
		const char *key = json_object_iter_key(at);

		if (strcmp(key, "jsonrpc") != 0 && strcmp(key, "method") != 0 &&
		    strcmp(key, "params") != 0 && strcmp(key, "id") != 0)
			return UL_FAIL(
				INVALID_REQUEST,
				"a request has jsonrpc, method, params and id, but no '%.64s'",
				key);
	}
	return 0;
}

/* Returns 0, or the code of the error. */
static int
run(struct session *session, const json_t *request, json_t **result)
{
	json_t *params = json_object_get(request, "params");
	bool none = params == NULL || json_is_null(params) ||
		    (json_is_array(params) && json_array_size(params) == 0);
	int rc;

	if (!none && !json_is_object(params))
		return UL_FAIL(INVALID_PARAMS, "give \"params\" by name, in an object");
	if (!session->stream->set_busy(session->stream, true)) {
		session->ended = true;
		return UL_FAIL(-ESHUTDOWN, "the connection is closing");
	}
	params = none ? json_object() : json_incref(params);
	rc = ul_table_run(ul_json_param(request, "method"), params, result);
	json_decref(params);
	session->stream->set_busy(session->stream, false);
	return rc == UL_NO_SUCH_COMMAND ? METHOD_NOT_FOUND : rc == -EINVAL ? INVALID_PARAMS : rc;
}

/* Write @before and the response, unless @request is a notification. Returns whether it wrote. */
static bool
answer(struct session *session, const char *before, json_t *request)
{
	json_t *id = json_object_get(request, "id"), *result = NULL;
	int code = check_request(request);

	if (code == 0)
		code = run(session, request, &result);
	if (id == NULL && code != INVALID_REQUEST) {
		json_decref(result);
		return false;
	}
	put_response(
		session, before,
		code != 0 ? error_response(is_id(id) ? id : NULL, code)
			  : json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result", result));
	return true;
}

/* Each response is written before the next command runs, so a batch holds one result at a time. */
static void
answer_batch(struct session *session, const json_t *batch)
{
	bool begun = false;

	for (size_t i = 0; i < json_array_size(batch) && !session->ended; i++)
		begun |= answer(session, begun ? "," : "[", json_array_get(batch, i));
	if (begun)
		end_line(session, "]\n");
}

static void
serve_request(struct session *session)
{
	json_error_t error;
	json_t *request;

	session->request_size = 0;
	request = json_load_callback(next_byte, session,
				     JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &error);
	if (request == NULL) {
		if (session->request_size > UL_RPC_MAX_REQUEST)
			ul_set_error("the request is too long: the limit is %u bytes",
				     UL_RPC_MAX_REQUEST);
		else
			ul_set_error("the request is not valid JSON at byte %d: %s", error.position,
				     error.text);
		answer_with_error(session, PARSE_ERROR);
		session->ended = true; /* where the next request starts is unknown */
	} else if (json_array_size(request) > 0) {
		answer_batch(session, request);
	} else if (answer(session, "", request)) {
		end_line(session, "\n");
	}
	json_decref(request);
}

void
ul_rpc_serve(struct ul_rpc_stream *stream)
{
	struct session session = {.stream = stream};

	while (!session.ended && find_request(&session))
		serve_request(&session);
}

void
ul_rpc_refuse(struct ul_rpc_stream *stream, int error)
{
	struct session session = {.stream = stream};

	answer_with_error(&session, error);
}
