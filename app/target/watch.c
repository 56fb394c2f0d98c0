/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noticing that a served file has been replaced, unlinked, truncated or enlarged.
 *
 * The size cannot show a file that was truncated and has grown again, as under `cp new served`. So
 * the target maps the last page privately and writes CANARY into its copy. Linux drops such a copy
 * when a truncation reaches it, but not for a write or a hole. The word then has the file's bytes,
 * or raises SIGBUS while the file is short.
 *
 * Each file has two pages of address space for this. When it grows, the canary moves to the other
 * page, so that cores can read it meanwhile.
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

#define CANARY UINT64_C(0x756c6e6574c3a91d)

static char *pages;
static size_t page_size;
static struct sigaction earlier_action;

static bool
clear_page(void *page)
{
	return mmap(page, page_size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

/*
 * The faulting access is repeated on return. If it was to a canary, it finds a new page of zeroes.
 * Any other access faults again, into the earlier handler.
 */
static void
on_bus_error(int number, siginfo_t *info, void *context)
{
	int error = errno;

	(void)context;
	if (info->si_code > 0 &&
	    (uintptr_t)info->si_addr - (uintptr_t)pages < page_size * 2 * MAX_FILES &&
	    clear_page(info->si_addr)) {
		errno = error;
		return;
	}
	sigaction(number, &earlier_action, NULL);
	if (info->si_code <= 0) /* sent by kill(), so no access will raise it again */
		raise(number);
}

static void
take_bus_errors(void)
{
	sigset_t bus;

	sigemptyset(&bus);
	sigaddset(&bus, SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

int
watch_start(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	pages = mmap(NULL, page_size * 2 * MAX_FILES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (pages == MAP_FAILED)
		return -errno;
	sigaction(SIGBUS, &action, &earlier_action);
	take_bus_errors();
	return 0;
}

static void *
page_of(const struct file *file, unsigned moves)
{
	return pages + (file->slot * 2 + moves % 2) * page_size;
}

static bool
canary_is_gone(const struct file *file)
{
	unsigned moves = file->canary_moves;

	return moves != 0 && *(volatile _Atomic uint64_t *)page_of(file, moves) != CANARY &&
	       moves == file->canary_moves;
}

/* If the file cannot be mapped, only its size is checked. A canary that is gone stays gone. */
void
file_move_canary(struct file *file)
{
	void *page = page_of(file, file->canary_moves + 1);
	off_t last = (off_t)((file->shared->size - 1) / page_size * page_size);

	take_bus_errors();
	if (file->is_device)
		return;
	if (mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file->own_fd,
		 last) == MAP_FAILED) {
		clear_page(page);
		return;
	}
	madvise(page, page_size, MADV_RANDOM);
	*(volatile _Atomic uint64_t *)page = CANARY;
	if (!canary_is_gone(file))
		file->canary_moves++;
}

static uint64_t
disk_number(int fd)
{
	uint64_t number = 0;

	ioctl(fd, BLKGETDISKSEQ, &number);
	return number;
}

void
file_watch(struct file *file)
{
	struct statfs where;

	if (file->is_device) {
		file->disk_number = disk_number(file->own_fd);
		return;
	}
	file->hides_unlinked =
		fstatfs(file->own_fd, &where) == 0 &&
		(where.f_type == NFS_SUPER_MAGIC || where.f_type == FUSE_SUPER_MAGIC);
	file_move_canary(file);
}

void
file_unwatch(struct file *file)
{
	if (file->canary_moves == 0)
		return;
	file->canary_moves = 0;
	clear_page(page_of(file, 0));
	clear_page(page_of(file, 1));
}

int
file_fail(struct file *file, enum file_fault fault)
{
	static const char *const causes[] = {
		[FILE_REPLACED] = "has been replaced",
		[FILE_UNLINKED] = "has been unlinked",
		[FILE_TRUNCATED] = "has been truncated",
	};

	/* Nobody is left to tell about a file that is closing. */
	if (atomic_compare_exchange_strong(&file->shared->fault, &(int){FILE_OK}, (int)fault) &&
	    file->stage != FILE_CLOSING)
		app_log(ULNET_LOG_ERROR,
			"volume %s: %s %s, so all its I/O fails: remove the volume and add it "
			"again, "
			"then restart its clients",
			file->name, file->path, causes[fault]);
	return -ENOMEDIUM;
}

int
file_status(struct file *file)
{
	if (file->shared->fault != FILE_OK)
		return -ENOMEDIUM;
	return canary_is_gone(file) ? file_fail(file, FILE_TRUNCATED) : 0;
}

static enum file_fault
measure_device(const struct file *file, uint64_t *size)
{
	if (disk_number(file->own_fd) != file->disk_number)
		return FILE_REPLACED;
	ioctl(file->own_fd, BLKGETSIZE64, size);
	return FILE_OK;
}

/* A file that was only renamed keeps its data, and is served until its old path names another file.
 */
static enum file_fault
measure_file(const struct file *file, uint64_t *size)
{
	struct stat named, opened;
	int error = stat(file->path, &named) == 0 ? 0 : errno;

	if (error == 0 && (named.st_dev != file->device || named.st_ino != file->inode))
		return FILE_REPLACED;
	if (error == ENOENT && file->hides_unlinked)
		return FILE_UNLINKED;
	if (fstat(file->own_fd, &opened) != 0)
		return errno == ESTALE || errno == ENOENT ? FILE_UNLINKED : FILE_OK;
	*size = (uint64_t)opened.st_size;
	return opened.st_nlink == 0 && !file->had_no_name ? FILE_UNLINKED : FILE_OK;
}

/* *@size is the size as last known, and is left alone if it cannot be measured. */
static enum file_fault
measure(const struct file *file, uint64_t *size)
{
	uint64_t known = *size;
	enum file_fault fault =
		file->is_device ? measure_device(file, size) : measure_file(file, size);

	return fault == FILE_OK && *size < known ? FILE_TRUNCATED : fault;
}

static void
note_growth(struct file *file, uint64_t size)
{
	pthread_mutex_lock(&file->growing);
	if (size > file->shared->size) {
		file->shared->size = size;
		file_move_canary(file);
		keeper_note_growth(file);
	}
	pthread_mutex_unlock(&file->growing);
}

int
file_check(struct file *file)
{
	uint64_t size = file->shared->size;
	enum file_fault fault = measure(file, &size);

	take_bus_errors();
	if (fault != FILE_OK)
		return file_fail(file, fault);
	size -= size % file->block_size;
	if (size > file->shared->size)
		note_growth(file, size);
	return file_status(file);
}

bool
file_was_truncated(struct file *file)
{
	uint64_t size = file->shared->size;

	return file->shared->fault == FILE_TRUNCATED || canary_is_gone(file) ||
	       measure(file, &size) == FILE_TRUNCATED;
}
