/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A client for scripts. It opens a volume, and then runs one I/O for each line of its input:
 * `OP OFFSET LENGTH BYTE`. It answers the open and each line with "ok" or the errno's name. For
 * `map` and `size` it gives the extents or the capacity before "ok".
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/node.h"
#include "common/program.h"
#include "common/values.h"

#define PENDING 1

static const struct {
	const char *name;
	uint32_t op, flags;
} verbs[] = {
	{"read", ULNET_VOLUME_READ, 0},
	{"write", ULNET_VOLUME_WRITE, 0},
	{"fua", ULNET_VOLUME_WRITE, ULNET_VOLUME_FUA},
	{"flush", ULNET_VOLUME_FLUSH, 0},
	{"discard", ULNET_VOLUME_DISCARD, 0},
	{"zero", ULNET_VOLUME_WRITE_ZEROES, 0},
	{"fastzero", ULNET_VOLUME_WRITE_ZEROES, ULNET_VOLUME_FAST_ZERO | ULNET_VOLUME_MAY_TRIM},
	{"map", ULNET_VOLUME_EXTENTS, 0},
	{"size", ULNET_VOLUME_REFRESH, 0},
};

static struct ulnet_core *core;
static struct ulnet_volume *volume;
static unsigned char *data;
static int status = PENDING;

static void
note_status(int result, void *arg)
{
	(void)arg;
	status = result;
}

static int
await_status(void)
{
	int result;

	while (status == PENDING)
		ulnet_wait(core, -1);
	result = status;
	status = PENDING;
	return result;
}

static void
describe(uint32_t op)
{
	const struct ulnet_volume_extents *found = (const void *)data;
	struct ulnet_volume_info info = {.size = sizeof(info)};

	if (op == ULNET_VOLUME_REFRESH && ulnet_volume_get_info(volume, &info) == 0)
		printf("%" PRIu64 " ", info.capacity);
	for (uint32_t i = 0; op == ULNET_VOLUME_EXTENTS && i < found->count; i++)
		printf("%s:%u ", found->extents[i].flags != 0 ? "hole" : "data",
		       found->extents[i].length);
}

/* A read that finds other bytes than BYTE gives -EILSEQ. */
static int
run_line(char *line)
{
	struct ulnet_volume_io io = {.size = sizeof(io), .addr = data, .fn = note_status};
	const char *verb = strsep(&line, " \n");
	unsigned char byte;
	int rc;

	for (size_t i = 0; i < sizeof(verbs) / sizeof(verbs[0]); i++) {
		if (strcmp(verb, verbs[i].name) == 0) {
			io.op = verbs[i].op;
			io.flags = verbs[i].flags;
		}
	}
	io.offset = strtoull(line, &line, 0);
	io.length = (uint32_t)strtoul(line, &line, 0);
	byte = (unsigned char)strtoul(line, &line, 0);
	memset(data, io.op == ULNET_VOLUME_READ ? ~byte : byte, ULNET_MAX_PAYLOAD);
	while ((rc = ulnet_volume_submit(volume, &io, NULL)) == -EAGAIN)
		ulnet_wait(core, 1);
	if (rc == 0)
		rc = await_status();
	for (uint32_t i = 0; rc == 0 && io.op == ULNET_VOLUME_READ && i < io.length; i++)
		rc = data[i] == byte ? 0 : -EILSEQ;
	if (rc == 0)
		describe(io.op);
	return rc;
}

/* A target that stops waits for its clients to answer. A pipe brings one line at a time. */
static bool
read_line(char *line, int size)
{
	while (poll(&(struct pollfd){.fd = fileno(stdin), .events = POLLIN}, 1, 0) == 0)
		ulnet_wait(core, 2);
	return fgets(line, size, stdin) != NULL && strchr(line, '\n') != NULL;
}

static void
answer(int rc)
{
	puts(rc == 0 ? "ok" : strerrorname_np(-rc));
	fflush(stdout);
}

static void
take(int option, const char *value, void *arg)
{
	struct ulnet_volume_opts *opts = arg;

	if (option == APP_OPTION_OWN)
		opts->target = app_parse_nid("--target", value);
	else
		opts->name = value;
}

int
main(int argc, char **argv)
{
	static const struct option table[] = {
		{"target", required_argument, NULL, APP_OPTION_OWN},
		{"volume", required_argument, NULL, APP_OPTION_OWN + 1},
		APP_NODE_OPTIONS,
		{0},
	};
	static struct app_node_opts node_opts = {.brief = true};
	struct ulnet_volume_opts opts = {.size = sizeof(opts), .name = "v", .fn = note_status};
	struct app_command command = {"commands", "Usage: commands --target NID\n", table, take,
				      &opts};
	struct app_node node;
	char line[128];
	void *memory;

	app_init("commands");
	app_parse(&command, argc, argv, &node_opts);
	if (app_node_start(&node_opts, &opts.target, NULL, &node) != 0 ||
	    ulnet_mem_alloc(node.engine, ULNET_MAX_PAYLOAD, ULNET_NODE_ANY, &memory) != 0 ||
	    ulnet_core_attach(node.engine, 0, &core) != 0 ||
	    ulnet_volume_open(core, &opts, &volume) != 0)
		return app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	data = memory;
	answer(await_status());
	while (read_line(line, sizeof(line)))
		answer(run_line(line));
	while (ulnet_volume_close(volume) == -EAGAIN)
		ulnet_poll(core);
	ulnet_core_detach(core);
	ulnet_engine_destroy(node.engine);
	return 0;
}
