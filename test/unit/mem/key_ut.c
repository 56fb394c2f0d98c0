/* SPDX-License-Identifier: BSD-3-Clause */
/* Which key a peer is given under each registration mode, and when it stops working. */
#include "mock.h"

static char memory[4 * MIB], outside[MIB];
static struct ulnet_region *region;
static struct xfer xfers[600];
static struct iovec iov[ULNET_MAX_PIECES];

struct grant {
	uint32_t rkey;
	uint64_t addr;
};

static void
start(const char *settings)
{
	mock_start();
	mock_open(settings);
	region = mock_register(memory, sizeof(memory), 0);
}

static struct grant
publish(struct xfer *xfer)
{
	ul_map_publish(&xfer->map);
	return (struct grant){xfer->map.rkey, ul_map_next_frag(&xfer->map).addr};
}

static bool
works(struct grant grant)
{
	return mock_dev_write(&mock.dev, grant.rkey, grant.addr, "x", 1) == 0;
}

/* One transfer into @buf; returns what its peer was told. */
static struct grant
transfer(struct ulnet_buf buf, bool failed)
{
	struct xfer xfer;
	struct grant grant;

	CHECK_EQ(xfer_sink(&xfer, buf), 0);
	grant = publish(&xfer);
	CHECK(works(grant));
	CHECK_EQ(xfer_end(&xfer, 0, failed), 0);
	return grant;
}

static struct ulnet_buf
page(unsigned number)
{
	return flat(memory + number * 4096, 4096);
}

TEST(the_default_follows_the_device_and_is_logged)
{
	start("");
	CHECK_EQ(mock.net.tunables.registration, UL_REG_FASTREG);
	CHECK_HAS(log_last_line(), "registration=fastreg, the default");
	mock_stop();

	mock_start();
	mock.dev.dev.caps.windows = false;
	CHECK_EQ(mock_try_open("registration=fastreg"), -ENOTSUP);
	CHECK_HAS(ulnet_last_error(), "needs memory windows");
	mock_open("");
	CHECK_EQ(mock.net.tunables.registration, UL_REG_ONCE);
	CHECK_HAS(log_last_line(), "registration=once");
	mock_stop();

	mock_start();
	mock.dev.dev.caps.window_bounds = false;
	mock_open("");
	CHECK_EQ(mock.net.tunables.registration, UL_REG_ONCE);
	mock_stop();
}

TEST(fastreg_refuses_the_key_of_a_finished_transfer)
{
	const struct ulnet_buf bufs[] = {page(0), strided(iov, memory, 3, 100, 200),
					 flat(outside, 100)};

	start("registration=fastreg");
	for (unsigned i = 0; i < UL_COUNT(bufs); i++) {
		struct grant old = transfer(bufs[i], false);

		memory[0] = outside[0] = 'o';
		CHECK(!works(old));
		CHECK_EQ(xfer_sink(&xfers[0], bufs[i]), 0);
		CHECK(publish(&xfers[0]).rkey != old.rkey && !works(old));
		CHECK(memory[0] == 'o' && outside[0] == 'o');
		CHECK_EQ(COUNTER(keys_in_use), 1);
		CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
	}
	CHECK(COUNTER(window_binds) == 2 && COUNTER(fast_regs) == 2 && COUNTER(once_regs) == 2);
	mock_stop();
}

TEST(only_global_opens_a_region_under_its_own_key)
{
	static const char *const modes[] = {"registration=fastreg", "registration=cached",
					    "registration=once", "registration=global"};

	for (unsigned i = 0; i < UL_COUNT(modes); i++) {
		struct ul_sge sge;
		uint32_t length = 1;

		start(modes[i]);
		CHECK_EQ(xfer_source(&xfers[0], page(0)), 0);
		ul_map_gather(&xfers[0].map, &sge, 1, &length);
		CHECK_EQ(works((struct grant){sge.lkey, sge.addr}), i == 3);
		CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
		mock_stop();
	}
}

TEST(one_piece_in_a_region_needs_no_lane)
{
	for (unsigned global = 0; global < 2; global++) {
		start(global ? "registration=global" : "registration=fastreg");
		transfer(page(0), false);
		for (unsigned i = 0; i < 100; i++) {
			CHECK_EQ(xfer_begin(&xfers[0], &mock.link, i % 2, page(i)), 0);
			CHECK_EQ(xfer_begin_end(&xfers[0], 0, false), 0);
		}
		CHECK(!ul_exec_busy(&mock.engine->runtime.control) &&
		      !ul_exec_busy(&mock.engine->runtime.slow));
		CHECK_EQ(COUNTER(global_keys), global ? 51 : 0);
		mock_stop();
	}
}

