/* SPDX-License-Identifier: BSD-3-Clause */
/* The file descriptors that a device and a completion queue wait on, and their events. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/log.h"
#include "util/os.h"
#include "verbs/rdma.h"

#define EVENTS_PER_POLL 64
#define PAUSE_NS (100 * UL_MS)

static int
watch(int epoll_fd, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
		return ul_rdma_errno();
	return 0;
}

int
ul_rdma_events_open(struct ul_rdma_dev *dev)
{
	int rc;

	dev->base.fd = epoll_create1(EPOLL_CLOEXEC);
	dev->resume_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	dev->srq_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	dev->release_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (dev->base.fd < 0 || dev->resume_fd < 0 || dev->srq_timer < 0 || dev->release_timer < 0)
		return ul_rdma_errno();
	rc = watch(dev->base.fd, dev->channel->fd);
	if (rc == 0)
		rc = watch(dev->base.fd, dev->context->async_fd);
	if (rc == 0)
		rc = watch(dev->base.fd, dev->release_timer);
	if (rc == 0)
		rc = watch(dev->base.fd, dev->resume_fd);
	if (rc == 0)
		rc = watch(dev->base.fd, dev->srq_timer);
	return rc;
}

void
ul_rdma_events_close(struct ul_rdma_dev *dev)
{
	ul_close(&dev->release_timer);
	ul_close(&dev->resume_fd);
	ul_close(&dev->srq_timer);
	ul_close(&dev->base.fd);
}

int
ul_rdma_cq_init(struct ul_rdma_dev *dev, struct ul_rdma_cq *cq, uint32_t entries,
		ul_rdma_cq_maker *make, struct ibv_pd *pd, int numa_node)
{
	uint32_t receives = ul_srq_capacity(dev, entries);
	int rc;

	cq->base.ops = dev->base.ops;
	ul_list_append(&dev->cqs, &cq->link);
	cq->base.fd = epoll_create1(EPOLL_CLOEXEC);
	cq->alarm_fd = eventfd(0, EFD_CLOEXEC);
	if (cq->base.fd >= 0 && cq->alarm_fd >= 0)
		cq->channel = ibv_create_comp_channel(dev->context);
	if (cq->channel != NULL)
		cq->cq = make(cq, entries + receives);
	if (cq->channel == NULL || cq->cq == NULL) {
		rc = ul_rdma_pin_failed(dev, "a completion queue", (uint64_t)entries * 64);
		goto fini;
	}
	rc = watch(cq->base.fd, cq->channel->fd);
	if (rc == 0)
		rc = watch(cq->base.fd, cq->alarm_fd);
	if (rc == 0 && receives != 0)
		rc = ul_srq_open(&cq->srq, dev, pd, receives, numa_node);
	if (rc == 0)
		return 0;
fini:
	ul_rdma_cq_fini(cq);
	return rc;
}

void
ul_rdma_cq_fini(struct ul_rdma_cq *cq)
{
	ul_srq_close(&cq->srq);
	if (cq->cq != NULL)
		ibv_destroy_cq(cq->cq);
	if (cq->channel != NULL)
		ibv_destroy_comp_channel(cq->channel);
	ul_close(&cq->alarm_fd);
	ul_close(&cq->base.fd);
	ul_list_remove(&cq->link);
}

void
ul_rdma_cq_disarm(struct ul_cq *base)
{
	struct ul_rdma_cq *cq = UL_CONTAINER(base, struct ul_rdma_cq, base);
	struct ibv_cq *signalled;
	eventfd_t alarms;
	void *context;

	while (ibv_get_cq_event(cq->channel, &signalled, &context) == 0) {
		ibv_ack_cq_events(signalled, 1);
		cq->events++;
	}
	if (atomic_exchange(&cq->alarmed, false))
		eventfd_read(cq->alarm_fd, &alarms);
}

void
ul_rdma_cq_wake(struct ul_rdma_cq *cq)
{
	eventfd_write(cq->alarm_fd, 1);
	atomic_store(&cq->alarmed, true);
}

static void
break_cq(struct ul_rdma_cq *cq)
{
	if (!atomic_exchange(&cq->broken, true))
		ul_rdma_cq_wake(cq);
}

/* In the error state a QP's own receives are flushed, which tells the core; shared ones are not. */
static bool
break_qp(struct ibv_qp *qp, struct ul_cm_event *event)
{
	ul_rdma_qp_stop(qp);
	return qp->srq != NULL && ul_rdma_conn_broke(qp->qp_context, event);
}

