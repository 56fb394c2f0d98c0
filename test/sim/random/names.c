/* SPDX-License-Identifier: BSD-3-Clause */
/* The NIDs by which the nodes of a run address each other, and by which events name them. */
#include "link/nid.h"
#include "sim/random/run.h"

#define FORGET_NS (60 * SECOND) /* a node may forget a peer that has had no connection so long */

struct rail *
rail_at(struct run *run, const struct ulnet_nid *nid)
{
	unsigned index = (nid->addr[0] & 0xff) - 1;
	uint64_t packed = ul_nid_pack(&(struct ulnet_nid){
		.type = nid->type, .number = nid->number, .addr = {nid->addr[0]}});

	if (index < run->host_count)
		FOR_EACH_RAIL(rail, &run->hosts[index])
			if (run->hosts[index].node->hcas[rail->index]->nid == packed)
				return rail;
	sim_fail(run->world, "names: no node has %s", UL_NID_TEXT(packed));
}

bool
is_on_net(const struct host *host, unsigned net)
{
	for (unsigned i = 0; i < host->rail_count; i++)
		if (host->rails[i].net == net)
			return true;
	return false;
}

struct rail *
any_rail(struct host *host)
{
	return &host->rails[below(host->run, host->rail_count)];
}

bool
is_routed(const struct host *from, const struct rail *to)
{
	return from->run->kind == KIND_ROUTES && !is_on_net(from, to->net);
}

/* Whether all the NIDs of @host make one Multi-Rail peer of @seen_by. */
bool
is_one_peer(const struct host *host, const struct host *seen_by)
{
	return host->run->peers_by_hand || (host->discovery && seen_by->discovery);
}

struct rail *
any_address(const struct host *from, struct host *to)
{
	const struct run *run = from->run;

	for (;;) {
		struct rail *rail = any_rail(to);

		if (from == to && rail_ni(rail) == NULL)
			continue;
		if ((is_on_net(from, rail->net) || is_routed(from, rail)) &&
		    (rail->known_from <= run->world->now || !run->undisturbed))
			return rail;
	}
}

/* One that every node can send to. */
struct rail *
any_service_address(struct host *server)
{
	struct rail *rail;

	do
		rail = any_rail(server);
	while (server->run->kind == KIND_RAILS && rail->net != 0);
	rail->serves = true;
	return rail;
}

/*
 * Without Multi-Rail a sender is named by its NID on the net that it uses. A discovered peer keeps
 * whichever NID the application first knew it by.
 */
struct names
names_of(const struct host *from, const struct rail *to)
{
	struct names names = {0};

	/* A node that sends to a NID of its own before it has added it reaches itself by a rail. */
	if (from == to->host && (from->run->undisturbed || from->run->kind == KIND_PLAIN))
		return (struct names){{rail_nid(to)}, 1};
	if (from->run->peers_by_hand && from != to->host)
		return (struct names){{from->node->nids[0]}, 1};
	FOR_EACH_RAIL(rail, from)
		if (rail->net == to->net || is_routed(from, to) ||
		    (is_one_peer(from, to->host) && is_on_net(to->host, rail->net)))
			names.nids[names.count++] = rail_nid(rail);
	return names;
}

bool
names_include(const struct names *names, const struct ulnet_nid *nid)
{
	for (unsigned i = 0; i < names->count; i++)
		if (ulnet_nid_equal(&names->nids[i], nid))
			return true;
	return false;
}

/*
 * A peer that is not Multi-Rail sees one source NID, for as long as the sender has that NID. The
 * first connection decides which, so a PUT that began before any had arrived is left out. Once
 * discovery has ended, a Multi-Rail peer has one name whatever the path.
 */
void
names_check_source(const struct op *put, const struct ulnet_nid *seen)
{
	struct host *from = put->base.host;
	struct run *run = from->run;
	bool joined = is_one_peer(from, put->to);
	struct rail *rail = joined ? &put->to->rails[0] : put->address;
	struct source *source = &rail->sources[from - run->hosts];

	if (from == put->to || put->epoch != from->epoch || put->one_path ||
	    (joined && !run->discovered))
		return;
	/* Through a router, an interface that has lost its gateway gives way to another. */
	if (is_routed(from, put->address) && (!run->undisturbed || run->troubles != 0))
		return;
	if (source->epoch != from->epoch || source->starts != put->to->starts ||
	    (!joined && run->world->now > source->since + FORGET_NS))
		*source = (struct source){
			.epoch = from->epoch, .starts = put->to->starts, .since = run->world->now};
	if (put->base.began <= source->since)
		return;
	if (source->rail == NULL)
		source->rail = rail_at(run, seen);
	REQUIRE(run, source->rail == rail_at(run, seen),
		"one source: #%u comes from rail %u of node %u, and earlier PUTs from rail %u",
		put->base.id, rail_at(run, seen)->index, from->node->number, source->rail->index);
}
