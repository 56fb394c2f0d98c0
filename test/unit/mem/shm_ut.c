/* SPDX-License-Identifier: BSD-3-Clause */
/* Real memory of every kind through the public API on shm, under each registration mode. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include "engine/engine.h"
#include "transfer.h"

#define AREA (2 * MIB + 8192)

enum {
	FASTREG,
	CACHED,
	ONCE_EACH,
	GLOBAL,
	MODES
};

static const char *const modes[MODES] = {"registration=fastreg", "registration=cached",
					 "registration=once", "registration=global"};
static char from_area[AREA], to_area[AREA];
static struct iovec from_iov[ULNET_MAX_PIECES], to_iov[ULNET_MAX_PIECES];

TEST(counters_tell_the_modes_apart)
{
	for (unsigned mode = 0; mode < MODES; mode++) {
		char *from, *to;

		pair_start(modes[mode], NULL);
		from = engine_alloc(sender->engine, MIB);
		to = engine_alloc(receiver->engine, MIB);
		for (unsigned i = 0; i < 5; i++)
			pair_verify(flat(to, 64 * KIB), flat(from, 64 * KIB));
		CHECK_EQ(counter(receiver, "window_binds"), mode == FASTREG ? 10 : 0);
		CHECK_EQ(counter(receiver, "cache_hits"), mode == CACHED ? 9 : 0);
		CHECK_EQ(counter(receiver, "once_regs"), mode == ONCE_EACH ? 10 : 0);
		CHECK_EQ(counter(receiver, "global_keys"), mode == GLOBAL ? 10 : 0);
		pair_verify(strided(to_iov, to, 31, 1000, 2000), flat(from, 31000));
		pair_verify(strided(to_iov, to, 32, 1000, 2000), flat(from, 32000));
		CHECK_EQ(counter(receiver, "fast_regs"), mode == FASTREG || mode == GLOBAL ? 0 : 4);
		CHECK_EQ(counter(receiver, "keys_in_use"), 0);
		CHECK_EQ(counter(sender, "reg_waits"), 0);
		rig_end();
	}
}

static struct ulnet_buf
pages(struct iovec *iov, char *base, uint32_t offset)
{
	struct ulnet_buf buf = strided(iov, base, ULNET_MAX_PIECES, 4096, 8192);

	buf.offset = offset;
	buf.length = MIB;
	return buf;
}

/* The heap, a region and plain memory each take their turn at each end. */
TEST(a_mebibyte_in_257_pages_at_any_offset_on_each_side)
{
	static const uint32_t offsets[] = {0, 1, 4095};

	for (unsigned mode = 0; mode < MODES; mode++) {
		char *from[3], *to[3];

		pair_start(modes[mode], "max_mr_size=1");
		from[0] = engine_alloc(sender->engine, AREA);
		to[0] = engine_alloc(receiver->engine, AREA);
		from[1] = to[2] = from_area;
		from[2] = to[1] = to_area;
		engine_register(sender->engine, from_area, AREA, 0);
		engine_register(receiver->engine, to_area, AREA, 0);
		for (unsigned i = 0; i < 9; i++) {
			unsigned kind = (i + i / 3 + mode) % 3;

			pair_verify(pages(to_iov, to[kind], offsets[i % 3]),
				    pages(from_iov, from[kind], offsets[i / 3]));
		}
		rig_end();
	}
}

TEST(odd_pieces_leave_the_bytes_between_them_alone)
{
	const struct iovec pieces[] = {{to_area + 8, 2000}, {to_area + 2024, 2096}};

	for (unsigned mode = 0; mode < MODES; mode++) {
		pair_start(modes[mode], NULL);
		engine_register(receiver->engine, to_area, AREA, 0);
		memset(to_area, 'g', 8192);
		pair_verify((struct ulnet_buf){.iov = pieces, .iov_count = 2, .length = 4096},
			    strided(from_iov, from_area, 4, 1024, 1031));
		for (unsigned at = 0; at < 8192; at++)
			if (at < 8 || (at >= 2008 && at < 2024) || at >= 4120)
				CHECK_EQ(to_area[at], 'g');
		rig_end();
	}
}

TEST(memory_that_is_mapped_anew_never_serves_old_bytes)
{
	char *from = map_pages(NULL, 64 * KIB), *to = map_pages(NULL, 64 * KIB);

	for (unsigned mode = 0; mode < MODES; mode++) {
		pair_start(modes[mode], NULL);
		for (unsigned round = 0; round < 6; round++) {
			struct ulnet_region *source = NULL, *sink = NULL;
			char *heap = engine_alloc(sender->engine, 64 * KIB);

			if (round % 3 != 2) {
				source = engine_register(sender->engine, from, 64 * KIB, round % 3);
				sink = engine_register(receiver->engine, to, 64 * KIB, round % 3);
			}
			pair_verify(flat(to, 64 * KIB), flat(from, 64 * KIB));
			pair_verify(flat(to, 64 * KIB), flat(heap, 64 * KIB));
			if (source != NULL) {
				CHECK_EQ(ulnet_region_unregister(sender->engine, source), 0);
				CHECK_EQ(ulnet_region_unregister(receiver->engine, sink), 0);
			}
			CHECK_EQ(ulnet_mem_free(sender->engine, heap), 0);
			map_pages(from, 64 * KIB);
			map_pages(to, 64 * KIB);
		}
		rig_end();
	}
	CHECK(munmap(from, 64 * KIB) == 0 && munmap(to, 64 * KIB) == 0);
}

