/* SPDX-License-Identifier: BSD-3-Clause */
/* Expanding a list of NIDs with ranges, as in "192.0.2.[1-9/2]@tcp,store7@o2ib". */
#include <stdio.h>
#include <ulnet/nid.h>

#include "util/log.h"
#include "util/ranges.h"

struct expansion {
	struct ulnet_nid *nids;
	uint32_t count, max;
	const char *item; /* as it was written, for messages */
};

static int
add_nid(const char *text, void *arg)
{
	struct expansion *list = arg;

	if (list->count == list->max)
		return UL_FAIL(-E2BIG, "'%.64s' makes the list too long: give at most %u NIDs",
			       list->item, list->max);
	return ulnet_nid_resolve(text, &list->nids[list->count++]);
}

int
ulnet_nid_expand(const char *text, struct ulnet_nid *nids, uint32_t max)
{
	char item[UL_WORD_SIZE];
	struct expansion list = {.nids = nids, .max = UL_MIN(max, INT32_MAX), .item = item};

	if (text == NULL || nids == NULL)
		return UL_FAIL(-EINVAL, "a list of NIDs needs a text, and room for the NIDs");
	for (size_t length; (length = ul_list_next(&text)) > 0; text += length) {
		int rc;

		if (length >= sizeof(item))
			return UL_FAIL(-EINVAL, "'%.64s...' is not a NID: it is too long", text);
		snprintf(item, sizeof(item), "%.*s", (int)length, text);
		if (strchr(item, '*') != NULL)
			return UL_FAIL(-EINVAL,
				       "'%.64s' is not a list of NIDs: in place of *, give a range "
				       "such as [1-9]",
				       item);
		rc = ul_words_expand(item, add_nid, &list);
		if (rc == -EILSEQ)
			return UL_FAIL(-EINVAL,
				       "'%.64s' is not a NID range: write it as "
				       "192.0.2.[1-9,20]@tcp, and an IPv6 address without brackets",
				       item);
		if (rc != 0)
			return rc;
	}
	if (list.count == 0)
		return UL_FAIL(-EINVAL, "the list has no NID: give one such as 192.0.2.1@tcp");
	return (int)list.count;
}
