/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * lustre-probe CORES NID PEER LISTED...: each core pings the kernel node PEER, and GETs its ping
 * buffer into a sink that is much longer. Both must list exactly the LISTED NIDs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ulnet/ulnet.h>

#include "common/program.h"
#include "common/values.h"
#include "util/bytes.h"

#define MAX_CORES 8
#define MAX_LISTED 8
#define ROUNDS 10
#define SINK_SIZE 8192
#define UNTOUCHED 0x5a
#define ENTRY_SIZE 16U

static struct ulnet_core *cores[MAX_CORES];
static struct ulnet_nid listed[MAX_LISTED];
static uint32_t core_count, listed_count;
static uint8_t sink[SINK_SIZE];
static bool done;

static void
require(bool holds, const char *what)
{
	if (!holds)
		exit(app_error(APP_EXIT_FAILURE, "wrong %s", what));
}

static void
require_success(int status)
{
	if (status != 0)
		exit(app_error(APP_EXIT_FAILURE, "%s", strerror(-status)));
}

static void
on_ping(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	require_success(event->status);
	require(event->ping->count == listed_count, "number of NIDs");
	for (uint32_t i = 0; i < listed_count; i++)
		require(ulnet_nid_equal(&event->ping->entries[i].nid, &listed[i]) &&
				event->ping->entries[i].up,
			"NID in the ping");
	done = true;
}

static void
on_get(const struct ulnet_event *event, void *arg)
{
	const uint8_t *entry = sink + 2 * ENTRY_SIZE; /* past the head and 0@lo */

	(void)arg;
	require_success(event->status);
	require(event->length >= (2 + listed_count) * ENTRY_SIZE && event->length < SINK_SIZE,
		"length");
	require(ul_get32(sink) == 0x70696e67 && ul_get32(sink + 8) == ULNET_PID &&
			ul_get32(sink + 12) == 1 + listed_count,
		"head");
	for (uint32_t i = 0; i < listed_count; i++, entry += ENTRY_SIZE)
		require(ul_get32(entry) == listed[i].addr[0] &&
				ul_get32(entry + 4) ==
					((uint32_t)listed[i].type << 16 | listed[i].number) &&
				ul_get32(entry + 8) == 0x15aac0de,
			"entry");
	for (uint32_t at = event->length; at < SINK_SIZE; at++)
		require(sink[at] == UNTOUCHED, "byte past the answer");
	done = true;
}

static void
finish(int started)
{
	require_success(started);
	for (done = false; !done; app_sleep_us(200))
		for (uint32_t i = 0; i < core_count; i++)
			ulnet_poll(cores[i]);
}

static void
probe(struct ulnet_core *core, struct ulnet_nid peer)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = peer,
		.match_bits = UINT64_C(1) << 63,
		.buf = {.addr = sink, .length = SINK_SIZE},
		.fn = on_ping,
		.timeout_ms = 60000,
	};

	finish(ulnet_ping(core, &op, NULL));
	memset(sink, UNTOUCHED, SINK_SIZE);
	op.fn = on_get;
	finish(ulnet_get(core, &op, NULL));
}

int
main(int argc, char **argv)
{
	struct ulnet_engine_opts opts = {.size = sizeof(opts)};
	struct ulnet_net_opts net = {.size = sizeof(net)};
	struct ulnet_engine *engine;

	app_init("lustre-probe");
	if (argc < 5 || argc > 4 + MAX_LISTED)
		app_usage_error("give CORES NID PEER LISTED...");
	core_count = opts.cores = app_parse_count("CORES", argv[1], 1, MAX_CORES);
	net.nid = app_parse_nid("NID", argv[2]);
	for (int i = 4; i < argc; i++)
		listed[listed_count++] = app_parse_nid("LISTED", argv[i]);
	if (ulnet_engine_create(&opts, &engine) != 0 || ulnet_net_add(engine, &net, NULL) != 0)
		return app_error(APP_EXIT_FAILURE, "%s", ulnet_last_error());
	for (uint32_t i = 0; i < core_count; i++)
		require_success(ulnet_core_attach(engine, i, &cores[i]));
	for (uint32_t i = 0; i < ROUNDS * core_count; i++)
		probe(cores[i % core_count], app_parse_nid("PEER", argv[3]));
	for (uint32_t i = 0; i < core_count; i++)
		require_success(ulnet_core_detach(cores[i]));
	require_success(ulnet_engine_destroy(engine));
	return 0;
}