TEST(a_key_that_is_prepared_and_never_posted_stays_usable)
{
	start("registration=fastreg");
	for (unsigned i = 0; i < 600; i++) {
		struct ulnet_buf buf = i % 2 ? page(i % 7) : strided(iov, memory, 4, 100, 200);

		CHECK_EQ(xfer_sink(&xfers[0], buf), 0);
		CHECK_EQ(xfer_end(&xfers[0], 0, true), 0);
		if (i % 50 < 2)
			mock_receive(buf);
	}
	CHECK_EQ(mock.dev.binds, 12);
	CHECK_EQ(mock.dev.invalidations, 12);
	mock_stop();
}

TEST(a_descriptor_that_is_posted_again_binds_and_invalidates_once)
{
	for (unsigned posted = 0; posted < 2; posted++) {
		struct grant first, again;

		start("registration=fastreg");
		mock.dev.posted_invalidate = posted;
		CHECK_EQ(xfer_sink(&xfers[0], page(0)), 0);
		CHECK(!ul_map_is_bound(&xfers[0].map));
		first = publish(&xfers[0]);
		again = publish(&xfers[0]);
		CHECK(first.rkey == again.rkey && first.addr == again.addr);
		CHECK(ul_map_is_bound(&xfers[0].map));
		CHECK_EQ(ul_map_revoke(&xfers[0].map), !posted);
		CHECK_EQ(ul_map_revoke(&xfers[0].map), !posted);
		CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
		CHECK(mock.dev.binds == 1 && mock.dev.invalidations == 1);
		CHECK(COUNTER(window_binds) == 1 && COUNTER(window_invalidations) == 1);
		mock_stop();
	}
}

TEST(windows_are_made_on_demand_up_to_a_cap)
{
	start("registration=fastreg");
	CHECK_EQ(mock.dev.windows, 0);
	transfer(page(0), false);
	CHECK_EQ(COUNTER(windows), 8);
	for (unsigned i = 0; i < 514; i++)
		CHECK_EQ(xfer_sink(&xfers[i], page(i)), i < 512 ? 0 : -EINPROGRESS);
	CHECK(COUNTER(windows) == 512 && COUNTER(window_waits) == 3);
	mock_pass(8);
	/*
	 * The freed window goes to a waiter that is cancelled before its callback, and then to the
	 * next waiter.
	 */
	CHECK_EQ(xfer_begin_end(&xfers[0], 0, false), 0);
	ul_map_cancel(&xfers[512].map);
	mock_settle();
	CHECK(xfers[512].status == -EINPROGRESS && xfers[513].status == 0);
	CHECK_EQ(COUNTER(window_wait_ns), 2 * 8 * UL_MS);
	for (unsigned i = 1; i < 514; i += i == 511 ? 2 : 1)
		CHECK_EQ(xfer_begin_end(&xfers[i], 0, false), 0);
	mock_stop();
}

TEST(a_device_without_windows_to_spare_is_asked_again)
{
	start("registration=fastreg");
	mock.dev.keys_left = 0;
	CHECK_EQ(xfer_sink(&xfers[0], page(0)), -EINPROGRESS);
	mock_pass(2500);
	CHECK(xfers[0].status == -EINPROGRESS && log_warnings() == 1);
	mock.dev.keys_left = 1;
	mock_pass(1000);
	CHECK_EQ(xfers[0].status, 0);
	CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
	mock_stop();
}

TEST(a_window_that_died_bound_frees_its_region)
{
	start("registration=fastreg");
	CHECK_EQ(xfer_sink(&xfers[0], page(0)), 0);
	publish(&xfers[0]);
	ul_mapper_stop(mock.link.mapper);
	mock_dev_drop_windows(&mock.link);
	CHECK_EQ(ul_map_release(&xfers[0].map, 0, true), 0);
	CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
	mock_stop();
}

TEST(lists_are_fast_registered_in_batches)
{
	start("registration=fastreg");
	CHECK_EQ(mock.dev.indirects, 512);
	for (unsigned round = 0; round < 2; round++) {
		uint64_t batches = COUNTER(reg_batches);

		for (unsigned i = 0; i < 40; i++)
			xfer_begin(&xfers[i], &mock.link, true, strided(iov, memory, 9, 10, 20));
		mock_settle();
		CHECK_EQ(COUNTER(keys_in_use), 40);
		/*
		 * Now there are enough tables: the first list is sent alone, and the rest in one
		 * batch.
		 */
		if (round == 1)
			CHECK_EQ(COUNTER(reg_batches) - batches, 2);
		for (unsigned i = 0; i < 40; i++)
			CHECK_EQ(xfer_end(&xfers[i], 0, false), 0);
	}
	CHECK_EQ(mock.net.control_counters.fast_regs, 80);
	mock_stop();
}

