/* SPDX-License-Identifier: BSD-3-Clause */
/* Pool sets, and the buffer pools made of them. */
#include "mock.h"

#define PER_POOL 16
#define IDLE_MS 5000

struct item {
	struct ul_pool_item item;
	uint64_t payload[7];
};

struct waiter {
	struct ul_pool_waiter waiter;
	bool reserved, takes;
	unsigned calls;
	void *got;
};

static struct ul_pool_set *set;
static void *held[4096];
static unsigned held_count, pools;
static int fill_error;
static bool drained;

static int
fill_pool(struct ul_pool *pool, void *ctx)
{
	(void)pool, (void)ctx;
	if (fill_error != 0)
		return UL_FAIL(fill_error, "the cupboard is bare");
	pools++;
	return 0;
}

static void
drain(struct ul_pool *pool, void *ctx)
{
	(void)pool, (void)ctx;
	pools--;
}

static void
start(struct ul_pool_config config)
{
	config.name = "things";
	config.item_size = sizeof(struct item);
	config.per_pool = PER_POOL;
	config.idle_ms = IDLE_MS;
	config.fill = fill_pool;
	config.drain = drain;
	held_count = pools = 0;
	fill_error = 0;
	drained = false;
	mock_start();
	CHECK_EQ(ul_pool_set_create(mock.core, &config, &set), 0);
}

static void
stop(void)
{
	mock.slow_frozen = false;
	mock_settle();
	ul_pool_set_destroy(set);
	CHECK_EQ(pools, 0);
	mock_stop();
}

/* Take up to @count items, stepping the executors after each. Returns how many were taken. */
static unsigned
take(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		held[held_count] = ul_pool_get(set);
		if (held[held_count] == NULL)
			return i;
		held_count++;
		mock_settle();
	}
	return count;
}

static void
give_back(unsigned count)
{
	while (count-- != 0)
		ul_pool_put(set, held[--held_count]);
}

static void
on_wake(struct ul_pool_waiter *base)
{
	struct waiter *waiter = UL_CONTAINER(base, struct waiter, waiter);

	waiter->calls++;
	if (waiter->takes)
		waiter->got = ul_pool_take(set, waiter->reserved);
}

static void
wait_for_item(struct waiter *waiter, bool reserved, bool takes)
{
	*waiter = (struct waiter){.waiter.fn = on_wake, .reserved = reserved, .takes = takes};
	ul_list_init(&waiter->waiter.link);
	ul_pool_wait(set, &waiter->waiter, reserved);
}

TEST(items_are_zeroed_aligned_and_indexed)
{
	start((struct ul_pool_config){.max_items = 100});
	CHECK_EQ(take(200), 100);
	CHECK_EQ(ul_pool_in_use(set), 100);
	CHECK_EQ(COUNTER(desc_items), 100);
	for (unsigned i = 0; i < 100; i++) {
		const struct item *item = held[i];

		CHECK_EQ((uintptr_t)item % UL_CACHE_LINE, 0);
		CHECK_EQ(item->payload[0] | item->payload[6], 0);
		CHECK_EQ(item->item.index, i);
		CHECK(ul_pool_at(set, i) == item && i < ul_pool_index_limit(set));
	}
	CHECK(ul_pool_at(set, 100) == NULL && ul_pool_at(set, UINT32_MAX) == NULL);
	stop();
}

TEST(indices_stay_below_a_million)
{
	start((struct ul_pool_config){.max_items = UINT32_MAX, .first_pool = 1});
	CHECK_EQ(ul_pool_index_limit(set), UL_POOL_MAX_ITEMS);
	stop();
}

TEST(the_latest_item_of_the_earliest_pool_comes_first)
{
	start((struct ul_pool_config){.max_items = 64});
	CHECK_EQ(take(40), 40);
	ul_pool_put(set, held[3]);
	ul_pool_put(set, held[35]);
	ul_pool_put(set, held[5]);
	ul_pool_put(set, held[20]);
	CHECK(ul_pool_get(set) == held[5]);
	CHECK(ul_pool_get(set) == held[3]);
	CHECK(ul_pool_get(set) == held[20]);
	CHECK(ul_pool_get(set) == held[35]);
	stop();
}

