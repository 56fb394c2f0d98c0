/* SPDX-License-Identifier: BSD-3-Clause */
/* Two whole engines on the modelled cards, and checked transfers between them. */
#ifndef UL_TEST_MLX5_TRANSFER_H
#define UL_TEST_MLX5_TRANSFER_H

#include "rig/rig.h"

/* On a live rig. The first node sends the requests. */
extern struct node *nodes[2];
/* How many cores each node has from its next start on; 1 at first. */
extern unsigned node_cores[2];

/* Stop the nodes that an earlier case has left, and begin a rig without any. */
void nodes_reset(void);
void nodes_start(const char *const *settings);

/* Start nodes[@index] on the card of that index, or stop it without polling the other node. */
void card_node_start(unsigned index, const char *const *settings);
void card_node_stop(unsigned index);

struct shape {
	bool get;
	bool registered; /* both buffers are ulnet's memory, not malloc()'s */
	uint32_t length, pieces;
	unsigned core;       /* of the first node; the second exposes on its first */
	uint32_t block_size; /* 0 for no protection information */
	bool sink_keeps_tuples;
	uint32_t skipped_blocks; /* blocks of the exposed buffer before the data; one piece */
};

struct buffer {
	struct node *node;
	uint8_t *memory; /* the pieces with gaps between them, then the tuples */
	size_t size;
	struct iovec pieces[ULNET_MAX_PIECES], tuples;
	struct ulnet_pi pi;
	struct ulnet_buf buf;
	struct op op;
	const struct ulnet_event *event; /* the one in @op that tells of the data */
};

struct transfer {
	struct shape shape;
	struct buffer source, sink;
};

struct transfer *transfer_start(struct shape shape);
/* Wait for both final events. */
void transfer_wait(struct transfer *transfer);
/* The transfer succeeded, with every byte right and the gaps untouched. */
void transfer_check(const struct transfer *transfer);
void transfer_free(struct transfer *transfer);
/* Start a transfer, wait for it, check it and free it. */
void transfer(struct shape shape);

#endif
