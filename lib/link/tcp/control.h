/* SPDX-License-Identifier: BSD-3-Clause */
/* The tcp link on the control thread, which owns all that is declared here. */
#ifndef UL_TCP_CONTROL_H
#define UL_TCP_CONTROL_H

#include "link/admit.h"
#include "link/tcp/conn.h"
#include "util/inet.h"

#define UL_TCP_MAX_OF_TYPE 127 /* the most bulk sockets of one type in a group */

struct tcp_ni {
	struct ulnet_net *ni;
	uint64_t incarnation;
	uint64_t held_nid;       /* see ul_nid_hold() */
	int claim_fd, listen_fd; /* a net that only dials has them once it has met a kernel */
	int epoll_fd;
	struct ul_list peers;
	struct ul_list to_dial; /* peers with a dial that has not been looked at, oldest first */
	struct ul_list incoming, outgoing; /* handshakes that peers began, and we; oldest first */
	uint32_t incoming_count;
	uint32_t source_ports_tried; /* privileged ones, which are used in turn */
	struct tcp_quota nat_peers;  /* shared by peers whose address is not in their NID */
	struct ul_timer down_too_long, listen_again;
	bool stopping;
	struct ul_host_conns hosts;
};

enum tcp_handshake_state {
	UL_TCP_HANDSHAKE_CONNECT,          /* awaits the end of connect() */
	UL_TCP_HANDSHAKE_REQUEST_PREAMBLE, /* awaits the preamble of the acceptor request */
	UL_TCP_HANDSHAKE_REQUEST,          /* awaits the rest of the request */
	UL_TCP_HANDSHAKE_HELLO_PREAMBLE,   /* awaits the preamble of the HELLO */
	UL_TCP_HANDSHAKE_HELLO,            /* awaits the rest of the HELLO */
	UL_TCP_HANDSHAKE_ADDRESSES,        /* awaits the address list behind the HELLO */
	UL_TCP_HANDSHAKE_DONE,             /* awaits a core to take the socket */
};

struct tcp_handshake;

/* dial.c and accept.c each supply these callbacks, which free the handshake when it ends. */
struct tcp_handshake_ops {
	/* Returns false, and keeps the handshake, to be called again a little later. */
	bool (*hello_received)(struct tcp_handshake *handshake);
	/*
	 * @status is -EPROTONOSUPPORT if the peer knows none of ulnet's own requests. @why is NULL
	 * if @status says enough.
	 */
	void (*failed)(struct tcp_handshake *handshake, int status, const char *why);
};

/* A socket until the peer's HELLO has been read and a core has been found for it. */
struct tcp_handshake {
	struct tcp_ni *tcp;
	const struct tcp_handshake_ops *ops;
	int fd;
	uint32_t address;
	bool from_process; /* the caller, which may be us, has a process NID */
	bool high_port;    /* we dial with UL_TCP_PREAMBLE_HIGH_PORT */
	bool large;        /* our HELLO has version 4 */
	uint32_t port;     /* the peer's source port, if the peer dialled */
	enum tcp_handshake_state state;
	struct ul_list link;
	struct ul_timer limit, again, slow;
	bool probes; /* the socket has the short keepalive of a slow dial */
	uint64_t began;
	uint64_t deadline;     /* 0 once it has been extended */
	struct tcp_peer *peer; /* the peer that we dial, or NULL if the peer dialled */
	enum tcp_type type;    /* the type of socket that we dial */
	bool dials_back;       /* the peer has dialled us, and may be unreachable itself */
	uint32_t races_won;    /* the peer's dials that we refused because they crossed this dial */
	struct tcp_hello hello;
	uint32_t have, need; /* bytes of wire: read so far, and needed for the next state */
	uint8_t wire[UL_TCP_HELLO_SIZE + 4 * UL_TCP_MAX_ADDRESSES];
};

static_assert(UL_TCP_HELLO_SIZE + 4 * UL_TCP_MAX_ADDRESSES >= UL_TCP_LARGE_HELLO_SIZE,
	      "wire holds a HELLO of either version");

