/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A verifying writer. It keeps rewriting slots of a volume, and reads each back before it does.
 * It prints "session N" when writes have been acknowledged after N reconnects. On SIGTERM it lets
 * its I/O end, and compares the file itself with what was acknowledged.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/node.h"
#include "common/program.h"
#include "common/values.h"

#define DEPTH 16
#define SLOTS_EACH 8 /* slots that each stream rewrites in turn */
#define SLOT 32768
#define WORDS (SLOT / sizeof(uint64_t))

struct stream {
	uint32_t number, turn;
	uint64_t *buf;
};

static struct ulnet_nid target;
static const char *name, *path;
static bool flips;
static struct ulnet_volume *volume;
static uint64_t acknowledged[DEPTH * SLOTS_EACH]; /* generations; the file starts as zeroes */
static uint64_t writes, writes_in_session, session;
static unsigned running;

ssize_t __real_send(int fd, const void *buf, size_t length, int flags);
ssize_t __wrap_send(int fd, const void *buf, size_t length, int flags);
ssize_t __real_sendmsg(int fd, const struct msghdr *message, int flags);
ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags);

/* With --flip, one bit of the first payload that goes to a socket is not what was sent. */
static void
flip_once(const void *buf, size_t length)
{
	if (flips && length >= SLOT) {
		((char *)buf)[SLOT / 2] ^= 4;
		flips = false;
	}
}

ssize_t
__wrap_send(int fd, const void *buf, size_t length, int flags)
{
	flip_once(buf, length);
	return __real_send(fd, buf, length, flags);
}

ssize_t
__wrap_sendmsg(int fd, const struct msghdr *message, int flags)
{
	for (size_t i = 0; i < message->msg_iovlen; i++)
		flip_once(message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
	return __real_sendmsg(fd, message, flags);
}

/* Prints directly, since _Exit() would drop the log's queue. */
static void
require(int status, const char *what)
{
	if (status != 0) {
		fprintf(stderr, "writer: %s: %s\n", what, strerror(-status));
		_Exit(APP_EXIT_FAILURE);
	}
}

static uint64_t
word_of(uint32_t slot, uint64_t generation, size_t index)
{
	return generation * UINT64_C(0x9e3779b97f4a7c15) * (2 * (slot * WORDS + index) + 1);
}

static void
verify(const uint64_t *words, uint32_t slot)
{
	for (size_t i = 0; i < WORDS; i++) {
		if (words[i] != word_of(slot, acknowledged[slot], i)) {
			fprintf(stderr, "writer: slot %u lacks write %" PRIu64 " at byte %zu\n",
				slot, acknowledged[slot], i * sizeof(*words));
			_Exit(APP_EXIT_FAILURE);
		}
	}
}

static uint32_t
slot_of(const struct stream *stream)
{
	return stream->turn % SLOTS_EACH * DEPTH + stream->number;
}

static void
submit(struct stream *stream, uint32_t op, ulnet_volume_fn *fn)
{
	struct ulnet_volume_io io = {
		.size = sizeof(io),
		.op = op,
		.flags = op == ULNET_VOLUME_WRITE && stream->number == 0 ? ULNET_VOLUME_FUA : 0,
		.offset = (uint64_t)slot_of(stream) * SLOT,
		.length = SLOT,
		.addr = stream->buf,
		.fn = fn,
		.arg = stream,
	};

	require(ulnet_volume_submit(volume, &io, NULL), "submit");
}

static void on_read(int status, void *arg);

static void
on_written(int status, void *arg)
{
	struct ulnet_volume_info info = {.size = sizeof(info)};
	struct stream *stream = arg;

	require(status, "write");
	acknowledged[slot_of(stream)]++;
	stream->turn++;
	writes++;
	ulnet_volume_get_info(volume, &info);
	if (info.reconnects != session)
		writes_in_session = 0;
	session = info.reconnects;
	if (++writes_in_session == 2 * DEPTH * SLOTS_EACH) {
		printf("session %" PRIu64 "\n", session);
		fflush(stdout);
	}
	if (app_stopping())
		running--;
	else
		submit(stream, ULNET_VOLUME_READ, on_read);
}

static void
on_read(int status, void *arg)
{
	struct stream *stream = arg;
	uint32_t slot = slot_of(stream);

	require(status, "read");
	verify(stream->buf, slot);
	for (size_t i = 0; i < WORDS; i++)
		stream->buf[i] = word_of(slot, acknowledged[slot] + 1, i);
	submit(stream, ULNET_VOLUME_WRITE, on_written);
}

static void
on_open(int status, void *memory)
{
	static struct stream streams[DEPTH];

	require(status, "open");
	for (uint32_t i = 0; i < DEPTH; i++) {
		streams[i] = (struct stream){.number = i, .buf = (uint64_t *)memory + i * WORDS};
		submit(&streams[i], ULNET_VOLUME_READ, on_read);
	}
}

static int
run(struct ulnet_engine *engine)
{
	struct ulnet_volume_opts opts = {
		.size = sizeof(opts),
		.target = target,
		.name = name,
		.fn = on_open,
	};
	struct ulnet_core *core;

	require(ulnet_mem_alloc(engine, DEPTH * SLOT, ULNET_NODE_ANY, &opts.arg), "memory");
	require(ulnet_core_attach(engine, 0, &core), "attach");
	require(ulnet_volume_open(core, &opts, &volume), "open");
	for (running = DEPTH; running != 0;)
		ulnet_wait(core, -1);
	while (ulnet_volume_close(volume) == -EAGAIN)
		ulnet_poll(core);
	return ulnet_core_detach(core);
}

static void
verify_file(void)
{
	static uint64_t words[WORDS];
	FILE *file = fopen(path, "re");

	for (uint32_t slot = 0; slot < DEPTH * SLOTS_EACH; slot++) {
		require(file != NULL && fread(words, SLOT, 1, file) == 1 ? 0 : -EIO, path);
		verify(words, slot);
	}
	fclose(file);
}

static void
take(int option, const char *value, void *arg)
{
	(void)arg;
	if (option == 't')
		target = app_parse_nid("--target", value);
	else if (option == 'n')
		name = value;
	else if (option == 'f')
		path = value;
	else
		flips = true;
}

int
main(int argc, char **argv)
{
	static const struct option table[] = {
		{"target", required_argument, NULL, 't'},
		{"volume", required_argument, NULL, 'n'},
		{"file", required_argument, NULL, 'f'},
		{"flip", no_argument, NULL, 'b'},
		APP_NODE_OPTIONS,
		{0},
	};
	static struct app_node_opts opts = {.brief = true};
	struct app_command command = {
		"writer", "Usage: writer --target NID --volume NAME --file PATH [--flip]\n", table,
		take, NULL};
	struct app_node node;

	app_init("writer");
	app_parse(&command, argc, argv, &opts);
	if (path == NULL)
		app_usage_error("see --help");
	if (app_node_start(&opts, &target, NULL, &node) != 0)
		return APP_EXIT_FAILURE;
	require(run(node.engine), "detach");
	ulnet_engine_destroy(node.engine);
	verify_file();
	printf("verified %" PRIu64 " writes\n", writes);
	return app_finish(0);
}
