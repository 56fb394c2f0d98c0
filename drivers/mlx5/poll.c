/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading CQEs, and passing receive buffers to the caller. Thread: the data core. */
#include "mlx5/barrier.h"
#include "mlx5/device.h"
#include "mlx5/mlx5.h"

#define INDEX_MASK 0xffffffU
#define ARM_SEQUENCE_SHIFT 28
/* In a CQE's last byte: the opcode, and a format that is 0 unless the payload is inline. */
#define KIND_MASK 0xfc
#define KIND(opcode) ((opcode) << 4)

/* A CQE with the opcode MLX5_CQE_SIG_ERR. libmlx5's headers do not define its layout. */
struct mismatch_cqe {
	uint8_t tuples[32];
	__be16 syndrome;
	uint8_t type, domain;
	__be32 mkey;
	__be64 offset;
	uint8_t rest[16];
};

static_assert(sizeof(struct mismatch_cqe) == sizeof(struct mlx5_cqe64), "it is a CQE");

static struct ul_mlx5_qp **
bucket_of(struct ul_mlx5_cq *cq, uint32_t number)
{
	return &cq->buckets[ul_hash(number, UL_MLX5_BUCKET_BITS)];
}

static UL_INLINE void
append_receive(struct ul_mlx5_cq *cq, uint32_t number)
{
	cq->receives[cq->last_receive].link.next_wqe_index = htobe16((uint16_t)number);
	cq->last_receive = number;
	cq->receives_posted++;
}

/* Queue the buffer of a receive's CQE again. */
static UL_INLINE void
requeue(struct ul_mlx5_cq *cq, const struct mlx5_cqe64 *cqe)
{
	uint32_t number = be16toh(cqe->wqe_counter);

	if (ul_srq_keeps(&cq->rdma.srq, number))
		append_receive(cq, number);
}

static void
add_receive(struct ul_srq *srq, uint32_t number)
{
	struct ul_mlx5_cq *cq = UL_CONTAINER(srq, struct ul_mlx5_cq, rdma.srq);

	cq->receives[number].buffer = (struct mlx5_wqe_data_seg){
		.byte_count = htobe32(UL_MSG_SIZE),
		.lkey = htobe32(ul_srq_lkey(srq, number)),
		.addr = htobe64((uintptr_t)ul_srq_buffer(srq, number)),
	};
	append_receive(cq, number);
}

/* A CQE that is not reported as a message may have taken a buffer. */
static void
drop(struct ul_mlx5_cq *cq, const struct mlx5_cqe64 *cqe)
{
	uint8_t opcode = cqe->op_own >> 4;

	if ((opcode >= MLX5_CQE_RESP_WR_IMM && opcode <= MLX5_CQE_RESP_SEND_INV) ||
	    opcode == MLX5_CQE_RESP_ERR)
		requeue(cq, cqe);
}

void
ul_mlx5_qp_attach(struct ul_qp *base)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);
	struct ul_mlx5_cq *cq = qp->cq;
	struct ul_mlx5_qp **bucket = bucket_of(cq, qp->number);

	qp->next_in_bucket = *bucket;
	*bucket = qp;
	atomic_store(&qp->qp_slot->number, 0);
	qp->qp_slot = NULL;
	cq->replay = cq->held_count != 0 || ul_srq_has_changed(&cq->rdma.srq);
	/* If the CQ has failed, report that again for this QP. */
	cq->dead = false;
}

/* Remove @qp from its CQ's hash table, so that its completions are dropped. */
static void
unhash_qp(struct ul_mlx5_qp *qp)
{
	struct ul_mlx5_qp **link = bucket_of(qp->cq, qp->number);

	while (*link != qp)
		link = &(*link)->next_in_bucket;
	*link = qp->next_in_bucket;
	qp->cq->recent_number = UL_MLX5_NO_NUMBER;
	qp->cq->recent = NULL;
}

void
ul_mlx5_qp_detach(struct ul_qp *base)
{
	struct ul_mlx5_qp *qp = UL_MLX5_QP(base);

	if (!qp->failed)
		unhash_qp(qp);
}

static UL_INLINE struct ul_mlx5_qp *
find(struct ul_mlx5_cq *cq, uint32_t number, uint64_t index)
{
	struct ul_mlx5_qp *qp = *bucket_of(cq, number);

	while (qp != NULL && qp->number != number)
		qp = qp->next_in_bucket;
	return qp != NULL && index >= qp->first_cqe ? qp : NULL;
}

