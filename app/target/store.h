/* SPDX-License-Identifier: BSD-3-Clause */
/* The file or block device behind a volume. */
#ifndef TARGET_STORE_H
#define TARGET_STORE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_STORES 256

struct store {
	/* From the command line. */
	const char *name, *path;
	bool read_only, pi;

	int fd;
	/* One for each core: the kernel tells of a failed write-back once to each descriptor. */
	int *sync_fds;
	unsigned sync_fd_count;
	bool direct;    /* opened with O_DIRECT */
	bool in_memory; /* on tmpfs or ramfs */
	uint32_t block_size;
	uint64_t size;
	dev_t device;
	ino_t inode;
	/* The first errno of a sync. Data may be gone, so no later one can vouch for it. */
	atomic_int sync_error;
};

/* Open all, or none. Returns 0, or the exit status after printing the error. */
int stores_open(struct store *stores, unsigned count, unsigned cores);
void stores_close(struct store *stores, unsigned count);

#endif
