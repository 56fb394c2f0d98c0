/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving data for a request. A pull takes one of three ways: a copy of data that came inline with
 * the request, a sink for unsolicited data that follows the request, or GETs.
 */
#include "mem/buf.h"
#include "mem/probe.h"
#include "request/service.h"

#define ALL_PIECES ((1U << RQ_PIECES) - 1)
#define ALL_TRANSFERS ((1U << ULNET_MAX_TRANSFERS) - 1)

static void on_piece(const struct ulnet_event *event, void *arg);

static struct rq_transfer *
take_transfer(struct rq_slot *slot, enum rq_kind kind, uint32_t offset, const struct ulnet_buf *buf,
	      ulnet_request_done_fn *fn, void *arg)
{
	unsigned index = (unsigned)__builtin_ctz(~slot->under_way);
	struct rq_transfer *transfer = &slot->transfers[index];

	slot->under_way |= 1U << index;
	ul_list_init(&transfer->link);
	transfer->slot = slot;
	transfer->kind = kind;
	transfer->status = 0;
	transfer->offset = offset;
	transfer->started = 0;
	transfer->in_flight = 0;
	transfer->buf = *buf;
	transfer->fn = fn;
	transfer->arg = arg;
	return transfer;
}

static void
put_transfer(struct rq_transfer *transfer)
{
	transfer->slot->under_way &= ~(1U << (transfer - transfer->slot->transfers));
}

static void
finish(struct rq_transfer *transfer)
{
	put_transfer(transfer);
	transfer->fn(&transfer->slot->request, transfer->status, transfer->arg);
}

/* Finish a transfer from a context that must not run callbacks. */
static void
finish_later(struct rq_transfer *transfer)
{
	struct ulnet_service *service = transfer->slot->service;

	ul_list_move(&service->ended, &transfer->link);
	rq_resume_later(service);
}

static void
cancel_pieces(const struct rq_transfer *transfer)
{
	for (unsigned i = 0; i < RQ_PIECES; i++)
		if (transfer->in_flight >> i & 1)
			ulnet_cancel(transfer->slot->service->core, transfer->pieces[i].handle);
}

/* The first failure is the transfer's status. It ends when its pieces in flight have. */
static void
fail(struct rq_transfer *transfer, int status)
{
	if (transfer->status == 0)
		transfer->status = status;
	cancel_pieces(transfer);
	if (transfer->in_flight == 0)
		finish_later(transfer);
}

static int
start_piece(struct rq_transfer *transfer, uint64_t now)
{
	const struct rq_slot *slot = transfer->slot;
	const struct ulnet_request *request = &slot->request;
	unsigned index = (unsigned)__builtin_ctz(~transfer->in_flight);
	struct rq_piece *piece = &transfer->pieces[index];
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = request->peer,
		.peer_core = slot->peer_core,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_bulk_bits(request->client, slot->call),
		.offset = (uint32_t)rq_wire_length(&transfer->buf,
						   transfer->offset + transfer->started),
		.buf = rq_next_piece(transfer, piece),
		.fn = on_piece,
		.arg = piece,
	};
	int rc;

	if (now >= request->deadline_ns)
		return -ETIMEDOUT;
	op.timeout_ms = (uint32_t)UL_DIV_UP(request->deadline_ns - now, UL_MS);
	switch (transfer->kind) {
	case RQ_PULL:
		op.flags = ULNET_GET_FILLS;
		break;
	case RQ_PUSH:
		op.flags = ULNET_PUT_ACK;
		break;
	case RQ_REPLY_MESSAGE:
		op.match_bits = request->client;
		op.header_data = slot->call;
		break;
	case RQ_REPLY_LAST:
		op.header_data = rq_last_encode(&slot->reply);
		break;
	case RQ_REPLY_PARTS:
		op.header_data = RQ_PART;
		break;
	}
	rc = transfer->kind == RQ_PULL ? ulnet_get(slot->service->core, &op, &piece->handle)
				       : ulnet_put(slot->service->core, &op, &piece->handle);
	if (rc != 0)
		return rc;
	piece->transfer = transfer;
	transfer->in_flight |= 1U << index;
	transfer->started += op.buf.length;
	return 0;
}

/* Start at least one piece, and as many as may be in flight. Returns why the last one could not. */
static int
start_pieces(struct rq_transfer *transfer, uint64_t now)
{
	int rc;

	do
		rc = start_piece(transfer, now);
	while (rc == 0 && transfer->started != transfer->buf.length &&
	       transfer->in_flight != ALL_PIECES);
	return rc;
}

