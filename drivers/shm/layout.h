/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What two shm devices share: memory layouts and socket packets, in the host's byte order.
 * A peer can change any of it at any time. Changing a layout takes a new UL_SHM_VERSION.
 */
#ifndef UL_DRIVERS_SHM_LAYOUT_H
#define UL_DRIVERS_SHM_LAYOUT_H

#include "driver.h"

#define UL_SHM_MAGIC 0x6d68736cU
#define UL_SHM_VERSION 2

#define UL_SHM_LINE 64U
#define UL_SHM_FILES 256U /* memfds that one device can export to its peers at a time */

/*
 * A ring is a sequence of records, each starting on a cache line. A record near the end runs on
 * into the spill area, and the next starts at 0. A position counts bytes, UL_SHM_RING for each lap.
 */
#define UL_SHM_RING (256U * 1024)
#define UL_SHM_SPILL (36U * 1024)
#define UL_SHM_HEADER 8U
#define UL_SHM_CHUNK (32U * 1024)  /* the most data in one UL_SHM_WRITE_INLINE */
#define UL_SHM_SLICE (256U * 1024) /* the most data in one UL_SHM_WRITE_MAPPED */

enum ul_shm_kind {
	UL_SHM_SEND,         /* the message follows the header */
	UL_SHM_WRITE_INLINE, /* struct ul_shm_write; the data starts on the next cache line */
	UL_SHM_WRITE_MAPPED, /* struct ul_shm_write; the data is in an exported file */
};

/*
 * A prefetch hint in the upper bits of a SEND's kind: how many further cache lines are ready. From
 * UL_SHM_HINT_STEP on it counts that many lines at a time.
 */
#define UL_SHM_HINT_SHIFT 10
#define UL_SHM_HINT_MAX 63U
#define UL_SHM_HINT_STEP 32U

static inline uint32_t
ul_shm_hint(uint32_t lines)
{
	return lines < UL_SHM_HINT_STEP
		       ? lines
		       : UL_MIN(UL_SHM_HINT_STEP - 1 + lines / UL_SHM_HINT_STEP, UL_SHM_HINT_MAX);
}

static inline uint32_t
ul_shm_hint_lines(uint32_t hint)
{
	return hint < UL_SHM_HINT_STEP ? hint : (hint - UL_SHM_HINT_STEP + 1) * UL_SHM_HINT_STEP;
}

/*
 * A record's first word, stored last. The record is ready when its stamp equals that of the
 * reader's lap. @length is a SEND's size; @value is a SEND's immediate data, or a WRITE's rkey.
 */
static inline uint64_t
ul_shm_header(uint32_t stamp, enum ul_shm_kind kind, uint32_t length, uint32_t value)
{
	return (uint64_t)value << 32 | (length << 16 | (uint32_t)kind << 8 | stamp);
}

/* The stamp of the lap that @position is in. Never 0, which is what new memory holds. */
static inline uint32_t
ul_shm_stamp(uint32_t position)
{
	return 0x80 | (position / UL_SHM_RING & 0x7f);
}

static inline uint32_t
ul_shm_lines(uint32_t bytes)
{
	return (bytes + UL_SHM_LINE - 1) & ~(UL_SHM_LINE - 1);
}

/* One part of a WRITE. */
struct ul_shm_write {
	_Atomic uint64_t header;
	_Atomic uint64_t addr;
	_Atomic uint64_t rest; /* bytes left of the whole WRITE, so it is refused as a whole */
	_Atomic uint32_t length;
	_Atomic uint32_t file;   /* mapped only */
	_Atomic uint64_t offset; /* in that file */
	uint8_t unused[24];
};

enum ul_shm_request {
	UL_SHM_ON_RECORD = 1,   /* I am not polling this QP: ring my CQ doorbell after a record */
	UL_SHM_ON_PROGRESS = 2, /* ring my CQ doorbell also after you move your tail */
	UL_SHM_ASLEEP = 4,      /* after ringing, write to my CQ's wake socket */
	UL_SHM_FENCE = 8,       /* I may sleep: fence your stores before reading this word */
};

