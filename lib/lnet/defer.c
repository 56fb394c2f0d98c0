/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A message that found no buffer on the core where it arrived, its home. It visits the other cores
 * that serve its portal, or for an answer the core of its operation, and comes home with a verdict.
 * If no core had a buffer, a PUT may be parked: it waits on a lazy portal until a buffer appears.
 * parked.c then picks the PUTs that a new buffer may match.
 */
#include "lnet/parked.h"
#include "lnet/portal.h"

#define RETRY_BUDGET 96 /* searches, and steps with offers */

/* In ul_lnet.lazy. */
#define LAZY_MARK 1U
#define LAZY_HOLD 2U

static struct ulnet_core *
home_of(const struct ul_rx *rx)
{
	return rx->ni_core->core;
}

static struct ul_portal *
portal_of(const struct ul_rx *rx)
{
	return &ul_lnet_core_of(home_of(rx))->portals[rx->hdr.portal];
}

static bool
is_lazy(const struct ul_runtime *runtime, unsigned portal)
{
	return ul_lnet_of(runtime)->lazy[portal] != 0;
}

uint64_t
ul_lnet_lazy_portals(const struct ul_rx *rx)
{
	uint64_t portals = 0;

	for (unsigned i = 0; i < ULNET_PORTALS; i++)
		portals |= (uint64_t)is_lazy(home_of(rx)->runtime, i) << i;
	return portals;
}

uint64_t
ul_lnet_waited_ns(const struct ulnet_core *core)
{
	uint64_t since = ul_lnet_core_of(core)->parked_at;

	return since != 0 ? UL_MAX(ul_now(core->runtime), since) - since : 0;
}

bool
ul_lnet_was_deferred(const struct ulnet_core *core)
{
	return ul_lnet_core_of(core)->deferred;
}

static enum ul_verdict
visit(struct ulnet_core *core, struct ul_rx *rx,
      enum ul_verdict (*fn)(struct ulnet_core *core, struct ul_rx *rx))
{
	enum ul_verdict verdict;

	ul_lnet_core_of(core)->parked_at = rx->parked_at;
	ul_lnet_core_of(core)->deferred = true;
	verdict = fn(core, rx);
	ul_lnet_core_of(core)->deferred = false;
	ul_lnet_core_of(core)->parked_at = 0;
	return verdict;
}

static void
count_waiting(struct ul_rx *rx, bool more)
{
	struct ulnet_core *home = home_of(rx);
	struct ul_portal *portal = portal_of(rx);

	if (more ? portal->lazy_count++ == 0 : --portal->lazy_count == 0)
		ul_shared_core_set_change(&ul_lnet_of(home->runtime)->waiters[rx->hdr.portal],
					  home->index, more);
}

/* The search has ended, with or without a match: give @rx back to the link. */
static void
conclude_with(struct ul_rx *rx, enum ul_verdict verdict, int refusal)
{
	if (rx->lazy)
		count_waiting(rx, false);
	if (rx->lazy && ul_rx_is_numbered(rx))
		ul_once_unpin(rx);
	if (rx->parked) {
		ul_parked_remove(rx);
		ul_timer_stop(&rx->timer);
		ul_count(&rx->ni_core->counters.parked, -1);
	}
	if (!rx->matched && (rx->resent || rx->tried_parking)) {
		rx->status = rx->resent ? -EAGAIN : refusal;
		ul_rx_decide_answer(rx, !rx->resent);
	}
	if (verdict == UL_RX_DONE)
		rx->parked_at = 0;
	ul_rx_resume(rx, verdict);
}

static void
conclude(struct ul_rx *rx, enum ul_verdict verdict)
{
	conclude_with(rx, verdict, -ENOBUFS);
}

/* A numbered PUT that has only lost its connection is sent again, by another. */
static void
give_up(struct ul_rx *rx)
{
	bool again = ul_hdr_is_numbered(&rx->hdr) && !rx->expired &&
		     is_lazy(home_of(rx)->runtime, rx->hdr.portal);

	if (!rx->resent)
		ul_rx_drop(home_of(rx), rx);
	conclude_with(rx, UL_RX_DONE, again ? -ECONNABORTED : -ENOBUFS);
}

static void
on_evicted(struct ul_call *call)
{
	give_up(UL_CONTAINER(call, struct ul_rx, call));
}

void
ul_lnet_evict(struct ul_rx *rx)
{
	if (ul_rx_is_in_transit(rx)) {
		ul_transit_evict(rx);
		return;
	}
	rx->evicted = true;
	if (!rx->listed && !rx->resting)
		return;
	if (rx->listed)
		ul_list_remove(&rx->link);
	rx->listed = false;
	rx->resting = false;
	ul_exec_send(&home_of(rx)->exec, &home_of(rx)->exec, &rx->call, on_evicted);
}

