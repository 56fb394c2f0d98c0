/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Advisory locks on a file. The target takes both flock() and QEMU's byte locks, because in Linux
 * neither kind excludes the other. QEMU takes a read lock on byte 100 + N for each permission N
 * that it uses, and on byte 200 + N for each that it denies to others. Then QEMU checks that no
 * other process denies what it uses, or uses what it denies.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "backing.h"

#define USES 100
#define DENIES 200
#define CLOSING 300 /* the byte of file_mark_closing(); not one of QEMU's */

enum permission {
	READ = 0,
	WRITE = 1,
	RESIZE = 3,
};

static bool
lock_byte(int fd, off_t byte)
{
	struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};

	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

/* Another owner's lock on @byte; its type is F_UNLCK if there is none. */
static struct flock
find_lock(int fd, off_t byte)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 ? lock : (struct flock){.l_type = F_UNLCK};
}

static bool
lock_as_reader(int fd)
{
	return lock_byte(fd, USES + READ) && lock_byte(fd, DENIES + RESIZE);
}

const char *
file_try_lock(const struct file *file, bool *busy)
{
	static const off_t conflicts[] = {DENIES + READ, DENIES + WRITE, USES + WRITE,
					  USES + RESIZE};
	int fd = file->fd;

	/* A read-only volume harms nobody, so serve it even if the lock against resizing fails. */
	if (file->read_only) {
		lock_as_reader(fd);
		return NULL;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) != 0 || !lock_as_reader(fd) ||
	    !lock_byte(fd, USES + WRITE) || !lock_byte(fd, DENIES + WRITE)) {
		*busy = errno == EAGAIN || errno == EACCES;
		return *busy ? "another process has it locked: stop that, or add ,ro"
			     : "it cannot be locked: use another file system";
	}
	*busy = true;
	for (size_t i = 0; i < sizeof(conflicts) / sizeof(conflicts[0]); i++)
		if (find_lock(fd, conflicts[i]).l_type != F_UNLCK)
			return "QEMU or another process has it locked: stop that, or add ,ro";
	return NULL;
}

void
file_mark_closing(const struct file *file)
{
	lock_byte(file->fd, CLOSING);
}

bool
file_is_closing(const struct file *file)
{
	struct flock lock = find_lock(file->own_fd, CLOSING);

	return lock.l_type != F_UNLCK && lock.l_start == CLOSING && lock.l_len == 1;
}
