/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine: every layer put together. The layers below know struct ulnet_engine by name only. */
#ifndef UL_ENGINE_ENGINE_H
#define UL_ENGINE_ENGINE_H

#include "lnet/md.h"

struct ulnet_engine {
	/* Each layer's state begins with that of the layer below, so these share one address. */
	union {
		struct ul_runtime runtime;
		struct ul_mem mem;
		struct ul_links links;
		struct ul_lnet lnet;
	};
	struct ul_mgmt *mgmt;      /* the management threads; NULL when stepped */
	atomic_uint closing_cores; /* in UL_STOP_CLOSING */
};

static inline struct ulnet_engine *
ul_engine_of(const struct ul_runtime *runtime)
{
	return UL_CONTAINER(runtime, struct ulnet_engine, runtime);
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
