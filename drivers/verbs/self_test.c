/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-test's two QPs, its bounded waits, and the running of its steps. */
#include "verbs/self_test.h"

#include <sys/mman.h>
#include <unistd.h>

#define CQ_ENTRIES (4 * UL_SELF_TEST_DEPTH)
/* A step takes microseconds. Count sleeps, not time, so that SIGSTOP causes no timeout. */
#define NAP_US 200
#define NAPS 6000

bool
ul_self_test_nap(struct ul_self_test *test)
{
	if (test->naps_left == 0)
		return false;
	test->naps_left--;
	usleep(NAP_US);
	return true;
}

/* Destroy *@qp without logging its failure, which the step has reported or intended. */
static void
drop_qp(struct ul_self_test *test, struct ul_qp **qp)
{
	if (*qp == NULL)
		return;
	test->ops->qp_detach(*qp);
	UL_RDMA_CONN(*qp)->failure.kind = UL_RDMA_NO_FAILURE;
	test->ops->qp_destroy(*qp);
	*qp = NULL;
}

static bool
make_qp(struct ul_self_test *test, struct ul_qp **qp)
{
	const struct ul_qp_attr attr = {UL_SELF_TEST_DEPTH, UL_SELF_TEST_DEPTH, .numa_node = -1};
	struct ul_rdma_conn *conn = ul_rdma_conn_create(UL_RDMA_DEV(test->dev));
	int rc;

	if (conn == NULL)
		return UL_FAIL(false, "out of memory for a queue pair");
	ul_set_error("the device refuses to start a queue pair");
	rc = test->ops->qp_setup(&conn->base, test->cq, &attr);
	if (rc != 0) {
		test->ops->qp_destroy(&conn->base);
		return false;
	}
	*qp = &conn->base;
	test->ops->qp_attach(*qp);
	return true;
}

bool
ul_self_test_connect(struct ul_self_test *test)
{
	const struct ul_rdma_dev *dev = UL_RDMA_DEV(test->dev);
	struct ibv_qp *sender, *receiver;
	int rc;

	drop_qp(test, &test->sender);
	drop_qp(test, &test->receiver);
	test->sender_error = test->receiver_error = 0;
	test->sent = test->received = 0;
	if (!make_qp(test, &test->sender) || !make_qp(test, &test->receiver))
		return false;
	sender = UL_RDMA_CONN(test->sender)->qp;
	receiver = UL_RDMA_CONN(test->receiver)->qp;
	rc = ul_rdma_loopback_connect(dev, sender, receiver->qp_num);
	if (rc == 0)
		rc = ul_rdma_loopback_connect(dev, receiver, sender->qp_num);
	return rc == 0 || UL_FAIL(false, "cannot connect two queue pairs: %s", strerror(-rc));
}

/* Each message starts at another place in the source. */
static const uint8_t *
message_of(const struct ul_self_test *test, uint32_t number)
{
	return test->source + number % UL_MSG_SIZE;
}

void
ul_self_test_send(struct ul_self_test *test, struct ul_qp *qp)
{
	const unsigned flags = UL_POST_IMM | UL_POST_SIGNAL;
	const uint8_t *message = message_of(test, test->sent++);
	struct ul_sge sge = {(uintptr_t)message, test->length, test->mr->lkey};

	if (test->length <= test->dev->caps.slot_size) {
		memcpy(qp->slot, message, test->length);
		test->ops->send(qp, test->length, test->sent, flags);
	} else {
		test->ops->send_from(qp, &sge, test->sent, flags);
	}
}

static void
take_completion(struct ul_self_test *test, const struct ul_wc *wc)
{
	if (wc->type == UL_WC_RECV) {
		const uint8_t *message = message_of(test, test->received++);

		test->damaged |= wc->length != test->length || wc->imm != test->received ||
				 memcmp(wc->data, message, test->length) != 0;
	} else if (wc->type == UL_WC_ERROR) {
		if (wc->qp != test->receiver)
			test->sender_error = wc->status;
		if (wc->qp != test->sender)
			test->receiver_error = wc->status;
	}
}

bool
ul_self_test_wait(struct ul_self_test *test, struct ul_qp *qp)
{
	const int *error = qp == test->sender ? &test->sender_error : &test->receiver_error;

	test->ops->doorbell(qp);
	while (*error == 0 && !test->damaged &&
	       (qp->completed != qp->posted || test->received != test->sent)) {
		struct ul_wc wc;

		if (test->ops->cq_poll(test->cq, &wc, 1) != 0) {
			take_completion(test, &wc);
			test->ops->cq_release(test->cq);
			/*
			 * Count each completion as a nap, or endless completions would never time
			 * out.
			 */
			test->naps_left -= test->naps_left != 0;
			if (test->naps_left != 0)
				continue;
		}
		if (!ul_self_test_nap(test))
			return UL_FAIL(
				false,
				"the device does not answer (requests left: %u, messages: %u)",
				qp->posted - qp->completed, test->sent - test->received);
	}
	return true;
}