TEST(inaccessible_memory_fails_one_operation_and_read_only_memory_is_a_source)
{
	const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	char *hole = map_pages(NULL, 64 * KIB), *constant = map_pages(NULL, 64 * KIB);
	const struct ulnet_buf good = flat(to_area, 64 * KIB);
	const struct ulnet_buf bad[] = {
		flat(hole, 64 * KIB),
		strided(to_iov, hole, 8, 4000, 8192),
		{.addr = hole, .length = 32 * KIB, .pi = &pi},
	};

	memset(constant, 'c', 64 * KIB);
	CHECK_EQ(mprotect(hole + 16 * KIB, 4096, PROT_NONE), 0);
	CHECK_EQ(mprotect(constant, 64 * KIB, PROT_READ), 0);
	pair_start(NULL, NULL);
	for (unsigned i = 0; i < UL_COUNT(bad); i++) {
		CHECK_EQ(pair_move(good, bad[i], false), -EFAULT);
		CHECK_EQ(pair_move(bad[i], good, true), -EFAULT);
		CHECK_EQ(pair_loop(good, bad[i], false), -EFAULT);
		CHECK_EQ(receiver_event.status, -EREMOTEIO);
		CHECK_EQ(pair_loop(bad[i], good, true), -EFAULT);
	}
	CHECK_EQ(pair_loop(good, bad[0], true), -EREMOTEIO);
	CHECK_EQ(receiver_event.status, -EFAULT);
	CHECK_EQ(pair_loop(flat(constant, 64 * KIB), good, false), -EREMOTEIO);
	CHECK_EQ(receiver_event.status, -EFAULT);
	CHECK_EQ(pair_loop(good, flat(constant, 64 * KIB), false), 0);
	CHECK_EQ(pair_move(flat(constant, 64 * KIB), good, true), -EFAULT);
	for (unsigned registered = 0; registered < 2; registered++) {
		if (registered)
			engine_register(sender->engine, constant, 64 * KIB, 0);
		memset(to_area, 0, 64 * KIB);
		CHECK_EQ(pair_move(good, flat(constant, 64 * KIB), false), 0);
		CHECK(memcmp(to_area, constant, 64 * KIB) == 0);
	}
	CHECK_EQ(counter(sender, "conn_failures"), 0);
	rig_end();
	CHECK(munmap(hole, 64 * KIB) == 0 && munmap(constant, 64 * KIB) == 0);
}

TEST(plain_memory_waits_for_no_registration)
{
	pair_start(NULL, NULL);
	pair_verify(flat(to_area, MIB), flat(from_area, MIB));
	pair_verify(flat(to_area, 64000), strided(from_iov, from_area, 64, 1000, 9000));
	pair_verify(strided(to_iov, to_area, 64, 1000, 9000), flat(from_area, 64000));
	CHECK_EQ(counter(sender, "reg_waits") + counter(receiver, "reg_waits"), 0);
	CHECK_EQ(counter(sender, "temp_regs") + counter(receiver, "temp_regs"), 0);
	CHECK_EQ(counter(receiver, "once_regs"), 0);
	rig_end();
}

TEST(max_immediate_0_has_small_payloads_checked_too)
{
	char *hole = map_pages(NULL, 4096);

	CHECK_EQ(mprotect(hole, 4096, PROT_NONE), 0);
	pair_start("max_immediate=0", NULL);
	CHECK_EQ(pair_move(flat(to_area, 1), flat(hole, 1), false), -EFAULT);
	CHECK_EQ(pair_move(flat(hole, 1), flat(from_area, 1), true), -EFAULT);
	pair_verify(flat(to_area, 1), flat(from_area, 1));
	rig_end();
	CHECK_EQ(munmap(hole, 4096), 0);
}

static void
call_back_in(enum ulnet_log_level level, const char *line, void *arg)
{
	void *block;

	(void)level;
	if (strstr(line, "registration=") != NULL)
		*(int *)arg = ulnet_mem_alloc(sender->engine, 1, ULNET_NODE_ANY, &block);
}

static void
allocate_for_peer(const struct ulnet_nid *peer, enum ulnet_peer_state state, int status, void *arg)
{
	void *block;

	(void)peer, (void)status;
	if (state == ULNET_PEER_UP)
		*(atomic_int *)arg = ulnet_mem_alloc(sender->engine, 1, ULNET_NODE_ANY, &block);
}

