/* SPDX-License-Identifier: BSD-3-Clause */
/* Mapping buffers of every shape, under every mode, with and without indirect keys. */
#include <stdio.h>

#include "mem/state.h"
#include "mock.h"

#define GUARD 0x5a
#define SETUPS 12

static char memory[4 * MIB], outside[2 * MIB + 8192], wire[MIB];
static struct ulnet_region *region;
static struct iovec iov[ULNET_MAX_PIECES];

/*
 * @setup picks a registration mode, and a device with all kinds of keys, windows only, or neither.
 */
static void
start(unsigned setup, const char *more)
{
	static const char *const modes[] = {"auto", "cached", "once", "global"};
	char settings[200];

	mock_start();
	mock.dev.dev.caps.max_indirect = setup < 4 ? 300 : 0;
	mock.dev.dev.caps.windows = setup < 8;
	snprintf(settings, sizeof(settings), "registration=%s ntx=64 fmr_pool_size=16%s",
		 modes[setup % 4], more);
	mock_open(settings);
	region = mock_register(memory, sizeof(memory), 0);
}

TEST(odd_pieces_leave_the_bytes_between_them_alone)
{
	for (unsigned i = 0; i < 2 * SETUPS; i++) {
		char *base = i < SETUPS ? memory : outside;
		const struct iovec pieces[] = {{base + 8, 2000}, {base + 2024, 2096}};
		const struct ulnet_buf buf = {.iov = pieces, .iov_count = 2, .length = 4096};

		start(i % SETUPS, "");
		memset(base, GUARD, 8192);
		mock_receive(buf);
		mock_send(buf);
		for (unsigned at = 0; at < 8192; at++)
			if (at < 8 || (at >= 2008 && at < 2024) || at >= 4120)
				CHECK_EQ(base[at], GUARD);
		mock_stop();
	}
}

TEST(a_mebibyte_in_257_pages_at_any_offset)
{
	static const uint32_t offsets[] = {0, 1, 4095};

	for (unsigned setup = 0; setup < SETUPS; setup++) {
		start(setup, " max_mr_size=1");
		for (unsigned i = 0; i < 2 * UL_COUNT(offsets); i++) {
			struct ulnet_buf buf =
				strided(iov, i % 2 ? memory + 100 : outside, 257, 4096, 8192);

			buf.offset = offsets[i / 2];
			buf.length = MIB;
			mock_receive(buf);
			mock_send(buf);
		}
		CHECK_EQ(COUNTER(fast_regs), setup < 4 ? 6 : 0);
		CHECK_EQ(COUNTER(bounces), setup < 4 ? 0 : 6);
		mock_stop();
	}
}

TEST(adjoining_pieces_are_one_range)
{
	start(4, "");
	mock_receive(strided(iov, memory, 257, 1000, 1000));
	CHECK(COUNTER(bounces) == 0 && COUNTER(window_binds) == 1);
	mock_stop();
}

TEST(a_piece_may_cross_mrs_and_leave_its_region)
{
	for (unsigned setup = 0; setup < SETUPS; setup++) {
		start(setup, " max_mr_size=1");
		CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
		mock_register(memory, 2 * MIB + 100, 0);
		mock_register(memory + 2 * MIB + 100, 4096, 0);
		for (unsigned i = 1; i <= 2; i++) {
			mock_receive(flat(memory + i * MIB - 5000, 20000));
			mock_send(flat(memory + i * MIB - 5000, 20000));
		}
		mock_stop();
	}
}

TEST(a_list_with_more_parts_than_a_table_holds_is_bounced)
{
	start(0, "");
	for (unsigned i = 0; i < 400; i++)
		mock_register(outside + i * 10, 10, 0);
	mock_receive(flat(outside, 4000));
	mock_send(flat(outside, 4000));
	CHECK(COUNTER(bounces) == 2 && COUNTER(temp_regs) == 0);
	mock_stop();
}

