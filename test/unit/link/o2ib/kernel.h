/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A mock of Lustre's kernel, which a case drives one message at a time. The mock posts exactly 2 *
 * depth + 2 receives and keeps the kernel's credit counters. It fails the case if the engine sends
 * without a credit, returns too many credits, or uses one of ulnet's extensions.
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

/* The mock kernel's end of a connection. */
struct kconn {
	struct kernel *kernel;
	struct ul_qp *qp;
	struct direction out, in;
	uint32_t depth;
	uint32_t send, owed;
	uint32_t granted; /* credits that the engine has */
	unsigned noops;   /* NOOPs received; they skip the inbox */
	struct ul_list inbox;
	/* A case may set this. */
	bool keeps_credits; /* never return a credit to the engine */
};

struct kernel *add_kernel(void);

/* The addresses of a CONNREQ to @node, whose incarnation the kernel does not know yet. */
struct direction direction_to(const struct kernel *kernel, const struct sim_node *node);

/* Dial with @request as private data. Returns NULL on a reject. Sets @answer either way. */
struct kconn *kernel_try(struct kernel *kernel, struct sim_node *node, struct packet request,
			 struct packet *answer);

/* The reason with which @request is rejected, or 0 if it is accepted. */
unsigned kernel_refused(struct kernel *kernel, struct sim_node *node, struct packet request);

struct kconn *kernel_dial(struct kernel *kernel, struct sim_node *node, uint16_t depth);

/* A CONNREQ from the engine, which the case has yet to accept or reject. */
struct incoming {
	struct kernel *kernel;
	struct ul_qp *qp;
	struct packet request;
	struct direction back;
};

/* Wait for the engine to dial. The result's qp is NULL if no dial comes within @ms. */
struct incoming kernel_listen(struct kernel *kernel, uint64_t ms);
void incoming_reject(const struct incoming *incoming, struct packet reject);
struct kconn *incoming_answer(const struct incoming *incoming, struct packet ack);

/* Take the next dial, and grant what it offers. */
struct kconn *kernel_accept(struct kernel *kernel);

/* Send @packet with the credits owed. If its type costs a credit, first wait for one. */
void kconn_send(struct kconn *conn, struct packet packet);

/* Send @packet unchanged, with no credit accounting. */
void kconn_inject(struct kconn *conn, struct packet packet);

/* Run for up to @ms, and return whether a message other than a NOOP has arrived. */
bool kconn_wait(struct kconn *conn, uint64_t ms);

/* Take the next message, which must be of @type. Its credits byte is cleared. */
struct packet kconn_next(struct kconn *conn, uint8_t type);

/* Take the next message, which must equal @want. */
void kconn_expect(struct kconn *conn, struct packet want);

/* The sink that a PUT_ACK or GET_REQ offers in one fragment. */
struct sink sink_in(const struct packet *packet);

/* Write to every fragment of a PUT_ACK or GET_REQ in turn, as far as @length goes. */
void kconn_write(struct kconn *conn, const struct packet *offer, const uint8_t *data,
		 uint32_t length);

/* Send a PUT by rendezvous, from PUT_REQ to PUT_DONE. Any ACK is left in the inbox. */
void kconn_put_bulk(struct kconn *conn, struct lnet lnet);

/* Take an immediate GET from @conn, and send its REPLY on @via. */
void kconn_reply(struct kconn *conn, struct kconn *via, uint32_t length);

/* Clear a sink of @count fragments in the kernel's memory. */
struct sink kernel_sink(struct kernel *kernel, uint32_t length, uint32_t count);
/* Whether @sink starts with @data, and its remainder and gaps are still clear. */
bool kernel_holds(struct sink sink, const uint8_t *data, uint32_t length);

static inline bool
kconn_is_closed(const struct kconn *conn)
{
	return sim_qp_info(conn->qp).broken;
}

#endif
