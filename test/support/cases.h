/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a table of CUnit cases and reports each as TAP, for meson's `protocol: 'tap'`. */
#ifndef UL_TEST_SUPPORT_CASES_H
#define UL_TEST_SUPPORT_CASES_H

#include <CUnit/CUnit.h>
#include <stddef.h>
#include <stdint.h>

struct test_case {
	const char *name;
	void (*fn)(void);
};

#define TEST_CASE(fn)                                                                              \
	{                                                                                          \
#fn, fn                                                                            \
	}

/* Run every case, or those named in @argv after the program. Returns the exit status. */
int test_run(const struct test_case *cases, size_t count, int argc, char **argv);

#define TEST_MAIN(cases)                                                                           \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return test_run(cases, sizeof(cases) / sizeof((cases)[0]), argc, argv);            \
	}

/* The running case cannot apply here. The caller returns. */
void test_skip(const char *why);

/* A count from the environment variable @name, with which a user lengthens a run. */
unsigned test_from_env(const char *name, unsigned otherwise);

_Noreturn void test_abort(const char *what, const char *file, unsigned line);
void test_equal(int64_t got, int64_t want, const char *what, const char *file, unsigned line);

/* Both end the case on failure. CHECK_EQ prints the two values. */
#define CHECK(cond)                                                                                \
	((cond) ? (void)CU_assertImplementation(1, __LINE__, "", __FILE__, "", 0)                  \
		: test_abort(#cond, __FILE__, __LINE__))
#define CHECK_EQ(got, want)                                                                        \
	test_equal((int64_t)(got), (int64_t)(want), #got " == " #want, __FILE__, __LINE__)

/* The next value of a seeded sequence (splitmix64). */
static inline uint64_t
test_random(uint64_t *state)
{
	uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

#endif
