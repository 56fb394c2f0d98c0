/* SPDX-License-Identifier: BSD-3-Clause */
/* The world of the o2ib cases, and their loans. */
#include "rig.h"

#include <stdlib.h>

#include "link/o2ib/conn.h"
#include "sim/heap.h"

#define ARENA_SIZE ((size_t)64 * MIB)
#define GAP 40U
#define GUARD 0xc7
#define MAX_SETTINGS 12
#define DEFAULT_DEADLINE_MS 150000U
#define PATTERNS 65521U

const char *const forms[FORMS] = {"", "cksum=1", "extensions=0"};
struct sim_world *world;
sim_tap_fn *rig_tap;

/* The first is a region of every node. */
static _Alignas(4096) uint8_t arenas[2][ARENA_SIZE];
static size_t arena_used[2];
static _Alignas(8) uint8_t noise[MIB + 2 * PATTERNS];
static struct loan *loans;
static unsigned loan_count;

static void
pass_to_case(struct sim_tap *tap, void *arg)
{
	if (rig_tap != NULL)
		rig_tap(tap, arg);
}

void
rig_begin(uint64_t seed)
{
	static bool filled;
	uint64_t state = 1;

	for (size_t i = 0; !filled && i + 8 <= sizeof(noise); i += 8)
		ul_put64(noise + i, test_random(&state));
	filled = true;
	world = sim_world_create(seed);
	world->trust_addresses = true;
	world->tap = pass_to_case;
	rig_tap = NULL;
	arena_used[0] = arena_used[1] = 0;
	loans = NULL;
	loan_count = 0;
}

/* Memory that goes with the world. */
static void *
take(size_t size)
{
	return sim_heap_alloc(world, size + 1);
}

static bool
is_guard(const uint8_t *at, size_t length)
{
	return at[0] == GUARD && memcmp(at, at + 1, length - 1) == 0;
}

void
rig_end(void)
{
	for (unsigned i = 0; i < world->node_count; i++) {
		sim_node_freeze(world->nodes[i], false);
		sim_node_begin_stop(world->nodes[i]);
	}
	for (unsigned i = 0; i < world->node_count; i++)
		AWAIT(world->nodes[i]->state == SIM_STOPPED, 2000);
	for (const struct loan *loan = loans; loan != NULL; loan = loan->next)
		CHECK(loan->ended && is_guard(loan->cell, loan->cell_size));
	sim_world_destroy(world);
}

static void
register_arena(struct sim_node *node)
{
	struct ulnet_region_opts opts = {
		.size = sizeof(opts), .addr = arenas[0], .length = ARENA_SIZE};
	struct ulnet_region *region;

	CHECK_EQ(ulnet_region_register(node->engine, &opts, &region), 0);
	CHECK_EQ(ulnet_portal_set_lazy(node->engine, LAZY_PORTAL, true), 0);
}

struct sim_node *
add_node_with(const char *settings, struct sim_node_config config)
{
	const char **list = take((MAX_SETTINGS + 1) * sizeof(*list));
	char *text = memcpy(take(strlen(settings)), settings, strlen(settings) + 1), *rest;
	struct sim_node *node;

	for (size_t i = 0; i < MAX_SETTINGS; i++)
		list[i] = strtok_r(i == 0 ? text : NULL, " ", &rest);
	config.settings = list;
	config.max_exposed = 1024;
	node = sim_node_add(world, &config);
	if (!config.stopped)
		register_arena(node);
	return node;
}

struct sim_node *
add_node(const char *settings)
{
	return add_node_with(settings, (struct sim_node_config){0});
}

void
restart_node(struct sim_node *node)
{
	CHECK_EQ(sim_node_start(node), 0);
	register_arena(node);
}

const uint8_t *
some_bytes(void)
{
	return noise + PATTERNS;
}

const uint8_t *
contents(struct loan *loan)
{
	uint8_t *at;

	if (loan->ended)
		return loan->copy;
	if (loan->copy == NULL)
		loan->copy = take(loan->terms.length);
	at = loan->copy;
	for (unsigned i = 0; i < loan->iov_count; at += loan->iov[i++].iov_len)
		memcpy(at, loan->iov[i].iov_base, loan->iov[i].iov_len);
	return loan->copy;
}

bool
received(struct loan *loan, const uint8_t *data, uint32_t length)
{
	const uint8_t *now = contents(loan);

	return (length == 0 || memcmp(now, data, length) == 0) &&
	       memcmp(now + length, loan->original + length, loan->terms.length - length) == 0;
}

static void
end_loan(struct loan *loan, const struct ulnet_event *event)
{
	const struct sim_hca *hca = loan->node->hcas[loan->terms.second_net];
	uint32_t deadline_ms = loan->terms.timeout_ms;

	contents(loan);
	loan->ended = true;
	loan->status = event->status;
	loan->length = event->length;
	loan->took_ms = ms_since(loan->began);
	if (deadline_ms != 0)
		CHECK(loan->took_ms <= deadline_ms + 1000);
	CHECK_EQ(sim_reach(hca, loan->cell, loan->cell_size), 0);
	for (unsigned i = 0; i < loan->iov_count; i++)
		memset(loan->iov[i].iov_base, GUARD, loan->iov[i].iov_len);
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct loan *loan = arg;

	CHECK(!loan->ended && event->handle == loan->handle);
	CHECK(world->current->node == loan->node &&
	      event->core == loan->node->cores[loan->terms.core]);
	CHECK(world->current->index == loan->terms.core);
	if (event->type != ULNET_EVENT_PUT && event->type != ULNET_EVENT_GET) {
		end_loan(loan, event);
		return;
	}
	loan->latest = *event;
	loan->events++;
	loan->failures += event->status != 0;
	loan->header_sum += event->header_data;
}

