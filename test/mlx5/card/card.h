/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two ConnectX cards on one link, for a process that has none. The packaged libibverbs and libmlx5
 * run unchanged over a fake of the kernel's interface; librdmacm is replaced; and a model carries
 * out the queues. It shares no code or constant with drivers/mlx5, and it aborts on a WQE that no
 * card would take. With a profile they imitate another family of devices. Thread: any.
 */
#ifndef UL_TEST_MLX5_CARD_CARD_H
#define UL_TEST_MLX5_CARD_CARD_H

#include "util/base.h"

/* Features that the cards lack. A change applies to devices that are opened afterwards. */
struct card_lacks {
	bool devx;
	bool tag_updates;
	bool signatures;
	bool blueflame;  /* and so thread domains */
	bool large_wqes; /* 512 bytes at most, not 1024 */
	bool ethernet;   /* the link is InfiniBand */
	bool shared_receives;
	bool link;          /* the port is down */
	bool mismatch_qpns; /* the report of a wrong T10 tuple names only the key */
};

/* Totals since the start, except objects and pinned. */
struct card_counters {
	uint64_t sends, writes, binds, invalidations;
	uint64_t lists, nested_lists; /* configured by UMR */
	uint64_t blocks_signed, blocks_checked, mismatches;
	uint64_t errors;       /* completions, other than flushes */
	uint64_t terminations; /* of iWARP connections, for a broken rule */
	uint64_t registrations, relaxed_registrations;
	uint64_t inline_sends;
	uint64_t empty_srqs; /* SENDs that had to be retried for want of a shared receive */
	uint64_t objects;
	uint64_t pinned; /* bytes of the MRs and rings that exist now, in whole pages */
};

/* Faults that each happen once. Zero means none. */
struct card_faults {
	uint32_t flip_at;       /* 1 + the offset of a byte to damage, in a WRITE that long */
	uint8_t write_syndrome; /* a WRITE fails with this */
	bool lose_write;        /* a WRITE completes, and has no effect */
	uint8_t umr_syndrome;   /* a UMR on an indirect key fails with this */
};

/* Lasting defects. Most spare QPs with scatter-to-CQE, which the verbs driver's have. */
enum card_defect {
	CARD_SOUND,
	CARD_HANGS,
	CARD_REFUSES_TO_CONNECT,
	CARD_FAILS_SENDS,
	CARD_DAMAGES_INLINE_DATA,
	CARD_DAMAGES_FETCHED_SENDS,
	CARD_RAISES_NO_EVENTS,
	CARD_DROPS_WRITES,
	CARD_FAILS_BINDS,
	CARD_KEEPS_WINDOWS,
	CARD_FAILS_UMRS,
	CARD_HANGS_ON_UMRS,
	CARD_KEEPS_INDIRECT_KEYS,
	CARD_HIDES_MISMATCHES,
};

/* The options of the last resolved route. -1 is an option that was not set. */
struct card_dial {
	int tos, ack_timeout;
};

/* A CQE for card_complete() to inject. */
struct card_cqe {
	uint8_t opcode, syndrome;
	uint32_t length, imm;
};

/* Before card_start(): bnxt_re, irdma (in iWARP mode), cxgb4 or siw. False if @name is none. */
bool card_use_profile(const char *name);
/* Before any call to libibverbs. Without a @thread the queues move only in card_step(). */
void card_start(bool thread);
/* The address of card 0 or 1, in host order. It depends on the PID, so tests can run at once. */
uint32_t card_address(unsigned index);

/* Advance every queue a little; true if any had work. */
bool card_step(void);

void card_set_lacks(struct card_lacks lacks);
void card_set_faults(struct card_faults faults);
void card_set_defect(enum card_defect defect);
struct card_counters card_counters(void);
struct card_dial card_latest_dial(void);
/* The next @count iWARP connects find that the host's TCP has their source port. */
void card_occupy_ports(unsigned count);
/* Listeners are told, the next bind finds the address gone, and @listens find the port taken. */
void card_lose_address(unsigned listens);
/* While set, WRITEs, or UMRs on indirect keys, are not executed, and block later WQEs. */
void card_stall(bool writes, bool umrs);
/* Tell both ends of every connection that the other has left. */
void card_disconnect(void);

/* From now on this QP's WQEs succeed, whatever they say, and have no effect. */
void card_swallow(uint32_t qpn);
/* Inject a CQE. It consumes the QP's next receive, unless it is a send error. */
void card_complete(uint32_t qpn, struct card_cqe made);

#endif
