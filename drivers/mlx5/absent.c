/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands in for the mlx5 driver in a build without it. */
#include "driver.h"
#include "util/log.h"

static int
refuse(const struct ul_dev_config *config, struct ul_dev **dev)
{
	(void)config;
	(void)dev;
	return UL_FAIL(-ENOTSUP, "this build has no mlx5 driver: set driver=auto, or build with "
				 "-Dmlx5=enabled");
}

const struct ul_driver ul_mlx5_driver = {.name = "mlx5", .open = refuse};
