/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing WQEs, and ringing the doorbell. Thread: the core. */
#include "mlx5/barrier.h"
#include "mlx5/mlx5.h"

#define FLAGS_AT offsetof(struct mlx5_wqe_ctrl_seg, fm_ce_se)
#define UNITS_PER_BLOCK (UL_MLX5_BLOCK / UL_MLX5_UNIT)
#define NO_QP 0xffffff00U

/*
 * Typed, so that writing a control segment does not make the compiler load the QP's fields again.
 */
struct control {
	__be64 header; /* block index, opcode, QP number and size */
	__be32 flags, operand;
};

/* The UMR WQE that binds a window. A WQE that invalidates a window omits @pieces. */
struct umr {
	struct control control;
	struct mlx5_wqe_umr_ctrl_seg change;
	uint8_t context[sizeof(struct mlx5_wqe_mkey_context_seg)];
	struct mlx5_wqe_umr_klm_seg pieces[UNITS_PER_BLOCK];
};

static_assert(sizeof(struct control) == sizeof(struct mlx5_wqe_ctrl_seg), "as libmlx5 has it");
static_assert(sizeof(struct umr) == 3 * UL_MLX5_BLOCK, "a bind is three blocks");
static_assert(sizeof(struct umr) + UL_MLX5_SLOT_AT + UL_MLX5_SLOT_SIZE <=
		      UL_MLX5_SLOT_BLOCKS * UL_MLX5_BLOCK,
	      "a slot has room for a bind and a send");
static_assert(2 + UL_MLX5_MAX_SGE <= UL_MLX5_SLOT_BLOCKS * UNITS_PER_BLOCK, "and for any write");

static UL_COLD void
wrap(struct ul_mlx5_qp *qp)
{
	size_t over = (size_t)(qp->next - qp->ring_end);

	memcpy(qp->ring, qp->ring_end, over);
	qp->next = qp->ring + over;
	ul_mlx5_offer_slot(qp);
}

/* Write the control segment of the WQE at qp->next, and advance past that WQE. */
static UL_INLINE void
finish(struct ul_mlx5_qp *qp, uint32_t opcode, uint32_t units, uint32_t operand)
{
	uint32_t blocks = UL_DIV_UP(units, UNITS_PER_BLOCK);
	uint32_t place = (uint32_t)(uint16_t)qp->head << 8 | opcode;
	uint8_t *wqe = qp->next;

	assert(qp->conn.base.slot != NULL && qp->head + blocks - qp->tail <= qp->block_mask + 1);
	*(struct control *)(void *)wqe = (struct control){
		.header = htobe64((uint64_t)place << 32 | qp->qpn_field | units),
		.flags = qp->fence,
		.operand = htobe32(operand),
	};
	/* The WQE after a UMR must wait for the UMR, since that WQE may send the new rkey. */
	qp->fence = opcode == MLX5_OPCODE_UMR ? htobe32(MLX5_WQE_CTRL_INITIATOR_SMALL_FENCE) : 0;
	qp->last = wqe;
	qp->next = wqe + (size_t)blocks * UL_MLX5_BLOCK;
	qp->head += blocks;
	qp->conn.base.posted++;
	if (UL_UNLIKELY(qp->next >= qp->ring_end))
		wrap(qp);
	else
		ul_mlx5_offer_slot(qp);
}

/*
 * Ask for a CQE from the last WQE, which the card has not seen yet. That CQE covers earlier WQEs
 * too.
 */
static UL_INLINE void
signal_last(struct ul_mlx5_qp *qp)
{
	qp->signalled = (struct ul_mlx5_sq_pos){qp->conn.base.posted, qp->head};
	qp->sq_pos[(size_t)(qp->last - qp->ring) / UL_MLX5_BLOCK] = qp->signalled;
	qp->want_signal = 0;
	qp->last[FLAGS_AT] |= MLX5_WQE_CTRL_CQ_UPDATE;
}