/* Act on the result of start_pieces(). The end of a piece in flight brings another attempt. */
static void
take_start_status(struct rq_transfer *transfer, int rc)
{
	struct ulnet_service *service = transfer->slot->service;

	if (UL_LIKELY(rc == 0))
		return;
	if (rc != -EAGAIN) {
		fail(transfer, rc);
	} else if (transfer->in_flight == 0) {
		ul_list_append(&service->unsent, &transfer->link);
		rq_resume_later(service);
	}
}

/* From the final event of a piece: go on with the transfer, or finish it. */
static void
continue_transfer(struct rq_transfer *transfer)
{
	struct ulnet_service *service = transfer->slot->service;

	service->busy++;
	if (transfer->status == 0 && transfer->started != transfer->buf.length)
		take_start_status(transfer, start_pieces(transfer, ulnet_time_ns(service->core)));
	else if (transfer->in_flight == 0)
		finish(transfer);
	if (UL_UNLIKELY(!ul_list_empty(&service->unsent) || service->core_gone))
		rq_resume(service, 1);
	service->busy--;
}

static void
on_piece(const struct ulnet_event *event, void *arg)
{
	struct rq_piece *piece = arg;
	struct rq_transfer *transfer = piece->transfer;

	if (UL_UNLIKELY(event->status != 0 || event->length != event->requested))
		fail(transfer, event->status != 0 ? event->status : -EPROTO);
	transfer->in_flight &= ~(1U << (piece - transfer->pieces));
	continue_transfer(transfer);
}

void
rq_resume(struct ulnet_service *service, unsigned patience)
{
	struct rq_transfer *transfer;

	/* Descriptors may be short for one peer only, so a refused transfer goes to the back. */
	while (patience != 0 &&
	       (transfer = UL_LIST_FIRST(&service->unsent, struct rq_transfer, link)) != NULL) {
		int rc = service->core_gone ? -ESHUTDOWN
					    : start_pieces(transfer, ulnet_time_ns(service->core));

		patience -= rc == -EAGAIN;
		ul_list_remove(&transfer->link);
		take_start_status(transfer, rc);
	}
	while ((transfer = UL_LIST_FIRST(&service->ended, struct rq_transfer, link)) != NULL) {
		ul_list_remove(&transfer->link);
		finish(transfer);
	}
}

void
rq_cancel(struct rq_slot *slot)
{
	for (unsigned i = 0; i < ULNET_MAX_TRANSFERS; i++) {
		struct rq_transfer *transfer = &slot->transfers[i];

		if (!(slot->under_way >> i & 1))
			continue;
		/* A transfer that has started all its pieces may yet succeed. */
		if (transfer->started != transfer->buf.length || transfer->buf.length == 0)
			fail(transfer, -ECANCELED);
		else
			cancel_pieces(transfer);
	}
}

void
rq_send_reply(struct rq_slot *slot, enum rq_kind kind, const struct ulnet_buf *buf,
	      ulnet_request_done_fn *fn, uint64_t now)
{
	struct rq_transfer *transfer = take_transfer(slot, kind, 0, buf, fn, NULL);

	if (UL_UNLIKELY(slot->service->core_gone)) {
		transfer->status = -ESHUTDOWN;
		finish(transfer);
	} else {
		take_start_status(transfer, start_pieces(transfer, now));
	}
}

static void
pull_inline(struct rq_transfer *transfer)
{
	const struct rq_slot *slot = transfer->slot;
	const struct ulnet_buf *buf = &transfer->buf;
	uint64_t offset = rq_wire_length(buf, transfer->offset);
	uint32_t length = ul_buf_length(buf);
	struct ul_pi_fault fault;

	transfer->status = offset + length > le32toh(slot->in.inline_length)
				   ? -EPROTO
				   : ul_buf_probe(slot->service->core, buf, 0, length, true);
	if (transfer->status == 0)
		transfer->status = ul_buf_write(buf, 0, slot->inline_data + offset, length, &fault);
	transfer->started = buf->length;
	finish_later(transfer);
}

/* If the sink expires, the data is held up or was lost, and GETs ask for it. */
static void
on_unsolicited(const struct ulnet_event *event, void *arg)
{
	struct rq_transfer *transfer = arg;

	if (event->type == ULNET_EVENT_PUT && event->status == 0) {
		transfer->started = transfer->buf.length;
		if (event->length != ul_buf_length(&transfer->buf))
			transfer->status = -EPROTO;
	} else if (transfer->started == 0 && transfer->status == 0 && event->status != -ETIMEDOUT) {
		transfer->status = event->status;
	}
	if (event->type != ULNET_EVENT_UNLINK)
		return;
	if (transfer->started == 0)
		transfer->slot->reply.flags &= ~(uint32_t)RQ_PULLED_AT_ONCE;
	transfer->in_flight = 0;
	continue_transfer(transfer);
}

