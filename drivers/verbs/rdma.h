/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control path of a driver on libibverbs and librdmacm: device, connections, registration and
 * events. It posts and polls nothing, so a driver with another data path can embed these objects.
 * Thread: the control thread, except where driver.h says otherwise for the call of the same name.
 */
#ifndef UL_DRIVERS_VERBS_RDMA_H
#define UL_DRIVERS_VERBS_RDMA_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_cma.h>

#include "driver.h"
#include "util/list.h"
#include "util/log.h"
#include "verbs/srq.h"

#define UL_RDMA_MAX_WR 32768U
#define UL_RDMA_MIN_QP_CQES 4 /* the CQ entries that the smallest QP takes */
#define UL_RDMA_MAX_UNSIGNALLED 64U

/*
 * What differs between the verbs and mlx5 drivers. Each driver's device, CQ and QP begin with
 * ul_rdma_dev, ul_rdma_cq and ul_rdma_conn.
 */
struct ul_rdma_kind {
	const struct ul_driver *ops;
	size_t dev_size, conn_size;
	bool (*serves)(struct ibv_device *device); /* NULL if the driver runs any device */
};

struct ul_rdma_dev {
	struct ul_dev base; /* its fd is an epoll set of everything that has events */
	struct ul_dev_config config;
	const struct ul_rdma_kind *kind;

	/* Not librdmacm's context, whose asynchronous events the whole process shares. */
	struct ibv_context *context;
	struct ibv_pd *pd;
	uint8_t port_num;
	uint8_t ack_timeout; /* 0 keeps the value from the path record */
	uint32_t max_inline; /* the largest inline size not yet refused */

	struct rdma_event_channel *channel;
	struct rdma_cm_id *addr_id; /* bound to the address, to hear of the device's removal */
	struct rdma_cm_id *listener;
	int claim_fd;      /* an abstract socket that claims the NID while listening */
	int release_timer; /* on Soft-RoCE: see ul_rdma_release_removed_devices() */
	int resume_fd;     /* a timer that ends a pause in reading events */
	int srq_timer;     /* for ul_srqs_tick(), which is due at @srq_due unless that is 0 */
	uint64_t srq_due;
	uint32_t max_srq_capacity;
	bool removed; /* the device was removed, or had a fatal error */
	bool soft_roce, iwarp;
	struct ul_list cqs;
	struct ul_list dialled; /* outgoing connections, to find free source ports */
	uint32_t source_cursor; /* where the search for the next source port starts */
	struct ul_log_limit log_limit;
};

struct ul_rdma_cq {
	struct ul_cq base; /* its fd is an epoll set of the channel and alarm_fd */
	struct ibv_cq *cq;
	atomic_bool broken;
	atomic_bool alarmed; /* alarm_fd can be read */
	int alarm_fd;
	struct ibv_comp_channel *channel;
	uint32_t events; /* data core only: events read from the channel so far */
	struct ul_list link;
	struct ul_srq srq;
};

enum ul_rdma_state {
	UL_RDMA_DIALLING,  /* awaits its address, its route, then the peer's answer */
	UL_RDMA_ACCEPTING, /* awaits accept or reject, then the peer's confirmation */
	UL_RDMA_OPEN,      /* awaits a disconnection */
	UL_RDMA_ENDED,     /* has had its last event, and awaits qp_destroy */
};

/* The completion that broke a QP. The core stores it, and the control thread logs it. */
struct ul_rdma_failure {
	enum {
		UL_RDMA_NO_FAILURE,
		UL_RDMA_SEND_FAILED,
		UL_RDMA_RECV_FAILED,
		UL_RDMA_BAD_OPCODE, /* a successful completion that LNet never causes */
		UL_RDMA_POST_REFUSED,
	} kind;
	enum ibv_wc_status status;
	uint32_t code; /* the card's syndrome if known, the opcode, or the provider's errno */
	uint32_t vendor_code;
};

struct ul_rdma_conn {
	struct ul_qp base;
	struct ibv_qp *qp; /* NULL until ul_rdma_qp_create() */
	struct ul_rdma_dev *dev;
	struct rdma_cm_id *id; /* NULL for a loopback QP */
	struct ul_rdma_window *windows;
	enum ul_rdma_state state;
	unsigned address_attempts;
	struct ul_list dialled_link;
	bool accepted;
	struct ul_srq *srq;            /* or NULL */
	uint32_t recv_depth, reserved; /* as counted in @srq */
	struct ul_rdma_failure failure;
};

