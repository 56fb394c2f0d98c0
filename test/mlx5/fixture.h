/* SPDX-License-Identifier: BSD-3-Clause */
/* The modelled cards, as the two devices of the conformance suite. */
#ifndef UL_TEST_MLX5_FIXTURE_H
#define UL_TEST_MLX5_FIXTURE_H

#include <ulnet/nid.h>

#include "conformance/fixture.h"
#include "mlx5/card/card.h"

static inline void
card_fixture_step(void)
{
	card_step();
}

static inline struct fixture
card_fixture(const struct ul_driver *driver)
{
	struct fixture fixture = {.driver = driver, .step = card_fixture_step};

	for (unsigned i = 0; i < 2; i++)
		fixture.config[i] = (struct ul_dev_config){
			.nid = (uint64_t)ULNET_NET_O2IB << 48 | card_address(i),
			.port = 9870,
		};
	return fixture;
}

#endif
