/* SPDX-License-Identifier: BSD-3-Clause */
/* Verified PUTs and GETs of many sizes from one core, which also serves those of its peer. */
#include "load.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GET_PORTAL 41
#define BUFFER_SIZE (128U << 10)
#define OFFSETS 4096U /* an operation's bytes are the source's, from one of these */
#define BUFFERS (LOAD_SLOTS + LOAD_SINKS)

static const uint32_t sizes[] = {0, 8, 8, 300, 3976, 3977, 65536, BUFFER_SIZE - 1};

struct ulnet_nid
load_nid(unsigned which)
{
	return (struct ulnet_nid){.type = ULNET_NET_SHM,
				  .addr = {(which + 1) * 100000000 + (uint32_t)getpid()}};
}

struct ulnet_engine *
load_engine(uint32_t cores, const struct ulnet_nid *nid, struct ulnet_net **net)
{
	struct ulnet_engine *engine =
		engine_start((struct node_config){.cores = cores, .nid = *nid}, net);

	MUST(ulnet_portal_set_lazy(engine, LOAD_PUT_PORTAL, true) == 0);
	return engine;
}

pid_t
load_spawn_peer(const struct ulnet_nid *nid, const struct ulnet_nid *target, unsigned cores)
{
	char own[ULNET_NID_STRLEN], other[ULNET_NID_STRLEN], count[16];
	char *argv[] = {getenv("LOAD_PEER"), own, other, count, NULL};
	pid_t pid = 0;

	ulnet_nid_format(nid, own, sizeof(own));
	ulnet_nid_format(target, other, sizeof(other));
	snprintf(count, sizeof(count), "%u", cores);
	MUST(argv[0] != NULL && posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) == 0);
	return pid;
}

static bool
holds(const struct load_slot *slot, uint64_t offset, uint32_t length)
{
	return offset < OFFSETS && memcmp(slot->data, slot->load->source + offset, length) == 0;
}

static void
on_served(const struct ulnet_event *event, void *arg)
{
	struct load *load = arg;

	load->served += event->type == ULNET_EVENT_GET && event->status == 0;
}

static void
on_sink(const struct ulnet_event *event, void *arg)
{
	struct load_slot *sink = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		sink->busy = false;
	} else if (event->status == 0) {
		sink->load->served++;
		sink->load->wrong += !holds(sink, event->header_data, event->length);
	}
}

/* Each takes one PUT, so that none is overwritten before it is checked. */
static void
expose_sink(struct load_slot *sink)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK,
		.portal = LOAD_PUT_PORTAL,
		.threshold = 1,
		.buf = {.addr = sink->data, .length = BUFFER_SIZE},
		.fn = on_sink,
		.arg = sink,
	};
	ulnet_handle_t handle;

	sink->busy = ulnet_expose(sink->load->core, &exposure, &handle) == 0;
}

static void
on_done(const struct ulnet_event *event, void *arg)
{
	struct load_slot *slot = arg;
	struct load *load = slot->load;
	uint64_t took_ns = real_ns() - slot->began_ns;

	load->wrong += !slot->busy;
	slot->busy = false;
	load->in_flight--;
	if (took_ns > load->longest_ns)
		load->longest_ns = took_ns;
	if (event->status != 0) {
		load->failed++;
		/* The buffer is ours again: a peer that still read it would accept these bytes. */
		memset(slot->data, 0, slot->length);
		return;
	}
	load->succeeded++;
	load->wrong += event->length != slot->length || !holds(slot, slot->offset, slot->length);
}

static void
start(struct load_slot *slot)
{
	struct load *load = slot->load;
	uint64_t dice = test_random(&load->random);
	bool is_put = dice & 1;
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = is_put ? ULNET_PUT_ACK : 0,
		.peer = load->opts.peer,
		.portal = is_put ? LOAD_PUT_PORTAL : GET_PORTAL,
		.buf = {.addr = slot->data, .length = sizes[(dice >> 8) % 8]},
		.fn = on_done,
		.arg = slot,
		.timeout_ms = load->opts.timeout_ms,
	};
	int rc;

	slot->length = op.buf.length;
	slot->offset = (uint32_t)(dice >> 32) % OFFSETS;
	if (is_put) {
		op.header_data = slot->offset;
		memcpy(slot->data, load->source + slot->offset, slot->length);
	} else {
		op.offset = slot->offset;
		memset(slot->data, 0, slot->length);
	}
	slot->began_ns = real_ns();
	rc = (is_put ? ulnet_put : ulnet_get)(load->core, &op, NULL);
	if (rc == -EAGAIN)
		return;
	MUST(rc == 0);
	slot->busy = true;
	load->in_flight++;
}

bool
load_step(struct load *load)
{
	for (unsigned i = 0; i < LOAD_SINKS && !load->opts.no_sinks; i++)
		if (!load->sinks[i].busy)
			expose_sink(&load->sinks[i]);
	for (unsigned i = 0; i < LOAD_SLOTS && !load->paused; i++)
		if (!load->slots[i].busy)
			start(&load->slots[i]);
	return ulnet_poll(load->core) > 0;
}

bool
load_run(struct load *load, uint64_t count)
{
	uint64_t succeeded = load->succeeded + count, served = load->served + count;
	uint64_t deadline = real_ns() + LOAD_PATIENCE_NS;

	while (load->succeeded < succeeded || load->served < served) {
		uint64_t failed = load->failed;

		if (real_ns() > deadline)
			return false;
		if (!load_step(load))
			sched_yield();
		if (load->failed != failed)
			usleep(1000); /* the peer is not there yet */
	}
	return true;
}

static void
expose_source(struct load *load)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = GET_PORTAL,
		.buf = {.addr = load->source, .length = BUFFER_SIZE + OFFSETS},
		.fn = on_served,
		.arg = load,
	};
	ulnet_handle_t handle;

	fill(load->source, exposure.buf.length, 1);
	if (!load->opts.no_source)
		MUST(ulnet_expose(load->core, &exposure, &handle) == 0);
}

void
load_start(struct load *load, struct ulnet_engine *engine, uint32_t core,
	   const struct load_opts *opts)
{
	*load = (struct load){.engine = engine, .opts = *opts, .random = core};
	load->heap = engine_alloc(engine, (BUFFERS + 2) * BUFFER_SIZE);
	load->source = load->heap + BUFFERS * BUFFER_SIZE;
	load->plain = malloc(BUFFERS * BUFFER_SIZE);
	MUST(load->plain != NULL);
	memset(load->plain, 1, BUFFERS * BUFFER_SIZE);
	memset(load->heap, 1, BUFFERS * BUFFER_SIZE);
	for (unsigned i = 0; i < BUFFERS; i++) {
		struct load_slot *slot =
			i < LOAD_SLOTS ? &load->slots[i] : &load->sinks[i - LOAD_SLOTS];

		slot->load = load;
		slot->data =
			(opts->plain_memory && i % 2 ? load->plain : load->heap) + i * BUFFER_SIZE;
	}
	MUST(ulnet_core_attach(engine, core, &load->core) == 0);
	expose_source(load);
}

void
load_stop(struct load *load)
{
	MUST(ulnet_core_detach(load->core) == 0);
	load->wrong += load->in_flight;
	MUST(ulnet_mem_free(load->engine, load->heap) == 0);
	free(load->plain);
}
