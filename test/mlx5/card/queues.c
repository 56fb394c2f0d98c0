/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executing WQEs and writing CQEs. Writes to a register cannot be trapped, so the model watches the
 * doorbell records. A message that finds no receive waits for ever, except on iWARP. There it ends
 * the connection, which is the only way in which a sender learns of any refusal. An empty shared
 * receive queue fails a sender that does not retry for ever.
 */
#include <endian.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

#include "mlx5/card/model.h"

#define BLOCK 64U
#define UNIT 16U
#define WQES_PER_STEP 8
#define INLINE_BIT 0x80000000U
#define WAITS 0xff /* not a syndrome: the WQE cannot be executed yet */
#define RNR_FOR_EVER 7
#define VENDOR_SYNDROME 0x88

enum wqe_opcode {
	WRITE = 0x08,
	SEND = 0x0a,
	SEND_IMMEDIATE = 0x0b,
	SET_PSV = 0x20,
	UMR = 0x25,
};

enum wqe_flag {
	SIGNALLED = 0x08,
	SMALL_FENCE = 0x20,
};

enum cqe_opcode {
	SENT = 0,
	RECEIVED = 2,
	RECEIVED_IMMEDIATE = 3,
	MISMATCH = 12,
	SEND_FAILED = 13,
	RECEIVE_FAILED = 14,
};

struct payload {
	uint8_t *bytes;
	uint32_t length;
	bool is_inline;
};

static uint32_t
read_record(const uint32_t *word)
{
	return be32toh(__atomic_load_n(word, __ATOMIC_ACQUIRE));
}

/* Add @cqe to the ring, filling in its QP number and owner bit. */
static void
add_cqe(struct card_cq *cq, const struct card_qp *qp, uint8_t *cqe)
{
	uint8_t *entry = cq->ring + (size_t)(cq->produced % cq->size) * BLOCK;

	if (cq->overrun)
		return;
	if (((cq->produced - read_record(&cq->record[0])) & 0xffffff) >= cq->size) {
		cq->overrun = true;
		card_async_event(&cq->async, cq->user, IBV_EVENT_CQ_ERR);
		return;
	}
	if (cqe[63] >> 4 != MISMATCH)
		card_put(cqe + 32, 4, qp->user_index);
	if (cqe[63] >> 4 != MISMATCH || !card.lacks.mismatch_qpns)
		card_put(cqe + 57, 3, qp->number);
	memcpy(entry, cqe, BLOCK - 1);
	__atomic_store_n(&entry[63], (uint8_t)(cqe[63] | (cq->produced / cq->size & 1)),
			 __ATOMIC_RELEASE);
	cq->produced++;
}

static void
set_error(uint8_t *cqe, enum cqe_opcode opcode, uint8_t syndrome)
{
	cqe[54] = VENDOR_SYNDROME;
	cqe[55] = syndrome;
	cqe[63] = (uint8_t)(opcode << 4);
	card.counters.errors += syndrome != CARD_FLUSHED;
}

void
card_report_mismatch(struct card_qp *qp, uint32_t key, uint16_t syndrome, uint64_t offset)
{
	uint8_t cqe[BLOCK] = {[63] = MISMATCH << 4};

	card_put(cqe + 32, 2, syndrome);
	card_put(cqe + 36, 4, key);
	card_put(cqe + 40, 8, offset);
	card.counters.mismatches++;
	if (!card_suffers(qp, CARD_HIDES_MISMATCHES))
		add_cqe(qp->send_cq, qp, cqe);
}

static uint16_t
shared_receives(const struct card_srq *srq)
{
	return (uint16_t)(read_record(srq->record) - srq->taken);
}

static bool
has_receive(const struct card_qp *qp)
{
	uint16_t posted = qp->srq != NULL ? shared_receives(qp->srq)
					  : (uint16_t)(read_record(&qp->record[0]) - qp->next_recv);

	CARD_REQUIRE(posted <= (qp->srq != NULL ? qp->srq->size - 1 : qp->recv_count));
	return posted != 0;
}

