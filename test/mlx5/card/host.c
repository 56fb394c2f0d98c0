/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Showing libibverbs the two cards and no other: a sysfs tree, and stand-ins for four calls of the
 * C library. /dev/zero serves as a card's node, so that mapping its registers gives plain pages.
 */
#undef _FORTIFY_SOURCE   /* it would define open() */
#undef _FILE_OFFSET_BITS /* libibverbs calls the plain names */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "mlx5/card/model.h"

#define NODES "/dev/infiniband/uverbs"
#define STAND_IN "/dev/zero"
#define CONNECTX_5 "pci:v000015B3d00001017sv000015B3sd00000007bc02sc07i00"

static char root[] = P_tmpdir "/ulnet-card-XXXXXX";
static pid_t maker;

static const char *
redirect(const char *path)
{
	return strncmp(path, NODES, strlen(NODES)) == 0 ? STAND_IN : path;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */
int
open(const char *path, int flags, ...)
{
	mode_t mode = 0;
	va_list args;

	va_start(args, flags);
	if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, mode_t);
	va_end(args);
	return openat(AT_FDCWD, redirect(path), flags, mode);
}

int
stat(const char *restrict path, struct stat *restrict found)
{
	return fstatat(AT_FDCWD, redirect(path), found, 0);
}

/* Refuse RDMA netlink, so that libibverbs looks in sysfs. */
int
socket(int domain, int type, int protocol)
{
	if (domain != AF_NETLINK || protocol != NETLINK_RDMA)
		return (int)syscall(SYS_socket, domain, type, protocol);
	errno = EPROTONOSUPPORT;
	return -1;
}

int
ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;
	int error;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (request != RDMA_VERBS_IOCTL)
		return (int)syscall(SYS_ioctl, fd, request, arg);
	pthread_mutex_lock(&card.lock);
	error = card_ioctl(fd, arg);
	pthread_mutex_unlock(&card.lock);
	errno = error;
	return error != 0 ? -1 : 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void
add_file(const char *directory, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/class/%s/%s", root, directory, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	file = fopen(path, "we");
	CARD_REQUIRE(file != NULL);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static int
remove_entry(const char *path, const struct stat *found, int type, struct FTW *walk)
{
	(void)found;
	(void)type;
	(void)walk;
	return remove(path);
}

static void
remove_sysfs(void)
{
	if (getpid() == maker)
		nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void
card_make_sysfs(void)
{
	char number[32];
	struct stat node;

	CARD_REQUIRE(mkdtemp(root) != NULL && stat(STAND_IN, &node) == 0);
	maker = getpid();
	atexit(remove_sysfs);
	snprintf(number, sizeof(number), "%u:%u", major(node.st_rdev), minor(node.st_rdev));
	add_file("infiniband_verbs", "abi_version", "6");
	for (unsigned i = 0; i < 2; i++) {
		char name[16], verbs[48], device[48];

		snprintf(name, sizeof(name), "%s%u", card_device_prefix(), i);
		snprintf(verbs, sizeof(verbs), "infiniband_verbs/uverbs%u", i);
		snprintf(device, sizeof(device), "infiniband/%s", name);
		add_file(verbs, "ibdev", name);
		add_file(verbs, "abi_version", "1");
		add_file(verbs, "dev", number);
		add_file(device, "node_type", card_is_iwarp() ? "4: RNIC" : "1: CA");
		add_file(device, "device/modalias", CONNECTX_5);
		add_file(device, "ports/1/gids/0", "0000:0000:0000:0000:0000:0000:0000:0000");
		add_file(device, "ports/1/gids/1", "0000:0000:0000:0000:0000:ffff:c000:0201");
	}
	setenv("SYSFS_PATH", root, 1);
}
