/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of interfaces, and adding an interface while cores poll. */
#include <stdio.h>
#include <unistd.h>

#include "engine/core.h"
#include "link/allow.h"
#include "link/follow.h"
#include "link/nid.h"
#include "link/peer_ni.h"
#include "lnet/lnet.h"
#include "util/os.h"
#include "util/sized.h"

#define CLIENT_FLAGS (ULNET_NET_TOWARD | ULNET_NET_DIAL_ONLY)
#define ALL_INDEXES ((1U << UL_MAX_NIS) - 1)
/* How long an addition waits for the index of a removed interface. */
#define INDEX_WAIT_MS 2500

void
ul_ni_free_state(struct ulnet_net *ni)
{
	for (unsigned i = 0; i < ni->runtime->core_count; i++) {
		struct ul_ni_core *ni_core = ni->cores[i];

		if (ni_core == NULL)
			continue;
		ul_lnet_ni_core_fini(ni_core);
		if (ni->link->fini_ni_core != NULL)
			ni->link->fini_ni_core(ni_core);
		ul_free(ni->runtime, ni_core, ni->link->ni_core_size);
		ni->cores[i] = NULL;
	}
	ul_free(ni->runtime, ni->link_state, ni->link->ni_size);
	ul_close(&ni->process_fd);
	ul_peer_ni_table_destroy(ni);
	ul_allow_destroy(&ni->runtime->env, ni->allow);
	ni->link_state = NULL;
	ni->peers = NULL;
	ni->allow = NULL;
}

void
ul_nis_init(struct ulnet_engine *engine)
{
	pthread_mutex_init(&engine->links.adding, NULL);
	pthread_mutex_init(&engine->links.lock, NULL);
	ul_list_init(&engine->links.leaving);
	ul_list_init(&engine->links.departed);
}

static size_t
departed_counters_size(const struct ul_runtime *runtime)
{
	return (runtime->core_count + 1) * sizeof(struct ul_counters);
}

