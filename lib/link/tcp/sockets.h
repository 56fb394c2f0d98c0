/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that the TCP link asks of the operating system. The simulator supplies its own table in
 * struct ul_env, and each call then gets that environment's ctx.
 *
 * No call blocks. A failure is a negative errno. Addresses and ports are as in util/inet.h.
 */
#ifndef UL_TCP_SOCKETS_H
#define UL_TCP_SOCKETS_H

#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "link/tcp/progress.h"
#include "link/tunables.h"

#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44 /* since Linux 6.15 */
#endif

struct ul_endpoint {
	uint32_t address;
	uint32_t port;
};

struct ul_sockets {
	/* The local address that the routing table gives for reaching @to. */
	int (*source_address)(void *ctx, struct ul_endpoint to, uint32_t *address);
	/*
	 * A descriptor that reserves @nid on this host until it is closed. With -EADDRINUSE,
	 * *@owner is set to the owner's process ID if that is known.
	 */
	int (*claim_nid)(void *ctx, uint64_t nid, int *owner);

	/* These four return a descriptor. An accepted socket has the listener's options. */
	int (*listen)(void *ctx, struct ul_endpoint at, const struct ul_tunables *tunables);
	int (*dup)(void *ctx, int listener);
	int (*accept)(void *ctx, int listener, struct ul_endpoint *from);
	/* Port 0 in @from means any. Call connect_status after EPOLLOUT or EPOLLERR. */
	int (*connect)(void *ctx, struct ul_endpoint from, struct ul_endpoint to,
		       const struct ul_tunables *tunables);
	int (*connect_status)(void *ctx, int fd);
	/* Apply timeout, keepalive_idle, keepalive_intvl, tos and both buffer sizes. */
	void (*set_options)(void *ctx, int fd, const struct ul_tunables *tunables);

	/*
	 * As sendmsg() and recvmsg(): the count may be short, and -EAGAIN means no bytes for now.
	 */
	ssize_t (*send)(void *ctx, int fd, const struct iovec *iov, size_t count);
	ssize_t (*recv)(void *ctx, int fd, const struct iovec *iov, size_t count);
	bool (*has_input)(void *ctx, int fd);
	/* @how is SHUT_WR or SHUT_RDWR. */
	void (*shutdown)(void *ctx, int fd, int how);
	/* In place of shutdown: have close discard what is unsent, and reset the connection. */
	void (*reset)(void *ctx, int fd);
	struct ul_tcp_progress (*progress)(void *ctx, int fd);
	/* Close any descriptor that this table has returned. */
	void (*close)(void *ctx, int fd);

	/* Level-triggered, and epoll_wait has a timeout of 0. @ptr comes back in data.ptr. */
	int (*epoll_create)(void *ctx);
	int (*epoll_ctl)(void *ctx, int epoll_fd, int op, int fd, uint32_t events, void *ptr);
	int (*epoll_wait)(void *ctx, int epoll_fd, struct epoll_event *events, int max);

	/* The pages that lie wholly in this range may be freed, and then read as zeros. */
	void (*discard)(void *ctx, void *addr, size_t size);
};

/* The table for Linux, which ignores ctx. */
extern const struct ul_sockets ul_native_sockets;

#endif
