/* SPDX-License-Identifier: BSD-3-Clause */
/* The cluster of one run: its nodes, their adapters and their tunables. */
#include <stdarg.h>
#include <stdio.h>

#include "sim/random/run.h"

static void set(struct host *host, const char *format, ...) UL_PRINTF(2, 3);

static void
set(struct host *host, const char *format, ...)
{
	char *text = host->text[host->setting_count];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(host->text[0]), format, args);
	va_end(args);
	host->settings[host->setting_count++] = text;
}

static void
set_ms(struct host *host, const char *name, uint32_t ms)
{
	set(host, "%s=%u.%03u", name, ms / 1000, ms % 1000);
}

static void
choose_caps(struct run *run, struct sim_caps *caps)
{
	struct ul_dev_caps *dev = &caps->dev;

	*caps = sim_default_caps;
	dev->max_wr =
		run->two_way_flood && chance(run, 60) ? 16384 : ONE_OF(run, 16, 24, 64, 300, 16384);
	dev->max_cqe = ONE_OF(run, 2 * dev->max_wr, 5 * dev->max_wr, 1 << 20);
	dev->max_sge = ONE_OF(run, 1, 2, 4, UL_MAX_SGE);
	dev->slot_size = ONE_OF(run, UL_SLOT_MIN, UL_SLOT_MIN, 512, UL_MSG_SIZE, UL_MSG_SIZE);
	dev->max_indirect = ONE_OF(run, 0, 0, 4, 512, 512);
	dev->windows = chance(run, 80);
	dev->no_immediate = chance(run, 15);
	dev->window_bounds = dev->windows;
	dev->shared_receives = !dev->no_immediate && chance(run, 50);
	if (chance(run, 25))
		dev->max_mr_size = 1 << ONE_OF(run, 20, 20, 21);
	caps->posted_keys = chance(run, 60);
	dev->list_windows = dev->windows && !caps->posted_keys && dev->max_indirect > 4;
	caps->zero_based = chance(run, 50);
	caps->pads = chance(run, 70);
	caps->signal_percent = ONE_OF(run, 0, 0, 10, 100);
	caps->early_percent = ONE_OF(run, 0, 0, 30);
}

static bool
outlives_rails(const struct run *run)
{
	return run->kind == KIND_RAILS && run->mode == MODE_HARMLESS_FAULTS;
}

static void
choose_connections(struct run *run, struct host *host)
{
	uint32_t depth =
		run->two_way_flood ? ONE_OF(run, 0, 4, 255) : ONE_OF(run, 0, 4, 4, 5, 8, 32, 255);

	if (run->pile_up)
		depth = ONE_OF(run, 4, 8);
	host->extensions = run->mode == MODE_ORDERLY_STOP || run->pile_up || run->no_peer_fn ||
			   outlives_rails(run) || chance(run, 70);
	host->failover = chance(run, 85);
	set(host, "extensions=%d", host->extensions);
	set(host, "dev_failover=%d", host->failover);
	set(host, "peer_credits=%u", depth);
	if (chance(run, 30))
		set(host, "peer_credits_hiw=%u", between(run, 1, (depth != 0 ? depth : 8) - 1));
	set(host, "credits=%u", ONE_OF(run, 1, 4, 256, 256));
	set(host, "conns_per_peer=%u", ONE_OF(run, 1, 1, 1, 2, 3));
	set(host, "max_immediate=%u",
	    ONE_OF(run, 0, 64, 64, 200, 1000, ULNET_MAX_LENT, 32768, 32768));
	set(host, "cksum=%d", chance(run, 15));
	/* Routed PUTs beyond lazy_bytes wait in the router's buffers, and hold other messages up.
	 */
	if (run->backlog || (chance(run, 20) && !(run->kind == KIND_ROUTES && run->undisturbed)))
		set(host, "lazy_bytes=%u", ONE_OF(run, 65536, 65536, 300000));
	if (run->mode != MODE_FAULTS)
		return;
	if (chance(run, 30))
		set(host, "lazy_limit=%u", between(run, 1, 4));
	if (chance(run, 5))
		set(host, "max_conns_per_peer=%u", between(run, 18, 24));
}

