/* SPDX-License-Identifier: BSD-3-Clause */
/* The pings and pushes of discovery. Only data cores can send, so the control thread borrows one.
 */
#include "link/dial.h"
#include "lnet/peers/node.h"

#define TIMEOUT_MS 10000
/* A core that has not begun a probe after this long, or ended it after its timeout, is passed over.
 */
#define PATIENCE_MS 250

static void
free_probe(struct ul_probe *probe)
{
	ul_nid_release(probe->nid);
	ul_free(probe->core->runtime, probe, sizeof(*probe));
}

static void
on_result(struct ul_call *call)
{
	struct ul_probe *probe = UL_CONTAINER(call, struct ul_probe, call);
	struct ul_runtime *runtime = probe->core->runtime;

	ul_timer_stop(&probe->patience);
	ul_list_remove(&probe->link);
	ul_peers_of(runtime)->overdue[probe->core->index] -= probe->overdue;
	ul_probe_ended(probe);
	free_probe(probe);
}

static void
finish(struct ul_probe *probe, int status)
{
	struct ulnet_core *core = probe->core;

	probe->status = status == -ESHUTDOWN || status == -ECANCELED ? -EAGAIN : status;
	ul_exec_send(&core->exec, &core->runtime->control, &probe->call, on_result);
}

static void
on_event(const struct ulnet_event *event, void *arg)
{
	struct ul_probe *probe = arg;

	probe->length = event->length;
	finish(probe, event->status);
}

static int
push(struct ul_probe *probe, struct ulnet_op *op)
{
	const struct ul_links *links = ul_links_of(probe->core->runtime);
	const struct ulnet_net *ni = links->nis[probe->index];

	if (probe->index == UL_ROUTED)
		for (ni = ul_ni_next(links, NULL); ni != NULL && !ul_ni_is_rail(ni);)
			ni = ul_ni_next(links, ni);
	if (ni == NULL)
		return -EAGAIN;
	/* The next push waits for this one, unless the rail is found to be silent. */
	if (probe->index != UL_ROUTED && ni->cores[probe->core->index] != NULL &&
	    ul_path_count(probe->core, probe->nid, false) > 1)
		ul_monitor_hop(ni->cores[probe->core->index], probe->nid);
	probe->sequence = links->ni_changes;
	op->flags = ULNET_PUT_ACK;
	op->buf.length = ul_ping_write(ni, probe->lists_processes, probe->buffer);
	return ulnet_put(probe->core, op, NULL);
}

static void
on_start(struct ul_call *call)
{
	struct ul_probe *probe = UL_CONTAINER(call, struct ul_probe, call);
	struct ulnet_op op = {
		.size = sizeof(op),
		.peer = ul_nid_unpack(probe->nid),
		.source = ul_nid_unpack(probe->source),
		.match_bits = UL_PING_BITS,
		.buf = {.addr = probe->buffer, .length = sizeof(probe->buffer)},
		.fn = on_event,
		.arg = probe,
		.timeout_ms = TIMEOUT_MS,
	};
	int rc;

	probe->started = true;
	rc = probe->is_push ? push(probe, &op) : ulnet_get(probe->core, &op, NULL);
	if (rc != 0)
		finish(probe, rc);
}

void
ul_probe_abandon(struct ul_probe **probe)
{
	if (*probe == NULL)
		return;
	(*probe)->pinged = NULL;
	(*probe)->pushed = NULL;
	*probe = NULL;
}

/* The lowest attached core that has the interface, and has left no probe lying. */
static struct ulnet_core *
choose_core(const struct ul_runtime *runtime, const struct ulnet_net *ni)
{
	for (unsigned i = 0; i < runtime->core_count; i++)
		if (runtime->cores[i]->state == UL_CORE_ATTACHED && ni != NULL &&
		    ni->cores[i] != NULL && ul_peers_of(runtime)->overdue[i] == 0)
			return runtime->cores[i];
	return NULL;
}

static void
lose_patience(struct ul_timer *timer)
{
	struct ul_probe *probe = UL_CONTAINER(timer, struct ul_probe, patience);
	struct ul_runtime *runtime = probe->core->runtime;
	struct ul_peer_nid *nid = probe->is_push ? probe->pushed : probe->pinged;

	if (probe->started && !probe->late) {
		probe->late = true;
		ul_timer_start(&runtime->control.timers, timer, TIMEOUT_MS + 1000);
		if (probe->pinged != NULL)
			ul_peer_node_update(nid->node);
		return;
	}
	probe->overdue = true;
	ul_peers_of(runtime)->overdue[probe->core->index]++;
	if (nid == NULL || choose_core(runtime, ul_links_of(runtime)->nis[probe->index]) == NULL)
		return;
	ul_probe_abandon(probe->is_push ? &nid->pairs[probe->index].push
					: &nid->pairs[probe->index].probe);
	ul_peer_node_update(nid->node);
}

struct ul_probe *
ul_probe_start(struct ul_peer_nid *nid, unsigned index, bool is_push)
{
	struct ul_runtime *runtime = nid->runtime;
	struct ul_peers *peers = ul_peers_of(runtime);
	struct ulnet_net *ni = ul_links_of(runtime)->nis[index];
	struct ulnet_core *core = choose_core(runtime, ni);
	struct ul_probe *probe = core != NULL ? ul_alloc(runtime, sizeof(*probe), -1) : NULL;

	if (probe == NULL)
		return NULL;
	/* Pings have a back-off of their own, which the dial's would only lengthen. */
	ul_dial_end_backoff(ni, nid->nid);
	probe->core = core;
	probe->serial = ++peers->last_probe_serial;
	probe->nid = nid->nid;
	probe->source = index != UL_ROUTED ? ni->nid : 0;
	probe->index = index;
	probe->is_push = is_push;
	probe->lists_processes = index != UL_ROUTED && !nid->node->is_kernel;
	probe->pushed = is_push ? nid : NULL;
	probe->pinged = is_push ? NULL : nid;
	ul_nid_hold(probe->nid);
	ul_list_append(&peers->probes, &probe->link);
	ul_timer_init(&probe->patience, lose_patience);
	ul_timer_start(&runtime->control.timers, &probe->patience, PATIENCE_MS);
	ul_exec_send(&runtime->control, &core->exec, &probe->call, on_start);
	return probe;
}

void
ul_probes_fini(struct ul_runtime *runtime)
{
	UL_LIST_FOREACH(link, &ul_peers_of(runtime)->probes)
		free_probe(UL_CONTAINER(link, struct ul_probe, link));
}
