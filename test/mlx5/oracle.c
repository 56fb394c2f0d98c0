/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The driver against libmlx5: the same seeded requests go to a QP of each, and the rings, records
 * and registers must come out alike; the same CQEs go to both, and must mean the same.
 * ULNET_ORACLE_SEEDS sets the number of seeds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/log.h>

#include "conformance/devices.h"
#include "mlx5/fixture.h"
#include "mlx5/mlx5.h"
#include "mlx5/twin.h"

#define BLOCK 64U
#define MAX_BATCH 12
#define MAX_WQE 512
#define COUNTER_RANGE 65536U
#define RECEIVES 24U

enum kind {
	SEND,
	SEND_FROM,
	WRITE,
	BIND,
	INVALIDATE,
	KINDS,
};

/* One request, as libmlx5 is to be given it. */
struct request {
	enum kind kind;
	bool wants_signal;
	struct ibv_send_wr wr;
	struct ibv_sge sge[UL_MAX_SGE];
	uint8_t message[UL_SLOT_MIN];
	struct ibv_mw window;
	struct ibv_mr mr;
};

static struct {
	uint64_t seed;
	struct end *end;
	struct twin twin;
	struct mlx5dv_qp rings; /* the driver's */
	uint32_t head;          /* in blocks */
	uint32_t half;          /* offset of the BlueFlame half that is next */
	uint32_t next_receive;  /* the first WQE of the driver that the twin has not been given */
	uint32_t twin_completed;
	unsigned wrapped[KINDS], blueflames;
} run;

static uint32_t
dice(uint32_t sides)
{
	return (uint32_t)(test_random(&run.seed) % sides);
}

static uint32_t
any32(void)
{
	return (uint32_t)test_random(&run.seed);
}

static void
begin(uint32_t send_depth)
{
	devices_open();
	devs.attr = (struct ul_qp_attr){send_depth, RECEIVES, .numa_node = -1};
	run.end = end_connect();
	run.rings = rings_of(verbs_qp_of(run.end->qp));
	run.head = run.half = run.twin_completed = 0;
	card_swallow(verbs_qp_of(run.end->qp)->qp_num);
	twin_open(&run.twin, devs.a.dev, run.rings.sq.wqe_cnt, UL_SRQ_CHUNK);
	CHECK_EQ(run.twin.rings.sq.wqe_cnt, run.rings.sq.wqe_cnt);
	CHECK_EQ(run.twin.rings.rq.wqe_cnt, run.rings.rq.wqe_cnt);
}

static void
make_pieces(struct request *request, struct ul_sge *sge, unsigned count, uint32_t longest)
{
	request->wr.num_sge = (int)count;
	for (unsigned i = 0; i < count; i++) {
		sge[i] = (struct ul_sge){test_random(&run.seed), 1 + dice(longest), any32()};
		request->sge[i] = (struct ibv_sge){sge[i].addr, sge[i].length, sge[i].lkey};
	}
}

static void
post_send(struct request *request, struct ul_qp *qp, unsigned flags)
{
	uint32_t imm = any32(), length = dice(8) == 0 ? dice(2) * UL_SLOT_MIN : dice(UL_SLOT_MIN);
	struct ul_sge sge;

	flags |= dice(2) * UL_POST_IMM;
	request->wr.opcode = flags & UL_POST_IMM ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
	request->wr.imm_data = htobe32(imm);
	if (request->kind == SEND_FROM) {
		make_pieces(request, &sge, 1, UL_MSG_SIZE);
		qp->ops->send_from(qp, &sge, imm, flags);
		return;
	}
	fill_nonzero(request->message, length, any32());
	request->sge[0] = (struct ibv_sge){(uintptr_t)request->message, length, 0};
	request->wr.num_sge = 1;
	request->wr.send_flags = IBV_SEND_INLINE;
	memcpy(qp->slot, request->message, length);
	qp->ops->send(qp, length, imm, flags);
}

