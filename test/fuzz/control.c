/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Any bytes from a caller of the control socket; the first byte sets the size of the reads. Every
 * line that comes back must be a JSON-RPC response, and a command must get only what it declared.
 */
#include <stdio.h>
#include <stdlib.h>

#include "control/json.h"
#include "control/rpc.h"
#include "control/table.h"
#include "text_seeds.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define CALL "\"jsonrpc\":\"2.0\",\"method\":\"echo\""

static const char *const seeds[] = {
	"z{" CALL ",\"id\":1,\"params\":{\"text\":\"\\u00e9\",\"texts\":[\"a\"],\"path\":\"/a\"}}\n"
	"{" CALL ",\"params\":{\"text\":\"b\",\"fail\":true},\"id\":\"x\"}",
	"\1[{" CALL ",\"id\":1.5,\"params\":{\"text\":\"a\",\"nid\":\"U7-192.0.2.1@tcp\"}},7,{" CALL
	"}] []",
	"\7{" CALL
	",\"id\":null,\"params\":{\"text\":\"a\",\"number\":4294967295,\"bytes\":1}}{\"id\":[",
};

static const struct ulnet_param declared[] = {
	{"text", ULNET_PARAM_TEXT, 1},   {"texts", ULNET_PARAM_TEXTS, 0},
	{"path", ULNET_PARAM_PATH, 0},   {"nid", ULNET_PARAM_NID, 0},
	{"fail", ULNET_PARAM_FLAG, 0},   {"number", ULNET_PARAM_NUMBER, 0},
	{"bytes", ULNET_PARAM_BYTES, 0}, {0},
};

struct caller {
	struct ul_rpc_stream stream; /* first */
	const uint8_t *data;
	size_t left, piece;
	FILE *out;
};

static void
require(bool holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "broken: %s\n", what);
		abort();
	}
}

static int
echo(const json_t *params, json_t **result, void *unused)
{
	const char *text, *path = "/", *nid;
	json_int_t number = 0, bytes = 1;
	int fail = 0;

	(void)unused;
	*result = json_deep_copy(params);
	require(json_unpack(*result, "{ss s?[*] s?s s?s s?b s?I s?I !}", "text", &text, "texts",
			    "path", &path, "nid", &nid, "fail", &fail, "number", &number, "bytes",
			    &bytes) == 0,
		"the parameters have their types");
	require(text[0] != '\0' && path[0] == '/' && number >= 0 && number <= UINT32_MAX &&
			bytes > 0,
		"the parameters are in range");
	return fail ? ulnet_command_fail(-EIO, "%.5s", text)
		    : 0; /* which may cut a character in two */
}

static size_t
read_piece(struct ul_rpc_stream *stream, void *to, size_t size)
{
	struct caller *caller = (struct caller *)stream;

	size = UL_MIN(size, UL_MIN(caller->piece, caller->left));
	ul_copy(to, caller->data, size);
	caller->data += size;
	caller->left -= size;
	return size;
}

static bool
write_all(struct ul_rpc_stream *stream, const void *data, size_t size)
{
	return fwrite(data, 1, size, ((struct caller *)stream)->out) == size;
}

static bool
set_busy(struct ul_rpc_stream *stream, bool busy)
{
	(void)stream;
	(void)busy;
	return true;
}

static void
check_response(json_t *response)
{
	const char *version, *message = "none";
	json_t *id, *result = NULL;
	int code = -1;

	require(json_unpack(response, "{ss so s?o s?{si ss !} !}", "jsonrpc", &version, "id", &id,
			    "result", &result, "error", "code", &code, "message", &message) == 0 &&
			json_object_size(response) == 3,
		"a response has a result or an error");
	require(code < 0 && message[0] != '\0', "an error has a code and a cause");
}

static void
check_lines(char *text)
{
	for (char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
		json_t *line = json_loadb(text, (size_t)(end - text), 0, NULL);

		if (json_array_size(line) == 0)
			check_response(line);
		for (size_t i = 0; i < json_array_size(line); i++)
			check_response(json_array_get(line, i));
		json_decref(line);
	}
	require(text[0] == '\0', "the last line is whole");
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const struct ulnet_command command = UL_COMMAND("echo", "", declared, echo);
	static char engine; /* the table only compares its address */

	(void)argc;
	(void)argv;
	require(ul_table_open((void *)&engine) &&
			ulnet_command_add((void *)&engine, &command, NULL) == 0,
		"the command is added");
	write_seeds(seeds, UL_COUNT(seeds));
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct caller caller = {.stream = {read_piece, write_all, set_busy}};
	size_t written;
	char *text;

	if (size == 0)
		return 0;
	caller.piece = data[0] + 1U;
	caller.data = data + 1;
	caller.left = size - 1;
	caller.out = open_memstream(&text, &written);
	require(caller.out != NULL, "there is memory");
	ul_rpc_serve(&caller.stream);
	fclose(caller.out);
	check_lines(text);
	free(text);
	return 0;
}
