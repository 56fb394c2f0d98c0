/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory of a process's sockets, BASE/dpdk/ulnetPID, where ulnetctl looks for them. */
#ifndef UL_CONTROL_DIRECTORY_H
#define UL_CONTROL_DIRECTORY_H

#include <limits.h>
#include <sys/un.h>

#include "util/base.h"

#define UL_SOCKET_PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)
#define UL_CONTROL_SOCKET "control.sock"
#define UL_TELEMETRY_SOCKET "dpdk_telemetry.v2"
#define UL_STAGING_PREFIX ".ulnet" /* of EAL's directory, in BASE/dpdk, while EAL starts */
#define UL_STAGING_NAME UL_STAGING_PREFIX "XXXXXX"

struct ul_directory {
	char base[PATH_MAX]; /* as RUNTIME_DIRECTORY would give it */
	bool is_private;     /* @base is /tmp/ulnet-UID */
	char parent[UL_SOCKET_PATH_SIZE - sizeof(UL_STAGING_NAME "/" UL_TELEMETRY_SOCKET ":99")];
	char own[UL_SOCKET_PATH_SIZE];
};

/*
 * Choose and create dir->parent, remove the sockets that killed processes left there, and call
 * @fill, which must create something in it: any process that exits removes an empty parent. With
 * @may_be_private, try /tmp/ulnet-UID if the usual base fails. Returns 0 or a negative errno.
 */
int ul_directory_open(struct ul_directory *dir, bool may_be_private, int (*fill)(void *arg),
		      void *arg);

/*
 * Create dir->own, and have @create put a socket at @addr, which becomes @name in that directory.
 * @create returns 0, or -1 with errno. If a process of another namespace has our PID, the name gets
 * a suffix, as with DPDK. Returns 0, or a negative errno with @addr empty.
 */
int ul_directory_add_socket(const struct ul_directory *dir, const char *name,
			    struct sockaddr_un *addr, int (*create)(void *arg), void *arg);

/* Remove @path if it is an empty directory, and then its parent if that is empty and private. */
void ul_directory_remove_if_empty(const char *path);

/* Remove those of the directories that are empty. */
void ul_directory_close(const struct ul_directory *dir);

/* Log that @dir cannot hold a socket, for the negative errno @error; once for a process. */
void ul_directory_warn(const struct ul_directory *dir, int error);

#endif