static void
post_write(struct request *request, struct ul_qp *qp, unsigned flags)
{
	unsigned count = 1 + dice(dice(2) != 0 ? 3 : devs.caps.max_sge);
	struct ul_sge sge[UL_MAX_SGE];

	make_pieces(request, sge, count, 1U << 20);
	request->wr.opcode = IBV_WR_RDMA_WRITE;
	request->wr.wr.rdma.remote_addr = test_random(&run.seed);
	request->wr.wr.rdma.rkey = any32();
	qp->ops->write(qp, sge, count, request->wr.wr.rdma.remote_addr, request->wr.wr.rdma.rkey,
		       flags);
}

static void
post_bind(struct request *request, struct ul_qp *qp)
{
	struct ul_key key = {.rkey = any32()};
	struct ul_mr mr = {.lkey = any32()};
	struct ibv_mw_bind_info *info = &request->wr.bind_mw.bind_info;

	request->window = (struct ibv_mw){.rkey = key.rkey, .type = IBV_MW_TYPE_2};
	request->mr.lkey = mr.lkey;
	request->wr.opcode = IBV_WR_BIND_MW;
	request->wr.bind_mw.mw = &request->window;
	request->wr.bind_mw.rkey = ibv_inc_rkey(key.rkey);
	*info = (struct ibv_mw_bind_info){&request->mr, test_random(&run.seed), 1 + dice(1U << 20),
					  IBV_ACCESS_REMOTE_WRITE};
	qp->ops->bind(qp, &key, &mr, (void *)(uintptr_t)info->addr, (uint32_t)info->length);
	CHECK(key.rkey == request->wr.bind_mw.rkey && key.addr == info->addr);
}

static void
post(struct request *request, enum kind kind)
{
	struct ul_qp *qp = run.end->qp;
	unsigned flags = dice(16) == 0 ? UL_POST_SIGNAL : 0;

	*request = (struct request){.kind = kind, .wr.sg_list = request->sge};
	request->wants_signal = kind == INVALIDATE || (kind != BIND && flags != 0);
	if (kind == WRITE) {
		post_write(request, qp, flags);
	} else if (kind == BIND) {
		post_bind(request, qp);
	} else if (kind == INVALIDATE) {
		request->wr.opcode = IBV_WR_LOCAL_INV;
		request->wr.invalidate_rkey = any32();
		qp->ops->invalidate(qp, &(struct ul_key){.rkey = request->wr.invalidate_rkey});
	} else {
		post_send(request, qp, flags);
	}
	request->wr.wr_id = qp->posted;
}

static uint8_t *
block_at(const struct mlx5dv_qp *rings, uint32_t index)
{
	return (uint8_t *)rings->sq.buf + (size_t)(index % rings->sq.wqe_cnt) * BLOCK;
}

static uint32_t
blocks_of(const uint8_t *wqe)
{
	return UL_DIV_UP(wqe[7] * 16U, BLOCK);
}

/* Copy out the WQE at @index, which may wrap. Returns its size in basic blocks. */
static uint32_t
fetch(const struct mlx5dv_qp *rings, uint32_t index, uint8_t *wqe)
{
	uint32_t blocks = blocks_of(block_at(rings, index));

	CHECK(blocks != 0 && blocks * BLOCK <= MAX_WQE);
	for (uint32_t i = 0; i < blocks; i++)
		memcpy(wqe + i * BLOCK, block_at(rings, index + i), BLOCK);
	return blocks;
}

/* Which requests are signalled is the driver's choice, within what the seam promises. */
static void
post_on_twin(struct request *batch, unsigned count)
{
	struct ibv_send_wr *bad;
	uint32_t index = run.head;
	bool owed = false;

	for (unsigned i = 0; i < count; i++) {
		const uint8_t *wqe = block_at(&run.rings, index);

		CHECK(!owed || batch[i].kind != WRITE);
		owed |= batch[i].wants_signal;
		if (wqe[11] & MLX5_WQE_CTRL_CQ_UPDATE) {
			batch[i].wr.send_flags |= IBV_SEND_SIGNALED;
			owed = false;
		}
		batch[i].wr.next = i + 1 < count ? &batch[i + 1].wr : NULL;
		/* libmlx5 leaves the unused fields of a key's context as it finds them. */
		for (uint32_t end = index + blocks_of(wqe); index != end; index++)
			memset(block_at(&run.twin.rings, index), 0, BLOCK);
	}
	CHECK(!owed);
	CHECK_EQ(ibv_post_send(run.twin.qp, &batch[0].wr, &bad), 0);
}

