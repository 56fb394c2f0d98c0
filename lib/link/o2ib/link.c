/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib protocol as a link. */
#include <stdio.h>

#include "link/o2ib/control.h"

#define CREDITS_FLOOR 16

static int
init_ni_core(struct ul_ni_core *base)
{
	struct o2ib_ni_core *ni_core = o2ib_ni_core_of(base);
	const struct ul_tunables *tunables = &base->ni->tunables;

	ul_list_init(&ni_core->dirty);
	ul_list_init(&ni_core->cqs);
	ul_list_init(&ni_core->credit_waiters);
	ul_list_init(&ni_core->conns);
	ul_list_init(&ni_core->zombies);
	ni_core->credit_total = ul_ni_share(base->ni, tunables->credits, CREDITS_FLOOR);
	ni_core->credits = (int32_t)ni_core->credit_total;
	return o2ib_xfer_pool_create(ni_core);
}

static void
fini_ni_core(struct ul_ni_core *base)
{
	o2ib_xfer_pool_destroy(o2ib_ni_core_of(base));
}

static bool
retire_ni_core(struct ul_ni_core *base)
{
	struct o2ib_xfer_pool *pool = &o2ib_ni_core_of(base)->xfers;

	if (pool->next != NULL)
		ul_pool_put(pool->set, pool->next);
	pool->next = NULL;
	return ul_pool_set_retire(pool->set);
}

static void
describe(struct ulnet_net *ni, struct ulnet_net_info *info)
{
	const struct o2ib_ni *o2ib = o2ib_ni_of(ni);

	snprintf(info->driver, sizeof(info->driver), "%s", o2ib->driver->name);
	if (o2ib->device != NULL)
		snprintf(info->device, sizeof(info->device), "%s", o2ib->device->dev->name);
}

static void
abort_tx(struct ul_tx *tx, int status)
{
	o2ib_xfer_abort(tx->carrier, status);
}

static void
abort_rx(struct ul_rx *rx, int status)
{
	o2ib_xfer_abort(UL_CONTAINER(rx, struct o2ib_xfer, rx), status);
}

static void
violated(struct ul_rx *rx, const char *what)
{
	o2ib_conn_violated(UL_CONTAINER(rx, struct o2ib_xfer, rx)->conn, what);
}

const struct ul_link ul_o2ib_link = {
	.ni_size = sizeof(struct o2ib_ni),
	.ni_core_size = sizeof(struct o2ib_ni_core),
	.init_ni_core = init_ni_core,
	.fini_ni_core = fini_ni_core,
	.open = o2ib_open,
	.start = o2ib_start,
	.control = o2ib_control,
	.describe = describe,
	.netdev_changed = o2ib_check_device,
	.withdraw = o2ib_withdraw,
	.stop = o2ib_stop,
	.dial = o2ib_dial,
	.restarted = o2ib_restarted,
	.poller.poll = o2ib_poll,
	.poller.flush = o2ib_flush,
	.poller.arm = o2ib_arm,
	.poller.disarm = o2ib_disarm,
	.close_ni_core = o2ib_close_ni_core,
	.retire_ni_core = retire_ni_core,
	.send = o2ib_send,
	.put_now = o2ib_put_now,
	.send_routed_now = o2ib_send_routed_now,
	.abort_tx = abort_tx,
	.abort_rx = abort_rx,
	.park = o2ib_park,
	.resume = o2ib_xfer_resume,
	.sample_rail = o2ib_sample_rail,
	.abandon = o2ib_abandon,
	.violated = violated,
};
