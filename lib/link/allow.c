/* SPDX-License-Identifier: BSD-3-Clause */
/* The allow list. */
#include "link/allow.h"

#include "link/nid.h"
#include "util/log.h"
#include "util/ranges.h"

struct ul_nid_ranges {
	struct ul_nid_ranges *next;
	uint32_t net;
	unsigned parts; /* 4 for the bytes of an IPv4 address, or 1 for the whole address */
	struct ul_ranges part[4];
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
	range->parts = ul_net_type_is_ip(range->net >> 16) && strncmp(next, "*@", 2) != 0 ? 4 : 1;
	for (unsigned i = 0; i < range->parts && next != NULL; i++) {
		if (i > 0 && *next++ != '.')
			return UL_FAIL(-EINVAL,
				       "the address needs four parts, as in 192.0.2.[1-9]");
		next = ul_ranges_parse(&range->part[i], next, range->parts == 4 ? 255 : UINT32_MAX);
	}
	if (next != at)
		return UL_FAIL(-EINVAL,
			       "write each part as a number, *, or up to %d ranges like "
			       "[1,4-9,10-20/2]",
			       UL_MAX_RANGES);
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

static bool
covers(const struct ul_nid_ranges *range, uint32_t addr)
{
	if (range->parts == 1)
		return ul_ranges_has(&range->part[0], addr);
	for (unsigned i = 0; i < 4; i++)
		if (!ul_ranges_has(&range->part[i], addr >> (24 - 8 * i) & 0xff))
			return false;
	return true;
}

bool
ul_allow_admits(const struct ul_nid_ranges *list, uint64_t nid)
{
	for (const struct ul_nid_ranges *range = list; range != NULL; range = range->next)
		if (range->net == ul_nid_net(nid) && covers(range, (uint32_t)nid))
			return true;
	return list == NULL;
}
