/* SPDX-License-Identifier: BSD-3-Clause */
/* shm devices and connections for the tests of this directory. A failure ends the case. */
#ifndef UL_TEST_UNIT_SHM_RIG_H
#define UL_TEST_UNIT_SHM_RIG_H

#include "shm/path.h"
#include "support/cases.h"
#include "support/entries.h"

#define DRV (&ul_shm_driver)
#define RIG_NET (UINT64_C(200) << 48)
#define RIG_WRITABLE (UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE | UL_ACCESS_BIND)

/* Repeat @step until @cond holds; the time limit only turns a hang into a failure. */
#define RIG_UNTIL(cond, step)                                                                      \
	for (uint64_t limit_ns = ul_monotonic_ns() + 20000 * UL_MS; !(cond); (void)(step))         \
	CHECK(ul_monotonic_ns() < limit_ns)

struct node {
	struct ul_dev *dev;
	struct ul_cq *cq;
};

/* One end of a connection, and what node_poll() has seen on it. */
struct end {
	struct ul_qp *qp;
	unsigned received;
	uint32_t last_imm;
	int error;
};

/* @a has dialled @b. */
struct rig {
	struct node na, nb;
	struct end a, b;
};

/* A registered buffer. */
struct area {
	struct ul_dev *dev;
	uint8_t *bytes;
	size_t size;
	struct ul_mr *mr;
};

void node_open(struct node *node);
void node_close(struct node *node);
uint32_t node_addr(const struct node *node);
/* The next event, which must be of @type. */
struct ul_cm_event node_expect(struct node *node, enum ul_cm_type type);
/* Do control work that yields no event. */
void node_settle(struct node *node);
unsigned node_poll(struct node *node);

/* Up to the connect call, and up to the accept call. */
void end_dial(struct end *end, struct node *node, uint32_t addr);
void end_accept(struct end *end, struct node *node);
void end_establish(struct end *end, struct node *node);
void end_connect(struct end *a, struct node *na, struct end *b, struct node *nb);
void end_close(struct end *end);
/* An empty message, with its doorbell. */
void end_send(struct end *end, uint32_t imm);
/* All of @from to the start of @to. */
void end_write(struct end *end, const struct area *from, const struct area *to);

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);
void rig_poll(struct rig *rig);
/* Write @from to @to until rig->b has it mapped. */
void rig_lend(struct rig *rig, const struct area *from, const struct area *to);

/* Filled with @fill; in a sealed memfd if @lendable. */
void area_open(struct area *area, struct node *node, size_t size, bool lendable, uint8_t fill);
void area_close(struct area *area);
bool area_is(const struct area *area, uint8_t value);

bool is_readable(int fd, int timeout_ms);
/* Those whose line in /proc/self/maps contains @text. */
unsigned count_mappings(const char *text);

#endif
