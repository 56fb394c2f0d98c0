/* SPDX-License-Identifier: BSD-3-Clause */
/* Conformance: registrations, and WRITEs through an MR's own key. */
#include <sys/mman.h>

#include "conformance/devices.h"

#define PAGE ((size_t)4096)

static void
write_and_check(struct end *a, struct area *source, struct area *sink, size_t from, size_t to,
		size_t length)
{
	struct ul_sge sge = area_sge(source, from, length);

	fill_nonzero(source->bytes + from, length, length + from);
	devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes + to, sink->mr->rkey, 0);
	end_flush(a);
	CHECK_EQ(memcmp(sink->bytes + to, source->bytes + from, length), 0);
	CHECK(all_are(sink->bytes + to - 64, 64, 0) && all_are(sink->bytes + to + length, 64, 0));
	WAIT_FOR(a->qp->completed == a->qp->posted);
	memset(sink->bytes + to, 0, length);
}

static void
write_many_shapes(struct end *a, struct area *source)
{
	static const size_t shapes[][3] = {
		{0, 0, 1},     {1, 4095, 2}, {0, 0, PAGE},   {4095, 1, PAGE + 1},
		{3, 5, 70001}, {0, 0, MIB},  {4095, 1, MIB},
	};
	struct area *sink = area_new(&devs.b, source->size, ALL_ACCESS);

	for (size_t i = 0; i < UL_COUNT(shapes); i++)
		write_and_check(a, source, sink, shapes[i][0], shapes[i][1], shapes[i][2]);
}

TEST(a_write_lands_before_the_next_send)
{
	struct end *a = devices_connect();

	write_many_shapes(a, area_new(&devs.a, MIB + PAGE, UL_ACCESS_LOCAL_WRITE));
}

TEST(a_write_of_no_bytes_needs_no_key)
{
	struct end *a = devices_connect();
	uint32_t posted = a->qp->posted;

	devs.ops->write(a->qp, NULL, 0, 0, 0, UL_POST_SIGNAL);
	devs.ops->doorbell(a->qp);
	WAIT_FOR(a->qp->completed == posted + 1);
	end_flush(a);
}

TEST(a_source_may_be_a_shared_file)
{
	struct end *a = devices_connect();

	write_many_shapes(a, area_new_shared(&devs.a, MIB + PAGE, UL_ACCESS_LOCAL_WRITE));
}

TEST(a_source_may_be_read_only)
{
	struct end *a = devices_connect();
	struct area *source = area_new(&devs.a, PAGE, 0);
	struct area *sink = area_new(&devs.b, PAGE, ALL_ACCESS);
	struct ul_mr_attr attr = {source->bytes, PAGE, .fd = -1};
	struct ul_sge sge;

	area_deregister(source);
	fill_nonzero(source->bytes, PAGE, 1);
	CHECK_EQ(mprotect(source->bytes, PAGE, PROT_READ), 0);
	CHECK_EQ(devs.ops->mr_reg(devs.a.dev, &attr, &source->mr), 0);
	sge = area_sge(source, 0, PAGE);
	devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
	end_flush(a);
	CHECK_EQ(memcmp(sink->bytes, source->bytes, PAGE), 0);
}

/* A whole queue of the longest lists behind one doorbell, from two MRs. */
TEST(writes_gather_their_pieces)
{
	struct end *a = devices_connect();
	struct area *sources[] = {area_new(&devs.a, 4 * PAGE, 0),
				  area_new_shared(&devs.a, 4 * PAGE, 0)};
	struct area *sink = area_new(&devs.b, MIB, ALL_ACCESS);
	struct area *want = area_new(&devs.b, MIB, 0);
	uint64_t seed = 2;
	size_t done = 0;

	fill_nonzero(sources[0]->bytes, 4 * PAGE, 1);
	fill_nonzero(sources[1]->bytes, 4 * PAGE, 2);
	for (unsigned n = 0; n < QP_DEPTH && a->qp->slot != NULL; n++) {
		uint64_t addr = (uintptr_t)sink->bytes + done;
		struct ul_sge sge[UL_MAX_SGE];

		for (unsigned i = 0; i < devs.caps.max_sge; i++) {
			size_t offset = test_random(&seed) % (3 * PAGE);
			size_t length = 1 + test_random(&seed) % 1500;

			sge[i] = area_sge(sources[i % 2], offset, length);
			memcpy(want->bytes + done, sources[i % 2]->bytes + offset, length);
			done += length;
		}
		devs.ops->write(a->qp, sge, devs.caps.max_sge, addr, sink->mr->rkey, 0);
	}
	end_flush(a);
	CHECK_EQ(memcmp(sink->bytes, want->bytes, MIB), 0);
}

