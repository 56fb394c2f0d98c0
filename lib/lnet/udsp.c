/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The udsp rules are a list that one store changes, so that data cores can walk it with no lock.
 * Only a rule's priority changes once the rule is on the list.
 */
#include <stdio.h>

#include "link/pattern.h"
#include "lnet/md.h"
#include "runtime/grace.h"
#include "util/sized.h"

#define TEXT_SIZE 512

/* One of a rule's texts: nets, or a range of NIDs on them. */
struct selector {
	char text[TEXT_SIZE]; /* empty if the rule has no such text */
	bool has_addresses;
	unsigned net_type;
	struct ul_ranges net_numbers;
	struct ul_pattern addresses;
};

struct ul_rule {
	struct ul_rule *_Atomic next;
	_Atomic uint32_t priority;
	unsigned sides; /* a bit for each text that it has */
	struct ul_grace grace;
	struct selector selectors[UL_UDSP_SIDES];
};

#define SIDE(name) (1U << UL_UDSP_##name)
#define FOREACH_RULE(rule, runtime)                                                                \
	for (struct ul_rule *rule = ul_lnet_of(runtime)->udsp.first; rule != NULL;                 \
	     rule = rule->next)

static bool
covers(const struct selector *selector, uint64_t nid)
{
	struct ulnet_nid unpacked = ul_nid_unpack(nid);

	return unpacked.type == selector->net_type &&
	       ul_ranges_has(&selector->net_numbers, unpacked.number) &&
	       (!selector->has_addresses || ul_pattern_covers(&selector->addresses, &unpacked));
}

uint32_t
ul_udsp_version(const struct ul_runtime *runtime)
{
	return ul_lnet_of(runtime)->udsp.version;
}

static uint32_t
first_priority(const struct ul_runtime *runtime, enum ul_udsp_side side, uint64_t nid,
	       bool by_address)
{
	FOREACH_RULE(rule, runtime)
		if (rule->sides == 1U << side &&
		    rule->selectors[side].has_addresses == by_address &&
		    covers(&rule->selectors[side], nid))
			return rule->priority;
	return ULNET_NO_PRIORITY;
}

uint32_t
ul_udsp_priority(const struct ul_runtime *runtime, enum ul_udsp_side side, uint64_t nid)
{
	return first_priority(runtime, side, nid, true);
}

uint32_t
ul_udsp_net_priority(const struct ul_runtime *runtime, enum ul_udsp_side side, uint64_t nid)
{
	return first_priority(runtime, side, nid, false);
}

bool
ul_udsp_prefers_pair(const struct ul_runtime *runtime, uint64_t local, uint64_t peer)
{
	FOREACH_RULE(rule, runtime)
		if (rule->sides == (SIDE(SRC) | SIDE(DST)) &&
		    covers(&rule->selectors[UL_UDSP_SRC], local) &&
		    covers(&rule->selectors[UL_UDSP_DST], peer))
			return true;
	return false;
}

bool
ul_udsp_prefers_gateway(const struct ulnet_core *core, uint64_t nid, uint64_t gateway)
{
	FOREACH_RULE(rule, core->runtime)
		if (rule->sides == (SIDE(DST) | SIDE(RTE)) &&
		    covers(&rule->selectors[UL_UDSP_DST], nid) &&
		    covers(&rule->selectors[UL_UDSP_RTE], gateway))
			return true;
	return false;
}

/* @text is a net's name, in which a list of ranges may stand for the number. */
static int
parse_nets(struct selector *selector, const char *text)
{
	size_t plain = strcspn(text, "[*");
	const char *end;
	char name[TEXT_SIZE];
	uint32_t net;

	snprintf(name, sizeof(name), "%.*s", (int)plain, text);
	if (ul_net_name_parse(name, &net) != 0)
		return -EINVAL;
	selector->net_type = net >> 16;
	selector->net_numbers = (struct ul_ranges){1, {{(uint16_t)net, (uint16_t)net, 1}}};
	if (text[plain] == '\0')
		return 0;
	end = ul_ranges_parse(&selector->net_numbers, text + plain, UINT16_MAX);
	if (end == NULL || *end != '\0' || (text[plain - 1] >= '0' && text[plain - 1] <= '9'))
		return UL_FAIL(-EINVAL, "write several nets as in tcp[1-3] or tcp*");
	return 0;
}

