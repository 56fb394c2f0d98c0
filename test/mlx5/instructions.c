/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Work for callgrind to count: see instructions.sh. Each measured function moves one batch, through
 * the driver's table or through libmlx5. The model runs between them.
 */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/devices.h"
#include "mlx5/fixture.h"
#include "mlx5/twin.h"

#define MESSAGE_SIZE 64
#define MAX_BATCH 16
#define TOTAL 8192U /* of each kind; instructions.sh divides by it */
#define SEND_DEPTH 512
#define RECEIVES 256
#define POLL_SIZE 32 /* as the engine asks for */

#define MEASURED __attribute__((noinline, used))

static unsigned batch;
static uint8_t message[MESSAGE_SIZE];
static struct ul_qp *qp;
static struct ul_cq *cq;
static struct twin twin;
static struct ibv_send_wr sends[MAX_BATCH];
static struct ibv_recv_wr receives[MAX_BATCH];

/* Copying the message counts, as it does inside libmlx5. */
static MEASURED void
send_ulnet(void)
{
	struct ul_qp *to = qp;

	for (unsigned left = batch; left != 0; left--) {
		memcpy(to->slot, message, MESSAGE_SIZE);
		to->ops->send(to, MESSAGE_SIZE, left, UL_POST_IMM);
	}
	to->ops->doorbell(to);
}

/* Building the list does not count. */
static MEASURED int
send_libmlx5(void)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(twin.qp, sends, &bad);
}

/* Posting the buffers again counts here, and not for libmlx5. */
static UL_INLINE unsigned
poll_driver(void)
{
	struct ul_wc wc[POLL_SIZE];
	unsigned count = cq->ops->cq_poll(cq, wc, POLL_SIZE);

	cq->ops->cq_release(cq);
	return count;
}

static UL_INLINE int
poll_library(void)
{
	struct ibv_wc wc[POLL_SIZE];

	return ibv_poll_cq(twin.cq, POLL_SIZE, wc);
}

/* These functions return different values only so that no compiler merges them. */
static MEASURED unsigned
received_ulnet(void)
{
	return poll_driver();
}

static MEASURED bool
sent_ulnet(void)
{
	return poll_driver() != 0;
}

static MEASURED int
received_libmlx5(void)
{
	return poll_library();
}

static MEASURED bool
sent_libmlx5(void)
{
	return poll_library() == (int)batch;
}

static void
run_card(void)
{
	while (card_step())
		continue;
}

static void
count_sends(void)
{
	for (unsigned done = 0; done < TOTAL; done += batch) {
		/* As often as the driver signals by itself. */
		sends[batch - 1].send_flags =
			IBV_SEND_INLINE | ((done + batch) % 64 == 0 ? IBV_SEND_SIGNALED : 0);
		send_ulnet();
		CHECK_EQ(send_libmlx5(), 0);
		run_card();
		poll_driver();
		poll_library();
	}
	CHECK_EQ(qp->completed, TOTAL);
}

static void
count_send_completions(void)
{
	for (unsigned i = 0; i < batch; i++)
		sends[i].send_flags |= IBV_SEND_SIGNALED;
	for (unsigned done = 0; done < TOTAL; done += batch) {
		struct ibv_send_wr *bad;

		for (unsigned i = 0; i < batch; i++) {
			qp->ops->send(qp, MESSAGE_SIZE, i, UL_POST_IMM | UL_POST_SIGNAL);
			qp->ops->doorbell(qp);
		}
		CHECK_EQ(ibv_post_send(twin.qp, sends, &bad), 0);
		run_card();
		while (qp->completed != qp->posted)
			CHECK(sent_ulnet());
		CHECK(sent_libmlx5());
	}
}

static void
count_receives(void)
{
	const struct card_cqe cqe = {MLX5_CQE_RESP_SEND_IMM, .length = MESSAGE_SIZE, .imm = 1};

	for (unsigned done = 0; done < TOTAL; done += batch) {
		struct ibv_recv_wr *bad;

		CHECK_EQ(ibv_post_srq_recv(twin.srq, receives, &bad), 0);
		for (unsigned i = 0; i < batch; i++) {
			card_complete(verbs_qp_of(qp)->qp_num, cqe);
			card_complete(twin.qp->qp_num, cqe);
		}
		for (unsigned got = 0; got < batch;)
			got += received_ulnet();
		CHECK_EQ(received_libmlx5(), batch);
	}
}

TEST(count_all)
{
	struct ibv_sge sge = {(uintptr_t)message, MESSAGE_SIZE, 0};

	devices_open();
	devs.attr = (struct ul_qp_attr){SEND_DEPTH, RECEIVES, .numa_node = -1};
	qp = end_connect()->qp;
	cq = devs.a.cq;
	card_swallow(verbs_qp_of(qp)->qp_num);
	twin_open(&twin, devs.a.dev, 2 * SEND_DEPTH, RECEIVES);
	fill_nonzero(message, sizeof(message), 1);
	for (unsigned i = 0; i < batch; i++) {
		sends[i] = (struct ibv_send_wr){.next = i + 1 < batch ? &sends[i + 1] : NULL,
						.sg_list = &sge,
						.num_sge = 1,
						.opcode = IBV_WR_SEND_WITH_IMM,
						.send_flags = IBV_SEND_INLINE};
		receives[i] = (struct ibv_recv_wr){.next = i + 1 < batch ? &receives[i + 1] : NULL,
						   .sg_list = &sge,
						   .num_sge = 1};
	}
	count_sends();
	count_send_completions();
	count_receives();
	twin_close(&twin);
	devices_close();
}

int
main(int argc, char **argv)
{
	struct fixture fixture = card_fixture(&ul_mlx5_driver);

	batch = argc == 2 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
	if (batch == 0 || MAX_BATCH % batch != 0) {
		fputs("usage: mlx5-instructions 1|2|4|8|16\n", stderr);
		return 2;
	}
	/* libmlx5 at its best: it then takes no locks. */
	setenv("MLX5_SINGLE_THREADED", "1", 1);
	card_start(false);
	devs.fixture = &fixture;
	devs.ops = fixture.driver;
	return test_main(1, argv);
}
