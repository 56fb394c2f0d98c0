/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Test cases and assertions, on CUnit. Each case is reported as TAP.
 *
 * A program that has no main() gets one that runs its TEST()s, file by file and from the top. Its
 * arguments choose among them: each is the name of a case, or of a source file less ".c" or
 * "_ut.c".
 */
#ifndef UL_TEST_RIG_CASES_H
#define UL_TEST_RIG_CASES_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct test_case {
	const char *name;
	void (*fn)(void);
	const char *file;
	unsigned line;
};

/* Defines a case; its body follows. */
#define TEST(name)                                                                                 \
	static void name(void);                                                                    \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		test_add((struct test_case){#name, name, __FILE__, __LINE__});                     \
	}                                                                                          \
	static void name(void)

/* At most once in a program: @before runs ahead of each case, and @after if the case passed. */
#define TEST_FIXTURE(before, after)                                                                \
	__attribute__((constructor)) static void set_fixture(void)                                 \
	{                                                                                          \
		test_set_fixture(before, after);                                                   \
	}

void test_add(struct test_case test);
void test_set_fixture(void (*before)(void), void (*after)(void));

/* For a program with a main() of its own. Returns the exit status. */
int test_main(int argc, char **argv);

/* The running case cannot apply here, and must return. test/expected-skips must allow the skip. */
void test_skip(const char *why);

/* A count from the environment variable @name, with which a user lengthens a run. */
unsigned test_from_env(const char *name, unsigned otherwise);

/* The next value of a seeded sequence (splitmix64). */
static inline uint64_t
test_random(uint64_t *state)
{
	uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
	return z ^ z >> 31;
}

/*
 * A failed check ends the case. Outside a case (on another thread, or in a fuzzer) it aborts the
 * process. All but CHECK() print the values that they compared.
 */
#define CHECK(cond) ((cond) ? test_pass() : test_abort(#cond, __FILE__, __LINE__))
#define CHECK_EQ(got, want)                                                                        \
	test_equal((int64_t)(got), (int64_t)(want), #got " == " #want, __FILE__, __LINE__)
#define CHECK_BETWEEN(got, low, high)                                                              \
	test_between((int64_t)(got), (int64_t)(low), (int64_t)(high), #got, __FILE__, __LINE__)
#define CHECK_IS(text, want) CHECK(text_is(text, want))
#define CHECK_HAS(text, part) CHECK(text_has(text, part))

/* Always aborts the process: for a case that cannot be unwound while its threads run. */
#define MUST(cond) ((cond) ? (void)0 : test_bail_out(#cond, __FILE__, __LINE__))

void test_pass(void);
_Noreturn void test_abort(const char *what, const char *file, unsigned line);
_Noreturn void test_bail_out(const char *what, const char *file, unsigned line);
void test_equal(int64_t got, int64_t want, const char *what, const char *file, unsigned line);
void test_between(int64_t got, int64_t low, int64_t high, const char *what, const char *file,
		  unsigned line);
bool text_is(const char *text, const char *want);
bool text_has(const char *text, const char *part);

#endif
