/* SPDX-License-Identifier: BSD-3-Clause */
/* Tables of cases, for the tests that do not yet use TEST(). */
#ifndef UL_TEST_SUPPORT_CASES_H
#define UL_TEST_SUPPORT_CASES_H

#include <CUnit/CUnit.h>

#include "rig/cases.h"

#undef CHECK_BETWEEN
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define TEST_CASE(fn)                                                                              \
	{                                                                                          \
#fn, fn, "", 0                                                                     \
	}

static inline int
test_run(const struct test_case *cases, size_t count, int argc, char **argv)
{
	for (size_t i = 0; i < count; i++)
		test_add((struct test_case){cases[i].name, cases[i].fn, "", (unsigned)i});
	return test_main(argc, argv);
}

#define TEST_MAIN(cases)                                                                           \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return test_run(cases, sizeof(cases) / sizeof((cases)[0]), argc, argv);            \
	}

#endif
