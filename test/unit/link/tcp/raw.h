/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tcp tests add to the stepped rig, above all a raw peer: plain sockets that a test
 * drives. */
#ifndef UL_TEST_TCP_RAW_H
#define UL_TEST_TCP_RAW_H

#include "link/tcp/control.h"
#include "rig/rig.h"

#define TCP_NID(address) ((uint64_t)ULNET_NET_TCP << 48 | (address))

#define TCP_NODE(...) NODE(.tcp = true, .max_exposed = 4096, __VA_ARGS__)
#define ADD_NET(node, ...) node_add_net(node, (struct node_config){__VA_ARGS__})
#define SMALL_SOCKETS "tx_buffer_size=32768", "rx_buffer_size=32768"
#define nid_of(node) ul_nid_pack(&(node)->nid)

/* End the rig, with its checks for leaks, and begin another. */
void rig_reset(void);
/* A node on which PORTAL is lazy. */
struct node *lazy_node(unsigned cores, const char *const *settings);
/* A node whose dials come from an address that is not in its NID. */
struct node *nat_node(const char *const *settings);
/* Ping from the first core, and wait until each side has all the sockets that this dials. */
void connect_nodes(struct node *from, struct node *to);

/* Every call that waits for a raw peer's socket steps the nodes meanwhile. */
struct raw {
	uint64_t nid;
	uint64_t incarnation;
	bool big_endian;
	struct node *node;
	int listener;
};

/* A raw peer that listens at the node's address plus @distance. */
struct raw raw_beside(struct node *node, int distance);
void raw_close(int fd);
/* Close with a reset, as when a process dies with unread bytes. */
void raw_reset(int fd);

int raw_connect(const struct raw *raw);
int raw_accept(const struct raw *raw);
bool raw_is_dialled(const struct raw *raw);
void raw_send(int fd, const void *bytes, size_t size);
void raw_read(int fd, void *bytes, size_t size);
bool raw_has_input(int fd);
/* Discard input until the node closes the socket. Returns the number of bytes. */
size_t raw_drain(int fd);

/* Encode the acceptor request and the HELLO. */
void raw_handshake(const struct raw *raw, uint32_t type, uint8_t wire[72]);
/* Read a HELLO and return its type. */
uint32_t raw_read_hello(const struct raw *raw, int fd);
/* Connect and ask for @type, without waiting for the answer. */
int raw_send_hello(const struct raw *raw, uint32_t type);
/* On @fd, call as that process of the raw peer's host. */
void raw_send_process_hello(const struct raw *raw, int fd, uint32_t process);
/* raw_send_hello(), and the node must accept the connection. */
int raw_dial(const struct raw *raw, uint32_t type);
/* Accept the node's dial, which must be for @type, and leave it unanswered. */
int raw_accept_dial(const struct raw *raw, uint32_t type);
void raw_answer(const struct raw *raw, int fd, uint32_t type);
/* Accept and answer the node's three dials. */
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
	return ul_tcp_ni_of(net)->incoming_count;
}

/* The oldest control socket of the node's first core. */
static inline const struct tcp_conn *
first_socket(const struct node *node)
{
	const struct tcp_ni_core *ni_core = ul_tcp_ni_core_of(node->net->cores[0]);

	return UL_CONTAINER(ni_core->group_cores.next, struct tcp_group_core, ni_core_link)
		->control_conn;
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
