/* SPDX-License-Identifier: BSD-3-Clause */
/* From a NID to its interface, and the claim and the listener that make it this process's. */
#include <fcntl.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "tcp/control.h"

#define LISTEN_BACKLOG 1024
#define LOOPBACK_NET 127U
#define LOOPBACK_TRIES 64

static bool
is_loopback(uint32_t address)
{
	return address >> 24 == LOOPBACK_NET;
}

static void
close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void
ul_tcp_close(struct tcp_net *tcp)
{
	close_fd(&tcp->listen_fd);
	close_fd(&tcp->claim_fd);
	close_fd(&tcp->epoll_fd);
}

static int
no_socket(int error)
{
	return UL_FAIL(-error, "cannot create a socket (%s): raise `ulimit -n`", strerror(error));
}

/* Connecting a datagram socket asks the routing table and sends nothing. */
static int
route_toward(struct ulnet_net *net)
{
	struct sockaddr_in sin = ul_tcp_sockaddr((uint32_t)net->nid, net->tunables.service);
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), error = 0;
	socklen_t size = sizeof(sin);

	if (fd < 0)
		return no_socket(errno);
	if (connect(fd, (struct sockaddr *)&sin, size) != 0 ||
	    getsockname(fd, (struct sockaddr *)&sin, &size) != 0)
		error = errno;
	close(fd);
	if (error != 0)
		return UL_FAIL(-error,
			       "no route to %s (%s): check the address, or add a route to it",
			       UL_NID_TEXT(net->nid), strerror(error));
	net->nid = ul_tcp_nid_at(net, ntohl(sin.sin_addr.s_addr));
	return 0;
}

static bool
has_address(const struct ifaddrs *one, uint32_t address)
{
	const struct sockaddr_in *sin = (const void *)one->ifa_addr;

	if (sin == NULL || sin->sin_family != AF_INET)
		return false;
	return ntohl(sin->sin_addr.s_addr) == address ||
	       (is_loopback(address) && is_loopback(ntohl(sin->sin_addr.s_addr)));
}

static int
find_device(struct tcp_net *tcp)
{
	struct ifaddrs *all;

	if (getifaddrs(&all) != 0)
		return no_socket(errno);
	for (const struct ifaddrs *one = all; one != NULL; one = one->ifa_next)
		if (has_address(one, (uint32_t)tcp->net->nid))
			snprintf(tcp->device, sizeof(tcp->device), "%s", one->ifa_name);
	freeifaddrs(all);
	if (tcp->device[0] == '\0')
		return UL_FAIL(
			-ENODEV,
			"no interface has the address of %s: use one that `ip address` lists",
			UL_NID_TEXT(tcp->net->nid));
	return 0;
}

bool
ul_tcp_device_is_up(const struct tcp_net *tcp)
{
	struct ifreq request = {0};

	memcpy(request.ifr_name, tcp->device, sizeof(tcp->device));
	return ioctl(tcp->listen_fd, SIOCGIFFLAGS, &request) == 0 &&
	       (request.ifr_flags & IFF_RUNNING);
}

static UL_COLD int
name_owner(uint64_t nid, const struct sockaddr_un *name, socklen_t name_size)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct ucred owner = {0};
	socklen_t size = sizeof(owner);
	char text[32] = "another process";

	if (fd >= 0 && connect(fd, (const struct sockaddr *)name, name_size) == 0)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &size);
	close_fd(&fd);
	if (owner.pid != 0)
		snprintf(text, sizeof(text), "process %d", owner.pid);
	return UL_FAIL(-EADDRINUSE, "%s is owned by %s: stop it, or use another address (--nid)",
		       UL_NID_TEXT(nid), text);
}

/* An abstract socket holds whatever the port, vanishes with its process, and tells who that is. */
static int
claim(struct tcp_net *tcp)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "ulnet-nid-%016" PRIx64,
			      tcp->net->nid);
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	int error;

	tcp->claim_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (tcp->claim_fd < 0)
		return no_socket(errno);
	if (bind(tcp->claim_fd, (struct sockaddr *)&name, size) == 0 &&
	    listen(tcp->claim_fd, SOMAXCONN) == 0)
		return 0;
	error = errno;
	if (error == EADDRINUSE)
		return name_owner(tcp->net->nid, &name, size);
	return UL_FAIL(-error, "cannot claim %s: %s", UL_NID_TEXT(tcp->net->nid), strerror(error));
}

