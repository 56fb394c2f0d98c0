/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's work on the control thread: accepting sockets, and finding the next event. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "shm/shm.h"
#include "util/fork.h"

#define STEPS 32     /* the most ready fds that one cm_poll handles */
#define TICK_MS 100U /* while a socket has not sent HELLO, or accepting is paused */
#define RETRY_MS 20U
#define RETRIES_PER_TICK 1024
#define HELLO_NS (5000 * UL_MS)

void
ul_shm_start_timer(struct ul_shm_dev *dev, uint32_t ms)
{
	const struct itimerspec once = {.it_value = {ms / 1000, (long)(ms % 1000 * UL_MS)}};
	uint64_t due = ul_monotonic_ns() + ms * UL_MS;

	if ((dev->timer_due == 0 || due < dev->timer_due) &&
	    timerfd_settime(dev->timer, 0, &once, NULL) == 0)
		dev->timer_due = due;
}

void
ul_shm_retry_later(struct ul_shm_qp *qp)
{
	ul_list_move(&qp->dev->retrying, &qp->retry_link);
	ul_shm_start_timer(qp->dev, RETRY_MS);
}

/* Give each waiting QP at most one try. Those that fail again go to the back. */
static void
retry_some(struct ul_shm_dev *dev)
{
	const struct ul_list *last = dev->retrying.prev;

	for (unsigned i = 0; i < RETRIES_PER_TICK && !ul_list_empty(&dev->retrying); i++) {
		struct ul_list *node = dev->retrying.next;

		ul_list_remove(node);
		ul_shm_qp_retry(UL_CONTAINER(node, struct ul_shm_qp, retry_link));
		if (node == last)
			break;
	}
	if (!ul_list_empty(&dev->retrying))
		ul_shm_start_timer(dev, RETRY_MS);
}

static void
set_paused(struct ul_shm_dev *dev, bool paused)
{
	uint32_t events = paused ? 0 : EPOLLIN;

	dev->paused = paused;
	for (unsigned i = 0; i < dev->names.count; i++) {
		int *socks = dev->names.claims[i].sock;

		for (unsigned name = 0; name < UL_SHM_NAME_COUNT; name++)
			if (socks[name] >= 0)
				ul_shm_watch(dev, EPOLL_CTL_MOD, socks[name], events, &socks[name]);
	}
}

