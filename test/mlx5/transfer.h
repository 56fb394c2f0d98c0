/* SPDX-License-Identifier: BSD-3-Clause */
/* Two whole engines on the modelled cards, and checked transfers between them. */
#ifndef UL_TEST_MLX5_TRANSFER_H
#define UL_TEST_MLX5_TRANSFER_H

#include <stdbool.h>
#include <ulnet/ulnet.h>

#include "support/cases.h"

#define NODE_MAX_CORES 2

/* This thread is every data core of both. The first node sends the requests. */
struct node {
	struct ulnet_engine *engine; /* NULL once stopped */
	struct ulnet_net *net;
	struct ulnet_core *cores[NODE_MAX_CORES];
	struct ulnet_nid nid;
};

extern struct node nodes[2];
/* Of the nodes that start from now on; 1 at first. */
extern unsigned node_cores[2];

/* It first stops what an earlier case left. */
void nodes_start(const char *const *settings);
void node_start(unsigned index, const char *const *settings);
void node_stop(struct node *node);
void nodes_stop(void);
/* Summed over those that run. */
uint64_t nodes_counter(const char *name);

uint64_t nodes_deadline(void);
/* Poll both once; false after @deadline. */
bool nodes_poll_until(uint64_t deadline);

#define POLL_UNTIL(cond)                                                                           \
	do {                                                                                       \
		uint64_t deadline_ = nodes_deadline();                                             \
		while (!(cond) && nodes_poll_until(deadline_))                                     \
			continue;                                                                  \
		CHECK(cond);                                                                       \
	} while (0)

struct shape {
	bool get;
	bool registered; /* both buffers are ulnet's memory, not malloc()'s */
	uint32_t length, pieces;
	unsigned core;       /* of the first node; the second exposes on its first */
	uint32_t block_size; /* 0 for no protection information */
	bool sink_keeps_tuples;
	uint32_t skipped_blocks; /* that the exposed buffer, of one piece, claims before its data */
};

struct buffer {
	struct node *node;
	uint8_t *memory; /* the pieces with gaps between them, then the tuples */
	size_t size;
	struct iovec pieces[ULNET_MAX_PIECES], tuples;
	struct ulnet_pi pi;
	struct ulnet_buf buf;
	bool ended;               /* it has had its final event */
	struct ulnet_event event; /* that told of the data */
	ulnet_handle_t handle;
};

struct transfer {
	struct shape shape;
	struct buffer source, sink;
};

struct transfer *transfer_start(struct shape shape);
/* Wait for both final events. */
void transfer_wait(struct transfer *transfer);
/* It succeeded, with every byte right and the gaps untouched. */
void transfer_check(const struct transfer *transfer);
void transfer_free(struct transfer *transfer);
/* All four. */
void transfer(struct shape shape);

#endif
