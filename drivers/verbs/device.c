/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening a device, what it can do, and whether it still serves its address. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/fork.h"
#include "util/log.h"
#include "util/os.h"
#include "verbs/rdma.h"

#define SOFT_ROCE_VENDOR 0xffffff
#define SOFT_IWARP_VENDOR 0x626d74
/* 268 ms. RoCE has no subnet manager to supply a timeout, and Linux's default is up to 2 s. */
#define ROCE_ACK_TIMEOUT 16

/* Process-wide, like librdmacm's list of devices. */
static atomic_bool soft_roce_opened;

/*
 * librdmacm holds every device open until the next rdma_get_devices(), and removing a Soft-RoCE
 * device blocks until then; hardware is removed regardless. That call also opens every other
 * device, so make it only if this process has opened a Soft-RoCE device. No event tells of the
 * removal of a device that we do not use, so a timer calls this each second.
 */
void
ul_rdma_release_removed_devices(void)
{
	struct ibv_context **list = soft_roce_opened ? rdma_get_devices(NULL) : NULL;

	if (list != NULL)
		rdma_free_devices(list);
}

/* The kernel's flag is not enough: the flag is set for bnxt_re, whose provider makes no windows. */
static bool
has_windows(const struct ul_rdma_dev *dev, const struct ibv_device_attr *attr)
{
	const unsigned type_2 = IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct ibv_mw *window;

	if ((attr->device_cap_flags & type_2) == 0 || attr->max_mw <= 0)
		return false;
	window = ibv_alloc_mw(dev->pd, IBV_MW_TYPE_2);
	if (window != NULL)
		ibv_dealloc_mw(window);
	return window != NULL;
}

static struct ul_dev_caps
caps_of(const struct ul_rdma_dev *dev, const struct ibv_device_attr *attr)
{
	bool windows = has_windows(dev, attr);

	return (struct ul_dev_caps){
		.max_mr_size = attr->max_mr_size,
		.max_wr = UL_MIN((uint32_t)attr->max_qp_wr, UL_RDMA_MAX_WR),
		.max_cqe = (uint32_t)attr->max_cqe,
		.max_sge = (uint32_t)UL_MIN(attr->max_sge, UL_MAX_SGE),
		.windows = windows,
		/* Soft-RoCE checks only that an access stays within the window's MR. */
		.window_bounds = windows && attr->vendor_id != SOFT_ROCE_VENDOR,
		/* On iWARP a message that finds no receive ends the connection. */
		.shared_receives = !dev->iwarp && ul_srq_is_supported(attr),
		.no_immediate = dev->iwarp,
		.local_completion = dev->iwarp,
		/* MPA makes the dialler send first. iWARP cards hide that rule; siw does not. */
		.dialler_first = attr->vendor_id == SOFT_IWARP_VENDOR,
		.has_ports = true,
	};
}

/* InfiniBand's path record has a suitable timeout, and iWARP uses TCP's timers. */
static uint8_t
ack_timeout_of(const struct ul_rdma_dev *dev, const struct ibv_port_attr *port)
{
	if (dev->iwarp)
		return 0;
	if (dev->config.ack_timeout == 0 && port->link_layer == IBV_LINK_LAYER_ETHERNET)
		return ROCE_ACK_TIMEOUT;
	return dev->config.ack_timeout;
}

static int
open_channel(struct ul_rdma_dev *dev)
{
	int rc;

	dev->channel = rdma_create_event_channel();
	if (dev->channel != NULL) {
		UL_CLOSE_ON_FORK(dev->channel->fd);
		return 0;
	}
	rc = ul_rdma_errno();
	if (rc == -ENODEV || rc == -ENOENT || rc == -ENOSYS)
		return UL_FAIL(-ENODEV,
			       "this host has no RDMA device, or the rdma_ucm module is not "
			       "loaded: check `rdma link`, or use the shm net");
	return UL_FAIL(rc,
		       "cannot open /dev/infiniband/rdma_cm (%s): check its permissions and "
		       "`ulimit -n`",
		       strerror(-rc));
}

