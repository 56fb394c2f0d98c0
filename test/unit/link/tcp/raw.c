/* SPDX-License-Identifier: BSD-3-Clause */
/* The raw peer encodes the handshake and the frame prefix itself, in either byte order. */
#include "raw.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include "util/bytes.h"

#define MAX_FDS 1024

static bool ours[MAX_FDS];

static int
own(int fd)
{
	int on = 1;

	CHECK(fd >= 0 && fd < MAX_FDS);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	ours[fd] = true;
	return fd;
}

void
raw_close(int fd)
{
	ours[fd] = false;
	close(fd);
}

void
raw_reset(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	raw_close(fd);
}

static void
close_all(void)
{
	for (int fd = 0; fd < MAX_FDS; fd++)
		if (ours[fd])
			raw_reset(fd);
}

/* A case that failed has left its raw sockets open. */
static void
begin(void)
{
	close_all();
	log_capture(ULNET_LOG_NONE);
	rig_begin_stepped();
}

static void
end(void)
{
	close_all();
	rig_end();
}

TEST_FIXTURE(begin, end)

void
rig_reset(void)
{
	end();
	begin();
}

struct node *
lazy_node(unsigned cores, const char *const *settings)
{
	struct node *node = TCP_NODE(.cores = cores, .settings = settings);

	CHECK_EQ(ulnet_portal_set_lazy(node->engine, PORTAL, true), 0);
	return node;
}

static int
translated_connect(void *ctx, struct ul_endpoint from, struct ul_endpoint to,
		   const struct ul_tunables *tunables)
{
	from.address++;
	return ul_native_sockets.connect(ctx, from, to, tunables);
}

struct node *
nat_node(const char *const *settings)
{
	static struct ul_sockets sockets;

	sockets = ul_native_sockets;
	sockets.connect = translated_connect;
	return TCP_NODE(.sockets = &sockets, .settings = settings);
}

void
connect_nodes(struct node *from, struct node *to)
{
	const struct ul_tunables *tunables = &from->net->tunables;
	unsigned sockets =
		tunables->extensions ? tunables->conns_per_peer : 1 + 2 * tunables->conns_per_peer;

	CHECK_EQ(outcome(PING(from, to)), 0);
	WAIT_FOR(counter(from, "conns") == sockets && counter(to, "conns") == sockets);
	rig_run_for(2);
}

