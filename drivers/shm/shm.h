/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm driver's private objects. doc/internals/drivers.md tells how they work together. */
#ifndef UL_DRIVERS_SHM_SHM_H
#define UL_DRIVERS_SHM_SHM_H

#include <pthread.h>
#include <sys/types.h>

#include "shm/distance.h"
#include "shm/keys.h"
#include "shm/layout.h"
#include "shm/names.h"
#include "shm/os.h"
#include "util/list.h"
#include "util/log.h"
#include "util/os.h"

#define UL_SHM_MAX_WR 32768
#define UL_SHM_MAX_CQE (1U << 24)
#define UL_SHM_WRITES 256U      /* unfinished WRITEs of one QP */
#define UL_SHM_MAX_AWAITING 256 /* accepted sockets that have not sent HELLO */

/* The work of one poll, in bytes copied. Handling a record costs as much as a small copy. */
#define UL_SHM_BUDGET ((int32_t)UL_SHM_SLICE)
#define UL_SHM_RECORD_COST 512

/* A memfd behind some of the device's MRs. */
struct ul_shm_file {
	uint32_t serial; /* 0 while the entry is free */
	uint32_t mr_count;
	int fd; /* read-only */
	dev_t device;
	ino_t inode;
	uint64_t size;
	bool unsealed;
};

struct ul_shm_dev {
	struct ul_dev base; /* its fd is an epoll set of @event_fd, @timer and its sockets */
	uint64_t features;
	int maps;           /* see ul_shm_mapped_until() */
	uint32_t far_ticks; /* see distance.h */
	uint64_t stale_ticks;
	int event_fd; /* signalled when an event is queued, or one of these flags is set */
	atomic_bool files_wanted, files_gone, rings_lent;

	/* Control thread only. */
	struct ul_shm_names names;
	int timer;
	uint64_t timer_due; /* or 0 */
	bool paused;        /* out of descriptors: not accepting until the timer fires */
	struct ul_list qps, awaiting_hello, queued;
	struct ul_list retrying; /* QPs with a packet that could not be sent yet */
	uint32_t idle_ms;
	uint64_t trim_at; /* when to look for idle rings next */
	unsigned awaiting_count;
	unsigned import_count;
	uint64_t import_bytes;
	struct ul_log_limit log_limit;

	pthread_mutex_t lock; /* guards the fields below; data cores never take it */
	struct ul_list cqs;
	struct ul_shm_keys keys;
	uint32_t last_serial;
	struct ul_shm_file files[UL_SHM_FILES];
};

struct ul_shm_cq {
	struct ul_cq base; /* its fd is an epoll set of @wake and @alarm */
	int wake;  /* a datagram socket, through which the core wakes peers and they wake it */
	int alarm; /* an eventfd, through which the control thread wakes the core */

	/* Data core only. */
	struct ul_shm_cq_doorbell *doorbell;
	struct ul_list active;
	struct ul_shm_qp *held; /* QPs whose messages await cq_release */
	uint64_t summary_left;  /* bits taken from the doorbell's summary, not yet handled */
	int32_t budget;
	uint32_t polls;
	struct ul_list idle, asleep;
	_Atomic uint32_t busy_key; /* the MR or indirect key that the core may be copying through */
	struct ul_shm_qp *qp_by_bit[UL_SHM_DOORBELL_BITS];

	/* Control thread only. */
	struct ul_shm_dev *dev;
	struct ul_list link;
	int doorbell_fd;
	uint64_t wake_id;
	uint64_t bits_taken[UL_SHM_DOORBELL_BITS / 64];
};

/* Which of its CQ's lists a QP is on. */
enum ul_shm_poll_state {
	UL_SHM_UNPOLLED, /* not attached, or its error has been reported */
	UL_SHM_ACTIVE,   /* polled */
	UL_SHM_IDLE,     /* waits for the peer to ring the CQ doorbell */
	UL_SHM_SLEEPING, /* as IDLE, and the peer also writes to the CQ's wake socket */
};

enum ul_shm_tx_state {
	UL_SHM_TX_QUIET,   /* nothing to report */
	UL_SHM_TX_DUE,     /* has something to do in the next poll */
	UL_SHM_TX_WAITING, /* waits for the peer's tail to move */
};

enum ul_shm_cm_state {
	UL_SHM_DIALLED,     /* awaits the connect call */
	UL_SHM_CONNECTING,  /* awaits ACCEPT or REJECT */
	UL_SHM_AWAIT_HELLO, /* awaits HELLO; the caller does not know this QP yet */
	UL_SHM_REQUESTED,   /* awaits the accept or reject call */
	UL_SHM_ACCEPTED,    /* awaits READY */
	UL_SHM_CONNECTED,   /* awaits MAP, UNMAP or the socket's close */
	UL_SHM_ENDED,       /* awaits qp_destroy */
};

