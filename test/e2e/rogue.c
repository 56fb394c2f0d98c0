/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends malformed and excessive requests to the ulnet-perf server at argv[1], and expects refusals.
 */
#include <endian.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>

#include "perf/protocol.h"

#define OPEN CTRL_MSG(CTRL_OPEN, PROTOCOL_VERSION)
#define MALFORMED CTRL_MSG(CTRL_FAILED, EPROTO)
#define SIZE sizeof(struct request)
#define FIELDS (SIZE / 4 + 1) /* one more than a request has */
#define VERIFY FLAG_VERIFY
#define PI FLAG_PI

static const struct attempt {
	uint64_t header_data;
	uint32_t length;
	uint32_t fields[FIELDS]; /* test, size, depth, frags, flags, working set, memory, idle */
	uint64_t answer;
} attempts[] = {
	{OPEN + 1, SIZE, {TEST_PUT, 8, 1, 1}, MALFORMED},
	{OPEN, 0, {0}, MALFORMED},
	{OPEN, SIZE - 1, {TEST_PUT, 8, 1, 1}, MALFORMED},
	{OPEN, SIZE + 4, {TEST_PUT, 8, 1, 1}, MALFORMED},
	{OPEN, SIZE, {TEST_COUNT, 8, 1, 1}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, ULNET_MAX_PAYLOAD + 1, 1, 1}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 0, 1}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, MAX_DEPTH + 1, 1, VERIFY}, MALFORMED},
	{OPEN, SIZE, {TEST_LAT, 8, 3, 1, VERIFY}, MALFORMED},
	{OPEN, SIZE, {TEST_GET, 8, 1, 0}, MALFORMED},
	{OPEN, SIZE, {TEST_GET, 4096, 1, ULNET_MAX_PIECES + 1}, MALFORMED},
	{OPEN, SIZE, {TEST_GET, 100, 1, 1, PI}, MALFORMED},
	{OPEN, SIZE, {TEST_GET, 8, 1, 1, 1U << 31}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 1, 1, 0, MAX_WORKING_SET + 1}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 1, 1, VERIFY, 4096}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 1, 1, 0, 0, MEMORY_COUNT}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 1, 1, 0, 0, 0, IDLE_COUNT}, MALFORMED},
	{OPEN, SIZE, {TEST_LAT, 8, 1, 1, FLAG_BIDIR}, MALFORMED},
	{OPEN, SIZE, {TEST_PUT, 8, 2, 1, FLAG_BIDIR | VERIFY}, MALFORMED},
	{OPEN, SIZE, {TEST_VOLUME, 8, 1, 1}, MALFORMED},
	{OPEN,
	 SIZE,
	 {TEST_GET, ULNET_MAX_PAYLOAD, MAX_DEPTH, 1, VERIFY},
	 CTRL_MSG(CTRL_FAILED, ENOMEM)},
	/* A valid request, whose test this program never closes. */
	{OPEN, SIZE, {TEST_PUT, 8, 4, 2, VERIFY}, CTRL_MSG(CTRL_OPENED, 0)},
};

static uint64_t answer;
static bool sent;

static void
on_event(const struct ulnet_event *event, void *arg)
{
	(void)arg;
	if (event->type == ULNET_EVENT_PUT)
		answer = event->header_data;
	sent |= event->type == ULNET_EVENT_PUT_DONE;
}

static int
run(struct ulnet_core *core, void *server)
{
	struct ulnet_exposure signals = ctrl_exposure(server, 0, on_event, NULL);
	static uint32_t fields[FIELDS];
	ulnet_handle_t handle;

	signals.ignore_bits = UINT64_MAX;
	if (expose_waiting(core, &signals, &handle) != 0)
		return 1;
	for (uint32_t i = 0; i < sizeof(attempts) / sizeof(*attempts); i++) {
		struct ulnet_op op = ctrl_op(server, flow_id(1, i, 0), on_event, NULL);

		for (unsigned field = 0; field < FIELDS; field++)
			fields[field] = htole32(attempts[i].fields[field]);
		op.portal = PORTAL_OPEN;
		op.header_data = attempts[i].header_data;
		op.buf = (struct ulnet_buf){.addr = fields, .length = attempts[i].length};
		answer = sent = false;
		if (ulnet_put(core, &op, NULL) != 0)
			return 1;
		while (answer == 0 || !sent)
			if (ulnet_poll(core) == 0)
				sched_yield();
		if (answer != attempts[i].answer) {
			printf("attempt %u got %#llx\n", i, (unsigned long long)answer);
			return 1;
		}
	}
	return 0;
}

int
main(int argc, char **argv)
{
	struct ulnet_engine *engine;
	struct ulnet_nid server;
	int rc;

	if (argc != 2 || ulnet_nid_parse(argv[1], &server) != 0 ||
	    ulnet_engine_create(NULL, &engine) != 0 || ulnet_net_add(engine, NULL, NULL) != 0) {
		fprintf(stderr, "usage: rogue NID (%s)\n", ulnet_last_error());
		return 2;
	}
	rc = ulnet_launch(engine, run, &server);
	ulnet_engine_destroy(engine);
	return rc != 0;
}