TEST(it_grows_ahead_of_need)
{
	start((struct ul_pool_config){.max_items = 1024});
	CHECK_EQ(take(PER_POOL * 3 / 4 - 1), PER_POOL * 3 / 4 - 1);
	CHECK_EQ(pools, 1);
	CHECK_EQ(take(1), 1);
	CHECK_EQ(pools, 2);
	CHECK_EQ(take(500), 500);
	CHECK_EQ(COUNTER(desc_misses), 0);
	CHECK_EQ(COUNTER(desc_grows), pools - 1);
	stop();
}

TEST(small_first_pools_double)
{
	start((struct ul_pool_config){.max_items = 64, .first_pool = 2, .deferred = true});
	CHECK_EQ(pools, 0);
	CHECK_EQ(take(1), 0);
	mock_settle();
	CHECK_EQ(COUNTER(desc_items), 2);
	CHECK_EQ(take(100), 64);
	CHECK_EQ(pools, 7); /* of 2, 2, 4, 8, 16, 16 and 16 */
	stop();
}

TEST(each_empty_pool_asks_once_while_the_slow_lane_is_busy)
{
	mock_start();
	mock_open("");
	mock.slow_frozen = true;
	for (unsigned ms = 0; ms < 200; ms++) {
		for (unsigned core = 0; core < MOCK_CORES; core++)
			while (ul_pool_get(ul_msgbuf_pool(mock.engine->runtime.cores[core])) !=
			       NULL)
				;
		mock_pass(1);
	}
	CHECK_EQ(COUNTER(pool_requests), MOCK_CORES);
	CHECK_EQ(COUNTER(msg_grows), 0);
	mock.slow_frozen = false;
	mock_settle();
	for (unsigned core = 0; core < MOCK_CORES; core++) {
		struct ul_msgbuf *buf =
			ul_pool_get(ul_msgbuf_pool(mock.engine->runtime.cores[core]));
		char message[UL_MSG_SIZE];

		CHECK(buf != NULL);
		mock_dev_read(&mock.dev,
			      &(struct ul_sge){(uintptr_t)buf->data, UL_MSG_SIZE,
					       ul_msgbuf_lkey(buf, mock.domain)},
			      message);
	}
	mock_stop();
}

TEST(message_buffers_are_capped_by_ntx)
{
	struct ul_pool_set *messages;
	unsigned count = 0;

	mock_start();
	mock_open("ntx=200 pool_growth=3");
	messages = ul_msgbuf_pool(mock.core);
	for (; ul_pool_get_reserved(messages) != NULL; mock_settle())
		count++;
	CHECK_EQ(count, 200 / MOCK_CORES * 3);
	mock_stop();
}

TEST(failed_growth_is_retried_each_second_and_logged_once)
{
	struct waiter waiter;

	start((struct ul_pool_config){.max_items = 64});
	fill_error = -ENOMEM;
	CHECK_EQ(take(64), PER_POOL);
	wait_for_item(&waiter, false, true);
	for (unsigned ms = 0; ms < 3500; ms += 10) {
		CHECK(ul_pool_get(set) == NULL);
		mock_pass(10);
	}
	CHECK_EQ(COUNTER(pool_grow_failures), 4);
	CHECK_EQ(log_warnings(), 1);
	CHECK(strstr(log_last_line(), "things") != NULL &&
	      strstr(log_last_line(), "cupboard") != NULL);
	fill_error = 0;
	mock_pass(1000);
	CHECK(waiter.got != NULL);
	CHECK_EQ(COUNTER(desc_waits), 1);
	CHECK(COUNTER(desc_wait_ns) > 4000 * UL_MS && COUNTER(desc_wait_ns) < 4200 * UL_MS);
	stop();
}

