/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing that a served file has been replaced, unlinked or truncated.
 *
 * The size cannot show a file that was truncated and has grown again, as under `cp new served`. So
 * the target maps the last page privately and writes CANARY into its copy. Linux drops such a copy
 * when a truncation reaches it, but not for a write or a hole. The word then has the file's bytes,
 * or raises SIGBUS while the file is short.
 */
#include <errno.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backing.h"

/* Written only while no other thread runs. */
static void *canaries[MAX_STORES];
static unsigned canary_count;
static size_t page_size;
static struct sigaction earlier_action;

/*
 * The faulting access is repeated on return. If it was to a canary, it finds a new page of zeroes.
 * Any other access faults again, into the earlier handler.
 */
static void
on_bus_error(int number, siginfo_t *info, void *context)
{
	int error = errno;

	(void)context;
	for (unsigned i = 0; i < canary_count; i++) {
		if (info->si_addr == canaries[i] &&
		    mmap(canaries[i], page_size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
			errno = error;
			return;
		}
	}
	sigaction(number, &earlier_action, NULL);
	if (info->si_code <= 0) /* sent by kill(), so no access will raise it again */
		raise(number);
}

static void
catch_bus_errors(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
	sigset_t bus;

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS, &action, &earlier_action);
	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

/* If the file cannot be mapped, only its size is checked. */
static void
place_canary(struct store *store)
{
	void *page;

	if (page_size == 0)
		catch_bus_errors();
	page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, store->backing->own_fd,
		    (off_t)((store->size - 1) / page_size * page_size));
	if (page == MAP_FAILED)
		return;
	madvise(page, page_size, MADV_RANDOM);
	canaries[canary_count++] = page;
	atomic_signal_fence(memory_order_seq_cst);
	*(volatile uint64_t *)page = CANARY;
	store->canary = page;
}

static uint64_t
disk_number(int fd)
{
	uint64_t number = 0;

	ioctl(fd, BLKGETDISKSEQ, &number);
	return number;
}

void
store_watch(struct store *store)
{
	struct backing *backing = store->backing;
	struct statfs where;

	if (store->is_device) {
		backing->disk_number = disk_number(backing->own_fd);
		return;
	}
	backing->hides_unlinked =
		fstatfs(backing->own_fd, &where) == 0 &&
		(where.f_type == NFS_SUPER_MAGIC || where.f_type == FUSE_SUPER_MAGIC);
	place_canary(store);
}

void
store_unwatch(struct store *store)
{
	for (unsigned i = 0; i < canary_count; i++) {
		if (canaries[i] == store->canary) {
			munmap(canaries[i], page_size);
			canaries[i] = canaries[--canary_count];
		}
	}
	store->canary = NULL;
}

static enum store_fault
check_device(const struct store *store)
{
	const struct backing *backing = store->backing;
	uint64_t size = store->size;

	if (disk_number(backing->own_fd) != backing->disk_number)
		return STORE_REPLACED;
	ioctl(backing->own_fd, BLKGETSIZE64, &size);
	return size < store->size ? STORE_TRUNCATED : STORE_OK;
}

/*
 * A file that was only renamed keeps its data, and is served until its old path names another file.
 */
static enum store_fault
check_file(const struct store *store)
{
	const struct backing *backing = store->backing;
	struct stat named, opened;
	int error = stat(store->path, &named) == 0 ? 0 : errno;

	if (error == 0 && (named.st_dev != backing->device || named.st_ino != backing->inode))
		return STORE_REPLACED;
	if (error == ENOENT && backing->hides_unlinked)
		return STORE_UNLINKED;
	if (fstat(backing->own_fd, &opened) != 0)
		return errno == ESTALE || errno == ENOENT ? STORE_UNLINKED : STORE_OK;
	if (opened.st_nlink == 0 && !backing->had_no_name)
		return STORE_UNLINKED;
	return (uint64_t)opened.st_size < store->size ? STORE_TRUNCATED : STORE_OK;
}

enum store_fault
store_check(const struct store *store)
{
	return store->is_device ? check_device(store) : check_file(store);
}
