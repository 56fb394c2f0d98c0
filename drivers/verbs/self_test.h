/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Testing a driver's data path on its device, between two QPs on one port. The calling thread acts
 * as both the control thread and the data core of those QPs.
 */
#ifndef UL_DRIVERS_VERBS_SELF_TEST_H
#define UL_DRIVERS_VERBS_SELF_TEST_H

#include <ulnet/device.h>

#include "verbs/rdma.h"

#define UL_SELF_TEST_DEPTH 8U
#define UL_SELF_TEST_AREA ((size_t)2 * UL_MSG_SIZE)

typedef void ul_self_test_fn(const char *step, enum ulnet_finding_kind result, const char *why,
			     void *arg);

/*
 * Run the steps on @dev, which either RDMA driver has opened, until one fails or they have waited
 * for about two seconds in all. @fn, unless NULL, is called for each step. Returns 0, or sets the
 * error text and returns -EIO if a step failed and -ENOTSUP if none could run.
 */
int ul_rdma_self_test(struct ul_dev *dev, ul_self_test_fn *fn, void *arg);

/* What follows is shared with the steps, each of which returns false with the error text set. */

struct ul_self_test {
	struct ul_dev *dev;
	const struct ul_driver *ops;
	struct ul_cq *cq;
	struct ul_qp *sender, *receiver;
	int sender_error, receiver_error;
	uint8_t *source, *sink; /* adjacent areas under one MR; the source has a pattern */
	struct ul_mr *mr;
	struct ul_key *window, *key;
	bool key_mapped;
	uint32_t sent, received;
	uint32_t length; /* of the messages under way */
	bool damaged;    /* a message differed from what was sent */
	unsigned naps_left;
};

struct ul_self_test_step {
	const char *name;
	bool (*run)(struct ul_self_test *test);
	enum {
		UL_SELF_TEST_ALWAYS,
		UL_SELF_TEST_WINDOWS,
		UL_SELF_TEST_INDIRECT,
		UL_SELF_TEST_INTEGRITY,
	} needs;
};

/* self_test_steps.c. An entry with a NULL name ends the array. */
extern const struct ul_self_test_step ul_self_test_steps[];

/* self_test.c. Connecting replaces any earlier QPs. */
bool ul_self_test_connect(struct ul_self_test *test);
/* Post the next numbered message of test->length bytes, signalled and without a doorbell. */
void ul_self_test_send(struct ul_self_test *test, struct ul_qp *qp);
/* Ring @qp's doorbell, and wait until its requests and all messages are done, or @qp has failed. */
bool ul_self_test_wait(struct ul_self_test *test, struct ul_qp *qp);
/* Like ul_self_test_wait(), but neither QP may fail, and the messages must be intact. */
bool ul_self_test_complete(struct ul_self_test *test, struct ul_qp *qp);
/* Sleep briefly; false once the test has used up its time. */
bool ul_self_test_nap(struct ul_self_test *test);

#endif