enum ul_shm_reason {
	UL_SHM_LEFT = 1,
	UL_SHM_REFUSED, /* the WRITE at the position in the closed word had a bad key */
	UL_SHM_VIOLATION,
};

/* The state that one end publishes. Words written at different rates are two cache lines apart. */
struct ul_shm_side {
	_Atomic uint64_t closed;   /* 0, or final read position << 32 | enum ul_shm_reason */
	_Atomic uint32_t requests; /* requests to the other end, which clears them as it answers */
	uint8_t unused1[116];
	_Atomic uint32_t tail; /* this end has consumed its ring up to this position */
	uint8_t unused2[124];
	_Atomic uint32_t mapped[UL_SHM_FILES]; /* serials of the peer's files mapped here */
};

/*
 * One connection's shared memory. Index 0 is the dialler's side, and the ring that it reads. The
 * first ring starts in the sides' page, which saves a page for a connection that carries little.
 */
struct ul_shm_segment {
	struct ul_shm_side side[2];
	uint8_t ring[2][UL_SHM_RING + UL_SHM_SPILL];
	uint8_t unused[1536];
};

#define UL_SHM_SUMMARY_WORDS 4U /* words of bits under one bit of the summary */
#define UL_SHM_DOORBELL_BITS (64 * UL_SHM_SUMMARY_WORDS * 64)

/* A CQ's doorbell, shared with all its peers. Each bit is a hint that one QP has work. */
struct ul_shm_cq_doorbell {
	_Atomic uint64_t summary;
	uint8_t unused[120];
	_Atomic uint64_t bits[UL_SHM_DOORBELL_BITS / 64];
};

enum ul_shm_feature {
	UL_SHM_MEMBARRIER = 1, /* the process can issue and receive global membarrier() */
};

enum ul_shm_file_flag {
	UL_SHM_UNSEALED = 1, /* see ul_mr_attr.fd_unsealed */
};

enum ul_shm_packet_type {
	UL_SHM_HELLO = 1, /* carries the CQ doorbell and the segment */
	UL_SHM_ACCEPT,    /* carries the CQ doorbell */
	UL_SHM_REJECT,
	UL_SHM_READY,
	UL_SHM_MAP, /* carries a file, which replaces any earlier one with that index */
	UL_SHM_UNMAP,
	UL_SHM_WAKE, /* in place of a datagram that the wake socket did not take */
};

#define UL_SHM_PACKET_FDS 2

/* The first two fields are the same in every version. */
struct ul_shm_packet {
	uint32_t magic;
	uint16_t version;
	uint16_t type;
	uint64_t features; /* HELLO, ACCEPT: enum ul_shm_feature. MAP: enum ul_shm_file_flag. */
	union {
		uint64_t wake_id; /* HELLO, ACCEPT: names the wake socket of the sender's CQ */
		uint64_t size;    /* MAP */
	};
	uint32_t serial; /* MAP */
	uint32_t index;  /* of the sender's bit in its CQ doorbell, or of a file */
	uint32_t addr;   /* HELLO: the dialler's address */
	uint32_t length;
	uint8_t data[200];
};

static_assert(sizeof(struct ul_shm_write) == UL_SHM_LINE, "shared layout");
static_assert(sizeof(struct ul_shm_side) == 1280, "shared layout");
static_assert(offsetof(struct ul_shm_segment, ring) == 2560, "shared layout");
static_assert(sizeof(struct ul_shm_segment) == 602112, "shared layout");
static_assert(sizeof(struct ul_shm_cq_doorbell) == 2176, "shared layout");
static_assert(sizeof(struct ul_shm_packet) == 240, "shared layout");
static_assert(UL_SHM_SPILL >= UL_SLOT_MAX, "the longest SEND may start in the last cache line");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "atomics must work between processes");

#endif
