/* SPDX-License-Identifier: BSD-3-Clause */
/* The shm data path: the ring, the two ways of a WRITE, keys, and a peer that breaks the rules. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "devices.h"

TEST(a_48_byte_message_takes_one_line)
{
	struct pair pair;
	uint8_t *slot;

	pair_open(&pair);
	slot = pair.a.qp->slot;
	DRV->send(pair.a.qp, 48, 7, UL_POST_IMM);
	CHECK((uintptr_t)slot % UL_CACHE_LINE + 48 <= UL_CACHE_LINE);
	CHECK_EQ((uint8_t *)pair.a.qp->slot - slot, UL_CACHE_LINE);
	pair_close(&pair);
}

/* The whole of each slot is filled with bytes that look like a header of this lap or the next. */
TEST(old_payload_is_never_taken_for_a_message)
{
	uint64_t seed = 1;
	struct pair pair;

	pair_open(&pair);
	for (uint32_t i = 1; i <= 3000; i++) {
		uint32_t position = ul_shm_position(&ul_shm_qp(pair.a.qp)->tx);
		uint32_t stamp = ul_shm_stamp(position + i % 2 * UL_SHM_RING);
		uint32_t length = (uint32_t)(test_random(&seed) % (i % 3 ? 200 : UL_MSG_SIZE + 1));
		uint64_t *slot = pair.a.qp->slot;

		for (unsigned word = 0; word < UL_MSG_SIZE / 8; word++)
			slot[word] = ul_shm_header(stamp, UL_SHM_SEND, 8, 0);
		CHECK_EQ(device_poll(&pair.nb), 0);
		DRV->send(pair.a.qp, length, i, UL_POST_IMM);
		DRV->doorbell(pair.a.qp);
		STEP_UNTIL(pair.b.received >= i, device_poll(&pair.nb));
		CHECK_EQ(pair.b.received, i);
		CHECK_EQ(pair.b.last_imm, i);
	}
	pair_close(&pair);
}

static void
send_numbered(struct pair *pair, uint32_t first, uint32_t last)
{
	for (uint32_t i = first; i <= last; i++)
		DRV->send(pair->a.qp, 8, i, UL_POST_IMM);
}

static void
check_received(struct pair *pair, uint32_t count)
{
	while (device_poll(&pair->nb) != 0)
		;
	CHECK_EQ(pair->b.received, count);
	CHECK_EQ(pair->b.last_imm, count);
}

TEST(messages_show_in_bursts_and_none_is_left_behind)
{
	struct pair pair;

	pair_open(&pair);
	send_numbered(&pair, 1, 33);
	check_received(&pair, 1);
	send_numbered(&pair, 34, 40);
	check_received(&pair, 33);
	DRV->doorbell(pair.a.qp);
	check_received(&pair, 40);
	/* The receiver can read every send that has completed, with or without a doorbell. */
	send_numbered(&pair, 41, 44);
	DRV->send(pair.a.qp, 8, 45, UL_POST_IMM | UL_POST_SIGNAL);
	device_poll(&pair.na);
	CHECK_EQ(pair.a.qp->completed, 45);
	check_received(&pair, 45);
	pair_close(&pair);
}

TEST(a_few_slow_measurements_mean_far_until_they_stop)
{
	struct ul_shm_distance distance = {0};

	for (unsigned i = 0; i < 100; i++) {
		ul_shm_distance_vote(&distance, i % 16 == 0);
		CHECK(!distance.far);
	}
	for (unsigned i = 0; i < 32; i++)
		ul_shm_distance_vote(&distance, i % 2 == 0);
	CHECK(distance.far);
	for (unsigned i = 0; i < 32; i++)
		ul_shm_distance_vote(&distance, false);
	CHECK(!distance.far);
}

/*
 * With a limit of 0 every measurement is slow. Then even an exported source goes through the ring,
 * unless the measurements are stale, as in the last round.
 */