TEST(unmapped_memory_cannot_be_registered)
{
	struct area *area;
	struct ul_mr_attr attr;

	devices_open();
	area = area_new(&devs.a, 48 * PAGE, 0);
	area_deregister(area);
	CHECK_EQ(munmap(area->bytes + 16 * PAGE, 16 * PAGE), 0);
	attr = (struct ul_mr_attr){area->bytes, area->size, ALL_ACCESS, .fd = -1};
	CHECK_EQ(devs.ops->mr_reg(devs.a.dev, &attr, &area->mr), -EFAULT);
	/* Fill the hole, or devices_close() would unmap whatever else is mapped there. */
	CHECK(mmap(area->bytes + 16 * PAGE, 16 * PAGE, PROT_NONE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED);
}

static struct ul_sge
filled_source(size_t length)
{
	struct area *source = area_new(&devs.a, length, 0);

	fill_nonzero(source->bytes, length, 1);
	return area_sge(source, 0, length);
}

TEST(a_wrong_key_is_refused)
{
	struct end *a = devices_connect(), *other = end_connect();
	struct area *sink = area_new(&devs.b, PAGE, ALL_ACCESS);
	struct ul_sge sge = filled_source(64);

	expect_refused_write(a, sge, (uintptr_t)sink->bytes, sink->mr->rkey ^ 1);
	expect_refused_write(end_connect(), sge, (uintptr_t)sink->bytes, sink->mr->rkey ^ 0x550000);
	CHECK(all_are(sink->bytes, PAGE, 0));
	end_flush(other);
	/* Posting on a broken QP is harmless. */
	for (unsigned i = 0; i < 2 * QP_DEPTH && a->qp->slot != NULL; i++)
		devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
	devs.ops->doorbell(a->qp);
	devices_settle();
	CHECK(all_are(sink->bytes, PAGE, 0));
}

TEST(a_write_out_of_bounds_is_refused)
{
	struct area *sink;
	struct ul_sge sge;
	uint64_t start;

	devices_open();
	sink = area_new(&devs.b, PAGE, ALL_ACCESS);
	sge = filled_source(64);
	start = (uintptr_t)sink->bytes;
	expect_refused_write(end_connect(), sge, start - 1, sink->mr->rkey);
	expect_refused_write(end_connect(), sge, start + PAGE - 63, sink->mr->rkey);
	expect_refused_write(end_connect(), sge, UINT64_MAX - 31, sink->mr->rkey);
	CHECK(all_are(sink->bytes - PAGE, 3 * PAGE, 0));
}

TEST(a_write_needs_the_right)
{
	struct area *sink;

	devices_open();
	sink = area_new(&devs.b, PAGE, BIND_ACCESS);
	expect_refused_write(end_connect(), filled_source(64), (uintptr_t)sink->bytes,
			     sink->mr->rkey);
	CHECK(all_are(sink->bytes, PAGE, 0));
}

TEST(a_removed_registration_is_refused)
{
	struct end *a = devices_connect();
	struct area *source = area_new(&devs.a, PAGE, 0);
	struct area *sink = area_new(&devs.b, PAGE, ALL_ACCESS);
	uint32_t rkey = sink->mr->rkey;

	write_and_check(a, source, sink, 0, 0, 64);
	area_deregister(sink);
	expect_refused_write(a, area_sge(source, 0, 64), (uintptr_t)sink->bytes, rkey);
	CHECK(all_are(sink->bytes, PAGE, 0));
}

TEST(nothing_lands_after_the_sink_is_destroyed)
{
	struct end *a = devices_connect();
	struct area *sink = area_new(&devs.b, MIB, ALL_ACCESS);
	struct ul_sge sge = filled_source(MIB);

	for (unsigned i = 0; i < 4 && a->qp->slot != NULL; i++)
		devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
	devs.ops->doorbell(a->qp);
	devices_poll();
	end_destroy(a->peer);
	memset(sink->bytes, 0, MIB);
	WAIT_FOR(a->events[UL_CM_DISCONNECTED]);
	devices_settle();
	CHECK(all_are(sink->bytes, MIB, 0));
}

TEST(late_bytes_of_a_destroyed_source_are_not_vouched_for)
{
	for (unsigned shared = 0; shared < 2; shared++) {
		struct end *a = devices_connect(), *b = a->peer;
		struct area *source = (shared ? area_new_shared : area_new)(&devs.a, MIB, 0);
		struct area *sink = area_new(&devs.b, MIB, ALL_ACCESS);
		struct ul_sge sge = area_sge(source, 0, MIB);
		uint64_t digest;

		/* A driver may treat a source that it has met before differently. */
		write_and_check(a, source, sink, 0, 0, MIB);
		devices_settle();
		fill_nonzero(source->bytes, MIB, 1);
		digest = digest_of(source->bytes, MIB);
		devs.ops->write(a->qp, &sge, 1, (uintptr_t)sink->bytes, sink->mr->rkey, 0);
		if (a->qp->slot != NULL)
			end_send(a, 8, 0, 0);
		devs.ops->doorbell(a->qp);
		end_destroy(a);
		fill_nonzero(source->bytes, MIB, 2);
		WAIT_FOR(b->events[UL_CM_DISCONNECTED]);
		devices_settle();
		CHECK(b->received == 1 || digest_of(sink->bytes, MIB) == digest);
	}
}