static void
swap_qpn(uint8_t *field)
{
	uint32_t twin = htobe32(run.twin.qp->qp_num << 8);
	uint32_t own = htobe32(verbs_qp_of(run.end->qp)->qp_num << 8);

	CHECK_EQ(memcmp(field, &twin, 3), 0);
	memcpy(field, &own, 3);
}

/* Leaves the driver's WQE in @ours, and returns its blocks. */
static uint32_t
compare_wqe(const struct request *request, uint8_t *ours)
{
	uint8_t theirs[MAX_WQE] = {0};
	uint32_t blocks = fetch(&run.rings, run.head, ours), size = ours[7] * 16U;

	CHECK_EQ(fetch(&run.twin.rings, run.head, theirs), blocks);
	swap_qpn(theirs + 4);
	if (request->kind == BIND)
		swap_qpn(theirs + BLOCK + 4);
	/* Neither clears the padding after inline bytes. */
	if (request->kind == SEND && request->sge[0].length != 0)
		size = 20 + request->sge[0].length;
	for (uint32_t i = 0; i < size; i++) {
		if (ours[i] == theirs[i])
			continue;
		printf("# kind %d at block %u differs in byte %u\n", request->kind, run.head, i);
		CHECK_EQ(ours[i], theirs[i]);
	}
	return blocks;
}

/* How much of the next BlueFlame half has been written. The other half must be untouched. */
static uint32_t
written_to(const struct mlx5dv_qp *rings, const uint8_t *wqe, uint32_t blocks)
{
	const uint8_t *half = (uint8_t *)rings->bf.reg + run.half;
	bool whole = !all_are(half + 8, rings->bf.size - 8, 0);
	uint32_t size = whole ? blocks * BLOCK : 8;

	CHECK(size <= rings->bf.size && memcmp(half, wqe, size) == 0);
	CHECK(all_are(half + size, rings->bf.size - size, 0));
	CHECK(all_are((uint8_t *)rings->bf.reg + (run.half ^ rings->bf.size), rings->bf.size, 0));
	return size;
}

static void
compare_batch(const struct request *batch, unsigned count)
{
	uint8_t ours[MAX_WQE] = {0}, theirs[MAX_WQE] = {0};
	uint32_t blocks = 0, ring = run.rings.sq.wqe_cnt, rung;
	bool at_end = false;

	for (unsigned i = 0; i < count; i++) {
		blocks = compare_wqe(&batch[i], ours);
		at_end = run.head % ring + blocks >= ring;
		run.wrapped[batch[i].kind] += run.head % ring + blocks > ring;
		run.head += blocks;
	}
	CHECK_EQ(run.rings.dbrec[MLX5_SND_DBR], run.twin.rings.dbrec[MLX5_SND_DBR]);
	fetch(&run.twin.rings, run.head - blocks, theirs);
	rung = written_to(&run.rings, ours, blocks);
	/* Two choices differ: BlueFlame for an empty SEND, and none at the ring's end. */
	if (!at_end && ours[7] != 1)
		CHECK_EQ(rung, written_to(&run.twin.rings, theirs, blocks));
	run.blueflames += rung > 8;
	run.half ^= run.rings.bf.size;
}

static void
compare_completions(void)
{
	struct ibv_wc wc;
	struct ul_wc ours;

	while (card_step())
		continue;
	while (devs.ops->cq_poll(devs.a.cq, &ours, 1) != 0) {
		CHECK(ours.type == UL_WC_SENT && ours.qp == run.end->qp);
		devs.ops->cq_release(devs.a.cq);
	}
	while (ibv_poll_cq(run.twin.cq, 1, &wc) == 1) {
		CHECK_EQ(wc.status, IBV_WC_SUCCESS);
		run.twin_completed = (uint32_t)wc.wr_id;
	}
	CHECK_EQ(run.end->qp->completed, run.twin_completed);
}

