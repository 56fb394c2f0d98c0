/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnetctl check: addresses, ports, and the directory for telemetry. */
#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "output.h"
#include "search.h"

#define O2IB_PORT 987
#define TCP_PORT 988
#define SERVICE "service="

static bool
is_ip(const struct ulnet_nid *nid)
{
	return nid->type == ULNET_NET_TCP || nid->type == ULNET_NET_O2IB;
}

/* Whether @addr, of either family, is the address of @nid. */
static bool
has_address(const struct sockaddr *addr, const struct ulnet_nid *nid)
{
	const struct sockaddr_in *ipv4 = (const void *)addr;
	const struct sockaddr_in6 *ipv6 = (const void *)addr;
	uint32_t words[4];

	if (addr == NULL || addr->sa_family != (ulnet_nid_is_ipv6(nid) ? AF_INET6 : AF_INET))
		return false;
	for (unsigned i = 0; i < 4; i++)
		words[i] = htonl(nid->addr[i]);
	return addr->sa_family == AF_INET ? ipv4->sin_addr.s_addr == words[0]
					  : memcmp(&ipv6->sin6_addr, words, sizeof(words)) == 0;
}

static bool
is_local(const struct ulnet_nid *nid)
{
	bool found = !ulnet_nid_is_external(nid);
	struct ifaddrs *all;

	if (getifaddrs(&all) != 0)
		return found;
	for (const struct ifaddrs *one = all; one != NULL; one = one->ifa_next)
		found |= has_address(one->ifa_addr, nid);
	freeifaddrs(all);
	return found;
}

void
check_addresses(struct check *check)
{
	for (unsigned i = 0; i < check->wanted_count; i++) {
		const struct ulnet_config_net *net = &check->wanted[i];
		bool local = is_local(&net->nid);

		if (net->obstacle != NULL)
			report(check, "addresses", VERDICT_ERROR, net->obstacle,
			       "change the host's interfaces, or that line");
		else if (is_ip(&net->nid))
			report(check, "addresses", local ? VERDICT_OK : VERDICT_ERROR,
			       TEXT("the address of %s is %sthis host's", NID_TEXT(&net->nid),
				    local ? "" : "not "),
			       "use an address that `ip address` lists");
		if (net->obstacle == NULL && ulnet_net_check_subnet(&net->nid) == -EXDEV)
			report(check, "addresses", VERDICT_WARNING, ulnet_last_error(),
			       "run that as root, and add it to the host's network configuration");
	}
}

static unsigned
port_of(const struct ulnet_config_net *net)
{
	unsigned port = net->nid.type == ULNET_NET_TCP ? TCP_PORT : O2IB_PORT;

	for (const char *const *setting = net->settings; *setting != NULL; setting++)
		if (strncmp(*setting, SERVICE, strlen(SERVICE)) == 0)
			port = (unsigned)strtoul(*setting + strlen(SERVICE), NULL, 10);
	return port;
}

/* Rows of /proc/net/tcp and tcp6 are "N: ADDR:PORT ADDR:PORT STATE ...", in hex. 0 means any. */
static bool
has_listener(const struct ulnet_nid *nid, unsigned port)
{
	FILE *table = fopen(ulnet_nid_is_ipv6(nid) ? "/proc/net/tcp6" : "/proc/net/tcp", "re");
	char row[APP_LINE_SIZE], own[33], addr[33], its_port[5], state[3];
	bool found = false;

	snprintf(own, sizeof(own), "%08X%08X%08X%08X", htonl(nid->addr[0]), htonl(nid->addr[1]),
		 htonl(nid->addr[2]), htonl(nid->addr[3]));
	while (table != NULL && !found && fgets(row, sizeof(row), table) != NULL)
		found = sscanf(row, "%*s %32[^:]:%4s %*s %2s", addr, its_port, state) == 3 &&
			strtoul(state, NULL, 16) == TCP_LISTEN &&
			strtoul(its_port, NULL, 16) == port &&
			(!ulnet_nid_has_address(nid) || addr[strspn(addr, "0")] == '\0' ||
			 strncmp(addr, own, strlen(addr)) == 0);
	if (table != NULL)
		fclose(table);
	return found;
}

