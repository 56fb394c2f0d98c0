/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory of a process's sockets. */
#include "control/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util/log.h"
#include "util/os.h"
#include "util/ranges.h"

#define PREFIX "ulnet"
#define ATTEMPTS 8
#define STAGING_SECONDS 3600         /* longer than EAL takes to start */
#define PRIVATE_BASE "/tmp/ulnet-%u" /* with the user id; ulnetctl looks there too */
#define MAX_SUFFIX 99

/* Whether nothing listens at @addr. A live socket of another type gives EPROTOTYPE. */
static bool
is_refused(const struct sockaddr_un *addr)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	bool refused;

	if (fd < 0)
		return false;
	refused = connect(fd, (const struct sockaddr *)addr, sizeof(*addr)) != 0 &&
		  errno == ECONNREFUSED;
	close(fd);
	return refused;
}

/* Remove a dead process's sockets. Its PID may be of another namespace, so also try to connect. */
static void
remove_if_stale(const char *parent, const char *name)
{
	static const char *const sockets[] = {UL_CONTROL_SOCKET, UL_TELEMETRY_SOCKET};
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	const char *end = NULL;
	uint32_t pid = 0;

	if (strncmp(name, PREFIX, strlen(PREFIX)) == 0)
		end = ul_number_parse(name + strlen(PREFIX), INT_MAX, &pid);
	if (end == NULL || *end != '\0' || kill((pid_t)pid, 0) == 0 || errno != ESRCH)
		return;
	for (size_t i = 0; i < UL_COUNT(sockets); i++) {
		if (snprintf(addr.sun_path, UL_SOCKET_PATH_SIZE, "%s/%s/%s", parent, name,
			     sockets[i]) >= (int)UL_SOCKET_PATH_SIZE ||
		    !is_refused(&addr) || unlink(addr.sun_path) != 0)
			continue;
		*strrchr(addr.sun_path, '/') = '\0';
		rmdir(addr.sun_path);
	}
}

/* A process that was killed while EAL started leaves an empty staging directory behind. */
static void
remove_if_old_staging(int parent_fd, const char *name)
{
	struct stat info;

	if (strncmp(name, UL_STAGING_PREFIX, strlen(UL_STAGING_PREFIX)) == 0 &&
	    fstatat(parent_fd, name, &info, 0) == 0 && time(NULL) - info.st_mtime > STAGING_SECONDS)
		unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static void
sweep(const char *parent)
{
	DIR *dir = opendir(parent);

	if (dir == NULL)
		return;
	for (struct dirent *entry = readdir(dir); entry != NULL; entry = readdir(dir)) {
		remove_if_stale(parent, entry->d_name);
		remove_if_old_staging(dirfd(dir), entry->d_name);
	}
	closedir(dir);
}

/*
 * Create @path. Refuse a directory that another user owns, as that user could replace our socket.
 */
static int
make_own_dir(const char *path)
{
	struct stat info;

	if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &info) != 0)
		return -errno;
	if (!S_ISDIR(info.st_mode) || (info.st_uid != geteuid() && info.st_uid != 0))
		return -EPERM;
	return access(path, W_OK | X_OK) == 0 ? 0 : -errno;
}

static int
open_in_base(struct ul_directory *dir, int (*fill)(void *arg), void *arg)
{
	int rc = -ENOENT;

	if (snprintf(dir->parent, sizeof(dir->parent), "%s/dpdk", dir->base) >=
	    (int)sizeof(dir->parent))
		return -ENAMETOOLONG;
	snprintf(dir->own, sizeof(dir->own), "%s/" PREFIX "%d", dir->parent, getpid());
	/* Retry, because another process that exits removes the parent if it is empty. */
	for (unsigned i = 0; i < ATTEMPTS && rc == -ENOENT; i++) {
		rc = dir->is_private ? make_own_dir(dir->base) : 0;
		if (rc == 0)
			rc = make_own_dir(dir->parent);
		if (rc == 0)
			rc = fill(arg);
	}
	if (rc == 0)
		sweep(dir->parent);
	return rc;
}

int
ul_directory_open(struct ul_directory *dir, bool may_be_private, int (*fill)(void *arg), void *arg)
{
	const char *chosen = getenv("RUNTIME_DIRECTORY");
	const char *usual = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR"); /* EAL's rule */
	int rc;

	*dir = (struct ul_directory){0};
	snprintf(dir->base, sizeof(dir->base), "%s",
		 chosen != NULL  ? chosen
		 : usual != NULL ? usual
				 : "/tmp");
	rc = open_in_base(dir, fill, arg);
	/* /tmp/dpdk belongs to the first user who made it, and a container may not own /run. */
	if (rc != 0 && chosen == NULL && may_be_private) {
		dir->is_private = true;
		snprintf(dir->base, sizeof(dir->base), PRIVATE_BASE, geteuid());
		rc = open_in_base(dir, fill, arg);
	}
	return rc;
}

int
ul_directory_add_socket(const struct ul_directory *dir, const char *name, struct sockaddr_un *addr,
			int (*create)(void *arg), void *arg)
{
	int rc = make_own_dir(dir->own);

	*addr = (struct sockaddr_un){.sun_family = AF_UNIX};
	for (unsigned suffix = 0; rc == 0 && suffix <= MAX_SUFFIX; suffix++) {
		if (snprintf(addr->sun_path, UL_SOCKET_PATH_SIZE,
			     suffix == 0 ? "%s/%s" : "%s/%s:%u", dir->own, name,
			     suffix) >= (int)UL_SOCKET_PATH_SIZE) {
			rc = -ENAMETOOLONG;
			break;
		}
		if (is_refused(addr))
			unlink(addr->sun_path);
		if (create(arg) == 0)
			return 0;
		rc = errno == EEXIST || errno == EADDRINUSE ? 0 : -errno;
	}
	addr->sun_path[0] = '\0';
	return rc != 0 ? rc : -EADDRINUSE;
}

void
ul_directory_remove_if_empty(const char *path)
{
	char parent[PATH_MAX], *slash;
	struct stat info;

	snprintf(parent, sizeof(parent), "%s", path);
	slash = strrchr(parent, '/');
	if (slash == NULL)
		return;
	*slash = '\0';
	rmdir(path);
	if (stat(parent, &info) == 0 && info.st_uid == geteuid() && (info.st_mode & 0777) == 0700)
		rmdir(parent);
}

void
ul_directory_close(const struct ul_directory *dir)
{
	ul_directory_remove_if_empty(dir->own);
	if (dir->is_private)
		rmdir(dir->base);
}

void
ul_directory_warn(const struct ul_directory *dir, int error)
{
	static atomic_bool warned;
	bool is_limit = error == -EMFILE || error == -ENFILE || error == -EAGAIN;

	if (!atomic_exchange(&warned, true))
		ul_log(ULNET_LOG_WARNING,
		       "no telemetry for ulnetctl, since %s cannot hold a socket (%s): %s",
		       dir->base, strerror(-error),
		       is_limit ? ul_os_advice(-error) : "set RUNTIME_DIRECTORY");
}
