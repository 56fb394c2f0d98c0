/* SPDX-License-Identifier: BSD-3-Clause */
/* Circular intrusive lists. Unlike in <sys/queue.h>, removing a node needs no list head. */
#ifndef UL_UTIL_LIST_H
#define UL_UTIL_LIST_H

#include "util/base.h"

/* A head, or a node. A node on no list points at itself. */
struct ul_list {
	struct ul_list *next, *prev;
};

static inline void
ul_list_init(struct ul_list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool
ul_list_empty(const struct ul_list *list)
{
	return list->next == list;
}

static inline void
ul_list_append(struct ul_list *list, struct ul_list *node)
{
	struct ul_list *last = list->prev;

	node->prev = last;
	node->next = list;
	last->next = node;
	list->prev = node;
}

static inline void
ul_list_prepend(struct ul_list *list, struct ul_list *node)
{
	ul_list_append(list->next, node);
}

/* Harmless on a node that is on no list. */
static inline void
ul_list_remove(struct ul_list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	ul_list_init(node);
}

static inline void
ul_list_move(struct ul_list *list, struct ul_list *node)
{
	ul_list_remove(node);
	ul_list_append(list, node);
}

/* Move all of @from to the end of @list. */
static inline void
ul_list_splice(struct ul_list *list, struct ul_list *from)
{
	if (ul_list_empty(from))
		return;
	from->next->prev = list->prev;
	list->prev->next = from->next;
	from->prev->next = list;
	list->prev = from->prev;
	ul_list_init(from);
}

#define UL_LIST_FIRST(list, type, member)                                                          \
	(ul_list_empty(list) ? NULL : UL_CONTAINER((list)->next, type, member))

/* Declares @node. The body may remove that node, but no other. */
#define UL_LIST_FOREACH(node, list)                                                                \
	for (struct ul_list *node = (list)->next, *node##_next = node->next; node != (list);       \
	     node = node##_next, node##_next = node->next)

#endif