enum ibv_wc_status
ul_mlx5_status(uint8_t syndrome)
{
	static const struct {
		uint8_t syndrome, status;
	} table[] = {
		{MLX5_CQE_SYNDROME_WR_FLUSH_ERR, IBV_WC_WR_FLUSH_ERR},
		{MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR, IBV_WC_RETRY_EXC_ERR},
		{MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, IBV_WC_RNR_RETRY_EXC_ERR},
		{MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, IBV_WC_REM_ACCESS_ERR},
		{MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR, IBV_WC_REM_INV_REQ_ERR},
		{MLX5_CQE_SYNDROME_REMOTE_OP_ERR, IBV_WC_REM_OP_ERR},
		{MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR, IBV_WC_REM_ABORT_ERR},
		{MLX5_CQE_SYNDROME_BAD_RESP_ERR, IBV_WC_BAD_RESP_ERR},
		{MLX5_CQE_SYNDROME_MW_BIND_ERR, IBV_WC_MW_BIND_ERR},
		{MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR, IBV_WC_LOC_ACCESS_ERR},
		{MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, IBV_WC_LOC_PROT_ERR},
		{MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, IBV_WC_LOC_LEN_ERR},
		{MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR, IBV_WC_LOC_QP_OP_ERR},
	};

	for (size_t i = 0; i < UL_COUNT(table); i++)
		if (table[i].syndrome == syndrome)
			return table[i].status;
	return IBV_WC_GENERAL_ERR;
}

/*
 * Record a mismatch in its signature mkey, where key_unmap will find it. @may_be_stale is set for a
 * CQE that names no attached QP; such a CQE is ignored if its tag shows an earlier mapping of the
 * mkey.
 */
static void
note_mismatch(struct ul_mlx5_dev *dev, const struct mlx5_cqe64 *cqe, bool may_be_stale)
{
	uint32_t count = atomic_load(&dev->sig_mkeys_used), key, compared;
	struct mismatch_cqe found;

	memcpy(&found, cqe, sizeof(found));
	key = be32toh(found.mkey);
	compared = may_be_stale && (uint8_t)key != 0 ? UINT32_MAX : ~0xffU;
	for (uint32_t i = 0; i < count; i++)
		if (((atomic_load(&dev->sig_mkeys[i].key) ^ key) & compared) == 0)
			atomic_store(
				&dev->sig_mkeys[i].mismatch,
				ul_mlx5_mismatch(be16toh(found.syndrome), be64toh(found.offset)));
}

/* Handle any CQE but a plain receive or a finished request. Returns the next free @wc. */
static UL_COLD struct ul_wc *
report_unusual(struct ul_mlx5_qp *qp, const struct mlx5_cqe64 *cqe, struct ul_wc *wc)
{
	uint8_t opcode = cqe->op_own >> 4;
	struct ul_rdma_failure *failure = &qp->conn.failure;

	if (opcode == MLX5_CQE_SIG_ERR) {
		note_mismatch(qp->cq->dev, cqe, false);
		return wc;
	}
	/* A WRITE with immediate data, or a SEND with invalidate, is a protocol error. */
	*failure = (struct ul_rdma_failure){.kind = UL_RDMA_BAD_OPCODE, .code = opcode};
	if (opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR) {
		struct mlx5_err_cqe error;

		memcpy(&error, cqe, sizeof(error));
		*failure = (struct ul_rdma_failure){
			.kind = opcode == MLX5_CQE_REQ_ERR ? UL_RDMA_SEND_FAILED
							   : UL_RDMA_RECV_FAILED,
			.status = ul_mlx5_status(error.syndrome),
			.code = error.syndrome,
			.vendor_code = error.vendor_err_synd,
		};
	}
	drop(qp->cq, cqe);
	qp->failed = true;
	unhash_qp(qp);
	*wc = (struct ul_wc){.qp = &qp->conn.base,
			     .status = ul_rdma_status(failure->status),
			     .type = UL_WC_ERROR};
	return wc + 1;
}

/* Report a message. Its buffer is requeued now, but the card is told only in cq_release. */
static UL_INLINE void
report_recv(struct ul_mlx5_qp *qp, const struct mlx5_cqe64 *cqe, uint32_t imm, struct ul_wc *wc)
{
	const uint8_t *data = ul_srq_buffer(&qp->cq->rdma.srq, be16toh(cqe->wqe_counter));
	uint32_t length = be32toh(cqe->byte_cnt);

	requeue(qp->cq, cqe);
	__builtin_prefetch(data);
	__builtin_prefetch(data + UL_CACHE_LINE);
	*wc = (struct ul_wc){.qp = &qp->conn.base,
			     .data = data,
			     .length = length,
			     .imm = imm,
			     .type = UL_WC_RECV};
}

