/* SPDX-License-Identifier: BSD-3-Clause */
/* Failures and message counts, as data cores record them; and the health of our interfaces. */
#include "lnet/peers/node.h"

static_assert(UL_PATH_LOCAL_ERROR + 1 == UL_LOCAL_RESULTS, "an interface counts the local results");

void
ul_health_change(_Atomic uint32_t *health, int64_t change)
{
	uint32_t old = *health;

	while (!atomic_compare_exchange_weak(
		health, &old, (uint32_t)UL_MIN(UL_MAX(old + change, 0), ULNET_MAX_HEALTH)))
		;
}

static void
raise_health(struct ul_timer *timer)
{
	struct ul_lnet *lnet = UL_CONTAINER(timer, struct ul_lnet, peers.heal);
	uint32_t step = lnet->settings.health_sensitivity;

	UL_NI_FOREACH(ni, &lnet->links)
		if (ni->up)
			ul_health_change(&ni->health.value, step != 0 ? step : ULNET_MAX_HEALTH);
	ul_health_heal(&lnet->links.mem.runtime);
}

void
ul_health_init(struct ul_runtime *runtime)
{
	ul_timer_init(&ul_peers_of(runtime)->heal, raise_health);
}

/* An interface that is down gets all its health back when it comes up. */
void
ul_health_heal(struct ul_runtime *runtime)
{
	struct ul_timer *timer = &ul_peers_of(runtime)->heal;

	UL_NI_FOREACH(ni, ul_links_of(runtime))
		if (ni->up && ni->health.value < ULNET_MAX_HEALTH && !ul_timer_running(timer))
			ul_timer_start(&runtime->control.timers, timer,
				       UINT64_C(1000) *
					       ul_lnet_of(runtime)->settings.recovery_interval);
}

static void
on_ni_failure(struct ul_call *call)
{
	struct ul_lnet_core *lnet = UL_CONTAINER(call, struct ul_lnet_core, peers.heal);

	lnet->peers.healing = false;
	ul_health_heal(lnet->mem.core.runtime);
}

static void
on_pair_failure(struct ul_call *call)
{
	struct ul_peer_nid *nid = UL_CONTAINER(call, struct ul_peer_nid, report);

	nid->reporting = false;
	if (nid->expired)
		ul_peer_nid_free(nid);
	else if (nid->node != NULL)
		ul_peer_node_update(nid->node);
}

static void
report_pair(struct ulnet_core *core, struct ul_peer_nid *nid)
{
	if (!atomic_exchange(&nid->reporting, true))
		ul_exec_send(&core->exec, &core->runtime->control, &nid->report, on_pair_failure);
}

static void
count_failure(struct ul_counters *counters, enum ul_path_result result)
{
	/* The other two are counted as conn_timeouts and timeouts. */
	ul_counter_t *const of_result[UL_PATH_RESULTS] = {
		[UL_PATH_LOCAL_INTERRUPT] = &counters->local_interrupt_count,
		[UL_PATH_LOCAL_DROPPED] = &counters->local_dropped_count,
		[UL_PATH_LOCAL_ABORTED] = &counters->local_aborted_count,
		[UL_PATH_LOCAL_NO_ROUTE] = &counters->local_no_route_count,
		[UL_PATH_LOCAL_TIMEOUT] = &counters->local_timeout_count,
		[UL_PATH_LOCAL_ERROR] = &counters->local_error_count,
		[UL_PATH_REMOTE_DROPPED] = &counters->remote_dropped_count,
		[UL_PATH_REMOTE_TIMEOUT] = &counters->remote_timeout_count,
		[UL_PATH_REMOTE_ERROR] = &counters->remote_error_count,
	};

	if (of_result[result] != NULL)
		ul_count(of_result[result], 1);
}

static bool
is_sound(const struct ul_peer_path *path)
{
	return path->standing == UL_PAIR_READY && path->ni->up && !path->down &&
	       path->to->pairs[path->ni->index].health == ULNET_MAX_HEALTH;
}

/*
 * The pairs that share an end with a silent one may be dead too. If there is a pair that shares
 * none, they lose a point, which keeps traffic off them until they have answered a ping.
 */
static void
doubt_neighbours(const struct ul_peer_view *view, const struct ulnet_net *ni,
		 const struct ul_peer_nid *nid)
{
	const struct ul_peer_path *end = view->paths + view->path_count;
	bool has_other = false;

	for (const struct ul_peer_path *at = view->paths; at < end; at++)
		has_other |= at->ni != ni && at->to != nid && is_sound(at);
	for (const struct ul_peer_path *at = view->paths; at < end && has_other; at++)
		if ((at->ni == ni || at->to == nid) && is_sound(at))
			ul_health_change(&at->to->pairs[at->ni->index].health, -1);
}

