/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: windows and indirect keys. Side b opens its memory and side a writes. */
#include "conformance/devices.h"

#define AREA_SIZE ((size_t)16384)
#define MANY_USES 300 /* more than the 256 values of a key's tag */
#define MAX_PIECES 257U

static struct end *a, *b;
static struct area *source, *sink;

static void
prepare(void)
{
	a = devices_connect();
	b = a->peer;
	source = area_new(&devs.a, AREA_SIZE, 0);
	sink = area_new(&devs.b, AREA_SIZE, BIND_ACCESS);
	fill_nonzero(source->bytes, AREA_SIZE, 1);
}

static void
write_through(struct end *end, struct ul_key key, size_t length)
{
	struct ul_sge sge = area_sge(source, 0, length);

	WAIT_FOR(end->qp->slot != NULL);
	devs.ops->write(end->qp, &sge, 1, key.addr, key.rkey, 0);
	end_flush(end);
}

static void
expect_refused(struct end *end, struct ul_key key, int64_t offset, size_t length)
{
	expect_refused_write(end, area_sge(source, 0, length), key.addr + (uint64_t)offset,
			     key.rkey);
	CHECK(all_are(sink->bytes, AREA_SIZE, 0));
}

/* A window of b, or NULL if the case is skipped. */
static struct ul_key *
prepare_window(void)
{
	struct ul_key *window;

	prepare();
	if (!devs.caps.windows) {
		test_skip("the device has no windows");
		return NULL;
	}
	CHECK_EQ(devs.ops->window_create(b->qp, &window), 0);
	return window;
}

static struct ul_key
open_window(struct ul_key *window, size_t offset, uint32_t length)
{
	WAIT_FOR(b->qp->slot != NULL);
	devs.ops->bind(b->qp, window, sink->mr, sink->bytes + offset, length);
	CHECK(b->qp->slot != NULL);
	end_flush(b);
	return *window;
}

static void
close_window(struct ul_key *window)
{
	WAIT_FOR(b->qp->slot != NULL);
	if (devs.ops->invalidate(b->qp, window))
		return;
	devs.ops->doorbell(b->qp);
	WAIT_FOR(b->qp->completed == b->qp->posted);
}

TEST(a_window_on_a_list_scatters_and_has_bounds_and_an_end)
{
	struct ul_key *window;
	struct ul_sge sge[3];

	devices_open();
	if (!devs.caps.list_windows) {
		test_skip("the device binds no window to a list");
		return;
	}
	for (unsigned late = 0; late < 2; late++) {
		window = prepare_window();
		sge[0] = area_sge(sink, 5000, 100);
		sge[1] = area_sge(sink, 1, 3000);
		sge[2] = area_sge(sink, 9000, 7);
		devs.ops->bind_list(b->qp, window, sge, 3);
		write_through(a, (struct ul_key){window->rkey, window->addr + 99}, 3008);
		CHECK(sink->bytes[5099] == source->bytes[0]);
		CHECK_EQ(memcmp(sink->bytes + 1, source->bytes + 1, 3000), 0);
		CHECK_EQ(memcmp(sink->bytes + 9000, source->bytes + 3001, 7), 0);
		sink->bytes[5099] = 0;
		memset(sink->bytes + 1, 0, 3000);
		memset(sink->bytes + 9000, 0, 7);
		if (late)
			close_window(window);
		expect_refused(a, *window, late ? 0 : 100, 3008);
	}
}

TEST(a_window_serves_again_and_again)
{
	struct ul_key *window = prepare_window();
	uint32_t last = 0;

	for (unsigned i = 0; window != NULL && i < MANY_USES; i++) {
		size_t offset = (size_t)i * 13;
		uint32_t length = 1 + i * 7;
		struct ul_key key = open_window(window, offset, length);

		CHECK(i == 0 || (uint8_t)key.rkey != (uint8_t)last);
		last = key.rkey;
		write_through(a, key, length);
		close_window(window);
		CHECK_EQ(memcmp(sink->bytes + offset, source->bytes, length), 0);
		memset(sink->bytes + offset, 0, length);
	}
	CHECK(all_are(sink->bytes, AREA_SIZE, 0));
}

TEST(binds_and_invalidations_take_effect_in_order)
{
	struct ul_key *window = prepare_window();

	if (window == NULL)
		return;
	for (unsigned i = 0; i < 3; i++) {
		devs.ops->bind(b->qp, window, sink->mr, sink->bytes, 64);
		end_send(b, 8, 0, 0);
		devs.ops->invalidate(b->qp, window);
	}
	write_through(a, open_window(window, 100, 64), 64);
	CHECK_EQ(memcmp(sink->bytes + 100, source->bytes, 64), 0);
	CHECK(all_are(sink->bytes, 100, 0));
}

