/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding nets to an engine, and asking about them. */
#include "engine/net.h"

#include "engine/core.h"
#include "engine/telemetry/telemetry.h"
#include "link/allow.h"
#include "link/nid.h"
#include "link/peers.h"
#include "lnet/lnet.h"
#include "util/sized.h"

void
ul_net_free(struct ulnet_net *net)
{
	struct ulnet_engine *engine = ul_engine_of(net->runtime);

	for (unsigned i = 0; i < engine->runtime.core_count; i++) {
		struct ul_port *port = net->ports[i];

		if (port == NULL)
			continue;
		ul_lnet_port_fini(port);
		if (net->link->fini_port != NULL)
			net->link->fini_port(port);
		ul_free(&engine->runtime, port, net->link->port_size);
	}
	ul_free(&engine->runtime, net->link_state, net->link->net_size);
	ul_peers_destroy(net);
	ul_allow_destroy(&engine->runtime.env, net->allow);
	ul_free(&engine->runtime, net, sizeof(*net));
}

static int
add_port(struct ulnet_net *net, struct ulnet_core *core)
{
	struct ul_port *port = ul_alloc(net->runtime, net->link->port_size, core->node);
	int rc;

	if (port == NULL)
		return -ENOMEM;
	port->poller.ops = &net->link->poller;
	port->link = net->link;
	port->core = core;
	port->net = net;
	net->ports[core->index] = port;
	rc = ul_lnet_port_init(port);
	return rc == 0 ? net->link->init_port(port) : rc;
}

/* Everything but the device. */
static int
furnish(struct ulnet_net *net)
{
	struct ulnet_engine *engine = ul_engine_of(net->runtime);
	int rc = ul_peers_create(net);

	for (unsigned i = 0; i < engine->runtime.core_count; i++)
		net->core_count += ul_core_set_has(&net->tunables.cores, i);
	if (rc == 0 && net->link->net_size != 0) {
		net->link_state = ul_alloc(&engine->runtime, net->link->net_size, -1);
		rc = net->link_state != NULL ? 0 : -ENOMEM;
	}
	for (unsigned i = 0; i < engine->runtime.core_count && rc == 0; i++)
		if (ul_core_set_has(&net->tunables.cores, i))
			rc = add_port(net, engine->runtime.cores[i]);
	return rc == 0 ? 0 : UL_FAIL(rc, "out of memory for the pools of a net: lower ntx");
}

static void
log_choices(struct ulnet_net *net)
{
	struct ulnet_net_info info = {0};
	char keys[16];

	net->link->describe(net, &info);
	if (net->link == &ul_o2ib_link &&
	    ul_tunables_get(&net->tunables, "registration", keys, sizeof(keys)) >= 0)
		ul_log(ULNET_LOG_INFO, "%s uses the %s driver on %s, with registration=%s",
		       UL_NID_TEXT(net->nid), info.driver, info.device, keys);
	else if (net->link != &ul_loopback_link)
		ul_log(ULNET_LOG_INFO, "%s uses the %s driver on %s", UL_NID_TEXT(net->nid),
		       info.driver, info.device);
}

static int
publish(void *arg)
{
	struct ulnet_net *net = arg;
	struct ulnet_engine *engine = ul_engine_of(net->runtime);

	for (unsigned i = 0; i < engine->runtime.core_count && net->link->poller.poll != NULL;
	     i++) {
		struct ulnet_core *core = engine->runtime.cores[i];

		if (net->ports[i] != NULL)
			core->polled[core->polled_count++] = &net->ports[i]->poller;
	}
	engine->links.nets[net->index] = net;
	engine->links.net_count++;
	net->link->start(net);
	log_choices(net);
	return 0;
}

