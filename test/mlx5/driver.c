/* SPDX-License-Identifier: BSD-3-Clause */
/* What the mlx5 driver does beyond the conformance suite, and when its card misbehaves. */
#include <stdlib.h>
#include <ulnet/log.h>

#include "conformance/devices.h"
#include "mlx5/fixture.h"
#include "mlx5/twin.h"

#define AREA_SIZE ((size_t)65536)
#define BIND_FAILED 0x06

static struct area *source, *sink;

static struct end *
prepare(struct card_lacks lacks)
{
	struct end *a;

	devices_close();
	CHECK_EQ(card_counters().objects, 0);
	log_clear();
	card_set_lacks(lacks);
	a = devices_connect();
	source = area_new(&devs.a, AREA_SIZE, 0);
	sink = area_new(&devs.b, AREA_SIZE, BIND_ACCESS);
	fill_nonzero(source->bytes, AREA_SIZE, 1);
	if (devs.caps.max_indirect != 0)
		CHECK_EQ(devs.ops->key_create(devs.b.dev, &devs.b.key), 0);
	return a;
}

/* Map an indirect key on @count pieces of 8 bytes. */
static int
map_key(unsigned count)
{
	struct ul_sge sge[512];
	int rc;

	for (size_t i = 0; i < count; i++)
		sge[i] = area_sge(sink, 16 * i, 8);
	rc = devs.ops->key_map(devs.b.dev, devs.b.key, sge, count);
	devs.b.key_mapped = rc == 0;
	return rc;
}

static void
unmap_key(void)
{
	devs.ops->key_unmap(devs.b.dev, devs.b.key);
	devs.b.key_mapped = false;
}

static void
expect_usable_key(struct end *a, unsigned count)
{
	struct ul_sge sge = area_sge(source, 0, 8 * (size_t)count);

	CHECK_EQ(map_key(count), 0);
	devs.ops->write(a->qp, &sge, 1, devs.b.key->addr, devs.b.key->rkey, 0);
	end_flush(a);
	unmap_key();
	for (size_t i = 0; i < count; i++)
		CHECK_EQ(memcmp(sink->bytes + 16 * i, source->bytes + 8 * i, 8), 0);
	memset(sink->bytes, 0, AREA_SIZE);
}

TEST(what_is_missing_is_logged_once)
{
	static const struct {
		struct card_lacks lacks;
		bool indirect, integrity;
		const char *line;
	} kinds[] = {
		{{.devx = true}, false, false, "mlx5_1 has no indirect keys"},
		{{.tag_updates = true}, false, false, "mlx5_1 has no indirect keys"},
		{{.signatures = true}, true, false, "mlx5_1 has no signature offload"},
		{{.blueflame = true}, true, true, "mlx5_1 has no register for a core"},
	};

	prepare((struct card_lacks){0});
	CHECK(devs.caps.max_indirect >= 257 && devs.caps.integrity && times_logged("\n") == 0);
	for (size_t i = 0; i < UL_COUNT(kinds); i++) {
		struct ul_cq *another;

		end_flush(prepare(kinds[i].lacks));
		CHECK_EQ(devs.ops->cq_create(devs.b.dev, 64, -1, &another), 0);
		devs.ops->cq_destroy(another);
		CHECK_EQ(devs.caps.max_indirect != 0, kinds[i].indirect);
		CHECK_EQ(devs.caps.integrity, kinds[i].integrity);
		CHECK_EQ(times_logged(kinds[i].line), 1);
		CHECK_EQ(times_logged("mlx5_1"), 1);
	}
}

/* Which half of a BlueFlame register comes next is the register's state, not a QP's. */
TEST(queue_pairs_of_a_core_take_turns_at_its_register)
{
	struct end *ends[] = {prepare((struct card_lacks){0}), end_connect()};
	struct mlx5dv_qp rings = rings_of(verbs_qp_of(ends[0]->qp));
	uint8_t *halves = rings.bf.reg;

	CHECK(rings.bf.size != 0 && rings_of(verbs_qp_of(ends[1]->qp)).bf.reg == halves);
	for (unsigned i = 0; i < 12; i++) {
		struct end *end = i == 5 ? end_connect() : ends[i % 3 == 0];

		memset(halves, 0, 2 * (size_t)rings.bf.size);
		end_flush(end);
		CHECK(!all_are(halves + (size_t)(i % 2) * rings.bf.size, 8, 0));
		CHECK(all_are(halves + (size_t)(1 - i % 2) * rings.bf.size, rings.bf.size, 0));
	}
}

