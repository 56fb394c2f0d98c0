/* SPDX-License-Identifier: BSD-3-Clause */
/* An interface's RDMA device: opening it, handling its CM events, and failing over to another. */
#include "link/follow.h"
#include "link/o2ib/control.h"
#include "verbs/self_test.h"

/*
 * How often an interface checks for what no event reports: while it is down, that an RDMA device
 * has returned, and on shm, that the process has changed its user.
 */
#define CHECK_MS 250
#define EVENT_BUDGET 32

static void
close_device(struct o2ib_device *device)
{
	device->dev->ops->close(device->dev);
	ul_free(device->ni->runtime, device, sizeof(*device));
}

/* The mlx5 driver, if it serves the device and passes its self-test there; otherwise verbs. */
static int
open_mlx5_or_verbs(struct o2ib_ni *o2ib, const struct ul_dev_config *config, struct ul_dev **dev)
{
	int rc = ul_mlx5_driver.open(config, dev);

	if (rc == 0) {
		if (ul_rdma_self_test(*dev, NULL, NULL) == 0)
			return 0;
		ul_log(ULNET_LOG_WARNING,
		       "%s uses the verbs driver, as the mlx5 driver did not pass its self-test: "
		       "%s; `ulnetctl check --devices` prints a report",
		       (*dev)->name, ulnet_last_error());
		(*dev)->ops->close(*dev);
		o2ib->failed_self_test = true;
	}
	return rc == 0 || rc == -ENOTSUP ? ul_verbs_driver.open(config, dev) : rc;
}

/* The driver is chosen anew at a failover, since the new device may be of another kind. */
static int
open_with_driver(struct o2ib_ni *o2ib, const struct ul_dev_config *config, struct ul_dev **dev)
{
	const struct ulnet_net *ni = o2ib->ni;
	uint32_t choice = ni->tunables.driver;

	if (ni->runtime->env.driver != NULL)
		return ni->runtime->env.driver->open(config, dev);
	if (ul_nid_type(ni->nid) == ULNET_NET_SHM)
		return ul_shm_driver.open(config, dev);
	if (choice == UL_DRIVER_VERBS || o2ib->failed_self_test)
		return ul_verbs_driver.open(config, dev);
	if (choice == UL_DRIVER_MLX5)
		return ul_mlx5_driver.open(config, dev);
	return open_mlx5_or_verbs(o2ib, config, dev);
}

int
o2ib_claim_host(struct o2ib_device *device)
{
	int rc = device->listens ? 0 : device->dev->ops->listen(device->dev);

	device->listens = rc == 0;
	return rc;
}

static int
claim_nid(struct o2ib_device *device)
{
	struct ulnet_net *ni = device->ni;
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	int rc = ni->dial_only ? 0 : o2ib_claim_host(device);

	if (rc == 0 && o2ib->pick_address)
		ni->nid = device->dev->nid;
	return ni->dial_only && ul_nid_process(ni->nid) == 0 ? ul_ni_claim_process(ni) : rc;
}

