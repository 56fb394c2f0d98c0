/* SPDX-License-Identifier: BSD-3-Clause */
/* The sections of lnetctl's output, which the show commands, export and import --show share. */
#ifndef CTL_SHOW_H
#define CTL_SHOW_H

#include "options.h"
#include "process.h"

/* lnetctl's levels of --verbose. */
enum level {
	LEVEL_BRIEF,
	LEVEL_COUNTS,
	LEVEL_HEALTH,
	LEVEL_PEER_STATE,
	LEVEL_PRIORITIES,
};

struct view {
	const struct process *process;
	json_t *filter;  /* the command's options, or NULL for everything */
	unsigned level;  /* enum level */
	bool restorable; /* only what a configuration can hold, at any level */
	bool exported;   /* no key that a configuration file would be refused for */
};

/* Add a section, or several, to the object @tree. Returns the exit status after printing any error.
 */
typedef int section_fn(const struct view *view, json_t *tree);

section_fn add_nets, add_allowed, add_peers, add_routes, add_routing, add_global, add_rules;

/* Choose the process, and print what @add finds there. Returns the exit status. */
int show(const struct options *options, section_fn *add);

/* Likewise, in a process that is open. */
int show_in(const struct options *options, const struct process *process, section_fn *add);

/* One of lnetctl's keys, and where its value is in the result of a command. */
struct key {
	const char *name, *source;
};

/* Copy the members of @from that @keys name, up to a NULL name, into @to. Returns @to. */
json_t *copy_keys(json_t *to, const json_t *from, const struct key *keys);

/* Add what lnetctl's `net show` and `peer show` both have. @ni is from net_get or node_list. */
void add_totals(json_t *to, const json_t *counters);
void add_counts_by_type(json_t *to, const json_t *ni);
json_t *add_next_ping(json_t *to, const json_t *ni); /* returns @to */
void add_priorities(json_t *to, const json_t *ni, unsigned level);

#endif
