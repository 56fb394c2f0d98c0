/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the o2ib cases share: a simulated world, and buffers on loan to its nodes. Every loan is
 * held to one final event, on its core and on time. It is then overwritten, and must stay so.
 */
#ifndef UL_TEST_O2IB_RIG_H
#define UL_TEST_O2IB_RIG_H

#include "sim/world.h"
#include "support/cases.h"

#define MIB 1048576U
#define BULK 65536U
#define LAZY_PORTAL 9

struct group {
	const char *name;
	const struct test_case *cases;
	size_t count;
};

#define GROUP(name, cases) const struct group name##_group = {#name, cases, UL_COUNT(cases)}

/* Settings under which two nodes use the compact form, number the kernel's, or act as kernels. */
#define FORMS 3
extern const char *const forms[FORMS];

extern struct sim_world *world;

/* The case's to set, in place of the world's own tap. */
extern sim_tap_fn *rig_tap;

void rig_begin(uint64_t seed);

/* Stop every node, and check the loans and for leaks. */
void rig_end(void);

/* The settings are separated by spaces. */
struct sim_node *add_node(const char *settings);
struct sim_node *add_node_with(const char *settings, struct sim_node_config config);
void restart_node(struct sim_node *node);

struct terms {
	unsigned core;
	uint32_t portal; /* 0 means 1 */
	uint64_t bits, header_data;
	uint32_t length, offset;
	uint32_t flags, threshold, timeout_ms;
	unsigned pieces; /* of a list with gaps; 0 for plain memory */
	bool unregistered;
	bool second_net;
	const struct ulnet_pi *pi;
};

struct loan {
	struct sim_node *node;
	struct terms terms;
	ulnet_handle_t handle;
	const uint8_t *original; /* what it held at first; it differs between loans */
	bool ended;
	int status;
	uint32_t length;
	uint64_t began, took_ms;
	/* Of an exposed buffer. */
	unsigned events, failures;
	struct ulnet_event latest;
	uint64_t header_sum;

	struct loan *next;
	struct iovec *iov;
	unsigned iov_count;
	uint8_t *cell, *copy;
	size_t cell_size;
};

#define PUT(from, to, ...) rig_operate(ulnet_put, from, to, (struct terms){__VA_ARGS__})
#define GET(from, to, ...) rig_operate(ulnet_get, from, to, (struct terms){__VA_ARGS__})
#define PING(from, to) rig_operate(ulnet_ping, from, to, (struct terms){0})
#define PING_WITH(from, to, ...) rig_operate(ulnet_ping, from, to, (struct terms){__VA_ARGS__})
/* It matches nothing, so it waits for its ACK until its deadline or the end of its connection. */
#define UNANSWERED(from, to) PUT(from, to, .length = 8, .flags = ULNET_PUT_ACK)
#define EXPOSE(node, ...) rig_expose(node, (struct terms){__VA_ARGS__})

/* The flags of an exposed buffer that takes any number of requests. */
#define OPEN (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET)

typedef int operation_fn(struct ulnet_core *core, const struct ulnet_op *op,
			 ulnet_handle_t *handle);

struct loan *rig_operate(operation_fn *start, struct sim_node *from, const struct sim_node *to,
			 struct terms terms);
struct loan *rig_expose(struct sim_node *node, struct terms terms);
void cancel(const struct loan *loan);

/* Run until its final event, and return the status. */
int outcome(const struct loan *loan);

/* What it holds, or held at its final event. */
const uint8_t *contents(struct loan *loan);

/* Whether it starts with these bytes, and the rest is as it was. */
bool received(struct loan *loan, const uint8_t *data, uint32_t length);

/* A megabyte of bytes that differ from any loan's. */
const uint8_t *some_bytes(void);

/* The node's entry for @peer; its size is 0 if there is none. */
struct ulnet_peer_info peer_info(struct sim_node *node, const struct sim_node *peer);

/* Every connection between two idle nodes has all its credits, and holds no transfer. */
void check_at_rest(struct sim_node *a, struct sim_node *b);

static inline uint64_t
ms_since(uint64_t then)
{
	return (world->now - then) / UL_MS;
}

#define AWAIT(condition, ms) CHECK(SIM_RUN_UNTIL(world, condition, ms))
#define CHECK_COUNTER(node, name, want) CHECK_EQ(sim_counter(node, name), want)
#define CHECK_LOGGED(text) CHECK(strstr(world->last_log, text) != NULL)
#define CHECK_BETWEEN(value, low, high)                                                            \
	CHECK_EQ(value, UL_MIN(UL_MAX((int64_t)(value), (int64_t)(low)), (int64_t)(high)))

#endif