/* Open a device and claim the NID. The caller then has the slow thread register memory. */
static int
open_device(void *arg)
{
	struct o2ib_ni *o2ib = arg;
	struct ulnet_net *ni = o2ib->ni;
	const struct ul_tunables *tunables = &ni->tunables;
	struct ul_dev_config config = {
		.nid = ul_nid_host(ni->nid),
		.dial_only = ni->dial_only,
		.pick_address = o2ib->pick_address,
		.privileged_source =
			tunables->use_privileged_port && tunables->service < UL_PRIVILEGED_PORTS,
		.port = (uint16_t)tunables->service,
		.retry_count = (uint8_t)tunables->retry_count,
		.rnr_retry_count = (uint8_t)tunables->rnr_retry_count,
		.ack_timeout = (uint8_t)tunables->ack_timeout,
		.tos = (uint8_t)tunables->tos,
		.relaxed_ordering = tunables->relaxed_ordering == UL_ORDERING_AUTO
					    ? ul_cpu_prefers_relaxed_ordering()
					    : tunables->relaxed_ordering == UL_ORDERING_ON,
		.idle_ms = tunables->pool_idle,
		.ctx = ni->runtime->env.ctx,
	};
	struct o2ib_device *device = ul_alloc(ni->runtime, sizeof(*device), -1);
	int rc;

	if (device == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a device");
	rc = open_with_driver(o2ib, &config, &device->dev);
	if (rc != 0) {
		ul_free(ni->runtime, device, sizeof(*device));
		return rc;
	}
	device->ni = ni;
	ul_list_init(&device->cqs);
	/* A credit can need two receives, and four entries of the send queue. */
	device->ulnet_depth = device->dev->caps.receive_ring ? UL_RING_DEPTH : UL_ULNET_DEPTH;
	device->max_depth = UL_MIN(device->dev->caps.max_wr, device->dev->caps.max_cqe / 2) / 4;
	if (device->max_depth == 0)
		rc = UL_FAIL(-ENOTSUP, "the queues of %s are too small", device->dev->name);
	else
		rc = claim_nid(device);
	if (rc != 0) {
		close_device(device);
		return rc;
	}
	o2ib->pick_address = false;
	o2ib->driver = device->dev->ops;
	o2ib->opening = device;
	return 0;
}

static int
register_memory(void *arg)
{
	struct o2ib_device *device = arg;

	return ul_ni_open_domain(device->ni, device->dev, &device->domain);
}

static int
abandon_opening(void *arg)
{
	struct o2ib_ni *o2ib = arg;

	o2ib->opening->dev->ops->unlisten(o2ib->opening->dev);
	close_device(o2ib->opening);
	o2ib->opening = NULL;
	return 0;
}

int
o2ib_open(struct ulnet_net *ni, bool toward)
{
	struct ul_runtime *runtime = ni->runtime;
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	int rc;

	o2ib->ni = ni;
	o2ib->pick_address = toward;
	ul_list_init(&o2ib->devices);
	ul_list_init(&o2ib->conns);
	rc = ul_exec_run(&runtime->control, open_device, o2ib);
	if (rc != 0)
		return rc;
	rc = ul_exec_run(&runtime->slow, register_memory, o2ib->opening);
	if (rc != 0)
		ul_exec_run(&runtime->control, abandon_opening, o2ib);
	return rc;
}

static void
domain_closed(struct ul_call *call)
{
	struct o2ib_device *device = UL_CONTAINER(call, struct o2ib_device, call);

	ul_list_remove(&device->link);
	ul_control_unwatch(device->ni->runtime, device->dev->fd);
	close_device(device);
}

void
o2ib_device_put(struct o2ib_device *device)
{
	if (--device->users == 0)
		ul_domain_close(device->domain, &device->call, domain_closed);
}

static void
close_all(struct o2ib_ni *o2ib, int status)
{
	UL_LIST_FOREACH(node, &o2ib->conns)
		o2ib_cm_close(UL_CONTAINER(node, struct o2ib_cm, ni_link), status);
}

static void
retire(struct o2ib_ni *o2ib, int status)
{
	struct o2ib_device *device = o2ib->device;

	o2ib->device = NULL;
	device->retired = true;
	device->dev->ops->unlisten(device->dev);
	ul_ni_set_up(o2ib->ni, false);
	close_all(o2ib, status);
	o2ib_device_put(device);
}

static void
check_later(struct o2ib_ni *o2ib)
{
	const struct ulnet_net *ni = o2ib->ni;

	if ((!ni->up || !ni->is_followed) && !ni->removed && !ni->runtime->stopping)
		ul_timer_start(&ni->runtime->control.timers, &o2ib->check, CHECK_MS);
}

/* Without another NI to use, connections stay through a loss of the link, which may be short. */
static void
check_state(struct o2ib_ni *o2ib)
{
	struct ulnet_net *ni = o2ib->ni;
	struct ul_dev *dev = o2ib->device->dev;
	enum ul_dev_state state = dev->ops->dev_state(dev);
	bool lacks_carrier = ni->netdev.index != 0 && !ni->netdev.up, was_up = ni->up;

	if (state == UL_DEV_GONE) {
		ul_log(ULNET_LOG_WARNING, "%s has lost its device %s%s", UL_NID_TEXT(ni->nid),
		       dev->name,
		       ni->tunables.dev_failover ? "" : " and stays down, as dev_failover is 0");
		retire(o2ib, -ENETDOWN);
	} else {
		ul_ni_report_state(ni, state == UL_DEV_UP && !lacks_carrier, dev->name);
		if (was_up && !ni->up && ul_follow_has_spare(ni))
			close_all(o2ib, -ENETDOWN);
	}
	check_later(o2ib);
}

static void
take_into_use(struct o2ib_ni *o2ib)
{
	struct o2ib_device *device = o2ib->opening;

	o2ib->opening = NULL;
	o2ib->device = device;
	o2ib->ni->node = device->dev->numa_node;
	o2ib->warned = o2ib->failed_self_test = false;
	device->users = 1; /* the interface, until it retires the device */
	ul_list_append(&o2ib->devices, &device->link);
	ul_control_watch(o2ib->ni->runtime, device->dev->fd);
	check_state(o2ib);
}

static void
warn_once(struct o2ib_ni *o2ib, const char *why)
{
	if (!o2ib->warned)
		ul_log(ULNET_LOG_WARNING, "%s has no device yet: %s", UL_NID_TEXT(o2ib->ni->nid),
		       why);
	o2ib->warned = true;
}

static void
successor_registered(struct ul_call *call)
{
	struct o2ib_device *device = UL_CONTAINER(call, struct o2ib_device, call);
	struct o2ib_ni *o2ib = o2ib_ni_of(device->ni);

	if (device->status != 0) {
		warn_once(o2ib, "memory cannot be registered with it; check `ulimit -l`");
		abandon_opening(o2ib);
		check_later(o2ib);
		return;
	}
	UL_CONTROL_COUNT(device->ni, failovers, 1);
	ul_log(ULNET_LOG_WARNING, "%s now uses %s", UL_NID_TEXT(device->ni->nid),
	       device->dev->name);
	take_into_use(o2ib);
}

static void
register_successor(struct ul_call *call)
{
	struct o2ib_device *device = UL_CONTAINER(call, struct o2ib_device, call);
	struct ul_runtime *runtime = device->ni->runtime;

	device->status = register_memory(device);
	ul_exec_send(&runtime->slow, &runtime->control, call, successor_registered);
}

void
o2ib_check_device(struct ulnet_net *ni)
{
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	struct ul_runtime *runtime = ni->runtime;

	if (o2ib->device != NULL)
		check_state(o2ib);
	if (o2ib->device != NULL || o2ib->opening != NULL || !ni->tunables.dev_failover)
		return;
	if (open_device(o2ib) == 0) {
		ul_exec_send(&runtime->control, &runtime->slow, &o2ib->opening->call,
			     register_successor);
		return;
	}
	warn_once(o2ib, ulnet_last_error());
	check_later(o2ib);
}

static void
check(struct ul_timer *timer)
{
	o2ib_check_device(UL_CONTAINER(timer, struct o2ib_ni, check)->ni);
}

void
o2ib_start(struct ulnet_net *ni)
{
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);

	ul_timer_init(&o2ib->check, check);
	take_into_use(o2ib);
}

