/* SPDX-License-Identifier: BSD-3-Clause */
/* Counting what a directory lists, for tests that look for leaks. */
#ifndef UL_TEST_SUPPORT_ENTRIES_H
#define UL_TEST_SUPPORT_ENTRIES_H

#include <dirent.h>

#include "support/cases.h"

static inline unsigned
count_entries(const char *path)
{
	DIR *dir = opendir(path);
	unsigned count = 0;

	CHECK(dir != NULL);
	while (readdir(dir) != NULL)
		count++;
	closedir(dir);
	return count;
}

static inline unsigned
count_fds(void)
{
	return count_entries("/proc/self/fd");
}

#endif
