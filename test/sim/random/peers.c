/* SPDX-License-Identifier: BSD-3-Clause */
/* What an administrator tells a node about its peers, and the checks on its table of peers. */
#include <stdio.h>
#include <ulnet/peer.h>

#include "link/nid.h"
#include "lnet/peers/node.h"
#include "sim/random/run.h"

static void
define_by_hand(struct host *host, const struct host *other)
{
	const struct ulnet_node_opts opts = {
		.size = sizeof(opts),
		.flags = ULNET_PEER_MULTI_RAIL,
		.primary = other->node->nids[0],
		.nids = other->node->nids + 1,
		.count = other->rail_count - 1,
	};

	REQUIRE(host->run, ulnet_node_add(host->node->engine, &opts) == 0,
		"peers: node %u cannot define node %u: %s", host->node->number, other->node->number,
		ulnet_last_error());
}

/* The NID of one of the host's rails, or that rail's net. */
static const char *
any_pattern(struct host *host, char text[ULNET_NID_STRLEN])
{
	snprintf(text, ULNET_NID_STRLEN, "%s", UL_NID_TEXT(rail_hca(any_rail(host))->nid));
	return chance(host->run, 30) ? strchr(text, '@') + 1 : text;
}

static void
add_rule(struct host *host)
{
	struct run *run = host->run;
	char texts[2][ULNET_NID_STRLEN];
	unsigned sides = between(run, 1, 3);
	struct ulnet_udsp rule = {.size = sizeof(rule), .priority = below(run, 3)};
	int rc;

	if (sides & 1)
		rule.src = any_pattern(host, texts[0]);
	if (sides & 2)
		rule.dst = any_pattern(any_host(run), texts[1]);
	rc = ulnet_udsp_add(host->node->engine, &rule, (int)below(run, 3) - 1);
	SIM_TRACE(run->world, "node %u: rule from %s to %s, priority %u: %d", host->node->number,
		  sides & 1 ? rule.src : "any", sides & 2 ? rule.dst : "any", rule.priority, rc);
	REQUIRE(run, rc == 0 || rc == -EALREADY || (rc == -ENOMEM && !run->undisturbed),
		"peers: a rule is refused: %s", ulnet_last_error());
}

void
peers_configure(struct host *host)
{
	struct run *run = host->run;

	REQUIRE(run, ulnet_setting_set(host->node->engine, "discovery", host->discovery) == 0,
		"peers: %s", ulnet_last_error());
	FOR_EACH_HOST(other, run)
		if (run->peers_by_hand && other != host)
			define_by_hand(host, other);
	for (unsigned count = run->has_rules ? below(run, 4) : 0; count != 0; count--)
		add_rule(host);
}

static void
check_peer(const struct ulnet_node_info *info, void *arg)
{
	struct host *host = arg;
	const struct host *other = rail_at(host->run, &info->primary)->host;

	for (uint32_t i = 0; i < info->count; i++)
		REQUIRE(host->run, rail_at(host->run, &info->nids[i].nid)->host == other,
			"peers: node %u takes two nodes for one", host->node->number);
	REQUIRE(host->run, info->count == 1 || is_one_peer(other, host),
		"peers: node %u joins the NIDs of node %u without discovery", host->node->number,
		other->node->number);
}

void
peers_administer(struct host *host)
{
	struct run *run = host->run;
	struct ulnet_engine *engine = host->node->engine;
	struct host *other = any_host(run);
	struct ulnet_nid nid = rail_nid(any_address(host, other));
	uint32_t kind = below(run, 6);

	ulnet_node_list(engine, NULL, check_peer, host);
	if (kind == 0 && other != host && !is_dial_only(other))
		ulnet_node_discover(engine, &nid, 0);
	else if (kind == 1 && run->has_rules)
		add_rule(host);
	else if (kind == 2 && run->has_rules)
		ulnet_udsp_remove(engine, (int)below(run, 3) - 1);
	else if (kind == 3 && !run->undisturbed)
		ulnet_node_set_health(engine, chance(run, 70) ? &nid : NULL, ONE_OF(run, 0, 900));
}

static void
describe_peer(FILE *text, const struct ul_peer_node *node)
{
	const struct ul_peer_view *view = node->view;

	fprintf(text, " [%s, flags %u:", UL_NID_TEXT(node->primary->nid), node->flags);
	for (uint32_t i = 0; view != NULL && i < view->path_count; i++) {
		const struct ul_peer_path *path = &view->paths[i];

		fprintf(text, " %s>%s", UL_NID_TEXT(path->ni->nid), UL_NID_TEXT(path->to->nid));
		fprintf(text, " %c%u%s", "SUR"[path->standing],
			path -> to -> pairs[path->ni->index].health, path->down ? " down" : "");
	}
	fputs("]", text);
}

/* Each path is spare, untried or ready, and has its health. A public call would change the run. */
void
peers_trace(struct host *host)
{
	char line[sizeof(host->peers_text)] = "";
	FILE *text = fmemopen(line, sizeof(line) - 1, "w");

	UL_LIST_FOREACH(link, &ul_peers_of(ul_runtime_of(host->node->engine))->nodes)
		describe_peer(text, UL_CONTAINER(link, struct ul_peer_node, link));
	fclose(text);
	if (strcmp(line, host->peers_text) != 0)
		sim_print(host->run->world, "peers of node %u:%s", host->node->number, line);
	memcpy(host->peers_text, line, sizeof(line));
}
