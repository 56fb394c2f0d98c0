/* SPDX-License-Identifier: BSD-3-Clause */
/* Linux's sockets and epoll. The TCP link makes system calls only here and in
 * progress.c. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link/tcp/control.h"
#include "util/fork.h"

#define LISTEN_BACKLOG 65535 /* Linux lowers it to net.core.somaxconn */

/* Without a limit, TCP may stay silent after a partition for as long as the partition lasted. */
#define LONGEST_RTO_MS 1000
/* A short message can pass bulk only in our own queue, so let little wait unsent in the socket. */
#define MOST_UNSENT (1U << 20)

static int
or_errno(int rc)
{
	return rc >= 0 ? rc : -errno;
}

static void
native_close(void *ctx, int fd)
{
	(void)ctx;
	close(fd);
}

/* Close @fd after a failed system call, and return that call's error. */
static int
close_on_error(int fd)
{
	int rc = -errno;

	native_close(NULL, fd);
	return rc;
}

static int
native_source_address(void *ctx, struct ul_endpoint to, uint32_t *address)
{
	(void)ctx;
	return ul_netdev_toward(to.address, to.port, address);
}

static int
native_claim_nid(void *ctx, uint64_t nid, int *owner)
{
	(void)ctx;
	return ul_nid_claim(nid, owner);
}

/* Errors are ignored: no option is essential, and the tunables' ranges are those of Linux. */
static void
set_option(int fd, int level, int name, uint32_t value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static void
native_set_options(void *ctx, int fd, const struct ul_tunables *tunables)
{
	(void)ctx;
	/* The user timeout detects a dead host if bytes are in flight, else keepalive does. */
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 2 * tunables->timeout);
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, tunables->keepalive_idle != 0);
	if (tunables->keepalive_idle != 0) {
		set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, tunables->keepalive_idle);
		set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, tunables->keepalive_intvl);
	}
	if (tunables->tos != 0) {
		set_option(fd, IPPROTO_IP, IP_TOS, tunables->tos);
		set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, tunables->tos);
	}
	set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT,
		   tunables->tx_buffer_size == 0 ? MOST_UNSENT : 0);
	if (tunables->tx_buffer_size != 0)
		set_option(fd, SOL_SOCKET, SO_SNDBUF, tunables->tx_buffer_size);
	if (tunables->rx_buffer_size != 0)
		set_option(fd, SOL_SOCKET, SO_RCVBUF, tunables->rx_buffer_size);
}

static int
bound_socket(struct ul_endpoint at, const struct ul_tunables *tunables)
{
	union ul_sockaddr end;
	int length = ul_sockaddr_fill(&end, at.address, at.port), fd;

	if (length < 0)
		return length;
	fd = or_errno(UL_CLOSE_ON_FORK(
		socket(end.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)));
	if (fd < 0)
		return fd;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, IPPROTO_TCP, TCP_RTO_MAX_MS, LONGEST_RTO_MS);
	/* Let connect() choose the source port, so that one port can serve many peers. */
	set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, at.port == 0);
	/* An IPv6 address cannot be bound otherwise until duplicate address detection has ended. */
	if (end.any.sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1);
	native_set_options(NULL, fd, tunables);
	return bind(fd, &end.any, (socklen_t)length) == 0 ? fd : close_on_error(fd);
}

static int
native_listen(void *ctx, struct ul_endpoint at, const struct ul_tunables *tunables)
{
	int fd = bound_socket(at, tunables);

	(void)ctx;
	return fd < 0 || listen(fd, LISTEN_BACKLOG) == 0 ? fd : close_on_error(fd);
}

static int
native_dup(void *ctx, int listener)
{
	(void)ctx;
	return or_errno(UL_CLOSE_ON_FORK(fcntl(listener, F_DUPFD_CLOEXEC, 0)));
}

