/* SPDX-License-Identifier: BSD-3-Clause */
/* For the fuzzers whose inputs are text. */
#ifndef TEST_FUZZ_TEXT_SEEDS_H
#define TEST_FUZZ_TEXT_SEEDS_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Write each of @seeds to a file in the directory that FUZZ_SEEDS names, if it is set. */
static inline void
write_seeds(const char *const *seeds, size_t count)
{
	const char *dir = getenv("FUZZ_SEEDS");

	for (size_t i = 0; dir != NULL && i < count; i++) {
		char path[PATH_MAX];
		FILE *file;

		snprintf(path, sizeof(path), "%s/seed-%zu", dir, i);
		file = fopen(path, "w");
		if (file == NULL || fputs(seeds[i], file) < 0 || fclose(file) != 0) {
			perror(path);
			abort();
		}
	}
}

#endif
