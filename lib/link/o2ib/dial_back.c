/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reaching a process NID, which has no listener, from a core that has no connection to it. The
 * request travels on a connection that exists, and the process dials the core that wants it:
 *
 *   server: control thread -> the core of a connection -> control message
 *   client: the core of that connection -> control thread -> CONNREQ with wanted_core
 */
#include "link/o2ib/control.h"

/* A connection that brings no dial this soon may lead to a thread that is not polling. */
#define ASK_NEXT_MS 50

/* Add @cores to the request, and send its call unless that is on its way already. */
static void
send_request(struct o2ib_dial_back *request, const struct ul_core_set *cores, struct ul_exec *from,
	     struct ul_exec *to, ul_call_fn *fn)
{
	for (unsigned i = 0; i < UL_CORE_WORDS; i++)
		atomic_fetch_or(&request->cores.words[i], cores->words[i]);
	if (!atomic_exchange(&request->sent, true))
		ul_exec_send(from, to, &request->call, fn);
}

/* Move the request's cores into @cores. */
static void
take_request(struct o2ib_dial_back *request, struct ul_core_set *cores)
{
	request->sent = false;
	for (unsigned i = 0; i < UL_CORE_WORDS; i++)
		cores->words[i] |= atomic_exchange(&request->cores.words[i], 0);
}

/* Thread: the server's core of the connection. */
static void
tell_peer(struct ul_call *call)
{
	struct o2ib_conn *conn = UL_CONTAINER(call, struct o2ib_conn, calls.dial_back.call);

	take_request(&conn->calls.dial_back, &conn->ctrl.dial_back);
	if (conn->state == O2IB_CONN_OPEN) {
		conn->ctrl_due = true;
		o2ib_mark_queued(conn);
	}
}

static void
ask(struct o2ib_cm *cm, const struct ul_core_set *cores)
{
	send_request(&cm->conn.calls.dial_back, cores, &cm->ni->runtime->control,
		     &cm->ni_core->base.core->exec, tell_peer);
}

void
o2ib_probe(struct o2ib_cm *cm)
{
	ask(cm, &(struct ul_core_set){0});
}

static bool
serves(const struct o2ib_cm *cm, const struct ul_dial *dial)
{
	return cm->state == O2IB_CM_ESTABLISHED &&
	       (dial->peer_core == 0 || dial->peer_core == cm->params.peer_core);
}

/*
 * Ask on the next connection that can bring the dial. Each connection is asked once, so that a
 * stopped peer's receives do not fill with control messages.
 */
static void
ask_next(struct ul_timer *timer)
{
	struct o2ib_cm *waiter = UL_CONTAINER(timer, struct o2ib_cm, retry);
	struct ul_exec *control = &waiter->ni->runtime->control;
	struct ul_core_set cores = {0};
	bool connected = false;

	ul_core_set_add(&cores, waiter->ni_core->base.core->index);
	UL_LIST_FOREACH(node, &waiter->peer->conns) {
		struct o2ib_cm *cm = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		if (!serves(cm, waiter->dial))
			continue;
		connected = true;
		if (cm->serial > waiter->asked) {
			waiter->asked = cm->serial;
			ask(cm, &cores);
			break;
		}
	}
	if (connected)
		ul_timer_start(&control->timers, timer, ASK_NEXT_MS);
	else
		o2ib_cm_discard(waiter, waiter->dial->peer_core != 0 ? 0 : -EHOSTDOWN);
}

static void
waited_in_vain(struct ul_timer *timer)
{
	struct o2ib_cm *waiter = UL_CONTAINER(timer, struct o2ib_cm, limit);

	ul_dial_failed(waiter->peer, -ETIMEDOUT, NULL, false);
	o2ib_cm_discard(waiter, -ETIMEDOUT);
}

void
o2ib_await_dial_back(struct ul_dial *dial, struct ul_peer_ni *peer)
{
	struct o2ib_cm *waiter =
		o2ib_cm_create(o2ib_ni_core_of(dial->ni_core), peer, waited_in_vain);

	if (waiter == NULL) {
		ul_dial_answer(dial, -ENOBUFS);
		return;
	}
	waiter->dial = dial;
	o2ib_cm_set_state(waiter, O2IB_CM_AWAITING_DIAL);
	ul_timer_init(&waiter->retry, ask_next);
	ask_next(&waiter->retry);
}

void
o2ib_dialled_back(const struct o2ib_cm *cm)
{
	UL_LIST_FOREACH(node, &cm->peer->conns) {
		struct o2ib_cm *waiter = UL_CONTAINER(node, struct o2ib_cm, peer_link);

		if (waiter->state == O2IB_CM_AWAITING_DIAL && waiter->ni_core == cm->ni_core &&
		    serves(cm, waiter->dial))
			o2ib_cm_discard(waiter, 0);
	}
}

/* Thread: the client's control thread. */
static void
dial_cores(struct ul_call *call)
{
	struct o2ib_cm *cm = UL_CONTAINER(call, struct o2ib_cm, conn.calls.dial_back.call);
	struct ul_core_set cores = {0};

	take_request(&cm->conn.calls.dial_back, &cores);
	if (cm->state != O2IB_CM_ESTABLISHED)
		return;
	for (unsigned index = 0; index < UL_MAX_CORES; index++)
		if (ul_core_set_has(&cores, index))
			o2ib_start_dial(cm->ni_core, cm->peer, NULL, index + 1);
}

void
o2ib_dial_back_requested(struct o2ib_conn *conn, const struct ul_core_set *cores)
{
	struct ul_exec *exec = o2ib_exec(conn);

	if (ul_nid_process(conn->params.format.self) != 0 && conn->state == O2IB_CONN_OPEN &&
	    (cores->words[0] | cores->words[1]) != 0)
		send_request(&conn->calls.dial_back, cores, exec, &exec->runtime->control,
			     dial_cores);
}
