/* SPDX-License-Identifier: BSD-3-Clause */
/* Adding interfaces to an engine, and asking about them. */
#include "engine/core.h"
#include "link/allow.h"
#include "link/nid.h"
#include "link/peer_ni.h"
#include "lnet/lnet.h"
#include "util/os.h"
#include "util/sized.h"

#define CLIENT_FLAGS (ULNET_NET_TOWARD | ULNET_NET_DIAL_ONLY)

void
ul_ni_free(struct ulnet_net *ni)
{
	for (unsigned i = 0; i < ni->runtime->core_count; i++) {
		struct ul_ni_core *ni_core = ni->cores[i];

		if (ni_core == NULL)
			continue;
		ul_lnet_ni_core_fini(ni_core);
		if (ni->link->fini_ni_core != NULL)
			ni->link->fini_ni_core(ni_core);
		ul_free(ni->runtime, ni_core, ni->link->ni_core_size);
	}
	ul_free(ni->runtime, ni->link_state, ni->link->ni_size);
	ul_close(&ni->process_fd);
	ul_peer_ni_table_destroy(ni);
	ul_allow_destroy(&ni->runtime->env, ni->allow);
	ul_free(ni->runtime, ni, sizeof(*ni));
}

static int
add_ni_core(struct ulnet_net *ni, struct ulnet_core *core)
{
	struct ul_ni_core *ni_core = ul_alloc(ni->runtime, ni->link->ni_core_size, core->node);
	int rc;

	if (ni_core == NULL)
		return -ENOMEM;
	ni_core->poller.ops = &ni->link->poller;
	ni_core->link = ni->link;
	ni_core->core = core;
	ni_core->ni = ni;
	ni->cores[core->index] = ni_core;
	rc = ul_lnet_ni_core_init(ni_core);
	return rc == 0 ? ni->link->init_ni_core(ni_core) : rc;
}

/* Allocate the interface's peer table, link state and per-core state. No device is opened. */
static int
alloc_state(struct ulnet_net *ni)
{
	int rc = ul_peer_ni_table_create(ni);

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		ni->core_count += ul_core_set_has(&ni->tunables.cores, i);
	if (rc == 0 && ni->link->ni_size != 0) {
		ni->link_state = ul_alloc(ni->runtime, ni->link->ni_size, -1);
		rc = ni->link_state != NULL ? 0 : -ENOMEM;
	}
	for (unsigned i = 0; i < ni->runtime->core_count && rc == 0; i++)
		if (ul_core_set_has(&ni->tunables.cores, i))
			rc = add_ni_core(ni, ni->runtime->cores[i]);
	return rc == 0 ? 0 : UL_FAIL(rc, "out of memory for the pools of a net: lower ntx");
}

static void
log_choices(struct ulnet_net *ni)
{
	struct ulnet_net_info info = {0};
	char keys[16];

	ni->link->describe(ni, &info);
	if (ni->link == &ul_o2ib_link &&
	    ul_tunables_get(&ni->tunables, "registration", keys, sizeof(keys)) >= 0)
		ul_log(ULNET_LOG_INFO, "%s uses the %s driver on %s, with registration=%s",
		       UL_NID_TEXT(ni->nid), info.driver, info.device, keys);
	else if (ni->link != &ul_loopback_link)
		ul_log(ULNET_LOG_INFO, "%s uses the %s driver on %s", UL_NID_TEXT(ni->nid),
		       info.driver, info.device);
}

static int
publish(void *arg)
{
	struct ulnet_net *ni = arg;
	struct ulnet_engine *engine = ul_engine_of(ni->runtime);

	for (unsigned i = 0; i < engine->runtime.core_count && ni->link->poller.poll != NULL; i++) {
		struct ulnet_core *core = engine->runtime.cores[i];

		if (ni->cores[i] != NULL)
			core->polled[core->polled_count++] = &ni->cores[i]->poller;
	}
	ni->serial = ++engine->links.last_serial;
	engine->links.nis[ni->index] = ni;
	engine->links.ni_end++;
	ni->link->start(ni);
	ul_ni_announce(ni, UL_NI_ADDED);
	log_choices(ni);
	return 0;
}

