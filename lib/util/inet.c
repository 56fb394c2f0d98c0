/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking up this host's addresses, and claiming NIDs. */
#include "util/inet.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <linux/if_addr.h>
#include <linux/in6.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/fork.h"
#include "util/log.h"

int
ul_sockaddr_fill(union ul_sockaddr *to, uint32_t addr, uint32_t port)
{
	uint32_t words[4];

	if (!ul_inet_is_token(addr)) {
		to->ipv4 = ul_sockaddr(addr, port);
		return sizeof(to->ipv4);
	}
	if (!ul_inet6_lookup(addr, words))
		return -EHOSTUNREACH;
	to->ipv6 =
		(struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)};
	ul_inet6_to_bytes(&to->ipv6.sin6_addr, words);
	return sizeof(to->ipv6);
}

uint32_t
ul_sockaddr_address(const union ul_sockaddr *from)
{
	uint32_t words[4];

	if (from->any.sa_family != AF_INET6)
		return ntohl(from->ipv4.sin_addr.s_addr);
	ul_inet6_from_bytes(words, &from->ipv6.sin6_addr);
	return ul_inet6_check(words) == NULL ? ul_inet6_intern(words) : UL_INET6_NONE;
}

/* Append the addresses of one family to @all, which has @count. Returns the new count. */
static int
collect(const struct ifaddrs *one, int family, bool only_up, struct ul_inet_address *all, int count)
{
	for (; one != NULL; one = one->ifa_next) {
		const union ul_sockaddr *from = (const void *)one->ifa_addr;
		struct ul_inet_address found = {
			.loopback = one->ifa_flags & IFF_LOOPBACK,
			.no_carrier = !(one->ifa_flags & IFF_RUNNING),
		};

		if (from == NULL || one->ifa_addr->sa_family != family ||
		    (only_up && !(one->ifa_flags & IFF_UP)))
			continue;
		snprintf(found.interface, sizeof(found.interface), "%s", one->ifa_name);
		if (family == AF_INET)
			found.addr = ntohl(from->ipv4.sin_addr.s_addr);
		else
			ul_inet6_from_bytes(found.words, &from->ipv6.sin6_addr);
		if (family == AF_INET || ul_inet6_check(found.words) == NULL)
			all[count++] = found;
	}
	return count;
}

/* getifaddrs() leaves out the flags of an address. */
static void
mark_temporary(struct ul_inet_address *all, int count)
{
	FILE *file = count > 0 ? fopen("/proc/net/if_inet6", "re") : NULL;
	char line[128], text[40], flags[12];

	while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
		if (sscanf(line, "%39s %*s %*s %*s %11s", text, flags) != 2 ||
		    !(strtoul(flags, NULL, 16) &
		      (IFA_F_TEMPORARY | IFA_F_DEPRECATED | IFA_F_DADFAILED)))
			continue;
		for (struct ul_inet_address *one = all; one < all + count; one++) {
			snprintf(line, sizeof(line), "%08x%08x%08x%08x", one->words[0],
				 one->words[1], one->words[2], one->words[3]);
			one->temporary |= strcmp(line, text) == 0;
		}
	}
	if (file != NULL)
		fclose(file);
}

static int
list_addresses(struct ul_inet_address **all, bool only_up, bool with_ipv6)
{
	struct ifaddrs *list;
	size_t room = 1;
	int count = -ENOMEM;

	*all = NULL;
	if (getifaddrs(&list) != 0)
		return -errno;
	for (const struct ifaddrs *one = list; one != NULL; one = one->ifa_next)
		room++;
	*all = calloc(room, sizeof(**all));
	if (*all != NULL) {
		int ipv4 = collect(list, AF_INET, only_up, *all, 0);

		count = with_ipv6 ? collect(list, AF_INET6, only_up, *all, ipv4) : ipv4;
		mark_temporary(*all + ipv4, count - ipv4);
	}
	freeifaddrs(list);
	return count;
}

int
ul_inet_list(struct ul_inet_address **all, bool only_up)
{
	return list_addresses(all, only_up, false);
}

int
ul_inet_list_both(struct ul_inet_address **all, bool only_up)
{
	return list_addresses(all, only_up, true);
}

/* Connecting a datagram socket asks the routing table and sends nothing. */
int
ul_inet_source(uint32_t to, uint32_t port, uint32_t *addr)
{
	union ul_sockaddr end;
	int length = ul_sockaddr_fill(&end, to, port), fd, rc = 0;
	socklen_t size = sizeof(end);

	if (length < 0)
		return length;
	fd = socket(end.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	/* A temporary address would be gone within a day, and the NID with it. */
	if (end.any.sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_ADDR_PREFERENCES, &(int){IPV6_PREFER_SRC_PUBLIC},
			   sizeof(int));
	if (connect(fd, &end.any, (socklen_t)length) == 0 && getsockname(fd, &end.any, &size) == 0)
		*addr = ul_sockaddr_address(&end);
	else
		rc = -errno;
	close(fd);
	return rc == 0 && *addr == UL_INET6_NONE ? -EADDRNOTAVAIL : rc;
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

/* Another process has another token for the same IPv6 address, so the name has the address. */
static socklen_t
name_claim(struct sockaddr_un *name, uint64_t nid)
{
	size_t room = sizeof(name->sun_path) - 1;
	uint32_t words[4];
	int length;

	if ((int64_t)nid < 0 && ul_inet_is_token((uint32_t)nid) &&
	    ul_inet6_lookup((uint32_t)nid, words))
		length = snprintf(name->sun_path + 1, room, "ulnet-nid-%08x%08x%08x%08x%08x",
				  (uint32_t)(nid >> 32), words[0], words[1], words[2], words[3]);
	else
		length = snprintf(name->sun_path + 1, room, "ulnet-nid-%016" PRIx64, nid);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/*
 * The claim is a listening abstract socket, on which nothing accepts. It does not depend on the
 * NID's port, vanishes with its process, and tells whoever connects which process that is.
 */
int
ul_nid_claim(uint64_t nid, int *owner)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	socklen_t size = name_claim(&name, nid);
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
