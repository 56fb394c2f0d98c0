/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node without an engine, whose driver the test calls itself: to play a kernel node, or one
 * that misbehaves. It knows nothing of o2ib. The calls that wait run the world meanwhile. For
 * anything else use sim_driver on raw->dev and the queue pairs. The world frees what is left.
 */
#ifndef UL_TEST_SIM_RAW_H
#define UL_TEST_SIM_RAW_H

#include "sim/world.h"

#define SIM_RAW_PORT 987

struct sim_raw_msg {
	struct ul_qp *qp;
	uint32_t length, imm;
	_Alignas(8) uint8_t data[UL_MSG_SIZE];
};

struct sim_raw {
	struct sim_world *world;
	struct sim_node *node; /* for its NID and adapter */
	struct ul_dev *dev;
	struct ul_cq *cq;
	struct ul_qp_attr attr; /* of later connections; initially 1024 sends and 18 receives */
	int error;              /* the status of the latest UL_WC_ERROR, or 0 */
	struct ul_list inbox;
};

/* Add a node that listens on SIM_RAW_PORT, ulnet's default. */
struct sim_raw *sim_raw_add(struct sim_world *world);

/* Wait up to @ms for the next connection event. */
bool sim_raw_event(struct sim_raw *raw, struct ul_cm_event *event, uint64_t ms);

/*
 * Dial @to with this private data and wait for the answer, which is left in @event. Returns the
 * attached queue pair, or NULL. Events for other queue pairs stay queued.
 */
struct ul_qp *sim_raw_connect(struct sim_raw *raw, const struct sim_node *to, const void *data,
			      size_t length, struct ul_cm_event *event);

/* Answer a REQUEST. Accepting waits, and returns true with @qp attached or false with it freed. */
bool sim_raw_accept(struct sim_raw *raw, struct ul_qp *qp, const void *data, size_t length);
void sim_raw_reject(struct ul_qp *qp, const void *data, size_t length);

/* Disconnect and free. */
void sim_raw_close(struct sim_raw *raw, struct ul_qp *qp);

/* Wait up to @ms for @qp to be disconnected or broken. */
bool sim_raw_wait_closed(struct sim_raw *raw, struct ul_qp *qp, uint64_t ms);

/* Post one SEND, with immediate data unless @imm is 0. It leaves when the world next runs. */
void sim_raw_send(struct sim_raw *raw, struct ul_qp *qp, const void *data, uint32_t length,
		  uint32_t imm);

/* Post one WRITE of a copy of @data. */
void sim_raw_write(struct sim_raw *raw, struct ul_qp *qp, const void *data, uint32_t length,
		   uint64_t addr, uint32_t rkey);

/* Wait up to @ms for the next message on any queue pair. Receives are reposted only in here. */
bool sim_raw_recv(struct sim_raw *raw, struct sim_raw_msg *msg, uint64_t ms);

/* Let peers write to this range, by its own addresses, and return the rkey. */
uint32_t sim_raw_expose(struct sim_raw *raw, void *addr, size_t length);

#endif
