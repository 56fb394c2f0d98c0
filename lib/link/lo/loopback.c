/* SPDX-License-Identifier: BSD-3-Clause */
/* The link to 0@lo and to the engine's own NIDs: one copy, from buffer to buffer. */
#include <stdio.h>

#include "link/link.h"
#include "mem/pool.h"
#include "mem/probe.h"

#define LOOPS_PER_POOL 32
#define BUDGET 16

/*
 * With this many PUTs parked on a portal, further PUTs to that portal are paused, which leaves pool
 * items for other requests.
 */
#define PARKED_PER_PORTAL 2048

/* A request on its way from the initiator to the target, which are both on this node. */
struct loop {
	struct ul_pool_item item;
	struct ul_list link;
	struct ul_tx *tx; /* NULL once the initiator has given up */
	bool deferred, parked;
	bool unmapped; /* the initiator's buffer would fault */
	struct ul_rx rx;
	uint8_t room[ULNET_MAX_EAGER];
};

struct lo_ni_core {
	struct ul_ni_core base;
	struct ul_channel channel; /* the only channel, which is always open */
	struct ul_pool_set *pool;
	struct ul_list queue; /* of struct ul_tx */
	struct ul_list loops;
	struct ul_list paused[ULNET_PORTALS]; /* of struct ul_tx: see PARKED_PER_PORTAL */
	uint32_t parked[ULNET_PORTALS];
	struct ul_pool_waiter waiter;
	struct ul_call call;
	bool scheduled;
};

static struct lo_ni_core *
lo_of(struct ul_ni_core *ni_core)
{
	return UL_CONTAINER(ni_core, struct lo_ni_core, base);
}

static void run_queue(struct ul_call *call);

static void
schedule(struct lo_ni_core *lo)
{
	if (!lo->scheduled)
		ul_exec_send(&lo->base.core->exec, &lo->base.core->exec, &lo->call, run_queue);
	lo->scheduled = true;
}

static void
unpark(struct lo_ni_core *lo, uint32_t portal)
{
	if (--lo->parked[portal] > PARKED_PER_PORTAL / 2 || ul_list_empty(&lo->paused[portal]))
		return;
	/* The paused PUTs are older than the queued requests, so they go in front. */
	ul_list_splice(&lo->paused[portal], &lo->queue);
	ul_list_splice(&lo->queue, &lo->paused[portal]);
	schedule(lo);
}

static bool
is_paused(const struct lo_ni_core *lo, const struct ul_hdr *hdr)
{
	return hdr->type == UL_HDR_PUT && (lo->parked[hdr->portal] >= PARKED_PER_PORTAL ||
					   !ul_list_empty(&lo->paused[hdr->portal]));
}

static int
copy(struct loop *loop)
{
	struct ul_rx *rx = &loop->rx;
	struct ul_tx *tx = loop->tx;
	bool put = rx->hdr.type == UL_HDR_PUT;
	int rc;

	loop->unmapped = ul_buf_probe(rx->ni_core->core, tx->buf, 0, rx->length, !put) != 0;
	if (loop->unmapped)
		return -EREMOTEIO;
	rc = ul_buf_probe(rx->ni_core->core, rx->buf, rx->offset, rx->length, put);
	if (rc != 0)
		return rc;
	if (put)
		return ul_buf_copy(rx->buf, rx->offset, &rx->fault, tx->buf, 0, &tx->fault,
				   rx->length);
	return ul_buf_copy(tx->buf, 0, &tx->fault, rx->buf, rx->offset, &rx->fault, rx->length);
}

static void
finish(struct loop *loop)
{
	const struct ul_rx *rx = &loop->rx;
	struct ul_tx *tx = loop->tx;
	int status = rx->status == -EFAULT ? -EREMOTEIO : rx->status;

	if (loop->unmapped)
		status = -EFAULT;
	if (tx != NULL && !rx->matched && status == -ENOBUFS) {
		ul_tx_failed(tx, status, UL_LEFT_YES);
	} else if (tx != NULL && status != 0 && (tx->fault.field != 0 || loop->unmapped)) {
		/* A fault in the initiator's own buffer fails its operation, ACK or not. */
		ul_tx_failed(tx, status, UL_LEFT_PERHAPS);
	} else if (tx != NULL) {
		/* The copy stands for the REPLY of a GET that has succeeded. */
		if (rx->answer_due || rx->hdr.type == UL_HDR_GET)
			ul_tx_answered(tx, status, rx->length);
		ul_tx_sent(&lo_of(rx->ni_core)->channel, tx);
	}
	if (loop->parked)
		unpark(lo_of(rx->ni_core), rx->hdr.portal);
	ul_list_remove(&loop->link);
	ul_pool_put(lo_of(rx->ni_core)->pool, loop);
}

static void
lo_resume(struct ul_rx *rx, enum ul_verdict verdict)
{
	struct loop *loop = UL_CONTAINER(rx, struct loop, rx);

	loop->deferred = verdict == UL_RX_LATER;
	if (verdict == UL_RX_LATER)
		ul_lnet_defer(rx);
	else if (verdict == UL_RX_MOVE)
		ul_lnet_moved(rx, loop->tx != NULL ? copy(loop) : -ECANCELED);
	else
		finish(loop);
}

