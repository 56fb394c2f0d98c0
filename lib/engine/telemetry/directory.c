/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Putting DPDK's telemetry socket beside the control socket.
 *
 * DPDK removes its socket in an exit handler, which a child of fork() runs too. So EAL is given a
 * temporary directory (the staging directory) in BASE/dpdk, and the socket is moved to ulnetPID
 * once EAL has started.
 */
#include "control/directory.h"

#include <fcntl.h>
#include <rte_eal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/telemetry/telemetry.h"
#include "util/fork.h"

#define DESCRIPTOR_GAP 64

static pid_t owner; /* the process that started EAL */
static struct ul_directory directory;
/* EAL's runtime directory; empty if the user chose it. */
static char staging_dir[UL_SOCKET_PATH_SIZE];
static struct sockaddr_un published;

static int
make_staging_dir(void *staged)
{
	if (!*(bool *)staged)
		return 0;
	snprintf(staging_dir, sizeof(staging_dir), "%s/" UL_STAGING_NAME, directory.parent);
	if (mkdtemp(staging_dir) != NULL)
		return 0;
	staging_dir[0] = '\0';
	return -errno;
}

bool
ul_telemetry_prepare(bool choose_prefix, struct ul_telemetry_place *place)
{
	int rc = ul_directory_open(&directory, choose_prefix, make_staging_dir, &choose_prefix);

	if (rc != 0) {
		ul_directory_warn(&directory, rc);
		return false;
	}
	place->base = directory.is_private ? directory.base : NULL;
	place->prefix = choose_prefix ? strrchr(staging_dir, '/') + 1 : NULL;
	return true;
}

/* Find DPDK's socket among our file descriptors. Returns it, with its name in @addr, or -1. */
static int
find_socket(struct sockaddr_un *addr)
{
	char path[PATH_MAX];
	size_t length = (size_t)snprintf(path, sizeof(path), "%s/" UL_TELEMETRY_SOCKET,
					 rte_eal_get_runtime_dir());

	for (int fd = 0, unused = 0; unused < DESCRIPTOR_GAP && length < UL_SOCKET_PATH_SIZE;
	     fd++) {
		socklen_t size = sizeof(*addr);

		*addr = (struct sockaddr_un){0};
		unused = getsockname(fd, (struct sockaddr *)addr, &size) != 0 && errno == EBADF
				 ? unused + 1
				 : 0;
		if (addr->sun_family == AF_UNIX && strncmp(addr->sun_path, path, length) == 0)
			return fd;
	}
	return -1;
}

static int
link_socket(void *from)
{
	return link(from, published.sun_path);
}

void
ul_telemetry_publish(void)
{
	struct sockaddr_un addr;
	int fd = find_socket(&addr), rc;

	if (fd < 0)
		return;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	(void)UL_CLOSE_ON_FORK(fd);
	if (staging_dir[0] == '\0')
		return;
	rc = ul_directory_add_socket(&directory, UL_TELEMETRY_SOCKET, &published, link_socket,
				     addr.sun_path);
	unlink(addr.sun_path);
	if (rc != 0)
		ul_directory_warn(&directory, rc);
}

void
ul_telemetry_remove_directory(void)
{
	ul_directory_remove_if_empty(staging_dir);
	ul_directory_remove_if_empty(rte_eal_get_runtime_dir());
	ul_directory_close(&directory);
}

static void
clean_up(void)
{
	if (getpid() != owner)
		return;
	if (published.sun_path[0] != '\0')
		unlink(published.sun_path);
	ul_telemetry_remove_directory();
}

void
ul_telemetry_clean_up_at_exit(void)
{
	owner = getpid();
	atexit(clean_up);
}
