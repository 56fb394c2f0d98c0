/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two devices in one thread, which is the control thread and the core of both. What they report is
 * recorded and checked against the rules that always hold. WAIT_FOR() polls both. Whatever a case
 * leaves behind is freed.
 */
#ifndef UL_TEST_CONFORMANCE_DEVICES_H
#define UL_TEST_CONFORMANCE_DEVICES_H

#include "conformance/fixture.h"
#include "rig/rig.h"

#define QP_DEPTH 16 /* of both queues, unless a case changes devs.attr */
#define MAX_ENDS 128
#define MAX_AREAS 8
#define ALL_ACCESS (UL_ACCESS_LOCAL_WRITE | UL_ACCESS_REMOTE_WRITE)
#define BIND_ACCESS (UL_ACCESS_LOCAL_WRITE | UL_ACCESS_BIND)

struct message {
	uint32_t length, imm;
	uint64_t digest;
};

/* One end of a connection. */
struct end {
	struct side *side;
	struct end *peer;
	struct ul_qp *qp; /* NULL once destroyed */
	bool attached;
	unsigned events[UL_CM_DEVICE]; /* how many of each type have come */
	struct ul_cm_event event[UL_CM_DEVICE];
	int error;         /* of its first UL_WC_ERROR */
	unsigned sent_wcs; /* UL_WC_SENT completions */
	unsigned sent;     /* messages that end_send() has posted */
	unsigned received; /* messages in the inbox */
	struct message *inbox;
};

/* Registered memory, zeroed at first, with an unregistered page of zeros on either side. */
struct area {
	struct side *side;
	uint8_t *bytes;
	size_t size;
	struct ul_mr *mr; /* NULL once deregistered */
	int fd;
};

struct side {
	struct ul_dev *dev;
	struct ul_cq *cq;
	bool paused;       /* devices_poll() leaves its CQ alone */
	unsigned overruns; /* errors without a QP */
	struct end ends[MAX_ENDS];
	unsigned end_count;
	struct area areas[MAX_AREAS];
	unsigned area_count;
	struct area *outbox; /* for messages too large for a slot */
	struct ul_key *key;  /* an indirect key of the case's, which devices_close() unmaps */
	bool key_mapped;
};

struct devices {
	const struct fixture *fixture;
	const struct ul_driver *ops;
	struct ul_dev_caps caps;
	struct ul_qp_attr attr;
	struct side a, b; /* a dials b */
};

extern struct devices devs;

/* Every case starts with one of these. The second makes a connection and returns a's end. */
void devices_open(void);
struct end *devices_connect(void);
void side_open(struct side *side, const struct ul_dev_config *config);
void devices_close(void);

/* Take each side's events and completions once; true if there were any. */
bool devices_poll(void);
/* Poll for long enough that what must not happen would have. */
void devices_settle(void);

/* The steps of a connection, each waiting for its event. */
struct end *end_dial(struct side *from, uint32_t addr);
void end_setup(struct end *end);
struct end *end_request(struct end *dialler, const void *data, size_t length);
void end_accept(struct end *acceptor, const void *data, size_t length);
void end_attach(struct end *end);
/* All those steps, from a to b; the first leaves both ends unattached. */
struct end *end_establish(void);
struct end *end_connect(void);
void end_destroy(struct end *end);
/* The connection has had its last event. */
bool end_is_over(const struct end *end);

struct area *area_new(struct side *side, size_t size, unsigned access);
/* The same in a sealed memfd. */
struct area *area_new_shared(struct side *side, size_t size, unsigned access);
void area_deregister(struct area *area);
struct ul_sge area_sge(const struct area *area, size_t offset, size_t length);

void fill_nonzero(void *bytes, size_t length, uint64_t seed);
uint64_t digest_of(const void *bytes, size_t length);

/*
 * Post the end's next numbered message, once there is room at both ends. No doorbell.
 * This and end_expect() leave out immediate data on a device that has none.
 */
void end_send(struct end *end, uint32_t length, uint32_t imm, unsigned flags);
/* Wait for message @number, and check that it is the peer's of that number. */
void end_expect(struct end *end, unsigned number, uint32_t length, uint32_t imm);
/* A message goes from @end to its peer, so all that was posted before has taken effect. */
void end_flush(struct end *end);

/* The WRITE must fail its QP, and no request that was posted after it may run. */
void expect_refused_write(struct end *end, struct ul_sge sge, uint64_t addr, uint32_t rkey);

#endif
