/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The directory of the telemetry socket: BASE/dpdk/ulnetPID.
 *
 * DPDK removes its socket in an exit handler, which a child of fork() runs too. So EAL is given a
 * temporary directory (the staging directory) in BASE/dpdk, and the socket is moved to ulnetPID
 * once EAL has started.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <rte_eal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "engine/telemetry/telemetry.h"
#include "util/fork.h"
#include "util/ranges.h"

#define SOCKET_NAME "/dpdk_telemetry.v2"
#define PREFIX "ulnet"
#define PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)
#define ATTEMPTS 8
#define STAGING_PREFIX ".ulnet"
#define STAGING_NAME STAGING_PREFIX "XXXXXX"
#define STAGING_SECONDS 3600         /* longer than EAL takes to start */
#define PRIVATE_BASE "/tmp/ulnet-%u" /* with the user id; ulnetctl looks there too */
#define MAX_SUFFIX 99
#define DESCRIPTOR_GAP 64

static pid_t owner;                 /* the process that started EAL */
static char base[PATH_MAX];         /* as RUNTIME_DIRECTORY would give it */
static bool base_is_private;        /* @base is PRIVATE_BASE */
static char own_dir[PATH_SIZE];     /* BASE/dpdk/ulnetPID */
static char staging_dir[PATH_SIZE]; /* EAL's runtime directory; empty if the user chose it */
static struct sockaddr_un published;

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

/* Remove a dead process's socket. Its PID may be of another namespace, so also try to connect. */
static void
remove_if_stale(const char *parent, const char *name)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	const char *end = NULL;
	uint32_t pid = 0;

	if (strncmp(name, PREFIX, strlen(PREFIX)) == 0)
		end = ul_number_parse(name + strlen(PREFIX), INT_MAX, &pid);
	if (end == NULL || *end != '\0' || kill((pid_t)pid, 0) == 0 || errno != ESRCH)
		return;
	if (snprintf(addr.sun_path, PATH_SIZE, "%s/%s" SOCKET_NAME, parent, name) >=
		    (int)PATH_SIZE ||
	    !is_refused(&addr) || unlink(addr.sun_path) != 0)
		return;
	*strrchr(addr.sun_path, '/') = '\0';
	rmdir(addr.sun_path);
}

/* A process that was killed while EAL started leaves an empty staging directory behind. */
static void
remove_if_old_staging(int parent_fd, const char *name)
{
	struct stat info;

	if (strncmp(name, STAGING_PREFIX, strlen(STAGING_PREFIX)) == 0 &&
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
make_directories(const char *parent, bool staged)
{
	int rc = base_is_private ? make_own_dir(base) : 0;

	if (rc == 0)
		rc = make_own_dir(parent);
	if (rc != 0 || !staged)
		return rc;
	snprintf(staging_dir, sizeof(staging_dir), "%s/" STAGING_NAME, parent);
	if (mkdtemp(staging_dir) != NULL)
		return 0;
	staging_dir[0] = '\0';
	return -errno;
}

static int
prepare(bool staged)
{
	char parent[PATH_SIZE - sizeof(STAGING_NAME SOCKET_NAME ":99")];
	int rc = -ENOENT;

	if (snprintf(parent, sizeof(parent), "%s/dpdk", base) >= (int)sizeof(parent))
		return -ENAMETOOLONG;
	/* Retry, because another process that exits removes the parent if it is empty. */
	for (unsigned i = 0; i < ATTEMPTS && rc == -ENOENT; i++)
		rc = make_directories(parent, staged);
	if (rc != 0)
		return rc;
	snprintf(own_dir, sizeof(own_dir), "%s/" PREFIX "%d", parent, getpid());
	sweep(parent);
	return 0;
}

static void
warn_of_no_telemetry(const char *dir, int rc)
{
	ul_log(ULNET_LOG_WARNING,
	       "no telemetry for ulnetctl, since %s cannot hold a socket (%s): set "
	       "RUNTIME_DIRECTORY",
	       dir, strerror(-rc));
}

bool
ul_telemetry_prepare(bool choose_prefix, struct ul_telemetry_place *place)
{
	const char *chosen = getenv("RUNTIME_DIRECTORY");
	const char *usual = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR"); /* EAL's rule */
	int rc;

	snprintf(base, sizeof(base), "%s",
		 chosen != NULL  ? chosen
		 : usual != NULL ? usual
				 : "/tmp");
	rc = prepare(choose_prefix);
	/* /tmp/dpdk belongs to the first user who made it, and a container may not own /run. */
	if (rc != 0 && chosen == NULL && choose_prefix) {
		base_is_private = true;
		snprintf(base, sizeof(base), PRIVATE_BASE, geteuid());
		rc = prepare(true);
	}
	if (rc != 0) {
		warn_of_no_telemetry(base, rc);
		return false;
	}
	place->base = base_is_private ? base : NULL;
	place->prefix = choose_prefix ? strrchr(staging_dir, '/') + 1 : NULL;
	return true;
}

/* Find DPDK's socket among our file descriptors. Returns it, with its name in @addr, or -1. */
static int
find_socket(struct sockaddr_un *addr)
{
	char path[PATH_MAX];
	size_t length =
		(size_t)snprintf(path, sizeof(path), "%s" SOCKET_NAME, rte_eal_get_runtime_dir());

	for (int fd = 0, unused = 0; unused < DESCRIPTOR_GAP && length < PATH_SIZE; fd++) {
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

/* Link the socket into own_dir. If another namespace has our PID, add a suffix, as DPDK does. */
static int
link_socket(const char *from)
{
	struct sockaddr_un to = {.sun_family = AF_UNIX};
	int rc = make_own_dir(own_dir);

	for (unsigned suffix = 0; rc == 0 && suffix <= MAX_SUFFIX; suffix++) {
		if (snprintf(to.sun_path, PATH_SIZE,
			     suffix == 0 ? "%s" SOCKET_NAME : "%s" SOCKET_NAME ":%u", own_dir,
			     suffix) >= (int)PATH_SIZE)
			return -ENAMETOOLONG;
		if (is_refused(&to))
			unlink(to.sun_path);
		if (link(from, to.sun_path) == 0) {
			published = to;
			return 0;
		}
		rc = errno == EEXIST ? 0 : -errno;
	}
	return rc != 0 ? rc : -EADDRINUSE;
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
	rc = link_socket(addr.sun_path);
	unlink(addr.sun_path);
	if (rc != 0)
		warn_of_no_telemetry(own_dir, rc);
}

/* Remove @dir if empty, and its parent too if that has the owner and mode that EAL gives it. */
static void
remove_if_empty(const char *dir)
{
	char parent[PATH_MAX], *slash;
	struct stat info;

	snprintf(parent, sizeof(parent), "%s", dir);
	slash = strrchr(parent, '/');
	if (slash == NULL)
		return;
	*slash = '\0';
	rmdir(dir);
	if (stat(parent, &info) == 0 && info.st_uid == geteuid() && (info.st_mode & 0777) == 0700)
		rmdir(parent);
}

void
ul_telemetry_remove_directory(void)
{
	remove_if_empty(staging_dir);
	remove_if_empty(own_dir);
	remove_if_empty(rte_eal_get_runtime_dir());
	if (base_is_private)
		rmdir(base);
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
