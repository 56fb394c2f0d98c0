/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory files and who may share them, and what this process has mapped. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "shm/os.h"
#include "util/fork.h"
#include "util/os.h"

#define MAPS "/proc/self/maps"

/* The leading fields of PROCMAP_QUERY's argument, which older kernel headers lack. */
struct vma_query {
	uint64_t size, flags, addr;
	uint64_t start, end;
};

#define VMA_QUERY _IOC(_IOC_READ | _IOC_WRITE, 'f', 17, 104)
#define VMA_READABLE 1U
#define VMA_WRITABLE 2U

/* The kernel shows a process's namespaces only to those who may open its files. */
static bool
shares_namespace(pid_t pid, const char *kind)
{
	char own_path[48], path[48];
	struct stat own, other;

	(void)snprintf(own_path, sizeof(own_path), "/proc/self/ns/%s", kind);
	(void)snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(own_path, &own) == 0 && stat(path, &other) == 0 && own.st_ino == other.st_ino;
}

/* False if the process has gone. A @pid of 0 is the caller. */
static bool
get_capabilities(pid_t pid, uint64_t *permitted)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, pid};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

	if (syscall(SYS_capget, &header, data) != 0)
		return false;
	*permitted = (uint64_t)data[1].permitted << 32 | data[0].permitted;
	return true;
}

bool
ul_shm_has_same_rights(pid_t pid)
{
	uint64_t own, other;

	return prctl(PR_GET_DUMPABLE) == 1 && shares_namespace(pid, "pid") &&
	       shares_namespace(pid, "user") && get_capabilities(0, &own) &&
	       get_capabilities(pid, &other) && own == other;
}

int
ul_shm_file_create(const char *name, size_t size)
{
	return ul_memfd_create(name, size, 0);
}

bool
ul_shm_file_is_safe(int fd, uint64_t size, bool unsealed)
{
	int seals = fcntl(fd, F_GET_SEALS); /* before fstat(): an unsealed file can shrink */
	struct statfs fs;
	struct stat st;

	if (seals < 0 || !(unsealed || (seals & F_SEAL_SHRINK)) || fstat(fd, &st) != 0 ||
	    fstatfs(fd, &fs) != 0)
		return false;
	if (size == 0 || (uint64_t)st.st_size < size)
		return false;
	if (fs.f_type == TMPFS_MAGIC)
		return true;
	/* A hole punched in huge pages may raise SIGBUS when read. Write seals forbid punching. */
	return (unsealed || (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE))) && fs.f_bsize > 0 &&
	       size % (uint64_t)fs.f_bsize == 0;
}

int
ul_shm_file_map(int fd, uint64_t size, bool unsealed, int prot, void **addr)
{
	void *mapped;

	if (!ul_shm_file_is_safe(fd, size, unsealed))
		return -EPROTO;
	/* Reserve no huge pages for the holes in DPDK's files. */
	mapped = mmap(NULL, size, prot, MAP_SHARED | (unsealed ? MAP_NORESERVE : 0), fd, 0);
	if (mapped == MAP_FAILED)
		return -errno;
	(void)madvise(mapped, size, MADV_DONTFORK); /* a child would keep the pages alive */
	*addr = mapped;
	return 0;
}

int
ul_shm_range_scan(uintptr_t start, uintptr_t end, bool write)
{
	FILE *maps = fopen(MAPS, "re");
	char *line = NULL;
	size_t size = 0;

	if (maps == NULL)
		return -errno;
	while (start < end && getline(&line, &size, maps) > 0) {
		char *at; /* "low-high rw.." */
		uintptr_t low = strtoul(line, &at, 16);
		uintptr_t high = strtoul(at + 1, &at, 16);

		if (high <= start)
			continue;
		if (low > start || at[1] != 'r' || (write && at[2] != 'w'))
			break;
		start = high;
	}
	free(line);
	(void)fclose(maps);
	return start < end ? -EFAULT : 0;
}

static uintptr_t
page_of(uintptr_t addr)
{
	return addr - addr % (uintptr_t)sysconf(_SC_PAGESIZE);
}

static bool
populate(uintptr_t start, uintptr_t end, bool write)
{
	return madvise((void *)page_of(start), end - page_of(start),
		       write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

int
ul_shm_range_touch(uintptr_t start, uintptr_t end, bool write)
{
	start = page_of(start);
	if (populate(start, end, write))
		return 0;
	if (madvise(NULL, 0, MADV_POPULATE_READ) == 0)
		return -EFAULT;
	/* Before 5.14 the kernel refuses that advice; msync() can still tell what is mapped. */
	return msync((void *)start, end - start, MS_ASYNC) != 0 && errno == ENOMEM ? -EFAULT : 0;
}

int
ul_shm_maps_open(void)
{
	return UL_CLOSE_ON_FORK(open(MAPS, O_RDONLY | O_CLOEXEC));
}

/* Move *@start over suitable mappings until it reaches @end. -ENOTTY before Linux 6.11. */
static int
query_range(int maps, uintptr_t *start, uintptr_t end, bool write)
{
	while (*start < end) {
		struct vma_query query = {
			.size = sizeof(query),
			.flags = VMA_READABLE | (write ? VMA_WRITABLE : 0),
			.addr = *start,
		};

		if (ioctl(maps, VMA_QUERY, &query) != 0)
			return errno == ENOENT ? -EFAULT : -ENOTTY;
		*start = query.end;
	}
	return 0;
}

int
ul_shm_range_check(uintptr_t start, uintptr_t end, bool write)
{
	int fd = open(MAPS, O_RDONLY | O_CLOEXEC);
	int rc;

	if (fd < 0)
		return ul_shm_range_touch(start, end, write);
	rc = query_range(fd, &start, end, write);
	close(fd);
	return rc == -ENOTTY ? ul_shm_range_scan(start, end, write) : rc;
}

uintptr_t
ul_shm_mapped_until(int maps, uintptr_t start, uintptr_t end, bool write)
{
	int rc = end > start ? query_range(maps, &start, end, write) : -EFAULT;

	if (rc == -ENOTTY)
		return populate(start, end, write) ? end : 0;
	return rc == 0 ? start : 0;
}