static void
deliver(struct lo_ni_core *lo, struct loop *loop, struct ul_tx *tx)
{
	ul_list_remove(&tx->link);
	ul_list_append(&lo->loops, &loop->link);
	tx->carrier = loop;
	loop->tx = tx;
	loop->unmapped = false;
	loop->parked = false;
	loop->rx.hdr = tx->hdr;
	loop->rx.from = tx->nid;
	loop->rx.payload = NULL;
	loop->rx.room = loop->room;
	loop->rx.takes_failures = true;
	loop->rx.ni_core = &lo->base;
	ul_count(&lo->base.counters.send_count, 1);
	ul_count(&lo->base.counters.send_length, tx->hdr.length);
	lo_resume(&loop->rx, ul_lnet_receive(&loop->rx));
}

static void
run_queue(struct ul_call *call)
{
	struct lo_ni_core *lo = UL_CONTAINER(call, struct lo_ni_core, call);

	lo->scheduled = false;
	for (unsigned n = 0; !ul_list_empty(&lo->queue); n++) {
		struct ul_tx *tx = UL_CONTAINER(lo->queue.next, struct ul_tx, link);
		struct loop *loop;

		if (n == BUDGET) {
			schedule(lo);
			return;
		}
		if (is_paused(lo, &tx->hdr)) {
			ul_list_move(&lo->paused[tx->hdr.portal], &tx->link);
			continue;
		}
		loop = ul_pool_get(lo->pool);
		if (loop == NULL) {
			ul_list_remove(&lo->waiter.link);
			ul_pool_wait(lo->pool, &lo->waiter, false);
			return;
		}
		deliver(lo, loop, tx);
	}
}

static void
pool_refilled(struct ul_pool_waiter *waiter)
{
	schedule(UL_CONTAINER(waiter, struct lo_ni_core, waiter));
}

static bool
lo_send(struct ul_channel *channel, struct ul_tx *tx)
{
	struct lo_ni_core *lo = lo_of(channel->ni_core);

	ul_list_append(&lo->queue, &tx->link);
	schedule(lo);
	return false;
}

static void
lo_abort_tx(struct ul_tx *tx, int status)
{
	struct loop *loop = tx->carrier;

	loop->tx = NULL;
	if (loop->deferred)
		ul_lnet_evict(&loop->rx);
	ul_tx_failed(tx, status, UL_LEFT_PERHAPS);
}

/* Nothing to abort: the copy is made as soon as the verdict arrives. */
static void
lo_abort_rx(struct ul_rx *rx, int status)
{
	(void)rx;
	(void)status;
}

/* The payload stays in the initiator's buffer, so the operation's deadline limits the wait. */
static bool
lo_park(struct ul_rx *rx)
{
	UL_CONTAINER(rx, struct loop, rx)->parked = true;
	lo_of(rx->ni_core)->parked[rx->hdr.portal]++;
	return true;
}

static bool
lo_close_ni_core(struct ul_ni_core *ni_core, bool force)
{
	struct lo_ni_core *lo = lo_of(ni_core);

	if (force)
		return true;
	UL_LIST_FOREACH(node, &lo->loops) {
		const struct loop *loop = UL_CONTAINER(node, struct loop, link);

		if (!loop->deferred || !loop->parked)
			return false;
	}
	return ul_list_empty(&lo->queue);
}

static int
lo_init_ni_core(struct ul_ni_core *ni_core)
{
	const struct ul_tunables *tunables = &ni_core->ni->tunables;
	struct lo_ni_core *lo = lo_of(ni_core);

	ul_channel_open(&lo->channel, ni_core, UL_NID_LO);
	ul_list_init(&lo->queue);
	ul_list_init(&lo->loops);
	for (unsigned i = 0; i < ULNET_PORTALS; i++)
		ul_list_init(&lo->paused[i]);
	ul_list_init(&lo->waiter.link);
	lo->waiter.fn = pool_refilled;
	return ul_pool_set_create(ni_core->core,
				  &(struct ul_pool_config){
					  .name = "loopback messages",
					  .item_size = sizeof(struct loop),
					  .per_pool = LOOPS_PER_POOL,
					  .max_items = LOOPS_PER_POOL * 4 * tunables->pool_growth,
					  .counters = &ni_core->counters,
				  },
				  &lo->pool);
}

static void
lo_fini_ni_core(struct ul_ni_core *ni_core)
{
	ul_pool_set_destroy(lo_of(ni_core)->pool);
}

static void
lo_start(struct ulnet_net *ni)
{
	ul_ni_set_up(ni, true);
}

static void
lo_describe(struct ulnet_net *ni, struct ulnet_net_info *info)
{
	(void)ni;
	snprintf(info->driver, sizeof(info->driver), "lo");
}

const struct ul_link ul_loopback_link = {
	.ni_core_size = sizeof(struct lo_ni_core),
	.init_ni_core = lo_init_ni_core,
	.fini_ni_core = lo_fini_ni_core,
	.start = lo_start,
	.describe = lo_describe,
	.close_ni_core = lo_close_ni_core,
	.send = lo_send,
	.abort_tx = lo_abort_tx,
	.abort_rx = lo_abort_rx,
	.park = lo_park,
	.resume = lo_resume,
};
