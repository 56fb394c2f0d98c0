/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between the o2ib protocol and an RDMA device: reliable connections that carry SENDs
 * and WRITEs, modelled on verbs and rdma_cm. test/conformance checks every driver against it.
 *
 * "Control" calls come from the control thread and never wait for a peer. "Core" calls come from
 * the one data core that owns the completion queue; they take no lock, allocate nothing and make no
 * system call of their own, except to wake a sleeping thread.
 */
#ifndef UL_DRIVERS_DRIVER_H
#define UL_DRIVERS_DRIVER_H

#include "util/base.h"

/* Every driver carries a SEND of 8 KiB and its headers, or of caps.slot_size if that is more. */
#define UL_MSG_SIZE (8192 + 512)
#define UL_SLOT_MIN 256 /* the limits of caps.slot_size */
#define UL_SLOT_MAX (32768 + 512)
#define UL_FILL_MIN 256
#define UL_MAX_SGE 32

/* rdma_cm's limits on private data. A receiver may see it padded with zeros to these sizes. */
#define UL_CONNECT_DATA 56
#define UL_ACCEPT_DATA 196
#define UL_REJECT_DATA 148

struct ul_driver;

struct ul_dev_config {
	uint64_t nid; /* type << 48 | net number << 32 | address */
	/*
	 * Choose a local address that reaches @nid, or any address if @nid's address is 0
	 * (ULNET_NET_TOWARD).
	 */
	bool pick_address;
	bool privileged_source; /* dial from a port below 1024 */
	bool dial_only;         /* until listen, any port will do if no such port can be had */
	uint16_t port;          /* the service port, for listening and dialling */
	uint8_t retry_count, rnr_retry_count;
	uint8_t ack_timeout;   /* 0: the driver chooses */
	uint8_t tos;           /* 0: the system's default */
	bool relaxed_ordering; /* the device may reorder its writes before a completion */
	uint32_t idle_ms; /* memory that a burst took is freed after this long; 0 for a default */
	/* For a self-test only: open this RDMA device and port, with no NID and no connections. */
	const char *device;
	uint8_t device_port;
	void *ctx; /* from struct ul_env */
};

struct ul_dev_caps {
	uint64_t max_mr_size;
	uint32_t max_wr;       /* the limit on send_depth, and on recv_depth */
	uint32_t max_cqe;      /* see ul_qp_cq_entries() */
	uint32_t max_sge;      /* of one WRITE, at most UL_MAX_SGE */
	uint32_t slot_size;    /* UL_SLOT_MIN to UL_SLOT_MAX */
	uint32_t max_indirect; /* most entries of an indirect key; 0 without such keys */
	bool integrity;        /* indirect keys can add and check T10 tuples */
	bool windows;          /* type 2 memory windows */
	bool window_bounds;    /* the device enforces a window's bounds */
	bool list_windows;     /* bind_list works */
	bool receive_ring;     /* messages arrive in a ring, so posted receives cost nothing */
	bool shared_receives;  /* the QPs of a CQ share receives: see struct ul_qp_attr */
	bool any_memory;   /* an MR of UL_ANY_MEMORY bytes at address 0 covers the whole process */
	bool no_immediate; /* SENDs cannot carry immediate data, as on iWARP */
	bool local_completion; /* a request completes when sent, not when acknowledged */
	bool dialler_first; /* an acceptor's requests wait until the dialler has sent a message */
	bool has_ports;     /* events report the peer's real source port */
};

/* A driver embeds each of these in its own object. */
struct ul_dev {
	const struct ul_driver *ops;
	struct ul_dev_caps caps;
	uint64_t nid;  /* the NID that was claimed */
	int numa_node; /* or -1 */
	int fd;        /* readable whenever cm_poll has something to do; -1 if simulated */
	char name[64];
};

struct ul_cq {
	const struct ul_driver *ops;
	int fd; /* see cq_arm */
};

struct ul_qp {
	/*
	 * The send slot: where to build the next SEND, with room for caps.slot_size bytes and
	 * aligned to 4. It is NULL while the send queue is full; a UL_WC_SENT then follows when
	 * there is room. Non-NULL guarantees room for one write or invalidate, or for a bind and a
	 * send. Every post may move the slot. A peer may be able to change the slot's bytes, so
	 * never read them back.
	 */
	void *slot;
	uint32_t posted;    /* work requests so far: each send and write, and any bind or
			     * invalidate that the driver does not carry out at once */
	uint32_t completed; /* how many of them have completed, in order; stops at an error */
	const struct ul_driver *ops;
	void *user; /* for the caller's own use; set before qp_attach */
};