static int
accept_from(struct ul_shm_dev *dev, int listener)
{
	int sock = UL_CLOSE_ON_FORK(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

	if (sock >= 0 || errno == EAGAIN || errno == ECONNABORTED)
		return sock;
	/* Pause: the connection stays queued, and would keep the device's fd readable. */
	ul_log_limited(&dev->log_limit, ul_monotonic_ns(), ULNET_LOG_WARNING,
		       "%s: cannot take a connection: %s; %s", dev->base.name, strerror(errno),
		       ul_os_advice(errno));
	set_paused(dev, true);
	ul_shm_start_timer(dev, TICK_MS);
	return -1;
}

static struct ul_shm_qp *
oldest_awaiting(struct ul_shm_dev *dev)
{
	return UL_LIST_FIRST(&dev->awaiting_hello, struct ul_shm_qp, dev_link);
}

static bool
is_same_user(struct ul_shm_dev *dev, int sock, struct ucred *peer)
{
	if (ul_shm_sock_peer(sock, peer) != 0)
		return false;
	if (ul_shm_is_own_user(&dev->names, peer))
		return true;
	ul_log_limited(&dev->log_limit, ul_monotonic_ns(), ULNET_LOG_WARNING,
		       "%s: refused process %d of user %u: shm joins processes of one user only",
		       dev->base.name, peer->pid, peer->uid);
	return false;
}

static bool
on_listener(struct ul_shm_dev *dev, int listener, struct ul_cm_event *event)
{
	int sock = accept_from(dev, listener);
	struct ul_shm_qp *qp = NULL;
	struct ucred peer;

	if (sock < 0)
		return false;
	if (is_same_user(dev, sock, &peer)) {
		if (dev->awaiting_count == UL_SHM_MAX_AWAITING)
			ul_shm_qp_destroy(&oldest_awaiting(dev)->base);
		qp = ul_shm_qp_create(dev, UL_SHM_AWAIT_HELLO);
	}
	if (qp == NULL) {
		close(sock);
		return false;
	}
	qp->sock = sock;
	qp->peer_pid = peer.pid;
	qp->deadline_ns = ul_monotonic_ns() + HELLO_NS;
	if (ul_shm_watch(dev, EPOLL_CTL_ADD, sock, EPOLLIN, qp) != 0) {
		ul_shm_qp_destroy(&qp->base);
		return false;
	}
	/* HELLO is usually there already. */
	if (ul_shm_qp_read(qp, event))
		return true;
	if (dev->awaiting_count != 0)
		ul_shm_start_timer(dev, TICK_MS);
	return false;
}

/* A process connects to the owner socket only to read our credentials, so just close. */
static void
on_owner(struct ul_shm_dev *dev, int owner)
{
	int sock = accept_from(dev, owner);

	ul_close(&sock);
}

static void
on_timer(struct ul_shm_dev *dev)
{
	uint64_t now = ul_monotonic_ns();

	eventfd_read(dev->timer, &(eventfd_t){0}); /* a timerfd reads like an eventfd */
	dev->timer_due = 0;
	retry_some(dev);
	if (now >= dev->trim_at) {
		dev->trim_at = now + dev->idle_ms * UL_MS;
		ul_shm_find_idle_rings(dev);
	}
	if (!ul_list_empty(&dev->qps))
		ul_shm_start_timer(dev, (uint32_t)((dev->trim_at - now) / UL_MS) + 1);
	if (dev->paused)
		set_paused(dev, false);
	UL_LIST_FOREACH(node, &dev->awaiting_hello) {
		struct ul_shm_qp *qp = UL_CONTAINER(node, struct ul_shm_qp, dev_link);

		if (qp->deadline_ns <= now)
			ul_shm_qp_destroy(&qp->base);
	}
	if (dev->awaiting_count != 0)
		ul_shm_start_timer(dev, TICK_MS);
}

/* Report one queued event and export wanted files. event_fd stays set while events are queued. */
static bool
on_event_fd(struct ul_shm_dev *dev, struct ul_cm_event *event)
{
	struct ul_shm_qp *qp = UL_LIST_FIRST(&dev->queued, struct ul_shm_qp, queue_link);

	if (qp != NULL) {
		ul_list_remove(&qp->queue_link);
		*event = (struct ul_cm_event){
			.type = qp->queued_type,
			.status = qp->queued_status,
			.qp = &qp->base,
		};
	}
	if (ul_list_empty(&dev->queued))
		eventfd_read(dev->event_fd, &(eventfd_t){0});
	ul_shm_export_all(dev);
	ul_shm_trim_rings(dev);
	return qp != NULL;
}

static bool
on_ready(struct ul_shm_dev *dev, const struct epoll_event *ready, struct ul_cm_event *event)
{
	void *tag = ready->data.ptr;

	if (tag == &dev->event_fd)
		return on_event_fd(dev, event);
	for (unsigned i = 0; i < dev->names.count; i++) {
		const int *socks = dev->names.claims[i].sock;

		if (tag == &socks[UL_SHM_NAME_LISTENER])
			return on_listener(dev, socks[UL_SHM_NAME_LISTENER], event);
		if (tag == &socks[UL_SHM_NAME_OWNER]) {
			on_owner(dev, socks[UL_SHM_NAME_OWNER]);
			return false;
		}
	}
	if (tag == &dev->timer) {
		on_timer(dev);
		return false;
	}
	if (ready->events & EPOLLOUT)
		ul_shm_export(tag);
	return ul_shm_qp_read(tag, event);
}

bool
ul_shm_cm_poll(struct ul_dev *base, struct ul_cm_event *event)
{
	struct epoll_event ready;

	/* One fd at a time: epoll rotates among them, and no pointer to a freed QP is kept. */
	for (int step = 0; step < STEPS && epoll_wait(base->fd, &ready, 1, 0) == 1; step++)
		if (on_ready(ul_shm_dev(base), &ready, event))
			return true;
	return false;
}