bool
ul_self_test_complete(struct ul_self_test *test, struct ul_qp *qp)
{
	bool answered = ul_self_test_wait(test, qp);
	int error = test->sender_error != 0 ? test->sender_error : test->receiver_error;
	char why[UL_ERROR_SIZE];

	if (test->damaged)
		return UL_FAIL(false, "a message of %u bytes arrived changed", test->length);
	if (error == 0)
		return answered;
	if (ul_rdma_describe_failure(UL_RDMA_CONN(test->sender), why) ||
	    ul_rdma_describe_failure(UL_RDMA_CONN(test->receiver), why))
		return UL_FAIL(false, "%s", why);
	return UL_FAIL(false, "a queue pair failed: %s", strerror(-error));
}

static bool
begin(struct ul_self_test *test)
{
	struct ul_mr_attr attr = {
		.addr = ul_rdma_pages(2 * UL_SELF_TEST_AREA, -1),
		.length = 2 * UL_SELF_TEST_AREA,
		.access = UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE | UL_ACCESS_BIND,
		.fd = -1,
	};

	if (attr.addr == NULL)
		return UL_FAIL(false, "out of memory");
	test->source = attr.addr;
	test->sink = test->source + UL_SELF_TEST_AREA;
	for (size_t i = 0; i < UL_SELF_TEST_AREA; i++)
		test->source[i] = (uint8_t)(ul_hash(i, 8) | 1);
	return test->ops->mr_reg(test->dev, &attr, &test->mr) == 0 &&
	       test->ops->cq_create(test->dev, CQ_ENTRIES, -1, &test->cq) == 0 &&
	       ul_self_test_connect(test);
}

static void
end(struct ul_self_test *test)
{
	drop_qp(test, &test->sender);
	drop_qp(test, &test->receiver);
	if (test->key_mapped)
		test->ops->key_unmap(test->dev, test->key);
	if (test->key != NULL)
		test->ops->key_destroy(test->dev, test->key);
	if (test->cq != NULL)
		test->ops->cq_destroy(test->cq);
	if (test->mr != NULL)
		test->ops->mr_dereg(test->dev, test->mr);
	if (test->source != NULL)
		munmap(test->source, 2 * UL_SELF_TEST_AREA);
}

/* NULL, or why @step does not apply. */
static const char *
skip_reason(const struct ul_self_test *test, const struct ul_self_test_step *step)
{
	const struct ul_dev_caps *caps = &test->dev->caps;

	if (step->needs == UL_SELF_TEST_WINDOWS && !caps->windows)
		return "no memory windows";
	if (step->needs == UL_SELF_TEST_INDIRECT && caps->max_indirect == 0)
		return "no indirect keys";
	if (step->needs == UL_SELF_TEST_INTEGRITY && !caps->integrity)
		return "no signature offload";
	return NULL;
}

static bool
run_step(struct ul_self_test *test, const struct ul_self_test_step *step, ul_self_test_fn *fn,
	 void *arg)
{
	const char *skipped = skip_reason(test, step);
	bool passed = skipped != NULL || step->run(test);

	if (fn != NULL && skipped != NULL)
		fn(step->name, ULNET_FINDING_SKIPPED, skipped, arg);
	else if (fn != NULL)
		fn(step->name, passed ? ULNET_FINDING_PASSED : ULNET_FINDING_FAILED,
		   passed ? "" : ulnet_last_error(), arg);
	return passed || UL_FAIL(false, "the step '%s' failed: %s", step->name, ulnet_last_error());
}

int
ul_rdma_self_test(struct ul_dev *dev, ul_self_test_fn *fn, void *arg)
{
	static const struct ul_self_test_step first = {"connect", begin, UL_SELF_TEST_ALWAYS};
	struct ul_self_test test = {.dev = dev, .ops = dev->ops, .naps_left = NAPS};
	bool passed;

	if (UL_RDMA_DEV(dev)->iwarp)
		return UL_FAIL(-ENOTSUP, "iWARP connects queue pairs only through an address");
	if (!ul_rdma_port_is_up(UL_RDMA_DEV(dev)))
		return UL_FAIL(-ENOTSUP, "the port is not active");
	if (ul_rdma_loopback_lacks_address(UL_RDMA_DEV(dev)))
		return UL_FAIL(-ENOTSUP, "the port has no IPv4 address");
	passed = run_step(&test, &first, fn, arg);
	for (size_t i = 0; passed && ul_self_test_steps[i].name != NULL; i++)
		passed = run_step(&test, &ul_self_test_steps[i], fn, arg);
	end(&test);
	return passed ? 0 : -EIO;
}
