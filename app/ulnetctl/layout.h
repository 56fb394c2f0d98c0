/* SPDX-License-Identifier: BSD-3-Clause */
/* Building results with lnetctl's keys and nesting for nets, tunables and peers. */
#ifndef CTL_LAYOUT_H
#define CTL_LAYOUT_H

#include <jansson.h>

/* Add an empty local NI to the list @nets, under the net of the NID @nid, and return it. */
json_t *layout_add_ni(json_t *nets, const char *nid);

/* Nothing happens if @name is empty. */
void layout_set_interface(json_t *ni, const char *name);

void layout_set_tunable(json_t *ni, const char *nid, const char *name, const char *value);

/* Add a peer to the list @peers, and return its one peer NI. */
json_t *layout_add_peer(json_t *peers, const char *nid);

/* A whole configuration. Takes ownership of the lists, and omits the empty ones but @nets. */
json_t *layout_configuration(json_t *nets, json_t *peers, json_t *allow, json_t *volumes);

#endif