TEST(a_key_pool_that_cannot_be_filled_unwinds)
{
	size_t before;

	mock_start();
	before = mock.bytes;
	mock.dev.keys_left = 300;
	CHECK_EQ(mock_try_open("registration=fastreg"), -ENOMEM);
	CHECK_HAS(ulnet_last_error(), "44 of 256 keys");
	CHECK_HAS(ulnet_last_error(), "fmr_pool_size");
	CHECK(mock.dev.indirects == 0 && mock.dev.mrs == 0 && mock.bytes == before);
	mock_stop();
}

TEST(once_registers_each_transfer_and_removes_it)
{
	unsigned mrs, registrations;

	start("registration=once");
	mrs = mock.dev.mrs;
	registrations = mock.dev.registrations;
	for (unsigned i = 0; i < 20; i++) {
		CHECK(!works(transfer(page(0), false)));
		mock_send(page(0));
	}
	CHECK_EQ(COUNTER(once_regs), 20);
	CHECK_EQ(mock.dev.registrations - registrations, 20);
	CHECK(mock.dev.mrs == mrs && mock.dev.binds == 0 && COUNTER(cache_hits) == 0);
	mock_stop();
}

TEST(revoking_never_waits_behind_a_registration)
{
	static const char *const modes[] = {"registration=once", "registration=cached"};

	for (unsigned i = 0; i < 4; i++) {
		struct grant grant;

		start(modes[i % 2]);
		CHECK_EQ(xfer_sink(&xfers[0], i < 2 ? page(0) : strided(iov, outside, 3, 9, 20)),
			 0);
		grant = publish(&xfers[0]);
		mock.slow_frozen = true;
		CHECK_EQ(xfer_sink(&xfers[1], page(1)), -EINPROGRESS);
		CHECK_EQ(xfer_begin_end(&xfers[0], 0, true), -EINPROGRESS);
		mock_settle();
		CHECK(xfers[0].status == 0 && !works(grant));
		mock_pass(10);
		mock.slow_frozen = false;
		mock_settle();
		CHECK_EQ(COUNTER(reg_wait_ns), 10 * UL_MS);
		CHECK_EQ(xfer_end(&xfers[1], 0, false), 0);
		mock_stop();
	}
}

TEST(cached_keys_are_reused_for_the_same_range_only)
{
	struct grant first;

	start("registration=cached");
	first = transfer(page(0), false);
	for (unsigned i = 0; i < 9; i++)
		CHECK_EQ(transfer(page(0), false).rkey, first.rkey);
	CHECK(COUNTER(cache_hits) == 9 && COUNTER(cache_misses) == 1 && works(first));
	CHECK(transfer(flat(memory, 4095), false).rkey != first.rkey);
	CHECK(transfer(flat(memory + 1, 4095), false).rkey != first.rkey);
	CHECK(COUNTER(cache_keys) == 3 && COUNTER(once_regs) == 0);
	mock_stop();
}

TEST(cached_keys_go_in_one_batch_at_the_trigger)
{
	for (unsigned reuse = 0; reuse < 2; reuse++) {
		struct grant first;
		uint64_t batches;

		start(reuse ? "registration=cached fmr_flush_trigger=40"
			    : "registration=cached fmr_flush_trigger=40 fmr_cache=0");
		first = transfer(page(0), false);
		for (unsigned i = 1; i < 40 / MOCK_CORES - 1; i++)
			transfer(page(reuse ? i : 0), false);
		CHECK(COUNTER(cache_keys) == 19 && COUNTER(cache_flushes) == 0 && works(first));
		batches = COUNTER(reg_batches);
		transfer(page(99), false);
		CHECK(COUNTER(cache_flushes) == 1 && COUNTER(cache_flushed) == 20);
		/* The last key's registration, and the flush. */
		CHECK_EQ(COUNTER(reg_batches) - batches, 2);
		CHECK(COUNTER(cache_keys) == 0 && COUNTER(cache_hits) == 0 && !works(first));
		mock_stop();
	}
}

TEST(cached_keys_go_after_a_failure_or_when_idle)
{
	struct grant other;

	start("registration=cached pool_idle=2");
	other = transfer(page(0), false);
	CHECK(!works(transfer(page(1), true)) && !works(other));

	other = transfer(page(0), false);
	CHECK_EQ(xfer_source(&xfers[0], page(1)), 0);
	CHECK_EQ(xfer_end(&xfers[0], 0, true), 0);
	CHECK(!works(other));

	other = transfer(page(0), false);
	mock_pass(1900);
	CHECK(works(other));
	mock_pass(700);
	CHECK(!works(other));
	mock_stop();
}

