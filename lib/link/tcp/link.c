/* SPDX-License-Identifier: BSD-3-Clause */
/* The tcp link's table of operations, and the start and stop of an NI. */
#include <stdio.h>

#include "link/follow.h"
#include "link/tcp/control.h"

#define MIN_QUEUED_TXS 128
#define QUEUED_TXS_PER_POOL 4096U
#define EVENT_BUDGET 256
/* TCP survives a short loss of the carrier. Without another NI to use, wait this long for it. */
#define DOWN_GRACE_MS 1500
#define KERNEL_CREDITS 256

static void
queued_tx_available(struct ul_pool_waiter *waiter)
{
	struct tcp_ni_core *ni_core = UL_CONTAINER(waiter, struct tcp_ni_core, queued_tx_waiter);

	ul_dispatch_again(&ni_core->base, &ni_core->base.dispatch.starved);
}

static int
init_ni_core(struct ul_ni_core *base)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);
	const struct ul_tunables *tunables = &base->ni->tunables;
	/* Only the descriptors limit these, so that a stalled peer starves no other. */
	const struct ul_pool_config queued_txs = {
		.name = "queued requests",
		.item_size = sizeof(struct tcp_queued_tx),
		.first_pool = ul_ni_share(base->ni, tunables->ntx, MIN_QUEUED_TXS),
		.per_pool = UL_MAX(tunables->ntx, QUEUED_TXS_PER_POOL),
		.max_items = UL_POOL_MAX_ITEMS,
		.idle_ms = tunables->pool_idle,
		.counters = &base->counters,
	};

	ul_list_init(&ni_core->dirty);
	ul_list_init(&ni_core->ready);
	ul_list_init(&ni_core->retry);
	ul_list_init(&ni_core->draining);
	ul_list_init(&ni_core->group_cores);
	ul_list_init(&ni_core->queued_tx_waiter.link);
	ni_core->min_bulk = tunables->min_bulk;
	ni_core->queued_tx_waiter.fn = queued_tx_available;
	return ul_pool_set_create(base->core, &queued_txs, &ni_core->queued_tx_pool);
}

static void
fini_ni_core(struct ul_ni_core *base)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);

	ul_pool_set_destroy(ni_core->queued_tx_pool);
	if (ni_core->has_epoll)
		UL_TCP_OS(base->ni, close, ni_core->epoll_fd);
}

static bool
retire_ni_core(struct ul_ni_core *base)
{
	struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(base);

	ul_sleep_unwatch(base->core, ni_core->epoll_fd, &ni_core->watched);
	return ul_pool_set_retire(ni_core->queued_tx_pool);
}

/* End every dial and every connection of the NI. */
static void
disconnect_all(struct tcp_ni *tcp, int status)
{
	UL_LIST_FOREACH(entry, &tcp->peers) {
		struct tcp_peer *peer = UL_CONTAINER(entry, struct tcp_peer, ni_link);

		ul_tcp_stop_dialling(peer);
		ul_tcp_answer_dials(peer, status);
		UL_LIST_FOREACH(node, &peer->groups)
			ul_tcp_group_end(UL_CONTAINER(node, struct tcp_conn_group, link), status);
		ul_tcp_peer_advance(peer);
	}
}

static void
down_too_long(struct ul_timer *timer)
{
	disconnect_all(UL_CONTAINER(timer, struct tcp_ni, down_too_long), -ENETDOWN);
}

static void
netdev_changed(struct ulnet_net *ni)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);
	bool was_up = ni->up;

	ni->node = ni->netdev.node;
	ul_ni_report_state(ni, ni->netdev.up, ni->netdev.name);
	if (ni->up)
		ul_timer_stop(&tcp->down_too_long);
	else if (was_up && ul_follow_has_spare(ni))
		disconnect_all(tcp, -ENETDOWN);
	else if (was_up)
		ul_timer_start(ul_tcp_timers(tcp), &tcp->down_too_long, DOWN_GRACE_MS);
}

static void
listen_again(struct ul_timer *timer)
{
	ul_tcp_listen(UL_CONTAINER(timer, struct tcp_ni, listen_again));
}