TEST(the_reserve_is_for_answers)
{
	struct waiter request, answer;

	start((struct ul_pool_config){.max_items = PER_POOL, .reserve = 2});
	CHECK_EQ(take(PER_POOL), PER_POOL - 2);
	CHECK(ul_pool_get_reserved(set) != NULL && ul_pool_get_reserved(set) != NULL);
	CHECK(ul_pool_get_reserved(set) == NULL);
	wait_for_item(&request, false, true);
	wait_for_item(&answer, true, true);
	give_back(3);
	mock_settle();
	CHECK(answer.got != NULL && request.calls == 0);
	give_back(1);
	CHECK_EQ(request.calls, 0);
	mock_settle();
	CHECK(request.got != NULL && request.calls == 1 && answer.calls == 1);
	stop();
}

TEST(a_waiter_that_takes_nothing_passes_the_item_on)
{
	static struct waiter waiters[200];

	start((struct ul_pool_config){.max_items = PER_POOL});
	CHECK_EQ(take(PER_POOL), PER_POOL);
	for (unsigned i = 0; i < 200; i++)
		wait_for_item(&waiters[i], false, i >= 198);
	give_back(1);
	ul_list_remove(&waiters[0].waiter.link);
	mock_settle();
	CHECK(waiters[0].calls == 0 && waiters[198].got != NULL && waiters[199].calls == 0);
	give_back(1);
	mock_settle();
	CHECK(waiters[199].got != NULL);
	stop();
}

static unsigned
take_buffers(struct ulnet_core *core, size_t size, unsigned count)
{
	unsigned got = 0;

	for (; got < count && ulnet_buf_get(core, size, &held[got]) == 0; mock_settle())
		got++;
	return got;
}

TEST(memory_that_another_core_frees_reaches_a_waiter_without_traffic)
{
	static char memory[3 * 4 * KIB];
	struct iovec iov[2];
	struct ulnet_core *other;
	struct xfer xfer;
	unsigned count;

	mock_start();
	mock.dev.dev.caps.max_indirect = 0;
	mock.dev.memlock = 4 * MIB + 128 * KIB;
	mock_open("");
	mock_register(memory, sizeof(memory), 0);
	other = mock.engine->runtime.cores[1];
	count = take_buffers(other, 64 * KIB, 4096);
	mock.dev.memlock = mock.dev.registered;
	CHECK_EQ(xfer_sink(&xfer, strided(iov, memory, 2, 4 * KIB, 8 * KIB)), -EINPROGRESS);
	mock_pass(3000);
	CHECK_EQ(xfer.status, -EINPROGRESS);
	while (count != 0)
		CHECK_EQ(ulnet_buf_put(other, held[--count]), 0);
	mock_pass(3000);
	CHECK_EQ(xfer.status, 0);
	CHECK_EQ(COUNTER(bounce_waits), 1);
	CHECK_EQ(xfer_end(&xfer, 0, false), 0);
	mock_stop();
}

TEST(idle_pools_are_freed_and_the_first_stays)
{
	size_t before;

	start((struct ul_pool_config){.max_items = 1024});
	before = mock.bytes;
	CHECK_EQ(take(10 * PER_POOL), 10 * PER_POOL);
	give_back(10 * PER_POOL - 1);
	mock_pass(IDLE_MS - 100);
	CHECK_EQ(pools, 11);
	/* While the first pool suffices for the traffic, the other pools go idle and are freed. */
	for (unsigned ms = 0; ms < 2500; ms += 50) {
		CHECK_EQ(take(4), 4);
		give_back(4);
		mock_pass(50);
	}
	CHECK_EQ(pools, 1);
	CHECK_EQ(mock.bytes, before);
	CHECK_EQ(COUNTER(desc_shrinks), 10);
	CHECK(ul_pool_at(set, PER_POOL) == NULL);
	stop();
}

TEST(a_pool_in_use_and_the_spare_are_kept)
{
	start((struct ul_pool_config){.max_items = 1024});
	CHECK_EQ(take(2 * PER_POOL), 2 * PER_POOL);
	mock_pass(3 * IDLE_MS);
	CHECK_EQ(pools, 3);
	CHECK_EQ(COUNTER(pool_shrinks), 0);
	stop();
}

static void
on_drained(void *ctx)
{
	(void)ctx;
	CHECK(!drained && pools == 0);
	drained = true;
}