static bool
may_bind(unsigned port)
{
	const char *first = FIRST_LINE("/proc/sys/net/ipv4/ip_unprivileged_port_start");

	return port >= (first[0] != '\0' ? strtoul(first, NULL, 10) : 1024) ||
	       has_capability(CAP_NET_BIND_SERVICE);
}

static int
owner_of(const struct check *check, const struct ulnet_nid *nid)
{
	struct process owner = {.fd = -1};
	int pid;

	if (ulnet_nid_has_address(nid))
		process_find_owner(check->options, nid, &owner);
	pid = owner.pid;
	process_close(&owner);
	return pid;
}

static void
check_port(struct check *check, const struct ulnet_config_net *net, enum verdict severity)
{
	bool tcp = net->nid.type == ULNET_NET_TCP;
	unsigned port = port_of(net);
	const char *name = TEXT("%s port %u", tcp ? "TCP" : "RDMA", port);
	int owner = owner_of(check, &net->nid);

	if (owner != 0)
		report(check, "ports", VERDICT_OK,
		       TEXT("ulnet process %d already serves %s", owner, NID_TEXT(&net->nid)),
		       NULL);
	else if (tcp && has_listener(&net->nid, port))
		report(check, "ports", severity, TEXT("%s is in use", name),
		       "stop its owner, which `ss -ltp` names and may be the kernel's LNet, or "
		       "give "
		       "every node another --port");
	else if (!may_bind(port))
		report(check, "ports", severity, TEXT("%s needs privilege", name),
		       "run as root, grant CAP_NET_BIND_SERVICE, or give every node a --port above "
		       "1023");
	else if (!tcp && access(TEXT("%s/module/ko2iblnd", sysfs()), F_OK) == 0)
		report(check, "ports", VERDICT_WARNING,
		       TEXT("the kernel's ko2iblnd is loaded, and may hold %s", name),
		       "see `rdma resource show cm_id`; unload it, or give ulnet another address");
	else
		report(check, "ports", VERDICT_OK,
		       TEXT("%s is %s", name, tcp ? "free" : "open to this user"), NULL);
}

void
check_ports(struct check *check)
{
	struct ulnet_config_net usual = {.settings = check->options->node.settings};

	for (unsigned i = 0; i < check->wanted_count; i++)
		if (is_ip(&check->wanted[i].nid))
			check_port(check, &check->wanted[i], VERDICT_ERROR);
	if (check->wanted_count != 0)
		return;
	usual.nid.type = ULNET_NET_O2IB;
	check_port(check, &usual, VERDICT_WARNING);
	usual.nid.type = ULNET_NET_TCP;
	check_port(check, &usual, VERDICT_WARNING);
}

static bool
can_use_or_make(const char *dir, const char *parent)
{
	return access(dir, W_OK | X_OK) == 0 ||
	       (errno == ENOENT && access(parent, W_OK | X_OK) == 0);
}

void
check_telemetry(struct check *check)
{
	const char *base = runtime_directory(), *dir = TEXT("%s/dpdk", base);
	const char *fallback = TEXT("/tmp/ulnet-%u", geteuid());
	bool usable = can_use_or_make(dir, base);

	if (!usable && getenv("RUNTIME_DIRECTORY") == NULL) {
		dir = fallback;
		usable = can_use_or_make(dir, "/tmp");
	}
	report(check, "telemetry", usable ? VERDICT_OK : VERDICT_WARNING,
	       TEXT("%s %s the sockets that ulnetctl asks", dir, usable ? "holds" : "cannot hold"),
	       "set RUNTIME_DIRECTORY to a directory of this user's, for every ulnet program");
}