TEST(cached_keys_give_way_to_a_transfer_that_needs_one)
{
	start("registration=cached ntx=4 fmr_pool_size=2 pool_growth=1");
	transfer(page(20), false);
	mock.dev.memlock = mock.dev.registered;
	transfer(page(21), false);
	CHECK_EQ(COUNTER(reg_failures), 1);
	mock.dev.memlock = 0;
	for (unsigned i = 0; i < 5; i++)
		transfer(page(i), false);
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQ(xfer_sink(&xfers[i], page(10 + i)), i < 2 ? 0 : -EINPROGRESS);
	for (unsigned i = 0; i < 3; i++)
		CHECK(xfers[i].status == 0 && xfer_end(&xfers[i], 0, false) == 0);
	mock_stop();
}

TEST(no_key_outlives_its_memory)
{
	struct grant old;

	start("registration=cached");
	CHECK(!works(transfer(flat(outside, 4096), false)));
	old = transfer(page(0), false);
	CHECK_EQ(ulnet_region_unregister(mock.engine, region), 0);
	CHECK(!works(old));
	region = mock_register(memory, sizeof(memory), 0);
	mock_receive(page(0));
	mock_send(page(0));
	CHECK_EQ(COUNTER(cache_hits), 0);
	mock_stop();
}

TEST(global_gives_fragments_below_map_on_demand)
{
	start("registration=global map_on_demand=8");
	CHECK_EQ(xfer_sink(&xfers[0], strided(iov, memory, 7, 100, 200)), 0);
	CHECK(xfers[0].map.frag_count == 7 && COUNTER(keys_in_use) == 0);
	CHECK_EQ(xfer_end(&xfers[0], 0, false), 0);
	mock_receive(strided(iov, memory, 7, 100, 200));
	CHECK(COUNTER(global_keys) == 2 && COUNTER(fast_regs) == 0);
	CHECK(!works(transfer(strided(iov, memory, 8, 100, 200), false)));
	CHECK(COUNTER(global_keys) == 2 && COUNTER(fast_regs) == 1);
	mock_stop();

	/* The mock's peer accepts 64 fragments. */
	start("registration=global map_on_demand=0");
	mock_receive(strided(iov, memory, 64, 100, 200));
	CHECK_EQ(COUNTER(fast_regs), 0);
	mock_receive(strided(iov, memory, 65, 100, 200));
	CHECK_EQ(COUNTER(fast_regs), 1);
	mock_stop();
}

TEST(failed_mappings_leave_the_pools_as_they_were)
{
	struct mock_link second;
	uint64_t items;
	size_t bytes;

	start("registration=fastreg ntx=4 fmr_pool_size=4 pool_growth=1");
	mock_receive(strided(iov, outside, 3, 10, 20));
	mock_receive(flat(outside, 10));
	items = COUNTER(key_items) + COUNTER(list_items) + COUNTER(lease_items);
	bytes = mock.bytes;
	mock.dev.map_error = -EIO;
	mock.dev.unmapped = (struct range){outside + 4096, 1};
	for (unsigned i = 0; i < 10000; i++) {
		CHECK_EQ(xfer_sink(&xfers[0], strided(iov, i % 2 ? memory : outside, 3, 10, 20)),
			 -ENETDOWN);
		CHECK_EQ(xfer_sink(&xfers[0], i % 2 ? flat(outside, 8192)
						    : strided(iov, outside, 2, 10, 4096)),
			 -EFAULT);
	}
	CHECK_EQ(COUNTER(reg_failures), 20000);
	CHECK_EQ(COUNTER(key_items) + COUNTER(list_items) + COUNTER(lease_items), items);
	CHECK(mock.bytes == bytes && COUNTER(keys_in_use) == 0);
	/* Every key and slot is free: the pools cannot grow, and each has four. */
	mock.dev.map_error = 0;
	mock_link_open(&second, &mock.dev, mock.domain, 0);
	for (unsigned i = 0; i < 7; i++) {
		xfer_begin(&xfers[i], i % 2 ? &mock.link : &second, true,
			   i < 3 ? strided(iov, memory, 3, 10, 20) : flat(outside, 10));
		mock_settle();
		CHECK_EQ(xfers[i].status, 0);
	}
	for (unsigned i = 0; i < 7; i++)
		CHECK_EQ(xfer_end(&xfers[i], 0, false), 0);
	mock_link_close(&second);
	mock_stop();
}