TEST(a_connection_follows_the_distance_and_keeps_every_byte)
{
	struct area from, to;
	struct pair pair;
	uint64_t seed = 1;

	pair_open(&pair);
	area_open(&from, &pair.na, MIB, true, 1);
	area_open(&to, &pair.nb, MIB, false, 0);
	pair_lend(&pair, &from, &to);
	fill(from.bytes, MIB, 7);
	for (unsigned round = 0; round < 4; round++) {
		struct ul_shm_qp *qp = ul_shm_qp(pair.a.qp);
		bool far = round % 2 == 0;

		qp->dev->far_ticks = round == 1 ? UINT32_MAX : 0;
		qp->dev->stale_ticks = round == 3 ? 0 : UINT64_MAX;
		for (unsigned i = 0, after = 0; after < 20; i++) {
			uint32_t length = 1000 + (uint32_t)(test_random(&seed) % 200000);
			uint32_t offset = i % 100, before = ul_shm_position(&qp->tx);
			struct ul_sge sge = {(uintptr_t)from.bytes + offset, length, from.mr->lkey};
			bool settled = qp->distance.far == far;

			CHECK(i < 1000);
			memset(to.bytes, 0, length + 64);
			DRV->write(pair.a.qp, &sge, 1, (uintptr_t)to.bytes, to.mr->rkey, 0);
			DRV->doorbell(pair.a.qp);
			STEP_UNTIL(pair.a.qp->completed == pair.a.qp->posted, pair_poll(&pair));
			CHECK(memcmp(to.bytes, from.bytes + offset, length) == 0 &&
			      all_are(to.bytes + length, 64, 0));
			CHECK(!settled || (ul_shm_position(&qp->tx) - before > UL_SHM_LINE) == far);
			after += settled;
		}
	}
	area_close(&from);
	area_close(&to);
	pair_close(&pair);
}

TEST(a_full_ring_keeps_held_messages)
{
	struct ul_wc wc[128];
	unsigned sent = 0;
	struct pair pair;

	pair_open(&pair);
	for (; pair.a.qp->slot != NULL; sent++) {
		memset(pair.a.qp->slot, (int)sent, UL_MSG_SIZE);
		DRV->send(pair.a.qp, UL_MSG_SIZE, 0, 0);
	}
	CHECK(sent >= (UL_SHM_RING - UL_SLOT_MAX) / (UL_MSG_SIZE + UL_SHM_LINE));
	DRV->doorbell(pair.a.qp);
	CHECK_EQ(DRV->cq_poll(pair.nb.cq, wc, UL_COUNT(wc)), sent);
	device_poll(&pair.na);
	CHECK(pair.a.qp->slot == NULL);
	for (unsigned i = 0; i < sent; i++)
		CHECK(area_is(&(struct area){.bytes = (void *)wc[i].data, .size = UL_MSG_SIZE},
			      (uint8_t)i));
	DRV->cq_release(pair.nb.cq);
	CHECK_EQ(device_poll(&pair.na), 1);
	CHECK(pair.a.qp->slot != NULL);
	pair_close(&pair);
}

static void
write_random(struct pair *pair, const struct area from[2], const struct area *to, uint8_t *model,
	     uint64_t *seed)
{
	unsigned count = 1 + (unsigned)(test_random(seed) % 4);
	size_t start = test_random(seed) % MIB, at = start;
	struct ul_sge sge[4];

	for (unsigned i = 0; i < count; i++) {
		const struct area *area = &from[test_random(seed) % 2];
		const uint8_t *bytes = area->bytes + test_random(seed) % (MIB / 2);
		uint64_t most = (MIB / 2) >> test_random(seed) % 16;
		uint32_t length = (uint32_t)(1 + test_random(seed) % most);

		sge[i] = (struct ul_sge){(uintptr_t)bytes, length, area->mr->lkey};
		memcpy(model + at, bytes, length);
		at += length;
	}
	STEP_UNTIL(pair->a.qp->slot != NULL, pair_poll(pair));
	DRV->write(pair->a.qp, sge, count, (uintptr_t)to->bytes + start, to->mr->rkey, 0);
	DRV->doorbell(pair->a.qp);
}