void
ul_path_report(struct ul_ni_core *ni_core, uint64_t next_hop, enum ul_path_result result)
{
	struct ulnet_core *core = ni_core->core;
	struct ul_runtime *runtime = core->runtime;
	struct ul_peers_core *own = &ul_lnet_core_of(core)->peers;
	struct ulnet_net *ni = ni_core->ni;
	struct ul_peer_nid *nid = ul_peer_nid_find(runtime, next_hop);
	const struct ul_peer_view *view = nid != NULL ? nid->view : NULL;
	int64_t cost = ul_lnet_of(runtime)->settings.health_sensitivity;

	if (result == UL_PATH_WORKED || ni->removed)
		return;
	count_failure(&ni_core->counters, result);
	if (result <= UL_PATH_LOCAL_ERROR) {
		ni->health.failures[result]++;
		if (ul_peers_of(runtime)->rails > 1)
			ul_health_change(&ni->health.value, -cost);
		if (!atomic_exchange(&own->healing, true))
			ul_exec_send(&core->exec, &runtime->control, &own->heal, on_ni_failure);
	}
	if (view == NULL)
		return;
	nid->failures[result]++;
	if (view->path_count <= 1)
		return;
	ul_health_change(&nid->pairs[ni->index].health, -cost);
	if (result == UL_PATH_NETWORK_TIMEOUT && cost != 0)
		doubt_neighbours(view, ni, nid);
	report_pair(core, nid);
}

void
ul_path_doubt_others(const struct ul_ni_core *ni_core, uint64_t next_hop)
{
	struct ul_peer_nid *nid = ul_peer_nid_find(ni_core->core->runtime, next_hop);
	const struct ul_peer_view *view = nid != NULL ? nid->view : NULL;

	for (uint32_t i = 0; view != NULL && i < view->path_count; i++) {
		const struct ul_peer_path *path = &view->paths[i];

		if ((path->ni != ni_core->ni || path->to != nid) && is_sound(path)) {
			ul_health_change(&path->to->pairs[path->ni->index].health, -1);
			report_pair(ni_core->core, nid);
		}
	}
}

void
ul_path_report_silence(const struct ul_path *path)
{
	struct ulnet_core *core = path->ni_core->core;
	struct ul_peer_nid *nid = ul_peer_nid_find(core->runtime, path->next_hop);

	if (nid != NULL && !atomic_exchange(&nid->pairs[path->ni_core->ni->index].silent, true))
		report_pair(core, nid);
}

/* The answer that was counted on arrival will not be sent. */
static void
count_discard(struct ul_rail_use *use, const struct ul_hdr *hdr)
{
	ul_counter_t *answers = &use->sent[hdr->type == UL_HDR_PUT ? UL_HDR_ACK : UL_HDR_REPLY];

	ul_count(&use->discarded[hdr->type], 1);
	if (ul_hdr_wants_answer(hdr) && *answers != 0)
		ul_count(answers, -1);
}

void
ul_peers_discard(const struct ul_rx *rx)
{
	const struct ulnet_core *core = rx->ni_core->core;
	struct ul_peer_nid *nid = ul_peer_nid_find(core->runtime, rx->from);

	count_discard(&rx->ni_core->use, &rx->hdr);
	if (nid != NULL)
		count_discard(&nid->cores[core->index].use, &rx->hdr);
}

static void
add_counts(struct ulnet_message_counts *sum, const ul_counter_t *counts)
{
	sum->put += counts[UL_HDR_PUT];
	sum->get += counts[UL_HDR_GET];
	sum->reply += counts[UL_HDR_REPLY];
	sum->ack += counts[UL_HDR_ACK];
}

void
ul_health_add_use(struct ulnet_health *health, const struct ul_rail_use *use)
{
	add_counts(&health->sent, use->sent);
	add_counts(&health->received, use->received);
	add_counts(&health->discarded, use->discarded);
}

struct ni_health {
	struct ulnet_net *ni;
	struct ulnet_health *health;
	uint32_t value;
};

static int
get_ni_health(void *arg)
{
	const struct ni_health *request = arg;
	const struct ulnet_net *ni = request->ni;
	const _Atomic uint32_t *failures = ni->health.failures;

	*request->health = (struct ulnet_health){
		.value = ni->health.value,
		.priority = ul_udsp_priority(ni->runtime, UL_UDSP_SRC, ni->nid),
		.net_priority = ul_udsp_net_priority(ni->runtime, UL_UDSP_SRC, ni->nid),
		.dropped = failures[UL_PATH_LOCAL_DROPPED],
		.timeouts = failures[UL_PATH_LOCAL_TIMEOUT],
		.errors = failures[UL_PATH_LOCAL_ERROR],
		.interrupts = failures[UL_PATH_LOCAL_INTERRUPT],
		.aborted = failures[UL_PATH_LOCAL_ABORTED],
		.no_route = failures[UL_PATH_LOCAL_NO_ROUTE],
	};
	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ni->cores[i] != NULL)
			ul_health_add_use(request->health, &ni->cores[i]->use);
	return 0;
}

int
ulnet_net_get_health(struct ulnet_net *net, struct ulnet_health *health)
{
	if (net == NULL || health == NULL)
		return UL_FAIL(-EINVAL,
			       "ulnet_net_get_health() needs a net and a place for the result");
	return ul_ni_run(net, get_ni_health, &(struct ni_health){.ni = net, .health = health});
}

static int
set_ni_health(void *arg)
{
	const struct ni_health *request = arg;

	request->ni->health.value = request->value;
	ul_health_heal(request->ni->runtime);
	return 0;
}

int
ulnet_net_set_health(struct ulnet_net *net, uint32_t value)
{
	if (net == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_set_health() needs a net");
	if (value > ULNET_MAX_HEALTH)
		return UL_FAIL(-ERANGE, "health cannot be %u: it is 0 to %d", value,
			       ULNET_MAX_HEALTH);
	return ul_ni_run(net, set_ni_health, &(struct ni_health){.ni = net, .value = value});
}
