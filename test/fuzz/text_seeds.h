/* SPDX-License-Identifier: BSD-3-Clause */
/* For the fuzzers whose seeds are literals. */
#ifndef TEST_FUZZ_TEXT_SEEDS_H
#define TEST_FUZZ_TEXT_SEEDS_H

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Write a seed to a file in the directory that FUZZ_SEEDS names, if it is set. */
static inline void
write_seed(size_t number, const void *bytes, size_t size)
{
	const char *dir = getenv("FUZZ_SEEDS");
	char path[PATH_MAX];
	FILE *file;

	if (dir == NULL)
		return;
	snprintf(path, sizeof(path), "%s/seed-%zu", dir, number);
	file = fopen(path, "w");
	if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) {
		perror(path);
		abort();
	}
}

static inline void
write_seeds(const char *const *seeds, size_t count)
{
	for (size_t i = 0; i < count; i++)
		write_seed(i, seeds[i], strlen(seeds[i]));
}

#endif
