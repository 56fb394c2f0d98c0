/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking up this host's addresses, and claiming NIDs. */
#include "util/inet.h"

#include <ifaddrs.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/fork.h"
#include "util/log.h"

int
ul_inet_list(struct ul_inet_address **all, bool only_up)
{
	struct ifaddrs *list;
	size_t room = 1;
	int count = 0;

	*all = NULL;
	if (getifaddrs(&list) != 0)
		return -errno;
	for (const struct ifaddrs *one = list; one != NULL; one = one->ifa_next)
		room++;
	*all = calloc(room, sizeof(**all));
	for (const struct ifaddrs *one = list; one != NULL && *all != NULL; one = one->ifa_next) {
		const struct sockaddr_in *sin = (const void *)one->ifa_addr;
		struct ul_inet_address *to = &(*all)[count];

		if (sin == NULL || sin->sin_family != AF_INET ||
		    (only_up && !(one->ifa_flags & IFF_UP)))
			continue;
		snprintf(to->interface, sizeof(to->interface), "%s", one->ifa_name);
		to->addr = ntohl(sin->sin_addr.s_addr);
		to->loopback = one->ifa_flags & IFF_LOOPBACK;
		count++;
	}
	freeifaddrs(list);
	return *all != NULL ? count : -ENOMEM;
}

int
ul_inet_interface(uint32_t addr, char name[IF_NAMESIZE])
{
	struct ul_inet_address *all;
	int count = ul_inet_list(&all, false), rc = count < 0 ? count : -ENODEV;

	for (int i = 0; all != NULL && i < count; i++) {
		if (all[i].addr == addr ||
		    (ul_inet_is_loopback(addr) && ul_inet_is_loopback(all[i].addr))) {
			memcpy(name, all[i].interface, IF_NAMESIZE);
			rc = 0;
		}
	}
	free(all);
	return rc;
}

/* Connecting a datagram socket asks the routing table and sends nothing. */
int
ul_inet_source(uint32_t to, uint32_t port, uint32_t *addr)
{
	struct sockaddr_in sin = ul_sockaddr(to, port);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), rc = 0;
	socklen_t size = sizeof(sin);

	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&sin, size) == 0 &&
	    getsockname(fd, (struct sockaddr *)&sin, &size) == 0)
		*addr = ntohl(sin.sin_addr.s_addr);
	else
		rc = -errno;
	close(fd);
	return rc;
}

static int
unix_socket(void)
{
	return UL_CLOSE_ON_FORK(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static int
find_owner(const struct sockaddr_un *name, socklen_t name_size)
{
	struct ucred owner = {0};
	socklen_t size = sizeof(owner);
	int fd = unix_socket();

	if (fd < 0)
		return 0;
	if (connect(fd, (const struct sockaddr *)name, name_size) == 0)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &size);
	close(fd);
	return owner.pid;
}

/*
 * The claim is a listening abstract socket, on which nothing accepts. It does not depend on the
 * NID's port, vanishes with its process, and tells whoever connects which process that is.
 */
int
ul_nid_claim(uint64_t nid, int *owner)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "ulnet-nid-%016" PRIx64,
			      nid);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	int fd = unix_socket(), rc;

	if (fd >= 0 && bind(fd, (struct sockaddr *)&name, size) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	rc = -errno;
	if (fd >= 0)
		close(fd);
	*owner = rc == -EADDRINUSE ? find_owner(&name, size) : 0;
	return rc;
}

int
ul_nid_claim_failed(const char *name, int owner)
{
	char text[32] = "another process";

	if (owner != 0)
		snprintf(text, sizeof(text), "process %d", owner);
	return UL_FAIL(-EADDRINUSE, "%s is owned by %s: stop it, or use another address (--nid)",
		       name, text);
}
