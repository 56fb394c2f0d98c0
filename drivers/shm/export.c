/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Exporting the memfds behind our MRs to peers, and importing the peers' memfds, so that a WRITE is
 * one copy. This is only an optimisation: if anything fails here, the WRITEs go through the ring.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "shm/shm.h"
#include "util/fork.h"

/* Limits on imported files: bytes per peer, bytes per device, and files per device. */
#define PEER_BYTES (UINT64_C(1) << 40)
#define DEVICE_BYTES (UINT64_C(1) << 45)
#define DEVICE_IMPORTS 16384

/* A descriptor through which a peer can neither write nor resize. */
static int
reopen_read_only(int fd)
{
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return UL_CLOSE_ON_FORK(open(path, O_RDONLY | O_CLOEXEC));
}

/* The entry that already covers @size bytes of the file @st, or else a free entry, or NULL. */
static struct ul_shm_file *
find_file(struct ul_shm_dev *dev, const struct stat *st, uint64_t size)
{
	struct ul_shm_file *unused = NULL;

	for (struct ul_shm_file *file = dev->files; file < dev->files + UL_SHM_FILES; file++) {
		if (file->serial == 0)
			unused = unused != NULL ? unused : file;
		else if (file->inode == st->st_ino && file->device == st->st_dev &&
			 file->size >= size)
			return file;
	}
	return unused;
}

static bool
open_file(struct ul_shm_dev *dev, struct ul_shm_file *file, int fd, const struct stat *st)
{
	file->fd = reopen_read_only(fd);
	if (file->fd < 0)
		return false;
	if (++dev->last_serial == 0)
		dev->last_serial = 1;
	file->serial = dev->last_serial;
	file->device = st->st_dev;
	file->inode = st->st_ino;
	file->size = (uint64_t)st->st_size;
	return true;
}

int
ul_shm_file_get(struct ul_shm_dev *dev, const struct ul_mr_attr *attr,
		struct ul_shm_backing *backing)
{
	struct ul_shm_file *file;
	struct stat st;

	*backing = (struct ul_shm_backing){0};
	if (attr->fd < 0)
		return 0;
	if (fstat(attr->fd, &st) != 0)
		return -errno;
	if (attr->fd_offset > (uint64_t)st.st_size ||
	    attr->length > (uint64_t)st.st_size - attr->fd_offset)
		return -EINVAL;
	if (!ul_shm_file_is_safe(attr->fd, (uint64_t)st.st_size, attr->fd_unsealed))
		return 0;
	pthread_mutex_lock(&dev->lock);
	file = find_file(dev, &st, attr->fd_offset + attr->length);
	if (file != NULL && (file->serial != 0 || open_file(dev, file, attr->fd, &st))) {
		file->mr_count++;
		file->unsealed = attr->fd_unsealed;
		backing->offset = attr->fd_offset;
		backing->file = (uint32_t)(file - dev->files);
		backing->serial = file->serial;
	}
	pthread_mutex_unlock(&dev->lock);
	return 0;
}

void
ul_shm_file_put(struct ul_shm_dev *dev, const struct ul_shm_backing *backing)
{
	struct ul_shm_file *file = &dev->files[backing->file];
	int fd = -1;

	if (backing->serial == 0)
		return;
	pthread_mutex_lock(&dev->lock);
	if (--file->mr_count == 0) {
		file->serial = 0;
		fd = file->fd;
	}
	pthread_mutex_unlock(&dev->lock);
	if (fd >= 0 && !atomic_exchange(&dev->files_gone, true))
		ul_shm_notify(dev);
	ul_close(&fd); /* outside the lock, as it may free the pages */
}

/* An unsealed file is DPDK's, and holds more of the application than its buffers. */
static bool
may_export(const struct ul_shm_qp *qp, const struct ul_shm_file *file, uint32_t index)
{
	return !file->unsealed || qp->bulk->exported[index] == file->serial ||
	       ul_shm_has_same_rights(qp->peer_pid);
}

