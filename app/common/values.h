/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing the values of options. An invalid value exits with an error that names @option. */
#ifndef APP_COMMON_VALUES_H
#define APP_COMMON_VALUES_H

#include <ulnet/nid.h>

uint32_t app_parse_count(const char *option, const char *text, uint32_t min, uint32_t max);

/* With an optional suffix K, M, G, T or P, for powers of 1024. */
uint64_t app_parse_size(const char *option, const char *text, uint64_t max);
uint32_t app_parse_bytes(const char *option, const char *text, uint32_t max);

/* Above zero, and possibly fractional. */
double app_parse_seconds(const char *option, const char *text, uint32_t max);

/* The index of @text in @names, which ends with NULL. */
unsigned app_parse_choice(const char *option, const char *text, const char *const *names);

struct ulnet_nid app_parse_nid(const char *option, const char *text);

#endif