enum ul_access {
	UL_ACCESS_LOCAL_WRITE = 1,  /* without it, read-only memory can be registered */
	UL_ACCESS_REMOTE_WRITE = 2, /* through the MR's own rkey; needs LOCAL_WRITE */
	UL_ACCESS_BIND = 4,         /* through windows and indirect keys; needs LOCAL_WRITE */
};

struct ul_mr_attr {
	void *addr;
	uint64_t length;
	unsigned access;
	/* The sealed memfd mapped at addr, which peers on shm may map to read; otherwise -1. */
	int fd;
	uint64_t fd_offset;
	bool fd_unsealed; /* it is a file of DPDK's, which has no seals but is never truncated */
};

#define UL_ANY_MEMORY UINT64_MAX

/* Peers and scatter entries address an MR by virtual address. */
struct ul_mr {
	uint32_t lkey, rkey;
};

/* A memory window or an indirect key. Both fields are valid after bind or key_map. */
struct ul_key {
	uint32_t rkey; /* its low byte is a tag that changes with every use */
	uint64_t addr; /* the remote address of the first byte */
};

struct ul_sge {
	uint64_t addr;
	uint32_t length; /* never 0 */
	uint32_t lkey;
};

/* T10 protection for an indirect key, whose addresses and lengths then count wire bytes. */
struct ul_protection {
	uint32_t block_size; /* 512 or 4096 */
	uint32_t blocks;
	uint32_t unchecked; /* enum ulnet_pi_field */
	uint32_t ref_tag;   /* of the first block */
	uint16_t app_tag;
	/*
	 * True: tuples that a peer writes are checked. False: key->rkey serves as a source's lkey,
	 * and the device adds the tuples.
	 */
	bool sink;
};

enum ul_cm_type {
	UL_CM_RESOLVED,     /* a dial has resolved its route: qp_setup, then connect */
	UL_CM_REQUEST,      /* a new qp, with data: qp_setup and accept, or reject */
	UL_CM_ESTABLISHED,  /* on the dialling side, with the acceptor's data */
	UL_CM_REJECTED,     /* by the peer's reject call, with its data */
	UL_CM_FAILED,       /* -ECONNREFUSED no listener, -ESTALE retry at once, or another errno */
	UL_CM_DISCONNECTED, /* the peer left or died; what it sent before can still be polled */
	UL_CM_DEVICE,       /* no qp: dev_state may have changed */
};

struct ul_cm_event {
	enum ul_cm_type type;
	int status;
	struct ul_qp *qp;
	uint32_t peer_addr; /* REQUEST: the source address that the device saw */
	uint16_t peer_port;
	uint16_t length;
	uint8_t data[UL_ACCEPT_DATA];
};

enum ul_dev_state {
	UL_DEV_UP,
	UL_DEV_LINK_DOWN, /* it may come back by itself */
	UL_DEV_GONE,      /* removed, dead, or no longer has the address: open another */
};

struct ul_qp_attr {
	uint32_t send_depth; /* work requests; at least 4 */
	/*
	 * The most messages that the peer sends ahead of our cq_release. The driver keeps this many
	 * receives posted, except with caps.shared_receives. Then the CQ has a shared receive
	 * queue, which the driver grows with the load, up to the sum of its QPs' recv_depth, and
	 * shrinks afterwards. A SEND that finds that queue empty is retried until it finds a
	 * receive.
	 */
	uint32_t recv_depth;
	int numa_node;
};

/* The entries of its CQ that a QP takes. The driver itself adds room for shared receives. */
static inline uint32_t
ul_qp_cq_entries(const struct ul_dev_caps *caps, const struct ul_qp_attr *attr)
{
	return attr->send_depth + (caps->shared_receives ? 0 : attr->recv_depth);
}

enum ul_wc_type {
	UL_WC_RECV,
	UL_WC_SENT,  /* qp->completed or qp->slot has changed */
	UL_WC_ERROR, /* the QP is broken; with qp NULL, the CQ overran and broke all its QPs */
};