/* The caller has locked every core with ul_core_take(). */
static int
add_ni(struct ulnet_engine *engine, const struct ul_link *link, uint64_t nid,
       const struct ulnet_net_opts *opts, struct ulnet_net **added)
{
	struct ulnet_net *ni = ul_ni_find(&engine->links, nid);
	int rc;

	if (ni != NULL && ul_nid_host(ni->nid) == nid)
		return UL_FAIL(-EEXIST, "the engine has %s already", UL_NID_TEXT(nid));
	if (ni != NULL &&
	    ((opts->flags & ULNET_NET_TOWARD) || !ul_net_type_is_ip(ul_nid_type(nid))))
		return UL_FAIL(-EEXIST, "the engine has a NID on the net of %s already",
			       UL_NID_TEXT(nid));
	if (engine->links.ni_end == UL_MAX_NIS)
		return UL_FAIL(-ENOSPC, "an engine has at most %d nets", UL_MAX_NIS - 1);
	ni = ul_alloc(&engine->runtime, sizeof(*ni), -1);
	if (ni == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a net");
	ni->runtime = &engine->runtime;
	ni->link = link;
	ni->nid = nid;
	ni->dial_only = (opts->flags & CLIENT_FLAGS) && ul_net_type_is_ip(ul_nid_type(nid));
	ni->process_fd = -1;
	ni->node = -1;
	ni->index = engine->links.ni_end;
	ni->peer_fn = opts->peer_fn;
	ni->peer_arg = opts->peer_arg;
	rc = ul_tunables_parse_for(ul_nid_type(nid), &ni->tunables, opts->settings,
				   engine->runtime.core_count);
	if (rc == 0)
		rc = ul_allow_create(&engine->runtime.env, opts->allow, &ni->allow);
	if (rc == 0)
		rc = alloc_state(ni);
	if (rc == 0 && link->open != NULL)
		rc = link->open(ni, opts->flags & ULNET_NET_TOWARD);
	if (rc != 0) {
		ul_ni_free(ni);
		return rc;
	}
	if (added != NULL)
		*added = ni;
	return ul_exec_run(&engine->runtime.control, publish, ni);
}

int
ul_ni_add_loopback(struct ulnet_engine *engine)
{
	return add_ni(engine, &ul_loopback_link, UL_NID_LO, &(struct ulnet_net_opts){0}, NULL);
}

static int
read_opts(struct ulnet_net_opts *opts, const struct ulnet_net_opts *given)
{
	int rc = ul_sized_read(opts, sizeof(*opts), given,
			       UL_SIZE_THROUGH(struct ulnet_net_opts, peer_arg));

	if (rc != 0)
		return UL_FAIL(rc, "the net options have a wrong size or an unknown field");
	if ((opts->flags & ~(uint32_t)CLIENT_FLAGS) != 0)
		return UL_FAIL(-EINVAL, "the net options have an unknown flag");
	if (ul_nid_is_any(&opts->nid)) {
		opts->nid.type = ULNET_NET_SHM;
		opts->flags |= ULNET_NET_TOWARD;
	}
	if (!ul_nid_is_single(&opts->nid))
		return UL_FAIL(-EINVAL, "the net's NID is malformed");
	if (opts->nid.process != 0 && !(opts->flags & ULNET_NET_TOWARD))
		return UL_FAIL(-EINVAL,
			       "ulnet picks a net's process number: give the NID without it");
	opts->nid.process = 0;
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
	/* Fail with -EDEADLK now, before anything is created, if called from a peer callback. */
	rc = ul_exec_run(&engine->runtime.control, do_nothing, NULL);
	if (rc != 0)
		return rc;
	while (taken < engine->runtime.core_count &&
	       ul_core_take(engine->runtime.cores[taken]) == 0)
		taken++;
	if (taken == engine->runtime.core_count)
		rc = add_ni(engine, link, ul_nid_pack(&known.nid), &known, net);
	else
		rc = UL_FAIL(-EBUSY, "data core %u is attached: add nets before attaching", taken);
	while (taken > 0)
		ul_core_leave(engine->runtime.cores[--taken]);
	return rc;
}

int
ulnet_net_remove(struct ulnet_net *net)
{
	return net == NULL ? -EINVAL : UL_FAIL(-EOPNOTSUPP, "a net cannot be removed");
}

int
ulnet_net_list(struct ulnet_engine *engine, struct ulnet_net **nets, uint32_t max)
{
	struct ulnet_net *sorted[UL_MAX_NIS];
	unsigned count = 0;

	if (engine == NULL || (nets == NULL && max != 0))
		return -EINVAL;
	UL_NI_FOREACH(ni, &engine->links) {
		unsigned at = count++;

		for (; at > 0 && sorted[at - 1]->serial > ni->serial; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = ni;
	}
	for (unsigned i = 1; i < count && i <= max; i++)
		nets[i - 1] = sorted[i];
	return (int)count - 1;
}

int
ulnet_net_find(struct ulnet_engine *engine, const struct ulnet_nid *nid, struct ulnet_net **net)
{
	if (engine == NULL || nid == NULL || net == NULL || !ul_nid_is_single(nid))
		return -EINVAL;
	UL_NI_FOREACH(ni, &engine->links) {
		if (ni->index != 0 &&
		    (ni->nid == ul_nid_pack(nid) || ul_nid_host(ni->nid) == ul_nid_pack(nid))) {
			*net = ni;
			return 0;
		}
	}
	return UL_FAIL(-ENOENT, "%s is not a NID of this process", UL_NID_TEXT(ul_nid_pack(nid)));
}

struct query {
	struct ulnet_net *ni;
	struct ulnet_net_info info;
};

static int
describe(void *arg)
{
	struct query *query = arg;

	query->info.up = query->ni->up;
	query->info.nid = ul_nid_unpack(query->ni->nid);
	query->info.flags = query->ni->dial_only ? ULNET_NET_DIAL_ONLY : 0;
	query->info.numa_node = query->ni->node;
	memcpy(query->info.interface, query->ni->interface, sizeof(query->info.interface));
	query->ni->link->describe(query->ni, &query->info);
	return 0;
}

int
ulnet_net_get_info(struct ulnet_net *net, struct ulnet_net_info *info)
{
	struct query query = {.ni = net};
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
