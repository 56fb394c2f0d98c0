/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite on the model. That verbs over libmlx5 passes it validates the model. */
#include <stdio.h>

#include "mlx5/fixture.h"

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		const struct ul_driver *driver;
		struct card_lacks lacks;
	} kinds[] = {
		{"verbs", &ul_verbs_driver, {0}},
		{"verbs-no-srq", &ul_verbs_driver, {.shared_receives = true}},
		{"bnxt_re", &ul_verbs_driver, {0}},
		{"irdma", &ul_verbs_driver, {0}},
		{"cxgb4", &ul_verbs_driver, {0}},
		{"siw", &ul_verbs_driver, {0}},
		{"mlx5", &ul_mlx5_driver, {0}},
		{"mlx5-small",
		 &ul_mlx5_driver,
		 {.blueflame = true, .large_wqes = true, .mismatch_qpns = true}},
		{"mlx5-no-devx", &ul_mlx5_driver, {.devx = true}},
	};

	for (size_t i = 0; argc > 1 && i < UL_COUNT(kinds); i++) {
		struct fixture fixture;
		int status;

		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		card_use_profile(kinds[i].name);
		card_set_lacks(kinds[i].lacks);
		card_start(true);
		fixture = card_fixture(kinds[i].driver);
		status = conformance_run(&fixture, argc - 1, argv + 1);
		if (status == 0 && card_counters().objects != 0) {
			puts("Bail out! some of the card's objects were never destroyed");
			return 1;
		}
		return status;
	}
	fputs("usage: mlx5-conformance KIND [CASE...]\n"
	      "KIND is verbs, verbs-no-srq, bnxt_re, irdma, cxgb4, siw, mlx5, mlx5-small or "
	      "mlx5-no-devx.\n",
	      stderr);
	return 2;
}
