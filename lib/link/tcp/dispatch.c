/* SPDX-License-Identifier: BSD-3-Clause */
/* Which socket takes a request, and the requests that wait for one. */
#include "link/tcp/conn.h"

#define REROUTE_BUDGET 256

static struct ul_list *
bucket(struct ul_list *table, uint64_t nid)
{
	return &table[ul_hash(nid, UL_TCP_BUCKET_BITS)];
}

static struct tcp_view *
find_view(struct tcp_ni_core *ni_core, uint64_t nid)
{
	UL_LIST_FOREACH(node, bucket(ni_core->view_table, nid))
		if (UL_CONTAINER(node, struct tcp_view, table_link)->nid == nid)
			return UL_CONTAINER(node, struct tcp_view, table_link);
	return NULL;
}

static struct tcp_dial *
find_dial(struct tcp_ni_core *ni_core, uint64_t nid)
{
	UL_LIST_FOREACH(node, bucket(ni_core->dial_table, nid))
		if (UL_CONTAINER(node, struct tcp_dial, table_link)->nid == nid)
			return UL_CONTAINER(node, struct tcp_dial, table_link);
	return NULL;
}

static void
starve(struct tcp_ni_core *ni_core, struct ul_tx *tx, struct ul_pool_set *pool,
       struct ul_pool_waiter *waiter)
{
	ul_list_append(&ni_core->starved, &tx->link);
	if (ul_list_empty(&waiter->link))
		ul_pool_wait(pool, waiter, false);
}

static struct tcp_dial *
start_dial(struct tcp_ni_core *ni_core, uint64_t nid)
{
	struct tcp_dial *dial = ul_pool_get(ni_core->dial_pool);

	if (dial == NULL)
		return NULL;
	dial->ni_core = ni_core;
	dial->nid = nid;
	ul_list_init(&dial->queue);
	ul_list_append(bucket(ni_core->dial_table, nid), &dial->table_link);
	ul_list_append(&ni_core->dials, &dial->ni_core_link);
	ul_exec_send(ul_tcp_exec(ni_core), ul_tcp_control_exec(ni_core), &dial->call,
		     ul_tcp_dial_requested);
	return dial;
}

static UL_COLD void
await_view(struct tcp_ni_core *ni_core, struct ul_tx *tx)
{
	struct tcp_dial *dial = find_dial(ni_core, tx->nid);

	if (dial == NULL && !ni_core->base.core->closing)
		dial = start_dial(ni_core, tx->nid);
	if (dial != NULL)
		ul_list_append(&dial->queue, &tx->link);
	else if (ni_core->base.core->closing)
		ul_list_append(&ni_core->starved, &tx->link);
	else
		starve(ni_core, tx, ni_core->dial_pool, &ni_core->dial_waiter);
}

/* A ulnet peer answers on the socket that was asked, so its GETs count as their answers do. */
static UL_INLINE bool
is_bulk(const struct tcp_ni_core *ni_core, const struct ul_hdr *hdr, bool extended)
{
	return UL_TCP_HEAD_SIZE + (hdr->length | (extended ? hdr->wanted : 0)) >= ni_core->min_bulk;
}

/* Higher is better: the right type, and then this core's own. Any socket will do. */
static unsigned
merit(const struct tcp_view *view, const struct tcp_conn *conn, enum tcp_type wanted)
{
	unsigned fit = conn->type == wanted ? 2 : conn->type != UL_TCP_BULK_IN;

	return 1 + 2 * fit + (conn->view == view);
}

/* Sockets that are equally good take turns. */
static struct tcp_conn *
choose(struct tcp_view *view, const struct ul_hdr *hdr)
{
	struct tcp_conn *newest = atomic_load_explicit(&view->set->newest, memory_order_acquire);
	bool bulk = is_bulk(view->ni_core, hdr, newest->format.extended);
	struct tcp_conn *last = bulk && view->last_bulk != NULL ? view->last_bulk : newest;
	struct tcp_conn *conn = last, *best = last;
	unsigned most = 0;

	do {
		unsigned value;

		conn = conn->older != NULL ? conn->older : newest;
		value = merit(view, conn, bulk ? UL_TCP_BULK_OUT : UL_TCP_CONTROL);
		if (value > most) {
			most = value;
			best = conn;
		}
	} while (conn != last);
	if (bulk)
		view->last_bulk = best;
	return best;
}

/* Protection information can fail, which is not for a call to send to report. */
static UL_INLINE bool
try_batch(struct tcp_view *view, struct tcp_conn *conn, struct ul_tx *tx)
{
	const struct ul_hdr *hdr = &tx->hdr;
	uint8_t *payload;

	if (UL_UNLIKELY(!ul_tcp_fits(conn, hdr->length) || tx->buf->pi != NULL))
		return false;
	if (UL_LIKELY(!(conn->flow.peer_lazy >> hdr->portal & 1))) {
		payload = ul_tcp_batch(conn, hdr);
	} else if (ul_tcp_take_credit(conn, hdr)) {
		payload = ul_tcp_batch(conn, hdr);
		ul_tcp_head_retype(payload - UL_TCP_HEAD_SIZE, UL_TCP_FRAME_CREDITED, 0);
	} else {
		return false;
	}
	ul_buf_read(tx->buf, 0, payload, hdr->length, &tx->fault);
	if (hdr->handle != UL_NO_HANDLE)
		ul_list_append(&view->awaiting, &tx->link);
	return true;
}

