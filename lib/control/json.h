/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers for the parameters and results of commands. Those that allocate return NULL on failure.
 */
#ifndef UL_CONTROL_JSON_H
#define UL_CONTROL_JSON_H

#include <jansson.h>
#include <ulnet/stats.h>

#include "util/log.h"

/* A string of @text. If @text is not UTF-8, each byte outside ASCII is written as \xNN. */
json_t *ul_json_text(const char *text);

/* An array of @texts, which may be NULL and otherwise ends with NULL. */
json_t *ul_json_texts(const char *const *texts);

/* A counter. A gauge can sum to below zero if it moves between cores while it is read: that is 0.
 */
json_t *ul_json_count(uint64_t value);

json_t *ul_json_latency(const struct ulnet_latency *latency);

/*
 * Add @value, a new reference, to *@container. If either is NULL or memory runs out, both are
 * released and *@container becomes NULL, so a result is never returned with a part missing.
 */
void ul_json_append(json_t **container, json_t *value);
void ul_json_set(json_t **container, const char *key, json_t *value);

/* Make @value the result of a command. Returns 0, or -ENOMEM with the error text if it is NULL. */
int ul_json_result(json_t **result, json_t *value);

/* The parameter @name if it is a string, otherwise NULL. */
static inline const char *
ul_json_param(const json_t *params, const char *name)
{
	return json_string_value(json_object_get(params, name));
}

#endif
