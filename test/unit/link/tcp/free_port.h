/* SPDX-License-Identifier: BSD-3-Clause */
/* A TCP port for a test's nodes. */
#ifndef UL_TEST_TCP_FREE_PORT_H
#define UL_TEST_TCP_FREE_PORT_H

#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

static inline uint16_t
free_port(void)
{
	struct sockaddr_in sin = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(sin);

	if (fd < 0 || bind(fd, (struct sockaddr *)&sin, size) != 0 ||
	    getsockname(fd, (struct sockaddr *)&sin, &size) != 0)
		abort();
	close(fd);
	return ntohs(sin.sin_port);
}

#endif
