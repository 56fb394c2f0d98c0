/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A raw node that plays Lustre's kernel, one message at a time. It posts exactly 2Q + 2 receives
 * and keeps the kernel's credit counters. It fails the case if the engine overspends, returns
 * too many credits, or shows it anything of ulnet's extensions.
 */
#ifndef UL_TEST_O2IB_KERNEL_H
#define UL_TEST_O2IB_KERNEL_H

#include "packet.h"
#include "pair.h"
#include "sim/raw.h"

struct kernel {
	struct sim_raw *raw;
	struct sim_node *node;
	uint64_t incarnation;
	bool big_endian;
	uint8_t *memory; /* 2 MiB that peers may write */
	uint32_t rkey;
};

struct kconn {
	struct kernel *kernel;
	struct ul_qp *qp;
	struct direction out, in;
	uint32_t depth;
	uint32_t send, owed;
	uint32_t granted; /* credits that the engine has */
	unsigned noops;   /* received, and otherwise passed over */
	struct ul_list inbox;
	/* The case's to set. */
	bool keeps_credits; /* it returns no credits */
};

struct kernel *add_kernel(void);

/* The way from the kernel to @node, as a CONNREQ has it before the incarnation is known. */
struct direction direction_to(const struct kernel *kernel, const struct sim_node *node);

/* Dial with this private data. NULL if it is rejected; either way @answer is set. */
struct kconn *kernel_try(struct kernel *kernel, struct sim_node *node, struct packet request,
			 struct packet *answer);

/* The reason with which @request is rejected, or 0 if it is accepted. */
unsigned kernel_refused(struct kernel *kernel, struct sim_node *node, struct packet request);

struct kconn *kernel_dial(struct kernel *kernel, struct sim_node *node, uint16_t depth);

/* A dial of the engine's that awaits its answer. */
struct incoming {
	struct kernel *kernel;
	struct ul_qp *qp;
	struct packet request;
	struct direction back;
};

/* Its qp is NULL if none comes within @ms. */
struct incoming kernel_listen(struct kernel *kernel, uint64_t ms);
void incoming_reject(const struct incoming *incoming, struct packet reject);
struct kconn *incoming_answer(const struct incoming *incoming, struct packet ack);

/* Take the next dial, and grant what it offers. */
struct kconn *kernel_accept(struct kernel *kernel);

/* Send it with the credits owed, once there is a credit for it if it needs one. */
void kconn_send(struct kconn *conn, struct packet packet);

/* Send it as it is. */
void kconn_inject(struct kconn *conn, struct packet packet);

/* Run for @ms, or until a message other than a NOOP is there; returns whether one is. */
bool kconn_wait(struct kconn *conn, uint64_t ms);

/* The next such message, which must be of @type. Its credits byte is cleared. */
struct packet kconn_next(struct kconn *conn, uint8_t type);

/* The next one must be exactly this. */
void kconn_expect(struct kconn *conn, struct packet want);

/* The sink that a PUT_ACK or GET_REQ offers in one fragment. */
struct sink sink_in(const struct packet *packet);

/* Write to every fragment of a PUT_ACK or GET_REQ in turn, as far as @length goes. */
void kconn_write(struct kconn *conn, const struct packet *offer, const uint8_t *data,
		 uint32_t length);

/* A whole PUT by rendezvous, without its ACK. */
void kconn_put_bulk(struct kconn *conn, struct lnet lnet);

/* Answer the engine's next message, an immediate GET, by @via. */
void kconn_reply(struct kconn *conn, struct kconn *via, uint32_t length);

/* A sink in the kernel's memory, which is cleared; and whether that then holds @data only. */
struct sink kernel_sink(struct kernel *kernel, uint32_t length, uint32_t count);
bool kernel_holds(struct sink sink, const uint8_t *data, uint32_t length);

static inline bool
kconn_is_closed(const struct kconn *conn)
{
	return sim_qp_info(conn->qp).broken;
}

#endif