static struct loan *
new_loan(struct sim_node *node, struct terms terms, struct ulnet_buf *buf)
{
	struct loan *loan = take(sizeof(*loan));
	unsigned count = UL_MAX(terms.pieces, 1U);
	uint32_t done = 0;

	terms.portal = UL_MAX(terms.portal, 1U);
	*loan = (struct loan){
		.node = node,
		.terms = terms,
		.original = noise + ++loan_count * 13 % PATTERNS,
		.began = world->now,
		.next = loans,
		.iov = take(count * sizeof(struct iovec)),
		.iov_count = count,
		.cell = arenas[terms.unregistered] + arena_used[terms.unregistered],
		.cell_size = terms.length + (count + 1) * GAP,
	};
	loans = loan;
	arena_used[terms.unregistered] += loan->cell_size;
	CHECK(arena_used[terms.unregistered] <= ARENA_SIZE && terms.length <= MIB);
	memset(loan->cell, GUARD, loan->cell_size);
	for (unsigned i = 0; i < count; i++) {
		uint32_t part = (terms.length - done) / (count - i);

		loan->iov[i] = (struct iovec){loan->cell + done + (i + 1) * GAP, part};
		memcpy(loan->iov[i].iov_base, loan->original + done, part);
		done += part;
	}
	*buf = (struct ulnet_buf){.length = terms.length, .pi = terms.pi};
	if (terms.pieces == 0) {
		buf->addr = loan->iov[0].iov_base;
	} else {
		buf->iov = loan->iov;
		buf->iov_count = count;
	}
	return loan;
}

struct loan *
rig_operate(operation_fn *start, struct sim_node *from, const struct sim_node *to,
	    struct terms terms)
{
	struct ulnet_op op = {
		.size = sizeof(op),
		.flags = terms.flags,
		.peer = ul_nid_unpack(to->hcas[terms.second_net]->nid),
		.match_bits = terms.bits,
		.header_data = terms.header_data,
		.portal = UL_MAX(terms.portal, 1U),
		.offset = terms.offset,
		.fn = on_event,
		.timeout_ms = terms.timeout_ms,
	};
	struct loan *loan = new_loan(from, terms, &op.buf);
	int rc = 0;

	op.arg = loan;
	AWAIT((rc = start(from->cores[terms.core], &op, &loan->handle)) != -EAGAIN, 1000);
	CHECK_EQ(rc, 0);
	loan->began = world->now;
	return loan;
}

struct loan *
rig_expose(struct sim_node *node, struct terms terms)
{
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = terms.flags,
		.match_bits = terms.bits,
		.portal = UL_MAX(terms.portal, 1U),
		.threshold = terms.threshold,
		.fn = on_event,
		.timeout_ms = terms.timeout_ms,
	};
	struct loan *loan = new_loan(node, terms, &exposure.buf);

	exposure.arg = loan;
	CHECK_EQ(ulnet_expose(node->cores[terms.core], &exposure, &loan->handle), 0);
	return loan;
}

void
cancel(const struct loan *loan)
{
	CHECK_EQ(ulnet_cancel(loan->node->cores[loan->terms.core], loan->handle), 0);
}

int
outcome(const struct loan *loan)
{
	AWAIT(loan->ended, DEFAULT_DEADLINE_MS + 1000);
	return loan->status;
}

static void
keep_if_wanted(const struct ulnet_peer_info *info, void *arg)
{
	struct ulnet_peer_info *wanted = arg;

	if (ulnet_nid_equal(&info->nid, &wanted->nid))
		*wanted = *info;
}

struct ulnet_peer_info
peer_info(struct sim_node *node, const struct sim_node *peer)
{
	struct ulnet_peer_info info = {.nid = peer->nid};

	CHECK(ulnet_peer_list(node->net, keep_if_wanted, &info) >= 0);
	return info;
}

static void
check_one_way(const struct o2ib_conn *conn, const struct o2ib_conn *other)
{
	CHECK_EQ(conn->credits.send + other->credits.owed + other->credits.earned,
		 conn->params.depth);
	CHECK_EQ(other->credits.granted, conn->credits.send);
	CHECK_EQ(conn->credits.reserved, conn->params.depth);
	CHECK_EQ(conn->rx_used + conn->own_used + conn->mapped + conn->lazy.parked, 0);
	CHECK(other->credits.owed + other->credits.earned < conn->params.depth);
}

void
check_at_rest(struct sim_node *a, struct sim_node *b)
{
	const struct ul_qp *qp;
	unsigned count = 0;

	sim_run_idle(world);
	for (; (qp = sim_qp_at(a->hca, b->hca, count)) != NULL; count++) {
		const struct ul_qp *other = sim_qp_info(qp).peer;

		CHECK(other != NULL);
		check_one_way(qp->user, other->user);
		check_one_way(other->user, qp->user);
	}
	CHECK(count > 0);
	CHECK_EQ(a->hca->stats.rnr + b->hca->stats.rnr, 0);
}