enum tcp_group_state {
	UL_TCP_GROUP_NEW,      /* no core has published a socket yet */
	UL_TCP_GROUP_OPEN,     /* dials are answered with this group */
	UL_TCP_GROUP_DRAINING, /* every attached core has been told to drain */
	UL_TCP_GROUP_ENDED,    /* every attached core has been told to close and detach */
};

/* A connection group (see state.h). The control thread owns all but the last two members. */
struct tcp_conn_group {
	enum tcp_group_state state;
	struct tcp_peer *peer;
	struct ul_list link, conns;
	struct ul_peer_conn established;
	uint32_t address; /* the peer's IP address; under NAT, not the one in its NID */
	uint32_t counts[UL_TCP_TYPES]; /* of sockets */
	uint32_t attached_count;
	struct tcp_ni_core *first_core; /* polls the first socket of each type */
	struct tcp_group_shared shared;
	struct tcp_group_core cores[]; /* by core index */
};

/* What our dials have shown of a ulnet peer. */
enum tcp_reach {
	UL_TCP_REACH_UNKNOWN,
	UL_TCP_REACH_DIALLED,
	UL_TCP_REACH_CALLER, /* it is connected, but cannot be dialled: our cores share its sockets
			      */
};

/* tcp's state for a peer NI that has a group or is being dialled. The only entry of base->conns. */
struct tcp_peer {
	struct ul_list base_link, ni_link, to_dial_link;
	struct ul_peer_ni *base;
	struct tcp_ni *tcp;
	struct tcp_conn_group *group; /* a kernel's group that new sockets join, or NULL */
	struct ul_list groups;        /* all groups that are not yet freed */
	struct tcp_quota quota;
	struct ul_list dials;
	struct tcp_handshake *dialling;
	struct ul_timer retry;
	enum tcp_reach reach;
	bool needs_host_nid;  /* it has shown that it knows only a kernel's requests */
	bool completes_group; /* we asked for the group, so we dial the sockets that it lacks */
	uint32_t made;        /* sockets to a ulnet peer that the first of the dials has got */
	uint8_t retries[UL_TCP_TYPES];
};

static inline struct tcp_ni *
ul_tcp_ni_of(const struct ulnet_net *ni)
{
	return ni->link_state;
}

static inline struct ul_timers *
ul_tcp_timers(const struct tcp_ni *tcp)
{
	return &tcp->ni->runtime->control.timers;
}

static inline bool
ul_tcp_nid_has_address(uint64_t nid, uint32_t address)
{
	return (uint32_t)nid == address;
}

static inline bool
ul_tcp_is_out_of_descriptors(int rc)
{
	return rc == -EMFILE || rc == -ENFILE;
}

/* The NID that the peer knows us by. */
static inline uint64_t
ul_tcp_own_nid(const struct tcp_handshake *handshake)
{
	uint64_t nid = handshake->tcp->ni->nid;

	return handshake->peer != NULL && handshake->from_process ? nid : ul_nid_host(nid);
}

/* Whether the HELLO that has come makes the socket one between ulnet nodes. */
static inline bool
ul_tcp_is_extended(const struct tcp_handshake *handshake)
{
	return handshake->tcp->ni->tunables.extensions &&
	       ul_tcp_is_marked(handshake->hello.incarnation);
}

/* address.c. A failure leaves only the cores' epoll descriptors open. */
int ul_tcp_open(struct ulnet_net *ni, bool toward);
/* Claim the host's NID and make its listener. Sets the error text. */
int ul_tcp_claim_host(struct tcp_ni *tcp);
void ul_tcp_close(struct tcp_ni *tcp);
/*
 * NIs with one address and port share a listener. Returns the next NI, from index *@at on, that
 * shares @tcp's listener; or NULL.
 */
struct tcp_ni *ul_tcp_next_on_listener(const struct tcp_ni *tcp, unsigned *at);