static void
waited_too_long(struct ul_timer *timer)
{
	struct ul_rx *rx = UL_CONTAINER(timer, struct ul_rx, timer);
	struct ul_exec *exec = &home_of(rx)->exec;

	rx->expired = true;
	ul_count(&rx->ni_core->counters.lazy_expired, 1);
	ul_log_limited(&exec->log_limit, exec->now, ULNET_LOG_WARNING,
		       "dropped a PUT from %s: no buffer appeared on portal %u within lazy_timeout",
		       UL_NID_TEXT(rx->from), rx->hdr.portal);
	ul_lnet_evict(rx);
}

/* Whether @rx may wait on its portal. If so, @rx is parked unless it already is. */
static bool
may_wait(struct ul_rx *rx)
{
	struct ulnet_core *home = home_of(rx);
	uint32_t timeout = rx->ni_core->ni->tunables.lazy_timeout;

	if (!rx->lazy || rx->evicted || !is_lazy(home->runtime, rx->hdr.portal))
		return false;
	if (rx->parked)
		return true;
	rx->tried_parking = true;
	rx->resent = false;
	if (!(ul_hdr_is_routed(&rx->hdr) ? ul_routed_park(rx) : rx->ni_core->link->park(rx)))
		return false;
	rx->parked = true;
	rx->parked_at = ul_now(home->runtime); /* exec.now is stale if the core has just slept */
	ul_count(&rx->ni_core->counters.parked, 1);
	ul_timer_init(&rx->timer, waited_too_long);
	if (timeout != 0)
		ul_timer_start(&home->exec.timers, &rx->timer, timeout);
	return true;
}

/* No core has matched @rx. If a buffer has appeared since the search began, search again. */
static void
missed(struct ul_rx *rx)
{
	if (!may_wait(rx)) {
		give_up(rx);
		return;
	}
	ul_parked_add(rx);
	if (rx->epoch != portal_of(rx)->epoch)
		ul_parked_queue(rx, &portal_of(rx)->retry);
}

static void
on_return(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);

	if (rx->verdict == UL_RX_LATER) {
		missed(rx);
		return;
	}
	if (rx->status == -EPROTO)
		ul_rx_blame(rx);
	conclude(rx, rx->verdict);
}

static void on_visit(struct ul_call *call);

/* Send @rx to the next core, from index @first on, that may match it. False if there is none. */
static bool
send_on(struct ulnet_core *here, struct ul_rx *rx, unsigned first)
{
	struct ul_runtime *runtime = here->runtime;
	int next;

	if (rx->hdr.type == UL_HDR_PUT || rx->hdr.type == UL_HDR_GET)
		next = ul_shared_core_set_next(&ul_lnet_of(runtime)->servers[rx->hdr.portal], first,
					       home_of(rx)->index);
	else
		next = (int)ul_handle_core(rx->hdr.handle);
	if (next < 0)
		return false;
	ul_count(&here->counters.forwarded, 1);
	rx->owner = runtime->cores[next];
	ul_exec_send(&here->exec, &rx->owner->exec, &rx->call, on_visit);
	return true;
}

static void
on_visit(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);
	struct ulnet_core *here = rx->owner;

	rx->verdict = visit(here, rx, ul_rx_examine);
	if (rx->verdict != UL_RX_LATER || !send_on(here, rx, here->index + 1))
		ul_exec_send(&here->exec, &home_of(rx)->exec, call, on_return);
}

/* Search for a buffer: on the home core if @at_home, and then on the other cores. */
static void
search(struct ul_rx *rx, bool at_home)
{
	enum ul_verdict verdict = at_home ? visit(home_of(rx), rx, ul_rx_examine) : UL_RX_LATER;

	rx->epoch = portal_of(rx)->epoch;
	if (verdict != UL_RX_LATER)
		conclude(rx, verdict);
	else if (!send_on(home_of(rx), rx, 0))
		missed(rx);
}

static bool
is_held_back(const struct ul_rx *rx)
{
	return rx->hdr.type == UL_HDR_PUT &&
	       (ul_lnet_core_of(home_of(rx))->retrying >> rx->hdr.portal & 1);
}

/* A PUT that cannot be parked is matched now, ahead of the parked ones. */
static void
begin_search(struct ul_rx *rx, bool at_home)
{
	bool held_back = is_held_back(rx);

	if (held_back && may_wait(rx))
		ul_parked_queue(rx, &portal_of(rx)->held);
	else
		search(rx, at_home || held_back);
}

static void
on_recalled(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);

	if (rx->verdict == UL_RX_LATER)
		begin_search(rx, true);
	else
		conclude(rx, rx->verdict);
}

/* Before a resent request may match, each core in turn looks for its earlier attempts. */
static void
on_recall(struct ul_call *call)
{
	struct ul_rx *rx = UL_CONTAINER(call, struct ul_rx, call);
	struct ulnet_core *here = rx->owner;

	rx->verdict = visit(here, rx, ul_once_recall);
	if (rx->verdict != UL_RX_LATER || here->index + 1 == here->runtime->core_count) {
		ul_exec_send(&here->exec, &home_of(rx)->exec, call, on_recalled);
		return;
	}
	rx->owner = here->runtime->cores[here->index + 1];
	ul_exec_send(&here->exec, &rx->owner->exec, call, on_recall);
}

