/* SPDX-License-Identifier: BSD-3-Clause */
/* The o2ib link on the control lane: what its files ask of each other. */
#ifndef UL_O2IB_CONTROL_H
#define UL_O2IB_CONTROL_H

#include "link/o2ib/conn.h"
#include "link/o2ib/greeting.h"
#include "link/peer_ni.h"

/* What ulnet offers first: Lustre 2.12 takes no more. A reject may ask for O2IB_MAX_FRAGS. */
#define O2IB_OFFERED_FRAGS 256

struct o2ib_ni {
	struct ulnet_net *ni;
	const struct ul_driver *driver;
	struct o2ib_device *device;  /* the one in use, or NULL */
	struct o2ib_device *opening; /* its successor, while the slow lane registers memory */
	struct ul_list devices;      /* the one in use and those that are retired */
	struct ul_list conns;
	uint32_t conn_count;
	struct ul_timer check;
	bool complained;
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

#define O2IB_CONTROL_COUNT(ni, name, change) ul_count(&(ni)->control_counters.name, change)

#define O2IB_CONTROL_LOG(ni, level, ...)                                                           \
	ul_log_limited(&(ni)->runtime->control.log_limit, (ni)->runtime->control.now, level,       \
		       __VA_ARGS__)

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
struct o2ib_conn *o2ib_conn_create(struct o2ib_ni_core *ni_core, struct ul_peer_ni *peer);
/* The deepest queue that the net's tunables and its device allow. */
uint32_t o2ib_depth_limit(const struct o2ib_ni *o2ib);
uint16_t o2ib_features(const struct o2ib_device *device);
/* Give conn->qp its queues, for conn->depth. */
int o2ib_conn_setup(struct o2ib_conn *conn);
void o2ib_conn_drop_qp(struct o2ib_conn *conn);
/* Pass an established connection to its core. On failure it is still the caller's. */
int o2ib_conn_hand_over(struct o2ib_conn *conn);
/* Free one that was never handed over, and answer its dial with @status. */
void o2ib_conn_discard(struct o2ib_conn *conn, int status);
/* End one in any state: with @status 0 because the peer has disconnected. */
void o2ib_conn_interrupt(struct o2ib_conn *conn, int status);
/* Close the peer's connections to other incarnations than this. */
void o2ib_peer_seen(struct ul_peer_ni *peer, uint64_t incarnation);
void o2ib_dial_answer(struct o2ib_dial *dial, int status);

/* dial.c and accept.c */
void o2ib_dial_event(struct o2ib_conn *conn, const struct ul_cm_event *event);
void o2ib_accept_request(struct o2ib_device *device, const struct ul_cm_event *event);
void o2ib_accept_event(struct o2ib_conn *conn, const struct ul_cm_event *event);

/* How long either side waits for a connection to be made. */
static inline uint32_t
o2ib_connect_limit_ms(const struct ul_tunables *tunables)
{
	return UL_MIN(tunables->timeout, UL_MAX(tunables->timeout / 4, 5000U));
}

#endif