/*
 * handshake.c. Begin to dial @peer, or with NULL to accept. The handshake owns @fd, which is closed
 * if this returns NULL.
 */
struct tcp_handshake *ul_tcp_handshake_create(struct tcp_ni *tcp,
					      const struct tcp_handshake_ops *ops, int fd,
					      struct tcp_peer *peer, uint32_t limit_ms);
void ul_tcp_handshake_step(struct tcp_handshake *handshake);
bool ul_tcp_send_hello(struct tcp_handshake *handshake, uint64_t to, uint32_t type);
/* Continue the handshake on another NI. Returns false if memory is short. */
bool ul_tcp_handshake_move(struct tcp_handshake *handshake, struct tcp_ni *to);
void ul_tcp_handshake_free(struct tcp_handshake *handshake);
/* Descriptors have run out: end a handshake that has stalled. Returns false if there is none. */
bool ul_tcp_reclaim_descriptor(struct tcp_ni *tcp);

/* accept.c */
void ul_tcp_listen(struct tcp_ni *tcp);
void ul_tcp_accept(struct tcp_ni *tcp);
/* Begin the handshake on a non-blocking socket that came from that address and port. */
void ul_tcp_accept_socket(struct tcp_ni *tcp, int fd, uint32_t address, uint32_t port);
/* Move the handshake to the NI whose @nid it asks for. Returns false if it is refused and freed. */
bool ul_tcp_select_ni(struct tcp_handshake *handshake, uint64_t nid);

/* dial.c. Find or add a peer; NULL if memory is short. ul_tcp_peer_advance() must follow. */
struct tcp_peer *ul_tcp_peer_get(struct tcp_ni *tcp, uint64_t nid);
/* Answer the peer's dials, dial its next socket, or free it, as its state calls for. */
void ul_tcp_peer_advance(struct tcp_peer *peer);
void ul_tcp_dial(struct ul_dial *dial, struct ul_peer_ni *base);
/* Advance some of the peers that ul_tcp_dial() has listed. Returns how many. */
unsigned ul_tcp_begin_dials(struct tcp_ni *tcp);
void ul_tcp_answer_dials(struct tcp_peer *peer, int status);
void ul_tcp_stop_dialling(struct tcp_peer *peer);

/* conn_group.c. End the peer's groups that a HELLO's address, version or incarnation has outdated.
 */
void ul_tcp_peer_seen(struct tcp_peer *peer, const struct tcp_handshake *handshake);
bool ul_tcp_restarted(struct ul_peer_conn *established);
/* The core for the handshake's socket, which is of that type, or NULL while there is none. */
struct tcp_ni_core *ul_tcp_choose_core(const struct tcp_peer *peer,
				       const struct tcp_handshake *handshake, enum tcp_type type);
/*
 * A group with a ulnet peer that takes requests, or NULL. It leads to @peer_core unless that is 0,
 * and if possible its socket is @ni_core's.
 */
struct tcp_conn_group *ul_tcp_open_group(const struct tcp_peer *peer,
					 const struct ul_ni_core *ni_core, uint32_t peer_core);
/* Whether the peer may have another socket, to or from @address. */
bool ul_tcp_has_room(struct tcp_peer *peer, uint32_t address);
/* Add the handshake's socket to a group, on @ni_core. Returns false if memory is short. */
bool ul_tcp_hand_over(struct tcp_peer *peer, struct tcp_handshake *handshake, enum tcp_type type,
		      struct tcp_ni_core *ni_core);
struct tcp_group_core *ul_tcp_group_attach(struct tcp_conn_group *group,
					   struct tcp_ni_core *ni_core);
/* Send a keepalive in each group. If the peer has closed one, its reset ends that group. */
void ul_tcp_probe_groups(struct tcp_peer *peer);
/* Let no further socket join the peer's current group. */
void ul_tcp_group_retire(struct tcp_peer *peer);
/* @status is 0 if the group's only core has closed it as idle. */
void ul_tcp_group_end(struct tcp_conn_group *group, int status);

#endif