/* A place in a ring. */
struct ul_shm_cursor {
	uint8_t *at;
	uint8_t *end;   /* of the ring, without its spill */
	uint32_t stamp; /* of this lap */
	uint32_t lap;   /* the position of @end */
};

/* One scatter entry of a WRITE. */
struct ul_shm_source {
	const uint8_t *data; /* NULL if the peer has mapped the source's file */
	uint64_t offset;
	uint32_t file;
	uint32_t length;
};

/* The WRITE that is being put into the ring. The QP has no send slot until that is finished. */
struct ul_shm_push {
	uint32_t next, count;
	uint32_t request; /* qp->posted before this WRITE was posted */
	uint32_t rkey;
	uint64_t addr, rest;
};

/* A WRITE in the ring, which is finished when the peer's tail reaches @end. */
struct ul_shm_pending_write {
	uint32_t request, end;
};

/* A peer's file, mapped here. A core must set busy_import before it reads @base and @size. */
struct ul_shm_import {
	_Atomic(uint8_t *) base;
	uint64_t size;
};

/* What only WRITEs need. It is a mapping of its own, so an idle QP has none of it resident. */
struct ul_shm_bulk {
	/* Data core only. */
	struct ul_shm_source sources[UL_MAX_SGE];
	struct ul_shm_pending_write writes[UL_SHM_WRITES];
	/* From the core to the control thread: the serial of each file the peer should have. */
	_Atomic uint32_t wanted[UL_SHM_FILES];
	/* From the control thread to the core. */
	struct ul_shm_import imports[UL_SHM_FILES];
	/* Control thread only. */
	uint32_t exported[UL_SHM_FILES];
};

/* The steps in which an idle QP's send ring gives its pages back: see trim.c. */
enum ul_shm_trim {
	UL_SHM_TRIM_NONE,
	UL_SHM_TRIM_ASKED, /* by the control thread */
	UL_SHM_TRIM_LENT,  /* by the core, which offers no send slot meanwhile */
	UL_SHM_TRIM_DONE,
};

struct ul_shm_qp {
	struct ul_qp base;

	/* Data core only, from qp_attach to qp_detach. The most used fields come first. */
	struct ul_shm_cursor tx;
	uint8_t *tx_limit; /* a SEND that ends before this can take the fast path */
	uint8_t *withheld; /* the SEND whose header is withheld (see tx.c), or NULL */
	uint64_t withheld_header;
	uint32_t rung, last_batch; /* base.posted at the last doorbell, and the requests it had */
	uint32_t rung_position, last_bytes; /* the same two, in bytes of the ring */
	uint32_t until_withhold;            /* SENDs until the next one is withheld */
	struct ul_shm_cursor rx;
	struct ul_list poll_link;
	struct ul_shm_side *mine, *theirs;
	struct ul_shm_qp *next_held;
	enum ul_shm_tx_state tx_state;
	uint32_t idle_polls;
	enum ul_shm_poll_state poll_state;
	int error;      /* non-zero once the QP is broken */
	int post_error; /* breaks the QP once the WRITEs before bad_request have finished */
	uint32_t bad_request;
	uint32_t peer_tail; /* as last read */
	uint32_t fence;     /* UL_SHM_FENCE once the peer is asked to fence, else 0 */
	uint32_t first_write, last_write;
	_Atomic uint32_t busy_import; /* 1 + the index of the file being copied from, or 0 */
	struct ul_shm_key *keys;
	struct ul_shm_push push;
	struct ul_shm_distance distance;
	bool ring_lent; /* see trim.c */
	bool streamed;  /* the ring has non-temporal stores that no fence has followed */

	/* Constant once the connection is established. */
	struct ul_shm_dev *dev;
	struct ul_shm_cq *cq;
	struct ul_shm_segment *segment;
	struct ul_shm_cq_doorbell *peer_doorbell;
	uint32_t doorbell_bit, peer_doorbell_bit;
	uint64_t peer_wake_id;
	struct ul_shm_bulk *bulk;
	int sock;

	/* Between the core and the control thread. */
	atomic_bool files_wanted;
	_Atomic enum ul_shm_trim trim;

