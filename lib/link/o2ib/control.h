/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib link on the control thread: interfaces, devices, and the making of connections. */
#ifndef UL_O2IB_CONTROL_H
#define UL_O2IB_CONTROL_H

#include "link/admit.h"
#include "link/o2ib/connparams.h"
#include "link/o2ib/xfer.h"

/* max_frags in a first CONNREQ: Lustre 2.12 takes no more. A reject may ask for more. */
#define O2IB_OFFERED_FRAGS 256

struct o2ib_ni {
	struct ulnet_net *ni;
	const struct ul_driver *driver;
	struct o2ib_device *device;  /* the device in use, or NULL */
	struct o2ib_device *opening; /* the next device, while the slow thread registers memory */
	struct ul_list devices;      /* the device in use and the retired devices */
	struct ul_list conns;
	uint64_t serial;       /* of the latest connection */
	struct ul_timer check; /* runs only while the interface is down */
	bool warned;           /* have logged that no replacement device can be opened */
	bool pick_address; /* until the first device opens, ni->nid is a peer to reach, not ours */
	bool failed_self_test; /* mlx5 failed its self-test, so this failover uses verbs */
	struct ul_host_conns hosts;
};

static inline struct o2ib_ni *
o2ib_ni_of(const struct ulnet_net *ni)
{
	return ni->link_state;
}

/* One RDMA device of an interface; a failover makes another. Cores use only dev and domain. */
struct o2ib_device {
	struct ul_dev *dev;
	struct ul_domain *domain;
	struct ulnet_net *ni;
	struct ul_list link;
	struct ul_list cqs;
	uint32_t users; /* its connections, and the interface until the device is retired */
	uint32_t max_depth;
	uint32_t ulnet_depth;       /* between ulnet nodes that leave peer_credits unset */
	uint32_t reserved_receives; /* shared receives kept for kernels' credits */
	bool listens; /* under the host's NID, which a dial-only net claims only for a kernel */
	bool retired;
	struct ul_call call;
	int status; /* the result of registering memory with the device */
};

enum o2ib_cm_state {
	O2IB_CM_IDLE,          /* new, or a dial that awaits its next attempt */
	O2IB_CM_AWAITING_DIAL, /* stands for a dial to a process NID: see dial_back.c */
	O2IB_CM_RESOLVING,     /* awaits the peer's address and route */
	O2IB_CM_CONNECTING,    /* awaits CONNACK or a reject */
	O2IB_CM_ACCEPTING,     /* awaits the dialler's confirmation */
	O2IB_CM_ESTABLISHED,   /* handed over to the data core */
	O2IB_CM_CLOSING,       /* the core has been told to close the connection */
	O2IB_CM_QP_DESTROYED,  /* awaits the core's release and free calls */
};

/* The control thread's part of a connection, which exists from the first step of the handshake. */
struct o2ib_cm {
	struct o2ib_conn conn; /* owned by the core after the hand-over, except conn.calls */

	enum o2ib_cm_state state UL_ALIGNED;
	struct o2ib_params params; /* the core gets a copy */
	struct ulnet_net *ni;
	struct o2ib_ni_core *ni_core;
	struct o2ib_device *device;
	struct ul_qp *qp;
	struct o2ib_cq *cq;
	uint32_t cq_entries, reserved_receives;
	struct ul_peer_ni *peer;
	struct ul_peer_conn established;
	struct ul_list peer_link, ni_link;
	uint16_t features;
	uint64_t serial;       /* rises with each connection that the net makes */
	struct ul_timer limit; /* on the whole handshake */
	uint64_t rival; /* the incarnation of the last other process that called under this NID */

	/* For a connection that we dial. */
	struct ul_dial *dial; /* the core's request; NULL for an extra dial for conns_per_peer */
	struct ul_timer retry;
	uint32_t attempts;
	int last_error;
	uint16_t offered_depth;
	uint16_t wanted_core; /* the peer's core that the connection must lead to, or 0 */
	bool own_connreq;     /* the peer is taken for ulnet: see struct o2ib_connparams */
	uint64_t asked; /* while awaiting a dial back: the serial of the last connection asked on */
	bool accept_sent; /* a connection accepted from the peer has been given to the same core */
};

/* device.c */
int o2ib_open(struct ulnet_net *ni, bool toward);
void o2ib_start(struct ulnet_net *ni);
unsigned o2ib_control(struct ulnet_net *ni);
void o2ib_check_device(struct ulnet_net *ni);
void o2ib_withdraw(struct ulnet_net *ni);
bool o2ib_stop(struct ulnet_net *ni);
/* Listen under the host's NID, which a kernel peer needs of a dial-only net. Sets the error text.
 */
int o2ib_claim_host(struct o2ib_device *device);
void o2ib_device_put(struct o2ib_device *device);

/*
 * cm.c. A new connection on the device in use, or NULL at a limit or without memory. @timed_out
 * runs if the handshake takes too long.
 */
struct o2ib_cm *o2ib_cm_create(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer,
			       ul_timer_fn *timed_out);
void o2ib_cm_set_state(struct o2ib_cm *cm, enum o2ib_cm_state state);
/* The deepest queue that the net's tunables and its device allow. */
uint32_t o2ib_depth_limit(const struct o2ib_device *device);
/* The largest SEND that the device can send and receive. */
uint32_t o2ib_msg_size(const struct o2ib_device *device);
uint16_t o2ib_features(const struct o2ib_device *device);
/* Give cm->qp its send, receive and completion queues, sized for params.depth. */
int o2ib_cm_setup_qp(struct o2ib_cm *cm);
/* If the peer is a kernel, keep shared receives posted for its credits. Follows the set-up. */
int o2ib_cm_reserve_receives(struct o2ib_cm *cm);
void o2ib_cm_destroy_qp(struct o2ib_cm *cm);
/* Pass the connection to its core. After a failure the caller must discard it. */
int o2ib_cm_hand_over(struct o2ib_cm *cm);
/* Free a connection that was never handed over, and answer its dial with @status. */
void o2ib_cm_discard(struct o2ib_cm *cm, int status);
/* Close a connection in any state. A @status of 0 means that the peer has disconnected. */
void o2ib_cm_close(struct o2ib_cm *cm, int status);
bool o2ib_restarted(struct ul_peer_conn *established);

/* dial.c and accept.c */
void o2ib_dial(struct ul_dial *dial, struct ul_peer_ni *peer);
/* Dial @wanted_core (0: any) of @peer for @ni_core. @dial may be NULL. False at a limit. */
bool o2ib_start_dial(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer, struct ul_dial *dial,
		     uint32_t wanted_core);
void o2ib_dial_event(struct o2ib_cm *cm, const struct ul_cm_event *event);
void o2ib_accept_request(struct o2ib_device *device, const struct ul_cm_event *event);
void o2ib_accept_event(struct o2ib_cm *cm, const struct ul_cm_event *event);

/* dial_back.c. Serve @dial, whose @peer has a process NID. */
void o2ib_await_dial_back(struct ul_dial *dial, struct ul_peer_ni *peer);
/* Have the established connection @cm send a control message, which fails if its peer is gone. */
void o2ib_probe(struct o2ib_cm *cm);
/* Answer the dials that the established connection @cm serves. */
void o2ib_dialled_back(const struct o2ib_cm *cm);

#endif
