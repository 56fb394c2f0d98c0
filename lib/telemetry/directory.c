/* SPDX-License-Identifier: BSD-3-Clause */
/* The directory of the telemetry socket: BASE/dpdk/ulnetPID. */
#include <dirent.h>
#include <limits.h>
#include <rte_eal.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "telemetry/telemetry.h"
#include "util/ranges.h"

#define SOCKET_NAME "/dpdk_telemetry.v2"
#define PREFIX "ulnet"
#define PATH_SIZE sizeof(((struct sockaddr_un *)0)->sun_path)
#define ATTEMPTS 8

static char prepared[PATH_MAX];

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

/* The process id alone proves nothing, since it may be that of another namespace. */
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

static void
sweep(const char *parent)
{
	DIR *dir = opendir(parent);

	if (dir == NULL)
		return;
	for (struct dirent *entry = readdir(dir); entry != NULL; entry = readdir(dir))
		remove_if_stale(parent, entry->d_name);
	closedir(dir);
}

/* Whoever else owns a directory could put a socket of theirs in the place of ours. */
static int
make_own(const char *path)
{
	struct stat info;

	if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &info) != 0)
		return -errno;
	if (!S_ISDIR(info.st_mode) || (info.st_uid != geteuid() && info.st_uid != 0))
		return -EPERM;
	return access(path, W_OK | X_OK) == 0 ? 0 : -errno;
}

static int
prepare(const char *dir)
{
	char parent[PATH_SIZE];
	int rc = -ENOENT;

	if (strlen(dir) + sizeof(SOCKET_NAME ":99") > PATH_SIZE)
		return -ENAMETOOLONG;
	snprintf(parent, sizeof(parent), "%.*s", (int)(strrchr(dir, '/') - dir), dir);
	/* A process that exits removes the parent while it is empty. */
	for (unsigned i = 0; i < ATTEMPTS && rc == -ENOENT; i++) {
		rc = make_own(parent);
		if (rc == 0)
			rc = make_own(dir);
	}
	if (rc == 0)
		sweep(parent);
	return rc;
}

/* By EAL's own rule. */
static const char *
runtime_base(void)
{
	const char *base = getenv("RUNTIME_DIRECTORY");

	if (base == NULL)
		base = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return base != NULL ? base : "/tmp";
}

bool
ul_telemetry_prepare(void)
{
	int rc;

	snprintf(prepared, sizeof(prepared), "%s/dpdk/" PREFIX "%d", runtime_base(), getpid());
	rc = prepare(prepared);
	if (rc != 0)
		ul_log(ULNET_LOG_INFO,
		       "no telemetry, since %s cannot hold a socket (%s): set RUNTIME_DIRECTORY",
		       prepared, strerror(-rc));
	return rc == 0;
}

/* The parent goes too, but only if it is as EAL makes it. */
static void
remove_if_empty(const char *dir)
{
	const char *slash = strrchr(dir, '/');
	char parent[PATH_MAX];
	struct stat info;

	if (slash == NULL)
		return;
	snprintf(parent, sizeof(parent), "%.*s", (int)(slash - dir), dir);
	rmdir(dir);
	if (stat(parent, &info) == 0 && info.st_uid == geteuid() && (info.st_mode & 0777) == 0700)
		rmdir(parent);
}

void
ul_telemetry_remove_directory(void)
{
	/* The two differ if the user gave --file-prefix, or EAL failed before it chose one. */
	remove_if_empty(prepared);
	remove_if_empty(rte_eal_get_runtime_dir());
}