struct tcp_net *
ul_tcp_next_sharer(const struct tcp_net *tcp, unsigned *at)
{
	const struct ulnet_net *own = tcp->net;

	while (*at < own->engine->net_count) {
		const struct ulnet_net *net = own->engine->nets[(*at)++];

		if (net != own && net->link == own->link &&
		    (uint32_t)net->nid == (uint32_t)own->nid &&
		    net->tunables.service == own->tunables.service && !ul_tcp_net_of(net)->stopping)
			return ul_tcp_net_of(net);
	}
	return NULL;
}

static int
start_listener(struct tcp_net *tcp)
{
	const struct ulnet_net *net = tcp->net;
	uint32_t port = net->tunables.service;
	struct sockaddr_in sin = ul_tcp_sockaddr((uint32_t)net->nid, port);
	const struct tcp_net *sharer = ul_tcp_next_sharer(tcp, &(unsigned){0});
	int error;

	if (sharer != NULL) {
		tcp->listen_fd = fcntl(sharer->listen_fd, F_DUPFD_CLOEXEC, 0);
		return tcp->listen_fd >= 0 ? 0 : no_socket(errno);
	}
	tcp->listen_fd = ul_tcp_socket(&net->tunables);
	if (tcp->listen_fd < 0)
		return no_socket(-tcp->listen_fd);
	if (bind(tcp->listen_fd, (struct sockaddr *)&sin, sizeof(sin)) == 0 &&
	    listen(tcp->listen_fd, LISTEN_BACKLOG) == 0)
		return 0;
	error = errno;
	if (error == EACCES)
		return UL_FAIL(
			-EACCES,
			"port %u needs privilege: run as root, grant CAP_NET_BIND_SERVICE, or "
			"give every node a port above 1023 (--port)",
			port);
	if (error == EADDRINUSE)
		return UL_FAIL(
			-EADDRINUSE,
			"TCP port %u of %s is in use, perhaps by the kernel's LNet: `ss -ltnp` "
			"names its owner; stop it, or use another port (--port)",
			port, UL_NID_TEXT(net->nid));
	return UL_FAIL(-error, "cannot listen on TCP port %u of %s: %s", port,
		       UL_NID_TEXT(net->nid), strerror(error));
}

static int
occupy(struct tcp_net *tcp)
{
	int rc = find_device(tcp);

	if (rc == 0)
		rc = claim(tcp);
	if (rc == 0)
		rc = start_listener(tcp);
	if (rc != 0)
		ul_tcp_close(tcp);
	return rc;
}

/* Away from 127.0.x.x, which people choose, and different at each start. */
static int
occupy_loopback(struct tcp_net *tcp)
{
	struct ulnet_net *net = tcp->net;
	uint64_t peer = net->nid, seed = net->engine->env.incarnation + ((uint64_t)getpid() << 32);
	int rc = -EADDRINUSE;

	for (unsigned i = 0; i < LOOPBACK_TRIES && rc == -EADDRINUSE; i++) {
		uint32_t bits = ul_hash(seed + i, 32);

		net->nid = ul_tcp_nid_at(net, LOOPBACK_NET << 24 | (1 + (bits >> 16) % 254) << 16 |
						      (bits & 0xff00) | (1 + (bits & 0xff) % 254));
		if (net->nid != peer)
			rc = occupy(tcp);
	}
	return rc;
}

int
ul_tcp_open(struct ulnet_net *net, bool toward)
{
	struct tcp_net *tcp = ul_tcp_net_of(net);
	uint32_t address = (uint32_t)net->nid;
	int rc = 0;

	tcp->net = net;
	tcp->claim_fd = -1;
	tcp->listen_fd = -1;
	tcp->epoll_fd = -1;
	if (toward && (is_loopback(address) || address == 0)) {
		rc = occupy_loopback(tcp);
	} else {
		if (toward)
			rc = route_toward(net);
		if (rc == 0)
			rc = occupy(tcp);
	}
	if (rc != 0)
		return rc;
	tcp->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (tcp->epoll_fd < 0) {
		rc = no_socket(errno);
		ul_tcp_close(tcp);
	}
	return rc;
}
