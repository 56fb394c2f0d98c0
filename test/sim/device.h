/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects behind the simulated driver, shared by its files only. */
#ifndef UL_TEST_SIM_DEVICE_H
#define UL_TEST_SIM_DEVICE_H

#include "sim/world.h"

#define SIM_US UINT64_C(1000)
#define SIM_NEVER UINT64_MAX
#define SIM_BURST 16384U /* the most that an adapter with a rate sends at once */

struct sim_fabric {
	struct ul_list busy;    /* queue pairs with requests to carry out or acknowledge */
	struct ul_list packets; /* connection messages on their way */
	struct ul_list holes;
	uint64_t due; /* when the next of those is due, as of the latest step */
	unsigned conns;
	struct sim_record *records; /* by connection number */
	unsigned record_room;
	struct ul_list sockets, busy_sockets;
	uint64_t probes_due;      /* for TCP keepalives */
	uint64_t socket_activity; /* when a socket last changed, or 0 */
	uint32_t next_key;
	uint64_t moves; /* rises with all traffic */
};

struct sim_dev {
	struct ul_dev dev;
	struct sim_world *world;
	struct sim_hca *hca;
	struct sim_caps caps;
	struct ul_dev_config config;
	struct ul_list link, qps, cqs, events;
	struct ul_list keys[64]; /* by index */
	struct ul_list open;     /* the keys through which a peer can write */
	unsigned key_count;
	bool listening, gone;
};

enum sim_key_kind {
	SIM_KEY_MR,
	SIM_KEY_WINDOW,
	SIM_KEY_INDIRECT,
};

struct sim_piece {
	struct sim_key *mr;
	char *addr;
	uint64_t length;
};

struct sim_key {
	struct ul_mr mr;
	struct ul_key key;
	enum sim_key_kind kind;
	struct sim_dev *dev;
	struct ul_list link, open_link;
	uint32_t index;
	/* The key and address that a peer uses, and the memory behind them. */
	uint32_t rkey, told_rkey;
	uint64_t base;
	struct sim_piece *pieces, piece;
	unsigned count;
	/* An MR. */
	unsigned access;
	/* Windows and keys bound to it; uncompleted requests that read it. */
	unsigned bound, reading;
	/* A window. Posted requests may be several bindings ahead of the fields above. */
	struct sim_qp *qp;
	struct ul_list qp_link;
	struct sim_key *held; /* the MR of its latest bind, until the invalidation is posted */
};

/* A message: first the sender's slot, and after delivery the receive buffer. */
struct sim_msg {
	struct sim_msg *next;
	struct sim_qp *qp;
	uint32_t length, imm;
	_Alignas(8) uint8_t data[UL_MSG_SIZE];
};

enum sim_wr_type {
	SIM_WR_SEND,
	SIM_WR_WRITE,
	SIM_WR_BIND,
	SIM_WR_INVALIDATE,
};

struct sim_wr {
	enum sim_wr_type type;
	bool signalled;
	uint64_t due; /* when it takes effect, and after that when it is acknowledged */
	struct sim_msg *msg;
	struct sim_key *window;
	struct sim_piece binding; /* what a bind opens, or an invalidation releases */
	struct sim_piece *source;
	unsigned count;
	uint32_t length, landed, rkey;
	uint64_t addr;
};

enum sim_qp_state {
	SIM_QP_RESOLVING,  /* awaits RESOLVED */
	SIM_QP_RESOLVED,   /* awaits connect */
	SIM_QP_CONNECTING, /* awaits the answer */
	SIM_QP_UNSEEN,     /* its REQUEST awaits cm_poll */
	SIM_QP_REQUESTED,  /* awaits accept or reject */
	SIM_QP_ACCEPTED,   /* awaits ESTABLISHED */
	SIM_QP_ESTABLISHED,
	SIM_QP_ENDED, /* never established; awaits qp_destroy */
};

/* What the two ends of a connection, and the packets between them, have in common. */
struct sim_conn {
	unsigned number, users;
	struct sim_qp *ends[2];
	struct sim_hca *hcas[2];
	uint16_t port, source_port;
	bool accepted;
	uint64_t last_due[2]; /* keeps each direction in order */
};

