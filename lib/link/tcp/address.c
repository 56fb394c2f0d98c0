/* SPDX-License-Identifier: BSD-3-Clause */
/* From a NID to its interface, and the claim and the listener that make it this process's. */
#include <stdio.h>

#include "link/tcp/control.h"

#define LOOPBACK_TRIES 64

static void
close_fd(const struct tcp_net *tcp, int *fd)
{
	if (*fd >= 0)
		UL_TCP_OS(tcp->net, close, *fd);
	*fd = -1;
}

void
ul_tcp_close(struct tcp_net *tcp)
{
	close_fd(tcp, &tcp->listen_fd);
	close_fd(tcp, &tcp->claim_fd);
	close_fd(tcp, &tcp->epoll_fd);
}

static bool
is_out_of_descriptors(int rc)
{
	return rc == -EMFILE || rc == -ENFILE;
}

int
ul_tcp_setup_failed(const struct ulnet_net *net, const char *what, int rc)
{
	return UL_FAIL(rc, "cannot %s for %s: %s%s", what, UL_NID_TEXT(net->nid), strerror(-rc),
		       is_out_of_descriptors(rc) ? "; raise `ulimit -n`" : "");
}

/* The address of the net's NID, and its port. */
static struct ul_endpoint
endpoint_of(const struct ulnet_net *net)
{
	return (struct ul_endpoint){(uint32_t)net->nid, net->tunables.service};
}

static int
route_toward(struct ulnet_net *net)
{
	uint32_t address;
	int rc = UL_TCP_OS(net, source_address, endpoint_of(net), &address);

	if (is_out_of_descriptors(rc))
		return ul_tcp_setup_failed(net, "look up the route", rc);
	if (rc != 0)
		return UL_FAIL(rc, "no route to %s (%s): check the address, or add a route to it",
			       UL_NID_TEXT(net->nid), strerror(-rc));
	net->nid = ul_tcp_nid_at(net, address);
	return 0;
}

static int
find_device(struct tcp_net *tcp)
{
	int rc = UL_TCP_OS(tcp->net, find_interface, (uint32_t)tcp->net->nid, tcp->device);

	if (rc == -ENODEV)
		return UL_FAIL(
			rc, "no interface has the address of %s: use one that `ip address` lists",
			UL_NID_TEXT(tcp->net->nid));
	return rc == 0 ? 0 : ul_tcp_setup_failed(tcp->net, "list the interfaces", rc);
}

static int
claim(struct tcp_net *tcp)
{
	char text[32] = "another process";
	int owner = 0;

	tcp->claim_fd = UL_TCP_OS(tcp->net, claim_nid, tcp->net->nid, &owner);
	if (tcp->claim_fd >= 0)
		return 0;
	if (tcp->claim_fd != -EADDRINUSE)
		return ul_tcp_setup_failed(tcp->net, "make the socket that claims the NID",
					   tcp->claim_fd);
	if (owner != 0)
		snprintf(text, sizeof(text), "process %d", owner);
	return UL_FAIL(-EADDRINUSE, "%s is owned by %s: stop it, or use another address (--nid)",
		       UL_NID_TEXT(tcp->net->nid), text);
}

struct tcp_net *
ul_tcp_next_sharer(const struct tcp_net *tcp, unsigned *at)
{
	const struct ulnet_net *own = tcp->net;

	while (*at < ul_links_of(own->runtime)->net_count) {
		const struct ulnet_net *net = ul_links_of(own->runtime)->nets[(*at)++];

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
	const struct tcp_net *sharer = ul_tcp_next_sharer(tcp, &(unsigned){0});
	int error;

	tcp->listen_fd = sharer != NULL ? UL_TCP_OS(net, dup, sharer->listen_fd)
					: UL_TCP_OS(net, listen, endpoint_of(net), &net->tunables);
	if (tcp->listen_fd >= 0)
		return 0;
	if (is_out_of_descriptors(tcp->listen_fd))
		return ul_tcp_setup_failed(net, "create a socket", tcp->listen_fd);
	error = -tcp->listen_fd;
	if (error == EACCES)
		return UL_FAIL(
			-EACCES,
			"port %u needs privilege: run as root, grant CAP_NET_BIND_SERVICE, or "
			"give every node a port above 1023 (--port, or port= for nbdkit)",
			port);
	if (error == EADDRINUSE)
		return UL_FAIL(
			-EADDRINUSE,
			"TCP port %u of %s is in use, perhaps by the kernel's LNet: `ss -ltnp` "
			"names its owner; stop it, or use another port (--port, or port= for "
			"nbdkit)",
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
	uint64_t peer = net->nid, seed = net->runtime->env.incarnation;
	int rc = -EADDRINUSE;

	for (unsigned i = 0; i < LOOPBACK_TRIES && rc == -EADDRINUSE; i++) {
		uint32_t bits = ul_hash(seed + i, 32);

		net->nid = ul_tcp_nid_at(net, UL_TCP_LOOPBACK_NET << 24 |
						      (1 + (bits >> 16) % 254) << 16 |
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
	if (toward && (ul_tcp_is_loopback(address) || address == 0)) {
		rc = occupy_loopback(tcp);
	} else {
		if (toward)
			rc = route_toward(net);
		if (rc == 0)
			rc = occupy(tcp);
	}
	if (rc != 0)
		return rc;
	tcp->epoll_fd = UL_TCP_OS(net, epoll_create);
	if (tcp->epoll_fd < 0) {
		rc = ul_tcp_setup_failed(net, "create an epoll descriptor", tcp->epoll_fd);
		ul_tcp_close(tcp);
	}
	return rc;
}
