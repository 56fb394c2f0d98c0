/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Removing an interface while cores poll. The call only takes the NI out of the table and gives up
 * its NID. The rest follows by itself, so a core that is not polled delays only the freeing:
 *
 * 1. Each core closes its connections as it does when it stops: in order, and then by force.
 * 2. The control thread stops the link. That waits for the PUTs that are parked on lazy portals,
 *    which have arrived and must not be lost.
 * 3. Each core waits for the final events of the NI's operations, and stops polling the NI.
 * 4. The control thread frees all but the struct ulnet_net, to which the application may point.
 */
#include "engine/core.h"
#include "link/follow.h"
#include "link/peer_ni.h"
#include "util/os.h"

/* Steps are taken often at first, and seldom once something holds the removal up. */
#define QUICK_STEP_MS 4
#define SLOW_STEP_MS 250
#define QUICK_NS (2 * UL_ORDERLY_NS)

static void
step_later(struct ul_exec *exec, struct ul_departure *departure)
{
	ul_timer_start(&exec->timers, &departure->timer,
		       exec->now < departure->began + QUICK_NS ? QUICK_STEP_MS : SLOW_STEP_MS);
}

static void
begin(struct ul_exec *exec, struct ul_departure *departure, ul_timer_fn *step)
{
	departure->phase = UL_DEPARTURE_CLOSING;
	departure->began = exec->now;
	ul_timer_init(&departure->timer, step);
}

static void control_step(struct ul_timer *timer);

static void
on_core_answer(struct ul_call *call)
{
	struct ulnet_net *ni = UL_CONTAINER(call, struct ul_ni_core, leave)->ni;

	if (--ni->awaited_cores == 0)
		control_step(&ni->departure.timer);
}

static void
answer(struct ul_ni_core *ni_core)
{
	struct ulnet_core *core = ni_core->core;

	ul_exec_send(&core->exec, &core->runtime->control, &ni_core->leave, on_core_answer);
}

static void
stop_polling(struct ul_ni_core *ni_core)
{
	struct ulnet_core *core = ni_core->core;
	unsigned kept = 0;

	for (unsigned i = 0; i < core->polled_count; i++)
		if (core->polled[i] != &ni_core->poller)
			core->polled[kept++] = core->polled[i];
	core->polled_count = kept;
}

/* Whether the core has no connection left. Parked PUTs may remain until the engine stops. */
static bool
close_connections(struct ul_ni_core *ni_core)
{
	const struct ulnet_core *core = ni_core->core;
	bool force = !ul_core_is_attached(core) ||
		     core->exec.now >= ni_core->departure.began + UL_ORDERLY_NS;

	return ul_lnet_ni_core_close(ni_core, force);
}

/* Whether nothing on the core points to @ni_core any more. */
static bool
let_go(struct ul_ni_core *ni_core)
{
	if (!ul_lnet_ni_core_is_unused(ni_core) || !ul_list_empty(&ni_core->dispatch.dials))
		return false;
	stop_polling(ni_core);
	return ni_core->link->retire_ni_core(ni_core) &&
	       ul_pool_set_retire(ni_core->dispatch.dial_pool) && ul_lnet_ni_core_retire(ni_core);
}

static void
core_step(struct ul_timer *timer)
{
	struct ul_ni_core *ni_core = UL_CONTAINER(timer, struct ul_ni_core, departure.timer);
	struct ul_departure *departure = &ni_core->departure;

	if (close_connections(ni_core) && departure->phase == UL_DEPARTURE_CLOSING) {
		departure->phase = UL_DEPARTURE_CLOSED;
		ul_lnet_ni_core_end_watches(ni_core);
		answer(ni_core);
	}
	if (departure->phase == UL_DEPARTURE_FREEING && let_go(ni_core)) {
		ul_timer_stop(timer);
		answer(ni_core);
		return;
	}
	step_later(&ni_core->core->exec, departure);
}

static void
on_leave(struct ul_call *call)
{
	struct ul_ni_core *ni_core = UL_CONTAINER(call, struct ul_ni_core, leave);

	begin(&ni_core->core->exec, &ni_core->departure, core_step);
	ul_lnet_ni_core_leave(ni_core);
	core_step(&ni_core->departure.timer);
}

static void
on_link_stopped(struct ul_call *call)
{
	struct ul_ni_core *ni_core = UL_CONTAINER(call, struct ul_ni_core, leave);

	ni_core->departure.phase = UL_DEPARTURE_FREEING;
	ni_core->departure.began = ni_core->core->exec.now;
	core_step(&ni_core->departure.timer);
}

/* control_step() runs when all have answered. */
static void
call_cores(struct ulnet_net *ni, ul_call_fn *fn)
{
	struct ul_runtime *runtime = ni->runtime;

	ni->awaited_cores = ni->core_count;
	for (unsigned i = 0; i < runtime->core_count; i++)
		if (ni->cores[i] != NULL)
			ul_exec_send(&runtime->control, &runtime->cores[i]->exec,
				     &ni->cores[i]->leave, fn);
}

static void
finish(struct ulnet_net *ni)
{
	struct ul_links *links = ul_links_of(ni->runtime);
	unsigned index = ni->index;

	pthread_mutex_lock(&links->lock);
	ul_ni_keep_counters(ni);
	ul_ni_free_state(ni);
	ul_list_move(&links->departed, &ni->list_link);
	pthread_mutex_unlock(&links->lock);
	links->taken &= ~(1U << index);
}

static void
control_step(struct ul_timer *timer)
{
	struct ulnet_net *ni = UL_CONTAINER(timer, struct ulnet_net, departure.timer);
	struct ul_departure *departure = &ni->departure;

	if (departure->phase == UL_DEPARTURE_FREEING && ul_peer_ni_table_is_quiet(ni)) {
		finish(ni);
	} else if (departure->phase != UL_DEPARTURE_FREEING && ni->link->stop(ni)) {
		departure->phase = UL_DEPARTURE_FREEING;
		call_cores(ni, on_link_stopped);
	} else {
		step_later(&ni->runtime->control, departure);
	}
}

static int
unpublish(void *arg)
{
	struct ulnet_net *ni = arg;
	struct ul_links *links = ul_links_of(ni->runtime);

	if (ni->index == 0)
		return UL_FAIL(-EINVAL, "0@lo cannot be removed");
	ul_peer_ni_table_announce_removal(ni);
	pthread_mutex_lock(&links->lock);
	ni->removed = true;
	links->nis[ni->index] = NULL;
	ul_list_append(&links->leaving, &ni->list_link);
	pthread_mutex_unlock(&links->lock);
	ni->up = false;
	links->ni_changes++;
	ul_log(ULNET_LOG_INFO, "%s is removed", UL_NID_TEXT(ni->nid));
	ul_ni_announce(ni, UL_NI_REMOVED);
	ul_follow_release(ni);
	ni->link->withdraw(ni);
	ul_close(&ni->process_fd);
	begin(&ni->runtime->control, &ni->departure, control_step);
	call_cores(ni, on_leave);
	return 0;
}

int
ulnet_net_remove(struct ulnet_net *net)
{
	int rc;

	if (net == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_remove() needs a net");
	rc = ul_mgmt_check_process(ul_engine_of(net->runtime));
	return rc != 0 ? rc : ul_ni_run(net, unpublish, net);
}