	/* Control thread only. */
	enum ul_shm_cm_state state;
	bool sock_full, exports;
	struct ul_shm_packet *unsent; /* a HELLO or ACCEPT that is being retried, or NULL */
	int segment_fd;               /* until the HELLO is sent */
	struct ul_list retry_link;
	uint32_t seen_tail, trimmed_tail; /* the peer's tail at the last look, and the last trim */
	uint32_t peer_addr;
	pid_t peer_pid;
	uint64_t deadline_ns; /* for HELLO */
	struct ul_list dev_link, queue_link;
	enum ul_cm_type queued_type;
	int queued_status;
	uint32_t first_window;
	uint64_t import_bytes;
};

static inline struct ul_shm_dev *
ul_shm_dev(struct ul_dev *base)
{
	return UL_CONTAINER(base, struct ul_shm_dev, base);
}

static inline struct ul_shm_cq *
ul_shm_cq(struct ul_cq *base)
{
	return UL_CONTAINER(base, struct ul_shm_cq, base);
}

static inline struct ul_shm_qp *
ul_shm_qp(struct ul_qp *base)
{
	return UL_CONTAINER(base, struct ul_shm_qp, base);
}

/* The NID with address @addr on the device's net. */
static inline uint64_t
ul_shm_nid(const struct ul_shm_dev *dev, uint32_t addr)
{
	return (dev->base.nid & ~(uint64_t)UINT32_MAX) | addr;
}

/* dev.c */
/* epoll_ctl() on the device's set. @tag is a QP, or the device's field that holds @fd. */
int ul_shm_watch(struct ul_shm_dev *dev, int op, int fd, uint32_t events, void *tag);
/* Store @fd in *@field and watch it. @fd may be a negative errno, which is returned. */
int ul_shm_watch_new(struct ul_shm_dev *dev, int *field, int fd);
/* Make the device's fd readable. Thread: any. */
void ul_shm_notify(struct ul_shm_dev *dev);

/* qp.c */
struct ul_shm_qp *ul_shm_qp_create(struct ul_shm_dev *dev, enum ul_shm_cm_state state);
int ul_shm_qp_map_segment(struct ul_shm_qp *qp, int fd, unsigned side);
/* Map the peer's CQ doorbell, and note its features, from its HELLO or ACCEPT. */
int ul_shm_qp_map_peer(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, int doorbell_fd);
/* Have the core visit @qp, even if it is asleep. */
void ul_shm_qp_alert(struct ul_shm_qp *qp);
void ul_shm_qp_hang_up(struct ul_shm_qp *qp);
int ul_shm_qp_setup(struct ul_qp *base, struct ul_cq *cq_base, const struct ul_qp_attr *attr);
void ul_shm_qp_destroy(struct ul_qp *base);

/* handshake.c */
/* Handle one packet, or the end of the socket. True if @event was filled. */
bool ul_shm_qp_read(struct ul_shm_qp *qp, struct ul_cm_event *event);
/* Try again to send qp->unsent, or to export files. */
void ul_shm_qp_retry(struct ul_shm_qp *qp);
int ul_shm_dial(struct ul_dev *base, uint32_t peer_addr, struct ul_qp **handle);
int ul_shm_connect(struct ul_qp *base, const void *data, size_t length);
int ul_shm_accept(struct ul_qp *base, const void *data, size_t length);
void ul_shm_reject(struct ul_qp *base, const void *data, size_t length);

/* cm.c */
/* Make the device's timer fire within @ms. */
void ul_shm_start_timer(struct ul_shm_dev *dev, uint32_t ms);
/* Call ul_shm_qp_retry() shortly. */
void ul_shm_retry_later(struct ul_shm_qp *qp);
bool ul_shm_cm_poll(struct ul_dev *base, struct ul_cm_event *event);

/* trim.c */
/* Control thread: ask for the rings that have become idle, and trim those that cores have lent. */
void ul_shm_find_idle_rings(struct ul_shm_dev *dev);
void ul_shm_trim_rings(struct ul_shm_dev *dev);

/* export.c */
/* Control or slow thread. Memory that cannot be exported gets no backing, and uses the ring. */
int ul_shm_file_get(struct ul_shm_dev *dev, const struct ul_mr_attr *attr,
		    struct ul_shm_backing *backing);
void ul_shm_file_put(struct ul_shm_dev *dev, const struct ul_shm_backing *backing);
/* Control thread: send MAP and UNMAP packets to one peer, or to all that need them. */
void ul_shm_export(struct ul_shm_qp *qp);
void ul_shm_export_all(struct ul_shm_dev *dev);
/* Control thread: handle a MAP, whose file is @fd or was lost (-1), or an UNMAP. */
int ul_shm_import(struct ul_shm_qp *qp, const struct ul_shm_packet *packet, int fd);
void ul_shm_imports_drop(struct ul_shm_qp *qp);

#endif