struct ul_wc {
	struct ul_qp *qp;
	/*
	 * RECV: the message, aligned to 8 and valid until cq_release. UL_SLOT_MIN bytes are
	 * readable whatever its length. An shm peer can change it meanwhile: read each field once.
	 */
	const void *data;
	uint32_t length; /* at most UL_MSG_SIZE or caps.slot_size, whichever is more */
	uint32_t imm;    /* 0 if the SEND had none */
	int32_t status;  /* ERROR: -EACCES for a refused key, -ETIMEDOUT, -ECONNRESET, -EPROTO... */
	uint32_t type;
};

enum ul_post_flag {
	UL_POST_SIGNAL = 1, /* report this completion promptly; others may be delayed */
	UL_POST_IMM = 2,    /* not with caps.no_immediate */
};

struct ul_driver {
	const char *name;

	/*
	 * Control. open and listen set the error text, naming cause and fix. open gives -ENOTSUP
	 * for a device that needs another driver.
	 */
	int (*open)(const struct ul_dev_config *config, struct ul_dev **dev);
	void (*close)(struct ul_dev *dev); /* after all its CQs, QPs, MRs and keys are gone */
	/*
	 * Claim the NID and take connections; -EADDRINUSE if the NID is taken. A device can dial
	 * without this call, or make it later. Only shm claims its NID in open already.
	 */
	int (*listen)(struct ul_dev *dev);
	void (*unlisten)(struct ul_dev *dev); /* releases the NID; may be repeated */
	enum ul_dev_state (*dev_state)(struct ul_dev *dev);
	/* Do the driver's own control work; true if @event was filled. */
	bool (*cm_poll)(struct ul_dev *dev, struct ul_cm_event *event);

	int (*cq_create)(struct ul_dev *dev, uint32_t entries, int numa_node, struct ul_cq **cq);
	void (*cq_destroy)(struct ul_cq *cq); /* its QPs are gone and no core polls it */

	int (*dial)(struct ul_dev *dev, uint32_t peer_addr, struct ul_qp **qp);
	/* Create the queues and post the receives, while the core may be polling @cq. */
	int (*qp_setup)(struct ul_qp *qp, struct ul_cq *cq, const struct ul_qp_attr *attr);
	/*
	 * With caps.shared_receives, at most once between qp_setup and qp_attach. While the QP
	 * exists, keep @receives more in the shared queue whatever the load, as for a kernel's
	 * credits.
	 */
	int (*qp_reserve)(struct ul_qp *qp, uint32_t receives);
	int (*connect)(struct ul_qp *qp, const void *data, size_t length);
	int (*accept)(struct ul_qp *qp, const void *data, size_t length);
	void (*reject)(struct ul_qp *qp, const void *data, size_t length); /* then qp_destroy */
	/*
	 * Disconnect and free a QP that is not attached, and its windows, without waiting for any
	 * completion. Afterwards the device touches no memory for this QP, and no event names it.
	 */
	void (*qp_destroy)(struct ul_qp *qp);
	/* A window lasts as long as its QP. This may be called while the QP is attached. */
	int (*window_create)(struct ul_qp *qp, struct ul_key **window);

	/*
	 * Control or slow thread, or both concurrently. -EFAULT: unmapped. -ENOMEM: memlock limit.
	 */
	int (*mr_reg)(struct ul_dev *dev, const struct ul_mr_attr *attr, struct ul_mr **mr);
	/* No window or key may be bound to @mr. On return no peer can write through @mr. */
	void (*mr_dereg)(struct ul_dev *dev, struct ul_mr *mr);
	int (*key_create)(struct ul_dev *dev, struct ul_key **key);
	void (*key_destroy)(struct ul_dev *dev, struct ul_key *key);

