/* SPDX-License-Identifier: BSD-3-Clause */
/* Simulated test nodes, and a console that the test drives with a kernel's recorded messages. */
#ifndef UL_TEST_SELFTEST_CONSOLE_H
#define UL_TEST_SELFTEST_CONSOLE_H

#include <ulnet/selftest.h>

#include "recorded.h"
#include "rig/sim.h"

#define MSG_SIZE 160
#define FOREVER UINT32_MAX
#define BULK_ID UINT64_C(0x8b1c000000000017) /* of the recorded read */
#define PATTERN UINT64_C(0xeeb0eeb1eeb2eeb3)

enum {
	DEBUG,
	MAKE,
	REMOVE,
	BATCH,
	ADD_TEST,
	STAT,
	JOIN,
	BRW = 11,
	PING
};
enum {
	RUN = 1,
	STOP,
	QUERY
};
enum {
	READ = 1,
	WRITE
};
enum {
	NONE = 1,
	SIMPLE,
	FULL,
	DISCARD
};

/* Offsets in the stat reply. */
enum {
	AGE = 44,
	RUNNING = 48,
	ENDING = 52,
	BRW_ERRORS = 56,
	PING_ERRORS = 60,
	SENT = 68,
	RECEIVED = 72,
	DROPPED = 76,
	EXPIRED = 80,
	BULK_GOT = 84,
	BULK_PUT = 92,
};

struct msg {
	uint8_t bytes[MSG_SIZE];
};

struct lst_node {
	struct sim_node *sim;
	struct ulnet_selftest *selftest;
	struct ulnet_selftest_core *cores[SIM_MAX_CORES];
};

struct test_spec {
	uint32_t service, loop, concurrency;
	uint32_t direction, check, length;
	bool go_on; /* after an error */
};

struct lst {
	struct sim_node *console;
	struct lst_node nodes[4];
	unsigned node_count;
	struct msg reply, request; /* the latest that reached the console */
	unsigned replies, requests;
	unsigned transfers; /* into and out of bulk */
	ulnet_handle_t bulk_handle;
	uint8_t bulk[MIB];
};

extern struct lst lst;

void lst_begin(void);
void lst_end(void);
struct lst_node *lst_node_add(const struct sim_node_config *config,
			      const struct ulnet_selftest_opts *opts);
void lst_node_detach(struct lst_node *node, unsigned core);

struct msg recorded(const char *hex);
uint64_t get(struct msg msg, unsigned offset, unsigned size);
struct msg with(struct msg msg, unsigned offset, unsigned size, uint64_t value);

/* Reverse the fields of the header, and then those of the body: @sizes has a digit for each. */
struct msg swapped(struct msg msg, const char *sizes);

void fill_bulk(uint64_t word);
void offer_bulk(uint32_t length); /* under BULK_ID, until the next offer */
void console_put(const struct lst_node *node, uint32_t portal, uint64_t bits, const void *data,
		 uint32_t length);
struct msg ask(const struct lst_node *node, uint32_t service, struct msg request);
uint32_t status_of(const struct lst_node *node, uint32_t service, struct msg request);

/* These act on the session and the batch of the recorded messages. */
struct lst_node *member_add(unsigned cores); /* a node with default options, in the session */
struct msg test_request(struct test_spec spec);
uint32_t add_client(const struct lst_node *node, struct msg request, const struct sim_node *target);
void run_batch(const struct lst_node *node);
uint32_t active(const struct lst_node *node, uint32_t index);
void await_batch(const struct lst_node *node);
uint32_t stat_of(const struct lst_node *node, unsigned offset);

#endif