void
ul_lnet_defer(struct ul_rx *rx)
{
	struct ulnet_core *home = home_of(rx);
	bool put = rx->hdr.type == UL_HDR_PUT;

	if (rx->payload != NULL) {
		ul_copy(rx->room, rx->payload, rx->hdr.length);
		rx->payload = rx->room;
	}
	if (ul_rx_is_in_transit(rx)) {
		rx->resent = false;
		return;
	}
	rx->listed = false;
	rx->resting = false;
	rx->order = 0;
	rx->tried_parking = false;
	rx->parked = false;
	rx->evicted = rx->expired = false;
	rx->resent = false;
	if (put && rx->hdr.portal == 0) {
		ul_push_receive(rx);
		return;
	}
	rx->lazy = put && is_lazy(home->runtime, rx->hdr.portal);
	if (rx->lazy && ul_rx_is_numbered(rx) && !ul_once_pin(rx)) {
		rx->lazy = false;
		conclude(rx, UL_RX_DONE);
		return;
	}
	if (rx->lazy)
		count_waiting(rx, true);
	if (ul_rx_is_resend(rx)) {
		rx->owner = home->runtime->cores[0];
		ul_exec_send(&home->exec, &rx->owner->exec, &rx->call, on_recall);
	} else {
		begin_search(rx, false);
	}
}

static void
search_first(struct ul_list *list)
{
	struct ul_rx *rx = UL_CONTAINER(list->next, struct ul_rx, link);

	rx->listed = false;
	ul_list_remove(&rx->link);
	search(rx, true);
}

/* New buffers go to the parked PUTs first, and only then to the PUTs that arrived meanwhile. */
static unsigned
retry_portal(struct ulnet_core *core, unsigned index)
{
	struct ul_portal *portal = &ul_lnet_core_of(core)->portals[index];
	unsigned count = 0;

	for (; count < RETRY_BUDGET; count++) {
		if (!ul_list_empty(&portal->retry)) {
			search_first(&portal->retry);
		} else if (ul_parked_awaits_turn(core, portal)) {
			break;
		} else if (!ul_list_empty(&portal->offers)) {
			ul_parked_serve_offer(core, index);
		} else if (!ul_list_empty(&portal->held)) {
			search_first(&portal->held);
		} else {
			ul_lnet_core_of(core)->retrying &= ~(UINT64_C(1) << index);
			break;
		}
	}
	return count;
}

unsigned
ul_portals_retry(struct ulnet_core *core)
{
	unsigned work = 0;

	for (uint64_t bits = atomic_exchange(&ul_lnet_core_of(core)->notified, 0); bits != 0;
	     bits &= bits - 1)
		ul_parked_wake_all(core, (unsigned)__builtin_ctzll(bits));
	for (uint64_t bits = ul_lnet_core_of(core)->retrying; bits != 0; bits &= bits - 1)
		work += retry_portal(core, (unsigned)__builtin_ctzll(bits));
	return work;
}

/* Wake the cores: at its next poll, the tcp link tells ulnet peers which portals are lazy. */
static void
count_lazy_change(struct ul_runtime *runtime)
{
	ul_links_of(runtime)->lazy_changes++;
	for (unsigned i = 0; i < runtime->core_count; i++)
		ul_exec_wake(&runtime->cores[i]->exec);
}

static struct ul_lnet *
lnet_of(const struct ulnet_engine *engine)
{
	return ul_lnet_of(ul_runtime_of(engine));
}

int
ulnet_portal_set_lazy(struct ulnet_engine *engine, uint32_t portal, bool lazy)
{
	if (engine == NULL || portal == 0 || portal >= ULNET_PORTALS)
		return -EINVAL;
	if (lazy)
		lnet_of(engine)->lazy[portal] |= LAZY_MARK;
	else if (atomic_fetch_and(&lnet_of(engine)->lazy[portal], ~LAZY_MARK) == LAZY_MARK)
		ul_parked_notify_all(ul_runtime_of(engine), portal);
	count_lazy_change(ul_runtime_of(engine));
	return 0;
}

void
ul_portal_hold(struct ulnet_engine *engine, unsigned portal)
{
	lnet_of(engine)->lazy[portal] += LAZY_HOLD;
	count_lazy_change(ul_runtime_of(engine));
}

bool
ul_portal_release(struct ulnet_engine *engine, unsigned portal)
{
	uint32_t left = atomic_fetch_sub(&lnet_of(engine)->lazy[portal], LAZY_HOLD) - LAZY_HOLD;

	if (left == 0)
		ul_parked_notify_all(ul_runtime_of(engine), portal);
	count_lazy_change(ul_runtime_of(engine));
	return left < LAZY_HOLD;
}

bool
ul_portal_has_waiting(const struct ulnet_engine *engine, unsigned portal)
{
	return ul_shared_core_set_next(&lnet_of(engine)->waiters[portal], 0, UL_MAX_CORES) >= 0;
}
