/* SPDX-License-Identifier: BSD-3-Clause */
/* The allow list: ranges of the NIDs that may connect. */
#ifndef UL_LINK_ALLOW_H
#define UL_LINK_ALLOW_H

#include "runtime/env.h"

struct ul_nid_ranges;

/* @texts ends with NULL. If it is empty, *@list is NULL, which admits all. A failure sets the
 * error text and still leaves *@list to be destroyed. */
int ul_allow_create(const struct ul_env *env, const char *const *texts,
		    struct ul_nid_ranges **list);
int ul_allow_copy(const struct ul_env *env, const struct ul_nid_ranges *list,
		  struct ul_nid_ranges **copy);
void ul_allow_destroy(const struct ul_env *env, struct ul_nid_ranges *list);
bool ul_allow_admits(const struct ul_nid_ranges *list, uint64_t nid);

/* Return the text of the range at *@list, and advance *@list. NULL at the end of the list. */
const char *ul_allow_next_text(const struct ul_nid_ranges **list);

#endif