/*
 * Translate @cqe into at most one entry at @wc, in the array that starts at @first. Returns the
 * next free @wc.
 */
static UL_INLINE struct ul_wc *
report(struct ul_mlx5_qp *qp, const struct mlx5_cqe64 *cqe, const struct ul_wc *first,
       struct ul_wc *wc)
{
	unsigned kind = cqe->op_own & KIND_MASK;
	struct ul_mlx5_sq_pos pos;

	if (kind == KIND(MLX5_CQE_RESP_SEND_IMM)) {
		report_recv(qp, cqe, be32toh(cqe->imm_inval_pkey), wc);
		return wc + 1;
	}
	if (kind == KIND(MLX5_CQE_REQ)) {
		pos = qp->sq_pos[be16toh(cqe->wqe_counter) & qp->block_mask];
		qp->conn.base.completed = pos.posted;
		qp->tail = pos.head;
		if (qp->conn.base.slot == NULL)
			ul_mlx5_offer_slot(qp);
		if (wc != first && wc[-1].qp == &qp->conn.base && wc[-1].type == UL_WC_SENT)
			return wc;
		*wc = (struct ul_wc){.qp = &qp->conn.base, .type = UL_WC_SENT};
		return wc + 1;
	}
	if (kind != KIND(MLX5_CQE_RESP_SEND))
		return report_unusual(qp, cqe, wc);
	report_recv(qp, cqe, 0, wc);
	return wc + 1;
}

static bool
has_qp_slot(const struct ul_mlx5_cq *cq, uint32_t number, uint64_t index)
{
	uint32_t count = atomic_load(&cq->qp_slots_used);

	for (uint32_t i = 0; i < count; i++)
		if (atomic_load(&cq->qp_slots[i].number) == number)
			return index >= atomic_load(&cq->qp_slots[i].first_cqe);
	return false;
}

/* Report up to @max held completions of attached QPs, and drop those of QPs that are gone. */
static unsigned
replay_held(struct ul_mlx5_cq *cq, struct ul_wc *wc, unsigned max)
{
	unsigned count = 0, kept = 0;

	cq->replay = false;
	for (uint32_t i = 0; i < cq->held_count; i++) {
		const struct ul_mlx5_held *held = &cq->held[i];
		uint32_t number = ul_mlx5_qpn(held->cqe.sop_drop_qpn);
		struct ul_mlx5_qp *qp = find(cq, number, held->index);

		if (qp != NULL && count < max) {
			count = (unsigned)(report(qp, &held->cqe, wc, wc + count) - wc);
		} else if (qp != NULL || has_qp_slot(cq, number, held->index)) {
			cq->replay |= qp != NULL;
			cq->held[kept++] = *held;
		} else {
			drop(cq, &held->cqe);
		}
	}
	cq->held_count = kept;
	return count;
}

static UL_COLD void
hold(struct ul_mlx5_cq *cq, const struct mlx5_cqe64 *cqe, uint64_t index)
{
	/* A signature error belongs to its mkey, and may carry no valid QP number. */
	if (cqe->op_own >> 4 == MLX5_CQE_SIG_ERR) {
		note_mismatch(cq->dev, cqe, true);
		return;
	}
	if (!has_qp_slot(cq, ul_mlx5_qpn(cqe->sop_drop_qpn), index)) {
		drop(cq, cqe);
		return;
	}
	if (cq->held_count == cq->entries)
		replay_held(cq, NULL, 0);
	/* The QPs that exist have more completions than the CQ was made for: an overrun. */
	if (cq->held_count == cq->entries)
		atomic_store(&cq->rdma.broken, true);
	else
		cq->held[cq->held_count++] = (struct ul_mlx5_held){*cqe, index};
	ul_srq_note_held(&cq->rdma.srq, cq->held_count);
}

static UL_INLINE bool
is_broken(struct ul_mlx5_cq *cq)
{
	return atomic_load_explicit(&cq->rdma.broken, memory_order_relaxed);
}

static UL_INLINE bool
has_backlog(struct ul_mlx5_cq *cq)
{
	return cq->replay ||
	       (cq->held_count != 0 && (atomic_load_explicit(&cq->qp_left, memory_order_relaxed) ||
					ul_srq_has_changed(&cq->rdma.srq)));
}

/* No cq_release follows a poll that reports nothing, so post the buffers that it has dropped. */
static UL_INLINE unsigned
finish_poll(struct ul_mlx5_cq *cq, unsigned count)
{
	if (UL_UNLIKELY(count == 0))
		ul_mlx5_cq_release(&cq->rdma.base);
	return count;
}

