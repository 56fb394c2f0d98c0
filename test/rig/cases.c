/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the cases under CUnit, and reports each as TAP. */
#include "rig/cases.h"

#include <CUnit/CUnit.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <ulnet/ulnet.h>

#define MAX_CASES 1024

static struct test_case cases[MAX_CASES];
static size_t case_count;
static void (*before_case)(void), (*after_case)(void);
static const char *skip_reason;
static _Thread_local const struct test_case *running;

void
test_add(struct test_case test)
{
	MUST(case_count < MAX_CASES);
	cases[case_count++] = test;
}

void
test_set_fixture(void (*before)(void), void (*after)(void))
{
	before_case = before;
	after_case = after;
}

void
test_skip(const char *why)
{
	skip_reason = why;
}

unsigned
test_from_env(const char *name, unsigned otherwise)
{
	const char *text = getenv(name);

	return text != NULL ? (unsigned)strtoul(text, NULL, 10) : otherwise;
}

void
test_pass(void)
{
	if (running != NULL)
		CU_PASS();
}

void
test_bail_out(const char *what, const char *file, unsigned line)
{
	printf("Bail out! %s:%u: %s (%s)\n", file, line, what, ulnet_last_error());
	fflush(stdout);
	abort();
}

void
test_abort(const char *what, const char *file, unsigned line)
{
	/* A fatal assertion jumps out of the case. */
	if (running != NULL)
		CU_assertImplementation(CU_FALSE, line, what, file, "", CU_TRUE);
	test_bail_out(what, file, line);
}

void
test_equal(int64_t got, int64_t want, const char *what, const char *file, unsigned line)
{
	if (got != want) {
		printf("# got %" PRId64 ", want %" PRId64 "\n", got, want);
		test_abort(what, file, line);
	}
	test_pass();
}

void
test_between(int64_t got, int64_t low, int64_t high, const char *what, const char *file,
	     unsigned line)
{
	if (got < low || got > high) {
		printf("# got %" PRId64 ", want %" PRId64 " to %" PRId64 "\n", got, low, high);
		test_abort(what, file, line);
	}
	test_pass();
}

bool
text_is(const char *text, const char *want)
{
	if (strcmp(text, want) != 0)
		printf("# got: %s\n# not: %s\n", text, want);
	return strcmp(text, want) == 0;
}

bool
text_has(const char *text, const char *part)
{
	if (strstr(text, part) == NULL)
		printf("# got: %s\n# which lacks: %s\n", text, part);
	return strstr(text, part) != NULL;
}

static bool
is_named(const struct test_case *test, const char *name)
{
	const char *slash = strrchr(test->file, '/'), *file = slash ? slash + 1 : test->file;
	size_t length = strlen(name);

	if (strcmp(test->name, name) == 0)
		return true;
	return strncmp(file, name, length) == 0 &&
	       (strcmp(file + length, ".c") == 0 || strcmp(file + length, "_ut.c") == 0);
}

static bool
is_chosen(const struct test_case *test, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (is_named(test, argv[i]))
			return true;
	return argc <= 1;
}

static bool
names_a_case(const char *name)
{
	for (size_t i = 0; i < case_count; i++)
		if (is_named(&cases[i], name))
			return true;
	return false;
}

static void
run_in_fixture(void)
{
	unsigned asserts;

	if (before_case != NULL)
		before_case();
	asserts = CU_get_number_of_asserts();
	running->fn();
	if (CU_get_number_of_asserts() == asserts && skip_reason == NULL)
		CU_FAIL_FATAL("the case asserts nothing");
	if (after_case != NULL)
		after_case();
}

static bool
run_case(CU_pSuite suite, const struct test_case *test, unsigned number)
{
	bool ok;

	skip_reason = NULL;
	running = test;
	ok = CU_run_test(suite, CU_add_test(suite, test->name, run_in_fixture)) == CUE_SUCCESS &&
	     CU_get_number_of_failures() == 0;
	running = NULL;
	printf("%s %u - %s", ok ? "ok" : "not ok", number, test->name);
	if (ok && skip_reason != NULL)
		printf(" # SKIP %s", skip_reason);
	printf("\n");
	for (CU_pFailureRecord f = CU_get_failure_list(); f != NULL; f = f->pNext)
		printf("# %s:%u: %s\n", f->strFileName, f->uiLineNumber, f->strCondition);
	return ok;
}

/* C does not say in which order constructors run. */
static int
compare_places(const void *left, const void *right)
{
	const struct test_case *a = left, *b = right;
	int order = strcmp(a->file, b->file);

	return order != 0 ? order : (int)a->line - (int)b->line;
}

int
test_main(int argc, char **argv)
{
	unsigned ran = 0, failed = 0;
	CU_pSuite suite;

	for (int i = 1; i < argc; i++) {
		if (!names_a_case(argv[i])) {
			fprintf(stderr, "no case and no file of cases is named '%s'\n", argv[i]);
			return 2;
		}
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	MUST(case_count != 0 && CU_initialize_registry() == CUE_SUCCESS);
	suite = CU_add_suite("ulnet", NULL, NULL);
	qsort(cases, case_count, sizeof(cases[0]), compare_places);
	for (size_t i = 0; i < case_count; i++)
		if (is_chosen(&cases[i], argc, argv))
			failed += !run_case(suite, &cases[i], ++ran);
	CU_cleanup_registry();
	printf("1..%u\n", ran);
	return failed != 0;
}

__attribute__((weak)) int
main(int argc, char **argv)
{
	return test_main(argc, argv);
}
