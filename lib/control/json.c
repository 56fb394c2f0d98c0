/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers for the parameters and results of commands. */
#include "control/json.h"

#include <stdio.h>
#include <stdlib.h>

#define ESCAPE_SIZE sizeof("\\xff")

json_t *
ul_json_text(const char *text)
{
	json_t *string = json_string(text);
	char *escaped = string == NULL ? calloc(strlen(text) + 1, ESCAPE_SIZE) : NULL;
	size_t used = 0;

	if (escaped == NULL)
		return string;
	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++)
		used += (size_t)snprintf(escaped + used, ESCAPE_SIZE, *c < 0x80 ? "%c" : "\\x%02x",
					 *c);
	string = json_string(escaped);
	free(escaped);
	return string;
}

json_t *
ul_json_texts(const char *const *texts)
{
	json_t *array = json_array();

	for (; texts != NULL && *texts != NULL; texts++)
		ul_json_append(&array, ul_json_text(*texts));
	return array;
}

json_t *
ul_json_count(uint64_t value)
{
	return json_integer(value > INT64_MAX ? 0 : (json_int_t)value);
}

json_t *
ul_json_latency(const struct ulnet_latency *latency)
{
	json_t *buckets = json_array();

	for (unsigned i = 0; i < ULNET_LATENCY_BUCKETS; i++)
		ul_json_append(&buckets, ul_json_count(latency->buckets[i]));
	return json_pack("{so so}", "total_ns", ul_json_count(latency->total_ns), "buckets",
			 buckets);
}

static void
drop_unless(bool ok, json_t **container)
{
	if (!ok) {
		json_decref(*container);
		*container = NULL;
	}
}

void
ul_json_append(json_t **container, json_t *value)
{
	drop_unless(json_array_append_new(*container, value) == 0, container);
}

void
ul_json_set(json_t **container, const char *key, json_t *value)
{
	drop_unless(json_object_set_new(*container, key, value) == 0, container);
}

int
ul_json_result(json_t **result, json_t *value)
{
	*result = value;
	return value != NULL ? 0 : UL_FAIL(-ENOMEM, "out of memory for the result");
}
