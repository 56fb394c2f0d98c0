/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the fake card share. Everything here is guarded by card.lock. */
#ifndef UL_TEST_MLX5_CARD_MODEL_H
#define UL_TEST_MLX5_CARD_MODEL_H

#include <infiniband/verbs.h>
#include <pthread.h>

#include "mlx5/card/card.h"

#define CARD_FDS 1024
#define CARD_QUEUES 2304
#define CARD_KEYS 16384
#define CARD_FIRST_QPN 0x8a1c0U
#define CARD_ANY_QP 0xffffffU
/* The value of a CQ's arm doorbell record while there is no request. */
#define CARD_UNARMED UINT32_MAX
/* The attribute mask of a modify_qp that the fake kernel ignores. */
#define CARD_FOR_LIBMLX5_ONLY (IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY)

enum card_syndrome {
	CARD_LOCAL_LENGTH = 0x01,
	CARD_LOCAL_PROTECTION = 0x04,
	CARD_FLUSHED = 0x05,
	CARD_BIND_FAILED = 0x06,
	CARD_INVALID_REQUEST = 0x12,
	CARD_REMOTE_ACCESS = 0x13,
	CARD_REMOTE_OPERATION = 0x14,
	CARD_NO_ANSWER = 0x15,
	CARD_NO_RECEIVE = 0x16,
};

/* The limits of another family of devices. The ConnectX model still executes its requests. */
struct card_profile {
	const char *name, *device_prefix;
	uint32_t vendor_id;
	uint32_t max_wr, max_cqe, max_sge, max_inline;
	unsigned window_flags; /* kernel flags only; its provider makes no type 2 window */
	uint32_t opcodes;      /* a bit for each enum ibv_wr_opcode that it posts */
	bool refuses_sends_in_error, refuses_receives_in_error;
	/* iWARP's rules follow. */
	bool iwarp;
	bool connects_at_once; /* rdma_connect() itself fails for want of a listener or a port */
	bool dialler_first;
	int reject_status;
};

/* Where an object's events go. */
struct card_events {
	int fd;
	uint32_t written;
};

struct card_cq {
	uint8_t *ring;
	uint32_t *record;
	uint32_t size, produced;
	uint32_t armed_at;
	bool armed, overrun;
	uint64_t user;
	struct card_events completions, async;
};

/* A shared receive queue: a list of WQEs, each of which names the next. */
struct card_srq {
	uint8_t *ring;
	uint32_t *record;
	uint32_t size, limit;
	uint16_t next, taken;
	uint64_t user;
	struct card_events async;
};

struct card_qp {
	uint32_t number, pd, user_index, peer;
	int state; /* enum ibv_qp_state */
	struct card_cq *send_cq, *recv_cq;
	struct card_srq *srq; /* or NULL */
	uint8_t rnr_retry;
	uint8_t *sends, *receives;
	uint32_t *record;
	uint32_t send_blocks, recv_count, recv_stride;
	uint16_t next_block, next_recv;
	bool scatters; /* small messages go into their CQEs */
	bool after_umr, swallows;
	bool must_listen; /* it may not transmit before it has received */
	uint64_t user;
	struct card_events async;
};

struct card_entry {
	uint32_t length, key;
	uint64_t addr;
	uint32_t stride; /* in a repeated pattern */
};

struct card_signature {
	bool on, in_memory;
	uint32_t block, ref_tag;
	uint16_t app_tag;
	uint8_t checked;         /* a bit for each byte of the tuple, from the top */
	uint32_t unset_state[2]; /* PSVs that it awaits a SET_PSV for, or 0 */
	bool muted, count;       /* after a mismatch it is muted until count is toggled */
	uint8_t tuple[8];        /* the tuple being received */
};

enum card_key_kind {
	CARD_MR,
	CARD_WINDOW,
	CARD_INDIRECT,
};

struct card_key {
	enum card_key_kind kind;
	uint32_t pd, qpn;
	uint8_t tag;
	bool free, local_write, remote_write, can_sign;
	uint64_t start, length;
	uint32_t capacity, count;
	uint32_t pattern; /* bytes in one round of the entries, if they repeat */
	struct card_signature signature;
	struct card_entry entries[];
};

struct card {
	pthread_mutex_t lock;
	const struct card_profile *profile; /* NULL for a ConnectX; fixed before the start */
	struct card_lacks lacks;
	struct card_faults faults;
	enum card_defect defect;
	struct card_counters counters;
	bool stall_writes, stall_umrs;
	struct card_cq *cqs[CARD_QUEUES];
	struct card_srq *srqs[CARD_QUEUES];
	struct card_qp *qps[CARD_QUEUES];
	unsigned queues_used; /* no CQ or QP has had this index or a higher one */
	struct card_key *keys[CARD_KEYS];
};

extern struct card card;

static inline bool
card_is_iwarp(void)
{
	return card.profile != NULL && card.profile->iwarp;
}

static inline const char *
card_device_prefix(void)
{
	return card.profile != NULL ? card.profile->device_prefix : "mlx5_";
}

static inline bool
card_suffers(const struct card_qp *qp, enum card_defect defect)
{
	return card.defect == defect && !qp->scatters;
}

/* The big-endian number in @size bytes. */
static inline uint64_t
card_get(const uint8_t *at, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value = value << 8 | at[i];
	return value;
}

static inline uint32_t
card_get32(const uint8_t *at)
{
	return (uint32_t)card_get(at, 4);
}

static inline void
card_put(uint8_t *at, unsigned size, uint64_t value)
{
	for (unsigned i = size; i-- > 0; value >>= 8)
		at[i] = (uint8_t)value;
}

/* card.c */
_Noreturn void card_refuse(const char *what);
#define CARD_REQUIRE(cond) ((cond) ? (void)0 : card_refuse(#cond))
void *card_new(size_t size);
void card_delete(void *object);
struct card_qp *card_qp(uint32_t number);

/* Start both QPs, as iWARP's connection manager does; false if one is not idle. Takes the lock. */
bool card_join(uint32_t dialler_qpn, uint32_t acceptor_qpn);

/* host.c */
void card_make_sysfs(void);

/* kernel.c. Returns an errno. */
int card_ioctl(int fd, void *request);
void card_async_event(struct card_events *to, uint64_t user, int type);
void card_completion_event(struct card_cq *cq);

/* queues.c */
bool card_run_qp(struct card_qp *qp);
void card_run_cq(struct card_cq *cq);
void card_report_mismatch(struct card_qp *qp, uint32_t key, uint16_t syndrome, uint64_t offset);

/* keys.c. Both return a syndrome or 0. */
uint8_t card_umr(struct card_qp *qp, const uint8_t *wqe, uint32_t size);
uint8_t card_set_psv(const uint8_t *wqe);
struct card_key *card_key(uint32_t key);

/* dma.c */
struct card_access {
	struct card_qp *qp;
	bool write, remote;
};

/* Copy through key @number. Returns false, and copies nothing, unless the key allows all of it. */
bool card_move(struct card_access access, uint32_t number, uint64_t addr, uint8_t *bytes,
	       uint32_t length);

#endif