static void
dispatch(struct o2ib_device *device, const struct ul_cm_event *event)
{
	struct o2ib_cm *cm;

	if (event->type == UL_CM_DEVICE) {
		if (!device->retired)
			check_state(o2ib_ni_of(device->ni));
		return;
	}
	if (event->type == UL_CM_REQUEST) {
		o2ib_accept_request(device, event);
		return;
	}
	cm = UL_CONTAINER(event->qp->user, struct o2ib_cm, conn);
	if (cm->state == O2IB_CM_ACCEPTING)
		o2ib_accept_event(cm, event);
	else if (cm->state < O2IB_CM_ESTABLISHED)
		o2ib_dial_event(cm, event);
	else if (event->type != UL_CM_RESOLVED && event->type != UL_CM_ESTABLISHED)
		o2ib_cm_close(cm, 0);
}

unsigned
o2ib_control(struct ulnet_net *ni)
{
	struct ul_cm_event event;
	unsigned work = 0;

	UL_LIST_FOREACH(node, &o2ib_ni_of(ni)->devices) {
		struct o2ib_device *device = UL_CONTAINER(node, struct o2ib_device, link);

		for (unsigned n = 0;
		     n < EVENT_BUDGET && device->dev->ops->cm_poll(device->dev, &event);
		     n++, work++)
			dispatch(device, &event);
	}
	return work;
}

void
o2ib_withdraw(struct ulnet_net *ni)
{
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);
	struct o2ib_device *device = o2ib->device != NULL ? o2ib->device : o2ib->opening;

	ul_timer_stop(&o2ib->check);
	if (device != NULL)
		device->dev->ops->unlisten(device->dev);
	UL_LIST_FOREACH(node, &o2ib->conns) {
		struct o2ib_cm *cm = UL_CONTAINER(node, struct o2ib_cm, ni_link);

		if (cm->state < O2IB_CM_ESTABLISHED)
			o2ib_cm_discard(cm, ul_ni_stop_status(ni));
	}
}

bool
o2ib_stop(struct ulnet_net *ni)
{
	struct o2ib_ni *o2ib = o2ib_ni_of(ni);

	ul_timer_stop(&o2ib->check);
	if (o2ib->device != NULL)
		retire(o2ib, ul_ni_stop_status(ni));
	return o2ib->opening == NULL && ni->conn_count == 0 && ul_list_empty(&o2ib->devices);
}
