/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Verified PUTs and GETs that carry on through any fault, for scenarios to watch:
 *
 *   load STATUS_FILE NID PEER|- [TUNABLE=VALUE...]
 *
 * Without a peer it serves. The status file is a line of shell assignments, kept up to date. On
 * SIGTERM it waits for its operations, and exits with 1 if a promise was broken at any time.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ulnet/ulnet.h>
#include <unistd.h>

#define IN_FLIGHT 8 /* operations at once; odd slots are PUTs */
#define SINKS 32    /* buffers of a server: one for each PUT, however slow */
#define MAX_SIZE 65536
#define PATTERN_STARTS 4096
#define GET_PORTAL 40
#define PUT_PORTAL 41
#define POISON 0xee

#define GRACE_MS 1000 /* how late a final event may be */
#define REST_MS 50    /* after a failure */
#define STATUS_MS 100

struct slot {
	uint8_t *buffer;
	ulnet_handle_t handle; /* 0 while idle */
	uint32_t start;        /* in the pattern */
	uint32_t size;
	uint64_t deadline_ms; /* 0 until its first poll has ended */
	uint64_t rest_until_ms;
};

static struct {
	struct ulnet_engine *engine;
	struct ulnet_net *net;
	struct ulnet_core *core;
	struct ulnet_nid peer;
	uint8_t *pattern;
	struct slot slots[SINKS]; /* a client uses the first IN_FLIGHT */
	const char *status_path;
	uint64_t status_ms;
	uint64_t timeout_ms; /* the net's transaction_timeout */
	/* When the last two polls began. Time between polls does not count against ulnet. */
	uint64_t poll_ms, previous_poll_ms;
	int last_failure;
	uint64_t started, good, failed, broken;
	uint64_t good_ms, outage_ms; /* the latest success, and the longest time between two */
} load;

static volatile sig_atomic_t stopping;

static void
on_signal(int number)
{
	(void)number;
	stopping = 1;
}

static uint64_t
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void
must(int rc)
{
	if (rc >= 0)
		return;
	fprintf(stderr, "load: %s (%s)\n", ulnet_last_error(), strerror(-rc));
	exit(1);
}

static void
promise(bool kept, const char *what)
{
	if (!kept && load.broken++ < 5)
		fprintf(stderr, "load: broken promise: %s\n", what);
}

static void
check_untouched(const struct slot *slot)
{
	promise(slot->buffer[0] == POISON &&
			memcmp(slot->buffer, slot->buffer + 1, MAX_SIZE - 1) == 0,
		"a buffer is left alone after its final event");
}

static void
count(int status)
{
	if (status != 0) {
		load.failed++;
		return;
	}
	if (load.good++ > 0 && load.poll_ms - load.good_ms > load.outage_ms)
		load.outage_ms = load.poll_ms - load.good_ms;
	load.good_ms = load.poll_ms;
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct slot *slot = arg;

	promise(event->handle == slot->handle, "an operation ends once");
	promise(slot->deadline_ms == 0 || load.previous_poll_ms <= slot->deadline_ms + GRACE_MS,
		"it ends by its deadline");
	if (event->status == 0) {
		promise(event->length == slot->size &&
				memcmp(slot->buffer, load.pattern + slot->start, slot->size) == 0,
			"a success has the right bytes");
	} else {
		slot->rest_until_ms = load.poll_ms + REST_MS;
		if (event->status != load.last_failure)
			fprintf(stderr, "load: an operation failed: %s\n",
				strerror(-event->status));
		load.last_failure = event->status;
	}
	count(event->status);
	memset(slot->buffer, POISON, MAX_SIZE);
	slot->handle = 0;
}

static void
start_operation(unsigned index)
{
	static const uint32_t sizes[] = {8, 3000, 5000, 20000, MAX_SIZE};
	struct slot *slot = &load.slots[index];
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = load.peer,
		.portal = index % 2 != 0 ? PUT_PORTAL : GET_PORTAL,
		.fn = on_done,
		.arg = slot,
	};
	int rc;

	check_untouched(slot);
	slot->size = sizes[load.started % (sizeof(sizes) / sizeof(sizes[0]))];
	slot->start = (uint32_t)(load.started % PATTERN_STARTS);
	slot->deadline_ms = 0;
	op.buf = (struct ulnet_buf){.addr = slot->buffer, .length = slot->size};
	if (index % 2 != 0) {
		memcpy(slot->buffer, load.pattern + slot->start, slot->size);
		op.flags = ULNET_PUT_ACK;
		op.header_data = slot->start;
		rc = ulnet_put(load.core, &op, &slot->handle);
	} else {
		op.offset = slot->start;
		rc = ulnet_get(load.core, &op, &slot->handle);
	}
	if (rc == 0) {
		load.started++;
		return;
	}
	if (rc != -EAGAIN)
		must(rc);
	memset(slot->buffer, POISON, MAX_SIZE);
	slot->handle = 0;
}

static void on_served(const struct ulnet_event *event, void *arg);

/* Expose a slot's buffer for one PUT, or with NULL the pattern for every GET. */
static int
expose(struct slot *sink)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = GET_PORTAL,
		.buf = {.addr = load.pattern, .length = MAX_SIZE + PATTERN_STARTS},
		.fn = on_served,
		.arg = sink,
	};

	if (sink != NULL) {
		exposure.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK;
		exposure.portal = PUT_PORTAL;
		exposure.threshold = 1;
		exposure.buf = (struct ulnet_buf){.addr = sink->buffer, .length = MAX_SIZE};
	}
	return ulnet_expose(load.core, &exposure, sink != NULL ? &sink->handle : NULL);
}

