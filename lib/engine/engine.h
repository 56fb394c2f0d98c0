/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine, its cores and its nets, as every layer sees them. */
#ifndef UL_ENGINE_ENGINE_H
#define UL_ENGINE_ENGINE_H

#include <ulnet/ulnet.h>

#include "link/tunables.h"
#include "runtime/counters.h"
#include "runtime/env.h"
#include "runtime/exec.h"
#include "runtime/sleep.h"

#define UL_MAX_NETS 15 /* 0@lo is net 0 */

struct ul_link;
struct ul_port;

enum ul_core_state {
	UL_CORE_NEW,      /* awaits its first thread; nobody polls it */
	UL_CORE_ATTACHED, /* an application thread polls it */
	UL_CORE_STOPPING, /* the same, but it takes no more connections */
	UL_CORE_DETACHED, /* the control lane answers for it now and then */
};

enum ul_core_activity {
	UL_CORE_ABSENT, /* no application thread has it */
	UL_CORE_AWAKE,
	UL_CORE_POLLING, /* inside ulnet_poll() */
	UL_CORE_ARMED,   /* its thread may be waiting for its descriptor */
};

enum ul_stop_phase {
	UL_STOP_NONE,
	UL_STOP_CLOSING,    /* awaits the end of its connections */
	UL_STOP_WAITING,    /* awaits other stopping cores, whose connections may use its buffers */
	UL_STOP_CANCELLING, /* awaits the final events */
};

struct ulnet_core {
	struct ul_exec exec;
	struct ulnet_engine *engine;
	struct ul_lnet_core *lnet;
	struct ul_mem_core *mem;
	struct ul_port *ports[UL_MAX_NETS]; /* by net index; NULL where the net leaves it out */
	struct ul_port *polled[UL_MAX_NETS];
	unsigned polled_count;
	unsigned index;
	int lcore, cpu, node;
	enum ul_core_activity activity;
	bool unflushed; /* a link has something to post */
	bool refusing;  /* new operations get -ESHUTDOWN */
	bool closing;   /* links close their connections and open none */
	enum ul_stop_phase stop_phase;
	uint64_t stop_began;
	_Atomic enum ul_core_state state;
	atomic_bool taken;           /* by the one thread that may touch the core now */
	_Atomic(const void *) owner; /* stands for the attached thread */
	struct ul_counters counters; /* what belongs to no net */
	struct ul_sleep sleep UL_ALIGNED;
};

/* One net on one data core. A link embeds this in its own state. */
struct ul_port {
	const struct ul_link *link;
	struct ulnet_core *core;
	struct ulnet_net *net;
	struct ul_pool_set *ops; /* LNet's descriptors */
	struct ul_counters counters;
};

struct ulnet_net {
	struct ulnet_engine *engine;
	const struct ul_link *link;
	void *link_state;
	uint64_t nid;
	unsigned index;
	unsigned core_count; /* of those in tunables.cores */
	struct ul_tunables tunables;
	struct ul_nid_ranges *allow; /* NULL admits all */
	struct ul_peers *peers;      /* the control lane's */
	ulnet_peer_fn *peer_fn;
	void *peer_arg;
	atomic_bool up;
	struct ul_counters control_counters;
	struct ul_counters slow_counters;
};

/*
 * The management core has two lanes, so that nothing urgent waits behind a registration.
 * The control lane connects, accepts, revokes keys and kills queue pairs.
 * The slow lane registers memory and grows pools.
 */
struct ulnet_engine {
	struct ul_env env;
	struct ul_exec control;
	struct ul_exec slow;
	struct ul_counters control_counters; /* what belongs to no net */
	struct ul_counters slow_counters;
	struct ul_mgmt *mgmt; /* their threads; NULL when stepped */
	struct ul_lnet *lnet;
	struct ul_mem *mem;
	uint32_t max_exposed;
	atomic_uint net_count;
	atomic_uint net_changes; /* the sequence number in ping replies */
	struct ulnet_net *nets[UL_MAX_NETS];
	unsigned core_count;
	struct ulnet_core *cores[UL_MAX_CORES];
	atomic_uint closing_cores; /* in UL_STOP_CLOSING */
	atomic_uint lazy_changes;  /* rises after a portal may have become or ceased to be lazy */
	atomic_bool stopping;      /* set by the control lane */
};

static inline void *
ul_alloc(const struct ulnet_engine *engine, size_t size, int node)
{
	return engine->env.alloc(engine->env.ctx, size, node);
}

/* @addr may be NULL. */
static inline void
ul_free(const struct ulnet_engine *engine, void *addr, size_t size)
{
	if (addr != NULL)
		engine->env.free(engine->env.ctx, addr, size);
}

/* One core's share of a per-net amount. */
static inline uint32_t
ul_net_share(const struct ulnet_net *net, uint32_t total, uint32_t floor)
{
	return UL_MAX(total / net->core_count, UL_MIN(floor, total));
}

/*
 * The steps behind the blocking public calls, for a stepped engine. Its data cores step through
 * ulnet_poll(), and opts->cores says how many there are.
 */
int ul_engine_create(const struct ulnet_engine_opts *given, const struct ul_env *env,
		     struct ulnet_engine **created);
unsigned ul_control_step(struct ulnet_engine *engine);
unsigned ul_slow_step(struct ulnet_engine *engine);

/* ulnet_core_detach(): call it between polls until it returns true. The core is then detached. */
bool ul_core_stop_step(struct ulnet_core *core);

/*
 * ulnet_engine_destroy(), with no core attached: call it on the control lane, between steps of
 * both lanes, until it returns true. Then free the engine.
 */
bool ul_engine_stop_step(struct ulnet_engine *engine);
void ul_engine_free(struct ulnet_engine *engine);

#endif