static int
open_context(struct ul_rdma_dev *dev, struct ibv_device *device, uint8_t port_num)
{
	struct ibv_device_attr attr;
	struct ibv_port_attr port;
	int rc;

	snprintf(dev->base.name, sizeof(dev->base.name), "%s", ibv_get_device_name(device));
	if (dev->kind->serves != NULL && !dev->kind->serves(device))
		return UL_FAIL(-ENOTSUP, "the %s driver cannot run %s: set driver=auto",
			       dev->base.ops->name, dev->base.name);
	dev->port_num = port_num;
	dev->base.numa_node = ul_read_number(-1, "%s/device/numa_node", device->ibdev_path);
	dev->context = ibv_open_device(device);
	if (dev->context != NULL) {
		/* Else a child would keep our QPs and listening port after we exit. */
		UL_CLOSE_ON_FORK(dev->context->cmd_fd);
		UL_CLOSE_ON_FORK(dev->context->async_fd);
		dev->pd = ibv_alloc_pd(dev->context);
	}
	rc = dev->context == NULL || dev->pd == NULL ? ul_rdma_errno()
						     : -ibv_query_device(dev->context, &attr);
	if (rc == 0)
		rc = -ibv_query_port(dev->context, dev->port_num, &port);
	if (rc == 0 && dev->channel != NULL)
		rc = ul_rdma_events_open(dev);
	if (rc != 0)
		return UL_FAIL(rc,
			       "cannot open the RDMA device %s (%s): check the permissions in "
			       "/dev/infiniband and `ulimit -n`",
			       dev->base.name, strerror(-rc));
	dev->iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
	dev->ack_timeout = ack_timeout_of(dev, &port);
	dev->base.caps = caps_of(dev, &attr);
	if (dev->base.caps.shared_receives) {
		dev->max_srq_capacity = UL_MIN((uint32_t)UL_MIN(attr.max_srq_wr, attr.max_cqe / 8),
					       UL_SRQ_MAX_CAPACITY);
		dev->base.caps.max_cqe -= dev->max_srq_capacity;
	}
	dev->soft_roce = attr.vendor_id == SOFT_ROCE_VENDOR;
	if (dev->soft_roce)
		soft_roce_opened = true;
	if (dev->soft_roce && dev->channel != NULL)
		timerfd_settime(dev->release_timer, 0, &(struct itimerspec){{1, 0}, {1, 0}}, NULL);
	return 0;
}

static int
open_by_address(struct ul_rdma_dev *dev)
{
	int rc = open_channel(dev);

	if (rc == 0)
		rc = ul_rdma_locate(dev);
	return rc == 0 ? open_context(dev, dev->addr_id->verbs->device, dev->addr_id->port_num)
		       : rc;
}

static int
open_by_name(struct ul_rdma_dev *dev)
{
	struct ibv_device **all = ibv_get_device_list(NULL), **one = all;
	int rc;

	while (one != NULL && *one != NULL &&
	       strcmp(ibv_get_device_name(*one), dev->config.device) != 0)
		one++;
	if (one != NULL && *one != NULL)
		rc = open_context(dev, *one, dev->config.device_port);
	else
		rc = UL_FAIL(-ENODEV, "the RDMA device %s has gone", dev->config.device);
	if (all != NULL)
		ibv_free_device_list(all);
	return rc;
}

int
ul_rdma_open(const struct ul_dev_config *config, const struct ul_rdma_kind *kind,
	     struct ul_dev **out)
{
	struct ul_rdma_dev *dev = calloc(1, kind->dev_size);
	int rc;

	if (dev == NULL)
		return UL_FAIL(-ENOMEM, "out of memory while opening an RDMA device");
	*dev = (struct ul_rdma_dev){
		.base = {.ops = kind->ops, .fd = -1},
		.config = *config,
		.kind = kind,
		.claim_fd = -1,
		.release_timer = -1,
		.resume_fd = -1,
		.srq_timer = -1,
		.max_inline = UINT32_MAX,
		/* A restarted process avoids the ports that its predecessor left in TIME_WAIT. */
		.source_cursor = ul_hash((uint64_t)getpid(), 16),
	};
	ul_list_init(&dev->dialled);
	ul_list_init(&dev->cqs);
	rc = config->device != NULL ? open_by_name(dev) : open_by_address(dev);
	if (rc != 0) {
		ul_rdma_close(&dev->base);
		return rc;
	}
	*out = &dev->base;
	return 0;
}

void
ul_rdma_close(struct ul_dev *base)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);

	assert(ul_list_empty(&dev->cqs));
	ul_rdma_unlisten(base);
	ul_rdma_events_close(dev);
	if (dev->pd != NULL)
		ibv_dealloc_pd(dev->pd);
	if (dev->context != NULL) {
		ul_fork_forget(dev->context->cmd_fd);
		ul_fork_forget(dev->context->async_fd);
		ibv_close_device(dev->context);
	}
	if (dev->addr_id != NULL)
		rdma_destroy_id(dev->addr_id);
	if (dev->channel != NULL) {
		ul_fork_forget(dev->channel->fd);
		rdma_destroy_event_channel(dev->channel);
	}
	ul_rdma_release_removed_devices();
	free(dev);
}

bool
ul_rdma_port_is_up(const struct ul_rdma_dev *dev)
{
	struct ibv_port_attr port;

	return ibv_query_port(dev->context, dev->port_num, &port) == 0 &&
	       port.state == IBV_PORT_ACTIVE;
}

enum ul_dev_state
ul_rdma_dev_state(struct ul_dev *base)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);
	struct rdma_cm_id *probe;
	bool moved = false;
	int rc;

	ul_rdma_release_removed_devices();
	if (dev->removed)
		return UL_DEV_GONE;
	rc = ul_rdma_bind(dev->channel, (uint32_t)base->nid, 0, &probe);
	if (rc == 0) {
		moved = probe->verbs != dev->addr_id->verbs ||
			probe->port_num != dev->addr_id->port_num;
		rdma_destroy_id(probe);
	}
	if (moved)
		return UL_DEV_GONE;
	/* A port that is down may lose its addresses until it is up again. */
	if (!ul_rdma_port_is_up(dev))
		return UL_DEV_LINK_DOWN;
	return rc == -ENODEV || rc == -EADDRNOTAVAIL ? UL_DEV_GONE : UL_DEV_UP;
}
