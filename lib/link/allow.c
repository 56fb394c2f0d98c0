/* SPDX-License-Identifier: BSD-3-Clause */
/* The allow list. */
#include "link/allow.h"

#include <stdlib.h>

#include "link/nid.h"
#include "link/pattern.h"
#include "util/log.h"

struct ul_nid_ranges {
	struct ul_nid_ranges *next;
	uint32_t net;
	struct ul_pattern addresses;
	char text[]; /* as the user wrote it */
};

static size_t
size_for(const char *text)
{
	return sizeof(struct ul_nid_ranges) + strlen(text) + 1;
}

static int
parse(struct ul_nid_ranges *range, const char *text)
{
	const char *at = strchr(text, '@');
	const char *next = text + strspn(text, " \t");

	if (at == NULL)
		return UL_FAIL(-EINVAL, "it has no @NET");
	if (ul_net_name_parse(at + 1, &range->net) != 0)
		return -EINVAL;
	if (ul_pattern_parse(&range->addresses, next, (size_t)(at - next),
			     ul_net_type_is_ip(range->net >> 16)) != 0)
		return -EINVAL;
	if (range->addresses.kind == UL_PATTERN_PREFIX6 && range->net >> 16 != ULNET_NET_TCP)
		return UL_FAIL(-EINVAL, UL_NO_IPV6_ON_O2IB);
	return 0;
}

int
ul_allow_create(const struct ul_env *env, const char *const *texts, struct ul_nid_ranges **list)
{
	for (*list = NULL; texts != NULL && *texts != NULL; texts++) {
		struct ul_nid_ranges *range = env->alloc(env->ctx, size_for(*texts), -1);

		if (range == NULL)
			return UL_FAIL(-ENOMEM, "out of memory for the allow list");
		memcpy(range->text, *texts, strlen(*texts) + 1);
		*list = range;
		list = &range->next;
		if (parse(range, *texts) != 0)
			return UL_FAIL(-EINVAL, "'%.64s' is not a NID range: %s", *texts,
				       ulnet_last_error());
	}
	return 0;
}

void
ul_allow_destroy(const struct ul_env *env, struct ul_nid_ranges *list)
{
	while (list != NULL) {
		struct ul_nid_ranges *next = list->next;

		env->free(env->ctx, list, size_for(list->text));
		list = next;
	}
}

const char *
ul_allow_next_text(const struct ul_nid_ranges **list)
{
	const struct ul_nid_ranges *range = *list;

	if (range == NULL)
		return NULL;
	*list = range->next;
	return range->text;
}

bool
ul_allow_admits(const struct ul_nid_ranges *list, uint64_t nid)
{
	struct ulnet_nid unpacked = ul_nid_unpack(nid);

	for (const struct ul_nid_ranges *range = list; range != NULL; range = range->next)
		if (range->net == ul_nid_net(nid) &&
		    ul_pattern_covers(&range->addresses, &unpacked))
			return true;
	return list == NULL;
}

int
ul_allow_copy(const struct ul_env *env, const struct ul_nid_ranges *list,
	      struct ul_nid_ranges **copy)
{
	size_t count = 0;
	const char **texts;
	int rc;

	for (const struct ul_nid_ranges *at = list; ul_allow_next_text(&at) != NULL;)
		count++;
	texts = calloc(count + 1, sizeof(*texts));
	if (texts == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		texts[i] = ul_allow_next_text(&list);
	rc = ul_allow_create(env, texts, copy);
	free(texts);
	return rc;
}
