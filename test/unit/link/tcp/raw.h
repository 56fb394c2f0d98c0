/* SPDX-License-Identifier: BSD-3-Clause */
/* A peer that the test works by hand. Its waits step the engines. */
#ifndef UL_TEST_TCP_RAW_H
#define UL_TEST_TCP_RAW_H

#include "rig.h"

#define TCP_NID(address) ((uint64_t)ULNET_NET_TCP << 48 | (address))

struct raw {
	uint64_t nid;
	uint64_t incarnation;
	bool big_endian;
	struct node *node;
	int listener;
};

/* It listens at the node's address plus @distance. */
struct raw raw_beside(struct node *node, int distance);
void raw_close(int fd);
/* With a reset, as when a process dies with unread bytes. */
void raw_reset(int fd);
void raw_close_all(void);

int raw_connect(const struct raw *raw);
int raw_accept(const struct raw *raw);
bool raw_is_dialled(const struct raw *raw);
void raw_send(int fd, const void *bytes, size_t size);
void raw_read(int fd, void *bytes, size_t size);
bool raw_has_input(int fd);
/* Discard until the node closes the socket. Returns how much there was. */
size_t raw_drain(int fd);

/* The acceptor request and then the HELLO. */
void raw_handshake(const struct raw *raw, uint32_t type, uint8_t wire[72]);
/* Read a HELLO and return its type. */
uint32_t raw_read_hello(const struct raw *raw, int fd);
/* Connect and ask for @type, without waiting for the answer. */
int raw_send_hello(const struct raw *raw, uint32_t type);
/* The same, and it must be granted. */
int raw_dial(const struct raw *raw, uint32_t type);
/* Accept the node's dial, which must be for @type, and leave it unanswered. */
int raw_accept_dial(const struct raw *raw, uint32_t type);
void raw_answer(const struct raw *raw, int fd, uint32_t type);
/* Pick up and grant the node's three dials. */
void raw_grant_all(const struct raw *raw, int fds[UL_TCP_TYPES]);

void raw_head(const struct raw *raw, const struct ul_hdr *hdr, uint64_t cookie,
	      uint8_t wire[UL_TCP_HEAD_SIZE]);
void raw_send_head(const struct raw *raw, int fd, struct ul_hdr hdr, uint64_t cookie);
struct ul_hdr raw_read_head(const struct raw *raw, int fd);
/* Read a NOOP and return the cookie that it acknowledges. */
uint64_t raw_read_noop(int fd);
/* The node must answer a ping on @fd. */
void raw_ping(const struct raw *raw, int fd);

/* How many incoming handshakes are unfinished. */
static inline unsigned
incoming_count(const struct ulnet_net *net)
{
	unsigned count = 0;

	UL_LIST_FOREACH(node, &ul_tcp_ni_of(net)->incoming)
		count++;
	return count;
}

static inline struct ul_hdr
raw_put(uint32_t length, bool ack)
{
	return (struct ul_hdr){
		.type = UL_HDR_PUT,
		.portal = PORTAL,
		.length = length,
		.stamp = ack ? 7 : UL_NO_HANDLE,
		.handle = ack ? 9 : UL_NO_HANDLE,
	};
}

#endif
