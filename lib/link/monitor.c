/* SPDX-License-Identifier: BSD-3-Clause */
/* The tick of a monitored channel. Thread: the data core. */
#include "link/link.h"
#include "link/liveness.h"

#define TICKS_PER_TIMEOUT 6
/* Monitoring outlasts the traffic, so that both ends of a rail notice its failure together. */
#define LINGER_MS 2000

static uint32_t
tick_ms(const struct ul_channel *channel)
{
	return UL_MAX(channel->ni_core->ni->tunables.rail_timeout / TICKS_PER_TIMEOUT,
		      UL_SHORTEST_TICK_MS);
}

static void
await_tick(struct ul_channel *channel)
{
	ul_timer_start(&channel->ni_core->core->exec.timers, &channel->monitor.tick,
		       tick_ms(channel));
}

/* A kernel's connection stays, as what it holds cannot be sent again and may yet get through. */
static void
tick(struct ul_timer *timer)
{
	struct ul_channel *channel = UL_CONTAINER(timer, struct ul_channel, monitor.tick);
	struct ul_monitor *monitor = &channel->monitor;
	struct ul_ni_core *ni_core = channel->ni_core;
	uint32_t limit = ni_core->ni->tunables.rail_timeout, ms = tick_ms(channel);
	struct ul_rail_sample sample;

	if (limit == 0)
		return;
	sample = ni_core->link->sample_rail(channel, ms);
	if (sample.unacked_ms < limit) {
		monitor->reported = false;
		if (sample.unacked_ms != 0 && monitor->used)
			ul_channel_falters(channel);
	} else if (!monitor->reported && ul_channel_stalled(channel)) {
		monitor->reported = true;
		ul_count(&ni_core->counters.rail_timeouts, 1);
		if (channel->is_ulnet && monitor->used) {
			ni_core->link->abandon(channel, "it has acknowledged nothing for "
							"rail_timeout, and has another path");
			return;
		}
	}
	monitor->idle_ms = ul_held_ms(monitor->idle_ms, ms, !sample.busy);
	if (monitor->idle_ms < LINGER_MS + limit)
		await_tick(channel);
}

void
ul_monitor_init(struct ul_channel *channel)
{
	ul_timer_init(&channel->monitor.tick, tick);
}

void
ul_monitor_observe(struct ul_channel *channel)
{
	channel->monitor.idle_ms = 0;
	if (!ul_timer_running(&channel->monitor.tick) && channel->closed == 0)
		await_tick(channel);
}

/* A stall that was reported before the first use has left the channel open. */
static void
mark_used(struct ul_monitor *monitor)
{
	monitor->reported &= monitor->used;
	monitor->used = true;
}

static void
observe_all(struct ul_ni_core *ni_core, uint64_t next_hop, bool used)
{
	UL_LIST_FOREACH(node, ul_hash_bucket(ni_core->dispatch.channel_table, next_hop)) {
		struct ul_channel *channel = UL_CONTAINER(node, struct ul_channel, table_link);

		if (channel->next_hop != next_hop)
			continue;
		if (used)
			mark_used(&channel->monitor);
		ul_monitor_observe(channel);
	}
}

/* The channels of one pair fail together. One that lingered would get the recovery ping. */
void
ul_monitor_start(struct ul_channel *channel)
{
	if (!channel->monitor.used || !ul_timer_running(&channel->monitor.tick)) {
		mark_used(&channel->monitor);
		observe_all(channel->ni_core, channel->next_hop, true);
	}
	ul_monitor_observe(channel);
}

void
ul_monitor_hop(struct ul_ni_core *ni_core, uint64_t next_hop)
{
	if (ni_core->link->sample_rail != NULL)
		observe_all(ni_core, next_hop, false);
}
