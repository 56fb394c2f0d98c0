/* SPDX-License-Identifier: BSD-3-Clause */
/* The private data of connect, accept and reject. */
#ifndef UL_O2IB_CONNPARAMS_H
#define UL_O2IB_CONNPARAMS_H

#include "link/o2ib/wire.h"

#define O2IB_CONNPARAMS_SIZE 56U
#define O2IB_EXT_SIZE 20U
#define O2IB_REJECT_SIZE 24U

/*
 * A CONNREQ asks for features in its credits byte, which kernels ignore. A ulnet acceptor grants
 * them in an extension at the end of its CONNACK.
 */
enum o2ib_feature {
	O2IB_FEATURE_DEEP = 0x01,    /* ext_depth may exceed the offered depth */
	O2IB_FEATURE_COMPACT = 0x02, /* messages take the compact form */
	/* SENDs have no immediate data. The acceptor sets this if either device cannot send any. */
	O2IB_FEATURE_UNNUMBERED = 0x04,
	O2IB_FEATURE_STATUSES = 0x08, /* an answer in the kernel's form can carry a failure */
	O2IB_FEATURE_ULNET = 0x40,    /* control messages; every other feature needs this */
};

/* A CONNREQ or a CONNACK. */
struct o2ib_connparams {
	struct o2ib_head head;
	uint16_t depth, max_frags;
	uint32_t max_msg_size;
	uint16_t features;
	uint16_t core; /* 1 + the index of the sender's core; 0 in a CONNREQ that is not @own */
	/*
	 * A CONNREQ of O2IB_OWN_VERSION, which a kernel rejects without a trace. It may come from a
	 * process NID, and ask for a core of the acceptor.
	 */
	bool own;
	uint16_t wanted_core; /* 1 + its index, or 0 for any */
	/* The extension of a CONNACK that has O2IB_FEATURE_ULNET. */
	uint16_t ext_depth;
	uint32_t timeout_ms;
	uint32_t msg_size; /* the largest SEND that the acceptor takes */
};

enum o2ib_reason {
	O2IB_REJECT_RACE = 1,
	O2IB_REJECT_RESOURCES = 2,
	O2IB_REJECT_FATAL = 3,
	O2IB_REJECT_VERSION = 4,
	O2IB_REJECT_STALE = 5,
	O2IB_REJECT_FRAGS = 6,
	O2IB_REJECT_DEPTH = 7,
	O2IB_REJECT_STARTING = 9,
	O2IB_REJECT_CORE = 64, /* ulnet's own: the wanted core takes no connections */
};

struct o2ib_reject {
	uint16_t version; /* O2IB_OWN_VERSION if ulnet rejects a CONNREQ of that version */
	uint8_t reason;
	uint64_t incarnation;
	uint16_t depth, max_frags;
};

/*
 * Returns the length, at most O2IB_CONNPARAMS_SIZE + O2IB_EXT_SIZE. Only a CONNACK with the
 * extension gets a checksum: any other message may reach a kernel, which could refuse the checksum.
 */
uint32_t o2ib_connparams_encode(uint8_t *wire, const struct o2ib_connparams *connparams,
				bool checksum);

/* Returns NULL, or what is malformed. The caller checks the NIDs and incarnations. */
const char *o2ib_connparams_decode(const uint8_t *wire, uint32_t length, enum o2ib_type type,
				   bool checksum, struct o2ib_connparams *connparams);

void o2ib_reject_encode(uint8_t wire[O2IB_REJECT_SIZE], const struct o2ib_reject *reject);
bool o2ib_reject_decode(const uint8_t *wire, uint32_t length, struct o2ib_reject *reject);

#endif