TEST(a_blocking_call_from_the_management_core_is_refused)
{
	static atomic_int from_peer_fn;
	static int from_log;

	ulnet_log_set_handler(call_back_in, &from_log);
	ulnet_log_set_level(ULNET_LOG_INFO);
	pair_start_with(
		(struct node_config){.peer_fn = allocate_for_peer, .peer_arg = &from_peer_fn});
	pair_verify(flat(to_area, 1), flat(from_area, 1));
	CHECK(from_log == -EDEADLK && from_peer_fn == -EDEADLK);
	rig_end();
	ulnet_log_set_handler(NULL, NULL);
}

TEST(a_detached_core_neither_gives_nor_takes_buffers)
{
	void *buf, *other;

	pair_start(NULL, NULL);
	CHECK_EQ(ulnet_buf_get(sender->cores[0], 1, &buf), 0);
	CHECK_EQ(ulnet_core_detach(sender->cores[0]), 0);
	CHECK_EQ(ulnet_buf_get(sender->cores[0], 1, &other), -EINVAL);
	CHECK_EQ(ulnet_buf_put(sender->cores[0], buf), -EINVAL);
	CHECK_EQ(ulnet_core_attach(sender->engine, 0, &sender->cores[0]), 0);
	CHECK_EQ(ulnet_buf_put(sender->cores[0], buf), 0);
	rig_end();
}

/*
 * The sender's buffer holds wire bytes without protection information, so it can send wrong tuples.
 */
static void
check_corruption(uint32_t blocks, bool by_get)
{
	static const struct {
		uint32_t at, field;
	} spots[] = {{17, ULNET_PI_GUARD},
		     {512, ULNET_PI_GUARD},
		     {514, ULNET_PI_APP_TAG},
		     {519, ULNET_PI_REF_TAG}};
	const struct ulnet_pi pi = {
		.size = sizeof(pi), .block_size = 512, .ref_tag = 77, .app_tag = 5};
	const struct ulnet_buf from = {.addr = from_area, .length = blocks * 512, .pi = &pi};
	const struct ulnet_buf to = {.addr = to_area, .length = blocks * 512, .pi = &pi};
	const struct ulnet_buf wire = flat(from_area + MIB, blocks * 520);

	fill(from_area, from.length, blocks + by_get);
	CHECK_EQ(pair_move(to, from, by_get), 0);
	CHECK(memcmp(to_area, from_area, from.length) == 0);
	CHECK_EQ(pair_move(wire, from, by_get), 0);
	for (unsigned i = 0; i < UL_COUNT(spots); i++) {
		char *spot = (char *)wire.addr + (blocks - 2) * 520 + spots[i].at;

		*spot ^= 4;
		CHECK_EQ(pair_move(to, wire, by_get), -EBADMSG);
		CHECK_EQ(receiver_event.status, -EBADMSG);
		CHECK_EQ(receiver_event.pi_field, spots[i].field);
		CHECK_EQ(receiver_event.pi_block, blocks - 2);
		*spot ^= 4;
	}
	CHECK_EQ(pair_move(to, wire, by_get), 0);
}

TEST(corruption_is_reported_with_its_block_and_field)
{
	pair_start(NULL, NULL);
	for (unsigned by_get = 0; by_get < 2; by_get++) {
		check_corruption(4, by_get);
		check_corruption(MIB / 520, by_get);
	}
	rig_end();
}

struct churn {
	atomic_bool stop;
	atomic_uint rounds;
	unsigned errors;
};

static void *
churn_regions(void *arg)
{
	const struct ulnet_region_opts opts = {
		.size = sizeof(opts), .addr = to_area, .length = AREA};
	struct churn *churn = arg;

	while (!churn->stop) {
		struct ulnet_region *region;
		void *block;
		int rc = ulnet_region_register(receiver->engine, &opts, &region);

		if (ulnet_mem_alloc(receiver->engine, 1, ULNET_NODE_ANY, &block) != 0 ||
		    ulnet_mem_free(receiver->engine, block) != 0)
			churn->errors++;
		while (rc == 0 &&
		       (rc = ulnet_region_unregister(receiver->engine, region)) == -EBUSY)
			rc = 0;
		churn->errors += rc != 0;
		churn->rounds++;
	}
	return NULL;
}

TEST(regions_come_and_go_under_traffic)
{
	static struct churn churn;

	for (unsigned mode = 0; mode < MODES; mode++) {
		pthread_t thread;
		char *from;

		pair_start(modes[mode], NULL);
		from = engine_alloc(sender->engine, 8192);
		churn = (struct churn){0};
		CHECK_EQ(pthread_create(&thread, NULL, churn_regions, &churn), 0);
		for (unsigned i = 0; i < 50 || churn.rounds < 50; i++) {
			pair_verify(i % 2 ? flat(to_area, 8192)
					  : strided(to_iov, to_area, 2, 4096, 5000),
				    flat(from, 8192));
			/* Leave a moment in which the region is not in use. */
			sched_yield();
		}
		churn.stop = true;
		CHECK_EQ(pthread_join(thread, NULL), 0);
		CHECK_EQ(churn.errors, 0);
		rig_end();
	}
}