TEST(failed_pools_hand_out_nothing_and_go_with_their_last_item)
{
	start((struct ul_pool_config){.max_items = 1024});
	CHECK_EQ(take(2 * PER_POOL), 2 * PER_POOL);
	ul_pool_set_fail(set, on_drained);
	CHECK(ul_pool_get_reserved(set) == NULL);
	mock_settle();
	CHECK_EQ(pools, 2);
	give_back(2 * PER_POOL - 1);
	mock_settle();
	CHECK(pools == 1 && !drained && ul_pool_get(set) == NULL);
	give_back(1);
	mock_settle();
	CHECK(drained);
	stop();
}

TEST(random_use_never_hands_an_item_out_twice)
{
	uint64_t seed = 7;

	start((struct ul_pool_config){.max_items = 300, .reserve = 3, .first_pool = 4});
	mock.fail_percent = 10;
	for (unsigned i = 0; i < 40000; i++) {
		uint64_t dice = test_random(&seed);
		bool rising = i / 4000 % 2 == 0;

		if (dice % 100 < (rising ? 60U : 35U)) {
			struct item *item = ul_pool_take(set, dice >> 8 & 1);

			if (item != NULL) {
				CHECK_EQ(item->payload[0]++, 0);
				held[held_count++] = item;
			}
		} else if (held_count != 0) {
			unsigned at = (unsigned)(dice >> 16) % held_count;

			((struct item *)held[at])->payload[0] = 0;
			ul_pool_put(set, held[at]);
			held[at] = held[--held_count];
		}
		if (dice >> 58 == 0)
			mock_pass(200);
		CHECK_EQ(ul_pool_in_use(set), held_count);
	}
	CHECK(COUNTER(desc_shrinks) != 0 && COUNTER(pool_grow_failures) != 0);
	stop();
}

TEST(application_buffers_are_aligned_and_reachable)
{
	static const uint32_t sizes[] = {1, 4096, 4097, 64 * KIB, 64 * KIB + 1, MIB};
	void *buf;

	mock_start();
	mock_open("");
	for (unsigned i = 0; i < UL_COUNT(sizes); i++) {
		CHECK_EQ(take_buffers(mock.core, sizes[i], 6), 6);
		for (unsigned j = 0; j < 6; j++) {
			CHECK_EQ((uintptr_t)held[j] % 4096, 0);
			mock_receive(flat(held[j], sizes[i]));
			CHECK_EQ(ulnet_buf_put(mock.core, held[j]), 0);
		}
	}
	CHECK_EQ(COUNTER(once_regs) + COUNTER(temp_regs), 0);
	CHECK_EQ(ulnet_buf_get(mock.core, MIB + 1, &buf), -EMSGSIZE);
	CHECK_EQ(ulnet_buf_get(NULL, 1, &buf), -EINVAL);
	mock_stop();
}

TEST(only_a_taken_buffer_can_be_given_back)
{
	struct ulnet_core *other;
	void *buf, *block, *again;

	mock_start();
	other = mock.engine->runtime.cores[1];
	mock.slow_frozen = true;
	CHECK_EQ(ulnet_buf_get(mock.core, MIB, &buf), 0);
	CHECK_EQ(ulnet_buf_get(mock.core, MIB, &again), -EAGAIN);
	CHECK_EQ(ulnet_mem_alloc(mock.engine, 1, ULNET_NODE_ANY, &block), 0);
	CHECK_EQ(ulnet_buf_put(mock.core, block), -EINVAL);
	CHECK_EQ(ulnet_buf_put(mock.core, &buf), -EINVAL);
	CHECK_EQ(ulnet_buf_put(mock.core, NULL), -EINVAL);
	CHECK_EQ(ulnet_buf_put(mock.core, (char *)buf + 4096), -EINVAL);
	CHECK_EQ(ulnet_mem_free(mock.engine, buf), -EINVAL);
	CHECK_EQ(ulnet_buf_put(other, buf), 0);
	CHECK_EQ(ulnet_buf_put(mock.core, buf), -EINVAL);
	mock_settle();
	CHECK_EQ(ulnet_buf_get(mock.core, MIB, &again), 0);
	CHECK(again == buf);
	mock_stop();
}