static void
choose_timers(struct run *run, struct host *host)
{
	bool faulty = run->mode == MODE_FAULTS, stalls = run->mode == MODE_HARMLESS_FAULTS;

	host->transaction_ms = faulty         ? ONE_OF(run, 100, 1000, 3000, 8000)
			       : run->patient ? 10000
					      : 5000;
	set_ms(host, "transaction_timeout", host->transaction_ms);
	set_ms(host, "timeout",
	       stalls ? ONE_OF(run, 10000, 50000)
		      : ONE_OF(run, faulty ? 300 : 2000, 2000, 5000, 50000));
	set_ms(host, "keepalive", ONE_OF(run, 0, 1000, 100000, 100000));
	/* A kernel never answers a miss, and may then be silent for as long as routers drain. */
	if (stalls && run->kind == KIND_ROUTES)
		set_ms(host, "peer_timeout", ONE_OF(run, 0, 180000, 180000));
	else
		set_ms(host, "peer_timeout", ONE_OF(run, 0, faulty ? 500 : 20000, 180000));
	set_ms(host, "lazy_timeout", faulty ? ONE_OF(run, 0, 0, 0, 20, 1000) : 0);
	/* A change of interfaces does not reach an idle peer that cannot be dialled. */
	if (outlives_rails(run))
		set_ms(host, "idle_timeout",
		       run->removal_percent != 0 && run->end_count > 2
			       ? 0
			       : ONE_OF(run, 0, 2000, 60000));
	else
		set_ms(host, "idle_timeout", ONE_OF(run, 0, 1, 10, 50, 500, 60000));
	set_ms(host, "pool_idle", ONE_OF(run, 1, 20, 500, 300000));
}

static void
choose_sockets(struct run *run, struct host *host)
{
	if (run->tcp_nets == 0)
		return;
	set(host, "min_bulk=%u", ONE_OF(run, 0, 200, 1024, 1024, 2097152));
	set(host, "keepalive_idle=%u", ONE_OF(run, 0, 1, 30));
	set_ms(host, "accept_timeout", run->mode == MODE_FAULTS ? ONE_OF(run, 50, 5000) : 5000);
	if (chance(run, 20))
		set(host, "tx_buffer_size=%u", ONE_OF(run, 4096, 20000));
	if (chance(run, 20))
		set(host, "rx_buffer_size=%u", ONE_OF(run, 4096, 20000));
}

static void
choose_socket_behaviour(struct run *run, struct sim_hca *hca)
{
	hca->socket_buffer =
		run->large ? ONE_OF(run, 65536, 4 << 20) : ONE_OF(run, 700, 4096, 65536, 4 << 20);
	hca->short_percent = ONE_OF(run, 0, 10, 40);
}

static void
choose_memory(struct run *run, struct host *host)
{
	static const char *const modes[] = {"auto", "cached", "once", "global", "fastreg"};
	unsigned mode = below(run, host->caps.dev.windows ? 5 : 4);
	uint32_t ntx = run->two_way_flood || run->backlog ? 2048 : ONE_OF(run, 4, 4, 8, 16, 64);

	set(host, "registration=%s", modes[mode]);
	host->lasting_reach = mode == 1 || mode == 3 ? SIM_REACH_MR : 0;
	set(host, "ntx=%u", ntx);
	set(host, "fmr_pool_size=%u", ntx / ONE_OF(run, 1, 4));
	set(host, "fmr_cache=%d", chance(run, 75));
	set(host, "fmr_flush_trigger=%u", ONE_OF(run, 1, 3, 384));
	set(host, "map_on_demand=%u", ONE_OF(run, 0, 1, 3, 32));
	set(host, "pool_growth=%u", ONE_OF(run, 1, 2, 8, 64));
	if (chance(run, 10))
		set(host, "max_mr_size=1");
}

static void
choose_cores(struct run *run, struct host *host, unsigned cores)
{
	static const char *const lists[] = {"", "0", "1", "0-1", "2", "0,2", "1-2", "0-2"};

	host->net_cores = (1U << cores) - 1;
	if (chance(run, 15))
		host->net_cores = between(run, 1, host->net_cores);
	set(host, "cores=%s", lists[host->net_cores]);
}

static void
describe(const struct host *host)
{
	const struct sim_caps *caps = &host->caps;
	char line[900] = "";
	size_t used = 0;

	for (unsigned i = 0; i < host->setting_count && used < sizeof(line); i++)
		used += (size_t)snprintf(line + used, sizeof(line) - used, " %s",
					 host->settings[i]);
	sim_print(host->run->world,
		  "node %u: rails %s, discovery %d, dials only %d, %u cores, max_wr %u, max_cqe "
		  "%u, max_sge %u, slot %u, indirect %u, "
		  "windows %d, immediate data %d, posted keys %d, largest MR %zu;%s",
		  host->node->number, host->rails_text, host->discovery, is_dial_only(host),
		  host->node->config.cores, caps->dev.max_wr, caps->dev.max_cqe, caps->dev.max_sge,
		  caps->dev.slot_size, caps->dev.max_indirect, caps->dev.windows,
		  !caps->dev.no_immediate, caps->posted_keys, (size_t)caps->dev.max_mr_size, line);
}

/* The first two nodes have fixed parts in floods and stops, for which others must reach them. */
static bool
may_be_dial_only(const struct run *run, const struct host *host)
{
	if (!run->no_peer_fn || host != &run->hosts[run->end_count - 1] || run->end_count <= 2)
		return false;
	/* Peers can reach it at any of its NIDs only if they know them as one peer's. */
	FOR_EACH_HOST(other, run)
		if (run->kind != KIND_PLAIN && host->rail_count > 1 && !is_one_peer(host, other))
			return false;
	return !run->peers_by_hand;
}

