/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The simulated RDMA fabric. Its driver ends the run (sim_fail()) when a caller breaks a rule of
 * driver.h, and takes every liberty that header allows: nothing need move before the doorbell,
 * source memory is read at delivery, a WRITE lands in parts, the slot moves with every post and
 * holds rubbish, unsignalled requests stay uncompleted, and answers and disconnects overtake
 * completions.
 */
#ifndef UL_TEST_SIM_FABRIC_H
#define UL_TEST_SIM_FABRIC_H

#include "driver.h"
#include "util/list.h"

struct sim_world;
struct sim_node;

/* Its configuration's ctx is a struct sim_node. */
extern const struct ul_driver sim_driver;

struct sim_caps {
	struct ul_dev_caps dev;
	bool posted_keys;         /* binds and invalidations are work requests, not done at once */
	bool zero_based;          /* peers address windows from 0 */
	bool pads;                /* private data arrives padded with zeros */
	bool refuses_overbooking; /* qp_setup fails on a full CQ, instead of ending the run */
	unsigned signal_percent;  /* chance that an unsignalled request is reported anyway */
	unsigned early_percent;   /* chance that a request leaves before its doorbell */
};

/* Roomy, with 256-byte slots, windows, posted invalidation and indirect keys. */
extern const struct sim_caps sim_default_caps;

/* Makes calls of one kind fail: @count of them after @skip successes, and others by chance. */
struct sim_failure {
	unsigned skip, count, percent;
	unsigned failed; /* so far */
};

struct sim_hca_stats {
	/* Totals so far. */
	uint64_t dials, sends, writes, write_bytes, binds, invalidations, key_maps, registrations;
	uint64_t bytes; /* delivered to other adapters, by SENDs, WRITEs and sockets */
	uint64_t bytes_received;
	uint64_t rnr;       /* times a SEND to this adapter found no receive posted */
	uint64_t srq_empty; /* times one was within recv_depth, but the shared queue was empty */
	uint64_t refused;   /* WRITEs to this adapter with a bad key, range or right */
	/* What exists now. */
	unsigned devs, cqs, qps, mrs, windows, keys;
	uint64_t registered_bytes;
};

/* An adapter with its address. It outlasts the devices opened on it, and restarts of its node. */
struct sim_hca {
	struct sim_world *world;
	struct sim_node *node;
	uint64_t nid;
	uint32_t addr;
	struct sim_caps caps; /* a change applies to devices opened later */
	struct sim_hca_stats stats;
	struct ul_list devs;
	bool removed, link_down, powered_off;
	bool netdev_changed; /* its node has yet to hear of a change to the first two */
	uint8_t prefix;      /* of its subnet, as its node is told */
	uint64_t busy_until; /* under mb_per_s: when what it has sent so far is through */

	/* Faults: the test's to set. */
	uint32_t delay_us;                  /* the most extra delay of each packet */
	uint32_t mb_per_s;                  /* the most that it sends; 0 for no limit */
	bool loses_outbound, loses_inbound; /* packets vanish, and nobody is told */
	uint32_t completion_delay_us;       /* the most extra delay of each completion */
	uint32_t retry_ms;           /* until a request that gets nowhere fails; initially 500 */
	bool hold_sends;             /* its requests stay queued, without failing */
	bool hold_completions;       /* its requests take effect, but no SENT or ERROR comes */
	bool ignore_dials;           /* connection requests to it vanish */
	uint64_t memlock;            /* most bytes registered at once; 0 for no limit */
	uint16_t source_port;        /* of its dials; 0 follows the configuration */
	uint32_t socket_buffer;      /* bytes, where a tunable does not say; initially 256 KiB */
	unsigned short_percent;      /* chance that a socket moves fewer bytes than it could */
	struct sim_failure fail_reg; /* mr_reg */
	struct sim_failure fail_key; /* window_create, key_create, key_map */
	/* open, listen, cq_create, dial, qp_setup, connect, accept; new sockets and epoll watches
	 */
	struct sim_failure fail_conn;
};

/* Remove the adapter, so that its open devices are gone for good, or let new ones be opened. */
void sim_hca_set_removed(struct sim_hca *hca, bool removed);

void sim_hca_set_link(struct sim_hca *hca, bool up);

