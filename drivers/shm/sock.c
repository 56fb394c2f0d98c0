/* SPDX-License-Identifier: BSD-3-Clause */
/* Abstract unix sockets, and packets that carry file descriptors. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "shm/os.h"
#include "util/fork.h"

union fd_space {
	struct cmsghdr align;
	char bytes[CMSG_SPACE((UL_SHM_PACKET_FDS + 1) * sizeof(int))];
};

void
ul_shm_close_all(struct ul_shm_fds *fds)
{
	while (fds->count > 0)
		ul_close(&fds->fd[--fds->count]);
}

static int
open_named(uid_t uid, uint64_t nid, enum ul_shm_name name, bool serve)
{
	struct sockaddr_un addr = {.sun_family = AF_UNIX};
	const struct sockaddr *any = (const struct sockaddr *)&addr;
	int length =
		snprintf(addr.sun_path + 1, sizeof(addr.sun_path) - 1,
			 "ulnet/%u/%" PRIu32 "@shm%u/%s", uid, (uint32_t)nid, (uint16_t)(nid >> 32),
			 name == UL_SHM_NAME_OWNER ? "owner" : "listener");
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	int sock =
		UL_CLOSE_ON_FORK(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	int rc;

	if (sock < 0)
		return -errno;
	rc = serve ? bind(sock, any, size) : connect(sock, any, size);
	if (rc == 0 && serve)
		rc = listen(sock, SOMAXCONN);
	if (rc == 0)
		return sock;
	rc = -errno;
	close(sock);
	return rc;
}

int
ul_shm_sock_listen(uid_t uid, uint64_t nid, enum ul_shm_name name)
{
	return open_named(uid, nid, name, true);
}

int
ul_shm_sock_connect(uid_t uid, uint64_t nid, enum ul_shm_name name)
{
	return open_named(uid, nid, name, false);
}

int
ul_shm_sock_peer(int sock, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return getsockopt(sock, SOL_SOCKET, SO_PEERCRED, peer, &size) == 0 ? 0 : -errno;
}

/* Returns the address's length. */
static socklen_t
wake_address(uint64_t id, struct sockaddr_un *addr)
{
	static const char prefix[] = "\0ulnet/wake/";
	char *at = mempcpy(addr->sun_path, prefix, sizeof(prefix) - 1);

	addr->sun_family = AF_UNIX;
	for (unsigned shift = 0; shift < 64; shift += 4)
		*at++ = "0123456789abcdef"[id >> shift & 15];
	return (socklen_t)(at - (char *)addr);
}

int
ul_shm_wake_open(uint64_t *id)
{
	int sock = UL_CLOSE_ON_FORK(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	struct sockaddr_un addr;
	int rc;

	if (sock < 0)
		return -errno;
	if (getrandom(id, sizeof(*id), 0) == sizeof(*id) &&
	    bind(sock, (const struct sockaddr *)&addr, wake_address(*id, &addr)) == 0)
		return sock;
	rc = -errno;
	close(sock);
	return rc;
}

int
ul_shm_wake_send(int sock, uint64_t id, uint32_t bit)
{
	struct sockaddr_un addr;
	socklen_t size = wake_address(id, &addr);

	return sendto(sock, &bit, sizeof(bit), MSG_NOSIGNAL, (const struct sockaddr *)&addr, size) <
			       0
		       ? -errno
		       : 0;
}

int
ul_shm_packet_send(int sock, struct ul_shm_packet *packet, const struct ul_shm_fds *fds)
{
	struct iovec iov = {packet, sizeof(*packet)};
	struct msghdr msg = {.msg_iov = &iov, .msg_iovlen = 1};
	union fd_space space;

	packet->magic = UL_SHM_MAGIC;
	packet->version = UL_SHM_VERSION;
	if (fds != NULL && fds->count > 0) {
		size_t size = fds->count * sizeof(int);

		memset(&space, 0, sizeof(space));
		msg.msg_control = &space;
		msg.msg_controllen = CMSG_SPACE(size);
		space.align.cmsg_level = SOL_SOCKET;
		space.align.cmsg_type = SCM_RIGHTS;
		space.align.cmsg_len = CMSG_LEN(size);
		memcpy(space.bytes + CMSG_LEN(0), fds->fd, size);
	}
	if (sendmsg(sock, &msg, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		return 0;
	return errno == EPIPE ? -ECONNRESET : -errno;
}

/*
 * Collect the received fds. False if there were too many: the control buffer has room for one more
 * than UL_SHM_PACKET_FDS, to tell that from a lack of descriptors.
 */
static bool
take_fds(struct msghdr *msg, struct ul_shm_fds *fds)
{
	const struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg);
	bool fit = true;

	if (cmsg == NULL || cmsg->cmsg_level != SOL_SOCKET || cmsg->cmsg_type != SCM_RIGHTS)
		return true;
	for (size_t at = CMSG_LEN(0); at + sizeof(int) <= cmsg->cmsg_len; at += sizeof(int)) {
		int fd;

		memcpy(&fd, (const char *)cmsg + at, sizeof(fd));
		fit = fds->count < UL_SHM_PACKET_FDS;
		if (fit)
			fds->fd[fds->count++] = fd;
		else
			close(fd);
	}
	return fit;
}

static int
check_packet(const struct ul_shm_packet *packet, size_t size, int flags)
{
	if (size == 0)
		return -ECONNRESET;
	if (size < offsetof(struct ul_shm_packet, type) || packet->magic != UL_SHM_MAGIC)
		return -EPROTO;
	if (packet->version != UL_SHM_VERSION)
		return -EPROTONOSUPPORT;
	if (size != sizeof(*packet) || (flags & MSG_TRUNC) || packet->length > UL_ACCEPT_DATA)
		return -EPROTO;
	return (flags & MSG_CTRUNC) ? -EMFILE : 0;
}

int
ul_shm_packet_recv(int sock, struct ul_shm_packet *packet, struct ul_shm_fds *fds)
{
	union fd_space space;
	struct iovec iov = {packet, sizeof(*packet)};
	struct msghdr msg = {.msg_iov = &iov,
			     .msg_iovlen = 1,
			     .msg_control = &space,
			     .msg_controllen = sizeof(space)};
	ssize_t size = recvmsg(sock, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	int rc;

	/* A reset is reported once, ahead of packets that were sent before it, so read again. */
	if (size < 0 && errno == ECONNRESET)
		size = recvmsg(sock, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	fds->count = 0;
	if (size < 0)
		return -errno;
	rc = take_fds(&msg, fds) ? check_packet(packet, (size_t)size, msg.msg_flags) : -EPROTO;
	if (rc != 0)
		ul_shm_close_all(fds);
	return rc;
}
