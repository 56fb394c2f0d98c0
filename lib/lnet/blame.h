/* SPDX-License-Identifier: BSD-3-Clause */
/* Holding the failure of an operation against its path. Thread: a data core. */
#ifndef UL_LNET_BLAME_H
#define UL_LNET_BLAME_H

#include "lnet/path.h"

static inline bool
ul_path_equal(const struct ul_path *a, const struct ul_path *b)
{
	return a->ni_core == b->ni_core && a->next_hop == b->next_hop;
}

/* Whether the peer at the end of @path has another path that is at full health. */
bool ul_path_has_alternative(const struct ul_path *path);

/* The operations that fail with one connection count as one failure of its path. */
void ul_path_blame(const struct ul_path *path, int status);

/*
 * The numbered request @rx has come to an interface that only dials. Its sender cannot replace a
 * connection that it gives up, so this node must find out about that rail too.
 */
void ul_path_watch_for_peer(const struct ul_rx *rx);

#endif