TEST(unmapped_memory_fails_only_its_own_transfer)
{
	for (unsigned setup = 0; setup < SETUPS; setup++) {
		struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512, .meta_count = 1};
		const struct iovec meta = {outside + 8192, 8};
		const struct ulnet_buf bufs[] = {
			flat(outside, 8193),
			strided(iov, outside, 3, 100, 4096),
			{.addr = memory, .length = 512, .pi = &pi},
		};
		struct xfer xfer;

		pi.meta = &meta;
		start(setup, "");
		mock.dev.unmapped = (struct range){outside + 8192, 4096};
		for (unsigned i = 0; i < UL_COUNT(bufs); i++) {
			CHECK_EQ(xfer_sink(&xfer, bufs[i]), -EFAULT);
			CHECK_EQ(xfer_source(&xfer, bufs[i]), -EFAULT);
		}
		CHECK_EQ(xfer_sink(&xfer, strided(iov, memory, 2, MIB / 2 + 1, MIB)), -EMSGSIZE);
		mock_receive(flat(outside, 8192));
		mock_stop();
	}
}

TEST(read_only_memory_is_a_source_and_no_sink)
{
	for (unsigned i = 0; i < 2 * SETUPS; i++) {
		const struct ulnet_buf bufs[] = {flat(outside, 100),
						 strided(iov, outside, 3, 9, 20)};
		struct xfer xfer;

		start(i % SETUPS, "");
		mock.dev.read_only = (struct range){outside, sizeof(outside)};
		if (i < SETUPS)
			mock_register(outside, sizeof(outside), 0);
		for (unsigned j = 0; j < UL_COUNT(bufs); j++) {
			mock_send(bufs[j]);
			CHECK_EQ(xfer_sink(&xfer, bufs[j]), -EFAULT);
		}
		CHECK_EQ(COUNTER(temp_regs), i < SETUPS ? 0 : 4);
		mock_stop();
	}
}

TEST(a_bounce_buffer_delivers_only_what_arrived_and_nothing_older)
{
	struct ulnet_buf buf = strided(iov, memory, 2, 1000, 2000);
	struct xfer xfer;

	start(4, "");
	mock_receive(buf);
	memset(memory, GUARD, 4000);
	CHECK_EQ(xfer_sink(&xfer, buf), 0);
	ul_map_publish(&xfer.map);
	CHECK_EQ(mock_dev_write(&mock.dev, xfer.map.rkey, ul_map_next_frag(&xfer.map).addr, "abc",
				3),
		 0);
	CHECK_EQ(xfer_end(&xfer, 1500, false), 0);
	CHECK(memcmp(memory, "abc", 3) == 0);
	for (unsigned at = 3; at < 4000; at++)
		CHECK_EQ(memory[at], at < 1000 || (at >= 2000 && at < 2500) ? 0 : GUARD);
	mock_stop();
}

TEST(sinks_cannot_take_the_last_bounce_buffer)
{
	static struct xfer sinks[70];
	const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	const struct ulnet_buf buf = {.addr = memory, .length = 512, .pi = &pi};
	struct mock_link links[UL_COUNT(sinks)];
	struct xfer source;

	start(0, " pool_growth=1");
	for (unsigned i = 0; i < UL_COUNT(sinks); i++) {
		mock_link_open(&links[i], &mock.dev, mock.domain, 0);
		xfer_begin(&sinks[i], &links[i], true, buf);
		mock_settle();
		CHECK_EQ(sinks[i].status, i < 63 ? 0 : -EINPROGRESS);
	}
	CHECK_EQ(xfer_source(&source, buf), 0);
	CHECK_EQ(xfer_end(&source, 0, false), 0);
	/* The sinks that wait are served in order. */
	for (unsigned i = 0; i < UL_COUNT(sinks); i++) {
		CHECK_EQ(sinks[i].status, 0);
		if (i + 63 < UL_COUNT(sinks))
			CHECK_EQ(sinks[i + 63].status, -EINPROGRESS);
		CHECK_EQ(xfer_end(&sinks[i], 0, false), 0);
		mock_link_close(&links[i]);
	}
	mock_stop();
}

#define STOPPED_PEERS 6
#define BACKLOG 80

