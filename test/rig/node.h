/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes of a stepped or a live rig, and what can be asked of any engine. */
#ifndef UL_TEST_RIG_NODE_H
#define UL_TEST_RIG_NODE_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#define NODE_MAX_CORES 4

/* All zero gives one core, and a free NID on shm with default tunables. */
struct node_config {
	unsigned cores;
	uint32_t max_exposed;
	struct ulnet_nid nid;
	bool tcp; /* instead of @nid, a free loopback address on tcp */
	bool dial_only;
	const char *const *settings;
	const char *const *allow;
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	/* For a stepped node. */
	const struct ul_sockets *sockets; /* in place of Linux's; their ctx is the node */
	uint64_t incarnation;             /* 0 takes the real time */
};

struct node {
	struct ulnet_engine *engine;              /* NULL once stopped */
	struct ulnet_net *net;                    /* the one added last */
	struct ulnet_nid nid;                     /* of that net */
	struct ulnet_core *cores[NODE_MAX_CORES]; /* NULL while detached */
	int64_t bytes;                            /* that a stepped node has allocated */
	bool heard_unplugged;                     /* what it has last been told */
	/* Faults, which the test sets. */
	bool frozen;        /* the rig does not step it, as if its process were stopped */
	bool out_of_memory; /* stepped only */
	bool unplugged;     /* stepped only: its tcp interfaces are reported as down */
};

/* The "service" of every tcp net, unless its settings say otherwise. It is a free port. */
extern uint16_t rig_port;

/* An engine with one net, and its cores attached. */
#define NODE(...) node_start((struct node_config){__VA_ARGS__})
struct node *node_start(struct node_config config);

/* The three parts of node_start(). Each reads its own fields of @config. */
struct node *node_create(struct node_config config);
int node_add_net(struct node *node, struct node_config config);
void node_attach(struct node *node);

/* Detach the cores in @mask together. Returns the milliseconds that this took. */
uint64_t node_detach(struct node *node, unsigned mask);

/* A stepped node must stop within two seconds, and give back all its memory. */
void node_stop(struct node *node);

/* Step every node that is not frozen once, with the clock standing still. Returns the work done. */
unsigned nodes_step(void);

/* Summed over every node that runs. */
uint64_t nodes_counter(const char *name);

/* The rest needs no rig. Thread: any. */

/* An engine on the real host with one net, as a program makes it. @net may be NULL. */
struct ulnet_engine *engine_start(struct node_config config, struct ulnet_net **net);

/* Summed over the engine's nets and cores. */
uint64_t engine_counter(struct ulnet_engine *engine, const char *name);
#define counter(node, name) engine_counter((node)->engine, name)
#define CHECK_COUNTER(node, name, want) CHECK_EQ(counter(node, name), want)

struct ulnet_nid net_nid(struct ulnet_net *net);

/* The net's entry for @nid. Its size is 0 if there is none. */
struct ulnet_peer_info net_peer_info(struct ulnet_net *net, struct ulnet_nid nid);
#define peer_info(node, peer) net_peer_info((node)->net, (peer)->nid)

struct ulnet_region *engine_register(struct ulnet_engine *engine, void *addr, uint64_t length,
				     uint32_t flags);
void *engine_alloc(struct ulnet_engine *engine, size_t size);

#endif
