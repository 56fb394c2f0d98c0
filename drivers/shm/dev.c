/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm device: a software RDMA device between processes of one user on one host. */
#include <inttypes.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "shm/path.h"
#include "util/fork.h"

/* Automatic addresses are drawn from 2^30 values, well above those that people type. */
#define PICKED_BASE (1U << 30)
#define PICK_TRIES 16
#define MAX_IDLE_MS 10000U /* until an idle ring is trimmed, which is cheap to undo */

static const struct ul_dev_caps caps = {
	.max_mr_size = UINT64_C(1) << 47,
	.max_wr = UL_SHM_MAX_WR,
	.max_cqe = UL_SHM_MAX_CQE,
	.max_sge = UL_MAX_SGE,
	.slot_size = UL_SLOT_MAX,
	.max_indirect = UL_SHM_MAX_INDIRECT,
	.windows = true,
	.window_bounds = true,
	.list_windows = true,
	.receive_ring = true,
	.any_memory = true,
};

int
ul_shm_watch(struct ul_shm_dev *dev, int op, int fd, uint32_t events, void *tag)
{
	struct epoll_event event = {.events = events, .data.ptr = tag};

	return epoll_ctl(dev->base.fd, op, fd, &event) == 0 ? 0 : -errno;
}

void
ul_shm_notify(struct ul_shm_dev *dev)
{
	eventfd_write(dev->event_fd, 1);
}

int
ul_shm_watch_new(struct ul_shm_dev *dev, int *field, int fd)
{
	int rc = fd < 0 ? fd : ul_shm_watch(dev, EPOLL_CTL_ADD, fd, EPOLLIN, field);

	if (rc == 0)
		*field = fd;
	else
		ul_close(&fd);
	return rc;
}

static void
set_address(struct ul_shm_dev *dev, uint32_t addr)
{
	unsigned net = (uint16_t)(dev->base.nid >> 32);

	dev->base.nid = ul_shm_nid(dev, addr);
	/* A precision of 0 prints nothing for net 0. */
	(void)snprintf(dev->base.name, sizeof(dev->base.name), "%" PRIu32 "@shm%.0u", addr, net);
}

static int
claim_any(struct ul_shm_dev *dev)
{
	uint32_t peer = (uint32_t)dev->base.nid;
	int rc = -EADDRINUSE;

	for (int i = 0; i < PICK_TRIES && rc == -EADDRINUSE; i++) {
		uint32_t random = ul_hash(ul_monotonic_ns() ^ (uint64_t)getpid() << 32, 32);

		set_address(dev, PICKED_BASE + random % PICKED_BASE);
		if ((uint32_t)dev->base.nid != peer)
			rc = ul_shm_names_claim(dev);
	}
	return rc;
}

static int
call_failed(const struct ul_shm_dev *dev, const char *call, int rc)
{
	ul_os_fail(call, -rc);
	return UL_FAIL(rc, "cannot open %s: %s", dev->base.name, ulnet_last_error());
}

static int
claim_failed(const struct ul_shm_dev *dev, int rc)
{
	const char *name = dev->base.name;
	struct ucred owner = {0};
	int found;

	if (rc != -EADDRINUSE)
		return UL_FAIL(rc, "cannot open %s: no unix socket can listen (%s): %s", name,
			       strerror(-rc), ul_os_advice(-rc));
	found = ul_shm_nid_owner(&dev->names, dev->base.nid, &owner);
	/* A process in another PID namespace shows as 0. */
	if (owner.pid == 0)
		return UL_FAIL(rc, "%s is in use by another process; choose another NID", name);
	return UL_FAIL(rc, "%s is in use by process %d%s; stop it or choose another NID", name,
		       owner.pid, found == 0 ? "" : " of another user");
}

static int
or_errno(int fd)
{
	return fd < 0 ? -errno : fd;
}

/* A limit or a sandbox that would fail every connection is reported when the device opens. */
static int
try_connection_resources(const struct ul_shm_dev *dev)
{
	int fd = ul_shm_file_create("ulnet-link", sizeof(struct ul_shm_segment));

	if (fd == -EFBIG)
		return UL_FAIL(-EFBIG, "cannot open %s: a connection takes %zu KiB: %s",
			       dev->base.name, sizeof(struct ul_shm_segment) / 1024,
			       ul_os_advice(EFBIG));
	if (fd < 0)
		return call_failed(dev, "memfd_create", fd);
	close(fd);
	fd = ul_shm_wake_open(&(uint64_t){0});
	if (fd < 0)
		return call_failed(dev, "socket", fd);
	close(fd);
	return 0;
}

static int
open_descriptors(struct ul_shm_dev *dev)
{
	int rc;

	dev->base.fd = epoll_create1(EPOLL_CLOEXEC);
	if (dev->base.fd < 0)
		return call_failed(dev, "epoll_create1", -errno);
	rc = ul_shm_watch_new(dev, &dev->event_fd,
			      or_errno(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)));
	if (rc != 0)
		return call_failed(dev, "eventfd", rc);
	rc = ul_shm_watch_new(
		dev, &dev->timer,
		or_errno(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)));
	return rc != 0 ? call_failed(dev, "timerfd_create", rc) : try_connection_resources(dev);
}