TEST(mapped_and_bounced_pieces_land_in_order)
{
	struct area from[2], to, model;
	uint64_t seed = 2;
	struct pair pair;

	pair_open(&pair);
	area_open(&from[0], &pair.na, MIB, true, 0);
	area_open(&from[1], &pair.na, MIB, false, 0);
	area_open(&to, &pair.nb, 3 * MIB, false, 0);
	area_open(&model, &pair.nb, 3 * MIB, false, 0);
	pair_lend(&pair, &from[0], &to);
	for (size_t i = 0; i < 2 * MIB; i += 8)
		memcpy(from[i / MIB].bytes + i % MIB, &(uint64_t){test_random(&seed)}, 8);
	for (int round = 0; round < 20; round++) {
		for (int i = 0; i < 20; i++)
			write_random(&pair, from, &to, model.bytes, &seed);
		STEP_UNTIL(pair.a.qp->completed == pair.a.qp->posted, pair_poll(&pair));
		CHECK(memcmp(to.bytes, model.bytes, to.size) == 0);
	}
	area_close(&from[0]);
	area_close(&from[1]);
	area_close(&to);
	area_close(&model);
	pair_close(&pair);
}

/* A connection with a lent source of 1s and a sink of 0s. */
struct transfer {
	struct pair pair;
	struct area from, to;
};

static void
transfer_open(struct transfer *t, size_t size)
{
	pair_open(&t->pair);
	area_open(&t->from, &t->pair.na, size, true, 1);
	area_open(&t->to, &t->pair.nb, size, false, 0);
	pair_lend(&t->pair, &t->from, &t->to);
	memset(t->to.bytes, 0, size);
}

static void
transfer_close(struct transfer *t)
{
	area_close(&t->from);
	area_close(&t->to);
	pair_close(&t->pair);
}

TEST(a_poll_copies_a_bounded_amount)
{
	struct transfer t;

	transfer_open(&t, 4 * MIB);
	end_write(&t.pair.a, &t.from, &t.to);
	device_poll(&t.pair.nb);
	device_poll(&t.pair.na);
	CHECK_EQ(t.to.bytes[0], 1);
	CHECK_EQ(t.to.bytes[MIB / 2], 0);
	CHECK(t.pair.a.qp->completed != t.pair.a.qp->posted);
	STEP_UNTIL(t.pair.a.qp->completed == t.pair.a.qp->posted, pair_poll(&t.pair));
	CHECK(area_is(&t.to, 1));
	transfer_close(&t);
}

TEST(no_send_follows_a_write_that_was_given_up)
{
	struct transfer t;

	transfer_open(&t, MIB);
	end_send(&t.pair.a, 1);
	end_write(&t.pair.a, &t.from, &t.to);
	end_send(&t.pair.a, 2);
	device_poll(&t.pair.nb); /* the target stops part of the way through */
	end_close(&t.pair.a);
	memset(t.from.bytes, 2, MIB);
	STEP_UNTIL(t.pair.b.error != 0, device_poll(&t.pair.nb));
	CHECK_EQ(t.pair.b.error, -ECONNRESET);
	CHECK_EQ(t.pair.b.received, 1);
	CHECK(memchr(t.to.bytes, 2, MIB) == NULL);
	transfer_close(&t);
}

static struct transfer interrupted;

/*
 * Runs when the target faults in the middle of a copy: the sender gives up and reuses its buffer.
 */
static void
give_up(int signo)
{
	struct transfer *t = &interrupted;

	(void)signo;
	end_close(&t->pair.a);
	memset(t->from.bytes, 2, t->from.size);
	mprotect(t->to.bytes, t->to.size, PROT_READ | PROT_WRITE);
}