static int
parse_selector(struct selector *selector, const char *text)
{
	const char *at = strchr(text, '@');

	if (strlen(text) >= TEXT_SIZE)
		return UL_FAIL(-EINVAL, "it is longer than %d bytes", TEXT_SIZE - 1);
	snprintf(selector->text, TEXT_SIZE, "%s", text);
	selector->has_addresses = at != NULL;
	if (parse_nets(selector, at != NULL ? at + 1 : text) != 0)
		return -EINVAL;
	return at == NULL ? 0
			  : ul_pattern_parse(&selector->addresses, text, (size_t)(at - text),
					     ul_net_type_is_ip(selector->net_type));
}

static int
parse_rule(struct ul_rule *rule, const struct ulnet_udsp *wanted)
{
	static const char *const names[] = {"src", "dst", "rte"};
	const char *const texts[] = {wanted->src, wanted->dst, wanted->rte};

	for (unsigned side = 0; side < UL_UDSP_SIDES; side++) {
		if (texts[side] == NULL)
			continue;
		rule->sides |= 1U << side;
		if (parse_selector(&rule->selectors[side], texts[side]) != 0)
			return UL_FAIL(-EINVAL,
				       "%s '%.64s' is neither a net nor a range of NIDs: %s",
				       names[side], texts[side], ulnet_last_error());
	}
	if (rule->sides == 0 || (wanted->src != NULL && wanted->rte != NULL))
		return UL_FAIL(-EINVAL, "a rule needs one of src, dst and rte, or dst with one of "
					"the other two");
	rule->priority =
		__builtin_popcount(rule->sides) == 1 ? wanted->priority : ULNET_NO_PRIORITY;
	return 0;
}

int
ul_udsp_check(const struct ulnet_udsp *wanted)
{
	return parse_rule(&(struct ul_rule){.sides = 0}, wanted);
}

static void
free_rule(struct ul_runtime *runtime, struct ul_grace *grace)
{
	ul_free(runtime, UL_CONTAINER(grace, struct ul_rule, grace), sizeof(struct ul_rule));
}

static void
changed(struct ul_runtime *runtime)
{
	ul_lnet_of(runtime)->udsp.version++;
	ul_peers_refresh(runtime);
}

/* What a public call hands to the control thread. */
struct request {
	struct ul_runtime *runtime;
	int index;
	struct ul_rule *rule;   /* to add; NULL once the list has it */
	struct listed *listing; /* with room for count rules */
	size_t count;
};

static bool
has_same_texts(const struct ul_rule *a, const struct ul_rule *b)
{
	for (unsigned side = 0; side < UL_UDSP_SIDES; side++)
		if (strcmp(a->selectors[side].text, b->selectors[side].text) != 0)
			return false;
	return true;
}

/* The pointer to rule number @index, or that after the last rule. */
static struct ul_rule *_Atomic *
slot_of(struct ul_runtime *runtime, int index)
{
	struct ul_rule *_Atomic *slot = &ul_lnet_of(runtime)->udsp.first;

	for (int i = 0; *slot != NULL && i != index; i++)
		slot = &(*slot)->next;
	return slot;
}

static int
add(void *arg)
{
	struct request *request = arg;
	struct ul_rule *_Atomic *slot = slot_of(request->runtime, request->index);
	unsigned count = 0;

	FOREACH_RULE(rule, request->runtime) {
		count++;
		if (!has_same_texts(rule, request->rule))
			continue;
		if (rule->priority == request->rule->priority)
			return UL_FAIL(-EALREADY, "that rule exists already");
		rule->priority = request->rule->priority;
		changed(request->runtime);
		return 0;
	}
	if (count == ULNET_MAX_RULES)
		return UL_FAIL(-ENOSPC, "there are %d rules already, which is the limit",
			       ULNET_MAX_RULES);
	request->rule->next = *slot;
	*slot = request->rule;
	request->rule = NULL;
	changed(request->runtime);
	return 0;
}