static void
run_batch(void)
{
	static struct request batch[MAX_BATCH + 1];
	unsigned wanted = dice(2) != 0 ? 1 : 1 + dice(MAX_BATCH), count = 0;

	while (count < wanted) {
		enum kind kind = dice(KINDS);

		CHECK(run.end->qp->slot != NULL);
		post(&batch[count++], kind);
		if (kind == BIND)
			post(&batch[count++], SEND);
	}
	memset(run.rings.bf.reg, 0, 2 * (size_t)run.rings.bf.size);
	memset(run.twin.rings.bf.reg, 0, 2 * (size_t)run.rings.bf.size);
	run.end->qp->ops->doorbell(run.end->qp);
	post_on_twin(batch, count);
	compare_batch(batch, count);
	compare_completions();
}

TEST(requests_are_written_as_libmlx5_writes_them)
{
	uint64_t seeds = test_from_env("ULNET_ORACLE_SEEDS", 1);

	for (uint64_t seed = 1; seed <= seeds; seed++) {
		printf("# seed %lu\n", (unsigned long)seed);
		run.seed = seed;
		begin(seed % 2 != 0 ? 512 : 1024);
		/* Past the point where the 16-bit counters start again. */
		while (run.head < COUNTER_RANGE + 4096)
			run_batch();
		twin_close(&run.twin);
	}
	printf("# across the ring's end: %u sends, %u writes, %u binds, %u invalidations\n",
	       run.wrapped[SEND], run.wrapped[WRITE], run.wrapped[BIND], run.wrapped[INVALIDATE]);
	CHECK(run.wrapped[SEND] && run.wrapped[WRITE] && run.wrapped[BIND] &&
	      run.wrapped[INVALIDATE]);
	CHECK(run.blueflames != 0);
}

static struct mlx5dv_srq
receives_of(struct ibv_srq *srq)
{
	struct mlx5dv_srq found = {0};

	CHECK_EQ(mlx5dv_init_obj(&(struct mlx5dv_obj){.srq = {srq, &found}}, MLX5DV_OBJ_SRQ), 0);
	return found;
}

/*
 * Give the twin the buffers that the driver has posted since the last call, in the order of the
 * driver's list, and compare the data segments. The two number their WQEs differently.
 */
static void
repost_on_twin(void)
{
	const struct ul_srq *srq = &UL_MLX5_CQ(devs.a.cq)->rdma.srq;
	struct mlx5dv_srq rings = receives_of(srq->srq);
	const struct ul_mlx5_receive *ours = rings.buf;

	for (unsigned i = 0; *receives_of(run.twin.srq).dbrec != *rings.dbrec; i++) {
		struct mlx5dv_srq twin = receives_of(run.twin.srq);
		const struct ul_mlx5_receive *theirs =
			(struct ul_mlx5_receive *)twin.buf + twin.head;
		struct ibv_sge sge = {(uintptr_t)ul_srq_buffer(srq, run.next_receive), UL_MSG_SIZE,
				      ul_srq_lkey(srq, run.next_receive)};
		struct ibv_recv_wr wr = {.wr_id = sge.addr, .sg_list = &sge, .num_sge = 1}, *bad;

		CHECK(i < UL_SRQ_CHUNK);
		CHECK_EQ(ibv_post_srq_recv(run.twin.srq, &wr, &bad), 0);
		CHECK_EQ(memcmp(&ours[run.next_receive].buffer, &theirs->buffer,
				sizeof(theirs->buffer)),
			 0);
		run.next_receive = be16toh(ours[run.next_receive].link.next_wqe_index);
	}
}

static void
complete_both(struct card_cqe cqe)
{
	card_complete(verbs_qp_of(run.end->qp)->qp_num, cqe);
	card_complete(run.twin.qp->qp_num, cqe);
}

static void
compare_cq_records(void)
{
	const struct ul_mlx5_cq *ours = UL_MLX5_CQ(devs.a.cq);
	struct mlx5dv_cq theirs = {0};
	uint64_t bell;

	CHECK_EQ(mlx5dv_init_obj(&(struct mlx5dv_obj){.cq = {run.twin.cq, &theirs}}, MLX5DV_OBJ_CQ),
		 0);
	CHECK(devs.ops->cq_arm(devs.a.cq));
	bell = be64toh(*(uint64_t *)(void *)ours->arm_doorbell) - ours->number;
	CHECK_EQ(ibv_req_notify_cq(run.twin.cq, 0), 0);
	CHECK_EQ(be64toh(*(uint64_t *)(void *)ours->arm_doorbell) - theirs.cqn, bell);
	CHECK_EQ(memcmp(ours->record, theirs.dbrec, 8), 0);
	devs.ops->cq_disarm(devs.a.cq);
}