static int
expose_sink(struct rq_transfer *transfer, uint64_t now)
{
	const struct rq_slot *slot = transfer->slot;
	const struct ulnet_request *request = &slot->request;
	struct ulnet_exposure exposure = {
		.size = sizeof(exposure),
		.flags = ULNET_EXPOSE_PUT | ULNET_EXPOSE_TRUNCATE | ULNET_EXPOSE_AUTO_UNLINK,
		.peer = request->peer,
		.portal = ULNET_REPLY_PORTAL,
		.match_bits = rq_sink_bits(request->client, slot->call),
		.threshold = 1,
		.buf = transfer->buf,
		.fn = on_unsolicited,
		.arg = transfer,
		.timeout_ms = (uint32_t)UL_MIN(UL_DIV_UP(request->deadline_ns - now, UL_MS),
					       RQ_UNSOLICITED_MS),
	};
	int rc = ulnet_expose(slot->service->core, &exposure, &transfer->pieces[0].handle);

	transfer->in_flight = rc == 0;
	return rc;
}

/* Returns false if the pull needs GETs. */
static bool
pull_without_asking(struct rq_transfer *transfer, uint64_t now)
{
	struct rq_slot *slot = transfer->slot;

	if (slot->in.inline_length != 0) {
		pull_inline(transfer);
		return true;
	}
	if (!slot->in_time || transfer->buf.length != slot->request.bulk_length ||
	    transfer->buf.length == 0)
		return false;
	slot->in_time = false;
	if ((slot->in.flags & RQ_UNSOLICITED) && expose_sink(transfer, now) != 0)
		return false;
	slot->reply.flags |= RQ_PULLED_AT_ONCE;
	return slot->in.flags & RQ_UNSOLICITED;
}

int
rq_check_range(const struct ulnet_request *request, uint32_t access, uint32_t offset,
	       const struct ulnet_buf *buf)
{
	uint64_t end = (uint64_t)offset + buf->length;
	uint32_t block = buf->pi != NULL ? buf->pi->block_size : 1;

	if (block == 0 || offset % block != 0)
		return -EINVAL;
	if (!(request->access & access))
		return -EACCES;
	if (end > request->bulk_length || rq_wire_length(buf, (uint32_t)end) > UINT32_MAX)
		return -ERANGE;
	if (rq_wire_length(buf, buf->length) <= ULNET_MAX_PAYLOAD)
		return 0;
	/* A piece's place in the buffer must fit in ulnet_buf.offset. */
	return (uint64_t)buf->offset + buf->length > UINT32_MAX ? -EMSGSIZE : ul_buf_check(buf);
}

static int
begin(struct ulnet_request *request, enum rq_kind kind, uint32_t offset,
      const struct ulnet_buf *buf, ulnet_request_done_fn *fn, void *arg)
{
	struct rq_transfer *transfer;
	struct rq_slot *slot;
	uint64_t now;
	int rc;

	if (request == NULL || buf == NULL || fn == NULL)
		return -EINVAL;
	slot = rq_slot_of(request);
	if (slot->state != RQ_HELD)
		return -EINVAL;
	if (slot->under_way == ALL_TRANSFERS)
		return -EBUSY;
	if (slot->service->stopping)
		return -ESHUTDOWN;
	rc = rq_check_range(request, kind == RQ_PULL ? ULNET_BULK_PULL : ULNET_BULK_PUSH, offset,
			    buf);
	if (rc == 0)
		rc = ul_buf_check(buf);
	if (rc != 0)
		return rc;
	now = slot->in.inline_length != 0 ? rq_now(slot->service)
					  : ulnet_time_ns(slot->service->core);
	if (now >= request->deadline_ns)
		return -ETIMEDOUT;
	transfer = take_transfer(slot, kind, offset, buf, fn, arg);
	if (kind == RQ_PULL && pull_without_asking(transfer, now))
		return 0;
	rc = start_pieces(transfer, now);
	if (rc != 0 && rc != -EAGAIN && transfer->in_flight == 0) {
		put_transfer(transfer);
		return rc;
	}
	take_start_status(transfer, rc);
	return 0;
}

int
ulnet_request_pull(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		   ulnet_request_done_fn *fn, void *arg)
{
	return begin(request, RQ_PULL, offset, buf, fn, arg);
}

int
ulnet_request_push(struct ulnet_request *request, uint32_t offset, const struct ulnet_buf *buf,
		   ulnet_request_done_fn *fn, void *arg)
{
	return begin(request, RQ_PUSH, offset, buf, fn, arg);
}