int
ulnet_udsp_add(struct ulnet_engine *engine, const struct ulnet_udsp *rule, int index)
{
	struct request request = {.runtime = ul_runtime_of(engine), .index = index};
	struct ulnet_udsp wanted;
	int rc;

	if (engine == NULL || rule == NULL || index < -1)
		return UL_FAIL(-EINVAL,
			       "adding a rule needs an engine, a rule and an index from -1");
	rc = ul_sized_read(&wanted, sizeof(wanted), rule, sizeof(wanted));
	if (rc != 0)
		return rc;
	request.rule = ul_alloc(request.runtime, sizeof(*request.rule), -1);
	if (request.rule == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a rule");
	rc = parse_rule(request.rule, &wanted);
	if (rc == 0)
		rc = ul_exec_run(&request.runtime->control, add, &request);
	ul_free(request.runtime, request.rule, sizeof(*request.rule));
	return rc;
}

static int
remove_rules(void *arg)
{
	const struct request *request = arg;
	struct ul_rule *_Atomic *slot = slot_of(request->runtime, UL_MAX(request->index, 0));

	if (*slot == NULL && request->index != -1)
		return UL_FAIL(-ENOENT, "there is no rule %d", request->index);
	while (*slot != NULL) {
		struct ul_rule *rule = *slot;

		*slot = rule->next;
		ul_grace_begin(request->runtime, &rule->grace, free_rule);
		if (request->index != -1)
			break;
	}
	changed(request->runtime);
	return 0;
}

int
ulnet_udsp_remove(struct ulnet_engine *engine, int index)
{
	struct request request = {.runtime = ul_runtime_of(engine), .index = index};

	if (engine == NULL || index < -1)
		return UL_FAIL(-EINVAL, "removing a rule needs an engine and an index from -1");
	return ul_exec_run(&request.runtime->control, remove_rules, &request);
}

struct listed {
	uint32_t priority;
	char texts[UL_UDSP_SIDES][TEXT_SIZE];
};

static int
copy_rules(void *arg)
{
	struct request *request = arg;
	struct listed *next;

	FOREACH_RULE(rule, request->runtime)
		request->count++;
	if (request->count == 0)
		return 0;
	next = request->listing = ul_alloc(request->runtime, request->count * sizeof(*next), -1);
	if (next == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the list of rules");
	FOREACH_RULE(rule, request->runtime) {
		for (unsigned side = 0; side < UL_UDSP_SIDES; side++)
			memcpy(next->texts[side], rule->selectors[side].text, TEXT_SIZE);
		(next++)->priority = rule->priority;
	}
	return 0;
}

static const char *
text_of(const struct listed *listed, enum ul_udsp_side side)
{
	return listed->texts[side][0] != '\0' ? listed->texts[side] : NULL;
}

int
ulnet_udsp_list(struct ulnet_engine *engine, ulnet_udsp_visit_fn *fn, void *arg)
{
	struct request request = {.runtime = ul_runtime_of(engine)};
	int rc;

	if (engine == NULL || fn == NULL)
		return UL_FAIL(-EINVAL, "listing the rules needs an engine and a function");
	rc = ul_exec_run(&request.runtime->control, copy_rules, &request);
	if (rc != 0)
		return rc;
	for (size_t i = 0; i < request.count; i++) {
		const struct listed *listed = &request.listing[i];

		fn(&(struct ulnet_udsp){sizeof(struct ulnet_udsp), listed->priority,
					text_of(listed, UL_UDSP_SRC), text_of(listed, UL_UDSP_DST),
					text_of(listed, UL_UDSP_RTE)},
		   arg);
	}
	ul_free(request.runtime, request.listing, request.count * sizeof(*request.listing));
	return (int)request.count;
}

void
ul_udsp_fini(struct ul_runtime *runtime)
{
	for (struct ul_rule *rule = ul_lnet_of(runtime)->udsp.first, *next; rule != NULL;
	     rule = next) {
		next = rule->next;
		free_rule(runtime, &rule->grace);
	}
}
