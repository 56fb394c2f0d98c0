/* SPDX-License-Identifier: BSD-3-Clause */
/* Reaching memory through a key: rights, bounds, lists, and T10 tuples. */
#include "mlx5/card/model.h"

#define MAX_DEPTH 2 /* of indirect keys */
#define TUPLE 8U
#define POLYNOMIAL 0x8bb7

static bool follow(struct card_access access, uint32_t number, uint64_t addr, uint8_t *bytes,
		   uint32_t length, unsigned depth);

static struct card_key *
admit(struct card_access access, uint32_t number, unsigned depth)
{
	struct card_key *key = card_key(number);
	bool remote = access.remote && depth == 0;

	if (key == NULL || key->free || key->tag != (uint8_t)number || key->pd != access.qp->pd)
		return NULL;
	if (key->qpn != CARD_ANY_QP && key->qpn != access.qp->number)
		return NULL;
	if (access.write && !(remote ? key->remote_write : key->local_write))
		return NULL;
	CARD_REQUIRE(key->kind == CARD_MR || depth < MAX_DEPTH);
	return key;
}

/* Copy through @key's entries. With @bytes NULL, only check the access. */
static bool
walk(struct card_access access, const struct card_key *key, uint64_t addr, uint8_t *bytes,
     uint32_t length, unsigned depth)
{
	uint64_t offset = addr - key->start, round = 0;

	if (offset > key->length || length > key->length - offset)
		return false;
	if (key->kind == CARD_MR) {
		void *memory = (void *)(uintptr_t)addr;

		if (bytes != NULL)
			memcpy(access.write ? memory : bytes, access.write ? bytes : memory,
			       length);
		return true;
	}
	if (key->pattern != 0) {
		round = offset / key->pattern;
		offset %= key->pattern;
	}
	for (uint32_t i = 0, done = 0; done < length; i++) {
		const struct card_entry *entry;
		uint32_t part;

		if (i == key->count) {
			CARD_REQUIRE(key->pattern != 0);
			i = 0;
			round++;
		}
		entry = &key->entries[i];
		if (offset >= entry->length) {
			offset -= entry->length;
			continue;
		}
		part = (uint32_t)UL_MIN(length - done, entry->length - offset);
		if (!follow(access, entry->key, entry->addr + round * entry->stride + offset,
			    bytes != NULL ? bytes + done : NULL, part, depth + 1))
			return false;
		done += part;
		offset = 0;
	}
	return true;
}

static bool
follow(struct card_access access, uint32_t number, uint64_t addr, uint8_t *bytes, uint32_t length,
       unsigned depth)
{
	const struct card_key *key = admit(access, number, depth);

	return key != NULL && walk(access, key, addr, bytes, length, depth);
}

static uint16_t
guard_of(const uint8_t *bytes, uint32_t length)
{
	static uint16_t table[256];
	uint16_t crc = 0;

	for (unsigned byte = 0; table[255] == 0; byte++) {
		unsigned value = byte << 8;

		for (unsigned bit = 0; bit < 8; bit++)
			value = value << 1 ^ (value & 0x8000 ? POLYNOMIAL : 0);
		table[byte] = (uint16_t)value;
	}
	for (uint32_t i = 0; i < length; i++)
		crc = (uint16_t)(crc << 8 ^ table[crc >> 8 ^ bytes[i]]);
	return crc;
}

static uint32_t
memory_unit(const struct card_signature *signature)
{
	return signature->block + (signature->in_memory ? TUPLE : 0);
}

static void
make_tuple(struct card_qp *qp, const struct card_key *key, uint64_t block, uint8_t *tuple)
{
	const struct card_signature *signature = &key->signature;
	uint8_t data[4096] = {0};

	CARD_REQUIRE(walk((struct card_access){.qp = qp}, key, block * memory_unit(signature), data,
			  signature->block, 0));
	card_put(tuple, 2, guard_of(data, signature->block));
	card_put(tuple + 2, 2, signature->app_tag);
	card_put(tuple + 4, 4, signature->ref_tag + block);
}

static void
check_tuple(struct card_qp *qp, struct card_key *key, uint32_t number, uint64_t block)
{
	/* For each byte of a tuple. */
	static const uint16_t syndromes[TUPLE] = {1 << 13, 1 << 13, 1 << 12, 1 << 12,
						  1 << 11, 1 << 11, 1 << 11, 1 << 11};
	struct card_signature *signature = &key->signature;
	uint16_t syndrome = 0;
	uint8_t want[TUPLE];

	make_tuple(qp, key, block, want);
	for (unsigned i = 0; i < TUPLE; i++)
		if ((signature->checked & 0x80 >> i) != 0 && signature->tuple[i] != want[i])
			syndrome |= syndromes[i];
	card.counters.blocks_checked++;
	if (syndrome != 0 && !signature->muted)
		card_report_mismatch(qp, number, syndrome, block * (signature->block + TUPLE));
	signature->muted |= syndrome != 0;
}

/* Read or write @length bytes of the tuple of @block, from its byte @at on. */
static void
move_tuple(struct card_access access, struct card_key *key, uint32_t number, uint64_t block,
	   uint32_t at, uint8_t *bytes, uint32_t length)
{
	struct card_signature *signature = &key->signature;

	if (!access.write) {
		CARD_REQUIRE(!signature->in_memory);
		make_tuple(access.qp, key, block, signature->tuple);
		memcpy(bytes, signature->tuple + at, length);
		card.counters.blocks_signed += at + length == TUPLE;
		return;
	}
	memcpy(signature->tuple + at, bytes, length);
	if (at + length == TUPLE)
		check_tuple(access.qp, key, number, block);
}

/* Addresses and lengths count the bytes on the wire. */
static bool
move_signed(struct card_access access, struct card_key *key, uint32_t number, uint64_t addr,
	    uint8_t *bytes, uint32_t length)
{
	const struct card_signature *signature = &key->signature;
	uint32_t unit = signature->block + TUPLE, in_memory = memory_unit(signature);
	uint64_t end = key->length / in_memory * unit;

	CARD_REQUIRE(signature->unset_state[0] == 0 && signature->unset_state[1] == 0);
	CARD_REQUIRE(key->length % in_memory == 0);
	if (addr > end || length > end - addr ||
	    !walk(access, key, 0, NULL, (uint32_t)key->length, 0))
		return false;
	for (uint32_t done = 0, part; done < length; done += part) {
		uint64_t block = (addr + done) / unit;
		uint32_t at = (uint32_t)((addr + done) % unit);

		part = UL_MIN(length - done,
			      (at < signature->block ? signature->block : unit) - at);
		if (at < in_memory)
			walk(access, key, block * in_memory + at, bytes + done, part, 0);
		if (at >= signature->block)
			move_tuple(access, key, number, block, at - signature->block, bytes + done,
				   part);
	}
	return true;
}

bool
card_move(struct card_access access, uint32_t number, uint64_t addr, uint8_t *bytes,
	  uint32_t length)
{
	struct card_key *key = admit(access, number, 0);

	if (length == 0)
		return true;
	if (key == NULL)
		return false;
	if (key->signature.on)
		return move_signed(access, key, number, addr, bytes, length);
	return walk(access, key, addr, NULL, length, 0) &&
	       walk(access, key, addr, bytes, length, 0);
}
