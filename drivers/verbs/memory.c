/* SPDX-License-Identifier: BSD-3-Clause */
/* Registrations, windows, and the driver's own pages. */
#include <inttypes.h>
#include <limits.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "util/log.h"
#include "util/os.h"
#include "verbs/rdma.h"

void *
ul_rdma_pages(size_t size, int numa_node)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	/* Before Linux 5.12, a write after fork() would copy a page that the device still uses. */
	if (madvise(pages, size, MADV_DONTFORK) != 0) {
		munmap(pages, size);
		return NULL;
	}
	ul_bind_to_node(pages, size, numa_node, MPOL_PREFERRED);
	return pages;
}

struct ibv_mr *
ul_rdma_register(const struct ul_rdma_dev *dev, void *addr, size_t length, unsigned access)
{
	/* Safe, as a completion never overtakes its data. Soft-RoCE has no PCIe to order. */
	if (dev->config.relaxed_ordering && !dev->soft_roce)
		access |= IBV_ACCESS_RELAXED_ORDERING;
	return ibv_reg_mr(dev->pd, addr, length, access);
}

/* The memory that this process has pinned, which counts against the memlock limit. */
static uint64_t
pinned_kib(void)
{
	static const char label[] = "VmPin:";
	FILE *status = fopen("/proc/self/status", "re");
	uint64_t kib = 0;
	char line[128];

	if (status == NULL)
		return 0;
	while (fgets(line, sizeof(line), status) != NULL)
		if (strncmp(line, label, strlen(label)) == 0)
			kib = strtoull(line + strlen(label), NULL, 10);
	fclose(status);
	return kib;
}

int
ul_rdma_pin_failed(const struct ul_rdma_dev *dev, const char *what, uint64_t size)
{
	int rc = ul_rdma_errno();
	uint64_t kib = UL_DIV_UP(size, 1024);
	struct rlimit limit;

	/* A limit of 0 gives EPERM. */
	if ((rc == -ENOMEM || rc == -EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
		uint64_t need = pinned_kib() + kib, allowed = limit.rlim_cur / 1024;

		/* The kernel counts whole pages, at both ends. */
		if (need + 8 > allowed)
			return UL_FAIL(-ENOMEM,
				       "the memlock limit is %" PRIu64 " KiB, and with %s ulnet "
				       "needs at least %" PRIu64 " KiB: raise it with `ulimit -l`, "
				       "in limits.conf or with LimitMEMLOCK=",
				       allowed, what, need);
	}
	return UL_FAIL(rc, "%s refuses %s of %" PRIu64 " KiB: %s", dev->base.name, what, kib,
		       strerror(-rc));
}

static unsigned
verbs_access(const struct ul_dev *dev, unsigned access)
{
	unsigned flags = 0;

	if (access & UL_ACCESS_LOCAL_WRITE)
		flags |= IBV_ACCESS_LOCAL_WRITE;
	if (access & UL_ACCESS_REMOTE_WRITE)
		flags |= IBV_ACCESS_REMOTE_WRITE;
	if ((access & UL_ACCESS_BIND) && dev->caps.windows)
		flags |= IBV_ACCESS_MW_BIND;
	return flags;
}

int
ul_rdma_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **out)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);
	struct ul_rdma_mr *mr = malloc(sizeof(*mr));

	if (mr == NULL)
		return UL_FAIL(-ENOMEM, "out of memory while registering memory");
	mr->mr = ul_rdma_register(dev, attr->addr, attr->length, verbs_access(base, attr->access));
	if (mr->mr == NULL) {
		int rc = ul_rdma_pin_failed(dev, "a registration", attr->length);

		free(mr);
		return rc;
	}
	mr->base = (struct ul_mr){.lkey = mr->mr->lkey, .rkey = mr->mr->rkey};
	*out = &mr->base;
	return 0;
}

void
ul_rdma_mr_dereg(struct ul_dev *base, struct ul_mr *mr)
{
	struct ul_rdma_mr *own = UL_CONTAINER(mr, struct ul_rdma_mr, base);
	int rc = ibv_dereg_mr(own->mr);

	/* EIO: the kernel took the device away, and the registration with it. */
	if (rc != 0 && rc != EIO)
		ul_log(ULNET_LOG_ERROR, "%s cannot remove a registration: %s", base->name,
		       strerror(rc));
	free(own);
}

int
ul_rdma_window_create(struct ul_qp *qp, struct ul_key **out)
{
	struct ul_rdma_conn *conn = UL_RDMA_CONN(qp);
	struct ul_rdma_window *window;

	if (!conn->dev->base.caps.windows)
		return -ENOTSUP;
	window = calloc(1, sizeof(*window));
	if (window == NULL)
		return -ENOMEM;
	window->mw = ibv_alloc_mw(conn->dev->pd, IBV_MW_TYPE_2);
	if (window->mw == NULL) {
		int rc = ul_rdma_errno();

		free(window);
		return rc;
	}
	window->base.rkey = window->mw->rkey;
	window->next = conn->windows;
	conn->windows = window;
	*out = &window->base;
	return 0;
}

void
ul_rdma_windows_destroy(struct ul_rdma_conn *conn)
{
	while (conn->windows != NULL) {
		struct ul_rdma_window *window = conn->windows;

		conn->windows = window->next;
		ibv_dealloc_mw(window->mw);
		free(window);
	}
}
