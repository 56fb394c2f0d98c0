/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl check: devices, memory and NUMA placement. */
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define RDMA_CM "/dev/infiniband/rdma_cm"
#define LOW_MEMLOCK_MIB 256

/* The paths that match @pattern, if any. The caller calls globfree(). */
static glob_t
list(const char *pattern)
{
	glob_t found = {0};

	glob(pattern, 0, NULL, &found);
	return found;
}

static const char *
last_part(const char *path)
{
	return strrchr(path, '/') + 1;
}

/* Returns how many of the device's ports are active. */
static unsigned
check_device(struct check *check, const char *device)
{
	glob_t ports = list(TEXT("%s/ports/*", device));
	unsigned active = 0;

	for (size_t i = 0; i < ports.gl_pathc; i++) {
		const char *port = ports.gl_pathv[i], *state = FIRST_LINE("%s/state", port);
		bool up = strtol(state, NULL, 10) == 4;

		active += up;
		report(check, "devices", up ? VERDICT_OK : VERDICT_WARNING,
		       TEXT("%s port %s is %s, on %s", last_part(device), last_part(port),
			    state + strspn(state, "0123456789: "),
			    FIRST_LINE("%s/link_layer", port)),
		       "bring its interface up, and check the cable and the subnet manager");
	}
	globfree(&ports);
	return active;
}

void
check_devices(struct check *check)
{
	enum verdict severity = wants(check, ULNET_NET_O2IB) ? VERDICT_ERROR : VERDICT_WARNING;
	glob_t devices = list(TEXT("%s/class/infiniband/*", sysfs()));
	unsigned active = 0;

	for (size_t i = 0; i < devices.gl_pathc; i++)
		active += check_device(check, devices.gl_pathv[i]);
	if (active == 0)
		report(check, "devices", severity,
		       "no RDMA device has an active port, so only tcp and shm work",
		       "load the adapter's driver, or make a software device with "
		       "`rdma link add rxe0 type rxe netdev INTERFACE`");
	else if (access(RDMA_CM, R_OK | W_OK) != 0)
		report(check, "devices", severity,
		       TEXT(RDMA_CM " is unusable (%s)", strerror(errno)),
		       "run `modprobe -a rdma_ucm ib_uverbs`, and let this user open "
		       "/dev/infiniband/*");
	globfree(&devices);
}

void
check_hugepages(struct check *check)
{
	glob_t sizes = list(TEXT("%s/kernel/mm/hugepages/hugepages-*kB", sysfs()));
	unsigned long long free_kib = 0;

	for (size_t i = 0; i < sizes.gl_pathc; i++)
		free_kib += strtoull(strrchr(sizes.gl_pathv[i], '-') + 1, NULL, 10) *
			    strtoull(FIRST_LINE("%s/free_hugepages", sizes.gl_pathv[i]), NULL, 10);
	globfree(&sizes);
	report(check, "hugepages", free_kib != 0 ? VERDICT_OK : VERDICT_WARNING,
	       free_kib != 0 ? TEXT("%llu MiB are free", free_kib >> 10)
			     : "none are free, so ulnet uses ordinary pages",
	       "for faster registration, reserve some with `sysctl vm.nr_hugepages=512`");
}

void
check_memlock(struct check *check)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || has_capability(CAP_IPC_LOCK))
		report(check, "memlock", VERDICT_OK, "no limit applies", NULL);
	else
		report(check, "memlock",
		       limit.rlim_cur >> 20 >= LOW_MEMLOCK_MIB ? VERDICT_OK : VERDICT_WARNING,
		       TEXT("o2ib can register at most %llu KiB",
			    (unsigned long long)limit.rlim_cur >> 10),
		       "raise it with `ulimit -l unlimited`, in limits.conf, or with "
		       "LimitMEMLOCK=infinity in the unit");
}

/* Whether this process runs only on @cpus, a list such as 0-3,8. */
static bool
runs_within(const char *cpus)
{
	cpu_set_t allowed;
	char *end;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return false;
	for (; isdigit((unsigned char)*cpus); cpus = end + (*end == ',')) {
		unsigned long first = strtoul(cpus, &end, 10);
		unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;

		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_CLR(first, &allowed);
	}
	return CPU_COUNT(&allowed) == 0;
}

/* Returns whether the device belongs to a NUMA node. */
static bool
check_placement(struct check *check, const char *device)
{
	const char *node = FIRST_LINE("%s/device/numa_node", device);
	const char *cpus = FIRST_LINE("%s/device/local_cpulist", device);

	if (!isdigit((unsigned char)node[0]))
		return false;
	report(check, "numa", runs_within(cpus) ? VERDICT_OK : VERDICT_WARNING,
	       TEXT("%s is on node %s, with CPUs %s", last_part(device), node, cpus),
	       TEXT("put the data cores on some of those CPUs, as in `-l %.*s --`",
		    (int)strspn(cpus, "0123456789"), cpus));
	return true;
}

void
check_numa(struct check *check)
{
	glob_t nodes = list(TEXT("%s/devices/system/node/node[0-9]*", sysfs()));
	glob_t devices = list(TEXT("%s/class/infiniband/*", sysfs()));
	unsigned placed = 0;

	for (size_t i = 0; nodes.gl_pathc > 1 && i < devices.gl_pathc; i++)
		placed += check_placement(check, devices.gl_pathv[i]);
	for (unsigned i = 0; nodes.gl_pathc > 1 && i < check->wanted_count; i++)
		if (check->wanted[i].nid.type == ULNET_NET_TCP)
			placed += check_placement(check, TEXT("%s/class/net/%s", sysfs(),
							      check->wanted[i].interface));
	if (placed == 0)
		report(check, "numa", VERDICT_OK,
		       nodes.gl_pathc > 1 ? "no device belongs to a node, so any CPU will do"
					  : "there is one node, so any CPU will do",
		       NULL);
	globfree(&nodes);
	globfree(&devices);
}
