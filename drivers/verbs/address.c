/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a NID's device, claiming the NID for this process, and listening on it. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/inet.h"
#include "util/log.h"
#include "util/netdev.h"
#include "util/os.h"
#include "verbs/rdma.h"

#define FIRST_SOURCE_PORT 1023
#define SOURCE_PORTS 512U /* counted down from FIRST_SOURCE_PORT */
#define LISTEN_BACKLOG 1024
#define PRIVILEGE_FIX                                                                              \
	"run as root, grant CAP_NET_BIND_SERVICE, or give every node a port above 1023 (--port, "  \
	"or port= for nbdkit)"

struct addr_text {
	char text[INET_ADDRSTRLEN];
};

static struct addr_text
dotted(uint32_t addr)
{
	struct in_addr in = {.s_addr = htonl(addr)};
	struct addr_text out;

	inet_ntop(AF_INET, &in, out.text, sizeof(out.text));
	return out;
}

static int
bind_id(struct rdma_event_channel *channel, uint32_t addr, uint16_t port, int shared,
	struct rdma_cm_id **id)
{
	struct sockaddr_in sin = ul_sockaddr(addr, port);
	struct rdma_cm_id *made;
	int rc = 0;

	if (rdma_create_id(channel, &made, NULL, RDMA_PS_TCP) != 0)
		return ul_rdma_errno();
	if ((shared && rdma_set_option(made, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &shared,
				       sizeof(shared)) != 0) ||
	    rdma_bind_addr(made, (struct sockaddr *)&sin) != 0)
		rc = ul_rdma_errno();
	else if (made->verbs == NULL) /* loopback and the wildcard bind to no device */
		rc = -ENODEV;
	if (rc != 0) {
		rdma_destroy_id(made);
		return rc;
	}
	*id = made;
	return 0;
}

int
ul_rdma_bind(struct rdma_event_channel *channel, uint32_t addr, uint16_t port,
	     struct rdma_cm_id **id)
{
	return bind_id(channel, addr, port, 0, id);
}

static void
mark_ports_toward(const struct ul_rdma_dev *dev, uint32_t peer, bool used[SOURCE_PORTS])
{
	UL_LIST_FOREACH(node, &dev->dialled) {
		const struct rdma_addr *ends =
			&UL_CONTAINER(node, struct ul_rdma_conn, dialled_link)->id->route.addr;
		unsigned index = FIRST_SOURCE_PORT - (unsigned)ntohs(ends->src_sin.sin_port);

		if (ntohl(ends->dst_sin.sin_addr.s_addr) == peer && index < SOURCE_PORTS)
			used[index] = true;
	}
}

/*
 * Connections to different peers share the privileged ports, or there could be only a few hundred.
 * Connections to the same peer use different ports: iWARP needs distinct TCP 4-tuples, and RoCE v2
 * derives the flow label, and so the ECMP path, from the ports.
 */
int
ul_rdma_bind_source(struct ul_rdma_dev *dev, uint32_t peer, struct rdma_cm_id **id)
{
	uint32_t addr = (uint32_t)dev->base.nid;
	bool used[SOURCE_PORTS] = {false};
	int rc = -EADDRINUSE;

	if (!dev->config.privileged_source)
		return ul_rdma_bind(dev->channel, addr, 0, id);
	mark_ports_toward(dev, peer, used);
	/* Except on iWARP, a second round may repeat a port. */
	for (unsigned i = 0; i < (dev->iwarp ? 1 : 2) * SOURCE_PORTS; i++) {
		unsigned index = dev->source_cursor++ % SOURCE_PORTS;
		uint16_t port = (uint16_t)(FIRST_SOURCE_PORT - index);

		if (port == dev->config.port || (used[index] && i < SOURCE_PORTS))
			continue;
		rc = bind_id(dev->channel, addr, port, 1, id);
		if (rc != -EADDRINUSE && rc != -EADDRNOTAVAIL)
			break;
	}
	if (rc != 0 && dev->config.dial_only && dev->listener == NULL)
		return ul_rdma_bind(dev->channel, addr, 0, id);
	return rc;
}

int
ul_rdma_set_tos(const struct ul_rdma_dev *dev, struct rdma_cm_id *id)
{
	uint8_t tos = dev->config.tos;

	if (tos == 0 ||
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)) == 0)
		return 0;
	return ul_rdma_errno();
}

static int
route_toward(uint32_t peer, uint16_t port, uint32_t *addr)
{
	int rc = ul_netdev_toward(peer, port, addr);

	if (rc != 0)
		return UL_FAIL(rc, "no route to %s (%s): check the address, or add a route to it",
			       dotted(peer).text, strerror(-rc));
	return 0;
}