/* The caller has taken every core. */
static int
add_net(struct ulnet_engine *engine, const struct ul_link *link, uint64_t nid,
	const struct ulnet_net_opts *opts, struct ulnet_net **added)
{
	struct ulnet_net *net;
	int rc;

	if (ul_net_find(&engine->links, nid) != NULL)
		return UL_FAIL(-EEXIST, "the engine has a NID on the net of %s already",
			       UL_NID_TEXT(nid));
	if (engine->links.net_count == UL_MAX_NETS)
		return UL_FAIL(-ENOSPC, "an engine has at most %d nets", UL_MAX_NETS - 1);
	net = ul_alloc(&engine->runtime, sizeof(*net), -1);
	if (net == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a net");
	net->runtime = &engine->runtime;
	net->link = link;
	net->nid = nid;
	net->index = engine->links.net_count;
	net->peer_fn = opts->peer_fn;
	net->peer_arg = opts->peer_arg;
	rc = ul_tunables_parse_for(ul_nid_type(nid), &net->tunables, opts->settings,
				   engine->runtime.core_count);
	if (rc == 0)
		rc = ul_allow_create(&engine->runtime.env, opts->allow, &net->allow);
	if (rc == 0)
		rc = ul_telemetry_keep_allow(net, opts->allow);
	if (rc == 0)
		rc = furnish(net);
	if (rc == 0 && link->open != NULL)
		rc = link->open(net, opts->flags & ULNET_NET_TOWARD);
	if (rc != 0) {
		ul_net_free(net);
		return rc;
	}
	if (added != NULL)
		*added = net;
	return ul_exec_run(&engine->runtime.control, publish, net);
}

int
ul_net_add_loopback(struct ulnet_engine *engine)
{
	return add_net(engine, &ul_loopback_link, UL_NID_LO, &(struct ulnet_net_opts){0}, NULL);
}

static int
read_opts(struct ulnet_net_opts *opts, const struct ulnet_net_opts *given)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_net_opts, peer_arg));

	if (rc != 0)
		return UL_FAIL(rc, "the net options have a wrong size or an unknown field");
	if ((opts->flags & ~(uint32_t)ULNET_NET_TOWARD) != 0)
		return UL_FAIL(-EINVAL, "the net options have an unknown flag");
	if (ul_nid_is_any(&opts->nid)) {
		opts->nid.type = ULNET_NET_SHM;
		opts->flags |= ULNET_NET_TOWARD;
	}
	if (!ul_nid_is_single(&opts->nid))
		return UL_FAIL(-EINVAL, "the net's NID is malformed");
	return 0;
}

static const struct ul_link *
link_for(unsigned type)
{
	if (type == ULNET_NET_TCP)
		return &ul_tcp_link;
	return type == ULNET_NET_O2IB || type == ULNET_NET_SHM ? &ul_o2ib_link : NULL;
}

static int
do_nothing(void *arg)
{
	(void)arg;
	return 0;
}

int
ulnet_net_add(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
	      struct ulnet_net **net)
{
	struct ulnet_net_opts known;
	const struct ul_link *link;
	unsigned taken = 0;
	int rc = read_opts(&known, opts);

	if (rc != 0)
		return rc;
	if (engine == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_add() needs an engine");
	link = link_for(known.nid.type);
	if (link == NULL)
		return UL_FAIL(-EPROTONOSUPPORT,
			       "cannot open the net of %s: use an shm, o2ib or tcp NID",
			       UL_NID_TEXT(ul_nid_pack(&known.nid)));
	/* A peer callback cannot wait for the control lane: refuse it before anything is made. */
	rc = ul_exec_run(&engine->runtime.control, do_nothing, NULL);
	if (rc != 0)
		return rc;
	while (taken < engine->runtime.core_count &&
	       ul_core_take(engine->runtime.cores[taken]) == 0)
		taken++;
	if (taken == engine->runtime.core_count)
		rc = add_net(engine, link, ul_nid_pack(&known.nid), &known, net);
	else
		rc = UL_FAIL(-EBUSY, "data core %u is attached: add nets before attaching", taken);
	while (taken > 0)
		ul_core_leave(engine->runtime.cores[--taken]);
	return rc;
}

struct query {
	struct ulnet_net *net;
	struct ulnet_net_info info;
};

static int
describe(void *arg)
{
	struct query *query = arg;

	query->info.up = query->net->up;
	query->info.nid = ul_nid_unpack(query->net->nid);
	query->net->link->describe(query->net, &query->info);
	return 0;
}

int
ulnet_net_get_info(struct ulnet_net *net, struct ulnet_net_info *info)
{
	struct query query = {.net = net};
	int rc;

	if (net == NULL)
		return -EINVAL;
	rc = ul_exec_run(&net->runtime->control, describe, &query);
	return rc != 0 ? rc : ul_sized_write(info, &query.info, sizeof(query.info));
}

int
ulnet_net_get_tunable(struct ulnet_net *net, const char *name, char *value, size_t size)
{
	if (net == NULL || name == NULL || value == NULL)
		return -EINVAL;
	return ul_tunables_get(&net->tunables, name, value, size);
}