/* The ring fills before the count of requests does, and nothing is signalled. */
TEST(long_requests_never_overrun_the_ring)
{
	struct area *target;
	struct ul_sge sge[UL_MAX_SGE];
	uint64_t seed = 1, before = card_counters().writes;
	unsigned full = 0;
	struct end *a;

	prepare((struct card_lacks){0});
	target = area_new(&devs.b, AREA_SIZE, ALL_ACCESS);
	devs.attr.send_depth = 64;
	a = end_connect();
	for (size_t i = 0; i < UL_MAX_SGE; i++)
		sge[i] = area_sge(source, 16 * i, 16);
	for (unsigned i = 0; i < 500; i++) {
		if (a->qp->slot == NULL) {
			full += a->qp->posted - a->qp->completed < devs.attr.send_depth - 1;
			devs.ops->doorbell(a->qp);
			WAIT_FOR(a->qp->slot != NULL);
		}
		devs.ops->write(a->qp, sge, devs.caps.max_sge - (unsigned)(test_random(&seed) % 12),
				(uintptr_t)target->bytes, target->mr->rkey, 0);
	}
	end_flush(a);
	CHECK(full != 0 && card_counters().writes - before == 500);
}

/* libmlx5 wants a QP's rings aligned to a 64th of their size, which can be more than a page. */
TEST(queues_of_every_size_work)
{
	prepare((struct card_lacks){0});
	for (uint32_t depth = 4; depth <= devs.caps.max_wr; depth *= 2) {
		struct mlx5dv_qp rings;
		struct end *a;

		devs.attr.send_depth = depth;
		a = end_connect();
		rings = rings_of(verbs_qp_of(a->qp));
		CHECK_EQ((uintptr_t)rings.sq.buf % (rings.sq.wqe_cnt * rings.sq.stride / 64), 0);
		end_flush(a);
		end_destroy(a->peer);
		end_destroy(a);
	}
}

TEST(a_failure_is_put_into_words)
{
	struct end *a = prepare((struct card_lacks){0});

	expect_refused_write(a, area_sge(source, 0, 8), (uintptr_t)sink->bytes, sink->mr->rkey);
	WAIT_FOR(end_is_over(a->peer));
	end_destroy(a->peer);
	end_destroy(a);
	CHECK_EQ(times_logged("failed while sending: remote access error (syndrome 0x13, vendor "
			      "0x88)"),
		 1);
	CHECK_EQ(times_logged("failed"), 1);
}

TEST(an_unknown_layout_is_refused)
{
	struct end *a;
	int rc;

	prepare((struct card_lacks){0});
	a = end_dial(&devs.a, (uint32_t)devs.b.dev->nid);
	setenv("MLX5_QP_SIGNATURE", "1", 1);
	rc = devs.ops->qp_setup(a->qp, devs.a.cq, &devs.attr);
	unsetenv("MLX5_QP_SIGNATURE");
	CHECK(rc == -ENOTSUP && strstr(ulnet_last_error(), "driver=verbs") != NULL);
	end_flush(end_connect());
}

TEST(lists_of_every_length_are_mapped)
{
	for (unsigned small = 0; small < 2; small++) {
		struct end *a = prepare((struct card_lacks){.large_wqes = small});
		uint64_t objects;

		for (unsigned count = 1; count <= devs.caps.max_indirect; count++)
			expect_usable_key(a, count);
		CHECK_EQ(map_key(devs.caps.max_indirect + 1), -ENOTSUP);
		/* The nested keys of a long list are used again. */
		objects = card_counters().objects;
		expect_usable_key(a, devs.caps.max_indirect);
		CHECK_EQ(card_counters().objects, objects);
	}
}

TEST(a_failed_umr_costs_only_its_mapping)
{
	struct end *a = prepare((struct card_lacks){0});

	for (unsigned count = 1; count < 257; count += 128) {
		card_set_faults((struct card_faults){.umr_syndrome = BIND_FAILED});
		CHECK_EQ(map_key(count), -ENOTSUP);
		expect_usable_key(a, count);
	}
	CHECK_EQ(times_logged("changing an indirect key failed: memory"), 2);
}

TEST(a_key_is_revoked_even_if_its_invalidation_fails)
{
	for (unsigned stalls = 0; stalls < 2; stalls++) {
		struct end *a = prepare((struct card_lacks){0});
		struct ul_key key;

		CHECK_EQ(map_key(100), 0);
		key = *devs.b.key;
		card_set_faults((struct card_faults){.umr_syndrome = stalls ? 0 : BIND_FAILED});
		card_stall(false, stalls);
		unmap_key();
		card_stall(false, false);
		expect_refused_write(a, area_sge(source, 0, 8), key.addr, key.rkey);
		/* A card that has not answered once is not waited for again. */
		if (stalls)
			CHECK_EQ(map_key(1), -ENOTSUP);
		else
			expect_usable_key(end_connect(), 100);
	}
}

int
main(int argc, char **argv)
{
	struct fixture fixture = card_fixture(&ul_mlx5_driver);

	card_start(true);
	log_capture(ULNET_LOG_INFO);
	return conformance_run(&fixture, argc, argv);
}
