/* SPDX-License-Identifier: BSD-3-Clause */
/* Applying a configuration: the udsp rules. */
#include <stdlib.h>

#include "config/apply.h"

static char *
copy_text(struct ul_apply *apply, const char *text)
{
	char *copy = text != NULL ? strdup(text) : NULL;

	if (text != NULL && copy == NULL)
		apply->visit_error = UL_CONFIG_NO_MEMORY();
	return copy;
}

static void
save_rule(const struct ulnet_udsp *rule, void *arg)
{
	struct ul_apply *apply = arg;

	if (apply->saved_rule_count < ULNET_MAX_RULES)
		apply->saved_rules[apply->saved_rule_count++] = (struct ul_config_udsp){
			.src = copy_text(apply, rule->src),
			.dst = copy_text(apply, rule->dst),
			.rte = copy_text(apply, rule->rte),
			.index = -1,
			.priority = rule->priority,
		};
}

static bool
is_same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
has_same_texts(const struct ul_config_udsp *a, const struct ul_config_udsp *b)
{
	return is_same_text(a->src, b->src) && is_same_text(a->dst, b->dst) &&
	       is_same_text(a->rte, b->rte);
}

/* A rule to delete is known by its texts, or without any by its index. */
static bool
is_gone(const struct ul_apply *apply, size_t index)
{
	for (size_t i = 0; apply->gone != NULL && i < apply->gone->udsp_count; i++) {
		const struct ul_config_udsp *rule = &apply->gone->udsps[i];

		if (rule->src == NULL && rule->dst == NULL && rule->rte == NULL
			    ? rule->index == (int64_t)index
			    : has_same_texts(rule, &apply->saved_rules[index]))
			return true;
	}
	return false;
}

static int
add_rule(struct ulnet_engine *engine, const struct ul_config_udsp *rule)
{
	struct ulnet_udsp udsp = ul_config_udsp_of(rule);
	int rc = ulnet_udsp_add(engine, &udsp, (int)rule->index);

	return rc == 0 || rc == -EALREADY ? 0 : ul_apply_failed(rule->place, rc);
}

int
ul_apply_rules(struct ul_apply *apply)
{
	size_t added = apply->next != NULL ? apply->next->udsp_count : 0;
	int rc;

	if (added == 0 && (apply->gone == NULL || apply->gone->udsp_count == 0))
		return 0;
	apply->saved_rules = calloc(ULNET_MAX_RULES, sizeof(*apply->saved_rules));
	if (apply->saved_rules == NULL)
		return UL_CONFIG_NO_MEMORY();
	rc = ulnet_udsp_list(apply->engine, save_rule, apply);
	rc = rc < 0 ? rc : apply->visit_error;
	apply->rules_changed = rc == 0;
	for (size_t i = apply->saved_rule_count; rc == 0 && i-- > 0;)
		if (is_gone(apply, i))
			rc = ulnet_udsp_remove(apply->engine, (int)i);
	for (size_t i = 0; rc == 0 && i < added; i++)
		rc = add_rule(apply->engine, &apply->next->udsps[i]);
	return rc;
}

void
ul_apply_undo_rules(struct ul_apply *apply)
{
	if (!apply->rules_changed)
		return;
	ulnet_udsp_remove(apply->engine, -1);
	for (size_t i = 0; i < apply->saved_rule_count; i++)
		add_rule(apply->engine, &apply->saved_rules[i]);
}