TEST(every_slot_has_room_for_a_bind)
{
	struct ul_key *windows[QP_DEPTH] = {prepare_window()};
	unsigned bound = 0;

	if (windows[0] == NULL)
		return;
	for (unsigned i = 1; i < QP_DEPTH; i++)
		CHECK_EQ(devs.ops->window_create(b->qp, &windows[i]), 0);
	end_send(b, 8, 0, 0); /* so that bind and invalidate pairs straddle a full queue */
	for (; b->sent < QP_DEPTH && b->qp->slot != NULL; bound++) {
		devs.ops->bind(b->qp, windows[bound], sink->mr, sink->bytes + bound, 1);
		CHECK(b->qp->slot != NULL);
		end_send(b, 8, 0, 0);
	}
	end_flush(b);
	for (unsigned i = 0; i < bound; i++) {
		write_through(a, *windows[i], 1);
		CHECK(sink->bytes[i] == source->bytes[0] && sink->bytes[i + 1] == 0);
	}
}

TEST(a_closed_window_is_refused)
{
	struct ul_key *window = prepare_window(), key;

	if (window == NULL)
		return;
	key = open_window(window, 0, 64);
	close_window(window);
	expect_refused(a, key, 0, 64);
}

TEST(the_previous_key_of_a_window_is_refused)
{
	struct ul_key *window = prepare_window(), key;

	if (window == NULL)
		return;
	key = open_window(window, 0, 64);
	close_window(window);
	open_window(window, 0, 64);
	expect_refused(a, key, 0, 64);
}

TEST(a_window_serves_only_its_own_peer)
{
	struct ul_key *window = prepare_window();

	if (window != NULL)
		expect_refused(end_connect(), open_window(window, 0, 64), 0, 64);
}

TEST(a_window_has_bounds)
{
	for (int64_t offset = -1; offset <= 1; offset += 2) {
		struct ul_key *window = prepare_window();

		if (!devs.caps.window_bounds) {
			test_skip("the device does not enforce the bounds of windows");
			return;
		}
		expect_refused(a, open_window(window, 100, 64), offset, 64);
	}
}

TEST(a_bound_window_goes_with_its_qp)
{
	struct ul_key *window = prepare_window(), key;
	struct ul_mr_attr attr = {sink->bytes, AREA_SIZE, BIND_ACCESS, .fd = -1};

	if (window == NULL)
		return;
	key = open_window(window, 0, 64);
	end_destroy(b);
	expect_refused(end_connect(), key, 0, 64);
	area_deregister(sink);
	CHECK_EQ(devs.ops->mr_reg(devs.b.dev, &attr, &sink->mr), 0);
}

/* False if the case is skipped. */
static bool
prepare_indirect(void)
{
	prepare();
	if (devs.caps.max_indirect == 0) {
		CHECK_EQ(devs.ops->key_create(devs.b.dev, &devs.b.key), -ENOTSUP);
		test_skip("the device has no indirect keys");
		return false;
	}
	CHECK_EQ(devs.ops->key_create(devs.b.dev, &devs.b.key), 0);
	return true;
}

static struct ul_key
map_key(const struct ul_sge *sge, unsigned count)
{
	CHECK_EQ(devs.ops->key_map(devs.b.dev, devs.b.key, sge, count), 0);
	devs.b.key_mapped = true;
	return *devs.b.key;
}

static void
unmap_key(void)
{
	devs.ops->key_unmap(devs.b.dev, devs.b.key);
	devs.b.key_mapped = false;
}

TEST(an_indirect_key_scatters_and_leaves_the_gaps)
{
	struct ul_sge sge[MAX_PIECES];
	struct end *ends[2];
	uint64_t seed = 3;
	uint32_t last = 0;

	if (!prepare_indirect())
		return;
	ends[0] = a;
	ends[1] = end_connect();
	for (unsigned use = 0; use < MANY_USES; use++) {
		unsigned most = UL_MIN(devs.caps.max_indirect, MAX_PIECES);
		unsigned count = use == 0 ? most : 1 + (unsigned)(test_random(&seed) % most);
		size_t total = 0;

		/* Backwards through the area, with a gap after each piece. */
		for (size_t i = 0; i < count; i++) {
			sge[i] = area_sge(sink, (count - 1 - i) * 60, 1 + test_random(&seed) % 59);
			total += sge[i].length;
		}
		write_through(ends[use % 2], map_key(sge, count), total);
		CHECK(use == 0 || (uint8_t)devs.b.key->rkey != (uint8_t)last);
		last = devs.b.key->rkey;
		unmap_key();
		for (size_t i = 0, done = 0; i < count; done += sge[i++].length) {
			uint8_t *piece = sink->bytes + (count - 1 - i) * 60;

			CHECK_EQ(memcmp(piece, source->bytes + done, sge[i].length), 0);
			memset(piece, 0, sge[i].length);
		}
		CHECK(all_are(sink->bytes, AREA_SIZE, 0));
	}
}

TEST(an_indirect_key_has_bounds_and_an_end)
{
	struct ul_sge sge;
	struct ul_key key;

	if (!prepare_indirect())
		return;
	sge = area_sge(sink, 100, 64);
	key = map_key(&sge, 1);
	expect_refused(end_connect(), key, 1, 64);
	expect_refused(end_connect(), key, -1, 64);
	unmap_key();
	expect_refused(end_connect(), key, 0, 64);
	map_key(&sge, 1);
	expect_refused(end_connect(), key, 0, 64);
}