static int
bound_socket(const struct raw *raw, uint32_t port)
{
	struct sockaddr_in sin = ul_sockaddr((uint32_t)raw->nid, port);
	int fd = own(socket(AF_INET, SOCK_STREAM, 0)), size = 65536;

	/* Small, so that a peer that does not read stops a long frame half way. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	CHECK_EQ(bind(fd, (struct sockaddr *)&sin, sizeof(sin)), 0);
	return fd;
}

struct raw
raw_beside(struct node *node, int distance)
{
	struct raw raw = {
		.nid = nid_of(node) + (uint64_t)(int64_t)distance,
		.incarnation = UINT64_C(0x18f488a1b49f9a3e),
		.node = node,
	};

	raw.listener = bound_socket(&raw, rig_port);
	CHECK_EQ(listen(raw.listener, 16), 0);
	return raw;
}

int
raw_connect(const struct raw *raw)
{
	struct sockaddr_in sin = ul_sockaddr((uint32_t)nid_of(raw->node), rig_port);
	int fd = bound_socket(raw, 0);

	CHECK_EQ(connect(fd, (struct sockaddr *)&sin, sizeof(sin)), 0);
	return fd;
}

bool
raw_has_input(int fd)
{
	return is_readable(fd, 0);
}

bool
raw_is_dialled(const struct raw *raw)
{
	return raw_has_input(raw->listener);
}

int
raw_accept(const struct raw *raw)
{
	struct sockaddr_in sin = {0};
	socklen_t size = sizeof(sin);
	int fd;

	WAIT_TIMED(raw_is_dialled(raw));
	fd = own(accept(raw->listener, (struct sockaddr *)&sin, &size));
	CHECK_EQ(ntohl(sin.sin_addr.s_addr), (uint32_t)nid_of(raw->node));
	return fd;
}

static bool
move_some(int fd, bool out, uint8_t **at, size_t *left)
{
	ssize_t size = out ? send(fd, *at, *left, MSG_DONTWAIT | MSG_NOSIGNAL)
			   : recv(fd, *at, *left, MSG_DONTWAIT);

	if (size < 0 && errno == EAGAIN)
		return false;
	CHECK(size > 0);
	*at += size;
	*left -= (size_t)size;
	return *left == 0;
}

void
raw_send(int fd, const void *bytes, size_t size)
{
	uint8_t *at = (uint8_t *)bytes;

	WAIT_FOR(size == 0 || move_some(fd, true, &at, &size));
}

void
raw_read(int fd, void *bytes, size_t size)
{
	uint8_t *at = bytes;

	WAIT_FOR(size == 0 || move_some(fd, false, &at, &size));
}

static bool
discard_some(int fd, size_t *total)
{
	ssize_t size = recv(fd, NULL, MIB, MSG_DONTWAIT | MSG_TRUNC);

	*total += size > 0 ? (size_t)size : 0;
	return size == 0 || (size < 0 && errno != EAGAIN);
}

size_t
raw_drain(int fd)
{
	size_t total = 0;

	WAIT_FOR(discard_some(fd, &total));
	raw_close(fd);
	return total;
}

static void
put_field(const struct raw *raw, uint8_t *at, unsigned size, uint64_t value)
{
	for (unsigned i = 0; i < size; i++)
		at[raw->big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

void
raw_handshake(const struct raw *raw, uint32_t type, uint8_t wire[72])
{
	uint8_t *hello = wire + 16;

	memset(wire, 0, 72);
	put_field(raw, wire, 4, 0xacce7100);
	put_field(raw, wire + 4, 4, 1);
	put_field(raw, wire + 8, 8, nid_of(raw->node));
	put_field(raw, hello, 4, 0x45726963);
	put_field(raw, hello + 4, 4, 3);
	put_field(raw, hello + 8, 8, raw->nid);
	put_field(raw, hello + 16, 8, nid_of(raw->node));
	put_field(raw, hello + 24, 4, 12345);
	put_field(raw, hello + 32, 8, raw->incarnation);
	put_field(raw, hello + 48, 4, type);
}

uint32_t
raw_read_hello(const struct raw *raw, int fd)
{
	uint8_t wire[56];

	raw_read(fd, wire, sizeof(wire));
	CHECK_EQ(ul_get64(wire), 0x345726963);
	CHECK_EQ(ul_get64(wire + 8), nid_of(raw->node));
	CHECK_EQ(ul_get32(wire + 24), 12345);
	return ul_get32(wire + 48);
}

int
raw_send_hello(const struct raw *raw, uint32_t type)
{
	int fd = raw_connect(raw);
	uint8_t wire[72];

	raw_handshake(raw, type, wire);
	raw_send(fd, wire, sizeof(wire));
	return fd;
}

void
raw_send_process_hello(const struct raw *raw, int fd, uint32_t process)
{
	struct raw caller = *raw;
	uint8_t wire[72];

	caller.nid = ul_nid_with_process(raw->nid, process);
	caller.incarnation = ul_tcp_mark(raw->incarnation);
	raw_handshake(&caller, UL_TCP_CONTROL, wire);
	put_field(raw, wire + 4, 4, 0x756c0001);
	raw_send(fd, wire, sizeof(wire));
}

int
raw_dial(const struct raw *raw, uint32_t type)
{
	int fd = raw_send_hello(raw, type);

	CHECK_EQ(raw_read_hello(raw, fd), type < 2 ? type : 5 - type);
	return fd;
}

int
raw_accept_dial(const struct raw *raw, uint32_t type)
{
	int fd = raw_accept(raw);
	uint8_t request[16];

	raw_read(fd, request, sizeof(request));
	CHECK_EQ(ul_get64(request + 8), raw->nid);
	CHECK_EQ(raw_read_hello(raw, fd), type);
	return fd;
}

void
raw_answer(const struct raw *raw, int fd, uint32_t type)
{
	uint8_t wire[72];

	raw_handshake(raw, type, wire);
	raw_send(fd, wire + 16, 56);
}

void
raw_grant_all(const struct raw *raw, int fds[UL_TCP_TYPES])
{
	uint64_t before = counter(raw->node, "conns");

	for (uint32_t type = 1; type <= 3; type++) {
		fds[type] = raw_accept_dial(raw, type);
		raw_answer(raw, fds[type], type == 1 ? 1 : 5 - type);
	}
	WAIT_FOR(counter(raw->node, "conns") == before + 3);
	rig_run_for(2);
}

void
raw_head(const struct raw *raw, const struct ul_hdr *hdr, uint64_t cookie,
	 uint8_t wire[UL_TCP_HEAD_SIZE])
{
	memset(wire, 0, UL_TCP_PREFIX_SIZE);
	put_field(raw, wire, 4, 0xc1);
	put_field(raw, wire + 8, 8, cookie);
	ul_hdr_encode(wire + UL_TCP_PREFIX_SIZE, hdr, raw->nid, nid_of(raw->node));
}

void
raw_send_head(const struct raw *raw, int fd, struct ul_hdr hdr, uint64_t cookie)
{
	uint8_t wire[UL_TCP_HEAD_SIZE];

	raw_head(raw, &hdr, cookie, wire);
	raw_send(fd, wire, sizeof(wire));
}

struct ul_hdr
raw_read_head(const struct raw *raw, int fd)
{
	uint8_t wire[UL_TCP_HEAD_SIZE];
	struct ul_hdr hdr;
	uint64_t from, to;

	raw_read(fd, wire, sizeof(wire));
	CHECK_EQ(ul_get64(wire), 0xc1);
	CHECK_EQ(ul_get64(wire + 8) | ul_get64(wire + 16), 0);
	ul_hdr_decode(wire + UL_TCP_PREFIX_SIZE, &hdr, &from, &to);
	CHECK_EQ(from, nid_of(raw->node));
	CHECK_EQ(to, raw->nid);
	return hdr;
}

uint64_t
raw_read_noop(int fd)
{
	uint8_t wire[UL_TCP_PREFIX_SIZE];

	raw_read(fd, wire, sizeof(wire));
	CHECK_EQ(ul_get64(wire), 0xc0);
	CHECK_EQ(ul_get64(wire + 8), 0);
	return ul_get64(wire + 16);
}

void
raw_ping(const struct raw *raw, int fd)
{
	struct ul_hdr hdr = {
		.type = UL_HDR_GET, .match_bits = UINT64_C(1) << 63, .wanted = 272, .handle = 77};
	uint8_t reply[48];

	raw_send_head(raw, fd, hdr, 0);
	hdr = raw_read_head(raw, fd);
	CHECK_EQ(hdr.type, UL_HDR_REPLY);
	CHECK_EQ(hdr.handle, 77);
	CHECK_EQ(hdr.length, sizeof(reply));
	raw_read(fd, reply, sizeof(reply));
	CHECK_EQ(ul_get64(reply + 32), nid_of(raw->node));
}
