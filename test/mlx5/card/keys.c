/* SPDX-License-Identifier: BSD-3-Clause */
/* What a UMR and a SET_PSV do to a key. */
#include "mlx5/card/model.h"

/* Where the parts of a UMR begin. */
#define CHANGE 16
#define CONTEXT 64
#define ENTRIES 128
#define ENTRY 16U
#define SIGNATURE 64U
#define REPEAT 0x400

enum umr_flag {
	CHECK_QP = 0x08,
	HAS_OFFSET = 0x10,
	CHECK_FREE = 0x20,
	INLINE = 0x80,
};

/* The fields of the context that a UMR changes. */
enum umr_field {
	LENGTH = 1 << 0,
	START = 1 << 6,
	ERROR_COUNT = 1 << 9,
	SIGNS = 1 << 12,
	TAG = 1 << 13,
	OWNER = 1 << 14,
	LOCAL_WRITE = 1 << 18,
	REMOTE_WRITE = 1 << 20,
	FREE = 1 << 29,
};

struct card_key *
card_key(uint32_t key)
{
	return key >> 8 < CARD_KEYS ? card.keys[key >> 8] : NULL;
}

static void
set_context(struct card_key *key, uint64_t fields, const uint8_t *context)
{
	if (fields & FREE)
		key->free = (context[0] & 0x40) != 0;
	if (fields & LOCAL_WRITE)
		key->local_write = (context[2] & 0x08) != 0;
	if (fields & REMOTE_WRITE)
		key->remote_write = (context[2] & 0x20) != 0;
	if (fields & OWNER)
		key->qpn = (uint32_t)card_get(context + 4, 3);
	if (fields & TAG)
		key->tag = context[7];
	if (fields & SIGNS)
		key->signature.on = (context[12] & 0x40) != 0;
	if ((fields & ERROR_COUNT) && key->signature.count != ((context[12] & 0x04) != 0)) {
		key->signature.count = !key->signature.count;
		key->signature.muted = false;
	}
	if (fields & START)
		key->start = card_get(context + 16, 8);
	if (fields & LENGTH)
		key->length = card_get(context + 24, 8);
}

static void
set_entries(struct card_key *key, const uint8_t *at, uint32_t room)
{
	bool repeats = card_get32(at + 4) == REPEAT;
	uint32_t count = repeats ? (uint32_t)card_get(at + 14, 2) : room;
	bool nested = false;

	CARD_REQUIRE(room <= key->capacity && count + repeats <= room);
	key->pattern = repeats ? card_get32(at) : 0;
	key->count = 0;
	for (at += repeats ? ENTRY : 0; key->count < count && card_get32(at) != 0; at += ENTRY) {
		const struct card_key *below = card_key(card_get32(at + 4));

		nested |= below != NULL && below->kind == CARD_INDIRECT;
		key->entries[key->count++] = (struct card_entry){
			.length = repeats ? (uint32_t)card_get(at + 2, 2) : card_get32(at),
			.key = card_get32(at + 4),
			.addr = card_get(at + 8, 8),
			.stride = repeats ? (uint32_t)card_get(at, 2) : 0,
		};
	}
	card.counters.lists += key->kind == CARD_INDIRECT;
	card.counters.nested_lists += nested;
}

/* Only what ulnet needs: a CRC with seed 0, rising reference tags, and no escapes. */
static void
set_signature(struct card_signature *signature, const uint8_t *at)
{
	const uint8_t *wire = at + 32, *memory = at + 48;
	bool in_memory = (memory[0] & 0x80) != 0;
	uint8_t size = in_memory ? at[3] : at[2];

	CARD_REQUIRE((wire[0] & 0x80) != 0 && wire[8] == 1 && wire[9] == 0x80 && wire[13] == 0x40);
	CARD_REQUIRE(size == 1 || size == 3);
	/* With tuples on both sides, all their bytes are copied. */
	CARD_REQUIRE(!in_memory ||
		     ((at[0] & 0x10) != 0 && at[2] == 0xff && memcmp(wire, memory, 16) == 0));
	signature->in_memory = in_memory;
	signature->block = size == 1 ? 512 : 4096;
	signature->checked = at[1];
	signature->app_tag = (uint16_t)card_get(wire + 2, 2);
	signature->ref_tag = card_get32(wire + 4);
	signature->unset_state[0] = (uint32_t)card_get(at + 9, 3);
	signature->unset_state[1] = (uint32_t)card_get(at + 13, 3);
}

uint8_t
card_umr(struct card_qp *qp, const uint8_t *wqe, uint32_t size)
{
	struct card_key *key = card_key(card_get32(wqe + 12));
	uint8_t flags = wqe[CHANGE], fault = card.faults.umr_syndrome;
	uint32_t room = (uint32_t)card_get(wqe + CHANGE + 4, 2);
	uint32_t extra = (uint32_t)card_get(wqe + CHANGE + 6, 2) * ENTRY;

	CARD_REQUIRE((flags & INLINE) != 0 && size == ENTRIES + room * ENTRY + extra);
	CARD_REQUIRE(extra == 0 || (extra == SIGNATURE && !(flags & HAS_OFFSET)));
	if (key == NULL || key->kind == CARD_MR || key->pd != qp->pd)
		return CARD_BIND_FAILED;
	if ((flags & CHECK_FREE) && !key->free)
		return CARD_BIND_FAILED;
	if ((flags & CHECK_QP) && key->qpn != CARD_ANY_QP && key->qpn != qp->number)
		return CARD_BIND_FAILED;
	if (key->kind == CARD_INDIRECT && fault != 0) {
		card.faults.umr_syndrome = 0;
		return fault;
	}
	if (key->kind == CARD_WINDOW ? card_suffers(qp, CARD_FAILS_BINDS)
				     : card.defect == CARD_FAILS_UMRS)
		return CARD_BIND_FAILED;
	if (room == 0 && (key->kind == CARD_WINDOW ? card_suffers(qp, CARD_KEEPS_WINDOWS)
						   : card.defect == CARD_KEEPS_INDIRECT_KEYS))
		return 0;
	set_context(key, card_get(wqe + CHANGE + 8, 8), wqe + CONTEXT);
	if (room != 0)
		set_entries(key, wqe + ENTRIES, room);
	if (extra != 0) {
		CARD_REQUIRE(key->can_sign);
		set_signature(&key->signature, wqe + ENTRIES + room * ENTRY);
	}
	card.counters.binds += key->kind == CARD_WINDOW && !key->free;
	card.counters.invalidations += key->free;
	return 0;
}

uint8_t
card_set_psv(const uint8_t *wqe)
{
	uint32_t state = card_get32(wqe + 16);

	for (uint32_t i = 0; i < CARD_KEYS; i++) {
		struct card_signature *signature =
			card.keys[i] != NULL ? &card.keys[i]->signature : NULL;

		for (unsigned side = 0; signature != NULL && side < 2; side++) {
			if (signature->unset_state[side] != state)
				continue;
			CARD_REQUIRE(card_get(wqe + 24, 8) ==
				     ((uint64_t)signature->app_tag << 32 | signature->ref_tag));
			signature->unset_state[side] = 0;
			return 0;
		}
	}
	return CARD_BIND_FAILED;
}
