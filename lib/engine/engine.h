/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine: every layer put together. The layers below know struct ulnet_engine by name only. */
#ifndef UL_ENGINE_ENGINE_H
#define UL_ENGINE_ENGINE_H

#include <pthread.h>

#include "lnet/md.h"

/* The management threads. All zero in a simulation, which has none. */
struct ul_mgmt {
	pid_t process; /* the process in which the threads run */
	int lcore;     /* a worker lcore that acts as the control thread, or -1 */
	bool dedicated;
	pthread_t control, slow;
	atomic_bool stop_control, stop_slow, control_ended;
};

struct ulnet_engine {
	/*
	 * Each layer's state begins with the next lower layer's state, so all four share one
	 * address.
	 */
	union {
		struct ul_runtime runtime;
		struct ul_mem mem;
		struct ul_links links;
		struct ul_lnet lnet;
	};
	struct ul_mgmt mgmt;
	atomic_bool takes_commands; /* it has the table of commands, and is not being destroyed */
	atomic_uint closing_cores;  /* how many cores are in UL_STOP_CLOSING */
	/* What lib/config remembers of the engine's configuration, or NULL, and what frees it. */
	struct ul_applied *applied;
	void (*forget_applied)(struct ul_applied *applied);
};

static inline struct ulnet_engine *
ul_engine_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ulnet_engine, runtime);
}

/* Start the control and slow threads, on @lcore or with -1 as EAL control threads. */
int ul_mgmt_start(struct ulnet_engine *engine, int lcore);

/* Make the control thread stop the engine, and wait for both threads to end. */
void ul_mgmt_stop(struct ulnet_engine *engine);

/*
 * -ECHILD, with the error text, in a child of fork(). The child shares the engine's heap with its
 * parent, so an exit handler that tore the engine down there would wipe the parent's buffers.
 */
int ul_mgmt_check_process(const struct ulnet_engine *engine);

/* The table of interfaces. init cannot fail, and fini is safe from then on. */
void ul_nis_init(struct ulnet_engine *engine);
int ul_ni_add_loopback(struct ulnet_engine *engine);
void ul_nis_fini(struct ulnet_engine *engine);

/* ulnet_net_add() of just that interface, whatever ULNET_CONFIG says. */
int ul_ni_add(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
	      struct ulnet_net **net);

/* Remove @old and add its NID with @opts. If that fails, the NID is opened again as it was. */
int ul_ni_replace(struct ulnet_engine *engine, struct ulnet_net *old,
		  const struct ulnet_net_opts *opts, struct ulnet_net **net);

/* lib/config/environment.c. ulnet_net_add() on tcp or o2ib, with options that have been checked. */
int ul_config_add_net(struct ulnet_engine *engine, const struct ulnet_net_opts *opts,
		      struct ulnet_net **net);

/* Free what @ni points to, which no thread uses any more. */
void ul_ni_free_state(struct ulnet_net *ni);

/* counters.c. Add the counters of a removed interface to those of the engine. */
void ul_ni_keep_counters(const struct ulnet_net *ni);

/*
 * Non-blocking forms of the public calls, for a simulation (env->stepped). Its data cores are
 * stepped with ulnet_poll(), and opts->cores says how many there are.
 */
int ul_engine_create(const struct ulnet_engine_opts *given, const struct ul_env *env,
		     struct ulnet_engine **created);
unsigned ul_control_step(struct ulnet_engine *engine);
unsigned ul_slow_step(struct ulnet_engine *engine);

/* One step of ulnet_core_detach(). Call it between polls; true means the core is detached. */
bool ul_core_stop_step(struct ulnet_core *core);

/*
 * One step of ulnet_engine_destroy(), with no core attached. Call it on the control thread, between
 * steps of both management threads, until it returns true. Then free the engine.
 */
bool ul_engine_stop_step(struct ulnet_engine *engine);
void ul_engine_free(struct ulnet_engine *engine);

#endif
