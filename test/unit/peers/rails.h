/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of Multi-Rail share: looking at a node's peers, and traffic to count. */
#ifndef UL_TEST_PEERS_RAILS_H
#define UL_TEST_PEERS_RAILS_H

#include <ulnet/peer.h>

#include "rig/sim.h"

#define PEER_MAX_NIDS 40

/* Two rails: on one tcp net, on one o2ib net, and on one of each. */
#define LAYOUTS 3
extern const char *const layouts[LAYOUTS];
#define FOR_EACH_LAYOUT(rails)                                                                     \
	for (const char *const *rails = layouts; rails < layouts + LAYOUTS; rails++)

/* begin() starts a rig with these two nodes, and open_sink() on b. */
extern struct sim_node *a, *b;
extern struct op *sink;
void begin(const char *a_rails, const char *b_rails);

struct peer {
	uint32_t count; /* 0 if there is no such peer */
	uint32_t flags;
	struct ulnet_nid primary;
	struct ulnet_node_nid nids[PEER_MAX_NIDS];
};

/* What @node knows of the peer that has @nid, and of that NID. */
struct peer peer_of(struct sim_node *node, struct ulnet_nid nid);
struct ulnet_health health_at(struct sim_node *node, struct ulnet_nid nid);
int peer_count(struct sim_node *node);

struct ulnet_health rail_health(struct sim_node *node, unsigned rail);
void set(struct sim_node *node, const char *setting, uint32_t value);

/* A buffer that takes any number of PUTs and GETs from anyone. */
struct op *open_sink(struct sim_node *node);

/* Send acknowledged PUTs one after another. All must succeed. */
void send_puts(struct sim_node *from, struct ulnet_nid to, unsigned count);

/* One PUT, and the time that discovery takes. */
void meet(struct sim_node *from, struct sim_node *to);

/* How many of @count PUTs leave by each rail, as "10 10". */
const char *spread(struct sim_node *from, struct ulnet_nid to, unsigned count);

#define CHECK_NID(got, want) CHECK(same_nid(got, want))
bool same_nid(struct ulnet_nid one, struct ulnet_nid other);

#endif
