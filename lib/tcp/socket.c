/* SPDX-License-Identifier: BSD-3-Clause */
/* Making sockets, and connecting them from the right address and port. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "tcp/control.h"

#define FIRST_SOURCE_PORT 1023
#define LAST_SOURCE_PORT 512

/* None is essential, and the tunables' ranges are the ones that Linux takes. */
static void
set_option(int fd, int level, int name, uint32_t value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

void
ul_tcp_tune(int fd, const struct ul_tunables *tunables)
{
	/* A dead host is noticed by the first while bytes are in flight, else by keepalive. */
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 2 * tunables->timeout);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, tunables->keepalive_idle != 0);
	if (tunables->keepalive_idle != 0) {
		set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, tunables->keepalive_idle);
		set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, tunables->keepalive_intvl);
	}
	if (tunables->tx_buffer_size != 0)
		set_option(fd, SOL_SOCKET, SO_SNDBUF, tunables->tx_buffer_size);
	if (tunables->rx_buffer_size != 0)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, tunables->rx_buffer_size);
}

/* Accepted sockets inherit all this from the listener. */
int
ul_tcp_socket(const struct ul_tunables *tunables)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	ul_tcp_tune(fd, tunables);
	return fd;
}

static int
connect_from(const struct ulnet_net *net, uint32_t port, uint32_t address)
{
	struct sockaddr_in from = ul_tcp_sockaddr((uint32_t)net->nid, port);
	struct sockaddr_in to = ul_tcp_sockaddr(address, net->tunables.service);
	int fd = ul_tcp_socket(&net->tunables), rc;

	if (fd < 0)
		return fd;
	/* So that one port can serve many peers. */
	set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	if (bind(fd, (struct sockaddr *)&from, sizeof(from)) == 0 &&
	    (connect(fd, (struct sockaddr *)&to, sizeof(to)) == 0 || errno == EINPROGRESS))
		return fd;
	rc = -errno;
	close(fd);
	return rc;
}

int
ul_tcp_connect(const struct ulnet_net *net, uint32_t address)
{
	int fd = -EADDRINUSE;

	if (!net->tunables.use_privileged_port || net->tunables.service >= UL_TCP_PRIVILEGED_PORTS)
		return connect_from(net, 0, address);
	for (uint32_t port = FIRST_SOURCE_PORT;
	     port >= LAST_SOURCE_PORT && (fd == -EADDRINUSE || fd == -EADDRNOTAVAIL); port--)
		fd = connect_from(net, port, address);
	return fd;
}
