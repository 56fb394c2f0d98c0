/* SPDX-License-Identifier: BSD-3-Clause */
/* The volume protocol, which doc/internals/protocols.md describes. Every field is little-endian. */
#ifndef UL_VOLUME_WIRE_H
#define UL_VOLUME_WIRE_H

#include <assert.h>
#include <endian.h>
#include <isa-l/crc.h>
#include <stdbool.h>
#include <stddef.h>
#include <ulnet/buf.h>
#include <ulnet/request.h>
#include <ulnet/volume.h>

#define VOL_PORTAL 40
#define VOL_VERSION 3
#define VOL_OPEN 0 /* this and the next two are ops in addition to enum ulnet_volume_op */
#define VOL_LIST 128
#define VOL_CLOSE 129 /* a struct vol_io with offset and length 0 */
#define VOL_PI_BLOCK 512U
#define VOL_SLOTS 32768U /* the most I/Os that a client has under way */
#define VOL_ID_SIZE ULNET_VOLUME_ID_SIZE
#define VOL_LIST_ENTRIES 14U /* in one reply */
#define VOL_LIST_MORE 1U     /* in the head of a struct vol_listed: more names follow */

/* The start of every message, in every version. */
struct vol_head {
	uint32_t crc; /* CRC-32C of the rest of the message */
	uint8_t version;
	uint8_t op;     /* of the request, in a reply too */
	uint16_t flags; /* enum ulnet_volume_io_flag; in a reply, enum ulnet_volume_flag */
};

struct vol_open {
	struct vol_head head;
	uint64_t client;                  /* random */
	uint64_t epoch;                   /* counts the opens that the client has sent */
	char name[ULNET_VOLUME_MAX_NAME]; /* to the end of the message, without a terminator */
};

/* The reply to VOL_OPEN and to ULNET_VOLUME_REFRESH. */
struct vol_opened {
	struct vol_head head;
	uint64_t capacity;
	uint64_t token;
	uint32_t session;
	uint32_t block_size;
	uint32_t max_transfer;
	uint32_t max_range;
	/* Identifies the target's record in which @losses is counted; 0 for a read-only volume. */
	uint64_t history;
	uint64_t losses;      /* runs of the target that may have lost acknowledged changes */
	uint32_t run;         /* the number of this run of the target in that record, or 0 */
	uint32_t unsaved_run; /* the latest earlier run that left no table of resends, or 0 */
	uint64_t instance;    /* random for each start of the target; never 0 */
	char id[VOL_ID_SIZE]; /* the storage's identity, padded with zero bytes */
};

struct vol_io {
	struct vol_head head;
	uint64_t token;
	uint64_t offset;
	uint32_t session;
	uint32_t length;
	uint64_t client;
	/* The same in every resend of an I/O. serial % VOL_SLOTS is the I/O's slot. */
	uint64_t serial;
	uint64_t age_ns; /* 0 in the first send; in a resend, the time since submission */
};

/* The reply to ULNET_VOLUME_EXTENTS. The message ends after the last extent. */
struct vol_extents {
	struct vol_head head;
	struct ulnet_volume_extent extents[ULNET_VOLUME_MAX_EXTENTS];
};

/* Asks for the first volumes whose names come after @after, in the order of strcmp(). */
struct vol_list {
	struct vol_head head;
	char after[ULNET_VOLUME_MAX_NAME + 1]; /* padded with zero bytes; empty at first */
};

/* The reply to VOL_LIST, in that order. The message ends after the last entry. */
struct vol_listed {
	struct vol_head head;
	struct ulnet_volume_entry entries[VOL_LIST_ENTRIES]; /* names are padded with zero bytes */
};

#define VOL_OPEN_HEAD ((uint32_t)offsetof(struct vol_open, name))

static_assert(VOL_OPEN_HEAD == 24 && sizeof(struct vol_opened) == 136 &&
		      sizeof(struct vol_io) == 56 && sizeof(struct ulnet_volume_extent) == 8 &&
		      sizeof(struct ulnet_volume_entry) == 272,
	      "the wire's layout");
static_assert(sizeof(struct vol_extents) <= ULNET_MAX_MESSAGE &&
		      sizeof(struct vol_listed) <= ULNET_MAX_MESSAGE,
	      "each reply is one message");

/* The value for head.crc, little-endian. @length is at least sizeof(struct vol_head). */
static inline uint32_t
vol_crc(const void *message, uint32_t length)
{
	return htole32(~crc32_iscsi((unsigned char *)message + 4, (int)length - 4, UINT32_MAX));
}

static inline bool
vol_has_data(uint32_t op)
{
	return op == ULNET_VOLUME_READ || op == ULNET_VOLUME_WRITE;
}

static inline bool
vol_is_change(uint32_t op)
{
	return op == ULNET_VOLUME_WRITE || op == ULNET_VOLUME_DISCARD ||
	       op == ULNET_VOLUME_WRITE_ZEROES;
}

/* Whether the fields are valid together, whatever the volume's size and limits. */
static inline bool
vol_is_well_formed(uint32_t op, uint32_t flags, uint64_t offset, uint32_t length)
{
	uint32_t allowed =
		(vol_is_change(op) ? ULNET_VOLUME_FUA : 0U) |
		(op == ULNET_VOLUME_WRITE_ZEROES ? ULNET_VOLUME_MAY_TRIM | ULNET_VOLUME_FAST_ZERO
						 : 0U);

	if (op == ULNET_VOLUME_FLUSH || op == ULNET_VOLUME_REFRESH)
		return flags == 0 && offset == 0 && length == 0;
	if (op == ULNET_VOLUME_EXTENTS)
		return flags == 0 && length != 0;
	return (op == ULNET_VOLUME_READ || vol_is_change(op)) && (flags & ~allowed) == 0;
}

/* The length of a read's or a write's bulk, which covers every block that the I/O touches. */
static inline uint64_t
vol_span(uint64_t offset, uint32_t length, uint32_t block_size)
{
	uint64_t bytes = offset % block_size + length;

	return length == 0 ? 0 : (bytes + block_size - 1) / block_size * block_size;
}

/* The reference tag ties each block to its place on the volume. */
static inline struct ulnet_pi
vol_pi(uint64_t offset)
{
	return (struct ulnet_pi){
		.size = sizeof(struct ulnet_pi),
		.block_size = VOL_PI_BLOCK,
		.ref_tag = (uint32_t)(offset / VOL_PI_BLOCK),
	};
}

#endif