/* Report held completions, or the CQ's failure, before the ring is read again. */
static UL_COLD unsigned
poll_backlog(struct ul_mlx5_cq *cq, struct ul_wc *wc, unsigned max)
{
	if (!is_broken(cq)) {
		atomic_store(&cq->qp_left, false);
		return finish_poll(cq, replay_held(cq, wc, max));
	}
	if (cq->dead || max == 0)
		return 0;
	cq->dead = true;
	*wc = (struct ul_wc){.status = -EOVERFLOW, .type = UL_WC_ERROR};
	return 1;
}

/* Separate from cq_poll, so that an idle poll saves no registers. */
static UL_NOINLINE unsigned
read_ring(struct ul_mlx5_cq *cq, struct ul_wc *first, unsigned max, uint64_t index)
{
	const struct mlx5_cqe64 *cqe = &cq->ring[index & cq->mask];
	/* Stop at the ring's end, so that the CQEs are contiguous and share one owner bit. */
	const struct mlx5_cqe64 *start = cqe, *end = UL_MIN(cqe + max, cq->ring + cq->mask + 1);
	uint8_t lap = cqe->op_own;
	struct ul_wc *wc = first;

	do {
		uint32_t number;

		/* The rest of the entry, and the message, were written before its owner bit. */
		UL_DMA_READ_BARRIER();
		__builtin_prefetch(cqe + 2);
		number = ul_mlx5_qpn(cqe->sop_drop_qpn);
		if (UL_UNLIKELY(number != cq->recent_number)) {
			struct ul_mlx5_qp *qp = find(cq, number, index + (uint64_t)(cqe - start));

			if (qp == NULL) {
				hold(cq, cqe, index + (uint64_t)(cqe - start));
				continue;
			}
			cq->recent = qp;
			cq->recent_number = number;
		}
		wc = report(cq->recent, cqe, first, wc);
	} while (++cqe != end && ((__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) ^ lap) &
				  MLX5_CQE_OWNER_MASK) == 0);
	index += (uint64_t)(cqe - start);
	atomic_store_explicit(&cq->consumed, index, memory_order_release);
	UL_DMA_RETURN_BARRIER();
	__atomic_store_n(&cq->record[UL_MLX5_CQ_CONSUMED], htobe32(index & INDEX_MASK),
			 __ATOMIC_RELEASE);
	return finish_poll(cq, (unsigned)(wc - first));
}

unsigned
ul_mlx5_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max)
{
	struct ul_mlx5_cq *cq = UL_MLX5_CQ(base);
	uint64_t index = atomic_load_explicit(&cq->consumed, memory_order_relaxed);

	if (UL_UNLIKELY(has_backlog(cq) || is_broken(cq)))
		return poll_backlog(cq, wc, max);
	if (ul_mlx5_valid_cqe(cq, index) == NULL || max == 0)
		return 0;
	return read_ring(cq, wc, max, index);
}

void
ul_mlx5_cq_release(struct ul_cq *base)
{
	struct ul_mlx5_cq *cq = UL_MLX5_CQ(base);

	if (ul_srq_needs_adopting(&cq->rdma.srq))
		ul_srq_adopt(&cq->rdma.srq, add_receive);
	/* Finish reading the messages and requeuing the buffers before the card may reuse them. */
	UL_DMA_RETURN_BARRIER();
	__atomic_store_n(cq->receive_record, htobe32((uint16_t)cq->receives_posted),
			 __ATOMIC_RELEASE);
}

/* Not ibv_req_notify_cq(), which would give the card libmlx5's stale consumer index. */
bool
ul_mlx5_cq_arm(struct ul_cq *base)
{
	struct ul_mlx5_cq *cq = UL_MLX5_CQ(base);
	uint64_t index = atomic_load_explicit(&cq->consumed, memory_order_relaxed);
	uint32_t request = (cq->rdma.events & 3) << ARM_SEQUENCE_SHIFT | MLX5_CQ_DB_REQ_NOT |
			   (uint32_t)(index & INDEX_MASK);

	if (is_broken(cq))
		return cq->dead;
	if (has_backlog(cq) || ul_mlx5_valid_cqe(cq, index) != NULL)
		return false;
	__atomic_store_n(&cq->record[UL_MLX5_CQ_ARMED], htobe32(request), __ATOMIC_RELEASE);
	/*
	 * Fence as for a send doorbell. A CQE past @index raises the event even if it was written
	 * before the arming.
	 */
	UL_MMIO_FENCE();
	*(volatile __be64 *)(void *)cq->arm_doorbell =
		htobe64((uint64_t)request << 32 | cq->number);
	UL_MMIO_FENCE();
	return ul_mlx5_valid_cqe(cq, index) == NULL;
}
