/* SPDX-License-Identifier: BSD-3-Clause */
/* Transfers between two engines of one process, through the public API. */
#include "transfer.h"
#include "engine/engine.h"

#include <sched.h>
#include <sys/mman.h>
#include <time.h>

#define PORTAL 40
#define PATIENCE_S 30

struct side sender, receiver;

static time_t give_up_at;
static bool unlinked;

/* One step of detaching. Returns whether that is over. */
static bool
is_detached(struct side *side)
{
	if (side->core != NULL && ulnet_poll(side->core) >= 0 && ul_core_stop_step(side->core))
		side->core = NULL;
	return side->core == NULL;
}

static void
destroy(struct side *side)
{
	if (side->engine != NULL)
		CHECK_EQ(ulnet_engine_destroy(side->engine), 0);
	side->engine = NULL;
}

/* ulnet_core_detach() would wait a second for the other end, which only this thread polls. */
void
pair_stop(void)
{
	for (bool done = false; !done; sched_yield()) {
		done = is_detached(&sender);
		done &= is_detached(&receiver);
	}
	destroy(&sender);
	destroy(&receiver);
}

static void
side_start(struct side *side, const struct ulnet_net_opts *opts)
{
	struct ulnet_net_info info = {.size = sizeof(info)};
	struct ulnet_net *net;

	CHECK_EQ(ulnet_engine_create(NULL, &side->engine), 0);
	CHECK_EQ(ulnet_net_add(side->engine, opts, &net), 0);
	CHECK_EQ(ulnet_net_get_info(net, &info), 0);
	CHECK_EQ(ulnet_core_attach(side->engine, 0, &side->core), 0);
	side->nid = info.nid;
}

void
pair_start_with(const struct ulnet_net_opts *opts)
{
	side_start(&sender, opts);
	side_start(&receiver, opts);
	give_up_at = time(NULL) + PATIENCE_S;
}

void
pair_start(const char *first, const char *second)
{
	const char *settings[] = {"transaction_timeout=20", first, second, NULL};

	pair_stop();
	ulnet_log_set_level(ULNET_LOG_ERROR);
	pair_start_with(&(struct ulnet_net_opts){.size = sizeof(struct ulnet_net_opts),
						 .settings = settings});
}

void
pair_poll(void)
{
	if (ulnet_poll(sender.core) + ulnet_poll(receiver.core) != 0)
		return;
	if (time(NULL) > give_up_at)
		test_abort("the wait ends", __FILE__, __LINE__);
	sched_yield();
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct side *side = arg;

	if (event->type == ULNET_EVENT_UNLINK) {
		unlinked = true;
		return;
	}
	side->event = *event;
	side->reported = true;
}

static int
move(struct side *initiator, struct side *target, struct ulnet_buf to, struct ulnet_buf from,
     bool by_get)
{
	const struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_AUTO_UNLINK,
		.portal = PORTAL,
		.threshold = 1,
		.buf = by_get ? from : to,
		.fn = on_event,
		.arg = target,
	};
	const struct ulnet_op op = {
		.size = sizeof(op),
		.flags = by_get ? 0 : ULNET_PUT_ACK,
		.peer = target->nid,
		.portal = PORTAL,
		.buf = by_get ? to : from,
		.fn = on_event,
		.arg = initiator,
	};
	ulnet_handle_t exposed;

	sender.reported = receiver.reported = unlinked = false;
	CHECK_EQ(ulnet_expose(target->core, &exposure, &exposed), 0);
	CHECK_EQ((by_get ? ulnet_get : ulnet_put)(initiator->core, &op, NULL), 0);
	while (!initiator->reported)
		pair_poll();
	if (initiator->event.status != 0)
		ulnet_cancel(target->core, exposed);
	while (!unlinked)
		pair_poll();
	return initiator->event.status;
}

int
pair_move(struct ulnet_buf to, struct ulnet_buf from, bool by_get)
{
	return move(by_get ? &receiver : &sender, by_get ? &sender : &receiver, to, from, by_get);
}

int
pair_loop(struct ulnet_buf to, struct ulnet_buf from, bool by_get)
{
	struct side target = sender;
	int rc = move(&sender, &target, to, from, by_get);

	receiver.event = target.event;
	return rc;
}

void
pair_verify(struct ulnet_buf to, struct ulnet_buf from)
{
	static char want[ULNET_MAX_PAYLOAD], got[ULNET_MAX_PAYLOAD];
	static uint64_t seed;

	for (unsigned by_get = 0; by_get < 2; by_get++) {
		mock_fill(want, from.length, test_random(&seed));
		CHECK_EQ(ul_buf_write(&from, 0, want, from.length, NULL), 0);
		CHECK_EQ(pair_move(to, from, by_get), 0);
		CHECK(receiver.event.status == 0 && receiver.event.length == from.length);
		CHECK_EQ(ul_buf_read(&to, 0, got, from.length, NULL), 0);
		CHECK(memcmp(got, want, from.length) == 0);
	}
}

uint64_t
side_counter(const struct side *side, const char *name)
{
	uint64_t value = 0;

	CHECK_EQ(ulnet_counter_read(side->engine, NULL, ULNET_ALL_CORES, name, &value), 0);
	return value;
}

struct ulnet_region *
side_register(const struct side *side, void *addr, uint64_t length, uint32_t flags)
{
	const struct ulnet_region_opts opts = {
		.size = sizeof(opts), .flags = flags, .addr = addr, .length = length};
	struct ulnet_region *region = NULL;

	CHECK_EQ(ulnet_region_register(side->engine, &opts, &region), 0);
	return region;
}

char *
side_alloc(const struct side *side, size_t size)
{
	void *addr = NULL;

	CHECK_EQ(ulnet_mem_alloc(side->engine, size, ULNET_NODE_ANY, &addr), 0);
	return addr;
}

char *
map_pages(void *addr, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (addr != NULL ? MAP_FIXED : 0);
	void *mapped = mmap(addr, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	CHECK(mapped != MAP_FAILED);
	return mapped;
}