struct ul_rdma_mr {
	struct ul_mr base;
	struct ibv_mr *mr;
};

struct ul_rdma_window {
	struct ul_key base;
	struct ibv_mw *mw;
	struct ul_rdma_window *next;
	/* Data core only. */
	uint32_t bound_at; /* the QP's posted count after its latest bind */
	bool bound;
};

#define UL_RDMA_DEV(dev) UL_CONTAINER(dev, struct ul_rdma_dev, base)
#define UL_RDMA_CONN(qp) UL_CONTAINER(qp, struct ul_rdma_conn, base)

/* The negative errno of a call that has just failed; never 0. */
static inline int
ul_rdma_errno(void)
{
	int rc = -errno;

	return rc < 0 ? rc : -EIO;
}

/* address.c. Addresses are in host byte order. */
/* A new id on the device that has @addr; -ENODEV if the host has the address but no such device. */
int ul_rdma_bind(struct rdma_event_channel *channel, uint32_t addr, uint16_t port,
		 struct rdma_cm_id **id);
/* A new id from which to dial @peer. */
int ul_rdma_bind_source(struct ul_rdma_dev *dev, uint32_t peer, struct rdma_cm_id **id);
/* Give @id the configured type of service, before its route is resolved or it listens. */
int ul_rdma_set_tos(const struct ul_rdma_dev *dev, struct rdma_cm_id *id);
/* Choose the device's NID, and bind dev->addr_id to its address. Sets the error text. */
int ul_rdma_locate(struct ul_rdma_dev *dev);
int ul_rdma_listen(struct ul_dev *base);
void ul_rdma_unlisten(struct ul_dev *base);

/* device.c. The driver adds slot_size and its keys to the capabilities. */
int ul_rdma_open(const struct ul_dev_config *config, const struct ul_rdma_kind *kind,
		 struct ul_dev **out);
void ul_rdma_close(struct ul_dev *base);
enum ul_dev_state ul_rdma_dev_state(struct ul_dev *base);
void ul_rdma_release_removed_devices(void);
bool ul_rdma_port_is_up(const struct ul_rdma_dev *dev);

/* events.c */
int ul_rdma_events_open(struct ul_rdma_dev *dev);
void ul_rdma_events_close(struct ul_rdma_dev *dev);
bool ul_rdma_cm_poll(struct ul_dev *base, struct ul_cm_event *event);
/* Creates the ibv_cq on cq->channel, with @cq as its context; or returns NULL and sets errno. */
typedef struct ibv_cq *ul_rdma_cq_maker(struct ul_rdma_cq *cq, uint32_t entries);
/* Also creates the shared receive queue, on @pd, if the device has such queues. */
int ul_rdma_cq_init(struct ul_rdma_dev *dev, struct ul_rdma_cq *cq, uint32_t entries,
		    ul_rdma_cq_maker *make, struct ibv_pd *pd, int numa_node);
void ul_rdma_cq_fini(struct ul_rdma_cq *cq);
void ul_rdma_cq_disarm(struct ul_cq *base);
/* Control thread: end the sleep of the core that polls @cq. */
void ul_rdma_cq_wake(struct ul_rdma_cq *cq);