	/*
	 * Control. An indirect key lets any QP's peer write to a scatter list as one range.
	 * -ENOTSUP if the device cannot map this list now: the caller then uses a bounce buffer.
	 */
	int (*key_map)(struct ul_dev *dev, struct ul_key *key, const struct ul_sge *sge,
		       unsigned count);
	void (*key_unmap)(struct ul_dev *dev, struct ul_key *key); /* takes effect at once */
	/*
	 * With caps.integrity: key_map for blocks that carry tuples on the wire. The list holds
	 * only the data. A sink's list may be longer than the data; the excess is not touched.
	 */
	int (*key_protect)(struct ul_dev *dev, struct ul_key *key, const struct ul_sge *sge,
			   unsigned count, const struct ul_protection *protection);
	/*
	 * Any thread, after key_unmap of a sink's key. Check the first @blocks, which the peer
	 * claims to have written. Returns 0, or the first wrong enum ulnet_pi_field and its
	 * *@block. An unwritten block counts as a wrong guard, even if guards are unchecked. A
	 * mismatch does not stop a WRITE, and is seen only once a later SEND has been polled.
	 */
	uint32_t (*key_check)(const struct ul_key *key, uint32_t blocks, uint32_t *block);
	/* The tuples that arrived, as an array that is valid until the key is mapped again. */
	const void *(*key_tuples)(const struct ul_key *key);

	/*
	 * With caps.any_memory, before that MR is used for the memory from @start to @end. If all
	 * of it is readable, and for @write writable, returns the end of such memory as far as is
	 * known; otherwise 0. Any thread. It makes a system call, but waits for no other thread.
	 */
	uintptr_t (*mapped_until)(const struct ul_dev *dev, uintptr_t start, uintptr_t end,
				  bool write);

	/* Core, after ESTABLISHED. Messages that arrived earlier are reported from now on. */
	void (*qp_attach)(struct ul_qp *qp);
	/*
	 * Core, but not between cq_poll and cq_release. No completion names the QP afterwards.
	 * Unfinished WRITEs may or may not land, but the peer is never told that a WRITE is done if
	 * the WRITE's source was changed after qp_destroy.
	 */
	void (*qp_detach)(struct ul_qp *qp);

	/*
	 * Core; each needs qp->slot to be non-NULL. They cannot fail: errors come as UL_WC_ERROR.
	 * Requests take effect in order, and at the latest after the next doorbell. Memory they
	 * refer to is in use until they complete.
	 */
	void (*send)(struct ul_qp *qp, uint32_t length, uint32_t imm,
		     unsigned flags); /* sends the slot */
	/* Copy the last UL_FILL_MIN or more bytes of a SEND into the slot. If NULL, use memcpy().
	 */
	void (*fill_slot)(struct ul_qp *qp, void *to, const void *from, uint32_t length);
	/*
	 * SEND from registered memory. Only for a driver whose caps.slot_size is less than
	 * UL_MSG_SIZE.
	 */
	void (*send_from)(struct ul_qp *qp, const struct ul_sge *sge, uint32_t imm, unsigned flags);
	/* With a @count of 0 the peer's adapter only acknowledges it, and ignores @addr and @rkey.
	 */
	void (*write)(struct ul_qp *qp, const struct ul_sge *sge, unsigned count, uint64_t addr,
		      uint32_t rkey, unsigned flags);
	/* Bind an unbound window to part of an MR. Any SEND posted later may carry its rkey. */
	void (*bind)(struct ul_qp *qp, struct ul_key *window, struct ul_mr *mr, void *addr,
		     uint32_t length);
	/*
	 * With caps.list_windows: as bind, but to a scatter list of any length, which must stay
	 * unchanged while the window is bound.
	 */
	void (*bind_list)(struct ul_qp *qp, struct ul_key *window, const struct ul_sge *sge,
			  unsigned count);
	/* Invalidate a bound window. True if done at once; else when this request completes. */
	bool (*invalidate)(struct ul_qp *qp, struct ul_key *window);
	void (*doorbell)(struct ul_qp *qp); /* needs no slot */

	/* Core. Poll up to @max completions. The work is bounded, and idle QPs add none. */
	unsigned (*cq_poll)(struct ul_cq *cq, struct ul_wc *wc, unsigned max);
	/* Call after each cq_poll that returned completions: it reposts their receive buffers. */
	void (*cq_release)(struct ul_cq *cq);
	/*
	 * Core, before it sleeps. False if there is something to poll; otherwise cq->fd turns
	 * readable when there is. Either way cq_disarm comes before the next cq_poll.
	 */
	bool (*cq_arm)(struct ul_cq *cq);
	void (*cq_disarm)(struct ul_cq *cq);
};

/* Whether this host's processor needs relaxed ordering for a card's full bandwidth. */
bool ul_cpu_prefers_relaxed_ordering(void);

extern const struct ul_driver ul_mlx5_driver;
extern const struct ul_driver ul_shm_driver;
extern const struct ul_driver ul_verbs_driver;

#endif