/* Send MAP or UNMAP for file @index if the peer is out of date. False if the socket is full. */
static bool
export_file(struct ul_shm_qp *qp, uint32_t index)
{
	const struct ul_shm_file *file = &qp->dev->files[index];
	struct ul_shm_packet packet = {.type = UL_SHM_UNMAP, .index = index};
	struct ul_shm_fds fds = {0};
	int rc = 0;

	pthread_mutex_lock(&qp->dev->lock);
	if (file->serial != 0 && file->serial == atomic_load(&qp->bulk->wanted[index]) &&
	    may_export(qp, file, index)) {
		packet.type = UL_SHM_MAP;
		packet.serial = file->serial;
		packet.size = file->size;
		packet.features = file->unsealed ? UL_SHM_UNSEALED : 0;
		fds = (struct ul_shm_fds){1, {file->fd}};
	}
	if (packet.serial != qp->bulk->exported[index])
		rc = ul_shm_packet_send(qp->sock, &packet, &fds);
	pthread_mutex_unlock(&qp->dev->lock);
	if (rc == 0)
		qp->bulk->exported[index] = packet.serial;
	if (rc == -ETOOMANYREFS)
		ul_shm_retry_later(qp);
	return rc != -EAGAIN;
}

void
ul_shm_export(struct ul_shm_qp *qp)
{
	bool full = false;

	if (qp->state != UL_SHM_CONNECTED)
		return;
	for (uint32_t i = 0; i < UL_SHM_FILES && !full; i++)
		if (atomic_load(&qp->bulk->wanted[i]) != 0)
			full = !export_file(qp, i);
	if (full != qp->sock_full)
		ul_shm_watch(qp->dev, EPOLL_CTL_MOD, qp->sock, EPOLLIN | (full ? EPOLLOUT : 0), qp);
	qp->sock_full = full;
}

void
ul_shm_export_all(struct ul_shm_dev *dev)
{
	bool wanted = atomic_exchange(&dev->files_wanted, false);
	bool gone = atomic_exchange(&dev->files_gone, false);

	if (!wanted && !gone)
		return;
	UL_LIST_FOREACH(node, &dev->qps) {
		struct ul_shm_qp *qp = UL_CONTAINER(node, struct ul_shm_qp, dev_link);
		bool asks =
			atomic_load(&qp->files_wanted) && atomic_exchange(&qp->files_wanted, false);

		qp->exports |= asks;
		if (asks || (gone && qp->exports))
			ul_shm_export(qp);
	}
}

/* Unmap a peer's file. The core can still be copying from it only if the peer misbehaves. */
static void
drop_import(struct ul_shm_qp *qp, uint32_t index)
{
	struct ul_shm_import *import = &qp->bulk->imports[index];
	uint8_t *base = atomic_load(&import->base);

	if (base == NULL)
		return;
	atomic_store(&import->base, NULL);
	atomic_store(&qp->mine->mapped[index], 0);
	while (atomic_load(&qp->busy_import) == index + 1)
		sched_yield();
	munmap(base, import->size);
	qp->import_bytes -= import->size;
	qp->dev->import_bytes -= import->size;
	qp->dev->import_count--;
}

int
ul_shm_import(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, int fd)
{
	struct ul_shm_dev *dev = qp->dev;
	bool unsealed = packet->features & UL_SHM_UNSEALED;
	void *base;
	int rc;

	if (packet->index >= UL_SHM_FILES)
		return -EPROTO;
	drop_import(qp, packet->index);
	if (fd < 0 || packet->size > PEER_BYTES - qp->import_bytes ||
	    packet->size > DEVICE_BYTES - dev->import_bytes || dev->import_count == DEVICE_IMPORTS)
		return 0;
	/* By truncating such a file, the peer could kill us with SIGBUS. */
	if (unsealed && !ul_shm_has_same_rights(qp->peer_pid))
		return 0;
	rc = ul_shm_file_map(fd, packet->size, unsealed, PROT_READ, &base);
	if (rc != 0)
		return rc == -EPROTO ? rc : 0;
	(void)madvise(base, packet->size, MADV_DONTDUMP); /* the peer's memory may be huge */
	qp->import_bytes += packet->size;
	dev->import_bytes += packet->size;
	dev->import_count++;
	qp->bulk->imports[packet->index].size = packet->size;
	atomic_store(&qp->bulk->imports[packet->index].base, base);
	atomic_store(&qp->mine->mapped[packet->index], packet->serial);
	return 0;
}

void
ul_shm_imports_drop(struct ul_shm_qp *qp)
{
	for (uint32_t i = 0; i < UL_SHM_FILES && qp->import_bytes != 0; i++)
		drop_import(qp, i);
}