static int
bind_any_address(struct ul_rdma_dev *dev, uint32_t *addr)
{
	struct ul_inet_address *all;
	int count = ul_inet_list(&all, false), rc = -ENODEV;

	if (count < 0)
		return UL_FAIL(count, "cannot list this host's addresses (%s): name a NID",
			       strerror(-count));
	for (int i = 0; i < count && rc != 0; i++) {
		*addr = all[i].addr;
		if (!all[i].no_carrier)
			rc = ul_rdma_bind(dev->channel, *addr, 0, &dev->addr_id);
	}
	free(all);
	if (rc != 0)
		return UL_FAIL(-ENODEV, "no RDMA device has an IPv4 address and a carrier: give an "
					"address to an interface that `rdma link` lists as active");
	return 0;
}

static int
bind_address(struct ul_rdma_dev *dev, uint32_t addr)
{
	int rc = ul_rdma_bind(dev->channel, addr, 0, &dev->addr_id);

	if (rc == -ENODEV || rc == -EADDRNOTAVAIL)
		return UL_FAIL(-ENODEV,
			       "no RDMA device has the address %s: use the address of an interface "
			       "that `rdma link` lists",
			       dotted(addr).text);
	if (rc != 0)
		return UL_FAIL(rc, "cannot open the RDMA device of %s: %s", dotted(addr).text,
			       strerror(-rc));
	return 0;
}

/* Report a lack of privilege for the source port now, instead of at every dial. */
static int
check_source_port(struct ul_rdma_dev *dev)
{
	struct rdma_cm_id *id;
	int rc = ul_rdma_bind_source(dev, 0, &id);

	if (rc == 0)
		rdma_destroy_id(id);
	if (rc != -EACCES)
		return 0;
	if (dev->config.port <= FIRST_SOURCE_PORT)
		return UL_FAIL(rc, "port %u needs privilege: " PRIVILEGE_FIX, dev->config.port);
	return UL_FAIL(rc, "dialling from a port below 1024 needs privilege: run as root, grant "
			   "CAP_NET_BIND_SERVICE, or set use_privileged_port=0");
}

int
ul_rdma_locate(struct ul_rdma_dev *dev)
{
	const struct ul_dev_config *config = &dev->config;
	uint32_t addr = (uint32_t)config->nid;
	int rc = 0;

	if (config->pick_address && addr == 0) {
		rc = bind_any_address(dev, &addr);
	} else {
		if (config->pick_address)
			rc = route_toward(addr, config->port, &addr);
		if (rc == 0)
			rc = bind_address(dev, addr);
	}
	if (rc != 0)
		return rc;
	dev->base.nid = (config->nid & ~(uint64_t)UINT32_MAX) | addr;
	return check_source_port(dev);
}

static int
claim(struct ul_rdma_dev *dev)
{
	int owner, fd = ul_nid_claim(dev->base.nid, &owner);
	char name[32];

	if (fd >= 0) {
		dev->claim_fd = fd;
		return 0;
	}
	snprintf(name, sizeof(name), "the NID of %s", dotted((uint32_t)dev->base.nid).text);
	if (fd == -EADDRINUSE)
		return ul_nid_claim_failed(name, owner);
	return UL_FAIL(fd, "cannot claim %s: %s", name, strerror(-fd));
}

static int
start_listener(struct ul_rdma_dev *dev)
{
	uint32_t addr = (uint32_t)dev->base.nid;
	uint16_t port = dev->config.port;
	int rc = ul_rdma_bind(dev->channel, addr, port, &dev->listener);

	/*
	 * An accepted connection takes its type of service from the dialler, or on iWARP from the
	 * listener.
	 */
	if (rc == 0)
		rc = ul_rdma_set_tos(dev, dev->listener);
	if (rc == 0 && rdma_listen(dev->listener, LISTEN_BACKLOG) != 0)
		rc = ul_rdma_errno();
	if (rc == 0)
		return 0;
	if (rc == -EACCES)
		return UL_FAIL(rc, "port %u needs privilege: " PRIVILEGE_FIX, port);
	/* The address is ours, so "not available" is about the port. */
	if (rc == -EADDRINUSE || rc == -EADDRNOTAVAIL)
		return UL_FAIL(-EADDRINUSE,
			       "RDMA port %u of %s is in use, perhaps by the kernel's LNet: `rdma "
			       "resource show cm_id` names its owner; stop it, or use another port",
			       port, dotted(addr).text);
	return UL_FAIL(rc, "cannot listen on RDMA port %u of %s: %s", port, dotted(addr).text,
		       strerror(-rc));
}

int
ul_rdma_listen(struct ul_dev *base)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);
	int rc;

	if (dev->listener != NULL)
		return 0;
	rc = claim(dev);
	if (rc == 0)
		rc = start_listener(dev);
	if (rc == 0 && dev->config.dial_only)
		rc = check_source_port(dev);
	if (rc != 0)
		ul_rdma_unlisten(base);
	return rc;
}

void
ul_rdma_unlisten(struct ul_dev *base)
{
	struct ul_rdma_dev *dev = UL_RDMA_DEV(base);

	if (dev->listener != NULL)
		rdma_destroy_id(dev->listener);
	dev->listener = NULL;
	ul_close(&dev->claim_fd);
}