/* The kernel's default values draw no warning, because every exported configuration has them. */
static void
warn_of_credits(const struct ulnet_net *ni)
{
	const struct ul_tunables *tunables = &ni->tunables;

	if (tunables->credits != KERNEL_CREDITS ||
	    (tunables->peer_credits != 0 && tunables->peer_credits != UL_KERNEL_DEPTH))
		ul_log(ULNET_LOG_WARNING,
		       "credits and peer_credits have no effect on %s: a socket's send buffer "
		       "limits what is under way (tx_buffer_size)",
		       UL_NID_TEXT(ni->nid));
}

static void
start(struct ulnet_net *ni)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);
	uint64_t incarnation = ni->runtime->env.incarnation;

	tcp->incarnation = ni->tunables.extensions ? ul_tcp_mark(incarnation) : incarnation;
	ul_list_init(&tcp->peers);
	ul_list_init(&tcp->to_dial);
	ul_list_init(&tcp->incoming);
	ul_list_init(&tcp->outgoing);
	ul_timer_init(&tcp->down_too_long, down_too_long);
	ul_timer_init(&tcp->listen_again, listen_again);
	ul_control_watch(ni->runtime, tcp->epoll_fd);
	if (!ni->dial_only)
		ul_tcp_listen(tcp);
	netdev_changed(ni);
	warn_of_credits(ni);
}

/* Fetch one event at a time: handling an event may free the handshake of the next. */
static unsigned
control(struct ulnet_net *ni)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);
	struct epoll_event event;
	unsigned work = 0;

	for (; work < EVENT_BUDGET && !tcp->stopping &&
	       UL_TCP_OS(ni, epoll_wait, tcp->epoll_fd, &event, 1) > 0;
	     work++) {
		if (event.data.ptr != NULL)
			ul_tcp_handshake_step(event.data.ptr);
		else
			ul_tcp_accept(tcp);
	}
	return work + ul_tcp_begin_dials(tcp);
}

static void
describe(struct ulnet_net *ni, struct ulnet_net_info *info)
{
	snprintf(info->driver, sizeof(info->driver), "tcp");
	snprintf(info->device, sizeof(info->device), "%s", ni->netdev.name);
}

static void
withdraw(struct ulnet_net *ni)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);

	if (tcp->stopping)
		return;
	tcp->stopping = true;
	ul_timer_stop(&tcp->down_too_long);
	ul_timer_stop(&tcp->listen_again);
	UL_LIST_FOREACH(node, &tcp->incoming)
		ul_tcp_handshake_free(UL_CONTAINER(node, struct tcp_handshake, link));
	UL_LIST_FOREACH(node, &tcp->peers) {
		struct tcp_peer *peer = UL_CONTAINER(node, struct tcp_peer, ni_link);

		peer->completes_group = false;
		ul_tcp_stop_dialling(peer);
		ul_tcp_answer_dials(peer, ul_ni_stop_status(ni));
		ul_tcp_peer_advance(peer);
	}
	ul_control_unwatch(ni->runtime, tcp->epoll_fd);
	ul_tcp_close(tcp);
	ul_ni_set_up(ni, false);
}

static bool
stop(struct ulnet_net *ni)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);

	withdraw(ni);
	disconnect_all(tcp, ul_ni_stop_status(ni));
	return ul_list_empty(&tcp->peers);
}

const struct ul_link ul_tcp_link = {
	.ni_size = sizeof(struct tcp_ni),
	.ni_core_size = sizeof(struct tcp_ni_core),
	.init_ni_core = init_ni_core,
	.fini_ni_core = fini_ni_core,
	.open = ul_tcp_open,
	.start = start,
	.control = control,
	.describe = describe,
	.netdev_changed = netdev_changed,
	.withdraw = withdraw,
	.stop = stop,
	.dial = ul_tcp_dial,
	.restarted = ul_tcp_restarted,
	.poller.poll = ul_tcp_poll,
	.poller.flush = ul_tcp_flush,
	.poller.arm = ul_tcp_arm,
	.close_ni_core = ul_tcp_close_ni_core,
	.retire_ni_core = retire_ni_core,
	.attach = ul_tcp_channel_attach,
	.send = ul_tcp_send,
	.send_routed_now = ul_tcp_send_routed_now,
	.abort_tx = ul_tcp_abort_tx,
	.abort_rx = ul_tcp_abort_rx,
	.park = ul_tcp_park,
	.resume = ul_tcp_resume,
	.sample_rail = ul_tcp_sample_rail,
	.abandon = ul_tcp_abandon,
	.violated = ul_tcp_violated,
};
