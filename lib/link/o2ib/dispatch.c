/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a core's connections takes a request, and the requests that wait for one. */
#include "link/o2ib/conn.h"

#define REROUTE_BUDGET 256

static struct ul_list *
bucket(struct ul_list *table, uint64_t nid)
{
	return &table[ul_hash(nid, O2IB_BUCKET_BITS)];
}

struct ul_list *
o2ib_dispatch_bucket(struct o2ib_ni_core *ni_core, uint64_t nid)
{
	return bucket(ni_core->conn_table, nid);
}

/* Several connections to one peer are used in turn. */
static struct o2ib_conn *
find_conn(struct o2ib_ni_core *ni_core, uint64_t nid)
{
	struct ul_list *conns = bucket(ni_core->conn_table, nid);
	struct o2ib_conn *first = NULL;

	UL_LIST_FOREACH(node, conns) {
		struct o2ib_conn *conn = UL_CONTAINER(node, struct o2ib_conn, table_link);

		if (conn->format.peer != nid)
			continue;
		if (first != NULL) {
			ul_list_move(conns, &first->table_link);
			return first;
		}
		first = conn;
	}
	ni_core->recent = first;
	return first;
}

static struct o2ib_dial *
find_dial(struct o2ib_ni_core *ni_core, uint64_t nid)
{
	UL_LIST_FOREACH(node, bucket(ni_core->dial_table, nid))
		if (UL_CONTAINER(node, struct o2ib_dial, table_link)->nid == nid)
			return UL_CONTAINER(node, struct o2ib_dial, table_link);
	return NULL;
}

static struct o2ib_dial *
start_dial(struct o2ib_ni_core *ni_core, uint64_t nid)
{
	struct ulnet_core *core = ni_core->base.core;
	struct o2ib_dial *dial = ul_pool_get(ni_core->dial_pool);

	if (dial == NULL) {
		if (ul_list_empty(&ni_core->dial_waiter.link))
			ul_pool_wait(ni_core->dial_pool, &ni_core->dial_waiter, false);
		return NULL;
	}
	dial->ni_core = ni_core;
	dial->nid = nid;
	ul_list_init(&dial->queue);
	ul_list_append(bucket(ni_core->dial_table, nid), &dial->table_link);
	ul_list_append(&ni_core->dials, &dial->ni_core_link);
	ul_exec_send(&core->exec, &core->runtime->control, &dial->call, o2ib_dial_requested);
	return dial;
}

bool
o2ib_dispatch(struct o2ib_ni_core *ni_core, struct ul_tx *tx)
{
	struct o2ib_conn *conn = find_conn(ni_core, tx->nid);
	struct o2ib_dial *dial;

	if (conn != NULL)
		return o2ib_conn_send(conn, tx);
	dial = find_dial(ni_core, tx->nid);
	if (dial == NULL && !ni_core->base.core->closing)
		dial = start_dial(ni_core, tx->nid);
	tx->carrier = NULL;
	ul_list_append(dial != NULL ? &dial->queue : &ni_core->undialled, &tx->link);
	return false;
}

void
o2ib_dispatch_again(struct o2ib_ni_core *ni_core, struct ul_list *queue)
{
	if (!ul_list_empty(queue)) {
		ul_list_splice(&ni_core->undispatched, queue);
		ni_core->base.core->unflushed = true;
	}
}

void
o2ib_dispatch_queued(struct o2ib_ni_core *ni_core)
{
	for (unsigned n = 0; !ul_list_empty(&ni_core->undispatched); n++) {
		struct ul_tx *tx = UL_CONTAINER(ni_core->undispatched.next, struct ul_tx, link);

		if (n == REROUTE_BUDGET) {
			ni_core->base.core->unflushed = true;
			return;
		}
		ul_list_remove(&tx->link);
		if (o2ib_dispatch(ni_core, tx))
			ul_tx_done(tx, 0);
	}
}

void
o2ib_dispatch_add(struct o2ib_conn *conn)
{
	struct o2ib_ni_core *ni_core = conn->ni_core;
	struct o2ib_dial *dial = find_dial(ni_core, conn->format.peer);

	ul_list_append(bucket(ni_core->conn_table, conn->format.peer), &conn->table_link);
	ni_core->recent = NULL;
	/* Whoever dialled this one: our own dial may be stuck. */
	if (dial != NULL) {
		ul_list_splice(&dial->queue, &ni_core->undispatched);
		o2ib_dispatch_again(ni_core, &dial->queue);
	}
}

void
o2ib_dispatch_remove(struct o2ib_conn *conn)
{
	ul_list_remove(&conn->table_link);
	if (conn->ni_core->recent == conn)
		conn->ni_core->recent = NULL;
}

static void
fail_all(struct ul_list *queue, int status)
{
	UL_LIST_FOREACH(node, queue) {
		ul_list_remove(node);
		ul_tx_done(UL_CONTAINER(node, struct ul_tx, link), status);
	}
}

void
o2ib_dial_answered(struct ul_call *call)
{
	struct o2ib_dial *dial = UL_CONTAINER(call, struct o2ib_dial, call);
	struct o2ib_ni_core *ni_core = dial->ni_core;

	ul_list_remove(&dial->table_link);
	ul_list_remove(&dial->ni_core_link);
	if (dial->status != 0)
		fail_all(&dial->queue, dial->status);
	else
		o2ib_dispatch_again(ni_core, &dial->queue);
	ul_pool_put(ni_core->dial_pool, dial);
}

bool
o2ib_dispatch_close(struct o2ib_ni_core *ni_core, bool force)
{
	bool empty = true;

	fail_all(&ni_core->undialled, -ESHUTDOWN);
	if (force)
		fail_all(&ni_core->undispatched, -ESHUTDOWN);
	UL_LIST_FOREACH(node, &ni_core->dials) {
		struct o2ib_dial *dial = UL_CONTAINER(node, struct o2ib_dial, ni_core_link);

		if (force)
			fail_all(&dial->queue, -ESHUTDOWN);
		empty = empty && ul_list_empty(&dial->queue);
	}
	return empty && ul_list_empty(&ni_core->undispatched);
}
