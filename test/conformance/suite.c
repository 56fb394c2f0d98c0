/* SPDX-License-Identifier: BSD-3-Clause */
/* The suite that holds a driver to drivers/driver.h. It decides by capabilities, never by name. */
#include <stdlib.h>

#include "conformance/devices.h"

int
conformance_run(const struct fixture *fixture, int argc, char **argv)
{
	const struct case_list lists[] = {connection_cases, message_cases, write_cases, key_cases,
					  integrity_cases};
	struct test_case all[128];
	size_t count = 0;
	int status;

	for (size_t i = 0; i < UL_COUNT(lists); i++) {
		if (count + lists[i].count > UL_COUNT(all))
			abort();
		memcpy(all + count, lists[i].cases, lists[i].count * sizeof(all[0]));
		count += lists[i].count;
	}
	devs.fixture = fixture;
	devs.ops = fixture->driver;
	status = test_run(all, count, argc, argv);
	devices_close();
	return status;
}