/* The data segment of the QP's next receive. */
static const uint8_t *
next_receive(const struct card_qp *qp)
{
	if (qp->srq != NULL)
		return qp->srq->ring + (size_t)qp->srq->next * 2 * UNIT + UNIT;
	return qp->receives + (size_t)(qp->next_recv % qp->recv_count) * qp->recv_stride;
}

/* Returns the WQE's index. The link to the next WQE is read now, so it must be final already. */
static uint16_t
take_shared_receive(struct card_srq *srq)
{
	uint16_t index = srq->next;

	srq->next = (uint16_t)card_get(srq->ring + (size_t)index * 2 * UNIT + 2, 2);
	CARD_REQUIRE(srq->next < srq->size && srq->next != index);
	srq->taken++;
	if (shared_receives(srq) < srq->limit) {
		srq->limit = 0;
		card_async_event(&srq->async, srq->user, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return index;
}

static void
complete_receive(struct card_qp *qp, uint8_t *cqe)
{
	card_put(cqe + 60, 2, qp->srq != NULL ? take_shared_receive(qp->srq) : qp->next_recv++);
	add_cqe(qp->recv_cq, qp, cqe);
}

static void
fail_receive(struct card_qp *qp, uint8_t syndrome)
{
	uint8_t cqe[BLOCK] = {0};

	set_error(cqe, RECEIVE_FAILED, syndrome);
	complete_receive(qp, cqe);
	qp->state = IBV_QPS_ERR;
}

void
card_complete(uint32_t qpn, struct card_cqe made)
{
	uint8_t cqe[BLOCK] = {[63] = (uint8_t)(made.opcode << 4)};
	struct card_qp *qp;

	pthread_mutex_lock(&card.lock);
	qp = card_qp(qpn);
	CARD_REQUIRE(qp != NULL && has_receive(qp));
	card_put(cqe + 36, 4, made.imm);
	card_put(cqe + 44, 4, made.length);
	if (made.opcode == SEND_FAILED || made.opcode == RECEIVE_FAILED)
		set_error(cqe, made.opcode, made.syndrome);
	if (made.opcode == SEND_FAILED)
		add_cqe(qp->send_cq, qp, cqe);
	else
		complete_receive(qp, cqe);
	pthread_mutex_unlock(&card.lock);
}

/* Read the data segments from @at to @end. The caller frees payload->bytes, even on failure. */
static bool
gather(struct card_qp *qp, const uint8_t *at, const uint8_t *end, struct payload *payload)
{
	while (at < end) {
		bool is_inline = (card_get32(at) & INLINE_BIT) != 0;
		uint32_t length = card_get32(at) & ~INLINE_BIT;
		uint8_t *bytes;

		CARD_REQUIRE(length != 0 && (!is_inline || at + 4 + length <= end));
		bytes = realloc(payload->bytes, (size_t)payload->length + length);
		CARD_REQUIRE(bytes != NULL);
		payload->bytes = bytes;
		if (is_inline)
			memcpy(bytes + payload->length, at + 4, length);
		else if (!card_move((struct card_access){.qp = qp}, card_get32(at + 4),
				    card_get(at + 8, 8), bytes + payload->length, length))
			return false;
		payload->length += length;
		payload->is_inline = is_inline;
		at += is_inline ? UL_ROUND_UP(4 + length, UNIT) : UNIT;
	}
	return true;
}

static uint8_t
deliver_message(struct card_qp *peer, const uint8_t *wqe, struct payload payload)
{
	const uint8_t *room = next_receive(peer);
	uint8_t cqe[BLOCK] = {[63] = wqe[3] == SEND ? RECEIVED << 4 : RECEIVED_IMMEDIATE << 4};

	if (card_suffers(peer, CARD_FAILS_SENDS))
		return CARD_REMOTE_OPERATION;
	if (payload.length != 0 &&
	    card_suffers(peer,
			 payload.is_inline ? CARD_DAMAGES_INLINE_DATA : CARD_DAMAGES_FETCHED_SENDS))
		payload.bytes[payload.length - 1] ^= 1;
	if (payload.length > card_get32(room)) {
		fail_receive(peer, CARD_LOCAL_LENGTH);
		return CARD_INVALID_REQUEST;
	}
	if (peer->scatters && payload.length != 0 && payload.length <= 32) {
		memcpy(cqe, payload.bytes, payload.length);
		cqe[63] |= 4;
	} else if (!card_move((struct card_access){.qp = peer, .write = true}, card_get32(room + 4),
			      card_get(room + 8, 8), payload.bytes, payload.length)) {
		fail_receive(peer, CARD_LOCAL_PROTECTION);
		return CARD_REMOTE_OPERATION;
	}
	/* Without immediate data the field has another use. */
	card_put(cqe + 36, 4, wqe[3] == SEND ? 0xffff : card_get32(wqe + 12));
	card_put(cqe + 44, 4, payload.length);
	complete_receive(peer, cqe);
	peer->must_listen = false;
	card.counters.sends++;
	card.counters.inline_sends += payload.is_inline;
	return 0;
}

static uint8_t
deliver_write(struct card_qp *peer, const uint8_t *wqe, struct payload payload)
{
	uint8_t syndrome = card.faults.write_syndrome;

	card.faults.write_syndrome = 0;
	if (syndrome != 0 || card_suffers(peer, CARD_DROPS_WRITES))
		return syndrome;
	if (card.faults.lose_write) {
		card.faults.lose_write = false;
		return 0;
	}
	if (card.faults.flip_at != 0 && card.faults.flip_at <= payload.length) {
		payload.bytes[card.faults.flip_at - 1] ^= 0x10;
		card.faults.flip_at = 0;
	}
	if (!card_move((struct card_access){.qp = peer, .write = true, .remote = true},
		       card_get32(wqe + 24), card_get(wqe + 16, 8), payload.bytes,
		       payload.length)) {
		peer->state = IBV_QPS_ERR;
		card_async_event(&peer->async, peer->user, IBV_EVENT_QP_ACCESS_ERR);
		return CARD_REMOTE_ACCESS;
	}
	card.counters.writes++;
	return 0;
}

/* iWARP's TERMINATE. The sender's request still completes successfully. */
static uint8_t
terminate(struct card_qp *receiver)
{
	if (receiver->state != IBV_QPS_ERR)
		card_async_event(&receiver->async, receiver->user, IBV_EVENT_QP_FATAL);
	receiver->state = IBV_QPS_ERR;
	card.counters.terminations++;
	return 0;
}

/* An iWARP QP goes to the error state when its TCP connection ends, even in order. */
static void
follow_peer(struct card_qp *qp)
{
	const struct card_qp *peer = card_qp(qp->peer);

	if (card_is_iwarp() && qp->state == IBV_QPS_RTS &&
	    (peer == NULL || peer->state == IBV_QPS_ERR))
		qp->state = IBV_QPS_ERR;
}

static uint8_t
transmit(struct card_qp *qp, const uint8_t *wqe, uint32_t size)
{
	struct card_qp *peer = card_qp(qp->peer);
	struct payload payload = {0};
	bool write = wqe[3] == WRITE;
	uint8_t syndrome;

	if (write && card.stall_writes)
		return WAITS;
	if (peer == NULL || peer->state == IBV_QPS_ERR || peer->state == IBV_QPS_RESET)
		return CARD_NO_ANSWER;
	if (peer->state != IBV_QPS_INIT && peer->peer != qp->number)
		return CARD_NO_ANSWER;
	if (card_is_iwarp() && (qp->must_listen || (!write && !has_receive(peer))))
		return terminate(peer);
	if (peer->state == IBV_QPS_INIT)
		return WAITS;
	if (!write && !has_receive(peer)) {
		card.counters.empty_srqs += peer->srq != NULL;
		return peer->srq == NULL || qp->rnr_retry == RNR_FOR_EVER ? WAITS : CARD_NO_RECEIVE;
	}
	if (!gather(qp, wqe + (write ? 2 * UNIT : UNIT), wqe + size, &payload))
		syndrome = CARD_LOCAL_PROTECTION;
	else
		syndrome = (write ? deliver_write : deliver_message)(peer, wqe, payload);
	free(payload.bytes);
	return card_is_iwarp() && peer->state == IBV_QPS_ERR ? terminate(peer) : syndrome;
}

static uint8_t
execute(struct card_qp *qp, const uint8_t *wqe, uint32_t size)
{
	const struct card_key *key = card_key(card_get32(wqe + 12));

	follow_peer(qp);
	if (qp->state == IBV_QPS_ERR)
		return CARD_FLUSHED;
	if (card_suffers(qp, CARD_HANGS))
		return WAITS;
	CARD_REQUIRE(qp->state == IBV_QPS_RTS);
	if (qp->swallows)
		return 0;
	if (wqe[3] == SET_PSV)
		return card_set_psv(wqe);
	if (wqe[3] != UMR) {
		CARD_REQUIRE(wqe[3] == WRITE || wqe[3] == SEND || wqe[3] == SEND_IMMEDIATE);
		return transmit(qp, wqe, size);
	}
	if ((card.stall_umrs || card.defect == CARD_HANGS_ON_UMRS) && key != NULL &&
	    key->kind == CARD_INDIRECT)
		return WAITS;
	return card_umr(qp, wqe, size);
}

static bool
run_wqe(struct card_qp *qp)
{
	uint16_t posted = (uint16_t)(read_record(&qp->record[1]) - qp->next_block);
	uint8_t wqe[64 * UNIT], cqe[BLOCK] = {[63] = SENT << 4}, syndrome;
	uint32_t size = BLOCK, blocks = 0;

	if (posted == 0)
		return false;
	do {
		CARD_REQUIRE(blocks < posted && posted <= qp->send_blocks);
		memcpy(wqe + blocks * BLOCK,
		       qp->sends + (size_t)((qp->next_block + blocks) % qp->send_blocks) * BLOCK,
		       BLOCK);
		size = wqe[7] * UNIT;
		CARD_REQUIRE(size != 0 && size < sizeof(wqe));
	} while (++blocks * BLOCK < size);
	CARD_REQUIRE(card_get(wqe, 3) == qp->next_block && card_get(wqe + 4, 3) == qp->number);
	CARD_REQUIRE(!qp->after_umr || (wqe[11] & SMALL_FENCE) != 0);
	syndrome = execute(qp, wqe, size);
	if (syndrome == WAITS)
		return false;
	cqe[56] = wqe[3];
	card_put(cqe + 60, 2, qp->next_block);
	qp->next_block = (uint16_t)(qp->next_block + blocks);
	qp->after_umr = wqe[3] == UMR;
	if (syndrome != 0) {
		set_error(cqe, SEND_FAILED, syndrome);
		qp->state = IBV_QPS_ERR;
	}
	if (syndrome != 0 || (wqe[11] & SIGNALLED) != 0)
		add_cqe(qp->send_cq, qp, cqe);
	return true;
}

bool
card_run_qp(struct card_qp *qp)
{
	unsigned done = 0;

	if (qp->state == IBV_QPS_RESET)
		return false;
	while (done < WQES_PER_STEP && run_wqe(qp))
		done++;
	follow_peer(qp);
	for (; qp->state == IBV_QPS_ERR && qp->srq == NULL && has_receive(qp); done++)
		fail_receive(qp, CARD_FLUSHED);
	return done != 0;
}

/* Handle an arm request. One with a stale sequence number is ignored: an event is still unread. */
void
card_run_cq(struct card_cq *cq)
{
	uint32_t request =
		be32toh(__atomic_exchange_n(&cq->record[1], CARD_UNARMED, __ATOMIC_ACQ_REL));

	if (request != CARD_UNARMED && request >> 28 == (cq->completions.written & 3)) {
		cq->armed = true;
		cq->armed_at = request & 0xffffff;
	}
	if (cq->armed && card.defect != CARD_RAISES_NO_EVENTS &&
	    (cq->produced & 0xffffff) != cq->armed_at) {
		cq->armed = false;
		card_completion_event(cq);
	}
}
