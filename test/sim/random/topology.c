/* SPDX-License-Identifier: BSD-3-Clause */
/* The nets of one run, and which node has how many rails on each. */
#include "sim/random/run.h"

#define MAX_RAILS 4

static void
add_rails(struct host *host, unsigned net, unsigned count)
{
	for (; count != 0 && host->rail_count < MAX_RAILS; count--, host->rail_count++)
		host->rails[host->rail_count] =
			(struct rail){.host = host, .index = host->rail_count, .net = net};
}

/* The first rail has the primary NID, which some peers may then have no net for. */
static void
choose_first_rail(struct host *host)
{
	struct rail *other = any_rail(host);
	unsigned net = other->net;

	other->net = host->rails[0].net;
	host->rails[0].net = net;
}

/* Every node has one rail on each net. */
static void
plan_plain(struct run *run)
{
	run->nets = chance(run, 20) ? ONE_OF(run, 2, 2, MAX_NETS) : 1;
	run->one_tcp_address = chance(run, 50);
	run->host_count = run->end_count = ONE_OF(run, 2, 2, 2, 3, 3, 4);
	FOR_EACH_HOST(host, run)
		for (unsigned net = 0; net < run->nets; net++)
			add_rails(host, net, 1);
}

/* Every node is on net 0. The first two have several rails; a third may have only one. */
static void
plan_rails(struct run *run)
{
	bool alike = chance(run, 50);

	run->nets = ONE_OF(run, 1, 1, 1, 2, 2, MAX_NETS);
	run->host_count = run->end_count = ONE_OF(run, 2, 2, 3);
	FOR_EACH_HOST(host, run) {
		add_rails(host, 0, run->nets == 1 ? ONE_OF(run, 2, 2, 2, 3) : ONE_OF(run, 1, 1, 2));
		for (unsigned net = 1; net < run->nets; net++)
			add_rails(host, net, alike ? 1 : ONE_OF(run, 0, 1, 1, 2));
		if (host == &run->hosts[2] && chance(run, 20))
			host->rail_count = 1;
		else if (host->rail_count == 1)
			add_rails(host, 0, 1);
		choose_first_rail(host);
	}
}

/*
 * Two nets with one router or two in parallel, or three nets with two routers in series. The first
 * two nodes are on the outer nets.
 */
static void
plan_routes(struct run *run)
{
	unsigned most = chance(run, 25) ? 2 : 1;
	bool series = chance(run, 30);

	run->check_interval_ms = ONE_OF(run, 1000, 4000, 60000);
	run->nets = series ? 3 : 2;
	run->end_count = ONE_OF(run, 2, 2, 3);
	run->host_count = run->end_count + (series || chance(run, 55) ? 2 : 1);
	for (unsigned i = 0; i < run->end_count; i++)
		add_rails(&run->hosts[i], i < 2 ? i * (run->nets - 1) : below(run, run->nets),
			  between(run, 1, most));
	for (unsigned i = run->end_count; i < run->host_count; i++) {
		unsigned near = series ? i - run->end_count : 0;

		add_rails(&run->hosts[i], near, between(run, 1, most));
		add_rails(&run->hosts[i], near + 1, between(run, 1, most));
		choose_first_rail(&run->hosts[i]);
	}
}

void
plan_topology(struct run *run)
{
	for (unsigned i = 0; i < MAX_HOSTS; i++)
		run->hosts[i].run = run;
	if (run->kind == KIND_RAILS)
		plan_rails(run);
	else if (run->kind == KIND_ROUTES)
		plan_routes(run);
	else
		plan_plain(run);
	run->tcp_nets = below(run, 1U << run->nets);
}