void
ul_nis_fini(struct ulnet_engine *engine)
{
	struct ul_runtime *runtime = &engine->runtime;
	struct ul_links *links = &engine->links;

	for (unsigned i = links->ni_end; i-- > 0;) {
		struct ulnet_net *ni = atomic_exchange(&links->nis[i], NULL);

		if (ni != NULL)
			ul_ni_free_state(ni);
		ul_free(runtime, ni, sizeof(*ni));
	}
	UL_LIST_FOREACH(node, &links->departed)
		ul_free(runtime, UL_CONTAINER(node, struct ulnet_net, list_link),
			sizeof(struct ulnet_net));
	ul_free(runtime, links->departed_counters, departed_counters_size(runtime));
	pthread_mutex_destroy(&links->lock);
	pthread_mutex_destroy(&links->adding);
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

static void
on_join(struct ul_call *call)
{
	struct ul_ni_core *ni_core = UL_CONTAINER(call, struct ul_ni_core, join);
	struct ulnet_core *core = ni_core->core;

	core->polled[core->polled_count++] = &ni_core->poller;
}

/*
 * An attached core may start operations on the NI before it has run this call. They wait for a
 * dial, whose answer comes behind the call.
 */
static void
join(struct ul_ni_core *ni_core)
{
	struct ulnet_core *core = ni_core->core;

	ul_lnet_ni_core_publish(ni_core);
	if (ni_core->link->poller.poll == NULL)
		return;
	if (atomic_exchange(&core->taken, true)) {
		ul_exec_send(&core->runtime->control, &core->exec, &ni_core->join, on_join);
	} else {
		on_join(&ni_core->join);
		ul_core_leave(core);
	}
}

static int
publish(void *arg)
{
	struct ulnet_net *ni = arg;
	struct ul_links *links = ul_links_of(ni->runtime);

	for (unsigned i = 0; i < ni->runtime->core_count; i++)
		if (ni->cores[i] != NULL)
			join(ni->cores[i]);
	ni->serial = ++links->last_serial;
	ni->removed = false;
	links->taken |= 1U << ni->index;
	links->nis[ni->index] = ni;
	links->ni_end = UL_MAX(links->ni_end, ni->index + 1);
	ul_follow_start(ni);
	ni->link->start(ni);
	links->ni_changes += !ni->up; /* else the start has counted */
	ul_ni_announce(ni, UL_NI_ADDED);
	log_choices(ni);
	return 0;
}

static int
check_is_new(const struct ul_links *links, uint64_t nid, uint32_t flags)
{
	bool is_rail = ul_net_type_is_ip(ul_nid_type(nid)) && !(flags & ULNET_NET_TOWARD);

	UL_NI_FOREACH(ni, links) {
		if (ul_nid_host(ni->nid) == nid)
			return UL_FAIL(-EEXIST, "the engine has %s already", UL_NID_TEXT(nid));
		if (!is_rail && ul_nid_net(ni->nid) == ul_nid_net(nid))
			return UL_FAIL(-EEXIST, "the engine has a NID on the net of %s already",
				       UL_NID_TEXT(nid));
	}
	return 0;
}

/* A free index in ul_links.nis, or -ENOSPC. It stays free while the caller holds `adding`. */
static int
find_index(const struct ul_links *links)
{
	unsigned count = 0;

	UL_NI_FOREACH(ni, links)
		count++;
	if (count == UL_MAX_NIS)
		return UL_FAIL(-ENOSPC, "an engine has at most %d interfaces on all its nets",
			       UL_MAX_NIS - 1);
	for (unsigned ms = 0; links->taken == ALL_INDEXES; ms++) {
		if (ms == INDEX_WAIT_MS || !links->mem.runtime.threaded)
			return UL_FAIL(-ENOSPC,
				       "too many removed interfaces are still in use: poll every "
				       "core, and take the PUTs that wait on lazy portals");
		usleep(1000);
	}
	return __builtin_ctz(~links->taken);
}

/* Reusing a removed NI's structure bounds the memory of a NID that comes and goes. */
static struct ulnet_net *
revive(struct ul_links *links, uint64_t nid)
{
	const size_t kept = offsetof(struct ulnet_net, link);
	struct ulnet_net *found = NULL;

	pthread_mutex_lock(&links->lock);
	UL_LIST_FOREACH(node, &links->departed)
		if (UL_CONTAINER(node, struct ulnet_net, list_link)->asked == nid)
			found = UL_CONTAINER(node, struct ulnet_net, list_link);
	if (found != NULL) {
		ul_list_remove(&found->list_link);
		memset((char *)found + kept, 0, sizeof(*found) - kept);
	}
	pthread_mutex_unlock(&links->lock);
	return found;
}

static void
abandon(struct ulnet_net *ni, bool revived)
{
	struct ul_links *links = ul_links_of(ni->runtime);

	ul_ni_free_state(ni);
	if (!revived) {
		ul_free(ni->runtime, ni, sizeof(*ni));
		return;
	}
	pthread_mutex_lock(&links->lock);
	ul_list_append(&links->departed, &ni->list_link);
	pthread_mutex_unlock(&links->lock);
}

static struct ulnet_net *
create(struct ul_runtime *runtime, uint64_t nid)
{
	struct ulnet_net *ni = ul_alloc(runtime, sizeof(*ni), -1);

	if (ni == NULL)
		return NULL;
	ni->runtime = runtime;
	ni->removed = true;
	ni->asked = nid;
	ul_list_init(&ni->list_link);
	return ni;
}

static int
hold_follow(void *ni)
{
	return ul_follow_hold(ni);
}

static int
release_follow(void *ni)
{
	ul_follow_release(ni);
	return 0;
}

/* What it takes to open an interface again as it was. */
struct former {
	struct ulnet_net *ni;
	struct ulnet_net_opts opts; /* without settings and allow */
	struct ul_tunables tunables;
	struct ul_nid_ranges *allow;
	bool from_environment;
};

/* @former may be NULL. */
static int
open_ni(struct ulnet_net *ni, const struct ulnet_net_opts *opts, const struct former *former)
{
	unsigned type = ul_nid_type(ni->asked);
	int rc =
		ul_tunables_parse_for(type, &ni->tunables, opts->settings, ni->runtime->core_count);

	ni->nid = ni->asked;
	ni->dial_only = (opts->flags & CLIENT_FLAGS) && ul_net_type_is_ip(type);
	ni->process_fd = -1;
	ni->node = -1;
	ni->peer_fn = opts->peer_fn;
	ni->peer_arg = opts->peer_arg;
	if (former != NULL) {
		ni->tunables = former->tunables;
		ni->from_environment = former->from_environment;
		rc = ul_allow_copy(&ni->runtime->env, former->allow, &ni->allow);
	} else if (rc == 0) {
		rc = ul_allow_create(&ni->runtime->env, opts->allow, &ni->allow);
	}
	if (rc == 0)
		rc = alloc_state(ni);
	if (rc != 0 || ni->link->open == NULL)
		return rc;
	rc = ul_exec_run(&ni->runtime->control, hold_follow, ni);
	if (rc == 0)
		rc = ni->link->open(ni, opts->flags & ULNET_NET_TOWARD);
	if (rc != 0)
		ul_exec_run(&ni->runtime->control, release_follow, ni);
	return rc;
}

static int
add_ni(struct ulnet_engine *engine, const struct ul_link *link, uint64_t nid,
       const struct ulnet_net_opts *opts, const struct former *former, struct ulnet_net **added)
{
	int rc = check_is_new(&engine->links, nid, opts->flags);
	int index = rc != 0 ? rc : find_index(&engine->links);
	struct ulnet_net *ni, *revived;

	if (index < 0)
		return index;
	revived = revive(&engine->links, nid);
	ni = revived != NULL ? revived : create(&engine->runtime, nid);
	if (ni == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for a net");
	ni->link = link;
	ni->index = (unsigned)index;
	rc = open_ni(ni, opts, former);
	if (rc != 0) {
		abandon(ni, revived != NULL);
		return rc;
	}
	if (added != NULL)
		*added = ni;
	return ul_exec_run(&engine->runtime.control, publish, ni);
}

int
ul_ni_add_loopback(struct ulnet_engine *engine)
{
	engine->links.departed_counters =
		ul_alloc(&engine->runtime, departed_counters_size(&engine->runtime), -1);
	if (engine->links.departed_counters == NULL)
		return UL_FAIL(-ENOMEM, "out of memory for the counters");
	return add_ni(engine, &ul_loopback_link, UL_NID_LO, &(struct ulnet_net_opts){0}, NULL,
		      NULL);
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
		return UL_FAIL(-EINVAL, "the net's NID is malformed: %s", ul_nid_check(&opts->nid));
	if (opts->nid.process != 0 && !(opts->flags & ULNET_NET_TOWARD))
		return UL_FAIL(-EINVAL,
			       "ulnet picks a net's process number: give the NID without it");
	opts->nid.process = 0;
	opts->size = sizeof(*opts); /* they are read again, and @given may have been NULL */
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

/* Fails with -EDEADLK, before anything is created, if called from a peer callback. */
static int
check_call(struct ulnet_engine *engine, struct ulnet_net_opts *known,
	   const struct ulnet_net_opts *given)
{
	int rc = read_opts(known, given);

	if (rc != 0)
		return rc;
	if (engine == NULL)
		return UL_FAIL(-EINVAL, "ulnet_net_add() needs an engine");
	if (link_for(known->nid.type) == NULL)
		return UL_FAIL(-EPROTONOSUPPORT,
			       "cannot open the net of %s: use an shm, o2ib or tcp NID",
			       UL_NID_TEXT(ul_nid_pack(&known->nid)));
	return ul_exec_run(&engine->runtime.control, do_nothing, NULL);
}

int
ul_ni_add(struct ulnet_engine *engine, const struct ulnet_net_opts *opts, struct ulnet_net **net)
{
	struct ulnet_net_opts known;
	int rc = check_call(engine, &known, opts);

	if (rc != 0)
		return rc;
	pthread_mutex_lock(&engine->links.adding);
	rc = add_ni(engine, link_for(known.nid.type), ul_nid_pack(&known.nid), &known, NULL, net);
	pthread_mutex_unlock(&engine->links.adding);
	return rc;
}

static int
remember(void *arg)
{
	struct former *former = arg;
	const struct ulnet_net *ni = former->ni;

	former->opts = (struct ulnet_net_opts){.flags = ni->dial_only ? ULNET_NET_DIAL_ONLY : 0,
					       .peer_fn = ni->peer_fn,
					       .peer_arg = ni->peer_arg};
	former->tunables = ni->tunables;
	former->from_environment = ni->from_environment;
	return ul_allow_copy(&ni->runtime->env, ni->allow, &former->allow);
}

/* The error text stays that of the addition that has failed. */
static void
reopen(struct ulnet_engine *engine, uint64_t nid, const struct former *former)
{
	char error[UL_ERROR_SIZE];
	int rc;

	snprintf(error, sizeof(error), "%s", ulnet_last_error());
	pthread_mutex_lock(&engine->links.adding);
	rc = add_ni(engine, link_for(ul_nid_type(nid)), nid, &former->opts, former, NULL);
	pthread_mutex_unlock(&engine->links.adding);
	if (rc != 0)
		ul_log(ULNET_LOG_ERROR, "%s is lost: %s", UL_NID_TEXT(nid), ulnet_last_error());
	(void)UL_FAIL(rc, "%s", error);
}

int
ul_ni_replace(struct ulnet_engine *engine, struct ulnet_net *old, const struct ulnet_net_opts *opts,
	      struct ulnet_net **net)
{
	struct former former = {.ni = old};
	uint64_t nid = ul_nid_host(old->nid);
	int rc = ul_ni_run(old, remember, &former);

	if (rc == 0)
		rc = ulnet_net_remove(old);
	if (rc == 0 && (rc = ul_ni_add(engine, opts, net)) != 0)
		reopen(engine, nid, &former);
	ul_allow_destroy(&engine->runtime.env, former.allow);
	return rc;
}

/* A simulated node has no environment. */
int
ulnet_net_add(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
	      struct ulnet_net **net)
{
	struct ulnet_net_opts known;
	int rc = check_call(engine, &known, opts);

	if (rc != 0)
		return rc;
	if (ul_net_type_is_ip(known.nid.type) && engine->runtime.threaded)
		return ul_config_add_net(engine, &known, net);
	return ul_ni_add(engine, &known, net);
}
