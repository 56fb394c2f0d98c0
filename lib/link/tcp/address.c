/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening an NI: finding the network device of its NID, and claiming the NID and its port. */
#include "link/follow.h"
#include "link/tcp/control.h"

static void
close_fd(const struct tcp_ni *tcp, int *fd)
{
	if (*fd >= 0)
		UL_TCP_OS(tcp->ni, close, *fd);
	*fd = -1;
}

void
ul_tcp_close(struct tcp_ni *tcp)
{
	close_fd(tcp, &tcp->listen_fd);
	close_fd(tcp, &tcp->claim_fd);
	close_fd(tcp, &tcp->epoll_fd);
	ul_nid_release(tcp->held_nid);
	tcp->held_nid = 0;
}

/* Set the error text to "cannot @what", with the cause @rc, and return @rc. */
static int
setup_failed(const struct ulnet_net *ni, const char *what, int rc)
{
	return UL_FAIL(rc, "cannot %s for %s: %s%s", what, UL_NID_TEXT(ni->nid), strerror(-rc),
		       ul_tcp_is_out_of_descriptors(rc) ? "; raise `ulimit -n`" : "");
}

/* The address of the NI's NID, and the port that it listens on. */
static struct ul_endpoint
endpoint_of(const struct ulnet_net *ni)
{
	return (struct ul_endpoint){(uint32_t)ni->nid, ni->tunables.service};
}

static int
find_device(struct tcp_ni *tcp)
{
	int rc = ul_follow_find(tcp->ni, &(struct ul_netdev){0});

	if (rc == -ENODEV)
		return UL_FAIL(
			rc, "no interface has the address of %s: use one that `ip address` lists",
			UL_NID_TEXT(tcp->ni->nid));
	return rc == 0 ? 0 : setup_failed(tcp->ni, "list the interfaces", rc);
}

static int
claim(struct tcp_ni *tcp)
{
	uint64_t nid = ul_nid_host(tcp->ni->nid);
	int owner = 0;

	tcp->claim_fd = UL_TCP_OS(tcp->ni, claim_nid, nid, &owner);
	if (tcp->claim_fd >= 0)
		return 0;
	if (tcp->claim_fd != -EADDRINUSE)
		return setup_failed(tcp->ni, "make the socket that claims the NID", tcp->claim_fd);
	return ul_nid_claim_failed(UL_NID_TEXT(nid), owner);
}

struct tcp_ni *
ul_tcp_next_on_listener(const struct tcp_ni *tcp, unsigned *at)
{
	const struct ulnet_net *own = tcp->ni;

	while (*at < ul_links_of(own->runtime)->ni_end) {
		const struct ulnet_net *ni = ul_links_of(own->runtime)->nis[(*at)++];

		if (ni != NULL && ni != own && ni->link == own->link &&
		    (uint32_t)ni->nid == (uint32_t)own->nid &&
		    ni->tunables.service == own->tunables.service &&
		    ul_tcp_ni_of(ni)->listen_fd >= 0)
			return ul_tcp_ni_of(ni);
	}
	return NULL;
}

static int
start_listener(struct tcp_ni *tcp)
{
	const struct ulnet_net *ni = tcp->ni;
	uint64_t nid = ul_nid_host(ni->nid);
	uint32_t port = ni->tunables.service;
	const struct tcp_ni *other = ul_tcp_next_on_listener(tcp, &(unsigned){0});
	int error;

	tcp->listen_fd = other != NULL ? UL_TCP_OS(ni, dup, other->listen_fd)
				       : UL_TCP_OS(ni, listen, endpoint_of(ni), &ni->tunables);
	if (tcp->listen_fd >= 0)
		return 0;
	if (ul_tcp_is_out_of_descriptors(tcp->listen_fd))
		return setup_failed(ni, "create a socket", tcp->listen_fd);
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
			"nbdkit). A kernel's closed connections hold the port for another minute",
			port, UL_NID_TEXT(nid));
	return UL_FAIL(-error, "cannot listen on TCP port %u of %s: %s", port, UL_NID_TEXT(nid),
		       strerror(error));
}

int
ul_tcp_claim_host(struct tcp_ni *tcp)
{
	int rc = claim(tcp);

	if (rc == 0)
		rc = start_listener(tcp);
	if (rc != 0)
		close_fd(tcp, &tcp->claim_fd);
	return rc;
}

/*
 * A loopback address at random, outside 127.0.x.x, which people choose by hand. It is very likely
 * free, in case a peer needs the host's NID.
 */
static uint32_t
loopback_address(const struct ulnet_net *ni)
{
	uint32_t bits = ul_hash(ni->runtime->env.incarnation, 32);

	return (uint32_t)IN_LOOPBACKNET << 24 | (1 + (bits >> 16) % 254) << 16 | (bits & 0xff00) |
	       (1 + (bits & 0xff) % 254);
}

static int
create_epoll(const struct ulnet_net *ni, int *fd)
{
	*fd = UL_TCP_OS(ni, epoll_create);
	return *fd >= 0 ? 0 : setup_failed(ni, "create an epoll descriptor", *fd);
}

/* Replace the peer's NID in ni->nid with the host's NID that reaches that peer. */
static int
find_nid_toward(struct ulnet_net *ni)
{
	uint32_t peer = (uint32_t)ni->nid, address = loopback_address(ni);
	int rc = 0;

	if (!ul_inet_is_loopback(peer) && peer != 0)
		rc = UL_TCP_OS(ni, source_address, endpoint_of(ni), &address);
	if (ul_tcp_is_out_of_descriptors(rc))
		return setup_failed(ni, "look up the route", rc);
	if (rc != 0)
		return UL_FAIL(rc, "no route to %s (%s): check the address, or add a route to it",
			       UL_NID_TEXT(ni->nid), strerror(-rc));
	ni->nid = ul_ni_nid_at(ni, address);
	return 0;
}

/* Runs on the control thread, which owns the other NIs, whose listener this one may share. */
static int
claim_nid(void *arg)
{
	struct tcp_ni *tcp = arg;

	return tcp->ni->dial_only ? ul_ni_claim_process(tcp->ni) : ul_tcp_claim_host(tcp);
}

int
ul_tcp_open(struct ulnet_net *ni, bool toward)
{
	struct tcp_ni *tcp = ul_tcp_ni_of(ni);
	int rc = 0;

	*tcp = (struct tcp_ni){.ni = ni, .claim_fd = -1, .listen_fd = -1, .epoll_fd = -1};
	for (unsigned i = 0; i < ni->runtime->core_count && rc == 0; i++) {
		if (ni->cores[i] != NULL) {
			struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(ni->cores[i]);

			rc = create_epoll(ni, &ni_core->epoll_fd);
			ni_core->has_epoll = rc == 0;
		}
	}
	if (rc == 0 && toward)
		rc = find_nid_toward(ni);
	tcp->held_nid = ni->nid;
	ul_nid_hold(tcp->held_nid);
	if (rc == 0)
		rc = find_device(tcp);
	if (rc == 0)
		rc = ul_exec_run(&ni->runtime->control, claim_nid, tcp);
	if (rc == 0)
		rc = create_epoll(ni, &tcp->epoll_fd);
	if (rc != 0)
		ul_tcp_close(tcp);
	return rc;
}