static UL_INLINE void
finish_send(struct ul_mlx5_qp *qp, uint32_t units, uint32_t imm, unsigned flags)
{
	qp->want_signal |= flags & UL_POST_SIGNAL;
	if (flags & UL_POST_IMM)
		finish(qp, MLX5_OPCODE_SEND_IMM, units, imm);
	else
		finish(qp, MLX5_OPCODE_SEND, units, 0);
}

void
ul_mlx5_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	__be32 *inline_length = (__be32 *)(void *)(qp->next + UL_MLX5_UNIT);

	assert(length <= UL_MLX5_SLOT_SIZE);
	*inline_length = htobe32(length | MLX5_INLINE_SEG);
	finish_send(qp, length != 0 ? UL_DIV_UP(UL_MLX5_SLOT_AT + length, UL_MLX5_UNIT) : 1, imm,
		    flags);
}

static UL_INLINE void
put_pieces(uint8_t *at, const struct ul_sge *sge, unsigned count)
{
	struct mlx5_wqe_data_seg *pieces = (void *)at;

	for (unsigned i = 0; i < count; i++)
		pieces[i] = (struct mlx5_wqe_data_seg){
			.byte_count = htobe32(sge[i].length),
			.lkey = htobe32(sge[i].lkey),
			.addr = htobe64(sge[i].addr),
		};
}

void
ul_mlx5_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);

	/* To the card a length of 0 means 2 GiB. */
	assert(sge->length != 0 && sge->length <= UL_MSG_SIZE);
	put_pieces(qp->next + UL_MLX5_UNIT, sge, 1);
	finish_send(qp, 2, imm, flags);
}

void
ul_mlx5_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
	      uint32_t rkey, unsigned flags)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);

	assert(count <= UL_MLX5_MAX_SGE);
	/* Signal the previous request now, or its completion would wait for this bulk data. */
	if (qp->want_signal != 0)
		signal_last(qp);
	qp->want_signal = flags & UL_POST_SIGNAL;
	*(struct mlx5_wqe_raddr_seg *)(void *)(qp->next + UL_MLX5_UNIT) =
		(struct mlx5_wqe_raddr_seg){.raddr = htobe64(addr), .rkey = htobe32(rkey)};
	put_pieces(qp->next + 2 * UL_MLX5_UNIT, sge, count);
	finish(qp, MLX5_OPCODE_RDMA_WRITE, 2 + count, 0);
}

/* Begin a UMR that changes a window's free state, tag and QP, and the fields in the mask @more. */
static UL_INLINE struct mlx5_wqe_mkey_context_seg *
begin_umr(struct umr *umr, uint8_t check, uint64_t more)
{
	umr->change = (struct mlx5_wqe_umr_ctrl_seg){
		.flags = MLX5_WQE_UMR_CTRL_FLAG_INLINE | MLX5_WQE_UMR_CTRL_FLAG_TRNSLATION_OFFSET |
			 check,
		.mkey_mask = htobe64(MLX5_WQE_UMR_CTRL_MKEY_MASK_FREE |
				     MLX5_WQE_UMR_CTRL_MKEY_MASK_MKEY |
				     MLX5_WQE_UMR_CTRL_MKEY_MASK_QPN | more),
	};
	return memset(umr->context, 0, sizeof(umr->context));
}