TEST(receives_are_posted_and_read_alike)
{
	run.seed = 1;
	begin(512);
	run.next_receive = 0;
	repost_on_twin();
	for (uint32_t done = 0, count; done < COUNTER_RANGE + 1000; done += count) {
		struct ul_wc ours[RECEIVES];
		struct ibv_wc theirs[RECEIVES];
		unsigned got = 0, more;

		count = 1 + dice(RECEIVES);
		for (uint32_t i = 0; i < count; i++)
			complete_both((struct card_cqe){.opcode = dice(2) != 0
									  ? MLX5_CQE_RESP_SEND
									  : MLX5_CQE_RESP_SEND_IMM,
							.length = dice(UL_MSG_SIZE + 1),
							.imm = any32()});
		while ((more = devs.ops->cq_poll(devs.a.cq, ours + got,
						 dice(RECEIVES - got) + 1)) != 0) {
			devs.ops->cq_release(devs.a.cq);
			got += more;
			if (got == RECEIVES)
				break;
		}
		CHECK(got == count && ibv_poll_cq(run.twin.cq, RECEIVES, theirs) == (int)count);
		for (uint32_t i = 0; i < count; i++) {
			bool has_imm = (theirs[i].wc_flags & IBV_WC_WITH_IMM) != 0;

			CHECK(theirs[i].status == IBV_WC_SUCCESS &&
			      theirs[i].opcode == IBV_WC_RECV && ours[i].type == UL_WC_RECV &&
			      ours[i].qp == run.end->qp &&
			      (uintptr_t)ours[i].data == theirs[i].wr_id &&
			      ours[i].length == theirs[i].byte_len &&
			      ours[i].imm == (has_imm ? be32toh(theirs[i].imm_data) : 0));
		}
		repost_on_twin();
		compare_cq_records();
	}
	twin_close(&run.twin);
}

/* Returns libmlx5's reading of a CQE that must break the driver's QP with the same status. */
static struct ibv_wc
compare_trouble(struct card_cqe cqe)
{
	struct ibv_wc theirs;
	struct ul_wc ours;

	begin(512);
	run.next_receive = 0;
	repost_on_twin();
	complete_both(cqe);
	CHECK_EQ(ibv_poll_cq(run.twin.cq, 1, &theirs), 1);
	CHECK_EQ(devs.ops->cq_poll(devs.a.cq, &ours, 1), 1);
	devs.ops->cq_release(devs.a.cq);
	CHECK(ours.type == UL_WC_ERROR && ours.qp == run.end->qp);
	CHECK_EQ(ours.status, ul_rdma_status(theirs.status));
	twin_close(&run.twin);
	return theirs;
}

TEST(errors_are_read_alike)
{
	/* Past the last syndrome that either knows. */
	for (uint8_t syndrome = 0; syndrome <= 0x24; syndrome++) {
		struct ibv_wc theirs = compare_trouble((struct card_cqe){
			.opcode = syndrome % 2 != 0 ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR,
			.syndrome = syndrome});

		CHECK_EQ(ul_mlx5_status(syndrome), theirs.status);
		CHECK_EQ(UL_RDMA_CONN(run.end->qp)->failure.vendor_code, theirs.vendor_err);
	}
}

TEST(receives_that_lnet_never_causes_are_errors)
{
	CHECK_EQ(compare_trouble((struct card_cqe){.opcode = MLX5_CQE_RESP_WR_IMM}).opcode,
		 IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK(compare_trouble((struct card_cqe){.opcode = MLX5_CQE_RESP_SEND_INV}).wc_flags &
	      IBV_WC_WITH_INV);
}

int
main(int argc, char **argv)
{
	struct fixture fixture = card_fixture(&ul_mlx5_driver);

	card_start(false);
	ulnet_log_set_level(ULNET_LOG_ERROR);
	return conformance_run(&fixture, argc, argv);
}