TEST(the_mark_is_checked_after_the_last_copy)
{
	struct transfer *t = &interrupted;
	struct sigaction old;

	transfer_open(t, UL_SHM_SLICE / 2);
	end_write(&t->pair.a, &t->from, &t->to);
	end_send(&t->pair.a, 1);
	CHECK_EQ(mprotect(t->to.bytes + t->to.size / 2, t->to.size / 2, PROT_NONE), 0);
	CHECK_EQ(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up}, &old), 0);
	device_poll(&t->pair.nb);
	CHECK_EQ(sigaction(SIGSEGV, &old, NULL), 0);
	CHECK(memchr(t->to.bytes, 2, t->to.size) != NULL);
	STEP_UNTIL(t->pair.b.error != 0, device_poll(&t->pair.nb));
	CHECK_EQ(t->pair.b.received, 0);
	transfer_close(t);
}

TEST(sends_behind_a_finished_write_outlive_the_source)
{
	struct transfer t;

	transfer_open(&t, MIB);
	end_write(&t.pair.a, &t.from, &t.to);
	STEP_UNTIL(t.pair.a.qp->completed == t.pair.a.qp->posted, pair_poll(&t.pair));
	end_send(&t.pair.a, 1);
	end_close(&t.pair.a);
	device_expect(&t.pair.nb, UL_CM_DISCONNECTED);
	STEP_UNTIL(t.pair.b.error != 0, device_poll(&t.pair.nb));
	CHECK_EQ(t.pair.b.received, 1);
	CHECK(area_is(&t.to, 1));
	transfer_close(&t);
}

TEST(a_write_one_byte_too_long_changes_nothing)
{
	for (int lendable = 0; lendable < 2; lendable++) {
		struct area source, sink;
		struct transfer t;

		transfer_open(&t, MIB);
		area_open(&source, &t.pair.na, MIB, false, 1);
		area_open(&sink, &t.pair.nb, MIB - 1, false, 0);
		end_send(&t.pair.a, 1);
		end_write(&t.pair.a, lendable ? &t.from : &source, &sink);
		STEP_UNTIL(t.pair.a.error != 0, pair_poll(&t.pair));
		CHECK_EQ(t.pair.a.error, -EACCES);
		CHECK_EQ(t.pair.a.qp->completed, t.pair.a.qp->posted - 1);
		CHECK(area_is(&sink, 0));
		area_close(&source);
		area_close(&sink);
		transfer_close(&t);
	}
}

TEST(a_file_is_mapped_once_and_goes_with_its_last_mr)
{
	struct ul_mr_attr attr = {.length = 4096, .fd_offset = 4096};
	struct transfer t;
	struct ul_mr *second;

	transfer_open(&t, 8192);
	attr.addr = t.from.bytes + 4096;
	attr.fd = ul_shm_dev(t.pair.na.dev)->files[0].fd;
	CHECK(write(attr.fd, "x", 1) < 0); /* the descriptor that peers get */
	CHECK_EQ(DRV->mr_reg(t.pair.na.dev, &attr, &second), 0);
	DRV->mr_dereg(t.pair.na.dev, t.from.mr);
	t.from.mr = NULL;
	memset(attr.addr, 2, 4096);
	end_write(&t.pair.a, &(struct area){.bytes = attr.addr, .size = 4096, .mr = second}, &t.to);
	STEP_UNTIL(t.pair.a.qp->completed == t.pair.a.qp->posted, pair_poll(&t.pair));
	CHECK(t.to.bytes[0] == 2 && t.to.bytes[4095] == 2 && t.to.bytes[4096] == 0);
	device_settle(&t.pair.na);
	device_settle(&t.pair.nb);
	CHECK_EQ(count_mappings("memfd:area"), 2);
	DRV->mr_dereg(t.pair.na.dev, second);
	device_settle(&t.pair.na);
	device_settle(&t.pair.nb);
	CHECK_EQ(count_mappings("memfd:area"), 1);
	transfer_close(&t);
}