/* A buffer that needs a bounce buffer, an indirect key or a registration of its own. */
static struct ulnet_buf
demanding_buf(unsigned kind)
{
	static const struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 512};
	static const struct iovec pieces[] = {{memory, 10}, {memory + 20, 10}};

	if (kind == 0)
		return (struct ulnet_buf){.addr = memory, .length = 512, .pi = &pi};
	return kind == 1 ? (struct ulnet_buf){.iov = pieces, .iov_count = 2, .length = 20}
			 : flat(outside, 10);
}

TEST(peers_that_never_finish_leave_items_for_the_next_and_go_on_in_order)
{
	static struct xfer stuck[STOPPED_PEERS][BACKLOG];

	for (unsigned i = 0; i < 6; i++) {
		const struct ulnet_buf buf = demanding_buf(i / 2);
		struct mock_link links[STOPPED_PEERS];
		struct xfer source, sink;

		start(0, " ntx=128 fmr_pool_size=128 pool_growth=1");
		for (unsigned peer = 0; peer < STOPPED_PEERS; peer++) {
			mock_link_open(&links[peer], &mock.dev, mock.domain, 0);
			for (unsigned n = 0; n < BACKLOG; n++)
				xfer_begin(&stuck[peer][n], &links[peer], i % 2, buf);
			mock_settle();
			CHECK_EQ(stuck[peer][BACKLOG - 1].status, -EINPROGRESS);
		}
		CHECK(xfer_sink(&sink, buf) == 0 && xfer_source(&source, buf) == 0);
		CHECK(xfer_end(&sink, 0, false) == 0 && xfer_end(&source, 0, false) == 0);
		for (unsigned peer = 0; peer < STOPPED_PEERS; peer++) {
			for (unsigned n = 0; n < BACKLOG; n++) {
				CHECK_EQ(stuck[peer][n].status, 0);
				CHECK_EQ(xfer_end(&stuck[peer][n], 0, false), 0);
			}
			mock_link_close(&links[peer]);
		}
		mock_stop();
	}
}

TEST(protection_is_inserted_checked_and_stripped)
{
	for (unsigned setup = 0; setup < SETUPS; setup++) {
		static char tuples[8 * 8];
		const struct iovec meta = {tuples, sizeof(tuples)};
		struct ulnet_pi pi = {.size = sizeof(pi), .block_size = 4096, .ref_tag = 9};
		struct ulnet_buf from = {.addr = outside, .length = 8 * 4096, .pi = &pi};
		struct ulnet_buf to = {.addr = memory, .length = 8 * 4096, .pi = &pi};
		struct xfer xfer;

		start(setup, "");
		fill(outside, from.length, setup);
		CHECK_EQ(xfer_source(&xfer, from), 0);
		xfer_read(&xfer, &mock.dev, wire, 5000);
		CHECK_EQ(xfer_end(&xfer, 0, false), 0);
		pi.meta = &meta;
		pi.meta_count = 1;
		for (unsigned spoiled = 0; spoiled < 2; spoiled++) {
			wire[6 * 4104 - 5] ^= (char)spoiled;
			CHECK_EQ(xfer_sink(&xfer, to), 0);
			xfer_write(&xfer, &mock.dev, wire);
			CHECK_EQ(xfer_end(&xfer, 8 * 4104, false), spoiled ? -EBADMSG : 0);
			CHECK(memcmp(memory, outside, from.length) == 0);
		}
		CHECK(xfer.map.fault.field == ULNET_PI_APP_TAG && xfer.map.fault.block == 5);
		memory[3 * 4096] ^= 1;
		CHECK_EQ(xfer_source(&xfer, to), -EBADMSG);
		CHECK(xfer.map.fault.field == ULNET_PI_GUARD && xfer.map.fault.block == 3);
		CHECK_EQ(ul_map_acquire_sink(&xfer.map, mock.link.mapper, &to, 0, 4096, 1),
			 -EINVAL);
		CHECK_EQ(COUNTER(pi_transfers), 4);
		mock_stop();
	}
}