struct sim_qp {
	struct ul_qp qp;
	struct sim_world *world;
	struct sim_dev *dev;
	struct sim_conn *conn;
	unsigned side;
	enum sim_qp_state state; /* according to the events that have been polled */
	bool connected;          /* ESTABLISHED is queued, or has been polled */
	bool over;               /* the same for its last event */
	bool injected, attached, detached;
	struct ul_list link, busy_link, ready_link, windows;
	struct sim_cq *cq;
	struct ul_qp_attr attr;
	int error;
	bool error_due;

	/* qp.completed <= reportable <= acked <= done <= rung <= qp.posted */
	struct sim_wr *wrs;
	uint32_t mask, reportable, acked, done, rung;
	uint64_t stuck_since,
		unacked_since; /* when its requests, or their ACKs, began to be lost */
	unsigned rnr_tries;
	struct sim_msg *slot;
	bool after_bind;

	struct sim_msg *arrived, **arrived_tail;
	uint32_t unreleased;
	uint32_t reserved; /* of its CQ's shared receives */
};

struct sim_cq {
	struct ul_cq cq;
	struct sim_dev *dev;
	struct ul_list link, ready;
	struct sim_exec *owner;
	struct sim_msg *lent; /* until cq_release */
	uint32_t entries, taken;
	/* Shared receives: those that the load and the QPs have asked for, and those in use. */
	uint32_t grown, reserved, unreleased;
	uint64_t grows_at; /* 0 unless a SEND has found none */
	bool polled, armed, overrun, overrun_due;
};

#define SIM_DEV(pointer) UL_CONTAINER(pointer, struct sim_dev, dev)
#define SIM_QP(pointer) UL_CONTAINER(pointer, struct sim_qp, qp)
#define SIM_CQ(pointer) UL_CONTAINER(pointer, struct sim_cq, cq)

/* A rule that driver.h puts on the caller. */
#define SIM_RULE(dev, condition, text)                                                             \
	SIM_REQUIRE((dev)->world, condition, "driver rule, node %u, %s: %s",                       \
		    (dev)->hca->node->number, __func__, text)

static inline bool
sim_on_core(const struct sim_world *world)
{
	return world->current != NULL && world->current->index < SIM_MAX_CORES;
}

#define SIM_CONTROL_CALL(dev) SIM_RULE(dev, !sim_on_core((dev)->world), "called by a data core")

static inline struct sim_qp *
sim_qp_peer(const struct sim_qp *qp)
{
	return qp->conn->ends[!qp->side];
}

/* device.c */
void sim_fabric_create(struct sim_world *world);
void sim_fabric_destroy(struct sim_world *world);
struct sim_hca *sim_hca_create(struct sim_node *node, uint64_t nid, const struct sim_caps *caps);
struct sim_hca *sim_hca_find(struct sim_world *world, uint32_t addr);
/* The node's address in the subnet of @to, or else that of its first rail on the same net. */
uint32_t sim_source_address(struct sim_node *node, uint32_t to);
void sim_hca_abandon(struct sim_hca *hca); /* its process has died */
bool sim_packet_passes(const struct sim_hca *from, const struct sim_hca *to);
bool sim_path_works(const struct sim_hca *a, const struct sim_hca *b); /* in both directions */
void sim_hca_sent(struct sim_hca *hca, struct sim_hca *to, size_t bytes);
uint64_t sim_latency(struct sim_hca *hca);
bool sim_should_fail(struct sim_world *world, struct sim_failure *failure);
int sim_dev_refusal(struct sim_dev *dev, struct sim_failure *failure);
void *sim_zalloc(size_t size);

/* history.c. The first returns the number of the new connection. */
unsigned sim_history_add(const struct sim_hca *from, const struct sim_hca *to);
void sim_history_used(struct sim_world *world, unsigned conn);
void sim_history_broke(struct sim_world *world, unsigned conn);
void sim_history_closed(struct sim_world *world, unsigned conn, unsigned side);

/* socket.c: the node's process has ended, and with SIM_CRASH_HOST its host too. */
void sim_sockets_abandon(struct sim_node *node, enum sim_crash how);

/* stream.c */
bool sim_streams_step(struct sim_world *world);
void sim_streams_discard(struct sim_world *world, const struct sim_node *node);