/* Lose everything between two adapters, in both directions, and tell nobody. */
void sim_black_hole(struct sim_hca *a, struct sim_hca *b, bool on);

/*
 * Whether every connection to @to that @from held at some time from @start to @end, RDMA or TCP, is
 * still intact now.
 */
bool sim_stayed_connected(const struct sim_hca *from, const struct sim_hca *to, uint64_t start,
			  uint64_t end);

/* Overrun the adapter's completion queue number @index; false if there is none. */
bool sim_overrun_cq(struct sim_hca *hca, unsigned index);

/* The adapter's @index'th oldest queue pair to @peer (to anyone if @peer is NULL), or NULL. */
struct ul_qp *sim_qp_at(struct sim_hca *hca, const struct sim_hca *peer, unsigned index);

struct sim_qp_info {
	struct sim_hca *hca;
	unsigned conn; /* numbers connections from 1; the same at both ends */
	unsigned side; /* 0 dialled, 1 accepted */
	bool established, attached;
	bool broken;        /* in error, or its last event has been polled */
	bool overran;       /* its completion queue has reported an overrun */
	struct ul_qp *peer; /* the other end, while it exists */
	uint32_t send_depth, recv_depth;
	uint32_t reserved;    /* by qp_reserve */
	uint32_t undelivered; /* requests posted that have not taken effect */
	uint32_t unreleased;  /* receives that hold a message */
};

struct sim_qp_info sim_qp_info(const struct ul_qp *base);

/* Put this end in error. The other finds out when it next sends, or is disconnected. */
void sim_qp_break(struct ul_qp *base, int status);

/* Break both ends, of one connection or of all between two adapters; returns how many. */
void sim_qp_cut(struct ul_qp *qp);
unsigned sim_cut(struct sim_hca *a, struct sim_hca *b);

/*
 * Queue any event for event->qp, whatever its state, or with no qp for the adapter's devices. The
 * driver then no longer holds that queue pair's caller to the order of the connection calls.
 */
void sim_inject_event(struct sim_hca *hca, const struct ul_cm_event *event);

enum sim_reach {
	SIM_REACH_REQUEST = 1,  /* an uncompleted request has it as its source */
	SIM_REACH_WINDOW = 2,   /* a peer can write to it through a window, */
	SIM_REACH_INDIRECT = 4, /* an indirect key, */
	SIM_REACH_MR = 8,       /* or an MR's own key */
};

/* The ways (enum sim_reach) in which the adapter can still touch any of this range. */
unsigned sim_reach(const struct sim_hca *hca, const void *addr, size_t length);

/* As sim_reach(), but ignoring MRs and indirect keys that no peer was sent (sim_key_told()). */
unsigned sim_reach_told(const struct sim_hca *hca, const void *addr, size_t length);

/* Note that @qp has sent @rkey to its peer. False if its device has no such key. */
bool sim_key_told(struct ul_qp *qp, uint32_t rkey);

enum sim_tap_type {
	SIM_TAP_CONNECT, /* private data, as it is handed to the driver */
	SIM_TAP_ACCEPT,
	SIM_TAP_REJECT,
	SIM_TAP_POST,   /* a SEND is posted */
	SIM_TAP_SEND,   /* a SEND is about to land in a receive buffer */
	SIM_TAP_WRITE,  /* part of a WRITE has landed; no data */
	SIM_TAP_RNR,    /* a SEND found no receive, and will be tried again; no data */
	SIM_TAP_STREAM, /* a socket has taken these bytes; no qp */
};

/* For private data and SIM_TAP_SEND the tap may change the bytes, the length and imm; for
 * SIM_TAP_STREAM, the bytes. */
struct sim_tap {
	enum sim_tap_type type;
	struct sim_hca *from, *to; /* @to is NULL if nobody has the dialled address */
	struct ul_qp *qp;          /* the sender's */
	unsigned conn, side;       /* the sender's, as in struct sim_qp_info */
	uint8_t *data;
	uint32_t length;
	uint32_t imm;
	uint32_t rkey; /* WRITE */
	uint64_t addr;
	bool drop; /* SIM_TAP_SEND: set it to lose the message, though it completes */
};

typedef void sim_tap_fn(struct sim_tap *tap, void *arg);

#endif