static int
native_accept(void *ctx, int listener, struct ul_endpoint *from)
{
	union ul_sockaddr end = {0};
	socklen_t size = sizeof(end);
	int fd = UL_CLOSE_ON_FORK(accept4(listener, &end.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));

	(void)ctx;
	if (fd < 0)
		return -errno;
	from->address = ul_sockaddr_address(&end);
	from->port = ntohs(end.any.sa_family == AF_INET6 ? end.ipv6.sin6_port : end.ipv4.sin_port);
	return fd;
}

static int
native_connect(void *ctx, struct ul_endpoint from, struct ul_endpoint to,
	       const struct ul_tunables *tunables)
{
	union ul_sockaddr end;
	int length = ul_sockaddr_fill(&end, to.address, to.port);
	int fd = length < 0 ? length : bound_socket(from, tunables);

	(void)ctx;
	if (fd < 0 || connect(fd, &end.any, (socklen_t)length) == 0 || errno == EINPROGRESS)
		return fd;
	return close_on_error(fd);
}

static int
native_connect_status(void *ctx, int fd)
{
	int error = 0;
	socklen_t size = sizeof(error);

	(void)ctx;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
	return -error;
}

static bool
native_has_input(void *ctx, int fd)
{
	char byte;

	(void)ctx;
	return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

static ssize_t
bytes_or_errno(ssize_t count)
{
	if (count >= 0)
		return count;
	return errno == EINTR ? -EAGAIN : -errno;
}

/* For one iovec, send() and recv() are cheaper: the kernel need not copy a struct msghdr. */
static ssize_t
native_send(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	(void)ctx;
	if (count == 1)
		return bytes_or_errno(send(fd, iov->iov_base, iov->iov_len, MSG_NOSIGNAL));
	return bytes_or_errno(
		sendmsg(fd, &(struct msghdr){.msg_iov = (struct iovec *)iov, .msg_iovlen = count},
			MSG_NOSIGNAL));
}

static ssize_t
native_recv(void *ctx, int fd, const struct iovec *iov, size_t count)
{
	(void)ctx;
	if (count == 1)
		return bytes_or_errno(recv(fd, iov->iov_base, iov->iov_len, 0));
	return bytes_or_errno(recvmsg(
		fd, &(struct msghdr){.msg_iov = (struct iovec *)iov, .msg_iovlen = count}, 0));
}

static void
native_shutdown(void *ctx, int fd, int how)
{
	(void)ctx;
	shutdown(fd, how);
}

static void
native_reset(void *ctx, int fd)
{
	(void)ctx;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		   sizeof(struct linger));
}

static int
native_epoll_create(void *ctx)
{
	(void)ctx;
	return or_errno(epoll_create1(EPOLL_CLOEXEC));
}

static int
native_epoll_ctl(void *ctx, int epoll_fd, int op, int fd, uint32_t events, void *ptr)
{
	struct epoll_event event = {.events = events, .data.ptr = ptr};

	(void)ctx;
	return or_errno(epoll_ctl(epoll_fd, op, fd, &event));
}

static int
native_epoll_wait(void *ctx, int epoll_fd, struct epoll_event *events, int max)
{
	(void)ctx;
	return or_errno(epoll_wait(epoll_fd, events, max, 0));
}

static void
native_discard(void *ctx, void *addr, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize(), start = UL_ROUND_UP((uintptr_t)addr, page);
	uintptr_t end = ((uintptr_t)addr + size) / page * page;

	(void)ctx;
	if (start < end)
		madvise((void *)start, end - start, MADV_DONTNEED);
}

const struct ul_sockets ul_native_sockets = {
	.source_address = native_source_address,
	.claim_nid = native_claim_nid,
	.listen = native_listen,
	.dup = native_dup,
	.accept = native_accept,
	.connect = native_connect,
	.connect_status = native_connect_status,
	.set_options = native_set_options,
	.send = native_send,
	.recv = native_recv,
	.shutdown = native_shutdown,
	.reset = native_reset,
	.has_input = native_has_input,
	.progress = ul_native_progress,
	.close = native_close,
	.epoll_create = native_epoll_create,
	.epoll_ctl = native_epoll_ctl,
	.epoll_wait = native_epoll_wait,
	.discard = native_discard,
};