/* cm.c */
bool sim_cm_step(struct sim_world *world);
void sim_cm_discard(struct sim_world *world);
void sim_cm_notify(struct sim_dev *dev);
void sim_cm_drop_events(struct sim_dev *dev, const struct sim_qp *qp);
void sim_qp_free(struct sim_qp *qp);
bool sim_cm_take(struct sim_dev *dev, const struct ul_qp *qp, struct ul_cm_event *event);
bool sim_cm_poll(struct ul_dev *base, struct ul_cm_event *event);
int sim_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **out);
int sim_connect(struct ul_qp *base, const void *data, size_t length);
int sim_accept(struct ul_qp *base, const void *data, size_t length);
void sim_reject(struct ul_qp *base, const void *data, size_t length);
void sim_qp_destroy(struct ul_qp *base);

/* keys.c */
struct sim_piece sim_key_source(struct sim_dev *dev, const struct ul_sge *sge);
bool sim_key_admits(struct sim_qp *qp, uint32_t rkey, uint64_t addr, uint32_t length);
void sim_key_store(struct sim_qp *qp, uint32_t rkey, uint64_t addr, const char *from,
		   uint32_t length);
void sim_key_set_open(struct sim_key *key, bool open);
void sim_key_free(struct sim_key *key);
void sim_keys_abandon(struct sim_dev *dev);
void sim_window_open(struct sim_key *window, struct sim_piece piece, uint32_t rkey, uint64_t base);
struct sim_piece sim_window_prepare(struct sim_qp *qp, struct sim_key *window, struct ul_mr *mr,
				    void *addr, uint32_t length);
/* Extend a window that has just been opened on sge[0] to the whole list, and undo that. */
void sim_window_extend(struct sim_key *window, const struct ul_sge *sge, unsigned count);
void sim_window_retract(struct sim_key *window);
int sim_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **out);
void sim_mr_dereg(struct ul_dev *base, struct ul_mr *mr);
int sim_window_create(struct ul_qp *base, struct ul_key **out);
int sim_key_create(struct ul_dev *base, struct ul_key **out);
void sim_key_destroy(struct ul_dev *base, struct ul_key *handle);
int sim_key_map(struct ul_dev *base, struct ul_key *handle, const struct ul_sge *sge,
		unsigned count);
void sim_key_unmap(struct ul_dev *base, struct ul_key *handle);

/* post.c */
struct sim_msg *sim_msg_get(void);
void sim_msg_put(struct sim_msg *msg);
void sim_qp_complete(struct sim_qp *qp);
void sim_qp_free_queues(struct sim_qp *qp);
struct sim_tap sim_tap_for(struct sim_qp *qp, enum sim_tap_type type, void *data, size_t length);
void sim_tap_show(struct sim_tap *tap);
int sim_qp_setup(struct ul_qp *base, struct ul_cq *cq, const struct ul_qp_attr *attr);
int sim_qp_reserve(struct ul_qp *base, uint32_t receives);
void sim_qp_attach(struct ul_qp *base);
void sim_qp_detach(struct ul_qp *base);
void sim_send(struct ul_qp *base, uint32_t length, uint32_t imm, unsigned flags);
void sim_send_from(struct ul_qp *base, const struct ul_sge *sge, uint32_t imm, unsigned flags);
void sim_write(struct ul_qp *base, const struct ul_sge *sge, unsigned count, uint64_t addr,
	       uint32_t rkey, unsigned flags);
void sim_bind(struct ul_qp *base, struct ul_key *handle, struct ul_mr *mr, void *addr,
	      uint32_t length);
void sim_bind_list(struct ul_qp *base, struct ul_key *handle, const struct ul_sge *sge,
		   unsigned count);
bool sim_invalidate(struct ul_qp *base, struct ul_key *handle);
void sim_doorbell(struct ul_qp *base);

/* cq.c */
void sim_cq_check_caller(struct sim_cq *cq);
void sim_qp_report(struct sim_qp *qp);
void sim_cq_free(struct sim_cq *cq);
int sim_cq_create(struct ul_dev *base, uint32_t entries, int numa_node, struct ul_cq **out);
void sim_cq_destroy(struct ul_cq *base);
unsigned sim_cq_poll(struct ul_cq *base, struct ul_wc *wc, unsigned max);
void sim_cq_release(struct ul_cq *base);
bool sim_cq_arm(struct ul_cq *base);
void sim_cq_disarm(struct ul_cq *base);

#endif
