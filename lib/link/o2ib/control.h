/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib link on the control lane: what its files ask of each other. */
#ifndef UL_O2IB_CONTROL_H
#define UL_O2IB_CONTROL_H

#include "link/admit.h"
#include "link/o2ib/connparams.h"
#include "link/o2ib/xfer.h"

/* What ulnet offers first: Lustre 2.12 takes no more. A reject may ask for O2IB_MAX_FRAGS. */
#define O2IB_OFFERED_FRAGS 256

struct o2ib_ni {
	struct ulnet_net *ni;
	const struct ul_driver *driver;
	struct o2ib_device *device;  /* the one in use, or NULL */
	struct o2ib_device *opening; /* its successor, while the slow lane registers memory */
	struct ul_list devices;      /* the one in use and those that are retired */
	struct ul_list conns;
	struct ul_timer check;
	bool warned;
	bool failed_self_test; /* in this failover, whose further attempts use verbs */
};

static inline struct o2ib_ni *
o2ib_ni_of(const struct ulnet_net *ni)
{
	return ni->link_state;
}

static inline struct ulnet_net *
o2ib_conn_ni(const struct o2ib_conn *conn)
{
	return conn->ni_core->base.ni;
}

/* device.c */
int o2ib_open(struct ulnet_net *ni, bool toward);
void o2ib_start(struct ulnet_net *ni);
unsigned o2ib_control(struct ulnet_net *ni);
bool o2ib_stop(struct ulnet_net *ni);
void o2ib_device_put(struct o2ib_device *device);

/* cq.c. Set aside @entries in one of the port's completion queues, adding one if need be. */
int o2ib_cq_reserve(struct o2ib_device *device, struct o2ib_ni_core *ni_core, uint32_t entries,
		    struct o2ib_cq **found);
void o2ib_cq_release(struct o2ib_device *device, struct o2ib_cq *cq, uint32_t entries);

/* life.c. A new connection on the device in use; NULL at a limit or without memory. */
struct o2ib_conn *o2ib_cm_create(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer);
/* The deepest queue that the net's tunables and its device allow. */
uint32_t o2ib_depth_limit(const struct o2ib_ni *o2ib);
uint16_t o2ib_features(const struct o2ib_device *device);
/* Give conn->qp its queues, for conn->depth. */
int o2ib_cm_setup_qp(struct o2ib_conn *conn);
void o2ib_cm_destroy_qp(struct o2ib_conn *conn);
/* Pass an established connection to its core. On failure it is still the caller's. */
int o2ib_cm_hand_over(struct o2ib_conn *conn);
/* Free one that was never handed over, and answer its dial with @status. */
void o2ib_cm_discard(struct o2ib_conn *conn, int status);
/* End one in any state: with @status 0 because the peer has disconnected. */
void o2ib_cm_close(struct o2ib_conn *conn, int status);
bool o2ib_restarted(struct ul_peer_conn *established);

/* dial.c and accept.c */
void o2ib_dial(struct ul_dial *dial, struct ul_peer_ni *peer);
void o2ib_dial_event(struct o2ib_conn *conn, const struct ul_cm_event *event);
void o2ib_accept_request(struct o2ib_device *device, const struct ul_cm_event *event);
void o2ib_accept_event(struct o2ib_conn *conn, const struct ul_cm_event *event);

#endif
