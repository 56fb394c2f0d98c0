/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a table of CUnit cases and reports each as TAP. */
#include "cases.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_reason;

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
test_abort(const char *what, const char *file, unsigned line)
{
	CU_assertImplementation(CU_FALSE, line, what, file, "", CU_TRUE);
	abort(); /* not reached: a fatal assertion jumps out of the case */
}

void
test_equal(int64_t got, int64_t want, const char *what, const char *file, unsigned line)
{
	if (got != want)
		printf("# got %" PRId64 ", want %" PRId64 "\n", got, want);
	CU_assertImplementation(got == want, line, what, file, "", CU_TRUE);
}

static bool
is_chosen(const char *name, int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], name) == 0)
			return true;
	return argc <= 1;
}

static bool
run_case(CU_pSuite suite, const struct test_case *test, unsigned number)
{
	bool ok;

	skip_reason = NULL;
	ok = CU_run_test(suite, CU_add_test(suite, test->name, test->fn)) == CUE_SUCCESS &&
	     CU_get_number_of_failures() == 0;
	for (CU_pFailureRecord f = CU_get_failure_list(); f != NULL; f = f->pNext)
		printf("# %s:%u: %s\n", f->strFileName, f->uiLineNumber, f->strCondition);
	if (ok && skip_reason != NULL) {
		printf("ok %u - %s # SKIP %s\n", number, test->name, skip_reason);
		return true;
	}
	if (CU_get_number_of_asserts() == 0) {
		printf("# the case asserts nothing\n");
		ok = false;
	}
	printf("%s %u - %s\n", ok ? "ok" : "not ok", number, test->name);
	return ok;
}

int
test_run(const struct test_case *cases, size_t count, int argc, char **argv)
{
	unsigned ran = 0, failed = 0;
	CU_pSuite suite;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (CU_initialize_registry() != CUE_SUCCESS)
		return 1;
	suite = CU_add_suite("ulnet", NULL, NULL);
	for (size_t i = 0; i < count; i++)
		if (is_chosen(cases[i].name, argc, argv))
			failed += !run_case(suite, &cases[i], ++ran);
	CU_cleanup_registry();
	printf("1..%u\n", ran);
	if (ran == 0 || (argc > 1 && ran != (unsigned)argc - 1)) {
		fprintf(stderr, "a named case does not exist\n");
		return 2;
	}
	return failed != 0;
}
