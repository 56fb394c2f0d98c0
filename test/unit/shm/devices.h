/* SPDX-License-Identifier: BSD-3-Clause */
/* shm devices and connections for the tests of this directory. A failure ends the case. */
#ifndef UL_TEST_UNIT_SHM_DEVICES_H
#define UL_TEST_UNIT_SHM_DEVICES_H

#include "rig/rig.h"
#include "shm/path.h"

#define DRV (&ul_shm_driver)
#define SHM_NET (UINT64_C(200) << 48)
#define WRITABLE (UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE | UL_ACCESS_BIND)

/* Repeat @step until @cond holds; the time limit only turns a hang into a failure. */
#define STEP_UNTIL(cond, step)                                                                     \
	for (uint64_t limit_ns = ul_monotonic_ns() + 20000 * UL_MS; !(cond); (void)(step))         \
	CHECK(ul_monotonic_ns() < limit_ns)

struct device {
	struct ul_dev *dev;
	struct ul_cq *cq;
};

/* One end of a connection, and what device_poll() has seen on it. */
struct end {
	struct ul_qp *qp;
	unsigned received;
	uint32_t last_imm;
	int error;
};

/* @a has dialled @b. */
struct pair {
	struct device na, nb;
	struct end a, b;
};

/* A registered buffer. */
struct area {
	struct ul_dev *dev;
	uint8_t *bytes;
	size_t size;
	struct ul_mr *mr;
};

void device_open(struct device *device);
void device_close(struct device *device);
uint32_t device_addr(const struct device *device);
/* The next event, which must be of @type. */
struct ul_cm_event device_expect(struct device *device, enum ul_cm_type type);
/* Do control work that yields no event. */
void device_settle(struct device *device);
unsigned device_poll(struct device *device);

/* The steps of a connection: up to the call of connect(), of accept(), and of qp_attach(). */
void end_dial(struct end *end, struct device *device, uint32_t addr);
void end_accept(struct end *end, struct device *device);
void end_establish(struct end *end, struct device *device);
void end_connect(struct end *a, struct device *na, struct end *b, struct device *nb);
void end_close(struct end *end);
/* Send an empty message, and ring the doorbell. */
void end_send(struct end *end, uint32_t imm);
/* WRITE all of @from to the start of @to. */
void end_write(struct end *end, const struct area *from, const struct area *to);

void pair_open(struct pair *pair);
void pair_close(struct pair *pair);
void pair_poll(struct pair *pair);
/* Write @from to @to until pair->b has it mapped. */
void pair_lend(struct pair *pair, const struct area *from, const struct area *to);

/* Filled with @value; in a sealed memfd if @lendable. */
void area_open(struct area *area, struct device *device, size_t size, bool lendable, uint8_t value);
void area_close(struct area *area);
bool area_is(const struct area *area, uint8_t value);

#endif