static const char *
name_rails(struct host *host)
{
	size_t used = 0;

	FOR_EACH_RAIL(rail, host)
		used += (size_t)snprintf(host->rails_text + used, sizeof(host->rails_text) - used,
					 "%s%s%u", used != 0 ? " " : "",
					 is_tcp(rail) ? "tcp" : "o2ib", rail->net);
	return host->rails_text;
}

static void
plan_host(struct run *run, struct host *host)
{
	static const char *const everyone[] = {"192.0.2.[1-4]@o2ib", "*@o2ib1",         "*@o2ib2",
					       "192.0.2.[1-4]@tcp",  "*@tcp1",          "*@tcp2",
					       "10.0.*.*@tcp",       "10.100.*.*@o2ib", NULL};
	static const char *const first_rails[] = {"10.0.0.*@tcp", "10.100.0.*@o2ib", NULL};
	const char *rails = name_rails(host);
	struct sim_node_config config = {
		.rails = run->kind != KIND_PLAIN ? rails : NULL,
		.cores = run->pile_up ? 2 : ONE_OF(run, 1, 1, 2, 2, MAX_CORES),
		.caps = &host->caps,
		.settings = host->settings,
		.nets = run->nets,
		.tcp = run->tcp_nets,
		.one_tcp_address = run->one_tcp_address,
		.allow = run->kind != KIND_ROUTES && chance(run, 20) ? everyone : NULL,
		.dial_only = may_be_dial_only(run, host) && chance(run, 50),
		.peer_fn = run->no_peer_fn ? NULL : host_peer_changed,
		.max_exposed =
			run->mode == MODE_FAULTS ? ONE_OF(run, FEW_EXPOSED, 1024, 1024) : 1024,
		.stopped = true,
	};

	/* As the nbdkit plugin, which admits one NID of its server and dials the others. */
	host->admits_few = run->kind == KIND_RAILS && config.dial_only && config.allow == NULL;
	if (host->admits_few)
		config.allow = first_rails;
	FOR_EACH_RAIL(rail, host)
		config.rail_args[rail->index] = rail;
	ul_list_init(&host->areas);
	choose_caps(run, &host->caps);
	choose_connections(run, host);
	choose_timers(run, host);
	choose_sockets(run, host);
	choose_memory(run, host);
	choose_cores(run, host, config.cores);
	host->node = sim_node_add(run->world, &config);
	host->node->user = host;
	FOR_EACH_RAIL(rail, host)
		choose_socket_behaviour(run, rail_hca(rail));
	if (run->world->trace)
		describe(host);
}

static enum mode
choose_mode(struct run *run)
{
	if (run->kind == KIND_PLAIN)
		return ONE_OF(run, MODE_NO_FAULTS, MODE_ORDERLY_STOP, MODE_FAULTS, MODE_FAULTS,
			      MODE_FAULTS);
	return chance(run, 10) ? MODE_NO_FAULTS : ONE_OF(run, MODE_HARMLESS_FAULTS, MODE_FAULTS);
}

/* For an operation to outlive its rail, both nodes must know each other's rails. */
static void
choose_peering(struct run *run)
{
	unsigned percent = outlives_rails(run) ? 100 : ONE_OF(run, 0, 50, 100, 100, 100);

	run->peers_by_hand = run->kind == KIND_RAILS && chance(run, 20);
	run->has_rules = run->kind != KIND_PLAIN && chance(run, 20);
	if (run->peers_by_hand)
		percent = ONE_OF(run, 0, 100);
	FOR_EACH_HOST(host, run)
		host->discovery = chance(run, percent);
}

void
plan_cluster(struct run *run)
{
	run->mode = choose_mode(run);
	run->undisturbed = run->mode != MODE_FAULTS;
	run->patient = run->mode == MODE_HARMLESS_FAULTS && chance(run, 60);
	run->removal_percent = ONE_OF(run, 0, 0, 30, 100);
	run->large = chance(run, 3);
	run->pile_up = !run->undisturbed && chance(run, 1);
	run->two_way_flood = run->pile_up || chance(run, run->kind == KIND_ROUTES ? 10 : 3);
	run->backlog = !run->two_way_flood && chance(run, 8);
	run->no_peer_fn = chance(run, 40);
	run->world->skip_percent = ONE_OF(run, 0, 20, 60);
	plan_topology(run);
	choose_peering(run);
	SIM_TRACE(run->world, "mode %d, %u nets, of which tcp: %#x; peers by hand: %d", run->mode,
		  run->nets, run->tcp_nets, run->peers_by_hand);
	FOR_EACH_HOST(host, run)
		plan_host(run, host);
}