static void
device_died(struct ul_rdma_dev *dev)
{
	dev->removed = true;
	UL_LIST_FOREACH(node, &dev->cqs)
		break_cq(UL_CONTAINER(node, struct ul_rdma_cq, link));
}

static void
set_interest(struct ul_rdma_dev *dev, int fd, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.fd = fd};

	epoll_ctl(dev->base.fd, EPOLL_CTL_MOD, fd, &event);
}

/*
 * Stop watching the channel briefly: an event that cannot be read would keep the channel readable.
 */
static void
pause_channel(struct ul_rdma_dev *dev)
{
	struct itimerspec pause = {.it_value.tv_nsec = PAUSE_NS};

	set_interest(dev, dev->channel->fd, 0);
	timerfd_settime(dev->resume_fd, 0, &pause, NULL);
}

static void
resume_channel(struct ul_rdma_dev *dev)
{
	uint64_t expirations;

	if (read(dev->resume_fd, &expirations, sizeof(expirations)) > 0)
		set_interest(dev, dev->channel->fd, EPOLLIN);
}

static bool
device_changed(struct ul_cm_event *event)
{
	event->type = UL_CM_DEVICE;
	return true;
}

static bool
read_channel(struct ul_rdma_dev *dev, struct ul_cm_event *event)
{
	struct rdma_cm_event *cm;

	if (rdma_get_cm_event(dev->channel, &cm) != 0) {
		if (errno != EAGAIN)
			pause_channel(dev);
		return false;
	}
	if (cm->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		dev->removed = true;
	if (cm->id != dev->addr_id && cm->id != dev->listener)
		return ul_rdma_conn_event(dev, cm, event);
	rdma_ack_cm_event(cm);
	return device_changed(event);
}

static bool
read_async(struct ul_rdma_dev *dev, struct ul_cm_event *event)
{
	struct ibv_async_event async;
	bool changed = false, ended = false;

	if (ibv_get_async_event(dev->context, &async) != 0) {
		if (errno == EAGAIN || errno == EINTR)
			return false;
		/* The kernel has taken the device away, and the descriptor stays readable. */
		epoll_ctl(dev->base.fd, EPOLL_CTL_DEL, dev->context->async_fd, NULL);
		device_died(dev);
		return device_changed(event);
	}
	ul_rdma_log_async(dev, &async);
	switch (async.event_type) {
	case IBV_EVENT_CQ_ERR:
		/* The UMR CQ, which no core polls, has no context. */
		if (async.element.cq->cq_context != NULL)
			break_cq(async.element.cq->cq_context);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		ended = break_qp(async.element.qp, event);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		ul_srq_ran_low(async.element.srq->srq_context);
		break;
	case IBV_EVENT_SRQ_ERR:
		break_cq(UL_CONTAINER(async.element.srq->srq_context, struct ul_rdma_cq, srq));
		break;
	case IBV_EVENT_DEVICE_FATAL:
		device_died(dev);
		changed = true;
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_PKEY_CHANGE:
		changed = true;
		break;
	default:
		break;
	}
	ibv_ack_async_event(&async);
	return ended || (changed && device_changed(event));
}

static bool
read_source(struct ul_rdma_dev *dev, int fd, struct ul_cm_event *event)
{
	if (fd == dev->channel->fd)
		return read_channel(dev, event);
	if (fd == dev->context->async_fd)
		return read_async(dev, event);
	if (fd == dev->resume_fd)
		resume_channel(dev);
	else if (read(fd, &(uint64_t){0}, sizeof(uint64_t)) <= 0)
		return false;
	else if (fd == dev->release_timer)
		ul_rdma_release_removed_devices();
	else
		ul_srqs_tick(dev);
	return false;
}

bool
ul_rdma_cm_poll(struct ul_dev *base, struct ul_cm_event *event)
{
	struct epoll_event ready;

	/* When asked for one event at a time, epoll serves the ready descriptors in turn. */
	for (unsigned i = 0; i < EVENTS_PER_POLL && epoll_wait(base->fd, &ready, 1, 0) == 1; i++) {
		*event = (struct ul_cm_event){0};
		if (read_source(UL_RDMA_DEV(base), ready.data.fd, event))
			return true;
	}
	return false;
}