TEST(corrupt_records_break_the_connection)
{
	static const struct {
		uint32_t kind, send_length, length, file;
		uint64_t rest, offset;
	} cases[] = {
		{UL_SHM_SEND, UL_SLOT_MAX + 1, 0, 0, 0, 0},
		{3, 0, 8, 0, 8, 0},
		{UL_SHM_WRITE_INLINE, 0, UL_SHM_CHUNK + 1, 0, MIB, 0},
		{UL_SHM_WRITE_INLINE, 0, 16, 0, 8, 0},
		{UL_SHM_WRITE_MAPPED, 0, UL_SHM_SLICE + 1, 0, MIB, 0},
		{UL_SHM_WRITE_MAPPED, 0, 8, 1, 8, 0},
		{UL_SHM_WRITE_MAPPED, 0, 8, UL_SHM_FILES, 8, 0},
		{UL_SHM_WRITE_MAPPED, 0, 8, 0, 8, MIB - 7},
		{UL_SHM_WRITE_MAPPED, 0, 8, 0, 8, UINT64_MAX - 3},
	};

	for (size_t i = 0; i < UL_COUNT(cases); i++) {
		struct ul_shm_write *record;
		struct ul_shm_cursor *tx;
		struct transfer t;

		transfer_open(&t, MIB);
		tx = &ul_shm_qp(t.pair.a.qp)->tx;
		record = (struct ul_shm_write *)(void *)tx->at;
		record->addr = (uintptr_t)t.to.bytes;
		record->rest = cases[i].rest;
		record->length = cases[i].length;
		record->file = cases[i].file;
		record->offset = cases[i].offset;
		record->header = ul_shm_header(tx->stamp, (enum ul_shm_kind)cases[i].kind,
					       cases[i].send_length, t.to.mr->rkey);
		STEP_UNTIL(t.pair.b.error != 0, device_poll(&t.pair.nb));
		CHECK_EQ(t.pair.b.error, -EPROTO);
		CHECK_EQ(t.pair.b.received, 0);
		CHECK(area_is(&t.to, 0));
		transfer_close(&t);
	}
}

TEST(a_tail_past_the_head_completes_nothing)
{
	struct transfer t;

	transfer_open(&t, 4096);
	end_write(&t.pair.a, &t.from, &t.to);
	ul_shm_qp(t.pair.b.qp)->mine->tail += 2 * UL_SHM_LINE;
	STEP_UNTIL(t.pair.a.error != 0, device_poll(&t.pair.na));
	CHECK_EQ(t.pair.a.error, -EPROTO);
	CHECK_EQ(t.pair.a.qp->completed, t.pair.a.qp->posted - 1);
	transfer_close(&t);
}

/* Four pages: writable, read-only, unmapped, inaccessible. */
TEST(all_range_checks_see_holes_and_rights)
{
	int (*const checks[])(uintptr_t, uintptr_t, bool) = {ul_shm_range_check, ul_shm_range_scan,
							     ul_shm_range_touch};
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	uint8_t *bytes = mmap(NULL, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uintptr_t at = (uintptr_t)bytes;

	CHECK_EQ(mprotect(bytes, page, PROT_READ | PROT_WRITE), 0);
	CHECK_EQ(mprotect(bytes + page, page, PROT_READ), 0);
	CHECK_EQ(munmap(bytes + 2 * page, page), 0);
	for (size_t i = 0; i < UL_COUNT(checks); i++) {
		CHECK_EQ(checks[i](at + 1, at + page, true), 0);
		CHECK_EQ(checks[i](at, at + page + 1, true), -EFAULT);
		CHECK_EQ(checks[i](at, at + 2 * page, false), 0);
		CHECK_EQ(checks[i](at, at + 2 * page + 1, false), -EFAULT);
		CHECK_EQ(checks[i](at + 3 * page, at + 4 * page, false), -EFAULT);
	}
	munmap(bytes, 4 * page);
}

TEST(a_device_holds_200000_keys)
{
	const unsigned count = 200000;
	struct ul_key **keys = calloc(count, sizeof(struct ul_key *));
	unsigned made = 0;
	struct device device;

	device_open(&device);
	while (keys != NULL && made < count && DRV->key_create(device.dev, &keys[made]) == 0)
		made++;
	for (unsigned i = 0; i < made; i++)
		DRV->key_destroy(device.dev, keys[i]);
	free(keys);
	CHECK_EQ(made, count);
	device_close(&device);
}
