/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a driver is plugged into the conformance suite: link conformance_dep and fill this in.
 * The suite holds a driver to drivers/driver.h, and decides by its capabilities, never by its name.
 */
#ifndef UL_TEST_CONFORMANCE_FIXTURE_H
#define UL_TEST_CONFORMANCE_FIXTURE_H

#include "driver.h"

struct fixture {
	const struct ul_driver *driver;
	/* Two devices that can reach each other. Every case opens them anew. */
	struct ul_dev_config config[2];
	/* For a simulated or modelled device: let it do a little work. May be NULL. */
	void (*step)(void);
	/* Called with each device that has been opened. May be NULL. */
	void (*opened)(struct ul_dev *dev);
	/* A forked child can open a device and be the parent's peer. */
	bool forks;
};

/* Run every case, or those named in @argv after the program. Returns the exit status. */
int conformance_run(const struct fixture *fixture, int argc, char **argv);

#endif