void
ul_mlx5_bind(struct ul_qp *base, struct ul_key *key, struct ul_mr *mr, void *addr, uint32_t length)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	struct umr *umr = (void *)qp->next;
	struct mlx5_wqe_mkey_context_seg *context =
		begin_umr(umr, MLX5_WQE_UMR_CTRL_FLAG_CHECK_FREE,
			  MLX5_WQE_UMR_CTRL_MKEY_MASK_LEN | MLX5_WQE_UMR_CTRL_MKEY_MASK_START_ADDR |
				  MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_LOCAL_WRITE |
				  MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_READ |
				  MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_REMOTE_WRITE |
				  MLX5_WQE_UMR_CTRL_MKEY_MASK_ACCESS_ATOMIC);
	uint32_t old = key->rkey;

	key->rkey = ibv_inc_rkey(old);
	key->addr = (uintptr_t)addr;
	umr->change.klm_octowords = htobe16(UL_COUNT(umr->pieces));
	context->access_flags = MLX5_WQE_MKEY_CONTEXT_ACCESS_FLAGS_REMOTE_WRITE;
	context->qpn_mkey = htobe32(qp->qpn_field | (key->rkey & 0xff));
	context->start_addr = htobe64(key->addr);
	context->len = htobe64(length);
	memset(umr->pieces, 0, sizeof(umr->pieces));
	umr->pieces[0] = (struct mlx5_wqe_umr_klm_seg){
		.byte_count = htobe32(length),
		.mkey = htobe32(mr->lkey),
		.address = htobe64(key->addr),
	};
	finish(qp, MLX5_OPCODE_UMR, sizeof(*umr) / UL_MLX5_UNIT, old);
	/* The slot guaranteed room for a bind and a send, so offer it without a check. */
	base->slot = qp->next + UL_MLX5_SLOT_AT;
}

bool
ul_mlx5_invalidate(struct ul_qp *base, struct ul_key *key)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	struct mlx5_wqe_mkey_context_seg *context =
		begin_umr((void *)qp->next, MLX5_WQE_UMR_CTRL_FLAG_CHECK_QPN, 0);

	context->free = MLX5_WQE_MKEY_CONTEXT_FREE;
	context->qpn_mkey = htobe32(NO_QP);
	qp->want_signal = UL_POST_SIGNAL;
	finish(qp, MLX5_OPCODE_UMR, offsetof(struct umr, pieces) / UL_MLX5_UNIT, key->rkey);
	return false;
}

/* Copy a WQE to the BlueFlame register in order and in whole words, as memcpy() may not. */
static UL_INLINE void
copy_to_register(uint8_t *bf, const uint8_t *wqe, uint32_t bytes)
{
	typedef uint64_t chunk __attribute__((vector_size(16), may_alias));
	volatile chunk *to = (volatile chunk *)(void *)bf;
	const chunk *from = (const void *)wqe, *end = (const void *)(wqe + bytes);

	do {
		to[0] = from[0];
		to[1] = from[1];
		to[2] = from[2];
		to[3] = from[3];
		to += 4;
		from += 4;
	} while (from != end);
}

void
ul_mlx5_doorbell(struct ul_qp *base)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	struct ul_mlx5_bf *bf = qp->bf;
	uint32_t fresh = base->posted - qp->doorbell_at, bytes;

	if (fresh == 0 || UL_UNLIKELY(qp->failed))
		return;
	qp->doorbell_at = base->posted;
	if (qp->want_signal != 0 ||
	    base->posted - qp->signalled.posted >= qp->signal_every.posted ||
	    qp->head - qp->signalled.head >= qp->signal_every.head)
		signal_last(qp);
	/* The card may fetch the WQEs as soon as the doorbell record counts them. */
	UL_DMA_WRITE_BARRIER();
	__atomic_store_n(&qp->record[MLX5_SND_DBR], htobe32((uint16_t)qp->head), __ATOMIC_RELEASE);
	/* The card may read the record as soon as the register is written. */
	UL_MMIO_FENCE();
	/*
	 * BlueFlame a single short WQE. If the WQE wrapped, @bytes is huge, so the card fetches the
	 * WQE instead.
	 */
	bytes = (uint32_t)(qp->next - qp->last);
	if (fresh == 1 && bytes <= bf->half)
		copy_to_register(bf->next, qp->last, bytes);
	else
		*(volatile __be64 *)(void *)bf->next =
			((const struct control *)(void *)qp->last)->header;
	/* Flush the write-combining buffer, or this write could linger and mix with the next. */
	UL_MMIO_FENCE();
	bf->next = (uint8_t *)((uintptr_t)bf->next ^ bf->half);
}