static UL_NOINLINE bool
dispatch(struct tcp_ni_core *ni_core, struct ul_tx *tx)
{
	struct tcp_view *view = ni_core->recent;
	struct tcp_conn *conn;

	tx->carrier = NULL;
	if (view == NULL || view->nid != tx->nid)
		view = find_view(ni_core, tx->nid);
	if (view == NULL) {
		await_view(ni_core, tx);
		return false;
	}
	ni_core->recent = view;
	conn = choose(view, &tx->hdr);
	if (conn->view == view && try_batch(view, conn, tx))
		return true;
	if (!ul_tcp_parcel_send(view, conn, tx))
		starve(ni_core, tx, ni_core->parcel_pool, &ni_core->parcel_waiter);
	return false;
}

bool
ul_tcp_send(struct ul_ni_core *base, struct ul_tx *tx)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);
	struct tcp_view *view = ni_core->recent;

	if (UL_LIKELY(view != NULL && view->nid == tx->nid && view->control != NULL &&
		      !is_bulk(ni_core, &tx->hdr, true) && try_batch(view, view->control, tx)))
		return true;
	return dispatch(ni_core, tx);
}

void
ul_tcp_abort_tx(struct ul_ni_core *base, struct ul_tx *tx, int status)
{
	(void)base;
	if (tx->carrier != NULL) {
		ul_tcp_parcel_abort(tx->carrier, status);
	} else {
		ul_list_remove(&tx->link);
		ul_tx_done(tx, status);
	}
}

void
ul_tcp_overdue(struct ul_ni_core *base, uint64_t nid)
{
	struct tcp_view *view = find_view(ul_tcp_ni_core_of(base), nid);

	if (view != NULL)
		view->overdue = true;
}

void
ul_tcp_dispatch_again(struct tcp_ni_core *ni_core, struct ul_list *queue)
{
	if (!ul_list_empty(queue)) {
		ul_list_splice(&ni_core->undispatched, queue);
		ni_core->base.core->unflushed = true;
	}
}

void
ul_tcp_dispatch_queued(struct tcp_ni_core *ni_core)
{
	for (unsigned n = 0; !ul_list_empty(&ni_core->undispatched); n++) {
		struct ul_tx *tx = UL_CONTAINER(ni_core->undispatched.next, struct ul_tx, link);

		if (n == REROUTE_BUDGET) {
			ni_core->base.core->unflushed = true;
			return;
		}
		ul_list_remove(&tx->link);
		if (dispatch(ni_core, tx))
			ul_tx_done(tx, 0);
	}
}

void
ul_tcp_dispatch_add(struct tcp_view *view)
{
	struct tcp_ni_core *ni_core = view->ni_core;
	struct tcp_dial *dial = find_dial(ni_core, view->nid);

	ul_list_prepend(bucket(ni_core->view_table, view->nid), &view->table_link);
	ni_core->recent = view;
	if (dial != NULL)
		ul_tcp_dispatch_again(ni_core, &dial->queue);
}

void
ul_tcp_dispatch_remove(struct tcp_view *view)
{
	ul_list_remove(&view->table_link);
	if (view->ni_core->recent == view)
		view->ni_core->recent = NULL;
}

static void
fail_all(struct ul_list *queue, int status)
{
	UL_LIST_FOREACH(node, queue) {
		ul_list_remove(node);
		ul_tx_done(UL_CONTAINER(node, struct ul_tx, link), status);
	}
}

/* To dial again for a set that has closed already could go on for ever. */
void
ul_tcp_dial_answered(struct ul_call *call)
{
	struct tcp_dial *dial = UL_CONTAINER(call, struct tcp_dial, call);
	struct tcp_ni_core *ni_core = dial->ni_core;

	ul_list_remove(&dial->table_link);
	ul_list_remove(&dial->ni_core_link);
	if (dial->status == 0)
		ul_tcp_view_join(dial->view);
	if (dial->status != 0)
		fail_all(&dial->queue, dial->status);
	else if (dial->view->state != UL_TCP_VIEW_OPEN)
		fail_all(&dial->queue, dial->view->status);
	else
		ul_tcp_dispatch_again(ni_core, &dial->queue);
	ul_pool_put(ni_core->dial_pool, dial);
}

bool
ul_tcp_dispatch_close(struct tcp_ni_core *ni_core, bool force)
{
	bool empty = true;

	UL_LIST_FOREACH(node, &ni_core->starved) {
		struct ul_tx *tx = UL_CONTAINER(node, struct ul_tx, link);

		if (force || find_view(ni_core, tx->nid) == NULL) {
			ul_list_remove(node);
			ul_tx_done(tx, -ESHUTDOWN);
		}
	}
	if (force)
		fail_all(&ni_core->undispatched, -ESHUTDOWN);
	UL_LIST_FOREACH(node, &ni_core->dials) {
		struct tcp_dial *dial = UL_CONTAINER(node, struct tcp_dial, ni_core_link);

		if (force)
			fail_all(&dial->queue, -ESHUTDOWN);
		empty = empty && ul_list_empty(&dial->queue);
	}
	return empty && ul_list_empty(&ni_core->undispatched) && ul_list_empty(&ni_core->starved);
}