/* conn.c */
/* A connection with no rdma_cm id, for qp_setup and ul_rdma_loopback_connect(); or NULL. */
struct ul_rdma_conn *ul_rdma_conn_create(struct ul_rdma_dev *dev);
int ul_rdma_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **qp);
int ul_rdma_check_depths(const struct ul_dev *dev, const struct ul_qp_attr *attr);
/* Create conn->qp in the INIT state. @cap holds the request, and afterwards what was granted. */
int ul_rdma_qp_create(struct ul_rdma_conn *conn, struct ul_rdma_cq *cq, struct ibv_qp_cap *cap);
/* Move a conn->qp that the driver has created itself to the INIT state. */
int ul_rdma_qp_init(struct ul_rdma_conn *conn);
/* Count a QP that has been created on @srq. */
void ul_rdma_qp_share(struct ul_rdma_conn *conn, struct ul_srq *srq, uint32_t recv_depth);
int ul_rdma_qp_reserve(struct ul_qp *qp, uint32_t receives);
/* Move the QP to the error state, in which it takes no more messages. */
void ul_rdma_qp_stop(struct ibv_qp *qp);
/* Destroy the windows and the QP, if any. Afterwards the device no longer uses the QP's memory. */
void ul_rdma_qp_destroy(struct ul_rdma_conn *conn);
int ul_rdma_connect(struct ul_qp *qp, const void *data, size_t length);
int ul_rdma_accept(struct ul_qp *qp, const void *data, size_t length);
void ul_rdma_reject(struct ul_qp *qp, const void *data, size_t length);
/* Disconnect or reject, and free @conn. Its QP must have been destroyed. */
void ul_rdma_conn_free(struct ul_rdma_conn *conn);
/* Handle and acknowledge an rdma_cm event of any connection; true if @event was filled. */
bool ul_rdma_conn_event(struct ul_rdma_dev *dev, struct rdma_cm_event *cm,
			struct ul_cm_event *event);
/* The device has put the QP into the error state. True if @event was filled. */
bool ul_rdma_conn_broke(struct ul_rdma_conn *conn, struct ul_cm_event *event);
/* The errno for a failed completion, as in struct ul_wc. Thread: any. */
int ul_rdma_status(enum ibv_wc_status status);

/* loopback.c: a QP whose peer is on the same port, without rdma_cm. Not on iWARP. */
bool ul_rdma_loopback_lacks_address(const struct ul_rdma_dev *dev);
int ul_rdma_loopback_init(const struct ul_rdma_dev *dev, struct ibv_qp *qp, unsigned access);
int ul_rdma_loopback_connect(const struct ul_rdma_dev *dev, struct ibv_qp *qp, uint32_t peer_qpn);

/* log.c. Warnings are rate-limited, since a peer can cause them. */
void ul_rdma_warn(struct ul_rdma_dev *dev, const char *format, ...) UL_PRINTF(2, 3);
void ul_rdma_log_async(struct ul_rdma_dev *dev, const struct ibv_async_event *event);
/* Describe conn->failure in @text. False if the QP has not failed, or was only flushed. */
bool ul_rdma_describe_failure(const struct ul_rdma_conn *conn, char text[UL_ERROR_SIZE]);

/* memory.c */
/*
 * Zeroed pages that a forked child does not inherit, on @numa_node unless that is -1 or full; NULL
 * on failure. munmap() frees them.
 */
void *ul_rdma_pages(size_t size, int numa_node);
/* ibv_reg_mr() with the configured ordering. Thread: the control or slow thread. */
struct ibv_mr *ul_rdma_register(const struct ul_rdma_dev *dev, void *addr, size_t length,
				unsigned access);
/* Explain in the error text why pinning @size bytes for @what failed. Returns the errno. */
int ul_rdma_pin_failed(const struct ul_rdma_dev *dev, const char *what, uint64_t size);
int ul_rdma_mr_reg(struct ul_dev *base, const struct ul_mr_attr *attr, struct ul_mr **out);
void ul_rdma_mr_dereg(struct ul_dev *base, struct ul_mr *mr);
int ul_rdma_window_create(struct ul_qp *qp, struct ul_key **out);
void ul_rdma_windows_destroy(struct ul_rdma_conn *conn);

/* The members of struct ul_driver that the verbs and mlx5 drivers share. */
#define UL_RDMA_CONTROL_OPS                                                                        \
	.listen = ul_rdma_listen, .unlisten = ul_rdma_unlisten, .dev_state = ul_rdma_dev_state,    \
	.cm_poll = ul_rdma_cm_poll, .dial = ul_rdma_dial, .connect = ul_rdma_connect,              \
	.accept = ul_rdma_accept, .reject = ul_rdma_reject,                                        \
	.window_create = ul_rdma_window_create, .mr_reg = ul_rdma_mr_reg,                          \
	.mr_dereg = ul_rdma_mr_dereg, .cq_disarm = ul_rdma_cq_disarm,                              \
	.qp_reserve = ul_rdma_qp_reserve

#endif
