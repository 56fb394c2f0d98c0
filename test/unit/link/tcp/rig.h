/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Engines on real loopback sockets, all stepped by the test's thread under a clock that it sets.
 * Each takes a free address, and a case has a free port.
 */
#ifndef UL_TEST_TCP_RIG_H
#define UL_TEST_TCP_RIG_H

#include <stdlib.h>

#include "link/tcp/control.h"
#include "support/cases.h"

#define MIB (1U << 20)
#define PORTAL 5
#define RIG_CORES 3
#define RIG_NODES 16
#define SMALL_SOCKETS "tx_buffer_size=32768", "rx_buffer_size=32768"

struct node {
	struct ulnet_engine *engine;
	struct ulnet_net *net;
	struct ulnet_core *cores[RIG_CORES]; /* NULL while detached */
	uint64_t nid;
	bool frozen;    /* as if its process were stopped */
	bool unplugged; /* its interface is said to be down */
	bool out_of_memory;
	int64_t bytes; /* that it has allocated */
};

/* What the callbacks of one operation or buffer, or of many, have seen. */
struct seen {
	unsigned events, finals, failures;
	struct ulnet_event last, final;
	uint64_t header_sum;
	uint8_t lent[ULNET_MAX_LENT];
	uint64_t pinged;
	ulnet_handle_t handle;
};

struct suite {
	const struct test_case *cases;
	size_t count;
};

#define SUITE(name, ...)                                                                           \
	static const struct test_case name##_cases[] = {__VA_ARGS__};                              \
	const struct suite name = {name##_cases, UL_COUNT(name##_cases)}

extern const struct suite api_suite, fault_suite, flow_suite, handshake_suite, kernel_suite,
	lazy_suite, nets_suite, liveness_suite;

extern uint16_t rig_port;
extern uint64_t rig_now;

/* Stop every node, check for leaks and start afresh, as happens after each case. */
void rig_reset(void);

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* With @nid 0 it takes a free one. The cores are attached. */
struct node *node_start(unsigned cores, uint64_t nid, const char *const *settings,
			const char *const *allow);
/* One on which PORTAL is lazy. */
struct node *lazy_node(unsigned cores, const char *const *settings);
/* An engine with no net. */
struct node *node_create(unsigned cores);
int node_add_net(struct node *node, uint64_t nid, const char *const *settings,
		 const char *const *allow);
void node_attach(struct node *node);
/* Detach the cores in @mask together. Returns the milliseconds that it took. */
uint64_t node_detach(struct node *node, unsigned mask);
void node_stop(struct node *node);
uint64_t counter(const struct node *node, const char *name);

/* Step everything once. The clock moves by a microsecond, or with @timed about as real time. */
void rig_step(bool timed);
/* Let that much time pass at once. */
void rig_pass(unsigned ms);
uint64_t real_ms(void);

#define RIG_WAIT(cond, timed)                                                                      \
	for (uint64_t give_up_ = real_ms() + 30000; !(cond); rig_step(timed))                      \
		if (real_ms() > give_up_)                                                          \
	test_abort("waited in vain for " #cond, __FILE__, __LINE__)

/* Whatever happens under WAIT_FOR has needed no timer. */
#define WAIT_FOR(cond) RIG_WAIT(cond, false)
#define WAIT_TIMED(cond) RIG_WAIT(cond, true)

/* Memory that lasts until the end of the case, filled from @seed. */
void *rig_memory(size_t size, uint64_t seed);
struct seen *new_seen(void);
void record(const struct ulnet_event *event, void *arg); /* @arg is a struct seen */

static inline struct ulnet_buf
flat(void *addr, uint32_t length)
{
	return (struct ulnet_buf){.addr = addr, .length = length};
}

/* Each fills in what is left open, and the portal defaults to PORTAL. @seen may be NULL. */
struct seen *expose(struct ulnet_core *core, struct ulnet_exposure exposure, struct seen *seen);
struct seen *put(struct ulnet_core *core, uint64_t to, struct ulnet_op op, struct seen *seen);
struct seen *get(struct ulnet_core *core, uint64_t to, struct ulnet_op op, struct seen *seen);
struct seen *ping(struct ulnet_core *core, uint64_t to);

#define EXPOSE(core, ...) expose(core, (struct ulnet_exposure){__VA_ARGS__}, NULL)
#define PUT(core, to, ...) put(core, to, (struct ulnet_op){__VA_ARGS__}, NULL)
#define GET(core, to, ...) get(core, to, (struct ulnet_op){__VA_ARGS__}, NULL)
#define ONCE .flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_AUTO_UNLINK, .threshold = 1
#define ANYWHERE (ULNET_EXPOSE_PUT | ULNET_EXPOSE_GET | ULNET_EXPOSE_REMOTE_OFFSET)

/* Wait for the one final event, and return its status. */
int outcome(struct seen *seen);

/* Ping, and wait until each side has that many sockets. */
void connect_nodes(struct node *from, struct node *to, unsigned sockets);

#endif
