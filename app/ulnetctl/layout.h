/* SPDX-License-Identifier: BSD-3-Clause */
/* Building results with lnetctl's keys and nesting for the parts of a configuration. */
#ifndef CTL_LAYOUT_H
#define CTL_LAYOUT_H

#include <jansson.h>
#include <stdbool.h>
#include <ulnet/peer.h>

/* Add an empty local NI to the list @nets, under the net of the NID @nid, and return it. */
json_t *layout_add_ni(json_t *nets, const char *nid);

/* Nothing happens if @name is empty. */
void layout_set_interface(json_t *ni, const char *name);

void layout_set_tunable(json_t *ni, const char *nid, const char *name, const char *value);

/* Takes ownership of the list @nis. */
json_t *layout_peer(const char *primary, bool multi_rail, bool locked, json_t *nis);

json_t *layout_route(const char *net, const char *gateway, json_int_t hops, json_int_t priority);
json_t *layout_rule(json_int_t index, const struct ulnet_udsp *rule);

/* Those of @settings that lnetctl has, in its order; with @all, the others after them. */
json_t *layout_global(json_t *settings, bool all);

/* Remove the empty sections from @tree, and return it. `net` stays: without it, tcp is meant. */
json_t *layout_configuration(json_t *tree);

#endif
