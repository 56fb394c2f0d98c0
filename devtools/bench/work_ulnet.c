/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real-work benchmark's messages as PUTs. It calls only what ulnet 0.1.0 has, so that one
 * binary can time any later library too.
 */
#include <string.h>
#include <unistd.h>

#include "common.h"
#include "work.h"

#define PORTAL 40

static struct ulnet_engine *engine;
static struct ulnet_core *core;
static ulnet_handle_t exposed;

static void
on_sent(const struct ulnet_event *event, void *arg)
{
	struct work_slot *slot = arg;

	bench_require(event->status);
	slot->sending = false;
}

static struct ulnet_op put = {.size = sizeof(put), .portal = PORTAL, .fn = on_sent};

size_t
transport_open(const char *net, void *address)
{
	struct ulnet_net_opts opts = {.size = sizeof(opts)};
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_net *added;

	if (strcmp(net, "tcp") == 0) {
		opts.nid = bench_loopback_nid((uint32_t)getpid());
		opts.settings = bench_settings;
	}
	bench_require(ulnet_engine_create(NULL, &engine));
	bench_require(ulnet_net_add(engine, &opts, &added));
	bench_require(ulnet_net_get_info(added, &info));
	memcpy(address, &info.nid, sizeof(info.nid));
	return sizeof(info.nid);
}

void
transport_connect(const void *address)
{
	memcpy(&put.peer, address, sizeof(put.peer));
	bench_require(ulnet_core_attach(engine, 0, &core));
}

const char *
transport_version(void)
{
	return ulnet_version();
}

void *
transport_alloc(size_t size)
{
	void *memory;

	bench_require(ulnet_mem_alloc(engine, size, ULNET_NODE_ANY, &memory));
	return memory;
}

void
transport_register(void *memory, size_t size)
{
	struct ulnet_region_opts opts = {.size = sizeof(opts), .addr = memory, .length = size};
	struct ulnet_region *region;

	bench_require(ulnet_region_register(engine, &opts, &region));
}

static void
on_exposed(const struct ulnet_event *event, void *arg)
{
	struct work_ring *ring = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		exposed = 0;
		return;
	}
	bench_require(event->status);
	work_arrived(&ring->slot[event->header_data], event->length);
}

void
transport_listen(struct work_ring *ring)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_REMOTE_OFFSET,
		.portal = PORTAL,
		.buf = {.addr = ring->base, .length = ring->slots * ring->stride},
		.fn = on_exposed,
		.arg = ring,
	};

	bench_require(ulnet_expose(core, &exposure, &exposed));
}

/* The whole ring stays exposed. */
void
transport_reuse(struct work_slot *slot)
{
	(void)slot;
}

void
transport_unlisten(struct work_ring *ring)
{
	(void)ring;
	bench_require(ulnet_cancel(core, exposed));
	while (exposed != 0)
		ulnet_poll(core);
}

void
transport_send(struct work_slot *slot)
{
	const struct work_ring *ring = slot->ring;
	int rc;

	put.header_data = (uint64_t)(slot - ring->slot);
	put.offset = (uint32_t)(slot->data - ring->base);
	put.buf.addr = slot->data;
	put.buf.length = ring->size;
	put.arg = slot;
	while ((rc = ulnet_put(core, &put, NULL)) == -EAGAIN)
		ulnet_poll(core);
	bench_require(rc);
}

void
transport_poll(void)
{
	ulnet_poll(core);
}
