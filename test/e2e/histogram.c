/* SPDX-License-Identifier: BSD-3-Clause */
/* ulnet-perf's percentiles. */
#include "perf/histogram.h"

#include "rig/rig.h"

static struct histogram histogram, other;

TEST(any_value_is_kept_to_within_a_hundredth)
{
	uint64_t seed = 1;

	for (unsigned i = 0; i < 2000; i++) {
		uint64_t value = i == 0 ? UINT64_MAX : test_random(&seed) >> i % 64, kept;

		histogram = (struct histogram){0};
		histogram_add(&histogram, value);
		kept = histogram_quantile(&histogram, 500);
		CHECK((kept > value ? kept - value : value - kept) <= value / 100);
	}
}

TEST(quantiles_follow_the_ranks_across_a_merge)
{
	histogram = (struct histogram){0};
	CHECK_EQ(histogram_quantile(&histogram, 999), 0);
	for (unsigned rank = 1; rank <= 1000; rank++)
		histogram_add(rank % 2 ? &histogram : &other,
			      10U + (rank > 500) + (rank > 990) + (rank > 999));
	histogram_merge(&histogram, &other);
	CHECK_EQ(histogram_quantile(&histogram, 500), 10);
	CHECK_EQ(histogram_quantile(&histogram, 990), 11);
	CHECK_EQ(histogram_quantile(&histogram, 999), 12);
	CHECK_EQ(histogram_quantile(&histogram, 1000), 13);
	CHECK_EQ(histogram.sum, 10511);
}