static void
on_served(const struct ulnet_event *event, void *arg)
{
	struct slot *sink = arg;

	if (event->type != ULNET_EVENT_UNLINK)
		count(event->status);
	if (event->type == ULNET_EVENT_PUT && event->status == 0)
		promise(event->header_data < PATTERN_STARTS &&
				memcmp(sink->buffer, load.pattern + event->header_data,
				       event->length) == 0,
			"a PUT that succeeds has the right bytes");
	if (event->type == ULNET_EVENT_UNLINK && sink != NULL) {
		memset(sink->buffer, POISON, MAX_SIZE);
		sink->handle = 0;
	}
}

static void
write_status(void)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	char draft[PATH_MAX];
	uint64_t failovers;
	FILE *file;

	must(ulnet_net_get_info(load.net, &info));
	must(ulnet_counter_read(load.engine, NULL, ULNET_ALL_CORES, "failovers", &failovers));
	snprintf(draft, sizeof(draft), "%s.new", load.status_path);
	file = fopen(draft, "we");
	if (file == NULL) {
		perror(draft);
		exit(1);
	}
	fprintf(file,
		"up=%u device='%s' failovers=%" PRIu64 " good=%" PRIu64 " failed=%" PRIu64
		" broken=%" PRIu64 " outage_ms=%" PRIu64 "\n",
		info.up, info.device, failovers, load.good, load.failed, load.broken,
		load.outage_ms);
	if (fclose(file) != 0 || rename(draft, load.status_path) != 0) {
		perror(load.status_path);
		exit(1);
	}
	load.status_ms = now_ms();
}

static void
poll_once(void)
{
	load.previous_poll_ms = load.poll_ms;
	load.poll_ms = now_ms();
	if (ulnet_poll(load.core) == 0)
		usleep(1000);
	/* A deadline counts from the first poll. */
	for (unsigned i = 0; i < IN_FLIGHT; i++)
		if (load.slots[i].deadline_ms == 0)
			load.slots[i].deadline_ms = now_ms() + load.timeout_ms;
	if (load.poll_ms >= load.status_ms + STATUS_MS)
		write_status();
}

static void
serve(void)
{
	must(ulnet_portal_set_lazy(load.engine, PUT_PORTAL, true));
	must(expose(NULL));
	while (!stopping) {
		for (unsigned i = 0; i < SINKS; i++) {
			if (load.slots[i].handle == 0) {
				check_untouched(&load.slots[i]);
				must(expose(&load.slots[i]));
			}
		}
		poll_once();
	}
}

static void
drive(void)
{
	uint64_t give_up_ms;

	while (!stopping) {
		for (unsigned i = 0; i < IN_FLIGHT; i++)
			if (load.slots[i].handle == 0 &&
			    load.poll_ms >= load.slots[i].rest_until_ms)
				start_operation(i);
		poll_once();
	}
	give_up_ms = now_ms() + load.timeout_ms + GRACE_MS;
	while (load.good + load.failed < load.started && load.previous_poll_ms <= give_up_ms)
		poll_once();
	promise(load.good + load.failed == load.started, "every operation ends");
	for (unsigned i = 0; i < IN_FLIGHT && load.broken == 0; i++)
		check_untouched(&load.slots[i]);
}

/* Half the buffers are in ulnet's heap and half in a region: both must survive a failover. */
static void
make_buffers(void)
{
	static uint8_t own[SINKS / 2][MAX_SIZE];
	struct ulnet_region_opts opts = {.size = sizeof(opts), .addr = own, .length = sizeof(own)};
	struct ulnet_region *region;
	uint32_t state = 1;
	void *memory;

	must(ulnet_region_register(load.engine, &opts, &region));
	for (unsigned i = 0; i < SINKS; i++) {
		if (i % 4 < 2)
			memory = own[i / 4 * 2 + i % 4];
		else
			must(ulnet_mem_alloc(load.engine, MAX_SIZE, ULNET_NODE_ANY, &memory));
		load.slots[i].buffer = memset(memory, POISON, MAX_SIZE);
	}
	must(ulnet_mem_alloc(load.engine, MAX_SIZE + PATTERN_STARTS, ULNET_NODE_ANY, &memory));
	load.pattern = memory;
	for (unsigned i = 0; i < MAX_SIZE + PATTERN_STARTS; i++) {
		state = state * 1664525 + 1013904223;
		load.pattern[i] = (uint8_t)(state >> 24);
	}
}

int
main(int argc, char **argv)
{
	struct ulnet_net_opts opts = {.size = sizeof(opts)};
	struct sigaction action = {.sa_handler = on_signal};
	char seconds[32];
	bool serving;

	if (argc < 4) {
		fputs("usage: load STATUS_FILE NID PEER|- [TUNABLE=VALUE...]\n", stderr);
		return 2;
	}
	load.status_path = argv[1];
	must(ulnet_nid_parse(argv[2], &opts.nid));
	serving = strcmp(argv[3], "-") == 0;
	if (!serving)
		must(ulnet_nid_parse(argv[3], &load.peer));
	opts.settings = (const char *const *)argv + 4;
	sigaction(SIGTERM, &action, NULL);

	must(ulnet_engine_create(NULL, &load.engine));
	must(ulnet_net_add(load.engine, &opts, &load.net));
	must(ulnet_net_get_tunable(load.net, "transaction_timeout", seconds, sizeof(seconds)));
	load.timeout_ms = (uint64_t)(strtod(seconds, NULL) * 1000);
	make_buffers();
	must(ulnet_core_attach(load.engine, 0, &load.core));
	write_status();
	puts("ready");
	fflush(stdout);
	if (serving)
		serve();
	else
		drive();
	write_status();
	must(ulnet_core_detach(load.core));
	must(ulnet_engine_destroy(load.engine));
	return load.broken != 0;
}
