/* SPDX-License-Identifier: BSD-3-Clause */
/* usage: o2ib_ut GROUP [CASE...] */
#include <stdio.h>

#include "rig.h"

extern const struct group accept_group, checks_group, codec_group, cores_group, credits_group,
	device_group, dial_group, ending_group, layout_group, lazy_group, peers_group,
	pressure_group, shortcut_group, timers_group, transfer_group;

int
main(int argc, char **argv)
{
	const struct group *groups[] = {
		&accept_group, &checks_group,   &codec_group,    &cores_group,  &credits_group,
		&device_group, &dial_group,     &ending_group,   &layout_group, &lazy_group,
		&peers_group,  &pressure_group, &shortcut_group, &timers_group, &transfer_group,
	};

	for (size_t i = 0; argc > 1 && i < UL_COUNT(groups); i++)
		if (strcmp(argv[1], groups[i]->name) == 0)
			return test_run(groups[i]->cases, groups[i]->count, argc - 1, argv + 1);
	fprintf(stderr, "usage: %s GROUP [CASE...], where GROUP is one of:", argv[0]);
	for (size_t i = 0; i < UL_COUNT(groups); i++)
		fprintf(stderr, " %s", groups[i]->name);
	fprintf(stderr, "\n");
	return 2;
}