/* The slow thread, the control thread and the core, in turn. */
static void
step_in_turn(unsigned turn)
{
	struct ul_exec *execs[] = {&mock.engine->runtime.slow, &mock.engine->runtime.control,
				   &mock.core->exec};

	mock_step(execs[turn % 3]);
}

TEST(a_cancelled_acquire_frees_its_region_at_once_at_any_point)
{
	for (unsigned i = 0; i < 3 * SETUPS; i++) {
		struct iovec mixed[] = {{memory, 10}, {outside, 10}, {memory + 50, 10}};
		const struct ulnet_buf bufs[] = {
			flat(memory, 100),
			strided(iov, memory, 40, 10, 20),
			{.iov = mixed, .iov_count = 3, .length = 30},
		};
		struct xfer xfer = {.status = -EINPROGRESS};

		for (unsigned steps = 0; xfer.status == -EINPROGRESS; steps++) {
			start(i % SETUPS, "");
			xfer_begin(&xfer, &mock.link, true, bufs[i / SETUPS]);
			for (unsigned turn = 0; turn < steps; turn++)
				step_in_turn(turn);
			if (xfer.status == -EINPROGRESS)
				ul_map_cancel(&xfer.map);
			else
				CHECK_EQ(xfer_end(&xfer, 0, false), 0);
			memset(&xfer.map, 0xff, sizeof(xfer.map));
			CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
			mock_stop();
		}
	}
}

TEST(an_aborted_sink_has_no_key_when_it_ends_at_any_point)
{
	unsigned waits = 0;

	for (unsigned i = 0; i < 2 * 12; i++) {
		struct xfer xfer;
		unsigned mrs;

		start(0, "");
		mrs = mock.dev.mrs;
		xfer_begin(&xfer, &mock.link, true,
			   i % 2 ? flat(outside, 100) : strided(iov, memory, 40, 10, 20));
		for (unsigned turn = 0; turn < i / 2; turn++)
			step_in_turn(turn);
		if (xfer.status != -EINPROGRESS) {
			CHECK_EQ(xfer_end(&xfer, 0, false), 0);
		} else if (ul_map_abort(&xfer.map) == -EINPROGRESS) {
			waits++;
			for (unsigned turn = 0; xfer.status == -EINPROGRESS && turn < 100; turn++)
				step_in_turn(turn);
			CHECK_EQ(xfer.status, 0);
		}
		CHECK_EQ(mock.dev.mrs, mrs);
		CHECK(ul_list_empty(&mock.engine->mem.mapped_sg_tables));
		CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
		mock_stop();
	}
	CHECK(waits >= 2);
}

TEST(transfers_wait_at_the_memlock_limit_and_it_is_logged_once)
{
	static struct xfer xfers[3];

	start(0, "");
	mock.dev.memlock = mock.dev.registered + 8192;
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQ(xfer_source(&xfers[i], flat(outside + i * 8192, 8192)),
			 i == 0 ? 0 : -EINPROGRESS);
	mock_pass(5000);
	CHECK(log_warnings() == 1 && strstr(log_last_line(), "transfers wait for memory") != NULL);
	CHECK(COUNTER(reg_failures) <= 2 * 51);
	CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
	CHECK(xfers[1].status == 0 && xfers[2].status == -EINPROGRESS);
	mock.dev.memlock = 0;
	mock_pass(120);
	CHECK_EQ(xfers[2].status, 0);
	CHECK(xfer_end(&xfers[1], 0, false) == 0 && xfer_end(&xfers[2], 0, false) == 0);
	mock_stop();
}

/* The shm driver needs a file descriptor to check a range of memory. */
TEST(a_transfer_waits_for_a_file_descriptor)
{
	struct xfer xfer;

	start(0, "");
	mock.dev.reg_error = -EMFILE;
	CHECK_EQ(xfer_source(&xfer, flat(outside, 8192)), -EINPROGRESS);
	CHECK_HAS(log_last_line(), "ulimit -n");
	mock.dev.reg_error = 0;
	mock_pass(120);
	CHECK(xfer.status == 0 && xfer_end(&xfer, 0, false) == 0);
	mock_stop();
}