static int
start(struct ul_shm_dev *dev, bool pick_address)
{
	int rc = open_descriptors(dev);

	if (rc != 0)
		return rc;
	rc = ul_shm_keys_init(&dev->keys);
	if (rc != 0)
		return call_failed(dev, "mmap", rc);
	rc = pick_address ? claim_any(dev) : ul_shm_names_claim(dev);
	if (rc != 0)
		return claim_failed(dev, rc);
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0)
		dev->features |= UL_SHM_MEMBARRIER;
	return 0;
}

static void
dev_unlisten(struct ul_dev *base)
{
	struct ul_shm_dev *dev = ul_shm_dev(base);

	ul_shm_names_release(dev);
	UL_LIST_FOREACH(node, &dev->awaiting_hello)
		ul_shm_qp_destroy(&UL_CONTAINER(node, struct ul_shm_qp, dev_link)->base);
}

static void
dev_close(struct ul_dev *base)
{
	struct ul_shm_dev *dev = ul_shm_dev(base);

	assert(ul_list_empty(&dev->qps) && ul_list_empty(&dev->cqs));
	dev_unlisten(base);
	if (dev->maps >= 0)
		ul_fork_forget(dev->maps);
	ul_close(&dev->maps);
	ul_close(&dev->timer);
	ul_close(&dev->event_fd);
	ul_close(&base->fd);
	ul_shm_keys_fini(&dev->keys);
	pthread_mutex_destroy(&dev->lock);
	free(dev);
}

static int
dev_open(const struct ul_dev_config *config, struct ul_dev **handle)
{
	struct ul_shm_dev *dev = calloc(1, sizeof(*dev));
	int rc;

	if (dev == NULL)
		return UL_FAIL(-ENOMEM, "cannot open an shm device: out of memory");
	dev->base = (struct ul_dev){
		.ops = &ul_shm_driver,
		.caps = caps,
		.nid = config->nid,
		.numa_node = -1,
		.fd = -1,
	};
	set_address(dev, (uint32_t)config->nid);
	dev->event_fd = dev->timer = -1;
	dev->maps = ul_shm_maps_open();
	ul_shm_names_init(&dev->names);
	ul_list_init(&dev->qps);
	ul_list_init(&dev->awaiting_hello);
	ul_list_init(&dev->queued);
	ul_list_init(&dev->retrying);
	dev->idle_ms = UL_MIN(config->idle_ms != 0 ? config->idle_ms : UINT32_MAX, MAX_IDLE_MS);
	dev->far_ticks = ul_shm_far_ticks();
	dev->stale_ticks = UL_SHM_STALE_TICKS;
	ul_list_init(&dev->cqs);
	pthread_mutex_init(&dev->lock, NULL);
	rc = start(dev, config->pick_address);
	if (rc != 0) {
		dev_close(&dev->base);
		return rc;
	}
	*handle = &dev->base;
	return 0;
}

static int
dev_listen(struct ul_dev *base)
{
	struct ul_shm_dev *dev = ul_shm_dev(base);
	int rc = ul_shm_names_listen(dev);

	return rc == 0 ? 0 : claim_failed(dev, rc);
}

/* The link calls this several times a second, so it also notices a change of user id. */
static enum ul_dev_state
dev_state(struct ul_dev *base)
{
	ul_shm_names_follow_user(ul_shm_dev(base));
	return UL_DEV_UP;
}

static uintptr_t
mapped_until(const struct ul_dev *base, uintptr_t start, uintptr_t end, bool write)
{
	return ul_shm_mapped_until(UL_CONTAINER(base, struct ul_shm_dev, base)->maps, start, end,
				   write);
}

const struct ul_driver ul_shm_driver = {
	.name = "shm",
	.open = dev_open,
	.close = dev_close,
	.listen = dev_listen,
	.unlisten = dev_unlisten,
	.dev_state = dev_state,
	.cm_poll = ul_shm_cm_poll,
	.cq_create = ul_shm_cq_create,
	.cq_destroy = ul_shm_cq_destroy,
	.dial = ul_shm_dial,
	.qp_setup = ul_shm_qp_setup,
	.connect = ul_shm_connect,
	.accept = ul_shm_accept,
	.reject = ul_shm_reject,
	.qp_destroy = ul_shm_qp_destroy,
	.window_create = ul_shm_window_create,
	.mr_reg = ul_shm_mr_reg,
	.mr_dereg = ul_shm_mr_dereg,
	.key_create = ul_shm_key_create,
	.key_destroy = ul_shm_key_destroy,
	.key_map = ul_shm_key_map,
	.key_unmap = ul_shm_key_unmap,
	.mapped_until = mapped_until,
	.qp_attach = ul_shm_qp_attach,
	.qp_detach = ul_shm_qp_detach,
	.send = ul_shm_send,
	.fill_slot = ul_shm_fill_slot,
	.write = ul_shm_write,
	.bind = ul_shm_bind,
	.bind_list = ul_shm_bind_list,
	.invalidate = ul_shm_invalidate,
	.doorbell = ul_shm_doorbell,
	.cq_poll = ul_shm_cq_poll,
	.cq_release = ul_shm_cq_release,
	.cq_arm = ul_shm_cq_arm,
	.cq_disarm = ul_shm_cq_disarm,
};
